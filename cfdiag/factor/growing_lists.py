"""Stores ratings by user and by item, in lists that can grow in place."""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.ratings import Lists, runs
from cfdiag.jit import kernel

START, LENGTH, CAPACITY = range(3)
OLD_VALUE, OLD_WEIGHT = range(2)  # the columns of an array of replaced ratings
_SPARE = 2  # spare capacity that every row gets


class RowPool(NamedTuple):
    """One side's lists in shared arrays. A full row moves to the end and doubles its capacity."""

    extents: np.ndarray  # (rows or more, 3): START, LENGTH and CAPACITY
    partners: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    used: np.ndarray  # one number: where the free part of the pool starts

    @staticmethod
    def of(lists: Lists) -> "RowPool":
        """Wrap fixed lists as a pool, for reading only."""
        lengths = np.diff(lists.starts)
        extents = np.column_stack([lists.starts[:-1], lengths, lengths])
        _, items, values, weights = Batch.of(lists)
        return RowPool(extents, items, values, weights, lists.starts[-1:])


class Batch(NamedTuple):
    """Ratings with the indices of their users and items, in order of arrival."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(lists: Lists) -> "Batch":
        weights = np.ones_like(lists.values) if lists.weights is None else lists.weights
        return Batch(lists.users, lists.items, lists.values, weights)


def grown(array: np.ndarray, rows: int) -> np.ndarray:
    """Return the array if it has `rows` rows, or else a zero-padded copy with spare capacity."""
    if rows <= len(array):
        return array
    larger = np.zeros((rows + rows // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class GrowingLists:
    """Replaces a model's `Lists` once ratings are added a few at a time."""

    def __init__(self, lists: Lists) -> None:
        self.shape, self.count = lists.shape, 0
        self.by_user, self.by_item = (_empty_pool(n + n // 4 + _SPARE) for n in lists.lengths())
        self._insert(Batch.of(lists), np.empty((0, 2), np.float32))

    def add(self, batch: Batch, shape: tuple[int, int]) -> np.ndarray:
        """Store ratings, and return the value and weight that each replaced (zeros if new)."""
        if shape != self.shape:
            self.shape = shape
            self.by_user, self.by_item = (
                pool._replace(extents=grown(pool.extents, rows))
                for pool, rows in zip((self.by_user, self.by_item), shape, strict=True)
            )
        replaced = np.zeros((len(batch.values), 2), np.float32)
        self._insert(batch, replaced)
        return replaced

    def lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """How many ratings each user and each item has."""
        users, items = self.shape
        return self.by_user.extents[:users, LENGTH], self.by_item.extents[:items, LENGTH]

    def take(self, users: np.ndarray) -> Lists:
        """Return some users' ratings, with their items unsorted."""
        return _lists(self.by_user, users, self.shape[1])

    def as_lists(self) -> Lists:
        return _lists(self.by_item, np.arange(self.shape[1]), self.shape[0]).transposed()

    def _insert(self, batch: Batch, replaced: np.ndarray) -> None:
        done = 0
        while True:
            done, added, wanted = _store(self.by_user, self.by_item, batch, done, replaced)
            self.count += added
            if not wanted:
                return
            self.by_user = _enlarged(self.by_user, wanted)
            self.by_item = _enlarged(self.by_item, wanted)


def _empty_pool(capacities: np.ndarray) -> RowPool:
    ends = np.cumsum(capacities)
    extents = np.column_stack([ends - capacities, np.zeros_like(capacities), capacities])
    partners, values, weights = (np.empty(2 * ends[-1], kind) for kind in "iff")
    return RowPool(extents, partners, values, weights, ends[-1:].copy())


def _enlarged(pool: RowPool, wanted: int) -> RowPool:
    arrays = pool.partners, pool.values, pool.weights
    partners, values, weights = (grown(array, pool.used[0] + wanted) for array in arrays)
    return pool._replace(partners=partners, values=values, weights=weights)


def _lists(pool: RowPool, rows: np.ndarray, width: int) -> Lists:
    starts, indices = runs(pool.extents[rows, START], pool.extents[rows, LENGTH])
    weights = pool.weights[indices]
    given = None if (weights == 1).all() else weights
    return Lists((len(rows), width), starts, pool.partners[indices], pool.values[indices], given)


@kernel(inline="always")
def _find(extents: np.ndarray, partners: np.ndarray, row: int, partner: int) -> int:
    """Find a partner in a row, or return -1. The loop has no early exit, so that it vectorizes."""
    listed = partners[extents[row, START] : extents[row, START] + extents[row, LENGTH]]
    found = np.int32(-1)
    for at in range(len(listed)):
        found = max(found, np.int32(at) if listed[at] == partner else np.int32(-1))
    return extents[row, START] + found if found >= 0 else -1


@kernel()
def _relocate(pool: RowPool, row: int) -> bool:
    """Move a full row to the free part of the pool. Returns False if the pool is too small."""
    extents, partners, values, weights, used = pool
    start, length, size = (
        extents[row, START],
        extents[row, LENGTH],
        2 * extents[row, CAPACITY] + _SPARE,
    )
    if used[0] + size > len(partners):
        return False
    for at in range(length):
        partners[used[0] + at] = partners[start + at]
        values[used[0] + at], weights[used[0] + at] = values[start + at], weights[start + at]
    extents[row, START], extents[row, CAPACITY] = used[0], size
    used[0] += size
    return True


@kernel()
def _store(
    by_user: RowPool, by_item: RowPool, batch: Batch, first: int, replaced: np.ndarray
) -> tuple[int, int, int]:
    """Store ratings from `first` on. An empty `replaced` means that every pair is new.

    Returns the index reached, the number of new pairs, and the capacity needed to continue (0 when
    all ratings are stored).
    """
    users, items, added = by_user.extents, by_item.extents, 0
    for at in range(first, len(batch.values)):
        user, item = batch.users[at], batch.items[at]
        in_user = _find(users, by_user.partners, user, item) if len(replaced) else -1
        if in_user >= 0:
            in_item = _find(items, by_item.partners, item, user)
            replaced[at, OLD_VALUE] = by_user.values[in_user]
            replaced[at, OLD_WEIGHT] = by_user.weights[in_user]
        else:
            if users[user, LENGTH] == users[user, CAPACITY] and not _relocate(by_user, user):
                return at, added, 2 * users[user, CAPACITY] + _SPARE
            if items[item, LENGTH] == items[item, CAPACITY] and not _relocate(by_item, item):
                return at, added, 2 * items[item, CAPACITY] + _SPARE
            in_user = users[user, START] + users[user, LENGTH]
            in_item = items[item, START] + items[item, LENGTH]
            by_user.partners[in_user], by_item.partners[in_item] = item, user
            users[user, LENGTH] += 1
            items[item, LENGTH] += 1
            added += 1
        by_user.values[in_user] = by_item.values[in_item] = batch.values[at]
        by_user.weights[in_user] = by_item.weights[in_item] = batch.weights[at]
    return len(batch.values), added, 0
