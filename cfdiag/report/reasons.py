"""Why a reading got its call, in sentences that can be checked against its plots."""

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

_MOST_SYMPTOMS, _MOST_OTHERS, _MOST_LINES = 4, 2, 4


def deciding(reading: Reading, evidence: Evidence) -> list[Change]:
    """The changes that speak for its call: those of its faults' symptoms, each fault's main one
    first. Where no fault was named, it is all of them."""
    if reading.priority == OK:
        return []
    mains = [own[0] for own in evidence.symptoms if own]
    wanted = [*mains, *(name for own in evidence.symptoms for name in own)]
    own = [one for one in evidence.changes if one.symptom in wanted]
    if not (own or evidence.impacts):
        return list(evidence.changes)
    return sorted(own, key=lambda one: (one.symptom not in mains, -one.rise))


def reasons_of(reading: Reading, evidence: Evidence, channels: int) -> list[str]:
    decided = deciding(reading, evidence)
    others = [one for one in evidence.changes if one not in decided and reading.priority != OK]
    found = [_of_impacts(one, reading, channels) for one in evidence.impacts]
    found += _of_changes(decided, evidence)[:_MOST_SYMPTOMS]
    if reading.verdict == FAULT and not all(one.symptoms or one.order > 0 for one in reading.found):
        found.append(
            f"Of the conditions that the model knows, it is most like {reading.condition}."
        )
    found += [f"Also: {one[0].lower()}{one[1:]}" for one in _of_changes(others, evidence)][
        :_MOST_OTHERS
    ]
    if channels > 1 and any(one.hz > 0 for one in decided):
        found.append(f"A line's amplitude here is that of all {channels} channels together.")
    if reading.priority != OK and (reading.rise or 0) >= (1 if found else FITTED.watch_rise / 2):
        found.append(f"Its rise is {reading.rise:.0f} dB over this point's own baseline.")
    if reading.zone in ("C", "D"):
        found.append(f"Its RMS velocity is {velocity(reading.velocity, reading.zone)}.")
    if reading.verdict == NORMAL:
        found.append("Nothing has risen over its healthy baseline.")
    if reading.note:
        found.append(f"{sentence_case(without_folders(reading.note))}.")
    return found or ["No fault's symptom was found."]


def _of_impacts(impacts: Impacts, reading: Reading, channels: int) -> str:
    how = "Plain" if impacts.chance >= SURE_OF_FAULT else "Faint"
    what = IMPACTS[impacts.source] if impacts.source else "impacts"
    where = f"in the band from {impacts.low_hz:,.0f} to {impacts.high_hz:,.0f} Hz"
    where += f" of channel {impacts.channel}" * (channels > 1)
    pace = f"{hertz(impacts.hz)} Hz ({impacts.hz / reading.shaft_hz:.2f}×)"
    return f"{how} {what} at {pace}, {where}." + " The baseline had none." * impacts.is_new


def _of_changes(changes: Sequence[Change], evidence: Evidence) -> list[str]:
    """One sentence for each symptom, in the order given."""
    groups = defaultdict(list)
    for one in changes:
        groups[one.symptom, one.part].append(one)
    return [
        _of_lines(own, evidence) if own[0].hz > 0 else _of_band(own[0]) for own in groups.values()
    ]


def _of_band(change: Change) -> str:
    amounts = f"from {digits(change.before)} to {digits(change.after)} {change.unit or ''}"
    return f"{sentence_case(change.name)} rose {amounts.rstrip()}."


def _of_lines(lines: Sequence[Change], evidence: Evidence) -> str:
    first, told = lines[0], sorted(lines[:_MOST_LINES], key=lambda one: one.hz)
    what = symptom_name(first.symptom)
    for gear in (one for one in evidence.forcing if one.source == "mesh"):
        if first.symptom == "mesh sidebands" and gear.part == first.part:
            what += f" of {gear.part}, {hertz(gear.shaft_hz)} Hz apart around {hertz(gear.hz)} Hz"
    each = []
    for one in told:
        now, usual = f"{digits(one.after)} {one.unit or ''}".rstrip(), digits(one.before)
        amounts = f"rose from {usual} to {now}"
        if evidence.is_over_typical:
            amounts = f"is {now} (a sound machine has about {usual})"
        name = line_name(one.name.removeprefix("gear mesh ")) + " at " if len(lines) > 1 else ""
        each.append(f"{name or 'the line at '}{hertz(one.hz)} Hz {amounts}")
    more = f"; and {len(lines) - len(told)} more" * (len(lines) > len(told))
    return f"{what}: {'; '.join(each)}{more}."
