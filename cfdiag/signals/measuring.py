"""Turns a recording's samples into a `Measurement`."""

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
_CELLS_PER_ORDER = 128  # resolves a loaded motor's pole-pass sidebands from its 1x
_CELLS_WITH_NO_SPEED = 8192  # sets the finest cell, as a fraction of the whole band
_RATE_OVER_LOWEST_HZ = 16  # keeps the envelope's band above the loud shaft harmonics
_ANY_RPM = 1500  # a defect's order is the same at every speed


def measured(
    recording: Recording, samples: np.ndarray, alive: np.ndarray, *, for_plots: bool = False
) -> tuple[Measurement, Analysis]:
    """Measures the float32 (channels, samples) of the channels that are `alive`.

    The `Analysis` that is returned as well holds the samples at a steady speed.
    """
    machine = Machine.of(vars(recording))
    settled = samples.copy()
    for stretch in np.split(settled, recording.gaps, axis=1):
        stretch[:] = [without_settling(channel) for channel in stretch]
    analysis = analyse(recording, settled, _orders_searched(machine))
    starts = [0, *recording.gaps]  # a settling offset is largest at the start of a stretch
    analysis.changed |= not np.array_equal(settled[:, starts], samples[:, starts])
    spectra, speed = analysis.spectra, analysis.speed
    rpm = 60 * speed.hz if speed.confirmed else recording.rpm or np.nan
    combs = (
        tuple(combs_of(spectra, speed, machine.forcing(rpm))) if analysis.has_enough_turns else None
    )
    finest_hz = (
        speed.hz / _CELLS_PER_ORDER if speed.hz > 0 else recording.rate / _CELLS_WITH_NO_SPEED / 2
    )
    step_hz = max(spectra.bin_hz, finest_hz)
    kurtosis = spectra.widest_envelopes.kurtosis.reshape(len(samples), -1)
    steady = replace(
        recording, signal=analysis.samples.T, rpm=rpm, gaps=analysis.gaps, tacho=None, channels=None
    )
    measurement = Measurement(
        rate=recording.rate,
        rpm=rpm,
        confirmed=speed.confirmed,
        seconds=1 / spectra.bin_hz,
        scale=scale_of(recording),
        channels=recording.channels,
        alive=tuple(alive.tolist()),
        bands=band_powers(analysis.stretch, recording.rate, speed.hz),
        kurtosis=np.broadcast_to(kurtosis, (len(samples), KURTOSIS_BANDS)).astype(np.float32),
        spectrum=spectra.line_spectrum(step_hz),
        combs=combs,
        mains_hz=analysis.mains_hz,
        surge=surge_of(settled, analysis.stretch, recording.rate, speed.hz),
        overall=overall(steady, is_settled=True),
        envelopes=_channel_envelopes(spectra, recording.rate, step_hz) if for_plots else (),
        comb_envelopes=tuple(
            _comb_envelope(comb, spectra, step_hz) for comb in combs or () if for_plots
        ),
    )
    return measurement, analysis


def scale_of(recording: Recording) -> Scale:
    """A signal with a sensitivity but no unit is taken to be in the sensor's output unit."""
    unit = recording.unit or getattr(recording.sensitivity, "gives", None)
    return Scale(unit and (plain_unit(unit) or unit), recording.physical_unit)


def _orders_searched(machine: Machine) -> float:
    forcing = machine.forcing(_ANY_RPM)
    defects = [
        60 * frequency.hz / _ANY_RPM
        for frequency in forcing
        if frequency.source in BEARING_PARTS and frequency.is_local
    ]
    return HARMONICS * max([HIGHEST_ORDER, *defects]) * (1 + SPEED_TOLERANCE) + 1


def _channel_envelopes(spectra: Spectra, rate: float, step_hz: float) -> tuple[Envelope, ...]:
    """The band starts at a whole octave, so that a logger's drifting clock does not move it."""
    low = 1000 * 2.0 ** round(math.log2(rate / _RATE_OVER_LOWEST_HZ / 1000))
    high = USABLE * rate / 2
    rows = spectra.raw_envelopes(low, high, step_hz).levels
    return tuple(Envelope(low, high, LineSpectrum(step_hz, row[None])) for row in rows)


def _comb_envelope(comb: Comb, spectra: Spectra, step_hz: float) -> Envelope:
    is_comb_band = (spectra.bands == (comb.channel, comb.low_hz, comb.high_hz)).all(axis=1)
    spectrum = spectra.whitened_envelope(int(is_comb_band.argmax()), step_hz)
    return Envelope(comb.low_hz, comb.high_hz, spectrum)
