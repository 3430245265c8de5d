"""From rated recordings to a table of chances, or of verdicts with their notes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cfdiag.columns import Readings, Unreadable
from cfdiag.diagnosis.assessment import Assessment, assess
from cfdiag.diagnosis.health import Readouts, check_health, rises
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.remarks import Remarks
from cfdiag.model import BUILT_IN
from cfdiag.priors import (
    CLOSE,
    FAINT_IMPACTS,
    PLAIN_IMPACTS,
    SPEED_STEP,
    SURE_OF_FAULT,
    SURE_OF_HEALTH,
)
from cfdiag.recording import Recording

VERDICTS = NORMAL, FAULT, UNKNOWN, BAD_DATA = "normal", "fault", "unknown", "bad data"
_SOUNDS_HEALTHY = {"normal", "healthy", "good", "ok", "baseline"}  # and so must not be a `fault`

Table = dict[str, np.ndarray]


def chances(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> Table:
    """Each recording's `chances` and `pair` as in `Scores`, its `name` and any `problem`."""
    readings = knowledge.read(map(knowledge.filled, recordings))
    logs = np.full((len(readings), len(knowledge.labels) + 1), np.nan)
    pair, problem = np.zeros((len(readings), 2), int), np.full(len(readings), None, object)
    for position, cause in readings.problems.items():
        problem[position] = cause
    for group in assess(knowledge, readings):
        logs[group.positions], pair[group.positions] = group.scores.chances, group.scores.pair
        for row, cause in group.problems.items():
            problem[group.positions[row]] = cause
    return {"name": _objects(readings.names), "chances": logs, "pair": pair, "problem": problem}


def verdict_table(knowledge: Knowledge, readings: Readings) -> Table:
    """The first columns of `diagnose`, and then what a priority is set from."""
    count = len(readings)
    table: Table = {
        "name": _objects(readings.names),
        "verdict": np.full(count, BAD_DATA, object),
        "condition": np.full(count, None, object),
        **{name: np.full(count, np.nan) for name in ("confidence", "novelty", "severity")},
        "note": np.full(count, "", object),
        "rise": np.full(count, np.nan),
        "impacts": np.zeros(count),
        "is_new": np.zeros(count, bool),
        "is_far": np.zeros(count, bool),
    }
    problems = dict(readings.problems)
    for group in assess(knowledge, readings):
        problems |= {int(group.positions[row]): cause for row, cause in group.problems.items()}
        sound = np.delete(np.arange(len(group.positions)), list(group.problems))
        for name, values in judge(knowledge, readings, group).items():
            table[name][group.positions[sound]] = values[sound]
    for position, cause in problems.items():
        table["note"][position] = cause
    for index, rated in readings.rated.items():
        for position, notes in rated.notes.items():
            if readings.homes[position] == index:
                table["note"][position] = "; ".join(filter(None, [table["note"][position], *notes]))
    return table


def judge(knowledge: Knowledge, readings: Readings, group: Assessment) -> Table:
    marks, scores, found = knowledge.marks, group.scores, group.found
    best, confidence = best_guesses(knowledge, group)
    each, paired, healthy = (
        np.arange(len(best)),
        best == len(marks.conditions),
        best == marks.healthy,
    )
    condition = _objects([*knowledge.labels, None])[best]
    for row in np.flatnonzero(paired).tolist():
        condition[row] = knowledge.pair_label(scores.pair[row])

    remarks, readouts = Remarks(len(best)), Readouts(readings, group)
    rise = rises(knowledge, readouts)
    impacts = scores.rises[:, ~marks.needs_baseline].max(axis=1, initial=0)
    if healthy.any():
        check_health(knowledge, readouts, healthy, remarks)
    remarks.doubt(healthy & (impacts > FAINT_IMPACTS), "it has faint impacts")
    # Whether a healthy guess is something never taught is for its baseline to say.
    vouched = healthy & ~remarks.doubted
    confidence[vouched] /= np.exp(scores.chances[vouched]).sum(axis=1)
    unsure = confidence < np.where(healthy, SURE_OF_HEALTH, SURE_OF_FAULT)
    for row in np.flatnonzero(unsure & ~remarks.doubted).tolist():
        remarks.doubt(row, _rival(knowledge, group, row, best[row]))
    for key in _SOUNDS_HEALTHY & marks.index.keys():
        if marks.index[key] != marks.healthy:
            remark = f"the model's healthy label is {knowledge.healthy_label!r}, not this"
            remarks.doubt(best == marks.index[key], remark)

    _doubt_unseen_health(knowledge, readings, group, ~healthy & (impacts <= FAINT_IMPACTS), remarks)

    named = ~healthy & ~remarks.doubted
    is_new = scores.familiar[each, scores.pair[:, 0]] < 0.5
    where = "new on this machine" if group.rows.machine else "unfamiliar machine or fault"
    if found.parts:
        remarks.add(named & is_new, f"{where}: named from its fault frequencies alone")
    for row, position in enumerate(group.positions.tolist() if readings.measured else ()):
        measured = readings.measured.get(position)
        if measured and measured.may_be_hum and named[row] and impacts[row] < PLAIN_IMPACTS:
            remarks.doubt(
                row, "its line at the mains' frequency is in step on all channels, as hum is"
            )
        if measured and condition[row] == "bearing" and measured.order > 0:
            remarks.add(row, f"impacts repeat {measured.order:.2f} times a turn")
    remarks.add(paired, "these faults were not taught together")
    remarks.add(found.noisy & ~healthy, "matched as a recording with added noise")
    is_far = found.beyond > 2 * SPEED_STEP
    remarks.add(is_far, "its speed is outside those taught")
    return {
        "verdict": _objects([FAULT, NORMAL, UNKNOWN])[np.where(remarks.doubted, 2, healthy)],
        "condition": condition,
        "confidence": confidence,
        "novelty": found.novelty,
        "severity": scores.severity,
        "note": remarks.text,
        "rise": rise,
        "impacts": impacts,
        "is_far": is_far,
        "is_new": np.where(named, is_new, np.isnan(rise) & ~found.familiar),
    }


def best_guesses(knowledge: Knowledge, group: Assessment) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest condition and its chance. Where labels of one bearing part share the
    chance, as three sizes of one defect do on another machine, that part is named instead."""
    kind, shares = knowledge.marks.kind, np.exp(group.scores.chances)
    best, confidence = shares.argmax(axis=1), shares.max(axis=1)
    for part in (
        {knowledge.marks.index[part] for part in BUILT_IN}
        if (confidence < SURE_OF_FAULT).any()
        else ()
    ):
        own = np.flatnonzero(kind == part)
        together = (shares[:, own] * (1 - group.scores.familiar[:, own])).sum(axis=1)
        coarser = (confidence < SURE_OF_FAULT) & (together >= SURE_OF_FAULT)
        best[coarser], confidence[coarser] = part, together[coarser]
    return best, confidence


def _doubt_unseen_health(
    knowledge: Knowledge, readings: Readings, group: Assessment, rows: np.ndarray, remarks: Remarks
) -> None:
    """With no baseline, a match may be with the machine and not with its fault. It must be close,
    and closer than to another fault of that machine."""
    places = [readings.places[at] for at in group.positions.tolist()]
    counts = {place: knowledge.faults_without_health(place) for place in set(places)}
    if any(counts.values()):
        faults, rows = np.array([counts[place] for place in places]), rows & group.found.familiar
        for unsure, taught in (
            (faults == 1, "one fault is"),
            ((faults > 1) & (group.found.novelty > CLOSE), "faults are"),
        ):
            remark = f"{taught} all that was taught of it, so health may look alike"
            remarks.doubt(rows & unsure, remark)


def _rival(knowledge: Knowledge, group: Assessment, row: int, best: int) -> str:
    shares = np.exp(group.scores.chances[row])
    untaught, shares[best] = 1 - shares.sum(), 0
    if untaught > shares.max() or group.scores.familiar[row, group.scores.pair[row, 0]] < 0.5:
        return "unlike anything taught"
    rivals = [*knowledge.labels, knowledge.pair_label(group.scores.pair[row])]
    return f"it could also be {rivals[shares.argmax()]}"


def _objects(values: list[Any]) -> np.ndarray:
    return np.array(values, object)
