"""The cells of a workbook. One stray cell can make a sheet a rectangle of millions."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cfdiag.errors import InputError, importing
from cfdiag.readers import limits

_FEW_CELLS = 100_000
_LEAST_CELL_BYTES = 6  # that a filled cell takes in any workbook, unpacked
_LONGEST_BLANK = 16  # empty rows or columns together; a longer stretch may be left out


class Sheet(NamedTuple):
    """`numbers` are those of `rows`, from 1. Long stretches of empty rows may be left out."""

    name: str
    numbers: Sequence[int]
    rows: list[list[Any]]


def sheets(path: Path, most_rows: int | None = None, unmerge: bool = False) -> Iterator[Sheet]:
    """Each visible sheet. With `unmerge`, a cell merged down over rows is repeated in each."""
    with importing("reading Excel", "python-calamine"):
        import python_calamine as calamine

    most_filled = max(_FEW_CELLS, _checked_size(path) // _LEAST_CELL_BYTES)
    with path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    for name in (one.name for one in book.sheets_metadata if (one.typ, one.visible) == shown):
        try:
            loaded = book.get_sheet_by_name(name, load_merged_cells=unmerge)
        except calamine.CalamineError as error:
            if "Cell limit" in str(error):  # its own, on a sheet that does not state its extent
                raise _too_many_cells("a far cell") from error
            raise
        merged = loaded.merged_cell_ranges or [] if unmerge else []
        height, width = (last + 1 for last in loaded.end or (-1, -1))
        if height * width > limits.MAX_SHEET_CELLS:
            raise _too_many_cells(f"row {height:,} and column {width:,}")
        if min(height, most_rows or height) * width > most_filled:
            yield Sheet(name, *_filled_part(loaded, most_rows or height, merged))
            continue
        rows: list[list[Any]] = loaded.to_python(False, most_rows, preserve_errors=True)
        for (top, left), (bottom, _) in merged:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        yield Sheet(name, range(1, len(rows) + 1), rows)


def _filled_part(loaded: Any, most_rows: int, merged: list) -> tuple[list[int], list[list[Any]]]:
    """The rows and their numbers, without long stretches of empty rows or columns."""
    first, used = loaded.start[1], list[int]()
    filled: dict[int, dict[int, Any]] = {}
    for number, row in zip(range(most_rows), loaded.iter_rows(preserve_errors=True), strict=False):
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
    """Rising `places`, and those between them unless they are many."""
    kept: list[int] = []
    for at in places:
        after = kept[-1] + 1 if kept else 0
        kept += range(after if at - after <= _LONGEST_BLANK else at, at + 1)
    return kept


def _checked_size(path: Path) -> int:
    """The unpacked size, once it and the extents that the sheets state are within the limits."""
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
