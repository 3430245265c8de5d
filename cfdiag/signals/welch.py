"""The mean spectrum of overlapping segments, under a Hann taper."""

from functools import lru_cache

import numpy as np
import scipy.fft

from cfdiag.signals.fourier import power_of, rfft

HANN_BINS = 1.5  # that the taper spreads a tone's power over
_SAMPLES_AT_ONCE = 2**19


def segment_powers(signal: np.ndarray, length: int, hops: float, bins: int) -> np.ndarray:
    """(segments, `bins`) of one channel, scaled so that a tone's bin holds its mean square.

    Segments of `length` start about `hops` times in a length, and each loses its mean. They are
    padded to `points_for(length)`, which sets the bins' spacing.
    """
    count = max(int(np.ceil(hops * len(signal) / length)) - 1, 1)
    starts = np.linspace(0, len(signal) - length, count, dtype=int)
    every, taper = np.lib.stride_tricks.sliding_window_view(signal, length), _hann(length)
    step, powers = max(_SAMPLES_AT_ONCE // length, 4), []
    for at in range(0, count, step):
        segments = every[starts[at : at + step]]
        segments -= segments.mean(axis=1, keepdims=True)
        padded = np.zeros((len(segments), points_for(length)), np.float32)
        np.multiply(segments, taper, out=padded[:, :length], casting="same_kind")
        powers.append(power_of(rfft(padded), bins))
    return np.concatenate(powers, dtype=float)


def points_for(length: int) -> int:
    return scipy.fft.next_fast_len(length, real=True)


@lru_cache(maxsize=16)
def _hann(length: int) -> np.ndarray:
    taper = np.hanning(length + 1)[:-1]
    return (taper * (2**0.5 / taper.sum())).astype(np.float32)
