"""Draws a chart on Matplotlib axes. Matplotlib is imported only when something is drawn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cfdiag.report.colours import QUIET
from cfdiag.report.plots.chart import EPOCH, Chart
from cfdiag.report.wording import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 0.8},
    "dashes": {"linestyle": "--", "linewidth": 1.2},
    "dots": {"linestyle": "", "marker": "o", "markersize": 5},
    "rings": {"linestyle": "", "marker": "o", "markersize": 4, "alpha": 0.6},
}


def axes_for(ax: "Axes | None", size: tuple[float, float] = (7, 3.2)) -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def literal(text: object) -> str:
    """Escape users' text, which Matplotlib would read as mathematics between two `$` signs."""
    return plain(text).replace("$", r"\$")


def add_legend(ax: "Axes", entries: Sequence[tuple[Any, object]], **options: Any) -> None:
    # The labels are set afterwards, since Matplotlib drops one that starts with an underscore.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["label"] * len(entries), fontsize="small", **options)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(literal(label))


def draw(chart: Chart, ax: "Axes | None") -> "Axes":
    from matplotlib import dates

    ax = axes_for(ax)
    shift = dates.date2num(EPOCH) if chart.x.kind == "dates" else 0
    entries = []
    for series in chart.series:
        if series.kind == "area":
            style: dict[str, Any] = {"color": series.colour, "alpha": 0.3, "linewidth": 0}
            handle: Any = ax.fill_between(series.x, chart.y.low, series.y, **style)
        else:
            [handle] = ax.plot(
                series.x + shift, series.y, color=series.colour, **_STYLES[series.kind]
            )
        entries += [(handle, series.label)] if series.label else []
    for row, (x, label, colour) in enumerate(chart.markers):
        x += shift
        ax.axvline(x, color=colour, linestyle="--", linewidth=0.8, zorder=1)
        is_left = x - shift < 0.4 * chart.x.high + 0.6 * chart.x.low
        ax.annotate(
            label,
            (x, 1),
            (2 if is_left else -2, -11 * (row + 1)),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            horizontalalignment="left" if is_left else "right",
            color=colour,
            size="small",
            clip_on=True,  # the user may zoom in
        )
    if chart.x.kind == "dates":
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif chart.x.kind == "count":
        ax.locator_params("x", integer=True)
    ax.set(xlim=(chart.x.low + shift, chart.x.high + shift), ylim=(chart.y.low, chart.y.high))
    ax.set(xlabel=literal(chart.x.label), ylabel=literal(chart.y.label))
    ax.set_title(chart.title, loc="left")
    ax.set_title(literal(chart.detail), loc="right", size="small", color=QUIET)
    if entries:
        add_legend(ax, entries)
    return ax
