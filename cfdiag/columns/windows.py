"""Holds a batch of windows, and computes once each transform that the column families share."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy.fft

from cfdiag.signals import power_of
from cfdiag.threads import computed_once

ENVELOPE_BANDS = 4
GEARS = 2
_POWER_FLOOR = 1e-11  # of the mean; float32 holds nothing below it


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of one length and sampling rate. Each channel of a recording is a separate row.

    Attributes:
        samples: float32 (windows, points), centred, scaled to unit RMS, tapered at both ends, and
            padded with zeros to a length that suits the FFT.
        length: the number of points in a window before padding.
        rate: the sampling rate of `samples`.
        model_rate: the rate that the model's columns are laid out for.
        top: the highest frequency that the model uses, in Hz.
        limit: the Hz up to which these windows can be trusted. A column above it is missing.
        shaft_hz: (windows,), NaN where unknown.
        defect_orders: (windows, 4): BPFO, BPFI, BSF and FTF, NaN where unknown.
        teeth: (windows, 2) tooth counts, NaN where unknown.
    """

    samples: np.ndarray
    length: int
    rate: float
    model_rate: float
    top: float
    limit: float
    shaft_hz: np.ndarray
    defect_orders: np.ndarray
    teeth: np.ndarray

    def __len__(self) -> int:
        return len(self.samples)

    def select(self, rows: np.ndarray) -> "Windows":
        by_row = "samples", "shaft_hz", "defect_orders", "teeth"
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})

    @property
    def bin_hz(self) -> float:
        return self.rate / self.samples.shape[1]

    @property
    def fills_band(self) -> bool:
        """Whether the windows were sampled fast enough to hold all of the model's band."""
        return self.rate >= 0.99 * 2 * self.top

    @computed_once
    def has_speed(self) -> bool:
        """Whether the speed of any window is known."""
        return not np.isnan(self.shaft_hz).all()

    def taper_at(self, points: int) -> np.ndarray:
        """Returns the taper and its padding, resampled to an envelope of this many points."""
        return tukey(round(points * self.length / self.samples.shape[1]), points)

    def bins_below(self, hz: float) -> int:
        return min(round(hz / self.bin_hz), self.samples.shape[1] // 2)

    @computed_once
    def spectrum(self) -> np.ndarray:
        """The complex spectrum, up to the Nyquist frequency of `rate`."""
        return scipy.fft.rfft(self.samples)

    @computed_once
    def power(self) -> np.ndarray:
        """The power in each bin up to `limit`."""
        return power_of(self.spectrum, self.bins_below(self.limit) + 1, _POWER_FLOOR * self.length)

    @property
    def in_band(self) -> np.ndarray:
        """The share of each window's power that remains in the tapered, one-sided `power`."""
        return np.einsum("ij->i", self.power) / (self.length * self.samples.shape[1])

    @computed_once
    def log_power(self) -> np.ndarray:
        return np.log(self.power)

    @computed_once
    def reference(self) -> np.ndarray:
        """(windows, 1): the mean log power, which is subtracted to remove the gain."""
        return np.einsum("ij->i", self.log_power)[:, None] / np.float32(self.power.shape[1])

    @computed_once
    def envelopes(self) -> np.ndarray:
        """(windows, bands, points): the squared envelope of equal bands up to `top`."""
        width = self.bins_below(self.top) // ENVELOPE_BANDS
        bands = self.spectrum[:, : width * ENVELOPE_BANDS].reshape(len(self), ENVELOPE_BANDS, width)
        analytic = scipy.fft.ifft(bands, scipy.fft.next_fast_len(width), norm="forward")
        return squared_magnitude(analytic)

    def missing(self, columns: int) -> np.ndarray:
        return np.full((len(self), columns), np.nan, np.float32)


@lru_cache(maxsize=16)
def tukey(length: int, padded: int) -> np.ndarray:
    """Returns a taper that is flat except for an eighth at each end, padded with zeros."""
    ramp = np.sin(np.pi / 2 * np.minimum((np.arange(-(-length // 8)) + 0.5) / (length / 8), 1)) ** 2
    taper = np.zeros(padded, np.float32)
    taper[:length] = 1
    taper[: len(ramp)], taper[length - len(ramp) : length] = ramp, ramp[::-1]
    return taper


def squared_magnitude(values: np.ndarray) -> np.ndarray:
    """Returns |z|² of complex64 values, kept above zero so that its logarithm is finite."""
    return power_of(values, floor=1e-12)
