"""Gives `History` its methods to list, acknowledge, reject, confirm and close findings."""

import getpass
import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.finding import findings_in
from cfdiag.history import repairs, tracking, waveforms
from cfdiag.history.database import DAY, LEVELS
from cfdiag.history.frames import frame_of
from cfdiag.history.status import NO_CRITICALITY, AsOf, point_states
from cfdiag.history.tracking import ACTIVE, FindingRow, settle, stored_findings
from cfdiag.labels import label_key
from cfdiag.recording import Recording

_FINDING_COLUMNS = (
    "id", "machine", "point", "condition", "priority", "state", "opened", "ended", "work_order",
    "notes", "summary", "action", "rise", "velocity", "reading", "criticality",
)  # fmt: skip
_LOG_COLUMNS = "id", "time", "by", "change", "note", "reading"
_RECORDINGS_TAUGHT_HEALTHY = 2  # one recording alone does not widen a baseline


class Decisions:
    """The methods of `History` that deal with findings. docs/findings.md describes their states.

    Every change takes a `note`, a `work_order` number, and who it is `by`, which defaults to the
    user's login name.
    """

    path: Path

    def transaction(self, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        raise NotImplementedError

    def findings(self, *, all: bool = False) -> pd.DataFrame:
        """List the open, acknowledged and confirmed findings, or `all` of them, worst first."""
        with self._settled() as db:
            chosen = [
                finding for finding in stored_findings(db) if all or finding["state"] in ACTIVE
            ]
            chosen = sorted(with_details(db, chosen), key=worst_finding_first)
            columns = {name: [finding[name] for finding in chosen] for name in _FINDING_COLUMNS}
            return frame_of(columns).astype({"id": int, "reading": int})

    def log(self, id: int | None = None) -> pd.DataFrame:
        """List who changed what and when (in UTC), for one finding or for all.

        `by` is missing where new readings caused the change.
        """
        with self._settled() as db:
            number = None if id is None else self._finding(db, id)["id"]
            query = "SELECT * FROM log WHERE finding = ifnull(?, finding) ORDER BY rowid"
            rows = db.execute(query, (number,)).fetchall()
            columns = {name: [row[at] for row in rows] for at, name in enumerate(_LOG_COLUMNS)}
            return frame_of(columns).astype({"id": int})

    def acknowledge(self, id: int, **about: str | None) -> None:
        """Keep a finding on the list, but silence its alarm until it worsens."""
        with self._changing_finding(id, *ACTIVE, tracking.REJECTED) as (db, finding):
            state = tracking.CONFIRMED if finding["state"] == tracking.CONFIRMED else None
            record_decision(db, finding, state or tracking.ACKNOWLEDGED, "acknowledged", **about)

    def reject(self, id: int, *, model: Any = None, **about: str | None) -> None:
        """Drop a finding until it worsens. A `model` learns its latest readings as healthy."""
        if model is not None:
            recordings, others = self._recordings_to_teach(id, _RECORDINGS_TAUGHT_HEALTHY)
            if others:
                raise InputError(
                    f"the reading of finding {id} also shows {' and '.join(others)}, so it cannot "
                    "be taught as health; reject it with no model"
                )
            model.partial_fit(recordings, [model.healthy] * len(recordings))
        with self._changing_finding(id, *ACTIVE, tracking.REJECTED) as (db, finding):
            change = "rejected" + ", and taught as health" * (model is not None)
            record_decision(db, finding, tracking.REJECTED, change, **about)

    def confirm(
        self, id: int, label: Any = None, *, model: Any = None, **about: str | None
    ) -> None:
        """Confirm that a finding is real, and correct its name if a `label` is given.

        A `model` is taught the finding's stored recording. Save the model afterwards.
        """
        with self._settled() as db:
            label = self._finding(db, id)["condition"] if label is None else label
        if label_key(label) in ("", tracking.UNEXPLAINED):
            raise InputError(f"finding {id} has no name; give the label of what was found")
        if label_key(label) == label_key(getattr(model, "healthy", "normal")):
            raise InputError(f"{label!r} is no fault; reject finding {id} instead")
        if model is not None:
            recordings, others = self._recordings_to_teach(id, 1)
            parts = dict.fromkeys([*str(label).split("+"), *others])
            model.partial_fit(recordings, ["+".join(parts) if others else label])
        with self._changing_finding(id) as (db, finding):
            tracking.update(db, finding, condition=label)
            # What was wrong is often known only after the repair.
            has_ended = finding["state"] in (tracking.CLOSED, tracking.CLEARED)
            change = f"confirmed as {label}" + ", and taught" * (model is not None)
            state = finding["state"] if has_ended else tracking.CONFIRMED
            record_decision(db, finding, state, change, **about)

    def close(
        self,
        id: int,
        *,
        time: datetime | str | None = None,
        model: Any = None,
        baseline: Any = None,
        **about: str | None,
    ) -> None:
        """Record a repair or greasing, at `time` or else just after the newest reading.

        The trend starts again, and the finding reopens if later readings still show the fault. With
        a `model`, the recordings in `baseline` replace the machine's baseline.
        """
        when, states = repairs.time_of_repair(time), (*ACTIVE, tracking.REJECTED, tracking.CLEARED)
        if (model is None) != (baseline is None):
            raise InputError(
                "to renew a baseline, give both the model and the baseline's recordings"
            )
        if model is not None:
            with self._settled() as db:
                machine = self._finding(db, id, *states)["machine"]
            model.reset_baseline(machine, baseline)
        with self._changing_finding(id, *states) as (db, finding):
            key = finding["machine_key"]
            when = repairs.time_after_newest(db, key) if when is None else when
            when = repairs.after_that_days_alarms(db, key, when) if when % DAY == 0 else when
            for point in _points_repaired(db, finding):
                repairs.store_repair(db, key, when, point)
            tracking.update(db, finding, ended=when)
            change = "closed" + ", with a new baseline" * (model is not None)
            record_decision(db, finding, tracking.CLOSED, change, **about)
            if model is not None:
                repairs.mark_retired(db, model.snapshot()[1], key)

    def annotate(self, id: int, note: str | None = None, **about: str | None) -> None:
        """Add a note or a work order's number to a finding, without changing its state."""
        if not (note or about.get("work_order")):
            raise InputError("give a note, or a work order's number")
        with self._changing_finding(id) as (db, finding):
            log_change(db, finding, "noted", note=note, **about)

    @contextmanager
    def _settled(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Open a transaction, and bring the findings up to date before it and after any write."""
        with self.transaction(write) as db:
            settle(db, may_write=write)
            yield db
            if write:
                settle(db)

    @contextmanager
    def _changing_finding(
        self, id: int, *states: str
    ) -> Iterator[tuple[sqlite3.Connection, FindingRow]]:
        with self.transaction():  # a mistyped path must not become a new history
            pass
        with self._settled(write=True) as db:
            yield db, self._finding(db, id, *states)

    def _finding(self, db: sqlite3.Connection, id: object, *states: str) -> FindingRow:
        is_number = isinstance(id, int | np.integer | str) and str(id).isdecimal()
        found = stored_findings(db, "id = ?", str(id)) if is_number else []
        if not found:
            raise InputError(f"{self.path}: has no finding {id!r}; `findings` lists them")
        if states and found[0]["state"] not in states:
            raise InputError(f"finding {id} is {found[0]['state']}, so there is nothing to do")
        return found[0]

    def _recordings_to_teach(self, id: int, most: int) -> tuple[list[Recording], list[str]]:
        """Return a finding's recordings, and the labels of the other findings that they show."""
        with self._settled() as db:
            finding = self._finding(db, id)
            recordings = waveforms.recordings_of(db, finding["reading"], most)
            if not recordings:
                raise InputError(
                    f"{self.path}: has not kept the recording of finding {id}; diagnose its file "
                    "into the history again, or ingest it"
                )
            query = "SELECT findings FROM readings WHERE id = ?"
            (text,) = db.execute(query, (finding["reading"],)).fetchone()
            shown = {label_key(named.condition) for named in findings_in(text)}
            others = _other_active_findings(db, finding)
        return recordings, [str(other["condition"]) for other in others if other["key"] in shown]


def record_decision(
    db: sqlite3.Connection, finding: FindingRow, state: str, change: str, **about: str | None
) -> None:
    """Store a decision with the finding's present severity, to tell later whether it worsens."""
    values = {f"decided_{name}": finding[name] for name in ("priority", "rise", "velocity")}
    points = point_states(db, AsOf(), {finding["machine_key"]})
    levels = json.dumps({label_key(point.row["point"] or ""): point.level for point in points})
    tracking.update(db, finding, state=state, decided_points=levels, **values)
    log_change(db, finding, change, **about)


def log_change(
    db: sqlite3.Connection,
    finding: FindingRow,
    change: str,
    *,
    note: str | None = None,
    work_order: str | None = None,
    by: str | None = None,
) -> None:
    if work_order:
        tracking.update(db, finding, work_order=str(work_order))
        change += f", on work order {work_order}"
    if not by:
        with suppress(KeyError, OSError):  # a container's user may have no name
            by = getpass.getuser()
    tracking.log(db, finding, change, str(by or "unknown"), str(note) if note else None)


def _other_active_findings(db: sqlite3.Connection, finding: FindingRow) -> list[FindingRow]:
    others = stored_findings(
        db, "machine_key = ? AND id != ?", finding["machine_key"], finding["id"]
    )
    return [other for other in others if other["state"] in ACTIVE]


def _points_repaired(db: sqlite3.Connection, finding: FindingRow) -> set[str]:
    """Return the finding's point, and every other point above `ok` that has no finding."""
    states = point_states(db, AsOf(), {finding["machine_key"]})
    raised = {state.row["point"] for state in states if state.level}
    raised -= {other["point"] for other in _other_active_findings(db, finding)}
    return {label_key(point or "") for point in raised | {finding["point"]}}


def with_details(db: sqlite3.Connection, findings: list[FindingRow]) -> list[FindingRow]:
    """Add to each finding its `log` of (time, who, change, note), `notes` and `criticality`."""
    changes = "SELECT time, who, change, note FROM log WHERE finding = ? ORDER BY rowid"
    criticality = "SELECT criticality FROM points WHERE machine_key = ? AND point IS ?"
    for finding in findings:
        finding["log"] = db.execute(changes, (finding["id"],)).fetchall()
        finding["notes"] = "; ".join(note for *_, note in finding["log"] if note is not None)
        place = finding["machine_key"], finding["point"]
        (finding["criticality"],) = db.execute(criticality, place).fetchone() or [None]
    return findings


def worst_finding_first(finding: FindingRow) -> tuple:
    rank = finding["criticality"] or NO_CRITICALITY
    return (
        finding["state"] not in ACTIVE,
        -LEVELS[finding["priority"]],
        rank,
        -(finding["rise"] or 0),
        finding["id"],
    )
