"""Factors from a singular value decomposition, with missing blocks filled in first."""

import numpy as np

from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.objective import Objective, Problem, Side
from cfdiag.factor.ratings import Table
from cfdiag.factor.svd import truncated_svd

_LEAST_SHARE = 0.01  # of a singular value: a factor that starts at zero stays there
_GUIDE_RANK, _GUIDE_ROWS = 32, 256  # of the small model that fills missing blocks


def spectral_factors(
    problem: Problem,
    biases: tuple[np.ndarray, np.ndarray],
    rank: int,
    regularization: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """User and item factors at unit scale, given their biases in the ratings' units."""
    if has_holes(problem):
        problem = _filled(problem, biases, min(rank, _GUIDE_RANK), regularization, rng)
    return _shrunken_svd(problem, biases, rank, regularization, rng)


def _shrunken_svd(
    problem: Problem,
    biases: tuple[np.ndarray, np.ndarray],
    rank: int,
    regularization: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The shrunken SVD of the ratings less their biases, with missing cells as zeros.

    Rows and columns are divided by the root of their weight, which makes this the objective's
    minimum for a full matrix. A row with few ratings is held back: its part is mostly noise.
    """
    ratings, objective, _ = problem
    user_scales, item_scales = (
        1 / np.sqrt(counts + rank * problem.missing_share + 1e-12) for counts in problem.counts
    )
    matrix = ratings.normalized(
        (biases[0], biases[1] + objective.mean),
        (user_scales / (objective.scale * objective.mean_weight), item_scales),
    )
    left, values, right = truncated_svd(matrix, rank, rng)
    lengths = np.sqrt(np.maximum(values - regularization, _LEAST_SHARE * values) * ratings.count)

    def factors(vectors: np.ndarray, scales: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(vectors), rank), np.float32)
        padded[:, : len(values)] = vectors * lengths * scales.astype(np.float32)[:, None]
        return padded

    return [factors(left, user_scales), factors(right, item_scales)]


def has_holes(problem: Problem) -> bool:
    """Whether a table lacks whole blocks: its rows or columns differ more than chance explains."""
    table, share = problem.ratings, problem.missing_share
    return (
        isinstance(table, Table)
        and share > 0
        and any(
            counts.var() > 4 * length * share * (1 - share)
            for counts, length in zip(problem.counts, table.shape[::-1], strict=True)
        )
    )


def _filled(
    problem: Problem,
    biases: tuple[np.ndarray, np.ndarray],
    rank: int,
    regularization: float,
    rng: np.random.Generator,
) -> Problem:
    """The table with its missing cells predicted by a small model of its fullest rows.

    An SVD takes a block of zeros for data, and spends factors on it that SGD is slow to unlearn:
    they cost nothing on the rated cells.
    """
    table, objective = problem.ratings.as_table(), problem.objective
    missing = np.isnan(table.values)
    rows = _fullest_rows(missing, rng)
    guide = _problem(table.take(rows), objective)
    items = _shrunken_svd(guide, (biases[0][rows], biases[1]), rank, 0.0, rng)[1]
    # The weakest factor shows how much this rank leaves unexplained.
    penalty = 0.3 * float((items**2).mean(axis=0).min()) + 0.1 * regularization
    offsets = (biases[0][:, None] if objective.biases else 0) + (biases[1] + objective.mean)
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
    """Some of the rows that rate much the same columns as the fullest."""
    fullest = np.count_nonzero(missing, axis=1).argmin()
    shared = np.count_nonzero(missing < ~missing[fullest], axis=1)
    best = np.sort(shared)[-2:][0]  # the fullest itself does not count
    rows = np.flatnonzero(shared >= np.median(shared[shared >= 0.9 * best]))
    return np.sort(rng.permutation(rows)[:_GUIDE_ROWS])


def _problem(table: Table, objective: Objective) -> Problem:
    return Problem(table, objective, table.tally(np.zeros(table.shape[1])))
