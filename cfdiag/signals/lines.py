"""The lines that shaft, gear and electrical faults raise, as absolute powers."""

from collections.abc import Sequence

import numpy as np

from cfdiag.priors import LEAST_DEPTH
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed

LINES = (
    "line at 1x",
    "line at 2x",
    "line at 3x",
    "harmonics from 4x to 10x",
    "half orders",
    "line at twice the line frequency",
    "gear mesh",
    "mesh sidebands",
    "floor below 10x",
    "floor of the whole band",
    "knocks once a turn",
    "buzz at twice the line frequency",
)
"""The last two are depths of modulation, and so do not depend on gain."""

_HALF_WIDTH_ORDERS, _HALF_WIDTH_BINS = 0.1, 1.5
_ORDERS = np.array([*range(1, 11), 0.5, 1.5, 2.5, 3.5])
_MESH_HARMONICS, _SIDEBANDS = np.arange(1, 4), np.array([-3, -2, -1, 1, 2, 3])
_KNOCK_HARMONICS = np.arange(1, 9)


def lines_of(
    spectra: Spectra, speed: Speed, teeth: Sequence[int], buzz_hz: Sequence[float]
) -> np.ndarray:
    """(channels, `LINES`) of log power, NaN where one cannot be measured."""
    turn, power = speed.hz / spectra.bin_hz, spectra.power
    half = max(_HALF_WIDTH_ORDERS * turn, _HALF_WIDTH_BINS)
    found = np.full((len(power), len(LINES)), np.nan)
    orders = np.log(_around(power, _ORDERS * turn, half))
    found[:, :3], found[:, 3], found[:, 4] = (
        orders[:, :3],
        *(_mean(orders[:, at]) for at in np.s_[3:10, 10:]),
    )
    low, step = power[:, int(0.3 * turn) : int(10.5 * turn)], max(power.shape[1] // 2048, 1)
    for at, own in (8, low), (9, power[:, 1 : power.shape[1] * 4 // 5 : step]):
        found[:, at] = np.log(own + 1e-30).mean(axis=1) + np.log(2 * half)

    buzz = np.array(buzz_hz) / spectra.bin_hz
    # On a shaft harmonic, or too near one to be told from it, a line says nothing of the motor.
    is_clear = (abs(buzz - np.rint(buzz / turn) * turn) > 2 * _HALF_WIDTH_BINS).all()
    widest = len(spectra.envelopes[0][1])
    if is_clear and speed.confirmed:
        found[:, 5] = np.log(np.fmax.reduce(_around(power, buzz, _HALF_WIDTH_BINS), axis=1))
        depths = spectra.beats.near(np.outer(buzz, [1, 2, 3]).ravel())[1][:widest]
        found[:, 11] = _log_depth(depths.reshape(widest, -1, 3).sum(axis=2).max(axis=1), len(power))
    if speed.confirmed:
        depths = spectra.beats.near(_KNOCK_HARMONICS * turn)[1][:widest]
        found[:, 10] = _log_depth(depths.sum(axis=1), len(power))
        if teeth:
            mesh = np.outer(teeth, _MESH_HARMONICS).ravel()
            beside = (mesh[:, None] + _SIDEBANDS).ravel()
            for at, own in (6, mesh), (7, beside):
                found[:, at] = _mean(np.log(_around(power, own * turn, max(half, 0.25 * turn))))
    return found


def _around(power: np.ndarray, bins: np.ndarray, half: float) -> np.ndarray:
    """(channels, bins): the power within `half` bins of each, NaN beyond the spectrum."""
    near = np.rint(bins).astype(int)[:, None] + np.arange(-int(half) - 1, int(half) + 2)
    weights = np.clip(half + 0.5 - abs(near - bins[:, None]), 0, 1)
    sums = np.einsum("cij,ij->ci", power.take(near, axis=1, mode="clip"), weights) + 1e-30
    return np.where(near[:, -1] < power.shape[1], sums, np.nan)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the lines that lie within the spectrum."""
    inside = values[:, ~np.isnan(values[0])]
    return inside.mean(axis=1) if inside.size else values[:, 0]


def _log_depth(squares: np.ndarray, channels: int) -> np.ndarray:
    return np.log(squares.reshape(channels, -1).max(axis=1) + LEAST_DEPTH**2)
