"""Computes overall vibration values and their severity zone, and converts between acceleration,
velocity and displacement."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from cfdiag.jit import kernel
from cfdiag.limits import NEAR_DB, RPM_RANGE, SLOW_RPM, limits_of, zone_of
from cfdiag.recording import Recording
from cfdiag.signals.integration import FEWEST_CYCLES, band_rms, without_settling
from cfdiag.signals.stops import running_span
from cfdiag.signals.tacho import tacho_rpm
from cfdiag.units import ACCELERATION, GRAVITY, Unit

_BAND_HZ, _SLOW_BAND_HZ = (10.0, 1000.0), (2.0, 1000.0)
_USABLE = 0.78  # of Nyquist: analysers sample at 2.56 times their band
_SHORTEST_SECONDS = 0.1  # a shorter signal has nothing under 40 Hz, where most velocity lies
_LANES = 136  # a power of two would cause cache conflicts
_LOWEST_HZ = 2.0  # integration drops everything below this
_UNCHECKED = "severity is not checked"


class Overall(NamedTuple):
    """The overall values of the worst channel. A value that cannot be known is NaN or None.

    Attributes:
        velocity: mm/s RMS.
        acceleration, peak: g, about the mean.
        crest: peak over RMS, which needs no unit.
        displacement: µm RMS, in the same band as the velocity.
        remark: says why there is no zone, or that the displacement set the zone.
        near_zone: the zone that the values would reach if they were `NEAR_DB` higher.
    """

    velocity: float = math.nan
    zone: str | None = None
    acceleration: float = math.nan
    peak: float = math.nan
    crest: float = math.nan
    displacement: float = math.nan
    remark: str | None = None
    near_zone: str | None = None


def overall(recording: Recording, *, is_settled: bool = False) -> Overall:
    """`is_settled` says that any offset of a settling sensor has been removed already."""
    unit, rate = recording.physical_unit, recording.rate
    rpm = recording.rpm or tacho_rpm(recording.tacho, rate)
    with np.errstate(invalid="ignore", over="ignore"):  # an infinite sample is bad data
        stretches = _running_stretches(recording, rpm, is_settled)
        if not stretches:
            return Overall(remark=f"{_UNCHECKED}: the recording is too short")
        if unit is None:
            values = Overall(remark=f"{_UNCHECKED}: the signal has no unit of vibration")
        else:
            values = _severity(recording, stretches, unit, rpm)
            stretches = [
                convert_kind(stretch, rate, unit.kind, ACCELERATION) for stretch in stretches
            ]
    samples = np.hstack(stretches) if len(stretches) > 1 else stretches[0]
    samples = np.ascontiguousarray(samples).view()
    samples.setflags(write=False)  # or read-only input would compile the kernel a second time
    rms, peak, crest = _rms_peak_crest(samples, np.empty((4, _LANES)))
    in_g = unit.size / GRAVITY if unit else math.nan
    return values._replace(acceleration=in_g * rms, peak=in_g * peak, crest=crest)


def _running_stretches(recording: Recording, rpm: float, is_settled: bool) -> list[np.ndarray]:
    """Returns (channels, samples) for each unbroken stretch in which the machine runs."""
    pieces = np.split(recording.signal, recording.gaps) if recording.gaps else [recording.signal]
    stretches = [np.ascontiguousarray(piece.T) for piece in pieces if len(piece) > 1]
    if not is_settled:
        stretches = [np.array([*map(without_settling, stretch)]) for stretch in stretches]
    if rpm > 0 and stretches and not recording.gaps:
        [whole] = stretches
        loudest = np.nan_to_num(whole[:, :: len(whole[0]) // 256 + 1].var(axis=1)).argmax()
        if span := running_span(whole[loudest], recording.rate, rpm / 60):
            return [whole[:, span]]  # including a stop would lower every value
    return stretches


def _severity(recording: Recording, stretches: list[np.ndarray], unit: Unit, rpm: float) -> Overall:
    """Computes the velocity, displacement and zone over as much of the band as was recorded."""
    rate, is_slow = recording.rate, rpm < SLOW_RPM
    low, high = _SLOW_BAND_HZ if is_slow else _BAND_HZ
    seconds = max(stretch.shape[1] for stretch in stretches) / rate
    lowest, highest = max(low, FEWEST_CYCLES / seconds), rate / 2 * _USABLE
    if seconds < _SHORTEST_SECONDS or lowest >= highest:
        return Overall(remark=f"{_UNCHECKED}: the recording is too short, or sampled too slowly")
    channels = zip(*stretches, strict=True)
    worst = np.fmax.reduce(
        [band_rms(channel, rate, unit.kind, lowest, high) for channel in channels]
    )
    velocity, displacement = (worst * unit.size * (1e3, 1e6)).tolist()
    if math.isnan(velocity):
        return Overall(remark=f"{_UNCHECKED}: no channel holds a signal")
    if lowest > low * 1.005 or highest < high * 0.995:
        shortfall = f"only {lowest:.3g} to {min(highest, high):,.0f} Hz of the band was recorded"
    elif rpm < RPM_RANGE[0] or rpm > RPM_RANGE[1]:
        shortfall = f"the limits are for {RPM_RANGE[0]} to {RPM_RANGE[1]:,} rpm"
    else:
        shortfall = None
    zone, remark = _zone(recording, velocity, displacement if is_slow else 0)
    if shortfall and zone in ("A", "B"):  # a partial value can raise an alarm, but cannot clear one
        zone, remark = None, f"{_UNCHECKED} in full: {shortfall}"
    margin = 10 ** (NEAR_DB / 20)
    near_zone, _ = _zone(recording, margin * velocity, margin * displacement if is_slow else 0)
    return Overall(velocity, zone, displacement=displacement, remark=remark, near_zone=near_zone)


def _zone(
    recording: Recording, velocity: float, displacement: float
) -> tuple[str | None, str | None]:
    """Returns the worse of the velocity's and the displacement's zones, and a remark."""
    if (limits := limits_of(vars(recording))) is None:
        return None, f"{_UNCHECKED}: the standard limits do not cover reciprocating machines"
    by_velocity = zone_of(velocity, limits.velocity)
    if (zone := zone_of(displacement, limits.displacement)) > by_velocity:
        return zone, f"its displacement of {displacement:,.0f} µm RMS sets zone {zone}"
    return by_velocity, None


@kernel()
def _rms_peak_crest(samples: np.ndarray, lanes: np.ndarray) -> tuple[float, float, float]:
    """Returns the largest RMS, peak and crest factor among the channels, about their means.

    Partial sums are kept side by side in `lanes`, so that they vectorize in a fixed order. With
    fastmath, the last bit would differ from one process to another.
    """
    rms = peak = crest = 0.0
    sums, squares, lows, highs = lanes[0], lanes[1], lanes[2], lanes[3]
    for row in range(len(samples)):
        channel = samples[row]  # numba would not know that an iterated row is contiguous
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
            channel_rms, largest = np.sqrt(square - mean**2), max(high - mean, mean - low)
            rms, peak, crest = (
                max(rms, channel_rms),
                max(peak, largest),
                max(crest, largest / channel_rms),
            )
    return rms, peak, crest


def convert_kind(samples: np.ndarray, rate: float, kind: int, wanted: int) -> np.ndarray:
    """Differentiates or integrates (channels, samples) from one kind of unit to another."""
    if kind == wanted:
        return samples
    # Odd reflection extends the signal with neither a step nor a kink.
    count, padding = samples.shape[1], min(samples.shape[1] - 1, 4096)
    padded = np.pad(
        samples.astype(float), ((0, 0), (padding, padding)), "reflect", reflect_type="odd"
    )
    padded -= padded[:, padding:-padding].mean(axis=1, keepdims=True)
    ramp = np.sin(np.pi / 2 * np.arange(padding) / padding) ** 2
    padded[:, :padding] *= ramp
    padded[:, -padding:] *= ramp[::-1]
    points = scipy.fft.next_fast_len(padded.shape[1], real=True)
    hz = scipy.fft.rfftfreq(points, 1 / rate)
    kept = hz > (_LOWEST_HZ if wanted < kind else 0)
    response = kept * (2j * np.pi * np.where(kept, hz, 1)) ** (wanted - kind)
    changed = scipy.fft.irfft(scipy.fft.rfft(padded, points) * response, points)
    return changed[:, padding : padding + count].astype(np.float32)
