"""The estimator. It checks what users pass, and leaves the numerics to its neighbours."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag import modelfile
from cfdiag.errors import InputError, whole
from cfdiag.estimator import Estimator
from cfdiag.factor import ids, inputs, scoring, updating
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.ratings import Lists, Ratings, Table
from cfdiag.factor.settings import Settings
from cfdiag.factor.training import Progress, train
from cfdiag.threads import serial_blas, thread_count


class Factorization(Estimator):
    """Predicts a rating as `global_mean_ + user bias + item bias + user factors · item factors`.

    Ratings are a scipy.sparse matrix (a stored zero is a rating), an array (NaN is missing), or a
    DataFrame with the columns user, item and rating. SGD lowers their weighted squared error, plus
    a ridge penalty of `regularization_ * scale_ * n` on the factors of a row with n ratings.

    Args:
        rank: Factors for each user and item.
        epochs: The most passes over the ratings. 0 gives the start.
        regularization: λ, the same for any unit of the ratings. A component is dropped if its root
            mean square in a cell is below `λ * scale_`. "auto" follows the noise in the ratings.
        biases: Whether to fit the global mean and the biases. Without them, all are zero.
        init: "spectral" (an SVD), "random" (small factors), or "auto": spectral for batches.
        solver: "tiles" (a rating at a time), "batches" (mini-batches as matrix products), or
            "auto": batches for a small matrix, or when a quarter of the cells or more are rated.
        tolerance: Stop once two epochs change the loss by less than this share.
        validation_fraction: Hold out this share of the ratings, and keep the best epoch on them.
        patience: Stop after this many epochs without a better held-out error.
        warm_start: Let `fit` start from the last fit's factors.
        n_jobs: Threads, or -1 for every core. It changes no bit of the result.
        random_state: The seed, or None for a fresh one.
    """

    def __init__(
        self,
        rank: int = 32,
        epochs: int = 20,
        regularization: float | str = "auto",
        *,
        biases: bool = True,
        init: str = "auto",
        solver: str = "auto",
        tolerance: float = 1e-4,
        validation_fraction: float = 0.0,
        patience: int = 3,
        warm_start: bool = False,
        n_jobs: int | None = 1,
        random_state: int | None = 0,
    ) -> None:
        self.rank = rank
        self.epochs = epochs
        self.regularization = regularization
        self.biases = biases
        self.init = init
        self.solver = solver
        self.tolerance = tolerance
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        ratings: Any,
        y: None = None,
        *,
        weights: Any = None,
        validation: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn the factors. If this fails or is interrupted, the model stays as it was.

        `weights` has the shape of an array of ratings; for a sparse matrix it is a matrix with the
        same cells or an array like its `data`; for a DataFrame, an array or a column's name.
        `validation` is held-out ratings to stop early on. `progress` is called with each `Epoch`.
        """
        if y is not None:
            raise InputError("fit takes the ratings alone; pass weights by name, as weights=...")
        settings = Settings(**self.get_params())
        data = inputs.read(ratings, weights)
        held_out = None if validation is None else _held_out(data, validation)
        with self._threads() as threads:
            warm = None
            if self.warm_start and self.__sklearn_is_fitted__():
                warm = updating.warm_start(self._fitted, data, settings, threads)
            return self._adopt(train(data, settings, threads, warm, held_out, progress))

    def partial_fit(
        self, ratings: Any, y: None = None, *, weights: Any = None, progress: Progress | None = None
    ) -> Self:
        """Take in new users, items and ratings. A pair that is rated again keeps its new rating.

        Row 7 of a matrix is user 7, so new users come as further rows, or in a DataFrame.
        """
        if y is not None or not self.__sklearn_is_fitted__():
            return self.fit(ratings, y, weights=weights, progress=progress)
        settings = Settings(**self.get_params())
        _require_same_ids(self._fitted.data, ratings)
        new = inputs.read(ratings, weights)
        if not new.ratings.count:
            return self
        with self._threads() as threads:
            return self._adopt(updating.ingest(self._fitted, new, settings, threads, progress))

    def predict(self, users: Any, items: Any) -> np.ndarray:
        """The rating of each pair. A single user, or item, goes with all of the others.

        An unseen id falls back to the biases. An id of another type than those fitted is an error.
        """
        fitted = self._model()
        rows, columns = ids.find(self.users_, users, "user"), ids.find(self.items_, items, "item")
        if len(rows) != len(columns) and 1 not in (len(rows), len(columns)):
            raise InputError(f"{len(rows)} users and {len(columns)} items; give one of each a pair")
        rows, columns = np.broadcast_arrays(rows, columns)
        threads = thread_count(self.n_jobs)
        return scoring.predict_pairs(
            fitted.users, fitted.items, self.global_mean_, rows, columns, threads
        )

    def score(self, ratings: Any, y: None = None) -> float:
        """Minus the root-mean-square error on some ratings, so that higher is better."""
        fitted = self._model()
        held_out = _held_out(fitted.data, ratings)
        return -scoring.root_mean_square_error(
            fitted.users, fitted.items, self.global_mean_, held_out
        )

    def recommend(self, users: Any, n: int = 10, *, exclude_rated: bool = True) -> pd.DataFrame:
        """Each user's `n` best items, best first: user, item, rating.

        An unseen user gets the items with the highest biases.
        """
        fitted = self._model()
        asked = ids.listed(self.users_, users, "user")
        rows = ids.find(self.users_, asked, "user")

        def scores_of(span: slice) -> np.ndarray:
            known = rows[span] != ids.UNKNOWN
            scores = (self.user_factors_[rows[span]] * known[:, None]) @ self.item_factors_.T
            scores += self.item_biases_
            if exclude_rated:
                rated = fitted.data.ratings.take(rows[span][known]).as_lists()
                scores[np.flatnonzero(known)[rated.users], rated.items] = -np.inf
            return scores

        with self._threads() as threads:
            shape = len(rows), len(self.items_)
            which, columns, scores = scoring.best_columns(
                scores_of, shape, whole("n", n, 1), threads
            )
        scores += np.where(rows == ids.UNKNOWN, 0, self.user_biases_[rows])[which]
        ratings = scores + self.global_mean_
        return pd.DataFrame({"user": asked[which], "item": self.items_[columns], "rating": ratings})

    def similar_users(self, users: Any, n: int = 10) -> pd.DataFrame:
        """The `n` users nearest to each, by the cosine of factors: user, similar, similarity."""
        return self._similar(self._model().users.factors, self.users_, users, n, "user")

    def similar_items(self, items: Any, n: int = 10) -> pd.DataFrame:
        """The `n` items nearest to each, by the cosine of factors: item, similar, similarity."""
        return self._similar(self._model().items.factors, self.items_, items, n, "item")

    def fold_in(self, rows: Any, *, weights: Any = None) -> np.ndarray:
        """The factors of new users, (rows, rank), by exact ridge. The model is unchanged.

        A matrix has one column for each of `items_`. A DataFrame gives a row for each of its users,
        in the order in which they first appear; ratings of unseen items are left out.
        """
        return np.ascontiguousarray(self._solve(rows, weights)[:, : self._fitted.folder.rank])

    def complete(self, rows: Any, *, weights: Any = None) -> np.ndarray:
        """The predicted ratings of new users, (rows, items), in the order of `items_`.

        `rows` is as for `fold_in`. Cells that were given are predicted too.
        """
        solutions, folder = self._solve(rows, weights), self._fitted.folder
        return solutions @ folder.design.T + folder.offsets

    def state(self) -> modelfile.State:
        """The settings and the fit, as `modelfile` stores them."""
        return {"settings": vars(Settings(**self.get_params())), **self._model().state()}

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        """The model that gave this `state`, once it is found to be consistent."""
        model = cls(**state["settings"])
        Settings(**model.get_params())
        return model._adopt(Fitted.from_state(state))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its ratings, for `cfdiag.load`."""
        modelfile.write(path, "Factorization", self.state())

    def _adopt(self, fitted: Fitted) -> Self:
        self._fitted = fitted
        self.users_, self.items_ = fitted.data.users, fitted.data.items
        self.user_factors_, self.user_biases_ = fitted.users
        self.item_factors_, self.item_biases_ = fitted.items
        self.global_mean_, self.scale_ = fitted.objective.mean, fitted.objective.scale
        self.regularization_ = fitted.regularization
        self.loss_history_, self.validation_history_ = fitted.losses, fitted.validation_losses
        return self

    def _model(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            self._require_fitted()
        return self._fitted

    @contextmanager
    def _threads(self) -> Iterator[int]:
        with serial_blas():
            yield thread_count(self.n_jobs)

    def _similar(
        self, factors: np.ndarray, known: pd.Index, given: Any, n: int, what: str
    ) -> pd.DataFrame:
        asked = ids.listed(known, given, what)
        places = ids.find(known, asked, what)
        if (places == ids.UNKNOWN).any():
            stranger = asked[places == ids.UNKNOWN].tolist()[0]
            raise InputError(f"{what} {stranger!r} is not in the model; add it with partial_fit")
        with self._threads() as threads:
            scores_of, shape = scoring.cosines(factors, places), (len(places), len(known))
            which, others, scores = scoring.best_columns(
                scores_of, shape, whole("n", n, 1), threads
            )
        return pd.DataFrame({what: asked[which], "similar": known[others], "similarity": scores})

    def _solve(self, rows: Any, weights: Any) -> np.ndarray:
        folder = self._model().folder
        if not isinstance(rows, pd.DataFrame) and not inputs.is_sparse(rows):
            rows = inputs.real_array(rows, "rows")
            if rows.ndim == 1:
                rows, weights = rows[None], None if weights is None else [weights]
            fits = weights is None and rows.shape[1:] == folder.offsets.shape
            if fits and not np.isnan(rows[:1]).any():
                solutions = folder.solve_full(rows)
                if solutions is not None:
                    return solutions
        ratings = self._by_item(rows, weights)
        if ratings.shape[0] == 1:  # a service's call, which setting up threads would slow
            return folder.solve_lists(ratings.as_lists())
        threads = thread_count(self.n_jobs)
        if isinstance(ratings, Table):
            return folder.solve_table(ratings, threads)
        return folder.solve_lists(ratings, threads)

    def _by_item(self, rows: Any, weights: Any) -> Ratings:
        """New users' ratings, with a column for each of `items_`."""
        if isinstance(rows, pd.DataFrame):
            users, items, ratings = inputs.read(rows, weights, sort_users=False)
            columns, lists = ids.find(self.items_, items, "item"), ratings.as_lists()
            known = lists.where(columns[lists.items] != ids.UNKNOWN)
            return known.renumbered(np.arange(len(users)), columns, (len(users), len(self.items_)))
        ratings = inputs.read_matrix(rows, weights)
        if ratings.shape[1] != len(self.items_):
            raise InputError(
                f"rows have {ratings.shape[1]} columns, and the model has {len(self.items_)} "
                "items; give one column for each of items_, in that order"
            )
        return ratings


def _require_same_ids(data: inputs.Labelled, ratings: Any) -> None:
    positional = ids.is_positional(data.users) and ids.is_positional(data.items)
    if not positional and not isinstance(ratings, pd.DataFrame):
        raise InputError(
            "the model has ids of its own, which a matrix lacks; "
            "give a DataFrame with the columns user, item and rating"
        )


def _held_out(data: inputs.Labelled, ratings: Any) -> Lists:
    """Ratings in the places of `data`. Unseen ids share one more row or column."""
    _require_same_ids(data, ratings)
    users, items, given = inputs.read(ratings)
    if not given.count:
        raise InputError("there are no held-out ratings: the input is empty, or all of it is NaN")
    shape = len(data.users) + 1, len(data.items) + 1
    rows, columns = ids.find(data.users, users, "user"), ids.find(data.items, items, "item")
    return given.as_lists().renumbered(rows % shape[0], columns % shape[1], shape)
