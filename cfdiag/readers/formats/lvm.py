"""Reads LabVIEW measurement files through lvm_read."""

from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import lvm_read
import numpy as np

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.cells import head_of
from cfdiag.readers.contents import Clock, Contents, Series, loader_of
from cfdiag.readers.roles import TIME


def scan(path: Path, stack: ExitStack) -> Contents:
    limits.check_bytes(path.stat().st_size, limits.MAX_LVM_BYTES)
    head, encoding = head_of(path)
    file = stack.enter_context(path.open(encoding=encoding, errors="replace"))
    # lvm_read.read is avoided, because it always unpickles a file that lies beside this one.
    parsed = lvm_read.read_lines(file, "," if "\nSeparator," in head else "\t")
    segments = [parsed[at] for at in range(parsed["Segments"]) if len(parsed[at]["data"])]
    if not segments:
        raise InputError("holds no samples")
    runs: dict[tuple, list[dict[str, Any]]] = {}
    for segment in segments:  # The same channels under a new header continue a recording.
        key = (*segment["Channel names"], *map(str, segment.get("Delta_X", ())))
        runs.setdefault(key, []).append(segment)
    scopes = [f"{at}/" if len(runs) > 1 else "" for at in range(1, len(runs) + 1)]
    pairs = zip(scopes, runs.values(), strict=True)
    return Contents([series for scope, run in pairs for series in _series(scope, run)])


def _series(scope: str, run: list[dict[str, Any]]) -> list[Series]:
    first, channels = run[0], []
    names = first["Channel names"][: min(segment["data"].shape[1] for segment in run)]
    # Settings stand in their channel's column, counted from the one after the first X_Value.
    offset = 1 if names[0] == "X_Value" else 0

    def setting(segment: dict[str, Any], key: str, at: int) -> Any:
        return next(iter(segment.get(key, ())[at - offset :]), None)

    for at, name in enumerate(names):
        if name == "Comment":
            continue
        parts = [_without_padding(segment["data"][:, at]) for segment in run]
        values = np.concatenate(parts)
        series = Series(scope + name, len(values), loader_of(values), group=scope, scope=scope)
        channels.append(series)
        if name == "X_Value":
            series.excluded_as, series.unit = TIME, "s"
            continue
        if (setting(first, "X_Dimension", at) or "Time") != "Time":
            raise InputError("holds a spectrum or other function, not a time history")
        step = setting(first, "Delta_X", at)
        # Segments are joined only where each starts as the one before it ends.
        starts = np.array([setting(segment, "X0", at) or 0 for segment in run], dtype=float)
        lengths = np.array([len(part) for part in parts])
        jumps = np.abs(np.diff(starts) - lengths[:-1] * (step or 0))
        clock = _clock(step)
        joined = jumps <= (step or 0) * (0.5 + clock.rate_error * lengths[:-1])
        series.clock = replace(clock, gaps=tuple(np.cumsum(lengths)[:-1][~joined].tolist()))
        series.unit, series.has_format_clock = (
            setting(first, "Y_Unit_Label", at) or None,
            clock.rate is not None,
        )
        series.has_name = not name.startswith("Untitled")
    return channels


def _without_padding(values: np.ndarray) -> np.ndarray:
    """Drop the empty cells at the end of a channel that is shorter than its neighbours."""
    present = np.flatnonzero(~np.isnan(values))
    return values[: present[-1] + 1] if len(present) else values


def _clock(step: float | None) -> Clock:
    """Allow for LabVIEW's rounding of the step to six decimals. A step of 1 means none."""
    if not step or not 0 < step < 1:
        return Clock()
    is_rounded = Decimal(str(step)).as_tuple().exponent == -6
    return Clock.of_step(step, 0.5e-6 / step if is_rounded and step >= 1e-4 else 0.0)
