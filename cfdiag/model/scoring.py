"""Condition ratings: every way to explain a row, weighed against the others.

A row may be a taught profile, which its whole spectrum and its marks both speak to. It may be a
condition that is new on its machine, which only the shared marks can show. It may be either with
a second fault. Or it may be something never taught, against which all the odds are taken.
"""

from dataclasses import dataclass

import numpy as np

from cfdiag.model.marks import Marks, fold_in_marks, odds_of_no_mark
from cfdiag.model.matching import Match, Rows
from cfdiag.priors import (
    BLADE_KURTOSIS,
    FAINT_IMPACTS,
    NEW_FAULT_COST,
    RATING_SPREAD,
    SECOND_FAULT_COST,
    SPEED_LAW,
)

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


def score(marks: Marks, found: Match, rows: Rows, evidence: np.ndarray) -> Scores:
    each, none = np.arange(len(evidence)), np.full((1, evidence.shape[1]), np.nan)
    condition_of = np.array([marks.index[key.condition] for key in found.keys], int)
    # A last row of nothing stands for the profile -1.
    shown = np.vstack([*(solved.evidence for _, solved in found.parts), none])
    baselines = np.vstack([*(solved.baselines for _, solved in found.parts), none])
    rises, precisions, has_baseline = _over_baseline(marks, found, rows, evidence, baselines)
    own_marks = marks.rise(shown, baselines).clip(min=0)
    own_marks[:-1][condition_of == marks.healthy] = 0  # the healthy label never hides impacts
    unrated = np.isnan(own_marks)
    own_marks = np.where(unrated, marks.marks[[*condition_of, marks.healthy]], own_marks)

    # A profile's spectrum has spoken for its shaft's lines already.
    of_impacts = precisions * ~marks.needs_baseline
    odds = found.odds + fold_in_marks(rises, of_impacts, own_marks[:-1])[1]
    taught = np.full((len(each), len(marks.conditions)), _NEVER)
    profile = np.full(taught.shape, -1)
    for condition in set(condition_of.tolist()):
        own = np.flatnonzero(condition_of == condition)
        profile[:, condition] = best = own[odds[:, own].argmax(axis=1)]
        taught[:, condition] = odds[each, best]

    # Machines differ too much for a built-in shaft fault to show without a baseline.
    can_show = has_baseline[:, None] | marks.is_taught | marks.has_impacts
    gains = fold_in_marks(rises, of_impacts, marks.marks)[1]
    # What the nearest taught fault raises as well is no sign of another.
    theirs = fold_in_marks(rises, precisions - of_impacts, own_marks)[1][each, found.nearest]
    lines = fold_in_marks(rises, precisions, marks.marks)[1]
    lines -= (theirs.clip(min=0) * found.familiar)[:, None]
    unmarked = odds_of_no_mark(rises, precisions - of_impacts) - NEW_FAULT_COST
    lines -= unmarked.clip(min=0)[:, None] * ~marks.is_taught
    knocking = (rises[:, ~marks.needs_baseline] > FAINT_IMPACTS).any(axis=1, keepdims=True)
    by_lines = (
        can_show
        & (marks.is_taught | ~knocking)
        & ~marks.has_impacts
        & ~_taught_there(marks, found, condition_of)
    )
    gains = np.where(by_lines, lines, gains)
    new = _as_new(marks, gains, taught[:, marks.healthy], rows.knocks)
    singles = np.logaddexp(taught, new)

    first = singles.argmax(axis=1)
    by_profile, at = (taught > new)[each, first, None], profile[each, first]
    first_marks = np.where(by_profile, own_marks[at], marks.marks[first])
    trusted = precisions * ~(by_profile & unrated[at])
    second, gain = _second(marks, rises, trusted, first, first_marks, can_show)
    chances = np.column_stack([singles, singles[each, first] + gain - SECOND_FAULT_COST])

    # The fewer faults were taught, the likelier it is that a row has none of them.
    faults = max(marks.is_taught.sum() - marks.is_taught[marks.healthy], 1)
    chances -= (top := chances.max(axis=1, initial=-np.log(faults), keepdims=True))
    chances -= np.log(np.exp(chances).sum(axis=1, keepdims=True) + np.exp(-top) / faults)
    familiar = np.exp(taught - singles)
    severity = _severity(found, odds, condition_of == first[:, None])
    severity[(familiar[each, first] < 0.5) | (chances[:, -1] > chances[each, first])] = np.nan
    pair = np.column_stack([first, second])
    return Scores(chances, pair, profile, familiar, severity, rises, precisions)


def _over_baseline(
    marks: Marks, found: Match, rows: Rows, evidence: np.ndarray, baselines: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evidence over its own baseline or, with less weight, over that of the mean machine; its
    precision; and which rows have their own."""
    if rows.machine is None:
        own = baselines[np.where(found.familiar, found.nearest, -1)]
    else:
        own = np.tile(baselines[(~np.isnan(baselines)).sum(axis=1).argmax()], (len(evidence), 1))
    has_baseline = (marks.needs_baseline & ~np.isnan(own)).any(axis=1)
    usual = np.where(marks.needs_baseline, marks.usual, 0)
    rises = marks.rise(evidence, np.where(has_baseline[:, None], own, usual))
    doubt = ~has_baseline[:, None] * marks.between + (SPEED_LAW * found.beyond[:, None]) ** 2
    precisions = ~np.isnan(rises) / (marks.variances + marks.needs_baseline * doubt)
    return np.nan_to_num(rises).clip(min=0), precisions, has_baseline


def _as_new(marks: Marks, gains: np.ndarray, healthy: np.ndarray, knocks: np.ndarray) -> np.ndarray:
    """The odds of each condition as one that the row's machine was never taught."""
    shown = _shown(gains)
    # A faint fault leaves the spectrum nearly as it was, and a taught one may leave no mark at all.
    new = np.logaddexp(healthy[:, None] + shown, np.where(marks.is_taught, gains, shown))
    new -= NEW_FAULT_COST
    new[:, _spoken_for(marks)] = _NEVER
    new[:, marks.healthy] = -NEW_FAULT_COST * np.interp(knocks, (2, BLADE_KURTOSIS), (0.25, 1.5))
    return new


def _taught_there(marks: Marks, found: Match, condition_of: np.ndarray) -> np.ndarray:
    """(rows, conditions): those that were taught on the machine that each row seems to be from."""
    if not found.parts:
        return np.zeros((len(found.nearest), len(marks.conditions)), bool)
    homes = np.unique([key.machine or str(key.bearing) for key in found.keys], return_inverse=True)[
        1
    ]
    own = np.concatenate([np.full(len(s.expected), not s.candidates.cost) for _, s in found.parts])
    taught = np.zeros((homes.max() + 1, len(marks.conditions)), bool)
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
    marks: Marks,
    rises: np.ndarray,
    precisions: np.ndarray,
    first: np.ndarray,
    own: np.ndarray,
    can_show: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The fault that best explains what each row's first leaves over, and its log odds."""
    if not precisions.any():
        return np.zeros(len(rises), int), np.full(len(rises), _NEVER)
    size = np.einsum("ij,ij->i", precisions, own**2)
    rating = np.maximum(np.einsum("ij,ij,ij->i", precisions, own, rises), 0) / (size + 1e-9)
    left = rises - np.minimum(rating, 1)[:, None] * own
    # Where the first fault shows, its own swings are no sign of another.
    variances = 1 / np.maximum(precisions, 1e-12) + (RATING_SPREAD * own) ** 2
    variances += own * (1 - own) * ~marks.needs_baseline  # impacts that only some of its cases had
    gains = _shown(fold_in_marks(left, 1 / variances, marks.marks)[1])
    # Impacts put lines among the low orders too, so it takes a taught fault to show beside them.
    beside = marks.has_impacts[first, None] & ~marks.is_taught & ~marks.has_impacts
    possible = (
        ~beside & marks.single & marks.single[first, None] & (marks.kind != marks.kind[first, None])
    )
    # A part that cannot be told may be the one that is named already.
    vague = np.arange(len(marks.conditions)) == marks.index["bearing"]
    possible &= ~(marks.has_impacts[first, None] & vague | vague[first, None] & marks.has_impacts)
    possible &= can_show
    possible[:, _spoken_for(marks)] = False
    gains = np.where(possible, gains, _NEVER)
    return gains.argmax(axis=1), gains.max(axis=1)


def _severity(found: Match, odds: np.ndarray, own: np.ndarray) -> np.ndarray:
    grades = np.concatenate([[], *(one.candidates.profiles.severity for _, one in found.parts)])
    graded = ~np.isnan(grades)
    if not graded.any():
        return np.full(len(odds), np.nan)
    odds = np.where(own, odds, 2 * _NEVER)
    weights = np.exp(odds - odds.max(axis=1, keepdims=True))
    total = weights[:, graded].sum(axis=1)
    told = total > weights.sum(axis=1) / 2
    return np.where(told, weights[:, graded] @ grades[graded] / np.maximum(total, 1e-9), np.nan)
