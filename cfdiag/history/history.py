"""`History`: it checks what users pass, and composes the parts beside it."""

import json
import os
import sqlite3
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import FileError, InputError, InputWarning, positive
from cfdiag.finding import findings_in
from cfdiag.history import clock, repairs
from cfdiag.history.board import board
from cfdiag.history.database import DAY, moment, ticks, transaction, unsettle
from cfdiag.history.decisions import Decisions, decide, record
from cfdiag.history.frames import frame_of, status_frame
from cfdiag.history.spectrum import Spectrum, stored_spectra
from cfdiag.history.status import AsOf
from cfdiag.history.thinning import drop_unused_baselines, thin_point
from cfdiag.history.tracking import ACTIVE, CLOSED, settle, stored_findings, update
from cfdiag.history.writing import RESULTS, Arrival, key_of, put
from cfdiag.labels import printable
from cfdiag.recording import stated_facts

When = datetime | date | str | None
NEWEST = "newest"
"""As an `as_of`, the time of the history's newest reading."""

_POINTS_AT_ONCE = 20
_READINGS = (
    "reading", "machine", "point", "time", "dated", "name", *RESULTS, "file", "facts", "arrived",
    "misdated",
)  # fmt: skip


class History(Decisions):
    """A plant's readings in one SQLite file, which the first `diagnose` makes.

    It holds nothing open, so any number of threads and processes may share the file.

    Args:
        patience: seconds to wait for another program that has the file locked.
    """

    def __init__(self, path: str | os.PathLike[str], *, patience: float = 30) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"a history is a path, not a {type(path).__name__}")
        self.path, self.patience = Path(path), positive("patience", patience)
        if os.path.exists(self.path):  # noqa: PTH110  # Path.exists raises where access is denied
            with self.transaction():
                pass

    def diagnose(
        self,
        model: Any,
        recordings: Any,
        *,
        as_dated: bool = False,
        client: Any = None,
        progress: Callable[[int, int], None] | None = None,
        arrivals: Sequence[Arrival] | None = None,
    ) -> pd.DataFrame:
        """`model.diagnose(recordings)`, with each result and its spectra kept.

        A recording that the history has already stays one row, with the new result. If this is
        interrupted, what was done is kept. `arrivals` is for a watched folder.

        A result that had a baseline is not replaced by one that had none. The same samples in
        another file, under another machine or point, are another row.

        A reading that is dated after now, or years before its point's others, is taken for a wrong
        clock's: it can raise a priority and not lower one. `as_dated` imports an old archive.
        """
        # Here, so that `status` does not wait for numba.
        from cfdiag.diagnosis import as_recordings, fitted_model, joined, run_by_run, verdict_frame
        from cfdiag.history.keeping import diagnosed_and_kept, keep_baselines

        knowledge, cases = fitted_model(model).snapshot()
        recordings = as_recordings(recordings, model.rate)
        with self.transaction(write=True) as db:  # which also fails before the work, if it is to
            settle(db)
            for repair in list(repairs.new_baselines(db, cases, knowledge.healthy_label)):
                _repair(db, *repair)
        sources = getattr(recordings, "sources", repeat(None))
        files = (getattr(source, "path", None) for source in sources)
        about, tables = zip(files, arrivals or repeat(None), strict=False), []
        job, misdated = partial(diagnosed_and_kept, knowledge), []
        by_id = {case.id: case for case in cases}
        store = partial(put, began=ticks(datetime.now(UTC)), as_dated=as_dated)
        for table, kept in run_by_run(job, recordings, model.n_jobs, client, progress):
            with self.transaction(write=True) as db:
                keep_baselines(db, kept, by_id)
                for at, one in enumerate(kept):
                    result, (file, arrival) = {k: v[at] for k, v in table.items()}, next(about)
                    file = None if file is None else str(file)
                    if store(db, result, file=file, arrival=arrival, **one.of_its_own):
                        misdated.append(result["name"] or "a recording")
            tables.append(table)
        with self.transaction(write=True) as db:
            settle(db)
        if misdated:
            warnings.warn(_of_misdated(misdated), InputWarning, stacklevel=2)
        return verdict_frame(joined(tables or [job([])[0]]))

    def status(self, *, as_of: When = None) -> pd.DataFrame:
        """One row a machine, with all of its faults, worst first. docs/history.md has the columns.

        `since` is the first reading above `ok` after the last two visits in a row that were `ok`.
        A point with too few visits for an `interval` takes the median of the others'.

        Args:
            as_of: the time that staleness counts to, which by default is now. Later readings are
                left out, but a date takes in its whole day. `"newest"` suits an archive.
        """
        when = as_of_for(as_of)
        with self.transaction() as db:
            return status_frame(board(db, when).machines)

    def points(self, *, as_of: When = None) -> pd.DataFrame:
        """As `status`, with one row a measuring point, and the faults that are heard there."""
        when = as_of_for(as_of)
        with self.transaction() as db:
            return status_frame(board(db, when).points)

    def readings(self, machine: str | None = None, point: str | None = None) -> pd.DataFrame:
        """One row a recording, oldest first: the columns of `diagnose`, and the `reading`'s number,
        whether it was `dated`, its `summary`, `findings` and `file`, and `facts` such as its
        bearings' orders. `arrived` is in UTC, and `misdated` is a date that is not believed."""
        with self.transaction() as db:
            where, keys = self._chosen(db, machine, point)
            rows = db.execute(
                f"SELECT readings.id, {', '.join(_READINGS[1:])} FROM readings "
                f"JOIN points ON points.id = place WHERE {where} ORDER BY time, digest",
                keys,
            ).fetchall()
            return _readings_frame(rows)

    def spectra(self, reading: int) -> list[Spectrum]:
        """Those of a reading, by its number in `readings` or `status`. Bad data has none, and
        nor has a reading that was thinned."""
        with self.transaction() as db:
            number = int(reading) if isinstance(reading, int | np.integer) else None
            if not db.execute("SELECT 1 FROM readings WHERE id = ?", (number,)).fetchone():
                raise InputError(f"{self.path}: has no reading {reading!r}; see readings()")
            try:
                return stored_spectra(db, int(reading))
            except zlib.error as error:
                raise FileError(
                    f"{self.path}: is damaged in the spectra of reading {reading}; "
                    "diagnose its recording again"
                ) from error

    def repaired(self, machine: str, time: datetime | str | None = None) -> None:
        """Start a machine's trend again: at `time`, or else after its newest reading. That closes
        its findings. It is not needed after `reset_baseline`, which the next `diagnose` notices."""
        when = repairs.time_of_repair(time)
        with self._changing(machine, None) as db:
            key = key_of(machine)
            _repair(db, key, repairs.after_the_newest(db, key) if when is None else when, "")

    def undo_repair(self, machine: str) -> datetime:
        """Take back a machine's latest repair, and give its time. Its findings open again."""
        with self._changing(machine, None) as db:
            own = "FROM repairs WHERE machine_key = ?", key_of(machine)
            (time,) = db.execute(f"SELECT max(time) {own[0]}", own[1:]).fetchone()
            if time is None:
                raise InputError(f"{self.path}: has no repair of {machine!r}")
            db.execute(f"DELETE {own[0]} AND time = ?", (own[1], time))
            for one in stored_findings(db, "machine_key = ? AND ended = ?", own[1], time):
                update(db, one, ended=None, is_over=False)
                record(db, one, "its repair was taken back")
            unsettle(db, own[1])
        return moment(time)

    def forget(self, machine: str, point: str | None = None) -> None:
        """Delete every reading of a machine or of one point, such as one that was misspelt."""
        with self._changing(machine, point) as db:
            where, keys = self._chosen(db, machine, point)
            chosen = f"SELECT id FROM points WHERE {where}"
            db.execute(f"DELETE FROM readings WHERE place IN ({chosen})", keys)
            db.execute(f"DELETE FROM points WHERE {where}", keys)
            db.execute(f"DELETE FROM repairs WHERE {where}", keys)
            drop_unused_baselines(db)
            unsettle(db, key_of(machine))

    def thin(self, keep_days: float = 7) -> int:
        """Drop the spectra of old readings, shrink the file, and say how many were thinned.

        Every result stays. So do the spectra of each point's last `keep_days`, of one reading of
        each setting and priority in each earlier fortnight, and of those that a finding rests on.
        """
        keep, thinned = round(positive("keep_days", keep_days) * DAY), 0
        with self.transaction() as db:
            places = [place for (place,) in db.execute("SELECT id FROM points")]
        for start in range(0, len(places), _POINTS_AT_ONCE):  # so that other writers get turns
            with self._settled(write=True) as db:
                thinned += sum(thin_point(db, at, keep) for at in places[start:][:_POINTS_AT_ONCE])
        with self.transaction(write=True) as db:
            drop_unused_baselines(db)
            db.execute("COMMIT")  # no transaction can hold a VACUUM
            db.execute("VACUUM")
            db.execute("BEGIN")
        return thinned

    def transaction(self, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        """A connection to the file, for queries of your own. It commits unless the block fails."""
        return transaction(self.path, self.patience, write)

    def __len__(self) -> int:
        with self.transaction() as db:
            return db.execute("SELECT count(*) FROM readings").fetchone()[0]

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"History({str(self.path)!r})"

    def _changing(
        self, machine: str, point: str | None
    ) -> AbstractContextManager[sqlite3.Connection]:
        if not isinstance(machine, str):
            raise InputError(f"machine is {machine!r}; give its name")
        with self.transaction() as db:  # a mistyped path must not become a new history
            self._chosen(db, machine, point)
        return self._settled(write=True)

    def _chosen(
        self, db: sqlite3.Connection, machine: str | None, point: str | None
    ) -> tuple[str, list[str]]:
        """A condition on the table `points`, and its values."""
        asked = {
            k: name for k, name in (("machine", machine), ("point", point)) if name is not None
        }
        where = " AND ".join(["1", *(f"{column}_key = ?" for column in asked)])
        keys = [key_of(name) for name in asked.values()]
        if asked and not db.execute(f"SELECT 1 FROM points WHERE {where}", keys).fetchone():
            wanted = " with the ".join(f"{column} {name!r}" for column, name in asked.items())
            raise InputError(f"{self.path}: has no {wanted}; points() lists what it has")
        return where, keys


def _repair(db: sqlite3.Connection, machine_key: str, time: int, point: str) -> None:
    """It closes the findings of that point, or with none, of the machine."""
    repairs.note_repair(db, machine_key, time, point)
    for one in stored_findings(db, "machine_key = ? AND opened < ?", machine_key, time):
        if one["state"] in ACTIVE and point in ("", key_of(one["point"])):
            update(db, one, ended=time)
            decide(db, one, CLOSED, "closed by a repair")


def _of_misdated(names: Sequence[str]) -> str:
    which = printable(names[0]) + f" and {len(names) - 1} more" * (len(names) > 1)
    return (
        f"{which}: dated after now, or years before the point's other readings, so it can raise a "
        "priority and not lower one. Check the clock; for an old archive, diagnose it again as "
        "dated (--as-dated)"
    )


def _readings_frame(rows: Sequence[tuple]) -> pd.DataFrame:
    values = zip(*rows, strict=True) if rows else repeat(())
    columns = dict(zip(_READINGS, values, strict=False))
    facts = {text: json.loads(text or "{}") for text in set(columns["facts"])}
    columns["facts"] = tuple(dict(facts[text]) for text in columns["facts"])
    findings = {text: tuple(findings_in(text)) for text in set(columns["findings"])}
    columns["findings"] = tuple(map(findings.__getitem__, columns["findings"]))
    return frame_of(columns).astype({"reading": int, "dated": bool, "stopped": bool})


def as_of_for(given: When) -> AsOf:
    """What a user's `as_of` means."""
    if given is None:
        return AsOf(clock.now())
    if isinstance(given, str) and given.strip().casefold() == NEWEST:
        return AsOf()
    try:
        now = ticks(stated_facts({"time": given})["time"])
    except (InputError, KeyError) as error:
        raise InputError(
            f"as_of is {given!r}; give a time such as 2026-03-11 or '2026-03-11 14:30', or {NEWEST}"
        ) from error
    is_whole_day = now % DAY == 0 and not (isinstance(given, datetime) or ":" in str(given))
    return AsOf(now, now + (DAY - 1) * is_whole_day)
