"""Wrong clocks, times in files' names, and repairs that are dated wrongly."""

import os
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import cfdiag
from cfdiag.errors import InputError, InputWarning
from cfdiag.history.clock import time_of
from cfdiag.history.database import moment, ticks

IN_1970, IN_TEN_YEARS = -19_700, (datetime.now() - datetime(2024, 1, 1)).days + 3650


def test_a_clock_that_resets_hides_no_finding_and_is_named(note):
    note("ok " * 6)
    row = note("plan " * 10, days=range(IN_1970, IN_1970 + 10))
    assert (row["priority"], row["condition"], row["alarm"]) == ("plan", "outer", True)
    assert "9 more are dated 1970" in row["note"] and row["measured"].year == 2024


@pytest.mark.parametrize("start", [IN_1970, IN_TEN_YEARS])
@pytest.mark.parametrize("count", [2, 40])
def test_misdated_readings_never_lower_a_priority(note, start, count):
    note("plan plan plan")
    assert note("ok " * count, days=range(start, start + count))["priority"] == "plan"
    assert note("plan", days=[3])["priority"] == "plan"


def test_readings_from_the_future_hide_nothing_and_make_nothing_stale(note, history):
    note("ok ok ok", "fan", days=[3, 4, 5])
    note("ok ok ok ok ok", days=[0, 1, 2, IN_TEN_YEARS, IN_TEN_YEARS + 1])
    row = note("plan plan", days=[4, 5])
    assert row["priority"] == "plan" and "check the clock" in row["note"]
    assert not history.status(as_of="newest")["stale"].any()
    readings = history.readings("pump")
    assert readings["misdated"].notna().sum() == 2 and readings["arrived"].notna().all()


def test_a_wrong_clock_at_any_point_shows_for_its_machine(note):
    note("plan plan", point="motor")
    note("ok ok", point="fan")
    assert "at fan, a reading is dated 1970" in note("ok", point="fan", days=[IN_1970])["note"]


def test_future_times_in_a_released_history_hide_nothing(tmp_path):
    saved = Path(__file__).parents[1] / "saved" / "history-1" / "plant.db"
    history, later = cfdiag.History(shutil.copy(saved, tmp_path)), datetime.now() + timedelta(3650)
    with history.transaction(write=True) as db:
        early = "SELECT min(id) FROM readings WHERE priority = 'ok' AND place = 1"
        db.execute(f"UPDATE readings SET time = ? WHERE id = ({early})", (ticks(later),))
        db.execute("INSERT INTO repairs VALUES ('pump', '', ?)", (ticks(later),))
    row = history.status(as_of="newest").iloc[0]
    assert (row["machine"], row["condition"], row["stale"]) == ("pump", "outer", False)
    assert f"dated {later.year}" in row["note"]


def test_an_archive_is_imported_as_it_is_dated(history, model, pump):
    history.diagnose(model, pump("normal", 3, 20))
    archive = [
        replace(recording, time=recording.time.replace(2016)) for recording in pump("outer", 3, 30)
    ]
    with pytest.warns(InputWarning, match="--as-dated"):
        history.diagnose(model, archive)
    assert history.status(as_of="newest")["condition"].tolist() == ["outer"]
    history.diagnose(model, archive, as_dated=True)
    history.diagnose(model, archive)  # they stay as they were imported
    assert history.status(as_of="newest")["priority"].tolist() == ["ok"]
    assert history.readings()["time"].dt.year.tolist() == [2016] * 3 + [2024] * 3


def test_one_batch_may_go_back_through_the_years(history, model, pump):
    years = zip(pump("normal", 6, 20), range(2024, 2018, -1), strict=True)
    history.diagnose(
        model, [replace(recording, time=recording.time.replace(year)) for recording, year in years]
    )
    assert history.readings()["dated"].all()


@pytest.mark.parametrize("days", [[0, 30, 60], [0], [0, 365, 730]])
def test_a_feed_that_has_stopped_is_stale_and_not_ok(note, history, days):
    note("ok " * len(days), days=days)
    row = history.status(as_of=datetime(2024, 1, 1) + timedelta(days[-1] + 335)).iloc[0]
    assert row["stale"] and row["alarm"] and row["priority"] is None


def test_a_repair_in_the_future_is_refused_and_a_wrong_one_is_taken_back(note, history):
    note("plan plan plan")
    with pytest.raises(InputError, match="in the future"):
        history.repaired("pump", datetime.now() + timedelta(hours=20))
    history.repaired("pump", "2024-11-02")
    assert history.findings().empty
    assert history.undo_repair("pump") == datetime(2024, 11, 2)
    assert history.status(as_of="newest")["priority"].tolist() == ["plan"]
    assert history.findings()[["id", "state"]].to_numpy().tolist() == [[1, "open"]]
    with pytest.raises(InputError, match="no repair"):
        history.undo_repair("pump")


def test_a_repair_does_not_take_its_time_from_a_wrong_clock(note, history):
    note("plan plan plan", days=[0, 1, IN_TEN_YEARS])
    history.repaired("pump")
    assert note("act act", days=[5, 6])["priority"] == "act"


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("SN20190412_2026-03-01_0600", "2026-03-01 06:00"),
        ("20190412_pump_2026-03-01", "2026-03-01"),
        ("sn-20190412_20260301", "2026-03-01"),
        ("pump20260301", "2026-03-01"),
        ("20260301143005", "2026-03-01 14:30:05"),
        ("2026-03-02_1450rpm", "2026-03-02"),
        ("2026-03-02 1450 RPM", "2026-03-02"),
        ("2026-03-02_2048Hz", "2026-03-02"),
        ("2026-03-02_2975", "2026-03-02"),
        ("2026-03-02_0600_1450rpm", "2026-03-02 06:00"),
        ("2026-03-02_0600-1500rpm", "2026-03-02 06:00"),
        ("2026-03-02_0230PM", "2026-03-02 14:30"),
        ("2026-03-02 at 2.30.15 PM", "2026-03-02 14:30:15"),
        ("2026-03-02_12-05_AM", "2026-03-02 00:05"),
        ("2026-03-02_2pm", "2026-03-02 14:00"),
        ("2026-03-02_0600_PM1", "2026-03-02 06:00"),
        ("2026-03-02T0600+0200", "2026-03-02 04:00"),
        ("2026-03-02T06-00-00-0500", "2026-03-02 11:00"),
        ("2026-03-02T060000Z", "2026-03-02 06:00"),
        ("2026-03-02T06:00:00+02", "2026-03-02 04:00"),
        ("2026-03-02_0600_UTC-5", "2026-03-02 11:00"),
        ("2026-03-02_0600-2", "2026-03-02 06:00"),
        ("2026-03-02_0230_p.m", "2026-03-02 14:30"),
        ("SN20190412", None),
    ],
)
def test_the_time_in_a_files_name(name, time):
    found = time_of(None, f"{name}.wav")
    assert (moment(found.time) if found.dated else None) == (time and datetime.fromisoformat(time))


@pytest.mark.parametrize("name", ["2026-03-01_to_2026-03-08", "2026-03-01_0600-0700"])
def test_a_name_with_several_meanings_gives_no_time_and_a_note(name):
    found = time_of(None, f"{name}.wav")
    assert not found.dated and "several times" in found.note


def test_a_renamed_file_corrects_its_time_and_one_that_is_sent_again_does_not(
    history, model, pump, tmp_path
):
    def times_after(name):
        files = cfdiag.readers.gather(tmp_path / name, rate=12000, machine="pump")
        history.diagnose(model, files.recordings)
        return history.readings()["time"].tolist()

    np.save(first := tmp_path / "2024-03-01.npy", pump("normal", 1, 20)[0].signal)
    assert times_after(first.name) == [datetime(2024, 3, 1)]
    renamed = first.rename(tmp_path / "2024-01-03.npy")
    assert times_after(renamed.name) == [datetime(2024, 1, 3)]
    os.utime(again := renamed.rename(tmp_path / "2024-06-01.npy"), (1e9, 1e9))
    assert times_after(again.name) == [datetime(2024, 1, 3)]
