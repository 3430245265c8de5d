"""Tests what `History.diagnose` stores, and when two recordings count as the same."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import cfdiag
from cfdiag.errors import InputError
from cfdiag.readers import FileSource, gather


def test_it_gives_and_keeps_what_diagnose_gives(history, model, pump):
    new = [*pump("normal", 2, 10), *pump("outer", 2, 12)]
    table = history.diagnose(model, new)
    pd.testing.assert_frame_equal(table, model.diagnose(new))
    kept = history.readings("PUMP")
    pd.testing.assert_frame_equal(kept[table.columns].astype({"time": object}), table)
    assert kept["facts"][0]["bearings"][0]["bpfo"] == new[0].bearing.bpfo
    row = history.status().iloc[0]
    assert (row["condition"], row["since"]) == ("outer", new[2].time)


def test_no_recordings_make_an_empty_history(history, model):
    assert history.diagnose(model, []).empty
    assert history.status().empty and history.readings().empty and "stale" in history.points()


def test_a_label_that_is_a_number_stays_one(history, pump):
    taught = [*pump("normal", 4), *pump("gear", 4, 4)]
    model = cfdiag.Diagnoser(healthy=0).fit(taught, np.repeat([0, 7], 4))
    history.diagnose(model, pump("gear", 1, 20))
    assert history.status()["condition"].tolist() == [7]


def test_the_same_recording_twice_is_one_row_with_the_newer_result(history, model, pump):
    [recording] = pump("normal", 1, 10)
    history.diagnose(cfdiag.pretrained(), [recording, recording])
    copies = [replace(recording, name="copy", time=time) for time in (None, datetime(2025, 1, 1))]
    history.diagnose(model, [*copies, replace(recording, machine=None)])
    kept = history.readings()[["name", "time", "machine", "verdict"]]
    assert kept.to_numpy().tolist() == [[recording.name, recording.time, "pump", "normal"]]
    assert len(history.spectra(history.readings()["reading"][0])) == 3


def test_a_machine_or_a_time_can_be_given_later(history, model, pump):
    [recording] = pump("normal", 1, 10)
    for given in (
        replace(recording, machine=None, time=None),
        replace(recording, time="2042-01-11"),
        recording,
    ):
        history.diagnose(model, given)
    assert history.status()[["machine", "measured"]].to_numpy().tolist() == [
        ["pump", recording.time]
    ]
    assert len(history) == 1


def test_dead_sensors_have_a_row_each_time_though_their_samples_are_alike(history, model):
    dead = [
        cfdiag.Recording(np.zeros(12000), 12000, machine=machine, time=f"2024-01-0{day}")
        for machine in ("pump", "fan")
        for day in (1, 2)
    ]
    history.diagnose(model, dead + dead)
    assert len(history) == 4 and history.status()["stale"].all()


def test_a_file_that_is_read_at_last_replaces_its_bad_row(history, model, pump, tmp_path):
    path = tmp_path / "2024-03-01.npy"
    np.save(path, pump("normal", 1, 10)[0].signal)
    for rate, is_bad in (None, True), (None, True), (12000, False), (None, False):
        history.diagnose(model, gather(path, rate=rate, machine="pump").recordings)
        assert history.readings()["priority"].isna().tolist() == [is_bad]


@pytest.mark.parametrize(
    ("name", "time", "dated"),
    [
        ("2004.02.12.10.32.39.npy", datetime(2004, 2, 12, 10, 32, 39), True),
        ("pump_20240301T1430.npy", datetime(2024, 3, 1, 14, 30), True),
        ("pump 2024-03-01.npy", datetime(2024, 3, 1), True),
        ("20249999.npy", datetime(2001, 9, 9, 1, 46, 40), False),
    ],
)
def test_a_missing_time_is_the_names_or_the_files(
    history, model, pump, tmp_path, name, time, dated
):
    np.save(tmp_path / name, pump("normal", 1)[0].signal)
    os.utime(tmp_path / name, (1e9, 1e9))
    history.diagnose(model, gather(tmp_path / name, rate=12000).recordings)
    assert history.readings()[["time", "dated"]].to_numpy().tolist() == [[time, dated]]


def test_times_with_a_zone_are_kept_in_utc(history, model, pump):
    zoned = datetime(2024, 1, 11, 1, tzinfo=timezone(timedelta(hours=2)))
    first, second = pump("normal", 2, 10)
    history.diagnose(model, [first, replace(second, time=zoned)])
    assert history.readings()["time"].tolist() == [datetime(2024, 1, 10, 23), first.time]


@pytest.mark.parametrize("dated", [True, False])
def test_a_reset_baseline_is_a_repair(history, model, pump, dated):
    history.diagnose(model, pump("outer", 3, 10))
    fresh = [
        replace(recording, time=recording.time if dated else None)
        for recording in pump("normal", 4, 13)
    ]
    model.reset_baseline("pump", fresh)
    for start in 17, 18:  # the second call must not find the same repair again
        history.diagnose(model, pump("normal", 1, start))
        row = history.status(as_of="newest").iloc[0]
        assert row["priority"] == "ok" and len(history) == start - 13
        assert datetime(2024, 1, 13) < row["repaired"] <= datetime(2024, 1, 14)


def test_forgetting_takes_a_point_and_its_spectra(history, model, pump):
    first, second = pump("normal", 2, 10)
    history.diagnose(model, [first, replace(second, point="mistyped")])
    history.forget("pump", "mistyped")
    with history.transaction() as db:
        assert db.execute("SELECT count(DISTINCT reading) FROM spectra").fetchone() == (1,)
    assert history.readings()["name"].tolist() == [first.name]
    with pytest.raises(InputError, match="no machine 'fan'"):
        history.forget("fan")
    with pytest.raises(InputError, match="no reading 2"):
        history.spectra(2)


@pytest.fixture
def files(pump, tmp_path):
    (tmp_path / "in").mkdir()
    for at, recording in enumerate(pump("outer", 6)):
        np.save(tmp_path / "in" / f"{at}.npy", recording.signal)
    return gather(tmp_path / "in", rate=12000, machine="pump").recordings


def test_each_file_is_read_once(history, model, files, monkeypatch):
    read, paths = FileSource.read, []
    monkeypatch.setattr(FileSource, "read", lambda self: paths.append(self.path) or read(self))
    history.diagnose(model, files)
    assert sorted(paths) == sorted(history.readings()["file"]) and len(paths) == 6


def test_a_dask_client_keeps_the_same(history, model, files, tmp_path):
    distributed = pytest.importorskip("distributed")
    other = cfdiag.History(tmp_path / "other.db")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        other.diagnose(model, files, client=client)
    history.diagnose(model, files)
    pd.testing.assert_frame_equal(
        *(kept.readings().drop(columns="arrived") for kept in (other, history))
    )
    assert np.array_equal(other.spectra(6)[2].amplitudes, history.spectra(6)[2].amplitudes)


def test_writers_at_once_lose_nothing_and_repeat_nothing(history, model, pump):
    new = pump("normal", 12, 10)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda recording: history.diagnose(model, recording), sorted(new * 2, key=id))
        )
    assert history.readings()["name"].tolist() == [recording.name for recording in new]
