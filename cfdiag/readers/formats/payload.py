"""Reads JSON as wireless sensors send it: arrays at any depth, or a list of samples."""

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
from cfdiag.readers.contents import Contents, Series, loader_of
from cfdiag.readers.formats.arrays import Array, series_of
from cfdiag.readers.formats.statements import Row, Statements, statements_in
from cfdiag.readers.formats.table import apply_statements
from cfdiag.readers.roles import MIN_SAMPLES, role_by_name
from cfdiag.readers.spelling import split_unit

_GENERIC_KEY = re.compile(r"(?:raw|time)? ?(?:data|values?|samples|raw|wave(?:form)?|signal|twf)")
_NAME_KEYS = "name", "axis", "channel", "direction"
_SCALE = re.compile(r"(?:\w+ )*(?:scale|scaling|factor|gain|multiplier|sensitivity|lsb)(?: \w+)*")

Settings = tuple[list[Row], ...]
"""These are the (name, value) settings of each object around an array, innermost first."""


def scan(path: Path, stack: ExitStack) -> Contents:
    limits.check_bytes(path.stat().st_size, limits.MAX_JSON_BYTES)
    text = decode(path.read_bytes())[0]
    try:
        message = json.loads(text)
    except json.JSONDecodeError as error:
        if not error.msg.startswith("Extra data"):
            raise
        message = [json.loads(line) for line in text.splitlines() if line.strip()]  # JSON Lines
    all_series, notes = [], set[str]()
    for table, settings in _tables(message, "", ()):
        statements = _innermost_statements(settings)
        scales = [name for rows in settings for name, value in rows if _is_scale(name, value)]
        if scales and statements.signal_unit:
            notes.add(f"its unit is not used, since the samples may lack its {scales[0]}")
            statements = statements._replace(signal_unit=None)
        apply_statements(statements, table)
        all_series += table
    if not all_series:
        raise InputError("holds no array of numbers, and no list of samples")
    signal_scopes = {
        series.scope
        for series in all_series
        if series.length >= MIN_SAMPLES and not role_by_name(series.short_name)
    }
    for series in all_series:
        series.name = series.short_name if {series.scope} == signal_scopes else series.name
    return Contents(all_series, sorted(notes))


def _tables(node: Any, path: str, outer: Settings) -> Iterator[tuple[list[Series], Settings]]:
    """Yield the series and the settings of each array or list of samples below `node`."""
    if isinstance(node, dict):
        settings = (list(_settings(node)), *outer)
        for key, value in node.items():
            # A key such as `data` or `values` adds nothing to its parent's name.
            is_generic = isinstance(value, list) and _GENERIC_KEY.fullmatch(_words(key))
            child = path if is_generic and path and _is_flat(value) else f"{path}.{key}"
            yield from _tables(value, child, settings)
    elif isinstance(node, list) and node and isinstance(node[0], dict):
        if len(node) >= MIN_SAMPLES and not _has_samples(node[0]):
            yield _columns(node, path), outer
            return
        names = [next((str(item[key]) for key in _NAME_KEYS if key in item), None) for item in node]
        are_channels = None not in names and len(set(names)) == len(names)
        for at, (item, name) in enumerate(zip(node, names, strict=True), 1):
            for table, settings in _tables(item, f"{path}.{name if are_channels else at}", outer):
                for series in table if are_channels else ():
                    series.group = path
                yield table, settings
    elif isinstance(node, list) and (values := _numbers(node)) is not None:
        yield _series(path, values), outer


def _columns(samples: list[Any], path: str) -> list[Series]:
    is_nested = any(isinstance(value, dict) for value in samples[0].values())
    table = pd.json_normalize(samples) if is_nested else pd.DataFrame(samples)
    columns = []
    for name, column in table.items():
        if (values := _numbers(column.tolist())) is not None:
            columns += _series(f"{path}.{str(name).replace('.', '_')}", values)
    for series in columns:
        series.group = path
    return columns


def _series(path: str, values: np.ndarray) -> list[Series]:
    name, unit = split_unit(path.lstrip("."))
    channels = series_of(name, Array(values.shape, values.dtype, loader_of(values)))
    for series in channels:
        series.unit = series.unit or unit
    return channels


def _numbers(cells: list[Any]) -> np.ndarray | None:
    """Parse a list as numbers, which may be quoted or null, or else as times, or return None."""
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
    if isinstance(node, list) and len(node) >= MIN_SAMPLES:
        return True
    parts = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return any(map(_has_samples, parts))


def _settings(node: dict[str, Any]) -> Iterator[Row]:
    """Yield an object's single values, and those of the objects in it that hold no samples."""
    for key, value in node.items():
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            yield _words(key), str(value)[:200]
        elif isinstance(value, dict) and not _has_samples(value):
            if "value" in value:
                unit = value.get("unit", value.get("units", ""))
                yield _words(key), f"{value['value']} {unit}".strip()
            elif not role_by_name(key):  # A temperature's unit, for example, is not the signal's.
                yield from _settings(value)


def _words(key: str) -> str:
    return re.sub(r"(?<=[a-z][a-z])(?=[A-Z])|[_-]+", " ", key).lower()


def _is_scale(name: str, value: str) -> bool:
    return bool(_SCALE.fullmatch(name)) and "full" not in name and value not in ("1", "1.0")


def _innermost_statements(settings: Settings) -> Statements:
    """Take each fact from the innermost object that states it."""
    by_depth = [
        statements_in([[f"{name}: {value}"] for name, value in rows], "", ".")
        for rows in (*settings, [])
    ]
    blank = by_depth[-1]
    return Statements._make(
        next((fact for fact in facts if fact != unstated), unstated)
        for facts, unstated in zip(zip(*by_depth, strict=True), blank, strict=True)
    )
