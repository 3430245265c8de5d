"""Finds and removes mains hum, the 50 or 60 Hz tone that a sensor's cable picks up."""

from collections.abc import Sequence

import numpy as np

from cfdiag.priors import LOUD_HUM
from cfdiag.signals.spectra import Spectra

MAINS_HZ = 50.0, 60.0
ODD_HARMONICS = 3, 5, 7  # hum has odd harmonics, and a motor's magnetic pull has even ones
_WANDER_HZ = 0.15  # the grid stays this close to its nominal frequency
_LEAST_PROMINENCE, _WIDEST_HZ = 10.0, 0.5
_MOST_SAMPLES = 2**20  # in one fit of a tone


def loud_mains_tones(spectra: Spectra) -> list[float]:
    """Returns the exact frequency of each loud tone at 50 or 60 Hz."""
    power, tones = spectra.power, []
    for mains in MAINS_HZ:
        mains_bin = round(mains / spectra.bin_hz)
        if not 2 < mains_bin < power.shape[1] - 3:
            continue
        shares = power[:, mains_bin - 1 : mains_bin + 2].sum(axis=1) / spectra.mean_squares
        channel = int(shares.argmax())
        if shares[channel] > LOUD_HUM:
            peak = mains_bin - 1 + int(power[channel, mains_bin - 1 : mains_bin + 2].argmax())
            before, here, after = spectra.spectrum[channel, peak - 1 : peak + 2]
            hz = (peak + ((before - after) / (2 * here - before - after)).real) * spectra.bin_hz
            # A bump may ring at this frequency too, but gives a wide peak.
            reach = max(3, round(_WIDEST_HZ / spectra.bin_hz))
            beside = power[channel].take([peak - reach, peak + reach], mode="clip").min()
            floor = max(np.median(power[channel, mains_bin // 2 : 2 * mains_bin]), beside)
            is_line = power[channel, peak] > _LEAST_PROMINENCE * floor
            if is_line and abs(hz - mains) < _WANDER_HZ + 0.1 * spectra.bin_hz:
                tones.append(float(hz))
    return tones


def remove_tones(samples: np.ndarray, cycles_per_sample: Sequence[float]) -> np.ndarray:
    """Subtracts tones from (channels, samples), piece by piece, because the mains wander."""
    cleaned = samples.copy()
    for piece in np.array_split(cleaned, -(-cleaned.shape[1] // _MOST_SAMPLES), axis=1):
        piece -= sum(np.matmul(*_fit_sinusoid(piece, cycles)) for cycles in cycles_per_sample)
    return cleaned


def _fit_sinusoid(samples: np.ndarray, cycles_per_sample: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns each channel's cosine and sine amplitudes, and the cosine and sine waves."""
    angle = (2 * np.pi * (cycles_per_sample * np.arange(samples.shape[1]) % 1)).astype(np.float32)
    waves = np.array([np.cos(angle), np.sin(angle)])
    centred = samples - samples.mean(axis=1, keepdims=True)
    return np.linalg.solve(waves @ waves.T, waves @ centred.T).T, waves
