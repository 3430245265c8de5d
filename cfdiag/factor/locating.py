"""Translates ratings from the caller's ids to the rows and columns of a fitted model."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor import inputs
from cfdiag.factor.growing_lists import Batch
from cfdiag.factor.ids import UNKNOWN, Ids, require_positional
from cfdiag.factor.ratings import Lists, Ratings
from cfdiag.frames import as_pandas


class NewRatings(NamedTuple):
    """Ratings by position, and the ids of new users and items, whose rows follow the old ones."""

    batch: Batch
    new_users: list[Any]
    new_items: list[Any]


def locate_new(user_ids: Ids, item_ids: Ids, ratings: Any, weights: Any) -> NewRatings:
    """Locate ratings that are to be added to a model, without changing its ids yet."""
    if inputs.is_pivot(ratings):
        users, items, table = inputs.read(ratings, weights)
        rows, new_users = user_ids.assign_positions(users.tolist(), "user")
        columns, new_items = item_ids.assign_positions(items.tolist(), "item")
        batch = Batch.of(table.as_lists())
        batch = batch._replace(users=rows[batch.users], items=columns[batch.items])
        return NewRatings(batch, new_users, new_items)
    if isinstance(ratings, pd.DataFrame):
        values, weights = inputs.read_numbers(ratings, weights)
        rows, new_users = user_ids.assign_positions(ratings["user"].tolist(), "user")
        columns, new_items = item_ids.assign_positions(ratings["item"].tolist(), "item")
        weights = np.ones(len(values), np.float32) if weights is None else weights
        return NewRatings(Batch(rows, columns, values, weights), new_users, new_items)
    require_positional(user_ids, item_ids)
    matrix = inputs.read(ratings, weights, keep_last=True).ratings
    new_users = list(range(len(user_ids), matrix.shape[0]))
    new_items = list(range(len(item_ids), matrix.shape[1]))
    return NewRatings(Batch.of(matrix.as_lists()), new_users, new_items)


def held_out(user_ids: Ids, item_ids: Ids, ratings: Any, weights: Any = None) -> Lists:
    """Locate ratings that are to be scored. Unseen ids share one extra row or column."""
    if not isinstance(ratings, pd.DataFrame):
        require_positional(user_ids, item_ids)
    users, items, given = inputs.read(as_pandas(ratings), weights)
    if not given.as_lists().without_zero_weights().count:
        raise InputError("there are no held-out ratings: the input is empty, or all of it is NaN")
    shape = len(user_ids) + 1, len(item_ids) + 1
    rows, columns = user_ids.find(users, "user"), item_ids.find(items, "item")
    return given.as_lists().renumbered(rows % shape[0], columns % shape[1], shape)


def rows_to_fold_in(item_ids: Ids, rows: Any, weights: Any) -> Ratings:
    """Arrange new users' ratings with one column for each of the model's items."""
    if isinstance(rows, pd.DataFrame):
        users, items, ratings = inputs.read(rows, weights, sort_users=False)
        columns, lists = item_ids.find(items, "item"), ratings.as_lists()
        known = lists.where(columns[lists.items] != UNKNOWN)
        return known.renumbered(np.arange(len(users)), columns, (len(users), len(item_ids)))
    ratings = inputs.read_matrix(rows, weights)
    if ratings.shape[1] != len(item_ids):
        raise InputError(
            f"rows have {ratings.shape[1]} columns, and the model has {len(item_ids)} "
            "items; give one column for each of items_, in that order"
        )
    return ratings
