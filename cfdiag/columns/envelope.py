"""Rates a window's envelope: how impulsive it is, and at which rates it is modulated."""

import numpy as np
import scipy.fft

from cfdiag.columns.family import Column, Family
from cfdiag.columns.pooling import pool
from cfdiag.columns.windows import ENVELOPE_BANDS, Windows, squared_magnitude
from cfdiag.jit import kernel
from cfdiag.priors import WEIGHTS

_FAST = {"reassoc", "contract", "nsz", "arcp"}
_HZ_BANDS = 32
_HZ_SPAN = 0.1  # of the model's band
_ORDER_BANDS = 48
_ORDER_STEP = 0.25


class Impulsiveness(Family):
    """The log kurtosis, and the log of mean over RMS, of each wide band's envelope."""

    name = "impulsiveness"

    def columns(self, rate: float, top: float) -> list[Column]:
        width = top / ENVELOPE_BANDS
        return [
            Column(
                f"{what} {band * width:.0f}-{(band + 1) * width:.0f} Hz",
                (band + 0.5) * width,
                steady=True,
                log=True,
            )
            for band in range(ENVELOPE_BANDS)
            for what in ("kurtosis", "mean over RMS")
        ]

    def transform(self, windows: Windows) -> np.ndarray:
        if not windows.fills_band:
            return windows.missing(2 * ENVELOPE_BANDS)
        moments = np.empty((len(windows), ENVELOPE_BANDS, 2), np.float32)
        _envelope_moments(windows.envelopes, moments)
        return np.log(moments).reshape(len(windows), -1)


class Envelope(Family):
    """The log envelope spectrum, in Hz and, where the speed is known, in shaft orders."""

    name = "envelope"

    def columns(self, rate: float, top: float) -> list[Column]:
        weight = WEIGHTS["envelope"]
        hz = [band * _hz_step(top) for band in range(1, _HZ_BANDS + 1)]
        orders = [band * _ORDER_STEP for band in range(1, _ORDER_BANDS + 1)]
        return [Column(f"envelope at {f:.0f} Hz", f, weight=weight, log=True) for f in hz] + [
            Column(
                f"envelope at {order:g}x",
                order=order,
                steady=True,
                weight=weight,
                log=True,
            )
            for order in orders
        ]

    def transform(self, windows: Windows) -> np.ndarray:
        if not windows.fills_band:
            return windows.missing(_HZ_BANDS + _ORDER_BANDS)
        points = windows.envelopes.shape[2]
        modulation = np.empty((len(windows), points), np.float32)
        _combined_envelope(windows.envelopes, windows.taper_at(points), modulation)
        power = squared_magnitude(scipy.fft.rfft(modulation))
        in_hz = pool(power, _hz_step(windows.top) / windows.bin_hz, _HZ_BANDS)
        in_orders = pool(power, windows.shaft_hz * (_ORDER_STEP / windows.bin_hz), _ORDER_BANDS)
        return np.log(np.hstack([in_hz, in_orders]))


def _hz_step(top: float) -> float:
    return top * _HZ_SPAN / (_HZ_BANDS + 1)


@kernel(fastmath=_FAST)
def _envelope_moments(squared: np.ndarray, moments: np.ndarray) -> None:
    """Fills in the kurtosis and the mean over RMS of each band, from its squared envelope."""
    count, bands, points = squared.shape
    for row in range(count):
        for band in range(bands):
            first = second = fourth = np.float32(0)
            for at in range(points):
                value = squared[row, band, at]
                first += np.sqrt(value)
                second += value
                fourth += value * value
            moments[row, band, 0] = points * np.float64(fourth) / np.float64(second) ** 2
            moments[row, band, 1] = first / np.sqrt(points * np.float64(second))


@kernel(fastmath=_FAST)
def _combined_envelope(squared: np.ndarray, taper: np.ndarray, modulation: np.ndarray) -> None:
    """Fills in the envelope of all bands together, scaled to sum to 1, minus the taper."""
    count, bands, points = squared.shape
    area = np.float32(0)
    for at in range(points):
        area += taper[at]
    for row in range(count):
        total = np.float32(0)
        for at in range(points):
            modulation[row, at] = 0
        for band in range(bands):
            for at in range(points):
                modulation[row, at] += squared[row, band, at]
        for at in range(points):
            modulation[row, at] = np.sqrt(modulation[row, at])
            total += modulation[row, at]
        for at in range(points):
            modulation[row, at] = modulation[row, at] / total - taper[at] / area
