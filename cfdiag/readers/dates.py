"""The dates of a table's `time` column. All of them have day, month and year in one order."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from cfdiag.errors import InputError
from cfdiag.readers.spelling import plain

_ORDERS = frozenset({"dmy", "mdy", "ymd"})
_WITH_MONTH_NAME = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_IN_FIGURES = re.compile(r"(\d{1,4})([-/. ]) ?(\d\d?)\2 ?(\d{1,4})")
_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)t|\bat )?(?<![\d:+])(?P<hour>\d\d?)(?=[:h]\d| ?[ap]\.?m)"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)? ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?:(?P<utc>z|utc|gmt)\b|(?!oct|sat|sept)[a-z]{2,3}t\b|uhr\b)?"
    r" ?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
_ADORNMENT = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|日"
)
_MONTH = re.compile(
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_AS_IN_FILE_NAMES = re.compile(r"(\d{4})" + r"[-._ ]?(\d\d)" * 5)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_REMEDY = "write it as 2024-03-01 or 2024-03-01 14:30"


def orders_in(column: Iterable[str]) -> frozenset[str]:
    """The orders, such as `dmy`, that fit all of a column's dates like 01/02/24."""
    orders, marks = _ORDERS, set()
    for text in set(column):
        figures = _IN_FIGURES.fullmatch(_split(plain(text))[0])
        if figures and len(figures[1]) < 4 and (fitting := _readings(figures)):
            orders = orders.intersection(fitting)
            marks.add(figures[2])
    # With dots the day comes before the month, unless the column shows otherwise.
    return orders - {"mdy"} if marks == {"."} and "dmy" in orders else orders


def moment(text: str, orders: frozenset[str]) -> datetime:
    """The moment in a cell of a column whose dates have one of `orders`."""
    text = plain(text)
    with suppress(ValueError):
        if match := _AS_IN_FILE_NAMES.fullmatch(text):
            return datetime.strptime("".join(match.groups()), "%Y%m%d%H%M%S")
    with suppress(ValueError):
        if not text.isdigit() or len(text) == 8:
            return datetime.fromisoformat(text.upper())
    if re.fullmatch(r"\d+(?:[.,]\d+)?", text):
        return _from_number(float(text.replace(",", ".")))
    day, clock = _split(text)
    return datetime.combine(_day(day, orders), _time_of_day(clock) if clock else time())


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """The date without a weekday, and the time of day."""
    clock = _TIME_OF_DAY.search(text)
    day = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    return _ADORNMENT.sub("", re.sub("[年月‐–]", "-", day)).strip(" ,._-'"), clock


def _readings(figures: re.Match[str]) -> dict[str, date]:
    """The date under each order that makes one."""
    found = {}
    for order in _ORDERS:
        parts = dict(zip(order, figures.group(1, 3, 4), strict=True))
        form = "%Y %m %d" if len(parts["y"]) == 4 else "%y %m %d"
        with suppress(ValueError):
            found[order] = datetime.strptime("{y} {m} {d}".format(**parts), form).date()
    return found


def _day(text: str, orders: frozenset[str]) -> date:
    if (figures := _IN_FIGURES.fullmatch(text)) and (readings := _readings(figures)):
        fitting = {
            day for order, day in readings.items() if order in orders or len(figures[1]) == 4
        }
        if len(fitting) == 1:
            return fitting.pop()
        if not fitting:
            raise InputError(
                f"the column's dates differ in their order of day and month; {_REMEDY}"
            )
        first = "the year, the day" if "ymd" in orders & readings.keys() else "the day"
        raise InputError(f"{first} or the month may come first; {_REMEDY}")
    words = [
        word[:3] if _MONTH.fullmatch(word) else word for word in re.findall(r"\d+|[^\W\d_]+", text)
    ]
    for form in _WITH_MONTH_NAME:
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), form).date()
    if len(words) < 3 and all(word.isdigit() or _MONTH.fullmatch(word) for word in words):
        raise InputError(f"it lacks the day, month or year; {_REMEDY}")
    raise InputError(f"it is not a date; {_REMEDY}")


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    zone = clock["offset"] or ("Z" if clock["utc"] else "")
    try:
        return time.fromisoformat(
            f"{hour:02}:{clock['minute'] or '00'}:{clock['second'] or '00'}{zone}"
        )
    except ValueError:
        raise InputError(f"it is not a time of day; {_REMEDY}") from None


def _from_number(number: float) -> datetime:
    if 30_000 < number < 80_000:  # a spreadsheet's days
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for seconds in (number, number / 1000):
        if 5e8 < seconds < 4e9:
            return datetime.fromtimestamp(seconds, UTC)
    raise InputError(f"it is not a date; {_REMEDY}")
