"""Condition items: the ratings that each condition is expected to give, from running sums.

An item is one condition on one machine, at one grade of severity. Its sums are kept by cell, one
for each speed. Sums of float16 ratings are exact in float64, so the order of ingestion cannot
matter, and subtracting a case undoes it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.conditions import condition_key
from cfdiag.labels import label_key

SPEED_STEP = 0.05  # in log rpm
NO_SPEED = -(10**6)
_SPEED_REACH = 1.0  # in log rpm: a cell this far away counts 1/e as much
_FARTHEST_TREND = 1.6
_SLOPE_DAMPING = 0.1
_SUMMED_AT_ONCE = 1024


class Item(NamedTuple):
    condition: str
    machine: str
    rate: str
    bearing: float
    grade: str


class Cell(NamedTuple):
    item: Item
    speed: int


Sums = Mapping[Cell, np.ndarray]
"""For each cell, (3, columns + 1): count, sum and sum of squares. The last column is severity."""


def speed_steps(rpm: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(rpm), NO_SPEED, np.rint(np.log(rpm) / SPEED_STEP)).astype(int)


def cell_of(case: Case) -> Cell:
    # Grades within a factor of about 1.4 share an item.
    size = abs(case.severity)
    grade = f"{case.severity > 0} {round(2 * math.log2(size))}" if size > 0 else f"{size}"
    speed = NO_SPEED if math.isnan(case.rpm) else round(math.log(case.rpm) / SPEED_STEP)
    return Cell(_item(case.label, case.machine, case.rate, case.bearing, grade), speed)


@lru_cache(maxsize=2**14, typed=True)
def _item(label: object, machine: str | None, rate: float, bearing: float, grade: str) -> Item:
    return Item(condition_key(label), label_key(machine or ""), f"{rate:.3g}", bearing, grade)


def moments(ratings: np.ndarray, severity: np.ndarray) -> np.ndarray:
    values = np.column_stack([ratings, severity])
    missing = np.isnan(values)
    values[missing] = 0
    counts = len(values) - np.count_nonzero(missing, axis=0)
    return np.stack([counts, values.sum(axis=0), np.einsum("ij,ij->j", values, values)])


def updated(sums: Sums, added: Iterable[Case] = (), removed: Iterable[Case] = ()) -> Sums:
    """New sums with cases put in and taken out. The old ones stay as they are."""
    sums = dict(sums)
    for sign, cases in (1, added), (-1, removed):
        by_cell = defaultdict(list)
        for case in cases:
            if case.label is not None:
                by_cell[cell_of(case)].append(case)
        for cell, members in by_cell.items():
            for start in range(0, len(members), _SUMMED_AT_ONCE):
                some = members[start : start + _SUMMED_AT_ONCE]
                grades = np.repeat([c.severity for c in some], [len(c.ratings) for c in some])
                change = moments(np.concatenate([case.ratings for case in some]), grades)
                sums[cell] = sums.get(cell, 0) + sign * change
            if not sums[cell][0].any():
                del sums[cell]
    return sums


class Items:
    """The items of a set of sums, sorted by condition."""

    def __init__(self, sums: Sums) -> None:
        cells = sorted(sums)
        self.keys = sorted({cell.item for cell in cells})
        self.conditions = sorted({item.condition for item in self.keys})
        self.condition_of = np.searchsorted(self.conditions, [i.condition for i in self.keys])
        self.machine_of = np.array([item.machine for item in self.keys])
        place = {item: at for at, item in enumerate(self.keys)}
        self._item_of_cell = np.array([place[cell.item] for cell in cells])
        self._first_cells = _firsts(self._item_of_cell)
        self.first_items = _firsts(self.condition_of)
        self.speeds = np.array([cell.speed for cell in cells])
        self._counts, self._totals, squares = np.stack([sums[cell] for cell in cells], axis=1)
        scatter = squares - self._totals**2 / np.maximum(self._counts, 1)
        self.counts = self._by_item(self._counts)[:, :-1]
        self.scatter = np.maximum(self._by_item(scatter)[:, :-1], 0)
        self.freedom = self._by_item(np.maximum(self._counts - 1, 0))[:, :-1]

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def means(self) -> np.ndarray:
        """(items, columns), NaN where an item has no rating."""
        return _ratio(self._by_item(self._totals)[:, :-1], self.counts)

    @cached_property
    def variances(self) -> np.ndarray:
        """(items, columns), among windows of one speed. 0 where there are not two."""
        return self.scatter / np.maximum(self.freedom, 1)

    @cached_property
    def severity(self) -> np.ndarray:
        return _ratio(self._by_item(self._totals[:, -1]), self._by_item(self._counts[:, -1]))

    @cached_property
    def condition_means(self) -> np.ndarray:
        """(conditions, columns), in which each of a condition's items counts alike."""
        total = np.add.reduceat(np.nan_to_num(self.means), self.first_items)
        return _ratio(total, np.add.reduceat(self.counts > 0, self.first_items, dtype=int))

    @cached_property
    def covered(self) -> np.ndarray:
        """The columns that every condition has rated. Any other could give a label away."""
        return ~np.isnan(self.condition_means).any(axis=0)

    def expected(self, speed: int, trend: np.ndarray) -> np.ndarray:
        """(items, columns) at one speed, on a line through each item's cells.

        Nearby speeds count most. The line's slope leans on the `trend` that all items share.
        """
        means = self.means
        if speed != NO_SPEED:
            known = self.speeds != NO_SPEED
            apart = np.where(known, (speed - self.speeds) * SPEED_STEP, 0)[:, None]
            weights = self._counts[:, :-1] * np.exp(-abs(apart) / _SPEED_REACH)
            apart = np.clip(apart, -_FARTHEST_TREND, _FARTHEST_TREND)
            moved = self._totals[:, :-1] / np.maximum(self._counts[:, :-1], 1) + apart * trend
            total = self._by_item(weights)
            means = _ratio(self._by_item(weights * moved), total)
            if len(self.speeds) > len(self.keys):
                offset = _ratio(self._by_item(weights * apart), total)
                lever = apart - offset[self._item_of_cell]
                spread = self._by_item(weights * lever**2) + _SLOPE_DAMPING * total
                means -= offset * _ratio(self._by_item(weights * lever * moved), spread)
        return np.where(np.isnan(means), self.condition_means[self.condition_of], means)

    @cached_property
    def has_speeds(self) -> np.ndarray:
        """Whether each item was taught at speeds further apart than a drift would take them."""
        highest = np.maximum.reduceat(self.speeds, self._first_cells)
        return highest - self.speeds[self._first_cells] > 1

    def highest(self, speed: int, steps: int) -> np.ndarray:
        """(items, columns): the most of an item's cells within so many steps of a speed, or of all
        its cells if the speed is not known. NaN for an item that has no such cell."""
        near = (abs(self.speeds - speed) <= steps) | (self.speeds == NO_SPEED) | (speed == NO_SPEED)
        means = _ratio(self._totals[:, :-1], self._counts[:, :-1] * near[:, None])
        return np.fmax.reduceat(means, self._first_cells)

    def least(self, losses: np.ndarray) -> np.ndarray:
        """(rows, conditions): the least of each condition's items' losses."""
        if len(self.keys) == len(self.conditions):
            return losses
        return np.minimum.reduceat(losses, self.first_items, axis=1)

    def _by_item(self, values: np.ndarray) -> np.ndarray:
        one_each = len(self.speeds) == len(self.keys)
        return values if one_each else np.add.reduceat(values, self._first_cells)


def _firsts(sorted_groups: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(sorted_groups, prepend=-1))


def _ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(total.shape, np.nan), where=count > 0)
