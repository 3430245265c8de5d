"""Condition ratings: every way to explain a row, weighed against the others.

A row may be a taught profile, which its whole spectrum and its marks both speak to. It may be a
condition that is new on its machine, which only the shared marks can show. It may be either with
a second fault. Or it may be something never taught, against which all the odds are taken.
"""

from dataclasses import dataclass

import numpy as np

from cfdiag.model.marks import Marks, fold_in_marks
from cfdiag.model.matching import Match
from cfdiag.priors import NEW_FAULT_COST, RATING_SPREAD, SECOND_FAULT_COST, SPEED_LAW

_NEVER = -1e9


@dataclass
class Scores:
    """One entry for each row.

    Attributes:
        chances: (rows, conditions + 1) log probabilities. The last is of the row's `pair`, and what
            they leave of 1 is the chance of something never taught.
        pair: (rows, 2), the likeliest two conditions at once.
        profile: (rows, conditions), the best profile of each condition, or -1.
        familiar: (rows, conditions), the share of each chance that comes from a taught profile.
        severity: for the best condition, the grades of its profiles, each as well as it fits.
        rises, precisions: (rows, shared columns), the evidence over its baseline, and its weight.
    """

    chances: np.ndarray
    pair: np.ndarray
    profile: np.ndarray
    familiar: np.ndarray
    severity: np.ndarray
    rises: np.ndarray
    precisions: np.ndarray


def score(marks: Marks, found: Match, evidence: np.ndarray, machine: str | None) -> Scores:
    """For rows with this `evidence`. A `machine` is given if it has a baseline."""
    each, count = np.arange(len(evidence)), len(marks.conditions)
    condition_of = np.array([marks.index[key.condition] for key in found.keys])
    shown = np.vstack([solved.evidence for _, solved in found.parts])
    baselines = np.vstack([solved.baselines for _, solved in found.parts])
    rises, precisions = _over_baseline(marks, found, evidence, baselines, machine)
    own_marks = marks.rise(shown, baselines)
    if marks.healthy is not None:  # the healthy label never hides impacts
        own_marks[condition_of == marks.healthy] = 0
    unrated = np.isnan(own_marks)
    own_marks = np.where(unrated, marks.marks[condition_of], own_marks)

    # A profile's spectrum has spoken for its shaft orders already.
    of_impacts = precisions * ~marks.needs_baseline
    odds = found.odds + fold_in_marks(rises, of_impacts, own_marks)[1]
    taught, profile = np.full((len(each), count), _NEVER), np.full((len(each), count), -1)
    as_it_was = np.zeros(len(each))
    for condition in set(condition_of.tolist()):
        own = np.flatnonzero(condition_of == condition)
        profile[:, condition] = best = own[odds[:, own].argmax(axis=1)]
        taught[:, condition] = odds[each, best]
        if condition == marks.healthy:  # a faint fault leaves the spectrum nearly as it was
            as_it_was = np.logaddexp(0, found.odds[each, best])

    gains = fold_in_marks(rises, of_impacts, marks.marks)[1]
    with_orders = np.maximum(fold_in_marks(rises, precisions, marks.marks)[1], gains)
    gains = np.where(_taught_there(found, condition_of, count, machine), gains, with_orders)
    new = as_it_was[:, None] + _shown(gains) - NEW_FAULT_COST
    new[:, _spoken_for(marks)] = _NEVER
    if marks.healthy is not None:
        new[:, marks.healthy] = -NEW_FAULT_COST / 2
    singles = np.logaddexp(taught, new)

    first = singles.argmax(axis=1)
    by_profile = (taught > new)[each, first, None]
    first_marks = np.where(by_profile, own_marks[profile[each, first]], marks.marks[first])
    trusted = precisions * ~(by_profile & unrated[profile[each, first]] & ~marks.needs_baseline)
    second, gain = _second(marks, rises, trusted, first, first_marks)
    chances = np.column_stack([singles, singles[each, first] + gain - SECOND_FAULT_COST])

    # The fewer faults were taught, the likelier it is that a row has none of them.
    faults = max(len(marks.taught) - (marks.healthy is not None), 1)
    chances -= np.logaddexp.reduce(chances, axis=1, initial=-np.log(faults), keepdims=True)
    familiar = np.exp(taught - singles)
    severity = _severity(found, odds, condition_of == first[:, None])
    severity[(familiar[each, first] < 0.5) | (chances[:, -1] > chances[each, first])] = np.nan
    pair = np.column_stack([first, second])
    return Scores(chances, pair, profile, familiar, severity, rises, precisions)


def _over_baseline(
    marks: Marks, found: Match, evidence: np.ndarray, baselines: np.ndarray, machine: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Evidence over its machine's baseline or, with less weight, over that of the mean machine."""
    if machine is None:
        own = np.where(found.familiar[:, None], baselines[found.nearest], np.nan)
    else:
        own = np.tile(baselines[(~np.isnan(baselines)).sum(axis=1).argmax()], (len(evidence), 1))
    rises = marks.rise(evidence, np.where(np.isnan(own), marks.usual, own))
    doubt = np.isnan(own) * marks.between + (SPEED_LAW * found.beyond[:, None]) ** 2
    precisions = ~np.isnan(rises) / (marks.variances + marks.needs_baseline * doubt)
    return np.nan_to_num(rises), precisions


def _taught_there(
    found: Match, condition_of: np.ndarray, count: int, machine: str | None
) -> np.ndarray:
    """(rows, conditions): those that were taught on the machine that each row seems to be from."""
    homes = np.unique([key.machine or str(key.bearing) for key in found.keys], return_inverse=True)[
        1
    ]
    own = np.concatenate([np.full(len(s.expected), not s.candidates.cost) for _, s in found.parts])
    taught = np.zeros((homes.max() + 1, count), bool)
    taught[homes[own], condition_of[own]] = True
    return taught[homes[found.nearest]] & found.familiar[:, None]


def _shown(gains: np.ndarray) -> np.ndarray:
    """log(e^gain − 1): a mark that is no likelier than none is no reason to name its condition."""
    with np.errstate(divide="ignore"):
        return np.maximum(gains + np.log(-np.expm1(-np.maximum(gains, 0))), _NEVER)


def _spoken_for(marks: Marks) -> np.ndarray:
    """The untaught built-in conditions whose mark a taught label has, and so speaks for."""
    own = np.arange(len(marks.kind))
    kinds = np.unique(marks.kind[marks.kind != own])
    return np.array([at for at in kinds if marks.conditions[at] not in marks.taught], int)


def _second(
    marks: Marks, rises: np.ndarray, precisions: np.ndarray, first: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The fault that best explains what each row's first leaves over, and its log odds."""
    size = np.einsum("ij,ij->i", precisions, own**2)
    rating = np.maximum(np.einsum("ij,ij,ij->i", precisions, own, rises), 0) / (size + 1e-9)
    left = rises - np.minimum(rating, 1)[:, None] * own
    # Where the first fault shows, its own swings are no sign of another.
    variances = 1 / np.maximum(precisions, 1e-12) + (RATING_SPREAD * own) ** 2
    gains = _shown(fold_in_marks(left, 1 / variances, np.maximum(marks.marks, 0))[1])
    possible = marks.single & marks.single[first, None] & (marks.kind != marks.kind[first, None])
    possible[:, _spoken_for(marks)] = False
    gains = np.where(possible, gains, _NEVER)
    return gains.argmax(axis=1), gains.max(axis=1)


def _severity(found: Match, odds: np.ndarray, own: np.ndarray) -> np.ndarray:
    grades = np.concatenate([solved.candidates.profiles.severity for _, solved in found.parts])
    graded = ~np.isnan(grades)
    if not graded.any():
        return np.full(len(odds), np.nan)
    odds = np.where(own, odds, 2 * _NEVER)
    weights = np.exp(odds - odds.max(axis=1, keepdims=True))
    total = weights[:, graded].sum(axis=1)
    told = total > weights.sum(axis=1) / 2
    return np.where(told, weights[:, graded] @ grades[graded] / np.maximum(total, 1e-9), np.nan)
