"""Keeps each measuring point's baselines, and the symptoms of its confirmed faults."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.diagnosis.examination import Reference, examine
from cfdiag.faults import Row
from cfdiag.model import speed_step
from cfdiag.priors import FAINT_IMPACTS, SAME_RATE
from cfdiag.signals import Measurement
from cfdiag.symptoms import COLUMN, IMPACTS, IS_IMPACT, SYMPTOMS, Baseline, while_running
from cfdiag.threads import computed_once

_ABSENT_SYMPTOM_SHARE = 0.25  # a symptom under this share of a case's largest rise is absent
_MAX_HEALTHY, _MAX_FAULTY = 32, 8  # cases kept for each condition, direction, rate and speed


def point_key(place: str, bearing: float) -> str:
    """Return the place or, for a machine with no name, a key made from its bearing."""
    return place or f"\n{bearing:.2f}"  # no name contains a line break


def place_of(key: str) -> str:
    """Return the place in a `point_key`, which is empty for a machine with no name."""
    return key.partition("\n")[0]


@dataclass(frozen=True, eq=False)
class Point:
    """One measuring point. Learning returns a new object.

    Attributes:
        healthy, faulty: samples of the point's cases, which do not depend on the order of arrival.
        rows: the symptoms of the faulty cases.
    """

    healthy: tuple[Case, ...] = ()
    faulty: tuple[Case, ...] = ()
    rows: Sequence[Row] = ()
    _baselines: dict[tuple[int, ...], Baseline] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.healthy, self.faulty, self.rows)

    def taught(
        self, cases: Sequence[Case], healthy: str, rows: Sequence[Row] | None = None
    ) -> Self:
        """Return a copy with these labelled cases added. Symptom `rows` are computed if None."""
        point = type(self)(
            _sampled(
                [*self.healthy, *(case for case in cases if case.condition == healthy)],
                _MAX_HEALTHY,
            ),
            _sampled(
                [*self.faulty, *(case for case in cases if case.condition != healthy)], _MAX_FAULTY
            ),
        )
        if rows is None:
            rows = [Row.of(str(case.condition), point.symptoms_of(case)) for case in point.faulty]
        return replace(point, rows=rows)

    def symptoms_of(self, case: Case) -> np.ndarray:
        reference = self.reference(case.measurement, case.direction)
        return examine(case.measurement, case.parts, reference).symptoms

    def reference(self, measurement: Measurement, direction: str | None) -> Reference | None:
        """Return the baseline that is closest in direction, then channel count, then rate."""
        channel_count = len(measurement.alive)

        def distance(case: Case) -> tuple[bool, int, float]:
            channels = len(case.measurement.alive)
            rates = abs(math.log(case.rate / measurement.rate))
            return (case.direction or "") != (direction or ""), channels - channel_count, rates

        cases = [case for case in self.healthy if len(case.measurement.alive) >= channel_count]
        if not cases:
            return None
        nearest = min(cases, key=distance)
        chosen = tuple(
            at
            for at, case in enumerate(self.healthy)
            if _sensor_setup(case) == _sensor_setup(nearest)
            and abs(case.rate / nearest.rate - 1) <= SAME_RATE
        )
        if (baseline := self._baselines.get(chosen)) is None:
            line_hz = {
                self.healthy[at].measurement: self.healthy[at].parts.line_hz for at in chosen
            }
            running = {measured: line_hz[measured] for measured in while_running(list(line_hz))}
            baseline = self._baselines[chosen] = Baseline(running)
        is_other = bool(direction and nearest.direction) and direction != nearest.direction
        cases = [self.healthy[at] for at in chosen]
        return Reference(baseline, cases, nearest.direction if is_other else None)

    def absent_symptoms(self, fault: str) -> set[str]:
        """Return the symptoms that were looked for in a fault's cases here, and never found."""
        strongest = np.fmax.reduce([row.symptoms for row in self.rows if row.condition == fault])
        strongest[COLUMN[IMPACTS[None]]] = np.fmax.reduce(
            strongest[IS_IMPACT]
        )  # these could be any part's
        return {
            SYMPTOMS[at]
            for at in np.flatnonzero(
                strongest < np.where(IS_IMPACT, FAINT_IMPACTS, _ABSENT_SYMPTOM_SHARE)
            )
        }

    @computed_once
    def impact_rates(self) -> dict[str, np.ndarray | None]:
        """How often each fault's cases had each kind of impact, or None if none was sought."""
        by_condition = defaultdict(list)
        for condition, symptoms in self.rows:
            by_condition[condition].append(symptoms[IS_IMPACT])
        return {condition: _mean_rates(np.array(rows)) for condition, rows in by_condition.items()}


def _mean_rates(chances: np.ndarray) -> np.ndarray | None:
    counts = (~np.isnan(chances)).sum(axis=0)
    return np.nansum(chances, axis=0) / np.where(counts, counts, np.nan) if counts.any() else None


def _sensor_setup(case: Case) -> tuple[str | None, int]:
    return case.direction, len(case.measurement.alive)


def _sampled(cases: Iterable[Case], most: int) -> tuple[Case, ...]:
    """Keep the cases with the lowest ids in each group. Ids are hashes, so the choice is random."""
    groups = defaultdict(list)
    for case in cases:
        rate = round(math.log(case.rate) / SAME_RATE)
        groups[case.condition, _sensor_setup(case), rate, speed_step(case.rpm)].append(case)
    kept = (case for group in groups.values() for case in heapq.nsmallest(most, group, key=_id))
    return tuple(sorted(kept, key=_id))


def _id(case: Case) -> str:
    return case.id
