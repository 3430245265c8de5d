"""The first question of a diagnosis: has anything risen?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cfdiag.cases import Case
from cfdiag.fitted import FITTED
from cfdiag.machine import Machine
from cfdiag.priors import DB, FEATURELESS_FALL, OTHER_DIRECTION_ALLOWANCE, SPEED_STEP
from cfdiag.signals import MM_A_SECOND, Measurement
from cfdiag.symptoms import (
    COLUMN,
    IS_IMPACT,
    KURTOSIS,
    LINES,
    SYMPTOMS,
    Baseline,
    Comparison,
    Impacts,
    LineRises,
    compare,
    fall_from_all,
    impact_chances,
    impacts_of,
)

_OF_LINES = [COLUMN[name] for name in LINES]
_KURTOSIS_OF_NOISE = 2.0
_MOSTLY = 0.5**0.5  # of an RMS, which is half of its power
_FAR_SPEED = 0.5  # log rpm: what is allowed for so large a change would cover a plain fault
_LEAST_BAND = 0.75  # of a baseline's, for a recording to count as covering it
_ENOUGH_HZ = 4000.0  # housings ring, and cavitation hisses, below this


class Reference(NamedTuple):
    """The baseline that a recording is held to, the cases that it was made from, and its direction
    if that is another."""

    baseline: Baseline
    cases: Sequence[Case]
    other_direction: str | None


@dataclass
class Examination:
    """What one recording shows, against its baseline if it has one.

    Attributes:
        symptoms: those of `SYMPTOMS`, less what another speed or direction may add.
        knocking: dB, of its kurtosis over that of noise. It needs no baseline.
        lines: the rises that the line symptoms come from.
        rise: dB over the baseline, of the wide band or the group of lines that rose most.
        excess: the same, less what another speed or direction may add. It sets the priority.
        limits: of the excess, for `watch`, `plan` and `act`.
        concerns: other signs of a change, each of which is worth watching.
        doubts: checks that were skipped, and changes of shape. With any, it cannot be `normal`.
        notes: what else is worth saying.
        may_be_hum: whether all that rose, or most of a high velocity, is a line at the mains' Hz.
        fall_to_rest: how far it lies under its baseline, if the machine was at rest.
    """

    impacts: list[Impacts]
    symptoms: np.ndarray
    knocking: float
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
        """The band or the line that sets `rise`."""
        assert self.comparison is not None
        bands, lines = self.comparison.bands, self.comparison.lines
        if self.rise > self.comparison.rise:
            symptom = SYMPTOMS[_OF_LINES[np.nanargmax(self.comparison.symptoms[_OF_LINES])]]
            of_it = np.where(
                [line.symptom == symptom for line in lines.lines.lines], lines.rises, -1
            )
            return f"the line at {lines.lines.lines[np.nanargmax(of_it)].name}"
        at = np.nanargmax(self.comparison.band_rises)
        return f"the band from {bands.low_hz[at]:,.0f} to {bands.high_hz[at]:,.0f} Hz"


def examine(measurement: Measurement, machine: Machine, reference: Reference | None) -> Examination:
    impacts = impacts_of(measurement, machine, reference.baseline.cases if reference else ())
    knocking = DB * math.log(max(measurement.kurtosis.mean(axis=0).max() / _KURTOSIS_OF_NOISE, 1))
    found = Examination(impacts, np.full(len(SYMPTOMS), np.nan), knocking)
    found.symptoms[IS_IMPACT] = impact_chances(measurement, machine, impacts)
    if measurement.overall.zone in ("C", "D") and _is_mostly_mains(measurement):
        found.may_be_hum = True
        found.notes.append(f"its velocity may hold mains hum at {measurement.mains_hz:.0f} Hz")
    if reference is None:
        return found
    comparison = compare(measurement, machine, reference.baseline, measurement.mains_hz)
    if comparison is None:
        found.concerns.append(_why_not_comparable(measurement, reference.baseline))
        return found

    allowance = FITTED.allowance(comparison.speed_gap, len(reference.baseline.cases))
    allowance += OTHER_DIRECTION_ALLOWANCE * bool(reference.other_direction)
    found.reference, found.comparison, found.lines = reference, comparison, comparison.lines
    found.rise, found.baseline_cases = _rise(comparison), len(reference.baseline.cases)
    found.excess = found.rise - allowance
    found.limits = _limits(machine, found.baseline_cases)
    found.symptoms = np.where(IS_IMPACT, found.symptoms, comparison.symptoms - allowance)
    kurtosis = comparison.symptoms[COLUMN[KURTOSIS]]
    found.symptoms[COLUMN[KURTOSIS]] = kurtosis  # it follows neither speed nor direction

    if kurtosis >= FITTED.kurtosis_rise:
        found.concerns.append(f"its kurtosis is {kurtosis:.0f} dB above the healthy baseline")
    usual_surge = max(case.surge for case in reference.baseline.cases)
    if measurement.surge - usual_surge >= FITTED.watch_rise:
        found.concerns.append(f"part of it is {measurement.surge:.0f} dB louder than the rest")
    if (louder := comparison.lopsidedness) - allowance >= FITTED.plan_rise:
        found.concerns.append(f"one channel rose {louder:.0f} dB more than the mean of them")
    if not math.isnan(measurement.mains_hz) and not found.has_risen:
        with_hum = compare(measurement, machine, reference.baseline)
        if with_hum and _rise(with_hum) - allowance >= found.limits[0]:
            found.may_be_hum = True
            line = f"a line at {measurement.mains_hz:.0f} Hz rose"
            found.concerns.append(f"{line}, which may be the shaft's or mains hum: check the cable")
    if comparison.fall - allowance > FEATURELESS_FALL:
        found.concerns.append(f"it is {comparison.fall:.0f} dB below the healthy baseline")
    if not (measurement.confirmed or found.excess >= FITTED.watch_rise):
        found.fall_to_rest = fall_from_all(measurement, reference.baseline.cases)
    _note_doubts(found, comparison, measurement, reference)
    return found


def _limits(machine: Machine, cases: int) -> tuple[float, ...]:
    """A plant's own rise gets no allowance for few cases, and the fitted ones make way for it."""
    fitted, own = (FITTED.watch_rise, FITTED.plan_rise, FITTED.act_rise), machine.own_rises
    if not any(own):
        return fitted
    own = tuple(one and one - FITTED.allowance(0, cases) for one in own)
    lowest = [max((one for one in own[: at + 1] if one is not None), default=0) for at in range(3)]
    highest = [min((one for one in own[at:] if one is not None), default=99) for at in range(3)]
    return tuple(np.clip(fitted, lowest, highest).tolist())


def _is_mostly_mains(measurement: Measurement) -> bool:
    hz, reach = np.array([measurement.mains_hz]), 2 * measurement.spectrum.step_hz
    if not hz[0] > 0:
        return False
    power = measurement.spectrum.between(hz - reach, hz + reach)[0].max()
    [velocity] = np.sqrt(power * measurement.scale.to(MM_A_SECOND, hz) * np.ones(1))
    return bool(velocity > _MOSTLY * measurement.overall.velocity)


def _rise(comparison: Comparison) -> float:
    lines = np.fmax.reduce(comparison.symptoms[_OF_LINES])
    return float(np.fmax(comparison.rise, lines - FITTED.line_allowance if lines > 0 else np.nan))


def _note_doubts(
    found: Examination, comparison: Comparison, measurement: Measurement, reference: Reference
) -> None:
    usual_shape = FITTED.usual_shape(comparison.speed_gap)
    if max(comparison.shape, comparison.high_shape) > usual_shape:
        as_a_rise = FITTED.shape_weight * (comparison.high_shape - usual_shape)
        remarks = found.concerns if found.excess + as_a_rise >= found.limits[0] else found.doubts
        remarks.append("its spectrum has another shape than its baseline's")
    if comparison.lacks_a_channel:
        found.doubts.append("a fault could hide on the missing channel")
    if reference.other_direction:
        found.doubts.append(f"it is held to the baseline of direction {reference.other_direction}")
    top, taught = comparison.bands.high_hz.max(), reference.baseline.first.rate
    if min(measurement.rate, taught) < _LEAST_BAND * max(measurement.rate, taught):
        remark = f"a fault could hide above {top:.0f} Hz, where it was not compared"
        (found.notes if top >= _ENOUGH_HZ else found.doubts).append(remark)
    if comparison.speed_gap > _FAR_SPEED:
        found.doubts.append("its speed is outside those taught, so far that a fault could hide")
    elif comparison.speed_gap > 2 * SPEED_STEP:
        found.notes.append("its speed is outside those taught")
    if measurement.combs is None:
        found.notes.append("faint bearing faults need rpm and ten turns to show")


def _why_not_comparable(measurement: Measurement, baseline: Baseline) -> str:
    own, taught = measurement.scale, baseline.first.scale
    if own.to(taught, np.ones(1)) is None:
        remedy = "give the sensitivity, or reset the baseline"
        return (
            f"its unit, {own.unit}, cannot be compared with its baseline's, {taught.unit}: {remedy}"
        )
    return "it shares no channel or band with its baseline"
