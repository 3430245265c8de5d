"""A factorization's settings, checked."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from cfdiag.errors import InputError, whole
from cfdiag.threads import thread_count

MOST_RANK = 4096


def _number(name: str, value: Any, below: float, other: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below:
        raise InputError(f"{name} is {value!r}; give {other}a number from 0 to below {below:g}")


def _choice(name: str, value: Any, *choices: Any) -> None:
    if not any(value == choice for choice in choices):
        raise InputError(f"{name} is {value!r}; give one of {', '.join(map(repr, choices))}")


@dataclass(frozen=True)
class Settings:
    """See `Factorization`."""

    rank: int
    epochs: int
    regularization: float | str
    biases: bool
    init: str
    solver: str
    tolerance: float
    validation_fraction: float
    patience: int
    warm_start: bool
    n_jobs: int | None
    random_state: int | None

    def __post_init__(self) -> None:
        whole("rank", self.rank, 1, MOST_RANK)
        whole("epochs", self.epochs, 0)
        whole("patience", self.patience, 1)
        if self.regularization != "auto":
            _number("regularization", self.regularization, 1e6, "'auto' or ")
        _number("tolerance", self.tolerance, 1)
        _number("validation_fraction", self.validation_fraction, 1)
        _choice("biases", self.biases, True, False)
        _choice("warm_start", self.warm_start, True, False)
        _choice("init", self.init, "auto", "spectral", "random")
        _choice("solver", self.solver, "auto", "tiles", "batches")
        thread_count(self.n_jobs)
        if self.random_state is not None:
            whole("random_state", self.random_state, 0)
