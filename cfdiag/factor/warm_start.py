"""Carrying a fitted model over to other ratings, as the start of their fit."""

import numpy as np
import pandas as pd

from cfdiag.factor.fitted import Fitted
from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.ids import UNKNOWN, Ids
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import Side
from cfdiag.factor.settings import Settings
from cfdiag.factor.start import random_factors
from cfdiag.factor.training import Warm

_ROUNDS = 2  # of exact solves, so that new users and new items can learn from each other


def warm_start(old: Fitted, data: Labelled, settings: Settings, threads: int) -> Warm:
    """The old factors under the ids of `data`, with new rows solved exactly."""
    old.require_shape(settings.rank, settings.biases)
    stretch = old.item_shares**0.25  # gives both sides the same penalty again
    users, new_users = _carried(old.users.scaled(1, 1 / stretch), old.user_ids, data.users, "user")
    items, new_items = _carried(old.items.scaled(1, stretch), old.item_ids, data.items, "item")
    # Factors that all start at zero would stay there.
    rng = np.random.default_rng(settings.random_state)
    seeds = random_factors(new_items.sum(), settings.rank, rng)
    items.factors[new_items] = seeds * old.objective.scale**0.5
    if new_users.any() or new_items.any():
        lists = data.ratings.as_lists()
        by_item = lists.where(new_items[lists.items]).transposed().take(new_items)
        user_turn = users, new_users, lists.take(new_users), items
        item_turn = items, new_items, by_item, users
        for own, new, ratings, other in [user_turn, item_turn] * _ROUNDS + [user_turn]:
            design = Side(other.factors / stretch, other.biases)
            fold_in = FoldIn(design, old.objective, old.regularization)
            factors, own.biases[new] = fold_in.side(fold_in.solve_lists(ratings, threads))
            own.factors[new] = factors / stretch
    return Warm(users, items, old.objective.mean, old.regularization)


def _carried(side: Side, old: Ids, new: pd.Index, what: str) -> tuple[Side, np.ndarray]:
    places = old.find(new, what)
    carried, unknown = Side(side.factors[places], side.biases[places]), places == UNKNOWN
    carried.factors[unknown], carried.biases[unknown] = 0, 0
    return carried, unknown
