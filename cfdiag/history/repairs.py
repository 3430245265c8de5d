"""Repairs, at which a machine's trend starts again. A model shows one by its retired baseline."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from cfdiag.history.database import EARLIEST, ticks
from cfdiag.history.writing import key_of
from cfdiag.labels import label_key

if TYPE_CHECKING:
    from cfdiag.cases import Case


def note_repair(db: sqlite3.Connection, machine: str, time: int | None, point: str = "") -> None:
    """With no time, it follows the machine's newest reading. With no point, it is of all."""
    if time is None:
        (newest,) = db.execute(
            "SELECT max((SELECT max(time) FROM readings WHERE place = points.id)) "
            "FROM points WHERE machine_key = ?",
            (key_of(machine),),
        ).fetchone()
        if newest is None:
            return
        time = newest + 1
    db.execute("INSERT OR IGNORE INTO repairs VALUES (?, ?, ?)", (key_of(machine), point, time))


def note_new_baselines(db: sqlite3.Connection, cases: Iterable["Case"], healthy: object) -> None:
    """A baseline that was reset since the history last met it is a repair, at its first case."""
    retired, current = defaultdict(list), defaultdict(list)
    for case in cases:
        if case.machine and case.retired:
            retired[key_of(case.machine), key_of(case.point)].append(case)
        elif case.machine and case.label is not None and case.condition == label_key(healthy):
            current[key_of(case.machine), key_of(case.point)].append(case)
    for (machine, point), old in retired.items():
        ids = [(case.id,) for case in old]
        if db.executemany("INSERT OR IGNORE INTO retired VALUES (?)", ids).rowcount:
            before = max(_times(db, old), default=EARLIEST)
            own = (cases for (m, p), cases in current.items() if m == machine and point in ("", p))
            after = [time for cases in own for time in _times(db, cases) if time > before]
            note_repair(db, machine, min(after, default=None), point)


def _times(db: sqlite3.Connection, cases: Iterable["Case"]) -> list[int]:
    times = []
    for case in cases:
        if case.time:
            times.append(ticks(datetime.fromisoformat(case.time)))
        else:
            stored = db.execute("SELECT time FROM readings WHERE digest = ?", (case.id,))
            times += [time for (time,) in stored]
    return times
