"""Decodes text files, and tells whether a cell holds a number, a time or a word."""

import re
import unicodedata
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from cfdiag.errors import importing
from cfdiag.readers.spelling import is_unit, plain

HEAD_BYTES = 2**16
SEPARATORS = ("\t", ";", "|", ",")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]  # The first that fits is used.

# Fortran writes a D for an exponent's E, or nothing where it lacks the room: 8.3-5 is 8.3e-5.
_FORTRAN = re.compile(r"([-+]?(?:\d+[.,]\d*|[.,]\d+))(?:d|(?=[-+]))([-+]?\d{1,3})(?![\d.,:/-])")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,' ]\d{3}(?!\d))*(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?")
# Programs write these in place of a number that they do not have.
MISSING = re.compile(
    r"[-+]?(?:nan|inf|infinity|∞|1\.#\w+)|n/?a|null|none|-+|\?"
    r"|#(?:[\w/¡¿]+[!?]|\w/\w|nv)"  # A spreadsheet error, but not a heading like #time.
)
CLOCK_TIME = r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d?(?:[.,]\d+)?)"
_DATE = (
    r"(?:\d{1,4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)"
    r"|\d\d?[-/. ][a-z]{3,9}[-/. ]|[a-z]{3,9} \d\d?,? )\d{1,4}"
)
DATE = re.compile(_DATE)
TIMESTAMP = re.compile(rf"(?:{_DATE}[ t_]+)?{CLOCK_TIME} ?(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?")


class Number(NamedTuple):
    digits: str
    unit: str


def number_in(cell: str) -> Number | None:
    """Split a cell such as `-1.5e-3 g` into digits and unit, or return None if it is no number."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    text = plain(cell)
    number = _FORTRAN.match(text) or _NUMBER.match(text)
    if number is None:
        return None
    unit = cell[number.end() :].strip()
    if unit and (unit == "-" or not is_unit(unit)):  # The dash in 1.5- is a sign, not a unit.
        return None
    return Number("e".join(number.groups()) or number[0], unit)


def is_value(cell: str) -> bool:
    """Tell whether a cell is a number, a missing number, a date or a time, and not a word."""
    text = plain(cell)
    patterns = MISSING, TIMESTAMP, DATE
    return bool(number_in(cell)) or any(pattern.fullmatch(text) for pattern in patterns)


def decode(data: bytes) -> tuple[str, str]:
    """Return the text in `data` and its encoding."""
    with importing("reading text", "charset-normalizer"):
        from charset_normalizer import from_bytes

    fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding))
    return str(match), match.encoding


def head_of(path: Path) -> tuple[str, str]:
    """Return the start of a text file and its encoding."""
    with path.open("rb") as file:
        data = file.read(HEAD_BYTES)
        while not data[-4:].isascii() and len(data) < 2 * HEAD_BYTES and (more := file.read(4)):
            data += more  # Do not stop inside a multi-byte character.
    return decode(data)


def as_text(cell: Any) -> str:
    """Return a workbook's cell as a person would type it."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, timedelta):
        return str(cell).rpartition(" ")[2]
    return cell.isoformat() if isinstance(cell, date | time) else str(cell).strip()
