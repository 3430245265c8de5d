"""What the rows of a manifest mean."""

import re
import unicodedata
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cfdiag.bearing import Bearing
from cfdiag.errors import InputError, positive
from cfdiag.readers import dates
from cfdiag.readers.cells import MISSING
from cfdiag.readers.listing import ORDERS, Listing
from cfdiag.readers.manifest import Entry
from cfdiag.readers.paths import Locator
from cfdiag.readers.source import FileSource
from cfdiag.readers.spelling import HERTZ, RPM, is_unit, plain, quantity

_NO_UNIT = {"": 1.0}
_UNITS = {"rate": HERTZ, "rpm": RPM, "severity": _NO_UNIT, **dict.fromkeys(ORDERS, _NO_UNIT)}
_PARSED = (*_UNITS, "time", "teeth")
_TEXT = ("file", "label", "machine", "channel", "bearing")
_MOST_LISTED = 20


def entries_of(path: Path, listing: Listing) -> list[Entry]:
    """An entry for each row, or one error that lists the rows at fault."""
    rows = [(number, row) for number, row in listing.rows if not _is_comment(row, listing.columns)]
    units = dict(listing.units)
    if rows and _is_units_row(first := dict(zip(listing.columns, rows[0][1], strict=False))):
        units |= {name: cell.strip("[]()") for name, cell in first.items() if cell.strip("-")}
        del rows[0]
    if rows and plain(next(filter(None, rows[-1][1]))).strip(":") in ("total", "totals", "sum"):
        del rows[-1]
    if not rows:
        raise InputError("lists no recordings; add a row for each below the header")
    at = listing.columns.index("time") if "time" in listing.columns else None
    times = [] if at is None else [cell for _, row in rows for cell in row[at : at + 1]]
    parser = _RowParser(path, listing, units, dates.orders_in(times))
    entries, faults = [], []
    for number, row in rows:
        try:
            entries.append(parser.entry(number, row))
        except InputError as error:
            faults.append(f"row {number}: {error}")
    if len(faults) > _MOST_LISTED:
        faults[_MOST_LISTED:] = [f"and {len(faults) - _MOST_LISTED:,} more rows"]
    if faults:
        raise InputError("\n".join(faults))
    for column in set(listing.columns) - {"", *_PARSED, *_TEXT}:
        _make_numeric(entries, column, listing.decimal)
    return entries


class _RowParser:
    def __init__(
        self, path: Path, listing: Listing, units: dict[str, str], orders: frozenset[str]
    ) -> None:
        self.path, self.listing, self.units, self.orders = path, listing, units, orders
        self.locator = Locator(path.absolute().parent)
        self.zoned: bool | None = None

    def entry(self, number: int, row: list[str]) -> Entry:
        columns = self.listing.columns
        if any(row[len(columns) :]):
            raise InputError(
                f"has {len(row)} cells under {len(columns)} headings; "
                "put quotes around a cell that holds the separator"
            )
        typed = zip(columns, row + [""] * len(columns), strict=False)
        cells = {column: self._parsed(column, text) for column, text in typed if column}
        if cells["file"] is None:
            raise InputError("names no file; fill it in, or delete the row")
        source = FileSource(
            self.locator.find(cells["file"]),
            cells["file"],
            bearing=_bearing(cells),
            teeth=cells.get("teeth") or (),
            origin=f"{self.path}, row {number}",
            **{key: cells.get(key) for key in ("rate", "channel", "rpm", "machine", "time")},
        )
        return Entry(source, cells)

    def _parsed(self, column: str, text: str) -> Any:
        if column not in _PARSED:
            return unicodedata.normalize("NFC", text).replace("\xa0", " ") or None
        if not text or _is_left_open(text):
            return None
        try:
            if column == "time":
                return self._moment(text)
            if column == "teeth":
                return _teeth(text)
            unit = self.units.get(column, "") if column in ("rate", "rpm") else ""
            number = quantity(text, _UNITS[column], unit, self.listing.decimal)
        except InputError as error:
            raise InputError(f"{column} is {text!r}: {error}") from None
        is_free = column == "severity" or (column, number) == ("rpm", 0)
        return number if is_free else positive(column, number)

    def _moment(self, text: str) -> datetime:
        moment = dates.moment(text, self.orders)
        zoned = moment.tzinfo is not None
        if self.zoned not in (None, zoned):
            raise InputError("only some times have a time zone; give one in all rows or in none")
        self.zoned = zoned
        return moment.astimezone(UTC) if zoned else moment


def _is_left_open(text: str) -> bool:
    return bool(MISSING.fullmatch(plain(text))) and not re.search("inf|∞|#(?!n/a)", plain(text))


def _is_comment(row: list[str], columns: list[str]) -> bool:
    """Whether it is marked as one, or is a note that stands under no heading."""
    under_headings = [cell for cell, column in zip(row, columns, strict=False) if column]
    return row[0].startswith("# ") or not any(under_headings)


def _is_units_row(cells: dict[str, str]) -> bool:
    filled = [cell for cell in cells.values() if cell]
    is_nameless = not cells.get("file", "").strip("-")
    return is_nameless and bool(filled) and all(is_unit(cell) or cell[0] in "[(" for cell in filled)


def _teeth(text: str) -> tuple[int, ...]:
    counts = [re.fullmatch(r"([1-9]\d*)(?:\.0)?", part) for part in re.split(r"[+,;/\s]+", text)]
    if not all(counts):
        raise InputError("give whole numbers, as in 23+41")
    return tuple(int(count[1]) for count in counts if count)


def _bearing(cells: dict[str, Any]) -> Bearing | None:
    """The catalogue's bearing, with any orders of the row's own in place of the catalogue's."""
    orders = {key: cells[key] for key in ORDERS if cells.get(key) is not None}
    if cells.get("bearing") and not _is_left_open(cells["bearing"]):
        try:
            return replace(Bearing.from_designation(cells["bearing"]), **orders)
        except InputError:
            if not orders:
                raise
    return Bearing(**orders) if orders else None


def _make_numeric(entries: list[Entry], column: str, decimal: str | None) -> None:
    """Turn a further column into numbers, if that loses nothing: `007` stays text."""
    mark = re.escape(decimal or ".")
    number = re.compile(rf"-?(?:0|[1-9]\d{{0,14}})(?:{mark}\d+)?(?:[eE][-+]\d+)?")
    filled = [entry.cells for entry in entries if entry.cells[column] is not None]
    if all(number.fullmatch(cells[column]) for cells in filled):
        for cells in filled:
            text = cells[column]
            cells[column] = (
                int(text) if text.lstrip("-").isdigit() else float(text.replace(",", "."))
            )
