"""Unfolds a waveform that a printout spreads over several groups of columns, each with times."""

import numpy as np

from cfdiag.readers.formats.layout import Column
from cfdiag.readers.roles import is_ramp

_PROBE_ROWS = 64


def unfolded(columns: list[Column], values: dict[int, np.ndarray]) -> dict[int, np.ndarray] | None:
    """Return the first group's columns with all the samples in order, or None if not folded."""
    places = [at for at, column in values.items() if np.isfinite(column[:_PROBE_ROWS]).any()]
    axes = [at for at in places if is_ramp(values[at][:_PROBE_ROWS])]
    width = len(places) // max(len(axes), 1)
    if len(axes) < 2 or width < 2 or len(places) % width or axes != places[::width]:
        return None
    groups = [places[start : start + width] for start in range(0, len(places), width)]
    times = np.concatenate([values[at] for at in axes])
    rows = np.flatnonzero(np.isfinite(times))  # The last group may be shorter.
    rows = rows[np.argsort(times[rows], kind="stable")]
    if len({tuple(columns[at].unit for at in group) for group in groups}) > 1:
        return None
    start_times, first_times = np.array([values[at][0] for at in axes]), values[axes[0]]
    step = np.ptp(times[rows]) / (len(rows) - 1)
    runs_down = bool(
        (
            np.diff(start_times)
            > first_times[min(len(first_times), _PROBE_ROWS) // 2] - first_times[0]
        ).all()
    )
    # Channels that are scanned in turn have staggered times too, but different headings.
    runs_across = len({tuple(columns[at].name for at in group) for group in groups}) == 1 and bool(
        np.allclose(np.diff([*start_times, first_times[1]]), step, rtol=0.5, atol=0)
    )
    if not (runs_down or runs_across):
        return None
    return {
        same_columns[0]: np.concatenate([values[at] for at in same_columns])[rows]
        for same_columns in zip(*groups, strict=True)
    }
