"""Drops the spectra of old readings, which take up most of a history's file."""

import sqlite3

from cfdiag.history.clock import latest_possible
from cfdiag.history.database import DAY

_FORTNIGHT = 14 * DAY
# In each fortnight, the first reading of each direction, sample rate and priority stays.
# SQLite takes `id` from the row that min() picks.
_READINGS_TO_THIN = f"""
    SELECT id FROM readings WHERE place = :place AND time < :before
    EXCEPT SELECT id FROM (
        SELECT id, min(time) FROM readings WHERE place = :place AND time < :before
        GROUP BY time / {_FORTNIGHT}, priority, direction, CAST(round(sample_rate / 500) AS INTEGER)
    )
    EXCEPT SELECT reading FROM log EXCEPT SELECT reading FROM findings"""


def thin_point(db: sqlite3.Connection, place: int, keep: int) -> int:
    """Thin the readings more than `keep` ticks before the newest valid one, and count them."""
    (newest,) = db.execute(
        "SELECT max(time) FROM readings WHERE place = ? AND priority IS NOT NULL AND time <= ?",
        (place, latest_possible()),
    ).fetchone()
    if newest is None:
        return 0
    spare = db.execute(_READINGS_TO_THIN, {"place": place, "before": newest - keep}).fetchall()
    for table in "waveforms", "evidence":
        db.executemany(f"DELETE FROM {table} WHERE reading = ?", spare)
    return sum(
        db.execute("DELETE FROM spectra WHERE reading = ?", row).rowcount > 0 for row in spare
    )


def drop_unused_baselines(db: sqlite3.Connection) -> None:
    used = "SELECT baseline FROM evidence WHERE baseline IS NOT NULL"
    db.execute(f"DELETE FROM baselines WHERE key NOT IN ({used})")
