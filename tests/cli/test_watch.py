import json
import os
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.history.inbox import Inbox
from cfdiag.history.watching import Watcher

pytestmark = pytest.mark.slow


def made(condition, count, seed):
    return simulate(conditions=condition, per_condition=count, machines="pump", random_state=seed)[
        0
    ]


def write(path, recording):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, recording.signal, int(recording.rate), "FLOAT")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def taught():
    recordings = made("normal", 6, 0) + made("outer", 6, 0)
    return cfdiag.Diagnoser().fit(recordings, ["normal"] * 6 + ["outer"] * 6)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def history(tmp_path):
    return cfdiag.History(tmp_path / "plant.db", patience=0.05)


@pytest.fixture
def once(cli, folder, history):
    def once(*more):
        return cli("watch", *more, folder, "--history", history.path, "--once", "--settle", 0)

    return once


@pytest.fixture
def watcher(folder, history, taught):
    said = []
    options = {"facts": {}, "settle": 0, "tell": said.append, "warn": said.append}
    return Watcher(folder, history, lambda: taught, **options), said


def test_each_change_of_priority_is_told_once(once, folder, history, taught, tmp_path):
    taught.save(model := tmp_path / "plant.cfdiag")
    for day, recording in enumerate(made("normal", 3, 1) + made("outer", 3, 1), 1):
        write(folder / "pump" / f"2024-01-0{day}.wav", recording)
    ran = once("--format", "json", model)
    changes = [json.loads(line) for line in ran.out.splitlines()]
    assert ran.code == 0 and [change["was"] for change in changes] == [None, "ok", "watch"]
    assert changes[-1]["priority"] in ("plan", "act") and changes[-1]["condition"] == "outer"
    again = once(model)
    assert again.out == "" and "0 recordings" in again.err and len(history) == 6


def test_subfolders_name_machine_and_point_and_a_bad_file_stops_nothing(once, folder, history):
    write(folder / "P-1\x1b" / "motor" / "2.wav", made("normal", 1, 1)[0])
    (folder / "P-1\x1b" / "motor" / "1.wav").write_bytes(b"RIFF, and no more")
    (folder / "3.wav.part").write_bytes(b"RIFF")
    ran = once("--rpm", 1500)
    assert ran.code == 3 and "1.wav" in ran.err and "built-in" in ran.err
    assert "P-1\\x1b, motor: " in ran.out and len(history) == 2


def test_a_file_that_could_not_be_read_is_tried_at_the_next_start(once, folder, history):
    np.save(folder / "a.npy", made("normal", 1, 1)[0].signal)
    assert (once().code, once("--rate", 12000).code) == (3, 0)
    assert history.readings()["verdict"].tolist() == ["unknown"]


@pytest.mark.skipif(os.name != "posix", reason="makes links and a pipe")
def test_what_is_no_file_stops_nothing_and_is_not_passed_over_in_silence(once, folder, history):
    write(folder / "a.wav", made("normal", 1, 1)[0])
    (folder / "loop.wav").symlink_to(folder / "loop.wav")
    os.mkfifo(folder / "pipe.wav")
    ran = once()
    assert ran.code == 3 and "loop.wav" in ran.err and "pipe.wav" in ran.err
    assert history.readings()["priority"].notna().sum() == 1


def test_a_file_whose_reader_is_not_installed_waits_for_it(once, folder, history, monkeypatch):
    write(folder / "pump" / "a.wav", made("normal", 1, 1)[0])
    (folder / "b.lvm").write_text("LabVIEW Measurement")
    monkeypatch.setitem(sys.modules, "cfdiag.readers.formats.lvm", None)
    ran = once()
    assert ran.code == 3 and "pip install" in ran.err and len(history) == 1


def test_a_mistyped_model_or_folder_is_an_error(cli, once, history, tmp_path):
    assert once(tmp_path / "typo.cfdiag").code == 1
    assert cli("watch", tmp_path / "typo", "--history", history.path).code == 1
    assert not history.path.exists()


def test_a_manifest_may_come_before_or_after_its_files(watcher, folder, history):
    (watcher, said), (first, second) = watcher, made("normal", 2, 1)
    write(folder / "monday" / "a.wav", first)
    watcher.step()
    (folder / "manifest.csv").write_text("file,time\nmonday/a.wav,someday\n")
    write(folder / "b.wav", second)
    watcher.step()
    assert len(history) == 1 and "wait until it is put right" in said[-1]
    rows = "monday/a.wav,pump,2024-01-01\nb.wav,pump,2024-01-02\nc.wav,pump,2024-01-03\n"
    (folder / "manifest.csv").write_text(f"file,machine,time\n{rows}")
    watcher.step()
    kept = history.readings()
    assert kept["machine"].tolist() == ["pump"] * 2 and kept["time"].dt.day.tolist() == [1, 2]
    assert history.status()["machine"].tolist() == ["pump"]


def test_a_file_waits_while_it_grows_or_is_open(folder, history, monkeypatch):
    clock, held = [0.0], set()
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    history.diagnose(cfdiag.pretrained(), [])
    inbox, path = Inbox(folder, history, {}, 20, print, held.__contains__), folder / "a.wav"
    for size in 100, 200, 300:
        path.write_bytes(bytes(size))
        assert not inbox.look() and inbox.is_waiting
        clock[0] += 15
    clock[0] += 10
    held.add(str(path.resolve()))
    assert not inbox.look()
    held.clear()
    assert [file.arrival.size for file in inbox.look()] == [300]


def test_a_copy_that_stalls_is_one_row_and_a_rewritten_file_another(watcher, folder, history):
    (watcher, _), path = watcher, folder / "latest.txt"
    for count, recording in enumerate(made("normal", 2, 1), 1):
        rows = [
            f"{at / 12000:.8f},{value:.5f}\n" for at, value in enumerate(recording.signal[:, 0])
        ]
        for end in 8000, 12000:
            path.write_text("time,x\n" + "".join(rows[:end]))
            watcher.step()
            assert len(history) == count
    assert [facts["duration"] for facts in history.readings()["facts"]] == pytest.approx([1, 1])


def test_files_wait_for_a_locked_history(watcher, folder, history):
    watcher, _ = watcher
    watcher.step()
    write(folder / "a.wav", made("normal", 1, 1)[0])
    with closing(sqlite3.connect(history.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(cfdiag.history.LockedError):
            watcher.step()
    watcher.step()
    assert len(history) == 1


def test_a_machine_that_falls_silent_is_told_of(watcher, folder):
    (watcher, said), new = watcher, iter(made("normal", 4, 1))
    for name in "fan/2024-01-01", "fan/2024-01-02", "pump/2024-01-02", "pump/2024-01-09":
        write(folder / f"{name}.wav", next(new))
        watcher.step()
    assert (said[-1]["machine"], said[-1]["stale"]) == ("fan", True)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_it_follows_events_and_a_changed_model_and_resumes(start, folder, taught, tmp_path):
    model, history = tmp_path / "plant.cfdiag", cfdiag.History(tmp_path / "plant.db")
    cfdiag.pretrained().save(model)
    new = made("normal", 5, 1)
    arguments = "watch", model, folder, "--history", history.path, "--settle", 0.1, "--poll", 900

    def arrives(at):
        write(folder / "pump" / f"{at}.wav", new[at])
        until(lambda: history.path.exists() and len(history) == at + 1)

    watch = start(*arguments)
    try:
        arrives(0)
        model.write_bytes(b"half a model")
        arrives(1)
        taught.save(tmp_path / "new.cfdiag")
        shutil.move(tmp_path / "new.cfdiag", model)
        arrives(2)
        watch.kill()
        assert "stays in use" in watch.communicate()[1]
        write(folder / "pump" / "3.wav", new[3])
        watch = start(*arguments, interruptible=True)
        arrives(4)
        watch.send_signal(signal.SIGINT)
        assert "interrupted" in watch.communicate()[1] and watch.returncode == 130
    finally:
        watch.kill()
    assert history.readings()["verdict"].tolist() == ["unknown"] * 2 + ["normal"] * 3


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2], ids=["a new time", "its own time"])
def test_files_that_are_moved_away_change_nothing_and_take_no_memory(
    watcher, folder, history, copy
):
    watcher, _ = watcher
    for at, recording in enumerate(made("normal", 3, 1)):
        write(folder / "pump" / f"2024-03-0{at + 1}.wav", recording)
    watcher.step()
    before = history.readings()
    shutil.copytree(folder / "pump", folder / "done", copy_function=copy)
    shutil.rmtree(folder / "pump")
    watcher.step()
    assert history.readings().equals(before)
    shutil.rmtree(folder / "done")
    watcher.step()
    assert not (watcher._inbox._done or watcher._inbox._first_seen)


def test_a_file_that_is_renamed_once_it_is_listed_is_one_sound_row(watcher, folder, history):
    (watcher, _), path = watcher, folder / "pump" / "upload.wav"
    write(path, made("normal", 1, 1)[0])
    look = watcher._inbox.look

    def look_and_rename():
        ready = look()
        if path.exists():
            path.rename(path.with_name("2024-03-01.wav"))
        return ready

    watcher._inbox.look = look_and_rename
    watcher.step(), watcher.step()
    assert history.readings()["verdict"].tolist() == ["normal"] and watcher.all_sound


def test_it_waits_for_a_history_whose_folder_is_away(folder, tmp_path, taught, monkeypatch):
    (share := tmp_path / "share").mkdir()
    history, warnings = cfdiag.History(share / "plant.db"), []
    how = {"facts": {}, "settle": 0, "tell": print, "warn": warnings.append}
    watcher = Watcher(folder, history, lambda: taught, **how)

    def between_looks():
        share.rename(tmp_path / "away")
        share.mkdir()  # a mount point stays behind
        write(folder / "pump" / "a.wav", made("normal", 1, 1)[0])
        yield
        yield
        share.rmdir()
        (tmp_path / "away").rename(share)
        for _ in range(200):  # until the system has told that the file is closed
            if not len(history):
                yield
        raise KeyboardInterrupt

    steps = between_looks()
    monkeypatch.setattr(watcher._events, "wait", lambda seconds: next(steps))
    with pytest.raises(KeyboardInterrupt):
        watcher.run(1)
    assert len(history) == 1 and len(warnings) == 1 and "is away" in warnings[0]


def test_the_stops_of_a_standby_pump_are_no_news(folder, history, taught):
    said, rng = [], np.random.default_rng(0)
    how = {"facts": {}, "settle": 0, "tell": said.append, "warn": said.append}
    watcher = Watcher(folder, history, lambda: taught, **how)
    for day, recording in enumerate(made("normal", 8, 1), 1):
        idle = replace(
            recording,
            signal=0.01 * recording.signal.std() * rng.standard_normal(len(recording.signal)),
        )
        write(folder / "pump" / f"2024-03-0{day}.wav", idle if day % 3 == 0 else recording)
        watcher.step()
    assert history.readings()["stopped"].sum() == 2
    assert [row["priority"] for row in said] == ["ok"]
