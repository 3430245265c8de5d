"""Compares a recording with its baseline, to find what has risen and what is in doubt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cfdiag.cases import Case
from cfdiag.fitted import FITTED
from cfdiag.machine import Machine
from cfdiag.priors import DB, FEATURELESS_FALL, OTHER_DIRECTION_ALLOWANCE, SPEED_STEP
from cfdiag.signals import MM_PER_SECOND, Measurement
from cfdiag.symptoms import (
    COLUMN,
    IMPACTS,
    IS_IMPACT,
    KURTOSIS,
    LINES,
    SYMPTOMS,
    Baseline,
    Comparison,
    Impacts,
    LineRises,
    compare,
    fall_if_stopped,
    impact_chances,
    impacts_of,
)

AT_DEFECT_ORDER = np.array([source is not None for source in IMPACTS])
"""Selects, among the kinds of impact, those that repeat at a bearing's defect order."""

_LINE_COLUMNS = [COLUMN[name] for name in LINES]
_KURTOSIS_OF_NOISE = 2.0
_HALF_POWER_RMS = 0.5**0.5
_FAR_SPEED_LOG_RPM = 0.5  # the allowance for a change this large could hide a clear fault
_MIN_BANDWIDTH_SHARE = 0.75  # a recording with less of its baseline's band does not cover it
_ENOUGH_BANDWIDTH_HZ = 4000.0  # housings ring, and cavitation hisses, below this


class Reference(NamedTuple):
    """The baseline that a recording is compared with, and the cases that it was made from.

    `other_direction` is the baseline's direction, if that differs from the recording's.
    """

    baseline: Baseline
    cases: Sequence[Case]
    other_direction: str | None


@dataclass
class Examination:
    """What one recording shows, compared with its baseline if it has one.

    Attributes:
        symptoms: a value for each of `SYMPTOMS`, less the allowance for another speed or direction.
        kurtosis_db: how far the kurtosis is above that of noise. This needs no baseline.
        lines: the rises of the spectral lines, from which the line symptoms come.
        rise: dB above the baseline, for the wide band or group of lines that rose most.
        excess: the rise less the allowance for another speed or direction. It sets the priority.
        limits: the excess in dB at which the priority becomes `watch`, `plan` and `act`.
        concerns: other signs of change. Any of them raises the priority to `watch`.
        doubts: skipped checks and changes of shape. Any of them rules out the verdict `normal`.
        notes: remarks that affect neither the verdict nor the priority.
        may_be_hum: whether a line at mains frequency explains the rise or most of a high velocity.
        fall_to_rest: dB below the baseline if the machine was stopped, or else None.
    """

    impacts: list[Impacts]
    symptoms: np.ndarray
    kurtosis_db: float
    reference: Reference | None = None
    comparison: Comparison | None = None
    lines: LineRises | None = None
    rise: float = math.nan
    excess: float = math.nan
    concerns: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fall_to_rest: float | None = None
    may_be_hum: bool = False
    baseline_cases: int = 0
    limits: tuple[float, ...] = (math.inf,)

    @property
    def has_risen(self) -> bool:
        return self.excess >= self.limits[0]

    @property
    def what_rose(self) -> str:
        """The name of the band or line that sets `rise`."""
        assert self.comparison is not None
        bands, lines = self.comparison.bands, self.comparison.lines
        if self.rise > self.comparison.rise:
            symptom = SYMPTOMS[_LINE_COLUMNS[np.nanargmax(self.comparison.symptoms[_LINE_COLUMNS])]]
            rises = np.where(
                [line.symptom == symptom for line in lines.lines.lines], lines.rises, -1
            )
            return f"the line at {lines.lines.lines[np.nanargmax(rises)].name}"
        at = np.nanargmax(self.comparison.band_rises)
        return f"the band from {bands.low_hz[at]:,.0f} to {bands.high_hz[at]:,.0f} Hz"


def examine(measurement: Measurement, machine: Machine, reference: Reference | None) -> Examination:
    impacts = impacts_of(measurement, machine, reference.baseline.cases if reference else ())
    kurtosis_db = DB * math.log(
        max(measurement.kurtosis.mean(axis=0).max() / _KURTOSIS_OF_NOISE, 1)
    )
    result = Examination(impacts, np.full(len(SYMPTOMS), np.nan), kurtosis_db)
    result.symptoms[IS_IMPACT] = impact_chances(measurement, machine, impacts)
    if measurement.overall.zone in ("C", "D") and _is_mostly_mains(measurement):
        result.may_be_hum = True
        result.notes.append(f"its velocity may hold mains hum at {measurement.mains_hz:.0f} Hz")
    if reference is None:
        return result
    comparison = compare(measurement, machine, reference.baseline, measurement.mains_hz)
    if comparison is None:
        result.concerns.append(_why_not_comparable(measurement, reference.baseline))
        return result

    allowance = FITTED.allowance(comparison.speed_gap, len(reference.baseline.cases))
    allowance += OTHER_DIRECTION_ALLOWANCE * bool(reference.other_direction)
    result.reference, result.comparison, result.lines = reference, comparison, comparison.lines
    result.rise, result.baseline_cases = _rise(comparison), len(reference.baseline.cases)
    result.excess = result.rise - allowance
    result.limits = _alarm_limits(machine, result.baseline_cases)
    result.symptoms = np.where(IS_IMPACT, result.symptoms, comparison.symptoms - allowance)
    kurtosis = comparison.symptoms[COLUMN[KURTOSIS]]
    result.symptoms[COLUMN[KURTOSIS]] = kurtosis  # speed and direction do not change it

    if kurtosis >= FITTED.kurtosis_rise:
        result.concerns.append(f"its kurtosis is {kurtosis:.0f} dB above the healthy baseline")
    usual_surge = max(case.surge for case in reference.baseline.cases)
    if measurement.surge - usual_surge >= FITTED.watch_rise:
        result.concerns.append(
            f"part of the recording is {measurement.surge:.0f} dB louder than the rest"
        )
    if (louder := comparison.channel_excess) - allowance >= FITTED.plan_rise:
        result.concerns.append(f"one channel rose {louder:.0f} dB more than the channels' average")
    if not math.isnan(measurement.mains_hz) and not result.has_risen:
        with_hum = compare(measurement, machine, reference.baseline)
        if with_hum and _rise(with_hum) - allowance >= result.limits[0]:
            result.may_be_hum = True
            line = f"a line at {measurement.mains_hz:.0f} Hz rose"
            result.concerns.append(
                f"{line}, which may come from the shaft or be mains hum: check the cable"
            )
    if comparison.fall - allowance > FEATURELESS_FALL:
        result.concerns.append(f"it is {comparison.fall:.0f} dB below the healthy baseline")
    if not (measurement.confirmed or result.excess >= FITTED.watch_rise):
        result.fall_to_rest = fall_if_stopped(measurement, reference.baseline.cases)
    _add_doubts(result, comparison, measurement, reference)
    return result


def _alarm_limits(machine: Machine, baseline_cases: int) -> tuple[float, ...]:
    """Return the excess in dB for `watch`, `plan` and `act`.

    A limit that the plant has set applies as written, so the allowance for a small baseline is
    taken back out of it. The default limits move as far as needed to stay in order with it.
    """
    defaults = FITTED.watch_rise, FITTED.plan_rise, FITTED.act_rise
    if not any(machine.own_rises):
        return defaults
    stated = [rise and rise - FITTED.allowance(0, baseline_cases) for rise in machine.own_rises]
    levels = range(len(defaults))
    lowest = [max((db for db in stated[: at + 1] if db is not None), default=0) for at in levels]
    highest = [min((db for db in stated[at:] if db is not None), default=99) for at in levels]
    return tuple(np.clip(defaults, lowest, highest).tolist())


def _is_mostly_mains(measurement: Measurement) -> bool:
    hz, reach = np.array([measurement.mains_hz]), 2 * measurement.spectrum.step_hz
    if not hz[0] > 0:
        return False
    power = measurement.spectrum.between(hz - reach, hz + reach)[0].max()
    [velocity] = np.sqrt(power * measurement.scale.to(MM_PER_SECOND, hz) * np.ones(1))
    return bool(velocity > _HALF_POWER_RMS * measurement.overall.velocity)


def _rise(comparison: Comparison) -> float:
    lines = np.fmax.reduce(comparison.symptoms[_LINE_COLUMNS])
    return float(np.fmax(comparison.rise, lines - FITTED.line_allowance if lines > 0 else np.nan))


def _add_doubts(
    result: Examination, comparison: Comparison, measurement: Measurement, reference: Reference
) -> None:
    usual_shape = FITTED.usual_shape(comparison.speed_gap)
    if max(comparison.shape, comparison.high_shape) > usual_shape:
        equivalent_rise = FITTED.shape_weight * (comparison.high_shape - usual_shape)
        remarks = (
            result.concerns
            if result.excess + equivalent_rise >= result.limits[0]
            else result.doubts
        )
        remarks.append("its spectrum has changed shape since the baseline")
    if comparison.lacks_a_channel:
        result.doubts.append("a channel is missing, so a fault there would not be seen")
    if reference.other_direction:
        result.doubts.append(
            f"it was compared with the baseline of direction {reference.other_direction}"
        )
    top, baseline_rate = comparison.bands.high_hz.max(), reference.baseline.first.rate
    if min(measurement.rate, baseline_rate) < _MIN_BANDWIDTH_SHARE * max(
        measurement.rate, baseline_rate
    ):
        remark = (
            f"it was not compared with its baseline above {top:.0f} Hz, where a fault could hide"
        )
        (result.notes if top >= _ENOUGH_BANDWIDTH_HZ else result.doubts).append(remark)
    if comparison.speed_gap > _FAR_SPEED_LOG_RPM:
        result.doubts.append("its speed is so far from the baseline's that a fault could hide")
    elif comparison.speed_gap > 2 * SPEED_STEP:
        result.notes.append("its speed differs from the baseline's")
    if measurement.combs is None:
        result.notes.append(
            "faint bearing faults need rpm and ten shaft turns, so were not checked"
        )


def _why_not_comparable(measurement: Measurement, baseline: Baseline) -> str:
    scale, taught = measurement.scale, baseline.first.scale
    if scale.to(taught, np.ones(1)) is None:
        problem = f"its unit, {scale.unit}, cannot be compared with its baseline's, {taught.unit}"
        return f"{problem}: give the sensitivity, or reset the baseline"
    return "it shares no channel or band with its baseline"
