"""Scoring a group of recordings against what a model knows."""

from dataclasses import dataclass

import numpy as np

from cfdiag.diagnosis import noise
from cfdiag.diagnosis.coldstart import together
from cfdiag.diagnosis.groups import Group, Standing
from cfdiag.diagnosis.items import Items
from cfdiag.diagnosis.transfer import transferred
from cfdiag.softmax import log_softmax

# Beyond its close limit a row still matches an item if, in the steady columns, its loss is under
# so many typical losses, and under this share of its loss against any other condition.
_MATCH_NOVELTY = 8.0
_DECISIVE = 0.58
_TONE_SHARE = 0.5  # tones move with load, so the loss in all columns counts half as novelty
_NOISE_MARGIN = 0.25  # log likelihood a column, by which noise must explain a row better
_NOISE_FIT = 1.4, 4.0  # typical losses, in a noise regime, of a close row and of any row

_WIDE_SLACK = 1.05
_MOST_AGAINST_A_MARK = 4.0  # log odds
_LEAST_CHANCE = 0.35  # of a best guess, for its severity to be worth giving
_FOREIGN_REACH = 0.6
_FOREIGN_SHARPNESS = 1e-3  # the fingerprint only breaks ties


@dataclass
class Assessment:
    """One entry for each recording of a group.

    Attributes:
        losses: (recordings, items), in the regime that scored each.
        novelty: the loss against the nearest item, over the typical loss.
        misfit: the same over that item's close limit, so that above 1 is not close.
        peak: the `misfit` of the worst window.
        unevenness: the worst window's loss as recorded, over the best one's.
        regime: 0 as recorded, or the index of the noise regime that scored it.
        sharpness: the weight of the log losses in the scores.
        fingerprint, evidence: (recordings, conditions), what the losses and the columns that
            transfer each add to the scores.
        scores: (recordings, conditions + 1) log probabilities. The last is an untaught pair.
        pair: (recordings, 2), that pair's conditions.
        marked: whether the columns that transfer show the best-scored faults.
        nearest: the item with the least loss.
        item: the best item of the best taught condition.
    """

    losses: np.ndarray
    novelty: np.ndarray
    misfit: np.ndarray
    peak: np.ndarray
    unevenness: np.ndarray
    standing: np.ndarray
    regime: np.ndarray
    sharpness: np.ndarray
    fingerprint: np.ndarray
    evidence: np.ndarray
    scores: np.ndarray
    pair: np.ndarray
    marked: np.ndarray
    nearest: np.ndarray
    item: np.ndarray


def assess(group: Group) -> Assessment:
    items = group.knowledge.items
    found = _as_recorded(group)
    if (found.standing > Standing.CLOSE).any():
        _place_outsiders(group, found)
        found.nearest = group.best_items(found.losses)
    least = items.least(found.losses)
    found.fingerprint = found.sharpness[:, None] * np.log(least.min(axis=1, keepdims=True) / least)
    found.scores[:, :-1] = found.fingerprint
    for standing in set(found.standing.tolist()):
        _add_transfer(group, np.flatnonzero(found.standing == standing), found)
    found.scores = log_softmax(found.scores)
    if len(items.conditions) == 1:  # with no rival, how well it fits is all there is to go on
        found.scores[:, 0] = -np.log1p(found.misfit**8)
    own = items.condition_of == found.scores[:, :-1].argmax(axis=1)[:, None]
    found.item = group.best_items(np.where(own, found.losses, np.inf))
    overruled = items.condition_of[found.item] != items.condition_of[found.nearest]
    found.standing[overruled] = np.maximum(found.standing[overruled], Standing.ALIKE)
    return found


def _as_recorded(group: Group) -> Assessment:
    knowledge, view = group.knowledge, group.view
    count, conditions = len(group.counts), len(knowledge.labels)
    calibration, rows = view.calibration, np.arange(count)
    by_window = view.scorer.losses(group.windows)
    losses = group.mean(by_window)
    ranked = losses - np.minimum(calibration.typical * knowledge.thinness, losses / 2)
    best = group.best_items(ranked)
    limit = calibration.close * knowledge.looseness[best]
    misfit = losses[rows, best] / limit
    novelty, matches = losses[rows, best] / calibration.typical, np.zeros(count, bool)
    if len(view.steady.fold_in.columns):
        steady = group.mean(view.steady.losses(group.windows)) / calibration.steady
        novelty = np.maximum(steady[rows, best], _TONE_SHARE * novelty)
        others = knowledge.items.condition_of != knowledge.items.condition_of[best, None]
        rival = np.where(others, steady, np.inf).min(axis=1)
        matches = (steady[rows, best] < _DECISIVE * rival) & (novelty < _MATCH_NOVELTY)
        matches &= conditions > 1
    worst = group.most(by_window)[rows, best]
    standing = np.where(matches, Standing.MATCH, Standing.ALIKE)
    standing[misfit <= 1] = Standing.CLOSE
    return Assessment(
        losses=ranked,
        novelty=novelty,
        misfit=misfit,
        peak=worst / limit,
        unevenness=worst / -group.most(-by_window)[rows, best],
        standing=standing,
        regime=np.zeros(count, int),
        sharpness=np.full(count, calibration.sharpness),
        fingerprint=np.zeros((count, conditions)),
        evidence=np.zeros((count, conditions)),
        scores=np.full((count, conditions + 1), -np.inf),
        pair=np.zeros((count, 2), int),
        marked=np.zeros(count, bool),
        nearest=best,
        item=best,
    )


def _place_outsiders(group: Group, found: Assessment) -> None:
    """Of the rows that are not close: which are noisy, and which are from another machine."""
    knowledge, outside = group.knowledge, found.standing > Standing.CLOSE
    unnamed = ~group.on_known_machine
    other_bearing = outside & unnamed & knowledge.lacks_bearing(group.bearings)
    far = found.losses.min(axis=1) > _FOREIGN_REACH * group.view.reach
    far &= (found.standing == Standing.ALIKE) & unnamed & (found.novelty > _MATCH_NOVELTY)
    found.standing[other_bearing | far] = Standing.FOREIGN
    found.sharpness[found.standing == Standing.ALIKE] = knowledge.learnt.cold_sharpness
    found.sharpness[found.standing == Standing.FOREIGN] = _FOREIGN_SHARPNESS
    # With health alone taught, a rise of the floor is the news, and must not be explained away.
    if knowledge.learnt.regimes and len(knowledge.labels) > 1:
        stranger = unnamed & (group.machines != "") & bool(knowledge.machines)
        _try_noise(group, outside & ~other_bearing & ~stranger, found)


def _try_noise(group: Group, chosen: np.ndarray, found: Assessment) -> None:
    """Score the chosen rows again, each in the noise regime that makes it likeliest."""
    if not chosen.any() or not len(group.view.noisy[0].fold_in.columns):
        return
    rows, group = np.flatnonzero(chosen), group.select(chosen)
    knowledge, scorers = group.knowledge, group.view.noisy
    spectra = noise.spectra(knowledge.layout, group.windows)
    by_window = [scorer.losses(spectra) for scorer in scorers]
    losses = [group.mean(one[:, :-1]) for one in by_window]
    volumes = np.array([scorer.fold_in.log_volume for scorer in scorers])
    surprise = (np.log(np.min(losses, axis=2)) + volumes[:, None]) / 2
    surprise[1:] += _NOISE_MARGIN
    likeliest = surprise.argmin(axis=0)
    for number in set(likeliest.tolist()) - {0}:
        regime, best = knowledge.learnt.regimes[number], group.best_items(losses[number])
        least = losses[number][np.arange(len(best)), best]
        novelty = least / regime.typical
        taken = (likeliest == number) & (novelty < _NOISE_FIT[1])
        worst = group.most(by_window[number][:, :-1].min(axis=1)) / regime.typical
        # Under noise, tones decide. They are trusted only if they beat noise alone, and if wide
        # bands agree: at another load a tone can move to where another condition has one.
        heard = least < group.mean(by_window[number])[:, -1]
        wide = knowledge.items.least(group.mean(noise.coarse_losses(scorers[number], spectra)))
        named = knowledge.items.condition_of[best]
        agreed = wide[np.arange(len(wide)), named] <= _WIDE_SLACK * wide.min(axis=1)
        close = heard & agreed & (novelty <= _NOISE_FIT[0])
        at = rows[taken]
        found.losses[at], found.novelty[at] = losses[number][taken], novelty[taken]
        found.misfit[at], found.peak[at] = np.array([novelty, worst])[:, taken] / _NOISE_FIT[0]
        found.standing[at] = np.where(close[taken], Standing.CLOSE, Standing.ALIKE)
        found.sharpness[at] = np.where(close[taken], regime.sharpness, found.sharpness[at])
        found.regime[at] = number


def _add_transfer(group: Group, rows: np.ndarray, found: Assessment) -> None:
    told = transferred(group, rows, found.standing[rows[0]], found.nearest[rows])
    cold = group.knowledge.cold_start
    if told is None:
        return
    found.evidence[rows], found.pair[rows] = told.naming.sum(axis=2), told.pair
    if found.standing[rows[0]] > Standing.CLOSE:
        # To be nearest to health, and yet not close to it, does not outweigh a plain mark.
        healthy = group.knowledge.items.condition_of[found.nearest[rows]] == group.knowledge.healthy
        overruled = rows[healthy & (found.evidence[rows].max(axis=1) > _MOST_AGAINST_A_MARK)]
        found.fingerprint[overruled] = found.fingerprint[overruled].clip(min=-_MOST_AGAINST_A_MARK)
    scores = found.fingerprint[rows] + found.evidence[rows]
    gain = told.pairing.sum(axis=1) + told.pair_prior
    found.scores[rows] = np.column_stack([scores, scores.max(axis=1) + gain])
    found.marked[rows] = np.where(
        gain > 0,
        cold.bears(told.shown, together(*cold.marks[told.pair.T]), told.pairing_columns),
        cold.bears(told.shown, cold.marks[scores.argmax(axis=1)], told.naming_columns),
    )


def severity(items: Items, found: Assessment) -> np.ndarray:
    """The grades of the best condition's items, each counting as well as it fits.

    It is NaN where those have no grades, for an untaught pair, and for a cold start.
    """
    grades = np.full(len(found.item), np.nan)
    graded = ~np.isnan(items.severity)
    if graded.any():
        own = items.condition_of == items.condition_of[found.item, None]
        losses = np.where(own, found.losses, np.inf)
        weights = (losses.min(axis=1, keepdims=True) / losses) ** found.sharpness[:, None]
        total = weights[:, graded].sum(axis=1)
        told = (found.standing < Standing.FOREIGN) & (total > 0.5 * weights.sum(axis=1))
        told &= (found.standing <= Standing.MATCH) | (
            ~found.marked & (found.scores.max(axis=1) > np.log(_LEAST_CHANCE))
        )
        told &= found.scores.argmax(axis=1) < len(items.conditions)
        grades[told] = weights[told][:, graded] @ items.severity[graded] / total[told]
    return grades
