"""A recording, measured whole and made ready for its windows: in the model's kind of unit, and at
a steady speed."""

from dataclasses import replace
from enum import Enum

import numpy as np

from cfdiag.columns.screening import Flaw, screen
from cfdiag.recording import Recording
from cfdiag.signals import FEWEST_TURNS, Measurement, in_kind, measured

_SCREENED = 2**14  # samples in a window, when a signal is checked before it is changed


class Purpose(Enum):
    """How much of a recording is measured."""

    LABEL = "only where it has the turns to show impacts, so that naming short clips stays quick"
    VERDICT = "always"
    PLOTS = "always, and with its envelopes"


def needs_measuring(recording: Recording, kind: int, purpose: Purpose) -> bool:
    """`kind` is that of the model's unit."""
    unit, turns = recording.physical_unit, (recording.rpm or 0) / 60 * recording.duration
    is_converted = unit is not None and unit.kind != kind
    return purpose is not Purpose.LABEL or turns >= FEWEST_TURNS or is_converted


def measure(
    recording: Recording, kind: int, purpose: Purpose = Purpose.VERDICT
) -> tuple[Recording, Measurement | None]:
    """The recording to cut windows from, in this kind of unit, and its measurement.

    A signal with a flaw is left as it is, since any change to it would hide the flaw.
    """
    samples, alive = live_samples(recording)
    if recording.rpm == 0 or not alive.any():
        return recording, None
    flawed = _flawed(samples) if len(samples) > 1 else None
    if flawed is not None and flawed.any() and not flawed.all():
        alive[alive], samples = ~flawed, samples[~flawed]
    measurement, analysis = measured(recording, samples, alive, for_plots=purpose is Purpose.PLOTS)
    changes: dict = {"notes": recording.notes + tuple(analysis.notes)} if analysis.notes else {}
    unit = recording.physical_unit
    is_converted = unit is not None and unit.kind != kind
    if (is_converted or analysis.changed) and not _flawed(samples).any():
        steady = (
            in_kind(analysis.samples, recording.rate, unit.kind, kind) if unit else analysis.samples
        )
        signal = np.full((steady.shape[1], len(alive)), np.nan, np.float32)
        signal[:, alive] = steady.T
        changes |= {"signal": signal, "gaps": analysis.gaps, "tacho": None}
    return replace(recording, **changes) if changes else recording, measurement


def live_samples(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """Float32 (channels, samples) of the channels that move and are finite, and which those are."""
    signal = recording.signal.T
    if signal.shape[1] < 2:
        return signal[:0], np.zeros(len(signal), bool)
    with np.errstate(all="ignore"):
        if signal.dtype != np.float32:  # a large offset would take up float32's digits
            signal = signal - signal[:, :1]
        signal = np.ascontiguousarray(signal, np.float32)
        swing = signal.max(axis=1) - signal.min(axis=1)
    live = (swing > 1e-15) & (swing < 1e15)
    return signal if live.all() else signal[live], live


def _flawed(samples: np.ndarray) -> np.ndarray:
    """For each channel, whether any stretch of it is dead, frozen or clipped."""
    total = samples.shape[1]
    length, flawed = min(_SCREENED, total), np.zeros(len(samples), bool)
    for start in np.linspace(0, total - length, -(-total // length), dtype=int):
        flaws = screen(np.ascontiguousarray(samples[:, start : start + length]))[2]
        flawed |= flaws > Flaw.TOUCHES_LIMIT
    return flawed
