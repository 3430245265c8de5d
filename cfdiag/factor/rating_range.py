"""The range of a model's ratings, and the strays that lie far outside it."""

from typing import NamedTuple

import numpy as np

_LEAST_RATINGS = 30  # fewer do not show a range
_MOST_STRAYS, _MOST_STRAY_SHARE = 10, 0.01  # more than both are no slips, but a wider scale


class RatingRange(NamedTuple):
    lowest: float
    highest: float

    @staticmethod
    def of(values: np.ndarray, weights: np.ndarray | None) -> "RatingRange":
        """The range of the ratings that have weight. NaN is missing."""
        heard = (values if weights is None else values[weights > 0]).ravel()
        return RatingRange(
            float(np.fmin.reduce(heard, initial=np.inf)),
            float(np.fmax.reduce(heard, initial=-np.inf)),
        )

    @property
    def width(self) -> float:
        return self.highest - self.lowest

    def _outside(self, values: np.ndarray, weights: np.ndarray, known: int) -> np.ndarray:
        """The places of the ratings that miss this range of `known` ones by more than its width."""
        width = self.width
        if not width or known < _LEAST_RATINGS:
            return np.empty(0, int)
        far = (values < self.lowest - width) | (values > self.highest + width)
        return np.flatnonzero(far & (weights > 0))

    def widened(
        self, values: np.ndarray, weights: np.ndarray, known: int
    ) -> tuple["RatingRange", np.ndarray]:
        """This range with more ratings taken in, and the places of those far outside it.

        A few of those are strays, and are left out.
        """
        if self.lowest <= values.min() and values.max() <= self.highest:
            return self, np.empty(0, int)
        far = self._outside(values, weights, known)
        if len(far) <= max(_MOST_STRAYS, _MOST_STRAY_SHARE * known):
            values, weights = np.delete(values, far), np.delete(weights, far)
        near = RatingRange.of(values, weights)
        return RatingRange(min(self.lowest, near.lowest), max(self.highest, near.highest)), far
