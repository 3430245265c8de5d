"""Each kernel against a slow, obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.columns import Defects, Envelope, Impulsiveness, defects
from cfdiag.columns.pooling import pool
from cfdiag.columns.screening import Flaw, screen
from cfdiag.columns.windows import ENVELOPE_BANDS, squared_magnitude, tukey
from cfdiag.datasets import simulate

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


def naive_running_mean(values, spans, means):
    bins = values.shape[1]
    for row, span in enumerate(spans):
        half = min(max(int(span / 2), 4), (bins - 2) // 2)
        box = np.full(2 * half + 1, 1 / (2 * half + 1))
        inside = np.convolve(values[row, 1:], box, "valid")
        means[row] = np.pad(inside, (half + 1, half), "edge")


def nearest_bins(places):
    return np.trunc(places + 0.5).astype(int)


def naive_best_comb(lines, nominal, harmonics, cap, spacing):
    room = (lines.shape[1] - 2 - spacing) / (nominal * (1 + defects._SLIP))
    if not room >= 1:
        return np.nan, np.nan, np.nan
    multiples = np.arange(1, min(harmonics, int(room)) + 1)
    steps = int(2 * defects._SLIP * nominal * len(multiples)) + 1
    pitches = nominal * (1 + defects._SLIP * np.arange(-steps, steps + 1) / steps)
    teeth = np.outer(pitches, multiples)
    scores = np.minimum(lines[:, nearest_bins(teeth)], cap).mean(axis=2, dtype=float)
    band, slip = np.unravel_index(scores.argmax(), scores.shape)
    sides = abs(nearest_bins(np.add.outer(teeth[slip], [-spacing, spacing])))
    return scores.max(), pitches[slip], lines[band, sides].mean() if spacing > 0 else 0.0


def naive_erase(lines, pitch, spacing, sidebands):
    harmonics = pitch * np.arange(int(lines.shape[1] / pitch) + 2)
    centres = nearest_bins(np.add.outer(harmonics, spacing * np.arange(-sidebands, sidebands + 1)))
    near = np.isin(np.arange(lines.shape[1]), np.add.outer(centres, [-1, 0, 1]))
    lines[:, near] = np.minimum(lines[:, near], defects._ERASED)


def test_running_mean_and_combs(windows_of, monkeypatch):
    conditions = ["normal", "inner", "outer", "ball", "gear", "inner+outer"]
    faint_to_plain = [0.1, 0.15, 0.2, 0.3, 0.5, 1] * len(conditions)
    recordings, _ = simulate(
        conditions=conditions, machines=1, per_condition=6, severity=faint_to_plain, random_state=0
    )
    signals, speeds = zip(*((one.signal[:, 0], one.rpm) for one in recordings), strict=True)
    windows = windows_of(signals, rpm=speeds, bearing=recordings[0].bearing)
    compiled = Defects().transform(windows)
    monkeypatch.setattr(defects, "_running_mean", naive_running_mean)
    monkeypatch.setattr(defects, "_best_comb", naive_best_comb)
    monkeypatch.setattr(defects, "_erase", naive_erase)
    # Uncompiled, the loop over the parts calls the twins, and has its indices checked.
    monkeypatch.setattr(defects, "_comb_scores", defects._comb_scores.py_func)
    assert ((compiled > 0) & (compiled < 1)).sum() >= 5  # ratings at 0 or 1 would hide an error
    assert_allclose(compiled, Defects().transform(windows), atol=1e-3)
