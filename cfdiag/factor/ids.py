"""Users' and items' own ids: numbering them, and finding them again."""

import datetime
import itertools
import threading
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.jit import kernel
from cfdiag.threads import computed_once

UNKNOWN = -1
# pandas hashes an index at its first lookup. Two at once can make it think that ids repeat.
_LOOKING_UP = threading.Lock()


class Ids:
    """The ids of one side, in the order of its rows. Adding some costs no more than they do.

    An `Ids` never changes. Those that follow from it share its lookup table, so only the latest
    may be extended.
    """

    def __init__(self, index: pd.Index) -> None:
        self._first, self._count = index, len(index)
        self._places: dict[Any, int] = {}
        self._added: list[Any] = []
        self._kinds: dict[object, Any] = {}

    def __len__(self) -> int:
        return self._count

    @computed_once
    def index(self) -> pd.Index:
        return joined(self._first, self._added[: self._count - len(self._first)])

    def listed(self, ids: Any, what: str) -> pd.Index:
        """One id or several, as an index. A tuple is one id if the known ids are tuples."""
        if not pd.api.types.is_list_like(ids) or (
            isinstance(ids, tuple) and _holds_tuples(self._first)
        ):
            ids = [ids[()] if isinstance(ids, np.ndarray) else ids]
        try:
            return as_index(ids)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"{what}s must be one id or a flat list of ids: {error}") from error

    def find(self, ids: Any, what: str) -> np.ndarray:
        """The place of each id (or of a single one), or UNKNOWN."""
        asked = self.listed(ids, what)
        places = _find(self._first, asked, what)
        if self._count > len(self._first) and (strangers := places == UNKNOWN).any():
            later = np.array([self._places.get(one, UNKNOWN) for one in asked[strangers].tolist()])
            places[strangers] = np.where(later < self._count, later, UNKNOWN)
        return places

    def find_known(self, ids: Any, what: str) -> np.ndarray:
        """As `find`, but an unknown id is an error."""
        places = self.find(ids, what)
        if (places == UNKNOWN).any():
            stranger = self.listed(ids, what)[places == UNKNOWN].tolist()[0]
            raise InputError(f"{what} {stranger!r} is not in the model")
        return places

    def placed(self, ids: list[Any], what: str) -> tuple[np.ndarray, list[Any]]:
        """The place of each id once the new ones among them are added, and those."""
        self._tabulate()
        try:
            places = list(map(self._places.get, ids))
        except TypeError as error:
            raise _unhashable(what, error) from error
        if None not in places:
            return np.array(places, np.int32), []
        new = list({one: None for one, place in zip(ids, places, strict=True) if place is None})
        for one in new:
            if pd.isna(one) is True:
                raise InputError(f"a rating has no {what}; fill it in or drop the row")
        _require_kinds({_kind(one): one for one in new}, self._kinds, what)
        with suppress(TypeError):  # ids of several types keep the order in which they appear
            new = sorted(new)
        later = dict(zip(new, itertools.count(self._count)))
        return np.array(list(map(later.get, ids, places)), np.int32), new

    def extended(self, new: list[Any]) -> "Ids":
        """These ids, and then the new ones that `placed` found."""
        if not new:
            return self
        self._tabulate()
        self._places.update(zip(new, itertools.count(self._count)))
        self._added += new
        longer = Ids(self._first)
        longer._places, longer._added, longer._kinds = self._places, self._added, self._kinds
        longer._count = self._count + len(new)
        return longer

    def _tabulate(self) -> None:
        if not self._places:
            self._kinds = _kinds(self._first)
            self._places = dict(zip(self._first.tolist(), range(self._count), strict=True))


def require_positional(users: Ids, items: Ids) -> None:
    if not (_is_positional(users.index) and _is_positional(items.index)):
        raise InputError(
            "the model has ids of its own, which a matrix lacks; "
            "give a DataFrame with the columns user, item and rating"
        )


def joined(known: pd.Index, new: list[Any]) -> pd.Index:
    if not new:
        return known
    added = as_index(new)
    if (
        known.dtype.kind in "iu"
        and added.dtype.kind in "iuf"
        and added.dtype.kind != known.dtype.kind
    ):
        # Appending one kind of number to another makes floats, which round large ids.
        return compact(as_index(known.tolist() + list(map(int, new))))
    return compact(known.append(added))


def _unhashable(what: str, error: TypeError) -> InputError:
    return InputError(f"{what} ids must be hashable, such as numbers or text: {error}")


def as_index(ids: Any) -> pd.Index:
    """Ids as a flat index: a tuple is one id, not a level each."""
    if isinstance(ids, pd.MultiIndex):
        return ids.to_flat_index()
    if isinstance(getattr(ids, "dtype", None), pd.CategoricalDtype):
        ids = np.asarray(ids)
    return pd.Index(ids, tupleize_cols=False, copy=False).rename(None)


def number(column: pd.Series, what: str, sort: bool) -> tuple[pd.Index, np.ndarray]:
    """The distinct ids, sorted if asked and if they can be, and each row's place among them."""
    if sort and (numbered := _number_integers(column)):
        return numbered
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise _unhashable(what, error) from error
    if len(codes) and codes.min() < 0:
        row = column.index[int(codes.argmin())]
        raise InputError(f"row {row} has no {what}; fill it in or drop the row")
    index, places = as_index(distinct), np.arange(len(distinct), dtype=np.int32)
    if sort:
        try:
            order = index.argsort()
        except TypeError:  # ids of several types keep the order in which they appear
            order = np.arange(len(index))
        index, places[order] = index[order], places.copy()
    return compact(index), places[codes]


def _number_integers(column: pd.Series) -> tuple[pd.Index, np.ndarray] | None:
    """Whole numbers that lie close together are numbered through a table, with no hashing."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind != "i" or not len(column):
        return None
    values = column.to_numpy()
    lowest = values.argmin()
    least, most = int(values[lowest]), int(values.max())
    if most - least > min(4 * len(values), 2**30):
        return None
    places = values.astype(np.int32)
    places -= places[lowest]  # both may have wrapped round, but their difference is right
    distinct = _renumber(places, most - least + 1) + least
    return compact(as_index(distinct.astype(values.dtype))), places


@kernel()
def _renumber(places: np.ndarray, length: int) -> np.ndarray:
    """Close the gaps between the numbers in `places`. Returns the distinct numbers that it held."""
    table = np.zeros(length, np.int32)
    for place in places:
        table[np.uint32(place)] = 1
    distinct = np.flatnonzero(table)
    if len(distinct) < length:
        for new, old in enumerate(distinct):
            table[old] = new
        for at in range(len(places)):
            places[at] = table[np.uint32(places[at])]
    return distinct


def _find(known: pd.Index, asked: pd.Index, what: str) -> np.ndarray:
    """The place of each id in `known`, or UNKNOWN.

    An id of a type that no known id has is an error: "7" for 7 is a slip, not a new user.
    """
    if isinstance(known, pd.RangeIndex) and asked.dtype.kind == "i" and not asked.hasnans:
        places = np.asarray(asked, np.int64)
        unsigned = places.view(np.uint64)  # so that a negative place is out of range too
        if unsigned.max(initial=0) < len(known):
            return places
        return np.where(unsigned < len(known), places, UNKNOWN)
    try:
        with _LOOKING_UP:
            places = known.get_indexer(asked)
    except TypeError as error:
        raise InputError(f"{what}s must be one id or a flat list of ids: {error}") from error
    strangers = asked[places == UNKNOWN]
    if strangers.hasnans:
        raise InputError(f"one of the {what} ids is missing (None or NaN); fill it in or drop it")
    if len(strangers) and _kinds(strangers).keys() != {_kind(known[0])}:
        _require_kinds(_kinds(strangers), _kinds(known), what)
    return places


def _require_kinds(given: dict[object, Any], known: dict[object, Any], what: str) -> None:
    for kind, example in given.items():
        is_whole_among_fractions = kind is Number and float in known
        if kind not in known and not is_whole_among_fractions:
            raise InputError(
                f"{what} {example!r} is of another type than the model's {what} ids, such as "
                f"{next(iter(known.values()))!r}; convert it to the type that was fitted"
            )


def compact(ids: pd.Index) -> pd.Index:
    """Ids 0, 1, 2... as a RangeIndex, which no other ids may be: it is searched by position."""
    if _is_positional(ids):
        return pd.RangeIndex(len(ids))
    return pd.Index(ids.to_numpy()) if isinstance(ids, pd.RangeIndex) else ids


def _is_positional(ids: pd.Index) -> bool:
    return ids.dtype.kind in "iu" and ids.equals(pd.RangeIndex(len(ids)))


def _holds_tuples(ids: pd.Index) -> bool:
    return ids.dtype == object and any(isinstance(one, tuple) for one in ids)


def _kinds(ids: pd.Index) -> dict[object, Any]:
    """An example of each kind of id."""
    if ids.dtype.kind == "f":  # whole numbers and fractions are two kinds
        ids = ids[np.unique(ids % 1 == 0, return_index=True)[1]]
    elif ids.dtype != object:
        ids = ids[:1]
    return {_kind(one): one for one in ids.tolist()}


def _kind(one: Any) -> object:
    if isinstance(one, tuple):
        return tuple(map(_kind, one))
    if isinstance(one, datetime.datetime):
        return "time", one.tzinfo is None
    if isinstance(one, bool | np.bool_):
        return bool
    if isinstance(one, float | np.floating) and not float(one).is_integer():
        return float
    return next((kind for kind in (Number, str) if isinstance(one, kind)), type(one))
