"""Matches a measurement's combs to the bearing parts that could produce them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.fitted import FITTED
from cfdiag.machine import BEARING_PARTS, Machine
from cfdiag.priors import SPEED_STEP, SURE_OF_FAULT
from cfdiag.signals import Comb, Measurement, order_tolerance
from cfdiag.symptoms.names import IMPACTS

_IMPACTING_PARTS = "outer", "inner", "ball"
_USUAL_SHARE = 1 / 3  # of a baseline's cases; a comb in fewer of them may be chance
_SAME_RATE_SHARE = 0.02  # how far slip moves one source's comb between recordings
_SAME_LOG_ODDS = 1.0  # how much one source's log odds vary between recordings


class Impacts(NamedTuple):
    """A comb that may come from a bearing defect.

    Attributes:
        source: a key of `IMPACTS`.
        part: the name of the bearing.
        chance: the probability that the comb is a defect's.
        novelty_weight: log(1 + the healthy cases at this speed) if they lacked the comb, or else 0.
    """

    source: str | None
    part: str | None
    comb: Comb
    chance: float
    novelty_weight: float


def impacts_of(
    measurement: Measurement, machine: Machine, healthy: Sequence[Measurement] = ()
) -> list[Impacts]:
    """Returns the likeliest comb for each bearing part, likeliest first.

    A comb is more likely to be a defect if the `healthy` measurements lack it. If they have it too,
    it is normal for the machine, unless it is clear and at a defect order: the bearing may have
    been bad already when the baseline was taken.
    """
    if not measurement.combs or not machine.may_have("rolling bearing"):
        return []
    rpm = measurement.rpm
    searched = [case for case in healthy if case.combs is not None]
    at_speed = [case for case in searched if abs(math.log(case.rpm / rpm)) < 2 * SPEED_STEP]
    by_source: dict[str | None, Impacts] = {}
    for comb in sorted(measurement.combs, key=lambda comb: -comb.log_odds):
        is_usual = any(_is_usual(comb, rpm, cases) for cases in (searched, at_speed))
        novelty_weight = 0.0 if is_usual else math.log1p(len(at_speed))
        chance = 1 / (1 + math.exp(-comb.log_odds - FITTED.new_comb_odds * novelty_weight))
        source, part = match_defect(comb, measurement, machine)
        if not is_usual or (source is not None and chance >= SURE_OF_FAULT):
            by_source.setdefault(source, Impacts(source, part, comb, chance, novelty_weight))
    # The cage modulates race and ball impacts, so a clear defect explains lines at other orders.
    defects = [impacts for source, impacts in by_source.items() if source in _IMPACTING_PARTS]
    if any(defect.chance >= SURE_OF_FAULT for defect in defects):
        return defects
    return list(by_source.values())


def impact_chances(
    measurement: Measurement, machine: Machine, impacts: Sequence[Impacts]
) -> np.ndarray:
    """Returns the symptoms of `IMPACTS`, with NaN for those that could not be searched for."""
    chances = dict.fromkeys(IMPACTS, np.nan)
    if measurement.combs is not None:
        known = {line.source for line in machine.forcing(measurement.rpm)} & {*BEARING_PARTS}
        chances |= dict.fromkeys([*known, None], 0.0)
        chances |= {impact.source: impact.chance for impact in impacts}
    return np.array(list(chances.values()))


def match_defect(
    comb: Comb, measurement: Measurement, machine: Machine
) -> tuple[str | None, str | None]:
    """Returns the source and the bearing of the nearest defect frequency within tolerance.

    The bearing at the measuring point is preferred to any other. If the speed is unconfirmed and
    two sources are within tolerance, the choice would be a guess, so neither is named.
    """
    # The tolerance is widened because fitting the higher harmonics moves a pitch a little.
    tolerance = 1.1 * order_tolerance(measurement.confirmed)
    defects = [line for line in machine.forcing(measurement.rpm) if line.source in BEARING_PARTS]
    cages = [defect.hz for defect in defects if defect.source == "cage"]
    if any(abs(other.hz / hz - 1) < tolerance for other in measurement.combs or () for hz in cages):
        # Cage modulation suggests a bad ball. If it hits one race far harder, it shows at 1 BSF.
        defects += [ball._replace(hz=ball.hz / 2) for ball in defects if ball.source == "ball"]
    near = [defect for defect in defects if abs(comb.hz / defect.hz - 1) < tolerance]
    near = [defect for defect in near if defect.is_local] or near
    if not near or (len({defect.source for defect in near}) > 1 and not measurement.confirmed):
        return None, None
    _, source, part = min((abs(comb.hz / line.hz - 1), line.source, line.part) for line in near)
    return source, part


def _is_usual(comb: Comb, rpm: float, healthy: Sequence[Measurement]) -> bool:
    return sum(_has_same_comb(case, comb, rpm) for case in healthy) > _USUAL_SHARE * len(healthy)


def _has_same_comb(case: Measurement, comb: Comb, rpm: float) -> bool:
    """A comb matches at the same order, or at the same Hz, as an electrical source would."""
    return any(
        comb.log_odds < old.log_odds + _SAME_LOG_ODDS
        and any(
            abs(comb.hz / hz - 1) < _SAME_RATE_SHARE for hz in (old.hz, old.hz * rpm / case.rpm)
        )
        for old in case.combs or ()
    )
