"""Carrying a fitted model over to more ratings, or to other ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor import ids
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.foldin import Folder
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import Side
from cfdiag.factor.ratings import Lists
from cfdiag.factor.settings import Settings
from cfdiag.factor.start import random_factors
from cfdiag.factor.training import Progress, Warm, train

_ROUNDS = 2  # of exact solves, so that new users and new items can learn from each other


def ingest(
    old: Fitted, new: Labelled, settings: Settings, threads: int, progress: Progress | None
) -> Fitted:
    """Add ratings. The rows they touch are solved exactly; a large batch also earns SGD epochs."""
    users, rows = ids.extended(old.data.users, new.users, "user")
    items, columns = ids.extended(old.data.items, new.items, "item")
    batch = new.ratings.as_lists().renumbered(rows, columns, (len(users), len(items)))
    data = Labelled(users, items, _merged(old.data.ratings.as_lists(), batch))
    touched = np.diff(batch.starts) > 0, np.bincount(batch.items, minlength=len(items)) > 0
    warm = warm_start(old, data, settings, threads, touched)
    epochs = round(settings.epochs * min(1, 2 * batch.count / data.ratings.count))
    brief = replace(settings, epochs=epochs, validation_fraction=0)
    fitted = train(data, brief, threads, warm, progress=progress)
    losses = np.append(old.losses, fitted.losses)
    return replace(fitted, losses=losses, validation_losses=old.validation_losses)


def warm_start(
    old: Fitted,
    data: Labelled,
    settings: Settings,
    threads: int,
    touched: tuple[np.ndarray, np.ndarray] | None = None,
) -> Warm:
    """The old factors under the ids of `data`, with new and touched rows solved exactly."""
    fitted_with = old.items.factors.shape[1], old.objective.biases
    if (settings.rank, settings.biases) != fitted_with:
        raise InputError(
            f"the model was fitted with rank={fitted_with[0]} and biases={fitted_with[1]}, and "
            "cannot go on with others; set them back, or fit afresh without warm_start"
        )
    users, stale_users = _carried(old.users, old.data.users, data.users, "user")
    items, stale_items = _carried(old.items, old.data.items, data.items, "item")
    # Factors that all start at zero would stay there.
    seeds = random_factors(
        stale_items.sum(), settings.rank, np.random.default_rng(settings.random_state)
    )
    items.factors[stale_items] = seeds * old.objective.scale**0.5
    if touched:
        stale_users, stale_items = stale_users | touched[0], stale_items | touched[1]
    if stale_users.any() or stale_items.any():
        lists = data.ratings.as_lists()
        by_user = lists.take(stale_users)
        by_item = lists.where(stale_items[lists.items]).transposed().take(stale_items)
        user_turn, item_turn = (
            (users, stale_users, by_user, items),
            (items, stale_items, by_item, users),
        )
        for own, stale, ratings, other in [user_turn, item_turn] * _ROUNDS + [user_turn]:
            folder = Folder(other, old.objective, old.regularization)
            own.factors[stale], own.biases[stale] = folder.side(
                folder.solve_lists(ratings, threads)
            )
    return Warm(users, items, old.objective.mean, old.regularization)


def _carried(side: Side, old: pd.Index, new: pd.Index, what: str) -> tuple[Side, np.ndarray]:
    places = ids.find(old, new, what)
    carried, unknown = Side(side.factors[places], side.biases[places]), places == ids.UNKNOWN
    carried.factors[unknown], carried.biases[unknown] = 0, 0
    return carried, unknown


def _merged(old: Lists, new: Lists) -> Lists:
    """Both sets of ratings, in the shape of `new`, whose ratings replace those of the same pair."""
    old_cells, new_cells = (part.users * np.int64(new.shape[1]) + part.items for part in (old, new))
    places = np.searchsorted(old_cells, new_cells)
    repeated = old_cells.take(places, mode="clip") == new_cells

    def merge(old_column: np.ndarray, new_column: np.ndarray) -> np.ndarray:
        column = old_column.copy()
        column[places[repeated]] = new_column[repeated]
        return np.insert(column, places[~repeated], new_column[~repeated])

    weights = None
    if old.weights is not None or new.weights is not None:
        weights = merge(
            *(
                np.ones_like(part.values) if part.weights is None else part.weights
                for part in (old, new)
            )
        )
    starts = (
        np.pad(old.starts, (0, new.shape[0] - old.shape[0]), "edge") + new.where(~repeated).starts
    )
    return Lists(
        new.shape, starts, merge(old.items, new.items), merge(old.values, new.values), weights
    )
