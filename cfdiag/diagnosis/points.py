"""What a model keeps of one measuring point: its baselines, and its rows of the joint matrix."""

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

_TRACE = 0.25  # of a case's largest rise
_MOST_HEALTHY, _MOST_FAULTY = 32, 8  # cases of one condition, direction, rate and speed


def point_key(place: str, bearing: float) -> str:
    """Machines without a name are told apart by their bearings. No name holds a line break."""
    return place or f"\n{bearing:.2f}"


@dataclass(frozen=True, eq=False)
class Point:
    """It never changes: learning makes a new one.

    Attributes:
        healthy, faulty: samples of its cases, which are the same in any order of arrival.
        rows: the symptoms of the faulty ones.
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
        """With these labelled cases too. Its `rows` are worked out, unless a file has them."""
        point = type(self)(
            _sampled([*self.healthy, *(c for c in cases if c.condition == healthy)], _MOST_HEALTHY),
            _sampled([*self.faulty, *(c for c in cases if c.condition != healthy)], _MOST_FAULTY),
        )
        if rows is None:
            rows = [Row.of(str(case.condition), point.symptoms_of(case)) for case in point.faulty]
        return replace(point, rows=rows)

    def symptoms_of(self, case: Case) -> np.ndarray:
        reference = self.reference(case.measurement, case.direction)
        return examine(case.measurement, case.parts, reference).symptoms

    def reference(self, measurement: Measurement, direction: str | None) -> Reference | None:
        """The baseline of this direction and setting, or else the point's nearest one."""
        count = len(measurement.alive)

        def unlikeness(case: Case) -> tuple[bool, int, float]:
            channels = len(case.measurement.alive)
            rates = abs(math.log(case.rate / measurement.rate))
            return (case.direction or "") != (direction or ""), channels - count, rates

        cases = [case for case in self.healthy if len(case.measurement.alive) >= count]
        if not cases:
            return None
        nearest = min(cases, key=unlikeness)
        chosen = tuple(
            at
            for at, case in enumerate(self.healthy)
            if _setting(case) == _setting(nearest)
            and abs(case.rate / nearest.rate - 1) <= SAME_RATE
        )
        if (baseline := self._baselines.get(chosen)) is None:
            fed = {self.healthy[at].measurement: self.healthy[at].parts.line_hz for at in chosen}
            running = {one: fed[one] for one in while_running(list(fed))}
            baseline = self._baselines[chosen] = Baseline(running)
        is_other = bool(direction and nearest.direction) and direction != nearest.direction
        cases = [self.healthy[at] for at in chosen]
        return Reference(baseline, cases, nearest.direction if is_other else None)

    def lacked(self, fault: str) -> set[str]:
        """The symptoms that were looked for in its cases of a fault, and that none of them had."""
        most = np.fmax.reduce([row.symptoms for row in self.rows if row.condition == fault])
        most[COLUMN[IMPACTS[None]]] = np.fmax.reduce(most[IS_IMPACT])  # they may be any part's
        return {
            SYMPTOMS[at] for at in np.flatnonzero(most < np.where(IS_IMPACT, FAINT_IMPACTS, _TRACE))
        }

    @computed_once
    def impacts(self) -> dict[str, np.ndarray]:
        """For each of its faults, (cases, kinds of impact): the chance that each case had each."""
        by_condition = defaultdict(list)
        for condition, symptoms in self.rows:
            by_condition[condition].append(symptoms[IS_IMPACT])
        return {condition: np.array(rows) for condition, rows in by_condition.items()}


def _setting(case: Case) -> tuple[str | None, int]:
    return case.direction, len(case.measurement.alive)


def _sampled(cases: Iterable[Case], most: int) -> tuple[Case, ...]:
    """Those with the lowest ids, which are as good as random."""
    groups = defaultdict(list)
    for case in cases:
        rate = round(math.log(case.rate) / SAME_RATE)
        groups[case.condition, _setting(case), rate, speed_step(case.rpm)].append(case)
    kept = (case for group in groups.values() for case in heapq.nsmallest(most, group, key=_id))
    return tuple(sorted(kept, key=_id))


def _id(case: Case) -> str:
    return case.id
