"""Defines the `Factorization` estimator, which checks its arguments and delegates the numerics."""

import os
import threading
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag import modelfile
from cfdiag.errors import InputError, choice, whole
from cfdiag.estimator import Estimator
from cfdiag.factor import inputs, locating, misuse, prediction, ranking, saving
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.settings import Seed, Settings, drawn_seed
from cfdiag.factor.training import Progress, train
from cfdiag.factor.updating import Update, Updater
from cfdiag.frames import as_pandas
from cfdiag.threads import thread_count


def _fitted_attribute(path: str) -> Any:
    """Make a property that reads from the fit on demand, so that updates need not build it."""
    read = attrgetter(path)
    return property(lambda model: read(model._current_fit()))


class Factorization(Estimator):
    """Predicts a rating as `global_mean_ + user bias + item bias + user factors · item factors`.

    Ratings are a scipy.sparse matrix (a stored zero is a rating), an array or a pivot table (NaN
    is missing), or a pandas, Polars or Arrow table with the columns user, item and rating. They may
    also come as `X, y`: pairs of user and item, and their ratings.

    SGD lowers their weighted squared error, plus a ridge penalty of
    `regularization_ * scale_ * n` on the factors of a user with n ratings, and the like on items.

    Args:
        rank: Factors for each user and item.
        epochs: The most passes over the ratings. With 0, the fit is the starting point.
        regularization: λ, the same for any unit of the ratings. A component is dropped if its root
            mean square in a cell is below `λ * scale_`. "auto" follows the out-of-sample error,
            and counts no user's n as less than half the mean.
        biases: Whether to fit the global mean and the biases. Without them, all are zero.
        init: "spectral" (an SVD), "random" (small factors), or "auto": spectral for batches.
        solver: "tiles" (a rating at a time), "batches" (mini-batches as matrix products), or
            "auto": batches for a small matrix, or when a quarter of the cells or more are rated.
            "gibbs" then samples from that fit: slower, more accurate, and gives `return_std`.
        sweeps: How many samples "gibbs" draws.
        clip: Keep predictions within the range of the ratings.
        tolerance: Stop once two epochs change the loss by less than this share.
        validation_fraction: Hold out this share of the ratings, and keep the best epoch on them.
        patience: Stop after this many epochs without a better held-out error.
        warm_start: Let `fit` start from the last fit's factors.
        n_jobs: Threads, or -1 for every core. The result is the same for any number.
        random_state: The seed, a NumPy generator to draw it from, or None for a fresh one.
    """

    _kind = "regressor"

    users_, items_ = _fitted_attribute("user_ids.index"), _fitted_attribute("item_ids.index")
    user_factors_, user_biases_ = (
        _fitted_attribute("users.factors"),
        _fitted_attribute("users.biases"),
    )
    item_factors_, item_biases_ = (
        _fitted_attribute("items.factors"),
        _fitted_attribute("items.biases"),
    )
    global_mean_, scale_ = _fitted_attribute("objective.mean"), _fitted_attribute("objective.scale")
    regularization_ = _fitted_attribute("regularization")
    loss_history_, validation_history_ = (
        _fitted_attribute("losses"),
        _fitted_attribute("validation_losses"),
    )

    def __init__(
        self,
        rank: int = 32,
        epochs: int = 20,
        regularization: float | str = "auto",
        *,
        biases: bool = True,
        init: str = "auto",
        solver: str = "auto",
        sweeps: int = 100,
        clip: bool = False,
        tolerance: float = 1e-4,
        validation_fraction: float = 0.0,
        patience: int = 3,
        warm_start: bool = False,
        n_jobs: int | None = 1,
        random_state: Seed = 0,
    ) -> None:
        self.rank = rank
        self.epochs = epochs
        self.regularization = regularization
        self.biases = biases
        self.init = init
        self.solver = solver
        self.sweeps = sweeps
        self.clip = clip
        self.tolerance = tolerance
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self._fitted: Fitted | None = None
        self._updater: Updater | None = None
        # The lock is held to change the model, or to read its ratings.
        self._lock = threading.RLock()

    def fit(
        self,
        ratings: Any,
        y: Any = None,
        *,
        weights: Any = None,
        sample_weight: Any = None,
        validation: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn the factors. If this fails or is interrupted, the model stays as it was.

        `weights` has the shape of an array of ratings; for a sparse matrix it is a matrix with the
        same cells or an array like its `data`; for a DataFrame, an array or a column's name.
        `sample_weight` is scikit-learn's name for it.
        `validation` is held-out ratings to stop early on. `progress` is called with each `Epoch`.

        A rating with a weight of 0 is ignored. An epoch's loss uses each error just before its
        update. Fits may run in several threads at once, and in a forked process.
        """
        settings, ratings = self._settings(), inputs.with_targets(ratings, y)
        if not isinstance(ratings, pd.DataFrame):
            misuse.refuse_split_rows()
        weights = inputs.weights_of(weights, sample_weight)
        data = inputs.read(ratings, weights, threads=thread_count(settings.n_jobs))
        inputs.warn_of_unused(ratings, weights)
        return self._set_fit(train(data, settings, self._fitted, validation, progress))

    def partial_fit(
        self,
        ratings: Any,
        y: Any = None,
        *,
        weights: Any = None,
        sample_weight: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Take in new users, items and ratings. A pair that is rated again keeps its last rating.

        Only the rows that the ratings touch are updated, in place, until a fifth of all ratings
        are new (a tenth for "gibbs"): that call fits them all afresh, unless `epochs` is 0.
        Row 7 of a matrix is user 7, so new users come as further rows, or in a DataFrame.

        The first call after a fit or a load indexes the ratings, and so takes longer.
        """
        ratings = inputs.with_targets(ratings, y)
        weights = inputs.weights_of(weights, sample_weight)
        inputs.warn_of_unused(ratings, weights)
        with self._lock:
            old = self._fitted
            if old is None:
                data = inputs.read(ratings, weights, keep_last=True)
                return self._set_fit(train(data, self._settings(), progress=progress))
            old.require_shape(self.rank, self.biases)
            incoming = locating.locate_new(old.user_ids, old.item_ids, ratings, weights)
            if not len(incoming.batch.values):
                return self
            update = Update.of(old, incoming)
            if self.epochs and update.needs_refit():
                return self._set_fit(update.refitted(self._settings(), progress))
            self._updater = self._updater or Updater(old)
            fitted = self._updater.make_room(update)
            try:
                self._updater.absorb(incoming.batch, fitted)
            finally:  # even after Ctrl-C, every stored rating needs its ids
                self._fitted = fitted
        return self

    def forget(self, users: Any) -> Self:
        """Remove a user, or several, with their ratings. The next `save` leaves them out.

        Other users' predictions stay. The items' factors keep these users' effect until a refit.
        """
        with self._lock:
            fitted = self._current_fit()
            return self._set_fit(fitted.without_users(fitted.user_ids.find_known(users, "user")))

    def predict(
        self, users: Any, items: Any = None, *, return_std: bool = False, clip: bool | None = None
    ) -> Any:
        """Predict the rating of each pair. A single user or item is paired with all the others.

        Without `items`, `users` is a DataFrame with the columns user and item, or any two columns.
        An unseen id falls back to the biases. An id of another type than those fitted is an error.
        `return_std` adds the standard deviation of a new rating, after `solver="gibbs"`.
        `clip` overrides the setting.
        """
        fitted = self._current_fit()
        if items is None:
            users, items = inputs.pairs(users)
        rows, columns = fitted.user_ids.find(users, "user"), fitted.item_ids.find(items, "item")
        if len(rows) != len(columns) and 1 not in (len(rows), len(columns)):
            raise InputError(f"{len(rows)} users and {len(columns)} items; give as many of each")
        rows, columns = np.broadcast_arrays(rows, columns)
        ratings = fitted.predict(rows, columns, thread_count(self.n_jobs))
        ratings = self._clipped(ratings, fitted, clip)
        return (ratings, fitted.spread(rows, columns)) if return_std else ratings

    def score(self, ratings: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the root-mean-square error on some ratings, so that higher is better."""
        fitted, ratings = self._current_fit(), inputs.with_targets(ratings, y)
        held_out = locating.held_out(fitted.user_ids, fitted.item_ids, ratings, sample_weight)
        predicted = self._clipped(fitted.predict(held_out.users, held_out.items), fitted)
        return -prediction.root_mean_square_error(predicted, held_out)

    def recommend(
        self,
        users: Any,
        n: int = 10,
        *,
        by: str = "interest",
        exclude_rated: bool = True,
        candidates: Any = None,
        min_count: int = 0,
    ) -> pd.DataFrame:
        """List each user's `n` best items, best first, as user, item and predicted rating.

        `by="interest"` ranks by how likely the user is to pick an item, and to like it. Its first
        call after a fit learns who rates what. `by="rating"` ranks by the predicted rating alone.
        Items are chosen from `candidates`, if given, and from those with `min_count` ratings or
        more. An unseen user gets popular and well-liked items.
        """
        choice("by", by, "interest", "rating")
        with self._lock:
            fitted = self._current_fit()
            if exclude_rated and fitted.rating_range.lowest == 0:
                misuse.refuse_nothing_unrated(fitted.ratings.count, fitted.ratings.shape)
            asked = fitted.user_ids.listed(users, "user")
            rows = fitted.user_ids.find(asked, "user")
            rated = fitted.ratings.take(np.maximum(rows, 0))
            needs_affinity = by == "interest" or ranking.is_implicit(fitted)
            affinity = fitted.with_affinity() if needs_affinity else None
        allowed, n = ranking.eligible(fitted, "item", candidates, min_count), whole("n", n, 1)
        which, columns = ranking.best_items(
            fitted, rows, allowed, rated, affinity, exclude_rated, n, thread_count(self.n_jobs)
        )
        ratings = self._clipped(fitted.predict(rows[which], columns), fitted)
        items = fitted.item_ids.index[columns]
        return pd.DataFrame({"user": asked[which], "item": items, "rating": ratings})

    def similar_users(
        self, users: Any, n: int = 10, *, candidates: Any = None, min_count: int = 0
    ) -> pd.DataFrame:
        """List each user's `n` nearest by the cosine of factors: user, similar, similarity."""
        return self._similar("user", users, n, candidates, min_count)

    def similar_items(
        self, items: Any, n: int = 10, *, candidates: Any = None, min_count: int = 0
    ) -> pd.DataFrame:
        """List each item's `n` nearest by the cosine of factors: item, similar, similarity.

        `candidates` and `min_count` are as for `recommend`.
        """
        return self._similar("item", items, n, candidates, min_count)

    def fold_in(self, rows: Any, *, weights: Any = None) -> np.ndarray:
        """Find new users' factors, (rows, rank), by ridge regression. The model is unchanged.

        A matrix has one column for each of `items_`. A DataFrame gives a row for each of its users,
        in the order in which they first appear; ratings of unseen items are left out.
        """
        fitted = self._current_fit()
        solutions = self._folded_in(fitted, rows, weights)
        return np.ascontiguousarray(solutions[:, : fitted.fold_in.rank])

    def complete(self, rows: Any, *, weights: Any = None) -> np.ndarray:
        """Predict all ratings of new users, (rows, items), in the order of `items_`.

        `rows` is as for `fold_in`. Cells that were given are predicted too.
        """
        fitted = self._current_fit()
        solutions, fold_in = self._folded_in(fitted, rows, weights), fitted.fold_in
        return self._clipped(solutions @ fold_in.design.T + fold_in.offsets, fitted)

    def state(self) -> modelfile.State:
        """Return the settings and the fit, as `modelfile` stores them."""
        with self._lock:
            fit = saving.state_of(self._current_fit())
        return {"settings": vars(self._settings(advance=False)), **fit}

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        """Check a `state` for consistency, and rebuild the model from it."""
        model = cls(**state["settings"])
        model._settings()
        return model._set_fit(saving.fitted_from(state))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its ratings, for `cfdiag.load`."""
        modelfile.write(path, "Factorization", self.state())

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __getstate__(self) -> dict[str, Any]:
        """Pickle or copy the model without its lock, or any array that `partial_fit` changes."""
        with self._lock:
            fitted = self._fitted and self._fitted.detached()
        return {**vars(self), "_fitted": fitted, "_updater": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _current_fit(self) -> Fitted:
        if self._fitted is None:
            self._require_fitted()
        assert self._fitted is not None
        return self._fitted

    def _set_fit(self, fitted: Fitted) -> Self:
        with self._lock:
            self._fitted, self._updater = fitted, None
        return self

    def _settings(self, advance: bool = True) -> Settings:
        settings = self.get_params()
        settings["random_state"] = drawn_seed(self.random_state, advance)
        return Settings(**settings)

    def _folded_in(self, fitted: Fitted, rows: Any, weights: Any) -> np.ndarray:
        fold_in, rows = fitted.fold_in, as_pandas(rows)
        inputs.warn_of_unused(rows, weights)
        if not isinstance(rows, pd.DataFrame) and not inputs.is_sparse(rows):
            rows = inputs.real_array(rows, "rows")
            if rows.ndim == 1:
                rows, weights = rows[None], None if weights is None else [weights]
            is_plain_matrix = weights is None and rows.shape[1:] == fold_in.offsets.shape
            if is_plain_matrix and not np.isnan(rows[:1]).any():  # complete rows skip the copy
                solutions = fold_in.solve_full(rows)
                if solutions is not None:
                    return solutions
        return fold_in.solve(locating.rows_to_fold_in(fitted.item_ids, rows, weights), self.n_jobs)

    def _clipped(self, ratings: np.ndarray, fitted: Fitted, clip: bool | None = None) -> np.ndarray:
        clip = self.clip if clip is None else clip
        return ratings.clip(*fitted.rating_range) if clip else ratings

    def _similar(
        self, role: str, given: Any, n: int, candidates: Any, min_count: int
    ) -> pd.DataFrame:
        with self._lock:
            fitted = self._current_fit()
            factors = ranking.factors_to_compare(fitted, role)
        ids = fitted.user_ids if role == "user" else fitted.item_ids
        allowed = ranking.eligible(fitted, role, candidates, min_count)
        threads = thread_count(self.n_jobs)
        return ranking.similar(ids, factors, role, given, allowed, whole("n", n, 1), threads)
