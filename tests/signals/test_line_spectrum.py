"""The stored spectrum: its kernels against obvious twins, and its amplitudes against the truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.signals import LineSpectrum, line_spectrum
from cfdiag.signals.spectra import Spectra

RATE, SECONDS = 12800, 4
seeds = st.integers(0, 2**16)


def spectrum_of(signal, step_hz=0.25):
    found = Spectra(np.array([signal], np.float32), RATE, 25, 10)
    return found.line_spectrum(step_hz)


def tone(hz, rms=1.0):
    return rms * 2**0.5 * np.sin(2 * np.pi * hz * np.arange(SECONDS * RATE) / RATE)


def hiss():
    return np.random.default_rng(0).standard_normal(SECONDS * RATE)


def overlaps(edges, low, high):
    """How much of each cell lies between two frequencies."""
    return (np.minimum(edges[1:], high) - np.maximum(edges[:-1], low)).clip(min=0)


@given(seeds, st.integers(4, 300), st.integers(1, 40))
def test_pooling_is_a_hann_window_and_a_sum_over_each_cell(seed, bins, cells):
    rng = np.random.default_rng(seed)
    signals = rng.standard_normal((2, 2 * (bins - 1)))
    edges, found = np.sort(rng.uniform(0, bins, cells + 1)), np.empty((2, cells), np.float32)
    line_spectrum._pool_under_hann(np.fft.rfft(signals).astype(np.complex64), edges, found)
    window = np.hanning(signals.shape[1] + 1)[:-1]
    power = abs(np.fft.rfft(signals * window)) ** 2 / np.mean(window**2)
    power[:, [0, -1]] = 0  # each lacks a neighbour
    shares = [overlaps(np.arange(bins + 1), *edges[at : at + 2]) for at in range(cells)]
    assert_allclose(found, power @ np.transpose(shares), rtol=1e-3, atol=1e-3)


def naive_span(power, edges, low, high):
    """The power in a span, and that of its floor."""
    if high > edges[-1]:
        return np.nan, np.nan
    low, density = max(low, edges[0]), power / np.diff(edges)
    first, last = np.searchsorted(edges, [low, high], "right") - 1
    stride = 1 + 3 * (last - first) // 31
    count = min(31, len(power) // stride)
    start = np.clip((first + last - count * stride) // 2, 0, len(power) - count * stride)
    floor = np.sort(density[start::stride][:count])[count // 2] / np.log(2)
    return density @ overlaps(edges, low, high), floor * (high - low)


@given(seeds, st.integers(3, 2000))
def test_summing_spans(seed, cells):
    rng = np.random.default_rng(seed)
    spectrum = LineSpectrum.of_power(rng.exponential(1, (2, cells)), 0.5)
    edges = spectrum.edges_hz
    lows = rng.uniform(-0.02, 1, 12) * edges[-1]
    highs = lows.clip(min=0) + edges[-1] * 10 ** rng.uniform(-4, -0.5, 12)
    expected = [
        [naive_span(power, edges, *span) for span in zip(lows, highs, strict=True)]
        for power in spectrum.power
    ]
    assert_allclose(np.stack(spectrum.between(lows, highs), axis=2), expected, rtol=1e-5)


@pytest.mark.parametrize("step_hz", [0.25, 0.4])
@pytest.mark.parametrize("hz", [24.6, 100.125, 255.9, 1234.5, 6000.3])
def test_a_line_has_its_mean_square_wherever_it_lies(hz, step_hz):
    reach = max(1.2, 0.002 * hz)
    spectrum = spectrum_of(tone(hz, 3), step_hz)
    power, floor = spectrum.between(np.array([hz - reach]), np.array([hz + reach]))
    assert power[0, 0] == pytest.approx(9, rel=0.04) and floor[0, 0] < 1e-3


def test_the_cells_add_up_to_the_mean_square():
    assert spectrum_of(2 * hiss() + tone(50.3, 3)).power.sum() == pytest.approx(13, rel=0.05)


def test_the_floor_is_that_of_the_noise_and_not_of_a_line_on_it():
    centres = np.arange(20.1, 250, 10)
    signal = hiss() + sum(map(tone, centres))
    _, floors = spectrum_of(signal).between(centres - 0.5, centres + 0.5)
    assert 1 < floors.mean() / (2 / RATE) < 2


def test_pole_pass_sidebands_stand_apart_from_a_far_taller_line():
    centres = np.array([23.4, 24.6, 25.8])
    spectrum = spectrum_of(tone(24.6) + tone(23.4, 0.03) + tone(25.8, 0.03))
    power, _ = spectrum.between(centres - 0.4, centres + 0.4)
    assert_allclose(power[0] ** 0.5, [0.03, 1, 0.03], rtol=0.1)


@pytest.mark.parametrize("steps", [1, 500.2, 1023.4, 1023.6, 1030, 25600])
def test_the_cells_reach_as_far_as_they_wholly_can(steps):
    edges = line_spectrum._edges(line_spectrum.cells_below(steps) + 1)
    assert edges[-2] <= steps < edges[-1]


def test_silence_and_overflow_are_stored_as_the_faintest_and_the_loudest_levels():
    stored = LineSpectrum.of_power(np.array([[0, np.nan, 0.123, np.inf]]), 1.0)
    assert_allclose(stored.power[0], [1e-30, 1e-30, 0.123, 1e30], rtol=2e-3)
