"""Finds the table of a manifest, a register or a catalogue in a CSV file or a workbook."""

import csv
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path
from typing import Any

from cfdiag.bearing import ORDERS
from cfdiag.errors import InputError, InputWarning
from cfdiag.facts import PLAIN, REGISTERED, SYNONYMS
from cfdiag.readers import cells, limits
from cfdiag.readers.formats import TEXT, WORKBOOK, format_of, naming_file_in_errors
from cfdiag.readers.sheets import sheets
from cfdiag.readers.spelling import RATE_NAME, legible, plain, split_unit

NumberedRow = tuple[int, list[str]]
RowSources = Iterable[tuple[str | None, Iterator[NumberedRow]]]

FACT_HEADINGS = {
    **{name: name for name in ("machine", "point", "rpm", "teeth", "sensitivity", *ORDERS)},
    "bearing": r"bearings?",
    "unit": r"units?",
    **{name: PLAIN[name].heading or name.replace("_", " ") for name in REGISTERED},
    **{word: word for word in SYNONYMS},
}
_UNAMBIGUOUS_DECIMAL = re.compile(r"-?(?:0([.,])\d+|\d+(?:[.,]\d{3})?([.,])(?:\d\d?|\d{4,}))")
_TYPO_SIMILARITY = 0.8  # One wrong letter in five leaves this share matching.
_TITLE_ROWS = 50  # The header is searched for in this many rows.


class Headings:
    """Holds a pattern for each column that a kind of table knows. The first is required."""

    def __init__(self, kind: str, example: str, /, **known: str) -> None:
        self.kind, self.example, self.names, self.key = kind, example, [*known], next(iter(known))
        self._pattern = (
            "(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in known.items()) + ")"
            r"(?: ?[\[(](?P<bracketed>.*)[\])]| (?P<suffix>k?hz|rpm|kw|hp|mm|mv/g))?:?"
        )

    def known(self, heading: str) -> tuple[str | None, str]:
        """Return the column that a heading means, and the unit that the heading states."""
        match = re.fullmatch(self._pattern, re.sub(r"[\s_-]+", " ", plain(heading)).strip("# "))
        if match is None:
            return None, ""
        name = next(name for name in self.names if match[name])
        return name, match["bracketed"] or match["suffix"] or ""

    def nearest(self, heading: str, present: Iterable[str]) -> str | None:
        """Return the absent column of which a heading is a misspelling, if there is one."""
        typed = re.sub(r"[\s_-]+", "_", plain(split_unit(heading)[0]))
        for name in sorted({*self.names} - {*present}):
            if typed[:1] == name[0] and abs(len(typed) - len(name)) <= 1:
                is_jumbled = sorted(typed) == sorted(name)
                if is_jumbled or SequenceMatcher(None, typed, name).ratio() >= _TYPO_SIMILARITY:
                    return name
        return None

    def fitness(self, row: list[str], below: list[list[str]]) -> tuple[int, ...] | None:
        """Score a row as a header, or return None if it cannot be one. The best score wins."""
        known = {self.known(cell)[0] for cell in row} - {None}
        return (len(known), len(row)) if self.key in known else None

    def of(self, row: list[str]) -> list[tuple[str, str]]:
        """Return each column's name and unit. Beside a `file` column, `path` keeps its name."""
        exact = {plain(cell) for cell in row}
        headings = []
        for cell in row:
            name, unit = self.known(cell)
            if name is None or (name in exact and plain(cell) != name):
                name = cell.strip()
            headings.append((name, unit))
        return headings


MANIFEST = Headings(
    "manifest",
    "file,label,rate",
    file=r"file(?: ?(?:name|path))?|path",
    label=r"labels?",
    rate=rf"rate|{RATE_NAME}",
    channel=r"channels?",
    tacho=r"tacho(?: channel)?",
    time="time",
    severity="severity",
    **FACT_HEADINGS,
    **{name: fact.heading or name for name, fact in PLAIN.items() if name not in REGISTERED},
)


@dataclass(frozen=True)
class Listing:
    """Holds a table's cells as they were typed.

    Attributes:
        columns: known columns under their standard names, others as typed, blank if unnamed.
        units: the unit in the heading of each known column.
        rows: each row's number as an editor shows it, and its cells.
        decimal: the file's decimal mark, if its separator or its numbers show it.
        name: what messages call the table.
    """

    columns: list[str]
    units: dict[str, str]
    rows: list[NumberedRow]
    decimal: str | None
    name: str = ""


def is_manifest(path: Path) -> bool:
    """Tell whether a `file` heading has names below it, and not an export's samples."""
    listing = peek_listing(path, MANIFEST)
    if listing is None:
        return False
    at = listing.columns.index("file")
    below = [row[at] for _, row in listing.rows[-20:] if at < len(row) and row[at]]
    return sum(map(cells.is_value, below)) <= len(below) / 2 and bool(below or not listing.rows)


def peek_listing(path: Path, headings: Headings) -> Listing | None:
    """Return the top of a file's table, if it has one with these headings."""
    return _best_listing(_row_sources(path, peek=True), headings)


@contextmanager
def listing_of(source: Any, headings: Headings) -> Iterator[tuple[str, Listing]]:
    """Yield the name and the table of a file or a DataFrame. Errors in the block get that name."""
    if isinstance(source, str | os.PathLike):
        with naming_file_in_errors(source):
            name = legible(str(source))
            yield name, _checked_listing(name, _row_sources(Path(source), peek=False), headings)
    elif hasattr(source, "itertuples"):
        try:
            name = f"the {headings.kind}"
            yield name, _checked_listing(name, [(".", _frame_rows(source))], headings)
        except InputError as error:
            raise InputError(f"the {headings.kind}: {error}") from None
    else:
        kind = type(source).__name__
        raise InputError(f"a {headings.kind} is a path or a DataFrame, not a {kind}")


def _frame_rows(frame: Any) -> Iterator[NumberedRow]:
    """Number a DataFrame's rows from 1, with its header as row 0."""
    is_key = any(name not in (None, *frame.columns) for name in frame.index.names)
    frame = (frame.reset_index() if is_key else frame).astype(object)
    rows = frame.where(frame.notna(), "").itertuples(index=False)
    return enumerate([*map(cells.as_text, row)] for row in (frame.columns, *rows))


def _checked_listing(name: str, row_sources: RowSources, headings: Headings) -> Listing:
    listing = _best_listing(row_sources, headings)
    if listing is None:
        raise InputError(
            f"is not a {headings.kind}: it has no `{headings.key}` column; "
            f"give a CSV or xlsx table with a header such as {headings.example}"
        )
    named = [column for column in listing.columns if column]
    if twice := next((column for at, column in enumerate(named) if column in named[:at]), None):
        raise InputError(f"has two {twice!r} columns; rename or remove one")
    for column in named:
        if not headings.known(column)[0] and (meant := headings.nearest(column, named)):
            advice = f"the column {column!r} is not used; if it means {meant}, correct its heading"
            warnings.warn(f"{name}: {advice}", InputWarning, stacklevel=2)
    return replace(listing, name=name)


def _best_listing(row_sources: RowSources, headings: Headings) -> Listing | None:
    """Return the table under the row that is most like a header, in any of the sources."""
    best_fitness: tuple[int, ...] = ()
    best = None
    for decimal, rows in row_sources:
        top = list(islice(rows, _TITLE_ROWS))
        for at, (_, row) in enumerate(top):
            below = [lower for _, lower in top[at + 1 :]]
            if (
                fitness := headings.fitness(row[: limits.MAX_COLUMNS], below)
            ) and fitness > best_fitness:
                best_fitness, best = fitness, (decimal, at, top, rows)
    if best is None:
        return None
    decimal, at, top, rows = best
    header, body = top[at][1], [*top[at + 1 :], *rows]
    limits.check_columns(len(header))
    named = headings.of(header)
    stripped = ((number, [cell.strip() for cell in row]) for number, row in body)
    typed = [(number, row) for number, row in stripped if any(row) and row != header]
    columns = [name for name, _ in named]
    return Listing(columns, dict(named), typed, decimal or _decimal_mark(typed))


def _decimal_mark(rows: list[NumberedRow]) -> str | None:
    """Return the decimal mark, if all numbers in which it cannot group thousands agree on it."""
    matches = (_UNAMBIGUOUS_DECIMAL.fullmatch(cell) for _, row in rows for cell in row)
    marks = {match[1] or match[2] for match in matches if match}
    return marks.pop() if len(marks) == 1 else None


def _row_sources(path: Path, peek: bool) -> RowSources:
    """Yield a decimal mark and rows for each sheet of a workbook, or each separator of a text."""
    kind = format_of(path)
    if kind is WORKBOOK:
        for _, numbers, rows in sheets(path, 200 if peek else None, unmerge=not peek):
            yield ".", zip(numbers, ([*map(cells.as_text, row)] for row in rows), strict=True)
    elif kind is TEXT:
        if not peek:
            limits.check_bytes(path.stat().st_size, limits.MAX_MANIFEST_BYTES)
        text = cells.head_of(path)[0] if peek else cells.decode(path.read_bytes())[0]
        text = text.replace("\0", "").rstrip("\x1a")
        for separator in reversed(cells.SEPARATORS):
            lines = io.StringIO(text, newline=None)
            rows_read = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            yield "." if separator == "," else None, enumerate(rows_read, 1)
