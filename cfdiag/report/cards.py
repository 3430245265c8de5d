"""Gathers what the page shows of one measuring point: its trends and its readings."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field

from cfdiag.history.database import DAY
from cfdiag.history.evidence import evidence_of
from cfdiag.report.fleet import Point
from cfdiag.report.packing import packed
from cfdiag.report.panel import Panel
from cfdiag.report.readings import Reading, last_visit, readings_at, settings_of
from cfdiag.report.reasons import supporting_changes
from cfdiag.report.trends import at_most, trends_of


@dataclass
class Card:
    """The values for one point's template.

    Attributes:
        trends: the trends packed for the page's script, or None if there are none.
        count: how many readings the point has.
        is_shortened: whether the trends leave some readings out.
        rows: the latest readings, newest first.
        last_visit: the last reading in each direction and sample rate.
        choices: the readings whose spectra can be opened, newest first.
        panels: the readings that are already on the page. The first is shown.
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
        """List each choice's id, its label and the index of its direction and sample rate."""
        settings = enumerate(settings_of(self.choices))
        setting_of = {reading.id: at for at, setting in settings for reading in setting}
        return [(reading.id, reading.label, setting_of[reading.id]) for reading in self.choices]


def card_of(
    db: sqlite3.Connection, point: Point, until: int, max_rows: int, max_in_trend: int
) -> Card:
    readings = readings_at(db, point.place, until)
    valid = [reading for reading in readings if reading.priority]
    trended = at_most(valid, max_in_trend)
    trends = trends_of(point, trended, _main_symptom(db, point.shown))
    interval = point.state["interval"] and round(point.state["interval"] * DAY)
    return Card(
        point,
        packed(trends) if trends else None,
        len(readings),
        len(trended) < len(valid),
        readings[: -max_rows - 1 : -1],
        last_visit(valid, interval),
        [reading for reading in reversed(valid) if reading.has_spectra],
    )


def _main_symptom(db: sqlite3.Connection, reading: Reading | None) -> str | None:
    """Return the first fault's main symptom, or else the symptom that rose most."""
    if not (reading and (evidence := evidence_of(db, reading.id))):
        return None
    mains = [symptoms[0] for symptoms in evidence.symptoms if symptoms]
    return next(
        iter(mains + [change.symptom for change in supporting_changes(reading, evidence)]), None
    )
