"""The state of each measuring point, worst first."""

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
from cfdiag.history.faults import Fault, condition_of, faults_at, of_machine
from cfdiag.history.points import MISSED, OLDER, RECENT, Point, point_of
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

_OF_THE_WITNESS = "condition", "summary", "action", "direction"
_OF_THE_NEWEST = "rise", "velocity", "zone"
_OLD = 120 * DAY  # where no usual interval is known: longer than a quarterly round
_OLD_AT_ANY_INTERVAL = 330 * DAY  # three yearly rounds are too long to wait
_ROUTE = 7 * DAY  # from this interval up, a round is walked, and its date wanders


class AsOf(NamedTuple):
    """Staleness counts to `now`, or else to the newest reading. Nothing after `until` is read.
    The machines that are `ageless` are single recordings, which cannot be overdue."""

    now: int | None = None
    until: int = LATEST
    ageless: Container[str] = ()


class State(NamedTuple):
    """A point's row, and its faults as they are before the other points are heard.

    Attributes:
        advice: makes the action from the summary, where the newest visit disagrees with its level.
        has_jumped: whether that visit is worse.
        lack: the sentence that says why it has no data, if it has none.
        clock: the note on readings whose dates are not believed.
        point: what its readings showed.
    """

    row: Row
    faults: list[Fault]
    level: int = 0
    before: int = 0
    visits: int = 0
    advice: Callable[[str | None], str] | None = None
    has_jumped: bool = False
    lack: str | None = None
    clock: str | None = None
    point: Point | None = None


def point_states(
    db: sqlite3.Connection, as_of: AsOf, machine_keys: Collection[str] | None = None
) -> list[State]:
    """With `machine_keys`, only those machines, and as if the history held no others."""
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
    clocks = [one.clock for one in points if one.clock is not None]
    newest = max(clocks or [one.last.time for one in points])
    now = newest if as_of.now is None else as_of.now
    intervals = [one.interval for one in points if one.interval]
    usual = median_low(intervals) if intervals else None
    by_machine, wrong_clocks, states = defaultdict(list), _wrong_clocks(db, until), []
    for point in points:
        by_machine[point.machine].append(point)
    for point in points:
        interval = point.interval or usual
        is_ageless = point.machine in as_of.ageless
        state = _state(
            db, point, by_machine[point.machine], point.first if is_ageless else now, interval
        )
        state.row["as_of"] = now
        state.row["change"] = change_of(
            state.before, state.level, _is_missed(point, newest, interval)
        )
        if (wrong := wrong_clocks.get(point.place)) and wrong[0] >= point.first:
            state = state._replace(clock=wrong[1])
            point.notes.append(wrong[1])
        state.row["note"] = "; ".join(point.notes)
        states.append(state._replace(point=point))
    _add_trends(db, points, [one.row for one in states])
    return sorted(states, key=lambda one: worst_first(one.row))


def worst_first(row: Row) -> tuple:
    """What nobody knows the state of comes before what is known to be well."""
    level = LEVELS.get(row["priority"], 0)
    is_unknown = row["stale"] or row["priority"] is None
    rise = -math.inf if row["rise"] is None else row["rise"]
    names = (str(row[name] or "").casefold() for name in ("machine", "point"))
    urgency = -level, not (is_unknown and not level), row["criticality"] or NO_CRITICALITY
    return *urgency, -rise, -(row["velocity"] or 0), *names


def change_of(before: int, level: int, is_missed: bool) -> str | None:
    """Since the round before."""
    if is_missed or before == level:
        return "missed" if is_missed else None
    if level > before:
        return "worse" if before else "new"
    return "better" if level else "cleared"


def _is_missed(point: Point, newest: int, interval: int | None) -> bool:
    """Whether the rest of the plant has had a round that gave it no valid reading."""
    if point.failed or not (interval and point.measured):
        return bool(point.failed)
    return newest - point.measured >= interval * (0.75 if interval >= _ROUTE else 0.95)


def _wrong_clocks(db: sqlite3.Connection, until: int) -> dict[int, tuple[int, str]]:
    """By point: where the last such reading was put, and the note that names it."""
    put_aside = db.execute(
        "SELECT place, max(time), count(*), name, misdated FROM readings "
        "WHERE misdated IS NOT NULL AND time <= ? GROUP BY place",
        (until,),
    ).fetchall()
    after_now = db.execute(
        "SELECT place, max(time), count(*), name, time FROM points CROSS JOIN readings "
        "ON place = points.id AND time > ? GROUP BY points.id",
        (latest_possible(),),
    ).fetchall()
    return {
        place: (time, wording.of_a_wrong_clock(*about))
        for place, time, *about in (*put_aside, *after_now)
    }


def _state(
    db: sqlite3.Connection, point: Point, sisters: Sequence[Point], now: int, interval: int | None
) -> State:
    """This is the one rule for what has no data: it is overdue, or its last visit gave bad data."""

    def is_overdue(time: int) -> bool:
        if interval is None:
            return point.clock is not None and now - time >= _OLD
        return now - time >= min(MISSED * interval, _OLD_AT_ANY_INTERVAL)

    row: Row = dict.fromkeys(COLUMNS)
    row |= {"machine": point.machine, "point": point.point, "stopped": False}
    row |= {name: getattr(point, name) for name in ("since", "measured", "repaired", "criticality")}
    row["interval"] = interval and interval / DAY
    heard = max((t for t in (point.measured, point.repaired) if t is not None), default=None)
    row["stale"] = heard is None or is_overdue(heard)
    row["action"] = "Repaired, and not measured since: measure it."
    state = _with_finding(db, point, row) if point.standing else State(row, [])
    step = "measure it again."
    if point.failed:
        row["stopped"], step = _why_unheard(db, point, sisters, interval)
        row["stopped"] &= not is_overdue(point.failed.time)
        row["stale"] |= not row["stopped"]
    if not (row["stale"] or point.failed):
        return state
    lack = f"{wording.lack_since(point.measured)}: {step}"
    if state.level:
        row["action"] = f"{row['action']} {lack}"
    else:
        row |= {"priority": None, "condition": None, "summary": None, "action": lack}
    return state._replace(lack=lack)


def _why_unheard(
    db: sqlite3.Connection, point: Point, sisters: Sequence[Point], interval: int | None
) -> tuple[bool, str]:
    """Whether its machine is taken to be at rest, and what to do."""
    assert point.failed
    why = "SELECT note, stopped FROM readings WHERE id = ?"
    note, stopped = db.execute(why, (point.failed.id,)).fetchone()
    if not stopped:
        point.notes.append(f"its last reading is bad data: {note}")
        return False, wording.CHECK_THE_DATA
    if sign := sensors.sign_of_a_lost_sensor(db, point, sisters, interval):
        return False, f"check the sensor. It hears no machine, and {sign}."
    if sensors.has_rested_too_long(point, interval):
        return False, wording.LONG_AT_REST
    return True, wording.AT_REST


def _with_finding(db: sqlite3.Connection, point: Point, row: Row) -> State:
    """The priority and the names are those that stand. The values are the newest visit's."""
    assert point.standing
    level, witness, doubted, _, newest = point.standing
    shown = _cells_of(db, witness.id)
    latest = shown if newest == witness else _cells_of(db, newest.id)
    row |= {name: shown[name] for name in _OF_THE_WITNESS}
    row |= {name: latest[name] for name in _OF_THE_NEWEST}
    row |= {"priority": PRIORITIES[level], "reading": witness.id}
    faults = faults_at(db, point)
    named = of_machine(faults)
    findings = [one.finding for one in named]
    # Where the witness says it all, its label stands as it was taught.
    is_other = bool(faults) and _as_worded(findings) != _as_worded(findings_in(shown["findings"]))
    if is_other:
        row["condition"] = condition_of(named)
    elif not faults and (level or shown["verdict"] != "normal"):
        row["condition"] = None
    if level and (is_other or newest != witness):
        row["summary"], row["action"] = wording.of_findings(findings, level, row)
    row["part"] = next((one.part for one in findings if one.part), None)
    if any(one.is_kept for one in faults):
        point.notes.append("it is named from earlier visits")
    if doubted:
        point.notes.append(f"one reading says {doubted.priority}, and no other bears it out")
    if point.measured and point.interval and point.measured - newest.time > point.interval / 2:
        point.notes.append(f"its values are of {moment(newest.time):%Y-%m-%d %H:%M}")

    has_jumped = LEVELS[newest.priority] > level
    advice: Callable[[str | None], str] | None = None
    if doubted is witness:
        advice = wording.in_doubt
    elif has_jumped:
        said_now = (
            wording.after_a_jump(latest["action"])
            if level > LEVELS["watch"]
            else wording.in_doubt(latest["summary"])
        )
        advice = lambda _: said_now  # noqa: E731
    elif LEVELS[newest.nearly or newest.priority] < level:
        advice = wording.after_a_fall
    row["action"] = advice(row["summary"]) if advice else row["action"]
    return State(row, faults, level, point.before, point.visits, advice, has_jumped)


def _cells_of(db: sqlite3.Connection, reading: int) -> Row:
    names = "verdict", "findings", *_OF_THE_WITNESS, *_OF_THE_NEWEST
    cells = db.execute(f"SELECT {', '.join(names)} FROM readings WHERE id = ?", (reading,))
    return dict(zip(names, cells.fetchone(), strict=True))


def _as_worded(findings: Sequence[Finding]) -> set[tuple]:
    return {(one.condition, one.wording, one.remedy, one.part) for one in findings}


def _add_trends(db: sqlite3.Connection, points: Sequence[Point], rows: Sequence[Row]) -> None:
    chosen = [(point.series, row) for point, row in zip(points, rows, strict=True) if point.series]
    padded = np.full((len(chosen), RECENT + OLDER, 2), np.nan)
    for at, (series, _) in enumerate(chosen):
        padded[at, : len(series)] = series
    own = (sensors.facts_of(db, row["reading"]).get("act_rise") for _, row in chosen)
    found = trends(
        padded[..., 0], padded[..., 1], np.array([one or FITTED.act_rise for one in own])
    )
    for (_, row), rate, *left in zip(chosen, *(one.tolist() for one in found), strict=True):
        if not math.isnan(rate):
            row["rate"] = rate
            if row["priority"] != "act":
                row |= dict(zip(TIME_LEFT, left, strict=True))
