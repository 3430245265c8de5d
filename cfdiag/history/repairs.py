"""Records repairs, which restart a machine's trend. A reset baseline also counts as a repair."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cfdiag.errors import InputError
from cfdiag.history.clock import latest_possible
from cfdiag.history.database import DAY, EARLIEST, ticks, unsettle
from cfdiag.history.writing import key_of
from cfdiag.labels import label_key
from cfdiag.recording import stated_facts

if TYPE_CHECKING:
    from cfdiag.cases import Case


def time_of_repair(given: datetime | str | None) -> int | None:
    """Convert a user's time to ticks. Refuse a future one, which would hide readings until then."""
    when = stated_facts({"time": given}).get("time")
    if when is not None and ticks(when) > max(ticks(datetime.now(zone)) for zone in (None, UTC)):
        raise InputError(f"the repair is dated {when:%Y-%m-%d %H:%M}, in the future; correct that")
    return None if when is None else ticks(when)


def time_after_newest(db: sqlite3.Connection, machine_key: str) -> int:
    (newest,) = db.execute(
        "SELECT max((SELECT max(time) FROM readings WHERE place = points.id AND time <= ?)) "
        "FROM points WHERE machine_key = ?",
        (latest_possible(), machine_key),
    ).fetchone()
    return EARLIEST if newest is None else newest + 1


def after_that_days_alarms(db: sqlite3.Connection, machine_key: str, midnight: int) -> int:
    """Place a repair that has no time of day after that day's readings of the fault."""
    (last,) = db.execute(
        "SELECT max(time) FROM readings JOIN points ON points.id = place "
        "WHERE machine_key = ? AND priority != 'ok' AND time >= ? AND time < ?",
        (machine_key, midnight, midnight + DAY),
    ).fetchone()
    return midnight if last is None else last + 1


def store_repair(db: sqlite3.Connection, machine_key: str, time: int, point: str = "") -> None:
    """Record a repair of one point, or of the whole machine if `point` is empty."""
    if time != EARLIEST:
        db.execute("INSERT OR IGNORE INTO repairs VALUES (?, ?, ?)", (machine_key, point, time))
        unsettle(db, machine_key)


def mark_retired(db: sqlite3.Connection, cases: Iterable["Case"], machine_key: str) -> None:
    """Record a machine's retired cases, so that its new baseline is not counted as a repair."""
    ids = ((case.id,) for case in cases if case.retired and key_of(case.machine) == machine_key)
    db.executemany("INSERT OR IGNORE INTO retired VALUES (?)", ids)


def new_baselines(
    db: sqlite3.Connection, cases: Iterable["Case"], healthy: object
) -> Iterator[tuple[str, int, str]]:
    """Yield (machine key, time, point key) for each baseline that was reset since the last call.

    The time is that of the new baseline's first case.
    """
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
            after = [
                time
                for (new_machine, new_point), new in current.items()
                if new_machine == machine and point in ("", new_point)
                for time in _times(db, new)
                if time > before
            ]
            yield machine, min(after) if after else time_after_newest(db, machine), point


def _times(db: sqlite3.Connection, cases: Iterable["Case"]) -> list[int]:
    times = []
    for case in cases:
        if case.time:
            times.append(ticks(datetime.fromisoformat(case.time)))
        else:
            stored = db.execute("SELECT time FROM readings WHERE digest = ?", (case.id,))
            times += [time for (time,) in stored]
    return [time for time in times if time <= latest_possible()]
