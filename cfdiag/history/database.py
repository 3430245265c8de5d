"""Defines the history's SQLite schema, opens transactions, and explains SQLite's errors.

The file uses the rollback journal. With a write-ahead log, a copy of the main file could lack rows,
and the file could not live on a network share or in a read-only folder.

Times are stored as *ticks*, which are microseconds since 1970. A *place* is the id of a row in the
table `points`.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cfdiag.atomic import HISTORY_APPLICATION_ID
from cfdiag.errors import Error, FileError
from cfdiag.history import migration
from cfdiag.history.damage import is_damaged

VERSION = 2
APPLICATION_ID = int.from_bytes(HISTORY_APPLICATION_ID)
LEVELS = {"ok": 0, "watch": 1, "plan": 2, "act": 3}
"""A *level* is a priority as a number."""
SECOND, DAY = 10**6, 86_400 * 10**6  # in ticks
EARLIEST, LATEST = -(2**62), 2**62

_EPOCH = datetime(1970, 1, 1)
_SPECTRUM_COLUMNS = """
    kind TEXT NOT NULL, channel TEXT NOT NULL, unit TEXT, step_hz REAL NOT NULL, low_hz REAL,
    high_hz REAL, largest REAL NOT NULL, levels BLOB NOT NULL, peaks BLOB"""
_EVIDENCE_TABLES = f"""
CREATE TABLE waveforms (
    reading INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE, place INTEGER NOT NULL,
    about TEXT NOT NULL, samples BLOB NOT NULL
);
CREATE TABLE evidence (
    reading INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE, baseline TEXT,
    packed BLOB NOT NULL
);
CREATE TABLE baselines (key TEXT NOT NULL, {_SPECTRUM_COLUMNS})"""
_FINDING_TABLES = """
CREATE TABLE findings (
    id INTEGER PRIMARY KEY, machine_key TEXT NOT NULL, machine TEXT, point TEXT, key TEXT,
    condition, state TEXT NOT NULL, priority TEXT, opened INTEGER, ended INTEGER, work_order TEXT,
    reading INTEGER, rise REAL, velocity REAL, summary TEXT, action TEXT, decided_priority TEXT,
    decided_rise REAL, decided_velocity REAL, decided_points TEXT,
    is_over INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX findings_by_machine ON findings (machine_key);
CREATE INDEX findings_by_reading ON findings (reading);
CREATE TABLE log (
    finding INTEGER NOT NULL, time INTEGER NOT NULL, who TEXT, change TEXT NOT NULL, note TEXT,
    reading INTEGER
);
CREATE INDEX log_by_finding ON log (finding);
CREATE INDEX log_by_reading ON log (reading);
CREATE TABLE unsettled (machine_key TEXT PRIMARY KEY) WITHOUT ROWID"""
_UNSETTLE_ALL = "INSERT INTO unsettled SELECT DISTINCT machine_key FROM points"
# readings_by_time holds every column that a status needs of a point's latest readings.
_ADDED_IN_FORMAT_2 = f"""
CREATE INDEX readings_by_time
    ON readings (place, time, digest, priority, rise, dated, direction, sample_rate, nearly);
CREATE INDEX readings_for_work ON readings (place, time) WHERE priority IN ('plan', 'act');
CREATE INDEX readings_misdated ON readings (place, time) WHERE misdated IS NOT NULL;
CREATE INDEX readings_with_findings
    ON readings (place, condition, time) WHERE findings IS NOT NULL;
CREATE INDEX arrivals_by_tail ON arrivals (tail);
{_EVIDENCE_TABLES};
CREATE INDEX baselines_by_key ON baselines (key);
CREATE INDEX waveforms_by_place ON waveforms (place);
{_FINDING_TABLES};
{_UNSETTLE_ALL};
PRAGMA user_version = {VERSION}
"""
_SCHEMA = f"""
CREATE TABLE points (
    id INTEGER PRIMARY KEY, machine_key TEXT NOT NULL, point_key TEXT NOT NULL,
    machine TEXT, point TEXT, criticality INTEGER, UNIQUE (machine_key, point_key)
);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, place INTEGER NOT NULL REFERENCES points,
    digest TEXT NOT NULL, time INTEGER NOT NULL, dated INTEGER NOT NULL, name TEXT, file TEXT,
    verdict TEXT NOT NULL, condition, confidence REAL, novelty REAL, severity REAL, note TEXT,
    priority TEXT, action TEXT, rise REAL, velocity REAL, zone TEXT, rpm REAL,
    acceleration REAL, peak REAL, crest REAL, facts TEXT,
    direction TEXT, part TEXT, stopped INTEGER, summary TEXT, findings TEXT, sample_rate REAL,
    nearly TEXT, arrived INTEGER, misdated INTEGER, saved INTEGER, symptoms BLOB
);
CREATE INDEX readings_by_digest ON readings (digest, time);
CREATE TABLE spectra (
    reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE, {_SPECTRUM_COLUMNS}
);
CREATE INDEX spectra_by_reading ON spectra (reading);
CREATE TABLE repairs (
    machine_key TEXT NOT NULL, point_key TEXT NOT NULL, time INTEGER NOT NULL,
    PRIMARY KEY (machine_key, point_key, time)
) WITHOUT ROWID;
CREATE TABLE retired (digest TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE arrivals (
    key TEXT PRIMARY KEY, stamp TEXT NOT NULL, size INTEGER NOT NULL, tail TEXT NOT NULL,
    reading INTEGER
) WITHOUT ROWID;
CREATE TABLE announced (
    machine_key TEXT PRIMARY KEY, priority TEXT, stale INTEGER NOT NULL
) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
{_ADDED_IN_FORMAT_2}
"""
_NOT_A_HISTORY = "is not a cfdiag history; give the history's file, or a new name"
_CORRUPT = "is damaged; restore it from a copy, or diagnose the recordings into a new history"
_DAMAGED_SCHEMA_MESSAGES = "no such ", "table ", "index ", "unsupported file format"
_WRONG_VALUE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    StopIteration,
)


class LockedError(FileError):
    """Another program kept the history locked for too long. Trying again may work."""


@contextmanager
def transaction(path: Path, patience: float, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a transaction on a new connection, so that threads and forks never share one."""
    try:
        if path.is_dir():
            raise FileError(f"{path}: is a folder; give a history's file, such as plant.db")
        if not write and not path.exists():
            raise FileError(f"{path}: no such history; `cfdiag diagnose --history` makes one")
        if path.exists() and path.stat().st_size == 1:  # SQLite would take it for empty
            raise FileError(f"{path}: {_NOT_A_HISTORY}")
        # Connect by path, since SQLite refuses the URI of a file on a Windows share.
        with closing(sqlite3.connect(path.absolute(), patience, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if (version := _version(db, path)) is None:
                if not write:  # the file's creator was killed, or has yet to write
                    with closing(sqlite3.connect(":memory:")) as empty:
                        yield _run_script(empty, _SCHEMA)
                    return
                _run_script(db, _SCHEMA)
            elif version < VERSION and write:
                migration.add_columns(db)
                _run_script(db, _ADDED_IN_FORMAT_2)
            elif version < VERSION:
                migration.view_as_current(db)
                tables = f"{_EVIDENCE_TABLES};{_FINDING_TABLES}".replace("TABLE", "TEMP TABLE")
                _run_script(db, f"{tables};{_UNSETTLE_ALL}")
            try:
                yield db
            except zlib.error as error:
                raise FileError(f"{path}: {_CORRUPT}") from error
            except _WRONG_VALUE_ERRORS as error:
                if isinstance(error, Error) or not is_damaged(db):
                    raise
                raise FileError(f"{path}: {_CORRUPT}") from error
            db.execute("COMMIT")
    except sqlite3.ProgrammingError:
        raise
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema
        raise FileError(f"{path}: {_CORRUPT}") from error
    except sqlite3.DatabaseError as error:
        raise _as_file_error(error, path, patience) from error
    except PermissionError as error:
        raise FileError(f"{path}: cannot be opened: {error.strerror}") from error


def shadow_findings(db: sqlite3.Connection) -> None:
    """Hide the findings' tables behind temporary copies, which a reader is free to change."""
    if not db.execute("SELECT 1 FROM sqlite_temp_master WHERE name = 'findings'").fetchone():
        _run_script(db, _FINDING_TABLES.replace("TABLE", "TEMP TABLE"))
        for table in "findings", "log", "unsettled":
            db.execute(f"INSERT INTO temp.{table} SELECT * FROM main.{table}")


def unsettle(db: sqlite3.Connection, machine_key: str) -> None:
    """Record that a machine's findings must be brought up to date with its readings."""
    db.execute("INSERT OR IGNORE INTO unsettled VALUES (?)", (machine_key,))


def ticks(time: datetime) -> int:
    """Convert a time to ticks: in UTC if it has a zone, and otherwise as it is written."""
    if time.utcoffset() is not None:
        time = time.astimezone(UTC)
    return (time.replace(tzinfo=None) - _EPOCH) // timedelta(microseconds=1)


def moment(ticks: int) -> datetime:
    return _EPOCH + timedelta(microseconds=ticks)


def storable(value: object) -> object:
    """Convert what SQLite refuses: NumPy scalars, and file names with undecodable bytes."""
    value = value.item() if hasattr(value, "item") else value
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _run_script(db: sqlite3.Connection, statements: str) -> sqlite3.Connection:
    for statement in statements.split(";"):  # executescript would end the transaction
        db.execute(statement)
    return db


def _version(db: sqlite3.Connection, path: Path) -> int | None:
    """Return the file's format, or None if it is blank. Raise if this release cannot read it."""
    (owner,), (version,) = (
        db.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
    )
    if not (owner or version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        return None
    if owner != APPLICATION_ID:
        raise FileError(f"{path}: {_NOT_A_HISTORY}")
    if version > VERSION:
        raise FileError(
            f"{path}: has format {version}, newer than this cfdiag's {VERSION}; upgrade cfdiag"
        )
    return version


def _as_file_error(error: sqlite3.DatabaseError, path: Path, patience: float) -> FileError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return LockedError(
            f"{path}: is locked by another program, and still was after {patience:g} s; "
            "close that program, and run this again"
        )
    unopened = "access is denied" if path.parent.is_dir() else "its folder does not exist"
    causes = {
        sqlite3.SQLITE_NOTADB: _NOT_A_HISTORY,
        sqlite3.SQLITE_CORRUPT: _CORRUPT,
        sqlite3.SQLITE_CANTOPEN: f"cannot be opened: {unopened}",
        sqlite3.SQLITE_READONLY: "cannot be written: it or its folder is read-only",
        sqlite3.SQLITE_FULL: "cannot be written: the disk is full",
    }
    if code == sqlite3.SQLITE_ERROR and str(error).startswith(_DAMAGED_SCHEMA_MESSAGES):
        return FileError(f"{path}: {_CORRUPT} ({error})")
    return FileError(f"{path}: {causes.get(code, f'cannot be used: {error}')}")
