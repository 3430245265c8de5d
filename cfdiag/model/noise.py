"""Matches recordings that have more broadband noise than the taught cases had.

Noise adds power, so its effect on a centroid's spectrum can be computed without the signal. Each
centroid is tried with a few levels and colours of noise, and scored by the Whittle likelihood.
"""

import numpy as np

from cfdiag.model.columns import Columns
from cfdiag.priors import DB, NOISE_LEVEL_SLACK

_NOISE_TO_SIGNAL = 10 ** (np.arange(-12, 10, 3) / 10)
_COLOURS = 3  # white, red and blue
_RULED_OUT_DEVIANCE = 1e3


class UnderNoise:
    """Computes the Whittle deviance per band between rows and centroids with noise added."""

    def __init__(self, expected: np.ndarray, columns: Columns, shared_bands: np.ndarray) -> None:
        """`shared_bands`, (channels, bands), marks the bands of the rows and of every centroid."""
        self._channels, self._count = [], len(expected)
        level_gain = np.log1p(np.append(0, _NOISE_TO_SIGNAL.repeat(_COLOURS)))
        for channel in np.flatnonzero(shared_bands.any(axis=1)).tolist():
            bands, level = columns.spectrum[channel, shared_bands[channel]], columns.levels[channel]
            frequency = (np.flatnonzero(shared_bands[channel]) + 1) / shared_bands.shape[1]
            white, red, blue = frequency**0, 1 / (frequency + 0.03) ** 2, frequency**2 + 0.05
            noises = _NOISE_TO_SIGNAL[:, None, None] * _unit_mean(np.array([white, red, blue]))
            noises = np.vstack([0 * frequency, *noises])
            power = np.vstack([_unit_mean(np.exp(expected[:, bands])), 0 * frequency + 1e-9])
            noisy = (power[:, None] + noises).reshape(-1, len(frequency)).astype(np.float32)
            spectra = (1 / noisy).T / len(frequency), np.log(noisy).mean(axis=1)
            self._channels.append(
                (bands, level, *spectra, 2 * expected[:, level, None] + level_gain)
            )

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the deviances with the best-fitting noise, and with no noise.

        Both are (rows, centroids + 1). The last column is for noise with no machine under it.
        """
        noisy = quiet = np.zeros((len(rows), self._count + 1))
        for bands, level, inverse, log_mean, levels in self._channels:
            logs = rows.take(bands, axis=1)
            deviance = np.log(np.exp(logs) @ inverse) + log_mean - logs.mean(axis=1, keepdims=True)
            deviance = deviance.reshape(len(rows), self._count + 1, -1)
            quiet = quiet + deviance[:, :, 0]
            # The signal under the noise must be about as loud as the centroid.
            wrong_level = abs(2 * rows[:, level, None, None] - levels) > NOISE_LEVEL_SLACK / DB
            deviance[:, :-1][wrong_level] = _RULED_OUT_DEVIANCE
            noisy = noisy + deviance[:, :, 1:].min(axis=2)
        return noisy / len(self._channels), quiet / len(self._channels)


def _unit_mean(power: np.ndarray) -> np.ndarray:
    return power / power.mean(axis=-1, keepdims=True)
