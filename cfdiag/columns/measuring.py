"""Measures a whole recording, and converts it to a steady speed and to the model's kind of unit
before it is cut into windows."""

from dataclasses import replace
from enum import Enum

import numpy as np

from cfdiag.columns.screening import Flaw, screen
from cfdiag.recording import Recording
from cfdiag.signals import FEWEST_TURNS, Measurement, convert_kind, measured

_SCREENING_SAMPLES = 2**14  # the window length for finding flaws before a signal is changed


class Purpose(Enum):
    """Why recordings are rated, which decides when they are measured whole."""

    LABEL = "only with enough shaft turns to show impacts, so that short clips stay quick"
    VERDICT = "always"
    PLOTS = "always, and with envelope spectra"


def needs_measuring(recording: Recording, kind: int, purpose: Purpose) -> bool:
    """`kind` is the kind of the model's unit: acceleration, velocity or displacement."""
    unit, turns = recording.physical_unit, (recording.rpm or 0) / 60 * recording.duration
    is_converted = unit is not None and unit.kind != kind
    return purpose is not Purpose.LABEL or turns >= FEWEST_TURNS or is_converted


def measure(
    recording: Recording, kind: int, purpose: Purpose = Purpose.VERDICT
) -> tuple[Recording, Measurement | None]:
    """Returns the recording to cut windows from, in this kind of unit, and its measurement.

    A flawed signal is left unchanged, because any change would hide the flaw from later checks.
    """
    samples, alive = live_samples(recording)
    if recording.rpm == 0 or not alive.any():
        return recording, None
    flawed = _flawed_channels(samples) if len(samples) > 1 else None
    if flawed is not None and flawed.any() and not flawed.all():
        alive[alive], samples = ~flawed, samples[~flawed]
    measurement, analysis = measured(recording, samples, alive, for_plots=purpose is Purpose.PLOTS)
    changes: dict = {"notes": recording.notes + tuple(analysis.notes)} if analysis.notes else {}
    unit = recording.physical_unit
    is_converted = unit is not None and unit.kind != kind
    if (is_converted or analysis.changed) and not _flawed_channels(samples).any():
        steady = (
            convert_kind(analysis.samples, recording.rate, unit.kind, kind)
            if unit
            else analysis.samples
        )
        signal = np.full((steady.shape[1], len(alive)), np.nan, np.float32)
        signal[:, alive] = steady.T
        changes |= {"signal": signal, "gaps": analysis.gaps, "tacho": None}
    return replace(recording, **changes) if changes else recording, measurement


def live_samples(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """Returns the finite, varying channels as float32 (channels, samples), and a mask of them."""
    signal = recording.signal.T
    if signal.shape[1] < 2:
        return signal[:0], np.zeros(len(signal), bool)
    with np.errstate(all="ignore"):
        if signal.dtype != np.float32:  # a large offset would use up float32's precision
            signal = signal - signal[:, :1]
        signal = np.ascontiguousarray(signal, np.float32)
        peak_to_peak = signal.max(axis=1) - signal.min(axis=1)
    live = (peak_to_peak > 1e-15) & (peak_to_peak < 1e15)
    return signal if live.all() else signal[live], live


def _flawed_channels(samples: np.ndarray) -> np.ndarray:
    """Returns whether each channel has a dead, frozen or clipped stretch."""
    total = samples.shape[1]
    length, flawed = min(_SCREENING_SAMPLES, total), np.zeros(len(samples), bool)
    for start in np.linspace(0, total - length, -(-total // length), dtype=int):
        flaws = screen(np.ascontiguousarray(samples[:, start : start + length]))[2]
        flawed |= flaws > Flaw.TOUCHES_LIMIT
    return flawed
