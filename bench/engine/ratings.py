"""Loads or simulates ratings, each set with a held-out part."""

import sys
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bench.common import data_folder, has_data

TRUE_RANK, NOISE = 8, 0.3
MOVIELENS_FOLDERS = "movielens", "movielens_100k", "movielens_1m"


class Split(NamedTuple):
    train: pd.DataFrame  # in random order
    test: pd.DataFrame
    shape: tuple[int, int]
    stars: tuple[float, float] | None = None  # predictions are clipped to these

    def csr(self):
        return csr_array((self.train.rating, (self.train.user, self.train.item)), self.shape)

    def error(self, predict):
        predicted = predict(self.test.user.to_numpy(), self.test.item.to_numpy())
        if self.stars:
            predicted = np.clip(predicted, *self.stars)
        return float(np.sqrt(np.mean((predicted - self.test.rating.to_numpy()) ** 2)))


class Truth:
    """Simulated ratings: a mean, biases, factors whose product has unit variance, and noise."""

    def __init__(self, shape, rng):
        self.rng = rng
        self.factors = [rng.normal(0, TRUE_RANK**-0.25, (n, TRUE_RANK)).astype("f") for n in shape]
        self.biases = [rng.normal(0, 0.3, n).astype("f") for n in shape]

    def rate(self, users, items):
        ratings = 3.5 + NOISE * self.rng.standard_normal(len(users), np.float32)
        ratings += self.biases[0][users] + self.biases[1][items]
        for factor in range(TRUE_RANK):
            ratings += self.factors[0][:, factor][users] * self.factors[1][:, factor][items]
        return ratings


def _frame(users, items, ratings):
    return pd.DataFrame({"user": users.astype("i"), "item": items.astype("i"), "rating": ratings})


@lru_cache(1)
def simulated(users, items, count, power_law=False):
    rng = np.random.default_rng(0)
    held = min(count // 10, 200_000)

    def draw(length, exponent):
        odds = np.arange(3, length + 3) ** -exponent
        return rng.choice(length, 2 * count, p=odds / odds.sum())

    if power_law:
        cells = draw(users, 0.6) * items + draw(items, 0.9)
    else:
        cells = rng.integers(users * items, size=int(1.3 * count))
    cells.sort()
    cells = rng.permutation(cells[np.diff(cells, prepend=-1) > 0])[: count + held]
    pairs = np.divmod(cells, items)
    frame = _frame(*pairs, Truth((users, items), rng).rate(*pairs))
    return Split(frame[held:], frame[:held], (users, items))


def table(users, items, missing):
    """Simulate an array with NaN in its missing cells, and fresh ratings of some cells to score.

    The scored cells are missing ones, if there are any.
    """
    rng = np.random.default_rng(0)
    truth = Truth((users, items), rng)
    values = truth.rate(*np.divmod(np.arange(users * items), items)).reshape(users, items)
    values[rng.random(values.shape) < missing] = np.nan
    cells = np.flatnonzero(np.isnan(values)) if missing else np.arange(values.size)
    pairs = np.divmod(rng.choice(cells, 200_000), items)
    return values, Split(None, _frame(*pairs, truth.rate(*pairs)), values.shape)


@cache
def has_movielens():
    """Tell whether the MovieLens sets are there. If they are not, say so once."""
    found = has_data() and all((data_folder() / name).is_dir() for name in MOVIELENS_FOLDERS)
    if not found:
        print("MovieLens is left out, and simulated ratings take its place.", file=sys.stderr)
    return found


def small_simulated():
    return simulated(3_000, 1_000, 200_000, power_law=True)


def movielens():
    frame = pd.read_csv(data_folder() / "movielens" / "ratings.csv").sample(frac=1, random_state=0)
    users, items = (pd.factorize(frame[name], sort=True)[0] for name in ("userId", "movieId"))
    frame, held = _frame(users, items, frame.rating.to_numpy("f")), len(frame) // 10
    return Split(frame[held:], frame[:held], (users.max() + 1, items.max() + 1), (0.5, 5))


def movielens_100k():
    """Return the five standard folds of MovieLens 100K."""
    table = np.loadtxt(data_folder() / "movielens_100k" / "u.data", int)
    frame = _frame(table[:, 0] - 1, table[:, 1] - 1, table[:, 2].astype("f"))
    shape, folds = tuple(table[:, :2].max(axis=0)), frame.index // 20_000
    return [Split(frame[folds != fold], frame[folds == fold], shape, (1, 5)) for fold in range(5)]


def movielens_1m():
    parts = np.load(data_folder() / "movielens_1m" / "ratings.npz")
    train, test = (_frame(*(parts[prefix + column] for column in "uir")) for prefix in ("", "t"))
    shape = tuple(max(train[name].max(), test[name].max()) + 1 for name in ("user", "item"))
    return Split(train, test, shape, (1, 5))


def real_or_simulated():
    if not has_movielens():
        return {"Simulated 200K": small_simulated()}
    return {
        "MovieLens 1M": movielens_1m(),
        "MovieLens 100K": movielens_100k()[0],
        "MovieLens latest-small": movielens(),
    }
