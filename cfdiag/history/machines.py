"""Combines the states of a machine's points into the machine's row of the status."""

import math
from collections import defaultdict
from collections.abc import Sequence

from cfdiag.history import wording
from cfdiag.history.database import LEVELS
from cfdiag.history.faults import Fault, condition_of, final_faults
from cfdiag.history.status import TIME_LEFT, PointState, Row, change_of
from cfdiag.history.wording import point_name


def machine_row(states: Sequence[PointState]) -> Row:
    """Combine the states of a machine's points, which must be sorted worst first."""
    rows = [state.row for state in states]
    if len(states) == 1:
        return rows[0]
    lead = _row_with_all_faults(states) if any(state.faults for state in states) else rows[0]
    others = [state for state in states if state.row["point"] != lead["point"]]
    notes, actions = [lead["note"]], [lead["action"]]
    for other in others:
        name = point_name(other.row["point"])
        if other.row["stale"]:
            notes.append(f"{name} is stale")
        if other.clock_note:
            notes.append(f"at {name}, {other.clock_note}")
        if other.has_jumped and other.row["action"] not in lead["action"]:
            actions.append(f"At {name}: {other.row['action']}")
        elif other.row["stale"] and not lead["stale"]:
            actions.append(f"At {name}: {other.no_data_action}")
    previous = max(state.previous_level for state in states)
    level = max(state.level for state in states)
    missed = [row["change"] == "missed" for row in rows]
    combined = lead | {
        "action": " ".join(actions),
        "stale": any(row["stale"] for row in rows),
        "stopped": all(row["stopped"] for row in rows),
        "change": change_of(previous, level, all(missed) or (any(missed) and previous == level)),
        "criticality": min(filter(None, (row["criticality"] for row in rows)), default=None),
    }
    soonest = min([combined, *(other.row for other in others)], key=_days_left)
    if combined["priority"] == "act":
        combined |= dict.fromkeys(TIME_LEFT)
    elif soonest is not combined:
        combined |= {name: soonest[name] for name in TIME_LEFT}
        notes.append(f"the time left is that of {point_name(soonest['point'])}")
    return combined | {"note": "; ".join(filter(None, notes))}


def _row_with_all_faults(states: Sequence[PointState]) -> Row:
    """Take the row of the point with the most urgent fault, and add the machine's other faults."""
    faults = final_faults(fault for state in states for fault in state.faults)
    worst, by_point = states[0].row, {state.row["point"]: state for state in states}
    # A point that is worse than every named fault has some other problem, and so comes first.
    if LEVELS[worst["priority"]] > faults[0].level:
        lead, sentences = worst, [(worst["summary"], worst["action"])]
    else:
        lead, sentences = by_point[faults[0].point].row, []
    groups = defaultdict(list)
    for fault in faults:
        groups[fault.point, fault.level].append(fault)
    for (point, _), group in groups.items():
        sentences.append(describe_faults(group, by_point[point], name_point=point != lead["point"]))
    summaries, actions = zip(*sentences, strict=True)
    notes = [lead["note"]]
    if lead["priority"] != worst["priority"]:
        notes.append(f"the priority is that of {point_name(worst['point'])}")
    return lead | {
        "priority": worst["priority"],
        "condition": condition_of(faults) if len(groups) > 1 else _label(faults, by_point),
        "part": next((fault.finding.part for fault in faults if fault.finding.part), None),
        "summary": summaries[0],
        "action": " ".join(actions),
        "note": "; ".join(filter(None, notes)),
    }


def _label(faults: Sequence[Fault], by_point: dict[str | None, PointState]) -> object:
    """Label the faults of one point as its row spells them, unless merging has changed them."""
    state = by_point[faults[0].point]
    is_same = {fault.key for fault in final_faults(state.faults)} == {fault.key for fault in faults}
    return state.row["condition"] if is_same else condition_of(faults)


def describe_faults(
    faults: Sequence[Fault], state: PointState, name_point: bool = False
) -> tuple[str, str]:
    """Write the summary and the action for some faults at one point."""
    row, level = state.row, faults[0].level
    place = point_name(row["point"]) if name_point else None
    summary, action = wording.describe_findings(
        [fault.finding for fault in faults], level, row, place
    )
    if state.advice and level == state.level:
        action = state.advice(summary)
    return summary, " ".join(filter(None, [action, state.no_data_action]))


def _days_left(row: Row) -> float:
    return math.inf if row["days_left_min"] is None else row["days_left_min"]
