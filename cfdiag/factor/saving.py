"""Converts a fit to and from its saved state. Keys that older formats lack get a default."""

import datetime
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError, whole
from cfdiag.factor.affinity import Affinity
from cfdiag.factor.fitted import Changes, Fitted
from cfdiag.factor.growing_lists import GrowingLists
from cfdiag.factor.ids import Ids, as_index
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.posterior import Posterior, SidePosterior
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Lists, Ratings, Table
from cfdiag.modelfile import State, checked

# These types are stored as text, since JSON lacks them. A datetime is also a date, so it is first.
_TEXT_FORMS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "time": (datetime.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def state_of(fitted: Fitted) -> State:
    fitted = fitted.detached()
    ratings, posterior = fitted.ratings, fitted.posterior
    assert not isinstance(ratings, GrowingLists)
    stored = {"values": ratings.values, "weights": ratings.weights}
    if isinstance(ratings, Lists):
        stored |= {"starts": ratings.starts, "items": ratings.items}
    return {
        "users": {"ids": _ids_state(fitted.user_ids.index), **fitted.users._asdict()},
        "items": {"ids": _ids_state(fitted.item_ids.index), **fitted.items._asdict()},
        "ratings": stored,
        "objective": fitted.objective._asdict(),
        "regularization": fitted.regularization,
        "item_shares": fitted.item_shares,
        "losses": fitted.losses,
        "validation_losses": fitted.validation_losses,
        "span": fitted.known_range and list(fitted.known_range),
        "changes": fitted.changes and fitted.changes._asdict(),
        "affinity": fitted.affinity and fitted.affinity._asdict(),
        "posterior": posterior
        and {
            "users": posterior.users._asdict(),
            "items": posterior.items._asdict(),
            "noise": posterior.noise,
        },
    }


def fitted_from(state: State) -> Fitted:
    """Check a saved state for consistency, and rebuild the fit from it."""
    user_ids, users = _side(state["users"], None)
    rank = users.factors.shape[1]
    item_ids, items = _side(state["items"], rank)
    shape, saved = (len(user_ids), len(item_ids)), state["objective"]
    mean, scale, weight = _numbers(saved["mean"], saved["scale"], saved["mean_weight"])
    counts = saved.get("typical_item", 0), saved.get("least_user", 0)
    regularization, typical, least = _numbers(state["regularization"], *counts)
    shares = checked(state.get("item_shares", np.ones(rank, np.float32)), np.float32, rank)
    if min(scale, weight, rank, *shape, *shares) <= 0 or min(regularization, typical, least) < 0:
        raise InputError("a size, scale or penalty is out of range")
    ratings = _ratings(state["ratings"], shape)
    if not ratings.count or (ratings.weights is not None and ratings.weights.min() < 0):
        raise InputError("it has no ratings, or a weight below zero")
    return Fitted(
        user_ids,
        item_ids,
        ratings,
        users,
        items,
        Objective(mean, scale, weight, bool(saved["biases"]), typical, least),
        regularization,
        shares,
        checked(state["losses"], np.float64, None),
        checked(state["validation_losses"], np.float64, None),
        _posterior(state["posterior"], shape, rank) if state.get("posterior") else None,
        _rating_range(state["span"]) if state.get("span") else None,
        _changes(state["changes"], shape) if state.get("changes") else None,
        _affinity(state["affinity"], shape[1]) if state.get("affinity") else None,
    )


def _numbers(*values: Any) -> list[float]:
    return checked(np.array(values, float), float, len(values)).tolist()


def _side(state: State, rank: int | None) -> tuple[Ids, Side]:
    index = _ids_from_state(state["ids"])
    factors = checked(state["factors"], np.float32, len(index), rank)
    return Ids(index), Side(factors, checked(state["biases"], np.float32, len(index)))


def _ratings(state: State, shape: tuple[int, int]) -> Ratings:
    def weights(values: np.ndarray) -> Any:
        given = state["weights"]
        return None if given is None else checked(given, np.float32, *values.shape)

    if "starts" not in state:
        values = checked(state["values"], np.float32, *shape, missing=True)
        return Table(values, weights(values))
    values = checked(state["values"], np.float32, None)
    starts = checked(state["starts"], np.int64, None)
    items = checked(state["items"], np.int32, len(values))
    lists = Lists(shape, starts, items, values, weights(values))
    if not lists.is_valid:
        raise InputError("its ratings lie outside its users and items")
    return lists


def _rating_range(ends: list[float]) -> RatingRange:
    rating_range = RatingRange(*_numbers(*ends))
    if rating_range.lowest > rating_range.highest:
        raise InputError("its lowest rating is above its highest")
    return rating_range


def _changes(state: State, shape: tuple[int, int]) -> Changes:
    users = checked(state["users"], np.int32, shape[0], 2)
    items = checked(state["items"], np.int32, shape[1], 2)
    if min(users.min(), items.min()) < 0:
        raise InputError("a count of changes is below zero")
    return Changes(
        whole("the count of changes", state["total"], 0), _numbers(state["excess"])[0], users, items
    )


def _affinity(state: State, items: int) -> Affinity:
    inward = checked(state["inward"], np.float32, None, None)
    if not 0 < len(inward) <= items:
        raise InputError("its affinities do not fit its items")
    return Affinity(inward, checked(state["outward"], np.float32, *inward.shape))


def _posterior(state: State, shape: tuple[int, int], rank: int) -> Posterior:
    sampled = len(state["users"]["noises"]), len(state["items"]["noises"])

    def side_posterior(saved: State, rows: int, partners: int) -> SidePosterior:
        size = rank + 1
        shapes = (rows, size), (rows,), (size,), (partners, size), (size,), (size,)
        arrays = zip(SidePosterior._fields, shapes, strict=True)
        return SidePosterior(*(checked(saved[name], np.float32, *sizes) for name, sizes in arrays))

    users, items = (
        side_posterior(state["users"], *sampled),
        side_posterior(state["items"], *sampled[::-1]),
    )
    [noise] = _numbers(state["noise"])
    fits = all(0 < count <= rows for count, rows in zip(sampled, shape, strict=True))
    if not fits or min(noise, users.noises.min(), items.noises.min()) <= 0:
        raise InputError("its posterior does not fit its users and items")
    return Posterior(users, items, noise)


def _ids_state(ids: pd.Index) -> State:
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


def _ids_from_state(state: State) -> pd.Index:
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
