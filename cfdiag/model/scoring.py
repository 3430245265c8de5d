"""Turns matches with centroids, and agreement in impacts, into each condition's probability."""

from dataclasses import dataclass

import numpy as np

from cfdiag.jit import kernel
from cfdiag.model.matching import Match
from cfdiag.priors import IMPACTS_TRUST

_IMPOSSIBLE = -1e9  # log odds
# A few cases cannot prove that a condition never has impacts, or always has them.
_MIN_IMPACT_RATE, _MAX_IMPACT_RATE = 0.01, 0.8


@dataclass
class Scores:
    """The scores of a group of rows.

    Attributes:
        matched: (rows, conditions), the log probability that a row matches the condition's
            centroids.
        novel: the log probability that a row matches no centroid. With `matched`, it sums to 1.
        guessed: (rows, conditions), the log probability of each condition, given that the row is
            novel.
        centroid: (rows, conditions), the best centroid of each condition, or -1.
        severity: the grades of the best condition's centroids, averaged by how well each fits.
    """

    matched: np.ndarray
    novel: np.ndarray
    guessed: np.ndarray
    centroid: np.ndarray
    severity: np.ndarray


def score(
    match: Match,
    condition_of: np.ndarray,
    centroid_prior: np.ndarray,
    condition_prior: np.ndarray,
    fault_count: int,
) -> Scores:
    """Score each condition for each row.

    Args:
        condition_of: the index of each centroid's condition.
        centroid_prior: log odds that are added to each centroid's, from `agreement`.
        condition_prior: (rows, conditions), the log odds of each condition if the row is novel.
        fault_count: the number of faults that were taught.
    """
    odds = match.odds + centroid_prior
    best = np.full(condition_prior.shape, _IMPOSSIBLE)
    centroid = np.full(best.shape, -1)
    _best_centroids(odds, condition_of, best, centroid)
    # The fewer faults were taught, the likelier it is that a row has none of them.
    novel = -np.log(max(fault_count, 1))
    total = np.logaddexp(_log_sum(best), novel)
    # For a novel row, the centroids only break ties between conditions with the same impacts.
    shortfall = np.where(centroid >= 0, best - best.max(axis=1, keepdims=True), -np.inf)
    guessed = condition_prior - np.log1p(-shortfall.clip(min=-1e3))
    severity = _severity(match, odds, condition_of, best.argmax(axis=1))
    return Scores(
        best - total, (novel - total)[:, 0], guessed - _log_sum(guessed), centroid, severity
    )


def agreement(shown: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return the (rows, conditions) log odds that each row's impacts are each condition's.

    `shown` is a row's probability of each kind of impact, and `usual` is how often a condition has
    it. A kind that is NaN in either is ignored.
    """
    shown, usual = shown[:, None], usual.clip(_MIN_IMPACT_RATE, _MAX_IMPACT_RATE)
    return IMPACTS_TRUST * np.nansum(np.log(shown * usual + (1 - shown) * (1 - usual)), axis=2)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    top = logs.max(axis=1, keepdims=True)
    return top + np.log(np.exp(logs - top).sum(axis=1, keepdims=True))


@kernel()
def _best_centroids(
    odds: np.ndarray, condition_of: np.ndarray, best: np.ndarray, centroid: np.ndarray
) -> None:
    for row in range(len(odds)):
        for at, condition in enumerate(condition_of):
            if odds[row, at] > best[row, condition] or centroid[row, condition] < 0:
                best[row, condition], centroid[row, condition] = odds[row, at], at


def _severity(
    match: Match, odds: np.ndarray, condition_of: np.ndarray, best: np.ndarray
) -> np.ndarray:
    grades = np.concatenate(
        [[], *(at_speed.candidates.centroids.severity for _, at_speed in match.by_layout)]
    )
    graded = ~np.isnan(grades)
    if not graded.any():
        return np.full(len(odds), np.nan)
    odds = np.where(condition_of == best[:, None], odds, 2 * _IMPOSSIBLE)
    weights = np.exp(odds - odds.max(axis=1, keepdims=True))
    total = weights[:, graded].sum(axis=1)
    is_mostly_graded = total > weights.sum(axis=1) / 2
    return np.where(
        is_mostly_graded, weights[:, graded] @ grades[graded] / np.maximum(total, 1e-9), np.nan
    )
