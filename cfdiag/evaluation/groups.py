"""Decides what is held out together: a machine, a recording, or one value of a column."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pandas as pd

from cfdiag.cases import Case, condition_key
from cfdiag.errors import InputError
from cfdiag.evaluation.table_trial import Row
from cfdiag.labels import label_key, unify_labels

MACHINE, RECORDING, STRETCH, SPEED, TIME = "machine", "recording", "stretch", "rpm", "time"
STRETCHES = 4
Sample = Case | Row
_MIN_NAMED_SHARE = 0.8  # To hold out machines, this share of the labelled recordings must name one.
_SLIP_RATIO = 1.005  # Speeds this close are one operating point with a different slip.
_MAX_SPEED_RANGE_RATIO = 1.05


@dataclass(frozen=True)
class Split:
    """Assigns recordings to groups by their position. One without a group takes no part.

    Attributes:
        order: a sort key for each group, if neighbouring groups are to be held out together.
        reason: why machines are not held out, if that was the first choice.
        cut_from: the recording that each stretch was cut from.
    """

    by: str
    group: dict[int, str]
    order: Mapping[str, Any] = field(default_factory=dict)
    reason: str = ""
    cut_from: Mapping[int, str] = field(default_factory=dict)

    def unit(self, at: int) -> str:
        """Return the unit that the confidence interval resamples."""
        return self.cut_from.get(at, self.group[at])


def values_of(by: Any, rows: Sequence[Mapping[str, Any]]) -> tuple[pd.Series, str | None]:
    """Return each recording's value of `by`, if the table holds it, and the name of `by`."""
    values: list[Any] = [None] * len(rows)
    if isinstance(by, str):
        columns = {label_key(column): str(column) for column in rows[0]}
        key = label_key(by)
        key = SPEED if key == "speed" and key not in columns else key
        if key in (MACHINE, SPEED, TIME) or (key in (RECORDING, STRETCH) and key not in columns):
            # These come from the recordings, because a file may state what its row does not.
            by = key
        elif key in columns:
            by, values = f"{columns[key]}", [row[columns[key]] for row in rows]
        else:
            choices = dict.fromkeys([MACHINE, RECORDING, STRETCH, SPEED, TIME, *columns.values()])
            raise InputError(f"cannot hold out by {by!r}; choose from {', '.join(choices)}")
    elif by is not None:
        values = list(by) if isinstance(by, Iterable) else []
        if len(values) != len(rows) or not all(map(pd.api.types.is_scalar, values)):
            raise InputError(f"by must be a column's name, or {len(rows)} values: one a recording")
        by = "group"
    return pd.Series(values, dtype=object), by


def choose(by: str | None, cases: Mapping[int, Sample], table: pd.DataFrame) -> Split:
    """Make the split that was asked for, or by default the strictest that the labels allow."""
    if by is None:
        reason = _why_not_by_machine([case for case in cases.values() if case.label is not None])
        split = _by_recording(cases, table, reason) if reason else choose(MACHINE, cases, table)
    elif by == MACHINE:
        split = Split(by, _group_names({at: case.machine for at, case in cases.items()}))
    elif by == SPEED:
        # Measured speeds scatter, and would split what the user lists as one speed.
        speeds = {at: case.stated_rpm for at, case in cases.items()}
        split = _by_speed({at: rpm for at, rpm in speeds.items() if rpm > 0})
    elif by == TIME:
        days = {at: case.time[:10] for at, case in cases.items() if case.time}
        times = {at: case.time for at, case in cases.items() if case.time}
        group = days if len(set(days.values())) > 1 else times
        split = Split(by, group, {name: name for name in group.values()})
    elif by == RECORDING and table["value"].isna().all():
        split = _by_recording(cases, table, "")
    else:
        values, files = table["value"].tolist(), table["file"].tolist()
        cut_from = {at: f"{files[at]} {cases[at].label}" for at in cases} if by == STRETCH else {}
        split = Split(by, _group_names({at: values[at] for at in cases}), cut_from=cut_from)
    _check(split, cases)
    return split


def _check(split: Split, cases: Mapping[int, Sample]) -> None:
    names = {name for at, name in split.group.items() if cases[at].label is not None}
    if len(names) < 2:
        found = f"one {split.by} ({names.pop()})" if names else f"no {split.by}"
        other = "stretch" if split.by == RECORDING else "something else"
        raise InputError(
            f"the labelled recordings have {found}, and it takes two to hold one out; "
            f"add more, or hold out by {other}"
        )


def _why_not_by_machine(cases: Sequence[Sample]) -> str:
    """Return why whole machines cannot be held out, or an empty string if they can."""
    named = [case for case in cases if case.machine]
    if not named:
        return "no machine is named"
    if len(named) < _MIN_NAMED_SHARE * len(cases):
        return f"{len(cases) - len(named)} of the {len(cases)} labelled recordings name no machine"
    if len({label_key(case.machine) for case in named}) == 1:
        return "there is only one machine"
    machines: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        machines[condition_key(case.label)] |= {label_key(case.machine)} if case.machine else set()
    on_one_machine = sum(len(names) < 2 for names in machines.values())
    if on_one_machine == len(machines):
        return "each condition was recorded on only one machine"
    if 2 * on_one_machine > len(machines) or (
        on_one_machine and len(machines) - on_one_machine < 2
    ):
        return f"{on_one_machine} of the {len(machines)} conditions are on only one machine"
    return ""


def _by_recording(cases: Mapping[int, Sample], table: pd.DataFrame, reason: str) -> Split:
    """Group by recording. Rows that take different channels of one measurement stay together."""
    files, names, taken = table["file"].tolist(), {}, set()
    group, order = {}, {}
    for at, case in cases.items():
        key = files[at], condition_key(case.label), case.time
        if key not in names:
            names[key] = f"{case.name} #{at}" if case.name in taken else f"{case.name}"
            taken.add(case.name)
        group[at], order[names[key]] = names[key], case.time
    return Split(RECORDING, group, order if all(order.values()) else {}, reason)


def _by_speed(speeds: Mapping[int, float]) -> Split:
    """Group by speed. Speeds that differ only by slip are one group."""
    ranges: list[list[float]] = []
    for rpm in sorted(set(speeds.values())):
        if ranges and rpm <= min(
            ranges[-1][-1] * _SLIP_RATIO, ranges[-1][0] * _MAX_SPEED_RANGE_RATIO
        ):
            ranges[-1].append(rpm)
        else:
            ranges.append([rpm])
    names = {
        rpm: f"{span[0]:g} to {span[-1]:g}" if len(span) > 1 else f"{rpm:g}"
        for span in ranges
        for rpm in span
    }
    order = {name: rpm for rpm, name in names.items()}
    return Split(SPEED, {at: names[rpm] for at, rpm in speeds.items()}, order)


def _group_names(values: Mapping[int, Any]) -> dict[int, str]:
    names = unify_labels(None if pd.isna(value) else _text(value) for value in values.values())
    return {at: name for at, name in zip(values, names, strict=True) if name is not None}


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime) else str(value)
