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
