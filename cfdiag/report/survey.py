"""Every recording diagnosed, and gathered by machine, worst first."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import groupby
from typing import Any, cast

import numpy as np

from cfdiag import diagnosis
from cfdiag.columns import Layout, Unreadable, rms
from cfdiag.diagnosis import (
    ACT,
    BAD_DATA,
    FAULT,
    NORMAL,
    OK,
    PLAN,
    UNKNOWN,
    WATCH,
    Diagnoser,
    Knowledge,
    Progress,
    diagnosed,
    fitted_model,
    in_runs,
)
from cfdiag.errors import InputError
from cfdiag.labels import label_key, place_key
from cfdiag.readers import Manifest, gather
from cfdiag.recording import Recording
from cfdiag.report.chart import EPOCH
from cfdiag.report.spectra import unit_in

WORST_FIRST = FAULT, UNKNOWN, BAD_DATA, NORMAL
MOST_URGENT_FIRST = ACT, PLAN, WATCH, BAD_DATA, OK
_ROUND = timedelta(hours=12)  # recordings within this of each other are of one visit


@dataclass(frozen=True, eq=False)
class Finding:
    """A row of `diagnose`, with its recording's position, layout and RMS on each channel."""

    name: str
    verdict: str
    condition: Any
    confidence: float
    novelty: float
    severity: float
    note: str
    priority: str | None
    action: str
    rise: float
    velocity: float
    zone: str | None
    rpm: float
    machine: str | None
    point: str | None
    time: datetime | None
    layout: Layout
    rms: np.ndarray
    unit: str | None
    position: int = 0

    @property
    def days(self) -> float:
        return days_of(self.time)

    @property
    def place(self) -> str:
        return place_key(self.machine, self.point)

    @property
    def standing(self) -> str:
        """Its priority or, since bad data has none, that verdict."""
        return self.priority or BAD_DATA

    @property
    def urgency(self) -> tuple[float, ...]:
        """Larger is worse. Confidences within a point of each other are alike."""
        rise, severity, confidence, novelty = np.nan_to_num(
            [self.rise, self.severity, round(self.confidence, 2), self.novelty]
        )
        within = {FAULT: (severity, confidence), UNKNOWN: (novelty,)}.get(self.verdict, ())
        rise = 0 if self.priority == OK else max(rise, 0)
        ranks = MOST_URGENT_FIRST.index(self.standing), WORST_FIRST.index(self.verdict)
        return -ranks[0], rise, -ranks[1], *within


@dataclass(frozen=True, eq=False)
class Machine:
    """A machine's findings, oldest first. A recording that names no machine stands for itself."""

    name: str
    findings: Sequence[Finding]

    @cached_property
    def shown(self) -> Finding:
        """The worst of each point's latest sound round: a quiet one must not hide the next."""
        sound = [one for one in self.findings if one.verdict != BAD_DATA]
        return _worst(_latest_round(sound or self.findings))

    @cached_property
    def deciding(self) -> Finding:
        """Bad data does not clear a fault, and does not let a machine be called normal."""
        return _worst([*_latest_round(self.findings), self.shown])

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = Counter(one.verdict for one in self.findings)
        return {verdict: counts[verdict] for verdict in WORST_FIRST if counts[verdict]}

    @cached_property
    def note(self) -> str:
        verdict, notes = self.deciding.verdict, [self.deciding.note]
        bad = [one.verdict == BAD_DATA for one in _latest_round(self.findings)]
        if self.deciding is not self.shown:
            was = "was normal" if self.shown.verdict == NORMAL else "showed nothing"
            notes.append(f"its last sound recording {was}")
        elif verdict != BAD_DATA and any(bad):
            which = "its newer" if all(bad) else "some of its latest"
            notes.append(f"{which} recordings are bad data")
        if verdict != FAULT and FAULT in self.counts:
            notes.append("it had a fault earlier")
        return "; ".join(filter(None, notes))

    @property
    def runs(self) -> list[tuple[str, int]]:
        """Each verdict in turn, and how many recordings in a row had it."""
        verdicts = (one.verdict for one in self.findings)
        return [(verdict, len(list(run))) for verdict, run in groupby(verdicts)]


def days_of(time: datetime | None) -> float:
    """Days since 1970, in UTC if the time has a zone. NaN without a time."""
    if time is None:
        return math.nan
    plain = time.replace(tzinfo=None) - (time.utcoffset() or timedelta())
    return (plain - EPOCH) / timedelta(days=1)


def as_recordings(model: Diagnoser, given: Any) -> Sequence[Recording]:
    fitted_model(model)  # a wrong model is refused before any file is read
    if isinstance(given, str | os.PathLike):
        given = gather(given)
    given = given.recordings if isinstance(given, Manifest) else given
    recordings = diagnosis.as_recordings(given, model.rate)
    if not len(recordings):
        raise InputError("there are no recordings to show; give at least one")
    return recordings


def as_known(knowledge: Knowledge, recording: Recording) -> Recording:
    """With the speed, bearings and unit that the model remembers, as it is diagnosed."""
    return cast(Recording, knowledge.filled(recording))


def survey(
    model: Diagnoser, recordings: Sequence[Recording], progress: Progress | None = None
) -> list[Finding]:
    job = partial(_findings, model.knowledge_)
    parts = in_runs(job, recordings, model.n_jobs, progress=progress)
    findings = [one for part in parts for one in part]
    return [
        replace(one, position=at, name=one.name or f"recording {at}")
        for at, one in enumerate(findings)
    ]


def by_machine(findings: Iterable[Finding]) -> list[Machine]:
    groups: dict[object, list[Finding]] = defaultdict(list)
    for one in findings:
        groups[label_key(one.machine) if one.machine else one.position].append(one)
    machines = [Machine(own[0].machine or own[0].name, in_order(own)) for own in groups.values()]
    return sorted(machines, key=lambda machine: machine.deciding.urgency, reverse=True)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda one: one.days if one.time else math.inf)


def _findings(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> list[Finding]:
    units: list[tuple[str | None, bool]] = []

    def noting_units() -> Iterator[Recording | Unreadable]:
        for one in map(knowledge.filled, recordings):
            units.append(
                (one.unit, bool(one.physical_unit)) if isinstance(one, Recording) else (None, False)
            )
            yield one

    table, readings = diagnosed(knowledge, noting_units())
    names, findings = [one.name for one in fields(Finding) if one.name in table], []
    for at, home in enumerate(readings.homes):
        layout = readings.layouts[knowledge.main if home < 0 else home]
        levels = np.full(layout.channel_count, np.nan)
        if at not in readings.problems:
            levels = rms(layout, readings.rated[home].windows(at))
        row = {name: table[name][at] for name in names}
        findings.append(Finding(**row, layout=layout, rms=levels, unit=unit_in(layout, *units[at])))
    return findings


def _latest_round(findings: Sequence[Finding]) -> list[Finding]:
    """Of each point. A recording without a time may be the latest, so it always counts."""
    latest: dict[str, float] = defaultdict(lambda: -math.inf)
    for one in findings:
        latest[one.place] = np.fmax(latest[one.place], one.days)
    return [one for one in findings if not latest[one.place] - one.days > _ROUND / timedelta(1)]


def _worst(findings: Sequence[Finding]) -> Finding:
    return max(reversed(findings), key=lambda one: one.urgency)
