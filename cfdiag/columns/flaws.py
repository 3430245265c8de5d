"""Decides whether flawed windows earn a note, lose a channel, or make a recording bad data."""

import numpy as np

from cfdiag.columns.layout import Layout
from cfdiag.columns.readings import Problem
from cfdiag.columns.screening import Flaw

_TOLERATED_SHARE = 0.02  # of a long recording's windows may be clipped or broken, and left out
_CAUSES = {
    Flaw.DEAD: "dead or stuck sensor: the signal is constant or absent",
    Flaw.SILENT: "stopped machine or disconnected sensor: the signal barely moves",
    Flaw.DROPOUT: "dropout: the signal is frozen for a stretch",
    Flaw.CLIPPED: "heavy clipping: over 1% of the samples are at the limit",
    Flaw.NOT_FINITE: "non-finite samples (NaN or infinity)",
}


def without_flaws(
    layout: Layout,
    ratings: np.ndarray,
    flaws: np.ndarray,
    owners: np.ndarray,
    problems: dict[int, Problem],
    notes: dict[int, list[str]],
) -> np.ndarray:
    """Returns a mask of the windows to keep, and adds to `problems` and `notes`.

    A flawed channel's ratings are set to NaN. If every channel is flawed, the recording is bad
    data.
    """
    flaws = flaws.reshape(len(owners), -1)
    ratings = ratings.reshape(*flaws.shape, -1)
    kept = np.ones(len(owners), bool)
    for position in np.unique(owners[flaws.any(axis=1)]).tolist():
        rows = np.flatnonzero(owners == position)
        codes = flaws[rows]
        is_dead = ((codes == Flaw.DEAD) | (codes == Flaw.SILENT)).all(axis=0)
        # A channel that is alive in other windows has a dropout, and is not dead.
        codes[(codes == Flaw.DEAD) & ~is_dead] = Flaw.DROPOUT
        is_broken = (codes > Flaw.TOUCHES_LIMIT).mean(axis=0) > _TOLERATED_SHARE
        is_broken |= (codes == Flaw.NOT_FINITE).any(axis=0)
        for channel in np.flatnonzero(is_broken & ~is_broken.all()).tolist():
            reason = (
                "dead or absent"
                if is_dead[channel]
                else f"left out: {_CAUSES[Flaw(codes[:, channel].max())]}"
            )
            notes[position].append(f"{layout.channel_name(channel)} is {reason}")
            ratings[rows, channel], codes[:, channel] = np.nan, Flaw.NONE
        worst, is_flawed = Flaw(codes.max()), (codes > Flaw.TOUCHES_LIMIT).any(axis=1)
        if is_broken.all():
            name = layout.channel_name(int(codes.max(axis=0).argmax()))
            where = f" ({name})" if layout.channel_count > 1 and not is_dead.all() else ""
            problems[position] = Problem(_CAUSES[worst] + where)
            kept[rows] = False
        elif is_flawed.any():
            # A clipped window is still judged: it may be the one violent event in the recording.
            frozen = (codes == Flaw.DROPOUT).any(axis=1) | (codes == Flaw.SILENT).any(axis=1)
            notes[position].append(f"in {is_flawed.sum()} of {len(rows)} windows, {_CAUSES[worst]}")
            kept[rows[frozen]] = False
        elif worst == Flaw.TOUCHES_LIMIT:
            notes[position].append("a few samples are at the sensor's limit")
    return kept
