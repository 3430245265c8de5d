"""Stored spectra against signals whose spectra are known."""

import numpy as np
import pytest

import cfdiag
from cfdiag.columns import Purpose
from cfdiag.columns.measuring import measure
from cfdiag.history import Spectrum
from cfdiag.history.spectra import spectra_of
from cfdiag.units import ACCELERATION

RATE = 12800
SECONDS = np.arange(4 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(0, 1e-3, len(SECONDS))


def spectra(recording):
    _, measurement = measure(recording, ACCELERATION, Purpose.PLOTS)
    return list(spectra_of(measurement))


def stored(signal, **facts):
    made = spectra(cfdiag.Recording(signal, RATE, **facts))
    return {
        (spectrum.kind, spectrum.channel): Spectrum.unpacked(spectrum.packed()) for spectrum in made
    }


def peak(spectrum):
    return spectrum.hz[spectrum.amplitudes.argmax()], spectrum.amplitudes.max()


@pytest.mark.parametrize(
    ("unit", "shown", "level", "velocity"),
    [("g", "g", 1, 62.43), ("m/s2", "g", 0.102, 6.366), ("in/s", "mm/s", 25.4, 25.4)],
)
def test_a_tone_has_its_rms_in_each_unit(unit, shown, level, velocity):
    found = stored(5 + 2**0.5 * np.sin(2 * np.pi * 25 * SECONDS) + NOISE, unit=unit, rpm=1500)
    assert (found["spectrum", "1"].unit, found["velocity", "1"].unit) == (shown, "mm/s")
    assert peak(found["spectrum", "1"]) == pytest.approx((25, level), rel=0.02)
    assert peak(found["velocity", "1"]) == pytest.approx((25, velocity), rel=0.02)


@pytest.mark.parametrize("seconds", [0.5, 1, 4])
def test_a_tone_between_two_lines_is_true_to_a_hundredth(seconds):
    for hz in np.arange(100, 101 + 1 / seconds, 0.17) * [[1], [9]]:
        for tone_hz in hz[::2]:
            signal = (2**0.5 * np.sin(2 * np.pi * tone_hz * SECONDS) + NOISE)[: int(seconds * RATE)]
            for spectrum in list(stored(signal, rpm=1440).values())[:2]:
                assert spectrum.amplitudes.max() == pytest.approx(1, rel=0.01)
                assert spectrum.peaks[spectrum.peaks[:, 1].argmax(), 0] == pytest.approx(
                    tone_hz, rel=1e-3
                )


def test_with_no_unit_nothing_is_called_a_velocity():
    found = stored(NOISE)
    assert [kind for kind, _ in found] == ["spectrum", "low orders", "envelope"]
    assert [spectrum.unit for spectrum in found.values()] == [None] * 3


def test_the_envelope_has_the_pace_of_a_modulation():
    envelope = stored(NOISE * (1 + np.sin(2 * np.pi * 100 * SECONDS)), rpm=1500)["envelope", "1"]
    assert peak(envelope)[0] == pytest.approx(100, abs=envelope.step_hz)


def test_the_envelope_of_a_bearing_shows_its_defect(pump):
    [recording] = pump("outer", 1)
    envelope = spectra(recording)[-1]
    assert peak(envelope)[0] == pytest.approx(recording.bearing.bpfo * recording.rpm / 60, rel=0.03)


def test_packing_costs_a_quarter_of_a_decibel_at_most():
    whole = spectra(cfdiag.Recording(NOISE + np.sin(900 * SECONDS), RATE))[0]
    ratio = Spectrum.unpacked(whole.packed()).amplitudes / whole.amplitudes
    assert abs(20 * np.log10(ratio)).max() <= 0.2501 and len(whole.packed()[-1]) < 1100


def test_only_the_four_loudest_live_channels_are_kept():
    gains = [1, 0, 5, np.nan, 4, 3, 2]
    found = stored(NOISE[:, None] * gains, channels=[*"abcdefg"])
    assert {channel for _, channel in found} == {*"cefg"}


@pytest.mark.parametrize("samples", [64, 65, 1001])
@pytest.mark.parametrize("rpm", [None, 1, 100_000])
def test_odd_lengths_and_speeds_give_finite_lines(samples, rpm):
    found = stored(NOISE[:samples], rpm=rpm, unit="g")
    assert len(found) == 3 and all(
        np.isfinite(spectrum.amplitudes).all() for spectrum in found.values()
    )
