"""Defines `History`, the public class that stores readings and reports a plant's status."""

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
from cfdiag.history.board import status_board
from cfdiag.history.database import DAY, moment, ticks, transaction, unsettle
from cfdiag.history.decisions import Decisions, log_change, record_decision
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
"""Pass this as `as_of` to mean the time of the history's newest reading."""

_POINTS_PER_TRANSACTION = 20
_READING_COLUMNS = (
    "reading", "machine", "point", "time", "dated", "name", *RESULTS, "file", "facts", "arrived",
    "misdated",
)  # fmt: skip


class History(Decisions):
    """A plant's readings in one SQLite file, which the first `diagnose` creates.

    The object keeps no connection open, so any number of threads and processes may share the file.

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
        explain: Callable[[Any], Any] | bool = False,
        client: Any = None,
        progress: Callable[[int, int], None] | None = None,
        arrivals: Sequence[Arrival] | None = None,
    ) -> pd.DataFrame:
        """Run `model.diagnose(recordings)`, and store each result with its spectra.

        A recording that is already in the history keeps its one row and gets the new result, unless
        the old result had a baseline and the new one has none. The same samples in another file,
        under another machine or point, get another row. An interrupted call keeps what it has
        finished.

        A reading that is dated in the future, or years before its point's other readings, is blamed
        on a wrong clock: it can raise a priority but not lower one. Pass `as_dated` to import an
        old archive. `arrivals` is used by a watched folder.
        """
        # These are imported late, so that `status` does not wait for numba.
        from cfdiag.diagnosis import (
            Explainer,
            as_recordings,
            fitted_model,
            joined,
            run_by_run,
            verdict_frame,
        )
        from cfdiag.history.keeping import diagnosed_and_kept, store_baselines

        knowledge, cases = fitted_model(model).snapshot()
        recordings = as_recordings(recordings, model.rate)
        with self.transaction(write=True) as db:  # an unwritable file fails before the work
            settle(db)
            for repair in list(repairs.new_baselines(db, cases, knowledge.healthy_label)):
                _close_by_repair(db, *repair)
        sources = getattr(recordings, "sources", repeat(None))
        files = (getattr(source, "path", None) for source in sources)
        origins, tables = zip(files, arrivals or repeat(None), strict=False), []
        explainer = Explainer(cases, explain) if explain else None
        job, misdated = (
            partial(diagnosed_and_kept, knowledge, explainer=explainer),
            [],
        )
        by_id = {case.id: case for case in cases}
        store = partial(put, began=ticks(datetime.now(UTC)), as_dated=as_dated)
        for table, kept in run_by_run(job, recordings, model.n_jobs, client, progress):
            with self.transaction(write=True) as db:
                store_baselines(db, kept, by_id)
                for at, attachments in enumerate(kept):
                    result = {column: values[at] for column, values in table.items()}
                    file, arrival = next(origins)
                    file = None if file is None else str(file)
                    if store(db, result, file=file, arrival=arrival, **attachments.per_reading):
                        misdated.append(result["name"] or "a recording")
            tables.append(table)
        with self.transaction(write=True) as db:
            settle(db)
        if misdated:
            warnings.warn(_misdated_warning(misdated), InputWarning, stacklevel=2)
        return verdict_frame(joined(tables or [job([])[0]]))

    def status(self, *, as_of: When = None) -> pd.DataFrame:
        """List the machines with all their faults, worst first. docs/history.md has the columns.

        `since` is the first reading above `ok` after the last two consecutive visits that were
        `ok`. A point with too few visits for an `interval` takes the median of the other points.

        Args:
            as_of: the time up to which staleness is counted, by default now. Later readings are
                left out, but a date includes its whole day. `"newest"` suits an archive.
        """
        when = as_of_for(as_of)
        with self.transaction() as db:
            return status_frame(status_board(db, when).machines)

    def points(self, *, as_of: When = None) -> pd.DataFrame:
        """List the measuring points and the faults that each shows, in the form of `status`."""
        when = as_of_for(as_of)
        with self.transaction() as db:
            return status_frame(status_board(db, when).points)

    def readings(self, machine: str | None = None, point: str | None = None) -> pd.DataFrame:
        """List the stored readings, oldest first.

        Beside the columns of `diagnose` there are the `reading`'s number, whether it was `dated`,
        its `summary`, `findings` and `file`, and `facts` such as its bearings' orders. `arrived` is
        in UTC, and `misdated` holds a date that was blamed on a wrong clock.
        """
        with self.transaction() as db:
            where, keys = self._points_filter(db, machine, point)
            rows = db.execute(
                f"SELECT readings.id, {', '.join(_READING_COLUMNS[1:])} FROM readings "
                f"JOIN points ON points.id = place WHERE {where} ORDER BY time, digest",
                keys,
            ).fetchall()
            return _readings_frame(rows)

    def spectra(self, reading: int) -> list[Spectrum]:
        """Load a reading's spectra, by its number in `readings` or `status`.

        Bad data has no spectra, and nor has a reading that was thinned.
        """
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
        """Close a machine's findings and restart its trend, at `time` or after its newest reading.

        This is not needed after `reset_baseline`, which the next `diagnose` notices.
        """
        when = repairs.time_of_repair(time)
        with self._changing_machine(machine, None) as db:
            key = key_of(machine)
            _close_by_repair(
                db, key, repairs.time_after_newest(db, key) if when is None else when, ""
            )

    def undo_repair(self, machine: str) -> datetime:
        """Take back a machine's latest repair, reopen its findings, and return its time."""
        with self._changing_machine(machine, None) as db:
            key = key_of(machine)
            (time,) = db.execute(
                "SELECT max(time) FROM repairs WHERE machine_key = ?", (key,)
            ).fetchone()
            if time is None:
                raise InputError(f"{self.path}: has no repair of {machine!r}")
            db.execute("DELETE FROM repairs WHERE machine_key = ? AND time = ?", (key, time))
            for finding in stored_findings(db, "machine_key = ? AND ended = ?", key, time):
                update(db, finding, ended=None, is_over=False)
                log_change(db, finding, "its repair was taken back")
            unsettle(db, key)
        return moment(time)

    def forget(self, machine: str, point: str | None = None) -> None:
        """Delete every reading of a machine or of one point, such as one that was misspelt."""
        with self._changing_machine(machine, point) as db:
            where, keys = self._points_filter(db, machine, point)
            chosen = f"SELECT id FROM points WHERE {where}"
            db.execute(f"DELETE FROM readings WHERE place IN ({chosen})", keys)
            db.execute(f"DELETE FROM points WHERE {where}", keys)
            db.execute(f"DELETE FROM repairs WHERE {where}", keys)
            drop_unused_baselines(db)
            unsettle(db, key_of(machine))

    def thin(self, keep_days: float = 7) -> int:
        """Drop the spectra of old readings, shrink the file, and return how many were thinned.

        Every result stays. Spectra stay for each point's last `keep_days`, for the readings that a
        finding refers to, and in each earlier fortnight for one reading of each direction, sample
        rate and priority.
        """
        keep, thinned = round(positive("keep_days", keep_days) * DAY), 0
        with self.transaction() as db:
            places = [place for (place,) in db.execute("SELECT id FROM points")]
        for start in range(0, len(places), _POINTS_PER_TRANSACTION):  # other writers get turns
            with self._settled(write=True) as db:
                batch = places[start : start + _POINTS_PER_TRANSACTION]
                thinned += sum(thin_point(db, place, keep) for place in batch)
        with self.transaction(write=True) as db:
            drop_unused_baselines(db)
            db.execute("COMMIT")  # no transaction can hold a VACUUM
            db.execute("VACUUM")
            db.execute("BEGIN")
        return thinned

    def transaction(self, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        """Open a connection for your own queries. It commits unless the block raises."""
        return transaction(self.path, self.patience, write)

    def __len__(self) -> int:
        with self.transaction() as db:
            return db.execute("SELECT count(*) FROM readings").fetchone()[0]

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"History({str(self.path)!r})"

    def _changing_machine(
        self, machine: str, point: str | None
    ) -> AbstractContextManager[sqlite3.Connection]:
        if not isinstance(machine, str):
            raise InputError(f"machine is {machine!r}; give its name")
        with self.transaction() as db:  # a mistyped path must not become a new history
            self._points_filter(db, machine, point)
        return self._settled(write=True)

    def _points_filter(
        self, db: sqlite3.Connection, machine: str | None, point: str | None
    ) -> tuple[str, list[str]]:
        """Return an SQL condition on the table `points`, and its parameters."""
        asked = {
            column: name
            for column, name in (("machine", machine), ("point", point))
            if name is not None
        }
        where = " AND ".join(["1", *(f"{column}_key = ?" for column in asked)])
        keys = [key_of(name) for name in asked.values()]
        if asked and not db.execute(f"SELECT 1 FROM points WHERE {where}", keys).fetchone():
            wanted = " with the ".join(f"{column} {name!r}" for column, name in asked.items())
            raise InputError(f"{self.path}: has no {wanted}; points() lists what it has")
        return where, keys


def _close_by_repair(db: sqlite3.Connection, machine_key: str, time: int, point: str) -> None:
    """Record a repair, and close the findings of that point. An empty point means all points."""
    repairs.store_repair(db, machine_key, time, point)
    for finding in stored_findings(db, "machine_key = ? AND opened < ?", machine_key, time):
        if finding["state"] in ACTIVE and point in ("", key_of(finding["point"])):
            update(db, finding, ended=time)
            record_decision(db, finding, CLOSED, "closed by a repair")


def _misdated_warning(names: Sequence[str]) -> str:
    which = printable(names[0]) + f" and {len(names) - 1} more" * (len(names) > 1)
    return (
        f"{which}: dated after now, or years before the point's other readings, so it can raise a "
        "priority and not lower one. Check the clock; for an old archive, diagnose it again as "
        "dated (--as-dated)"
    )


def _readings_frame(rows: Sequence[tuple]) -> pd.DataFrame:
    values = zip(*rows, strict=True) if rows else repeat(())
    columns = dict(zip(_READING_COLUMNS, values, strict=False))
    facts = {text: json.loads(text or "{}") for text in set(columns["facts"])}
    columns["facts"] = tuple(dict(facts[text]) for text in columns["facts"])
    findings = {text: tuple(findings_in(text)) for text in set(columns["findings"])}
    columns["findings"] = tuple(map(findings.__getitem__, columns["findings"]))
    return frame_of(columns).astype({"reading": int, "dated": bool, "stopped": bool})


def as_of_for(given: When) -> AsOf:
    """Interpret a user's `as_of`."""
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
