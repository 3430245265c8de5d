"""Resamples a signal at even shaft angles, which turns a changing speed into a steady one."""

import numpy as np

from cfdiag.jit import kernel

_TAPS, _PHASES = 16, 512


def _windowed_sincs() -> np.ndarray:
    apart = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    taps = np.sinc(apart) * np.cos(np.pi * apart / (_TAPS + 2)) ** 2
    return (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


_SINCS = _windowed_sincs()


def resample_along(samples: np.ndarray, knots: np.ndarray, count: int) -> np.ndarray:
    """Returns float32 (channels, `count`), with equally many samples between each pair of knots.

    Knots are fractional sample positions, one at each equal step of the shaft's angle.
    """
    padded = np.pad(samples, ((0, 0), (_TAPS // 2 - 1, _TAPS // 2 + 1)), "edge")
    resampled = np.empty((len(samples), count), np.float32)
    # Unlike np.clip, fmax and fmin also replace NaN.
    knots = np.fmin(np.fmax(np.append(knots, knots[-1]), 0.0), samples.shape[1] - 1)
    for channel, out in zip(np.ascontiguousarray(padded), resampled, strict=True):
        _interpolate(channel, knots, _SINCS, out)
    return resampled


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _interpolate(
    padded: np.ndarray, knots: np.ndarray, sincs: np.ndarray, resampled: np.ndarray
) -> None:
    u = np.uint64  # unsigned indices skip numba's check for negative ones
    knots_per_sample = (len(knots) - 2) / max(len(resampled) - 1, 1)
    for at in range(len(resampled)):
        knot = int(at * knots_per_sample)
        position = knots[u(knot)] + (at * knots_per_sample - knot) * (
            knots[u(knot + 1)] - knots[u(knot)]
        )
        fine = u(int(position * _PHASES + 0.5))
        whole, phase = fine // u(_PHASES), fine % u(_PHASES)
        total = np.float32(0)
        for tap in range(sincs.shape[1]):  # a constant would be unrolled, and not vectorized
            total += sincs[phase, u(tap)] * padded[whole + u(tap)]
        resampled[at] = total
