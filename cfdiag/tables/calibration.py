"""Learns how to turn losses into confidence and novelty, from held-out labelled rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_PRIOR_ROWS = 3  # Each condition's usual loss is shrunk towards the overall one by this many rows.
_NOVELTY_SIGMAS = 3.1  # One row in a thousand of a taught condition lies further out.
_NOVELTY_LIMIT_RANGE, _MIN_LOSS = (2.0, 8.0), 0.05
_WRONG_LABEL_CHANCE = 0.005  # This keeps one wrong label from lowering the confidence of every row.
_TEMPERATURES = 1.4 ** np.arange(15)


class HeldOutRows(NamedTuple):
    """Holds each held-out row's true condition, its number of cells, and its `Match`.

    Complete rows are often all classified correctly, which does not show how sure to be of a close
    call. So each row is also matched with half of its cells missing, for `halved_evidence`.
    """

    truth: np.ndarray
    cells: np.ndarray
    losses: np.ndarray
    evidence: np.ndarray
    halved_evidence: np.ndarray


class Calibration(NamedTuple):
    """Turns losses into probabilities and novelty.

    Attributes:
        usual: for each condition, the usual loss per cell of its own rows.
        overall: the usual loss per cell for a condition that is not in `usual`.
        limit: the novelty that a row of a taught condition seldom passes.
        temperature: the factor by which log likelihoods are divided, so as not to be too sure.
        cells: the number of cells that a labelled row usually has.
    """

    usual: dict[str, float]
    overall: float
    limit: float
    temperature: float
    cells: float

    @staticmethod
    def fit(conditions: Sequence[str], folds: Sequence[HeldOutRows]) -> "Calibration":
        joined = HeldOutRows(*map(np.concatenate, zip(*folds, strict=True)))
        truth, cells, losses, *evidence = (field[joined.cells > 0] for field in joined)
        if not len(truth):
            return Calibration({}, 1.0, _NOVELTY_LIMIT_RANGE[0], 1.0, 1.0)
        rows = np.arange(len(truth))
        log_losses = np.log(np.maximum(losses[rows, truth] / cells, _MIN_LOSS))
        overall = float(np.median(log_losses))
        usual = np.array(
            [
                np.median([*log_losses[truth == at], *[overall] * _PRIOR_ROWS])
                for at in range(len(conditions))
            ]
        )
        deviation = np.quantile(log_losses - usual[truth], 0.84)
        temperatures = max(np.exp(overall), 1) * _TEMPERATURES
        probabilities = softmax(
            np.array(evidence) / (2 * temperatures[:, None, None, None]), axis=-1
        )
        log_likelihoods = np.log(probabilities[..., rows, truth] + _WRONG_LABEL_CHANCE).sum(
            axis=(1, 2)
        )
        return Calibration(
            dict(zip(conditions, np.exp(usual).tolist(), strict=True)),
            float(np.exp(overall)),
            float(np.exp(_NOVELTY_SIGMAS * deviation).clip(*_NOVELTY_LIMIT_RANGE)),
            float(temperatures[np.argmax(log_likelihoods)]),
            float(np.median(cells)),
        )

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        """Return each condition's probability, given that one is right. All have the same prior."""
        return softmax(evidence.astype(float) / (2 * self.temperature), axis=1)

    def novelty(
        self, conditions: Sequence[str], losses: np.ndarray, cells: np.ndarray
    ) -> np.ndarray:
        """Return the loss per cell in multiples of the usual loss, as (rows, conditions)."""
        usual = np.array([self.usual.get(condition, self.overall) for condition in conditions])
        return losses / np.where(cells, cells, np.nan)[:, None] / usual

    def limits(self, cells: np.ndarray) -> np.ndarray:
        """Return each row's novelty limit, which is higher for a row with few cells.

        The mean of a few cells scatters more. This is Wilson and Hilferty's χ² quantile.
        """
        variance = 2 / (9 * np.maximum(cells, 1))
        return np.maximum((1 + _NOVELTY_SIGMAS * variance**0.5 / (1 - variance)) ** 3, self.limit)
