"""Scoring a group of recordings against what a model knows."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cfdiag.diagnosis import noise
from cfdiag.diagnosis.calibration import log_softmax
from cfdiag.diagnosis.coldstart import Shown, together
from cfdiag.diagnosis.groups import Group
from cfdiag.diagnosis.knowledge import Knowledge

# Beyond its close limit a row still matches an item if, in the steady columns, its loss is under
# so many typical losses, and under this share of its loss against any other condition.
MATCH_NOVELTY = 8.0
_DECISIVE = 0.58
_TONE_SHARE = 0.5  # tones move with load, so the loss in all columns counts half as novelty
_NOISE_MARGIN = 0.1  # log likelihood a column, by which noise must explain a row better
_NOISE_FIT = 1.25, 2.0  # typical losses, in a noise regime, of a close row and of any row
_FOREIGN_REACH = 0.6
_FOREIGN_SHARPNESS = 1e-3  # the fingerprint only breaks ties


class Standing(IntEnum):
    """How a recording stands to the taught items."""

    CLOSE = 0  # within the usual spread of one
    MATCH = 1  # off as another load or day would be, and plainly nearest to one condition
    ALIKE = 2  # no match, but from a machine like the taught ones
    FOREIGN = 3


@dataclass
class Assessment:
    """One entry for each recording of a group.

    Attributes:
        losses: (recordings, items), in the regime that scored each.
        novelty: the loss against the nearest item, over the typical loss.
        misfit: the same over that item's close limit, so that above 1 is not close.
        peak: the `misfit` of the worst window.
        regime: 0 as recorded, or the index of the noise regime that scored it.
        sharpness: the weight of the log losses in the scores.
        evidence: (recordings, conditions), what the columns that transfer add to the scores.
        scores: (recordings, conditions + 1) log probabilities. The last is an untaught pair.
        pair: (recordings, 2), that pair's conditions.
        marked: whether the columns that transfer show the best-scored faults.
        item: the best item of the best taught condition.
    """

    losses: np.ndarray
    novelty: np.ndarray
    misfit: np.ndarray
    peak: np.ndarray
    standing: np.ndarray
    regime: np.ndarray
    sharpness: np.ndarray
    evidence: np.ndarray
    scores: np.ndarray
    pair: np.ndarray
    marked: np.ndarray
    item: np.ndarray


def assess(knowledge: Knowledge, group: Group) -> Assessment:
    items = knowledge.items
    found = _as_recorded(knowledge, group)
    if (found.standing > Standing.CLOSE).any():
        _place_outsiders(knowledge, group, found)
    found.scores[:, :-1] = -found.sharpness[:, None] * np.log(items.least(found.losses))
    for standing in set(found.standing.tolist()):
        _add_transfer(knowledge, group, np.flatnonzero(found.standing == standing), found)
    found.scores = log_softmax(found.scores)
    own = items.condition_of == found.scores[:, :-1].argmax(axis=1)[:, None]
    found.item = np.where(own, found.losses, np.inf).argmin(axis=1)
    overruled = found.item != found.losses.argmin(axis=1)  # it matches one, and is named another
    found.standing[overruled] = np.maximum(found.standing[overruled], Standing.ALIKE)
    return found


def _as_recorded(knowledge: Knowledge, group: Group) -> Assessment:
    view, count, conditions = group.view, len(group.counts), len(knowledge.labels)
    calibration, rows = view.calibration, np.arange(count)
    by_window = view.scorer.losses(group.windows)
    losses = group.barring_other_baselines(group.mean(by_window))
    best = losses.argmin(axis=1)
    limit = calibration.close * knowledge.looseness[best]
    misfit = losses[rows, best] / limit
    novelty, matches = losses[rows, best] / calibration.typical, np.zeros(count, bool)
    if len(view.steady.fold_in.columns):
        steady = group.mean(view.steady.losses(group.windows)) / calibration.steady
        novelty = np.maximum(steady[rows, best], _TONE_SHARE * novelty)
        others = knowledge.items.condition_of != knowledge.items.condition_of[best, None]
        rival = np.where(others, steady, np.inf).min(axis=1)
        matches = (steady[rows, best] < _DECISIVE * rival) & (novelty < MATCH_NOVELTY)
    standing = np.where(matches, Standing.MATCH, Standing.ALIKE)
    standing[misfit <= 1] = Standing.CLOSE
    return Assessment(
        losses=losses,
        novelty=novelty,
        misfit=misfit,
        peak=group.most(by_window)[rows, best] / limit,
        standing=standing,
        regime=np.zeros(count, int),
        sharpness=np.full(count, calibration.sharpness),
        evidence=np.zeros((count, conditions)),
        scores=np.full((count, conditions + 1), -np.inf),
        pair=np.zeros((count, 2), int),
        marked=np.zeros(count, bool),
        item=best,
    )


def _place_outsiders(knowledge: Knowledge, group: Group, found: Assessment) -> None:
    """Of the rows that are not close: which are noisy, and which are from another machine."""
    outside = found.standing > Standing.CLOSE
    unnamed = ~group.on_known_machine
    other_bearing = outside & unnamed & knowledge.lacks_bearing(group.bearings)
    far = found.losses.min(axis=1) > _FOREIGN_REACH * group.view.reach
    far &= (found.standing == Standing.ALIKE) & unnamed & (found.novelty > MATCH_NOVELTY)
    found.standing[other_bearing | far] = Standing.FOREIGN
    found.sharpness[found.standing == Standing.ALIKE] = knowledge.learnt.cold_sharpness
    found.sharpness[found.standing == Standing.FOREIGN] = _FOREIGN_SHARPNESS
    # With health alone taught, a rise of the floor is the news, and must not be explained away.
    if knowledge.learnt.regimes and len(knowledge.labels) > 1:
        _try_noise(knowledge, group, outside & ~other_bearing, found)


def _try_noise(knowledge: Knowledge, group: Group, chosen: np.ndarray, found: Assessment) -> None:
    """Score the chosen rows again, each in the noise regime that makes it likeliest."""
    if not chosen.any() or not len(group.view.noisy[0].fold_in.columns):
        return
    rows, group = np.flatnonzero(chosen), group.select(chosen)
    spectra = noise.spectra(knowledge.layout, group.windows)
    by_window = [scorer.losses(spectra) for scorer in group.view.noisy]
    losses = [group.barring_other_baselines(group.mean(one)) for one in by_window]
    volumes = [scorer.fold_in.log_volume for scorer in group.view.noisy]
    surprise = (np.log(np.min(losses, axis=2)) + np.array(volumes)[:, None]) / 2
    surprise[1:] += _NOISE_MARGIN
    likeliest = surprise.argmin(axis=0)
    for number, regime in list(enumerate(knowledge.learnt.regimes))[1:]:
        novelty = losses[number].min(axis=1) / regime.typical
        worst = group.most(by_window[number].min(axis=1)) / regime.typical
        taken = (likeliest == number) & (novelty < _NOISE_FIT[1])
        at = rows[taken]
        found.losses[at], found.regime[at] = losses[number][taken], number
        found.novelty[at], found.sharpness[at] = novelty[taken], regime.sharpness
        found.misfit[at], found.peak[at] = (
            novelty[taken] / _NOISE_FIT[0],
            worst[taken] / _NOISE_FIT[0],
        )
        found.standing[at] = np.where(found.misfit[at] <= 1, Standing.CLOSE, Standing.ALIKE)


class Transferred(NamedTuple):
    """What the columns that transfer say of some rows.

    Attributes:
        naming: (rows, conditions, cold-start columns) of log likelihoods.
        pair: (rows, 2), the likeliest untaught pair.
        pairing: (rows, cold-start columns), what each gains from that pair over any one condition.
        pair_prior: (rows,), minus infinity where no pair could be seen.
    """

    shown: Shown
    naming_columns: np.ndarray
    pairing_columns: np.ndarray
    naming: np.ndarray
    pair: np.ndarray
    pairing: np.ndarray
    pair_prior: np.ndarray


def transferred(
    knowledge: Knowledge, group: Group, found: Assessment, rows: np.ndarray
) -> Transferred | None:
    """For rows of one standing, or None if they have no column that transfers."""
    cold, items, expected = knowledge.cold_start, knowledge.items, group.view.expected
    means, standing, index = group.means[rows], found.standing[rows[0]], np.arange(len(rows))
    anywhere, alike = cold.usable(~np.isnan(means[0]))
    # Shaft orders differ from machine to machine. They name a condition only where that variation
    # was taught, and show a second one only there or against the machine's own baseline.
    naming = alike if cold.many_machines and standing > Standing.MATCH else anywhere
    pairing = (
        alike
        if cold.many_machines or cold.has_baselines and standing < Standing.FOREIGN
        else naming
    )
    if not pairing.any():
        return None
    nearest = found.losses[rows].argmin(axis=1)
    baseline = cold.baseline_of[nearest] if standing < Standing.FOREIGN else np.full(len(rows), -1)
    shown = cold.shown(means, expected, baseline)
    singles = cold.single_terms(shown, pairing)
    first = np.where(cold.single, singles.sum(axis=2), -np.inf).argmax(axis=1)
    pairs, prior = cold.pair_terms(shown, first, pairing), cold.pair_prior(first, pairing)
    second = (pairs.sum(axis=2) + prior).argmax(axis=1)
    rivals = singles
    if standing < Standing.FOREIGN:
        own = cold.shown(expected[nearest], expected, baseline)
        as_taught = cold.item_terms(shown, own, items.condition_of[nearest], pairing)
        rivals = np.concatenate([singles, as_taught], axis=1)
    gain = pairs[index, second] - rivals[index, rivals.sum(axis=2).argmax(axis=1)]
    pair = np.column_stack([first, second])
    terms = singles[:, :, naming[pairing]]
    return Transferred(shown, naming, pairing, terms, pair, gain, prior[index, second])


def _add_transfer(knowledge: Knowledge, group: Group, rows: np.ndarray, found: Assessment) -> None:
    told, cold = transferred(knowledge, group, found, rows), knowledge.cold_start
    if told is None:
        return
    found.evidence[rows], found.pair[rows] = told.naming.sum(axis=2), told.pair
    scores = found.scores[rows, :-1] + found.evidence[rows]
    gain = told.pairing.sum(axis=1) + told.pair_prior
    found.scores[rows] = np.column_stack([scores, scores.max(axis=1) + gain])
    found.marked[rows] = np.where(
        gain > 0,
        cold.bears(told.shown, together(*cold.marks[told.pair.T]), told.pairing_columns),
        cold.bears(told.shown, cold.marks[scores.argmax(axis=1)], told.naming_columns),
    )


def severity(knowledge: Knowledge, found: Assessment) -> np.ndarray:
    """The grades of the best condition's items, each counting as well as it fits.

    It is NaN where those have no grades, for an untaught pair, and on a foreign machine.
    """
    items, grades = knowledge.items, np.full(len(found.item), np.nan)
    graded = ~np.isnan(items.severity)
    if graded.any():
        own = items.condition_of == items.condition_of[found.item, None]
        losses = np.where(own, found.losses, np.inf)
        weights = (losses.min(axis=1, keepdims=True) / losses) ** found.sharpness[:, None]
        total = weights[:, graded].sum(axis=1)
        told = (found.standing < Standing.FOREIGN) & (total > 0.5 * weights.sum(axis=1))
        told &= found.scores.argmax(axis=1) < len(items.conditions)
        grades[told] = weights[told][:, graded] @ items.severity[graded] / total[told]
    return grades
