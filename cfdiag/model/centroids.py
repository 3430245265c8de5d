"""Computes centroids: the mean ratings of one condition at one measuring point.

A label fixes a row's condition ratings, so the least-squares fit to the labelled rows is their
mean. The means come from running sums, one set for each speed. Sums of float16 ratings are exact in
float64, so the order in which cases arrive does not matter.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.priors import SPEED_LEVER, SPEED_STEP
from cfdiag.threads import computed_once

NO_SPEED = -(10**6)
RATINGS, SEVERITY = slice(None, -1), -1  # the columns of `RunningSums.counts` and `.totals`
_SAMPLE_CASES = 48
_CASES_SUMMED_AT_ONCE = 1024


class CentroidKey(NamedTuple):
    """Identifies a centroid. The bearing tells apart machines that have no name."""

    condition: str
    place: str
    bearing: float
    grade: str
    direction: str

    @classmethod
    def of(cls, case: Case) -> Self:
        # Grades within a factor of about 1.4 share a centroid.
        size = abs(case.severity)
        grade = f"{case.severity > 0} {round(2 * math.log2(size))}" if size > 0 else f"{size}"
        return cls(
            case.condition or "", case.place, round(case.bearing, 2), grade, case.direction or ""
        )


class RunningSums(NamedTuple):
    """The running sums of one centroid's cases at one speed step.

    Attributes:
        counts, totals: one entry for each rating column, and a last one for the severity.
        slowest, fastest: in log rpm, or NaN without a speed.
        sample: the cases with the lowest ids. Ids are hashes, so this is a random sample that does
            not depend on the order of arrival.
    """

    counts: np.ndarray
    totals: np.ndarray
    slowest: float
    fastest: float
    sample: tuple[Case, ...] = ()

    @classmethod
    def of(cls, cases: Sequence[Case]) -> Self:
        grades = np.repeat([case.severity for case in cases], [len(case.ratings) for case in cases])
        values = np.column_stack([np.concatenate([case.ratings for case in cases]), grades])
        seen = ~np.isnan(values)
        speeds = [math.log(case.rpm) for case in cases]
        sums = seen.sum(axis=0, dtype=np.int32), np.where(seen, values, 0).sum(axis=0)
        return cls(*sums, min(speeds), max(speeds), _sampled(cases))

    def plus(self, other: "RunningSums") -> "RunningSums":
        return RunningSums(
            self.counts + other.counts,
            self.totals + other.totals,
            min(self.slowest, other.slowest),
            max(self.fastest, other.fastest),
            _sampled(self.sample + other.sample),
        )


SumsEntry = tuple[tuple[CentroidKey, int], RunningSums]
SumsBySpeed = Mapping[tuple[CentroidKey, int], RunningSums]
"""Running sums, keyed by centroid and speed step."""


@lru_cache(maxsize=1024)
def speed_step(rpm: float) -> int:
    return NO_SPEED if math.isnan(rpm) else round(math.log(rpm) / SPEED_STEP)


def log_rpm_of(step: int) -> float:
    return math.nan if step == NO_SPEED else step * SPEED_STEP


def running_sums(
    taught: Iterable[tuple[CentroidKey, Case]], before: SumsBySpeed | None = None
) -> SumsBySpeed:
    """Return the sums `before` with these cases added. The argument is not changed."""
    sums_by_speed, new_cases = dict(before or {}), defaultdict(list)
    for key, case in taught:
        new_cases[key, speed_step(case.rpm)].append(case)
    for key_and_step, cases in new_cases.items():
        for start in range(0, len(cases), _CASES_SUMMED_AT_ONCE):
            added = RunningSums.of(cases[start : start + _CASES_SUMMED_AT_ONCE])
            sums_by_speed[key_and_step] = (
                sums_by_speed[key_and_step].plus(added) if key_and_step in sums_by_speed else added
            )
    return sums_by_speed


class Centroids:
    """A set of centroids, sorted by condition and held as arrays."""

    def __init__(self, entries: Iterable[SumsEntry]) -> None:
        keys_and_steps, self.sums = zip(*sorted(entries, key=lambda entry: entry[0]), strict=True)
        index = {key: at for at, key in enumerate(dict.fromkeys(key for key, _ in keys_and_steps))}
        self.keys = list(index)
        self.centroid_of = np.array([index[key] for key, _ in keys_and_steps])
        self._starts = np.flatnonzero(np.diff(self.centroid_of, prepend=-1))
        self._speed_ranges = np.array([(sums.slowest, sums.fastest) for sums in self.sums]).T
        counts = np.stack([sums.counts for sums in self.sums], dtype=np.float32)
        totals = np.stack([sums.totals for sums in self.sums])
        self._counts, self._means = counts[:, RATINGS], (totals / np.maximum(counts, 1))[:, RATINGS]
        self._means = self._means.astype(np.float32)
        self.windows = self._sum_by_centroid(self._counts).max(axis=1)
        self.severity = _ratio(
            self._sum_by_centroid(totals[:, SEVERITY]), self._sum_by_centroid(counts[:, SEVERITY])
        )

    def __len__(self) -> int:
        return len(self.keys)

    @computed_once
    def speeds(self) -> np.ndarray:
        """The slowest and fastest taught speeds in log rpm, as (2, centroids)."""
        slowest, fastest = self._speed_ranges
        return np.array(
            [np.fmin.reduceat(slowest, self._starts), np.fmax.reduceat(fastest, self._starts)]
        )

    def speed_gap(self, log_rpm: np.ndarray, centroid: np.ndarray) -> np.ndarray:
        """Return each speed's distance from the nearest taught speed of its centroid, or NaN."""
        slowest, fastest = self._speed_ranges
        gaps = np.maximum(np.maximum(slowest - log_rpm[:, None], log_rpm[:, None] - fastest), 0)
        return np.fmin.reduce(np.where(self.centroid_of == centroid[:, None], gaps, np.nan), axis=1)

    def expected(self, log_rpm: float, trend: np.ndarray) -> np.ndarray:
        """Return the (centroids, columns) ratings expected at a speed, or NaN where not rated.

        Each centroid is a weighted straight line in log rpm through its means at the taught speeds.
        Nearby speeds weigh most, and the slope is shrunk towards the `trend` that all centroids
        share.
        """
        taught_speeds = self._speed_ranges.mean(axis=0)[:, None]
        distance = np.nan_to_num(log_rpm - taught_speeds).astype(np.float32)
        weights = self._counts * np.exp(-abs(distance))
        shifted, total = self._means + distance * trend, self._sum_by_centroid(weights)
        means = _ratio(self._sum_by_centroid(weights * shifted), total)
        if len(self.sums) > len(self.keys):
            offset = _ratio(self._sum_by_centroid(weights * distance), total)
            lever = distance - offset[self.centroid_of]
            spread = self._sum_by_centroid(weights * lever**2) + SPEED_LEVER**2 * total
            centred = shifted - means[self.centroid_of]
            offset *= np.bincount(self.centroid_of)[:, None] > 1  # one speed gives no slope
            means -= offset * _ratio(self._sum_by_centroid(weights * lever * centred), spread)
        return means

    def _sum_by_centroid(self, values: np.ndarray) -> np.ndarray:
        one_speed_each = len(self.sums) == len(self.keys)
        return values if one_speed_each else np.add.reduceat(values, self._starts)


def _sampled(cases: Iterable[Case]) -> tuple[Case, ...]:
    return tuple(heapq.nsmallest(_SAMPLE_CASES, cases, key=lambda case: case.id))


def _ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(total.shape, np.nan, total.dtype), where=count > 0)
