"""From an assessment to a verdict and a note. `normal` has to pass every check."""

import math
from typing import Any

import numpy as np

from cfdiag.columns.defects import PARTS
from cfdiag.diagnosis.assessment import Assessment, Standing, assess, severity
from cfdiag.diagnosis.groups import Group, groups
from cfdiag.diagnosis.conditions import condition_key
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.rating import Rated

VERDICTS = NORMAL, FAULT, UNKNOWN, BAD_DATA = "normal", "fault", "unknown", "bad data"
SURE = 0.8  # the confidence that a fault needs
SURE_OF_HEALTH = 0.95
_DB = 20 / math.log(10)  # of a level's log amplitude
_LEVEL_DB = 6.0, 12.0  # the least and the most that a healthy level may stray
_NOISE_DB = 4.0  # more under noise, which adds to the level
_STOPPED_DB = 20.0
_HISS_SPREAD = 0.6  # of the log floor: no resonance stands out
_PEAK = 2.0  # of the close limit, for the worst window of a healthy recording
_STANDS_OUT = 6.0, 1.4  # spreads, and log power (6 dB), by which one column alone is news
_LEAST_BAND = 0.75
_PLAIN_EVIDENCE = 0.5
_PART_NAMES = dict(zip(PARTS, ("outer race", "inner race", "ball", "cage"), strict=True))

Table = dict[str, Any]


def probabilities(knowledge: Knowledge, rated: Rated) -> Table:
    """Each recording's `scores` and `pair` as in an `Assessment`, its `name` and any `problem`."""
    count = len(rated.counts)
    scores = np.full((count, len(knowledge.labels) + 1), np.nan)
    pair, problem = np.zeros((count, 2), int), _problems(rated)
    for group in groups(knowledge, rated):
        found = assess(knowledge, group)
        scores[group.positions], pair[group.positions] = found.scores, found.pair
        for row, cause in _stopped(knowledge, group, found).items():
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
        found = assess(knowledge, group)
        stopped = _stopped(knowledge, group, found)
        problems |= {int(group.positions[row]): cause for row, cause in stopped.items()}
        running = np.ones(len(group.positions), bool)
        running[list(stopped)] = False
        for name, values in judge(knowledge, group, found).items():
            table[name][group.positions[running]] = values[running]
    for position, cause in problems.items():
        table["note"][position] = cause
    for position, notes in rated.notes.items():
        table["note"][position] = "; ".join(filter(None, [table["note"][position], *notes]))
    return table


def judge(knowledge: Knowledge, group: Group, found: Assessment) -> Table:
    best = found.scores.argmax(axis=1)
    confidence = np.exp(found.scores.max(axis=1))
    condition = _objects([*knowledge.labels, None])[best]
    paired = best == len(knowledge.labels)
    for row in np.flatnonzero(paired):
        condition[row] = pair_label(knowledge, found.pair[row])
    healthy, matched = best == knowledge.healthy, found.standing <= Standing.MATCH
    remarks = _Remarks(len(best))

    untaught = ~matched & ~healthy & ~found.marked
    remarks.doubt(untaught, "unlike anything taught")
    remarks.doubt(healthy & (found.standing > Standing.CLOSE), "unlike the healthy baseline")
    unsure = confidence < np.where(healthy, SURE_OF_HEALTH, SURE)
    for row in np.flatnonzero(unsure & ~remarks.doubted):
        rival = np.argsort(-found.scores[row])[1]
        other = [*knowledge.labels, pair_label(knowledge, found.pair[row])][rival]
        remarks.doubt(row, f"it could also be {other}")
    if healthy.any():
        _check_health(knowledge, group, found, healthy, remarks)
    _name_likely_parts(knowledge, group, found, healthy, remarks, condition)
    remarks.add(paired, "these faults were taught only apart")
    _describe_standing(knowledge, group, found, remarks)
    if len(knowledge.labels) == 1:  # with no rival, how well it fits is all there is to go on
        confidence = 1 / (1 + found.misfit**8)
        confidence[condition != knowledge.labels[0]] = np.nan

    verdict = _objects([FAULT, NORMAL, UNKNOWN])[np.where(remarks.doubted, 2, healthy)]
    return {
        "verdict": verdict,
        "condition": condition,
        "confidence": confidence,
        "novelty": found.novelty,
        "severity": severity(knowledge, found),
        "note": remarks.text,
    }


def pair_label(knowledge: Knowledge, pair: np.ndarray) -> Any:
    """A pair as it was taught, if it was, or else in the order of the conditions."""
    label = "+".join(str(knowledge.labels[condition]) for condition in sorted(pair))
    return knowledge.spellings.get(condition_key(label), label)


class _Remarks:
    def __init__(self, count: int) -> None:
        self.text = np.full(count, "", object)
        self.doubted = np.zeros(count, bool)

    def add(self, rows: Any, remark: str) -> None:
        for row in np.flatnonzero(rows) if np.ndim(rows) else [rows]:
            self.text[row] = f"{self.text[row]}; {remark}" if self.text[row] else remark

    def doubt(self, rows: Any, remark: str) -> None:
        self.add(rows, remark)
        self.doubted[rows] = True


def _check_health(
    knowledge: Knowledge, group: Group, found: Assessment, healthy: np.ndarray, remarks: _Remarks
) -> None:
    """The shape of the spectrum is not enough: no check may fail, and none may be skipped."""
    layout, items = knowledge.layout, knowledge.items
    matched = healthy & (found.standing <= Standing.MATCH)
    remarks.doubt(
        matched & ~remarks.doubted & (found.peak > _PEAK), "part of it is unlike the rest"
    )
    levels = layout.levels
    louder = _DB * (group.means[:, levels] - group.view.expected[:, levels][found.item])
    spread = np.sqrt(items.scatter[:, levels] / np.maximum(items.freedom[:, levels], 1))
    allowed = np.clip(4 * _DB * spread, *_LEVEL_DB)[found.item]
    strays = abs(louder) > allowed + _NOISE_DB * (found.regime > 0)[:, None]
    for row in np.flatnonzero(matched & strays.any(axis=1)):
        change = louder[row, np.nanargmax(abs(louder[row]))]
        side = "above" if change > 0 else "below"
        remarks.doubt(row, f"the level is {abs(change):.0f} dB {side} the healthy baseline")

    rise = group.means - group.view.expected[found.item]
    stands_out = (rise * knowledge.per_spread > _STANDS_OUT[0]) & (rise > _STANDS_OUT[1])
    for row in np.flatnonzero(
        matched & ~remarks.doubted & stands_out.any(axis=1) & (found.regime == 0)
    ):
        column = layout.names()[np.where(stands_out[row], rise[row], 0).argmax()]
        remarks.doubt(row, f"{column} stands out from the healthy baseline")

    hoped = ~np.isnan(items.means[:, levels])[found.item]
    lacks_channel = (hoped & np.isnan(group.means[:, levels])).any(axis=1)
    remarks.doubt(matched & lacks_channel, "a fault could hide on the missing channel")
    heard = np.fmax.reduce(layout.hz[group.view.observed], initial=0)
    if heard < _LEAST_BAND * np.fmax.reduce(layout.hz[items.covered], initial=0):
        remarks.doubt(matched, f"a fault could hide above {heard:.0f} Hz, where it has no signal")


def _name_likely_parts(
    knowledge: Knowledge,
    group: Group,
    found: Assessment,
    healthy: np.ndarray,
    remarks: _Remarks,
    condition: np.ndarray,
) -> None:
    """Impacts at a defect order that the best item lacks point to a part, taught or not."""
    columns = knowledge.layout.defects
    if not columns.size or not (healthy | remarks.doubted).any():
        return
    usual = np.nan_to_num(group.view.expected[:, columns])[found.item]
    usual[found.standing > Standing.MATCH] = 0
    evidence = np.fmax.reduce(group.means[:, columns] - usual, axis=1)
    plain = (evidence > _PLAIN_EVIDENCE) & (healthy | remarks.doubted)[:, None]
    plain[:, -1] &= ~plain[:, :-1].any(axis=1)  # the cage modulates the other parts' impacts
    for row in np.flatnonzero(plain.any(axis=1)):
        parts = sorted(part for part, shown in zip(PARTS, plain[row], strict=True) if shown)
        remarks.doubt(row, f"impacts point to the {' and '.join(map(_PART_NAMES.get, parts))}")
        if healthy[row] and len(knowledge.labels) == 1:
            condition[row] = "+".join(parts)


def _describe_standing(
    knowledge: Knowledge, group: Group, found: Assessment, remarks: _Remarks
) -> None:
    remarks.add(found.regime > 0, "scored as a recording with added noise")
    if group.view.new_speed:
        remarks.add(np.ones(len(found.regime), bool), "its speed is outside those taught")
    if len(knowledge.labels) == 1:
        return
    cold = (found.standing > Standing.MATCH) & (found.regime == 0)
    if not cold.any():
        return
    known = group.on_known_machine
    remarks.add(cold & known & ~remarks.doubted, "new on this machine: named from its marks")
    if np.isnan(group.means[0, knowledge.layout.defects]).all():
        remark = (
            "if this is an unfamiliar machine, give its rpm, its bearing and ten turns of signal"
        )
    else:
        remark = "unfamiliar machine: scored from the columns that transfer"
    remarks.add(cold & ~known, remark)


def _stopped(knowledge: Knowledge, group: Group, found: Assessment) -> dict[int, str]:
    """Rows far quieter than their machine has ever been, and unlike it in shape as well."""
    stopped = {}
    for row in np.flatnonzero((found.standing > Standing.MATCH) & ~found.marked):
        items, levels = knowledge.items, knowledge.layout.levels
        own = items.machine_of == group.machines[row]
        if not group.on_known_machine[row]:
            # Another machine's sensor may just have less gain, unless it hears nothing but hiss.
            if not _is_hiss(knowledge, group.means[row]):
                continue
            own[:] = True
        quietest = np.fmin.reduce(items.means[:, levels][own])
        below = np.fmin.reduce(_DB * (quietest - group.means[row, levels]))
        if below > _STOPPED_DB:
            stopped[int(row)] = f"stopped machine: {below:.0f} dB below its quietest taught level"
    return stopped


def _is_hiss(knowledge: Knowledge, ratings: np.ndarray) -> bool:
    floor = ratings[knowledge.layout.span("floor")]
    floor = floor[~np.isnan(floor)]
    return bool(floor.size) and float(floor.std()) < _HISS_SPREAD


def _problems(rated: Rated) -> np.ndarray:
    problem = np.full(len(rated.counts), None, object)
    problem[list(rated.problems)] = list(rated.problems.values())
    return problem


def _objects(values: list[Any]) -> np.ndarray:
    return np.array(values, object)
