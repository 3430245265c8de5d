"""An interval for balanced accuracy that counts groups, not their windows or recordings."""

import numpy as np
import pandas as pd

LEVEL = 0.95
_DRAWS = 4000
_WEIGHTS_AT_ONCE = 2**22


def balanced_interval(
    right: np.ndarray, conditions: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """A Bayesian bootstrap over groups, with one imagined group added.

    That group is all wrong for the lower end and all right for the upper, so a faultless run on
    few groups still gets a wide interval. With one recording a group and conditions of equal size,
    this is the Clopper-Pearson interval.
    """
    group, condition = pd.factorize(groups)[0], pd.factorize(conditions)[0]
    # The shares stay fixed: resampled within conditions, one with few groups would seem certain.
    share = 1 / np.bincount(condition)[condition]
    stakes, hits = np.bincount(group, share), np.bincount(group, share * right)
    rng, step = np.random.default_rng(0), max(min(_WEIGHTS_AT_ONCE // len(stakes), _DRAWS), 1)
    low, high = [], []
    for _ in range(-(-_DRAWS // step)):
        weights = rng.standard_exponential((step, len(stakes)))
        imagined = rng.choice(stakes, step, p=stakes / stakes.sum()) * rng.exponential(size=step)
        hit, total = weights @ hits, weights @ stakes + imagined
        low.append(hit / total)
        high.append((hit + imagined) / total)
    tail = (1 - LEVEL) / 2
    return float(np.quantile(low, tail)), min(float(np.quantile(high, 1 - tail)), 1.0)
