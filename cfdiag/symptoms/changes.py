"""Lists the lines and bands that rose, with amplitudes in the units that an analyst reads."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfdiag.signals import CENTRES_HZ, MM_PER_SECOND, Measurement, Scale
from cfdiag.symptoms.comparison import Comparison, LineRises
from cfdiag.symptoms.levels import TWO_OCTAVE_BANDS, VELOCITY_BAND
from cfdiag.symptoms.names import COLUMN, KURTOSIS, NOISE

_LEAST_RISE_DB = 3.0  # load and remounting cause smaller changes


class Change(NamedTuple):
    """A line or a band that rose.

    Attributes:
        symptom: the symptom that the change belongs to, or else "velocity" or "band".
        hz: the frequency of a line, or NaN for a band.
        before, after: RMS amplitudes in `unit`, which is None for the signal's raw units.
        part: the part of the machine that produces a line.
        low_hz, high_hz: the edges of a band.
    """

    symptom: str
    name: str
    hz: float
    before: float
    after: float
    unit: str | None
    part: str | None = None
    low_hz: float = math.nan
    high_hz: float = math.nan

    @property
    def rise(self) -> float:
        return 20 * math.log10(self.after / self.before)


def changes_of(
    measurement: Measurement, lines: LineRises | None, comparison: Comparison | None
) -> list[Change]:
    """Returns the changes, largest first, without those that are within normal variation."""
    changes = list(_line_changes(measurement.scale, lines)) if lines else []
    changes += _band_changes(measurement, comparison) if comparison else []
    return sorted(changes, key=lambda change: -change.rise)


def _line_changes(scale: Scale, lines: LineRises) -> Iterator[Change]:
    for at in np.flatnonzero(lines.rises >= _LEAST_RISE_DB).tolist():
        line = lines.lines.lines[at]
        amplitudes = _amplitudes(scale, MM_PER_SECOND, line.hz, lines.usual[at], lines.now[at])
        yield Change(line.symptom, line.name, line.hz, *amplitudes, line.part)


def _band_changes(measurement: Measurement, comparison: Comparison) -> Iterator[Change]:
    now, usual, bands = comparison.now, comparison.usual, comparison.bands
    rises, scale = np.nan_to_num(comparison.band_rises), measurement.scale
    if rises[VELOCITY_BAND] >= _LEAST_RISE_DB and (after := measurement.overall.velocity) > 0:
        before = after / 10 ** float((now.wide - usual.wide)[VELOCITY_BAND] / 20)
        yield Change("velocity", "the velocity", math.nan, before, after, "mm/s")
    if rises[at := int(rises[TWO_OCTAVE_BANDS].argmax())] >= _LEAST_RISE_DB:
        low, high = bands.low_hz[at], bands.high_hz[at]
        amplitudes = _amplitudes(scale, scale.as_shown, 1, usual.wide[at], now.wide[at])
        name = f"the band from {low:,.0f} to {high:,.0f} Hz"
        yield Change("band", name, math.nan, *amplitudes, None, low, high)
    yield from _noise_changes(scale, comparison)
    if comparison.symptoms[COLUMN[KURTOSIS]] >= _LEAST_RISE_DB / 2:
        at = int(np.argmax(now.kurtosis - usual.kurtosis))
        before, after = (float(10 ** (levels.kurtosis[at] / 10)) for levels in (usual, now))
        yield Change(KURTOSIS, "the envelope's kurtosis", math.nan, before, after, "")


def _noise_changes(scale: Scale, comparison: Comparison) -> Iterator[Change]:
    """The amplitudes are those of the median third octave in each range."""
    hz = CENTRES_HZ[comparison.bands.heard]
    for symptom, (low, high) in NOISE.items():
        if (rise := comparison.symptoms[COLUMN[symptom]]) >= _LEAST_RISE_DB:
            low, high = max(low, hz[0]), min(high, hz[-1])
            after = np.nanmedian(comparison.now.thirds[(low <= hz) & (hz <= high)])
            amplitudes = _amplitudes(scale, scale.as_shown, 1, after - rise, after)
            name = f"the noise floor from {low:,.0f} to {high:,.0f} Hz"
            yield Change(symptom, name, math.nan, *amplitudes, None, low, high)


def _amplitudes(
    scale: Scale, shown: Scale, hz: float, before: float, after: float
) -> tuple[float, float, str | None]:
    """Converts two powers in dB of raw units to RMS amplitudes, and returns the unit too."""
    shown = shown if scale.physical else scale
    gain = float(scale.to(shown, np.array(hz))) ** 0.5  # type: ignore[arg-type]
    return float(gain * 10 ** (before / 20)), float(gain * 10 ** (after / 20)), shown.unit
