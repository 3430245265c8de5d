"""Defines a labelled clip of vibration, and gives clips to cfdiag."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import cfdiag

ORDERS = "bpfo", "bpfi", "bsf", "ftf"
_bearing = cache(cfdiag.Bearing)


@dataclass(frozen=True)
class Clip:
    signal: np.ndarray  # (samples, channels), float32
    rate: float
    label: str | None
    rpm: float | None = None
    orders: dict[str, float] | None = None  # defect frequencies over shaft frequency
    machine: str | None = None  # the physical unit
    load: int | None = None
    severity: float | None = None
    position: int | None = None  # o'clock position of an outer-race defect
    life: float | None = None  # the share of a run to failure that has passed
    time: str | None = None  # in ISO 8601
    tacho: np.ndarray | None = None  # (samples,), one pulse a turn


def recordings(clips: Iterable[Clip], named: bool = False) -> list[cfdiag.Recording]:
    """The machine's name is withheld unless `named`, since it can give a test clip's label away."""
    return [
        cfdiag.Recording(
            clip.signal,
            clip.rate,
            rpm=clip.rpm,
            bearing=_bearing(**clip.orders) if clip.orders else None,
            tacho=clip.tacho,
            machine=clip.machine if named else None,
        )
        for clip in clips
    ]


def labels(clips: Iterable[Clip]) -> np.ndarray:
    return np.array([clip.label for clip in clips], object)


def trained(clips: list[Clip], **settings: Any) -> cfdiag.Diagnoser:
    return cfdiag.Diagnoser(**settings).fit(recordings(clips, named=True), labels(clips))


def diagnosed(model: cfdiag.Diagnoser, clips: list[Clip]) -> pd.DataFrame:
    """Diagnose the clips, and add the `truth` and whether each was `answered` and is `right`."""
    table = model.diagnose(recordings(clips)).assign(truth=labels(clips))
    answered = table["verdict"].isin(["normal", "fault"])
    return table.assign(answered=answered, right=table["condition"] == table["truth"])
