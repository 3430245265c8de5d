"""Chooses the starting point of SGD, from the ratings alone or from an earlier fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cfdiag.factor.fitted import Fitted
from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.ids import UNKNOWN, Ids
from cfdiag.factor.inputs import RatingsWithIds
from cfdiag.factor.objective import BIAS_PRIOR, Objective, PerSide, Problem, Side
from cfdiag.factor.settings import Settings
from cfdiag.factor.spectral_start import spectral_factors

_RANDOM_NORM = 0.2  # the norm of a row of random factors, at unit scale
_VANISHED = 1e-3  # a factor that is smaller than this in every item has vanished
_ROUNDS = 2  # rounds of exact solves, so that new users and new items learn from each other


class WarmStart(NamedTuple):
    """A starting point in the ratings' units, with the mean that its biases are relative to."""

    users: Side
    items: Side
    mean: float
    regularization: float

    def sides(self, objective: Objective) -> tuple[Side, Side]:
        """Convert the sides to another objective's unit scale and mean."""
        items = self.items._replace(biases=self.items.biases + (self.mean - objective.mean))
        return self.users.scaled(1 / objective.scale), items.scaled(1 / objective.scale)


def cold_start(
    problem: Problem,
    rank: int,
    regularization: float,
    spectral: bool,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Side, Side]:
    """Start at unit scale, with damped means as biases and factors from an SVD or at random."""
    biases = _damped_means(problem, regularization, threads)
    if spectral:
        factors = spectral_factors(problem, biases, rank, regularization, rng)
    else:
        factors = [_random_factors(rows, rank, rng) for rows in problem.ratings.shape]
    for matrix, counts in zip(factors, problem.counts, strict=True):
        matrix[counts == 0] = 0
    users, items = (
        Side(matrix, (bias / problem.objective.scale).astype(np.float32))
        for matrix, bias in zip(factors, biases, strict=True)
    )
    return users, items


def warm_start(old: Fitted, data: RatingsWithIds, settings: Settings, threads: int) -> WarmStart:
    """Carry the old factors over to the ids of `data`, and solve the new rows exactly."""
    old.require_shape(settings.rank, settings.biases)
    stretch = old.item_shares**0.25  # gives both sides the same penalty again
    users, new_users = _carried_over(
        old.users.scaled(1, 1 / stretch), old.user_ids, data.users, "user"
    )
    items, new_items = _carried_over(old.items.scaled(1, stretch), old.item_ids, data.items, "item")
    # Factors that all start at zero would stay there.
    rng = np.random.default_rng(settings.random_state)
    seeds = _random_factors(new_items.sum(), settings.rank, rng)
    items.factors[new_items] = seeds * old.objective.scale**0.5
    if new_users.any() or new_items.any():
        lists = data.ratings.as_lists()
        by_item = lists.where(new_items[lists.items]).transposed().take(new_items)
        user_pass = users, new_users, lists.take(new_users), items
        item_pass = items, new_items, by_item, users
        for side, new, ratings, other in [user_pass, item_pass] * _ROUNDS + [user_pass]:
            design = Side(other.factors / stretch, other.biases)
            fold_in = FoldIn(design, old.objective, old.regularization)
            factors, side.biases[new] = fold_in.side(fold_in.solve_lists(ratings, threads))
            side.factors[new] = factors / stretch
    return WarmStart(users, items, old.objective.mean, old.regularization)


def revived(users: Side, items: Side, rng: np.random.Generator) -> tuple[Side, Side]:
    """Give rated items small random values in each vanished factor, so that it can grow again."""
    vanished = np.abs(items.factors).max(axis=0) < _VANISHED
    if vanished.any():
        rated = (items.biases != 0) | items.factors.any(axis=1) | vanished.all()
        items.factors[np.ix_(rated, vanished)] = _random_factors(rated.sum(), len(vanished), rng)[
            :, vanished
        ]
    return users, items


def _random_factors(rows: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    # Whole bytes are fine enough for a start, and several times faster to draw than floats.
    raw = rng.bit_generator.random_raw(rows * rank // 8 + 1).view(np.int8)[: rows * rank]
    return (raw | 1).reshape(rows, rank) * np.float32(_RANDOM_NORM * (3 / rank) ** 0.5 / 128)


def _damped_means(problem: Problem, regularization: float, threads: int) -> PerSide:
    """Return the user and item biases, in the ratings' units."""
    ratings, objective, sums = problem
    if not objective.biases:
        return PerSide(*map(np.zeros, ratings.shape))
    prior = (regularization * BIAS_PRIOR + 1e-12) * objective.mean_weight
    items = (sums.item_sums - objective.mean * sums.item_weights) / (sums.item_weights + prior)
    users = ratings.sums(objective.mean + items, threads).user_sums / (sums.user_weights + prior)
    return PerSide(users, items)


def _carried_over(side: Side, old: Ids, new: pd.Index, role: str) -> tuple[Side, np.ndarray]:
    positions = old.find(new, role)
    carried, unknown = Side(side.factors[positions], side.biases[positions]), positions == UNKNOWN
    carried.factors[unknown], carried.biases[unknown] = 0, 0
    return carried, unknown
