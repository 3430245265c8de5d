"""Checks beyond the shape of the spectrum: that a machine runs, and that it is truly healthy."""

import math

import numpy as np

from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.groups import Group, Standing
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.remarks import Remarks
from cfdiag.diagnosis.standouts import standouts

_DB = 20 / math.log(10)  # of a level's log amplitude
_LEVEL_DB = 6.0, 12.0  # the least and the most that a healthy level may stray
_NOISE_DB = 4.0  # more under noise, which adds to the level
_STOPPED_DB = 20.0
_HISS_SPREAD = 0.6  # of the log floor: no resonance stands out
_HISS_TONE = 3.5  # log power over the floor (15 dB): nor does a tone
_PEAK = 2.0  # of the close limit, for the worst window of a healthy recording
_UNEVEN = 2.0
_LEAST_BAND = 0.75
_UNLIKE = "unlike the healthy baseline"


def check_health(group: Group, found: Assessment, healthy: np.ndarray, remarks: Remarks) -> None:
    """For `normal`, no check may fail and none may be skipped."""
    layout, items, view = group.knowledge.layout, group.knowledge.items, group.view
    remarks.doubt(healthy & (found.standing > Standing.CLOSE), _UNLIKE)
    # Noise is on every window alike. What comes and goes is not to be explained away as noise.
    uneven = (found.peak > _PEAK) | ((found.regime > 0) & (found.unevenness > _UNEVEN))
    remarks.doubt(healthy & ~remarks.doubted & uneven, "a part is unlike the rest")
    matched, levels = healthy & (found.standing <= Standing.MATCH), layout.levels

    in_full = view.losses_in_full(group.means, found.item)
    if in_full is not None:
        beyond = in_full > view.calibration.close * group.knowledge.looseness[found.item]
        remarks.doubt(matched & beyond & (found.regime == 0) & ~remarks.doubted, _UNLIKE)

    own = found.item[:, None], levels
    louder = _DB * (group.means[:, levels] - view.expected[own])
    spread = np.sqrt(items.variances[own])
    allowed = (4 * _DB * spread).clip(*_LEVEL_DB)
    strays = abs(louder) > allowed + _NOISE_DB * (found.regime > 0)[:, None]
    for row in np.flatnonzero(matched & strays.any(axis=1)).tolist():
        change = louder[row, np.nanargmax(abs(louder[row]))]
        side = "above" if change > 0 else "below"
        remarks.doubt(row, f"the level is {abs(change):.0f} dB {side} the healthy baseline")

    for row, column in standouts(group, found, np.flatnonzero(matched & ~remarks.doubted)):
        remarks.doubt(row, f"{layout.names()[column]} stands out from the baseline")
    lacking = (items.counts[own] > 0) & np.isnan(group.means[:, levels])
    remarks.doubt(matched & lacking.any(axis=1), "a fault could hide on the missing channel")
    if layout.defects.size and np.isnan(group.means[0, layout.defects]).all():
        taught = items.counts[found.item[:, None], layout.defects.ravel()].sum(axis=1) > 0
        remarks.add(
            matched & taught, "faint bearing faults need rpm, bearing and ten turns to show"
        )
    owners = items.machine_of[found.item]
    borrowed = (group.machines != "") & (owners != "") & (owners != group.machines)
    for row in np.flatnonzero(matched & borrowed).tolist():
        remarks.add(row, f"it has no baseline of its own, and is held to that of {owners[row]}")
    if view.band_share < _LEAST_BAND:
        remarks.doubt(
            matched, f"a fault could hide above {view.top:.0f} Hz, where it has no signal"
        )


def unusable(group: Group, found: Assessment) -> dict[int, str]:
    """Rows that turn out to be bad data once they are held against the model, with the cause."""
    layout, items, view = group.knowledge.layout, group.knowledge.items, group.view
    if not len(view.scorer.fold_in.columns):
        cause = "none of the model's columns can be measured: its rate, speed or bearing is lacking"
        return dict.fromkeys(range(len(group.counts)), cause)
    rows = np.flatnonzero((found.standing > Standing.MATCH) & ~found.marked)
    if not len(rows):
        return {}
    # A stopped machine is far quieter than it has ever been, and unlike itself in shape as well.
    taught, levels = items.means[:, layout.levels], group.means[:, layout.levels]
    quiet = np.fmin.reduce(_DB * (np.fmax.reduce(taught) - levels[rows]), axis=1) > _STOPPED_DB
    stopped = {}
    for row in rows[quiet].tolist():
        known = group.on_known_machine[row]
        # Another machine's sensor may just have less gain, unless it hears nothing but hiss.
        if known or _is_hiss(layout, group.means[row]):
            own = taught[items.machine_of == group.machines[row]] if known else taught
            below = np.fmin.reduce(_DB * (np.fmin.reduce(own) - levels[row]))
            if below > _STOPPED_DB:
                stopped[row] = f"stopped machine: {below:.0f} dB below its quietest taught level"
    return stopped


def _is_hiss(layout: Layout, ratings: np.ndarray) -> bool:
    floor, spectrum = ratings[layout.span("floor")], ratings[layout.span("spectrum")]
    if np.isnan(floor).all():
        return False
    return bool(np.nanstd(floor) < _HISS_SPREAD and not (spectrum > _HISS_TONE).any())
