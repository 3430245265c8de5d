"""The table that `diagnose` returns: verdicts, priorities, overall values, and where and when."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from cfdiag.columns import Look, Measurement, Readings, Unreadable, looked_at
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.priorities import OK, WATCH, action_of, priority_of
from cfdiag.diagnosis.verdicts import BAD_DATA, UNKNOWN, Table, verdict_table
from cfdiag.recording import Recording
from cfdiag.signals import Overall, overall

_STOPPED = "The machine was stopped: measure it again when it runs."
_BROKEN = "No valid data: check the sensor, its cable and the file, and measure again."
_UNCHECKED = "Nothing could be checked: give its speed, and record ten turns or more."
_UNCONFIRMED = "its speed is not confirmed by the signal"
_UNMEASURED = Measurement()


class _Seen(NamedTuple):
    machine: str | None = None
    point: str | None = None
    time: datetime | None = None
    overall: Overall = Overall()
    odd_unit: str | None = None


class Diagnosed(NamedTuple):
    """The table, the ratings that it was made from, and what a caller's `look` saw of each."""

    table: Table
    readings: Readings
    seen: list[Any]


def diagnosis_table(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> Table:
    return diagnosed(knowledge, recordings).table


def diagnosed(
    knowledge: Knowledge, recordings: Iterable[Recording | Unreadable], look: Look | None = None
) -> Diagnosed:
    """`look` is shown each recording, with the facts that the model remembers filled in."""
    seen: list[_Seen] = []
    theirs: list[Any] = []
    recordings = looked_at(map(knowledge.filled, recordings), _seen, seen)
    readings = knowledge.read(looked_at(recordings, look, theirs) if look else recordings)
    return Diagnosed(_table(knowledge, readings, seen), readings, theirs)


def _seen(one: Recording | Unreadable) -> _Seen:
    if isinstance(one, Unreadable):
        return _Seen(one.machine, one.point, one.time)
    return _Seen(
        one.machine, one.point, one.time, overall(one), None if one.physical_unit else one.unit
    )


def _table(knowledge: Knowledge, readings: Readings, seen: list[_Seen]) -> Table:
    table = verdict_table(knowledge, readings)
    for at, (one, home) in enumerate(zip(seen, readings.homes, strict=True)):
        if one.odd_unit and readings.layouts[home].unit not in (None, one.odd_unit):
            table["rise"][at] = np.nan  # volts are no rise over g
    sound = (table["verdict"] != BAD_DATA).tolist()
    values = [one.overall if ok else Overall() for one, ok in zip(seen, sound, strict=True)]
    priority, action = np.full((2, len(seen)), None, object)
    facts = (table[name].tolist() for name in ("verdict", "condition", "rise"))
    kinds = [table.pop(name).tolist() for name in ("impacts", "is_new", "is_far")]
    for at, (verdict, condition, rise, *kind) in enumerate(zip(*facts, *kinds, strict=True)):
        if sound[at]:
            velocity, zone, *_ = values[at]
            priority[at] = priority_of(verdict, rise, zone, *kind)
            action[at] = action_of(priority[at], verdict, condition, rise, velocity, zone)
            measured = readings.measured.get(at, _UNMEASURED)
            if priority[at] == OK and verdict == UNKNOWN and measured.findings is None:
                priority[at], action[at] = WATCH, _UNCHECKED
            if not (measured.confirmed or math.isnan(readings.rpm[at])):
                table["note"][at] = "; ".join(filter(None, [table["note"][at], _UNCONFIRMED]))
        else:
            action[at] = _STOPPED if is_stopped(table["note"][at]) else _BROKEN
    rises = table.pop("rise")
    where_and_when = {
        k: np.array([getattr(one, k) for one in seen], object) for k in _Seen._fields[:3]
    }
    levels = {k: np.array([getattr(one, k) for one in values], float) for k in Overall._fields[2:]}
    return table | {
        "priority": priority,
        "action": action,
        "rise": rises,
        "velocity": np.array([one.velocity for one in values], float),
        "zone": np.array([one.zone for one in values], object),
        "rpm": np.array(readings.rpm, float),
        **where_and_when,
        **levels,
    }


def is_stopped(note: str) -> bool:
    """Whether a row of bad data is that of a machine at rest, and not of a broken sensor."""
    return note.startswith("stopped machine:")
