"""Works out a measuring point's priority by a vote among its latest visits."""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cfdiag.fitted import FITTED
from cfdiag.history.database import DAY, EARLIEST, LEVELS
from cfdiag.history.visits import (
    Reading,
    Visit,
    by_setting,
    interval_of,
    length_of,
    repeats_of,
    visits_of,
    worst_of,
)
from cfdiag.priors import FEWEST_IN_A_TREND, SAME_RATE, UNDATED_ROUND

RECENT_VISITS = 32  # this many of the latest visits are read in full
OLDER_VISITS = 24  # a trend samples this many earlier visits, at ever longer steps
STALE_INTERVALS = 3  # a point is stale after this many of its usual intervals

_MAX_READINGS_PER_VISIT = 16  # with more, fewer visits are read
_WATCH = LEVELS["watch"]
_NEWEST_FIRST = "ORDER BY time DESC, digest DESC"
_HERE = "place = :place AND time <= :until"
_VALID = "place = :place AND priority IS NOT NULL"
_LATEST = f"SELECT {', '.join(Reading._fields)} FROM readings WHERE {_HERE}"
_PLAN_OR_ACT = f"{_LATEST} AND priority IN ('plan', 'act') AND time >= :start"
_DATED = f"{_LATEST} AND priority IS NOT NULL AND dated AND time >= :start"
_LAST_ROUND = f"{_LATEST} AND priority IS NOT NULL AND time >= :start AND time > :round"
_OF_ONE_SETTING = f"""
    {_LATEST} AND priority IS NOT NULL AND time >= :start AND direction IS :direction
    AND (sample_rate IS :rate OR abs(sample_rate / :rate - 1) <= {SAME_RATE})"""
_STRIDES = ", ".join(f"({1.3**step:.3f})" for step in range(1, OLDER_VISITS + 1))
_OLDER_RISES = f"""
    SELECT at, (SELECT max(rise) FROM readings
                WHERE place = :place AND time BETWEEN max(at - :visit, :start) AND at + :visit)
    FROM (
        SELECT DISTINCT (SELECT time FROM readings WHERE {_VALID} AND time >= :start
                         AND time <= :now - :span * column1 ORDER BY time DESC LIMIT 1) AS at
        FROM (VALUES {_STRIDES})
    ) WHERE at IS NOT NULL ORDER BY at DESC"""
# Finds the last ok reading that has nothing worse in its visit or in the visit before.
_LAST_OK = f"""
    SELECT time FROM readings AS later
    WHERE place = :place AND time >= :start AND time < :before AND priority = 'ok'
    AND NOT EXISTS (
        SELECT 1 FROM readings WHERE place = :place AND priority != 'ok'
        AND time <= later.time + :visit AND time >= max(:start, ifnull(
            (SELECT time FROM readings WHERE {_VALID} AND time >= :start
             AND time < later.time - :visit ORDER BY time DESC LIMIT 1), later.time) - :visit))
    ORDER BY time DESC LIMIT 1"""
_FIRST_ABOVE_OK = """
    SELECT time FROM readings WHERE place = :place AND time >= :start AND priority != 'ok'
    ORDER BY time LIMIT 1"""


class Vote(NamedTuple):
    """The level on which a point's latest visits agree.

    Attributes:
        deciding: the newest reading that shows this level.
        unconfirmed: a worse reading that no other visit has confirmed yet.
        visits: the visits that voted, newest first. This is empty if the level is `ok`.
        newest: the worst reading of the last visit.
    """

    level: int
    deciding: Reading
    unconfirmed: Reading | None
    visits: Sequence[Visit]
    newest: Reading


@dataclass
class Point:
    """What the readings of one measuring point show. Times are in ticks.

    Attributes:
        place: the point's id in the table `points`.
        last: the newest reading, valid or not.
        first: the time of the oldest reading that was loaded.
        failed: a reading of bad data at the last visit, unless a valid reading replaced it.
        visits: how many visits since the last repair were loaded.
        previous_level: the level before the last visit.
        measured: the time of the newest valid reading.
        clock: the time of the newest reading whose time can be trusted.
        vote: None if there is no valid reading since the last repair.
        since: the time at which the point left `ok`.
        series: (days from the newest visit, rise), newest first, if the point may be rising.
    """

    place: int
    machine: str | None
    point: str | None
    repaired: int | None
    criticality: int | None
    last: Reading
    first: int
    failed: Reading | None = None
    visits: int = 0
    previous_level: int = 0
    measured: int | None = None
    interval: int | None = None
    clock: int | None = None
    vote: Vote | None = None
    since: int | None = None
    notes: list[str] = field(default_factory=list)
    series: list[tuple[float, float]] = field(default_factory=list)


def point_of(
    db: sqlite3.Connection,
    until: int,
    place: int,
    machine: str | None,
    name: str | None,
    repaired: int | None,
    criticality: int | None,
) -> Point | None:
    """Assess a point from its readings up to `until`, or return None if it has no readings."""
    params = {"place": place, "until": until, "start": EARLIEST if repaired is None else repaired}
    if not (latest := _newest(db, _LATEST, params, RECENT_VISITS)):
        return None
    point = Point(place, machine, name, repaired, criticality, latest[0], latest[-1].time)
    visits, has_older = _recent_visits(db, params, latest, point)
    # A stray undated recording may be of any age, but a steady run of them is a live feed.
    undated = next((at for at, reading in enumerate(latest) if reading.dated), len(latest))
    is_feed = undated >= 3 and interval_of(latest[:undated]) is not None
    point.clock = next((reading.time for reading in latest if reading.dated or is_feed), None)
    if not all(reading.priority for reading in latest):
        _add_failure(
            point, [reading for reading in latest if reading.time >= params["start"]], is_feed
        )
    if not visits:
        return point

    # Until there is a second visit, the repeats within the first vote in place of visits.
    voters = visits if len(visits) > 1 else repeats_of(visits[0])
    point.vote = vote = _highest_vote(db, params, point, visits, voters, is_feed)
    point.visits, point.previous_level = len(visits), _previous_level(visits, vote)
    if len(voters) == 1 and vote.level > _WATCH:
        basis = "visit" if len(visits[0]) > 1 else "reading"
        point.notes.append(f"the priority rests on one {basis}")

    params["visit"] = 2 * length_of(voters)  # older visits may have taken longer
    if vote.level:
        point.since = _onset(db, params, vote.deciding)
    if len(visits) >= FEWEST_IN_A_TREND and (
        vote.level or (_rise_of(visits[0]) or 0) >= FITTED.watch_rise
    ):
        point.series = _rise_series(db, params, visits, has_older)
    return point


def _add_failure(point: Point, since_repair: Sequence[Reading], is_feed: bool) -> None:
    """Set `point.failed` if the last visit, or the last dated visit, gave bad data."""
    dated = [reading for reading in since_repair if reading.dated and not is_feed]
    point.failed = _failed_reading(since_repair, point.interval) or _failed_reading(
        dated, point.interval
    )
    if point.failed:  # an undated stray does not show when the point last gave data
        valid_times = (reading.time for reading in dated if reading.priority)
        point.measured = next(valid_times, point.measured)


def _highest_vote(
    db: sqlite3.Connection,
    params: dict[str, int],
    point: Point,
    visits: Sequence[Visit],
    voters: Sequence[Visit],
    is_feed: bool,
) -> Vote:
    """Also vote among readings that the latest visits must not clear, and take the worst result."""
    votes = [_vote(voters), *_votes_of_rare_settings(db, params, voters)]
    has_undated = not (is_feed or all(visit[0].dated for visit in voters[:5]))
    if has_undated and (
        dated := _newest(db, _DATED, params, RECENT_VISITS * _MAX_READINGS_PER_VISIT)
    ):
        if not voters[0][0].dated:
            point.notes.append("the last reading has no date, and cannot lower the priority")
        votes.append(_vote(visits_of(dated, point.interval)))
    if point.machine is None and sum(map(len, visits)) > 1:
        point.notes.append("these recordings name no machine; give each its machine's name")
        span = DAY if visits[0][0].dated else UNDATED_ROUND * DAY
        votes += _votes_of_unnamed(db, params | {"round": visits[0][-1].time - span})
    return max(votes, key=lambda vote: vote.level)


def _previous_level(visits: Sequence[Visit], vote: Vote) -> int:
    was_raised = any(reading.priority != "ok" for visit in visits[1:4] for reading in visit)
    if not (was_raised or vote.level):
        return 0
    if vote.newest not in visits[0]:  # the last visit had no part in the vote
        return vote.level
    return _vote(visits[1:]).level if visits[1:] else 0


def _onset(db: sqlite3.Connection, params: dict[str, int], deciding: Reading) -> int:
    if last_ok := db.execute(_LAST_OK, params | {"before": deciding.time}).fetchone():
        params = params | {"start": last_ok[0]}
    return db.execute(_FIRST_ABOVE_OK, params).fetchone()[0]


def _newest(
    db: sqlite3.Connection, query: str, params: Mapping[str, object], limit: int
) -> list[Reading]:
    return list(map(Reading._make, db.execute(f"{query} {_NEWEST_FIRST} LIMIT {limit}", params)))


def _recent_visits(
    db: sqlite3.Connection, params: dict[str, int], latest: list[Reading], point: Point
) -> tuple[list[Visit], bool]:
    """Load the visits since the last repair, and tell whether there may be older ones.

    This also sets `point.measured` and `point.interval`.
    """
    query, limit = f"{_LATEST} AND priority IS NOT NULL", RECENT_VISITS
    valid = (
        latest if all(reading.priority for reading in latest) else _newest(db, query, params, limit)
    )
    visits = visits_of(valid, interval := interval_of(valid))
    if len(valid) == limit and len(visits) < limit:
        limit *= min(math.ceil(limit / len(visits)), _MAX_READINGS_PER_VISIT)
        valid = _newest(db, query, params, limit)
        visits = visits_of(valid, interval := interval_of(valid))
    point.measured = valid[0].time if valid else None
    point.interval = interval or interval_of(latest)
    if valid and valid[-1].time < params["start"]:
        valid = [reading for reading in valid if reading.time >= params["start"]]
        visits = visits_of(valid, interval)
    if len(valid) == limit and 1 < len(visits) < limit:
        visits.pop()  # the oldest may have been cut short
    return visits[:RECENT_VISITS], len(valid) == limit or len(visits) > RECENT_VISITS


def _failed_reading(readings: Sequence[Reading], interval: int | None) -> Reading | None:
    """Find bad data in any direction of the last visit, since each may have a separate sensor."""
    if not readings:
        return None
    last = {reading.direction: reading for reading in visits_of(readings, interval)[0]}
    return next((reading for reading in last.values() if not reading.priority), None)


def _vote(visits: Sequence[Visit]) -> Vote:
    """Vote with hysteresis, so that a machine near a limit does not keep crossing it.

    A visit that only just misses the current level is left out of the vote.
    """
    if not any(reading.nearly for visit in visits[:5] for reading in visit):
        return _two_of_three(visits)
    counted = [visits[-1]]
    for visit in visits[-2::-1]:
        nearly = max(LEVELS[reading.nearly or reading.priority] for reading in visit)
        so_far = _two_of_three(counted)
        if so_far.unconfirmed or not LEVELS[worst_of(visit).priority] < so_far.level <= nearly:
            counted = [visit, *counted]
    return _two_of_three(counted)._replace(newest=worst_of(visits[0]))


def _two_of_three(visits: Sequence[Visit]) -> Vote:
    """Find the level that two of the last three visits reach."""
    last_five = list(map(worst_of, visits[:5]))
    last_three, newest = last_five[:3], last_five[0]
    levels = [LEVELS[reading.priority] for reading in last_three]
    level = _second_highest(levels)
    if level >= _WATCH:  # two of five suffice here, so that a borderline fault does not flap
        ceiling = max(_second_highest([LEVELS[reading.priority] for reading in last_five]), level)
        level = max(seen for seen in levels if seen <= ceiling)
    # A single worse visit counts until two later visits, or one on each side, contradict it.
    outlier = None
    if levels[0] > level:
        outlier = newest
    elif len(levels) == 2 and levels[1] > level:
        outlier = last_three[1]
    if outlier and level < _WATCH:
        unconfirmed = outlier if LEVELS[outlier.priority] > _WATCH else None
        return Vote(_WATCH, outlier, unconfirmed, visits, newest)
    return Vote(level, last_three[levels.index(level)], outlier, visits if level else (), newest)


def _second_highest(levels: list[int]) -> int:
    return sorted(levels)[-2] if len(levels) > 1 else levels[0]


def _votes_of_rare_settings(
    db: sqlite3.Connection, params: dict[str, int], visits: Sequence[Visit]
) -> list[Vote]:
    """Vote separately for each setting that some of the last visits lack.

    A sensor may send its fast waveform only once a day, and the visits between cannot clear a fault
    that it shows. A fault at `plan` or `act` stays even after that waveform stops coming.
    """
    readings = [reading for visit in visits for reading in visit[::-1]]
    votes = []
    settings = by_setting([*readings, *_newest(db, _PLAN_OR_ACT, params, 1)])
    for setting in settings if len(settings) > 1 else ():
        if all(any(reading in setting for reading in visit) for visit in visits[:3]):
            continue
        setting_params = params | {
            "direction": setting[0].direction,
            "rate": setting[0].sample_rate,
        }
        same_setting = _newest(db, _OF_ONE_SETTING, setting_params, RECENT_VISITS)
        if interval := interval_of(same_setting):
            vote = _vote(visits_of(same_setting, interval))
            if (
                vote.level > _WATCH
                or readings[0].time - same_setting[0].time < STALE_INTERVALS * interval
            ):
                votes.append(vote)
    return votes


def _votes_of_unnamed(db: sqlite3.Connection, params: dict[str, int]) -> list[Vote]:
    """Let the worst recording of a round decide, since each may be of a different machine.

    Recordings with distinct times may equally be of one machine, so there the worst gives at most
    `watch`.
    """
    survey = list(map(Reading._make, db.execute(_LAST_ROUND, params)))
    worst = max(survey, key=lambda reading: (LEVELS[reading.priority], reading.time))
    is_timed = worst.dated and sum(reading.time == worst.time for reading in survey) == 1
    level = min(LEVELS[worst.priority], _WATCH) if is_timed else LEVELS[worst.priority]
    unconfirmed = worst if LEVELS[worst.priority] > level else None
    return [Vote(level, worst, unconfirmed, [[worst]], worst)] if len(survey) > 1 else []


def _rise_of(visit: Visit) -> float | None:
    if len(visit) == 1:
        return visit[0].rise
    return max((reading.rise for reading in visit if reading.rise is not None), default=None)


def _rise_series(
    db: sqlite3.Connection, params: dict[str, int], visits: Sequence[Visit], has_older: bool
) -> list[tuple[float, float]]:
    now, pairs = visits[0][-1].time, [(visit[-1].time, _rise_of(visit)) for visit in visits]
    if has_older and (span := now - visits[-1][0].time):
        pairs += db.execute(_OLDER_RISES, params | {"now": now, "span": span}).fetchall()
    if pairs[0][1] is None:
        return []
    return [
        ((time - now) / DAY, rise)
        for time, rise in pairs
        if rise is not None and math.isfinite(rise)
    ]
