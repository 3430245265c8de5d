"""JSON, as wireless sensors send it: arrays at any depth, or a list of samples."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.cells import decode
from cfdiag.readers.contents import Contents, Series, held
from cfdiag.readers.formats.arrays import Array, series_of
from cfdiag.readers.formats.statements import Row, Statements, statements_in
from cfdiag.readers.formats.table import apply_statements
from cfdiag.readers.roles import SHORTEST, role_by_name
from cfdiag.readers.spelling import split_unit

_JUST_VALUES = re.compile(r"(?:raw|time)? ?(?:data|values?|samples|raw|wave(?:form)?|signal|twf)")
_NAMING = "name", "axis", "channel", "direction"
_SCALE = re.compile(r"(?:\w+ )*(?:scale|scaling|factor|gain|multiplier|sensitivity|lsb)(?: \w+)*")

Stated = tuple[list[Row], ...]
"""The settings around an array, as the rows of a title would have them, the nearest first."""


def scan(path: Path, stack: ExitStack) -> Contents:
    limits.check_bytes(path.stat().st_size, limits.MAX_JSON_BYTES)
    text = decode(path.read_bytes())[0]
    try:
        message = json.loads(text)
    except json.JSONDecodeError as error:
        if not error.msg.startswith("Extra data"):
            raise
        message = [json.loads(line) for line in text.splitlines() if line.strip()]  # JSON Lines
    series, notes = [], set[str]()
    for own, stated in _tables(message, "", ()):
        statements = _nearest(stated)
        scales = [name for rows in stated for name, value in rows if _is_scale(name, value)]
        if scales and statements.signal_unit:
            notes.add(f"its unit is not used, since the samples may lack its {scales[0]}")
            statements = statements._replace(signal_unit=None)
        apply_statements(statements, own)
        series += own
    if not series:
        raise InputError("holds no array of numbers, and no list of samples")
    main = {
        one.scope for one in series if one.length >= SHORTEST and not role_by_name(one.own_name)
    }
    for one in series:
        one.name = one.own_name if {one.scope} == main else one.name
    return Contents(series, sorted(notes))


def _tables(node: Any, path: str, stated: Stated) -> Iterator[tuple[list[Series], Stated]]:
    """The series of each array, or of each list of samples, below `node`."""
    if isinstance(node, dict):
        stated = (list(_settings(node)), *stated)
        for key, value in node.items():
            is_plain = isinstance(value, list) and _JUST_VALUES.fullmatch(_words(key))
            yield from _tables(
                value, path if is_plain and path and _is_flat(value) else f"{path}.{key}", stated
            )
    elif isinstance(node, list) and node and isinstance(node[0], dict):
        if len(node) >= SHORTEST and not _has_samples(node[0]):
            yield _columns(node, path), stated
            return
        names = [next((str(one[key]) for key in _NAMING if key in one), None) for one in node]
        are_channels = None not in names and len(set(names)) == len(names)
        for at, (one, name) in enumerate(zip(node, names, strict=True), 1):
            for series, own in _tables(one, f"{path}.{name if are_channels else at}", stated):
                for channel in series if are_channels else ():
                    channel.group = path
                yield series, own
    elif isinstance(node, list) and (values := _numbers(node)) is not None:
        yield _series(path, values), stated


def _columns(samples: list[Any], path: str) -> list[Series]:
    series = []
    table = (
        pd.json_normalize(samples)
        if any(isinstance(one, dict) for one in samples[0].values())
        else pd.DataFrame(samples)
    )
    for name, column in table.items():
        if (values := _numbers(column.tolist())) is not None:
            series += _series(f"{path}.{str(name).replace('.', '_')}", values)
    for one in series:
        one.group = path
    return series


def _series(path: str, values: np.ndarray) -> list[Series]:
    name, unit = split_unit(path.lstrip("."))
    series = series_of(name, Array(values.shape, values.dtype, held(values)))
    for one in series:
        one.unit = one.unit or unit
    return series


def _numbers(cells: list[Any]) -> np.ndarray | None:
    """Numbers, which may be quoted or null, or else times. None if they are neither."""
    try:
        values = np.array(cells)
        return values if values.dtype.kind in "iufb" else np.array(cells, float)
    except (TypeError, ValueError, OverflowError):
        if not isinstance(cells[0], str):
            return None
    times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    return None if times.isna().any() else times.tz_convert(None).to_numpy()


def _is_flat(values: list[Any]) -> bool:
    return not values or not isinstance(values[0], dict | list)


def _has_samples(node: Any) -> bool:
    if isinstance(node, list) and len(node) >= SHORTEST:
        return True
    parts = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return any(map(_has_samples, parts))


def _settings(node: dict[str, Any]) -> Iterator[Row]:
    """Its single values, and those of the objects in it that hold no samples."""
    for key, value in node.items():
        if isinstance(value, dict) and "value" in value and not _has_samples(value):
            yield (
                _words(key),
                f"{value['value']} {value.get('unit', value.get('units', ''))}".strip(),
            )
        elif isinstance(value, dict) and not _has_samples(value):
            is_other = role_by_name(key)  # as a temperature is, whose unit is not the signal's
            yield from () if is_other else _settings(value)
        elif isinstance(value, str | int | float) and not isinstance(value, bool):
            yield _words(key), str(value)[:200]


def _words(key: str) -> str:
    return re.sub(r"(?<=[a-z][a-z])(?=[A-Z])|[_-]+", " ", key).lower()


def _is_scale(name: str, value: str) -> bool:
    return bool(_SCALE.fullmatch(name)) and "full" not in name and value not in ("1", "1.0")


def _nearest(stated: Stated) -> Statements:
    """Each fact from the innermost object that states it."""
    found = [
        statements_in([[f"{name}: {value}"] for name, value in rows], "", ".")
        for rows in (*stated, [])
    ]
    blank = found[-1]
    return Statements._make(
        next((fact for fact in facts if fact != unstated), unstated)
        for facts, unstated in zip(zip(*found, strict=True), blank, strict=True)
    )
