"""Reading a signal at other instants, so that a changing speed becomes a steady one."""

import numpy as np

from cfdiag.jit import kernel

_TAPS, _PHASES = 16, 512


def _windowed_sincs() -> np.ndarray:
    apart = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    taps = np.sinc(apart) * np.cos(np.pi * apart / (_TAPS + 2)) ** 2
    return (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


_SINCS = _windowed_sincs()


def read_along(samples: np.ndarray, knots: np.ndarray, count: int) -> np.ndarray:
    """Float32 (channels, `count`), read at an even pace from each of these fractional positions to
    the next. With a knot at each even step of a shaft's angle, its speed becomes steady."""
    padded = np.pad(samples, ((0, 0), (_TAPS // 2 - 1, _TAPS // 2 + 1)), "edge")
    found = np.empty((len(samples), count), np.float32)
    knots = np.fmin(np.fmax(np.append(knots, knots[-1]), 0.0), samples.shape[1] - 1)  # NaN too
    for channel, out in zip(np.ascontiguousarray(padded), found, strict=True):
        _read(channel, knots, _SINCS, out)
    return found


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _read(padded: np.ndarray, knots: np.ndarray, sincs: np.ndarray, found: np.ndarray) -> None:
    u = np.uint64  # which spares the check for negative indices
    pace = (len(knots) - 2) / max(len(found) - 1, 1)
    for at in range(len(found)):
        knot = int(at * pace)
        position = knots[u(knot)] + (at * pace - knot) * (knots[u(knot + 1)] - knots[u(knot)])
        fine = u(int(position * _PHASES + 0.5))
        whole, phase = fine // u(_PHASES), fine % u(_PHASES)
        total = np.float32(0)
        for tap in range(sincs.shape[1]):  # a constant would be unrolled, and not vectorized
            total += sincs[phase, u(tap)] * padded[whole + u(tap)]
        found[at] = total
