"""Stores a reading, replacing any earlier result for the same recording."""

import hashlib
import json
import math
import sqlite3
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from cfdiag.history import clock, waveforms
from cfdiag.history.database import storable, ticks, unsettle
from cfdiag.labels import label_key

RESULTS = (
    "verdict", "condition", "confidence", "novelty", "severity", "note", "priority", "action",
    "rise", "velocity", "zone", "rpm", "acceleration", "peak", "crest", "direction", "part",
    "stopped", "summary", "findings",
)  # fmt: skip
UNREAD = "unread "  # the digest of an unreadable file starts with this

_MAX_SAME_DIGEST = 64  # dead sensors fill a history with rows of one digest
_VALID_READING_OF_FILE = (
    "SELECT id FROM readings "
    "WHERE place = :place AND time = :time AND file = :file AND priority IS NOT NULL"
)


class Arrival(NamedTuple):
    """A watched file at the time it was read, which is stored in its reading's transaction.

    Attributes:
        stamp: changes whenever the file or its row in a manifest changes.
        size, tail: the file's length and a digest of its last bytes, to recognise a file that has
            only grown.
        replaces: the reading that was made from the file before it was complete.
    """

    key: str
    stamp: str
    size: int
    tail: str
    replaces: int | None = None


class _StoredReading(NamedTuple):
    id: int
    place: int
    time: int
    dated: int
    name: str | None
    file: str | None
    priority: str | None
    is_unplaced: int
    saved: int | None
    arrived: int | None
    misdated: int | None
    machine_key: str


def key_of(name: object) -> str:
    return label_key(storable("" if name is None else name))


def put(
    db: sqlite3.Connection,
    result: Mapping[str, Any],
    digest: str | None,
    *,
    facts: str | None = None,
    spectra: Sequence[tuple] = (),
    symptoms: bytes | None = None,
    evidence: tuple | None = None,
    file: str | None = None,
    arrival: Arrival | None = None,
    waveform: waveforms.Packed | None = None,
    began: int | None = None,
    as_dated: bool = False,
) -> bool:
    """Store a row of `diagnose`, and return whether its date is blamed on a wrong clock.

    `digest` is None for an unreadable file. `began` is the time at which the batch began.
    """
    saved, arrived = clock.saved_at(file), ticks(datetime.now(UTC))
    if arrival and digest is None and saved is None:
        return False  # the file was moved after the scan, and the next scan will find it
    identity = f"{file or result['name']!a} {result['point']!a}"
    unread = UNREAD + hashlib.sha256(identity.encode()).hexdigest()[:16]
    row = _new_row(db, result, file, facts)
    row |= {"digest": digest or unread, "symptoms": symptoms, "arrived": arrived, "saved": saved}
    unsettle(db, key_of(result["machine"]))
    if digest and file:  # a file that is readable at last replaces its row of bad data
        delete = "DELETE FROM readings WHERE digest = ? AND (time = ? OR NOT dated)"
        db.execute(delete, (unread, row["time"]))
    if arrival and arrival.replaces:
        db.execute("DELETE FROM readings WHERE id = ?", (arrival.replaces,))
    is_unplaced = result["machine"] is None and result["point"] is None
    old = _same_recording(db, row, is_unplaced)
    if digest is None and (valid := db.execute(_VALID_READING_OF_FILE, row).fetchone()):
        (reading,) = valid  # the file has since been moved, which says nothing about its sensor
    elif old and ((is_unplaced and not old.is_unplaced) or _would_lose_baseline(db, old.id, row)):
        reading = old.id  # only the old result was compared with the machine's baseline
    else:
        if old:
            row |= _inherited_columns(old, row, as_dated)
            db.execute("DELETE FROM readings WHERE id = ?", (old.id,))
            unsettle(db, old.machine_key)
        if not old or row["time"] != old.time:
            _check_date(db, row, began or arrived, as_dated)
        reading = _insert(db, row, spectra)
        if evidence:
            db.execute("INSERT INTO evidence VALUES (?, ?, ?)", (reading, *evidence))
        if waveform:
            waveforms.keep(db, reading, row["place"], waveform)
    if arrival:
        store_arrival(db, arrival, reading)
    return row["misdated"] is not None


def _new_row(
    db: sqlite3.Connection, result: Mapping[str, Any], file: str | None, facts: str | None
) -> dict[str, Any]:
    dating, stated = clock.time_of(result["time"], file), json.loads(facts or "{}")
    row: dict[str, Any] = {name: storable(result[name]) for name in ("name", *RESULTS)}
    if dating.note:
        row["note"] = "; ".join(filter(None, [row["note"], dating.note]))
    place = _find_or_add_point(db, result["machine"], result["point"], stated.get("criticality"))
    row |= {"place": place, "file": storable(file), "nearly": result.get("nearly")}
    row |= {"time": dating.time, "dated": dating.dated, "misdated": None}
    return row | {"facts": facts, "sample_rate": stated.get("rate")}


def _check_date(db: sqlite3.Connection, row: dict[str, Any], began: int, as_dated: bool) -> None:
    """If a row's date comes from a wrong clock, make the row undated and its point's last."""
    time, place = row["time"], row["place"]
    is_trusted = as_dated and time <= clock.latest_possible()
    if not is_trusted and clock.is_misdated(db, place, time, began):
        row |= {"time": clock.time_after_last(db, place), "dated": False, "misdated": time}


def store_arrival(db: sqlite3.Connection, arrival: Arrival, reading: int) -> None:
    row = arrival.key, arrival.stamp, arrival.size, arrival.tail, reading
    db.execute("REPLACE INTO arrivals VALUES (?, ?, ?, ?, ?)", row)


def _would_lose_baseline(db: sqlite3.Connection, reading: int, row: dict[str, Any]) -> bool:
    """Whether a stored reading was compared with a baseline, and its new result was not."""
    place, rise = db.execute("SELECT place, rise FROM readings WHERE id = ?", (reading,)).fetchone()
    has_no_rise = row["rise"] is None or math.isnan(row["rise"])
    return has_no_rise and rise is not None and place == row["place"]


def _insert(db: sqlite3.Connection, row: dict[str, Any], spectra: Sequence[tuple]) -> int:
    placeholders = ", ".join("?" * len(row))
    insert = f"INSERT INTO readings ({', '.join(row)}) VALUES ({placeholders})"
    reading = db.execute(insert, [*row.values()]).lastrowid
    db.executemany(
        "INSERT INTO spectra VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(reading, *map(storable, spectrum)) for spectrum in spectra],
    )
    return reading or 0


def _find_or_add_point(
    db: sqlite3.Connection, machine: str | None, point: str | None, criticality: int | None
) -> int:
    keys = key_of(machine), key_of(point)
    known = "SELECT id, criticality FROM points WHERE machine_key = ? AND point_key = ?"
    if found := db.execute(known, keys).fetchone():
        place, old_criticality = found
        if criticality not in (None, old_criticality):
            db.execute("UPDATE points SET criticality = ? WHERE id = ?", (criticality, place))
        return place
    spelt = db.execute("SELECT machine FROM points WHERE machine_key = ?", keys[:1]).fetchone()
    values = *keys, spelt[0] if spelt else storable(machine), storable(point), criticality
    return db.execute("INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid or 0


def _same_recording(
    db: sqlite3.Connection, row: dict[str, Any], is_unplaced: bool
) -> _StoredReading | None:
    """Find the stored reading of the same recording.

    Real vibration never repeats exactly, so its digest identifies it. A dead sensor's signal does
    repeat, so bad data must also match in time or name.
    """
    select = (
        "SELECT readings.id, place, time, dated, name, file, priority, "
        "machine_key || point_key = '', saved, arrived, misdated, machine_key FROM readings "
        "JOIN points ON points.id = place WHERE digest = :digest"
    )
    alike = db.execute(f"{select} AND time = :time", row).fetchall()
    alike += db.execute(f"{select} ORDER BY time DESC LIMIT {_MAX_SAME_DIGEST}", row)
    for old in map(_StoredReading._make, alike):
        same_file = row["file"] is not None and old.file == row["file"]
        if not (old.place == row["place"] or same_file or old.is_unplaced or is_unplaced):
            continue
        if old.priority or row["priority"]:
            return old
        if old.time == row["time"] and (old.place == row["place"] or same_file):
            return old
        if old.name == row["name"] and not (old.dated and row["dated"]):
            is_rewritten = same_file and not (old.dated or row["dated"])
            if not is_rewritten or row["digest"].startswith(UNREAD):
                return old
    return None


def _inherited_columns(old: _StoredReading, row: dict[str, Any], as_dated: bool) -> dict[str, Any]:
    """Choose the columns that a new result inherits from the old reading of its recording.

    A copy under another name keeps the old name and time, so that it cannot pass for a fresh
    reading. The original file may correct its time, and so may a renamed file, which is recognised
    because the old path has gone and the modification time is the same.
    """
    inherited: dict[str, Any] = {"id": old.id, "arrived": old.arrived}
    is_renamed = bool(old.file and row["file"]) and old.saved in (None, row["saved"])
    is_renamed = is_renamed and clock.saved_at(old.file) is None
    if not is_renamed:
        inherited |= {"name": old.name or row["name"], "file": old.file or row["file"]}
        inherited |= {"saved": old.saved} if old.file not in (None, row["file"]) else {}
    is_original = old.file == row["file"] if old.file and row["file"] else old.name == row["name"]
    is_still_misdated = old.misdated == row["time"] and not as_dated
    if not row["dated"] or is_still_misdated or (old.dated and not (is_original or is_renamed)):
        inherited |= {"time": old.time, "dated": old.dated, "misdated": old.misdated}
    return inherited
