"""Parses the rows of a manifest into entries."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from cfdiag.errors import InputError
from cfdiag.facts import PLAIN
from cfdiag.readers import dates
from cfdiag.readers.facts import (
    PARSERS,
    Catalogue,
    bearings_in,
    bearings_of_row,
    is_blank_or_unknown,
)
from cfdiag.readers.listing import Listing
from cfdiag.readers.manifest import Entry
from cfdiag.readers.paths import Locator
from cfdiag.readers.source import FileSource
from cfdiag.readers.typed_rows import TypedRows

_TEXT_COLUMNS = ("file", "label", "machine", "point", "channel", "bearing")
# A user may have a column with one of these headings that means something else.
_AMBIGUOUS_COLUMNS = ("unit", "sensitivity", "tacho", *PLAIN)
_SOURCE_COLUMNS = (
    "rate",
    "channel",
    "rpm",
    "machine",
    "point",
    "time",
    "teeth",
    *_AMBIGUOUS_COLUMNS,
)


def entries_of(path: Path, listing: Listing, catalogue: Catalogue | None) -> list[Entry]:
    """Return an entry for each row, or raise one error that lists every wrong row."""
    table = TypedRows(listing, "file", "recordings")
    entries = table.each(_RowParser(path, table, catalogue).entry)
    for column in set(listing.columns) - {"", "time", *PARSERS, *_TEXT_COLUMNS}:
        _make_numeric(entries, column, listing.decimal)
    return entries


class _RowParser:
    def __init__(self, path: Path, table: TypedRows, catalogue: Catalogue | None) -> None:
        self.path, self.table = path, table
        at = table.columns.index("time") if "time" in table.columns else None
        times = [] if at is None else [cell for _, row in table.rows for cell in row[at : at + 1]]
        self.orders = dates.orders_in(times)
        self.locator = Locator(path.absolute().parent)
        self.bearings = cache(lambda text: bearings_in(text, catalogue))
        self.zoned: bool | None = None

    def entry(self, number: int, typed: dict[str, str]) -> Entry:
        cells = {column: self._parsed(column, text) for column, text in typed.items()}
        if cells["file"] is None:
            raise InputError("names no file; fill it in, or delete the row")
        source = FileSource(
            self.locator.find(cells["file"]),
            cells["file"],
            origin=f"{self.path}, row {number}",
            **bearings_of_row(cells, self.bearings),
            **{key: cells[key] for key in _SOURCE_COLUMNS if cells.get(key) is not None},
        )
        return Entry(source, cells)

    def _parsed(self, column: str, text: str) -> Any:
        try:
            return self._time(text) if column == "time" else self.table.value(column, text)
        except InputError as error:
            if column == "time":
                raise InputError(f"time is {text!r}: {error}") from None
            if column not in _AMBIGUOUS_COLUMNS:
                raise
            raise InputError(f"{error}; if the column means something else, rename it") from None

    def _time(self, text: str) -> datetime | None:
        if is_blank_or_unknown(text):
            return None
        moment = dates.parse_time(text, self.orders)
        zoned = moment.tzinfo is not None
        if self.zoned not in (None, zoned):
            raise InputError("only some times have a time zone; give one in all rows or in none")
        self.zoned = zoned
        return moment.astimezone(UTC) if zoned else moment


def _make_numeric(entries: list[Entry], column: str, decimal: str | None) -> None:
    """Turn a user's extra column into numbers, if that loses nothing: `007` stays text."""
    mark = re.escape(decimal or ".")
    number = re.compile(rf"-?(?:0|[1-9]\d{{0,14}})(?:{mark}\d+)?(?:[eE][-+]\d+)?")
    filled = [entry.cells for entry in entries if entry.cells[column] is not None]
    if all(number.fullmatch(cells[column]) for cells in filled):
        for cells in filled:
            text = cells[column]
            cells[column] = (
                int(text) if text.lstrip("-").isdigit() else float(text.replace(",", "."))
            )
