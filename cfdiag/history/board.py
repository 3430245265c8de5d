"""The status of points and machines, with what people have decided of their findings."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cfdiag.history.database import LEVELS
from cfdiag.history.decisions import described, worst_finding_first
from cfdiag.history.faults import condition_of, of_machine
from cfdiag.history.machines import in_words, machine_row
from cfdiag.history.status import TIME_LEFT, AsOf, Row, State, point_states, worst_first
from cfdiag.history.tracking import (
    ACTIVE,
    OPEN,
    REJECTED,
    Stored,
    settle,
    sightings,
    stored_findings,
)
from cfdiag.history.writing import key_of

_PLAN = LEVELS["plan"]
_OF_A_FAULT = "condition", "part", "summary", "since", "rate", *TIME_LEFT


class Board(NamedTuple):
    """Rows, each worst first, and by machine the states of its points before any decision."""

    points: list[Row]
    machines: list[Row]
    states: Mapping[str | None, Sequence[State]]


def board(
    db: sqlite3.Connection, as_of: AsOf, machine_keys: Collection[str] | None = None
) -> Board:
    settle(db, may_write=False)
    findings, states = defaultdict(list), defaultdict(list)
    for one in stored_findings(db, "ended IS NULL AND NOT is_over AND opened <= ?", as_of.until):
        findings[one["machine_key"]].append(one)
    for state in point_states(db, as_of, machine_keys):
        states[state.row["machine"]].append(state)
    points, machines = [], []
    for machine, own in states.items():
        known = findings[key_of(machine)]
        if any(one["state"] == REJECTED for one in known):
            own = sorted(_without_rejected(own, known), key=lambda one: worst_first(one.row))
        active = [one for one in known if one["state"] in ACTIVE]
        for state in own:
            here = [one for one in active if one["point"] == state.row["point"]]
            points.append(state.row | _decided(state.row, here, active))
        row = machine_row(own)
        machines.append(row | _decided(row, active, active) | _if_new(row, known))
    return Board(sorted(points, key=worst_first), sorted(machines, key=worst_first), states)


def findings_as_of(
    db: sqlite3.Connection, as_of: AsOf, states: Mapping[str | None, Sequence[State]]
) -> dict[str | None, list[Stored]]:
    """All those of these machines, worst first, each with its `notes`, `log` and `criticality`.

    The table holds them as they are now, so for an earlier time they are worked out again.
    """
    stored = defaultdict(list)
    for one in described(db, stored_findings(db, "opened <= ?", as_of.until)):
        stored[one["machine_key"]].append(one)
    later = "SELECT 1 FROM readings WHERE place = ? AND time > ?"
    found = {}
    for machine, own in states.items():
        places = (one.point.place for one in own if one.point)
        is_past = any(db.execute(later, (place, as_of.until)).fetchone() for place in places)
        now = stored[key_of(machine)]
        found[machine] = sorted(
            _as_they_were(now, own) if is_past else now, key=worst_finding_first
        )
    return found


def _as_they_were(findings: Sequence[Stored], states: Sequence[State]) -> list[Stored]:
    """Each was open at that time, as far as the readings can tell."""
    were, left = [], list(findings)
    for one, label in sightings(states).items():
        same = [f for f in left if f["key"] == one.key] or [
            f for f in left if f["point"] == one.point
        ]
        left = [f for f in left if f not in same[-1:]]
        row = next(state.row for state in states if state.row["point"] == one.point)
        blank: Stored = {"id": 0, "work_order": None, "notes": "", "log": []}
        then = {"state": OPEN, "condition": label, "opened": row["since"], "ended": None}
        were.append((same[-1] if same else blank) | one._asdict() | then)
        were[-1]["criticality"] = row["criticality"]
    return were


def _decided(row: Row, own: Sequence[Stored], of_its_machine: Sequence[Stored]) -> Row:
    """Work calls for an alarm until somebody has taken it up."""
    level = LEVELS.get(row["priority"], 0)
    is_taken_up = any(LEVELS[one["priority"]] >= level for one in of_its_machine)
    is_open = any(one["state"] == OPEN and LEVELS[one["priority"]] >= _PLAN for one in own)
    # After a repair for another finding, the point has no priority, and yet this one stands.
    calls = (is_open and (level >= _PLAN or not row["priority"])) or (
        level >= _PLAN and not is_taken_up
    )
    return {
        "findings": "+".join(str(one["id"]) for one in own) or None,
        "state": min((one["state"] for one in own), key=ACTIVE.index, default=None),
        "alarm": calls or (row["stale"] and not row["stopped"]),
    }


def _if_new(row: Row, findings: Sequence[Stored]) -> Row:
    """A further fault is news, even where the priority stays."""
    opened = [one["opened"] for one in findings]
    is_new = len(opened) > 1 and min(opened) < max(opened) == row["measured"]
    return {"change": row["change"] or "new"} if is_new else {}


def _without_rejected(states: Sequence[State], findings: Sequence[Stored]) -> list[State]:
    """A point that only hears a rejected finding is `ok`."""
    rejected = {one["key"]: one for one in findings if one["state"] == REJECTED}
    standing = [one for one in findings if one["state"] in ACTIVE]
    highest = max((LEVELS[one["priority"]] for one in standing), default=0)
    note = f"finding {'+'.join(str(one['id']) for one in rejected.values())} was rejected"
    changed = []
    for state in states:
        faults = [one for one in state.faults if of_machine([one])[0].key not in rejected]
        row = state.row | {"note": "; ".join(filter(None, [state.row["note"], note]))}
        if state.level and (state.level > highest or (state.faults and not faults)):
            row |= dict.fromkeys([*_OF_A_FAULT, "change"]) | {
                "priority": None if state.lack else "ok"
            }
            state = State(row | {"action": state.lack or "No action."}, [], visits=state.visits)
        elif len(faults) < len(state.faults):
            row["summary"], row["action"] = in_words(named := of_machine(faults), state, False)
            state = state._replace(row=row | {"condition": condition_of(named)}, faults=faults)
        changed.append(state)
    return changed
