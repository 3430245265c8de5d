"""The dates of a manifest's `time` column, in the spellings that people use."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cfdiag.errors import InputError
from cfdiag.readers.spelling import plain

_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_AS_IN_FILE_NAMES = re.compile(r"(\d{4})" + r"[-._ ]?(\d\d)" * 5)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_REMEDY = "write it as 2024-03-01 or 2024-03-01 14:30"


def day_comes_first(column: Iterable[str]) -> bool | None:
    """What a column shows of dates like 01/02/2024: None if nothing, or both orders."""
    matches = [match for text in column if (match := _YEAR_LAST.search(plain(text)))]
    matches = [match for match in matches if not match.string[: match.start()][-1:].isdigit()]
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    return None if day_first == month_first else day_first


def moment(text: str, day_first: bool | None) -> datetime:
    text = plain(text).upper()
    with suppress(ValueError, OverflowError):
        if match := _AS_IN_FILE_NAMES.fullmatch(text):
            return datetime.strptime("".join(match.groups()), "%Y%m%d%H%M%S")
    with suppress(ValueError):
        if not text.isdigit() or len(text) == 8:
            return datetime.fromisoformat(text)
    if re.fullmatch(r"\d+(?:[.,]\d+)?", text):
        return _from_number(float(text.replace(",", ".")))
    return _from_words(re.sub("[年月]", "-", text).replace("日", " "), day_first)


def _from_number(number: float) -> datetime:
    if 30_000 < number < 80_000:  # a spreadsheet's days
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for seconds in (number, number / 1000):
        if 5e8 < seconds < 4e9:
            return datetime.fromtimestamp(seconds, UTC)
    raise InputError(f"it is not a date; {_REMEDY}")


def _from_words(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser

    if match := _YEAR_LAST.match(text):
        first, second = int(match[1]), int(match[3])
        if match[2] == "." or first > 12 or second > 12 or first == second:
            day_first = second <= 12
        elif day_first is None:
            raise InputError(f"the day or the month may come first; {_REMEDY}")
    try:
        # Parts that the text lacks come from the default, so two defaults expose them.
        one, other = (
            parser.parse(text, default=default, dayfirst=bool(match and day_first))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except (ValueError, OverflowError):
        raise InputError(f"it is not a date; {_REMEDY}") from None
    if one != other:
        raise InputError(f"it lacks the day, month or year; {_REMEDY}")
    return one
