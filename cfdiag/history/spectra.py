"""The spectra that a history keeps of a measurement, as an analyser would show them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cfdiag.history.spectrum import ENVELOPE, IMPACTS, LOW_ORDERS, VELOCITY, WHOLE, Spectrum
from cfdiag.machine import Forcing
from cfdiag.signals import (
    HANN_BINS,
    MM_A_SECOND,
    Comb,
    Envelope,
    LineSpectrum,
    Measurement,
    Scale,
    tones_of,
)

_WHOLE_LINES, _ENVELOPE_LINES = 1024, 800
_LINES_AN_ORDER, _MOST_LINES = 40, 4000  # of a velocity spectrum
_ORDERS, _USUAL_TOP_HZ = 40, 1000.0  # how far velocity and envelope go, with a speed and without
_MESH_HARMONICS = 2.25  # the second, with its sidebands
_LOWEST_LINES = 2  # of a velocity: integration blows up what the taper leaks there of the mean
_MOST_CHANNELS, _FEWEST_CELLS, _MOST_PEAKS = 4, 8, 100
_PERCENT = 100.0
_ANY_HZ = np.ones(1)


def orders_kept(rpm: float, forcing: Sequence[Forcing]) -> int:
    """How far a velocity spectrum goes: past every gear mesh and vane pass of the train."""
    passing = (one.hz for one in forcing if one.source in ("mesh", "vanes"))
    return max([_ORDERS, *(math.ceil(_MESH_HARMONICS * 60 * hz / rpm) for hz in passing)])


def spectra_of(
    measurement: Measurement, orders: int = _ORDERS, combs: Sequence[Comb] = ()
) -> Iterator[Spectrum]:
    """Of its loudest channels, and of the envelopes that these of its `combs` were found in."""
    if len(measurement.spectrum.edges_hz) <= _FEWEST_CELLS:
        return
    scale, turn = measurement.scale, measurement.rpm / 60
    top = min(orders * turn if turn > 0 else _USUAL_TOP_HZ, measurement.rate / 2)
    lines = min(_LINES_AN_ORDER * orders, _MOST_LINES)
    # With no unit it cannot be integrated, but its low orders still need the finer lines.
    kind, slow = (VELOCITY, MM_A_SECOND) if scale.physical else (LOW_ORDERS, scale)
    channels, shown = np.flatnonzero(measurement.alive).tolist(), scale.as_shown
    loudest = np.argsort(-np.nansum(measurement.bands, axis=1), kind="stable")[:_MOST_CHANNELS]
    for row in sorted({*loudest.tolist(), *(comb.channel for comb in combs)}):
        name = channel_name(measurement, channels[row])
        cells = _Cells(measurement, measurement.spectrum, row)
        yield cells.spectrum(WHOLE, name, shown, measurement.rate / 2, _WHOLE_LINES)
        yield cells.spectrum(kind, name, slow, top, lines)
        if measurement.envelopes:
            gain = float(np.mean(scale.to(shown, _ANY_HZ))) ** 0.5  # type: ignore[arg-type]
            yield _envelope(measurement, measurement.envelopes[row], ENVELOPE, name, gain)
    for comb in {comb[1:4]: comb for comb in combs}.values():  # one for each channel and band
        envelope = measurement.comb_envelopes[(measurement.combs or ()).index(comb)]
        name = channel_name(measurement, channels[comb.channel])
        yield _envelope(measurement, envelope, IMPACTS, name, _PERCENT)


def channel_name(measurement: Measurement, channel: int) -> str:
    return measurement.channels[channel] if measurement.channels else str(channel + 1)


def whole_band(measurement: Measurement, channel: int, scale: Scale) -> Spectrum | None:
    """None where `power_in` is."""
    if power_in(measurement, channel, scale) is None:
        return None
    cells = _Cells(measurement, measurement.spectrum, sum(measurement.alive[:channel]))
    name = channel_name(measurement, channel)
    return cells.spectrum(WHOLE, name, scale, measurement.rate / 2, _WHOLE_LINES)


def power_in(measurement: Measurement, channel: int, scale: Scale) -> np.ndarray | None:
    """In each cell of a channel's spectrum, in a scale's numbers. It is None if the channel is
    missing, dead or too short, or if nothing turns its numbers into those."""
    alive, spectrum = measurement.alive, measurement.spectrum
    if (
        not (0 <= channel < len(alive) and alive[channel])
        or len(spectrum.edges_hz) <= _FEWEST_CELLS
    ):
        return None
    gain = measurement.scale.to(scale, _centres(spectrum.edges_hz))
    return None if gain is None else spectrum.power[sum(alive[:channel])].astype(float) * gain


def _envelope(
    measurement: Measurement, envelope: Envelope, kind: str, channel: str, gain: float
) -> Spectrum:
    turn, scale = measurement.rpm / 60, measurement.scale
    cells = _Cells(measurement, envelope.spectrum, 0)
    top = _ORDERS * turn if turn > 0 else _USUAL_TOP_HZ
    raw = cells.spectrum(kind, channel, scale, top, _ENVELOPE_LINES)
    assert raw.peaks is not None
    return raw._replace(
        unit="%" if kind == IMPACTS else scale.as_shown.unit,
        band=(envelope.low_hz, envelope.high_hz),
        amplitudes=gain * raw.amplitudes,
        peaks=raw.peaks * [1, gain],
    )


class _Cells:
    """One row of a line spectrum, and its tones, in the signal's own numbers."""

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
        """About so many lines, up to `top` Hz."""
        top = max(top, _FEWEST_CELLS * self._step)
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
        return spectrum.with_peaks(_resolved(peaks, amplitudes, step))


def _resolved(peaks: np.ndarray, amplitudes: np.ndarray, step: float) -> np.ndarray:
    """The tallest of the peaks that are most of what their line holds."""
    peaks = peaks.astype(np.float32).astype(float)  # as they are stored
    at = np.rint(peaks[:, 0] / step).astype(int)
    inside = (at >= _LOWEST_LINES) & (at < len(amplitudes))
    peaks = peaks[inside][2 * peaks[inside, 1] ** 2 > amplitudes[at[inside]] ** 2]
    return peaks[np.sort(np.argsort(-peaks[:, 1], kind="stable")[:_MOST_PEAKS])]


def _centres(edges: np.ndarray) -> np.ndarray:
    return np.maximum(edges[1:] + edges[:-1], edges[1]) / 2


def _pooled(
    power: np.ndarray, edges: np.ndarray, step: float, width: float, top: float
) -> np.ndarray:
    """The power in a span of `width` steps about each line. Overlap keeps a tone whole in one."""
    centres = step * np.arange(int(min(top, edges[-1]) / step) + 1)
    # Summed from the top, or the huge lowest cells of a velocity would swamp the digits.
    above = np.append(np.cumsum(power[::-1])[::-1], 0)
    lower, upper = (np.interp(centres + side * width * step, edges, above) for side in (-0.5, 0.5))
    return (lower - upper).clip(min=0)
