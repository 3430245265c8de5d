"""Computes the spectra that a history stores of a measurement, as an analyser would show them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cfdiag.history.spectrum import ENVELOPE, IMPACTS, LOW_ORDERS, VELOCITY, WHOLE, Spectrum
from cfdiag.machine import Forcing
from cfdiag.signals import (
    HANN_BINS,
    MM_PER_SECOND,
    Comb,
    Envelope,
    LineSpectrum,
    Measurement,
    Scale,
    tones_of,
)

_WHOLE_LINES, _ENVELOPE_LINES = 1024, 800
_LINES_PER_ORDER, _MAX_VELOCITY_LINES = 40, 4000
# Velocity and envelope spectra cover this many orders, or this many Hz if the speed is unknown.
_ORDERS, _DEFAULT_TOP_HZ = 40, 1000.0
_MESH_HARMONICS = 2.25  # reaches the second harmonic and its sidebands
_LOWEST_LINES = 2  # the mean leaks into these, and integration to velocity blows it up
_MAX_CHANNELS, _MIN_CELLS, _MAX_PEAKS = 4, 8, 100
_PERCENT = 100.0
_ANY_HZ = np.ones(1)


def orders_kept(rpm: float, forcing: Sequence[Forcing]) -> int:
    """Count the orders that a velocity spectrum needs to show every gear mesh and vane pass."""
    passing = (frequency.hz for frequency in forcing if frequency.source in ("mesh", "vanes"))
    return max([_ORDERS, *(math.ceil(_MESH_HARMONICS * 60 * hz / rpm) for hz in passing)])


def spectra_of(
    measurement: Measurement, orders: int = _ORDERS, combs: Sequence[Comb] = ()
) -> Iterator[Spectrum]:
    """Yield the spectra of the loudest channels, and the envelopes in which `combs` were found."""
    if len(measurement.spectrum.edges_hz) <= _MIN_CELLS:
        return
    scale, shaft_hz = measurement.scale, measurement.rpm / 60
    top = min(orders * shaft_hz if shaft_hz > 0 else _DEFAULT_TOP_HZ, measurement.rate / 2)
    lines = min(_LINES_PER_ORDER * orders, _MAX_VELOCITY_LINES)
    # A signal with no unit cannot be integrated, but its low orders still need the finer lines.
    kind, low_order_scale = (VELOCITY, MM_PER_SECOND) if scale.physical else (LOW_ORDERS, scale)
    channels, shown = np.flatnonzero(measurement.alive).tolist(), scale.as_shown
    loudest = np.argsort(-np.nansum(measurement.bands, axis=1), kind="stable")[:_MAX_CHANNELS]
    for row in sorted({*loudest.tolist(), *(comb.channel for comb in combs)}):
        name = channel_name(measurement, channels[row])
        cells = _Cells(measurement, measurement.spectrum, row)
        yield cells.spectrum(WHOLE, name, shown, measurement.rate / 2, _WHOLE_LINES)
        yield cells.spectrum(kind, name, low_order_scale, top, lines)
        if measurement.envelopes:
            gain = float(np.mean(scale.to(shown, _ANY_HZ))) ** 0.5  # type: ignore[arg-type]
            yield _envelope(measurement, measurement.envelopes[row], ENVELOPE, name, gain)
    by_band = {(comb.channel, comb.low_hz, comb.high_hz): comb for comb in combs}
    for comb in by_band.values():
        envelope = measurement.comb_envelopes[(measurement.combs or ()).index(comb)]
        name = channel_name(measurement, channels[comb.channel])
        yield _envelope(measurement, envelope, IMPACTS, name, _PERCENT)


def channel_name(measurement: Measurement, channel: int) -> str:
    return measurement.channels[channel] if measurement.channels else str(channel + 1)


def whole_band(measurement: Measurement, channel: int, scale: Scale) -> Spectrum | None:
    """Compute a channel's full spectrum, or return None if `power_in` does."""
    if power_in(measurement, channel, scale) is None:
        return None
    cells = _Cells(measurement, measurement.spectrum, sum(measurement.alive[:channel]))
    name = channel_name(measurement, channel)
    return cells.spectrum(WHOLE, name, scale, measurement.rate / 2, _WHOLE_LINES)


def power_in(measurement: Measurement, channel: int, scale: Scale) -> np.ndarray | None:
    """Return the power in each cell of a channel's spectrum, converted to `scale`.

    The result is None if the channel is missing, dead or too short, or cannot be converted.
    """
    alive, spectrum = measurement.alive, measurement.spectrum
    if not (0 <= channel < len(alive) and alive[channel]) or len(spectrum.edges_hz) <= _MIN_CELLS:
        return None
    gain = measurement.scale.to(scale, _centres(spectrum.edges_hz))
    return None if gain is None else spectrum.power[sum(alive[:channel])].astype(float) * gain


def _envelope(
    measurement: Measurement, envelope: Envelope, kind: str, channel: str, gain: float
) -> Spectrum:
    shaft_hz, scale = measurement.rpm / 60, measurement.scale
    cells = _Cells(measurement, envelope.spectrum, 0)
    top = _ORDERS * shaft_hz if shaft_hz > 0 else _DEFAULT_TOP_HZ
    raw = cells.spectrum(kind, channel, scale, top, _ENVELOPE_LINES)
    assert raw.peaks is not None
    return raw._replace(
        unit="%" if kind == IMPACTS else scale.as_shown.unit,
        band=(envelope.low_hz, envelope.high_hz),
        amplitudes=gain * raw.amplitudes,
        peaks=raw.peaks * [1, gain],
    )


class _Cells:
    """One channel of a measured spectrum and its tones, before any conversion of units."""

    def __init__(self, measurement: Measurement, spectrum: LineSpectrum, row: int) -> None:
        self._scale, self._step, self._edges = (
            measurement.scale,
            spectrum.step_hz,
            spectrum.edges_hz,
        )
        self._are_bins = math.isclose(spectrum.step_hz * measurement.seconds, 1)
        self._power = spectrum.power[row].astype(float)
        self._tones = tones_of(self._power, self._edges)

    def spectrum(self, kind: str, channel: str, scale: Scale, top: float, lines: int) -> Spectrum:
        """Resample to about `lines` lines, up to `top` Hz."""
        top = max(top, _MIN_CELLS * self._step)
        step, width = max(top / lines, 2 * self._step), HANN_BINS
        if self._are_bins and top / lines < 2**0.5 * self._step:
            step, width = self._step, 1  # the window's own bins overlap already
        power = self._power * self._scale.to(scale, _centres(self._edges))
        amplitudes = np.sqrt(HANN_BINS / width * _pooled(power, self._edges, step, width, top))
        if kind == VELOCITY:
            amplitudes[:_LOWEST_LINES] = 0
        hz, tones = self._tones.T
        peaks = np.column_stack([hz, np.sqrt(tones * self._scale.to(scale, hz))])
        spectrum = Spectrum(kind, channel, scale.unit, step, None, amplitudes)
        return spectrum.with_peaks(_dominant_peaks(peaks, amplitudes, step))


def _dominant_peaks(peaks: np.ndarray, amplitudes: np.ndarray, step: float) -> np.ndarray:
    """Pick the tallest of the peaks that hold over half the power of their line."""
    peaks = peaks.astype(np.float32).astype(float)  # as they are stored
    at = np.rint(peaks[:, 0] / step).astype(int)
    inside = (at >= _LOWEST_LINES) & (at < len(amplitudes))
    peaks = peaks[inside][2 * peaks[inside, 1] ** 2 > amplitudes[at[inside]] ** 2]
    return peaks[np.sort(np.argsort(-peaks[:, 1], kind="stable")[:_MAX_PEAKS])]


def _centres(edges: np.ndarray) -> np.ndarray:
    return np.maximum(edges[1:] + edges[:-1], edges[1]) / 2


def _pooled(
    power: np.ndarray, edges: np.ndarray, step: float, width: float, top: float
) -> np.ndarray:
    """Sum the power over `width` steps around each line. The overlap keeps a tone in one line."""
    centres = step * np.arange(int(min(top, edges[-1]) / step) + 1)
    # Sum from the top, or the huge lowest cells of a velocity would swamp the digits.
    above = np.append(np.cumsum(power[::-1])[::-1], 0)
    lower, upper = (np.interp(centres + side * width * step, edges, above) for side in (-0.5, 0.5))
    return (lower - upper).clip(min=0)
