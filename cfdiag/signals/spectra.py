"""The spectrum of a stretch of signal, and the envelope spectra of its bands."""

from functools import lru_cache

import numpy as np

from cfdiag.jit import kernel
from cfdiag.signals.fourier import fast_length, fast_points, ifft, power_of, rfft
from cfdiag.signals.line_spectrum import LineSpectrum
from cfdiag.signals.peaks import Peaks, floor_of
from cfdiag.threads import computed_once

_WHITENING_HZ = 100.0
_TONE = 2.0  # times the floor: what is left of a tone, so that two of them cannot beat like impacts
_BAND_COUNTS = 2, 8, 32
_NARROWEST_ORDERS = 12  # a band must hold a few harmonics of what it is to show
_USABLE = 0.8  # of a band's width: its envelope has next to nothing above this
_CHANCE_HEIGHT = 2.5
_TRACED_CHANNELS = 2
_STRETCHES = 8  # a band's kurtosis is their median, which one bump does not move
_TAPERED = 1 / 40  # of a stretch, at each end
_TAPERED_POWER = 1 - 1.25 * _TAPERED  # the share that the taper leaves


class Spectra:
    """Of float32 (channels, samples), for a shaft at about `shaft_hz`.

    Attributes:
        power: (channels, bins), which add up to the mean square.
        highest: the last bin of the envelope spectra.
    """

    def __init__(self, samples: np.ndarray, rate: float, shaft_hz: float, orders: float) -> None:
        self.length = length = fast_length(samples.shape[1])
        tapered = samples[:, :length] - samples[:, :length].mean(axis=1, keepdims=True)
        ramp = _ramp(length)
        tapered[:, : len(ramp)] *= ramp
        tapered[:, -len(ramp) :] *= ramp[::-1]
        self.bin_hz = rate / length
        self.spectrum = rfft(tapered)
        self.spectrum.view(np.float32)[:] *= (2 / _TAPERED_POWER) ** 0.5 / length
        self.power = power_of(self.spectrum)
        self._turn = shaft_hz / self.bin_hz
        self.highest = int(orders * self._turn)

    def lines(self, bins: float) -> Peaks:
        """The peaks of the spectrum itself, up to this bin."""
        return Peaks.of(self.spectrum[:, : max(int(bins), 4)], 2 * self._turn)

    def line_spectrum(self, step_hz: float) -> LineSpectrum:
        """Under a Hann window the taper takes nothing, so what made up for it is undone."""
        return LineSpectrum.of(self.spectrum, self.bin_hz, step_hz, _TAPERED_POWER)

    def plain_envelopes(self, low_hz: float, high_hz: float, step_hz: float) -> LineSpectrum:
        """The spectrum of each channel's envelope in a band, in the signal's own numbers."""
        band = self.spectrum[:, int(low_hz / self.bin_hz) : int(high_hz / self.bin_hz) + 1]
        bins = max(min(self.highest, band.shape[1]), 4)
        points = fast_points(max(band.shape[1] + bins, 2 * bins))
        envelopes = abs(ifft(band, points))
        envelopes -= envelopes.sum(axis=1, keepdims=True) * _taper(points)
        # The band's RMS becomes a peak, and so do both sides of the envelope's spectrum an RMS.
        gain = 4 * _TAPERED_POWER / points**2
        return LineSpectrum.of(rfft(envelopes)[:, :bins].copy(), self.bin_hz, step_hz, gain)

    def whitened_envelope(self, row: int, step_hz: float) -> LineSpectrum:
        """One of `envelopes`, by its row in `bands`."""
        spectrum = [one for part, _ in self.envelopes for one in part][row]
        return LineSpectrum.of(spectrum[None].copy(), self.bin_hz, step_hz, 2 * (1 - _TAPERED) ** 2)

    @computed_once
    def envelopes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each way to cut the spectrum into bands: the complex envelope spectra, as shares of
        the mean envelope, and their kurtoses. Both go band by band within each channel."""
        finer = (self._demodulated(self._white[:, start:], *cut) for start, *cut in self._cuts[1:])
        return [self.widest, *finer]

    @computed_once
    def widest(self) -> tuple[np.ndarray, np.ndarray]:
        """The first of `envelopes`: those of the lower and the upper half of the band."""
        return self._demodulated(self._white, *self._cuts[0][1:])

    @computed_once
    def _cuts(self) -> list[tuple[int, int, int]]:
        """The first bin, the width and the count of each set of bands."""
        bins = self.power.shape[1]
        counts = [n for n in _BAND_COUNTS if bins / n >= _NARROWEST_ORDERS * self._turn]
        cuts = [(0, bins // count, count) for count in counts or [1]]
        _, width, count = cuts[-1]
        # A narrow resonance may lie across an edge. Low ones are the narrowest.
        return cuts + [(width // 2, width, count // 4)] * (count == _BAND_COUNTS[-1])

    @computed_once
    def beats(self) -> Peaks:
        """The peaks of all the envelope spectra."""
        return Peaks.joined([Peaks.of(spectra, 2 * self._turn) for spectra, _ in self.envelopes])

    @computed_once
    def bands(self) -> np.ndarray:
        """For each envelope spectrum: its channel, and its band's edges in Hz."""
        rows = []
        for start, width, count in self._cuts:
            channel, band = np.divmod(np.arange(len(self.power) * count), count)
            edges = self.bin_hz * (start + width * np.add.outer(band, [0, 1]))
            rows.append(np.column_stack([channel, edges]))
        return np.concatenate(rows)

    @computed_once
    def mean_squares(self) -> np.ndarray:
        return np.einsum("ij->i", self.power)

    @computed_once
    def sharpness(self) -> float:
        """How much stands out as lines, in the spectrum's low orders and in the envelopes."""
        heights = np.concatenate([self.lines(self.highest).height, self.beats.height])
        return float(np.maximum(heights - _CHANCE_HEIGHT, 0).sum())

    def low_end(self, bins: int) -> np.ndarray:
        """The first channels' spectra, and those of their envelopes, up to so many bins."""
        bins = min(bins, self.power.shape[1] - 1)
        beats = rfft(abs(ifft(self._white[:_TRACED_CHANNELS], self.length // 2)))[:, :bins]
        low = np.zeros((2 * len(beats), bins), np.complex64)
        low[: len(beats)] = self.spectrum[:_TRACED_CHANNELS, :bins]
        low[len(beats) :, 1 : beats.shape[1]] = beats[:, 1:]
        return low

    @computed_once
    def _white(self) -> np.ndarray:
        floors, block = floor_of(self.power, _WHITENING_HZ / self.bin_hz)
        white = np.empty_like(self.spectrum)
        _whiten(self.spectrum, self.power, floors, block, white)
        return white

    def _demodulated(
        self, white: np.ndarray, width: int, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        bins = max(min(self.highest, int(_USABLE * width)), 4)
        points = fast_points(max(width + bins // 2, 2 * bins))
        analytic = ifft(white[:, : width * count].reshape(-1, width), points)
        envelopes = np.empty(analytic.shape, np.float32)
        kurtoses = np.empty((len(analytic), _STRETCHES))
        _demodulate(analytic, _taper(points), envelopes, kurtoses)
        return rfft(envelopes)[:, :bins], np.sort(kurtoses)[:, _STRETCHES // 2]


@lru_cache(maxsize=32)
def _ramp(length: int) -> np.ndarray:
    count = max(int(_TAPERED * length), 1)
    return np.sin(np.pi / 2 * (np.arange(count, dtype=np.float32) + 0.5) / count) ** 2


@lru_cache(maxsize=32)
def _taper(points: int) -> np.ndarray:
    """The shape that the taper leaves in an envelope, with a sum of 1."""
    taper, ramp = np.ones(points, np.float32), _ramp(points)
    taper[: len(ramp)], taper[-len(ramp) :] = ramp, ramp[::-1]
    return taper / taper.sum()


@kernel()
def _whiten(
    spectrum: np.ndarray, power: np.ndarray, floors: np.ndarray, block: int, white: np.ndarray
) -> None:
    for row in range(len(power)):
        for part in range(floors.shape[1]):
            span, floor = slice(part * block, (part + 1) * block), floors[row, part]
            values, powers, out = spectrum[row, span], power[row, span], white[row, span]
            for at in range(len(powers)):
                gain = np.float32(1) / np.sqrt(max(floor, powers[at] * np.float32(1 / _TONE)))
                out[at] = complex(values[at].real * gain, values[at].imag * gain)


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _demodulate(
    analytic: np.ndarray, taper: np.ndarray, envelopes: np.ndarray, kurtoses: np.ndarray
) -> None:
    """Each envelope over its sum, less the taper's shape, and its kurtosis in each stretch."""
    points, stretches = analytic.shape[1], kurtoses.shape[1]
    for row in range(len(analytic)):
        first = np.float32(0)
        for stretch in range(stretches):
            span = slice(stretch * points // stretches, (stretch + 1) * points // stretches)
            values, envelope = analytic[row, span], envelopes[row, span]
            second = fourth = np.float32(0)
            for at in range(len(envelope)):
                square = values[at].real * values[at].real + values[at].imag * values[at].imag
                envelope[at] = np.sqrt(square)
                first += envelope[at]
                second += square
                fourth += square * square
            kurtoses[row, stretch] = len(envelope) * np.float64(fourth) / np.float64(second) ** 2
        envelope, share = envelopes[row], np.float32(1) / first
        for at in range(points):
            envelope[at] = envelope[at] * share - taper[at]
