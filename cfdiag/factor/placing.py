"""Ratings in any form, put in the rows and columns that a model's ids have."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor import inputs
from cfdiag.factor.growing import Batch
from cfdiag.factor.ids import UNKNOWN, Ids, require_positional
from cfdiag.factor.ratings import Lists, Ratings
from cfdiag.frames import as_pandas


class Arrival(NamedTuple):
    """Ratings by place, and the new users and items that take the places after the old."""

    batch: Batch
    new_users: list[Any]
    new_items: list[Any]


def arrival(user_ids: Ids, item_ids: Ids, ratings: Any, weights: Any) -> Arrival:
    """Ratings to add to a model. Its ids are not changed yet."""
    if inputs.is_pivot(ratings):
        users, items, table = inputs.read(ratings, weights)
        rows, new_users = user_ids.placed(users.tolist(), "user")
        columns, new_items = item_ids.placed(items.tolist(), "item")
        batch = Batch.of(table.as_lists())
        batch = batch._replace(users=rows[batch.users], items=columns[batch.items])
        return Arrival(batch, new_users, new_items)
    if isinstance(ratings, pd.DataFrame):
        values, weights = inputs.read_numbers(ratings, weights)
        rows, new_users = user_ids.placed(ratings["user"].tolist(), "user")
        columns, new_items = item_ids.placed(ratings["item"].tolist(), "item")
        weights = np.ones(len(values), np.float32) if weights is None else weights
        return Arrival(Batch(rows, columns, values, weights), new_users, new_items)
    require_positional(user_ids, item_ids)
    matrix = inputs.read(ratings, weights, keep_last=True).ratings
    new_users = list(range(len(user_ids), matrix.shape[0]))
    new_items = list(range(len(item_ids), matrix.shape[1]))
    return Arrival(Batch.of(matrix.as_lists()), new_users, new_items)


def held_out(user_ids: Ids, item_ids: Ids, ratings: Any, weights: Any = None) -> Lists:
    """Ratings in the places of these ids. Unseen ids share one more row or column."""
    if not isinstance(ratings, pd.DataFrame):
        require_positional(user_ids, item_ids)
    users, items, given = inputs.read(as_pandas(ratings), weights)
    if not given.as_lists().heard().count:
        raise InputError("there are no held-out ratings: the input is empty, or all of it is NaN")
    shape = len(user_ids) + 1, len(item_ids) + 1
    rows, columns = user_ids.find(users, "user"), item_ids.find(items, "item")
    return given.as_lists().renumbered(rows % shape[0], columns % shape[1], shape)


def rows_to_fold_in(item_ids: Ids, rows: Any, weights: Any) -> Ratings:
    """New users' ratings, with a column for each item."""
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
