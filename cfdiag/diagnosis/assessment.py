"""Scoring rated recordings against what a model knows."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from cfdiag.diagnosis import noise
from cfdiag.diagnosis.calibration import Calibration, alike_rows, log_softmax
from cfdiag.diagnosis.items import speed_steps
from cfdiag.diagnosis.knowledge import Knowledge, View
from cfdiag.diagnosis.rating import Rated
from cfdiag.labels import label_key

_NOISE_MARGIN = 0.1  # log likelihood a column, by which noise must explain a row better
_ALIKE_REACH = 1.0
_ALIKE_SHARPNESS = 4.0
_FOREIGN_SHARPNESS = 1e-3  # the fingerprint only breaks ties


class Standing(IntEnum):
    """How a recording stands to the taught items."""

    CLOSE = 0  # within the usual spread of one
    MATCH = 1  # as near as another load or day would be
    ALIKE = 2  # no match, but from a machine like the taught ones
    FOREIGN = 3


@dataclass
class Assessment:
    """One entry for each recording of a group.

    Attributes:
        scores: (recordings, conditions + 1) log probabilities. The last is the best untaught pair.
        pair: (recordings, 2), that pair's conditions.
        item: the best item of the best taught condition.
        novelty: the loss against the nearest item, over that item's typical loss.
        peak: the worst window's novelty against the best condition, over the limit of a match.
        regime: 0 as recorded, or the index of the noise regime that scored it.
        sharpness: the weight of the fingerprint's log loss in the scores.
        cold: the weight of the columns that transfer, 0 if they were not used.
        marked: whether those columns show the named faults.
    """

    scores: np.ndarray
    pair: np.ndarray
    item: np.ndarray
    novelty: np.ndarray
    peak: np.ndarray
    standing: np.ndarray
    regime: np.ndarray
    sharpness: np.ndarray
    cold: np.ndarray
    marked: np.ndarray
    severity: np.ndarray

    @classmethod
    def blank(cls, count: int, conditions: int) -> Self:
        return cls(
            scores=np.full((count, conditions + 1), np.nan),
            pair=np.zeros((count, 2), int),
            item=np.zeros(count, int),
            novelty=np.full(count, np.nan),
            peak=np.zeros(count),
            standing=np.zeros(count, int),
            regime=np.zeros(count, int),
            sharpness=np.zeros(count),
            cold=np.zeros(count),
            marked=np.zeros(count, bool),
            severity=np.full(count, np.nan),
        )


class Group(NamedTuple):
    """Recordings that share a view: their positions, windows, and mean ratings."""

    view: View
    positions: np.ndarray
    windows: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    machines: list[str | None]

    def mean(self, by_window: np.ndarray) -> np.ndarray:
        return _reduced(np.add, by_window, self.counts) / self.counts[:, None]

    def select(self, chosen: np.ndarray) -> Self:
        return self._replace(
            positions=self.positions[chosen],
            windows=self.windows[np.repeat(chosen, self.counts)],
            counts=self.counts[chosen],
            means=self.means[chosen],
            machines=[name for name, keep in zip(self.machines, chosen, strict=True) if keep],
        )


def groups(knowledge: Knowledge, rated: Rated) -> list[Group]:
    sound = np.flatnonzero(rated.counts)
    if not len(sound):
        return []
    counts = rated.counts[sound]
    means = rated.ratings
    if len(means) > len(sound):
        means = _reduced(np.add, means, counts) / counts[:, None].astype(np.float32)
    missing, speeds = np.isnan(means), speed_steps(rated.rpm[sound])
    machines = [rated.machines[at] for at in sound.tolist()]
    found = []
    for rows in alike_rows(missing, speeds):
        view = knowledge.view(~missing[rows[0]], int(speeds[rows[0]]))
        group = Group(view, sound, rated.ratings, counts, means, machines)
        if len(rows) < len(sound):
            group = group.select(np.bincount(rows, minlength=len(sound)) > 0)
        found.append(group)
    return found


def assess(knowledge: Knowledge, group: Group) -> Assessment:
    view, items = group.view, knowledge.items
    found = Assessment.blank(len(group.counts), len(items.conditions))
    by_window = view.scorer.losses(group.windows)
    losses = _match(knowledge, group, by_window, view.calibration, found, knowledge.looseness)
    as_recorded = losses.min(axis=1)
    if len(items.conditions) > 1 and (found.standing > Standing.CLOSE).any():
        _try_noise(knowledge, group, losses, found)
    unmatched = found.standing > Standing.MATCH
    if unmatched.any():
        foreign = unmatched & (as_recorded > _ALIKE_REACH * view.reach)
        foreign &= [label_key(name) not in knowledge.machines for name in group.machines]
        found.standing[foreign] = Standing.FOREIGN
        found.sharpness[unmatched] = np.minimum(found.sharpness[unmatched], _ALIKE_SHARPNESS)
        found.sharpness[foreign] = _FOREIGN_SHARPNESS

    found.scores[:, :-1] = -found.sharpness[:, None] * np.log(items.least(losses))
    found.scores[:, -1] = -np.inf
    for standing in Standing.MATCH, Standing.ALIKE, Standing.FOREIGN:
        rows = np.flatnonzero(found.standing == standing)
        if len(rows):
            _add_transfer(knowledge, group, rows, standing, found)
    found.scores = log_softmax(found.scores)
    _grade(knowledge, losses, found)
    return found


def _reduced(how: np.ufunc, by_window: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if len(by_window) == len(counts):
        return by_window
    return how.reduceat(by_window, np.cumsum(counts) - counts)


def _match(
    knowledge: Knowledge,
    group: Group,
    by_window: np.ndarray,
    calibration: Calibration,
    found: Assessment,
    looseness: np.ndarray,
) -> np.ndarray:
    """Fill in how the recordings stand to the items, and return their (recordings, items) losses."""
    losses = group.mean(by_window)
    if knowledge.baselines and any(group.machines):
        for row, name in enumerate(group.machines):
            # A machine with a baseline of its own is not healthy by another's.
            losses[row, knowledge.baselines.get(label_key(name or ""), [])] = np.inf
    rows, best = np.arange(len(losses)), losses.argmin(axis=1)
    typical = calibration.typical * looseness[best]
    found.novelty[:] = losses[rows, best] / typical
    worst = _reduced(np.maximum, by_window, group.counts)[rows, best]
    found.peak[:] = worst / typical / calibration.match
    found.standing[:] = np.searchsorted([calibration.close, calibration.match], found.novelty)
    found.sharpness[:] = calibration.sharpness
    return losses


def _try_noise(knowledge: Knowledge, group: Group, losses: np.ndarray, found: Assessment) -> None:
    """Score again, in its likeliest noise regime, each recording that is not close as it is."""
    rows = np.flatnonzero(found.standing > Standing.CLOSE)
    regimes, scorers = knowledge.learnt.regimes, group.view.noise_scorers
    if not regimes or not len(scorers[0].fold_in.columns):
        return
    group = group.select(found.standing > Standing.CLOSE)
    spectra = noise.spectra(knowledge.layout, group.windows)
    tried, surprise, alike = [], [], np.ones(len(knowledge.items))
    for regime, scorer in zip(regimes, scorers, strict=True):
        there = Assessment.blank(len(rows), 0)
        own = _match(knowledge, group, scorer.losses(spectra), regime.calibration, there, alike)
        volume = scorer.fold_in.log_volume / len(scorer.fold_in.columns)
        surprise.append((np.log(own.min(axis=1)) + volume) / 2 + _NOISE_MARGIN * bool(tried))
        tried.append((own, there))
    likeliest = np.argmin(surprise, axis=0)
    for number, (own, there) in list(enumerate(tried))[1:]:
        taken = (likeliest == number) & (there.standing == Standing.CLOSE)
        losses[rows[taken]], found.regime[rows[taken]] = own[taken], number
        for name in "novelty", "peak", "standing", "sharpness":
            getattr(found, name)[rows[taken]] = getattr(there, name)[taken]


def _add_transfer(
    knowledge: Knowledge, group: Group, rows: np.ndarray, standing: Standing, found: Assessment
) -> None:
    """Let the columns that transfer speak: of untaught pairs, and of machines with no match."""
    cold, means = knowledge.cold_start, group.means[rows]
    usable = cold.usable(~np.isnan(means[0]), standing < Standing.FOREIGN)
    if not usable.any():
        return
    index = np.arange(len(rows))
    fingerprint, transfer = found.scores[rows, :-1], cold.terms(means, usable).sum(axis=2)
    unmatched = standing > Standing.MATCH
    scores = fingerprint + transfer * unmatched
    best = scores.argmax(axis=1)
    first = np.where(cold.single, scores, -np.inf).argmax(axis=1)
    terms, prior = cold.pair_terms(means, usable, first)
    gain = terms.sum(axis=2) + prior - transfer[index, best, None]
    second = gain.argmax(axis=1)
    pair = scores[index, best] + gain[index, second]
    temperature = knowledge.learnt.cold_temperature if unmatched else 1.0
    found.scores[rows] = temperature * np.column_stack([scores, pair])
    found.pair[rows] = np.column_stack([first, second])
    found.sharpness[rows] *= temperature
    found.cold[rows] = temperature * unmatched
    marks = np.where(
        (gain[index, second] > 0)[:, None], cold.marks[first] + cold.marks[second], cold.marks[best]
    )
    found.marked[rows] = cold.shows(means, usable, marks)


def _grade(knowledge: Knowledge, losses: np.ndarray, found: Assessment) -> None:
    """Severity: the grades of the best condition's items, each counting as well as it fits."""
    items = knowledge.items
    own = items.condition_of == found.scores[:, :-1].argmax(axis=1)[:, None]
    losses = np.where(own, losses, np.inf)
    found.item[:] = losses.argmin(axis=1)
    graded = ~np.isnan(items.severity)
    if graded.any():
        weights = (losses.min(axis=1, keepdims=True) / losses) ** found.sharpness[:, None]
        total = weights[:, graded].sum(axis=1)
        told = (found.standing <= Standing.MATCH) & (total > 0.5 * weights.sum(axis=1))
        told &= found.scores.argmax(axis=1) < len(items.conditions)
        found.severity[told] = weights[told][:, graded] @ items.severity[graded] / total[told]
