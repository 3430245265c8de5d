"""Lists a spectrum's tallest peaks, each with its amplitude in the baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.history import Spectrum
from cfdiag.report.frequencies import EVIDENCE, Frequency, named
from cfdiag.signals import tones_of

_MAX_PEAKS, _MAX_EVIDENCE_PEAKS = 6, 6
_BASELINE_TOLERANCE = 0.004  # as a fraction of the line's frequency


class LabelledSpectrum(NamedTuple):
    """A spectrum with its legend's label. `shaft_hz` is 0 if the speed is not known."""

    spectrum: Spectrum
    shaft_hz: float
    label: str


class Peak(NamedTuple):
    """A row of the peak table. `order` and the baseline's amplitude `before` may be NaN."""

    hz: float
    order: float
    amplitude: float
    before: float
    name: str
    is_evidence: bool

    @property
    def rise(self) -> float:
        return 20 * math.log10(self.amplitude / self.before) if self.before > 0 else math.nan


def peaks_of(spectrum: Spectrum) -> np.ndarray:
    """Return the stored peaks. Format 1 stored none, so find those in the spectrum's lines."""
    if spectrum.peaks is not None:
        return spectrum.peaks
    edges = spectrum.step_hz * (np.arange(len(spectrum.amplitudes) + 1) - 0.5)
    hz = tones_of(spectrum.amplitudes**2, edges)[:, 0]
    return np.column_stack([hz, [_tallest_near(spectrum, peak_hz) for peak_hz in hz]])


def peak_table(
    spectrum: Spectrum,
    shaft_hz: float,
    span: tuple[float, float],
    known: Sequence[Frequency],
    baseline: LabelledSpectrum | None,
) -> list[Peak]:
    """List by frequency the tallest peaks in a span, and those that support the diagnosis."""
    found = peaks_of(spectrum)
    found = found[(found[:, 0] >= span[0]) & (found[:, 0] <= span[1])]
    found = found[np.argsort(-found[:, 1], kind="stable")]
    peaks, evidence_count = [], 0
    names = named(found[:, 0], known, spectrum.step_hz)
    for at, ((hz, amplitude), name) in enumerate(zip(found.tolist(), names, strict=True)):
        is_evidence = bool(name and name.rank == EVIDENCE)
        evidence_count += is_evidence
        if at < _MAX_PEAKS or (is_evidence and evidence_count <= _MAX_EVIDENCE_PEAKS):
            order = hz / shaft_hz if shaft_hz else math.nan
            before = _baseline_amplitude(baseline, hz, order, name) if baseline else math.nan
            peaks.append(Peak(hz, order, amplitude, before, name.name if name else "", is_evidence))
    return sorted(peaks)


def _baseline_amplitude(
    baseline: LabelledSpectrum, hz: float, order: float, name: Frequency | None
) -> float:
    """Find a peak in the baseline, which may have been measured at another speed."""
    at_same_order = order * baseline.shaft_hz if order * baseline.shaft_hz > 0 else hz
    if name is None:
        candidates = [hz, at_same_order]
    else:  # only the supply's lines do not move with the speed
        candidates = [hz if "twice line" in name.name else at_same_order]
    return float(np.fmax.reduce([_tallest_near(baseline.spectrum, at) for at in candidates]))


def _tallest_near(spectrum: Spectrum, hz: float) -> float:
    near = abs(spectrum.hz - hz) <= max(_BASELINE_TOLERANCE * hz, spectrum.step_hz)
    return float(spectrum.amplitudes[near].max()) if near.any() else math.nan
