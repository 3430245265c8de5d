"""What a plot shows, apart from how it is drawn.

Matplotlib draws a chart for the library. The page draws the same chart as a few kilobytes of SVG,
which is what lets it hold hundreds of machines.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from cfdiag.diagnosis import ACT, BAD_DATA, FAULT, NORMAL, OK, PLAN, UNKNOWN, WATCH
from cfdiag.labels import printable

SIGNAL, HEALTHY, QUIET = "#1f5fa8", "#5aa982", "#8b95a3"
VERDICT_COLOURS = {FAULT: "#c2362b", UNKNOWN: "#b86e00", BAD_DATA: "#667085", NORMAL: "#1f7a4d"}
PRIORITY_COLOURS = {ACT: "#8f1d14", PLAN: "#c2510f", WATCH: "#8f7400", OK: "#1f7a4d"}
MARKER_ROWS = 3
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
    """A vertical line. Its label stands in one of `MARKER_ROWS` rows, clear of its neighbours'."""

    x: float
    label: str
    colour: str
    row: int = 0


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
    return f"{quantity} ({unit})" if unit else quantity


def grade(value: float) -> str:
    """To two digits, or to the whole number where that is longer."""
    return "–" if np.isnan(value) else f"{value:.2g}" if abs(value) < 10 else f"{value:,.0f}"
