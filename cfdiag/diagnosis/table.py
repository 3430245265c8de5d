"""Builds the tables behind `diagnose` and `predict`, with a row for each recording."""

import math
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from cfdiag.cases import condition_key
from cfdiag.columns import Look, Problem, Purpose, Readings, Unreadable, with_inspection
from cfdiag.diagnosis.assessment import Assessment, assess
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.priorities import OK, PRIORITIES, WATCH, priority_of, summary_and_action_of
from cfdiag.diagnosis.verdicts import BAD_DATA, UNEXPLAINED, UNKNOWN, judge
from cfdiag.finding import findings_text
from cfdiag.limits import NEAR_DB
from cfdiag.priors import SURE_OF_FAULT
from cfdiag.recording import Recording

Table = dict[str, np.ndarray]

EXPLANATION = "explanation"  # a further column, where explanations are asked for

COLUMNS: dict[str, Any] = {
    "name": None, "verdict": BAD_DATA, "condition": None, "confidence": math.nan,
    "novelty": math.nan, "severity": math.nan, "note": "", "priority": None, "action": None,
    "rise": math.nan, "velocity": math.nan, "zone": None, "rpm": math.nan, "machine": None,
    "point": None, "time": None, "acceleration": math.nan, "peak": math.nan, "crest": math.nan,
    "direction": None, "part": None, "stopped": False,
}  # fmt: skip
"""The columns of `diagnose`, each with its value when nothing is known."""
_HISTORY_COLUMNS = {"summary": None, "findings": None, "nearly": None}

_STOPPED_ACTION = (
    "The machine was stopped, or its sensor has come off: measure it again when it runs."
)
_BAD_DATA_ACTION = "No valid data: check the sensor, its cable and the file, and measure again."
_UNCHECKED = "Nothing could be checked"
_UNCONFIRMED_SPEED = "its speed is not confirmed by the signal"


class _Place(NamedTuple):
    machine: str | None
    point: str | None
    time: datetime | None
    direction: str | None


class Diagnosed(NamedTuple):
    """The table of verdicts, the data behind it, and what `look` returned for each recording."""

    table: Table
    readings: Readings
    groups: list[Assessment]
    seen: list[Any]


def chances(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> Table:
    """Tabulate what `predict` needs.

    The columns are `name`, any `problem`, the log `chances` of each condition, and the confidence
    of each fault that the symptoms `named`.
    """
    readings = knowledge.read(map(knowledge.filled, recordings), Purpose.LABEL)
    logs = np.full((len(readings), len(knowledge.conditions)), np.nan)
    named, problem = np.zeros(logs.shape), problem_column(readings)
    for group in assess(knowledge, readings):
        logs[group.positions] = group.chances
        for row, found in group.problems.items():
            problem[group.positions[row]] = found.cause
        for row, faults in group.named.items():
            for fault in faults:
                if fault.confidence >= SURE_OF_FAULT:
                    named[group.positions[row], knowledge.index[fault.condition]] = fault.confidence
    return {
        "name": np.array(readings.names, object),
        "chances": logs,
        "named": named,
        "problem": problem,
    }


def problem_column(readings: Readings) -> np.ndarray:
    """Return why each recording is bad data, or None where it is valid."""
    causes = np.full(len(readings), None, object)
    for position, problem in readings.problems.items():
        causes[position] = problem.cause
    return causes


def diagnosis_table(
    knowledge: Knowledge,
    recordings: Iterable[Recording | Unreadable],
    explainer: Callable[[Knowledge, Diagnosed], Table] | None = None,
) -> Table:
    diagnosis = diagnosed(knowledge, recordings)
    return diagnosis.table | (explainer(knowledge, diagnosis) if explainer else {})


def diagnosed(
    knowledge: Knowledge,
    recordings: Iterable[Recording | Unreadable],
    look: Look | None = None,
    purpose: Purpose = Purpose.VERDICT,
) -> Diagnosed:
    """Diagnose recordings. `look` is called on each, after its missing facts are filled in."""
    places: list[_Place] = []
    seen: list[Any] = []
    recordings = with_inspection(map(knowledge.filled, recordings), _place_of, places)
    readings = knowledge.read(
        with_inspection(recordings, look, seen) if look else recordings, purpose
    )
    groups = list(assess(knowledge, readings))
    table = verdict_table(knowledge, readings, groups)
    for name in _Place._fields:
        table[name][:] = [getattr(place, name) for place in places]
    return Diagnosed(table, readings, groups, seen)


def verdict_table(
    knowledge: Knowledge, readings: Readings, groups: Iterable[Assessment] | None = None
) -> Table:
    """Tabulate every column of `diagnose` except where and when each recording was taken."""
    rows = {at: _bad_data_row(problem) for at, problem in readings.problems.items()}
    for group in assess(knowledge, readings) if groups is None else groups:
        for row, at in enumerate(group.positions.tolist()):
            problem = group.problems.get(row)
            rows[at] = (
                _bad_data_row(problem) if problem else _valid_row(knowledge, readings, group, row)
            )
    for at, cells in rows.items():
        home = readings.rated.get(readings.homes[at])
        notes = [*cells["note"], *(home.notes.get(at, ()) if home else ())]
        cells |= {"name": readings.names[at], "rpm": readings.rpm[at], "note": "; ".join(notes)}
    return {
        name: np.array([rows[at].get(name, blank) for at in range(len(readings))], _type_of(blank))
        for name, blank in (COLUMNS | _HISTORY_COLUMNS).items()
    }


def _valid_row(
    knowledge: Knowledge, readings: Readings, group: Assessment, row: int
) -> dict[str, Any]:
    at, examined = int(group.positions[row]), group.examined[row]
    measurement, overall = readings.measured[at], readings.measured[at].overall
    judgement = judge(knowledge, group, row, measurement, readings.places[at])
    priority = priority_of(judgement, examined.excess, examined.limits, overall.zone)
    near_priority = priority_of(
        judgement, examined.excess + NEAR_DB, examined.limits, overall.near_zone
    )
    if priority != OK and condition_key(judgement.condition) == knowledge.healthy:
        judgement.verdict, judgement.condition, judgement.confidence = (
            UNKNOWN,
            UNEXPLAINED,
            math.nan,
        )
    summary, action = summary_and_action_of(priority, judgement, examined.rise, overall)
    if priority == OK and examined.comparison is None and measurement.combs is None:
        priority, summary, judgement.condition = WATCH, _UNCHECKED, UNEXPLAINED
        action = f"{_UNCHECKED}: give its speed, and record ten turns or more."
    is_unconfirmed = measurement.rpm > 0 and not measurement.confirmed
    return overall._asdict() | {
        "verdict": judgement.verdict,
        "condition": judgement.condition,
        "confidence": judgement.confidence,
        "novelty": group.match.novelty[row],
        "severity": judgement.severity,
        "note": [
            *judgement.notes,
            *[_UNCONFIRMED_SPEED] * is_unconfirmed,
            *filter(None, [overall.remark]),
        ],
        "priority": priority,
        "action": action,
        "rise": examined.rise,
        "part": next((finding.part for finding in judgement.findings if finding.part), None),
        "summary": summary,
        "nearly": near_priority
        if PRIORITIES.index(near_priority) > PRIORITIES.index(priority)
        else None,
        "findings": findings_text(judgement.findings) if judgement.findings else None,
    }


def _bad_data_row(problem: Problem) -> dict[str, Any]:
    action = _STOPPED_ACTION if problem.is_stopped else _BAD_DATA_ACTION
    return {"note": [problem.cause], "action": action, "stopped": problem.is_stopped}


def _place_of(recording: Recording | Unreadable) -> _Place:
    return _Place(recording.machine, recording.point, recording.time, recording.direction)


def _type_of(blank: object) -> type:
    return type(blank) if isinstance(blank, bool | float) else object
