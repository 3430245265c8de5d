"""Converts user and item ids to and from the form that a model file holds."""

import datetime
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor.ids import as_index
from cfdiag.modelfile import State

# These types are stored as text, since JSON lacks them. A datetime is also a date, so it is first.
_TEXT_FORMS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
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
    state = {"values": [_to_json(id_) for id_ in ids.tolist()]}
    if isinstance(ids, pd.DatetimeIndex):
        # Times in an unnamed time zone are stored in UTC.
        zone = None if ids.tz is None else getattr(ids.tz, "key", getattr(ids.tz, "zone", "UTC"))
        return {**state, "unit": ids.unit, "zone": zone}
    return state


def ids_from_state(state: State) -> pd.Index:
    if "count" in state:
        return pd.RangeIndex(state["count"])
    ids = as_index(
        state["numbers"] if "numbers" in state else list(map(_from_json, state["values"]))
    )
    if "unit" in state:
        times = pd.to_datetime(ids, utc=state["zone"] is not None).as_unit(state["unit"])
        ids = times if state["zone"] is None else times.tz_convert(state["zone"])
    if not ids.is_unique:
        raise InputError("an id appears twice")
    return ids


def _to_json(id_: Any) -> Any:
    if isinstance(id_, np.datetime64):
        id_ = pd.Timestamp(id_)
    elif isinstance(id_, np.generic):
        id_ = id_.item()
    if isinstance(id_, tuple):
        return [_to_json(part) for part in id_]
    if id_ is None or isinstance(id_, str | int | float):
        return id_
    for name, (kind, write, _) in _TEXT_FORMS.items():
        if isinstance(id_, kind):
            return {name: write(id_)}
    raise InputError(
        f"the id {id_!r} is a {type(id_).__name__}, which cannot be saved; use numbers, text, "
        "bytes, dates, times, UUIDs or tuples of them"
    )


def _from_json(saved: Any) -> Any:
    if isinstance(saved, list):
        return tuple(map(_from_json, saved))
    if isinstance(saved, dict):
        [(name, text)] = saved.items()
        return _TEXT_FORMS[name][2](text)
    return saved
