from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array


class Simulated(NamedTuple):
    """Ratings of rank 3 with biases and noise of 0.1. `array` has NaN where they are held out."""

    full: np.ndarray
    array: np.ndarray

    @property
    def cells(self):
        return np.nonzero(~np.isnan(self.array))

    @property
    def sparse(self):
        return coo_array((self.array[self.cells], self.cells), self.array.shape)

    @property
    def frame(self):
        users, items = self.cells
        return pd.DataFrame({"user": users, "item": items, "rating": self.array[self.cells]})

    def error(self, model, where=np.s_[:, :]):
        held = np.zeros(self.full.shape, bool)
        held[where] = np.isnan(self.array[where])
        return np.sqrt(np.mean((model.predict(*np.nonzero(held)) - self.full[held]) ** 2))


def _simulate(users=200, items=120, density=0.4, seed=0):
    rng = np.random.default_rng(seed)
    full = rng.normal(size=(users, 3)) @ rng.normal(size=(3, items)) / 3**0.5
    full += 3 + rng.normal(0, 0.3, (users, 1)) + rng.normal(0, 0.3, items)
    full += rng.normal(0, 0.1, full.shape)
    return Simulated(full, np.where(rng.random(full.shape) < density, full, np.nan))


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def ratings():
    return _simulate()


@pytest.fixture(params=["tiles", "batches"])
def solver(request):
    return request.param


@pytest.fixture(scope="session")
def stars():
    """Noisy ratings from 1 to 5, of few hits and many rare items: (to fit, held out)."""
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((600, 400)) < 6 / np.arange(6, 406) ** 0.8)
    tastes, traits = rng.normal(size=(600, 4)), rng.normal(size=(400, 4))
    liking = 3.3 + 0.3 * np.vecdot(tastes[users], traits[items]) + rng.normal(0, 0.4, 400)[items]
    values = (liking + rng.normal(0, 0.7, len(users))).round().clip(1, 5)
    frame = pd.DataFrame({"user": users, "item": items, "rating": values})
    frame = frame.sample(frac=1, random_state=0)
    return frame[6000:], frame[:6000]


@pytest.fixture(scope="session")
def movielens_folds(data):
    names = ["user", "item", "rating", "time"]
    frame = pd.read_csv(
        data / "movielens_100k" / "u.data", sep="\t", names=names, usecols=names[:3]
    )
    folds = frame.index // 20_000
    return [(frame[folds != fold], frame[folds == fold]) for fold in range(5)]
