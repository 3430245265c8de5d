"""A chart as inline SVG: whole-number coordinates, and at most two points a unit of width."""

import math
from collections.abc import Callable
from datetime import timedelta

import numpy as np
from markupsafe import Markup, escape

from cfdiag.report.chart import EPOCH, Axis, Chart, Series, plain

_WIDTH, _HEIGHT = 572, 204
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 564, 6, 168
_MINUTE, _HOUR, _MONTH = 1 / 1440, 1 / 24, 365.2425 / 12
_TIME_STEPS = (_MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, 0.5, 1, 2, 7, 14)

_Placer = Callable[[np.ndarray], np.ndarray]


def svg(chart: Chart) -> Markup:
    def across(values: np.ndarray | float) -> np.ndarray:
        return _placed(values, chart.x, _LEFT, _RIGHT)

    def up(values: np.ndarray | float) -> np.ndarray:
        return _placed(values, chart.y, _BOTTOM, _TOP)

    x_ticks = [(across(value), text) for value, text in _ticks(chart.x, 7)]
    y_ticks = [(up(value), text) for value, text in _ticks(chart.y, 5)]
    grid = "".join(f"M{_LEFT} {y}H{_RIGHT}" for y, _ in y_ticks)
    frame = f"M{_LEFT} {_BOTTOM}H{_RIGHT}" + "".join(f"M{x} {_BOTTOM}v4" for x, _ in x_ticks)
    markers = [
        f'<path class="marker" stroke="{one.colour}" d="M{across(one.x)} {_TOP}V{_BOTTOM}"/>'
        for one in chart.markers
    ]
    names = [
        f'<text class="name" fill="{one.colour}" x="{across(one.x) + 3}" '
        f'y="{_TOP + 10 + 13 * one.row}">{_text(one.label)}</text>'
        for one in chart.markers
    ]
    parts = [
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{_text(chart.title)}">',
        f'<path class="grid" d="{grid}"/>',
        *markers,
        *(_path(one, across, up) for one in chart.series),
        *names,
        f'<path class="frame" d="{frame}"/><g text-anchor="middle">',
        *(f'<text x="{x}" y="{_BOTTOM + 17}">{text}</text>' for x, text in x_ticks),
        f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 3}">{_text(chart.x.label)}</text>',
        f'<text transform="rotate(-90)" x="-{(_TOP + _BOTTOM) // 2}" y="11">',
        f'{_text(chart.y.label)}</text></g><g text-anchor="end">',
        *(f'<text x="{_LEFT - 5}" y="{y + 4}">{text}</text>' for y, text in y_ticks),
        "</g></svg>",
    ]
    return Markup("".join(parts))


def _text(text: str) -> str:
    return escape(plain(text))


def _placed(values: np.ndarray | float, axis: Axis, start: int, end: int) -> np.ndarray:
    share = np.clip((values - np.float64(axis.low)) / (axis.high - axis.low), 0, 1)
    return np.rint(start + share * (end - start)).astype(int)


def _path(series: Series, across: _Placer, up: _Placer) -> str:
    known = np.isfinite(series.y)
    x, y = across(series.x[known]), up(series.y[known])
    if not len(x):
        return ""
    paint = f'stroke="{series.colour}"'
    if series.kind in ("dots", "rings"):
        spots = dict.fromkeys(zip(x.tolist(), y.tolist(), strict=True))
        steps = "".join(f"M{a} {b}h0" for a, b in spots)
    else:
        x, y = _extremes(x, y)
        moves = " ".join(map(str, np.diff([x, y]).T.ravel().tolist())).replace(" -", "-")
        steps = f"M{x[0]} {y[0]}" + (f"l{moves}" if moves else "")
        if series.kind == "area":
            steps, paint = f"{steps}V{_BOTTOM}H{x[0]}z", f'fill="{series.colour}"'
    return f'<path class="{series.kind}" {paint} d="{steps}"/>'


def _extremes(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Only the highest and lowest point at each x, in their order, so that no peak is lost."""
    order = np.lexsort([y, x])
    lasts = np.flatnonzero(np.diff(x[order], append=-1))
    kept = np.union1d(order[lasts], order[np.r_[0, lasts[:-1] + 1]])
    return x[kept], y[kept]


def _ticks(axis: Axis, most: int) -> list[tuple[float, str]]:
    least = (axis.high - axis.low) / most
    if axis.kind == "dates":
        return _date_ticks(axis, 1.2 * least)
    step = _round_step(max(least, 1) if axis.kind == "count" else least)
    return [(at, f"{at:,g}".replace("-", "−")) for at in _multiples(step, axis.low, axis.high)]


def _date_ticks(axis: Axis, least: float) -> list[tuple[float, str]]:
    if least <= _TIME_STEPS[-1]:
        step = next(size for size in _TIME_STEPS if size >= least)
        days = _multiples(step, axis.low, axis.high)
        spelling = "%d %b %H:%M" if step < 1 else "%d %b"
    else:
        months = least / _MONTH
        step = next((n for n in (1, 2, 3, 6) if n >= months), 12 * _round_step(max(months / 12, 1)))
        firsts = np.array(_multiples(step, axis.low / _MONTH, axis.high / _MONTH), int)
        days = firsts.astype("datetime64[M]").astype("datetime64[D]").astype(float).tolist()
        spelling = "%b %Y"
    times = (EPOCH + timedelta(minutes=round(at / _MINUTE)) for at in days)
    return [(at, time.strftime(spelling).lstrip("0")) for at, time in zip(days, times, strict=True)]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least)


def _multiples(step: float, low: float, high: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
