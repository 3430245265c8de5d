"""A history's machines, points and findings, as the page lists them."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from cfdiag.diagnosis import ACT, BAD_DATA, FAULT, OK, PRIORITIES
from cfdiag.history import points
from cfdiag.history.board import board, findings_as_of
from cfdiag.history.clock import latest_possible
from cfdiag.history.database import LEVELS, moment
from cfdiag.history.status import AsOf, Row
from cfdiag.history.tracking import ACTIVE, Stored
from cfdiag.history.writing import key_of
from cfdiag.report.readings import Reading, last_valid, reading_of
from cfdiag.report.wording import day, when, without_folders

NO_DATA = "no data"
_SPANS = ("days", 1), ("hours", 24), ("minutes", 1440)
_WORST_UNDATED = """
    SELECT place, priority FROM readings WHERE NOT dated AND priority != 'ok' AND time <= ?
    GROUP BY place, priority"""


@dataclass(frozen=True, eq=False)
class Point:
    """A measuring point.

    Attributes:
        state: its row of `History.points`, with times in ticks.
        place: its number in the table `points`.
        shown: the reading whose priority stands, or else the last valid one.
        failed: the reading of bad data at its last visit, if no valid one made up for it.
        measured: the date of its last valid reading.
        worst_undated: the highest level among its readings that have no date.
    """

    state: Row
    place: int
    visits: int
    shown: Reading | None
    failed: Reading | None
    measured: str | None
    has_dated_onset: bool
    worst_undated: int

    @property
    def name(self) -> str:
        return self.state["point"] or ""

    @property
    def is_unheard(self) -> bool:
        """Whether what is known of it is out of date."""
        return bool(self.failed or not self.state["priority"] or self.state["stale"])

    @property
    def level(self) -> int:
        return LEVELS.get(self.state["priority"], 0)

    @property
    def standing(self) -> str:
        """Its priority. What cannot be heard is never shown as ok."""
        return NO_DATA if self.is_unheard and not self.level else self.state["priority"]

    @property
    def lack(self) -> str:
        return "No valid data" + f" since {self.measured}" * bool(self.measured)

    @property
    def cause(self) -> str:
        """Why it must be measured again."""
        if self.failed:
            name = without_folders(self.failed.name) or "its last recording"
            return f"{name}: {without_folders(self.failed.note)}"
        return "overdue" if self.state["stale"] else "repaired, and not measured since"

    @property
    def note(self) -> str:
        notes = [without_folders(self.state["note"])]
        # The order of undated recordings is a guess, so one that is worse must not go unseen.
        if self.worst_undated > self.level and "one reading says" not in notes[0]:
            notes.append(f"a recording with no date says {PRIORITIES[self.worst_undated]}")
        return "; ".join(filter(None, notes))

    @property
    def trend(self) -> list[str]:
        """How fast it is rising, how long that leaves, and since when it has not been ok."""
        state, words = self.state, []
        if (rate := state["rate"] or 0) > 0:
            per, days = ("an hour", 1 / 24) if rate >= 24 else ("a day", 1)
            per, days = ("a month", 30) if rate < 0.5 else (per, days)
            words.append(f"rising {rate * days:.1f} dB {per}")
        if (most := state["days_left_max"] or 0) > 0 and not self.is_unheard:
            unit, n = next((one for one in _SPANS if most * one[1] >= 3), _SPANS[-1])
            least = int(state["days_left_min"] * n)
            words.append(f"{ACT} level in {least:,} to {int(most * n) + 1:,} {unit}")
        if self.visits > 1 and self.has_dated_onset:
            words.append(f"changed since {day(state['since'])}")
        return words or ["one visit"] * (self.visits == 1)


@dataclass(frozen=True, eq=False)
class Machine:
    """A machine.

    Attributes:
        state: its row of `History.status`, with times in ticks.
        points: the one which that row names, and then the worst.
        findings: all that it has had, those on the work list first.
    """

    state: Row
    points: Sequence[Point]
    findings: Sequence[Stored]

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
        return max(one.level for one in self.points)

    @property
    def standing(self) -> str:
        return PRIORITIES[self.level] if self.level else self.lead.standing

    @property
    def is_unheard(self) -> bool:
        return self.lead.is_unheard

    @property
    def active(self) -> list[Stored]:
        return [one for one in self.findings if one["state"] in ACTIVE]

    @property
    def note(self) -> str:
        """The leading point's, and what it would hide of the others."""
        notes = [self.lead.note]
        for one in self.points[1:]:
            said = [one.standing] * bool(one.level) + [one.lack.lower()] * one.is_unheard
            said += [one.note] * ("no date" in one.note)
            notes += [f"{one.name or 'unnamed point'}: {', '.join(said)}"] * bool(said)
        return "; ".join(filter(None, notes))

    def point(self, name: str | None) -> Point | None:
        return next((one for one in self.points if key_of(one.name) == key_of(name)), None)


def latest_shown(as_of: AsOf) -> int:
    return min(as_of.until, latest_possible())


def machines_of(db: sqlite3.Connection, as_of: AsOf) -> list[Machine]:
    """Worst first."""
    found, until = board(db, as_of), latest_shown(as_of)
    states = (one for own in found.states.values() for one in own)
    sources = {(one.row["machine"], one.row["point"]): one.point for one in states}
    undated, by_machine = defaultdict[int, int](int), defaultdict(list)
    for place, priority in db.execute(_WORST_UNDATED, (until,)):
        undated[place] = max(undated[place], LEVELS[priority])
    for row in found.points:
        if source := sources.get((row["machine"], row["point"])):
            by_machine[row["machine"]].append(_point(db, row, source, until, undated[source.place]))
    findings, machines = findings_as_of(db, as_of, found.states), []
    for row in found.machines:
        own = sorted(by_machine[row["machine"]], key=lambda one: (-one.level, one.standing == OK))
        own.sort(key=lambda one: not (one.level and one.state["point"] == row["point"]))
        machines.append(Machine(row, own, findings[row["machine"]]))
    return sorted(machines, key=lambda one: (-one.level, one.standing == OK))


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
    )


def summary(machines: Sequence[Machine]) -> pd.DataFrame:
    """One row a machine, with the diagnosis of the reading that decided its priority."""
    rows = []
    for machine in machines:
        point = machine.lead
        is_bad = point.standing == NO_DATA and point.failed
        one: Any = point.failed if is_bad else point.shown or point.failed
        row = {"machine": machine.name, "name": one.name}
        row |= {"verdict": BAD_DATA if is_bad else one.verdict}
        row |= {name: getattr(one, name) for name in ("condition", "confidence", "severity")}
        if machine.level and machine.state["condition"] is not None:
            row |= {"verdict": FAULT, "condition": machine.state["condition"]}
        row |= {"time": moment(one.time) if one.dated else None}
        row |= {"note": "; ".join(filter(None, [None if is_bad else one.note, machine.note]))}
        row |= {"priority": None if machine.standing == NO_DATA else machine.standing}
        row |= {"action": machine.state["action"]}
        row |= {name: getattr(one, name) for name in ("rise", "velocity", "zone")}
        row |= {"point": point.state["point"]}
        rows.append(row | {"stale": any(other.is_unheard for other in machine.points)})
    numbers = dict.fromkeys(["confidence", "severity", "rise", "velocity"], float)
    return pd.DataFrame(rows, dtype=object).astype(numbers | {"stale": bool})
