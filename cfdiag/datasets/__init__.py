"""Provides recordings to try cfdiag on: simulated ones, and a download of real ones."""

from typing import TYPE_CHECKING

from cfdiag.datasets.simulator import (
    CONDITIONS,
    INTERFERENCE,
    TRAINS,
    simulate,
    simulate_train,
    train_faults,
)

if TYPE_CHECKING:
    from cfdiag.datasets.cwru import fetch_cwru

__all__ = [
    "CONDITIONS",
    "INTERFERENCE",
    "TRAINS",
    "fetch_cwru",
    "simulate",
    "simulate_train",
    "train_faults",
]


def __getattr__(name: str) -> object:
    if name != "fetch_cwru":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # This import is late so that simulating does not wait for the readers.
    from cfdiag.datasets.cwru import fetch_cwru

    return fetch_cwru
