"""Everything that a fit learns."""

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.absorbing import ADDED
from cfdiag.factor.affinity import Affinity
from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.growing import GrowingLists
from cfdiag.factor.ids import UNKNOWN, Ids
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.posterior import BayesianFoldIn, Posterior
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Ratings
from cfdiag.threads import computed_once


class Changes(NamedTuple):
    """The ratings that came after the last fit."""

    total: int
    excess: float  # their sum, less that of as many means
    users: np.ndarray  # as `Rows.changes`
    items: np.ndarray


@dataclass
class Fitted:
    """In the ratings' own units. The ratings stay, for `recommend` and `partial_fit`."""

    user_ids: Ids
    item_ids: Ids
    ratings: Ratings | GrowingLists
    users: Side
    items: Side
    objective: Objective
    regularization: float
    item_shares: np.ndarray  # of λ, on each factor of an item
    losses: np.ndarray
    validation_losses: np.ndarray
    posterior: Posterior | None = None
    known_range: RatingRange | None = None  # where strays may lie outside it
    changes: Changes | None = None
    affinity: Affinity | None = None  # fitted when it is first needed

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
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """How many ratings each user and each item has."""
        users, items = self.ratings.lengths()
        return users[: len(self.user_ids)], items[: len(self.item_ids)]

    def with_affinity(self) -> Affinity:
        """The caller holds the model's lock."""
        if self.affinity is None:
            self.affinity = Affinity.fit(self.ratings.as_lists())
        return self.affinity

    def spread(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The standard deviation of a new rating of each pair of places."""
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
        """The same fit, sharing nothing that an `Updater` changes in place."""
        is_growing = isinstance(self.ratings, GrowingLists)
        users, items, changes = self.users, self.items, self.changes
        return replace(
            self,
            user_ids=Ids(self.user_ids.index),
            item_ids=Ids(self.item_ids.index),
            ratings=self.ratings.as_lists() if is_growing else self.ratings,
            users=users.scaled(1) if is_growing else users,
            items=items.scaled(1) if is_growing else items,
            changes=copy.deepcopy(changes),
        )

    def require_shape(self, rank: int, biases: bool) -> None:
        fitted_with = self.items.factors.shape[1], self.objective.biases
        if (rank, biases) != fitted_with:
            raise InputError(
                f"the model was fitted with rank={fitted_with[0]} and biases={fitted_with[1]}, and "
                "cannot go on with others; set them back, or fit afresh without warm_start"
            )
