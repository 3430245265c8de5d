"""Rated recordings, folded into the model in groups that can share one solve."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfdiag.columns import Readings, is_hiss
from cfdiag.diagnosis.knowledge import Knowledge, columns_of
from cfdiag.model import Match, Rows, Scores, match, score, speed_step
from cfdiag.priors import CLOSE, DB, STOPPED_FALL


class Assessment(NamedTuple):
    """A group of recordings, by their `positions` in the readings, whose `home` is one layout.

    `problems` has those that turn out to be bad data, by their row in the group.
    """

    positions: np.ndarray
    home: int
    rows: Rows
    found: Match
    scores: Scores
    problems: dict[int, str]


def assess(knowledge: Knowledge, readings: Readings) -> Iterator[Assessment]:
    rpm, bearings = np.array(readings.rpm), np.array([one.bearing for one in readings.origins])
    knocks = np.full(len(rpm), 2.0)
    knocks[list(readings.measured)] = [one.kurtosis for one in readings.measured.values()]
    for (machine, home, step, *patterns), own in _alike(knowledge, readings).items():
        at = np.sort(own)
        rated = {i: r for (i, r), one in zip(readings.rated.items(), patterns, strict=True) if one}
        means = {i: one.means if len(at) == len(rpm) else one.means[at] for i, one in rated.items()}
        tried = [index for index in rated if index < len(knowledge.blocks)]
        rows = Rows(
            {index: means[index] for index in tried},
            {index: rated[index].counts[at] for index in tried},
            machine,
            step,
            np.log(rpm[at]),
            bearings[at].round(2) * (machine is None),
            knocks[at],
        )
        found = match(knowledge.blocks, rows, knowledge.noise)
        evidence = columns_of(readings.layouts[home], knowledge.layouts[0]).evidence(means[home])
        scores = score(knowledge.marks, found, rows, evidence)
        group = Assessment(at, home, rows, found, scores, {})
        yield group._replace(problems=_problems(knowledge, readings, group))


def _alike(knowledge: Knowledge, readings: Readings) -> dict[tuple, list[int]]:
    """Positions by machine with a baseline, home layout, speed step and missing columns."""
    patterns = []
    for rated in readings.rated.values():
        packed = np.packbits(np.isnan(rated.means), axis=1)
        patterns.append(packed.view(f"V{packed.shape[1]}").ravel().tolist())
        for at in np.flatnonzero(rated.counts == 0).tolist():
            patterns[-1][at] = None
    alike, groups = defaultdict(list), defaultdict[tuple, list[int]](list)
    # Recordings of one kind share their origin, so this first pass is all that most cost.
    for at, key in enumerate(zip(map(id, readings.origins), *patterns, strict=True)):
        alike[key].append(at)
    for (_, *pattern), own in alike.items():
        if sound := [at for at in own if at not in readings.problems] if readings.problems else own:
            place, rpm, _, layouts = readings.origins[own[0]]
            machine = place if knowledge.has_baseline(place) else None
            groups[machine, layouts[0], speed_step(rpm), *pattern] += sound
    return groups


def _problems(knowledge: Knowledge, readings: Readings, group: Assessment) -> dict[int, str]:
    if group.home not in group.rows.means:
        return {}
    layout, block = knowledge.layouts[group.home], knowledge.blocks[group.home]
    means = group.rows.means[group.home]
    if not (~np.isnan(means[0]) & (layout.weights + layout.transfer > 0)).any():
        cause = "none of the model's columns can be measured: its rate, speed or bearing is lacking"
        return dict.fromkeys(range(len(means)), cause)
    # A stopped machine is far quieter than it has ever been, and unlike itself in shape as well.
    rows = np.flatnonzero(group.found.novelty > CLOSE)
    if not len(rows):
        return {}
    taught = [one.expected[:, layout.levels] for i, one in group.found.parts if i == group.home]
    levels, stopped = means[:, layout.levels], {}
    quiet = 2 * DB * np.fmin.reduce(np.fmax.reduce(np.vstack(taught)) - levels[rows], axis=1)
    for row in rows[quiet > STOPPED_FALL].tolist():
        machine = readings.places[group.positions[row]]
        known = bool(machine) and machine in block.machines
        # Another machine's sensor may just have less gain, unless it hears nothing but hiss.
        if known or is_hiss(layout, means[row]):
            own = taught
            if known:
                own = [block.machines[machine].ratings(block.factors.trend)[:, layout.levels]]
            below = 2 * DB * np.fmin.reduce(np.fmin.reduce(np.vstack(own)) - levels[row])
            if below > STOPPED_FALL:
                stopped[row] = f"stopped machine: {below:.0f} dB below its quietest taught level"
    return stopped
