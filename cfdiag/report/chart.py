"""What a plot shows, apart from how it is drawn.

Matplotlib draws a chart for the library. The page draws the same chart as a few kilobytes of SVG,
which is what lets it hold hundreds of machines.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from cfdiag.diagnosis import ACT, BAD_DATA, FAULT, NORMAL, OK, PLAN, UNKNOWN, WATCH
from cfdiag.labels import printable

# Each has a contrast of 4.5 on white and on the page's grey, so that text may take any of them.
SIGNAL, HEALTHY, QUIET = "#1f5fa8", "#1f7a4d", "#566170"
VERDICT_COLOURS = {FAULT: "#c2362b", UNKNOWN: "#965a00", BAD_DATA: QUIET, NORMAL: HEALTHY}
PRIORITY_COLOURS = {ACT: "#8f1424", PLAN: "#b8480a", WATCH: "#7a6700", OK: HEALTHY}
EPOCH = datetime(1970, 1, 1)


class Axis(NamedTuple):
    """`kind` is `dates` for days since `EPOCH`, and `count` for whole numbers.

    `ticks` replace the round numbers. `shaft_hz` is given for an axis in orders.
    """

    label: str
    low: float
    high: float
    kind: Literal["number", "count", "dates"] = "number"
    ticks: Sequence[tuple[float, str]] = ()
    shaft_hz: float | None = None


class Series(NamedTuple):
    """Points in order of `x`. An area is filled down to the axis. A label puts it in the legend."""

    kind: Literal["line", "area", "dashes", "dots", "rings"]
    x: np.ndarray
    y: np.ndarray
    colour: str
    label: str = ""


class Marker(NamedTuple):
    """A vertical line. Each label has a row of its own, so that none meet at any width."""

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


def plain(text: object) -> str:
    """Users' text on one line, with nothing in it that cannot be seen."""
    return printable(" ".join(str(text).split()))


def with_unit(quantity: str, unit: str | None) -> str:
    return f"{quantity} ({unit or 'unit not given'})"


def digits(value: float) -> str:
    """To three digits, or to the whole number where that is longer."""
    return "–" if np.isnan(value) else f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}"


def speed(mm_s: float) -> str:
    """Rounded as an action rounds it, so that the two agree."""
    return f"{mm_s:.1f}" if mm_s >= 1 else f"{mm_s:.2g}"


def days_of(time: datetime | None) -> float:
    """Days since 1970, in UTC if the time has a zone. NaN without a time."""
    if time is None:
        return np.nan
    naive = time.replace(tzinfo=None) - (time.utcoffset() or timedelta())
    return (naive - EPOCH) / timedelta(days=1)


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
