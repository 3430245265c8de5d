"""The SQLite file: its schema, its transactions, and what its errors mean to a user.

It keeps the rollback journal. With a write-ahead log, a copy of the one file could lack rows, and
neither a network share nor a read-only folder could hold it.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cfdiag.atomic import HISTORY_MARK
from cfdiag.errors import Error, FileError
from cfdiag.history import migration
from cfdiag.history.damage import is_damaged

VERSION = 2
APPLICATION_ID = int.from_bytes(HISTORY_MARK)
LEVELS = {"ok": 0, "watch": 1, "plan": 2, "act": 3}
"""The priorities that this format holds, in order."""
SECOND, DAY = 10**6, 86_400 * 10**6  # times are microseconds since 1970
EARLIEST, LATEST = -(2**62), 2**62

_EPOCH = datetime(1970, 1, 1)
_A_SPECTRUM = """
    kind TEXT NOT NULL, channel TEXT NOT NULL, unit TEXT, step_hz REAL NOT NULL, low_hz REAL,
    high_hz REAL, largest REAL NOT NULL, levels BLOB NOT NULL, peaks BLOB"""
_BESIDE_THE_SPECTRA = f"""
CREATE TABLE waveforms (
    reading INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE, place INTEGER NOT NULL,
    about TEXT NOT NULL, samples BLOB NOT NULL
);
CREATE TABLE evidence (
    reading INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE, baseline TEXT,
    packed BLOB NOT NULL
);
CREATE TABLE baselines (key TEXT NOT NULL, {_A_SPECTRUM})"""
_OF_FINDINGS = """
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
_ALL_UNSETTLED = "INSERT INTO unsettled SELECT DISTINCT machine_key FROM points"
# A status reads each point's latest readings from the first of these alone.
_NEW_IN_THIS_FORMAT = f"""
CREATE INDEX readings_by_time
    ON readings (place, time, digest, priority, rise, dated, direction, sample_rate, nearly);
CREATE INDEX readings_for_work ON readings (place, time) WHERE priority IN ('plan', 'act');
CREATE INDEX readings_misdated ON readings (place, time) WHERE misdated IS NOT NULL;
CREATE INDEX readings_with_findings
    ON readings (place, condition, time) WHERE findings IS NOT NULL;
CREATE INDEX arrivals_by_tail ON arrivals (tail);
{_BESIDE_THE_SPECTRA};
CREATE INDEX baselines_by_key ON baselines (key);
CREATE INDEX waveforms_by_place ON waveforms (place);
{_OF_FINDINGS};
{_ALL_UNSETTLED};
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
    reading INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE, {_A_SPECTRUM}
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
{_NEW_IN_THIS_FORMAT}
"""
_FOREIGN = "is not a cfdiag history; give the history's file, or a new name"
_CORRUPT = "is damaged; restore it from a copy, or diagnose the recordings into a new history"
_OF_A_DAMAGED_SCHEMA = "no such ", "table ", "index ", "unsupported file format"
_FROM_A_WRONG_VALUE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    StopIteration,
)


class LockedError(FileError):
    """Another program kept a history to itself for too long. Trying again may work."""


@contextmanager
def transaction(path: Path, patience: float, write: bool = False) -> Iterator[sqlite3.Connection]:
    """All or nothing. Each has a connection of its own, so threads and forks share none."""
    try:
        if path.is_dir():
            raise FileError(f"{path}: is a folder; give a history's file, such as plant.db")
        if not write and not path.exists():
            raise FileError(f"{path}: no such history; `cfdiag diagnose --history` makes one")
        if path.exists() and path.stat().st_size == 1:  # SQLite would take it for empty
            raise FileError(f"{path}: {_FOREIGN}")
        # By its path, since SQLite refuses the URI of a file on a Windows share.
        with closing(sqlite3.connect(path.absolute(), patience, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if (version := _version(db, path)) is None:
                if not write:  # its maker was killed, or is about to write
                    with closing(sqlite3.connect(":memory:")) as empty:
                        yield _after(empty, _SCHEMA)
                    return
                _after(db, _SCHEMA)
            elif version < VERSION and write:
                migration.add_columns(db)
                _after(db, _NEW_IN_THIS_FORMAT)
            elif version < VERSION:
                migration.view_as_current(db)
                tables = f"{_BESIDE_THE_SPECTRA};{_OF_FINDINGS}".replace("TABLE", "TEMP TABLE")
                _after(db, f"{tables};{_ALL_UNSETTLED}")
            try:
                yield db
            except zlib.error as error:
                raise FileError(f"{path}: {_CORRUPT}") from error
            except _FROM_A_WRONG_VALUE as error:
                if isinstance(error, Error) or not is_damaged(db):
                    raise
                raise FileError(f"{path}: {_CORRUPT}") from error
            db.execute("COMMIT")
    except sqlite3.ProgrammingError:
        raise
    except UnicodeDecodeError as error:  # of SQLite's message, which quotes a damaged schema
        raise FileError(f"{path}: {_CORRUPT}") from error
    except sqlite3.DatabaseError as error:
        raise _explained(error, path, patience) from error
    except PermissionError as error:
        raise FileError(f"{path}: cannot be opened: {error.strerror}") from error


def shadow_findings(db: sqlite3.Connection) -> None:
    """Hide the tables of findings behind copies, which a reader may change for itself."""
    if not db.execute("SELECT 1 FROM sqlite_temp_master WHERE name = 'findings'").fetchone():
        _after(db, _OF_FINDINGS.replace("TABLE", "TEMP TABLE"))
        for table in "findings", "log", "unsettled":
            db.execute(f"INSERT INTO temp.{table} SELECT * FROM main.{table}")


def unsettle(db: sqlite3.Connection, machine_key: str) -> None:
    """Note that a machine's findings may no longer follow from its readings."""
    db.execute("INSERT OR IGNORE INTO unsettled VALUES (?)", (machine_key,))


def ticks(time: datetime) -> int:
    """A time with a zone counts in UTC, and one without as it is written."""
    if time.utcoffset() is not None:
        time = time.astimezone(UTC)
    return (time.replace(tzinfo=None) - _EPOCH) // timedelta(microseconds=1)


def moment(ticks: int) -> datetime:
    return _EPOCH + timedelta(microseconds=ticks)


def storable(value: object) -> object:
    """SQLite takes no NumPy scalar, and no text with the stray bytes of a file name."""
    value = value.item() if hasattr(value, "item") else value
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _after(db: sqlite3.Connection, statements: str) -> sqlite3.Connection:
    for statement in statements.split(";"):  # executescript would end the transaction
        db.execute(statement)
    return db


def _version(db: sqlite3.Connection, path: Path) -> int | None:
    """None if the file is blank. It raises unless this release can read it."""
    (owner,), (version,) = (
        db.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
    )
    if not (owner or version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        return None
    if owner != APPLICATION_ID:
        raise FileError(f"{path}: {_FOREIGN}")
    if version > VERSION:
        raise FileError(
            f"{path}: has format {version}, newer than this cfdiag's {VERSION}; upgrade cfdiag"
        )
    return version


def _explained(error: sqlite3.DatabaseError, path: Path, patience: float) -> FileError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return LockedError(
            f"{path}: is locked by another program, and still was after {patience:g} s; "
            "close that program, and run this again"
        )
    unopened = "access is denied" if path.parent.is_dir() else "its folder does not exist"
    causes = {
        sqlite3.SQLITE_NOTADB: _FOREIGN,
        sqlite3.SQLITE_CORRUPT: _CORRUPT,
        sqlite3.SQLITE_CANTOPEN: f"cannot be opened: {unopened}",
        sqlite3.SQLITE_READONLY: "cannot be written: it or its folder is read-only",
        sqlite3.SQLITE_FULL: "cannot be written: the disk is full",
    }
    if code == sqlite3.SQLITE_ERROR and str(error).startswith(_OF_A_DAMAGED_SCHEMA):
        return FileError(f"{path}: {_CORRUPT} ({error})")
    return FileError(f"{path}: {causes.get(code, f'cannot be used: {error}')}")
