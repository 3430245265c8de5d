"""Merges the faults that were found in different waveforms, visits and points of a machine."""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from cfdiag.finding import Finding, findings_in
from cfdiag.fitted import FITTED
from cfdiag.history.points import Point
from cfdiag.history.visits import Reading, Visit, length_of
from cfdiag.labels import label_key
from cfdiag.priors import PLAIN_CHANGE

_AXIAL, _UNSPECIFIED_BEARING = "A", "bearing"
_SAME_FREQUENCY = 0.02  # the fraction by which load can shift a defect frequency
_LAST_READING_OF_EACH_FAULT = """
    SELECT max(time), priority, rise, dated, id, direction, sample_rate, nearly FROM readings
    WHERE place = :place AND time >= :since AND time < :before AND findings IS NOT NULL
    GROUP BY condition ORDER BY 1 DESC"""
_SAME_FAULT_EARLIER = """
    SELECT 1 FROM readings WHERE place = :place AND time >= :since AND time < :before
    AND findings IS NOT NULL AND condition = (SELECT condition FROM readings WHERE id = :id)"""


class Fault(NamedTuple):
    """A fault, at the point where it is strongest.

    Attributes:
        reading: the reading in which the fault was found.
        level: the highest level of any point that shows the fault.
        hz: the repetition frequency of the fault's impacts, or NaN.
        is_from_earlier_visits: whether the latest visits no longer name the fault.
    """

    finding: Finding
    point: str | None
    reading: Reading
    level: int
    hz: float
    is_from_earlier_visits: bool = False

    @property
    def key(self) -> str:
        return label_key(self.finding.condition)


def faults_at(db: sqlite3.Connection, point: Point) -> list[Fault]:
    """Find the faults that two of a point's last three visits show.

    If the visits agree on none, take the faults of the visit that decided the priority.
    """
    if not (vote := point.vote) or not vote.level:
        return []
    visits = vote.visits[:3]
    by_visit = [_faults_in_visit(db, point, visit) for visit in visits]
    counts = Counter(key for faults in by_visit for key in {fault.key for fault in faults})
    newest: dict[str, Fault] = {}
    for fault in chain.from_iterable(by_visit):
        newest.setdefault(fault.key, fault)
    deciding = next(at for at, visit in enumerate(visits) if vote.deciding in visit)
    faults = [fault for fault in newest.values() if counts[fault.key] > 1] or by_visit[deciding]
    if any(fault.finding.order > 0 for fault in faults):
        return _merged(faults)  # the impacts still identify the fault
    return _merged([*_earlier_faults(db, point, faults), *faults])


def final_faults(faults: Iterable[Fault]) -> list[Fault]:
    """Merge the faults of a machine's points, settle their names, and sort them by urgency."""
    named = _merged(map(_renamed_if_axial, _merged(faults)))
    return sorted(named, key=lambda fault: (-fault.level, -(fault.reading.rise or 0), fault.key))


def _merged(faults: Iterable[Fault]) -> list[Fault]:
    """Keep each fault once, where it is strongest, and drop side effects of other faults."""
    kept: dict[str, Fault] = {}
    for fault in sorted(faults, key=_strongest_first):
        kept[fault.key] = _at_higher_level(kept.get(fault.key, fault), fault)
    for key in list(kept)[::-1]:
        causes = (
            other for other in kept.values() if other.key != key and _is_cause(other, kept[key])
        )
        if cause := next(causes, None):
            kept[cause.key] = _at_higher_level(cause, kept.pop(key))
    return list(kept.values())


def condition_of(faults: Sequence[Fault]) -> object:
    """Return the fault's label, or join several labels with `+`."""
    if len(faults) == 1:
        return faults[0].finding.condition
    return "+".join(
        str(fault.finding.condition) for fault in sorted(faults, key=lambda fault: fault.key)
    )


def _faults_in_visit(db: sqlite3.Connection, point: Point, visit: Iterable[Reading]) -> list[Fault]:
    assert point.vote
    faults = []
    for reading in visit:
        if reading.priority == "ok":
            continue
        query = "SELECT findings, ifnull(rpm, 0) FROM readings WHERE id = ?"
        text, rpm = db.execute(query, (reading.id,)).fetchone()
        faults += [
            Fault(finding, point.point, reading, point.vote.level, finding.order * rpm / 60)
            for finding in findings_in(text)
        ]
    return _merged(faults)


def _earlier_faults(db: sqlite3.Connection, point: Point, faults: Sequence[Fault]) -> list[Fault]:
    """Recall a fault that earlier visits named, whose impacts may since have sunk into its noise.

    Two visits since the onset must have named the fault, and the rise must not have fallen since.
    """
    assert point.vote
    deciding, visits = point.vote.deciding, point.vote.visits
    params = {"place": point.place, "since": point.since, "before": deciding.time}
    for last in map(Reading._make, db.execute(_LAST_READING_OF_EACH_FAULT, params).fetchall()):
        earlier = params | {"before": last.time - length_of(visits), "id": last.id}
        has_fallen = (deciding.rise or 0) < (last.rise or 0) - PLAIN_CHANGE
        if has_fallen or not db.execute(_SAME_FAULT_EARLIER, earlier).fetchone():
            continue
        visit: Visit = next((visit for visit in visits if last in visit), [last])
        recalled = [
            old._replace(is_from_earlier_visits=True)
            for old in _faults_in_visit(db, point, visit)
            if not faults or any(_explains_main_symptom(old, new) for new in faults)
            if all(old.key != new.key for new in faults)
        ]
        if recalled:
            return recalled
    return []


def _explains_main_symptom(cause: Fault, other: Fault) -> bool:
    return bool(other.finding.symptoms) and other.finding.symptoms[0] in cause.finding.symptoms


def _is_cause(cause: Fault, other: Fault) -> bool:
    """Whether `other` is only the effect of `cause`, as another waveform or point picks it up."""
    if not (cause.finding.order > 0 and other.finding.order > 0):
        # No fault raises a lesser symptom much further than its main one.
        is_too_large = other.finding.rise > cause.finding.rise + FITTED.watch_rise
        if (
            cause.finding.order > 0
            and cause.point != other.point
            and not cause.is_from_earlier_visits
        ):
            # A bearing's noise is loudest at the bearing.
            is_too_large = other.finding.rise > (cause.reading.rise or math.inf) + PLAIN_CHANGE
        return _explains_main_symptom(cause, other) and not is_too_large
    # Each point matches impacts to its local bearing, so only the nearest point names them right.
    if not abs(other.hz - cause.hz) < _SAME_FREQUENCY * cause.hz:
        return False
    if cause.point == other.point and _UNSPECIFIED_BEARING in (cause.key, other.key):
        return other.key == _UNSPECIFIED_BEARING
    return _strongest_first(cause) <= _strongest_first(other)


def _at_higher_level(fault: Fault, other: Fault) -> Fault:
    return fault._replace(level=max(fault.level, other.level))


def _strongest_first(fault: Fault) -> tuple[float, int, float]:
    """A taught label may have no strength, and is then ranked by its priority and rise."""
    strength = fault.finding.strength
    return (0 if math.isnan(strength) else -strength), -fault.level, -(fault.reading.rise or 0)


def _renamed_if_axial(fault: Fault) -> Fault:
    """Imbalance shakes a shaft radially, so the same line measured axially is another fault."""
    if fault.reading.direction != _AXIAL or not fault.finding.if_axial:
        return fault
    condition, wording, remedy = fault.finding.if_axial
    finding = fault.finding._replace(condition=condition, wording=wording, remedy=remedy)
    return fault._replace(finding=finding._replace(if_axial=None))
