"""Where SGD starts: damped means as biases, and factors from an SVD or at random."""

import numpy as np

from cfdiag.factor.objective import BIAS_PRIOR, Problem, Side
from cfdiag.factor.spectral_start import spectral_factors

RANDOM_LENGTH = 0.2  # of a row of random factors, for ratings of unit variance
_DEAD = 1e-3


def cold_start(
    problem: Problem,
    rank: int,
    regularization: float,
    spectral: bool,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Side, Side]:
    """Users and items at unit scale."""
    biases = _damped_means(problem, regularization, threads)
    if spectral:
        factors = spectral_factors(problem, biases, rank, regularization, rng)
    else:
        factors = [random_factors(rows, rank, rng) for rows in problem.ratings.shape]
    for own, counts in zip(factors, problem.counts, strict=True):
        own[counts == 0] = 0
    users, items = (
        Side(own, (bias / problem.objective.scale).astype(np.float32))
        for own, bias in zip(factors, biases, strict=True)
    )
    return users, items


def random_factors(rows: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    # Whole bytes are fine enough for a start, and several times faster to draw than floats.
    raw = rng.bit_generator.random_raw(rows * rank // 8 + 1).view(np.int8)[: rows * rank]
    return (raw | 1).reshape(rows, rank) * np.float32(RANDOM_LENGTH * (3 / rank) ** 0.5 / 128)


def revived(users: Side, items: Side, rng: np.random.Generator) -> tuple[Side, Side]:
    """Give the rated items a small random part in each factor that has shrunk to nothing."""
    dead = np.abs(items.factors).max(axis=0) < _DEAD
    if dead.any():
        rated = (items.biases != 0) | items.factors.any(axis=1) | dead.all()
        items.factors[np.ix_(rated, dead)] = random_factors(rated.sum(), len(dead), rng)[:, dead]
    return users, items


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
