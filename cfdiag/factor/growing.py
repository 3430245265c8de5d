"""Ratings by user and by item, in lists that grow in place."""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.ratings import Lists, runs
from cfdiag.jit import kernel

START, LENGTH, ROOM = range(3)
_SPARE = 2  # places that even an empty row is given


class Shelf(NamedTuple):
    """One side's lists in one pool. A row that is full moves to the end, with twice the room."""

    extents: np.ndarray  # (rows or more, 3): START, LENGTH and ROOM
    partners: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    used: np.ndarray  # one number: where the free part of the pool starts

    @staticmethod
    def of(lists: Lists) -> "Shelf":
        """These lists, to be read only."""
        lengths = np.diff(lists.starts)
        extents = np.column_stack([lists.starts[:-1], lengths, lengths])
        return Shelf(extents, *Batch.of(lists)[1:], lists.starts[-1:])


class Batch(NamedTuple):
    """Ratings by place, in the order in which they came."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(lists: Lists) -> "Batch":
        weights = np.ones_like(lists.values) if lists.weights is None else lists.weights
        return Batch(lists.users, lists.items, lists.values, weights)


def grown(array: np.ndarray, rows: int) -> np.ndarray:
    """The array if it has so many rows, or else a copy with zeros after it and room to spare."""
    if rows <= len(array):
        return array
    larger = np.zeros((rows + rows // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class GrowingLists:
    """Stands in for a model's `Lists` once ratings are added a few at a time."""

    def __init__(self, lists: Lists) -> None:
        self.shape, self.count = lists.shape, 0
        self.shelves = [_empty_shelf(side + side // 4 + _SPARE) for side in lists.lengths()]
        self._shelve(Batch.of(lists), np.empty((0, 2), np.float32))

    def add(self, batch: Batch, shape: tuple[int, int]) -> np.ndarray:
        """Store ratings. Returns the value and the weight that each replaced, or two zeros."""
        if shape != self.shape:
            self.shape = shape
            self.shelves = [
                shelf._replace(extents=grown(shelf.extents, rows))
                for shelf, rows in zip(self.shelves, shape, strict=True)
            ]
        replaced = np.zeros((len(batch.values), 2), np.float32)
        self._shelve(batch, replaced)
        return replaced

    def lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """How many ratings each user and each item has."""
        users, items = (shelf.extents[:, LENGTH] for shelf in self.shelves)
        return users[: self.shape[0]], items[: self.shape[1]]

    def take(self, users: np.ndarray) -> Lists:
        """Some users' ratings, in no order."""
        return _lists(self.shelves[0], users, self.shape[1])

    def as_lists(self) -> Lists:
        return _lists(self.shelves[1], np.arange(self.shape[1]), self.shape[0]).transposed()

    def _shelve(self, batch: Batch, replaced: np.ndarray) -> None:
        done = 0
        while True:
            done, added, wanted = _store(*self.shelves, batch, done, replaced)
            self.count += added
            if not wanted:
                return
            self.shelves = [_with_room(shelf, wanted) for shelf in self.shelves]


def _empty_shelf(rooms: np.ndarray) -> Shelf:
    ends = np.cumsum(rooms)
    extents = np.column_stack([ends - rooms, np.zeros_like(rooms), rooms])
    partners, values, weights = (np.empty(2 * ends[-1], kind) for kind in "iff")
    return Shelf(extents, partners, values, weights, ends[-1:].copy())


def _with_room(shelf: Shelf, wanted: int) -> Shelf:
    partners, values, weights = (grown(pool, shelf.used[0] + wanted) for pool in shelf[1:4])
    return shelf._replace(partners=partners, values=values, weights=weights)


def _lists(shelf: Shelf, rows: np.ndarray, width: int) -> Lists:
    starts, places = runs(shelf.extents[rows, START], shelf.extents[rows, LENGTH])
    weights = shelf.weights[places]
    given = None if (weights == 1).all() else weights
    return Lists((len(rows), width), starts, shelf.partners[places], shelf.values[places], given)


@kernel(inline="always")
def _place_of(extents: np.ndarray, partners: np.ndarray, row: int, partner: int) -> int:
    """Where a row holds a partner, or -1. The loop runs to its end, so that it vectorizes."""
    listed = partners[extents[row, START] : extents[row, START] + extents[row, LENGTH]]
    found = np.int32(-1)
    for at in range(len(listed)):
        found = max(found, np.int32(at) if listed[at] == partner else np.int32(-1))
    return extents[row, START] + found if found >= 0 else -1


@kernel()
def _made_room(shelf: Shelf, row: int) -> bool:
    """Move a full row to the free part of the pool, unless that is too small."""
    extents, partners, values, weights, used = shelf
    start, length, room = extents[row, START], extents[row, LENGTH], 2 * extents[row, ROOM] + _SPARE
    if used[0] + room > len(partners):
        return False
    for at in range(length):
        partners[used[0] + at] = partners[start + at]
        values[used[0] + at], weights[used[0] + at] = values[start + at], weights[start + at]
    extents[row, START], extents[row, ROOM] = used[0], room
    used[0] += room
    return True


@kernel()
def _store(
    by_user: Shelf, by_item: Shelf, batch: Batch, first: int, replaced: np.ndarray
) -> tuple[int, int, int]:
    """Store ratings from `first` on. With an empty `replaced`, every pair is known to be new.

    Returns how far it came, the new pairs, and the room that it lacked to go on (0: none).
    """
    users, items, added = by_user.extents, by_item.extents, 0
    for event in range(first, len(batch.values)):
        user, item = batch.users[event], batch.items[event]
        left = _place_of(users, by_user.partners, user, item) if len(replaced) else -1
        if left >= 0:
            right = _place_of(items, by_item.partners, item, user)
            replaced[event, 0], replaced[event, 1] = by_user.values[left], by_user.weights[left]
        else:
            if users[user, LENGTH] == users[user, ROOM] and not _made_room(by_user, user):
                return event, added, 2 * users[user, ROOM] + _SPARE
            if items[item, LENGTH] == items[item, ROOM] and not _made_room(by_item, item):
                return event, added, 2 * items[item, ROOM] + _SPARE
            left = users[user, START] + users[user, LENGTH]
            right = items[item, START] + items[item, LENGTH]
            by_user.partners[left], by_item.partners[right] = item, user
            users[user, LENGTH] += 1
            items[item, LENGTH] += 1
            added += 1
        by_user.values[left] = by_item.values[right] = batch.values[event]
        by_user.weights[left] = by_item.weights[right] = batch.weights[event]
    return len(batch.values), added, 0
