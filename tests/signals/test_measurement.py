"""The one measurement of a whole recording, and the scales that two are compared through."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cfdiag import Recording
from cfdiag.signals import CENTRES_HZ, EDGES_HZ, MM_PER_SECOND, measured, scale_of, tones_of

RATE, SHAFT_HZ = 12800, 24.6
TIME = np.arange(4 * RATE) / RATE


def hiss(seed=0):
    return np.random.default_rng(seed).standard_normal(len(TIME))


def running(seed=0):
    """Noise, and six shaft harmonics with a mean square of a half each."""
    return hiss(seed) + np.sin(2 * np.pi * SHAFT_HZ * np.outer(TIME, range(1, 7))).sum(axis=1)


def impacts(order):
    return 6 * hiss(9) * np.exp(-900 * (TIME % (1 / (order * SHAFT_HZ))))


def measure(*channels, for_plots=False, **facts):
    recording = Recording(np.transpose(channels), RATE, **{"rpm": 1500} | facts)
    samples, alive = np.array(channels, np.float32), np.ones(len(channels), bool)
    return measured(recording, samples, alive, for_plots=for_plots)[0]


def line(found, hz):
    return found.spectrum.between(np.array([hz - 1]), np.array([hz + 1]))[0][:, 0]


def test_the_speed_the_lines_and_the_bands_are_true_on_each_channel():
    found = measure(running(), 3 * running(1))
    assert found.confirmed and found.rpm == pytest.approx(60 * SHAFT_HZ, rel=1e-3)
    assert_allclose(line(found, 2 * SHAFT_HZ), [0.5, 4.5], rtol=0.06)
    band = np.searchsorted(EDGES_HZ, 2000) - 1
    assert_allclose(found.bands[:, band] / np.diff(EDGES_HZ)[band] * RATE / 2, [1, 9], rtol=0.1)
    assert found.combs == () and not found.is_rebuilt


def test_kurtosis_is_2_for_noise_and_more_for_impacts():
    found = measure(running(), running(1) + impacts(3.58))
    assert_allclose(found.kurtosis[0], 2, rtol=0.1)
    assert (found.kurtosis[1] > 3).all() and found.combs[0].channel == 1


def bump():
    return 100 * hiss(5) * np.exp(-(((TIME - 1.2) / 0.003) ** 2))


@pytest.mark.parametrize(
    "nuisance",
    [bump(), 60 * np.exp(-TIME / 0.1), 60 * np.exp(-TIME / 0.5), 60 * np.exp(-TIME / 2)],
    ids=["bump", "tail of 0.1 s", "tail of 0.5 s", "tail of 2 s"],
)
def test_a_bump_or_a_settling_sensor_moves_no_band_and_no_kurtosis(nuisance):
    clean, found = measure(running()), measure(running() + nuisance)
    moved = abs(10 * np.log10(found.bands / clean.bands))
    # The lowest bands hold a bin or two, so their segments scatter widely about the median.
    assert np.nanmax(moved) < 2.5 and np.nanmax(moved[:, CENTRES_HZ > 50]) < 1
    assert_allclose(found.kurtosis, clean.kurtosis, rtol=0.1)
    assert found.rpm == pytest.approx(clean.rpm, rel=1e-3)


def test_a_settling_sensor_leaves_the_low_lines_as_they_were():
    clean, found = measure(running()), measure(running() + 300 * np.exp(-TIME / 0.3))
    assert line(found, 3) < 2 * line(clean, 3)


def test_hum_is_in_neither_the_lines_nor_the_velocity():
    clean = measure(running(), unit="g")
    found = measure(running() + 9 * np.sin(2 * np.pi * 60 * TIME), unit="g")
    assert line(found, 60) < 0.01
    assert found.overall.velocity == pytest.approx(clean.overall.velocity, rel=0.02)


@pytest.mark.parametrize("rpm", [None, 100])
def test_with_under_ten_turns_impacts_are_not_looked_for(rpm):
    assert measure(running() + impacts(3.58), rpm=rpm).combs is None


def tallest(envelope):
    """Its Hz and its RMS."""
    hz, power = max(
        tones_of(envelope.spectrum.power[0], envelope.spectrum.edges_hz), key=lambda t: t[1]
    )
    return hz, power**0.5


def test_an_envelopes_line_is_the_rms_of_its_modulation():
    signal = (1 + 0.4 * np.sin(2 * np.pi * 88.1 * TIME)) * np.sin(2 * np.pi * 3000 * TIME)
    [envelope] = measure(signal + running() / 100, for_plots=True).envelopes
    assert tallest(envelope) == pytest.approx((88.1, 0.4 / 2**0.5), rel=0.005)
    assert measure(signal).envelopes == ()


def test_one_envelopes_band_is_fixed_and_another_is_that_of_the_impacts():
    found = measure(running(), running(1) + impacts(3.58), for_plots=True)
    comb, (quiet, impacting), struck = found.combs[0], found.envelopes, found.comb_envelopes[0]
    assert quiet[:2] == impacting[:2] == measure(running(), for_plots=True).envelopes[0][:2]
    assert struck[:2] == (comb.low_hz, comb.high_hz)
    assert [tallest(struck)[0], tallest(impacting)[0]] == pytest.approx([comb.hz] * 2, abs=0.3)


def scale(unit, **facts):
    return scale_of(Recording(np.zeros(9), RATE, unit=unit, **facts))


@pytest.mark.parametrize(
    ("old", "new", "gain"),
    [
        (scale("g"), scale("m/s²"), 9.80665),
        (scale("g"), MM_PER_SECOND, 9806.65 / (2 * np.pi * 100)),
        (scale("V", sensitivity="100 mV/g"), scale("g"), 10),
        (scale("V"), scale("mV"), 1000),
        (scale("V"), scale("V", sensitivity="100 mV/g"), 1),
        (scale(None), scale("m/s²"), 1),
    ],
)
def test_one_scale_is_turned_into_another_and_no_unit_is_assumed(old, new, gain):
    assert old.to(new, np.array(100.0)) == pytest.approx(gain**2)


def test_volts_do_not_compare_with_g():
    assert scale("V").to(scale("g"), np.array(100.0)) is None
