"""Folds in a row whose factors cannot be negative, such as the sizes of several faults."""

import numpy as np

from cfdiag.jit import kernel

_MAX_SWEEPS = 200
_TOLERANCE = 1e-7  # share of the largest factor


def fold_in_nonnegative(ratings: np.ndarray, items: np.ndarray, ridge: float = 1e-6) -> np.ndarray:
    """Find the factors `a ≥ 0` of one row that minimize `|ratings − items a|² + ridge |a|²`.

    `items` is (items, factors). A rating that is NaN is ignored.
    """
    observed = ~np.isnan(ratings)
    design = items[observed].astype(float)
    factors = np.zeros(design.shape[1])
    _coordinate_descent(design.T @ design, design.T @ ratings[observed], ridge, factors)
    return factors


@kernel()
def _coordinate_descent(
    gram: np.ndarray, targets: np.ndarray, ridge: float, factors: np.ndarray
) -> None:
    """Set each factor in turn to its best non-negative value, until none moves."""
    for _ in range(_MAX_SWEEPS):
        moved = largest = 0.0
        for at in range(len(factors)):
            residual = targets[at]
            for other in range(len(factors)):
                residual -= gram[at, other] * factors[other] * (other != at)
            best = max(residual / (gram[at, at] + ridge), 0.0)
            moved, largest = max(moved, abs(best - factors[at])), max(largest, best)
            factors[at] = best
        if moved <= _TOLERANCE * largest:
            return
