"""A measurement against a baseline: what rose, by how much, and as which symptoms."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfdiag.machine import Machine
from cfdiag.priors import CHANCE_SPREADS, DB, LINE_OVER_FLOOR, SAME_RATE
from cfdiag.signals import CENTRES_HZ, EDGES_HZ, Measurement
from cfdiag.symptoms.baseline import Baseline, View
from cfdiag.symptoms.levels import Bands, Levels, bands_of, decibels, integration, levels_of
from cfdiag.symptoms.lines import Lines, lines_of, pole_pass_of, typical_powers
from cfdiag.symptoms.names import COLUMN, HIGH_BAND, HIGHEST_HARMONIC, KURTOSIS, NOISE, SYMPTOMS

_FEWEST_NOISE_THIRDS = 2
_LEAST_SHARE = 0.1  # of the power that a line would have, were the whole vibration a typical 1x
_NEIGHBOURS_HZ = 60.0  # a floor carries other machines' shaft lines, which lie below this
_SOUND_KURTOSIS = 4.0  # dB: noise has 3, and few sound machines have over 4.6
_COARSE_CELLS, _DIP = 32, 10.0  # of a rebuilt spectrum, and dB under a neighbouring third octave
_SPREAD = 2 ** (1 / 3)  # a segment's window spreads a line into the next third octave


class LineRises(NamedTuple):
    """In dB, for each of `lines`: its power, what is usual there, and its rise beyond that of the
    noise around it. `symptoms` has the rise of each group, and NaN for all else."""

    lines: Lines
    now: np.ndarray
    usual: np.ndarray
    rises: np.ndarray
    symptoms: np.ndarray


@dataclass(frozen=True, eq=False)
class Comparison:
    """Rises are in dB, and NaN where they cannot be measured.

    Attributes:
        now, usual: the measurement's levels, and the highest that its baseline accounts for.
        symptoms: the rise of each of `SYMPTOMS`, but for the impacts.
        chance: how far each wide band may rise by chance, in so short a signal.
        speed_gap: the log rpm to the baseline's nearest case.
        shape: the RMS change of the third octaves from the most similar case, less their mean.
        high_shape: the same, above where other machines' shafts are heard.
        fall: how far the whole band lies under the quietest case.
        lopsidedness: how much further one channel rose than their mean.
        lacks_a_channel: whether the baseline has one that could not be compared.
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
    lopsidedness: float
    lacks_a_channel: bool

    @property
    def band_rises(self) -> np.ndarray:
        """Those of the wide bands, beyond chance."""
        return self.now.wide - self.usual.wide - self.chance

    @property
    def rise(self) -> float:
        """That of the wide band that rose most, beyond chance."""
        return float(np.fmax.reduce(self.band_rises))


def compare(
    measurement: Measurement, machine: Machine, baseline: Baseline, deaf_hz: float = math.nan
) -> Comparison | None:
    """None if the two share no channel, band or unit. Whatever lies at `deaf_hz` is left out."""
    heard = baseline.heard & ~np.isnan(measurement.bands[0])
    heard &= ~((EDGES_HZ[:-1] < deaf_hz * _SPREAD) & (deaf_hz / _SPREAD < EDGES_HZ[1:]))
    rows = {at: row for at, row in baseline.rows_of(measurement).items() if at in baseline.channels}
    if not rows or not heard.any():
        return None
    scale, pole_pass_hz = measurement.scale, pole_pass_of(measurement, machine)
    lines = lines_of(measurement, machine, pole_pass_hz)
    kind = scale.physical and scale.physical.kind
    bands = bands_of(tuple(np.flatnonzero(heard).tolist()), kind)
    now = levels_of(measurement, [*rows.values()], scale, bands, lines)
    expected = baseline.expected(
        View(tuple(rows), scale, bands, machine, pole_pass_hz), lines, now, measurement.rpm
    )
    if expected is None:
        return None
    usual, symptoms = expected.ceiling, np.full(len(SYMPTOMS), np.nan)
    # Cases from an older model file have no kurtosis, and the check must not be skipped.
    usual = usual._replace(kurtosis=np.nan_to_num(usual.kurtosis, nan=_SOUND_KURTOSIS))

    usual = usual._replace(wide=np.maximum(usual.wide, _least_wide(bands, usual, kind)))
    hz, third_rises = CENTRES_HZ[bands.heard], now.thirds - usual.thirds
    for name, (low, high) in NOISE.items():
        inside = np.sort(
            third_rises[(low <= hz * 1.05) & (hz <= high * 1.05) & ~np.isnan(third_rises)]
        )
        if len(inside) >= _FEWEST_NOISE_THIRDS:
            symptoms[COLUMN[name]] = inside[(len(inside) - 1) // 2]
    if abs(measurement.rate / baseline.first.rate - 1) <= SAME_RATE:  # its bands follow the rate
        symptoms[COLUMN[KURTOSIS]] = np.fmax.reduce(now.kurtosis - usual.kurtosis)

    # A sensor's gain and a machine's load lift the lines and all of the noise alike.
    lifted = np.fmax(np.fmin.reduce(symptoms[[COLUMN[name] for name in NOISE]]), 0)
    lines = lines.without(deaf_hz)
    # A line that is small beside the whole vibration may treble and mean nothing.
    velocity = usual.wide[-1] + decibels(
        len(rows) * _LEAST_SHARE * typical_powers(lines) / integration(lines.hz, kind)
    )
    risen = line_rises(
        lines, [*rows.values()], usual.lines, np.maximum(usual.lines + lifted, velocity)
    )

    seconds = len(rows) / (1 / measurement.seconds + 1 / expected.seconds)
    chance = _chance(measurement, bands, now.thirds, seconds)
    is_high = bands.low_hz > HIGHEST_HARMONIC * measurement.rpm / 60
    symptoms[COLUMN[HIGH_BAND]] = np.fmax.reduce(
        (now.wide - usual.wide - chance)[is_high], initial=np.nan
    )
    changes, counts = now.thirds - expected.thirds, np.ones(len(hz), bool)
    if baseline.rebuilt_step_hz:
        counts = _is_resolved(hz, now.thirds, baseline.rebuilt_step_hz)
    shape, high_shape = (_shape(changes[:, at]) for at in (counts, counts & (hz > _NEIGHBOURS_HZ)))
    total = decibels(np.nansum(10 ** (np.vstack([now.thirds, expected.thirds]) / 10), axis=1))
    return Comparison(
        bands, risen, now, usual, np.fmax(symptoms, risen.symptoms), chance,
        expected.speed_gap, shape, high_shape, total[1:].min() - total[0],
        baseline.lopsidedness(measurement, rows), len(rows) < len(baseline.channels),
    )  # fmt: skip


def _shape(changes: np.ndarray) -> float:
    changes = changes[:, ~np.isnan(changes.sum(axis=0))]
    return float(changes.std(axis=1).min()) if changes.size else 0.0


def _chance(
    measurement: Measurement, bands: Bands, thirds: np.ndarray, seconds: float
) -> np.ndarray:
    """The power of noise in B Hz over T seconds scatters by 1 / √(BT) of itself. That of a tone
    does not, and in the velocity a few low tones are most of it."""
    low, high = EDGES_HZ[bands.heard], EDGES_HZ[bands.heard + 1]
    powers = np.nan_to_num(10 ** ((thirds - thirds.max()) / 10))[:, None] * bands.weights
    variances = (powers / powers.sum(axis=0)) ** 2 / (high - low)[:, None]
    power, floor = measurement.spectrum.between(low / _SPREAD, high * _SPREAD)
    noise = np.fmin(floor.sum(axis=0) / (power.sum(axis=0) + 1e-30), 1)
    variances[:, -1] *= noise * (2 - noise)
    return CHANCE_SPREADS * DB * np.sqrt(variances.sum(axis=0) / seconds)


def _least_wide(bands: Bands, usual: Levels, kind: int | None) -> np.ndarray:
    """A low band that is small beside the whole vibration may treble and mean nothing, as a line
    may: a neighbouring machine is enough. Higher up, where bearings ring, every band counts."""
    least = usual.wide[-1] + decibels(_LEAST_SHARE / integration(bands.high_hz, kind))
    return np.where(bands.high_hz <= _NEIGHBOURS_HZ, least, -np.inf)


def line_rises(lines: Lines, rows: list[int], usual: np.ndarray, least: np.ndarray) -> LineRises:
    """A group rises by the mean of its lines. Of two gears, the one that rose more counts."""
    now, floor = (decibels(one[rows].sum(axis=0)) for one in (lines.power, lines.floor))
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
    """The third octaves that show a shape against a rebuilt spectrum, whose tones are smeared over
    its low end and into the dips beside them."""
    padded = np.pad(thirds, 1, "edge")
    is_dip = thirds < np.maximum(padded[:-2], padded[2:]) - _DIP
    is_resolved = (hz >= min(_COARSE_CELLS * step_hz, np.median(hz))) & ~is_dip
    return is_resolved if is_resolved.any() else ~is_dip
