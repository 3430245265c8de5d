"""Computes centroids: the mean ratings of one condition at one measuring point.

A label fixes a row's condition ratings, so the least-squares fit to the labelled rows is their
mean. The means come from running sums, one set for each speed. Sums of float16 ratings are exact in
float64, so the order in which cases arrive does not matter.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.jit import kernel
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


class DeferredSums(SumsBySpeed):
    """The running sums of some cases, added up on first use.

    A command on one file then sums the cases of one point, and not those of the whole plant.
    """

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases

    @computed_once
    def _sums(self) -> SumsBySpeed:
        return running_sums((CentroidKey.of(case), case) for case in self._cases)

    def __getitem__(self, key: tuple[CentroidKey, int]) -> RunningSums:
        return self._sums[key]

    def __iter__(self) -> Iterator[tuple[CentroidKey, int]]:
        return iter(self._sums)

    def __len__(self) -> int:
        return len(self._sums)


class Centroids:
    """A set of centroids, sorted by condition and held as arrays."""

    def __init__(self, entries: Iterable[SumsEntry]) -> None:
        keys_and_steps, self.sums = zip(*sorted(entries, key=lambda entry: entry[0]), strict=True)
        index = {key: at for at, key in enumerate(dict.fromkeys(key for key, _ in keys_and_steps))}
        self.keys = list(index)
        self.centroid_of = np.array([index[key] for key, _ in keys_and_steps])
        self._starts = np.flatnonzero(np.diff(self.centroid_of, prepend=-1))
        self._speed_ranges = np.array([(sums.slowest, sums.fastest) for sums in self.sums]).T
        self._counts = np.array([sums.counts for sums in self.sums], np.int32)
        self._totals = np.array([sums.totals for sums in self.sums])
        self.windows = np.bincount(self.centroid_of, self._counts[:, RATINGS].max(axis=1))
        graded, grades = (
            np.bincount(self.centroid_of, sums[:, SEVERITY])
            for sums in (self._counts, self._totals)
        )
        self.severity = grades / np.where(graded, graded, np.nan)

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
        distances = np.nan_to_num(log_rpm - self._speed_ranges.mean(axis=0))
        expected = np.empty((len(self.keys), len(trend)), np.float32)
        bounds, moments = np.append(self._starts, len(self.sums)), np.empty((5, len(trend)))
        arrays = self._counts, self._totals, bounds, distances, trend.astype(float)
        _fit_lines(*arrays, SPEED_LEVER**2, moments, expected)
        return expected


@kernel()
def _fit_lines(
    counts: np.ndarray,
    totals: np.ndarray,
    bounds: np.ndarray,
    distances: np.ndarray,
    trend: np.ndarray,
    penalty: float,
    moments: np.ndarray,
    expected: np.ndarray,
) -> None:
    """For each centroid and column, regress the rating `y` on the distance `x` from the wanted
    speed, with a ridge `penalty` on the slope, and take the line's value at `x` = 0."""
    weights, xs, ys, xxs, xys = moments[0], moments[1], moments[2], moments[3], moments[4]
    for centroid in range(len(expected)):
        for at in range(len(trend)):
            weights[at] = xs[at] = ys[at] = xxs[at] = xys[at] = 0
        for speed in range(bounds[centroid], bounds[centroid + 1]):
            x, count, total = distances[speed], counts[speed], totals[speed]
            nearness = np.exp(-abs(x))
            for at in range(len(trend)):
                weight = nearness * count[at]
                weighted_y = nearness * total[at] + weight * x * trend[at]
                weights[at] += weight
                xs[at] += weight * x
                ys[at] += weighted_y
                xxs[at] += weight * x * x
                xys[at] += weighted_y * x
        line = expected[centroid]
        for at in range(len(trend)):
            share = 1 / weights[at]  # infinite for a column that was never rated, which gives NaN
            mean_x, mean_y = xs[at] * share, ys[at] * share
            variance = xxs[at] * share - mean_x * mean_x
            line[at] = mean_y - mean_x * (xys[at] * share - mean_x * mean_y) / (variance + penalty)


def _sampled(cases: Iterable[Case]) -> tuple[Case, ...]:
    return tuple(heapq.nsmallest(_SAMPLE_CASES, cases, key=lambda case: case.id))
