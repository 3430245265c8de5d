"""Finding a manifest's table in a CSV file or a workbook."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cfdiag.errors import InputError
from cfdiag.readers import cells, limits
from cfdiag.readers.formats import TEXT, WORKBOOK, format_of
from cfdiag.readers.sheets import sheets
from cfdiag.readers.spelling import RATE_NAME, plain

NumberedRow = tuple[int, list[str]]

ORDERS = ("bpfo", "bpfi", "bsf", "ftf")
_KNOWN = {
    "file": r"file(?: ?(?:name|path))?|path",
    "label": r"labels?",
    "rate": rf"rate|{RATE_NAME}",
    "channel": r"channels?",
    **{name: name for name in ("rpm", "machine", "time", "severity", "bearing", "teeth", *ORDERS)},
}
_HEADING = re.compile(
    "(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _KNOWN.items()) + ")"
    r"(?: ?[\[(](?P<unit>[^\])]*)[\])]| (?P<suffix>k?hz))?:?"
)
_PLAINLY_DECIMAL = re.compile(r"-?(?:0([.,])\d+|\d+(?:[.,]\d{3})?([.,])(?:\d\d?|\d{4,}))")
_TITLE_ROWS = 50  # the header is looked for this far down


@dataclass(frozen=True)
class Listing:
    """A manifest's cells as typed.

    Attributes:
        columns: the known ones under their own names, further ones as typed, blank if unnamed.
        units: what the heading of a known column says of its unit.
        rows: each row's number as an editor shows it, and its cells.
        decimal: the file's decimal mark, if its separator or its numbers show it.
    """

    columns: list[str]
    units: dict[str, str]
    rows: list[NumberedRow]
    decimal: str | None


def is_manifest(path: Path) -> bool:
    """Whether a `file` heading has names below it. In an export's title, numbers follow."""
    listing = _best(path, peek=True)
    if listing is None:
        return False
    at = listing.columns.index("file")
    below = [row[at] for _, row in listing.rows[-20:] if at < len(row) and row[at]]
    return sum(map(cells.is_value, below)) <= len(below) / 2 and bool(below or not listing.rows)


def read_listing(path: Path) -> Listing:
    listing = _best(path, peek=False)
    if listing is None:
        raise InputError(
            "is not a manifest: it has no `file` column; "
            "give a CSV or xlsx table with a header such as file,label,rate"
        )
    named = [column for column in listing.columns if column]
    if twice := next((name for at, name in enumerate(named) if name in named[:at]), None):
        raise InputError(f"has two {twice!r} columns; rename or remove one")
    return listing


def _best(path: Path, peek: bool) -> Listing | None:
    """The table under the row, in any sheet or by any separator, with the most known headings."""
    most, best = (0, 0), None
    for decimal, rows in _readings(path, peek):
        top = list(islice(rows, _TITLE_ROWS))
        for at, (_, row) in enumerate(top):
            known = {_known(cell)[0] for cell in row[: limits.MAX_COLUMNS]} - {None}
            if "file" in known and (len(known), len(row)) > most:
                most, best = (len(known), len(row)), (decimal, at, top, rows)
    if best is None:
        return None
    decimal, at, top, rows = best
    header, body = top[at][1], [*top[at + 1 :], *rows]
    limits.check_columns(len(header))
    headings = _headings(header)
    stripped = ((number, [cell.strip() for cell in row]) for number, row in body)
    typed = [(number, row) for number, row in stripped if any(row) and row != header]
    columns = [name for name, _ in headings]
    return Listing(columns, dict(headings), typed, decimal or _decimal_mark(typed))


def _decimal_mark(rows: list[NumberedRow]) -> str | None:
    """The mark in the numbers where it cannot be grouping thousands, if they agree."""
    matches = (_PLAINLY_DECIMAL.fullmatch(cell) for _, row in rows for cell in row)
    marks = {match[1] or match[2] for match in matches if match}
    return marks.pop() if len(marks) == 1 else None


def _readings(path: Path, peek: bool) -> Iterator[tuple[str | None, Iterator[NumberedRow]]]:
    """The ways to see a file as rows, each with its decimal mark."""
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


def _known(heading: str) -> tuple[str | None, str]:
    match = _HEADING.fullmatch(re.sub(r"[\s_-]+", " ", plain(heading)).strip("# "))
    if match is None:
        return None, ""
    return next(name for name in _KNOWN if match[name]), match["unit"] or match["suffix"] or ""


def _headings(row: list[str]) -> list[tuple[str, str]]:
    """Each column's name and unit. Beside `file` itself, a `path` is just a further column."""
    exact = {plain(cell) for cell in row}
    headings = []
    for cell in row:
        name, unit = _known(cell)
        if name is None or (name in exact and plain(cell) != name):
            name = cell.strip()
        headings.append((name, unit))
    return headings
