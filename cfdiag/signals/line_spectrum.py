"""Compresses a power spectrum so that it is small enough to store, yet resolves close lines.

The first 1,024 cells are equally wide. Each cell above them spans a thousandth of its frequency,
because speed wander blurs a line in that proportion anyway.
"""

import math
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from cfdiag.jit import kernel

EVEN_CELLS = 1024
HANN_BINS = 1.5  # the noise bandwidth of a Hann window
_STEPS_PER_DB = 100
_SILENCE = 1e-30
_FLOOR_CELLS = 31  # the noise floor beside a line is the median of this many cells
_MEDIAN_TO_MEAN = 1 / math.log(2)  # for the power of noise in one bin


class LineSpectrum(NamedTuple):
    """A Hann-windowed power spectrum, in the signal's raw units.

    Attributes:
        step_hz: the width of the equal cells. The first cell is centred on 0 Hz.
        levels: int16 (channels, cells), the power in each cell, in hundredths of a dB.
    """

    step_hz: float
    levels: np.ndarray

    @classmethod
    def of(cls, spectrum: np.ndarray, bin_hz: float, step_hz: float, gain: float = 1) -> Self:
        """Pools the complex64 (channels, bins) of an untapered signal. `gain` scales the power."""
        cells = max(cells_below((spectrum.shape[1] - 1) * bin_hz / step_hz), 1)
        power = np.empty((len(spectrum), cells), np.float32)
        _pool_under_hann(spectrum, _edges(cells) * (step_hz / bin_hz) + 0.5, power)
        return cls.of_power(power * np.float32(gain), step_hz)

    @classmethod
    def of_power(cls, power: np.ndarray, step_hz: float) -> Self:
        levels = 10 * _STEPS_PER_DB * np.log10(np.fmin(np.fmax(power, _SILENCE), 1 / _SILENCE))
        return cls(step_hz, np.rint(levels).astype(np.int16))

    @property
    def edges_hz(self) -> np.ndarray:
        return self.step_hz * _edges(self.levels.shape[1])

    @property
    def power(self) -> np.ndarray:
        return np.exp(self.levels * np.float32(math.log(10) / (10 * _STEPS_PER_DB)))

    def between(self, low_hz: np.ndarray, high_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the total power and the noise-floor power in each span, as (channels, spans).

        Both are NaN where a span reaches past the end of the spectrum.
        """
        sums = np.empty((2, len(self.levels), len(low_hz)))
        _sum_spans(self.power, self.edges_hz, low_hz, high_hz, np.empty(_FLOOR_CELLS), sums)
        return sums[0], sums[1]


def cells_below(steps: float) -> int:
    """Counts the whole cells below a frequency that is given in multiples of `step_hz`."""
    if steps + 0.5 <= EVEN_CELLS:
        return int(steps + 0.5)
    return int(EVEN_CELLS * (1 + math.log(steps / (EVEN_CELLS - 0.5))))


@lru_cache(maxsize=64)
def _edges(cells: int) -> np.ndarray:
    at = np.arange(cells + 1)
    return np.where(at <= EVEN_CELLS, at - 0.5, (EVEN_CELLS - 0.5) * np.exp(at / EVEN_CELLS - 1))


@kernel()
def _pool_under_hann(spectrum: np.ndarray, edges: np.ndarray, power: np.ndarray) -> None:
    """Applies a Hann window by mixing neighbouring bins, and sums the power in each cell.

    On the scale of `edges`, bin k spans k to k + 1.
    """
    last = spectrum.shape[1] - 1
    for channel in range(len(spectrum)):
        values = spectrum[channel]
        for cell in range(power.shape[1]):
            low, high, total = edges[cell], edges[cell + 1], 0.0
            for at in range(max(int(low), 1), min(int(high) + 1, last)):
                mixed = values[at] - np.float32(0.5) * (values[at - 1] + values[at + 1])
                overlap = min(high, at + 1) - max(low, at)
                total += overlap * (mixed.real * mixed.real + mixed.imag * mixed.imag)
            power[channel, cell] = total / HANN_BINS


@kernel()
def _sum_spans(
    power: np.ndarray,
    edges: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    densities: np.ndarray,
    sums: np.ndarray,
) -> None:
    cells = power.shape[1]
    for span in range(len(lows)):
        low, high = max(lows[span], edges[0]), highs[span]
        if not high <= edges[cells]:
            sums[:, :, span] = np.nan
            continue
        first, last = _cell_of(edges, low), min(_cell_of(edges, high), cells - 1)
        # Sample the floor over three times the span, so that the line cannot dominate it.
        stride = 1 + 3 * (last - first) // len(densities)
        count = min(len(densities), cells // stride)
        start = min(max((first + last - count * stride) // 2, 0), cells - count * stride)
        for channel in range(len(power)):
            total = 0.0
            for cell in range(first, last + 1):
                overlap = min(high, edges[cell + 1]) - max(low, edges[cell])
                total += power[channel, cell] * overlap / (edges[cell + 1] - edges[cell])
            for taken in range(count):  # an insertion sort
                cell, place = start + taken * stride, taken
                density = power[channel, cell] / (edges[cell + 1] - edges[cell])
                while place and densities[place - 1] > density:
                    densities[place] = densities[place - 1]
                    place -= 1
                densities[place] = density
            sums[0, channel, span] = total
            sums[1, channel, span] = _MEDIAN_TO_MEAN * densities[count // 2] * (high - low)


@kernel(inline="always")
def _cell_of(edges: np.ndarray, hz: float) -> int:
    low, high = 0, len(edges)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if edges[middle] <= hz else (low, middle)
    return low
