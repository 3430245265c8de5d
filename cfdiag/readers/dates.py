"""Parses the dates of a table's `time` column, which all have day, month and year in one order."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from cfdiag.errors import InputError
from cfdiag.readers.spelling import plain

_ORDERS = frozenset({"dmy", "mdy", "ymd"})
_MONTH_NAME_FORMATS = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/. ]) ?(\d\d?)\2 ?(\d{1,4})")
_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)t|\bat )?(?<![\d:+])(?P<hour>\d\d?)(?=[:h]\d| ?[ap]\.?m)"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)? ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?:(?P<utc>z|utc|gmt)\b|(?!oct|sat|sept)[a-z]{2,3}t\b|uhr\b)?"
    r" ?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
)
_WEEKDAY_OR_FILLER = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|日"
)
_MONTH = re.compile(
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_COMPACT_TIMESTAMP = re.compile(r"(\d{4})" + r"[-._ ]?(\d\d)" * 5)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_REMEDY = "write it as 2024-03-01 or 2024-03-01 14:30"


def orders_in(column: Iterable[str]) -> frozenset[str]:
    """Return the orders, such as `dmy`, that fit every date like 01/02/24 in a column."""
    orders, separators = _ORDERS, set()
    for text in set(column):
        figures = _NUMERIC_DATE.fullmatch(_split_date_and_time(plain(text))[0])
        if figures and len(figures[1]) < 4 and (fitting := _dates_by_order(figures)):
            orders = orders.intersection(fitting)
            separators.add(figures[2])
    # With dots the day comes before the month, unless the column shows otherwise.
    return orders - {"mdy"} if separators == {"."} and "dmy" in orders else orders


def parse_time(text: str, orders: frozenset[str]) -> datetime:
    """Parse one cell of a column whose dates have one of `orders`."""
    text = plain(text)
    with suppress(ValueError):
        if match := _COMPACT_TIMESTAMP.fullmatch(text):
            return datetime.strptime("".join(match.groups()), "%Y%m%d%H%M%S")
    with suppress(ValueError):
        if not text.isdigit() or len(text) == 8:
            return datetime.fromisoformat(text.upper())
    if re.fullmatch(r"\d+(?:[.,]\d+)?", text):
        return _from_number(float(text.replace(",", ".")))
    day, clock = _split_date_and_time(text)
    return datetime.combine(_day(day, orders), _time_of_day(clock) if clock else time())


def _split_date_and_time(text: str) -> tuple[str, re.Match[str] | None]:
    """Return the date, without any weekday, and the match of the time of day."""
    clock = _TIME_OF_DAY.search(text)
    day = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    return _WEEKDAY_OR_FILLER.sub("", re.sub("[年月‐–]", "-", day)).strip(" ,._-'"), clock


def _dates_by_order(figures: re.Match[str]) -> dict[str, date]:
    """Return the date that each order gives, leaving out orders that give no valid date."""
    dates = {}
    for order in _ORDERS:
        parts = dict(zip(order, figures.group(1, 3, 4), strict=True))
        form = "%Y %m %d" if len(parts["y"]) == 4 else "%y %m %d"
        with suppress(ValueError):
            dates[order] = datetime.strptime("{y} {m} {d}".format(**parts), form).date()
    return dates


def _day(text: str, orders: frozenset[str]) -> date:
    if (figures := _NUMERIC_DATE.fullmatch(text)) and (candidates := _dates_by_order(figures)):
        fitting = {
            day for order, day in candidates.items() if order in orders or len(figures[1]) == 4
        }
        if len(fitting) == 1:
            return fitting.pop()
        if not fitting:
            raise InputError(
                f"the column's dates differ in their order of day and month; {_REMEDY}"
            )
        first = "the year, the day" if "ymd" in orders & candidates.keys() else "the day"
        raise InputError(f"{first} or the month may come first; {_REMEDY}")
    words = [
        word[:3] if _MONTH.fullmatch(word) else word for word in re.findall(r"\d+|[^\W\d_]+", text)
    ]
    for form in _MONTH_NAME_FORMATS:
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
    if 30_000 < number < 80_000:  # Spreadsheets count days.
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for seconds in (number, number / 1000):
        if 5e8 < seconds < 4e9:
            return datetime.fromtimestamp(seconds, UTC)
    raise InputError(f"it is not a date; {_REMEDY}")
