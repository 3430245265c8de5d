"""Compares a measurement with a baseline, and turns the rises into symptoms."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfdiag.machine import Machine
from cfdiag.priors import CHANCE_SPREADS, DB, LINE_OVER_FLOOR, SAME_RATE
from cfdiag.signals import CENTRES_HZ, EDGES_HZ, Measurement
from cfdiag.symptoms.baseline import Baseline, View
from cfdiag.symptoms.levels import (
    VELOCITY_BAND,
    Bands,
    Levels,
    bands_of,
    decibels,
    levels_of,
    velocity_weight,
)
from cfdiag.symptoms.lines import Lines, lines_of, pole_pass_of, typical_powers
from cfdiag.symptoms.names import COLUMN, HIGH_BAND, HIGHEST_HARMONIC, KURTOSIS, NOISE, SYMPTOMS

_FEWEST_NOISE_THIRDS = 2
_LEAST_SHARE = 0.1  # of a line's typical power, scaled as if the whole velocity were the 1x
_NEIGHBOURS_HZ = 60.0  # shaft lines from nearby machines arrive through the floor below this
_HEALTHY_KURTOSIS_DB = 4.0  # noise gives 3 dB, and few healthy machines exceed 4.6
_COARSE_CELLS = 32  # the lowest cells of a rebuilt spectrum are too coarse to show a shape
_DIP_DB = 10.0  # a third octave this far below a neighbour is a dip
_LEAKAGE_RATIO = 2 ** (1 / 3)  # windowing leaks a line into the next third octave


class LineRises(NamedTuple):
    """The levels and rises of the expected lines, in dB.

    Attributes:
        now, usual: each line's level in the measurement, and its usual level.
        rises: each line's rise over its usual level or the noise around it, whichever is higher.
        symptoms: the rise of each group of lines, with NaN for the other `SYMPTOMS`.
    """

    lines: Lines
    now: np.ndarray
    usual: np.ndarray
    rises: np.ndarray
    symptoms: np.ndarray


@dataclass(frozen=True, eq=False)
class Comparison:
    """How a measurement differs from its baseline. Rises are in dB, or NaN if unmeasurable.

    Attributes:
        now, usual: the measurement's levels, and the highest levels that its baseline explains.
        symptoms: the rise of each of `SYMPTOMS`, except the impacts.
        chance: how far each wide band may rise by chance in a signal of this length.
        speed_gap: the distance in log rpm to the baseline's nearest case.
        shape: the standard deviation of the third octaves' changes from the most similar case.
        high_shape: the same as `shape`, but only above the shaft lines of nearby machines.
        fall: how far the total level lies below that of the quietest case.
        channel_excess: how much more one channel rose than the mean of the channels.
        lacks_a_channel: whether a channel of the baseline could not be compared.
    """

    bands: Bands
    lines: LineRises
    now: Levels
    usual: Levels
    symptoms: np.ndarray
    chance: np.ndarray
    speed_gap: float
    shape: float
    high_shape: float
    fall: float
    channel_excess: float
    lacks_a_channel: bool

    @property
    def band_rises(self) -> np.ndarray:
        """The rise of each wide band, beyond chance."""
        return self.now.wide - self.usual.wide - self.chance

    @property
    def rise(self) -> float:
        """The largest of `band_rises`."""
        return float(np.fmax.reduce(self.band_rises))


def compare(
    measurement: Measurement, machine: Machine, baseline: Baseline, ignored_hz: float = math.nan
) -> Comparison | None:
    """Returns None if the measurement and the baseline share no channel, band or unit.

    Bands and lines at `ignored_hz` are left out.
    """
    shared = baseline.heard & ~np.isnan(measurement.bands[0])
    low, high = EDGES_HZ[:-1], EDGES_HZ[1:]
    shared &= ~((low < ignored_hz * _LEAKAGE_RATIO) & (ignored_hz / _LEAKAGE_RATIO < high))
    row_of = baseline.rows_of(measurement)
    row_of = {channel: row for channel, row in row_of.items() if channel in baseline.channels}
    if not row_of or not shared.any():
        return None
    rows, scale = list(row_of.values()), measurement.scale
    pole_pass_hz = pole_pass_of(measurement, machine)
    lines = lines_of(measurement, machine, pole_pass_hz)
    kind = scale.physical and scale.physical.kind
    bands = bands_of(tuple(np.flatnonzero(shared).tolist()), kind)
    now = levels_of(measurement, rows, scale, bands, lines)
    view = View(tuple(row_of), scale, bands, machine, pole_pass_hz)
    if (expected := baseline.expected(view, lines, now, measurement.rpm)) is None:
        return None
    usual = expected.ceiling._replace(
        wide=np.maximum(expected.ceiling.wide, _least_wide_levels(bands, expected.ceiling, kind)),
        # Cases from an older model file have no kurtosis, but the check must still be made.
        kurtosis=np.nan_to_num(expected.ceiling.kurtosis, nan=_HEALTHY_KURTOSIS_DB),
    )

    hz = CENTRES_HZ[bands.heard]
    symptoms = _noise_symptoms(hz, now.thirds - usual.thirds)
    # Sensor gain and machine load raise the lines and all of the noise equally.
    common_rise = np.fmax(np.fmin.reduce(symptoms[[COLUMN[name] for name in NOISE]]), 0)
    # The kurtosis bands depend on the sampling rate, so only equal rates can be compared.
    if abs(measurement.rate / baseline.first.rate - 1) <= SAME_RATE:
        symptoms[COLUMN[KURTOSIS]] = np.fmax.reduce(now.kurtosis - usual.kurtosis)

    lines = lines.without(ignored_hz)
    # A line that is small beside the overall velocity may treble and still mean nothing.
    negligible = usual.wide[VELOCITY_BAND] + decibels(
        len(rows) * _LEAST_SHARE * typical_powers(lines) / velocity_weight(lines.hz, kind)
    )
    risen = line_rises(lines, rows, usual.lines, np.maximum(usual.lines + common_rise, negligible))

    seconds = len(rows) / (1 / measurement.seconds + 1 / expected.seconds)
    chance = _chance_rise(measurement, bands, now.thirds, seconds)
    is_high = bands.low_hz > HIGHEST_HARMONIC * measurement.rpm / 60
    high_rises = (now.wide - usual.wide - chance)[is_high]
    symptoms[COLUMN[HIGH_BAND]] = np.fmax.reduce(high_rises, initial=np.nan)

    changes, is_resolved = now.thirds - expected.thirds, np.ones(len(hz), bool)
    if baseline.rebuilt_step_hz:
        is_resolved = _is_resolved(hz, now.thirds, baseline.rebuilt_step_hz)
    totals = decibels(np.nansum(10 ** (np.vstack([now.thirds, expected.thirds]) / 10), axis=1))
    total_now, case_totals = totals[0], totals[1:]
    return Comparison(
        bands=bands,
        lines=risen,
        now=now,
        usual=usual,
        symptoms=np.fmax(symptoms, risen.symptoms),
        chance=chance,
        speed_gap=expected.speed_gap,
        shape=_shape_change(changes[:, is_resolved]),
        high_shape=_shape_change(changes[:, is_resolved & (hz > _NEIGHBOURS_HZ)]),
        fall=case_totals.min() - total_now,
        channel_excess=baseline.channel_excess(measurement, row_of),
        lacks_a_channel=len(rows) < len(baseline.channels),
    )


def _noise_symptoms(hz: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """Returns `SYMPTOMS` with only the `NOISE` columns set, from the third octaves' rises."""
    symptoms = np.full(len(SYMPTOMS), np.nan)
    for name, (low, high) in NOISE.items():
        inside = np.sort(rises[(low <= hz * 1.05) & (hz <= high * 1.05) & ~np.isnan(rises)])
        if len(inside) >= _FEWEST_NOISE_THIRDS:
            symptoms[COLUMN[name]] = inside[(len(inside) - 1) // 2]
    return symptoms


def _shape_change(changes: np.ndarray) -> float:
    changes = changes[:, ~np.isnan(changes.sum(axis=0))]
    return float(changes.std(axis=1).min()) if changes.size else 0.0


def _chance_rise(
    measurement: Measurement, bands: Bands, thirds: np.ndarray, seconds: float
) -> np.ndarray:
    """Returns the dB by which each wide band may rise by chance.

    The power of noise in B Hz over T seconds has a relative scatter of 1 / √(BT). A tone's power
    does not scatter, which matters in the velocity band, where a few low tones dominate.
    """
    low, high = EDGES_HZ[bands.heard], EDGES_HZ[bands.heard + 1]
    powers = np.nan_to_num(10 ** ((thirds - thirds.max()) / 10))[:, None] * bands.weights
    variances = (powers / powers.sum(axis=0)) ** 2 / (high - low)[:, None]
    power, floor = measurement.spectrum.between(low / _LEAKAGE_RATIO, high * _LEAKAGE_RATIO)
    noise = np.fmin(floor.sum(axis=0) / (power.sum(axis=0) + 1e-30), 1)
    variances[:, VELOCITY_BAND] *= noise * (2 - noise)
    return CHANCE_SPREADS * DB * np.sqrt(variances.sum(axis=0) / seconds)


def _least_wide_levels(bands: Bands, usual: Levels, kind: int | None) -> np.ndarray:
    """Returns the level below which each wide band is ignored.

    A low band that is small beside the overall velocity may treble just because a nearby machine
    starts. Higher bands, where bearings ring, are never ignored.
    """
    least = usual.wide[VELOCITY_BAND] + decibels(
        _LEAST_SHARE / velocity_weight(bands.high_hz, kind)
    )
    return np.where(bands.high_hz <= _NEIGHBOURS_HZ, least, -np.inf)


def line_rises(lines: Lines, rows: list[int], usual: np.ndarray, least: np.ndarray) -> LineRises:
    """Measures each line's rise over `least`, and averages the rises of each symptom's lines.

    If several parts share a symptom, such as two gears, the part that rose most counts.
    """
    now, floor = (decibels(power[rows].sum(axis=0)) for power in (lines.power, lines.floor))
    least = np.maximum(least, floor + DB * math.log(LINE_OVER_FLOOR))
    rises = np.where(lines.is_clear, now - least, np.nan)
    groups: dict[tuple[str, str], list[float]] = {}
    for line, rise in zip(lines.lines, rises.tolist(), strict=True):
        if not math.isnan(rise):
            groups.setdefault((line.symptom, line.part), []).append(max(rise, 0))
    symptoms = np.full(len(SYMPTOMS), np.nan)
    for (symptom, _), group in groups.items():
        symptoms[COLUMN[symptom]] = np.fmax(symptoms[COLUMN[symptom]], sum(group) / len(group))
    return LineRises(lines, now, usual, rises, symptoms)


def _is_resolved(hz: np.ndarray, thirds: np.ndarray, step_hz: float) -> np.ndarray:
    """Returns a mask of the third octaves whose shape can be compared with a rebuilt spectrum.

    A rebuilt spectrum smears its tones over the low frequencies and into the dips beside them.
    """
    padded = np.pad(thirds, 1, "edge")
    is_dip = thirds < np.maximum(padded[:-2], padded[2:]) - _DIP_DB
    is_resolved = (hz >= min(_COARSE_CELLS * step_hz, np.median(hz))) & ~is_dip
    return is_resolved if is_resolved.any() else ~is_dip
