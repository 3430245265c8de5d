"""The spectra that a history keeps of a recording, as an analyser would show them."""

from collections.abc import Iterator

import numpy as np

from cfdiag.history.spectrum import Spectrum
from cfdiag.recording import Recording
from cfdiag.signals import fast_points, ifft, points_for, power_of, rfft, segment_powers
from cfdiag.units import ACCELERATION, DISPLACEMENT, GRAVITY, VELOCITY

_LINES = {"spectrum": 1024, "velocity": 1600, "envelope": 800}
_ORDERS, _USUAL_TOP_HZ = 40, 1000.0  # how far velocity and envelope go, with a speed and without
_LOWEST_LINES = 2  # of a velocity: integration blows up what the taper leaks there of the mean
_HOPS = 2  # in a segment
_MOST_CHANNELS, _MOST_SAMPLES, _FEWEST_SAMPLES = 4, 2**20, 64
_BAND_COUNTS = 2, 4, 8
_SHOWN_IN = {ACCELERATION: ("g", GRAVITY), VELOCITY: ("mm/s", 1e-3), DISPLACEMENT: ("µm", 1e-6)}


def spectra_of(recording: Recording) -> Iterator[Spectrum]:
    """Of the longest unbroken stretch of the loudest channels that are alive."""
    rate, unit = recording.rate, recording.physical_unit
    stretch = max(np.split(recording.signal, recording.gaps), key=len)[:_MOST_SAMPLES]
    if len(stretch) < _FEWEST_SAMPLES:
        return
    with np.errstate(all="ignore"):
        swings = np.array([channel.std(dtype=float) for channel in stretch.T])
    live = np.flatnonzero((swings > 1e-15) & (swings < 1e15))
    top = min(_ORDERS * recording.rpm / 60 if recording.rpm else _USUAL_TOP_HZ, rate / 2)
    shown, size = _SHOWN_IN[unit.kind] if unit else (recording.unit, 1.0)
    for at in sorted(live[np.argsort(-swings[live])][:_MOST_CHANNELS].tolist()):
        name = recording.channels[at] if recording.channels else str(at + 1)
        signal = stretch[:, at] - stretch[:, at].mean(dtype=float)
        signal = (signal * (unit.size / size if unit else 1)).astype(np.float32)
        step, amplitudes = _averaged(signal, rate, rate / 2, _LINES["spectrum"])
        yield Spectrum("spectrum", name, shown, step, None, amplitudes)

        step, amplitudes = _averaged(signal, rate, top, _LINES["velocity"])
        if unit:
            radians = 2 * np.pi * step * np.arange(len(amplitudes)).clip(1)
            amplitudes = amplitudes * 1000 * size * radians ** (VELOCITY - unit.kind)
            amplitudes[:_LOWEST_LINES] = 0
        # With no unit it cannot be integrated, but its low orders still need the finer lines.
        kind, in_unit = ("velocity", "mm/s") if unit else ("low orders", shown)
        yield Spectrum(kind, name, in_unit, step, None, amplitudes)

        band, envelope, envelope_rate = _envelope(signal, rate, top)
        reach = min(top, band[1] - band[0])
        step, amplitudes = _averaged(envelope, envelope_rate, reach, _LINES["envelope"])
        yield Spectrum("envelope", name, shown, step, band, amplitudes)


def _averaged(signal: np.ndarray, rate: float, top: float, lines: int) -> tuple[float, np.ndarray]:
    """The step in Hz, and Welch's mean spectrum up to `top`, in about `lines` lines at most."""
    length = min(points_for(round(rate * lines / top)), len(signal))
    step = rate / points_for(length)
    return step, np.sqrt(segment_powers(signal, length, _HOPS, int(top / step) + 1).mean(axis=0))


def _envelope(
    signal: np.ndarray, rate: float, top: float
) -> tuple[tuple[float, float], np.ndarray, float]:
    """The most impulsive band that is wide enough to show `top` Hz, its envelope and its rate."""
    length = fast_points(len(signal))
    [spectrum], found = rfft(np.pad(signal, (0, length - len(signal)))[None]), []
    for count in [n for n in _BAND_COUNTS if rate / 2 / n >= top / 2] or _BAND_COUNTS[:1]:
        width = len(spectrum) // count
        points = fast_points(2 * width)
        # The lowest band holds the shaft's tones.
        bands = spectrum[width : count * width].reshape(-1, width) * np.float32(2 / length)
        squares = power_of(ifft(bands, points))[:, : points * len(signal) // length]
        for number, own in enumerate(squares, 1):
            # The ends ring where the signal is cut off, which would pass for an impact.
            inner = own[len(own) // 20 : -len(own) // 20].astype(float)
            kurtosis = len(inner) * (inner @ inner) / inner.sum() ** 2 if inner.any() else 0
            band = number * width * rate / length, (number + 1) * width * rate / length
            found.append((kurtosis, band, own, rate * points / length))
    _, band, own, envelope_rate = max(found, key=lambda one: one[0])
    return band, np.sqrt(own), envelope_rate
