"""Plans where a recording is cut into a layout's windows, and which of its channels are used."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cfdiag.columns.channels import match_channels
from cfdiag.columns.layout import FEWEST_SAMPLES, Layout
from cfdiag.errors import NOT_A_WAVEFORM, BadDataError
from cfdiag.recording import Recording

_UNCOVERED_SHARE = 0.05  # of the samples may lie in stretches that are shorter than the window
_LOWEST_RATE = 20.0  # Hz; a lower rate records none of the severity band


class WindowPlan(NamedTuple):
    """`channel_picks` is as `match_channels` gives it. `length` and `starts` are in samples."""

    channel_picks: tuple[int, ...] | None
    length: int
    starts: tuple[int, ...]
    notes: tuple[str, ...]


def plan(layout: Layout, recording: Recording) -> WindowPlan:
    """Raises `BadDataError` if the recording cannot be rated in this layout."""
    if recording.rpm == 0:
        raise BadDataError("stopped machine: its speed is 0 rpm")
    if recording.rate < _LOWEST_RATE:
        raise BadDataError(f"holds {recording.rate:g} values a second, {NOT_A_WAVEFORM}")
    samples, count = recording.signal.shape
    picks, notes = match_channels(
        layout.channel_names, layout.channel_count, recording.channels, count
    )
    length, starts, length_notes = _cut(
        layout.seconds, layout.fewest_seconds, recording.rate, samples, recording.gaps
    )
    if recording.unit and recording.unit != layout.unit and not recording.physical_unit:
        notes += (f"{recording.unit} is not a unit of vibration, so the signal is not converted",)
    return WindowPlan(picks, length, starts, notes + length_notes)


@lru_cache(maxsize=256)
def _cut(
    seconds: float, fewest_seconds: float, rate: float, samples: int, gaps: tuple[int, ...]
) -> tuple[int, tuple[int, ...], tuple[str, ...]]:
    """Returns the length and starts of windows that cover the stretches between gaps, and notes.

    Windows are shortened or overlapped where a stretch requires it.
    """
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
