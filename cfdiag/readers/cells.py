"""The cells of text files and workbooks, before any meaning is given to them."""

import re
import unicodedata
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from cfdiag.errors import importing
from cfdiag.readers.spelling import is_unit, plain

HEAD_BYTES = 2**16
SEPARATORS = ("\t", ";", "|", ",")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]  # the first that fits is taken

# Fortran writes a D for an exponent's E, or nothing where it lacks the room: 8.3-5 is 8.3e-5.
_FORTRAN = re.compile(r"([-+]?(?:\d+[.,]\d*|[.,]\d+))(?:d|(?=[-+]))([-+]?\d{1,3})(?![\d.,:/-])")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,' ]\d{3}(?!\d))*(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?")
# What programs write in place of a number that they do not have.
MISSING = re.compile(
    r"[-+]?(?:nan|inf|infinity|∞|1\.#\w+)|n/?a|null|none|-+|\?"
    r"|#(?:[\w/¡¿]+[!?]|\w/\w|nv)"  # a spreadsheet's errors, but not a heading like #time
)
CLOCK_TIME = r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d?(?:[.,]\d+)?)"
_DATE = (
    r"(?:\d{1,4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)"
    r"|\d\d?[-/. ][a-z]{3,9}[-/. ]|[a-z]{3,9} \d\d?,? )\d{1,4}"
)
DATE = re.compile(_DATE)
STAMP = re.compile(rf"(?:{_DATE}[ t_]+)?{CLOCK_TIME} ?(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?")


def number_in(cell: str) -> tuple[str, str] | None:
    """The digits and any unit of a cell that is a number as a whole, such as `-1.5e-3 g`."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    text = plain(cell)
    number = _FORTRAN.match(text) or _NUMBER.match(text)
    if number is None:
        return None
    unit = cell[number.end() :].strip()
    if unit and (unit == "-" or not is_unit(unit)):  # 1.5- is a negative, not a unit
        return None
    return "e".join(number.groups()) or number[0], unit


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a missing number or a moment, rather than a word."""
    text = plain(cell)
    return bool(number_in(cell)) or any(one.fullmatch(text) for one in (MISSING, STAMP, DATE))


def decode(data: bytes) -> tuple[str, str]:
    """The text in `data`, and its encoding."""
    with importing("reading text", "charset-normalizer"):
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


def as_text(cell: Any) -> str:
    """A workbook's cell as it would be typed."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, timedelta):
        return str(cell).rpartition(" ")[2]
    return cell.isoformat() if isinstance(cell, date | time) else str(cell).strip()
