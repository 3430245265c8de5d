"""Holds everything that a fit learns."""

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.affinity import Affinity
from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.growing_lists import GrowingLists
from cfdiag.factor.ids import UNKNOWN, Ids, compact
from cfdiag.factor.objective import Objective, PerSide, Side
from cfdiag.factor.posterior import BayesianFoldIn, Posterior
from cfdiag.factor.prediction import predict_pairs
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Ratings
from cfdiag.factor.row_updates import ADDED
from cfdiag.threads import computed_once


class Changes(NamedTuple):
    """Counts the ratings that were added since the last fit."""

    total: int
    excess: float  # the sum of their differences from the global mean
    users: np.ndarray  # laid out as `Rows.changes`
    items: np.ndarray


@dataclass
class Fitted:
    """A fit in the ratings' units. It keeps the ratings, for `recommend` and `partial_fit`."""

    user_ids: Ids
    item_ids: Ids
    ratings: Ratings | GrowingLists
    users: Side
    items: Side
    objective: Objective
    regularization: float
    item_shares: np.ndarray  # the share of λ on each item factor
    losses: np.ndarray
    validation_losses: np.ndarray
    posterior: Posterior | None = None
    known_range: RatingRange | None = None  # set when the stored ratings may include outliers
    changes: Changes | None = None
    affinity: Affinity | None = None  # fitted when first needed

    @computed_once
    def fold_in(self) -> FoldIn:
        if self.posterior:
            return BayesianFoldIn(self.items, self.objective, self.posterior)
        return FoldIn(self.items, self.objective, self.regularization)

    @computed_once
    def rating_range(self) -> RatingRange:
        if self.known_range:
            return self.known_range
        assert not isinstance(self.ratings, GrowingLists)
        return RatingRange.of(self.ratings.values, self.ratings.weights)

    @computed_once
    def counts(self) -> PerSide:
        """How many ratings each user and each item has."""
        users, items = self.ratings.lengths()
        return PerSide(users[: len(self.user_ids)], items[: len(self.item_ids)])

    def predict(self, rows: np.ndarray, columns: np.ndarray, threads: int = 1) -> np.ndarray:
        return predict_pairs(self.users, self.items, self.objective.mean, rows, columns, threads)

    def with_affinity(self) -> Affinity:
        """Return the affinity model, and fit it if need be. The caller holds the model's lock."""
        if self.affinity is None:
            self.affinity = Affinity.fit(self.ratings.as_lists())
        return self.affinity

    def spread(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the standard deviation of a new rating for each pair of indices."""
        if self.posterior is None:
            raise InputError("return_std needs a model that was fitted with solver='gibbs'")
        added = np.zeros(len(rows)), np.zeros(len(rows))
        if self.changes:
            added = (
                self.changes.users[rows, ADDED] * (rows != UNKNOWN),
                self.changes.items[columns, ADDED] * (columns != UNKNOWN),
            )
        return self.posterior.spread((self.users, self.items), (rows, columns), added)

    def detached(self) -> "Fitted":
        """Return the same fit, with copies of the arrays that an `Updater` changes in place."""
        is_growing = isinstance(self.ratings, GrowingLists)
        return replace(
            self,
            user_ids=Ids(self.user_ids.index),
            item_ids=Ids(self.item_ids.index),
            ratings=self.ratings.as_lists() if is_growing else self.ratings,
            users=self.users.scaled(1) if is_growing else self.users,
            items=self.items.scaled(1) if is_growing else self.items,
            changes=copy.deepcopy(self.changes),
        )

    def without_users(self, rows: np.ndarray) -> "Fitted":
        """Drop these users and their ratings. Items that nobody else rated are reset to zero."""
        fit = self.detached()
        kept = np.setdiff1d(np.arange(len(fit.user_ids)), rows)
        ratings = fit.ratings.take(kept)
        weighted = ratings.as_lists().without_zero_weights()
        if not weighted.count:
            raise InputError("that would forget every rating; delete the model instead")
        is_rated = np.bincount(weighted.items, minlength=len(fit.item_ids)) > 0
        return replace(
            fit,
            user_ids=Ids(compact(fit.user_ids.index[kept])),
            ratings=ratings,
            users=Side(fit.users.factors[kept], fit.users.biases[kept]),
            items=Side(fit.items.factors * is_rated[:, None], fit.items.biases * is_rated),
            known_range=fit.rating_range,
            changes=fit.changes and fit.changes._replace(users=fit.changes.users[kept]),
            posterior=fit.posterior and fit.posterior.of_users(kept),
            affinity=None,
        )

    def require_shape(self, rank: int, biases: bool) -> None:
        fitted_rank, has_biases = self.items.factors.shape[1], self.objective.biases
        if (rank, biases) != (fitted_rank, has_biases):
            raise InputError(
                f"the model was fitted with rank={fitted_rank} and biases={has_biases}, and "
                "cannot continue with other values; set them back, or fit afresh without warm_start"
            )
