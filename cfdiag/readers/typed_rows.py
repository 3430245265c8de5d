"""Parses the rows of a table that a person typed: a manifest, a register or a catalogue."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from cfdiag.errors import InputError
from cfdiag.facts import LENGTH, POWER, SYNONYMS
from cfdiag.readers.facts import PARSERS, is_blank_or_unknown, parsed
from cfdiag.readers.listing import Listing
from cfdiag.readers.spelling import is_unit, plain

T = TypeVar("T")
_MAX_LISTED = 20


class TypedRows:
    """Holds a listing's rows, without its comments, its row of units and its totals."""

    def __init__(self, listing: Listing, key: str, kind: str) -> None:
        self.name, self.columns, self.decimal = listing.name, listing.columns, listing.decimal
        self.rows = [(number, row) for number, row in listing.rows if not self._is_comment(row)]
        self.units = dict(listing.units)
        first = dict(zip(self.columns, self.rows[0][1], strict=False)) if self.rows else {}
        if not first.get(key, "").strip("-") and is_units_row(first.values()):
            bare = {name: re.sub(r"^[\[(](.*)[\])]$", r"\1", cell) for name, cell in first.items()}
            self.units |= {name: unit for name, unit in bare.items() if unit.strip("-")}
            del self.rows[0]
        last = plain(next(filter(None, self.rows[-1][1]))) if self.rows else ""
        if last.strip(":") in ("total", "totals", "sum"):
            del self.rows[-1]
        if not self.rows:
            raise InputError(f"lists no {kind}; add a row for each below the header")

    def each(self, parse: Callable[[int, dict[str, str]], T]) -> list[T]:
        """Call `parse` on each row's number and cells. One error lists all rows that fail."""
        results, errors = [], []
        for number, row in self.rows:
            try:
                results.append(parse(number, self._cells(row)))
            except InputError as error:
                errors.append(f"row {number}: {error}")
        if len(errors) > _MAX_LISTED:
            errors[_MAX_LISTED:] = [f"and {len(errors) - _MAX_LISTED:,} more rows"]
        if errors:
            raise InputError("\n".join(errors))
        return results

    def value(self, column: str, text: str) -> Any:
        """Parse a cell as its column's fact, or else keep it as text. A blank gives None."""
        if column not in PARSERS:
            return unicodedata.normalize("NFC", text).replace("\xa0", " ") or None
        if is_blank_or_unknown(text):
            return None
        return parsed(column, text, self.units.get(column, ""), self.decimal, self.name)

    def _cells(self, row: list[str]) -> dict[str, str]:
        if any(row[len(self.columns) :]):
            raise InputError(
                f"has {len(row)} cells under {len(self.columns)} headings; "
                "put quotes around a cell that holds the separator"
            )
        typed = zip(self.columns, row + [""] * len(self.columns), strict=False)
        cells = {column: text for column, text in typed if column}
        for word, name in SYNONYMS.items():
            if word in cells and (is_blank_or_unknown(cells.get(name, "")) or cells[name] == "0"):
                cells[name] = cells[word]
        return cells

    def _is_comment(self, row: list[str]) -> bool:
        """Tell whether a row is marked as a comment, or has text only under no heading."""
        under_headings = [cell for cell, column in zip(row, self.columns, strict=False) if column]
        return row[0].startswith("# ") or not any(under_headings)


def is_units_row(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return bool(filled) and all(map(_is_unit, filled))


def _is_unit(cell: str) -> bool:
    numerator = cell.partition("/")[0]  # A sensitivity's unit is a ratio, such as mV/g.
    return (
        cell[0] in "[(" or is_unit(cell) or is_unit(numerator) or plain(cell) in {*POWER, *LENGTH}
    )
