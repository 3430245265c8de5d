"""A recording made ready for its windows: in the model's kind of unit, and at a steady speed."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cfdiag.columns.findings import WIDTH, findings_of, plainness
from cfdiag.columns.screening import Flaw, screen
from cfdiag.recording import Recording
from cfdiag.signals import FEWEST_TURNS, Analysis, analyse, in_kind

_SCREENED = 2**14  # samples in a window, when a signal is checked before it is changed


class Measurement(NamedTuple):
    """What was measured on a whole recording.

    Attributes:
        rpm: as measured if it is `confirmed`, and else as stated.
        findings: (channels, columns), or None.
        order: that of its plainest impacts, or NaN.
        kurtosis: that of its most impulsive band's envelope, where noise has 2.
        may_be_hum: whether a loud shaft line may be mains hum instead.
    """

    rpm: float = math.nan
    confirmed: bool = False
    findings: np.ndarray | None = None
    order: float = math.nan
    kurtosis: float = 2.0
    may_be_hum: bool = False


def needs_measuring(recording: Recording, kind: int) -> bool:
    """Whether it has enough turns to measure, or is in another kind of unit than this."""
    unit, turns = recording.physical_unit, (recording.rpm or 0) / 60 * recording.duration
    return turns >= FEWEST_TURNS or (unit is not None and unit.kind != kind)


def measure(recording: Recording, kind: int) -> tuple[Recording, Measurement | None]:
    """The recording to cut windows from, in this kind of unit, and what else it showed.

    A signal with a flaw is left as it is, since any change to it would hide the flaw.
    """
    unit = recording.physical_unit
    converted = unit is not None and unit.kind != kind
    samples, live = live_samples(recording)
    if recording.rpm == 0 or not live.any():
        return recording, None
    raw = samples
    if unit and converted:
        samples = in_kind(samples, recording.rate, unit.kind, kind)
    found = analyse(recording, samples)
    changes: dict = {"notes": recording.notes + tuple(found.notes)} if found.notes else {}
    if (converted or found.changed) and not _is_flawed(raw):
        signal = np.full((found.samples.shape[1], len(live)), np.nan, np.float32)
        signal[:, live] = found.samples.T
        changes |= {"signal": signal, "gaps": found.gaps, "tacho": None}
    return replace(recording, **changes) if changes else recording, _measurement(found, live)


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


def _is_flawed(samples: np.ndarray) -> bool:
    length = min(_SCREENED, samples.shape[1])
    for start in np.linspace(
        0, samples.shape[1] - length, -(-samples.shape[1] // length), dtype=int
    ):
        flaws = screen(np.ascontiguousarray(samples[:, start : start + length]))[2]
        if (flaws >= Flaw.DROPOUT).any() or (flaws == Flaw.DEAD).any():
            return True
    return False


def _measurement(found: Analysis, live: np.ndarray) -> Measurement:
    findings = findings_of(found)
    if findings is not None and not live.all():
        own, findings = findings, np.full((len(live), WIDTH), np.nan, np.float32)
        findings[live] = own
    order = max(found.combs, key=plainness).order if found.combs else math.nan
    rpm = 60 * found.speed.hz if found.speed.confirmed else found.recording.rpm or math.nan
    kurtosis = float(found.spectra.bands[:, 3].max()) if found.spectra else 2.0
    return Measurement(rpm, found.speed.confirmed, findings, order, kurtosis, found.may_be_hum)
