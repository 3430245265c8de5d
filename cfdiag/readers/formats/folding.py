"""A waveform that a printout folds into several groups of columns, each with its own times."""

import numpy as np

from cfdiag.readers.formats.layout import Column
from cfdiag.readers.roles import is_ramp

_PROBED = 64  # rows


def unfolded(columns: list[Column], values: dict[int, np.ndarray]) -> dict[int, np.ndarray] | None:
    """The first group's columns with the samples of all, in order. None if it is not folded."""
    places = [at for at, own in values.items() if np.isfinite(own[:_PROBED]).any()]
    axes = [at for at in places if is_ramp(values[at][:_PROBED])]
    width = len(places) // max(len(axes), 1)
    if len(axes) < 2 or width < 2 or len(places) % width or axes != places[::width]:
        return None
    groups = [places[start : start + width] for start in range(0, len(places), width)]
    times = np.concatenate([values[at] for at in axes])
    rows = np.flatnonzero(np.isfinite(times))  # the last group may be shorter
    rows = rows[np.argsort(times[rows], kind="stable")]
    if len({tuple(columns[at].unit for at in group) for group in groups}) > 1:
        return None
    firsts, first = np.array([values[at][0] for at in axes]), values[axes[0]]
    step = np.ptp(times[rows]) / (len(rows) - 1)
    is_down = bool((np.diff(firsts) > first[min(len(first), _PROBED) // 2] - first[0]).all())
    # Channels that are scanned in turn have staggered times too, but headings of their own.
    is_across = len({tuple(columns[at].name for at in group) for group in groups}) == 1 and bool(
        np.allclose(np.diff([*firsts, first[1]]), step, rtol=0.5, atol=0)
    )
    if not (is_down or is_across):
        return None
    return {
        own[0]: np.concatenate([values[at] for at in own])[rows]
        for own in zip(*groups, strict=True)
    }
