"""What people do with findings: the methods that a `History` has for them."""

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
from cfdiag.history.tracking import ACTIVE, Stored, settle, stored_findings
from cfdiag.labels import label_key
from cfdiag.recording import Recording

FINDINGS = (
    "id", "machine", "point", "condition", "priority", "state", "opened", "ended", "work_order",
    "notes", "summary", "action", "rise", "velocity", "reading", "criticality",
)  # fmt: skip
_LOG = "id", "time", "by", "change", "note", "reading"
_AS_HEALTH = 2  # recordings, since one alone does not widen a baseline


class Decisions:
    """Each change takes a `note`, a `work_order` number, and who it is `by`, which by default is
    the user's login name. docs/findings.md has the states."""

    path: Path

    def transaction(self, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        raise NotImplementedError

    def findings(self, *, all: bool = False) -> pd.DataFrame:
        """One row a finding that is open, acknowledged or confirmed, or `all`. Worst first."""
        with self._settled() as db:
            found = [one for one in stored_findings(db) if all or one["state"] in ACTIVE]
            found = sorted(described(db, found), key=worst_finding_first)
            columns = {name: [one[name] for one in found] for name in FINDINGS}
            return frame_of(columns).astype({"id": int, "reading": int})

    def log(self, id: int | None = None) -> pd.DataFrame:
        """Who changed what and when, in UTC, of one finding or of all. Where `by` is missing, it
        was the readings."""
        with self._settled() as db:
            number = None if id is None else self._finding(db, id)["id"]
            own = "SELECT * FROM log WHERE finding = ifnull(?, finding) ORDER BY rowid"
            rows = db.execute(own, (number,)).fetchall()
            columns = {name: [row[at] for row in rows] for at, name in enumerate(_LOG)}
            return frame_of(columns).astype({"id": int})

    def acknowledge(self, id: int, **about: str | None) -> None:
        """It stays on the list, and raises no alarm until it worsens."""
        with self._changing_finding(id, *ACTIVE, tracking.REJECTED) as (db, finding):
            state = tracking.CONFIRMED if finding["state"] == tracking.CONFIRMED else None
            decide(db, finding, state or tracking.ACKNOWLEDGED, "acknowledged", **about)

    def reject(self, id: int, *, model: Any = None, **about: str | None) -> None:
        """It is dropped until it worsens. A `model` is taught its latest readings as health."""
        if model is not None:
            recordings, others = self._to_teach(id, _AS_HEALTH)
            if others:
                raise InputError(
                    f"the reading of finding {id} also shows {' and '.join(others)}, so it cannot "
                    "be taught as health; reject it with no model"
                )
            model.partial_fit(recordings, [model.healthy] * len(recordings))
        with self._changing_finding(id, *ACTIVE, tracking.REJECTED) as (db, finding):
            change = "rejected" + ", and taught as health" * (model is not None)
            decide(db, finding, tracking.REJECTED, change, **about)

    def confirm(
        self, id: int, label: Any = None, *, model: Any = None, **about: str | None
    ) -> None:
        """It is real, and is truly `label`, or else what it was called. A `model` is taught its
        reading, which the history has kept. Save the model afterwards."""
        with self._settled() as db:
            label = self._finding(db, id)["condition"] if label is None else label
        if label_key(label) in ("", tracking.UNEXPLAINED):
            raise InputError(f"finding {id} has no name; give the label of what was found")
        if label_key(label) == label_key(getattr(model, "healthy", "normal")):
            raise InputError(f"{label!r} is no fault; reject finding {id} instead")
        if model is not None:
            recordings, others = self._to_teach(id, 1)
            parts = dict.fromkeys([*str(label).split("+"), *others])
            model.partial_fit(recordings, ["+".join(parts) if others else label])
        with self._changing_finding(id) as (db, finding):
            tracking.update(db, finding, condition=label)
            # What was wrong is often known only after the repair.
            has_ended = finding["state"] in (tracking.CLOSED, tracking.CLEARED)
            change = f"confirmed as {label}" + ", and taught" * (model is not None)
            state = finding["state"] if has_ended else tracking.CONFIRMED
            decide(db, finding, state, change, **about)

    def close(
        self,
        id: int,
        *,
        time: datetime | str | None = None,
        model: Any = None,
        baseline: Any = None,
        **about: str | None,
    ) -> None:
        """Record its repair or greasing, at `time` or else after the newest reading. The trend
        starts again, and if later readings still show the fault, it opens again.

        With a `model`, the recordings of `baseline` renew the machine's baseline.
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
            when = repairs.after_the_newest(db, key) if when is None else when
            when = repairs.after_that_days_alarms(db, key, when) if when % DAY == 0 else when
            for point in _points_repaired(db, finding):
                repairs.note_repair(db, key, when, point)
            tracking.update(db, finding, ended=when)
            change = "closed" + ", with a new baseline" * (model is not None)
            decide(db, finding, tracking.CLOSED, change, **about)
            if model is not None:
                repairs.mark_retired(db, model.snapshot()[1], key)

    def annotate(self, id: int, note: str | None = None, **about: str | None) -> None:
        """Add a note or a work order's number, and leave its state as it is."""
        if not (note or about.get("work_order")):
            raise InputError("give a note, or a work order's number")
        with self._changing_finding(id) as (db, finding):
            record(db, finding, "noted", note=note, **about)

    @contextmanager
    def _settled(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction in which the findings follow from the readings, and still do after it."""
        with self.transaction(write) as db:
            settle(db, may_write=write)
            yield db
            if write:
                settle(db)

    @contextmanager
    def _changing_finding(
        self, id: int, *states: str
    ) -> Iterator[tuple[sqlite3.Connection, Stored]]:
        with self.transaction():  # a mistyped path must not become a new history
            pass
        with self._settled(write=True) as db:
            yield db, self._finding(db, id, *states)

    def _finding(self, db: sqlite3.Connection, id: object, *states: str) -> Stored:
        is_number = isinstance(id, int | np.integer | str) and str(id).isdecimal()
        found = stored_findings(db, "id = ?", str(id)) if is_number else []
        if not found:
            raise InputError(f"{self.path}: has no finding {id!r}; `findings` lists them")
        if states and found[0]["state"] not in states:
            raise InputError(f"finding {id} is {found[0]['state']}, so there is nothing to do")
        return found[0]

    def _to_teach(self, id: int, most: int) -> tuple[list[Recording], list[str]]:
        """A finding's recordings, and the labels of the other findings that they show."""
        with self._settled() as db:
            finding = self._finding(db, id)
            recordings = waveforms.recordings_of(db, finding["reading"], most)
            if not recordings:
                raise InputError(
                    f"{self.path}: has not kept the recording of finding {id}; diagnose its file "
                    "into the history again, or ingest it"
                )
            own = "SELECT findings FROM readings WHERE id = ?", (finding["reading"],)
            shown = {label_key(one.condition) for one in findings_in(*db.execute(*own).fetchone())}
            sisters = stored_findings(db, "machine_key = ? AND id != ?", finding["machine_key"], id)
        others = (one for one in sisters if one["state"] in ACTIVE and one["key"] in shown)
        return recordings, [str(one["condition"]) for one in others]


def decide(
    db: sqlite3.Connection, finding: Stored, state: str, change: str, **about: str | None
) -> None:
    """It remembers how bad the finding was, so that it can tell when it worsens."""
    values = {f"decided_{name}": finding[name] for name in ("priority", "rise", "velocity")}
    points = point_states(db, AsOf(), {finding["machine_key"]})
    levels = json.dumps({label_key(one.row["point"] or ""): one.level for one in points})
    tracking.update(db, finding, state=state, decided_points=levels, **values)
    record(db, finding, change, **about)


def record(
    db: sqlite3.Connection,
    finding: Stored,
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


def _points_repaired(db: sqlite3.Connection, finding: Stored) -> set[str]:
    """Its own, and those that hear it. The point of another finding keeps its trend."""
    key = finding["machine_key"]
    sisters = stored_findings(db, "machine_key = ? AND id != ?", key, finding["id"])
    theirs = {one["point"] for one in sisters if one["state"] in ACTIVE}
    heard = {one.row["point"] for one in point_states(db, AsOf(), {key}) if one.level}
    return {label_key(point or "") for point in (heard - theirs) | {finding["point"]}}


def described(db: sqlite3.Connection, findings: list[Stored]) -> list[Stored]:
    """Each with its `log` of (time, who, change, note), its `notes` and its `criticality`."""
    changes = "SELECT time, who, change, note FROM log WHERE finding = ? ORDER BY rowid"
    of_its_point = "SELECT criticality FROM points WHERE machine_key = ? AND point IS ?"
    for one in findings:
        one["log"] = db.execute(changes, (one["id"],)).fetchall()
        one["notes"] = "; ".join(note for *_, note in one["log"] if note is not None)
        place = one["machine_key"], one["point"]
        (one["criticality"],) = db.execute(of_its_point, place).fetchone() or [None]
    return findings


def worst_finding_first(one: Stored) -> tuple:
    rank = one["criticality"] or NO_CRITICALITY
    return (
        one["state"] not in ACTIVE,
        -LEVELS[one["priority"]],
        rank,
        -(one["rise"] or 0),
        one["id"],
    )
