"""How urgent a finding is, and what to do about it, in a planner's words.

Priority follows the size of the rise, the kind of fault and the zone, and never the confidence.
"""

import math
from functools import lru_cache

from cfdiag.cases import condition_key, parts_of
from cfdiag.priors import ACT_RISE, FAINT_IMPACTS, PLAIN_IMPACTS, PLAN_RISE

PRIORITIES = OK, WATCH, PLAN, ACT = "ok", "watch", "plan", "act"
_BY_ZONE = {"C": 2, "D": 3}
_BEARING = "replace the bearing"
_FAULTS = {
    "outer": ("outer-race bearing defect", _BEARING),
    "inner": ("inner-race bearing defect", _BEARING),
    "ball": ("rolling-element bearing defect", _BEARING),
    "cage": ("bearing cage defect", _BEARING),
    "bearing": ("bearing defect", _BEARING),
    "imbalance": ("imbalance", "clean and balance the rotor"),
    "misalignment": ("misalignment", "align the shafts"),
    "looseness": ("looseness", "check the bolts, the base and the fits"),
    "gear": ("gear damage", "inspect the gears"),
    "electrical": ("electrical fault", "test the motor's windings and supply"),
}
_WHEN = {PLAN: "at the next stop", ACT: "now"}


def priority_of(
    verdict: str, rise: float, zone: str | None, impacts: float, is_new: bool, is_far: bool
) -> str:
    """`impacts` is their evidence from 0 to 1. `is_new` is for a fault that only its mark names,
    and for a machine that has no baseline. `is_far` is for a speed outside those taught, where a
    healthy machine may resonate, so that a rise alone is no reason for work."""
    level = _BY_ZONE.get(zone or "", 0)
    if verdict == "fault":
        faint = is_new and FAINT_IMPACTS < impacts < PLAIN_IMPACTS
        level = max(level, 1 if faint else 2)
    elif verdict == "unknown" and (impacts > FAINT_IMPACTS or not is_new):
        level = max(level, 1)
    if verdict == "fault" or (verdict == "unknown" and not is_far):
        level = max(level, 3 if rise >= ACT_RISE else 2 if rise >= PLAN_RISE else 0)
    return PRIORITIES[level]


def action_of(
    priority: str, verdict: str, condition: object, rise: float, velocity: float, zone: str | None
) -> str:
    if priority == OK:
        no_baseline = "Nothing found, but it has no baseline: record one while it runs well."
        return "No action." if verdict == "normal" else no_baseline
    finding, remedy = "an unexplained change", "inspect the machine"
    if verdict == "fault":
        finding, remedy = _in_words(condition)
    elif math.isnan(rise) or verdict == "normal":
        finding = "high vibration" if zone in _BY_ZONE else "possible early damage"
    facts = [f"{rise:.0f} dB over its baseline"] if rise >= 1 else []
    facts += [f"{velocity:.1f} mm/s in zone {zone}"] if zone in _BY_ZONE else []
    step = f"{remedy} {_WHEN[priority]}" if priority in _WHEN else "measure again sooner"
    return f"{', '.join([finding[0].upper() + finding[1:], *facts])}: {step}."


@lru_cache(maxsize=1024)
def _in_words(condition: object) -> tuple[str, str]:
    """A user's own label stands as it was written."""
    parts = [
        _FAULTS.get(condition_key(p), (f"fault '{p}'", "repair it")) for p in parts_of(condition)
    ]
    findings, remedies = (dict.fromkeys(words) for words in zip(*parts, strict=True))
    return " and ".join(findings), ", and ".join(remedies)
