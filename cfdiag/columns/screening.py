"""Checks raw windows for bad data, and centres, scales and tapers them in the same pass."""

from enum import IntEnum

import numpy as np
import scipy.fft

from cfdiag.columns.windows import tukey
from cfdiag.jit import kernel

_FAST = {"reassoc", "contract", "nsz", "arcp"}
_BLOCK_SAMPLES = 16
_DROPOUT_BLOCKS = 2
_STUCK_SHARE = 0.9
_HEAVY_CLIPPING_SHARE = 0.01
_FEWEST_CLIPPED = 3
_PILE_UP_RATIO = 2.5  # an extreme value this much commoner than the next one is clipping
_LEVELS = 2**18
_SILENT_LEVELS = 6


class Flaw(IntEnum):
    """What is wrong with one channel of one window, mildest first."""

    NONE = 0
    TOUCHES_LIMIT = 1
    DEAD = 2  # constant, or nothing but NaN
    SILENT = 3  # only the converter's last bits move
    DROPOUT = 4
    CLIPPED = 5
    NOT_FINITE = 6


def screen(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the samples for `Windows`, and the RMS and `Flaw` of each float32 window."""
    count, length = raw.shape
    samples = np.empty((count, scipy.fft.next_fast_len(length, real=True)), np.float32)
    statistics = np.empty((count, 4))
    _normalize_and_count(
        raw, raw.view(np.int32), tukey(length, samples.shape[1]), samples, statistics
    )
    rms, at_limit, flat_blocks, repeats = statistics.T
    flaws = np.zeros(count, np.int8)
    suspect = ~(rms > 0) | (at_limit > _FEWEST_CLIPPED) | (flat_blocks >= _DROPOUT_BLOCKS)
    for row in np.flatnonzero(suspect | (repeats > length / _SILENT_LEVELS)):
        flaws[row] = _classify_flaw(
            raw[row], flat_blocks[row], repeats[row] > length / _SILENT_LEVELS
        )
    return samples, rms, flaws


def _classify_flaw(window: np.ndarray, flat_blocks: float, repeats_often: bool) -> Flaw:
    if not np.isfinite(window).all():
        return Flaw.DEAD if np.isnan(window).all() else Flaw.NOT_FINITE
    if flat_blocks >= _STUCK_SHARE * (len(window) // _BLOCK_SAMPLES):
        return Flaw.DEAD
    # A pure tone or a coarse converter repeats its extremes too, but no more than its other values.
    window = window.astype(float)
    levels = np.rint((window - window.min()) * (_LEVELS / np.ptp(window)))  # hides rounding error
    counts = np.unique(levels, return_counts=True)[1]
    if (
        repeats_often
        and 2 < len(counts) <= _SILENT_LEVELS
        and counts.argmax() not in (0, len(counts) - 1)
    ):
        return Flaw.SILENT
    ends = (counts[0], counts[1]), (counts[-1], counts[-2])
    clipped = sum(end for end, inner in ends if end > _PILE_UP_RATIO * inner or len(counts) == 2)
    if clipped > _HEAVY_CLIPPING_SHARE * len(window):
        return Flaw.CLIPPED
    if flat_blocks >= _DROPOUT_BLOCKS and _freezes(window):
        return Flaw.DROPOUT
    return Flaw.TOUCHES_LIMIT if clipped >= _FEWEST_CLIPPED else Flaw.NONE


def _freezes(window: np.ndarray) -> bool:
    """Returns whether the signal freezes abruptly, rather than resting at a crest or fading out."""
    steps = np.diff(window)
    edges = np.flatnonzero(np.diff(window, prepend=np.inf, append=np.inf))
    runs = np.diff(edges)
    starts = edges[:-1][runs > _BLOCK_SAMPLES * np.median(runs)]
    inside = starts[starts > _BLOCK_SAMPLES]
    if not len(inside):
        return len(starts) > 0
    moved = abs(steps[inside[:, None] - np.arange(1, _BLOCK_SAMPLES // 2)]).max(axis=1)
    resting = max(0.05 * steps.std(), 2.5 * abs(steps[steps != 0]).min())
    return bool((moved > resting).any())


@kernel(fastmath=_FAST)
def _normalize_and_count(
    raw: np.ndarray,
    bits: np.ndarray,
    taper: np.ndarray,
    samples: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """Fills `samples` with each window, centred, scaled to unit RMS and tapered.

    Each row of `statistics` gets the RMS, and the counts of samples at an extreme, of constant
    blocks, and of repeated samples.
    """
    count, length = raw.shape
    for row in range(count):
        window, out = raw[row], samples[row]
        # Floats are compared as ordered integers: unlike a float maximum, that vectorizes.
        low = high = _sortable_bits(bits[row, 0])
        total = 0.0
        for at in range(length):
            key = _sortable_bits(bits[row, at])
            low, high = min(low, key), max(high, key)
            total += window[at]
        mean, squares = total / length, 0.0
        for at in range(length):
            squares += (window[at] - mean) ** 2
        at_limit = repeats = np.int32(0)
        for at in range(length):
            key = _sortable_bits(bits[row, at])
            at_limit = np.int32(at_limit + ((key == low) | (key == high)))
        for at in range(length - 1):
            repeats = np.int32(repeats + (window[at] == window[at + 1]))
        flat_blocks = 0
        for start in range(
            0, length - _BLOCK_SAMPLES + 1 if repeats >= _BLOCK_SAMPLES - 1 else 0, _BLOCK_SAMPLES
        ):
            if window[start] == window[start + _BLOCK_SAMPLES - 1]:
                same = True
                for at in range(start, start + _BLOCK_SAMPLES):
                    same &= window[at] == window[start]
                flat_blocks += same
        rms = np.sqrt(squares / length)
        usable = 0 < rms < np.inf
        for at in range(length):
            out[at] = np.float32((window[at] - mean) * (1 / rms)) * taper[at]
        for at in range(0 if usable else length):
            out[at] = 0
        for at in range(length, len(out)):
            out[at] = 0
        statistics[row, 0], statistics[row, 1] = rms, at_limit
        statistics[row, 2], statistics[row, 3] = flat_blocks, repeats


@kernel(inline="always")
def _sortable_bits(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
