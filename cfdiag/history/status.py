"""Builds each measuring point's row of the status, with its priority, action and time left."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Sequence
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from cfdiag.finding import Finding, findings_in
from cfdiag.fitted import FITTED
from cfdiag.history import sensors, wording
from cfdiag.history.clock import latest_possible
from cfdiag.history.database import DAY, LATEST, LEVELS, moment
from cfdiag.history.faults import Fault, condition_of, faults_at, final_faults
from cfdiag.history.points import OLDER_VISITS, RECENT_VISITS, STALE_INTERVALS, Point, point_of
from cfdiag.history.trend import trends

Row = dict[str, Any]

COLUMNS = (
    "machine", "priority", "condition", "stale", "point", "rise", "velocity", "zone", "since",
    "rate", "days_left_min", "days_left_max", "measured", "action", "note", "interval",
    "stopped", "repaired", "as_of", "reading", "direction", "part", "summary",
    "change", "findings", "state", "alarm", "criticality",
)  # fmt: skip
TIMES = "since", "measured", "repaired", "as_of"
TIME_LEFT = "days_left_min", "days_left_max"
PRIORITIES = list(LEVELS)

NO_CRITICALITY = 3  # a machine with none ranks as one of medium criticality

_FROM_DECIDING_READING = "condition", "summary", "action", "direction"
_FROM_NEWEST_READING = "rise", "velocity", "zone"
_DEFAULT_STALE_AGE = 120 * DAY  # with no known interval, allow for a quarterly round
_MAX_STALE_AGE = 330 * DAY  # three yearly rounds are too long to wait
_ROUTE_INTERVAL = 7 * DAY  # rounds this far apart are walked, so their dates wander


class AsOf(NamedTuple):
    """The time for which a status is worked out.

    Attributes:
        now: staleness is counted up to this time, or with None, up to the newest reading.
        until: later readings are left out.
        ageless: the machines that are single recordings, and so cannot be overdue.
    """

    now: int | None = None
    until: int = LATEST
    ageless: Container[str] = ()


class PointState(NamedTuple):
    """A point's row of the status, and its faults before they are merged with other points'.

    Attributes:
        advice: turns a summary into the action, if the newest visit disagrees with the level.
        has_jumped: whether the newest visit is worse than the level.
        no_data_action: says why the point has no valid data, and what to do about it.
        clock_note: names any readings that are blamed on a wrong clock.
    """

    row: Row
    faults: list[Fault]
    level: int = 0
    previous_level: int = 0
    visits: int = 0
    advice: Callable[[str | None], str] | None = None
    has_jumped: bool = False
    no_data_action: str | None = None
    clock_note: str | None = None
    point: Point | None = None


def point_states(
    db: sqlite3.Connection, as_of: AsOf, machine_keys: Collection[str] | None = None
) -> list[PointState]:
    """Work out each point's state, worst first.

    With `machine_keys`, the history is treated as if it held only those machines.
    """
    until = min(as_of.until, latest_possible())  # an older file may hold times after now
    places = db.execute(
        "SELECT machine_key, id, machine, point, "
        "(SELECT max(time) FROM repairs WHERE machine_key = points.machine_key "
        "AND point_key IN ('', points.point_key) AND time <= ?), criticality FROM points",
        (until,),
    ).fetchall()
    wanted = (place for key, *place in places if machine_keys is None or key in machine_keys)
    points = [point for place in wanted if (point := point_of(db, until, *place))]
    if not points:
        return []
    clocks = [point.clock for point in points if point.clock is not None]
    newest = max(clocks or [point.last.time for point in points])
    now = newest if as_of.now is None else as_of.now
    intervals = [point.interval for point in points if point.interval]
    usual_interval = median_low(intervals) if intervals else None
    by_machine, wrong_clocks, states = defaultdict(list), _wrong_clocks(db, until), []
    for point in points:
        by_machine[point.machine].append(point)
    for point in points:
        interval = point.interval or usual_interval
        aged_to = point.first if point.machine in as_of.ageless else now
        state = _state(db, point, by_machine[point.machine], aged_to, interval)
        state.row["as_of"] = now
        is_missed = _is_missed(point, newest, interval)
        state.row["change"] = change_of(state.previous_level, state.level, is_missed)
        if point.place in wrong_clocks:
            time, note = wrong_clocks[point.place]
            if time >= point.first:
                state = state._replace(clock_note=note)
                point.notes.append(note)
        state.row["note"] = "; ".join(point.notes)
        states.append(state._replace(point=point))
    _add_trends(db, points, [state.row for state in states])
    return sorted(states, key=lambda state: worst_first(state.row))


def worst_first(row: Row) -> tuple:
    """Sort by priority and criticality, with points of unknown state before those that are `ok`."""
    level = LEVELS.get(row["priority"], 0)
    is_unknown = row["stale"] or row["priority"] is None
    rise = -math.inf if row["rise"] is None else row["rise"]
    names = (str(row[name] or "").casefold() for name in ("machine", "point"))
    urgency = -level, not (is_unknown and not level), row["criticality"] or NO_CRITICALITY
    return *urgency, -rise, -(row["velocity"] or 0), *names


def change_of(previous_level: int, level: int, is_missed: bool) -> str | None:
    """Name the change since the round before."""
    if is_missed:
        return "missed"
    if level > previous_level:
        return "worse" if previous_level else "new"
    if level < previous_level:
        return "better" if level else "cleared"
    return None


def _is_missed(point: Point, newest: int, interval: int | None) -> bool:
    """Whether the plant's latest round gave this point no valid reading."""
    if point.failed or not (interval and point.measured):
        return bool(point.failed)
    return newest - point.measured >= interval * (0.75 if interval >= _ROUTE_INTERVAL else 0.95)


def _wrong_clocks(db: sqlite3.Connection, until: int) -> dict[int, tuple[int, str]]:
    """Map each point that has misdated readings to the last one's stored time and a note."""
    misdated = db.execute(
        "SELECT place, max(time), count(*), name, misdated FROM readings "
        "WHERE misdated IS NOT NULL AND time <= ? GROUP BY place",
        (until,),
    ).fetchall()
    in_future = db.execute(
        "SELECT place, max(time), count(*), name, time FROM points CROSS JOIN readings "
        "ON place = points.id AND time > ? GROUP BY points.id",
        (latest_possible(),),
    ).fetchall()
    return {
        place: (time, wording.wrong_clock_note(*about))
        for place, time, *about in (*misdated, *in_future)
    }


def _state(
    db: sqlite3.Connection,
    point: Point,
    machine_points: Sequence[Point],
    now: int,
    interval: int | None,
) -> PointState:
    """Work out a point's state. A point has no data if it is overdue, or last gave bad data."""

    def is_overdue(time: int) -> bool:
        if interval is None:
            return point.clock is not None and now - time >= _DEFAULT_STALE_AGE
        return now - time >= min(STALE_INTERVALS * interval, _MAX_STALE_AGE)

    row: Row = dict.fromkeys(COLUMNS)
    row |= {"machine": point.machine, "point": point.point, "stopped": False}
    row |= {name: getattr(point, name) for name in ("since", "measured", "repaired", "criticality")}
    row["interval"] = interval and interval / DAY
    last_event = max(
        (time for time in (point.measured, point.repaired) if time is not None), default=None
    )
    row["stale"] = last_event is None or is_overdue(last_event)
    row["action"] = "Repaired, and not measured since: measure it."
    state = _voted_state(db, point, row) if point.vote else PointState(row, [])
    step = "measure it again."
    if point.failed:
        row["stopped"], step = _explain_failure(db, point, machine_points, interval)
        row["stopped"] &= not is_overdue(point.failed.time)
        row["stale"] |= not row["stopped"]
    if not (row["stale"] or point.failed):
        return state
    no_data = f"{wording.no_data_since(point.measured)}: {step}"
    if state.level:
        row["action"] = f"{row['action']} {no_data}"
    else:
        row |= {"priority": None, "condition": None, "summary": None, "action": no_data}
    return state._replace(no_data_action=no_data)


def _explain_failure(
    db: sqlite3.Connection, point: Point, machine_points: Sequence[Point], interval: int | None
) -> tuple[bool, str]:
    """Return whether bad data means that the machine is stopped, and the step to take."""
    assert point.failed
    query = "SELECT note, stopped FROM readings WHERE id = ?"
    note, stopped = db.execute(query, (point.failed.id,)).fetchone()
    if not stopped:
        point.notes.append(f"the last reading is bad data: {note}")
        return False, wording.CHECK_THE_DATA
    if sign := sensors.sign_of_a_lost_sensor(db, point, machine_points, interval):
        return False, f"check the sensor. It picks up no vibration, and {sign}."
    if sensors.has_rested_too_long(point, interval):
        return False, wording.LONG_AT_REST
    return True, wording.AT_REST


def _voted_state(db: sqlite3.Connection, point: Point, row: Row) -> PointState:
    """Fill in the priority and faults from the vote, and the values from the newest visit."""
    assert point.vote
    level, deciding, unconfirmed, _visits, newest = point.vote
    decided = _reading_columns(db, deciding.id)
    latest = decided if newest == deciding else _reading_columns(db, newest.id)
    row |= {name: decided[name] for name in _FROM_DECIDING_READING}
    row |= {name: latest[name] for name in _FROM_NEWEST_READING}
    row |= {"priority": PRIORITIES[level], "reading": deciding.id}
    faults = faults_at(db, point)
    named = final_faults(faults)
    findings = [fault.finding for fault in named]
    # If the deciding reading shows exactly these faults, keep its label as it was taught.
    is_renamed = bool(faults) and _as_worded(findings) != _as_worded(
        findings_in(decided["findings"])
    )
    if is_renamed:
        row["condition"] = condition_of(named)
    elif not faults and (level or decided["verdict"] != "normal"):
        row["condition"] = None
    if level and (is_renamed or newest != deciding):
        row["summary"], row["action"] = wording.describe_findings(findings, level, row)
    row["part"] = next((finding.part for finding in findings if finding.part), None)
    if any(fault.is_from_earlier_visits for fault in faults):
        point.notes.append("the fault is named from earlier visits")
    if unconfirmed:
        point.notes.append(f"one reading says {unconfirmed.priority}, and no other confirms it")
    if point.measured and point.interval and point.measured - newest.time > point.interval / 2:
        point.notes.append(f"the values are from {moment(newest.time):%Y-%m-%d %H:%M}")

    has_jumped = LEVELS[newest.priority] > level
    advice: Callable[[str | None], str] | None = None
    if unconfirmed is deciding:
        advice = wording.unconfirmed_action
    elif has_jumped:
        action = (
            wording.worsened_action(latest["action"])
            if level > LEVELS["watch"]
            else wording.unconfirmed_action(latest["summary"])
        )
        advice = lambda _: action  # noqa: E731
    elif LEVELS[newest.nearly or newest.priority] < level:
        advice = wording.improved_action
    row["action"] = advice(row["summary"]) if advice else row["action"]
    return PointState(row, faults, level, point.previous_level, point.visits, advice, has_jumped)


def _reading_columns(db: sqlite3.Connection, reading: int) -> Row:
    names = "verdict", "findings", *_FROM_DECIDING_READING, *_FROM_NEWEST_READING
    cells = db.execute(f"SELECT {', '.join(names)} FROM readings WHERE id = ?", (reading,))
    return dict(zip(names, cells.fetchone(), strict=True))


def _as_worded(findings: Sequence[Finding]) -> set[tuple]:
    return {
        (finding.condition, finding.wording, finding.remedy, finding.part) for finding in findings
    }


def _add_trends(db: sqlite3.Connection, points: Sequence[Point], rows: Sequence[Row]) -> None:
    chosen = [(point.series, row) for point, row in zip(points, rows, strict=True) if point.series]
    padded = np.full((len(chosen), RECENT_VISITS + OLDER_VISITS, 2), np.nan)
    for at, (series, _) in enumerate(chosen):
        padded[at, : len(series)] = series
    facts = (sensors.facts_of(db, row["reading"]) for _, row in chosen)
    act_rises = np.array([stated.get("act_rise") or FITTED.act_rise for stated in facts])
    days, rises = np.moveaxis(padded, -1, 0)
    found = trends(days, rises, act_rises)
    for (_, row), rate, *days_left in zip(
        chosen, *(values.tolist() for values in found), strict=True
    ):
        if not math.isnan(rate):
            row["rate"] = rate
            if row["priority"] != "act":
                row |= dict(zip(TIME_LEFT, days_left, strict=True))
