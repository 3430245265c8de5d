"""Whatever happens to a command that changes a model, no case is lost."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import cfdiag
from cfdiag.atomic import replacing

pytestmark = pytest.mark.slow

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


def drafts(model):
    return list(model.parent.glob("*.part"))


def test_a_failed_batch_lists_its_bad_files_and_changes_nothing(cli, model, new, tmp_path):
    before = model.read_bytes()
    (tmp_path / "cut.wav").write_bytes(new[0].read_bytes()[:30])
    ran = cli("ingest", model, new[1], tmp_path / "cut.wav", tmp_path / "gone.wav", "--label=inner")
    _, first, second = ran.err.splitlines()
    assert ran.code == 1 and "cut.wav" in first and "gone.wav" in second
    assert model.read_bytes() == before


@posix
def test_a_disk_that_fills_during_the_write_leaves_the_old_model(start, model, new):
    import resource

    before = model.read_bytes()
    room = (len(before) // 2,) * 2
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, room)}
    process = start("ingest", model, new[1], **full)
    out, err = process.communicate()
    errors = [line for line in err.splitlines() if not line.startswith("Compiling")]
    assert (process.returncode, out) == (1, "") and len(errors) == 1
    assert f"{model}: cannot be written" in err
    assert model.read_bytes() == before and not drafts(model)


def test_a_disk_that_is_found_full_at_the_end_leaves_the_old_model(cli, model, new, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = model.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in cli("ingest", model, new[1]).err
    assert model.read_bytes() == before and not drafts(model)


def test_eight_at_once_lose_no_case(start, model, tmp_path):
    files = [tmp_path / f"{at}.npy" for at in range(8)]
    for seed, file in enumerate(files):
        np.save(file, np.random.default_rng(seed).normal(size=12000))
    link = tmp_path / "link.cfdiag"
    link.symlink_to(model)
    # Holding the lock until all are waiting makes them really contend.
    with FileLock(model.with_name(f".{model.name}.lock")):
        processes = [
            start("ingest", (model, link)[at % 2], file, "--rate=12000", f"--label=kind {at}")
            for at, file in enumerate(files)
        ]
        assert all("Waiting" in process.stderr.readline() for process in processes)
    assert all("1 new" in process.communicate()[0] for process in processes)
    assert set(map(str, files)) <= set(cfdiag.load(model).cases_["name"])
    assert link.is_symlink()


@posix
def test_kills_leave_a_whole_model_and_no_pile_of_drafts(simulated, model, pytestconfig):
    options = "--kills=12", f"--model={model}", f"--manifest={simulated / 'new'}"
    command = sys.executable, "-m", "bench.crashes", *options
    ran = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "| the write |" in ran.stdout


def test_abandoned_drafts_are_removed_and_live_ones_are_not(tmp_path):
    target = tmp_path / "m[1]"
    abandoned, foreign = tmp_path / ".m[1].0123abcd.part", tmp_path / ".m[1].mine.part"
    abandoned.touch()
    foreign.touch()
    with replacing(target) as slow:
        slow.write(b"slow")
        with replacing(target) as quick:
            quick.write(b"quick")
    assert target.read_bytes() == b"slow"
    assert set(tmp_path.iterdir()) == {target, foreign}


@posix
def test_a_pipe_is_never_replaced_and_a_files_mode_is_kept(cli, model, new, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in cli("cases", model, "-o", tmp_path / "pipe", "--force").err
    model.chmod(0o640)
    assert cli("ingest", model, new[1]).code == 0
    assert model.stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("lost", ["stdout", "stdout and stderr", "a closed pipe"])
def test_a_change_whose_summary_cannot_be_shown_is_still_done(start, model, new, lost):
    before = len(cfdiag.load(model).cases_)
    reading, writing = os.pipe()
    os.close(reading)
    with Path("/dev/full").open("w") as full, os.fdopen(writing, "w") as pipe:
        streams = {"stdout": pipe if "pipe" in lost else full}
        streams |= {"stderr": full} if "stderr" in lost else {}
        process = start("ingest", model, new[1], env={"PYTHONUNBUFFERED": ""}, **streams)
        _, err = process.communicate()
        listing = start("cases", model, env={"PYTHONUNBUFFERED": ""}, **streams)
        listing.communicate()
    assert (process.returncode, len(cfdiag.load(model).cases_)) == (0, before + 1)
    assert err is None or ("was saved" in err and len(err.splitlines()) == 1)
    assert listing.returncode == 1  # there, the output is the work


@posix
def test_a_loop_of_links_is_refused_with_the_cause(cli, simulated, model, tmp_path):
    (tmp_path / "a").symlink_to("b")
    (tmp_path / "b").symlink_to("a")
    for command in ("cases", model), ("train", simulated / "train"):
        ran = cli(*command, "-o", tmp_path / "a", "--force")
        assert ran.code == 1 and "loop of links" in ran.err
    assert cli("refit", tmp_path / "a").code == 1


def test_a_model_saved_meanwhile_by_another_program_is_not_overwritten(cli, model, monkeypatch):
    monkeypatch.setattr(cfdiag.Diagnoser, "refit", lambda _: model.write_bytes(b"newer"))
    ran = cli("refit", model)
    assert (ran.code, model.read_bytes()) == (1, b"newer") and "another program" in ran.err
