"""Reads the cells of a workbook.

One stray cell can stretch a sheet to millions of empty cells, so those are never loaded.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfdiag.errors import InputError, importing
from cfdiag.readers import limits

_SMALL_SHEET_CELLS = 100_000
_MIN_CELL_BYTES = 6  # A filled cell takes at least this much in any unpacked workbook.
_MAX_BLANK_RUN = 16  # A longer run of empty rows or columns may be left out.


class Sheet(NamedTuple):
    """Holds a sheet's rows and their numbers from 1. Long runs of empty rows may be left out."""

    name: str
    numbers: Sequence[int]
    rows: list[list[Any]]


def sheets(path: Path, max_rows: int | None = None, unmerge: bool = False) -> Iterator[Sheet]:
    """Yield each visible sheet. With `unmerge`, a cell merged down rows is repeated in each."""
    with importing("reading Excel", "python-calamine"):
        import python_calamine as calamine

    max_filled = max(_SMALL_SHEET_CELLS, _checked_size(path) // _MIN_CELL_BYTES)
    with path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    for name in (tab.name for tab in book.sheets_metadata if (tab.typ, tab.visible) == shown):
        try:
            loaded = book.get_sheet_by_name(name, load_merged_cells=unmerge)
        except calamine.CalamineError as error:
            # Calamine's limit catches a sheet that does not state its extent.
            if "Cell limit" in str(error):
                raise _too_many_cells("a far cell") from error
            raise
        merged = loaded.merged_cell_ranges or [] if unmerge else []
        height, width = (last + 1 for last in loaded.end or (-1, -1))
        if height * width > limits.MAX_SHEET_CELLS:
            raise _too_many_cells(f"row {height:,} and column {width:,}")
        if min(height, max_rows or height) * width > max_filled:
            yield Sheet(name, *_filled_part(loaded, max_rows or height, merged))
            continue
        rows: list[list[Any]] = loaded.to_python(False, max_rows, preserve_errors=True)
        for (top, left), (bottom, _) in merged:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        yield Sheet(name, range(1, len(rows) + 1), rows)


def _filled_part(loaded: Any, max_rows: int, merged: list) -> tuple[list[int], list[list[Any]]]:
    """Return the row numbers and the rows, without long runs of empty rows or columns."""
    first, used = loaded.start[1], list[int]()
    filled: dict[int, dict[int, Any]] = {}
    for number, row in zip(range(max_rows), loaded.iter_rows(preserve_errors=True), strict=False):
        if count := len(row) - row.count(""):
            if sum(row[at] != "" for at in used) < count:
                used = sorted({*used, *(at for at, cell in enumerate(row) if cell != "")})
            filled[number] = {first + at: row[at] for at in used}
    for (top, left), (bottom, _) in merged:
        for number in filled.keys() & range(top + 1, bottom + 1):
            filled[number][left] = filled.get(top, {}).get(left, "")
    numbers = _with_short_blanks(filled)
    columns = _with_short_blanks(first + at for at in used)
    rows = [[filled.get(number, {}).get(at, "") for at in columns] for number in numbers]
    return [number + 1 for number in numbers], rows


def _with_short_blanks(places: Iterable[int]) -> list[int]:
    """Return the rising `places`, with each short gap between them filled in."""
    kept: list[int] = []
    for at in places:
        after = kept[-1] + 1 if kept else 0
        kept += range(after if at - after <= _MAX_BLANK_RUN else at, at + 1)
    return kept


def _checked_size(path: Path) -> int:
    """Return the unpacked size, after checking it and each sheet's extent against the limits."""
    if not zipfile.is_zipfile(path):
        limits.check_bytes(path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        limits.check_bytes(size, limits.MAX_WORKBOOK_BYTES)
        for member in members:
            if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                with archive.open(member) as sheet:
                    _check_extent(sheet.read(4096))
    return size


def _check_extent(start: bytes) -> None:
    if corner := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', start):
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(corner[1])))
        if columns * int(corner[2]) > limits.MAX_SHEET_CELLS:
            raise _too_many_cells(f"cell {(corner[1] + corner[2]).decode()}")


def _too_many_cells(corner: str) -> InputError:
    return InputError(
        f"a sheet reaches {corner}, over the limit of {limits.MAX_SHEET_CELLS:,} cells; "
        "delete stray cells, or save it as CSV"
    )
