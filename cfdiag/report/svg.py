"""A chart as a figure of the page.

Only the curves stretch with the page. Text is placed by percentages and keeps its size, so it is
as readable on a phone and on paper as on a desk.
"""

import math
from datetime import timedelta

import numpy as np
from markupsafe import Markup, escape

from cfdiag.report.chart import EPOCH, Axis, Chart, Marker, Series, plain

_WIDTH, _HEIGHT, _ROW = 400, 130, 13  # the curves' grid; heights are also pixels
_TICK_ROW = 14  # the least height that a tick's text needs
_FLIP = 0.42  # of the width: beyond it, a label on a phone has room only on its line's left
_SPARK = 72, 22
_MINUTE, _HOUR, _MONTH = 1 / 1440, 1 / 24, 365.2425 / 12
_TIME_STEPS = (_MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, 0.5, 1, 2, 7, 14)


def figure(chart: Chart) -> Markup:
    legend = "".join(
        f'<span><i class="{one.kind}" style="color:{one.colour}"></i>{_text(one.label)}</span> '
        for one in chart.series
        if one.label
    )
    return Markup(
        f"<figure><figcaption><b>{_text(chart.title)}</b> {_text(chart.detail)}</figcaption>"
        f'<p class="y">{_text(chart.y.label)}</p>{svg(chart)}'
        f'<p class="x">{_text(chart.x.label)}</p>'
        + (f'<p class="legend">{legend}</p>' if legend else "")
        + "</figure>"
    )


def svg(chart: Chart) -> Markup:
    top, height = 6 + _ROW * len(chart.markers), max(_HEIGHT, _TICK_ROW * (len(chart.y.ticks) + 2))
    x_ticks = [(_share(value, chart.x), text) for value, text in _ticks(chart.x, 5)]
    y_ticks = [(round(height * (1 - _share(at, chart.y))), text) for at, text in _ticks(chart.y, 5)]
    grid = "".join(f"M0 {y}H{_WIDTH}" for y, _ in y_ticks)
    frame = "".join(f"M{x * _WIDTH:.0f} {height}v4" for x, _ in x_ticks)
    x, y = chart.x, chart.y
    scales = f"{x.kind} {x.low:.9g} {x.high:.9g} {x.shaft_hz or 0:.6g}"
    scales += "" if y.ticks else f" {y.low:.4g} {y.high:.4g}"
    parts = [
        f'<svg height="{top + height + 19}" role="img" aria-label="{_text(chart.title)}" '
        f'data-scales="{scales}">',
        *(_line(one, chart.x, row, top + height) for row, one in enumerate(chart.markers)),
        f'<svg y="{top}" height="{height}" viewBox="0 0 {_WIDTH} {height}" '
        f'preserveAspectRatio="none"><path class="grid" d="{grid}"/>',
        *(_path(one, chart, _WIDTH, height) for one in chart.series),
        f'<path class="frame" d="M0 {height}H{_WIDTH}{frame}"/></svg>',
        *(_name(one, chart.x, row) for row, one in enumerate(chart.markers)),
        '<g text-anchor="middle">',
        *(f'<text x="{x:.1%}" y="{top + height + 16}">{text}</text>' for x, text in x_ticks),
        '</g><g text-anchor="end">',
        *(f'<text x="-5" y="{top + y + 4}">{text}</text>' for y, text in y_ticks),
        "</g></svg>",
    ]
    return Markup("".join(parts))


def sparkline(chart: Chart) -> Markup:
    """A chart's line alone, on the chart's own scales."""
    paths = "".join(_path(one, chart, *_SPARK) for one in chart.series if one.kind == "line")
    return Markup(f'<svg class="spark" aria-hidden="true">{paths}</svg>')


def _text(text: str) -> str:
    return escape(plain(text))


def _share(value: float, axis: Axis) -> float:
    return min(max((value - axis.low) / (axis.high - axis.low), 0), 1)


def _line(marker: Marker, axis: Axis, row: int, bottom: int) -> str:
    x = f"{_share(marker.x, axis):.1%}"
    return f'<line stroke="{marker.colour}" x1="{x}" x2="{x}" y1="{_ROW * row + 2}" y2="{bottom}"/>'


def _name(marker: Marker, axis: Axis, row: int) -> str:
    share = _share(marker.x, axis)
    side = 'dx="3"' if share < _FLIP else 'dx="-3" text-anchor="end"'
    return (
        f'<text class="name" fill="{marker.colour}" x="{share:.1%}" y="{_ROW * row + 11}" {side}>'
        f"{_text(marker.label)}</text>"
    )


def _placed(values: np.ndarray, axis: Axis, start: int, end: int) -> np.ndarray:
    share = ((values - np.float64(axis.low)) / (axis.high - axis.low)).clip(0, 1)
    return np.rint(start + share * (end - start)).astype(int)


def _path(series: Series, chart: Chart, width: int, height: int) -> str:
    known = np.isfinite(series.y)
    x, y = _placed(series.x[known], chart.x, 0, width), _placed(series.y[known], chart.y, height, 0)
    if not len(x):
        return ""
    paint = f'stroke="{series.colour}"'
    if series.kind in ("dots", "rings"):
        spots = dict.fromkeys(zip(x.tolist(), y.tolist(), strict=True))
        steps = "".join(f"M{a} {b}h.01" for a, b in spots)
    else:
        x, y = _extremes(x, y)
        moves = np.column_stack([x[1:] - x[:-1], y[1:] - y[:-1]]).ravel().tolist()
        steps = f"M{x[0]} {y[0]}l{' '.join(map(str, moves or [0, 0]))}".replace(" -", "-")
        if series.kind == "area":
            steps, paint = f"{steps}V{height}H{x[0]}z", f'fill="{series.colour}"'
    return f'<path class="{series.kind}" {paint} d="{steps}"/>'


def _extremes(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Only the highest and lowest point at each x, so that no peak is lost."""
    starts = np.flatnonzero(np.concatenate([[True], x[1:] != x[:-1]]))
    if len(starts) == len(x):
        return x, y
    ends = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
    falling = y[starts] > y[np.append(starts[1:], len(y)) - 1]
    ends[falling] = ends[falling, ::-1]
    kept = np.column_stack([np.ones(len(ends), bool), ends[:, 0] != ends[:, 1]])
    return np.repeat(x[starts], 2)[kept.ravel()], ends[kept]


def _ticks(axis: Axis, most: int) -> list[tuple[float, str]]:
    if axis.ticks:
        return list(axis.ticks)
    least = (axis.high - axis.low) / most
    if axis.kind == "dates":
        return _date_ticks(axis, 1.25 * least)
    step = _round_step(max(least, 1) if axis.kind == "count" else least)
    return [(at, f"{at:,g}".replace("-", "−")) for at in _multiples(step, axis.low, axis.high)]


def _date_ticks(axis: Axis, least: float) -> list[tuple[float, str]]:
    """Each names the largest unit that begins at it, which keeps them short."""
    if least <= _TIME_STEPS[-1]:
        step = next(size for size in _TIME_STEPS if size >= least)
        days = _multiples(step, axis.low, axis.high)
    else:
        months = least / _MONTH
        step = next((n for n in (1, 2, 3, 6) if n >= months), 12 * _round_step(max(months / 12, 1)))
        firsts = np.array(_multiples(step, axis.low / _MONTH, axis.high / _MONTH), int)
        days = firsts.astype("datetime64[M]").astype("datetime64[D]").astype(float).tolist()
    ticks = []
    for at in days:
        time = EPOCH + timedelta(minutes=round(at / _MINUTE))
        text = f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"
        if least > _TIME_STEPS[-1]:
            text = f"{time:%Y}" if time.month == 1 else f"{time:%b}"
        ticks.append((at, text))
    return ticks


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least)


def _multiples(step: float, low: float, high: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
