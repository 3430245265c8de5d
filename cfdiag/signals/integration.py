"""Integrates a signal to its RMS velocity and displacement within a band.

Integration magnifies the lowest frequencies, where a settling sensor and a bump have most of their
power. Both are therefore kept out of the result.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy.fft

from cfdiag.signals.bands import segment_powers
from cfdiag.units import DISPLACEMENT, VELOCITY

FEWEST_CYCLES, _MOST_CYCLES = 4, 20  # of the band's lowest frequency, in a segment
_EDGE_BINS = 1.8  # a Hann taper spreads a tone at the band's edge this far
_HANN_VARIANCE = 1 / 3  # of a tone's power about its frequency, in bins squared
_SAMPLES_AT_ONCE = 2**19
_BUMP_SEGMENTS, _BUMP_POWER = 2, 2.0  # a bump reaches two segments, and at least doubles them
_TAIL_BLOCKS = 128
_FASTEST_DECAY = 0.3  # the share left after one block; a faster decay is a bump


def without_settling(channel: np.ndarray) -> np.ndarray:
    """Removes the decaying offset of a sensor that has just been powered, if there is one."""
    block = len(channel) // _TAIL_BLOCKS
    if block < 2:
        return channel
    means = channel[: block * _TAIL_BLOCKS].reshape(_TAIL_BLOCKS, block).mean(axis=1).astype(float)
    means -= means.mean()
    if not abs(means[:4].sum() / 4) > math.sqrt(means @ means / _TAIL_BLOCKS):
        return channel
    # An exponential is proportional to its own running sum, so a linear fit finds its decay.
    steps, ones = np.arange(_TAIL_BLOCKS), np.ones(_TAIL_BLOCKS)
    decay = 1 + _least_squares([np.cumsum(means) - means, steps, ones], means)[0][0]
    if not _FASTEST_DECAY < decay < 1:
        return channel
    # The second term corrects any error in the estimated decay.
    (size, correction, _), unexplained = _least_squares(
        [decay**steps, steps * decay**steps, ones], means
    )
    if unexplained > 0.5:
        return channel
    at = (np.arange(len(channel)) - (block - 1) / 2) / block
    return (channel - (size + correction * at) * np.exp(math.log(decay) * at)).astype(channel.dtype)


def _least_squares(columns: list[np.ndarray], values: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the weights, and the share of the values' power that the fit leaves unexplained."""
    design = np.column_stack(columns)
    weights = np.linalg.lstsq(design, values, rcond=None)[0]
    return weights, float(np.sum((values - design @ weights) ** 2) / (values @ values))


def band_rms(
    stretches: Sequence[np.ndarray], rate: float, kind: int, low: float, high: float
) -> np.ndarray:
    """Returns one channel's RMS velocity and displacement, or NaN if the channel is dead.

    `kind` is the kind of the channel's unit. The longest of the unbroken `stretches` must hold
    `FEWEST_CYCLES` of the `low` frequency.
    """
    longest, cycle = max(map(len, stretches)), rate / low
    length = round(min(max(longest / 4, FEWEST_CYCLES * cycle), _MOST_CYCLES * cycle))
    if longest < 2 * length:  # too short for a median, so take one segment for best resolution
        length = longest
    weights = _integration_weights(length, rate, kind, low, high)
    squares = np.vstack([_mean_squares(stretch, length, weights) for stretch in stretches])
    squares = np.sort(squares[(squares > 0).all(axis=1) & np.isfinite(squares).all(axis=1)], axis=0)
    return np.sqrt([_median_without_bumps(column) for column in squares.T])


def _median_without_bumps(ascending: np.ndarray) -> float:
    """One bump can reach most of a few segments, so its segments are dropped first."""
    if len(ascending) > _BUMP_SEGMENTS:
        ascending = ascending[ascending <= _BUMP_POWER * ascending[-_BUMP_SEGMENTS - 1]]
    count = len(ascending)
    return (ascending[count // 2] + ascending[(count - 1) // 2]) / 2 if count else math.nan


def _mean_squares(stretch: np.ndarray, length: int, weights: np.ndarray) -> np.ndarray:
    """Returns (segments, 2): the mean square velocity and displacement of detrended segments."""
    if len(stretch) < length:
        return np.empty((0, 2))
    count = 2 * len(stretch) // length - 1
    starts = np.arange(count) * (len(stretch) - length) // max(count - 1, 1)
    step, points = max(_SAMPLES_AT_ONCE // length, 1), _fft_length(length)
    powers = (
        segment_powers(stretch[None], starts[at : at + step], length, points, weights.shape[1])[0]
        for at in range(0, count, step)
    )
    return np.vstack([np.einsum("sb,qb->sq", power, weights) for power in powers])


@lru_cache(maxsize=16)
def _integration_weights(
    length: int, rate: float, kind: int, low: float, high: float
) -> np.ndarray:
    """Returns (2, bins): the weight of each bin in the mean square velocity and displacement."""
    points, bin_hz = _fft_length(length), rate / length
    hz = scipy.fft.rfftfreq(points, 1 / rate)
    hz = hz[hz <= high + _EDGE_BINS * bin_hz]
    inside = hz >= low - _EDGE_BINS * bin_hz
    exponents = 2.0 * (np.array([[VELOCITY], [DISPLACEMENT]]) - kind)
    # The taper spreads a tone over bins, and the steep weights would favour the lower ones.
    spread = 1 + exponents * (exponents - 1) / 2 * _HANN_VARIANCE * (bin_hz / hz[inside]) ** 2
    weights = np.zeros((2, len(hz)))
    weights[:, inside] = (2 * np.pi * hz[inside]) ** exponents / spread
    return weights * length / points  # padding repeats the power in more bins


def _fft_length(length: int) -> int:
    return scipy.fft.next_fast_len(length, real=True)
