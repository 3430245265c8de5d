"""LabVIEW measurement files, through lvm_read."""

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
from cfdiag.readers.contents import Clock, Contents, Series, held
from cfdiag.readers.roles import TIME


def scan(path: Path, stack: ExitStack) -> Contents:
    limits.check_bytes(path.stat().st_size, limits.MAX_LVM_BYTES)
    head, encoding = head_of(path)
    file = stack.enter_context(path.open(encoding=encoding, errors="replace"))
    # Not lvm_read.read: whatever its options, it unpickles a file that lies beside this one.
    parsed = lvm_read.read_lines(file, "," if "\nSeparator," in head else "\t")
    segments = [parsed[at] for at in range(parsed["Segments"]) if len(parsed[at]["data"])]
    if not segments:
        raise InputError("holds no samples")
    runs: dict[tuple, list[dict[str, Any]]] = {}
    for segment in segments:  # the same channels under a new header continue a recording
        key = (*segment["Channel names"], *map(str, segment.get("Delta_X", ())))
        runs.setdefault(key, []).append(segment)
    scopes = [f"{at}/" if len(runs) > 1 else "" for at in range(1, len(runs) + 1)]
    pairs = zip(scopes, runs.values(), strict=True)
    return Contents([one for scope, run in pairs for one in _series(scope, run)])


def _series(scope: str, run: list[dict[str, Any]]) -> list[Series]:
    first, series = run[0], []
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
        one = Series(scope + name, len(values), held(values), group=scope, scope=scope)
        series.append(one)
        if name == "X_Value":
            one.aside, one.unit = TIME, "s"
            continue
        if (setting(first, "X_Dimension", at) or "Time") != "Time":
            raise InputError("holds a spectrum or other function, not a time history")
        step = setting(first, "Delta_X", at)
        # Segments are joined only where each starts as the one before it ends.
        starts = np.array([setting(segment, "X0", at) or 0 for segment in run], dtype=float)
        lengths = np.array([len(part) for part in parts])
        slip = np.abs(np.diff(starts) - lengths[:-1] * (step or 0))
        clock = _clock(step)
        joined = slip <= (step or 0) * (0.5 + clock.slack * lengths[:-1])
        one.clock = replace(clock, gaps=tuple(np.cumsum(lengths)[:-1][~joined].tolist()))
        one.unit, one.timed = setting(first, "Y_Unit_Label", at) or None, clock.rate is not None
        one.named = not name.startswith("Untitled")
    return series


def _without_padding(values: np.ndarray) -> np.ndarray:
    """A channel that is shorter than its neighbours ends in empty cells."""
    present = np.flatnonzero(~np.isnan(values))
    return values[: present[-1] + 1] if len(present) else values


def _clock(step: float | None) -> Clock:
    """LabVIEW rounds the step to six decimals, and writes 1 where it has none."""
    if not step or not 0 < step < 1:
        return Clock()
    is_rounded = Decimal(str(step)).as_tuple().exponent == -6
    return Clock.of_step(step, 0.5e-6 / step if is_rounded and step >= 1e-4 else 0.0)
