"""Rows that are not the model's own: new users to fold in, and held-out ratings to score."""

from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor import inputs
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.ids import UNKNOWN, Ids, require_positional
from cfdiag.factor.ratings import Lists, Ratings, Table
from cfdiag.threads import thread_count


def folded_in(fitted: Fitted, rows: Any, weights: Any, n_jobs: int | None) -> np.ndarray:
    """The solutions of `fitted.fold_in` for rows in any form."""
    fold_in = fitted.fold_in
    if not isinstance(rows, pd.DataFrame) and not inputs.is_sparse(rows):
        rows = inputs.real_array(rows, "rows")
        if rows.ndim == 1:
            rows, weights = rows[None], None if weights is None else [weights]
        fits = weights is None and rows.shape[1:] == fold_in.offsets.shape
        if fits and not np.isnan(rows[:1]).any():
            solutions = fold_in.solve_full(rows)
            if solutions is not None:
                return solutions
    ratings = _by_item(fitted.item_ids, rows, weights)
    if ratings.shape[0] == 1:  # a service's call, which setting up threads would slow
        return fold_in.solve_lists(ratings.as_lists())
    if isinstance(ratings, Table):
        return fold_in.solve_table(ratings, thread_count(n_jobs))
    return fold_in.solve_lists(ratings, thread_count(n_jobs))


def held_out(user_ids: Ids, item_ids: Ids, ratings: Any) -> Lists:
    """Ratings in the places of these ids. Unseen ids share one more row or column."""
    if not isinstance(ratings, pd.DataFrame):
        require_positional(user_ids, item_ids)
    users, items, given = inputs.read(ratings)
    if not given.count:
        raise InputError("there are no held-out ratings: the input is empty, or all of it is NaN")
    shape = len(user_ids) + 1, len(item_ids) + 1
    rows, columns = user_ids.find(users, "user"), item_ids.find(items, "item")
    return given.as_lists().renumbered(rows % shape[0], columns % shape[1], shape)


def _by_item(item_ids: Ids, rows: Any, weights: Any) -> Ratings:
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
