"""What a loss means, learnt from labelled rows that the profiles were made without."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_BORROWED_ROWS = 3  # a condition's usual loss starts as that of all conditions
_DEVIATIONS = 3.1  # one row in a thousand of a taught condition lies further out
_LIMITS, _LEAST_LOSS = (2.0, 8.0), 0.05
_MISLABELLED = 0.005  # the chance of a wrong label, so that one cannot make the model doubt all
_TEMPERATURES = 1.4 ** np.arange(15)


class Trial(NamedTuple):
    """Held-out rows: the place of each one's condition, its count of cells, and its `Match`.

    Whole rows are often all named rightly, which does not show how sure to be of a close call. So
    each is also tried with half of its cells, and gives the `harder` evidence.
    """

    truth: np.ndarray
    cells: np.ndarray
    losses: np.ndarray
    evidence: np.ndarray
    harder: np.ndarray


class Calibration(NamedTuple):
    """Attributes:
    usual: for each condition, the loss a cell of its own rows. `overall` serves any other.
    limit: the novelty that a row of a taught condition seldom passes.
    temperature: how much less sure the model may be than its likelihoods say.
    cells: how many a labelled row usually has.
    """

    usual: dict[str, float]
    overall: float
    limit: float
    temperature: float
    cells: float

    @staticmethod
    def fit(conditions: Sequence[str], trials: Sequence[Trial]) -> "Calibration":
        joined = Trial(*map(np.concatenate, zip(*trials, strict=True)))
        truth, cells, losses, *evidence = (one[joined.cells > 0] for one in joined)
        if not len(truth):
            return Calibration({}, 1.0, _LIMITS[0], 1.0, 1.0)
        rows = np.arange(len(truth))
        logs = np.log(np.maximum(losses[rows, truth] / cells, _LEAST_LOSS))
        overall = float(np.median(logs))
        usual = np.array(
            [
                np.median([*logs[truth == at], *[overall] * _BORROWED_ROWS])
                for at in range(len(conditions))
            ]
        )
        deviation = np.quantile(logs - usual[truth], 0.84)
        temperatures = max(np.exp(overall), 1) * _TEMPERATURES
        right = softmax(np.array(evidence) / (2 * temperatures[:, None, None, None]), axis=-1)
        fits = np.log(right[..., rows, truth] + _MISLABELLED).sum(axis=(1, 2))
        return Calibration(
            dict(zip(conditions, np.exp(usual).tolist(), strict=True)),
            float(np.exp(overall)),
            float(np.exp(_DEVIATIONS * deviation).clip(*_LIMITS)),
            float(temperatures[np.argmax(fits)]),
            float(np.median(cells)),
        )

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        """Of each condition, given that one is right. None is favoured for having more rows."""
        return softmax(evidence.astype(float) / (2 * self.temperature), axis=1)

    def novelty(
        self, conditions: Sequence[str], losses: np.ndarray, cells: np.ndarray
    ) -> np.ndarray:
        """(rows, conditions): the loss a cell, in multiples of the usual."""
        usual = np.array([self.usual.get(one, self.overall) for one in conditions])
        return losses / np.where(cells, cells, np.nan)[:, None] / usual

    def limits(self, cells: np.ndarray) -> np.ndarray:
        """The mean of a few cells scatters more: this is Wilson and Hilferty's χ² quantile."""
        variance = 2 / (9 * np.maximum(cells, 1))
        return np.maximum((1 + _DEVIATIONS * variance**0.5 / (1 - variance)) ** 3, self.limit)
