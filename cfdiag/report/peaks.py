"""A spectrum's tallest peaks, with what each was in the baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.history import Spectrum
from cfdiag.report.frequencies import EVIDENCE, Frequency, named
from cfdiag.signals import tones_of

_MOST, _MOST_OF_EVIDENCE = 6, 6
_ERROR = 0.004  # share by which a line may lie off in the baseline


class Earlier(NamedTuple):
    """A spectrum to hold another against. `shaft_hz` is 0 if its speed is not known."""

    spectrum: Spectrum
    shaft_hz: float
    label: str


class Peak(NamedTuple):
    """`order` and `before` are NaN where they are not known."""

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
    """Format 1 stored none, so there they are read off the lines."""
    if spectrum.peaks is not None:
        return spectrum.peaks
    edges = spectrum.step_hz * (np.arange(len(spectrum.amplitudes) + 1) - 0.5)
    hz = tones_of(spectrum.amplitudes**2, edges)[:, 0]
    return np.column_stack([hz, [_tallest_near(spectrum, one) for one in hz]])


def peak_table(
    spectrum: Spectrum,
    shaft_hz: float,
    span: tuple[float, float],
    known: Sequence[Frequency],
    baseline: Earlier | None,
) -> list[Peak]:
    """Within a span of Hz, from low to high: the tallest, and those that decided the call."""
    found = peaks_of(spectrum)
    found = found[(found[:, 0] >= span[0]) & (found[:, 0] <= span[1])]
    found = found[np.argsort(-found[:, 1], kind="stable")]
    peaks, decided = [], 0
    names = named(found[:, 0], known, spectrum.step_hz)
    for at, ((hz, amplitude), name) in enumerate(zip(found.tolist(), names, strict=True)):
        is_evidence = bool(name and name.rank == EVIDENCE)
        decided += is_evidence
        if at < _MOST or (is_evidence and decided <= _MOST_OF_EVIDENCE):
            order = hz / shaft_hz if shaft_hz else math.nan
            before = _before(baseline, hz, order, name) if baseline else math.nan
            peaks.append(Peak(hz, order, amplitude, before, name.name if name else "", is_evidence))
    return sorted(peaks)


def _before(baseline: Earlier, hz: float, order: float, name: Frequency | None) -> float:
    """A part's line moves with the speed, and the supply's does not. Another's may do either."""
    moved = order * baseline.shaft_hz if order * baseline.shaft_hz > 0 else hz
    places = [hz, moved] if name is None else [hz] if "twice line" in name.name else [moved]
    return float(np.fmax.reduce([_tallest_near(baseline.spectrum, one) for one in places]))


def _tallest_near(spectrum: Spectrum, hz: float) -> float:
    near = abs(spectrum.hz - hz) <= max(_ERROR * hz, spectrum.step_hz)
    return float(spectrum.amplitudes[near].max()) if near.any() else math.nan
