"""Formats rows of results as an aligned table, as CSV or as JSON."""

import json
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

from cfdiag.labels import printable
from cfdiag.spreadsheet import csv_lines

Row = Mapping[str, Any]

_COLOURS = {
    "verdict": {"normal": "green", "fault": "red", "unknown": "yellow", "bad data": "magenta"},
    "priority": {"ok": "green", "watch": "yellow", "plan": "red", "act": "bright_red"},
}
_NUMBER_FORMATS = {"confidence": ".2f", "novelty": ".1f", "severity": ".3g", "mm/s": ".1f"}
_PROSE_COLUMNS = "note", "action"
_GAP = "  "
_JSON_SCALARS = str, int, type(None)


def as_table(rows: Sequence[Row], width: int | None = None, optional: Sequence[str] = ()) -> str:
    """Align the columns that are not empty. A note that would pass `width` goes below its row.

    A table that is too wide first loses its `optional` columns, in order. If it is still too wide,
    the first cell of each row moves to a line above. rich's tables are not used, because they cut
    names and take a millisecond a row, which is longer than a diagnosis.
    """
    columns = {
        name: [_cell_text(name, row[name]) for row in rows] for name in (rows[0] if rows else ())
    }
    prose = next((name for name in _PROSE_COLUMNS if name in columns), "")
    notes = columns.pop(prose, [""] * len(rows))
    aligned = {
        name: [
            *_aligned(name, cells, all(isinstance(row[name], int | float | None) for row in rows))
        ]
        for name, cells in columns.items()
        if any(cells)
    }
    if not aligned:
        return ""

    def spare_width() -> float:
        taken = _display_width(_GAP.join(cells[0] for cells in aligned.values()))
        return math.inf if width is None else width - taken

    for name in optional:
        if spare_width() < 0:
            aligned.pop(name, None)
    row_headings = [""] * len(rows)
    if optional and spare_width() < 0:
        first = next(iter(aligned))
        row_headings, aligned[first] = columns[first], [""] * (len(rows) + 1)
    header, *lines = map(_GAP.join, zip(*aligned.values(), strict=True))
    notes_fit = max(map(_display_width, [prose, *notes])) <= spare_width() - len(_GAP)
    if notes_fit and any(notes):
        header += _GAP + prose
    shown = [click.style(header.rstrip(), bold=True)]
    for heading, line, note in zip(row_headings, lines, notes, strict=True):
        if heading:
            shown.append(heading)
        shown.append((line + _GAP + note if notes_fit else line).rstrip())
        if width and not notes_fit:
            shown += [f"    {part}" for part in textwrap.wrap(note, max(width - 4, 20))]
    return "\n".join(shown) + "\n"


def as_csv(rows: Sequence[Row]) -> str:
    return csv_lines([*rows[:1], *(map(_json_value, row.values()) for row in rows)])


def as_json(content: Any) -> str:
    return json.dumps(_json_value(content), indent=2, allow_nan=False) + "\n"


def as_name_value_lines(facts: Row) -> str:
    cells = {name.replace("_", " "): _cell_text(name, value) for name, value in facts.items()}
    width = max(map(len, cells))
    return "".join(f"{name:{width}}{_GAP}{cell}\n" for name, cell in cells.items() if cell)


def _json_value(value: Any) -> Any:
    """Convert a value to types that JSON can hold, with None for a missing number."""
    if isinstance(value, _JSON_SCALARS):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return _json_value(value.tolist()) if hasattr(value, "tolist") else str(value)


def _cell_text(column: str, value: Any) -> str:
    value = _json_value(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, _NUMBER_FORMATS.get(column, ".6g"))
    if isinstance(value, list):
        return printable(", ".join(map(str, value)))
    return "" if value is None else printable(value)


def _aligned(name: str, cells: list[str], numeric: bool) -> Iterator[str]:
    cells = [printable(name), *cells]
    widths = list(map(_display_width, cells))
    widest = max(widths)
    for cell, width in zip(cells, widths, strict=True):
        padding = " " * (widest - width)
        if colour := _COLOURS.get(name, {}).get(cell):
            cell = click.style(cell, fg=colour)
        yield padding + cell if numeric else cell + padding


def _display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
