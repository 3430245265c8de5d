"""Decides a recording's verdict and condition, and words the notes that give the reasons."""

import math
from dataclasses import dataclass, field

import numpy as np

from cfdiag.cases import Label, bare_key
from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.examination import AT_DEFECT_ORDER, Examination
from cfdiag.diagnosis.findings import finding_of, taught_findings
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.points import point_key
from cfdiag.finding import UNEXPLAINED_CHANGE, Finding
from cfdiag.fitted import FITTED
from cfdiag.priors import CLOSE_MISFIT, FAINT_IMPACTS, SURE_OF_FAULT, SURE_OF_HEALTH
from cfdiag.signals import Measurement
from cfdiag.symptoms import IMPACTS, IS_IMPACT

VERDICTS = NORMAL, FAULT, UNKNOWN, BAD_DATA = "normal", "fault", "unknown", "bad data"
UNEXPLAINED = str(UNEXPLAINED_CHANGE.condition)
"""The condition of a recording that needs attention, although no fault explains it."""

_HEALTHY_WORDS = "normal", "healthy", "good", "ok", "baseline"


@dataclass
class Judgement:
    """The verdict on one recording, before it is given a priority.

    Attributes:
        needs_work: whether a taught fault or clear impacts call for work, however small the rise.
        is_suspect: whether the machine is worth watching, however small the rise.
    """

    verdict: str
    condition: Label
    confidence: float
    notes: list[str]
    findings: list[Finding] = field(default_factory=list)
    severity: float = math.nan
    needs_work: bool = False
    is_suspect: bool = False


def sounds_healthy(condition: str, healthy: str) -> bool:
    """Say whether a condition is not the healthy one but reads like it, as `good` does."""
    return condition != healthy and bare_key(condition) in {*_HEALTHY_WORDS, bare_key(healthy)}


def judge(
    knowledge: Knowledge, group: Assessment, row: int, measurement: Measurement, place: str
) -> Judgement:
    """Give a verdict: a matching taught fault first, then a fault's signature, then health."""
    examined, matched = group.examined[row], np.exp(group.scores.matched[row])
    sure = [fault for fault in group.named[row] if fault.confidence >= SURE_OF_FAULT]
    shown = [finding_of(knowledge, fault, examined, measurement) for fault in sure]
    best = int(matched.argmax())
    doubt = _reason_to_doubt_match(knowledge, group, row, best, place)
    is_fault = knowledge.conditions[best] != knowledge.healthy and matched[best] >= SURE_OF_FAULT
    if is_fault and not doubt and not _impacts_contradict(knowledge, group, row, best):
        judgement = _taught_fault(knowledge, group, row, best, shown)
    elif sure:
        judgement = Judgement(FAULT, knowledge.joined_label(shown), sure[0].confidence, [], shown)
        judgement.needs_work = any(finding.symptoms[0] in IMPACTS.values() for finding in shown)
        if group.match.by_layout:
            is_known = group.rows.baseline_place is not None
            where = "new on this machine" if is_known else "unfamiliar machine or fault"
            judgement.notes.append(f"{where}: diagnosed from its symptoms alone")
    else:
        judgement = _normal_or_unknown(knowledge, group, row, place, doubt)
    judgement.notes += [
        f"impacts repeat {finding.order:.2f} times a turn"
        for finding in judgement.findings
        if finding.symptoms[:1] == (IMPACTS[None],)
    ]
    if not knowledge.has_baseline(place) and (meant := knowledge.suggested_name(place)):
        judgement.notes.append(f"did you mean {meant}?")
    judgement.notes += examined.notes
    return judgement


def _impacts_contradict(knowledge: Knowledge, group: Assessment, row: int, best: int) -> bool:
    """Say whether clear impacts come from another bearing part than the taught fault's did.

    Every part of a bearing rings the same housing, so their fingerprints are alike.
    """
    centroid = group.match.keys[group.scores.centroid[row, best]]
    usual = knowledge.usual_impacts([centroid])[0, AT_DEFECT_ORDER]
    shown = group.examined[row].symptoms[IS_IMPACT][AT_DEFECT_ORDER]
    is_missing = (usual >= SURE_OF_FAULT) & (shown < FAINT_IMPACTS)
    return bool(is_missing.any() and ((shown >= SURE_OF_FAULT) & (usual < FAINT_IMPACTS)).any())


def _taught_fault(
    knowledge: Knowledge, group: Assessment, row: int, best: int, shown: list[Finding]
) -> Judgement:
    """Report a taught fault, plus any fault with a clear main symptom that its cases lacked."""
    label, centroid = knowledge.labels[best], group.match.keys[group.scores.centroid[row, best]]
    findings = taught_findings(knowledge, label, shown)
    point = knowledge.points[point_key(centroid.place, centroid.bearing)]
    absent = point.absent_symptoms(centroid.condition)
    clear = (finding for finding in shown if not finding.rise < FITTED.plan_rise)
    additional = [
        finding for finding in clear if finding.symptoms[0] in absent and finding not in findings
    ]
    condition = knowledge.joined_label([*findings, *additional]) if additional else label
    judgement = Judgement(
        FAULT, condition, math.exp(group.scores.matched[row, best]), [], findings + additional
    )
    judgement.needs_work = True
    if additional:
        judgement.notes.append("this combination of faults has not been confirmed before")
    else:
        judgement.severity = group.scores.severity[row]
    if group.match.noisy[row]:
        judgement.notes.append("it has more broadband noise than the confirmed cases of this fault")
    return judgement


def _normal_or_unknown(
    knowledge: Knowledge, group: Assessment, row: int, place: str, doubt: str | None
) -> Judgement:
    """Judge a recording with no certain fault.

    It is `normal` only if nothing rose over its baseline, no check was skipped, and no taught fault
    is plausible.
    """
    examined, chances = group.examined[row], np.exp(group.chances[row])
    healthy, matched = knowledge.index[knowledge.healthy], np.exp(group.scores.matched[row])
    matched[healthy] = 0
    concerns = _concerns(examined)
    if matched.sum() > 1 - SURE_OF_HEALTH:
        concerns.append(doubt or f"it could be {knowledge.labels[matched.argmax()]}")
    doubts = list(examined.doubts)
    if group.match.noisy[row]:
        doubts.append("it has broadband noise that the baseline lacks")
    elif (
        not doubts
        and _max_healthy_misfit(examined.baseline_cases) < group.match.misfit[row] < math.inf
    ):
        doubts.append("its vibration pattern differs from the baseline's")
    if examined.comparison is None and not place and group.match.by_layout:
        concerns.append("it names no machine, and resembles nothing that was taught")
    elif examined.comparison is None and not examined.concerns:
        doubts.append("it has no baseline")
    if not (concerns or doubts):
        return Judgement(NORMAL, knowledge.healthy_label, 1 - matched.sum(), [])
    is_guessed = group.named[row] or matched.max() > chances[healthy] or examined.comparison is None
    best = int(chances.argmax()) if is_guessed else healthy
    return Judgement(
        UNKNOWN, knowledge.labels[best], chances[best], concerns + doubts, is_suspect=bool(concerns)
    )


def _max_healthy_misfit(cases: int) -> float:
    """Return the misfit that a healthy recording may have, which is larger for a small baseline."""
    return CLOSE_MISFIT * (cases + 1) / (cases - 1) if cases > 1 else math.inf


def _concerns(examined: Examination) -> list[str]:
    concerns = list(examined.concerns)
    if examined.has_risen:
        concerns.insert(
            0, f"{examined.what_rose} is {examined.rise:.0f} dB above the healthy baseline"
        )
    if any(impacts.chance >= FAINT_IMPACTS for impacts in examined.impacts):
        concerns.append("it has faint impacts")
    return concerns


def _reason_to_doubt_match(
    knowledge: Knowledge, group: Assessment, row: int, best: int, place: str
) -> str | None:
    if sounds_healthy(knowledge.conditions[best], knowledge.healthy):
        return f"the model's healthy label is {knowledge.healthy_label!r}, not this"
    if group.examined[row].may_be_hum:
        return "it resembles a taught fault, but mains hum could be the cause"
    # With no baseline, the match may come from the machine's normal vibration, not its fault.
    point = knowledge.points.get(place)
    if (
        point
        and not point.healthy
        and (len(point.impact_rates) == 1 or group.match.novelty[row] > CLOSE_MISFIT)
    ):
        return (
            "it resembles a taught fault, but with no baseline, healthy running may look the same"
        )
    return None
