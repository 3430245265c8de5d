"""The spectra that a history keeps of a recording, at a byte a line."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from cfdiag.recording import Recording
from cfdiag.units import ACCELERATION, DISPLACEMENT, GRAVITY, VELOCITY

_LINES = {"spectrum": 1024, "velocity": 1600, "envelope": 800}
_ORDERS, _USUAL_TOP_HZ = (
    40,
    1000.0,
)  # how far the velocity and the envelope go: with a speed, or not
_LOWEST_LINES = (
    2  # of a velocity: they hold the taper's leak of the mean, which integration blows up
)
_STEP_DB, _SILENT = 0.5, 255
_MOST_CHANNELS, _MOST_SAMPLES, _FEWEST_SAMPLES = 4, 2**20, 64
_BAND_COUNTS = 2, 4, 8
_SHOWN_IN = {ACCELERATION: ("g", GRAVITY), VELOCITY: ("mm/s", 1e-3), DISPLACEMENT: ("µm", 1e-6)}


class Spectrum(NamedTuple):
    """One channel's RMS amplitudes under a Hann window, at equal steps from 0 Hz.

    Attributes:
        kind: `spectrum` (the whole band), `velocity` (or with no unit, `low orders`), `envelope`.
        unit: None if the recording had none.
        band: the edges in Hz of the band that an envelope is taken from.
    """

    kind: str
    channel: str
    unit: str | None
    step_hz: float
    band: tuple[float, float] | None
    amplitudes: np.ndarray

    @property
    def hz(self) -> np.ndarray:
        return self.step_hz * np.arange(len(self.amplitudes))

    def packed(self) -> tuple:
        """A row of the table `spectra`, without its reading."""
        largest = float(self.amplitudes.max())
        with np.errstate(all="ignore"):
            below = np.fmin(-20 / _STEP_DB * np.log10(self.amplitudes / largest), _SILENT)
        levels = zlib.compress(below.round().astype(np.uint8).tobytes())
        return *self[:4], *(self.band or (None, None)), largest, levels

    @classmethod
    def unpacked(cls, row: tuple) -> Self:
        kind, channel, unit, step_hz, low, high, largest, levels = row
        below = np.frombuffer(zlib.decompress(levels), np.uint8)
        amplitudes = largest * 10 ** (below * (-_STEP_DB / 20)) * (below < _SILENT)
        return cls(kind, channel, unit, step_hz, None if low is None else (low, high), amplitudes)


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
    from scipy import fft

    length = min(fft.next_fast_len(round(rate * lines / top), real=True), len(signal))
    starts = np.linspace(0, len(signal) - length, -(-2 * len(signal) // length) - 1, dtype=int)
    segments = np.lib.stride_tricks.sliding_window_view(signal, length)[starts]
    taper = np.hanning(length + 1)[:-1].astype(np.float32)
    segments -= segments.mean(axis=1, keepdims=True)
    kept = abs(fft.rfft(segments * taper)[:, : int(top * length / rate) + 1]).astype(float)
    return rate / length, np.sqrt(2 * (kept**2).mean(axis=0)) / float(taper.sum())


def _envelope(
    signal: np.ndarray, rate: float, top: float
) -> tuple[tuple[float, float], np.ndarray, float]:
    """The most impulsive band that is wide enough to show `top` Hz, its envelope and its rate."""
    from scipy import fft

    length = fft.next_fast_len(len(signal), real=True)
    spectrum, found = fft.rfft(signal, length), []
    for count in [n for n in _BAND_COUNTS if rate / 2 / n >= top / 2] or _BAND_COUNTS[:1]:
        width = len(spectrum) // count
        points = fft.next_fast_len(2 * width)
        for start in range(width, count * width, width):  # the lowest holds the shaft's tones
            envelope = abs(fft.ifft(spectrum[start : start + width], points)).astype(float)
            envelope = envelope[: points * len(signal) // length] * (2 * points / length)
            # The ends ring where the signal is cut off, which would pass for an impact.
            squares = envelope[len(envelope) // 20 : -len(envelope) // 20] ** 2
            kurtosis = (squares**2).mean() / squares.mean() ** 2 if squares.any() else 0
            band = start * rate / length, (start + width) * rate / length
            found.append((kurtosis, (band, envelope, rate * points / length)))
    return max(found, key=lambda one: one[0])[1]
