"""Gives balanced accuracy a confidence interval that counts groups, not recordings."""

import numpy as np
import pandas as pd

LEVEL = 0.95
_DRAWS = 4000
_WEIGHTS_AT_ONCE = 2**22


def balanced_accuracy_interval(
    right: np.ndarray, conditions: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """Run a Bayesian bootstrap over the groups, with one imagined group added.

    That group is all wrong for the lower end and all right for the upper, so a faultless run on
    few groups still gets a wide interval. With one recording a group and conditions of equal size,
    this is the Clopper-Pearson interval.
    """
    group, condition = pd.factorize(groups)[0], pd.factorize(conditions)[0]
    # The shares stay fixed. If they were resampled within conditions, a condition with few groups
    # would seem certain.
    share = 1 / np.bincount(condition)[condition]
    group_weights, correct_weights = np.bincount(group, share), np.bincount(group, share * right)
    rng, batch = (
        np.random.default_rng(0),
        max(min(_WEIGHTS_AT_ONCE // len(group_weights), _DRAWS), 1),
    )
    low, high = [], []
    for _ in range(-(-_DRAWS // batch)):
        weights = rng.standard_exponential((batch, len(group_weights)))
        imagined = rng.choice(
            group_weights, batch, p=group_weights / group_weights.sum()
        ) * rng.exponential(size=batch)
        correct, total = weights @ correct_weights, weights @ group_weights + imagined
        low.append(correct / total)
        high.append((correct + imagined) / total)
    tail = (1 - LEVEL) / 2
    return float(np.quantile(low, tail)), min(float(np.quantile(high, 1 - tail)), 1.0)
