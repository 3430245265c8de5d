"""The cells of text files and workbooks, before any meaning is given to them."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.spelling import is_unit, plain

HEAD_BYTES = 2**16
SEPARATORS = ("\t", ";", "|", ",")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]  # the first that fits is taken

NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,' ]\d{3}(?!\d))*(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?")
# What programs write in place of a number that they do not have.
MISSING = re.compile(r"[-+]?(?:nan|inf|infinity|∞|1\.#\w+)|n/?a|null|none|-+|\?|#[a-z/0]+[!?]?")
CLOCK_TIME = r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)"
_DATE = r"(?:\d{1,4}[-/.]\d\d?[-/.]|\d\d?[-/. ][a-z]{3,9}[-/. ]|[a-z]{3,9} \d\d?,? )\d{1,4}"
DATE = re.compile(_DATE)
STAMP = re.compile(rf"(?:{_DATE}[ t_]+)?{CLOCK_TIME} ?(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?")


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a missing number or a moment, rather than a word."""
    cell = plain(cell)
    number = NUMBER.match(cell)
    rest = cell[number.end() :].strip() if number else ""
    if number and (not rest or (rest != "-" and is_unit(rest))):  # 1.5- is a negative, not a unit
        return True
    return any(pattern.fullmatch(cell) for pattern in (MISSING, STAMP, DATE))


def decode(data: bytes) -> tuple[str, str]:
    """The text in `data`, and its encoding."""
    from charset_normalizer import from_bytes

    fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding))
    return str(match), match.encoding


def head_of(path: Path) -> tuple[str, str]:
    """The start of a text file, and its encoding."""
    with path.open("rb") as file:
        data = file.read(HEAD_BYTES)
        while not data[-4:].isascii() and len(data) < 2 * HEAD_BYTES and (more := file.read(4)):
            data += more  # so as not to end inside a character
    return decode(data)


def sheets(path: Path, unmerge: bool = False) -> Iterator[tuple[str, list[list[Any]]]]:
    """The name and rows of each visible sheet. The first row is the sheet's row 1.

    With `unmerge`, a cell that is merged down over several rows is repeated in each.
    """
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            loaded = book.get_sheet_by_name(sheet.name, load_merged_cells=unmerge)
            rows: list[list[Any]] = loaded.to_python(skip_empty_area=False, preserve_errors=True)
            for (top, left), (bottom, _) in loaded.merged_cell_ranges or () if unmerge else ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield sheet.name, rows


def as_text(cell: Any) -> str:
    """A workbook's cell as it would be typed."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, timedelta):
        return str(cell).rpartition(" ")[2]
    return cell.isoformat() if isinstance(cell, date | time) else str(cell).strip()


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        limits.check_bytes(path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
        return
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_bytes(sum(member.file_size for member in members), limits.MAX_WORKBOOK_BYTES)
        for member in members:
            if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                with archive.open(member) as sheet:
                    _check_extent(sheet.read(4096))


def _check_extent(start: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell can ask for gigabytes."""
    if corner := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', start):
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(corner[1])))
        if columns * int(corner[2]) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"a sheet reaches cell {(corner[1] + corner[2]).decode()}, over the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells; delete stray cells, or save it as CSV"
            )
