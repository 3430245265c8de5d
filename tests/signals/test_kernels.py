"""Each kernel against a slow, obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag import Recording
from cfdiag.signals import fourier, overall, peaks, spectra, speed, tracking
from cfdiag.signals.peaks import NOISE_HEIGHT, Peaks, noise_floor
from cfdiag.signals.resampling import resample_along

seeds = st.integers(0, 2**16)


def spectra_with_a_comb(seed, bins=400, pitch=41.3):
    rng, cycles = np.random.default_rng(seed), np.arange(2 * bins) / (2 * bins)
    tones = np.sin(2 * np.pi * pitch * np.arange(1, 5)[:, None] * cycles)
    signals = rng.standard_normal((3, 2 * bins)) + rng.uniform(0, 0.8, (3, 4)) @ tones
    return np.fft.rfft(signals).astype(np.complex64)


def lines_of(found, row):
    span = slice(*found.starts[row : row + 2])
    return np.column_stack([found.bins[span], found.height[span], found.power[span]])


def naive_peaks(spectrum, span):
    power = spectrum.real**2 + spectrum.imag**2
    [floors], block = noise_floor(power[None], span)
    for at in range(2, len(power) - 1):
        floor, (left, top, right) = floors[at // block], power[at - 1 : at + 2]
        if top > peaks._LEAST_PROMINENCE * floor and left < top >= right:
            before, here, after = spectrum[at - 1 : at + 2]
            offset = np.clip(((before - after) / (2 * here - before - after)).real, -0.5, 0.5)
            line = top + max(left - floor, right - floor, 0)
            yield at + offset, np.log1p(line / floor), line - floor


@given(seeds, st.integers(5, 400), st.floats(1, 200))
def test_finding_peaks(seed, bins, span):
    given = spectra_with_a_comb(seed, bins)
    found = Peaks.of(given, span)
    for row, spectrum in enumerate(given):
        expected = np.reshape(list(naive_peaks(spectrum, span)), (-1, 3))
        assert_allclose(lines_of(found, row), expected, rtol=1e-4)


@pytest.mark.parametrize("at", [100, 100.2, 100.5, 100.7])
def test_a_line_is_placed_between_bins(at):
    hiss = 0.01 * np.random.default_rng(0).standard_normal(1000)
    spectrum = np.fft.rfft(np.sin(2 * np.pi * at * np.arange(1000) / 1000) + hiss)
    found = Peaks.of(spectrum[None].astype(np.complex64), 60)
    assert found.bins[found.power.argmax()] == pytest.approx(at, abs=0.02)


def naive_tallest(lines, target):
    reach = peaks._REACH_BINS + peaks._REACH_SHARE * target
    near = [line for line in lines if abs(line[0] - target) <= reach and line[1] > NOISE_HEIGHT]
    return max(near, key=lambda line: line[1], default=(target, NOISE_HEIGHT, 0.0))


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
        seen.append((harmonic, at, height - NOISE_HEIGHT))
        numbers, places, excess = np.transpose(seen)
        if excess.any():
            pitch = np.average(places / numbers, weights=excess * numbers**2)
    excess = np.sort(excess)
    excess[-1] = min(excess[-1], excess[-2] + peaks._MOST_LEAD_HEIGHT)
    return NOISE_HEIGHT + excess.sum() / np.sqrt(3 * count), pitch


def naive_best_comb(found, low, high, harmonics):
    best = NOISE_HEIGHT, np.nan, 0
    for row, limit in enumerate(found.limits):
        lines = lines_of(found, row)
        for pitch, height in [(at / seen, height) for seen in (1, 2) for at, height, _ in lines]:
            count = min(harmonics, int(limit / pitch))
            if low <= pitch <= high and count >= 2 and height >= best[0] - peaks._MOST_LEAD_HEIGHT:
                best = max(best, (*naive_comb(lines, pitch, count), row), key=lambda comb: comb[0])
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
    speed._score_harmonics(at, gains, on_mains, pitches, found)
    targets = np.outer(pitches, np.arange(1, 17))[:, :, None]
    off = (at - targets) / (speed._REACH_BINS + speed._REACH_SHARE * targets)
    fit = np.maximum(1 - off**2, 0) * gains
    assert_allclose(found, [fit @ ~on_mains, fit @ on_mains, fit @ at], atol=1e-9)


def naive_read(samples, position):
    position = np.clip(position, 0, len(samples) - 1)
    near = int(position) + np.arange(-7, 9)
    taps = np.sinc(near - position) * np.cos(np.pi * (near - position) / 18) ** 2
    return samples.take(near, mode="clip") @ taps / taps.sum()


@given(
    seeds, st.integers(1, 60), st.lists(st.floats(0, 1), min_size=1, max_size=9), st.integers(1, 30)
)
def test_reading_between_samples(seed, length, shares, count):
    samples = np.random.default_rng(seed).uniform(-1, 1, (2, length)).astype(np.float32)
    knots = np.array(shares) * (length - 1)
    positions = np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)
    expected = [[naive_read(channel, at) for at in positions] for channel in samples]
    assert_allclose(resample_along(samples, knots, count), expected, atol=5e-3)


def test_a_sweep_read_at_even_turns_is_a_steady_tone():
    at = np.arange(4000.0)
    turns = 0.2 * at + 1e-5 * at**2
    knots = np.interp(np.linspace(0, turns[-1], 1000), turns, at)
    steady = resample_along(np.sin(2 * np.pi * turns)[None].astype(np.float32), knots, len(at))
    expected = np.sin(2 * np.pi * np.linspace(0, turns[-1], len(at)))
    assert_allclose(steady[0, 10:-10], expected[10:-10], atol=5e-3)


@pytest.mark.parametrize("rows", [1, 3, 4])
@pytest.mark.parametrize("points", [1000, 8192, 9000, 3**9])
def test_long_transforms(rows, points):
    signals = np.random.default_rng(0).standard_normal((rows, points), np.float32)
    found = fourier.rfft(signals)
    assert found.dtype == np.complex64
    assert_allclose(found, np.fft.rfft(signals.astype(float)), atol=1e-3)
    for length in points // 2, points:
        expected = np.fft.ifft(found.astype(complex), length, norm="forward")
        assert_allclose(fourier.ifft(found, length), expected, atol=0.1)


@given(seeds, st.integers(1, 3), st.integers(600, 3000))
def test_whitening_and_demodulation(seed, channels, length):
    samples = np.random.default_rng(seed).standard_normal((channels, length), np.float32)
    found = spectra.Spectra(samples + np.sin(np.arange(length), dtype="f"), 1000, 10, 20)
    assert_allclose(found.power, abs(found.spectrum) ** 2, rtol=1e-5)
    floors, block = noise_floor(found.power, spectra._WHITENING_HZ / found.bin_hz)
    floors = floors.repeat(block, axis=1)[:, : found.power.shape[1]]
    white = found.spectrum / np.sqrt(np.maximum(floors, found.power / spectra._MOST_TONE_POWER))
    assert_allclose(found._whitened, white, rtol=1e-5)

    taper = spectra._taper(white.shape[1])
    envelopes, kurtoses = np.empty(white.shape, np.float32), np.empty((channels, 8))
    sizes = abs(white)
    spectra._demodulate(found._whitened, taper, envelopes, kurtoses)
    assert_allclose(envelopes, sizes / sizes.sum(axis=1, keepdims=True) - taper, atol=1e-6)
    stretches = np.split(sizes, np.arange(1, 8) * sizes.shape[1] // 8, axis=1)
    expected = [(part**4).mean(axis=1) / (part**2).mean(axis=1) ** 2 for part in stretches]
    assert_allclose(kurtoses.T, expected, rtol=1e-4)


@given(seeds, st.floats(5, 60), st.lists(st.floats(-20, 20), max_size=4))
def test_erasing_a_comb(seed, pitch, offsets):
    found = Peaks.of(spectra_with_a_comb(seed), 60)
    at = found.bins[:, None] - offsets
    harmonic = np.rint(at / pitch)
    on = ((abs(at - harmonic * pitch) < 1 + 0.003 * at) & (harmonic >= 1)).any(axis=1)
    expected = np.where(on & (found.height > 2 * NOISE_HEIGHT), NOISE_HEIGHT, found.height)
    found.erase(pitch, np.array(offsets, float), 1.0, 0.003)
    assert_allclose(found.height, expected)


@given(seeds)
def test_lines_on_a_log_axis(seed):
    heights = np.random.default_rng(seed).exponential(1, (3, 100)).astype(np.float32)
    bins, lines = np.geomspace(2, 98, 70, dtype=np.float32), np.empty((3, 70), np.float32)
    tracking._lines_at(heights, bins.astype(np.uint32), bins % 1, bins**0.25, lines)
    over = np.array([np.interp(bins, np.arange(100), row) - 1 for row in heights]).clip(min=0)
    assert_allclose(lines, (over - over.mean(axis=1, keepdims=True)) * bins**0.25, atol=1e-4)


def naive_shifts(frames, reach):
    count, room = len(frames), (tracking._STEPS_OF_DRIFT + 1) * reach
    padded, slides = np.pad(frames, ((0, 0), (0, 0), (room, room))), {count // 2: 0}

    def agreement(at, tried):
        others = sum(np.roll(padded[k], -slide, axis=1) for k, slide in slides.items() if k != at)
        return np.array([np.sum(np.roll(padded[at], -slide, axis=1) * others) for slide in tried])

    for at in sorted(range(count), key=lambda at: abs(at - count // 2))[1:]:
        tried = slides[at - 1 if at > count // 2 else at + 1] + np.arange(-reach, reach + 1)
        scores = agreement(at, tried)
        slides[at] = tried[
            np.argmax(scores - np.ptp(scores) * np.linspace(-1, 1, len(scores)) ** 2 / 2)
        ]
    shifts, far = [], max(reach // 2, 2)
    for at in range(count):
        around = np.median([slides.get(k, slides[at]) for k in (at - 1, at, at + 1)])
        tried = int(around) + np.arange(-far, far + 1)
        scores = agreement(at, tried)
        peak = scores[1:-1].argmax() + 1
        left, top, right = scores[peak - 1 : peak + 2]
        slides[at] = tried[peak]
        between = (left - right) / min(2 * (left - 2 * top + right), -1e-9)
        shifts.append(tried[peak] + np.clip(between, -1, 1))
    return shifts - np.mean(shifts)


@given(seeds, st.integers(4, 9), st.integers(3, 8))
def test_sliding_frames_onto_each_other(seed, count, reach):
    rng = np.random.default_rng(seed)
    lines, truth = rng.standard_normal((2, 300)), np.cumsum(rng.integers(-1, 2, count))
    frames = np.array([np.roll(lines, slide, axis=1) for slide in truth])
    frames = (frames + 0.3 * rng.standard_normal(frames.shape)).astype(np.float32)
    found = tracking._shifts(frames, reach)
    assert_allclose(found, naive_shifts(frames, reach), atol=1e-3)
    assert_allclose(found, truth - truth.mean(), atol=0.3)


@given(seeds, st.integers(2, 500), st.floats(-100, 100), st.sampled_from([np.float32, float]))
def test_rms_peak_and_crest(seed, length, offset, dtype):
    signal = (np.random.default_rng(seed).standard_normal((length, 3)) + offset).astype(dtype)
    swing = signal - signal.mean(axis=0, dtype=float)
    rms, peak = swing.std(axis=0), abs(swing).max(axis=0)
    found = overall(Recording(signal, 1000, unit="g"))
    assert_allclose(found[2:5], [rms.max(), peak.max(), (peak / rms).max()], rtol=1e-6)
