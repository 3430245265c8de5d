"""Computes the wavelet-packet band energies of a batch of windows."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cfdiag.errors import InputError, whole
from cfdiag.jit import kernel

MAX_LEVEL = 16
_TAPS_PER_PASS = 5  # db2 then needs only one pass over a window
_LANES = 64  # sums of squares kept side by side, so that they fill vector registers
_ORTHOGONAL_WITHIN = 0.01  # "dmey" is a truncated filter, and is off by 0.002


def packet_energies(windows: ArrayLike, wavelet: str = "db2", level: int = 5) -> np.ndarray:
    """The energy of each window in each of `2**level` equal bands, from 0 Hz up to Nyquist.

    A window is padded with zeros to a multiple of `2**level` samples and treated as periodic
    (PyWavelets' `periodization`), so its bands add up to its sum of squares at any length.

    Args:
        windows: (n, samples), one window a row.
        wavelet: the name of an orthogonal PyWavelets wavelet.
        level: how many times every band is halved.

    Returns:
        float32 (n, 2**level). A window with a NaN or an infinity gets no finite total.
    """
    return energies_from_taps(windows, wavelet_taps(wavelet), level)


def wavelet_taps(wavelet: str) -> np.ndarray:
    """Returns an orthogonal wavelet's low-pass decomposition filter, as read-only float64."""
    return _named_taps(str(wavelet))


def energies_from_taps(windows: ArrayLike, taps: ArrayLike, level: int = 5) -> np.ndarray:
    """Computes `packet_energies` from given filter taps, without importing PyWavelets."""
    check_filter(taps, level)
    batch = _as_batch(windows)
    low, high, reach = _stencils(np.asarray(taps, np.float64).tobytes())
    bands = 1 << int(level)
    length = -(-batch.shape[1] // bands) * bands
    # Room for the stencil on both sides at the last level, in whole cache lines
    margin = -(-max(reach, len(low) - reach) * bands // (2 * _LANES)) * _LANES
    scratch = np.empty(2 * (length + 2 * margin + 2 * _LANES), np.float32)
    sums = np.empty(max(bands, _LANES))
    energies = np.empty((len(batch), bands), np.float32)
    _energies(
        batch, low, high, reach, length, margin, _node_of_band(int(level)), scratch, sums, energies
    )
    return energies


def check_filter(taps: ArrayLike, level: int) -> None:
    whole("level", level, 0, MAX_LEVEL)
    _stencils(np.asarray(taps, np.float64).tobytes())


def _as_batch(windows: ArrayLike) -> np.ndarray:
    try:
        batch = np.asarray(windows)
    except ValueError as error:
        raise InputError(f"windows must all have one length: {error}") from error
    if batch.dtype.kind not in "iuf":
        raise InputError(f"windows hold {batch.dtype}; give real numbers")
    if batch.ndim != 2 or batch.shape[1] < 2:
        raise InputError(
            f"windows have shape {batch.shape}; give (n, samples), one window a row, "
            "with at least 2 samples"
        )
    batch = np.ascontiguousarray(batch, np.float32).view()
    batch.setflags(write=False)  # or read-only input would compile the kernel a second time
    return batch


@lru_cache(maxsize=128)
def _named_taps(name: str) -> np.ndarray:
    import pywt

    known = pywt.wavelist(kind="discrete")
    wavelet = pywt.Wavelet(name.strip().lower()) if name.strip().lower() in known else None
    if wavelet is None or not wavelet.orthogonal:
        raise InputError(
            f"wavelet is {name!r}; give an orthogonal one, which conserves energy: "
            "haar, db1 to db38, sym2 to sym20, coif1 to coif17 or dmey"
        )
    taps = np.array(wavelet.dec_lo)
    taps.setflags(write=False)
    return taps


@lru_cache(maxsize=128)
def _stencils(packed_taps: bytes) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns the low-pass and high-pass weights, and how many of them precede the centre."""
    taps = np.frombuffer(packed_taps)
    count = len(taps)
    if count < 2 or count % 2 or not _is_orthogonal(taps):
        raise InputError(f"these {count} taps are not the low-pass filter of an orthogonal wavelet")
    low, high = np.zeros((2, -(-(count + 1) // _TAPS_PER_PASS) * _TAPS_PER_PASS), np.float32)
    low[1 : count + 1] = taps[::-1]
    # The mirror filter. Its output is stored one place later, so its weights start one sooner.
    high[:count] = taps * (-1) ** np.arange(count)
    return low, high, count // 2


def _is_orthogonal(taps: np.ndarray) -> bool:
    overlaps = np.correlate(taps, taps, "full")[len(taps) - 1 :: 2]
    overlaps[0] -= 1
    return bool(np.abs(overlaps).max() < _ORTHOGONAL_WITHIN)


@lru_cache(maxsize=MAX_LEVEL + 1)
def _node_of_band(level: int) -> np.ndarray:
    """Maps frequency order to node order. Decimation mirrors the spectrum of a high-pass node."""
    nodes = np.zeros(1, np.int64)
    for depth in range(level):
        mirrored = np.arange(len(nodes)) % 2
        nodes = (nodes[:, None] + (np.column_stack([mirrored, 1 - mirrored]) << depth)).ravel()
    return nodes


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _energies(
    windows: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    reach: int,
    length: int,
    margin: int,
    node_of_band: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
    energies: np.ndarray,
) -> None:
    """Split every window down to the last level, and sum each node's squares.

    The nodes of a level are interleaved: coefficient p of node j lies at `p * nodes + j`. One
    level is then a single stencil over contiguous memory, low-pass where `i & nodes` is zero and
    high-pass elsewhere, which vectorizes within one window. Unsigned indices spare numba's check
    for negative ones, which would prevent that.
    """
    u = np.uint64
    samples, bands = windows.shape[1], len(node_of_band)
    to_cache_line = np.int64(-(scratch.ctypes.data // u(4)) % u(16))
    for row in range(len(windows)):
        source = to_cache_line + margin
        target = source + (length + 2 * margin + _LANES) // 16 * 16
        for i in range(samples):
            scratch[u(source + i)] = windows[row, i]
        for i in range(samples, length):
            scratch[u(source + i)] = 0
        nodes = 1
        while nodes < bands:
            # Wrap around, a period at a time: a long filter can reach past a whole short node.
            for i in range(reach * nodes):
                scratch[u(source - 1 - i)] = scratch[u(source + length - 1 - i)]
            for i in range((len(low) - 1 - reach) * nodes):
                scratch[u(source + length + i)] = scratch[u(source + i)]
            for k in range(0, len(low), _TAPS_PER_PASS):
                l0, l1, l2, l3, l4 = low[k], low[k + 1], low[k + 2], low[k + 3], low[k + 4]
                h0, h1, h2, h3, h4 = high[k], high[k + 1], high[k + 2], high[k + 3], high[k + 4]
                first = source + (k - reach) * nodes
                for i in range(length):
                    upper = np.int32(np.int32(i) & np.int32(nodes)) != 0
                    scratch[u(target + i)] = (
                        (scratch[u(target + i)] if k else np.float32(0))
                        + (h0 if upper else l0) * scratch[u(first + i)]
                        + (h1 if upper else l1) * scratch[u(first + nodes + i)]
                        + (h2 if upper else l2) * scratch[u(first + 2 * nodes + i)]
                        + (h3 if upper else l3) * scratch[u(first + 3 * nodes + i)]
                        + (h4 if upper else l4) * scratch[u(first + 4 * nodes + i)]
                    )
            source, target = target, source
            nodes *= 2
        for i in range(len(sums)):
            sums[i] = 0
        for i in range(length, length + _LANES):
            scratch[u(source + i)] = 0
        for start in range(0, length, len(sums)):
            for i in range(len(sums)):
                value = np.float64(scratch[u(source + start + i)])
                sums[i] += value * value
        for band in range(bands):
            total = 0.0
            for i in range(node_of_band[band], len(sums), bands):
                total += sums[u(i)]
            energies[row, band] = total
