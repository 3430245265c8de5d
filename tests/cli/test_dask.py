"""A cluster of worker processes on loopback gives what local threads give."""

import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass

import pandas as pd
import pytest

import cfdiag
from cfdiag.recording import LazyRecordings

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # Left to itself, the scheduler takes a fixed port for its health page.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def taught(simulated):
    return cfdiag.read_manifest(simulated / "train")


def watched(recordings, log, deadly=None):
    """Recordings that log who reads them. The one at `deadly` kills its first reader."""

    @dataclass
    class Watched:  # a local class, so that it is sent to the workers whole
        source: object
        kills: bool
        name = property(lambda self: self.source.name)

        def read(self):
            with log.open("a") as file:
                print(os.getpid(), self.name, file=file)
            if self.kills and not log.with_suffix(".killed").exists():
                log.with_suffix(".killed").touch()
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return self.source.read()

    return LazyRecordings(
        Watched(recording, at == deadly) for at, recording in enumerate(recordings.sources)
    )


def reads(log):
    return [line.split() for line in log.read_text().splitlines()]


def saved(model, folder):
    model.save(folder / "saved.cfdiag")
    return (folder / "saved.cfdiag").read_bytes()


def test_the_library_trains_ingests_and_diagnoses_alike(client, simulated, taught, tmp_path):
    later, log = cfdiag.read_manifest(simulated / "new"), tmp_path / "log"
    local = cfdiag.Diagnoser().fit(taught.recordings, taught.labels)
    remote = cfdiag.Diagnoser().fit(watched(taught.recordings, log), taught.labels, client=client)
    assert saved(remote, tmp_path) == saved(local, tmp_path)
    local.partial_fit(later.recordings, later.labels)
    remote.partial_fit(watched(later.recordings, log), later.labels, client=client)
    assert saved(remote, tmp_path) == saved(local, tmp_path)
    found = remote.diagnose(watched(taught.recordings, log), client=client)
    pd.testing.assert_frame_equal(found, local.diagnose(taught.recordings), check_exact=True)
    assert {int(pid) for pid, _ in reads(log)} == set(client.run(os.getpid).values())


def test_the_commands_train_ingest_and_diagnose_alike(client, cli, simulated, model, tmp_path):
    cluster, remote = f"--scheduler={client.scheduler.address}", tmp_path / "remote.cfdiag"

    def on_cluster(*command):
        with distributed.get_task_stream(client) as stream:
            ran = cli(*command, cluster)
        assert stream.data
        return ran

    on_cluster("train", simulated / "train", "-o", remote)
    assert remote.read_bytes() == model.read_bytes()
    later = simulated / "new"
    assert on_cluster("ingest", remote, later).out == cli("ingest", model, later).out
    assert remote.read_bytes() == model.read_bytes()
    command = "diagnose", model, simulated / "train", "gone.wav", "--format=json"
    assert on_cluster(*command)[:2] == cli(*command)[:2]


def test_day_one_and_a_history_come_out_alike(client, cli, simulated, tmp_path):
    paths = tmp_path / "local.db", tmp_path / "remote.db"
    command = "diagnose", simulated / "new", "gone.wav", "--format=json", "--history"
    local = cli(*command, paths[0])
    with distributed.get_task_stream(client) as stream:
        remote = cli(*command, paths[1], f"--scheduler={client.scheduler.address}")
    assert stream.data and remote[:2] == local[:2]
    assert "fault" in {row["verdict"] for row in remote.json}
    here, there = map(cfdiag.History, paths)
    ours, theirs = (
        history.readings().dropna(subset="priority").drop(columns="arrived")
        for history in (here, there)
    )
    pd.testing.assert_frame_equal(theirs, ours, check_exact=True)
    for reading in ours["reading"]:
        ours, theirs = ([s.packed() for s in history.spectra(reading)] for history in (here, there))
        assert ours and theirs == ours


@pytest.mark.parametrize("call", ["diagnose", "partial_fit"])
@pytest.mark.slow
def test_a_killed_worker_loses_and_repeats_nothing(client, simulated, taught, tmp_path, call):
    later, log = cfdiag.read_manifest(simulated / "new"), tmp_path / "log"
    local, remote = (cfdiag.Diagnoser().fit(later.recordings, later.labels) for _ in range(2))
    doomed, counts = watched(taught.recordings, log, deadly=50), []
    options = {"client": client, "progress": lambda done, _: counts.append(done)}
    if call == "diagnose":
        found = remote.diagnose(doomed, **options)
        pd.testing.assert_frame_equal(found, local.diagnose(taught.recordings), check_exact=True)
    else:
        remote.partial_fit(doomed, taught.labels, **options)
        local.partial_fit(taught.recordings, taught.labels)
        assert saved(remote, tmp_path) == saved(local, tmp_path)
    assert counts[-1] == len(taught) < len(reads(log))  # some were read again, and count once


def test_a_lost_scheduler_is_a_clear_error(model, taught):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        local_cluster(0) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        closing = threading.Timer(0.3, cluster.sync, [cluster.scheduler.close])
        closing.start()
        with pytest.raises(cfdiag.Error, match="scheduler was lost"):
            cfdiag.load(model).diagnose(taught.recordings, client=client)
        closing.join()


SCHEDULER = """
import time, distributed
cluster = distributed.LocalCluster(
    n_workers=0,
    host="127.0.0.1",
    dashboard_address=None,
    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
)
print(cluster.scheduler_address)
while not cluster.scheduler.tasks:
    time.sleep(0.05)
print("has work")
time.sleep(100)
"""


@pytest.mark.slow
def test_a_killed_scheduler_is_one_line_and_changes_nothing(start, model, new):
    before, command = model.read_bytes(), (sys.executable, "-u", "-c", SCHEDULER)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as scheduler:
        process = start("ingest", model, *new, "--scheduler", scheduler.stdout.readline().strip())
        scheduler.stdout.readline()
        scheduler.kill()
    _, err = process.communicate()
    waiting, error = err.splitlines()
    assert "no workers yet" in waiting and "scheduler was lost" in error
    assert process.returncode == 1 and model.read_bytes() == before


def test_a_client_that_was_closed_earlier_is_a_clear_error(client, model, taught):
    closed = distributed.Client(client.scheduler.address, set_as_default=False)
    closed.close()
    with pytest.raises(cfdiag.Error, match="scheduler was lost"):
        cfdiag.load(model).diagnose(taught.recordings, client=closed)
