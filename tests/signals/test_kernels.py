"""Each kernel against a slow, obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag import Recording
from cfdiag.signals import overall, peaks, speed
from cfdiag.signals.peaks import NOISE, Peaks, floor_of
from cfdiag.signals.resampling import even_turns, read_at

seeds = st.integers(0, 2**16)


def spectra_with_a_comb(seed, bins=400, pitch=41.3):
    rng, cycles = np.random.default_rng(seed), np.arange(2 * bins) / (2 * bins)
    tones = np.sin(2 * np.pi * pitch * np.arange(1, 5)[:, None] * cycles)
    signals = rng.standard_normal((3, 2 * bins)) + rng.uniform(0, 0.8, (3, 4)) @ tones
    return np.fft.rfft(signals).astype(np.complex64)


def lines_of(found, row):
    own = slice(*found.starts[row : row + 2])
    return np.column_stack([found.at[own], found.height[own], found.power[own]])


def naive_peaks(spectrum, span):
    power = spectrum.real**2 + spectrum.imag**2
    [floors], block = floor_of(power[None], span)
    for at in range(2, len(power) - 1):
        floor, (left, top, right) = floors[at // block], power[at - 1 : at + 2]
        if top > peaks._LEAST_PROMINENCE * floor and left < top >= right:
            before, here, after = spectrum[at - 1 : at + 2]
            offset = np.clip(((before - after) / (2 * here - before - after)).real, -0.5, 0.5)
            line = top + max(left - floor, right - floor, 0)
            yield at + offset, np.log1p(line / floor), line - floor


@given(seeds, st.integers(5, 400), st.floats(1, 200))
def test_finding_peaks(seed, bins, span):
    spectra = spectra_with_a_comb(seed, bins)
    found = Peaks.of(spectra, span)
    for row, spectrum in enumerate(spectra):
        expected = np.reshape(list(naive_peaks(spectrum, span)), (-1, 3))
        assert_allclose(lines_of(found, row), expected, rtol=1e-4)


@pytest.mark.parametrize("at", [100, 100.2, 100.5, 100.7])
def test_a_line_is_placed_between_bins(at):
    hiss = 0.01 * np.random.default_rng(0).standard_normal(1000)
    spectrum = np.fft.rfft(np.sin(2 * np.pi * at * np.arange(1000) / 1000) + hiss)
    found = Peaks.of(spectrum[None].astype(np.complex64), 60)
    assert found.at[found.power.argmax()] == pytest.approx(at, abs=0.02)


def naive_tallest(lines, target):
    reach = peaks._REACH_BINS + peaks._REACH_SHARE * target
    near = [line for line in lines if abs(line[0] - target) <= reach and line[1] > NOISE]
    return max(near, key=lambda line: line[1], default=(target, NOISE, 0.0))


@given(seeds)
def test_the_tallest_peak_near_each_bin(seed):
    found = Peaks.of(spectra_with_a_comb(seed), 60)
    bins = np.append(41.3 * np.arange(11), np.random.default_rng(seed).uniform(0, 400, 30))
    expected = [[naive_tallest(lines_of(found, row), at)[1:] for at in bins] for row in range(3)]
    assert_allclose(np.stack(found.near(bins), axis=2), expected)


def naive_comb(lines, pitch, count):
    """Its score and pitch. Each line that is found refines the pitch, by least squares."""
    seen = []
    for harmonic in range(1, count + 1):
        at, height, _ = naive_tallest(lines, pitch * harmonic)
        seen.append((harmonic, at, height - NOISE))
        numbers, places, excess = np.transpose(seen)
        if excess.any():
            pitch = np.average(places / numbers, weights=excess * numbers**2)
    excess = np.sort(excess)
    excess[-1] = min(excess[-1], excess[-2] + peaks._LONE_LINE)
    return NOISE + excess.sum() / np.sqrt(3 * count), pitch


def naive_best_comb(found, low, high, harmonics):
    best = NOISE, np.nan, 0
    for row, limit in enumerate(found.limits):
        lines = lines_of(found, row)
        for pitch, height in [(at / seen, height) for seen in (1, 2) for at, height, _ in lines]:
            count = min(harmonics, int(limit / pitch))
            if low <= pitch <= high and count >= 2 and height >= best[0] - peaks._LONE_LINE:
                best = max(best, (*naive_comb(lines, pitch, count), row), key=lambda one: one[0])
    return best


@given(seeds, st.floats(10, 150), st.floats(1, 2), st.integers(2, 6))
def test_the_best_comb(seed, low, width, harmonics):
    found = Peaks.of(spectra_with_a_comb(seed), 60)
    expected = naive_best_comb(found, low, low * width, harmonics)
    assert_allclose(found.best_comb(low, low * width, harmonics), expected)


@given(seeds, st.integers(0, 200))
def test_the_lines_at_each_harmonic_of_a_speed(seed, count):
    rng = np.random.default_rng(seed)
    at, gains = np.sort(rng.uniform(0, 300, count)), rng.uniform(0, 4, count)
    on_mains, pitches, found = rng.random(count) < 0.3, rng.uniform(10, 30, 7), np.zeros((3, 7, 16))
    speed._combs(at, gains, on_mains, pitches, found)
    targets = np.outer(pitches, np.arange(1, 17))[:, :, None]
    off = (at - targets) / (speed._REACH_BINS + speed._REACH_SHARE * targets)
    fit = np.maximum(1 - off**2, 0) * gains
    assert_allclose(found, [fit @ ~on_mains, fit @ on_mains, fit @ at], atol=1e-9)


def naive_read(samples, position):
    position = np.clip(position, 0, len(samples) - 1)
    near = int(position) + np.arange(-7, 9)
    taps = np.sinc(near - position) * np.cos(np.pi * (near - position) / 18) ** 2
    return samples.take(near, mode="clip") @ taps / taps.sum()


@given(seeds, st.integers(1, 60), st.lists(st.floats(-3, 63), max_size=20))
def test_reading_between_samples(seed, length, positions):
    samples = np.random.default_rng(seed).uniform(-1, 1, (2, length)).astype(np.float32)
    expected = [[naive_read(channel, at) for at in positions] for channel in samples]
    assert_allclose(read_at(samples, np.array(positions, float)), expected, atol=5e-3)


def test_a_sweep_read_at_even_turns_is_a_steady_tone():
    at = np.arange(4000.0)
    turns = 0.2 * at + 1e-5 * at**2
    steady = read_at(np.sin(2 * np.pi * turns)[None].astype(np.float32), even_turns(at, turns))
    expected = np.sin(2 * np.pi * np.linspace(0, turns[-1], len(at)))
    assert_allclose(steady[0, 10:-10], expected[10:-10], atol=5e-3)


@given(seeds, st.integers(2, 500), st.floats(-100, 100), st.sampled_from([np.float32, float]))
def test_rms_peak_and_crest(seed, length, offset, dtype):
    signal = (np.random.default_rng(seed).standard_normal((length, 3)) + offset).astype(dtype)
    swing = signal - signal.mean(axis=0, dtype=float)
    rms, peak = swing.std(axis=0), abs(swing).max(axis=0)
    found = overall(Recording(signal, 1000, unit="g"))
    assert_allclose(found[2:], [rms.max(), peak.max(), (peak / rms).max()], rtol=1e-6)
