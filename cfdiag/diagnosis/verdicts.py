"""From rated recordings to a table of scores, or of verdicts with their notes."""

from typing import Any

import numpy as np

from cfdiag.columns.defects import PARTS
from cfdiag.diagnosis.assessment import Assessment, assess, severity
from cfdiag.diagnosis.checks import check_health, unusable
from cfdiag.diagnosis.groups import Group, Standing, groups
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.rating import Rated
from cfdiag.diagnosis.remarks import Remarks

VERDICTS = NORMAL, FAULT, UNKNOWN, BAD_DATA = "normal", "fault", "unknown", "bad data"
_SURE_OF_FAULT = 0.8
_SURE_OF_HEALTH = 0.95
_LEAST_BAND = 0.25  # of the model's, to name a fault that shows no mark
_SOUNDS_HEALTHY = {"normal", "healthy", "good", "ok", "baseline"}  # and so must not be a `fault`
_PLAIN_EVIDENCE = 0.5
_PART_NAMES = dict(zip(PARTS, ("outer race", "inner race", "ball", "cage"), strict=True))

Table = dict[str, np.ndarray]


def probabilities(knowledge: Knowledge, rated: Rated) -> Table:
    """Each recording's `scores` and `pair` as in an `Assessment`, its `name` and any `problem`."""
    count = len(rated.counts)
    scores = np.full((count, len(knowledge.labels) + 1), np.nan)
    pair, problem = np.zeros((count, 2), int), np.full(count, None, object)
    for position, cause in rated.problems.items():
        problem[position] = cause
    for group in groups(knowledge, rated):
        found = assess(group)
        scores[group.positions], pair[group.positions] = found.scores, found.pair
        for row, cause in unusable(group, found).items():
            problem[group.positions[row]] = cause
    return {"name": _objects(rated.names), "scores": scores, "pair": pair, "problem": problem}


def verdicts(knowledge: Knowledge, rated: Rated) -> Table:
    """The columns of `diagnose`."""
    count = len(rated.counts)
    table: Table = {
        "name": _objects(rated.names),
        "verdict": np.full(count, BAD_DATA, object),
        "condition": np.full(count, None, object),
        **{name: np.full(count, np.nan) for name in ("confidence", "novelty", "severity")},
        "note": np.full(count, "", object),
    }
    problems = dict(rated.problems)
    for group in groups(knowledge, rated):
        found = assess(group)
        causes = unusable(group, found)
        problems |= {int(group.positions[row]): cause for row, cause in causes.items()}
        sound = np.delete(np.arange(len(group.counts)), list(causes)) if causes else slice(None)
        for name, values in _judge(group, found).items():
            table[name][group.positions[sound]] = values[sound]
    for position, cause in problems.items():
        table["note"][position] = cause
    for position, notes in rated.notes.items():
        table["note"][position] = "; ".join(filter(None, [table["note"][position], *notes]))
    return table


def _judge(group: Group, found: Assessment) -> Table:
    knowledge = group.knowledge
    best, confidence = found.scores.argmax(axis=1), np.exp(found.scores.max(axis=1))
    condition = _objects([*knowledge.labels, None])[best]
    healthy, paired = best == knowledge.healthy, best == len(knowledge.labels)
    for row in np.flatnonzero(paired).tolist():
        condition[row] = knowledge.pair_label(found.pair[row])

    remarks = Remarks(len(best))
    unmarked = ~healthy & ~found.marked
    remarks.doubt(unmarked & (found.standing > Standing.MATCH), "unlike anything taught")
    if group.view.band_share < _LEAST_BAND:
        remarks.doubt(unmarked, f"it has signal only up to {group.view.top:.0f} Hz")
    if healthy.any():
        check_health(group, found, healthy, remarks)
    if len(knowledge.labels) > 1:
        unsure = confidence < np.where(healthy, _SURE_OF_HEALTH, _SURE_OF_FAULT)
        for row in np.flatnonzero(unsure & ~remarks.doubted).tolist():
            rivals = [*knowledge.labels, knowledge.pair_label(found.pair[row])]
            remarks.doubt(row, f"it could also be {rivals[np.argsort(-found.scores[row])[1]]}")
    for row, parts in _likely_parts(group, found, healthy | remarks.doubted, unmarked).items():
        remarks.doubt(row, f"impacts point to the {' and '.join(_PART_NAMES[p] for p in parts)}")
        if healthy[row] and len(knowledge.labels) == 1:
            condition[row], confidence[row] = "+".join(parts), np.nan
    for at, key in enumerate(knowledge.items.conditions):
        if key in _SOUNDS_HEALTHY and at != knowledge.healthy:
            remarks.doubt(
                best == at, f"the model's healthy label is {knowledge.healthy_label!r}, not this"
            )
    remarks.add(paired, "these faults were taught only apart")
    _describe_standing(group, found, remarks)
    return {
        "verdict": _objects([FAULT, NORMAL, UNKNOWN])[np.where(remarks.doubted, 2, healthy)],
        "condition": condition,
        "confidence": confidence,
        "novelty": found.novelty,
        "severity": severity(knowledge.items, found),
        "note": remarks.text,
    }


def _likely_parts(
    group: Group, found: Assessment, open_to_any: np.ndarray, unmarked: np.ndarray
) -> dict[int, list[str]]:
    """Impacts at a defect order that the best item lacks point to a part, taught or not."""
    columns = group.knowledge.layout.defects
    if np.isnan(group.means[0, columns]).all():
        return {}
    usual = group.view.expected[:, columns][found.item]
    usual[~open_to_any] += group.view.baselines[1][:, columns][found.item[~open_to_any]]
    usual[found.standing > Standing.MATCH] = 0
    # A fault that was taught without a speed or a bearing may well be the part that shows.
    usual[np.isnan(usual) & open_to_any[:, None, None]] = 0
    evidence = np.fmax.reduce(group.means[:, columns] - usual, axis=1)
    plain = (evidence > _PLAIN_EVIDENCE) & (open_to_any | unmarked)[:, None]
    plain[:, -1] &= ~plain[:, :-1].any(axis=1)  # the cage modulates the other parts' impacts
    return {
        row: sorted(part for part, shown in zip(PARTS, plain[row], strict=True) if shown)
        for row in np.flatnonzero(plain.any(axis=1)).tolist()
    }


def _describe_standing(group: Group, found: Assessment, remarks: Remarks) -> None:
    remarks.add(found.regime > 0, "scored as a recording with added noise")
    if group.view.new_speed:
        remarks.add(np.ones(len(found.regime), bool), "its speed is outside those taught")
    cold = (found.standing > Standing.MATCH) & (found.regime == 0)
    if len(group.knowledge.labels) == 1 or not cold.any():
        return
    known = group.on_known_machine
    remarks.add(cold & known & ~remarks.doubted, "new on this machine: named from its marks")
    if np.isnan(group.means[0, group.knowledge.layout.defects]).all():
        remark = "an unfamiliar machine needs its rpm, its bearing and ten turns of signal"
    else:
        remark = "unfamiliar machine: scored from the columns that transfer"
    remarks.add(cold & ~known, remark)


def _objects(values: list[Any]) -> np.ndarray:
    return np.array(values, object)
