"""Users' and items' own ids, as a model file holds them."""

import datetime
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor.ids import as_index
from cfdiag.modelfile import State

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
