"""Finds the signals among the named arrays of a MAT or NumPy file, and the facts beside them."""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cfdiag.readers import limits
from cfdiag.readers.clock import MIN_VIBRATION_RATE_HZ
from cfdiag.readers.contents import Clock, Contents, Series, unusable_series
from cfdiag.readers.roles import TIME
from cfdiag.readers.spelling import RATE_NAME, STEP_NAME
from cfdiag.recording import MAX_CHANNELS

# A bare `rate` is not matched, because some files mean the shaft's rate by it.
_FACT = re.compile(
    rf"(?P<prefix>.*?)(?:(?<![a-z])(?:(?P<rate>(?:{RATE_NAME})(?:_?hz)?)|(?P<step>{STEP_NAME})"
    r"|(?P<unit>units?))|(?P<rpm>rpm))",
    re.IGNORECASE,
)
# The names of one recording's channels differ in an axis, a direction or a sensor's number.
_CHANNEL_ID = re.compile(
    r"(?:(?<![a-z])|(?<=acc)|(?<=accel)|(?<=vib)|(?<=^[av]))[xyz](?![a-z0-9])"
    r"|horizontal|vertical|axial|radial|tangential"
    r"|(?<![a-z])(?:a|ai|acc|accel|ch|chan|channel|sensor|vib)_?\d\d?(?!\d)"
)


class Array(NamedTuple):
    """Describes an array that may not have been read yet."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]


def contents_of(arrays: dict[str, Array]) -> Contents:
    """List the series in `arrays`, whose names join the fields of structs with dots."""
    all_series = [
        series
        for name, array in arrays.items()
        if math.prod(array.shape) > 1 or len(arrays) == 1
        for series in series_of(name, array)
    ]
    facts = _facts(arrays, [series.name for series in all_series])
    for series in all_series:
        stated = {kind: _nearest(values, series.name) for kind, values in facts.items()}
        series.clock = _stated_clock(stated["rate"], stated["step"])
        series.unit = series.unit or stated["unit"]
        series.rpm = stated["rpm"] and float(stated["rpm"])
    return Contents(all_series)


def _stated_clock(rate: float | None, step: float | None) -> Clock:
    clock = Clock(float(rate)) if rate else Clock.of_step(step and float(step))
    if clock.rate and clock.rate < MIN_VIBRATION_RATE_HZ:  # It may be in kHz, or the step in ms.
        return Clock(problem=f"it states {rate or step:g}, in no known unit")
    return clock


def series_of(name: str, array: Array) -> list[Series]:
    shape = tuple(size for size in array.shape if size != 1) or (1,)
    length, scope = max(shape) if all(shape) else 0, name[: name.rfind(".") + 1]
    if array.dtype.kind not in "iufM":
        kinds = {
            "c": "complex, as a spectrum is",
            "O": "pickled, and is never loaded",
            "b": "logical",
        }
        return [unusable_series(name or "1", length, kinds.get(array.dtype.kind, "text"), scope)]
    if len(shape) > 2 or (len(shape) == 2 and min(shape) > MAX_CHANNELS):
        why = f"of shape {shape}, not samples by at most {MAX_CHANNELS} channels"
        return [unusable_series(name or "1", length, why, scope)]

    @cache
    def load() -> np.ndarray:
        limits.check_samples(length)
        limits.check_bytes(math.prod(shape) * array.dtype.itemsize)
        values = array.load().reshape(shape)
        if values.dtype.kind == "M":
            return (values - values.flat[0]) / np.timedelta64(1, "s")
        return values.T if shape[0] < shape[-1] else values  # Time runs along the longer side.

    if len(shape) == 1 or not length:
        series = Series(name or "1", length, load if length else lambda: np.empty(0), scope=scope)
        series.has_name = not re.fullmatch(r"(arr_\d+)?", name)
        series.group = scope + _CHANNEL_ID.sub("*", series.short_name.lower())
        if array.dtype.kind == "M":
            series.excluded_as, series.unit = TIME, "s"
        return [series]
    names = [f"{name}.{at + 1}".lstrip(".") for at in range(min(shape))]
    return [
        Series(column, length, load, column=at, has_name=False, group=name, scope=scope)
        for at, column in enumerate(names)
    ]


def _facts(arrays: dict[str, Array], names: list[str]) -> dict[str, list[tuple[str, float | str]]]:
    """Collect the scalars that state a fact, each with the prefix of the series it is about."""
    facts: dict[str, list] = {"rate": [], "step": [], "unit": [], "rpm": []}
    for name, array in arrays.items():
        match = _FACT.fullmatch(name) if math.prod(array.shape) == 1 else None
        if not match or array.dtype.kind not in ("U" if match["unit"] else "iuf"):
            continue
        value, prefix = array.load().item(), match["prefix"].rstrip("_")
        while prefix.endswith(".") and not any(other.startswith(prefix) for other in names):
            # A struct of settings applies to its parent.
            prefix = prefix[: prefix.rfind(".", 0, -1) + 1]
        if match["unit"] or 0 < value < math.inf:
            facts[str(match.lastgroup)].append((prefix, value))
    return facts


def _nearest(stated: list[tuple[str, float | str]], name: str) -> Any:
    """Return the value that is stated closest to the series `name`, unless two such disagree."""
    about = [(len(prefix), value) for prefix, value in stated if name.startswith(prefix)]
    closest = {value for depth, value in about if depth == max(depth for depth, _ in about)}
    return closest.pop() if len(closest) == 1 else None
