"""Every recording diagnosed, and gathered by machine, worst first."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np

from cfdiag import diagnosis
from cfdiag.columns import Unreadable, rms
from cfdiag.diagnosis import (
    BAD_DATA,
    FAULT,
    NORMAL,
    UNKNOWN,
    Diagnoser,
    Knowledge,
    Progress,
    fitted_model,
    in_runs,
    verdict_table,
)
from cfdiag.errors import InputError
from cfdiag.labels import label_key
from cfdiag.readers import Manifest, gather
from cfdiag.recording import LazyRecordings, Recording
from cfdiag.report.chart import EPOCH

WORST_FIRST = FAULT, UNKNOWN, BAD_DATA, NORMAL
_ROUND = timedelta(hours=12)  # a machine's points are measured within this of each other


@dataclass(frozen=True, eq=False)
class Finding:
    """A row of `diagnose`, with its recording's position, facts, layout and RMS on each channel."""

    name: str
    verdict: str
    condition: Any
    confidence: float
    novelty: float
    severity: float
    note: str
    machine: str | None
    time: datetime | None
    rpm: float
    layout: int
    rms: np.ndarray
    position: int = 0

    @property
    def days(self) -> float:
        return days_of(self.time)

    @property
    def urgency(self) -> tuple[float, ...]:
        """Larger is worse. Confidences within a point of each other are alike."""
        severity, confidence, novelty = np.nan_to_num(
            [self.severity, round(self.confidence, 2), self.novelty]
        )
        within = {FAULT: (severity, confidence), UNKNOWN: (novelty,)}.get(self.verdict, ())
        return -WORST_FIRST.index(self.verdict), *within


@dataclass(frozen=True, eq=False)
class Machine:
    """A machine's findings, oldest first. A recording that names no machine stands for itself."""

    name: str
    findings: Sequence[Finding]

    @cached_property
    def shown(self) -> Finding:
        """The worst of the latest sound round: a quiet point must not hide a fault at the next."""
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
            notes.append("its last sound recording was normal")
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


def survey(
    model: Diagnoser, recordings: Sequence[Recording], progress: Progress | None = None
) -> list[Finding]:
    job = partial(_findings, model.knowledge_)
    parts = in_runs(job, recordings, model.n_jobs, progress=progress)
    findings = [one for part in parts for one in part]
    sources = recordings.sources if isinstance(recordings, LazyRecordings) else recordings
    # An unreadable file still has the machine and time of its row in the manifest.
    return [
        replace(
            one,
            position=at,
            name=one.name or f"recording {at}",
            machine=one.machine or getattr(source, "machine", None),
            time=one.time or getattr(source, "time", None),
        )
        for at, (one, source) in enumerate(zip(findings, sources, strict=True))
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
    times = []

    def noting_times() -> Iterator[Recording | Unreadable]:
        for one in recordings:
            times.append(one.time if isinstance(one, Recording) else None)
            yield one

    readings, findings = knowledge.read(noting_times()), []
    table = verdict_table(knowledge, readings)
    for at, home in enumerate(readings.homes):
        home = knowledge.main if home < 0 else home
        layout = knowledge.layouts[home]
        levels = np.full(layout.channel_count, np.nan)
        if at not in readings.problems:
            levels = rms(layout, readings.rated[home].windows(at))
        row = {name: values[at] for name, values in table.items()}
        row |= {"machine": readings.machines[at], "time": times[at], "rpm": readings.rpm[at]}
        findings.append(Finding(**row, layout=home, rms=levels))
    return findings


def _latest_round(findings: Sequence[Finding]) -> list[Finding]:
    """A recording without a time may be the latest, so it always counts."""
    latest = max((one.days for one in findings if one.time), default=0)
    return [one for one in findings if not latest - one.days > _ROUND / timedelta(days=1)]


def _worst(findings: Sequence[Finding]) -> Finding:
    return max(reversed(findings), key=lambda one: one.urgency)
