"""The range of a model's ratings, and the strays that lie far outside it."""

from typing import NamedTuple

import numpy as np

_LEAST_RATINGS = 30  # fewer do not show a range
_MOST_STRAYS, _MOST_STRAY_SHARE = 10, 0.01  # more than both are no slips, but a wider scale


class Span(NamedTuple):
    lowest: float
    highest: float

    @staticmethod
    def of(values: np.ndarray, weights: np.ndarray | None) -> "Span":
        """The range of the ratings that have weight. NaN is missing."""
        heard = (values if weights is None else values[weights > 0]).ravel()
        return Span(
            float(np.fmin.reduce(heard, initial=np.inf)),
            float(np.fmax.reduce(heard, initial=-np.inf)),
        )

    def widened(
        self, values: np.ndarray, weights: np.ndarray, known: int
    ) -> tuple["Span", np.ndarray]:
        """This range of `known` ratings with more taken in, and the places of the strays left out.

        A stray lies outside the range by more than its width.
        """
        if self.lowest <= values.min() and values.max() <= self.highest:
            return self, np.empty(0, int)
        width = self.highest - self.lowest
        far = (values < self.lowest - width) | (values > self.highest + width)
        far &= (weights > 0) & (width > 0 and known >= _LEAST_RATINGS)
        if far.sum() > max(_MOST_STRAYS, _MOST_STRAY_SHARE * known):
            far[:] = False
        near = Span.of(values[~far], weights[~far])
        span = Span(min(self.lowest, near.lowest), max(self.highest, near.highest))
        return span, np.flatnonzero(far)
