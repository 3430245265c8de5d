"""The other two questions of a diagnosis: what explains it, and how sure is that?"""

import math
from dataclasses import dataclass, field

import numpy as np

from cfdiag.cases import Label, bare_key
from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.examination import Examination
from cfdiag.diagnosis.findings import finding_of, taught_findings
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.points import point_key
from cfdiag.finding import UNEXPLAINED_CHANGE, Finding
from cfdiag.fitted import FITTED
from cfdiag.priors import CLOSE, FAINT_IMPACTS, SURE_OF_FAULT, SURE_OF_HEALTH
from cfdiag.signals import Measurement
from cfdiag.symptoms import IMPACTS, IS_IMPACT

VERDICTS = NORMAL, FAULT, UNKNOWN, BAD_DATA = "normal", "fault", "unknown", "bad data"
UNEXPLAINED = str(UNEXPLAINED_CHANGE.condition)
"""The condition of a row that needs attention, where no fault is likelier than health."""

_OF_HEALTH = "normal", "healthy", "good", "ok", "baseline"


@dataclass
class Judgement:
    """What one recording is taken for.

    Attributes:
        is_certain_work: whether a confirmed case or plain impacts call for work, whatever the rise.
        is_suspect: whether it is worth watching, whatever the rise.
    """

    verdict: str
    condition: Label
    confidence: float
    notes: list[str]
    findings: list[Finding] = field(default_factory=list)
    severity: float = math.nan
    is_certain_work: bool = False
    is_suspect: bool = False


def sounds_healthy(condition: str, healthy: str) -> bool:
    """Whether a condition that is not the healthy one reads like it, and so must be no `fault`."""
    return condition != healthy and bare_key(condition) in {*_OF_HEALTH, bare_key(healthy)}


def judge(
    knowledge: Knowledge, group: Assessment, row: int, measurement: Measurement, place: str
) -> Judgement:
    """A taught fault that matches comes first, then the signatures, and then health."""
    examined, matched = group.examined[row], np.exp(group.scores.matched[row])
    sure = [one for one in group.named[row] if one.confidence >= SURE_OF_FAULT]
    shown = [finding_of(knowledge, one, examined, measurement) for one in sure]
    best = int(matched.argmax())
    doubt = _doubt_of_match(knowledge, group, row, best, place)
    is_fault = knowledge.conditions[best] != knowledge.healthy and matched[best] >= SURE_OF_FAULT
    if is_fault and not doubt and not _strikes_elsewhere(knowledge, group, row, best):
        found = _as_taught(knowledge, group, row, best, shown)
    elif sure:
        found = Judgement(FAULT, knowledge.joined_label(shown), sure[0].confidence, [], shown)
        found.is_certain_work = any(one.symptoms[0] in IMPACTS.values() for one in shown)
        if group.found.parts:
            where = "new on this machine" if group.rows.machine else "unfamiliar machine or fault"
            found.notes.append(f"{where}: named from its symptoms alone")
    else:
        found = _unnamed(knowledge, group, row, place, doubt)
    found.notes += [
        f"impacts repeat {one.order:.2f} times a turn"
        for one in found.findings
        if one.symptoms[:1] == (IMPACTS[None],)
    ]
    if not knowledge.has_baseline(place) and (meant := knowledge.meant_for(place)):
        found.notes.append(f"did you mean {meant}?")
    found.notes += examined.notes
    return found


def _strikes_elsewhere(knowledge: Knowledge, group: Assessment, row: int, best: int) -> bool:
    """Whether one part of a bearing plainly strikes, and not the part that the taught fault's did.
    All of them ring the same housing, so their fingerprints are alike."""
    usual = knowledge.usual_impacts(group.found.keys[group.scores.profile[row, best]])[:-1]
    shown = group.examined[row].symptoms[IS_IMPACT][:-1]
    is_missing = (usual >= SURE_OF_FAULT) & (shown < FAINT_IMPACTS)
    return bool(is_missing.any() and ((shown >= SURE_OF_FAULT) & (usual < FAINT_IMPACTS)).any())


def _as_taught(
    knowledge: Knowledge, group: Assessment, row: int, best: int, shown: list[Finding]
) -> Judgement:
    """A fault whose main symptom is plain, and which none of its cases had, is a second one."""
    label, profile = knowledge.labels[best], group.found.keys[group.scores.profile[row, best]]
    findings = taught_findings(knowledge, label, shown)
    lacked = knowledge.points[point_key(profile.machine, profile.bearing)].lacked(profile.condition)
    plain = (one for one in shown if not one.rise < FITTED.plan_rise)
    further = [one for one in plain if one.symptoms[0] in lacked and one not in findings]
    condition = knowledge.joined_label([*findings, *further]) if further else label
    found = Judgement(
        FAULT, condition, math.exp(group.scores.matched[row, best]), [], findings + further
    )
    found.is_certain_work = True
    if further:
        found.notes.append("these faults were not taught together")
    else:
        found.severity = group.scores.severity[row]
    if group.found.noisy[row]:
        found.notes.append("it matches only once broadband noise is allowed for")
    return found


def _unnamed(
    knowledge: Knowledge, group: Assessment, row: int, place: str, doubt: str | None
) -> Judgement:
    """`normal` needs a baseline that nothing rose over, no check skipped, and no rival."""
    examined, chances = group.examined[row], np.exp(group.chances[row])
    healthy, matched = knowledge.index[knowledge.healthy], np.exp(group.scores.matched[row])
    matched[healthy] = 0
    concerns = _concerns(examined)
    if matched.sum() > 1 - SURE_OF_HEALTH:
        concerns.append(doubt or f"it could be {knowledge.labels[matched.argmax()]}")
    doubts = list(examined.doubts)
    if group.found.noisy[row]:
        doubts.append("it has broadband noise that the baseline lacks")
    elif not doubts and _usual_misfit(examined.baseline_cases) < group.found.misfit[row] < math.inf:
        doubts.append("its fingerprint is unlike its baseline's")
    if examined.comparison is None and not place and group.found.parts:
        concerns.append("it names no machine, and is like nothing that was taught")
    elif examined.comparison is None and not examined.concerns:
        doubts.append("it has no baseline")
    if not (concerns or doubts):
        return Judgement(NORMAL, knowledge.healthy_label, 1 - matched.sum(), [])
    is_guessed = group.named[row] or matched.max() > chances[healthy] or examined.comparison is None
    best = int(chances.argmax()) if is_guessed else healthy
    return Judgement(
        UNKNOWN, knowledge.labels[best], chances[best], concerns + doubts, is_suspect=bool(concerns)
    )


def _usual_misfit(cases: int) -> float:
    """A new recording lies further from the mean of a few cases than they do themselves."""
    return CLOSE * (cases + 1) / (cases - 1) if cases > 1 else math.inf


def _concerns(examined: Examination) -> list[str]:
    concerns = list(examined.concerns)
    if examined.has_risen:
        concerns.insert(
            0, f"{examined.what_rose} is {examined.rise:.0f} dB above the healthy baseline"
        )
    if any(one.chance >= FAINT_IMPACTS for one in examined.impacts):
        concerns.append("it has faint impacts")
    return concerns


def _doubt_of_match(
    knowledge: Knowledge, group: Assessment, row: int, best: int, place: str
) -> str | None:
    if sounds_healthy(knowledge.conditions[best], knowledge.healthy):
        return f"the model's healthy label is {knowledge.healthy_label!r}, not this"
    if group.examined[row].may_be_hum:
        return "hum can make it look like a taught fault"
    # With no baseline, a match may be with the machine and not with its fault.
    point = knowledge.points.get(place)
    if (
        point
        and not point.healthy
        and (len(point.impacts) == 1 or group.found.novelty[row] > CLOSE)
    ):
        return "faults are all that was taught of it, so health may look alike"
    return None
