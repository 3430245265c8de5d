"""Putting a reading in: when it was taken, and whether the history has it already."""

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
UNREAD = "unread "  # how the digest of a file that could not be read begins

_MOST_ALIKE = 64  # dead sensors fill a history with rows of one digest
_ONCE_READ = (
    "SELECT id FROM readings "
    "WHERE place = :place AND time = :time AND file = :file AND priority IS NOT NULL"
)


class Arrival(NamedTuple):
    """A watched file as it was when it was read. It is stored with its reading, or not at all.

    Attributes:
        stamp: differs once the file, or its row in a manifest, does.
        size, tail: its length and a digest of its last bytes, which show if it merely grows.
        replaces: the reading that was made of it before it was whole.
    """

    key: str
    stamp: str
    size: int
    tail: str
    replaces: int | None = None


class _Stored(NamedTuple):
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
    """Store a row of `diagnose`, in place of any earlier result for the same recording. It says
    whether its date is not believed. `began` is when its batch did."""
    saved, arrived = clock.saved_at(file), ticks(datetime.now(UTC))
    if arrival and digest is None and saved is None:
        return False  # it was moved away after it was listed, and will be met again
    time, dated, remark = clock.time_of(result["time"], file)
    row: dict[str, Any] = {name: storable(result[name]) for name in ("name", *RESULTS)}
    row |= {"file": storable(file), "facts": facts, "time": time, "dated": dated}
    row["symptoms"] = symptoms
    row |= {"nearly": result.get("nearly"), "arrived": arrived, "saved": saved, "misdated": None}
    row["note"] = "; ".join(filter(None, [row["note"], remark])) if remark else row["note"]
    known = json.loads(facts or "{}")
    row["sample_rate"] = known.get("rate")
    row["place"] = _place(db, result["machine"], result["point"], known.get("criticality"))
    unsettle(db, key_of(result["machine"]))
    # A file that can be read at last takes the place of the row that said it could not.
    lacking = f"{file or result['name']!a} {result['point']!a}"
    unread = UNREAD + hashlib.sha256(lacking.encode()).hexdigest()[:16]
    row["digest"] = digest or unread
    if digest and file:
        db.execute(
            "DELETE FROM readings WHERE digest = ? AND (time = ? OR NOT dated)", (unread, time)
        )
    if arrival and arrival.replaces:
        db.execute("DELETE FROM readings WHERE id = ?", (arrival.replaces,))
    is_unplaced = result["machine"] is None and result["point"] is None
    old = _earlier(db, row, is_unplaced)
    if digest is None and (sound := db.execute(_ONCE_READ, row).fetchone()):
        reading = sound[0]  # the file has since been moved away, which says nothing of its sensor
    elif old and is_unplaced and not old.is_unplaced:
        reading = old.id  # without its machine it was held against no baseline
    elif old and _is_better_informed(db, old.id, row):
        reading = old.id
    else:
        is_new_time = not old or old.time != time
        if old:
            row |= _retained(old, row, as_dated)
            db.execute("DELETE FROM readings WHERE id = ?", (old.id,))
            unsettle(db, old.machine_key)
        is_checked = is_new_time and row["time"] == time
        is_checked = is_checked and (not as_dated or time > clock.latest_possible())
        if is_checked and clock.is_misdated(db, row["place"], time, began or arrived):
            row |= {
                "time": clock.after_the_rest(db, row["place"]),
                "dated": False,
                "misdated": time,
            }
        reading = _insert(db, row, spectra)
        if evidence:
            db.execute("INSERT INTO evidence VALUES (?, ?, ?)", (reading, *evidence))
        if waveform:
            waveforms.keep(db, reading, row["place"], waveform)
    if arrival:
        note_arrival(db, arrival, reading)
    return row["misdated"] is not None


def note_arrival(db: sqlite3.Connection, arrival: Arrival, reading: int) -> None:
    db.execute("REPLACE INTO arrivals VALUES (?, ?, ?, ?, ?)", (*arrival[:4], reading))


def _is_better_informed(db: sqlite3.Connection, reading: int, row: dict[str, Any]) -> bool:
    """Whether a reading was held against its baseline, and the new result for it was not."""
    place, rise = db.execute("SELECT place, rise FROM readings WHERE id = ?", (reading,)).fetchone()
    has_none = row["rise"] is None or math.isnan(row["rise"])
    return has_none and rise is not None and place == row["place"]


def _insert(db: sqlite3.Connection, row: dict[str, Any], spectra: Sequence[tuple]) -> int:
    marks = ", ".join("?" * len(row))
    insert = f"INSERT INTO readings ({', '.join(row)}) VALUES ({marks})"
    reading = db.execute(insert, [*row.values()]).lastrowid
    db.executemany(
        "INSERT INTO spectra VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(reading, *map(storable, one)) for one in spectra],
    )
    return reading or 0


def _place(
    db: sqlite3.Connection, machine: str | None, point: str | None, criticality: int | None
) -> int:
    keys = key_of(machine), key_of(point)
    known = "SELECT id, criticality FROM points WHERE machine_key = ? AND point_key = ?"
    if found := db.execute(known, keys).fetchone():
        if criticality not in (None, found[1]):
            db.execute("UPDATE points SET criticality = ? WHERE id = ?", (criticality, found[0]))
        return found[0]
    spelt = db.execute("SELECT machine FROM points WHERE machine_key = ?", keys[:1]).fetchone()
    values = *keys, spelt[0] if spelt else storable(machine), storable(point), criticality
    return db.execute("INSERT INTO points VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid or 0


def _earlier(db: sqlite3.Connection, row: dict[str, Any], is_unplaced: bool) -> _Stored | None:
    """Vibration never repeats itself. A dead sensor does, so its rows differ by their time."""
    select = (
        "SELECT readings.id, place, time, dated, name, file, priority, "
        "machine_key || point_key = '', saved, arrived, misdated, machine_key FROM readings "
        "JOIN points ON points.id = place WHERE digest = :digest"
    )
    alike = db.execute(f"{select} AND time = :time", row).fetchall()
    alike += db.execute(f"{select} ORDER BY time DESC LIMIT {_MOST_ALIKE}", row)
    for old in map(_Stored._make, alike):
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


def _retained(old: _Stored, row: dict[str, Any], as_dated: bool) -> dict[str, Any]:
    """A copy under another name cannot pass for a fresh reading. Its own time can be corrected,
    and so can its name: a file that was renamed has gone, and has kept its modification time."""
    kept: dict[str, Any] = {"id": old.id, "arrived": old.arrived}
    is_renamed = bool(old.file and row["file"]) and old.saved in (None, row["saved"])
    is_renamed = is_renamed and clock.saved_at(old.file) is None
    if not is_renamed:
        kept |= {"name": old.name or row["name"], "file": old.file or row["file"]}
        kept |= {"saved": old.saved} if old.file not in (None, row["file"]) else {}
    is_itself = old.file == row["file"] if old.file and row["file"] else old.name == row["name"]
    is_as_before = old.misdated == row["time"] and not as_dated
    if not row["dated"] or is_as_before or (old.dated and not (is_itself or is_renamed)):
        kept |= {"time": old.time, "dated": old.dated, "misdated": old.misdated}
    return kept
