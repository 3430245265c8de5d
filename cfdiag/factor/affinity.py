"""Which items a user is likely to rate at all, learnt from who rated what.

The 0/1 pattern of the ratings is factorized by an SVD. A user is folded in from their own row of
it, so new ratings count at once.
"""

from typing import Any, NamedTuple

import numpy as np

from cfdiag.factor.ratings import Lists
from cfdiag.factor.svd import truncated_svd
from cfdiag.threads import serial_blas

_RANK = 64
# Rows and columns are divided by these powers of their counts, or the busiest would decide all.
_USER_POWER, _ITEM_POWER = 0.5, 0.25


class Affinity(NamedTuple):
    """A user's affinity for each item is `pattern row @ inward @ outward.T`."""

    inward: np.ndarray  # (items, rank)
    outward: np.ndarray

    @staticmethod
    @serial_blas()
    def fit(ratings: Lists) -> "Affinity":
        ratings = ratings.heard()
        user_counts, item_counts = (np.maximum(counts, 1) for counts in ratings.lengths())
        item_scales = (item_counts**-_ITEM_POWER).astype(np.float32)
        cells = np.repeat((user_counts**-_USER_POWER).astype(np.float32), np.diff(ratings.starts))
        cells *= item_scales[ratings.items]
        _, values, axes = truncated_svd(_matrix(ratings, cells), _RANK, np.random.default_rng(0))
        # The largest singular value that chance alone would give. Only what stands above it counts.
        energy = float(np.sum(cells**2, dtype=float))
        noise = sum((energy / length) ** 0.5 for length in ratings.shape)
        signal = values > noise
        axes = axes[:, signal] * np.sqrt(1 - (noise / values[signal]) ** 2)
        return Affinity(axes * item_scales[:, None], axes / item_scales[:, None])

    def of_users(self, ratings: Lists) -> np.ndarray:
        """(users, rank). Items that came after the fit say nothing yet."""
        known = ratings.heard()
        known = known.where(known.items < len(self.inward))
        ones = np.ones(known.count, np.float32)
        return _matrix(known, ones, len(self.inward)) @ self.inward

    def of_items(self, count: int) -> np.ndarray:
        """(items, rank), with zeros for those that came after the fit."""
        later = count - len(self.outward)
        return np.pad(self.outward, ((0, later), (0, 0))) if later else self.outward


def _matrix(ratings: Lists, cells: np.ndarray, width: int | None = None) -> Any:
    from scipy.sparse import csr_array

    shape = ratings.shape[0], width or ratings.shape[1]
    return csr_array((cells, ratings.items, ratings.starts), shape)
