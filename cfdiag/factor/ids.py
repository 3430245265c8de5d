"""Maps the caller's user and item ids to the positions of their rows, and back."""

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
# pandas builds an index's hash table at the first lookup. If two threads do so at once, it can
# wrongly report duplicate ids.
_LOOKUP_LOCK = threading.Lock()


class Ids:
    """The ids of one side, in the order of its rows. Adding ids does not copy the old ones.

    An `Ids` is immutable, but shares its lookup table with those made by `extended`. So only the
    latest one may be extended.
    """

    def __init__(self, index: pd.Index) -> None:
        self._base, self._count = index, len(index)
        self._positions: dict[Any, int] = {}
        self._added: list[Any] = []
        self._kinds: dict[object, Any] = {}

    def __len__(self) -> int:
        return self._count

    @computed_once
    def index(self) -> pd.Index:
        return joined(self._base, self._added[: self._count - len(self._base)])

    def listed(self, ids: Any, role: str) -> pd.Index:
        """Turn one id or several into an index. A tuple is one id if the known ids are tuples."""
        if not pd.api.types.is_list_like(ids) or (
            isinstance(ids, tuple) and _holds_tuples(self._base)
        ):
            ids = [ids[()] if isinstance(ids, np.ndarray) else ids]
        try:
            return as_index(ids)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"{role}s must be one id or a flat list of ids: {error}") from error

    def find(self, ids: Any, role: str) -> np.ndarray:
        """Return the position of each id, or UNKNOWN. `role` is "user" or "item", for errors."""
        asked = self.listed(ids, role)
        positions = _find(self._base, asked, role)
        if self._count > len(self._base) and (unseen := positions == UNKNOWN).any():
            later = np.array([self._positions.get(id_, UNKNOWN) for id_ in asked[unseen].tolist()])
            positions[unseen] = np.where(later < self._count, later, UNKNOWN)
        return positions

    def find_known(self, ids: Any, role: str) -> np.ndarray:
        """Return the position of each id, and raise an error for an unknown one."""
        positions = self.find(ids, role)
        if (positions == UNKNOWN).any():
            unseen = self.listed(ids, role)[positions == UNKNOWN].tolist()[0]
            raise InputError(f"{role} {unseen!r} is not in the model")
        return positions

    def assign_positions(self, ids: list[Any], role: str) -> tuple[np.ndarray, list[Any]]:
        """Return the position that each id will have once new ones are added, and the new ids."""
        self._build_lookup()
        try:
            positions = list(map(self._positions.get, ids))
        except TypeError as error:
            raise _unhashable(role, error) from error
        if None not in positions:
            return np.array(positions, np.int32), []
        new = list(
            {id_: None for id_, position in zip(ids, positions, strict=True) if position is None}
        )
        for id_ in new:
            if pd.isna(id_) is True:
                raise InputError(f"a rating has no {role}; fill it in or drop the row")
        _require_kinds({_kind(id_): id_ for id_ in new}, self._kinds, role)
        with suppress(TypeError):  # ids of several types keep the order in which they appear
            new = sorted(new)
        later = dict(zip(new, itertools.count(self._count)))
        return np.array(list(map(later.get, ids, positions)), np.int32), new

    def extended(self, new: list[Any]) -> "Ids":
        """Return these ids followed by the new ones that `assign_positions` found."""
        if not new:
            return self
        self._build_lookup()
        self._positions.update(zip(new, itertools.count(self._count)))
        self._added += new
        longer = Ids(self._base)
        longer._positions, longer._added, longer._kinds = self._positions, self._added, self._kinds
        longer._count = self._count + len(new)
        return longer

    def _build_lookup(self) -> None:
        if not self._positions:
            self._kinds = _kinds(self._base)
            self._positions = dict(zip(self._base.tolist(), range(self._count), strict=True))


def require_positional(users: Ids, items: Ids) -> None:
    if not (_is_positional(users.index) and _is_positional(items.index)):
        raise InputError(
            "the model was fitted with user and item ids, which a matrix lacks; "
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


def _unhashable(role: str, error: TypeError) -> InputError:
    return InputError(f"{role} ids must be hashable, such as numbers or text: {error}")


def as_index(ids: Any) -> pd.Index:
    """Turn ids into a flat index, in which a tuple is one id and not several levels."""
    if isinstance(ids, pd.MultiIndex):
        return ids.to_flat_index()
    if isinstance(getattr(ids, "dtype", None), pd.CategoricalDtype):
        ids = np.asarray(ids)
    return pd.Index(ids, tupleize_cols=False, copy=False).rename(None)


def encode(column: pd.Series, role: str, sort: bool) -> tuple[pd.Index, np.ndarray]:
    """Return the distinct ids (sorted if asked and possible), and each row's position in them."""
    if sort and (encoded := _encode_integers(column)):
        return encoded
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise _unhashable(role, error) from error
    if len(codes) and codes.min() < 0:
        row = column.index[int(codes.argmin())]
        raise InputError(f"row {row} has no {role}; fill it in or drop the row")
    index, positions = as_index(distinct), np.arange(len(distinct), dtype=np.int32)
    if sort:
        try:
            order = index.argsort()
        except TypeError:  # ids of several types keep the order in which they appear
            order = np.arange(len(index))
        index, positions[order] = index[order], positions.copy()
    return compact(index), positions[codes]


def _encode_integers(column: pd.Series) -> tuple[pd.Index, np.ndarray] | None:
    """Encode integer ids from a narrow range through a lookup table, which beats hashing."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind != "i" or not len(column):
        return None
    values = column.to_numpy()
    least, most = int(values.min()), int(values.max())
    if most - least > min(4 * len(values), 2**30):
        return None
    wide_enough = np.promote_types(values.dtype, np.int32)
    positions = np.subtract(values, least, dtype=wide_enough, out=np.empty(len(values), np.int32))
    distinct = _renumber(positions, most - least + 1) + least
    return compact(as_index(distinct.astype(values.dtype))), positions


@kernel()
def _renumber(positions: np.ndarray, length: int) -> np.ndarray:
    """Renumber `positions` in place without gaps, and return the distinct original numbers."""
    table = np.zeros(length, np.int32)
    for position in positions:
        table[np.uint32(position)] = 1
    distinct = np.flatnonzero(table)
    if len(distinct) < length:
        for new, old in enumerate(distinct):
            table[old] = new
        for at in range(len(positions)):
            positions[at] = table[np.uint32(positions[at])]
    return distinct


def _find(known: pd.Index, asked: pd.Index, role: str) -> np.ndarray:
    """Return the position of each id in `known`, or UNKNOWN.

    An id whose type no known id has is an error: "7" for 7 is a mistake, not a new user.
    """
    if isinstance(known, pd.RangeIndex) and asked.dtype.kind == "i" and not asked.hasnans:
        positions = np.asarray(asked, np.int64)
        unsigned = positions.view(np.uint64)  # so that a negative id is out of range too
        if unsigned.max(initial=0) < len(known):
            return positions
        return np.where(unsigned < len(known), positions, UNKNOWN)
    try:
        with _LOOKUP_LOCK:
            positions = known.get_indexer(asked)
    except TypeError as error:
        raise InputError(f"{role}s must be one id or a flat list of ids: {error}") from error
    unseen = asked[positions == UNKNOWN]
    if unseen.hasnans:
        raise InputError(f"one of the {role} ids is missing (None or NaN); fill it in or drop it")
    if len(unseen) and _kinds(unseen).keys() != {_kind(known[0])}:
        _require_kinds(_kinds(unseen), _kinds(known), role)
    return positions


def _require_kinds(given: dict[object, Any], known: dict[object, Any], role: str) -> None:
    for kind, example in given.items():
        is_whole_among_fractions = kind is Number and float in known
        if kind not in known and not is_whole_among_fractions:
            raise InputError(
                f"{role} {example!r} is of another type than the model's {role} ids, such as "
                f"{next(iter(known.values()))!r}; convert it to the type that was fitted"
            )


def compact(ids: pd.Index) -> pd.Index:
    """Store the ids 0, 1, 2... as a RangeIndex. `_find` relies on no other ids being one."""
    if _is_positional(ids):
        return pd.RangeIndex(len(ids))
    return pd.Index(ids.to_numpy()) if isinstance(ids, pd.RangeIndex) else ids


def _is_positional(ids: pd.Index) -> bool:
    return ids.dtype.kind in "iu" and ids.equals(pd.RangeIndex(len(ids)))


def _holds_tuples(ids: pd.Index) -> bool:
    return ids.dtype == object and any(isinstance(id_, tuple) for id_ in ids)


def _kinds(ids: pd.Index) -> dict[object, Any]:
    """Map each type of id to one example of it."""
    if ids.dtype.kind == "f":  # whole numbers and fractions are two kinds
        ids = ids[np.unique(ids % 1 == 0, return_index=True)[1]]
    elif ids.dtype != object:
        ids = ids[:1]
    return {_kind(id_): id_ for id_ in ids.tolist()}


def _kind(id_: Any) -> object:
    if isinstance(id_, tuple):
        return tuple(map(_kind, id_))
    if isinstance(id_, datetime.datetime):
        return "time", id_.tzinfo is None
    if isinstance(id_, bool | np.bool_):
        return bool
    if isinstance(id_, float | np.floating) and not float(id_).is_integer():
        return float
    return next((kind for kind in (Number, str) if isinstance(id_, kind)), type(id_))
