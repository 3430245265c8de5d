"""Opens, updates and clears findings as new readings arrive.

Storing a reading marks its machine as *unsettled*, in the same transaction. `settle` then brings
that machine's findings up to date. The result is the same whichever program calls it, and whenever.
"""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from cfdiag.finding import UNEXPLAINED_CHANGE
from cfdiag.history.database import LEVELS, shadow_findings, storable, ticks
from cfdiag.history.faults import final_faults
from cfdiag.history.machines import describe_faults
from cfdiag.history.status import PRIORITIES, AsOf, PointState, point_states
from cfdiag.history.writing import key_of

OPEN, ACKNOWLEDGED, CONFIRMED = ACTIVE = "open", "acknowledged", "confirmed"
REJECTED, CLOSED, CLEARED = "rejected", "closed", "cleared"
UNEXPLAINED = str(UNEXPLAINED_CHANGE.condition)
_VAGUE_KEYS = UNEXPLAINED, "bearing"
_WORSE_DB = 6.0  # the vibration has doubled, which counts even at `act`
_VISITS_TO_PROVE_REPAIR = 2

FindingRow = dict[str, Any]
"""A row of the table `findings`."""


class CurrentFinding(NamedTuple):
    """A fault or change that a machine shows now, as columns of the table `findings`."""

    key: str
    point: str | None
    priority: str
    reading: int
    rise: float | None
    velocity: float | None
    summary: str | None
    action: str


def current_findings(states: Sequence[PointState]) -> dict[CurrentFinding, object]:
    """Map each of a machine's faults to its label, adding any worse change that has no name."""
    faults = final_faults(fault for state in states for fault in state.faults)
    by_point = {state.row["point"]: state for state in states}
    labels: dict[CurrentFinding, object] = {}
    worst = max(states, key=lambda state: state.level)
    if worst.level > max((fault.level for fault in faults), default=0):
        columns = {name: worst.row[name] for name in CurrentFinding._fields if name != "key"}
        labels[CurrentFinding(key=UNEXPLAINED, **columns)] = UNEXPLAINED
    for fault in faults:
        state, priority = by_point[fault.point], PRIORITIES[fault.level]
        values = state.row["rise"], state.row["velocity"], *describe_faults([fault], state)
        current = CurrentFinding(fault.key, fault.point, priority, fault.reading.id, *values)
        labels[current] = fault.finding.condition
    return labels


def stored_findings(db: sqlite3.Connection, where: str = "1", *values: Any) -> list[FindingRow]:
    rows = db.execute(f"SELECT * FROM findings WHERE {where} ORDER BY id", values)
    names = [column[0] for column in rows.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def update(db: sqlite3.Connection, finding: FindingRow, **changes: Any) -> None:
    finding |= changes
    assignments = ", ".join(f"{name} = ?" for name in changes)
    values = *map(storable, changes.values()), finding["id"]
    db.execute(f"UPDATE findings SET {assignments} WHERE id = ?", values)


def log(
    db: sqlite3.Connection,
    finding: FindingRow,
    change: str,
    by: str | None = None,
    note: str | None = None,
) -> None:
    """Add a line to a finding's log. `by` is None if new readings caused the change."""
    row = finding["id"], ticks(datetime.now(UTC)), by, change, note, finding["reading"]
    db.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", [*map(storable, row)])


def settle(db: sqlite3.Connection, may_write: bool = True) -> None:
    """Bring the findings up to date. A reader works on copies, and leaves the file to a writer."""
    keys = {key for (key,) in db.execute("SELECT machine_key FROM unsettled")}
    if not keys:
        return
    if not may_write:
        shadow_findings(db)
    by_machine = defaultdict(list)
    for state in point_states(db, AsOf(), keys):
        by_machine[key_of(state.row["machine"])].append(state)
    for key in sorted(keys):
        _settle_machine(db, key, by_machine[key])
    db.execute("DELETE FROM unsettled")


def _settle_machine(db: sqlite3.Connection, key: str, states: Sequence[PointState]) -> None:
    """Match what a machine shows now to its stored findings: first by name, and then loosely."""
    unmatched = stored_findings(db, "machine_key = ? AND NOT is_over", key)
    had_finding = any(old["ended"] is None and old["priority"] != "ok" for old in unmatched)
    by_point = {key_of(state.row["point"]): state for state in states}
    labels = current_findings(states) if states else {}

    def levels_due_to(current: CurrentFinding) -> dict[str, int]:
        """Return the level of every point except those of the machine's other findings."""
        taken = {key_of(other.point) for other in labels} - {key_of(current.point)}
        return {point: state.level for point, state in by_point.items() if point not in taken}

    newly_named = []
    for current in labels:
        if finding := _pop_match(unmatched, current, _is_same):
            measured = by_point[key_of(current.point)].row["measured"]
            if finding["state"] != CLOSED or measured >= (finding["ended"] or measured):
                _update_shown(db, finding, current, finding["condition"], levels_due_to(current))
        else:
            newly_named.append(current)
    for current in newly_named:
        if finding := _pop_match(unmatched, current, _may_be_renamed):
            _update_shown(db, finding, current, labels[current], levels_due_to(current))
            continue
        row = by_point[key_of(current.point)].row
        opened = row["measured"] if had_finding else row["since"]
        insert = "INSERT INTO findings (machine_key, machine, state, opened) VALUES (?, ?, ?, ?)"
        finding = {"id": db.execute(insert, (key, row["machine"], OPEN, opened)).lastrowid}
        update(db, finding, condition=labels[current], **current._asdict())
        log(db, finding, f"opened at {current.priority}")
    for finding in unmatched:
        _update_absent(db, finding, by_point.get(key_of(finding["point"])))


def _pop_match(
    findings: list[FindingRow],
    current: CurrentFinding,
    matches: Callable[[FindingRow, CurrentFinding], bool],
) -> FindingRow | None:
    for at, finding in enumerate(findings):
        if matches(finding, current):
            return findings.pop(at)
    return None


def _is_same(finding: FindingRow, current: CurrentFinding) -> bool:
    """Match by name. After a good repair, the same fault at another point is a new finding."""
    is_repaired = finding["state"] == CLOSED and finding["priority"] == "ok"
    has_same_name = current.key in (finding["key"], key_of(finding["condition"]))
    return has_same_name and (finding["point"] == current.point or not is_repaired)


def _may_be_renamed(finding: FindingRow, current: CurrentFinding) -> bool:
    """Match loosely, since a change gains a name as it grows, and may lose the name again."""
    if finding["state"] in (CLEARED, CLOSED) or finding["priority"] == "ok":
        return False
    return (
        finding["key"] in _VAGUE_KEYS
        or current.key in _VAGUE_KEYS
        or finding["point"] == current.point
    )


def _update_shown(
    db: sqlite3.Connection,
    finding: FindingRow,
    current: CurrentFinding,
    label: object,
    levels: dict[str, int],
) -> None:
    state, old_priority, changes = finding["state"], finding["priority"], []
    is_renamed = label != finding["condition"] and current.key != UNEXPLAINED and state != CONFIRMED
    if is_renamed:
        changes.append(f"named {label}, and no longer {finding['condition']}")
        update(db, finding, condition=label)
    has_ended = state in (CLOSED, CLEARED)
    if has_ended or (state != OPEN and (is_renamed or _is_worse(finding, current, levels))):
        changes.append(f"opened again at {current.priority}")
        update(db, finding, state=OPEN, ended=None)
    elif current.priority != old_priority:
        changes.append(f"went from {old_priority} to {current.priority}")
    update(db, finding, **current._asdict())
    for change in changes:
        log(db, finding, change)


def _is_worse(finding: FindingRow, current: CurrentFinding, levels: dict[str, int]) -> bool:
    """Whether a finding has worsened since somebody last decided on it.

    A further point at `plan` or `act` also counts, because this finding may hide a second fault
    there.
    """
    before = json.loads(finding["decided_points"])
    rise, velocity = finding["decided_rise"], finding["decided_velocity"]
    return (
        LEVELS[current.priority] > LEVELS[finding["decided_priority"]]
        or any(
            level > max(before.get(point, 0), LEVELS["watch"]) for point, level in levels.items()
        )
        or (rise is not None and (current.rise or 0) - rise >= _WORSE_DB)
        or bool(
            velocity
            and current.velocity
            and 20 * math.log10(current.velocity / velocity) >= _WORSE_DB
        )
    )


def _update_absent(db: sqlite3.Connection, finding: FindingRow, state: PointState | None) -> None:
    """Clear a finding that no longer shows. If somebody has taken it up, they must close it."""
    if state is None:
        update(db, finding, state=CLEARED, is_over=True)
        log(db, finding, "its readings were forgotten")
    elif not state.visits:  # nothing is known since a repair
        return
    elif finding["state"] == CLOSED:
        update(db, finding, priority="ok", is_over=state.visits >= _VISITS_TO_PROVE_REPAIR)
    elif finding["priority"] != "ok":
        values = {name: state.row[name] for name in ("rise", "velocity")}
        update(db, finding, priority="ok", action="It no longer shows: close it.", **values)
        if finding["state"] == OPEN:
            update(db, finding, state=CLEARED, ended=state.row["measured"], action="No action.")
        log(db, finding, "no longer shows")
