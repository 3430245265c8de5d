"""What all of a block's machines add up to, kept so that a change to one costs only that one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from cfdiag.model.columns import Columns
from cfdiag.model.profiles import Key, Profiles, Tallies, Tally

_GRAIN = 2.0**16  # sums of whole multiples of its inverse are exact, and so the same in any order


class Moments(NamedTuple):
    """Of some rows: their number, and each column's count, sum and sum of squares, without NaN."""

    rows: int
    sums: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        values = np.nan_to_num(rows.astype(float))
        terms = np.array([~np.isnan(rows), values, values**2])
        return cls(len(rows), np.rint(terms * _GRAIN).sum(axis=1) / _GRAIN)

    def plus(self, other: "Moments", sign: int = 1) -> "Moments":
        return Moments(self.rows + sign * other.rows, self.sums + sign * other.sums)

    @property
    def mean(self) -> np.ndarray:
        return self.sums[1] / np.where(self.sums[0] > 0, self.sums[0], np.nan)


ByCondition = Mapping[str, Moments]


class Totals(NamedTuple):
    """Over the profiles of some machines.

    Attributes:
        shown: the shared columns' evidence: that of health itself, and a fault's rise over it.
        added: what each fault adds to its named machine's baseline, in all columns.
    """

    shown: ByCondition
    added: ByCondition

    @classmethod
    def of(
        cls, machines: Iterable[Tallies], healthy: str, columns: Columns, trend: np.ndarray
    ) -> Self:
        keys, own, base = _against_baselines(machines, healthy, trend)
        if not keys:
            return cls({}, {})
        conditions = np.array([key.condition for key in keys])
        evidence, is_fault = columns.evidence(own), conditions != healthy
        rises = columns.rise(evidence[is_fault], columns.evidence(base[is_fault]))
        evidence[is_fault] = rises
        marked = is_fault & [bool(key.machine) for key in keys] & ~np.isnan(base).all(axis=1)
        return cls(_by(conditions, evidence), _by(conditions[marked], (own - base)[marked]))

    def plus(self, other: "Totals", sign: int = 1) -> "Totals":
        return Totals(*(summed(*pair, sign) for pair in zip(self, other, strict=True)))


def summed(first: ByCondition, second: ByCondition, sign: int = 1) -> ByCondition:
    both = dict(first)
    for condition, one in second.items():
        both[condition] = both[condition].plus(one, sign) if condition in both else one
    return {condition: one for condition, one in both.items() if one.rows}


def _by(conditions: np.ndarray, rows: np.ndarray) -> ByCondition:
    return {one: Moments.of(rows[conditions == one]) for one in set(conditions.tolist())}


def _against_baselines(
    machines: Iterable[Tallies], healthy: str, trend: np.ndarray
) -> tuple[Sequence[Key], np.ndarray, np.ndarray]:
    """The profiles; their ratings at their own speeds; and a fault's baseline there, or NaN."""
    tallies: list[tuple[tuple[Key, int], Tally]] = []
    baselines = []
    for machine in machines:
        tallies += machine.items()
        of_health = defaultdict(list)  # by bearing
        for (key, step), tally in sorted(machine.items(), key=lambda one: one[0]):
            if key.condition == healthy:
                of_health[key.bearing].append((key, step, tally))
        for key in {key for key, _ in machine if key.condition != healthy and of_health}:
            near = of_health.get(key.bearing) or (key.machine and next(iter(of_health.values())))
            baselines += [((key, step), tally) for _, step, tally in near or ()]
    if not tallies:
        return [], np.empty(0), np.empty(0)
    profiles = Profiles(tallies)
    own = profiles.expected(speeds := profiles.speeds.mean(axis=0), trend)
    base = np.full_like(own, np.nan)
    if baselines:
        theirs, index = Profiles(baselines), {key: at for at, key in enumerate(profiles.keys)}
        at = [index[key] for key in theirs.keys]
        base[at] = theirs.expected(speeds[at], trend)
    return profiles.keys, own, base
