"""Holds checked ratings by position, as a dense `Table` or as sparse `Lists`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cfdiag.factor.simd import prefetch
from cfdiag.jit import kernel
from cfdiag.threads import computed_once, map_all, spans

MAX_VALUE = np.float32(1e30)  # leaves float32 room for sums and differences
_MAX_PARTS, _PART_CELLS = 8, 1 << 18
_LOOK_AHEAD = 24
_FLAGS = {"reassoc", "contract", "nsz"}
_NO_WEIGHTS = np.empty(0, np.float32)

RatingArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Items, values and weights, as kernels take them. Empty weights mean that all are 1."""
ArrayPair = tuple[np.ndarray, np.ndarray]


class RatingSums(NamedTuple):
    """The total weight and the weighted sum of ratings of each user and item."""

    user_weights: np.ndarray
    item_weights: np.ndarray
    user_sums: np.ndarray
    item_sums: np.ndarray
    squares: float


@dataclass(frozen=True)
class Table:
    """A float32 matrix of users by items, in which NaN marks a missing rating."""

    values: np.ndarray
    weights: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @computed_once
    def count(self) -> int:
        return self.values.size - int(np.count_nonzero(np.isnan(self.values)))

    @property
    def kernel_weights(self) -> np.ndarray:
        """Kernels take row `u % len(weights)`, so one row of ones stands for no weights."""
        return np.ones((1, self.shape[1]), np.float32) if self.weights is None else self.weights

    def sums(self, item_offsets: np.ndarray, threads: int = 1) -> RatingSums:
        def add(rows: slice, *sums: np.ndarray) -> float:
            weights = self.kernel_weights if self.weights is None else self.weights[rows]
            return _sum_table(self.values[rows], weights, item_offsets, sums)

        return _sum_in_parts(self.shape, self.values.size, add, threads)

    def normalized(self, offsets: ArrayPair, scales: ArrayPair) -> np.ndarray:
        """Subtract user and item offsets, and multiply by the weights and both sides' scales."""
        matrix = np.empty_like(self.values)
        _normalize(self.values, self.kernel_weights, offsets, scales, matrix)
        return matrix

    @property
    def is_valid(self) -> bool:
        """Whether every value is missing or in bounds."""
        return _is_bounded(self.values.reshape(-1))

    def cell(self, index: int) -> tuple[int, int]:
        return divmod(index, self.shape[1])

    def take(self, users: Any) -> "Table":
        return Table(self.values[users], None if self.weights is None else self.weights[users])

    def columns(self, items: np.ndarray) -> "Table":
        """Return some columns, transposed to be the rows of a table."""
        weights = None if self.weights is None else np.ascontiguousarray(self.weights.T[items])
        return Table(np.ascontiguousarray(self.values.T[items]), weights)

    def lengths(self) -> ArrayPair:
        """How many ratings each user and each item has."""
        rated = ~np.isnan(self.values)
        return rated.sum(axis=1), rated.sum(axis=0)

    def as_table(self) -> "Table":
        return self

    def as_lists(self) -> "Lists":
        # The kernel writes each cell before it knows whether to keep it, so it needs a spare slot.
        size = (self.values.size if len(self.values) == 1 else self.count) + 1
        starts = np.zeros(len(self.values) + 1, np.int64)
        items, values = np.empty(size, np.int32), np.empty(size, np.float32)
        _list_cells(self.values, starts, items, values)
        weights = None if self.weights is None else self.weights[~np.isnan(self.values)]
        return Lists(self.shape, starts, items[: starts[-1]], values[: starts[-1]], weights)


@dataclass(frozen=True)
class Lists:
    """Compressed sparse rows: each user's items in ascending order, with their ratings."""

    shape: tuple[int, int]
    starts: np.ndarray  # int64
    items: np.ndarray  # int32
    values: np.ndarray
    weights: np.ndarray | None = None

    @staticmethod
    def grouped(
        shape: tuple[int, int],
        users: np.ndarray,
        items: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray | None,
        threads: int = 1,
    ) -> "Lists":
        """Do a counting sort by user, which keeps the given order within each user."""
        count = min(threads, len(users) // max(_PART_CELLS, 8 * shape[0]) + 1)
        parts = spans(len(users), len(users) // count + 1)
        cursors = np.zeros((len(parts), shape[0]), np.int64)
        map_all(lambda at: _count(users[parts[at]], cursors[at]), range(len(parts)), count)
        starts = _counts_to_cursors(cursors)
        given = items, values, _NO_WEIGHTS if weights is None else weights
        items, values, out_weights = out = tuple(map(np.empty_like, given))

        def scatter(at: int) -> None:
            _scatter(users[parts[at]], tuple(array[parts[at]] for array in given), cursors[at], out)

        map_all(scatter, range(len(parts)), count)
        return Lists(shape, starts, items, values, None if weights is None else out_weights)

    @staticmethod
    def of_cells(
        shape: tuple[int, int], cells: ArrayPair, values: np.ndarray, weights: np.ndarray | None
    ) -> "Lists":
        """Sort ratings by user and item. Repeats of a pair keep the given order."""
        users, items = cells
        return Lists.grouped(shape[::-1], items, users, values, weights).transposed()

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def users(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.starts))

    @property
    def arrays(self) -> RatingArrays:
        return self.items, self.values, _NO_WEIGHTS if self.weights is None else self.weights

    def sums(self, item_offsets: np.ndarray, threads: int = 1) -> RatingSums:
        def add(rows: slice, *sums: np.ndarray) -> float:
            starts = self.starts[rows.start : rows.stop + 1]
            return _sum_lists(starts, self.arrays, item_offsets, sums)

        return _sum_in_parts(self.shape, self.count, add, threads)

    def normalized(self, offsets: ArrayPair, scales: ArrayPair) -> Any:
        """Subtract user and item offsets, and multiply by the weights and both sides' scales."""
        from scipy.sparse import csr_array

        (user_offsets, item_offsets), (user_scales, item_scales) = offsets, scales
        users = self.users
        values = self.values - item_offsets[self.items] - user_offsets[users]
        values *= user_scales[users] * item_scales[self.items]
        if self.weights is not None:
            values *= self.weights
        return csr_array((values.astype(np.float32), self.items, self.starts), self.shape)

    def cell(self, index: int) -> tuple[int, int]:
        return int(np.searchsorted(self.starts, index, "right")) - 1, int(self.items[index])

    @computed_once
    def is_valid(self) -> bool:
        """Whether kernels can rely on the lists: indices in range and sorted, values bounded."""
        return (
            len(self.starts) == self.shape[0] + 1
            and self.items.shape == self.values.shape
            and _is_valid(self.starts, self.items, self.values, self.shape[1])
        )

    def transposed(self, threads: int = 1) -> "Lists":
        shape = self.shape[::-1]
        return Lists.grouped(shape, self.items, self.users, self.values, self.weights, threads)

    def renumbered(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> "Lists":
        """Move user u to row `rows[u]`, and item i to column `columns[i]`."""
        cells = rows.astype(np.int32)[self.users], columns.astype(np.int32)[self.items]
        return Lists.of_cells(shape, cells, self.values, self.weights)

    def latest(self) -> "Lists":
        """Keep only the last rating of each pair."""
        if self.is_valid:
            return self
        last = np.ones(self.count, bool)
        last[:-1] = (np.diff(self.items) != 0) | (np.diff(self.users) != 0)
        return self.where(last)

    def take(self, users: Any) -> "Lists":
        firsts = self.starts[:-1][users]
        return self._subset(*runs(firsts, self.starts[1:][users] - firsts))

    def where(self, keep: np.ndarray) -> "Lists":
        """Select the ratings for which a mask is true."""
        dropped = np.searchsorted(np.flatnonzero(~keep), self.starts)
        return self._subset(self.starts - dropped, keep)

    def without_zero_weights(self) -> "Lists":
        return self if self.weights is None else self.where(self.weights > 0)

    def lengths(self) -> ArrayPair:
        """How many ratings each user and each item has."""
        return np.diff(self.starts), np.bincount(self.items, minlength=self.shape[1])

    def _subset(self, starts: np.ndarray, indices: np.ndarray) -> "Lists":
        weights = None if self.weights is None else self.weights[indices]
        shape = len(starts) - 1, self.shape[1]
        return Lists(shape, starts, self.items[indices], self.values[indices], weights)

    def as_lists(self) -> "Lists":
        return self

    def as_table(self) -> Table:
        cells = self.users, self.items

        def scatter(values: np.ndarray, missing: float) -> np.ndarray:
            table = np.full(self.shape, missing, np.float32)
            table[cells] = values
            return table

        weights = None if self.weights is None else scatter(self.weights, 0)
        return Table(scatter(self.values, np.nan), weights)


Ratings = Table | Lists


def runs(firsts: np.ndarray, lengths: np.ndarray) -> ArrayPair:
    """Concatenate index ranges. Returns where each starts in the result, and all the indices."""
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return starts, np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])


def _sum_in_parts(
    shape: tuple[int, int], cells: int, add: Callable[..., float], threads: int
) -> RatingSums:
    """Sum in parts that depend only on the data, so that any number of threads gives equal bits."""
    count = min(_MAX_PARTS, cells // max(_PART_CELLS, 32 * shape[1]) + 1)
    parts = spans(shape[0], -(-shape[0] // count))
    users, items = np.zeros((2, shape[0])), np.zeros((len(parts), 2, shape[1]))
    squares = map_all(
        lambda at: add(parts[at], *users[:, parts[at]], *items[at]), range(len(parts)), threads
    )
    (user_weights, user_sums), (item_weights, item_sums) = users, items.sum(axis=0)
    return RatingSums(user_weights, item_weights, user_sums, item_sums, sum(squares))


@kernel(fastmath=_FLAGS)
def _sum_table(
    values: np.ndarray, weights: np.ndarray, item_offsets: np.ndarray, out: tuple
) -> float:
    user_weights, user_sums, item_weights, item_sums = out
    squares = 0.0
    for user in range(values.shape[0]):
        weight_row = user % weights.shape[0]
        total = summed = 0.0
        for item in range(values.shape[1]):
            value = values[user, item] - item_offsets[item]
            given = np.float64(weights[weight_row, item])
            weight = given if value == value else 0.0
            value = value if value == value else 0.0
            total += weight
            summed += weight * value
            squares += weight * value * value
            item_weights[item] += weight
            item_sums[item] += weight * value
        user_weights[user], user_sums[user] = total, summed
    return squares


@kernel(fastmath=_FLAGS)
def _sum_lists(
    starts: np.ndarray, ratings: RatingArrays, item_offsets: np.ndarray, out: tuple
) -> float:
    (items, values, weights), (user_weights, user_sums, item_weights, item_sums) = ratings, out
    squares = 0.0
    for user in range(len(starts) - 1):
        total = summed = 0.0
        for index in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            item = np.uint32(items[index])
            value = values[index] - item_offsets[item]
            weight = np.float64(weights[index]) if len(weights) else 1.0
            total += weight
            summed += weight * value
            squares += weight * value * value
            item_weights[item] += weight
            item_sums[item] += weight * value
        user_weights[user], user_sums[user] = total, summed
    return squares


@kernel(fastmath=_FLAGS)
def _normalize(
    values: np.ndarray, weights: np.ndarray, offsets: ArrayPair, scales: ArrayPair, out: np.ndarray
) -> None:
    (user_offsets, item_offsets), (user_scales, item_scales) = offsets, scales
    for user in range(values.shape[0]):
        weight_row = user % weights.shape[0]
        offset, scale = user_offsets[user], user_scales[user]
        for item in range(values.shape[1]):
            value = values[user, item] - item_offsets[item] - offset
            value *= weights[weight_row, item] * item_scales[item] * scale
            out[user, item] = value if value == value else 0.0


@kernel()
def _list_cells(
    table: np.ndarray, starts: np.ndarray, items: np.ndarray, values: np.ndarray
) -> None:
    index = np.uint64(0)
    for user in range(table.shape[0]):
        for item in range(table.shape[1]):
            value = table[user, item]
            items[index], values[index] = item, value
            index += np.uint64(value == value)
        starts[user + 1] = index


@kernel()
def _is_bounded(values: np.ndarray) -> bool:
    violations = 0
    for index in range(len(values)):
        violations += abs(values[index]) > MAX_VALUE
    return violations == 0


@kernel()
def _is_valid(starts: np.ndarray, items: np.ndarray, values: np.ndarray, width: int) -> bool:
    if starts[0] != 0 or starts[-1] != len(items):
        return False
    violations = 0
    for index in range(len(items)):
        violations += not abs(values[index]) <= MAX_VALUE
    for index in range(len(items) - 1):
        violations += items[index + 1] <= items[index]
    for user in range(len(starts) - 1):
        first, end = starts[user], starts[user + 1]
        if not first <= end <= len(items):
            return False
        if first < end:
            if items[first] < 0 or items[end - 1] >= width:
                return False
            if first:  # items may fall from one user to the next
                violations -= items[first] <= items[first - 1]
    return violations == 0


@kernel()
def _count(users: np.ndarray, counts: np.ndarray) -> None:
    for user in users:
        counts[np.uint32(user)] += 1


@kernel()
def _counts_to_cursors(counts: np.ndarray) -> np.ndarray:
    """Replace each part's count of a user by where it is to write, and return the users' starts."""
    starts, end = np.zeros(counts.shape[1] + 1, np.int64), 0
    for user in range(counts.shape[1]):
        for part in range(len(counts)):
            counts[part, user], end = end, end + counts[part, user]
        starts[user + 1] = end
    return starts


@kernel()
def _scatter(users: np.ndarray, ratings: RatingArrays, cursors: np.ndarray, out: tuple) -> None:
    (items, values, weights), (out_items, out_values, out_weights) = ratings, out
    for index in range(len(users)):
        ahead = cursors[np.uint32(users[np.uint64(min(index + _LOOK_AHEAD, len(users) - 1))])]
        prefetch(out_items, ahead)
        prefetch(out_values, ahead)
        user = np.uint32(users[index])
        target = np.uint64(cursors[user])
        cursors[user] += 1
        out_items[target], out_values[target] = items[index], values[index]
        if len(weights):
            out_weights[target] = weights[index]
