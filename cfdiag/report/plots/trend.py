"""The chart of how one measuring point has changed."""

from collections.abc import Sequence

import numpy as np

from cfdiag.report.colours import QUIET, VERDICT_COLOURS
from cfdiag.report.plots.chart import Axis, Chart, Series

AXES = {
    "rise": "Rise over its baseline (dB)",
    "velocity": "Velocity (mm/s RMS)",
}
Level = tuple[float, str, str]
"""A height, its label and its colour."""


def trend(
    days: np.ndarray,
    values: np.ndarray,
    states: Sequence[str],
    label: str,
    levels: Sequence[Level] = (),
    earlier: Series | None = None,
) -> Chart:
    """A dot a recording, in the colour of its state. If any of `days` is NaN, they are counted."""
    timed = not np.isnan(days).any()
    x, kinds = days if timed else np.arange(1.0, len(days) + 1), np.array(states)
    series = [Series("line", x, values, QUIET), *([earlier] if earlier and timed else [])]
    places = np.concatenate([one.x for one in series])
    margin = 0.04 * np.ptp(places) or 1.0
    ends = np.array([places.min() - margin, places.max() + margin])
    series[:0] = [Series("dashes", ends, np.full(2, y), colour, name) for y, name, colour in levels]
    series += [
        Series("dots", x[kinds == state], values[kinds == state], colour, state)
        for state, colour in reversed(VERDICT_COLOURS.items())
        if state in states
    ]
    heights = np.concatenate([[0], *(one.y for one in series)])
    across = Axis("Time", ends[0], ends[1], "dates")
    if not timed:
        across = across._replace(label="Recording, in order (no dates)", kind="count")
    up = Axis(label, 1.12 * np.nanmin(heights), 1.12 * np.nanmax(heights) or 1.0)
    return Chart("Trend", "", across, up, series)
