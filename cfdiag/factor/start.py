"""Where SGD starts: from the ratings alone, or from an earlier fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cfdiag.factor.fitted import Fitted
from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.ids import UNKNOWN, Ids
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import BIAS_PRIOR, Objective, Problem, Side
from cfdiag.factor.settings import Settings
from cfdiag.factor.spectral_start import spectral_factors

_RANDOM_LENGTH = 0.2  # of a row of random factors, for ratings of unit variance
_DEAD = 1e-3
_ROUNDS = 2  # of exact solves, so that new users and new items can learn from each other


class Warm(NamedTuple):
    """A start in the ratings' units, with the mean that its biases are relative to."""

    users: Side
    items: Side
    mean: float
    regularization: float

    def sides(self, objective: Objective) -> tuple[Side, Side]:
        """At the unit scale of other ratings, with the biases relative to their mean."""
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
    """Damped means as biases, and factors from an SVD or at random, at unit scale."""
    biases = _damped_means(problem, regularization, threads)
    if spectral:
        factors = spectral_factors(problem, biases, rank, regularization, rng)
    else:
        factors = [_random_factors(rows, rank, rng) for rows in problem.ratings.shape]
    for own, counts in zip(factors, problem.counts, strict=True):
        own[counts == 0] = 0
    users, items = (
        Side(own, (bias / problem.objective.scale).astype(np.float32))
        for own, bias in zip(factors, biases, strict=True)
    )
    return users, items


def warm_start(old: Fitted, data: Labelled, settings: Settings, threads: int) -> Warm:
    """The old factors under the ids of `data`, with new rows solved exactly."""
    old.require_shape(settings.rank, settings.biases)
    stretch = old.item_shares**0.25  # gives both sides the same penalty again
    users, new_users = _carried(old.users.scaled(1, 1 / stretch), old.user_ids, data.users, "user")
    items, new_items = _carried(old.items.scaled(1, stretch), old.item_ids, data.items, "item")
    # Factors that all start at zero would stay there.
    rng = np.random.default_rng(settings.random_state)
    seeds = _random_factors(new_items.sum(), settings.rank, rng)
    items.factors[new_items] = seeds * old.objective.scale**0.5
    if new_users.any() or new_items.any():
        lists = data.ratings.as_lists()
        by_item = lists.where(new_items[lists.items]).transposed().take(new_items)
        user_turn = users, new_users, lists.take(new_users), items
        item_turn = items, new_items, by_item, users
        for own, new, ratings, other in [user_turn, item_turn] * _ROUNDS + [user_turn]:
            design = Side(other.factors / stretch, other.biases)
            fold_in = FoldIn(design, old.objective, old.regularization)
            factors, own.biases[new] = fold_in.side(fold_in.solve_lists(ratings, threads))
            own.factors[new] = factors / stretch
    return Warm(users, items, old.objective.mean, old.regularization)


def revived(users: Side, items: Side, rng: np.random.Generator) -> tuple[Side, Side]:
    """Give the rated items a small random part in each factor that has shrunk to nothing."""
    dead = np.abs(items.factors).max(axis=0) < _DEAD
    if dead.any():
        rated = (items.biases != 0) | items.factors.any(axis=1) | dead.all()
        items.factors[np.ix_(rated, dead)] = _random_factors(rated.sum(), len(dead), rng)[:, dead]
    return users, items


def _random_factors(rows: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    # Whole bytes are fine enough for a start, and several times faster to draw than floats.
    raw = rng.bit_generator.random_raw(rows * rank // 8 + 1).view(np.int8)[: rows * rank]
    return (raw | 1).reshape(rows, rank) * np.float32(_RANDOM_LENGTH * (3 / rank) ** 0.5 / 128)


def _damped_means(
    problem: Problem, regularization: float, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """User and item biases, in the ratings' units."""
    ratings, objective, tally = problem
    if not objective.biases:
        return np.zeros(ratings.shape[0]), np.zeros(ratings.shape[1])
    prior = (regularization * BIAS_PRIOR + 1e-12) * objective.mean_weight
    items = (tally.item_sums - objective.mean * tally.item_weights) / (tally.item_weights + prior)
    users = ratings.tally(objective.mean + items, threads).user_sums / (tally.user_weights + prior)
    return users, items


def _carried(side: Side, old: Ids, new: pd.Index, what: str) -> tuple[Side, np.ndarray]:
    places = old.find(new, what)
    carried, unknown = Side(side.factors[places], side.biases[places]), places == UNKNOWN
    carried.factors[unknown], carried.biases[unknown] = 0, 0
    return carried, unknown
