"""Turns the faults that explain a recording into findings, each with its part and wording."""

import math
import re

import numpy as np

from cfdiag.cases import Label, condition_key, parts_of
from cfdiag.diagnosis.examination import Examination
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.faults import Named
from cfdiag.finding import Finding
from cfdiag.signals import CENTRES_HZ, MM_PER_SECOND, Measurement
from cfdiag.symptoms import IMPACTS, NOISE, SYMPTOMS

_AXIAL_CHANNEL = re.compile(r"(?i)a|ax|axial\b.*")
_GENERIC_PARTS = "the shaft", "the bearing", "the belt"


def taught_findings(knowledge: Knowledge, label: Label, shown: list[Finding]) -> list[Finding]:
    """Return a finding for each part of a taught label, reusing any that symptoms have `shown`."""
    by_key = {condition_key(finding.condition): finding for finding in shown}
    parts = parts_of(label) if len(parts_of(label)) > 1 else [label]
    return [
        by_key.get(condition_key(part)) or _finding_for_label(knowledge, part) for part in parts
    ]


def finding_of(
    knowledge: Knowledge, named: Named, examined: Examination, measurement: Measurement
) -> Finding:
    main_symptom, table = SYMPTOMS[named.main], knowledge.signatures.table
    symptoms = (
        main_symptom,
        *(SYMPTOMS[at] for at in np.flatnonzero(named.symptoms) if at != named.main),
    )
    finding = _finding_for_label(knowledge, knowledge.label_of(named.condition))._replace(
        symptoms=symptoms
    )
    scale, rise = measurement.scale, float(examined.symptoms[named.main])
    unit_size = scale.physical.size if scale.physical else 1.0
    if main_symptom in IMPACTS.values():
        impacts = next(found for found in examined.impacts if IMPACTS[found.source] == main_symptom)
        comb = impacts.comb
        strength = math.exp(comb.depth) * unit_size * _rms(measurement, comb.low_hz, comb.high_hz)
        order = 60 * comb.hz / measurement.rpm
        return finding._replace(part=_specific_part(impacts.part), order=order, strength=strength)
    if main_symptom in NOISE or examined.lines is None:
        low, high = NOISE.get(main_symptom, (0, math.inf))
        return finding._replace(rise=rise, strength=unit_size * _rms(measurement, low, high))

    lines, rises = examined.lines.lines, np.nan_to_num(examined.lines.rises, nan=-np.inf)
    at = int(
        np.where([line.symptom == main_symptom for line in lines.lines], rises, -np.inf).argmax()
    )
    power = lines.power[:, at] * (scale.to(MM_PER_SECOND, lines.hz[at]) if scale.physical else 1)
    finding = finding._replace(
        part=_specific_part(lines.lines[at].part), rise=rise, strength=float(power.max()) ** 0.5
    )
    if not (fault := table.get(named.condition)) or not fault.if_axial:
        return finding
    axial = _finding_for_label(knowledge, knowledge.label_of(fault.if_axial))
    names = [
        name
        for name, alive in zip(measurement.channels or (), measurement.alive, strict=False)
        if alive
    ]
    if len(names) > 1 and _AXIAL_CHANNEL.fullmatch(names[int(power.argmax())]):
        return finding._replace(
            condition=axial.condition, wording=axial.wording, remedy=axial.remedy
        )
    return finding._replace(if_axial=(str(axial.condition), axial.wording, axial.remedy))


def _finding_for_label(knowledge: Knowledge, label: Label) -> Finding:
    """Return a finding with the fault table's wording, or with a user's label as written."""
    if fault := knowledge.signatures.table.get(condition_key(label)):
        return Finding(label, fault.wording, fault.remedy)
    return Finding(label, f"fault '{label}'", "repair it")


def _specific_part(part: str | None) -> str | None:
    return None if part in _GENERIC_PARTS else part


def _rms(measurement: Measurement, low_hz: float, high_hz: float) -> float:
    inside = (low_hz <= CENTRES_HZ) & (high_hz >= CENTRES_HZ)
    return float(np.nansum(measurement.bands[:, inside], axis=1).max()) ** 0.5
