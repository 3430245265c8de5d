"""Overall values, the zones of ISO 10816-3, and one kind of unit as another."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from cfdiag.jit import kernel
from cfdiag.recording import Recording
from cfdiag.signals.stops import running
from cfdiag.signals.tacho import tacho_rpm
from cfdiag.signals.welch import HANN_BINS, points_for, segment_powers
from cfdiag.units import ACCELERATION, GRAVITY, VELOCITY

_BAND_HZ, _SLOW_BAND_HZ, _SLOW_RPM = (10.0, 1000.0), (2.0, 1000.0), 600
_USABLE = 0.78  # of Nyquist: analysers sample at 2.56 times their band
_CYCLES, _FEWEST_CYCLES = 20, 4  # of the band's lowest frequency, in a segment
_HOPS = 1.5  # in a segment
_EDGE_BINS = 1.8  # a tone on the band's edge spreads this far under a Hann taper
_LANES = 136  # a power of two would crowd the same lines of the cache
_LOWEST_HZ = 2.0  # that a signal is integrated from
_ZONE_RPM, _LEAST_KW, _MEDIUM_KW = (120, 15_000), 15, 300
_ZONE_LIMITS = (1.4, 2.8, 4.5), (2.3, 4.5, 7.1), (3.5, 7.1, 11.0)
"""A/B, B/C and C/D in mm/s: medium and rigid; medium and flexible or large and rigid; the rest."""


class Overall(NamedTuple):
    """Each of the worst channel, and NaN or None where it cannot be known.

    Attributes:
        velocity: mm/s RMS.
        acceleration, peak: g, about the mean.
        crest: peak over RMS, which needs no unit.
    """

    velocity: float = math.nan
    zone: str | None = None
    acceleration: float = math.nan
    peak: float = math.nan
    crest: float = math.nan


def overall(recording: Recording) -> Overall:
    unit, rate, signal = recording.physical_unit, recording.rate, recording.signal
    velocity, zone = math.nan, None
    rpm = recording.rpm or tacho_rpm(recording.tacho, rate)
    if rpm > 0 and not recording.gaps and (span := running(signal[:, 0], rate, rpm / 60)):
        signal = signal[span]  # a stop would water every value down
    if unit and len(signal) > 1 + len(recording.gaps):
        low, high = _SLOW_BAND_HZ if rpm < _SLOW_RPM else _BAND_HZ
        stretches = [one.T for one in np.split(signal, recording.gaps) if len(one) > 1]
        with np.errstate(invalid="ignore"):  # an infinite sample is reported as bad data
            velocity = 1000 * unit.size * _velocity(stretches, rate, unit.kind, low, high)
        if rate / 2 * _USABLE >= high * 0.995 and velocity >= 0:
            zone = zone_of(velocity, rpm, recording.kw, recording.mounting)
        if unit.kind != ACCELERATION:
            signal = np.hstack([in_kind(one, rate, unit.kind, ACCELERATION) for one in stretches]).T
    samples = np.ascontiguousarray(signal.T).view()
    samples.setflags(write=False)  # or read-only input would compile the kernel a second time
    rms, peak, crest = _swing(samples, np.empty((4, _LANES))) if samples.size else (0, 0, 0)
    in_g = unit.size / GRAVITY if unit else math.nan
    return Overall(velocity, zone, in_g * rms, in_g * peak, crest)


@kernel()
def _swing(samples: np.ndarray, lanes: np.ndarray) -> tuple[float, float, float]:
    """The largest RMS, peak and crest factor among channels, each about its mean.

    Sums are kept side by side in `lanes`, which vectorizes them in a fixed order: fastmath's
    would differ in the last bit from one process to another.
    """
    rms = peak = crest = 0.0
    sums, squares, lows, highs = lanes[0], lanes[1], lanes[2], lanes[3]
    for row in range(len(samples)):
        channel = samples[row]  # iterating would forget that it is contiguous
        count, first = len(channel), np.float64(channel[0])
        for lane in range(len(sums)):
            sums[lane] = squares[lane] = lows[lane] = highs[lane] = 0
        for start in range(0, count, len(sums)):
            part = channel[start : start + len(sums)]
            for lane in range(len(part)):
                sums[lane] += part[lane] - first
                squares[lane] += (part[lane] - first) * (part[lane] - first)
            for lane in range(len(part)):
                lows[lane] = min(lows[lane], part[lane] - first)
                highs[lane] = max(highs[lane], part[lane] - first)
        mean = square = low = high = 0.0
        for lane in range(len(sums)):
            mean, square = mean + sums[lane], square + squares[lane]
            low, high = min(low, lows[lane]), max(high, highs[lane])
        mean, square = mean / count, square / count
        if square > mean**2:
            own, largest = np.sqrt(square - mean**2), max(high - mean, mean - low)
            rms, peak, crest = max(rms, own), max(peak, largest), max(crest, largest / own)
    return rms, peak, crest


def zone_of(velocity: float, rpm: float, kw: float | None, mounting: str | None) -> str | None:
    if not kw or not mounting or kw < _LEAST_KW or not _ZONE_RPM[0] <= rpm <= _ZONE_RPM[1]:
        return None
    return "ABCD"[sum(velocity > limit for limit in zone_limits(kw, mounting))]


def zone_limits(kw: float, mounting: str) -> tuple[float, float, float]:
    """The mm/s at which zones B, C and D begin."""
    return _ZONE_LIMITS[(kw > _MEDIUM_KW) + (mounting == "flexible")]


def in_kind(samples: np.ndarray, rate: float, kind: int, wanted: int) -> np.ndarray:
    """(channels, samples), differentiated or integrated in seconds from one kind to another."""
    if kind == wanted:
        return samples
    # Mirrored about its ends, the signal joins up with neither a step nor a kink.
    count, room = samples.shape[1], min(samples.shape[1] - 1, 4096)
    padded = np.pad(samples.astype(float), ((0, 0), (room, room)), "reflect", reflect_type="odd")
    padded -= padded[:, room:-room].mean(axis=1, keepdims=True)
    ramp = np.sin(np.pi / 2 * np.arange(room) / room) ** 2
    padded[:, :room] *= ramp
    padded[:, -room:] *= ramp[::-1]
    points = scipy.fft.next_fast_len(padded.shape[1], real=True)
    hz = scipy.fft.rfftfreq(points, 1 / rate)
    kept = hz > (_LOWEST_HZ if wanted < kind else 0)
    response = kept * (2j * np.pi * np.where(kept, hz, 1)) ** (wanted - kind)
    changed = scipy.fft.irfft(scipy.fft.rfft(padded, points) * response, points)
    return changed[:, room : room + count].astype(np.float32)


def _velocity(
    stretches: list[np.ndarray], rate: float, kind: int, low: float, high: float
) -> float:
    """The RMS within a band, from the mean spectrum of overlapping segments."""
    length = min(round(_CYCLES * rate / low), max(one.shape[1] for one in stretches))
    if length < _FEWEST_CYCLES * rate / low:
        return math.nan
    points, edge = points_for(length), _EDGE_BINS * rate / length
    hz = np.arange(min(int((high + edge) * points / rate), points // 2) + 1) * (rate / points)
    inside, long = hz >= low - edge, [one for one in stretches if one.shape[1] >= length]
    power = np.array([
        np.vstack([segment_powers(one, length, _HOPS, len(hz)) for one in channel]).mean(axis=0)
        for channel in zip(*long, strict=True)
    ])  # fmt: skip
    squares = power[:, inside] @ (2 * np.pi * hz[inside]) ** (2 * (VELOCITY - kind))
    return math.sqrt(np.fmax.reduce(squares) / (HANN_BINS * points / length))
