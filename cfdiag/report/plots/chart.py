"""Describes what a plot shows, separately from how it is drawn."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from cfdiag.cases import condition_key, parts_of
from cfdiag.diagnosis import Explanation
from cfdiag.report.colours import QUIET, VERDICT_COLOURS

EPOCH = datetime(1970, 1, 1)


class Axis(NamedTuple):
    """`kind` is `dates` for days since `EPOCH`, and `count` for whole numbers."""

    label: str
    low: float
    high: float
    kind: Literal["number", "count", "dates"] = "number"


class Series(NamedTuple):
    """Points in order of `x`. An area is filled down to the axis. A label puts it in the legend."""

    kind: Literal["line", "area", "dashes", "dots", "rings"]
    x: np.ndarray
    y: np.ndarray
    colour: str
    label: str = ""


class Marker(NamedTuple):
    """A vertical line. Each label gets a separate row, so that labels never overlap."""

    x: float
    label: str
    colour: str


class Chart(NamedTuple):
    title: str
    detail: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    markers: Sequence[Marker] = ()


class Bar(NamedTuple):
    label: str
    share: float
    colour: str


def rating_bars(explanation: Explanation, most: int) -> list[Bar]:
    """List the best-rated conditions, giving the diagnosed ones the verdict's colour."""
    named = parts_of(condition_key(explanation.condition))
    colour = VERDICT_COLOURS[explanation.verdict]
    return [
        Bar(str(part), rating, colour if condition_key(part) in named else QUIET)
        for part, rating in explanation.ratings.nlargest(most).items()
    ]


def days_of(time: datetime | None) -> float:
    """Count days since 1970, in UTC if the time has a zone. A missing time gives NaN."""
    if time is None:
        return np.nan
    naive = time.replace(tzinfo=None) - (time.utcoffset() or timedelta())
    return (naive - EPOCH) / timedelta(days=1)
