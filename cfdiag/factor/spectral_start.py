"""Finds starting factors by a singular value decomposition, after imputing missing blocks."""

import numpy as np

from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.objective import Objective, PerSide, Problem, Side
from cfdiag.factor.ratings import Table
from cfdiag.factor.svd import truncated_svd

_MIN_SHARE = 0.01  # of a singular value, since a factor that starts at zero stays there
_IMPUTER_RANK, _IMPUTER_ROWS = 32, 256  # the size of the model that imputes missing blocks


def spectral_factors(
    problem: Problem, biases: PerSide, rank: int, regularization: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return user and item factors at unit scale, given the biases in the ratings' units."""
    if has_missing_blocks(problem):
        problem = _imputed(problem, biases, min(rank, _IMPUTER_RANK), regularization, rng)
    return _shrunken_svd(problem, biases, rank, regularization, rng)


def _shrunken_svd(
    problem: Problem, biases: PerSide, rank: int, regularization: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """Take a soft-thresholded SVD of the ratings minus their biases, with missing cells as 0.

    Rows and columns are divided by the root of their weight, so for a full matrix the result
    minimizes the objective. Rows with few ratings are shrunk further, as they are mostly noise.
    """
    ratings, objective, _ = problem
    user_scales, item_scales = (
        1 / np.sqrt(counts + rank * problem.missing_share + 1e-12) for counts in problem.counts
    )
    matrix = ratings.normalized(
        (biases.users, biases.items + objective.mean),
        (user_scales / (objective.scale * objective.mean_weight), item_scales),
    )
    left, values, right = truncated_svd(matrix, rank, rng)
    lengths = np.sqrt(np.maximum(values - regularization, _MIN_SHARE * values) * ratings.count)

    def factors(vectors: np.ndarray, scales: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(vectors), rank), np.float32)
        padded[:, : len(values)] = vectors * lengths * scales.astype(np.float32)[:, None]
        return padded

    return [factors(left, user_scales), factors(right, item_scales)]


def has_missing_blocks(problem: Problem) -> bool:
    """Tell whether a table lacks whole blocks: its counts vary more than chance explains."""
    table, share = problem.ratings, problem.missing_share
    return (
        isinstance(table, Table)
        and share > 0
        and any(
            counts.var() > 4 * length * share * (1 - share)
            for counts, length in zip(problem.counts, table.shape[::-1], strict=True)
        )
    )


def _imputed(
    problem: Problem, biases: PerSide, rank: int, regularization: float, rng: np.random.Generator
) -> Problem:
    """Impute the table's missing cells from a small model of its fullest rows.

    An SVD would take a block of zeros for data and spend factors on it. SGD is slow to unlearn
    those factors, because they cause no error on the rated cells.
    """
    table, objective = problem.ratings.as_table(), problem.objective
    missing = np.isnan(table.values)
    rows = _fullest_rows(missing, rng)
    sample = _problem(table.take(rows), objective)
    _, items = _shrunken_svd(sample, PerSide(biases.users[rows], biases.items), rank, 0.0, rng)
    # The weakest factor shows how much this rank leaves unexplained.
    penalty = 0.3 * float((items**2).mean(axis=0).min()) + 0.1 * regularization
    offsets = (biases.users[:, None] if objective.biases else 0) + (biases.items + objective.mean)
    offsets = offsets.astype(np.float32)
    residuals = Table((table.values - offsets) / np.float32(objective.scale), table.weights)

    def solve(other: np.ndarray, ratings: Table) -> np.ndarray:
        unit = Objective(0.0, 1.0, objective.mean_weight, biases=False)
        return FoldIn(Side(other, np.zeros(len(other))), unit, penalty).solve_table(ratings)

    users = solve(items, residuals)
    unseen = np.flatnonzero(missing[rows].all(axis=0))
    if len(unseen):
        items[unseen] = solve(users, residuals.columns(unseen))
    values = users @ (items.T * np.float32(objective.scale))
    values += offsets
    np.copyto(values, table.values, where=~missing)
    weights = table.weights
    if weights is not None:
        weights = np.where(missing, np.float32(objective.mean_weight), weights)
    return _problem(Table(values, weights), objective)


def _fullest_rows(missing: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample the rows that rate nearly the same columns as the fullest row."""
    fullest = np.count_nonzero(missing, axis=1).argmin()
    shared = np.count_nonzero(missing < ~missing[fullest], axis=1)
    best = np.sort(shared)[-2:][0]  # the fullest itself does not count
    rows = np.flatnonzero(shared >= np.median(shared[shared >= 0.9 * best]))
    return np.sort(rng.permutation(rows)[:_IMPUTER_ROWS])


def _problem(table: Table, objective: Objective) -> Problem:
    return Problem(table, objective, table.sums(np.zeros(table.shape[1])))
