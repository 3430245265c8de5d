"""Where SGD starts: damped means as biases, and factors from an SVD or at random."""

from typing import Any

import numpy as np

from cfdiag.factor.objective import Objective, Side, Tally
from cfdiag.factor.ratings import Ratings
from cfdiag.factor.spectral import truncated_svd

RANDOM_LENGTH = 0.3  # of a row of random factors, for ratings of unit variance
_LEAST_SHARE = 0.01  # of a singular value: a factor that starts at zero stays there


def mean_biases(
    ratings: Ratings, objective: Objective, tally: Tally
) -> tuple[np.ndarray, np.ndarray]:
    """User and item biases, in the ratings' units."""
    if not objective.biases:
        return np.zeros(ratings.shape[0]), np.zeros(ratings.shape[1])
    prior = (objective.bias_penalty + 1e-12) * objective.mean_weight
    items = (tally.item_sums - objective.mean * tally.item_weights) / (tally.item_weights + prior)
    users = ratings.tally(objective.mean + items).user_sums / (tally.user_weights + prior)
    return users, items


def random_factors(rows: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    factors = rng.random((rows, rank), np.float32)
    factors -= 0.5
    factors *= RANDOM_LENGTH * (12 / rank) ** 0.5
    return factors


def spectral_factors(
    descent: Any,
    objective: Objective,
    tally: Tally,
    biases: tuple[np.ndarray, np.ndarray],
    missing_share: float,
    rank: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The shrunken SVD of the ratings less their biases, with missing cells as zeros.

    Rows and columns are divided by the root of their weight, which makes this the objective's
    minimum for a full matrix. A row with few ratings is held back: its share is mostly noise.
    """
    user_scales, item_scales = (
        1 / np.sqrt(weights / objective.mean_weight + rank * missing_share + 1e-12)
        for weights in (tally.user_weights, tally.item_weights)
    )
    matrix = descent.normalized(
        (biases[0], biases[1] + objective.mean),
        (user_scales / (objective.scale * objective.mean_weight), item_scales),
    )
    left, values, right = truncated_svd(matrix, rank, rng)
    shrunken = np.maximum(values - objective.regularization, _LEAST_SHARE * values)
    lengths = np.sqrt(shrunken * np.float32(tally.user_weights.sum() / objective.mean_weight))

    def factors(vectors: np.ndarray, scales: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(vectors), rank), np.float32)
        padded[:, : len(values)] = vectors * lengths * scales.astype(np.float32)[:, None]
        return padded

    return factors(left, user_scales), factors(right, item_scales)


def first_sides(
    descent: Any,
    ratings: Ratings,
    objective: Objective,
    tally: Tally,
    rank: int,
    spectral: bool,
    rng: np.random.Generator,
) -> tuple[Side, Side]:
    """Users and items at unit scale."""
    biases = mean_biases(ratings, objective, tally)
    if spectral:
        missing_share = 1 - ratings.count / (ratings.shape[0] * ratings.shape[1])
        factors = spectral_factors(descent, objective, tally, biases, missing_share, rank, rng)
    else:
        factors = tuple(random_factors(rows, rank, rng) for rows in ratings.shape)
    factors[0][tally.user_weights == 0] = 0
    factors[1][tally.item_weights == 0] = 0
    users, items = (
        Side(own, (bias / objective.scale).astype(np.float32))
        for own, bias in zip(factors, biases, strict=True)
    )
    return users, items
