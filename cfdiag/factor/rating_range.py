"""Tracks the range of a model's ratings, and finds outliers far outside it."""

from typing import NamedTuple

import numpy as np

_MIN_RATINGS = 30  # fewer ratings do not establish a range
_MAX_OUTLIERS, _MAX_OUTLIER_SHARE = 10, 0.01  # with more than both, the scale itself has widened


class RatingRange(NamedTuple):
    lowest: float
    highest: float

    @staticmethod
    def of(values: np.ndarray, weights: np.ndarray | None) -> "RatingRange":
        """Find the range of the ratings, ignoring NaN and those with a weight of 0."""
        weighted = (values if weights is None else values[weights > 0]).ravel()
        return RatingRange(
            float(np.fmin.reduce(weighted, initial=np.inf)),
            float(np.fmax.reduce(weighted, initial=-np.inf)),
        )

    @property
    def width(self) -> float:
        return self.highest - self.lowest

    def _far_outside(self, values: np.ndarray, weights: np.ndarray, known: int) -> np.ndarray:
        """Find the ratings that lie outside this range by more than its width."""
        width = self.width
        if not width or known < _MIN_RATINGS:
            return np.empty(0, int)
        far = (values < self.lowest - width) | (values > self.highest + width)
        return np.flatnonzero(far & (weights > 0))

    def widened(
        self, values: np.ndarray, weights: np.ndarray, known: int
    ) -> tuple["RatingRange", np.ndarray]:
        """Widen the range to cover more ratings, and return the indices of those far outside.

        If there are only a few of those, they are outliers and do not widen it. `known` is the
        number of ratings that the range came from.
        """
        if self.lowest <= values.min() and values.max() <= self.highest:
            return self, np.empty(0, int)
        far = self._far_outside(values, weights, known)
        if len(far) <= max(_MAX_OUTLIERS, _MAX_OUTLIER_SHARE * known):
            values, weights = np.delete(values, far), np.delete(weights, far)
        near = RatingRange.of(values, weights)
        return RatingRange(min(self.lowest, near.lowest), max(self.highest, near.highest)), far
