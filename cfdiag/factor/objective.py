"""The function that training lowers, and the values it is a function of.

With ratings r centred and scaled to unit variance, and weights w scaled to a mean of one, it is

    Σ w (r - b_u - b_i - p_u·q_i)² + λ Σ_rows (n |factors|² + BIAS_PRIOR bias²)

where the second sum runs over users and items, and n is the total weight of a row's ratings. Under
the automatic penalty a user's n is at least half the mean user's, an item's n is the geometric mean
of its own and a typical item's, and each of an item's factors bears only a share of λ: the stronger
the factor, the smaller the share.
"""

from typing import NamedTuple, Self

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.lanes import aligned_zeros
from cfdiag.factor.ratings import Ratings, Tally

# A bias is held back by the same amount however many ratings it has, so that one rating
# cannot set it and a thousand can.
BIAS_PRIOR = 40.0


class Side(NamedTuple):
    """The factors and biases of all users, or of all items."""

    factors: np.ndarray
    biases: np.ndarray

    def scaled(self, by: float, stretch: np.ndarray | float = 1.0) -> "Side":
        """A new side that predicts ratings `by` times as large, with each factor stretched."""
        factors = aligned_zeros(self.factors.shape, np.float32)  # a row spans fewer cache lines
        np.multiply(self.factors, np.float32(by**0.5) * stretch, out=factors)
        return Side(factors, self.biases * np.float32(by))


class Objective(NamedTuple):
    """What brings ratings and weights to unit scale, and whether there are biases."""

    mean: float
    scale: float
    mean_weight: float
    biases: bool
    typical_item: float = 0.0  # the n of a typical item, or 0 if each item goes by its own
    least_user: float = 0.0  # the least n of a user

    @classmethod
    def of(cls, tally: Tally, count: int, biases: bool) -> Self:
        total = float(tally.user_weights.sum())
        mean = float(tally.user_sums.sum()) / total if biases else 0.0
        # The floor is float32's precision: below it, the ratings are all the same.
        variance = max(tally.squares / total - mean**2, (1e-7 * mean) ** 2)
        return cls(mean, max(variance**0.5, 1e-30), total / count, biases)


class Problem(NamedTuple):
    """Ratings with the sums that every stage of training needs."""

    ratings: Ratings
    objective: Objective
    tally: Tally

    @classmethod
    def of(cls, ratings: Ratings, biases: bool, threads: int) -> Self:
        tally = ratings.tally(np.zeros(ratings.shape[1]), threads)
        if not tally.user_weights.any():
            raise InputError("every weight is 0; give some ratings a weight above zero")
        return cls(ratings, Objective.of(tally, ratings.count, bool(biases)), tally)

    def with_evened_penalties(self) -> Self:
        """By its own n, a row with few ratings would be fitted too closely, and a hit blurred."""
        users, items = self.counts
        typical = float(items.sum() / np.sqrt(items).sum()) ** 2  # which keeps the items' total
        least = float(users[users > 0].mean()) / 2
        objective = self.objective._replace(typical_item=typical, least_user=least)
        return self._replace(objective=objective)

    @property
    def penalized(self) -> tuple[np.ndarray, np.ndarray]:
        """The n in each user's penalty, and in each item's."""
        (users, items), typical = self.counts, self.objective.typical_item
        items = np.sqrt(items * typical) if typical else items
        return np.maximum(users, self.objective.least_user), items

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
