"""A large folder goes to forked processes, which change no result and never outlive a command."""

import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cfdiag
from cfdiag.diagnosis.forking import on_forks

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
]


@pytest.fixture(scope="module")
def folder(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for name in "a", "b":
        shutil.copytree(simulated / "train", folder / name)
    (folder / "broken.wav").write_text("no sound")
    return folder


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while len(found := children.read_text().split()) < 2:
        assert process.poll() is None
        time.sleep(0.005)
    return list(map(int, found))


def test_results_are_those_of_one_thread(start, cli, model, folder):
    command = "diagnose", model, folder, "--format=json", "--explain"
    process = start(*command, "--jobs=2")
    workers_of(process)
    assert process.communicate()[0] == cli(*command, "--jobs=1").out
    assert process.returncode == 3


def test_threads_do_the_work_where_not_all_workers_can_start(start, cli, model, folder):
    def few_files():
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    command = "diagnose", model, folder, "--format=json"
    process = start(*command, "--jobs=16", preexec_fn=few_files)
    assert process.communicate(timeout=60)[0] == cli(*command, "--jobs=1").out


def test_a_process_with_another_thread_is_not_forked():
    with ThreadPoolExecutor(1) as other:
        other.submit(int)
        assert set(on_forks(lambda _: os.getpid(), range(4), 2)) == {os.getpid()}


def test_an_error_in_a_worker_reaches_the_caller(monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)  # pytest may have threads
    with pytest.raises(cfdiag.Error, match="rate is -1"):
        list(on_forks(lambda rate: cfdiag.Recording([0.0], rate).rate, [1, -1], 2))


@pytest.mark.parametrize(
    ("victim", "sent", "code", "said"),
    [
        ("command", signal.SIGKILL, -signal.SIGKILL, ""),
        ("group", signal.SIGINT, 130, "Error: interrupted"),
        ("worker", signal.SIGKILL, 1, "Error: a worker was killed"),
    ],
)
def test_a_signal_leaves_no_worker_behind(start, model, folder, victim, sent, code, said):
    process = start(
        "diagnose", model, *[folder] * 20, "--jobs=2", start_new_session=True, interruptible=True
    )
    worker = workers_of(process)[0]
    os.kill({"command": process.pid, "group": -process.pid, "worker": worker}[victim], sent)
    out, err = process.communicate(timeout=60)  # the pipes stay open while a worker lives
    assert (process.returncode, out) == (code, "")
    assert said in err and "Traceback" not in err
