"""From scores to log probabilities, without the import that `scipy.special` costs."""

import numpy as np


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """Along the last axis, in float64."""
    shifted = scores.astype(np.float64, copy=False) - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
