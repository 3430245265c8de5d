"""Rows of results as an aligned table, as CSV and as JSON."""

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
_PROSE = "note", "action"
_GAP = "  "
_AS_THEY_ARE = str, int, type(None)


def as_table(rows: Sequence[Row], width: int | None = None, spare: Sequence[str] = ()) -> str:
    """Columns that hold something, aligned. A note that would pass `width` goes below its row.

    To fit, `spare` columns are dropped, the first first, and then the first column goes above its
    row. rich's tables take a millisecond a row, which is longer than a diagnosis, and cut names.
    """
    columns = {name: [_cell(name, row[name]) for row in rows] for name in (rows[0] if rows else ())}
    prose = next((name for name in _PROSE if name in columns), "")
    notes = columns.pop(prose, [""] * len(rows))
    aligned = {
        name: [*_aligned(name, cells, all(isinstance(r[name], int | float | None) for r in rows))]
        for name, cells in columns.items()
        if any(cells)
    }
    if not aligned:
        return ""

    def room() -> float:
        taken = _cells(_GAP.join(cells[0] for cells in aligned.values()))
        return math.inf if width is None else width - taken

    for name in spare:
        if room() < 0:
            aligned.pop(name, None)
    above = [""] * len(rows)
    if spare and room() < 0:
        first = next(iter(aligned))
        above, aligned[first] = columns[first], [""] * (len(rows) + 1)
    header, *lines = map(_GAP.join, zip(*aligned.values(), strict=True))
    beside = max(map(_cells, [prose, *notes])) <= room() - len(_GAP)
    header += f"{_GAP}{prose}" * (beside and any(notes))
    shown = [click.style(header.rstrip(), bold=True)]
    for heading, line, note in zip(above, lines, notes, strict=True):
        shown += [heading] * bool(heading)
        shown.append((line + _GAP + note if beside else line).rstrip())
        if width and not beside:
            shown += [f"    {part}" for part in textwrap.wrap(note, max(width - 4, 20))]
    return "\n".join(shown) + "\n"


def as_csv(rows: Sequence[Row]) -> str:
    return csv_lines([*rows[:1], *(map(_plain, row.values()) for row in rows)])


def as_json(content: Any) -> str:
    return json.dumps(_plain(content), indent=2, allow_nan=False) + "\n"


def as_facts(facts: Row) -> str:
    """One fact a line, after its name."""
    cells = {name.replace("_", " "): _cell(name, value) for name, value in facts.items()}
    width = max(map(len, cells))
    return "".join(f"{name:{width}}{_GAP}{cell}\n" for name, cell in cells.items() if cell)


def _plain(value: Any) -> Any:
    """What JSON can hold, with None for whatever is missing."""
    if isinstance(value, _AS_THEY_ARE):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _cell(column: str, value: Any) -> str:
    value = _plain(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, _NUMBER_FORMATS.get(column, ".6g"))
    if isinstance(value, list):
        return printable(", ".join(map(str, value)))
    return "" if value is None else printable(value)


def _aligned(name: str, cells: list[str], numeric: bool) -> Iterator[str]:
    cells = [printable(name), *cells]
    widths = list(map(_cells, cells))
    widest = max(widths)
    for cell, width in zip(cells, widths, strict=True):
        padding = " " * (widest - width)
        if colour := _COLOURS.get(name, {}).get(cell):
            cell = click.style(cell, fg=colour)
        yield padding + cell if numeric else cell + padding


def _cells(text: str) -> int:
    """The places that text takes on a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
