"""Computes long Fourier transforms of a few rows, and the power of a spectrum.

Up to version 1.17, SciPy transforms four rows in the time that it takes for one. A long row is
therefore split into four interleaved parts, and one radix-4 step joins their transforms. That
diagnoses a folder of 10-second recordings a fifth faster. With SciPy 1.18 it neither gains nor
loses, so it can go when Python 3.11, which stops at SciPy 1.17, is no longer supported.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from cfdiag.jit import kernel

_PARTS = 4
_SHORTEST = 8192  # points: below this, joining costs as much as splitting saves


def rfft(rows: np.ndarray) -> np.ndarray:
    """`scipy.fft.rfft` of float32 (rows, points)."""
    count, points = rows.shape
    if not _is_worth_splitting(count, points):
        return scipy.fft.rfft(rows)
    parts = scipy.fft.rfft(rows.reshape(count, -1, _PARTS).swapaxes(1, 2))
    first, second, third, fourth = _joined(parts, points, -1).swapaxes(0, 1)
    # A real signal's spectrum mirrors itself, which gives the bins between those of the parts.
    pieces = first[:, :-1], fourth[:, :0:-1].conj(), second[:, :-1], third[:, ::-1].conj()
    return np.concatenate(pieces, axis=1)


def ifft(rows: np.ndarray, points: int) -> np.ndarray:
    """`scipy.fft.ifft(rows, points, norm="forward")` of complex64 (rows, bins)."""
    count, bins = rows.shape
    if not _is_worth_splitting(count, points):
        return scipy.fft.ifft(rows, points, norm="forward")
    parts = np.zeros((count, _PARTS, points // _PARTS), np.complex64)
    for part in range(_PARTS):
        values = rows[:, part : min(bins, points) : _PARTS]
        parts[:, part, : values.shape[1]] = values
    parts = scipy.fft.ifft(parts, norm="forward", overwrite_x=True)
    return _joined(parts, points, 1).reshape(count, points)


def power_of(spectra: np.ndarray, bins: int | None = None, floor: float = 0) -> np.ndarray:
    """Returns |z|² + `floor` for the first `bins` of complex64 spectra."""
    rows = np.ascontiguousarray(spectra).reshape(-1, spectra.shape[-1])
    power = np.empty(spectra[..., :bins].shape, np.float32)
    _power(rows.view(np.float32), np.float32(floor), power.reshape(len(rows), -1))
    return power


def fast_points(least: int) -> int:
    """Returns the smallest fast transform length that is at least `least`."""
    step = 1 if least < _SHORTEST else 2 * _PARTS
    return step * scipy.fft.next_fast_len(-(-least // step), real=True)


@lru_cache(maxsize=256)
def fast_length(samples: int) -> int:
    """Returns the largest fast transform length that is at most `samples`."""
    return max(
        length << (samples // length).bit_length() - 1
        for length in (3**threes * 5**fives for threes in range(6) for fives in range(6))
        if length <= samples
    )


def _is_worth_splitting(rows: int, points: int) -> bool:
    return rows < _PARTS and points >= _SHORTEST and points % (2 * _PARTS) == 0


def _joined(parts: np.ndarray, points: int, sign: int) -> np.ndarray:
    joined = np.empty_like(parts, order="C")
    for values, out in zip(np.ascontiguousarray(parts), joined, strict=True):
        _butterflies(
            *values, _twiddles(points, parts.shape[2], sign), np.complex64(sign * 1j), *out
        )
    return joined


@lru_cache(maxsize=16)
def _twiddles(points: int, bins: int, sign: int) -> np.ndarray:
    return np.exp(sign * 2j * np.pi / points * np.arange(bins)).astype(np.complex64)


@kernel()
def _butterflies(
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    d: np.ndarray,
    twiddles: np.ndarray,
    quarter_turn: np.complex64,
    first: np.ndarray,
    second: np.ndarray,
    third: np.ndarray,
    fourth: np.ndarray,
) -> None:
    for at in range(len(twiddles)):
        once = twiddles[at]
        twice = once * once
        even, odd = c[at] * twice, d[at] * twice
        low, high = (b[at] + odd) * once, (b[at] - odd) * once * quarter_turn
        first[at], third[at] = a[at] + even + low, a[at] + even - low
        second[at], fourth[at] = a[at] - even + high, a[at] - even - high


@kernel(fastmath={"contract"})
def _power(pairs: np.ndarray, floor: np.float32, power: np.ndarray) -> None:
    for row in range(power.shape[0]):
        parts, out = pairs[row], power[row]
        for at in range(len(out)):
            out[at] = parts[2 * at] * parts[2 * at] + parts[2 * at + 1] * parts[2 * at + 1] + floor
