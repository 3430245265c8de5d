"""The protocols' clips as cfdiag takes them."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import cfdiag
from bench.protocols import Clip

_bearing = cache(cfdiag.Bearing)


def recordings(clips: Iterable[Clip], named: bool = False) -> list[cfdiag.Recording]:
    """Test clips never show which machine they come from."""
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
    """`diagnose`, with the `truth`, and whether each clip was `answered` and is `right`."""
    table = model.diagnose(recordings(clips)).assign(truth=labels(clips))
    answered = table["verdict"].isin(["normal", "fault"])
    return table.assign(answered=answered, right=table["condition"] == table["truth"])
