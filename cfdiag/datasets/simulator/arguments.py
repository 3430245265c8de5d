"""Checks the arguments that the simulators share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cfdiag.datasets.simulator.interference import INTERFERENCE
from cfdiag.errors import InputError, positive

MAX_VALUES = 10**9  # This is 4 GB of float32.
_MAX_LEVEL = 1000


def sampling(rate: Any, duration: Any, recordings: int, channels: int) -> tuple[float, int]:
    """Return the rate, and the number of samples in a recording."""
    rate = positive("rate", rate)
    samples = rate * positive("duration", duration)
    if samples < 1:
        raise InputError(f"duration is {duration!r}: not one sample at {rate:g} Hz; give more")
    if recordings * max(samples, rate, 1000) * channels > MAX_VALUES:
        raise InputError(
            f"{recordings:,} recordings of {duration} s at {rate:g} Hz are too many for one call, "
            f"which makes up to {MAX_VALUES:,} values; simulate them in parts"
        )
    return rate, round(samples)


def number(name: str, given: Any, least: float = 0, most: float = _MAX_LEVEL) -> float:
    return float(per_recording(name, given, 1, least, most)[0])


def interference(given: Any) -> frozenset[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    kinds = list(given) if several else [] if given is None else [given]
    for kind in kinds:
        if kind not in INTERFERENCE:
            raise InputError(f"interference is {kind!r}; give any of {', '.join(INTERFERENCE)}")
    return frozenset(kinds)


def texts(name: str, given: Any) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    texts = list(given) if several else [given]
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise InputError(f"{name} is {given!r}; give one or more names")
    return [text.strip() for text in texts]


def per_recording(
    name: str, given: ArrayLike, total: int, least: float = 0, most: float = _MAX_LEVEL
) -> np.ndarray:
    try:
        values = np.broadcast_to(np.asarray(given, float), total)
    except (TypeError, ValueError) as error:
        several = f", or {total}: one a recording" if total > 1 else ""
        raise InputError(f"{name} must be one number{several}") from error
    wrong = values[~((least <= values) & (values <= most))]
    if len(wrong):
        raise InputError(f"{name} is {wrong[0]:g}; give a number from {least} to {most:,}")
    return values


def entropy(random_state: Any) -> int:
    try:
        return int(np.random.default_rng(random_state).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(f"random_state is {random_state!r}; give a whole number from 0") from error
