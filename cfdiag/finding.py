"""Records a fault, the part that has it and its evidence, and words that for a planner."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Finding(NamedTuple):
    """One fault in one recording.

    Attributes:
        condition: its label.
        part: in plain words, if the symptoms tell.
        rise: dB, of its main symptom. It is NaN for impacts, and where a taught case names it.
        order: the impacts in one turn of the shaft, for a bearing's defect.
        strength: the RMS of its main line or band, or else the depth of its impacts times the RMS
            of their band. It tells which of a machine's points lies nearest to the fault.
        symptoms: those that it accounts for, the main one first.
        wording, remedy: what a planner reads.
        if_axial: the wording and the remedy of what it is instead, where it is strongest along the
            shaft, after that fault's name.
    """

    condition: str | int | float | bool
    wording: str
    remedy: str
    part: str | None = None
    rise: float = math.nan
    order: float = math.nan
    strength: float = math.nan
    symptoms: tuple[str, ...] = ()
    if_axial: tuple[str, str, str] | None = None


UNEXPLAINED_CHANGE = Finding("unexplained", "an unexplained change", "inspect the machine")
_WHEN = {"plan": "at the next stop", "act": "now"}


def findings_text(findings: Iterable[Finding]) -> str:
    """As JSON, with null for NaN."""
    rows = [
        {k: None if v != v else v for k, v in finding._asdict().items()} for finding in findings
    ]
    return json.dumps(rows)


def findings_in(text: str | None) -> list[Finding]:
    rows = ({k: v for k, v in row.items() if v is not None} for row in json.loads(text or "[]"))
    fields: list[dict[str, Any]] = [
        {k: tuple(v) if isinstance(v, list) else v for k, v in row.items()} for row in rows
    ]
    return [Finding(**stored) for stored in fields]


def in_words(findings: Iterable[Finding]) -> tuple[str, str]:
    """What is wrong, and what to do about it."""
    findings = list(findings)
    wordings = dict.fromkeys(
        finding.wording + f" ({finding.part})" * bool(finding.part) for finding in findings
    )
    return " and ".join(wordings), ", and ".join(
        dict.fromkeys(finding.remedy for finding in findings)
    )


def summary_and_action(
    found: str, remedy: str, priority: str, values: Mapping[str, Any]
) -> tuple[str, str]:
    """What was found and how bad it is; and that with what to do. `values` has a reading's `rise`,
    `velocity` and `zone`."""
    facts = [found[0].upper() + found[1:]]
    if (values["rise"] or 0) >= 1:
        facts.append(f"{values['rise']:.0f} dB over its baseline")
    if values["zone"] in ("C", "D"):
        facts.append(f"{values['velocity']:.1f} mm/s in zone {values['zone']}")
    summary = ", ".join(facts)
    step = f"{remedy} {_WHEN[priority]}" if priority in _WHEN else "measure again sooner"
    return summary, f"{summary}: {step}."
