"""Named arrays, as MAT and NumPy files hold them: signals among settings and scalars."""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cfdiag.readers import limits
from cfdiag.readers.clock import USUAL_RATES
from cfdiag.readers.contents import Clock, Contents, Series, unusable
from cfdiag.readers.roles import TIME
from cfdiag.readers.spelling import RATE_NAME, STEP_NAME
from cfdiag.recording import MAX_CHANNELS

# A bare `rate` is not among them: some files mean the shaft's.
_FACT = re.compile(
    rf"(?P<prefix>.*?)(?:(?<![a-z])(?:(?P<rate>(?:{RATE_NAME})(?:_?hz)?)|(?P<step>{STEP_NAME})"
    r"|(?P<unit>units?))|(?P<rpm>rpm))",
    re.IGNORECASE,
)
# What tells the channels of one recording apart: an axis, a direction or a sensor's number.
_CHANNEL_MARK = re.compile(
    r"(?:(?<![a-z])|(?<=acc)|(?<=accel)|(?<=vib)|(?<=^[av]))[xyz](?![a-z0-9])"
    r"|horizontal|vertical|axial|radial|tangential"
    r"|(?<![a-z])(?:a|ai|acc|accel|ch|chan|channel|sensor|vib)_?\d\d?(?!\d)"
)


class Array(NamedTuple):
    """An array that may not have been read yet."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]


def contents_of(arrays: dict[str, Array]) -> Contents:
    """The series in `arrays`, whose names join struct fields by dots."""
    series = [
        one
        for name, array in arrays.items()
        if math.prod(array.shape) > 1 or len(arrays) == 1
        for one in series_of(name, array)
    ]
    facts = _facts(arrays, [one.name for one in series])
    for one in series:
        rate, step, unit, rpm = (_nearest(facts[kind], one.name) for kind in facts)
        clock = Clock(float(rate)) if rate else Clock.of_step(step and float(step))
        if clock.rate and clock.rate < USUAL_RATES[0]:  # it may be in kHz, or from a step in ms
            clock = Clock(doubt=f"it states {rate or step:g}, in no known unit")
        one.clock = clock
        one.unit, one.rpm = one.unit or unit, rpm and float(rpm)
    return Contents(series)


def series_of(name: str, array: Array) -> list[Series]:
    shape = tuple(size for size in array.shape if size != 1) or (1,)
    length, scope = max(shape) if all(shape) else 0, name[: name.rfind(".") + 1]
    if array.dtype.kind not in "iufM":
        kinds = {
            "c": "complex, as a spectrum is",
            "O": "pickled, and is never loaded",
            "b": "logical",
        }
        return [unusable(name or "1", length, kinds.get(array.dtype.kind, "text"), scope)]
    if len(shape) > 2 or (len(shape) == 2 and min(shape) > MAX_CHANNELS):
        why = f"of shape {shape}, not samples by at most {MAX_CHANNELS} channels"
        return [unusable(name or "1", length, why, scope)]

    @cache
    def load() -> np.ndarray:
        limits.check_samples(length)
        limits.check_bytes(math.prod(shape) * array.dtype.itemsize)
        values = array.load().reshape(shape)
        if values.dtype.kind == "M":
            return (values - values.flat[0]) / np.timedelta64(1, "s")
        return values.T if shape[0] < shape[-1] else values  # time runs along the longer side

    if len(shape) == 1 or not length:
        one = Series(name or "1", length, load if length else lambda: np.empty(0), scope=scope)
        one.named = not re.fullmatch(r"(arr_\d+)?", name)
        one.group = scope + _CHANNEL_MARK.sub("*", one.own_name.lower())
        if array.dtype.kind == "M":
            one.aside, one.unit = TIME, "s"
        return [one]
    names = [f"{name}.{at + 1}".lstrip(".") for at in range(min(shape))]
    return [
        Series(column, length, load, column=at, named=False, group=name, scope=scope)
        for at, column in enumerate(names)
    ]


def _facts(arrays: dict[str, Array], names: list[str]) -> dict[str, list[tuple[str, float | str]]]:
    """The scalars that state something, each with the prefix of the series that it is about."""
    facts: dict[str, list] = {"rate": [], "step": [], "unit": [], "rpm": []}
    for name, array in arrays.items():
        match = _FACT.fullmatch(name) if math.prod(array.shape) == 1 else None
        if not match or array.dtype.kind not in ("U" if match["unit"] else "iuf"):
            continue
        value, prefix = array.load().item(), match["prefix"].rstrip("_")
        while prefix.endswith(".") and not any(other.startswith(prefix) for other in names):
            prefix = prefix[: prefix.rfind(".", 0, -1) + 1]  # a struct of settings
        if match["unit"] or 0 < value < math.inf:
            facts[str(match.lastgroup)].append((prefix, value))
    return facts


def _nearest(stated: list[tuple[str, float | str]], name: str) -> Any:
    """The value stated closest to the series `name`, unless two such disagree."""
    about = [(len(prefix), value) for prefix, value in stated if name.startswith(prefix)]
    closest = {value for depth, value in about if depth == max(depth for depth, _ in about)}
    return closest.pop() if len(closest) == 1 else None
