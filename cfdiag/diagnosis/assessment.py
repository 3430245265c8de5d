"""Examines each rated recording, and matches groups of similar recordings to the model."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfdiag.columns import Problem, Readings
from cfdiag.diagnosis.examination import AT_DEFECT_ORDER, Examination, examine
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.points import Point, point_key
from cfdiag.faults import Named, named_faults
from cfdiag.fitted import FITTED
from cfdiag.model import Match, Rows, Scores, agreement, match_rows, score, speed_step
from cfdiag.symptoms import COLUMN, IMPACTS, IS_IMPACT, KURTOSIS, compare_with_typical

_HEALTHY_LOG_ODDS = 1.0  # most machines are healthy
_IMPACT_ODDS_BOOST = 3.0
_FAULT_LOG_ODDS_PER_KURTOSIS_DB = 3.0
_GUESSED_SHARE = 0.5  # this share of the probability of novelty is spread over known conditions


class Assessment(NamedTuple):
    """What was found about a group of recordings that were matched together.

    Attributes:
        positions: each row's position in the readings. The other fields are indexed by row.
        examined: the symptoms of each row that was measured.
        named: the faults that explain those symptoms, best first.
        chances: (rows, conditions), log probabilities from the centroids and signatures together.
        problems: the rows that turned out to be bad data.
    """

    positions: np.ndarray
    rows: Rows
    match: Match
    scores: Scores
    examined: dict[int, Examination]
    named: dict[int, list[Named]]
    chances: np.ndarray
    problems: dict[int, Problem]


def assess(knowledge: Knowledge, readings: Readings) -> Iterator[Assessment]:
    rpm = np.array(readings.rpm)
    bearings = np.array([origin.bearing for origin in readings.origins])
    for (place, home, step, *patterns), positions in _groups(knowledge, readings).items():
        at = np.sort(positions)
        pairs = zip(readings.rated.items(), patterns, strict=True)
        rated = {
            layout: ratings
            for (layout, ratings), pattern in pairs
            if pattern and layout < len(knowledge.layout_models)
        }
        rows = Rows(
            {
                layout: ratings.means if len(at) == len(rpm) else ratings.means[at]
                for layout, ratings in rated.items()
            },
            {layout: ratings.counts[at] for layout, ratings in rated.items()},
            place,
            step,
            np.log(rpm[at]),
            bearings[at].round(2) * (place is None),
        )
        match = match_rows(knowledge.layout_models, rows, knowledge.allow_noise)
        examined, named = _examine_rows(knowledge, readings, at, match)
        scores = _scores(knowledge, match, examined)
        problems = _bad_data_rows(knowledge, home, rows, match, examined)
        chances = _chances(knowledge, scores, named)
        yield Assessment(at, rows, match, scores, examined, named, chances, problems)


def _groups(knowledge: Knowledge, readings: Readings) -> dict[tuple, list[int]]:
    """Group positions by place with a baseline, home layout, speed step and missing columns."""
    patterns = []
    for rated in readings.rated.values():
        packed = np.packbits(np.isnan(rated.means), axis=1)
        patterns.append(packed.view(f"V{packed.shape[1]}").ravel().tolist())
        for at in np.flatnonzero(rated.counts == 0).tolist():
            patterns[-1][at] = None
    by_origin, groups = defaultdict(list), defaultdict[tuple, list[int]](list)
    # Similar recordings share one origin object, so grouping by its id first is cheap.
    for at, key in enumerate(zip(map(id, readings.origins), *patterns, strict=True)):
        by_origin[key].append(at)
    for (_, *pattern), positions in by_origin.items():
        valid = positions
        if readings.problems:
            valid = [at for at in positions if at not in readings.problems]
        if valid:
            origin = readings.origins[positions[0]]
            place = origin.place if knowledge.has_baseline(origin.place) else None
            groups[place, origin.layouts[0], speed_step(origin.rpm), *pattern] += valid
    return groups


def _examine_rows(
    knowledge: Knowledge, readings: Readings, positions: np.ndarray, match: Match
) -> tuple[dict[int, Examination], dict[int, list[Named]]]:
    examinations, named = {}, {}
    for row, at in enumerate(positions.tolist() if readings.measured else ()):
        if (measurement := readings.measured.get(at)) is None:
            continue
        origin, machine = readings.origins[at], readings.machines[at]
        point = _baseline_point(knowledge, origin.place, match, row)
        reference = point.reference(measurement, origin.direction) if point else None
        examinations[row] = examined = examine(measurement, machine, reference)
        if not origin.place and point and reference and point.healthy[0].place:
            # The recording only resembles that point, so it may come from a quieter machine.
            examined.fall_to_rest = None
        # Unless the level or the kurtosis has risen, only impacts can name a fault.
        symptoms = examined.symptoms
        if not (examined.has_risen or symptoms[COLUMN[KURTOSIS]] >= FITTED.kurtosis_rise):
            symptoms = np.where(IS_IMPACT, symptoms, np.nan)
        if measurement.overall.zone in ("C", "D") and not (
            examined.has_risen or examined.may_be_hum
        ):
            # The baseline is missing or just as rough, so compare with a typical machine.
            examined.lines = compare_with_typical(measurement, machine)
            examined.symptoms = symptoms = np.fmax(symptoms, examined.lines.symptoms)
        named[row] = named_faults(symptoms, knowledge.signatures, machine, knowledge.spellings)
    return examinations, named


def _baseline_point(knowledge: Knowledge, place: str, match: Match, row: int) -> Point | None:
    """Return the recording's point if it has a baseline, or else that of the nearest centroid.

    A named point never lends its baseline to a differently named one. It lends it to a recording
    with no name only if the match is close.
    """
    if knowledge.has_baseline(place):
        return knowledge.points[place]
    if not match.by_layout or not np.isfinite(match.misfit[row]):
        return None
    nearest = match.keys[match.nearest[row]]
    if nearest.place and (place or not match.familiar[row]):
        return None
    return knowledge.points[point_key(nearest.place, nearest.bearing)]


def _scores(knowledge: Knowledge, match: Match, examined: dict[int, Examination]) -> Scores:
    count, condition_of = len(match.nearest), [knowledge.index[key.condition] for key in match.keys]
    faults = [knowledge.index[key] for key in knowledge.spellings.keys() - {knowledge.healthy}]
    # Faults that the plant has never confirmed are together as likely as one that it has.
    untaught = max(len(knowledge.conditions) - len(faults) - 1, 1)
    condition_prior = np.full((count, len(knowledge.conditions)), -np.log(untaught))
    condition_prior[:, faults] = 0
    condition_prior[:, knowledge.index[knowledge.healthy]] = _HEALTHY_LOG_ODDS
    if not examined:
        return score(match, np.array(condition_of, int), np.zeros(1), condition_prior, len(faults))

    rows, shown = list(examined), np.full((count, len(IMPACTS)), np.nan)
    shown[rows] = [examination.symptoms[IS_IMPACT] for examination in examined.values()]
    usual = knowledge.usual_impacts(match.keys)
    centroid_prior = agreement(_with_any_order(shown), _with_any_order(usual))
    if faults:
        # A work order needs clear impacts, but faint ones can tip a guess among taught faults.
        shown = shown * _IMPACT_ODDS_BOOST / (shown * _IMPACT_ODDS_BOOST + 1 - shown)
        kurtosis_db = np.array([[examination.kurtosis_db] for examination in examined.values()])
        condition_prior[np.ix_(rows, faults)] += _FAULT_LOG_ODDS_PER_KURTOSIS_DB * kurtosis_db
    by_condition = _with_any_order(knowledge.impacts_by_condition)
    condition_prior += agreement(_with_any_order(shown), by_condition)
    return score(match, np.array(condition_of, int), centroid_prior, condition_prior, len(faults))


def _with_any_order(impacts: np.ndarray) -> np.ndarray:
    """Replace impacts at an unknown order by impacts at any order, which needs no bearing."""
    return np.column_stack([impacts[:, AT_DEFECT_ORDER], np.fmax.reduce(impacts, axis=1)])


def _chances(knowledge: Knowledge, scores: Scores, named: dict[int, list[Named]]) -> np.ndarray:
    """Combine the match with the fault that the symptoms name, as log probabilities.

    The named fault takes probability from the healthy and the novel, but not from a taught fault.
    """
    guessed = scores.novel[:, None] + np.log(_GUESSED_SHARE) + scores.guessed
    chances, healthy = np.logaddexp(scores.matched, guessed), knowledge.index[knowledge.healthy]
    for row, faults in named.items():
        if faults:
            at, share = knowledge.index[faults[0].condition], min(faults[0].confidence, 1 - 1e-9)
            available = np.logaddexp(scores.novel[row], scores.matched[row, healthy])
            kept = np.where(np.arange(len(guessed[row])) == healthy, np.log1p(-share), 0)
            chances[row] = np.logaddexp(scores.matched[row] + kept, guessed[row] + np.log1p(-share))
            chances[row, at] = np.logaddexp(chances[row, at], available + np.log(share))
    return chances


def _bad_data_rows(
    knowledge: Knowledge, home: int, rows: Rows, match: Match, examined: dict[int, Examination]
) -> dict[int, Problem]:
    # A machine that matches a taught fault is running, however weak the signal is.
    def matches_fault(row: int) -> bool:
        return match.familiar[row] and match.keys[match.nearest[row]].condition != knowledge.healthy

    problems = {
        row: Problem(
            f"stopped machine: {examination.fall_to_rest:.0f} dB below its quietest taught level; "
            "or else its sensor has come off",
            is_stopped=True,
        )
        for row, examination in examined.items()
        if examination.fall_to_rest is not None and not matches_fault(row)
    }
    if (
        home in rows.means
        and not (knowledge.layouts[home].weights > 0)[~np.isnan(rows.means[home][0])].any()
    ):
        cause = "none of the model's features can be measured: check its rate, speed and bearing"
        problems |= {row: Problem(cause) for row in range(len(rows.log_rpm)) if row not in examined}
    return problems
