"""Dropping the spectra of old readings, which are most of a history's size."""

import sqlite3

from cfdiag.history.clock import latest_possible
from cfdiag.history.database import DAY

_SPAN = 14 * DAY
# Of the old readings in each span, the first of each setting and priority stays. With min(),
# SQLite takes the other columns from that row.
_SPARE = f"""
    SELECT id FROM readings WHERE place = :place AND time < :before
    EXCEPT SELECT id FROM (
        SELECT id, min(time) FROM readings WHERE place = :place AND time < :before
        GROUP BY time / {_SPAN}, priority, direction, CAST(round(sample_rate / 500) AS INTEGER)
    )
    EXCEPT SELECT reading FROM log EXCEPT SELECT reading FROM findings"""


def thin_point(db: sqlite3.Connection, place: int, keep: int) -> int:
    """The readings thinned. Those within `keep` ticks of the point's newest valid one stay."""
    (newest,) = db.execute(
        "SELECT max(time) FROM readings WHERE place = ? AND priority IS NOT NULL AND time <= ?",
        (place, latest_possible()),
    ).fetchone()
    if newest is None:
        return 0
    spare = db.execute(_SPARE, {"place": place, "before": newest - keep}).fetchall()
    for table in "waveforms", "evidence":
        db.executemany(f"DELETE FROM {table} WHERE reading = ?", spare)
    return sum(
        db.execute("DELETE FROM spectra WHERE reading = ?", one).rowcount > 0 for one in spare
    )


def drop_unused_baselines(db: sqlite3.Connection) -> None:
    used = "SELECT baseline FROM evidence WHERE baseline IS NOT NULL"
    db.execute(f"DELETE FROM baselines WHERE key NOT IN ({used})")
