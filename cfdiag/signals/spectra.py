"""Computes the spectrum of a stretch of signal, and the envelope spectra of its bands."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cfdiag.jit import kernel
from cfdiag.signals.fourier import fast_length, fast_points, ifft, power_of, rfft
from cfdiag.signals.line_spectrum import LineSpectrum
from cfdiag.signals.peaks import Peaks, noise_floor
from cfdiag.threads import computed_once

_WHITENING_HZ = 100.0
_MOST_TONE_POWER = 2.0  # times the floor; tones are capped, or two would beat like impacts
_BAND_COUNTS = 2, 8, 32
_NARROWEST_ORDERS = 12  # a band must span a few harmonics of a defect
_USABLE = 0.8  # of a band's width; its envelope has almost no power above this
_CHANCE_HEIGHT = 2.5
_TRACKED_CHANNELS = 2
_STRETCHES = 8  # a band's kurtosis is the median over these, so one bump cannot move it
_TAPER_SHARE = 1 / 40  # of a stretch, at each end
_TAPERED_POWER = 1 - 1.25 * _TAPER_SHARE  # the share of the power that the taper leaves


class EnvelopeSet(NamedTuple):
    """The envelopes of one set of bands, with a row for each band of each channel in turn.

    The complex `spectra` are relative to the mean envelope.
    """

    spectra: np.ndarray
    kurtosis: np.ndarray


class _BandSet(NamedTuple):
    """Adjacent bands of equal width, in bins."""

    start: int
    width: int
    band_count: int


class Spectra:
    """The spectra of float32 (channels, samples), for a shaft at about `shaft_hz`.

    Attributes:
        power: (channels, bins). Each row sums to the channel's mean square.
        highest_bin: the last bin of the envelope spectra.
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
        self._shaft_bin = shaft_hz / self.bin_hz
        self.highest_bin = int(orders * self._shaft_bin)

    def lines(self, bins: float) -> Peaks:
        """Returns the peaks of the ordinary spectrum, up to this bin."""
        return Peaks.of(self.spectrum[:, : max(int(bins), 4)], 2 * self._shaft_bin)

    def line_spectrum(self, step_hz: float) -> LineSpectrum:
        """A Hann window hides the tapered ends, so the correction for the taper is undone."""
        return LineSpectrum.of(self.spectrum, self.bin_hz, step_hz, _TAPERED_POWER)

    def raw_envelopes(self, low_hz: float, high_hz: float, step_hz: float) -> LineSpectrum:
        """Returns each channel's envelope spectrum in a band, unwhitened and in raw units."""
        band = self.spectrum[:, int(low_hz / self.bin_hz) : int(high_hz / self.bin_hz) + 1]
        bins = max(min(self.highest_bin, band.shape[1]), 4)
        points = fast_points(max(band.shape[1] + bins, 2 * bins))
        envelopes = abs(ifft(band, points))
        envelopes -= envelopes.sum(axis=1, keepdims=True) * _taper(points)
        # One factor of 2 turns the band's RMS into a peak; the other makes the spectrum one-sided.
        gain = 4 * _TAPERED_POWER / points**2
        return LineSpectrum.of(rfft(envelopes)[:, :bins].copy(), self.bin_hz, step_hz, gain)

    def whitened_envelope(self, row: int, step_hz: float) -> LineSpectrum:
        """Returns the envelope spectrum of one row of `bands`."""
        spectrum = [band for band_set in self.envelopes for band in band_set.spectra][row]
        return LineSpectrum.of(
            spectrum[None].copy(), self.bin_hz, step_hz, 2 * (1 - _TAPER_SHARE) ** 2
        )

    @computed_once
    def envelopes(self) -> list[EnvelopeSet]:
        """The envelopes of each set of bands, from the widest bands to the narrowest."""
        return [self.widest_envelopes, *map(self._envelope_spectra, self._band_sets[1:])]

    @computed_once
    def widest_envelopes(self) -> EnvelopeSet:
        """The envelopes of the lower and the upper half of the spectrum."""
        return self._envelope_spectra(self._band_sets[0])

    @computed_once
    def _band_sets(self) -> list[_BandSet]:
        bins = self.power.shape[1]
        counts = [n for n in _BAND_COUNTS if bins / n >= _NARROWEST_ORDERS * self._shaft_bin]
        band_sets = [_BandSet(0, bins // count, count) for count in counts or [1]]
        _, width, count = band_sets[-1]
        if count == _BAND_COUNTS[-1]:
            # A narrow resonance may straddle an edge, so the lowest bands are repeated, shifted.
            band_sets.append(_BandSet(width // 2, width, count // 4))
        return band_sets

    @computed_once
    def envelope_peaks(self) -> Peaks:
        return Peaks.joined(
            [Peaks.of(spectra, 2 * self._shaft_bin) for spectra, _ in self.envelopes]
        )

    @computed_once
    def bands(self) -> np.ndarray:
        """The channel, the low Hz and the high Hz of each envelope spectrum."""
        rows = []
        for start, width, count in self._band_sets:
            channel, band = np.divmod(np.arange(len(self.power) * count), count)
            edges = self.bin_hz * (start + width * np.add.outer(band, [0, 1]))
            rows.append(np.column_stack([channel, edges]))
        return np.concatenate(rows)

    @computed_once
    def mean_squares(self) -> np.ndarray:
        return np.einsum("ij->i", self.power)

    @computed_once
    def sharpness(self) -> float:
        """The total height of the lines in the low orders and in the envelope spectra."""
        heights = np.concatenate([self.lines(self.highest_bin).height, self.envelope_peaks.height])
        return float(np.maximum(heights - _CHANCE_HEIGHT, 0).sum())

    def low_spectra(self, bins: int) -> np.ndarray:
        """Returns the low bins of the first channels' spectra, then of their envelope spectra."""
        bins = min(bins, self.power.shape[1] - 1)
        envelopes = rfft(abs(ifft(self._whitened[:_TRACKED_CHANNELS], self.length // 2)))[:, :bins]
        low = np.zeros((2 * len(envelopes), bins), np.complex64)
        low[: len(envelopes)] = self.spectrum[:_TRACKED_CHANNELS, :bins]
        low[len(envelopes) :, 1 : envelopes.shape[1]] = envelopes[:, 1:]
        return low

    @computed_once
    def _whitened(self) -> np.ndarray:
        floors, block = noise_floor(self.power, _WHITENING_HZ / self.bin_hz)
        white = np.empty_like(self.spectrum)
        _whiten(self.spectrum, self.power, floors, block, white)
        return white

    def _envelope_spectra(self, band_set: _BandSet) -> EnvelopeSet:
        start, width, count = band_set
        bins = max(min(self.highest_bin, int(_USABLE * width)), 4)
        points = fast_points(max(width + bins // 2, 2 * bins))
        analytic = ifft(self._whitened[:, start : start + width * count].reshape(-1, width), points)
        envelopes = np.empty(analytic.shape, np.float32)
        kurtoses = np.empty((len(analytic), _STRETCHES))
        _demodulate(analytic, _taper(points), envelopes, kurtoses)
        return EnvelopeSet(rfft(envelopes)[:, :bins], np.sort(kurtoses)[:, _STRETCHES // 2])


@lru_cache(maxsize=32)
def _ramp(length: int) -> np.ndarray:
    count = max(int(_TAPER_SHARE * length), 1)
    return np.sin(np.pi / 2 * (np.arange(count, dtype=np.float32) + 0.5) / count) ** 2


@lru_cache(maxsize=32)
def _taper(points: int) -> np.ndarray:
    """Returns the shape that the taper leaves in an envelope, scaled to sum to 1."""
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
                gain = np.float32(1) / np.sqrt(
                    max(floor, powers[at] * np.float32(1 / _MOST_TONE_POWER))
                )
                out[at] = complex(values[at].real * gain, values[at].imag * gain)


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _demodulate(
    analytic: np.ndarray, taper: np.ndarray, envelopes: np.ndarray, kurtoses: np.ndarray
) -> None:
    """Fills in each envelope, scaled to sum to 1 and minus the taper, and the kurtoses."""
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
