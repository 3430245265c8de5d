"""A history of format 1 is read as it lies, and upgraded by the first write."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import cfdiag
from cfdiag.history import VERSION

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def old(tmp_path):
    return cfdiag.History(shutil.copy(SAVED / "history-1" / "plant.db", tmp_path))


def run_sql(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def layout(path):
    indexes = run_sql(path, "SELECT sql FROM sqlite_master WHERE type = 'index' ORDER BY name")
    return (
        run_sql(path, "PRAGMA table_info(readings)"),
        indexes,
        run_sql(path, "PRAGMA user_version"),
    )


def test_reading_changes_nothing_and_needs_no_lock_for_writing(old, tmp_path):
    before = old.path.read_bytes()
    old.path.chmod(0o444)
    assert old.status()["condition"].tolist() == ["outer", None]
    cfdiag.report.write_report(old, tmp_path / "report.html", as_of="newest")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "g RMS" in page and "<td>2nd BPFO" in page and old.path.read_bytes() == before


def test_a_write_upgrades_it_to_what_reading_showed(old, tmp_path):
    readings, status = old.readings(), old.status(as_of="newest")
    new = cfdiag.History(tmp_path / "new.db")
    for history in old, new:
        history.diagnose(cfdiag.pretrained(), [])
    assert layout(old.path) == layout(new.path) and layout(old.path)[-1] == [(VERSION,)]
    pd.testing.assert_frame_equal(old.readings(), readings)
    pd.testing.assert_frame_equal(old.status(as_of="newest"), status)


def test_a_write_that_fails_leaves_it_in_format_1(old):
    before = old.path.read_bytes()
    with pytest.raises(KeyboardInterrupt), old.transaction(write=True):
        raise KeyboardInterrupt
    assert old.path.read_bytes() == before


def test_its_sentences_become_records(old):
    change = "UPDATE readings SET condition = ?, action = ?, note = ? WHERE id = ?"
    summary = "Imbalance and bearing defect, 16 dB over its baseline, 7.2 mm/s in zone D"
    action = f"{summary}: clean and balance the rotor, and replace the bearing now."
    run_sql(old.path, change, "imbalance+bearing", action, "", 5)
    action = "Bearing defect: replace the bearing at the next stop."
    run_sql(old.path, change, "bearing", action, "impacts repeat 4.71 times a turn", 6)
    run_sql(old.path, change, None, "", "stopped machine: its speed is 0", 11)
    readings = old.readings().set_index("reading")
    assert readings["summary"][5] == summary
    assert [finding[:3] for finding in readings["findings"][5]] == [
        ("imbalance", "imbalance", "clean and balance the rotor"),
        ("bearing", "bearing defect", "replace the bearing"),
    ]
    assert readings["findings"][6][0].order == 4.71 and readings["findings"][7] == ()
    assert readings.index[readings["stopped"]].tolist() == [11]
