"""Decides whether a point has gone quiet because its machine stopped or its sensor came off."""

import json
import math
import sqlite3
from collections.abc import Sequence

from cfdiag.history.database import DAY
from cfdiag.history.points import STALE_INTERVALS, Point
from cfdiag.history.visits import Reading

_LONGEST_REST = 30 * DAY  # a longer stop calls for a check of the sensor
# Readings count as simultaneous within a 24th of the usual interval, held between these limits.
_SPANS_PER_INTERVAL, _SHORTEST_SPAN, _LONGEST_SPAN = 24, DAY // 96, DAY // 2
_GRAVITY_SHIFT_G = 0.5  # the sensor has turned by about 30 degrees
_IN_ANOTHER_DIRECTION = """
    SELECT 1 FROM readings
    WHERE place = ? AND time = ? AND direction IS NOT ? AND priority IS NOT NULL"""


def sign_of_a_lost_sensor(
    db: sqlite3.Connection, point: Point, machine_points: Sequence[Point], interval: int | None
) -> str | None:
    """Give a reason to blame the sensor for a last reading that looks like a stopped machine.

    `machine_points` includes the point itself, which may have a sensor for each direction.
    """
    assert point.failed
    span = min(max((interval or 0) // _SPANS_PER_INTERVAL, _SHORTEST_SPAN), _LONGEST_SPAN)
    if point.machine and any(_ran_meanwhile(db, other, point, span) for other in machine_points):
        return "the machine's other points run"
    is_valid = "priority IS NOT NULL AND direction IS ?"
    if valid := _last_before(db, point, point.failed.time, is_valid, point.failed.direction):
        before, after = (facts_of(db, at).get("gravity") for at in (valid.id, point.failed.id))
        if before and len(before) == len(after or before):
            after = after or [0] * len(before)
            if math.dist(before, after) > _GRAVITY_SHIFT_G:
                return "its angle to gravity has changed"
    return None


def _last_before(
    db: sqlite3.Connection, point: Point, time: int, where: str = "1", *values: object
) -> Reading | None:
    row = db.execute(
        f"SELECT {', '.join(Reading._fields)} FROM readings "
        f"WHERE place = ? AND time < ? AND ({where}) ORDER BY time DESC LIMIT 1",
        (point.place, time, *values),
    ).fetchone()
    return row and Reading._make(row)


def _ran_meanwhile(db: sqlite3.Connection, other: Point, quiet: Point, span: int) -> bool:
    """Whether another sensor saw the machine run, during a quiet reading or on both sides of one.

    One side is not enough: sensors wake at different times, and may straddle a start or a stop.
    """
    assert quiet.failed
    if other.measured is None or (other.failed and other is not quiet):
        return False
    if abs(other.measured - quiet.failed.time) <= span:
        params = other.place, other.measured, quiet.failed.direction
        return other is not quiet or bool(db.execute(_IN_ANOTHER_DIRECTION, params).fetchone())
    if other is quiet:
        return False
    before = _last_before(db, other, other.measured - span)
    between = _last_before(db, quiet, other.measured, "stopped")
    return bool(before and before.priority and between and between.time > before.time)


def has_rested_too_long(point: Point, interval: int | None) -> bool:
    assert point.failed
    rested = point.failed.time - (point.first if point.measured is None else point.measured)
    return rested >= max(_LONGEST_REST, STALE_INTERVALS * (interval or 0))


def facts_of(db: sqlite3.Connection, reading: int) -> dict:
    (text,) = db.execute("SELECT facts FROM readings WHERE id = ?", (reading,)).fetchone()
    return json.loads(text or "{}")
