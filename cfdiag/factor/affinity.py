"""Learns from who rated what which items a user is likely to rate at all.

An SVD factorizes the 0/1 matrix of rated cells. A user is folded in from their row of that matrix
at each request, so new ratings count at once.
"""

from typing import Any, NamedTuple

import numpy as np

from cfdiag.factor.ratings import Lists
from cfdiag.factor.svd import truncated_svd
from cfdiag.threads import serial_blas

_RANK = 64
# Dividing by these powers of the counts keeps the most active users and items from dominating.
_USER_POWER, _ITEM_POWER = 0.5, 0.25


class Affinity(NamedTuple):
    """A user's affinity for each item is `pattern row @ inward @ outward.T`."""

    inward: np.ndarray  # (items, rank)
    outward: np.ndarray

    @staticmethod
    @serial_blas()
    def fit(ratings: Lists) -> "Affinity":
        ratings = ratings.without_zero_weights()
        user_counts, item_counts = (np.maximum(counts, 1) for counts in ratings.lengths())
        item_scales = (item_counts**-_ITEM_POWER).astype(np.float32)
        cells = np.repeat((user_counts**-_USER_POWER).astype(np.float32), np.diff(ratings.starts))
        cells *= item_scales[ratings.items]
        _, values, axes = truncated_svd(
            _csr_matrix(ratings, cells), _RANK, np.random.default_rng(0)
        )
        # Keep only the components above the largest singular value that noise alone would give.
        energy = float(np.sum(cells**2, dtype=float))
        noise = sum((energy / length) ** 0.5 for length in ratings.shape)
        signal = values > noise
        axes = axes[:, signal] * np.sqrt(1 - (noise / values[signal]) ** 2)
        return Affinity(axes * item_scales[:, None], axes / item_scales[:, None])

    def of_users(self, ratings: Lists) -> np.ndarray:
        """Return the users' factors, (users, rank). Items added since the fit are ignored."""
        known = ratings.without_zero_weights()
        known = known.where(known.items < len(self.inward))
        ones = np.ones(known.count, np.float32)
        return _csr_matrix(known, ones, len(self.inward)) @ self.inward

    def of_items(self, count: int) -> np.ndarray:
        """Return the items' factors, (items, rank), with zeros for items added since the fit."""
        added = count - len(self.outward)
        return np.pad(self.outward, ((0, added), (0, 0))) if added else self.outward


def _csr_matrix(ratings: Lists, cells: np.ndarray, width: int | None = None) -> Any:
    from scipy.sparse import csr_array

    shape = ratings.shape[0], width or ratings.shape[1]
    return csr_array((cells, ratings.items, ratings.starts), shape)
