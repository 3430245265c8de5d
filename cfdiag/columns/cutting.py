"""Where a recording is cut into a layout's windows, and which of its channels are used."""

from functools import lru_cache

import numpy as np

from cfdiag.columns.channels import match_channels
from cfdiag.columns.layout import FEWEST_SAMPLES, Layout
from cfdiag.errors import NOT_A_WAVEFORM, BadDataError
from cfdiag.recording import Recording

_UNCOVERED_SHARE = 0.05  # of the samples may lie in stretches that are shorter than the window
_LOWEST_RATE = 20.0  # Hz. Below it, not even the foot of the severity band is recorded


def plan(
    layout: Layout, recording: Recording
) -> tuple[tuple[int, ...] | None, int, tuple[int, ...], tuple[str, ...]]:
    """A recording's channels to use, its windows' length and starts, and notes on these."""
    if recording.rpm == 0:
        raise BadDataError("stopped machine: its speed is 0 rpm")
    if recording.rate < _LOWEST_RATE:
        raise BadDataError(f"holds {recording.rate:g} values a second, {NOT_A_WAVEFORM}")
    samples, count = recording.signal.shape
    picks, notes = match_channels(
        layout.channel_names, layout.channel_count, recording.channels, count
    )
    length, starts, short = _cut(
        layout.seconds, layout.fewest_seconds, recording.rate, samples, recording.gaps
    )
    if recording.unit and recording.unit != layout.unit and not recording.physical_unit:
        notes += (f"its unit, {recording.unit}, is not one of vibration, and is not converted",)
    return picks, length, starts, notes + short


@lru_cache(maxsize=256)
def _cut(
    seconds: float, fewest_seconds: float, rate: float, samples: int, gaps: tuple[int, ...]
) -> tuple[int, tuple[int, ...], tuple[str, ...]]:
    """Windows that cover the stretches between gaps, shortened and overlapping where they must."""
    stretches = list(zip((0, *gaps), (*gaps, samples), strict=True))
    sizes = np.sort(np.diff([0, *gaps, samples]))
    wanted = round(seconds * rate)
    length = min(wanted, int(sizes[(np.cumsum(sizes) > _UNCOVERED_SHARE * samples).argmax()]))
    fewest = max(round(fewest_seconds * rate), FEWEST_SAMPLES // 4)
    if length < fewest:
        unbroken = " between gaps" if gaps else ""
        raise BadDataError(
            f"too short: {length:,} samples{unbroken}; the model needs {fewest:,} at {rate:g} Hz"
        )
    starts: list[int] = []
    for start, stop in stretches:
        if stop - start >= length:
            count = -(-(stop - start) // length)
            starts += np.linspace(start, stop - length, count).astype(int).tolist()
    notes = []
    if length < 0.75 * wanted:
        notes.append(f"{length / rate:.3g} s is less than the model's window of {seconds:.3g} s")
    if uncovered := sizes[sizes < length].sum():
        notes.append(f"{uncovered:,} samples in short stretches between gaps left out")
    return length, tuple(starts), tuple(notes)
