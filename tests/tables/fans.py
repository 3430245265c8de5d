"""A logger's table of overall values, for fans at two speeds."""

import numpy as np
import pandas as pd

COLUMNS = ["velocity", "acceleration", "kurtosis", "1x", "2x", "high band"]
GAINS = {
    "normal": [1, 1, 1, 1, 1, 1],
    "imbalance": [3, 1.1, 1, 5, 1, 1],
    "bearing": [1.1, 3, 3, 1, 1, 6],
    "misalignment": [2, 1.1, 1, 1, 6, 1],
}
TAUGHT = "normal", "imbalance", "bearing"


def fans(conditions=TAUGHT, count=40, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    labels = np.tile(np.array(conditions, object), count)
    speeds = rng.choice([1.0, 2.0], len(labels))
    values = np.array([GAINS[label] for label in labels]) * [2, 0.003, 3, 1, 0.2, 1e-6]
    values *= speeds[:, None] ** np.array([1, 2, 0, 1, 1, 2])
    table = pd.DataFrame(values * rng.lognormal(0, 0.1, values.shape), columns=COLUMNS)
    table["rpm"], table["temperature"] = 750 * speeds, rng.normal(5, 4, len(labels))
    return table.mask(rng.random(table.shape) < missing), labels
