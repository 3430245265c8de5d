"""Checks the settings of a `Factorization`."""

import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cfdiag.errors import InputError, choice, whole
from cfdiag.threads import thread_count

MAX_RANK = 4096
MIN_SWEEPS = 10  # fewer samples cannot estimate a standard deviation

Seed = int | np.random.Generator | np.random.RandomState | None


def drawn_seed(random_state: Seed, advance: bool) -> int | None:
    """Turn `random_state` into a number. A generator's state moves only if `advance` is set."""
    source = random_state if advance else copy.deepcopy(random_state)
    if isinstance(source, np.random.Generator | np.random.RandomState):
        return int.from_bytes(source.bytes(6), "little")
    return source


def _check_number(name: str, value: Any, below: float, other: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below:
        raise InputError(f"{name} is {value!r}; give {other}a number from 0 to below {below:g}")


@dataclass(frozen=True)
class Settings:
    """The arguments of `Factorization`, which documents them."""

    rank: int
    epochs: int
    regularization: float | str
    biases: bool
    init: str
    solver: str
    sweeps: int
    clip: bool
    tolerance: float
    validation_fraction: float
    patience: int
    warm_start: bool
    n_jobs: int | None
    random_state: int | None

    def __post_init__(self) -> None:
        whole("rank", self.rank, 1, MAX_RANK)
        whole("epochs", self.epochs, 0)
        whole("sweeps", self.sweeps, MIN_SWEEPS)
        whole("patience", self.patience, 1)
        if self.regularization != "auto":
            _check_number("regularization", self.regularization, 1e6, "'auto' or ")
        _check_number("tolerance", self.tolerance, 1)
        _check_number("validation_fraction", self.validation_fraction, 1)
        choice("biases", self.biases, True, False)
        choice("clip", self.clip, True, False)
        choice("warm_start", self.warm_start, True, False)
        choice("init", self.init, "auto", "spectral", "random")
        choice("solver", self.solver, "auto", "tiles", "batches", "gibbs")
        thread_count(self.n_jobs)
        if self.random_state is not None:
            whole("random_state", self.random_state, 0)
