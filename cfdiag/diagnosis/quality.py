"""Checks the data quality of each channel of a recording, without a model."""

from dataclasses import dataclass, replace

import numpy as np

from cfdiag.columns import FEWEST_SAMPLES, Outline, rate_in
from cfdiag.diagnosis.verdicts import BAD_DATA
from cfdiag.recording import Recording


@dataclass(frozen=True)
class Quality:
    """One channel's levels in the signal's unit, and whether it is good or bad data.

    `rms` and `peak` are measured about the mean.
    """

    mean: float | None = None
    rms: float | None = None
    peak: float | None = None
    quality: str | None = None
    note: str | None = None


def channel_quality(recording: Recording) -> list[Quality]:
    return [
        _quality(replace(recording, signal=signal, channels=None, notes=()))
        for signal in recording.signal.T
    ]


def _quality(channel: Recording) -> Quality:
    with np.errstate(all="ignore"):
        mean = float(channel.signal.mean(dtype=np.float64))
        centred = channel.signal - mean
        peak = float(max(centred.max(), -centred.min()))
        rms = float(
            np.sqrt(np.einsum("ij,ij->", centred, centred, dtype=np.float64) / len(centred))
        )
    outline = Outline.of(channel)
    if not outline.is_long_enough:
        return Quality(mean, rms, peak, BAD_DATA, f"too short: under {FEWEST_SAMPLES} samples")
    rated = rate_in(outline.layout([]), channel)
    note = "; ".join(
        [*(problem.cause for problem in rated.problems.values()), *rated.notes.get(0, [])]
    )
    return Quality(mean, rms, peak, BAD_DATA if rated.problems else "good", note or None)
