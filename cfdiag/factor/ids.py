"""Users' and items' own ids: numbering them, finding them again, and saving them."""

import datetime
import uuid
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.modelfile import State

UNKNOWN = -1


def as_index(ids: Any) -> pd.Index:
    """Ids as a flat index: a tuple is one id, not a level each."""
    if isinstance(ids, pd.MultiIndex):
        return ids.to_flat_index()
    if isinstance(getattr(ids, "dtype", None), pd.CategoricalDtype):
        ids = np.asarray(ids)
    return pd.Index(ids, tupleize_cols=False, copy=False).rename(None)


def number(column: pd.Series, what: str, sort: bool) -> tuple[pd.Index, np.ndarray]:
    """The distinct ids, sorted if asked and if they can be, and each row's place among them."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise InputError(
            f"{what} ids must be hashable, such as numbers or text: {error}"
        ) from error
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
    return _compact(index), places[codes]


def listed(known: pd.Index, ids: Any, what: str) -> pd.Index:
    """One id or several, as an index. A tuple is one id if `known` holds tuples."""
    if not pd.api.types.is_list_like(ids) or (isinstance(ids, tuple) and _holds_tuples(known)):
        ids = [ids[()] if isinstance(ids, np.ndarray) else ids]
    try:
        return as_index(ids)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(f"{what}s must be one id or a flat list of ids: {error}") from error


def find(known: pd.Index, ids: Any, what: str) -> np.ndarray:
    """The place of each id (or of a single one) in `known`, or UNKNOWN.

    An id of a type that no known id has is an error: "7" for 7 is a slip, not a new user.
    """
    asked = listed(known, ids, what)
    if isinstance(known, pd.RangeIndex) and asked.dtype.kind == "i" and not asked.hasnans:
        places = np.asarray(asked, np.int64)
        unsigned = places.view(np.uint64)  # so that a negative place is out of range too
        if unsigned.max(initial=0) < len(known):
            return places
        return np.where(unsigned < len(known), places, UNKNOWN)
    try:
        places = known.get_indexer(asked)
    except TypeError as error:
        raise InputError(f"{what}s must be one id or a flat list of ids: {error}") from error
    strangers = asked[places == UNKNOWN]
    if strangers.hasnans:
        raise InputError(f"one of the {what} ids is missing (None or NaN); fill it in or drop it")
    if len(strangers) and _kinds(strangers).keys() != {_kind(known[0])}:
        known_kinds = _kinds(known)
        for kind, example in _kinds(strangers).items():
            if kind not in known_kinds:
                raise InputError(
                    f"{what} {example!r} is of another type than the model's {what} ids, such as "
                    f"{known[:1].tolist()[0]!r}; convert it to the type that was fitted"
                )
    return places


def extended(known: pd.Index, ids: pd.Index, what: str) -> tuple[pd.Index, np.ndarray]:
    """`known` followed by the new ones among some distinct ids, and where those ids now are."""
    places = find(known, ids, what).astype(np.int32)
    new = places == UNKNOWN
    places[new] = np.arange(len(known), len(known) + new.sum())
    joined = known.append(ids[new]) if new.any() else known
    return _compact(joined), places


def _compact(ids: pd.Index) -> pd.Index:
    """Ids 0, 1, 2... as a RangeIndex, which no other ids may be: it is searched by position."""
    if is_positional(ids):
        return pd.RangeIndex(len(ids))
    return pd.Index(ids.to_numpy()) if isinstance(ids, pd.RangeIndex) else ids


def is_positional(ids: pd.Index) -> bool:
    return ids.dtype.kind in "iu" and ids.equals(pd.RangeIndex(len(ids)))


def _holds_tuples(ids: pd.Index) -> bool:
    return ids.dtype == object and any(isinstance(one, tuple) for one in ids)


def _kinds(ids: pd.Index) -> dict[object, Any]:
    """An example of each kind of id."""
    return {_kind(one): one for one in (ids if ids.dtype == object else ids[:1]).tolist()}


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


# How ids that JSON lacks are written as text, and read back. A datetime is a date too, so it leads.
_SPELLINGS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "time": (datetime.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def ids_state(ids: pd.Index) -> State:
    if isinstance(ids, pd.RangeIndex):
        return {"count": len(ids)}
    if ids.dtype.kind in "iuf":
        return {"numbers": ids.to_numpy()}
    state = {"values": [_spell(one) for one in ids.tolist()]}
    if isinstance(ids, pd.DatetimeIndex):
        # A zone that has no name keeps its instants, in UTC.
        zone = None if ids.tz is None else getattr(ids.tz, "key", getattr(ids.tz, "zone", "UTC"))
        return {**state, "unit": ids.unit, "zone": zone}
    return state


def ids_from_state(state: State) -> pd.Index:
    if "count" in state:
        return pd.RangeIndex(state["count"])
    ids = as_index(state["numbers"] if "numbers" in state else list(map(_read, state["values"])))
    if "unit" in state:
        times = pd.to_datetime(ids, utc=state["zone"] is not None).as_unit(state["unit"])
        ids = times if state["zone"] is None else times.tz_convert(state["zone"])
    if not ids.is_unique:
        raise InputError("an id appears twice")
    return ids


def _spell(one: Any) -> Any:
    if isinstance(one, np.datetime64):
        one = pd.Timestamp(one)
    elif isinstance(one, np.generic):
        one = one.item()
    if isinstance(one, tuple):
        return [_spell(part) for part in one]
    if one is None or isinstance(one, str | int | float):
        return one
    for name, (kind, write, _) in _SPELLINGS.items():
        if isinstance(one, kind):
            return {name: write(one)}
    raise InputError(
        f"the id {one!r} is a {type(one).__name__}, which cannot be saved; use numbers, text, "
        "bytes, dates, times, UUIDs or tuples of them"
    )


def _read(spelling: Any) -> Any:
    if isinstance(spelling, list):
        return tuple(map(_read, spelling))
    if isinstance(spelling, dict):
        [(name, text)] = spelling.items()
        return _SPELLINGS[name][2](text)
    return spelling
