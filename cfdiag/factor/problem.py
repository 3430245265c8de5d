"""Ratings with the sums that every stage of training needs."""

from typing import NamedTuple, Self

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.objective import Objective, Tally
from cfdiag.factor.ratings import Ratings


class Problem(NamedTuple):
    ratings: Ratings
    objective: Objective
    tally: Tally

    @classmethod
    def of(cls, ratings: Ratings, biases: bool, threads: int) -> Self:
        tally = ratings.tally(np.zeros(ratings.shape[1]), threads)
        if not tally.user_weights.any():
            raise InputError("every weight is 0; give some ratings a weight above zero")
        return cls(ratings, Objective.of(tally, ratings.count, bool(biases)), tally)

    def with_typical_item(self) -> Self:
        """The items' penalties drawn towards one another, with the same total."""
        counts = self.counts[1]
        typical = float(counts.sum() / np.sqrt(counts).sum()) ** 2
        return self._replace(objective=self.objective._replace(typical_item=typical))

    @property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """How many ratings each user and each item has, counted by weight."""
        mean_weight = self.objective.mean_weight
        return self.tally.user_weights / mean_weight, self.tally.item_weights / mean_weight

    @property
    def missing_share(self) -> float:
        return 1 - self.ratings.count / (self.ratings.shape[0] * self.ratings.shape[1])

    def noise_edge(self) -> float:
        """About the largest singular value of unit noise, on the scale of λ: 1/√n_u + 1/√n_i."""
        return float(sum(np.sqrt(counts).sum() for counts in self.counts)) / self.ratings.count
