"""Reading a signal at other instants, so that a changing speed becomes a steady one."""

import numpy as np

from cfdiag.jit import kernel

_TAPS, _PHASES = 16, 512


def _windowed_sincs() -> np.ndarray:
    apart = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES + 1)[:, None] / _PHASES
    taps = np.sinc(apart) * np.cos(np.pi * apart / (_TAPS + 2)) ** 2
    return (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


_SINCS = _windowed_sincs()


def read_at(samples: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Float32 (channels, samples) at fractional positions. The ends are held."""
    padded = np.pad(samples, ((0, 0), (_TAPS // 2 - 1, _TAPS // 2 + 1)), "edge")
    found = np.empty((len(samples), len(positions)), np.float32)
    _read(np.ascontiguousarray(padded), positions.clip(0, samples.shape[1] - 1), _SINCS, found)
    return found


def even_turns(at: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Positions that are even in shaft angle, as many as the samples that they span.

    `turns` is the angle at the sample positions `at`.
    """
    return np.interp(np.linspace(turns[0], turns[-1], int(at[-1] - at[0]) + 1), turns, at)


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _read(padded: np.ndarray, positions: np.ndarray, sincs: np.ndarray, found: np.ndarray) -> None:
    for channel in range(len(padded)):
        samples = padded[channel]
        for at in range(len(positions)):
            whole = np.uint64(positions[at])
            taps = sincs[np.uint64((positions[at] - whole) * _PHASES + 0.5)]
            total = np.float32(0)
            for tap in range(_TAPS):
                total += taps[tap] * samples[whole + np.uint64(tap)]
            found[channel, at] = total
