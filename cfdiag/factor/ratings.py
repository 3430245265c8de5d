"""Checked ratings, by position: as a table when most cells are filled, and as lists otherwise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cfdiag.factor.objective import Tally
from cfdiag.jit import kernel

_FLAGS = {"reassoc", "contract", "nsz"}
_NO_WEIGHTS = np.empty(0, np.float32)  # as the kernels of lists take them


@dataclass(frozen=True)
class Table:
    """A float32 matrix in which NaN is missing."""

    values: np.ndarray
    weights: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @cached_property
    def count(self) -> int:
        return self.values.size - int(np.count_nonzero(np.isnan(self.values)))

    @property
    def kernel_weights(self) -> np.ndarray:
        """Kernels take row `u % len(weights)`, so one row of ones stands for no weights."""
        return np.ones((1, self.shape[1]), np.float32) if self.weights is None else self.weights

    def tally(self, item_offsets: np.ndarray) -> Tally:
        users, items = np.zeros((2, self.shape[0])), np.zeros((2, self.shape[1]))
        squares = _tally_table(self.values, self.kernel_weights, item_offsets, *users, *items)
        return Tally(users[0], items[0], users[1], items[1], squares)

    def normalized(
        self, offsets: tuple[np.ndarray, np.ndarray], scales: tuple[np.ndarray, np.ndarray]
    ) -> np.ndarray:
        """The weighted ratings less user and item offsets, times user and item scales."""
        matrix = np.empty_like(self.values)
        _normalize(self.values, self.kernel_weights, *offsets, *scales, matrix)
        return matrix

    def cell(self, place: int) -> tuple[int, int]:
        return divmod(place, self.shape[1])

    def take(self, users: Any) -> "Table":
        return Table(self.values[users], None if self.weights is None else self.weights[users])

    def columns(self, items: np.ndarray) -> "Table":
        """Some columns, as the rows of a table."""
        weights = None if self.weights is None else np.ascontiguousarray(self.weights.T[items])
        return Table(np.ascontiguousarray(self.values.T[items]), weights)

    def as_table(self) -> "Table":
        return self

    def as_lists(self) -> "Lists":
        rated = ~np.isnan(self.values)
        starts = np.concatenate([[0], np.cumsum(np.count_nonzero(rated, axis=1))])
        items = np.broadcast_to(np.arange(self.shape[1], dtype=np.int32), self.shape)[rated]
        weights = None if self.weights is None else self.weights[rated]
        return Lists(self.shape, starts, items, self.values[rated], weights)


@dataclass(frozen=True)
class Lists:
    """Each user's items in rising order, with their ratings: compressed sparse rows."""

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
    ) -> "Lists":
        """Ratings sorted by user alone, and otherwise in the order given."""
        starts = np.zeros(shape[0] + 2, np.int64)
        sources = items, values, _NO_WEIGHTS if weights is None else weights
        items, values, out_weights = map(np.empty_like, sources)
        _group(users, *sources, starts, items, values, out_weights)
        return Lists(shape, starts[:-1], items, values, None if weights is None else out_weights)

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def users(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.starts))

    @property
    def kernel_weights(self) -> np.ndarray:
        return _NO_WEIGHTS if self.weights is None else self.weights

    def tally(self, item_offsets: np.ndarray) -> Tally:
        users, items = np.zeros((2, self.shape[0])), np.zeros((2, self.shape[1]))
        squares = _tally_lists(
            self.starts, self.items, self.values, self.kernel_weights, item_offsets, *users, *items
        )
        return Tally(users[0], items[0], users[1], items[1], squares)

    def normalized(
        self, offsets: tuple[np.ndarray, np.ndarray], scales: tuple[np.ndarray, np.ndarray]
    ) -> Any:
        """The weighted ratings less user and item offsets, times user and item scales."""
        from scipy.sparse import csr_array

        users = self.users
        values = self.values - offsets[1][self.items] - offsets[0][users]
        values *= scales[0][users] * scales[1][self.items]
        if self.weights is not None:
            values *= self.weights
        return csr_array((values.astype(np.float32), self.items, self.starts), self.shape)

    def cell(self, place: int) -> tuple[int, int]:
        return int(np.searchsorted(self.starts, place, "right")) - 1, int(self.items[place])

    @cached_property
    def first_disorder(self) -> int | None:
        """The place of the first item that does not follow a lower one of its user's."""
        place = _first_disorder(self.starts, self.items)
        return None if place < 0 else place

    def transposed(self) -> "Lists":
        return Lists.grouped(self.shape[::-1], self.items, self.users, self.values, self.weights)

    def renumbered(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> "Lists":
        """The ratings with user u in row `rows[u]`, and item i in column `columns[i]`."""
        cells = columns.astype(np.int32)[self.items], rows.astype(np.int32)[self.users]
        return Lists.grouped(shape[::-1], *cells, self.values, self.weights).transposed()

    def take(self, users: Any) -> "Lists":
        firsts = self.starts[:-1][users]
        lengths = self.starts[1:][users] - firsts
        starts = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        return self._part(starts, places)

    def where(self, keep: np.ndarray) -> "Lists":
        """The ratings that a mask keeps."""
        dropped = np.searchsorted(np.flatnonzero(~keep), self.starts)
        return self._part(self.starts - dropped, keep)

    def _part(self, starts: np.ndarray, places: np.ndarray) -> "Lists":
        weights = None if self.weights is None else self.weights[places]
        shape = len(starts) - 1, self.shape[1]
        return Lists(shape, starts, self.items[places], self.values[places], weights)

    def as_lists(self) -> "Lists":
        return self

    def as_table(self) -> Table:
        cells = self.users, self.items

        def spread(values: np.ndarray, missing: float) -> np.ndarray:
            table = np.full(self.shape, missing, np.float32)
            table[cells] = values
            return table

        weights = None if self.weights is None else spread(self.weights, 0)
        return Table(spread(self.values, np.nan), weights)


Ratings = Table | Lists


@kernel(fastmath=_FLAGS)
def _tally_table(
    values: np.ndarray,
    weights: np.ndarray,
    item_offsets: np.ndarray,
    user_weights: np.ndarray,
    user_sums: np.ndarray,
    item_weights: np.ndarray,
    item_sums: np.ndarray,
) -> float:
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
def _tally_lists(
    starts: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    item_offsets: np.ndarray,
    user_weights: np.ndarray,
    user_sums: np.ndarray,
    item_weights: np.ndarray,
    item_sums: np.ndarray,
) -> float:
    squares = 0.0
    for user in range(len(starts) - 1):
        total = summed = 0.0
        for place in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            item = np.uint32(items[place])
            value = values[place] - item_offsets[item]
            weight = np.float64(weights[place]) if len(weights) else 1.0
            total += weight
            summed += weight * value
            squares += weight * value * value
            item_weights[item] += weight
            item_sums[item] += weight * value
        user_weights[user], user_sums[user] = total, summed
    return squares


@kernel(fastmath=_FLAGS)
def _normalize(
    values: np.ndarray,
    weights: np.ndarray,
    user_offsets: np.ndarray,
    item_offsets: np.ndarray,
    user_scales: np.ndarray,
    item_scales: np.ndarray,
    out: np.ndarray,
) -> None:
    for user in range(values.shape[0]):
        weight_row = user % weights.shape[0]
        offset, scale = user_offsets[user], user_scales[user]
        for item in range(values.shape[1]):
            value = values[user, item] - item_offsets[item] - offset
            value *= weights[weight_row, item] * item_scales[item] * scale
            out[user, item] = value if value == value else 0.0


@kernel()
def _first_disorder(starts: np.ndarray, items: np.ndarray) -> int:
    for user in range(len(starts) - 1):
        for place in range(np.uint64(starts[user] + 1), np.uint64(starts[user + 1])):
            if items[place] <= items[place - np.uint64(1)]:
                return np.int64(place)
    return -1


@kernel()
def _group(
    users: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    out_items: np.ndarray,
    out_values: np.ndarray,
    out_weights: np.ndarray,
) -> None:
    """A counting sort. `starts[user + 1]` moves from the user's start to the next one's."""
    for user in users:
        starts[user + 2] += 1
    for user in range(2, len(starts)):
        starts[user] += starts[user - 1]
    for place in range(len(users)):
        slot = np.uint32(users[place] + 1)
        target = np.uint64(starts[slot])
        starts[slot] += 1
        out_items[target], out_values[target] = items[place], values[place]
        if len(weights):
            out_weights[target] = weights[place]
