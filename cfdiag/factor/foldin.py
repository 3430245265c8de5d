"""Exact ridge fold-in: the factors of a new row, given those of the items."""

import numpy as np


def projection(
    item_factors: np.ndarray, penalty: float | np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """The (observed columns, rank) matrix that maps a centred row's observed values to its factors.

    `row[observed] @ projection(...)` is the `p` that minimises
    `|row[observed] - item_factors[observed] @ p|² + penalty |p|²`. The penalty is one number, or
    one for each factor. The solve is in float64; the result has the type of `item_factors`.
    """
    design = item_factors[observed].astype(np.float64)
    gram = design.T @ design
    # With no penalty and too few columns, this leaves the shortest of the exact fits.
    gram.flat[:: len(gram) + 1] += np.maximum(penalty, 1e-11 * gram.diagonal().max() + 1e-100)
    return (design @ np.linalg.inv(gram)).astype(item_factors.dtype)
