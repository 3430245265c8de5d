"""Combines the status of points and machines with people's decisions about their findings."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from cfdiag.history.database import LEVELS
from cfdiag.history.decisions import with_details, worst_finding_first
from cfdiag.history.faults import condition_of, final_faults
from cfdiag.history.machines import describe_faults, machine_row
from cfdiag.history.status import TIME_LEFT, AsOf, PointState, Row, point_states, worst_first
from cfdiag.history.tracking import (
    ACTIVE,
    OPEN,
    REJECTED,
    FindingRow,
    current_findings,
    settle,
    stored_findings,
)
from cfdiag.history.writing import key_of

_PLAN = LEVELS["plan"]
_FAULT_COLUMNS = "condition", "part", "summary", "since", "rate", *TIME_LEFT


class Board(NamedTuple):
    """The rows of `History.points` and of `History.status`, each worst first.

    `states` holds the state of each machine's points before any decision is applied.
    """

    points: list[Row]
    machines: list[Row]
    states: Mapping[str | None, Sequence[PointState]]


def status_board(
    db: sqlite3.Connection, as_of: AsOf, machine_keys: Collection[str] | None = None
) -> Board:
    settle(db, may_write=False)
    findings_by_machine, states_by_machine = defaultdict(list), defaultdict(list)
    unresolved = "ended IS NULL AND NOT is_over AND opened <= ?"
    for finding in stored_findings(db, unresolved, as_of.until):
        findings_by_machine[finding["machine_key"]].append(finding)
    for state in point_states(db, as_of, machine_keys):
        states_by_machine[state.row["machine"]].append(state)
    points, machines = [], []
    for machine, states in states_by_machine.items():
        findings = findings_by_machine[key_of(machine)]
        if any(finding["state"] == REJECTED for finding in findings):
            states = _without_rejected(states, findings)
            states.sort(key=lambda state: worst_first(state.row))
        active = [finding for finding in findings if finding["state"] in ACTIVE]
        for state in states:
            here = [finding for finding in active if finding["point"] == state.row["point"]]
            points.append(state.row | _finding_columns(state.row, here, active))
        row = machine_row(states)
        row = row | _finding_columns(row, active, active)
        if not row["change"] and _has_further_finding(row, findings):
            row["change"] = "new"
        machines.append(row)
    points.sort(key=worst_first)
    machines.sort(key=worst_first)
    return Board(points, machines, states_by_machine)


def findings_as_of(
    db: sqlite3.Connection,
    as_of: AsOf,
    states_by_machine: Mapping[str | None, Sequence[PointState]],
) -> dict[str | None, list[FindingRow]]:
    """List each machine's findings, worst first, with their `notes`, `log` and `criticality`.

    The table holds only the present findings, so those of an earlier time are worked out again.
    """
    stored = defaultdict(list)
    for finding in with_details(db, stored_findings(db, "opened <= ?", as_of.until)):
        stored[finding["machine_key"]].append(finding)
    later_reading = "SELECT 1 FROM readings WHERE place = ? AND time > ?"
    by_machine = {}
    for machine, states in states_by_machine.items():
        findings = stored[key_of(machine)]
        places = (state.point.place for state in states if state.point)
        if any(db.execute(later_reading, (place, as_of.until)).fetchone() for place in places):
            findings = _past_findings(findings, states)
        by_machine[machine] = sorted(findings, key=worst_finding_first)
    return by_machine


def _past_findings(stored: Sequence[FindingRow], states: Sequence[PointState]) -> list[FindingRow]:
    """Rebuild the findings that earlier `states` show. All of them count as open at that time."""
    past, unmatched = [], list(stored)
    for current, label in current_findings(states).items():
        matches = [finding for finding in unmatched if finding["key"] == current.key]
        matches = matches or [finding for finding in unmatched if finding["point"] == current.point]
        finding: FindingRow = {"id": 0, "work_order": None, "notes": "", "log": []}
        if matches:
            finding = matches[-1]
            unmatched.remove(finding)
        row = next(state.row for state in states if state.row["point"] == current.point)
        then = {"state": OPEN, "condition": label, "opened": row["since"], "ended": None}
        past.append(finding | current._asdict() | then | {"criticality": row["criticality"]})
    return past


def _finding_columns(
    row: Row, findings: Sequence[FindingRow], machine_findings: Sequence[FindingRow]
) -> Row:
    """List a row's active findings, and raise its alarm until somebody has taken up the work."""
    level = LEVELS.get(row["priority"], 0)
    has_open_work = any(
        finding["state"] == OPEN and LEVELS[finding["priority"]] >= _PLAN for finding in findings
    )
    if level >= _PLAN:
        is_covered = any(LEVELS[finding["priority"]] >= level for finding in machine_findings)
        needs_work = has_open_work or not is_covered
    else:
        # A repair for another finding leaves the point with no priority, but this one stays open.
        needs_work = has_open_work and not row["priority"]
    return {
        "findings": _joined_ids(findings) or None,
        "state": min((finding["state"] for finding in findings), key=ACTIVE.index, default=None),
        "alarm": needs_work or (row["stale"] and not row["stopped"]),
    }


def _joined_ids(findings: Iterable[FindingRow]) -> str:
    return "+".join(str(finding["id"]) for finding in findings)


def _has_further_finding(row: Row, findings: Sequence[FindingRow]) -> bool:
    """Whether the latest reading added a finding to a machine that already had one."""
    opened = [finding["opened"] for finding in findings]
    return len(opened) > 1 and min(opened) < max(opened) == row["measured"]


def _without_rejected(
    states: Sequence[PointState], findings: Sequence[FindingRow]
) -> list[PointState]:
    """Drop the rejected faults. A point that shows no other fault becomes `ok`."""
    rejected = {finding["key"]: finding for finding in findings if finding["state"] == REJECTED}
    active = [finding for finding in findings if finding["state"] in ACTIVE]
    highest = max((LEVELS[finding["priority"]] for finding in active), default=0)
    note = f"finding {_joined_ids(rejected.values())} was rejected"
    changed = []
    for state in states:
        faults = [fault for fault in state.faults if final_faults([fault])[0].key not in rejected]
        row = state.row | {"note": "; ".join(filter(None, [state.row["note"], note]))}
        if state.level and (state.level > highest or (state.faults and not faults)):
            row |= dict.fromkeys([*_FAULT_COLUMNS, "change"])
            row["priority"] = None if state.no_data_action else "ok"
            row["action"] = state.no_data_action or "No action."
            state = PointState(row, [], visits=state.visits)
        elif len(faults) < len(state.faults):
            remaining = final_faults(faults)
            row["summary"], row["action"] = describe_faults(remaining, state)
            state = state._replace(row=row | {"condition": condition_of(remaining)}, faults=faults)
        changed.append(state)
    return changed
