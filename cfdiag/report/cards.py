"""What the page shows of one measuring point: its trends, and its readings."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field

from cfdiag.history.database import DAY
from cfdiag.history.evidence import evidence_of
from cfdiag.report.fleet import Point
from cfdiag.report.packing import packed
from cfdiag.report.panel import Panel
from cfdiag.report.readings import Reading, last_visit, readings_at, settings_of
from cfdiag.report.reasons import deciding
from cfdiag.report.trends import at_most, trends_of


@dataclass
class Card:
    """A point, for its template.

    Attributes:
        trends: packed for the script, if it has any.
        count: of its readings.
        is_shortened: whether its trends leave some out.
        rows: its latest readings, newest first.
        last_visit: one reading of each setting.
        choices: the readings whose spectra can be opened, newest first.
        panels: those that are on the page already. The first is the one shown.
    """

    point: Point
    trends: str | None
    count: int
    is_shortened: bool
    rows: Sequence[Reading]
    last_visit: Sequence[Reading]
    choices: list[Reading]
    panels: list[Panel] = field(default_factory=list)

    @property
    def choices_by_setting(self) -> list[tuple[int, str, int]]:
        """Each one's number, its label and the position of its setting."""
        settings = enumerate(settings_of(self.choices))
        setting_of = {one.id: at for at, setting in settings for one in setting}
        return [(one.id, one.label, setting_of[one.id]) for one in self.choices]


def card_of(
    db: sqlite3.Connection, point: Point, until: int, most_rows: int, most_in_a_trend: int
) -> Card:
    readings = readings_at(db, point.place, until)
    valid = [one for one in readings if one.priority]
    trended = at_most(valid, most_in_a_trend)
    trends = trends_of(point, trended, _main_symptom(db, point.shown))
    interval = point.state["interval"] and round(point.state["interval"] * DAY)
    return Card(
        point,
        packed(trends) if trends else None,
        len(readings),
        len(trended) < len(valid),
        readings[: -most_rows - 1 : -1],
        last_visit(valid, interval),
        [one for one in reversed(valid) if one.has_spectra],
    )


def _main_symptom(db: sqlite3.Connection, reading: Reading | None) -> str | None:
    """That of its first fault, or else the one that rose most."""
    if not (reading and (evidence := evidence_of(db, reading.id))):
        return None
    mains = [own[0] for own in evidence.symptoms if own]
    return next(iter(mains + [one.symptom for one in deciding(reading, evidence)]), None)
