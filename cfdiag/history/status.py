"""The state of each measuring point and of each machine, worst first."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median_low
from typing import Any

import numpy as np

from cfdiag.history.database import DAY, LEVELS, moment
from cfdiag.history.points import OLDER, RECENT, Point, point_of
from cfdiag.history.trend import trends

Row = dict[str, Any]

COLUMNS = (
    "machine", "priority", "condition", "stale", "point", "rise", "velocity", "zone", "since",
    "rate", "days_left_min", "days_left_max", "measured", "action", "note", "interval",
    "stopped", "repaired", "as_of", "reading",
)  # fmt: skip
TIMES = "since", "measured", "repaired", "as_of"

_MISSED = 3  # usual intervals
_PRIORITIES = list(LEVELS)
_LEFT = "days_left_min", "days_left_max"


def point_rows(db: sqlite3.Connection, machine_keys: Collection[str] | None = None) -> list[Row]:
    """With `machine_keys`, only those machines, and as if the history held no others."""
    places = db.execute(
        "SELECT machine_key, id, machine, point, "
        "(SELECT max(time) FROM repairs WHERE machine_key = points.machine_key "
        "AND point_key IN ('', points.point_key)) FROM points"
    ).fetchall()
    wanted = (place for key, *place in places if machine_keys is None or key in machine_keys)
    points = [point for place in wanted if (point := point_of(db, *place))]
    if not points:
        return []
    clocks = [one.clock for one in points if one.clock is not None]
    now = max(clocks or [one.last.time for one in points])
    intervals = [one.interval for one in points if one.interval]
    usual = median_low(intervals) if intervals else None
    rows = [_row(db, one, now, one.interval or usual) for one in points]
    _add_trends(points, rows)
    return sorted(rows, key=_worst_first)


def machine_rows(points: Sequence[Row]) -> list[Row]:
    """Each machine as its worst point, given the points worst first."""
    by_machine = defaultdict(list)
    for row in points:
        by_machine[row["machine"]].append(row)
    rows = []
    for worst, *others in by_machine.values():
        stale = [f"{_named(other)} is stale" for other in others if other["stale"]]
        row, notes = worst | {"stale": worst["stale"] or bool(stale)}, [worst["note"], *stale]
        row["stopped"] = all(one["stopped"] for one in (worst, *others))
        soonest = min([worst, *others], key=_days_left)
        if soonest is not worst and row["priority"] != "act":
            row |= {name: soonest[name] for name in _LEFT}
            notes.append(f"the time left is that of {_named(soonest)}")
        row["note"] = "; ".join(filter(None, notes))
        if (
            row["priority"] is None
            and worst["stale"]
            and any(other["priority"] for other in others)
        ):
            row["priority"] = "ok"  # as its other points were last; the action says what lacks
        rows.append(row)
    return sorted(rows, key=_worst_first)


def _row(db: sqlite3.Connection, point: Point, now: int, interval: int | None) -> Row:
    def is_overdue(time: int) -> bool:
        return interval is not None and now - time >= _MISSED * interval

    row: Row = dict.fromkeys(COLUMNS)
    row |= {"machine": point.machine, "point": point.point, "as_of": now}
    row |= {name: getattr(point, name) for name in ("since", "measured", "repaired")}
    row["interval"] = interval and interval / DAY
    heard = max((t for t in (point.measured, point.repaired) if t is not None), default=None)
    row["stale"] = heard is None or is_overdue(heard)
    notes = point.notes
    if point.witness is None or point.level is None:
        row["action"] = "Repaired, and not measured since: measure it."
    else:
        verdict, condition, action, rise, velocity, zone = db.execute(
            "SELECT verdict, condition, action, rise, velocity, zone FROM readings WHERE id = ?",
            (point.witness.id,),
        ).fetchone()
        is_found = verdict == "fault" or (verdict == "normal" and not (row["stale"] or point.level))
        row |= {"priority": _PRIORITIES[point.level], "condition": condition if is_found else None}
        row |= {"action": action, "rise": rise, "velocity": velocity, "zone": zone}
        row["reading"] = point.witness.id
        if point.doubted:
            notes.append(f"one reading says {point.doubted.priority}, and no other bears it out")
        if point.doubted is point.witness:
            finding = action.rpartition(": ")[0] or "A change"
            row["action"] = f"{finding}, in one reading only: measure again now."
    cause = None
    row["stopped"] = False
    if point.last.priority is None:
        from cfdiag.diagnosis import is_stopped  # here, since it takes longer than most statuses

        why = "SELECT note, action FROM readings WHERE id = ?"
        note, cause = db.execute(why, (point.last.id,)).fetchone()
        row["stopped"] = is_stopped(note or "") and not is_overdue(point.last.time)
        notes.append("it is stopped" if row["stopped"] else f"its last reading is bad data: {note}")
    if row["stale"]:
        lack = "No valid data"
        lack += "" if point.measured is None else f" since {moment(point.measured):%Y-%m-%d %H:%M}"
        step = cause.rpartition(": ")[2] if cause else "measure it again."
        row["action"] = f"{row['action']} {lack}." if point.level else f"{lack}: {step}"
    row["note"] = "; ".join(notes)
    return row


def _add_trends(points: Sequence[Point], rows: Sequence[Row]) -> None:
    chosen = [(point.series, row) for point, row in zip(points, rows, strict=True) if point.series]
    padded = np.full((len(chosen), RECENT + OLDER, 2), np.nan)
    for at, (series, _) in enumerate(chosen):
        padded[at, : len(series)] = series
    found = trends(padded[..., 0], padded[..., 1])
    for (_, row), rate, *left in zip(chosen, *(one.tolist() for one in found), strict=True):
        if not math.isnan(rate):
            row["rate"] = rate
            if row["priority"] != "act":
                row |= dict(zip(_LEFT, left, strict=True))


def _named(row: Row) -> str:
    return row["point"] or "its unnamed point"


def _days_left(row: Row) -> float:
    return math.inf if row["days_left_min"] is None else row["days_left_min"]


def _worst_first(row: Row) -> tuple:
    """What nobody knows the state of comes before what is known to be well."""
    level = LEVELS.get(row["priority"], 0)
    is_unknown = row["stale"] or row["priority"] is None
    rise = -math.inf if row["rise"] is None else row["rise"]
    names = (str(row[name] or "").casefold() for name in ("machine", "point"))
    return -level, not (is_unknown and not level), -rise, -(row["velocity"] or 0), *names
