"""Defines the objective that training minimizes, and the sums that it needs.

With ratings r centred and scaled to unit variance, and weights w scaled to a mean of one, it is

    Σ w (r - b_u - b_i - p_u·q_i)² + λ Σ_rows (n |factors|² + BIAS_PRIOR bias²)

where the second sum runs over users and items, and n is the total weight of a row's ratings. Under
the automatic penalty, a user's n is at least half the mean over users, and an item's n is the
geometric mean of its weight and a typical item's. Each item factor then gets only a share of λ: the
stronger the factor, the smaller the share.
"""

from typing import NamedTuple, Self

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.ratings import Ratings, RatingSums
from cfdiag.factor.simd import aligned_zeros

# The penalty on a bias does not grow with n, so one rating barely moves it and a thousand fix it.
BIAS_PRIOR = 40.0


class PerSide(NamedTuple):
    """One array for the users and one for the items."""

    users: np.ndarray
    items: np.ndarray


class Side(NamedTuple):
    """The factors and biases of all users, or of all items."""

    factors: np.ndarray
    biases: np.ndarray

    def scaled(self, by: float, stretch: np.ndarray | float = 1.0) -> "Side":
        """Copy the side, scaled to predict `by` times the ratings. Factors get `stretch` too."""
        factors = aligned_zeros(self.factors.shape, np.float32)  # a row spans fewer cache lines
        np.multiply(self.factors, np.float32(by**0.5) * stretch, out=factors)
        return Side(factors, self.biases * np.float32(by))


class Objective(NamedTuple):
    """The constants of the objective. The model file stores these fields by name."""

    mean: float
    scale: float
    mean_weight: float
    biases: bool
    typical_item: float = 0.0  # a typical item's n, or 0 to leave the items' n as they are
    least_user: float = 0.0  # the lower limit of a user's n

    @classmethod
    def of(cls, sums: RatingSums, count: int, biases: bool) -> Self:
        total = float(sums.user_weights.sum())
        mean = float(sums.user_sums.sum()) / total if biases else 0.0
        # A variance below float32's precision means that all ratings are equal.
        variance = max(sums.squares / total - mean**2, (1e-7 * mean) ** 2)
        return cls(mean, max(variance**0.5, 1e-30), total / count, biases)


class Problem(NamedTuple):
    """Ratings with the sums that every stage of training needs."""

    ratings: Ratings
    objective: Objective
    sums: RatingSums

    @classmethod
    def of(cls, ratings: Ratings, biases: bool, threads: int) -> Self:
        sums = ratings.sums(np.zeros(ratings.shape[1]), threads)
        if not sums.user_weights.any():
            raise InputError("every weight is 0; give some ratings a weight above zero")
        return cls(ratings, Objective.of(sums, ratings.count, bool(biases)), sums)

    def with_evened_penalties(self) -> Self:
        """Even out n, or rows with few ratings would overfit and popular items would underfit."""
        users, items = self.counts
        typical = float(items.sum() / np.sqrt(items).sum()) ** 2  # keeps the sum of the n
        least = float(users[users > 0].mean()) / 2
        objective = self.objective._replace(typical_item=typical, least_user=least)
        return self._replace(objective=objective)

    @property
    def penalty_counts(self) -> PerSide:
        """The n in the penalty of each user and each item."""
        (users, items), typical = self.counts, self.objective.typical_item
        items = np.sqrt(items * typical) if typical else items
        return PerSide(np.maximum(users, self.objective.least_user), items)

    @property
    def counts(self) -> PerSide:
        """How many ratings each user and each item has, counted by weight."""
        mean_weight = self.objective.mean_weight
        return PerSide(self.sums.user_weights / mean_weight, self.sums.item_weights / mean_weight)

    @property
    def missing_share(self) -> float:
        return 1 - self.ratings.count / (self.ratings.shape[0] * self.ratings.shape[1])

    def noise_edge(self) -> float:
        """Estimate the largest singular value of unit noise, on λ's scale: 1/√n_u + 1/√n_i."""
        return float(sum(np.sqrt(counts).sum() for counts in self.counts)) / self.ratings.count
