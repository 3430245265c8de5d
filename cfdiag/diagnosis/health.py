"""What stands between a healthy best guess and the verdict `normal`."""

import numpy as np

from cfdiag.columns import Layout, Readings
from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.baseline import Readout, baseline_of
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.remarks import Remarks
from cfdiag.model import Key
from cfdiag.priors import ENOUGH_HZ, SPEED_STEP

_LEAST_BAND = 0.75  # anti-alias filters take up to a fifth of a band


class Readouts:
    """A group's gauges, read once in each layout that a baseline asks for."""

    def __init__(self, readings: Readings, group: Assessment) -> None:
        self.readings, self.group, self._read = readings, group, dict[int, Readout]()

    def of(self, layout: int, rows: np.ndarray) -> Readout:
        if layout not in self._read:
            rated, at = self.readings.rated[layout], self.group.positions
            windows = rated.ratings[
                np.repeat(np.bincount(at, minlength=len(self.readings)) > 0, rated.counts)
            ]
            about = rated.counts[at], self.group.rows.log_rpm
            self._read[layout] = Readout.of(self.readings.layouts[layout], windows, *about)
        return Readout(*(values[rows] for values in self._read[layout]))


def check_health(
    knowledge: Knowledge, readouts: Readouts, rows: np.ndarray, remarks: Remarks
) -> None:
    """For `normal`, a baseline must vouch for a recording, and no check may be skipped."""
    readings, group = readouts.readings, readouts.group
    found, keys = group.found, group.found.keys
    if not keys:
        remarks.doubt(rows, "it has no baseline")
        return
    healthy = (
        np.array([knowledge.marks.index[key.condition] for key in keys]) == knowledge.marks.healthy
    )
    remarks.doubt(rows & found.noisy, "it has broadband noise that the baseline lacks")
    unmatched = rows & ~found.noisy & ~(healthy[found.nearest] & np.isfinite(found.misfit))
    remarks.doubt(unmatched, "it matches no healthy baseline")
    rows = rows & ~found.noisy & ~unmatched
    # The baseline is raised to a higher speed, which a wrong one must not get away with.
    for row in np.flatnonzero(rows & (found.beyond > 4 * SPEED_STEP)).tolist():
        _, solved, place = found.locate(found.nearest[row])
        over = group.rows.log_rpm[row] - solved.candidates.profiles.speeds[1, place]
        measured = readings.measured.get(int(group.positions[row]))
        is_multiple = any(abs(over - np.log(times)) < SPEED_STEP for times in (2, 3))
        if over > 0 and (is_multiple or not (measured and measured.confirmed)):
            remarks.doubt(row, "a fault could hide if its stated speed is too high")
    for profile in set(found.nearest[rows].tolist()):
        own = np.flatnonzero(rows & (found.nearest == profile))
        index, solved, place = found.locate(profile)
        layout, key = knowledge.layouts[index], keys[profile]
        baseline = baseline_of(layout, knowledge.blocks[index], key.machine, key.bearing)
        readout = readouts.of(index, own)
        objections = baseline.objections(readout, group.rows.step, solved.candidates.typical(place))
        for row, objection in objections.items():
            remarks.doubt(own[row], objection)
        taught, heard = ~np.isnan(solved.expected[place]), solved.observed
        if (taught & ~heard)[layout.levels].any():
            remarks.doubt(own, "a fault could hide on the missing channel")
        impacts = layout.span("impacts")
        if (taught & ~heard)[layout.span("defects")].any():
            remarks.add(own, "faint bearing faults need rpm, bearing and ten turns to show")
        elif impacts.size and not heard[impacts].any():
            remarks.add(own, "faint bearing faults need rpm and ten turns to show")
        _check_band(knowledge, group, key, _top(layout, taught & heard), own, remarks)
        for row in own.tolist():
            machine = readings.places[group.positions[row]]
            if key.machine and machine not in ("", key.machine):
                remarks.add(
                    row, f"it has no baseline of its own, and is held to that of {key.machine}"
                )


def rises(knowledge: Knowledge, readouts: Readouts) -> np.ndarray:
    """dB over each row's own baseline, of the wide band or the shaft line that rose most."""
    readings, group = readouts.readings, readouts.group
    found, keys, result = group.found, group.found.keys, np.full(len(group.positions), np.nan)
    profiles = group.scores.profile[:, knowledge.marks.healthy]
    for profile in set(profiles.tolist()) - {-1}:
        key, own = keys[profile], profiles == profile
        if group.rows.machine is None:  # it must be unnamed, and seem to be that very machine
            same = np.array([one.machine == key.machine for one in keys])[found.nearest]
            named = np.array([bool(readings.places[at]) for at in group.positions.tolist()])
            own &= same & np.isfinite(found.misfit) & ~(named & bool(key.machine))
        if own.any():
            index, rows = found.locate(profile)[0], np.flatnonzero(own)
            layout, block = knowledge.layouts[index], knowledge.blocks[index]
            baseline = baseline_of(layout, block, key.machine, key.bearing)
            result[rows] = baseline.rises(readouts.of(index, rows), group.rows.step)
    return result


def _check_band(
    knowledge: Knowledge,
    group: Assessment,
    key: Key,
    top: float,
    rows: np.ndarray,
    remarks: Remarks,
) -> None:
    """The band that was compared must be most of the machine's widest, as far as it can matter."""
    pairs = zip(knowledge.layouts, knowledge.blocks, strict=True)
    widest = max(layout.top for layout, block in pairs if block.has_baseline(key.machine))
    if not top or top >= _LEAST_BAND * widest:
        return
    own = max(_top(knowledge.layouts[index], one.observed) for index, one in group.found.parts)
    remark = f"a fault could hide above {top:.0f} Hz, where it was not compared"
    (remarks.add if top >= max(ENOUGH_HZ, _LEAST_BAND * own) else remarks.doubt)(rows, remark)


def _top(layout: Layout, columns: np.ndarray) -> float:
    return float(np.fmax.reduce(layout.hz[columns], initial=0))
