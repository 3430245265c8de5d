"""Loads a history's readings with the columns that the page needs."""

import json
import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from cfdiag.finding import Finding, findings_in
from cfdiag.history.database import EARLIEST
from cfdiag.history.visits import by_setting, visits_of
from cfdiag.priors import SAME_RATE
from cfdiag.report.wording import when, without_folders

_MAX_READINGS_PER_VISIT = 64


class Reading(NamedTuple):
    """A row of the table `readings`. Bad data has no `priority`."""

    id: int
    place: int
    time: int
    dated: int
    name: str | None
    direction: str | None
    sample_rate: float | None
    verdict: str
    condition: Any
    confidence: float | None
    severity: float | None
    note: str | None
    priority: str | None
    rise: float | None
    velocity: float | None
    zone: str | None
    rpm: float | None
    acceleration: float | None
    peak: float | None
    crest: float | None
    facts: str | None
    findings: str | None
    symptoms: bytes | None
    has_spectra: int

    @property
    def date(self) -> str:
        return when(self.time, bool(self.dated))

    @property
    def label(self) -> str:
        """Describe the reading so that it can be told from the point's other readings."""
        name = None if self.dated else without_folders(self.name)
        return ", ".join(filter(None, [self.date, name, self.direction, self.priority]))

    @property
    def shaft_hz(self) -> float:
        """Return the shaft's frequency, or 0 if the speed is not known."""
        return (self.rpm or 0) / 60

    @property
    def stated(self) -> dict[str, Any]:
        return _parsed(self.facts)

    @property
    def found(self) -> list[Finding]:
        return findings_in(self.findings)


_SELECT = (
    f"SELECT {', '.join(Reading._fields[:-1])}, "
    "EXISTS (SELECT 1 FROM spectra WHERE reading = readings.id) AS has_spectra FROM readings"
)


def reading_of(db: sqlite3.Connection, number: int | None) -> Reading | None:
    row = db.execute(f"{_SELECT} WHERE id = ?", (number,)).fetchone()
    return row and Reading._make(row)


def readings_at(db: sqlite3.Connection, place: int, until: int) -> list[Reading]:
    """Load a point's readings, oldest first."""
    rows = db.execute(
        f"{_SELECT} WHERE place = ? AND time <= ? ORDER BY time, digest", (place, until)
    )
    return list(map(Reading._make, rows))


def last_valid(db: sqlite3.Connection, place: int, until: int) -> Reading | None:
    where = "place = ? AND time <= ? AND priority IS NOT NULL ORDER BY time DESC, digest DESC"
    row = db.execute(f"{_SELECT} WHERE {where} LIMIT 1", (place, until)).fetchone()
    return row and Reading._make(row)


def first_ok(db: sqlite3.Connection, later: Reading) -> Reading | None:
    """Find the first `ok` reading since the last repair, with the same direction and rate."""
    (repaired,) = db.execute(
        "SELECT max(time) FROM repairs JOIN points USING (machine_key) "
        "WHERE id = ? AND repairs.point_key IN ('', points.point_key) AND time <= ?",
        (later.place, later.time),
    ).fetchone()
    row = db.execute(
        f"{_SELECT} WHERE place = ? AND time >= ? AND time < ? AND priority = 'ok' AND has_spectra "
        f"AND direction IS ? AND abs(sample_rate / ? - 1) <= {SAME_RATE} ORDER BY time LIMIT 1",
        (later.place, repaired or EARLIEST, later.time, later.direction, later.sample_rate),
    ).fetchone()
    return row and Reading._make(row)


def settings_of(readings: Sequence[Reading]) -> list[list[Reading]]:
    """Group readings by direction and sample rate, keeping their order."""
    return by_setting(readings) if readings else []  # type: ignore[arg-type, return-value]


def last_visit(valid: Sequence[Reading], interval: int | None) -> list[Reading]:
    """Pick the last visit's final reading in each direction and sample rate."""
    visits: Any = visits_of(valid[: -_MAX_READINGS_PER_VISIT - 1 : -1], interval)  # type: ignore[arg-type]
    return [setting[-1] for setting in settings_of(visits[0])] if valid else []


@lru_cache(maxsize=256)
def _parsed(facts: str | None) -> dict[str, Any]:
    return json.loads(facts or "{}")
