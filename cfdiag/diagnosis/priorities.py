"""Decides how urgent a verdict is, and words the action for a maintenance planner."""

import math
from collections.abc import Sequence

from cfdiag.diagnosis.verdicts import FAULT, NORMAL, Judgement
from cfdiag.finding import UNEXPLAINED_CHANGE, in_words, summary_and_action
from cfdiag.fitted import FITTED
from cfdiag.signals import Overall

PRIORITIES = OK, WATCH, PLAN, ACT = "ok", "watch", "plan", "act"
_BY_ZONE = {"C": PLAN, "D": ACT}


def priority_of(
    judgement: Judgement, excess: float, limits: Sequence[float], zone: str | None
) -> str:
    """Return the most urgent of the priorities that the rise, the zone and the verdict call for.

    `excess` and `limits` are those of the `Examination`. With no baseline, `excess` is NaN.
    """
    by_rise = PRIORITIES[sum(excess >= limit for limit in limits)]
    if judgement.needs_work:
        by_verdict = PLAN
    elif judgement.is_suspect or judgement.verdict == FAULT:
        by_verdict = WATCH
    else:
        by_verdict = OK
    return max(by_rise, _BY_ZONE.get(zone or "", OK), by_verdict, key=PRIORITIES.index)


def summary_and_action_of(
    priority: str, judgement: Judgement, rise: float, overall: Overall
) -> tuple[str, str]:
    """Return a summary of what was found, and an action that adds what to do about it."""
    if priority == OK:
        if judgement.verdict == NORMAL:
            return "", "No action."
        if math.isnan(rise):
            return "", "Nothing found, but it has no baseline: record one while it runs well."
        return "", "Nothing rose, but it is unlike its baseline: no action."
    found, remedy = in_words(judgement.findings or [UNEXPLAINED_CHANGE])
    if not judgement.findings:
        if not rise >= FITTED.watch_rise and overall.zone in _BY_ZONE:
            found = "high vibration"
        elif math.isnan(rise):
            found = "possible early damage"
    return summary_and_action(found, remedy, priority, overall._asdict() | {"rise": rise})
