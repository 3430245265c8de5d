"""Third-octave band powers are accurate, agree at every rate, and ignore one bump."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal.windows import hann

from cfdiag.signals import CENTRES_HZ, EDGES_HZ, USABLE, bands

RATE = 12800


def powers(signal, rate=RATE, shaft_hz=25.0):
    return bands.band_powers(np.array([signal], np.float32), rate, shaft_hz)[0]


def hiss(seconds=4, rate=RATE):
    return np.random.default_rng(0).standard_normal(round(seconds * rate))


@given(st.integers(0, 2**16), st.integers(8, 200), st.integers(1, 5))
def test_cutting_segments(seed, length, count):
    rng = np.random.default_rng(seed)
    samples = (rng.standard_normal((2, 300)) + np.linspace(5, -9, 300)).astype(np.float32)
    starts, window = rng.integers(0, 301 - length, count), hann(length, sym=False).astype("f")
    found = np.empty((2, count, length), np.float32)
    bands._cut_segments(samples, starts, window, found)
    cut = samples[:, starts[:, None] + np.arange(length)].astype(float)
    at = np.arange(length)
    trends = [
        [np.polyval(np.polyfit(at, segment, 1, w=window**0.5), at) for segment in channel]
        for channel in cut
    ]
    assert_allclose(found, (cut - trends) * window, atol=1e-4)


@pytest.mark.parametrize("rate", [5120, 12000, 48828])
@pytest.mark.parametrize("hz", [99.3, 251.7, 1604.1])
def test_a_tone_has_its_mean_square_in_its_own_band(rate, hz):
    found = powers(3 * np.sin(2 * np.pi * hz * np.arange(2 * rate) / rate), rate)
    assert found[np.searchsorted(EDGES_HZ, hz) - 1] == pytest.approx(4.5, rel=0.03)
    assert np.nansum(found) == pytest.approx(4.5, rel=0.01)


def test_a_tone_that_slips_over_an_edge_does_not_jump_between_bands():
    edge, turns = np.searchsorted(EDGES_HZ, 1000), 2 * np.pi * np.arange(RATE) / RATE
    under, over = (powers(np.sin(EDGES_HZ[edge] * side * turns)) for side in (0.99, 1.01))
    assert_allclose(under[edge - 1 : edge + 1], over[edge - 1 : edge + 1], rtol=0.35)


@pytest.mark.parametrize("rate", [5120, 25600])
def test_noise_has_its_density_times_each_bands_width(rate):
    density = powers(hiss(8, rate), rate) / np.diff(EDGES_HZ)
    assert_allclose(density[(CENTRES_HZ > 700) & ~np.isnan(density)], 2 / rate, rtol=0.15)


def test_bands_that_were_not_heard_are_missing():
    heard = np.flatnonzero(~np.isnan(powers(hiss())))
    assert EDGES_HZ[heard[-1] + 1] <= USABLE * RATE / 2 < EDGES_HZ[heard[-1] + 2]
    assert 4 < EDGES_HZ[heard[0]] < 8 and (np.diff(heard) == 1).all()


@pytest.mark.parametrize(("shaft_hz", "is_heard"), [(2.0, True), (np.nan, False)])
def test_a_slow_shaft_gets_segments_long_enough_for_its_own_line(shaft_hz, is_heard):
    found = powers(hiss(20, 1000), 1000, shaft_hz)
    assert np.isfinite(found[np.searchsorted(EDGES_HZ, 2.0) - 1]) == is_heard


def test_an_offset_and_a_drift_count_for_nothing():
    clean = hiss()
    assert_allclose(powers(clean + np.linspace(50, 90, len(clean))), powers(clean), rtol=0.01)


@pytest.mark.parametrize("place", [0, 0.3, 0.5, 0.95])
def test_one_bump_does_not_move_the_bands(place):
    clean, bumped = hiss(), hiss()
    bumped[round(place * len(clean)) :][:200] += 300 * np.hanning(200) * (1 + hiss()[:200])
    assert bumped.var() > 100 * clean.var()
    assert np.nanmax(abs(10 * np.log10(powers(bumped) / powers(clean)))) < 1.5


@given(st.integers(0, 2**16), st.integers(2, 100))
def test_the_powers_of_blocks(seed, length):
    samples = (np.random.default_rng(seed).standard_normal((2, 300)) + 9).astype(np.float32)
    blocks = samples[:, : 300 // length * length].reshape(2, -1, length).astype(float)
    expected = blocks.var(axis=2), (np.diff(blocks) ** 2).sum(axis=2) / length
    assert_allclose(bands._block_powers(samples, length), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("seconds", "surge"), [(0, 0), (0.2, 0), (1, 20)])
def test_a_surge_is_what_outlasts_a_bump(seconds, surge):
    samples = hiss()[None].astype(np.float32)
    samples[:, 2 * RATE - 999 :][:, : round(seconds * RATE)] *= 10
    assert bands.surge_of(samples, samples, RATE, 25.0) == pytest.approx(surge, abs=0.5)
