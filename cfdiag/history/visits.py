"""Groups a point's readings into visits, and finds the usual interval between visits.

A *visit* is the readings that were taken close together. A *setting* is a direction and a sample
rate. The interval is measured between readings of one setting, so it does not depend on how many
waveforms a visit has, or on how long a visit takes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from operator import attrgetter
from statistics import median_low
from typing import NamedTuple

from cfdiag.history.database import DAY, LEVELS, SECOND
from cfdiag.priors import SAME_RATE

# A setting that is measured again within a hundredth of the usual interval, held between these
# limits, is a repeat and not a new visit.
_REPEATS_PER_INTERVAL, _MIN_REPEAT_SPAN, _MAX_REPEAT_SPAN = 100, 600 * SECOND, 7200 * SECOND
# A visit lasts at most a quarter of the usual interval, or half a day if no interval is known.
_VISITS_PER_INTERVAL, _DEFAULT_VISIT_SPAN = 4, DAY // 2
_MIN_FEED_READINGS = 6
_SETTING = attrgetter("direction", "sample_rate")


class Reading(NamedTuple):
    """The columns of a reading that the history's index holds. Bad data has no `priority`."""

    time: int
    priority: str
    rise: float | None
    dated: int
    id: int
    direction: str | None
    sample_rate: float | None
    nearly: str | None = None  # a higher priority that the reading only just missed


Visit = list[Reading]
"""A visit's readings are in order of time."""


def by_setting(readings: Sequence[Reading]) -> list[list[Reading]]:
    """Group readings by direction and sample rate, keeping their order."""
    if len(set(map(_SETTING, readings))) == 1:
        return [list(readings)]
    rates = _nominal_rates(readings)
    settings = defaultdict(list)
    for reading in readings:
        settings[reading.direction, rates[reading.sample_rate]].append(reading)
    return list(settings.values())


def interval_of(readings: Sequence[Reading]) -> int | None:
    """Find the usual time between visits. The readings must be sorted newest first."""
    gaps = [
        later.time - earlier.time
        for setting in by_setting(readings)
        for later, earlier in pairwise(setting)
    ]
    if long := sorted(gap for gap in gaps if gap >= _MIN_REPEAT_SPAN):
        repeat = _repeat_span(long[2 * len(long) // 3])
        return median_low([gap for gap in long if gap >= repeat])
    if len(gaps) < _MIN_FEED_READINGS - 1 or not any(gaps):
        return None
    if all(reading.dated for reading in readings):
        return median_low(filter(None, gaps))
    # Files that were copied in together are moments apart.
    return _MIN_REPEAT_SPAN if sum(gaps) >= len(gaps) * SECOND else None


def visits_of(readings: Sequence[Reading], interval: int | None) -> list[Visit]:
    """Group readings into visits. Both are sorted newest first.

    A setting that is measured again starts a new visit, unless it is an immediate repeat. An
    undated file never counts as a repeat, because its time is only a stand-in.
    """
    longest = interval // _VISITS_PER_INTERVAL if interval else _DEFAULT_VISIT_SPAN
    if all(later.time - earlier.time > longest for later, earlier in pairwise(readings)):
        return [[reading] for reading in readings]  # the usual case, kept quick for a large plant
    repeat = min(_repeat_span(interval or 0), longest)
    rates = _nominal_rates(readings)
    visits: list[Visit] = []
    taken: dict[tuple, int] = {}
    for reading in reversed(readings):
        setting = reading.direction, rates[reading.sample_rate]
        is_apart = not visits or reading.time - visits[-1][0].time > longest
        is_again = setting in taken and (
            reading.time - taken[setting] > repeat or not reading.dated
        )
        if is_apart or is_again or reading.dated != visits[-1][0].dated:
            visits.append([])
            taken = {}
        visits[-1].append(reading)
        taken.setdefault(setting, reading.time)
    return visits[::-1]


def repeats_of(visit: Visit) -> list[Visit]:
    """Split a visit into each setting's last reading, each one's last but one, and so on.

    Among readings with the same time, the worst counts as the last, so that the others cannot clear
    it.
    """
    ordered = sorted(
        visit, key=lambda reading: (reading.time, LEVELS[reading.priority]), reverse=True
    )
    return [sorted(filter(None, repeat)) for repeat in zip_longest(*by_setting(ordered))]


def worst_of(visit: Visit) -> Reading:
    """Pick a visit's worst reading, since a fault may show in only one direction or at one rate."""
    if len(visit) == 1:
        return visit[0]
    return max(
        visit, key=lambda reading: (LEVELS[reading.priority], reading.rise or 0, reading.time)
    )


def length_of(visits: Iterable[Visit]) -> int:
    """Return the duration of the longest visit."""
    return max(visit[-1].time - visit[0].time for visit in visits)


def _repeat_span(interval: int) -> int:
    return min(max(interval // _REPEATS_PER_INTERVAL, _MIN_REPEAT_SPAN), _MAX_REPEAT_SPAN)


def _nominal_rates(readings: Sequence[Reading]) -> dict[float | None, float]:
    """Map each sample rate to the lowest rate near it, since loggers' clocks differ a little."""
    nominal, lowest = {}, 0.0
    for rate in sorted({reading.sample_rate for reading in readings}, key=lambda rate: rate or 0):
        lowest = rate if rate and rate > lowest * (1 + SAME_RATE) else lowest
        nominal[rate] = lowest
    return nominal
