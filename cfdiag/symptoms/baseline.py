"""Predicts a point's healthy levels at any speed, from its baseline measurements."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cfdiag.columns import match_channels
from cfdiag.machine import Machine
from cfdiag.priors import DB, LINE_SPEED_LAW, ODD_CASE_MARGIN, SPEED_LAW, SPEED_LEVER, SPEED_STEP
from cfdiag.signals import KURTOSIS_BANDS, Measurement, Scale
from cfdiag.symptoms.levels import TWO_OCTAVE_BANDS, Bands, Levels, decibels, levels_of
from cfdiag.symptoms.lines import Lines, lines_of

_MOST_CACHED = 8
_MOST_SAME_HZ_CASES = 4
_LINE_DRIFT_DB = 3.0  # a smaller rise is not checked against fixed-frequency tones
_ANY_HZ = np.ones(1)


class View(NamedTuple):
    """The settings with which a recording was read. Its baseline is read with the same ones."""

    channels: tuple[int, ...]
    scale: Scale
    bands: Bands
    machine: Machine
    pole_pass_hz: float


class Expected(NamedTuple):
    """The levels that a baseline's cases would show at one speed.

    Attributes:
        ceiling: the highest value of each level. A single outlying case raises it only a little.
        thirds: (cases, third octaves), the levels of each case.
        speed_gap: the distance in log rpm to the nearest case, or 0 if a speed is not known.
        seconds: the total duration of the cases.
    """

    ceiling: Levels
    thirds: np.ndarray
    speed_gap: float
    seconds: float


class Baseline:
    """A point's healthy measurements in one direction and setting. One measurement is enough.

    Args:
        cases: each measurement, with its motor's supply frequency if that was stated.

    Attributes:
        heard: a mask of the third octaves that most cases cover.
        channels: the channels that are alive in any case, numbered as in the first case.
        rebuilt_step_hz: the coarsest step of any spectrum rebuilt from an older model file, or 0.
    """

    def __init__(self, cases: Mapping[Measurement, float | None]) -> None:
        self.cases, self._line_hz = list(cases), cases
        self.first = self.cases[0]
        self.heard = np.mean([~np.isnan(case.bands[0]) for case in cases], axis=0) >= 0.5
        self.channels = {channel for case in cases for channel in self.rows_of(case)}
        self.rebuilt_step_hz = max(
            (case.spectrum.step_hz for case in cases if case.is_rebuilt), default=0
        )
        self._log_speeds = np.log([case.rpm for case in cases])
        self._channel_levels = np.full((len(cases), len(self.first.alive)), np.nan)
        for totals, case in zip(self._channel_levels, cases, strict=True):
            rows = self.rows_of(case)
            totals[list(rows)] = _channel_levels(case)[list(rows.values())]
        self._cache: dict[tuple, tuple[np.ndarray, np.ndarray]] = {}

    def rows_of(self, measurement: Measurement) -> dict[int, int]:
        """Maps each baseline channel that is alive in a measurement to its row there."""
        count, alive = len(self.first.alive), measurement.alive
        picks, _ = match_channels(self.first.channels, count, measurement.channels, len(alive))
        pairs = enumerate(range(count) if picks is None else picks)
        return {channel: sum(alive[:at]) for channel, at in pairs if at >= 0 and alive[at]}

    def channel_excess(self, measurement: Measurement, rows: Mapping[int, int]) -> float:
        """Returns the dB by which one channel rose more than the mean of the channels.

        `rows` comes from `rows_of`, and the most similar case is the reference. The other levels
        are means over the channels, and would hide such a rise.
        """
        if len(rows) < 2:
            return 0.0
        rises = (
            _channel_levels(measurement)[list(rows.values())] - self._channel_levels[:, list(rows)]
        )
        return float(np.fmin.reduce(rises.max(axis=1) - rises.mean(axis=1)))

    def expected(self, view: View, lines: Lines, now: Levels, rpm: float) -> Expected | None:
        """Returns None if no case has the view's channels in a convertible unit."""
        key = view, len(lines.lines)
        if (cached := self._cache.get(key)) is None:
            if len(self._cache) >= _MOST_CACHED:
                self._cache.clear()
            cached = self._cache[key] = self._levels_and_slopes(view, lines)
        levels, slopes = cached
        if not (usable := ~np.isnan(levels).all(axis=1)).any():
            return None
        log_speed_ratio = np.nan_to_num(math.log(rpm) - self._log_speeds)
        gap = abs(log_speed_ratio[usable]).min()
        near = np.flatnonzero(usable & (abs(log_speed_ratio) <= 1.5 * gap + 2 * SPEED_STEP))
        predicted = levels[near] + log_speed_ratio[near, None] * slopes
        wide, thirds, kurtosis, at_lines = _level_slices(view.bands)
        # Resonances stay in their band, but lines move with the speed, so allow for both.
        sliding = predicted[:, wide][:, TWO_OCTAVE_BANDS]
        np.fmax(sliding, _shifted(sliding, 3 * log_speed_ratio[near] / math.log(2)), out=sliding)
        ceiling = _ceiling(predicted)
        if (now.lines > ceiling[at_lines] + _LINE_DRIFT_DB).any():
            # A line may have moved onto a resonance or a neighbour's tone, which stay at fixed Hz.
            for row in np.argsort(abs(log_speed_ratio[near]), kind="stable")[:_MOST_SAME_HZ_CASES]:
                same_hz = self._levels_at_same_hz(self.cases[int(near[row])], view, lines)
                predicted[row, at_lines] = np.maximum(predicted[row, at_lines], same_hz)
            ceiling = _ceiling(predicted)
        return Expected(
            Levels(ceiling[wide], ceiling[thirds], ceiling[kurtosis], ceiling[at_lines]),
            predicted[:, thirds],
            float(gap),
            sum(self.cases[at].seconds for at in near),
        )

    def _levels_at_same_hz(self, case: Measurement, view: View, lines: Lines) -> np.ndarray:
        power, _ = case.spectrum.between(lines.hz - lines.half_width, lines.hz + lines.half_width)
        rows = self.rows_of(case)
        gain = case.scale.to(view.scale, abs(lines.hz))
        return decibels(power[[rows[at] for at in view.channels]].sum(axis=0) * gain)

    def _levels_and_slopes(self, view: View, wanted: Lines) -> tuple[np.ndarray, np.ndarray]:
        """Returns (cases, levels), and the slope of each level against log rpm."""
        wide, _, kurtosis, at_lines = _level_slices(view.bands)
        levels = np.full((len(self.cases), at_lines.start + len(wanted.lines)), np.nan)
        for row, case in zip(levels, self.cases, strict=True):
            rows = self.rows_of(case)
            if rows.keys() >= {*view.channels} and case.scale.to(view.scale, _ANY_HZ) is not None:
                lines = lines_of(case, view.machine, view.pole_pass_hz, self._line_hz[case])
                channel_rows = [rows[channel] for channel in view.channels]
                read = levels_of(case, channel_rows, view.scale, view.bands, lines)
                by_key = dict(zip((line.key for line in lines.lines), read.lines, strict=True))
                line_levels = [by_key.get(line.key, np.nan) for line in wanted.lines]
                row[:] = np.concatenate([read.wide, read.thirds, read.kurtosis, line_levels])
        prior_slopes = np.full(levels.shape[1], DB * SPEED_LAW)
        prior_slopes[kurtosis], prior_slopes[at_lines] = 0, DB * LINE_SPEED_LAW
        starts_below_1x = view.bands.low_hz[TWO_OCTAVE_BANDS] < self.first.rpm / 60
        prior_slopes[wide][TWO_OCTAVE_BANDS][starts_below_1x] = DB * LINE_SPEED_LAW
        prior_slopes[at_lines][[line.symptom == "twice line" for line in wanted.lines]] = 0
        return levels, _ridge_slopes(levels, self._log_speeds, prior_slopes)


def _ridge_slopes(levels: np.ndarray, log_speeds: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Regresses each column of `levels` on log speed, with the slope shrunk towards its prior."""
    known = ~np.isnan(levels + log_speeds[:, None])
    counts = np.maximum(known.sum(axis=0), 1)
    speeds = np.where(known, log_speeds[:, None], 0)
    centred = known * (speeds - speeds.sum(axis=0) / counts)
    penalty = counts * SPEED_LEVER**2 / 2
    covariance = (centred * np.nan_to_num(levels)).sum(axis=0)
    return (covariance + penalty * prior) / ((centred**2).sum(axis=0) + penalty)


def _shifted(levels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Shifts each row to the right by its entry of `steps`, interpolating between columns."""
    at = (np.arange(levels.shape[1]) - steps[:, None]).clip(0, levels.shape[1] - 1)
    rows, below = np.arange(len(levels))[:, None], at.astype(int)
    lower, upper = levels[rows, below], levels[rows, np.ceil(at).astype(int)]
    return lower + (upper - lower) * (at - below)


def _channel_levels(measurement: Measurement) -> np.ndarray:
    return decibels(np.nansum(measurement.bands, axis=1))


def _ceiling(levels: np.ndarray) -> np.ndarray:
    """Returns each column's maximum, capped at a margin above its second highest value."""
    highest, *others = -np.sort(-levels, axis=0)[:2]
    return np.fmin(highest, others[0] + ODD_CASE_MARGIN / len(levels)) if others else highest


def _level_slices(bands: Bands) -> tuple[slice, slice, slice, slice]:
    """Returns where each field of `Levels` lies when the fields are joined into one row."""
    thirds, wide = bands.weights.shape
    kurtosis = slice(wide + thirds, wide + thirds + KURTOSIS_BANDS)
    return slice(0, wide), slice(wide, kurtosis.start), kurtosis, slice(kurtosis.stop, None)
