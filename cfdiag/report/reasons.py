"""Explains a reading's diagnosis in sentences that can be checked against its plots."""

from collections import defaultdict
from collections.abc import Sequence

from cfdiag.diagnosis import FAULT, NORMAL, OK
from cfdiag.fitted import FITTED
from cfdiag.history.evidence import Evidence, Impacts
from cfdiag.priors import SURE_OF_FAULT
from cfdiag.report.readings import Reading
from cfdiag.report.wording import (
    digits,
    hertz,
    line_name,
    sentence_case,
    symptom_name,
    velocity,
    without_folders,
)
from cfdiag.symptoms import IMPACTS, Change

_MAX_SYMPTOMS, _MAX_OTHERS, _MAX_LINES = 4, 2, 4


def supporting_changes(reading: Reading, evidence: Evidence) -> list[Change]:
    """Pick the changes that support the diagnosis, with each fault's main symptom first.

    If no change or impact belongs to a named fault, every change counts.
    """
    if reading.priority == OK:
        return []
    mains = [symptoms[0] for symptoms in evidence.symptoms if symptoms]
    wanted = [*mains, *(name for symptoms in evidence.symptoms for name in symptoms)]
    supporting = [change for change in evidence.changes if change.symptom in wanted]
    if not (supporting or evidence.impacts):
        return list(evidence.changes)
    return sorted(supporting, key=lambda change: (change.symptom not in mains, -change.rise))


def reasons_of(reading: Reading, evidence: Evidence, channels: int) -> list[str]:
    decided = supporting_changes(reading, evidence)
    others = [
        change for change in evidence.changes if change not in decided and reading.priority != OK
    ]
    reasons = [_describe_impacts(impacts, reading, channels) for impacts in evidence.impacts]
    reasons += _describe_changes(decided, evidence)[:_MAX_SYMPTOMS]
    if reading.verdict == FAULT and not all(
        finding.symptoms or finding.order > 0 for finding in reading.found
    ):
        reasons.append(
            f"Of the conditions that the model knows, it is most like {reading.condition}."
        )
    for sentence in _describe_changes(others, evidence)[:_MAX_OTHERS]:
        reasons.append(f"Also: {sentence[0].lower()}{sentence[1:]}")
    if channels > 1 and any(change.hz > 0 for change in decided):
        reasons.append(f"A line's amplitude here is that of all {channels} channels together.")
    if reading.priority != OK and (reading.rise or 0) >= (1 if reasons else FITTED.watch_rise / 2):
        reasons.append(f"Its rise is {reading.rise:.0f} dB over this point's own baseline.")
    if reading.zone in ("C", "D"):
        reasons.append(f"Its RMS velocity is {velocity(reading.velocity, reading.zone)}.")
    if reading.verdict == NORMAL:
        reasons.append("Nothing has risen over its healthy baseline.")
    if reading.note:
        reasons.append(f"{sentence_case(without_folders(reading.note))}.")
    return reasons or ["No fault's symptom was found."]


def _describe_impacts(impacts: Impacts, reading: Reading, channels: int) -> str:
    clarity = "Clear" if impacts.chance >= SURE_OF_FAULT else "Faint"
    what = IMPACTS[impacts.source] if impacts.source else "impacts"
    where = f"in the band from {impacts.low_hz:,.0f} to {impacts.high_hz:,.0f} Hz"
    where += f" of channel {impacts.channel}" * (channels > 1)
    frequency = f"{hertz(impacts.hz)} Hz ({impacts.hz / reading.shaft_hz:.2f}×)"
    return f"{clarity} {what} at {frequency}, {where}." + " The baseline had none." * impacts.is_new


def _describe_changes(changes: Sequence[Change], evidence: Evidence) -> list[str]:
    """Write one sentence for each symptom, in the order given."""
    groups = defaultdict(list)
    for change in changes:
        groups[change.symptom, change.part].append(change)
    return [
        _describe_lines(group, evidence) if group[0].hz > 0 else _describe_band(group[0])
        for group in groups.values()
    ]


def _describe_band(change: Change) -> str:
    amounts = f"from {digits(change.before)} to {digits(change.after)} {change.unit or ''}"
    return f"{sentence_case(change.name)} rose {amounts.rstrip()}."


def _describe_lines(lines: Sequence[Change], evidence: Evidence) -> str:
    first, listed = lines[0], sorted(lines[:_MAX_LINES], key=lambda line: line.hz)
    what = symptom_name(first.symptom)
    for gear in (forcing for forcing in evidence.forcing if forcing.source == "mesh"):
        if first.symptom == "mesh sidebands" and gear.part == first.part:
            what += f" of {gear.part}, {hertz(gear.shaft_hz)} Hz apart around {hertz(gear.hz)} Hz"
    clauses = []
    for line in listed:
        now, usual = f"{digits(line.after)} {line.unit or ''}".rstrip(), digits(line.before)
        amounts = f"rose from {usual} to {now}"
        if evidence.is_over_typical:
            amounts = f"is {now} (a typical healthy machine has about {usual})"
        name = line_name(line.name.removeprefix("gear mesh ")) + " at " if len(lines) > 1 else ""
        clauses.append(f"{name or 'the line at '}{hertz(line.hz)} Hz {amounts}")
    more = f"; and {len(lines) - len(listed)} more" * (len(lines) > len(listed))
    return f"{what}: {'; '.join(clauses)}{more}."
