"""Loads a history's machines, points and findings in the form that the page lists them."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from cfdiag.diagnosis import ACT, BAD_DATA, FAULT, OK, PRIORITIES
from cfdiag.history import points
from cfdiag.history.board import findings_as_of, status_board
from cfdiag.history.clock import latest_possible
from cfdiag.history.database import LEVELS, moment
from cfdiag.history.status import AsOf, Row
from cfdiag.history.tracking import ACTIVE, FindingRow
from cfdiag.history.writing import key_of
from cfdiag.report.readings import Reading, last_valid, reading_of
from cfdiag.report.wording import day, when, without_folders

NO_DATA = "no data"
_UNITS_PER_DAY = ("days", 1), ("hours", 24), ("minutes", 1440)
_WORST_UNDATED = """
    SELECT place, priority FROM readings WHERE NOT dated AND priority != 'ok' AND time <= ?
    GROUP BY place, priority"""


@dataclass(frozen=True, eq=False)
class Point:
    """A measuring point, as the page shows it.

    Attributes:
        state: the point's row of `History.points`, with times in ticks.
        place: the point's id in the table `points`.
        shown: the reading that decided the priority, or else the last valid reading.
        failed: a reading of bad data at the last visit, unless a valid reading replaced it.
        measured: the date of the last valid reading.
        worst_undated: the highest level among the readings that have no date.
        has_unconfirmed: whether the row's note already reports a worse, unconfirmed reading.
    """

    state: Row
    place: int
    visits: int
    shown: Reading | None
    failed: Reading | None
    measured: str | None
    has_dated_onset: bool
    worst_undated: int
    has_unconfirmed: bool

    @property
    def name(self) -> str:
        return self.state["point"] or ""

    @property
    def lacks_data(self) -> bool:
        """Whether the point is stale, last gave bad data, or has no reading since a repair."""
        return bool(self.failed or not self.state["priority"] or self.state["stale"])

    @property
    def level(self) -> int:
        return LEVELS.get(self.state["priority"], 0)

    @property
    def shown_priority(self) -> str:
        """Return the priority to show. A point that lacks data is never shown as `ok`."""
        return NO_DATA if self.lacks_data and not self.level else self.state["priority"]

    @property
    def no_data_note(self) -> str:
        return f"no valid data since {self.measured}" if self.measured else "no valid data"

    @property
    def cause(self) -> str:
        """Say why the point must be measured again."""
        if self.failed:
            name = without_folders(self.failed.name) or "its last recording"
            return f"{name}: {without_folders(self.failed.note)}"
        return "overdue" if self.state["stale"] else "repaired, and not measured since"

    @property
    def note(self) -> str:
        notes = [without_folders(self.state["note"])]
        # The order of undated recordings is a guess, so one that is worse must not go unseen.
        if self.worst_undated > self.level and not self.has_unconfirmed:
            notes.append(f"a recording with no date says {PRIORITIES[self.worst_undated]}")
        return "; ".join(filter(None, notes))

    @property
    def trend(self) -> list[str]:
        """Say how fast the point is rising, how long that leaves, and when the change began."""
        state, words = self.state, []
        if (rate := state["rate"] or 0) > 0:
            if rate >= 24:
                per, days = "an hour", 1 / 24
            else:
                per, days = ("a day", 1) if rate >= 0.5 else ("a month", 30)
            words.append(f"rising {rate * days:.1f} dB {per}")
        if (most := state["days_left_max"] or 0) > 0 and not self.lacks_data:
            suitable = ((unit, per_day) for unit, per_day in _UNITS_PER_DAY if most * per_day >= 3)
            unit, per_day = next(suitable, _UNITS_PER_DAY[-1])
            least = int(state["days_left_min"] * per_day)
            words.append(f"{ACT} level in {least:,} to {int(most * per_day) + 1:,} {unit}")
        if self.visits > 1 and self.has_dated_onset:
            words.append(f"changed since {day(state['since'])}")
        return ["one visit"] if not words and self.visits == 1 else words


@dataclass(frozen=True, eq=False)
class Machine:
    """A machine, as the page shows it.

    Attributes:
        state: the machine's row of `History.status`, with times in ticks.
        points: the point that the row names, followed by the others, worst first.
        findings: every finding that the machine has had, with the active ones first.
    """

    state: Row
    points: Sequence[Point]
    findings: Sequence[FindingRow]

    @property
    def name(self) -> str:
        return self.state["machine"] or "(unnamed)"

    @cached_property
    def key(self) -> str:
        return key_of(self.state["machine"])

    @property
    def lead(self) -> Point:
        return self.points[0]

    @cached_property
    def level(self) -> int:
        return max(point.level for point in self.points)

    @property
    def shown_priority(self) -> str:
        return PRIORITIES[self.level] if self.level else self.lead.shown_priority

    @property
    def lacks_data(self) -> bool:
        return self.lead.lacks_data

    @property
    def active(self) -> list[FindingRow]:
        return [finding for finding in self.findings if finding["state"] in ACTIVE]

    @property
    def note(self) -> str:
        """Give the leading point's note, and mention the other points that need attention."""
        notes = [self.lead.note]
        for point in self.points[1:]:
            remarks = [point.shown_priority] if point.level else []
            if point.lacks_data:
                remarks.append(point.no_data_note)
            if "no date" in point.note:
                remarks.append(point.note)
            if remarks:
                notes.append(f"{point.name or 'unnamed point'}: {', '.join(remarks)}")
        return "; ".join(filter(None, notes))

    def point(self, name: str | None) -> Point | None:
        return next((point for point in self.points if key_of(point.name) == key_of(name)), None)


def latest_shown(as_of: AsOf) -> int:
    return min(as_of.until, latest_possible())


def machines_of(db: sqlite3.Connection, as_of: AsOf) -> list[Machine]:
    """Load every machine, worst first."""
    board, until = status_board(db, as_of), latest_shown(as_of)
    states = (state for machine_states in board.states.values() for state in machine_states)
    sources = {(state.row["machine"], state.row["point"]): state.point for state in states}
    undated, by_machine = defaultdict[int, int](int), defaultdict(list)
    for place, priority in db.execute(_WORST_UNDATED, (until,)):
        undated[place] = max(undated[place], LEVELS[priority])
    for row in board.points:
        if source := sources.get((row["machine"], row["point"])):
            by_machine[row["machine"]].append(_point(db, row, source, until, undated[source.place]))
    findings, machines = findings_as_of(db, as_of, board.states), []
    for row in board.machines:
        members = sorted(
            by_machine[row["machine"]], key=lambda point: (-point.level, point.shown_priority == OK)
        )
        members.sort(key=lambda point: not (point.level and point.state["point"] == row["point"]))
        machines.append(Machine(row, members, findings[row["machine"]]))
    return sorted(machines, key=lambda machine: (-machine.level, machine.shown_priority == OK))


def _point(
    db: sqlite3.Connection, row: Row, source: points.Point, until: int, worst_undated: int
) -> Point:
    def is_dated(time: int | None) -> bool:
        query = "SELECT 1 FROM readings WHERE place = ? AND time = ? AND dated"
        return bool(db.execute(query, (source.place, time)).fetchone())

    return Point(
        row,
        source.place,
        source.visits,
        reading_of(db, row["reading"]) or last_valid(db, source.place, until),
        reading_of(db, source.failed.id) if source.failed else None,
        None if row["measured"] is None else when(row["measured"], is_dated(row["measured"])),
        is_dated(row["since"]),
        worst_undated,
        has_unconfirmed=bool(source.vote and source.vote.unconfirmed),
    )


def summary(machines: Sequence[Machine]) -> pd.DataFrame:
    """List the machines, each with the diagnosis of the reading that decided its priority."""
    rows = []
    for machine in machines:
        point = machine.lead
        is_bad = point.shown_priority == NO_DATA and point.failed
        reading: Any = point.failed if is_bad else point.shown or point.failed
        row = {"machine": machine.name, "name": reading.name}
        row |= {"verdict": BAD_DATA if is_bad else reading.verdict}
        row |= {name: getattr(reading, name) for name in ("condition", "confidence", "severity")}
        if machine.level and machine.state["condition"] is not None:
            row |= {"verdict": FAULT, "condition": machine.state["condition"]}
        row |= {"time": moment(reading.time) if reading.dated else None}
        row |= {"note": "; ".join(filter(None, [None if is_bad else reading.note, machine.note]))}
        row |= {"priority": None if machine.shown_priority == NO_DATA else machine.shown_priority}
        row |= {"action": machine.state["action"]}
        row |= {name: getattr(reading, name) for name in ("rise", "velocity", "zone")}
        row |= {"point": point.state["point"]}
        rows.append(row | {"stale": any(other.lacks_data for other in machine.points)})
    numbers = dict.fromkeys(["confidence", "severity", "rise", "velocity"], float)
    return pd.DataFrame(rows, dtype=object).astype(numbers | {"stale": bool})
