"""Computes the power in third-octave bands, and detects short surges in level.

A band's power is its median over segments, so one bump or a settling sensor cannot move it. All
recordings share the same bands, so recordings at different sampling rates can be compared.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from cfdiag.jit import kernel
from cfdiag.signals.fourier import fast_length, power_of

EDGES_HZ = 1000 * 2 ** ((np.arange(-33, 22) - 0.5) / 3)  # from 0.44 Hz to 114 kHz
CENTRES_HZ = np.sqrt(EDGES_HZ[:-1] * EDGES_HZ[1:])
USABLE = 0.8  # of Nyquist: anti-alias filters differ above this

_SEGMENT_SECONDS, _SEGMENT_TURNS = 0.25, 4
_MOST_SEGMENTS = 32
_BUMP_BLOCKS = 2
_SOFT_EDGES = np.geomspace(0.92, 1.08, 16)  # a tone that slip moves must not jump between bands
_LOWEST_BIN = 2  # the window leaks offset and drift into lower bins


def band_powers(samples: np.ndarray, rate: float, shaft_hz: float) -> np.ndarray:
    """Returns float32 (channels, bands), with NaN outside the recorded range. `shaft_hz` may be
    NaN."""
    total = samples.shape[1]
    wanted = round(rate * np.fmax(_SEGMENT_SECONDS, _SEGMENT_TURNS / shaft_hz))
    length = fast_length(max(min(wanted, total // 2), 8))
    count = min(2 * total // length - 1, _MOST_SEGMENTS)
    starts = np.arange(count) * (total - length) // max(count - 1, 1)
    weights, covered = _band_weights(length, rate)
    power = segment_powers(samples, starts, length, length, len(weights)) @ weights
    bands = np.full((len(samples), len(CENTRES_HZ)), np.nan, np.float32)
    bands[:, covered] = np.sort(power, axis=1)[:, (count - 1) // 2 : count // 2 + 1].mean(axis=1)
    return bands


def segment_powers(
    samples: np.ndarray, starts: np.ndarray, length: int, points: int, bins: int
) -> np.ndarray:
    """Returns (channels, segments, bins): the power spectra of detrended, Hann-windowed segments.

    Each is padded to `points`. Unpadded, a whole spectrum sums to the segment's mean square.
    """
    segments = np.empty((len(samples), len(starts), length), np.float32)
    _cut_segments(np.ascontiguousarray(samples), starts, _scaled_hann(length), segments)
    return power_of(scipy.fft.rfft(segments, points, overwrite_x=True), bins)


def surge_of(samples: np.ndarray, usual: np.ndarray, rate: float, shaft_hz: float) -> float:
    """Returns the dB by which the samples exceed the `usual` stretch for longer than a bump lasts.

    The band medians miss such a surge. The first differences of the samples are checked too,
    because they emphasize high frequencies.
    """
    length = max(round(rate * np.fmax(_SEGMENT_SECONDS, _SEGMENT_TURNS / shaft_hz)), 8)
    if min(samples.shape[1] / 2 / _BUMP_BLOCKS, usual.shape[1]) <= length:
        return 0.0
    powers = _block_powers(np.ascontiguousarray(samples), length)
    is_whole = usual.shape == samples.shape
    typical = powers if is_whole else _block_powers(np.ascontiguousarray(usual), length)
    loud = np.sort(powers)[..., -1 - _BUMP_BLOCKS] + 1e-30
    return float(10 * np.log10((loud / (np.median(typical, axis=2) + 1e-30)).max()))


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _block_powers(samples: np.ndarray, length: int) -> np.ndarray:
    """Returns (2, channels, blocks): the variance, and the mean squared first difference."""
    powers = np.empty((2, len(samples), samples.shape[1] // length))
    for channel in range(len(samples)):
        for number in range(powers.shape[2]):
            block = samples[channel, number * length : (number + 1) * length]
            total = squares = steps = 0.0
            for at in range(1, length):
                total += block[at] - block[0]
                squares += (block[at] - block[0]) ** 2
                steps += (block[at] - block[at - 1]) ** 2
            powers[0, channel, number] = max(squares / length - (total / length) ** 2, 0)
            powers[1, channel, number] = steps / length
    return powers


@lru_cache(maxsize=32)
def _band_weights(length: int, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns each bin's share in each band, as (bins, bands), and the indices of those bands."""
    edges = EDGES_HZ * length / rate + 0.5
    covered = np.flatnonzero((edges[:-1] >= _LOWEST_BIN) & (edges[1:] <= USABLE * length / 2))
    bins = np.arange(length // 2)[:, None]
    shares = np.zeros((len(bins), len(covered)), np.float32)
    for moved in edges * _SOFT_EDGES[:, None]:
        overlap = np.minimum(moved[covered + 1], bins + 1) - np.maximum(moved[covered], bins)
        shares += overlap.clip(min=0) / len(_SOFT_EDGES)
    return shares, covered


@lru_cache(maxsize=32)
def _scaled_hann(length: int) -> np.ndarray:
    """Returns a Hann window, scaled so that the one-sided spectrum sums to the mean square."""
    window = np.hanning(length + 1)[:-1]
    return (window * np.sqrt(2 / (length * window @ window))).astype(np.float32)


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _cut_segments(
    samples: np.ndarray, starts: np.ndarray, window: np.ndarray, segments: np.ndarray
) -> None:
    """Fills `segments` with detrended, windowed copies of the samples.

    The trend is fitted with the window as weights. Otherwise the ends of a loud tone would tilt the
    trend, and add false power to the lowest bands.
    """
    length = len(window)
    middle, weight, second_moment = length / 2, 0.0, 0.0
    for at in range(length):
        weight += window[at]
        second_moment += window[at] * (at - middle) ** 2
    for channel in range(len(samples)):
        for number in range(len(starts)):
            part, out = samples[channel, starts[number] :], segments[channel, number]
            first = np.float64(part[0])  # subtracting it turns a dead segment into exact zeros
            total = moment = 0.0
            for at in range(length):
                weighted = (part[at] - first) * window[at]
                total += weighted
                moment += weighted * (at - middle)
            mean, slope = total / weight, moment / second_moment
            for at in range(length):
                out[at] = (part[at] - first - mean - slope * (at - middle)) * window[at]
