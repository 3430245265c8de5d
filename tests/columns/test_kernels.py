"""Each kernel against a slow, obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.columns import Envelope, Impulsiveness
from cfdiag.columns.pooling import pool
from cfdiag.columns.screening import Flaw, screen
from cfdiag.columns.windows import ENVELOPE_BANDS, squared_magnitude, tukey

seeds = st.integers(0, 2**16)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@given(st.integers(64, 700), st.floats(-50, 50), st.sampled_from([1e-6, 1, 1e6]), seeds)
def test_screening_centres_scales_and_tapers(length, offset, gain, seed):
    raw = ((noise(3, length, seed=seed) + offset) * gain).astype(np.float32)
    samples, rms, flaws = screen(raw)
    centred = raw - raw.mean(axis=1, keepdims=True, dtype=float)
    expected = centred / centred.std(axis=1, keepdims=True) * tukey(length, length)
    assert_allclose(rms, centred.std(axis=1), rtol=1e-5)
    assert_allclose(samples[:, :length], expected, atol=1e-4)
    assert not samples[:, length:].any()
    assert not flaws.any()


def spoilt(where, value):
    signal = noise(4096)
    signal[where] = value
    return signal


SECONDS = np.arange(4096) / 12000
WINDOWS = {
    "noise": (noise(4096), Flaw.NONE),
    "a pure tone": (np.sin(2 * np.pi * 1000 * SECONDS), Flaw.NONE),
    "a slow tone": (np.sin(2 * np.pi * 30 * SECONDS), Flaw.NONE),
    "a coarse converter": (np.round(4 * noise(4096)), Flaw.NONE),
    "a few clipped": (np.minimum(noise(4096), np.sort(noise(4096))[-8]), Flaw.TOUCHES_LIMIT),
    "clipped": (noise(4096).clip(-1.5, 1.5), Flaw.CLIPPED),
    "clipped above": (noise(4096).clip(max=1.5), Flaw.CLIPPED),
    "clipped, all below zero": (noise(4096).clip(min=-1.5) - 10, Flaw.CLIPPED),
    "zeros": (np.zeros(4096), Flaw.DEAD),
    "stuck": (np.full(4096, 3.3), Flaw.DEAD),
    "all NaN": (np.full(4096, np.nan), Flaw.DEAD),
    "last bits only": (np.round(0.5 * noise(4096)), Flaw.SILENT),
    "a dropout": (spoilt(slice(1001, 1301), 0), Flaw.DROPOUT),
    "a NaN": (spoilt(7, np.nan), Flaw.NOT_FINITE),
    "an infinity": (spoilt(-1, -np.inf), Flaw.NOT_FINITE),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_screening_names_the_flaw_and_spares_the_next_row(name):
    signal, flaw = WINDOWS[name]
    samples, _, flaws = screen(np.array([signal, noise(4096, seed=1)], np.float32))
    assert flaws.tolist() == [flaw, Flaw.NONE]
    assert np.isfinite(samples).all()


def naive_pool(values, steps, count):
    bins = np.arange(values.shape[1])
    pooled = np.full((len(values), count), np.nan)
    for row, step in enumerate(np.broadcast_to(steps, len(values))):
        for band in range(count):
            if step * (band + 2) < len(bins) + 0.5:
                weights = np.maximum(max(step, 1) - abs(bins - step * (band + 1)), 0)
                pooled[row, band] = weights @ values[row] / weights.sum()
    return pooled


@given(st.integers(33, 300), st.floats(0.2, 40), st.integers(1, 40), seeds)
def test_pooling_with_one_step(bins, step, count, seed):
    values = noise(2, bins, seed=seed)
    assert_allclose(pool(values, step, count), naive_pool(values, step, count), atol=1e-5)


@given(st.lists(st.sampled_from([np.nan, 0.4, 1.0, 2.5, 7.3, 60.0, 500.0]), min_size=1), seeds)
def test_pooling_with_a_step_for_each_row(steps, seed):
    values, steps = noise(len(steps), 129, seed=seed), np.array(steps)
    assert_allclose(pool(values, steps, 20), naive_pool(values, steps, 20), atol=1e-5)


@pytest.mark.parametrize("length", [256, 1200, 2047])
def test_power(windows_of, length):
    windows = windows_of(noise(3, length), top=4000)
    expected = abs(np.fft.rfft(windows.samples.astype(float))) ** 2
    assert_allclose(squared_magnitude(windows.spectrum), expected, rtol=1e-3, atol=1e-3)
    heard = round(4000 / windows.bin_hz) + 1
    assert_allclose(windows.power, expected[:, :heard], rtol=1e-3, atol=1e-3)


def naive_envelopes(windows):
    """The magnitude of each band's analytic signal."""
    spectrum = np.fft.rfft(windows.samples.astype(float))
    width, points = windows.bins_below(windows.top) // ENVELOPE_BANDS, windows.envelopes.shape[2]
    bands = [spectrum[:, at * width : (at + 1) * width] for at in range(ENVELOPE_BANDS)]
    return abs(np.fft.ifft(np.stack(bands, axis=1), points))


@pytest.mark.parametrize("length", [256, 1200, 2047])
def test_envelope_moments(windows_of, length):
    windows = windows_of(noise(3, length) ** 3)
    envelopes = naive_envelopes(windows)
    mean, square, fourth = ((envelopes**power).mean(axis=2) for power in (1, 2, 4))
    expected = np.log(np.stack([fourth / square**2, mean / np.sqrt(square)], axis=2))
    assert_allclose(Impulsiveness().transform(windows), expected.reshape(3, -1), atol=1e-4)


@pytest.mark.parametrize("length", [1200, 4095])
def test_envelope_modulation(windows_of, length):
    windows = windows_of(noise(3, length) ** 3, rpm=2400)
    whole = np.sqrt((naive_envelopes(windows) ** 2).sum(axis=1))
    taper = windows.taper_at(whole.shape[1])
    power = abs(np.fft.rfft(whole / whole.sum(axis=1, keepdims=True) - taper / taper.sum())) ** 2
    columns = Envelope().columns(12000, 6000)
    in_hz = [column.hz for column in columns if column.hz > 0]
    in_orders = [40 * column.order for column in columns if column.order > 0]
    expected = [naive_pool(power, hz[0] / windows.bin_hz, len(hz)) for hz in (in_hz, in_orders)]
    assert_allclose(Envelope().transform(windows), np.log(np.hstack(expected)), atol=5e-3)
