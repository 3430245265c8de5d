"""Everything that a fit learns, and its saved form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor import ids, inputs
from cfdiag.factor.foldin import Folder
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.ratings import Lists, Ratings, Table
from cfdiag.modelfile import State, checked


@dataclass(frozen=True)
class Fitted:
    """In the ratings' own units. The ratings stay, for `recommend` and `partial_fit`."""

    data: inputs.Labelled
    users: Side
    items: Side
    objective: Objective
    regularization: float
    losses: np.ndarray
    validation_losses: np.ndarray

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.items, self.objective, self.regularization)

    def state(self) -> State:
        ratings = self.data.ratings
        stored = {"values": ratings.values, "weights": ratings.weights}
        if isinstance(ratings, Lists):
            stored |= {"starts": ratings.starts, "items": ratings.items}
        return {
            "users": {"ids": ids.ids_state(self.data.users), **self.users._asdict()},
            "items": {"ids": ids.ids_state(self.data.items), **self.items._asdict()},
            "ratings": stored,
            "objective": self.objective._asdict(),
            "regularization": self.regularization,
            "losses": self.losses,
            "validation_losses": self.validation_losses,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        user_ids, users = _side(state["users"], None)
        item_ids, items = _side(state["items"], users.factors.shape[1])
        ratings = _ratings(state["ratings"], (len(user_ids), len(item_ids)))
        saved = state["objective"]
        numbers = [saved["mean"], saved["scale"], saved["mean_weight"], state["regularization"]]
        mean, scale, weight, regularization = checked(np.array(numbers, float), float, 4).tolist()
        if min(scale, weight, users.factors.size, items.factors.size) <= 0 or regularization < 0:
            raise InputError("a size, scale or penalty is out of range")
        return cls(
            inputs.Labelled(user_ids, item_ids, ratings),
            users,
            items,
            Objective(mean, scale, weight, bool(saved["biases"])),
            regularization,
            checked(state["losses"], np.float64, None),
            checked(state["validation_losses"], np.float64, None),
        )


def _side(state: State, rank: int | None) -> tuple[pd.Index, Side]:
    index = ids.ids_from_state(state["ids"])
    factors = checked(state["factors"], np.float32, len(index), rank)
    return index, Side(factors, checked(state["biases"], np.float32, len(index)))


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
    if not lists.is_sound:
        raise InputError("its ratings lie outside its users and items")
    return lists
