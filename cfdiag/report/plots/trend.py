"""Charts how one measuring point has changed over time."""

from collections.abc import Sequence

import numpy as np

from cfdiag.report.colours import QUIET, VERDICT_COLOURS
from cfdiag.report.plots.chart import Axis, Chart, Series

AXES = {
    "rise": "Rise over its baseline (dB)",
    "velocity": "Velocity (mm/s RMS)",
}
Level = tuple[float, str, str]
"""A horizontal line has a height, a label and a colour."""


def trend(
    days: np.ndarray,
    values: np.ndarray,
    verdicts: Sequence[str],
    label: str,
    levels: Sequence[Level] = (),
    earlier: Series | None = None,
) -> Chart:
    """Draw a dot for each recording in its verdict's colour. If any day is NaN, number the dots."""
    timed = not np.isnan(days).any()
    x, kinds = days if timed else np.arange(1.0, len(days) + 1), np.array(verdicts)
    series = [Series("line", x, values, QUIET), *([earlier] if earlier and timed else [])]
    places = np.concatenate([drawn.x for drawn in series])
    margin = 0.04 * np.ptp(places) or 1.0
    ends = np.array([places.min() - margin, places.max() + margin])
    series[:0] = [Series("dashes", ends, np.full(2, y), colour, name) for y, name, colour in levels]
    series += [
        Series("dots", x[kinds == verdict], values[kinds == verdict], colour, verdict)
        for verdict, colour in reversed(VERDICT_COLOURS.items())
        if verdict in verdicts
    ]
    heights = np.concatenate([[0], *(drawn.y for drawn in series)])
    x_axis = Axis("Time", ends[0], ends[1], "dates")
    if not timed:
        x_axis = x_axis._replace(label="Recording, in order (no dates)", kind="count")
    y_axis = Axis(label, 1.12 * np.nanmin(heights), 1.12 * np.nanmax(heights) or 1.0)
    return Chart("Trend", "", x_axis, y_axis, series)
