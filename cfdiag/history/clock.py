"""Finds when a reading was taken, from its file's name if need be, and detects a wrong clock."""

import re
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

from cfdiag.history.database import DAY, EARLIEST, ticks

_TWO_YEARS = 730 * DAY
_UNIT = r"[-_ ]?(?:rpm|cpm|k?hz|k?sps|kw|hp|pts|samples|lines|mm|mv|v|g|ms|kg|nm|deg)(?![a-z])"
_TIMESTAMP = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<separator>[-._]?)(?P<month>\d\d)(?P=separator)(?P<day>\d\d)"
    r"(?:(?:[-._ t]{0,3}| at )(?!(?:19|20)\d\d[-._][01]\d[-._][0-3]\d)"
    r"(?P<hour>\d\d|\d(?=[-._:h]?\d\d[-._ \d]*[ap]m|[_ ]?[ap]m))"
    r"(?:[-._:h]?(?P<minute>\d\d)(?:[-._:m]?(?P<second>\d\d))?|(?=[_ ]?[ap]m(?![a-z])))"
    rf"(?!\d|{_UNIT})(?:\.\d+)?(?:[-_ ]?(?P<half>[ap])\.?m(?![a-z\d]))?"
    r"(?:[_ ]?(?P<utc>z|utc|gmt)(?![a-z]))?"
    rf"(?:[_ ]?(?P<sign>[-+])"
    r"(?P<hours>[01]\d(?=[:_]?(?:00|30|45))|(?<=[ct].)[01]?\d|(?<=\+)[01]?\d)"
    rf"(?:[:_]?(?P<minutes>00|30|45))?(?!\d|{_UNIT}))?)?(?!\d)"
)
_SERIAL_PREFIX = re.compile(r"(?<![a-z])(?:s[-_]?n|ser|serial|id|no|nr|pn|wo|tag)[-_ .#]?$")


class Dating(NamedTuple):
    """A reading's time in ticks. If it is not `dated`, the time is a stand-in, and `note` may say
    why."""

    time: int
    dated: bool
    note: str | None = None


def now() -> int:
    """Take the earlier of local time and UTC, since a reading with no zone may be in either. No
    point then turns stale too soon."""
    return min(ticks(datetime.now()), ticks(datetime.now(UTC)))


def latest_possible() -> int:
    """Return the latest time that a correct clock can show in any zone."""
    return now() + DAY


def time_of(stated: datetime | None, file: str | None) -> Dating:
    if stated is not None:
        return Dating(ticks(stated), True)
    times = times_in(Path(file).stem) if file else set()
    if len(times) == 1:
        return Dating(times.pop(), True)
    note = (
        "the file's name can be read as several times, so the reading is undated" if times else None
    )
    return Dating(saved_at(file) or ticks(datetime.now(UTC)), False, note)


def saved_at(file: str | None) -> int | None:
    with suppress(OSError, ValueError):
        return Path(file).stat().st_mtime_ns // 1000 if file else None
    return None


def times_in(name: str) -> set[int]:
    """Find every time that a file's name may mean.

    Eight bare digits count only if the name has no date with separators or with a time of day.
    """
    name, clear, bare = name.casefold(), set[int](), set[int]()
    for match in _TIMESTAMP.finditer(name):
        if match["separator"] or not _SERIAL_PREFIX.search(name[: match.start()]):
            with suppress(ValueError):
                (clear if match["separator"] or match["hour"] else bare).update(
                    _possible_times(match)
                )
    return clear or bare


def _possible_times(match: re.Match[str]) -> set[int]:
    day = datetime(*map(int, match.group("year", "month", "day")))  # type: ignore[arg-type]
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "p")
    if hour > 23 or minute > 59 or second > 59:  # some other number, such as a speed
        return {ticks(day)}
    time = day.replace(hour=hour, minute=minute, second=second)
    if not match["hours"]:
        return {ticks(time)}
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    zoned = ticks(time.replace(tzinfo=timezone(offset if match["sign"] == "+" else -offset)))
    # A minus may also join the two ends of a time span, as in 0600-0700.
    is_offset = match["sign"] == "+" or match["utc"] or match["second"] or "t" in match[0]
    return {zoned} if is_offset else {zoned, ticks(time)}


def is_misdated(db: sqlite3.Connection, place: int, time: int, batch_began: int) -> bool:
    """Whether a time lies in the future, or years before the point's other readings.

    The time is compared with the newest reading from before this batch, and with the oldest of
    all. The files of one batch may therefore come in any order.
    """
    latest = latest_possible()
    if time > latest:
        return True
    dated, params = "FROM readings WHERE place = ? AND dated AND time <= ?", (place, latest)
    newest = db.execute(f"SELECT time {dated} ORDER BY time DESC LIMIT 1", params).fetchone()
    if not newest or time > newest[0] - _TWO_YEARS:
        return False
    oldest, newest_before = db.execute(
        f"SELECT min(time), max(time) FILTER (WHERE ifnull(arrived, 0) < {batch_began}) {dated}",
        params,
    ).fetchone()
    return time <= max(oldest, EARLIEST if newest_before is None else newest_before) - _TWO_YEARS


def time_after_last(db: sqlite3.Connection, place: int) -> int:
    """Place a misdated reading just after its point's last, so that a stale point stays stale."""
    (last,) = db.execute(
        "SELECT max(time) FROM (SELECT max(time) AS time FROM readings "
        "WHERE place = :place AND time <= :until UNION SELECT max(time) FROM repairs JOIN points "
        "USING (machine_key) WHERE id = :place AND time <= :until)",
        {"place": place, "until": latest_possible()},
    ).fetchone()
    return now() if last is None else last + 1
