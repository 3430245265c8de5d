"""Splits ratings, rather than users, into folds for cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError, whole
from cfdiag.factor import ids, inputs
from cfdiag.factor.settings import Seed, drawn_seed
from cfdiag.frames import as_pandas


def as_frame(ratings: Any) -> pd.DataFrame:
    """List the ratings of an array, a sparse matrix or a pivot table as user, item and rating."""
    users, items, given = inputs.read(as_pandas(ratings))
    lists = given.as_lists()
    columns = users[lists.users], items[lists.items], lists.values
    return pd.DataFrame(dict(zip(inputs.COLUMNS, columns, strict=True)))


@dataclass(frozen=True)
class RatingFolds:
    """A splitter for scikit-learn's `cv=` that deals each user's ratings evenly to the folds.

    Every user with two ratings or more is in every training part, however the rows are sorted.
    """

    n_splits: int = 5
    random_state: Seed = 0

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return whole("n_splits", self.n_splits, 2)

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the rows to fit and the rows to score, for each fold."""
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame) and (y is None or inputs.is_sparse(X)):
            raise InputError(
                "a matrix's rows are users, not ratings; split cfdiag.factor.as_frame(matrix)"
            )
        _, users = ids.encode(inputs.pairs(X)[0], "user", sort=False)
        count = whole("n_splits", self.n_splits, 2, max(len(users), 2))
        rng = np.random.default_rng(drawn_seed(self.random_state, advance=True))
        folds = np.empty(len(users), int)
        folds[np.lexsort((rng.random(len(users)), users))] = np.arange(len(users)) % count
        for fold in range(count):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
