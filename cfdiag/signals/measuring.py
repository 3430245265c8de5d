"""From a recording's samples to its `Measurement`."""

import math
from dataclasses import replace

import numpy as np

from cfdiag.machine import BEARING_PARTS, Machine
from cfdiag.priors import SPEED_TOLERANCE
from cfdiag.recording import Recording
from cfdiag.signals.analysis import Analysis, analyse
from cfdiag.signals.bands import USABLE, band_powers, surge_of
from cfdiag.signals.combs import HARMONICS, HIGHEST_ORDER, Comb, combs_of
from cfdiag.signals.integration import without_settling
from cfdiag.signals.line_spectrum import LineSpectrum
from cfdiag.signals.measurement import Envelope, Measurement, Scale
from cfdiag.signals.overall import overall
from cfdiag.signals.spectra import Spectra
from cfdiag.units import plain_unit

KURTOSIS_BANDS = 2
_CELLS_AN_ORDER = 128  # enough to part the pole-pass sidebands of a loaded motor from its 1x
_CELLS_WITH_NO_SPEED = 8192  # the even cells are no finer than this many over the whole band
_RATE_OVER_LOWEST_HZ = 16  # of an envelope's band, which lies above the shaft's loud lines
_ANY_RPM = 1500  # a defect's order is the same at every speed


def measured(
    recording: Recording, samples: np.ndarray, alive: np.ndarray, *, for_plots: bool = False
) -> tuple[Measurement, Analysis]:
    """Of the float32 (channels, samples) that are `alive`. The analysis has them made steady."""
    machine = Machine.of(vars(recording))
    settled = samples.copy()
    for stretch in np.split(settled, recording.gaps, axis=1):
        stretch[:] = [without_settling(channel) for channel in stretch]
    found = analyse(recording, settled, _orders_searched(machine))
    starts = [0, *recording.gaps]  # where a tail is largest
    found.changed |= not np.array_equal(settled[:, starts], samples[:, starts])
    spectra, speed = found.spectra, found.speed
    rpm = 60 * speed.hz if speed.confirmed else recording.rpm or np.nan
    combs = tuple(combs_of(spectra, speed, machine.forcing(rpm))) if found.has_turns else None
    finest = (
        speed.hz / _CELLS_AN_ORDER if speed.hz > 0 else recording.rate / _CELLS_WITH_NO_SPEED / 2
    )
    step_hz = max(spectra.bin_hz, finest)
    kurtosis = spectra.widest[1].reshape(len(samples), -1)
    steady = replace(
        recording, signal=found.samples.T, rpm=rpm, gaps=found.gaps, tacho=None, channels=None
    )
    measurement = Measurement(
        recording.rate,
        rpm,
        speed.confirmed,
        1 / spectra.bin_hz,
        scale_of(recording),
        recording.channels,
        tuple(alive.tolist()),
        band_powers(found.stretch, recording.rate, speed.hz),
        np.broadcast_to(kurtosis, (len(samples), KURTOSIS_BANDS)).astype(np.float32),
        spectra.line_spectrum(step_hz),
        combs,
        found.mains_hz,
        surge_of(settled, found.stretch, recording.rate, speed.hz),
        overall(steady),
        _envelopes(spectra, recording.rate, step_hz) if for_plots else (),
        tuple(_envelope_of(comb, spectra, step_hz) for comb in combs or () if for_plots),
    )
    return measurement, found


def scale_of(recording: Recording) -> Scale:
    """A signal with a sensitivity and no unit is in what its sensor gives."""
    unit = recording.unit or getattr(recording.sensitivity, "gives", None)
    return Scale(unit and (plain_unit(unit) or unit), recording.physical_unit)


def _orders_searched(machine: Machine) -> float:
    forcing = machine.forcing(_ANY_RPM)
    defects = [
        60 * one.hz / _ANY_RPM for one in forcing if one.source in BEARING_PARTS and one.is_local
    ]
    return HARMONICS * max([HIGHEST_ORDER, *defects]) * (1 + SPEED_TOLERANCE) + 1


def _envelopes(spectra: Spectra, rate: float, step_hz: float) -> tuple[Envelope, ...]:
    """The band starts at a whole octave, so that a logger's drifting clock does not move it."""
    low = 1000 * 2.0 ** round(math.log2(rate / _RATE_OVER_LOWEST_HZ / 1000))
    high = USABLE * rate / 2
    rows = spectra.plain_envelopes(low, high, step_hz).levels
    return tuple(Envelope(low, high, LineSpectrum(step_hz, row[None])) for row in rows)


def _envelope_of(comb: Comb, spectra: Spectra, step_hz: float) -> Envelope:
    is_its_band = (spectra.bands == (comb.channel, comb.low_hz, comb.high_hz)).all(axis=1)
    spectrum = spectra.whitened_envelope(int(is_its_band.argmax()), step_hz)
    return Envelope(comb.low_hz, comb.high_hz, spectrum)
