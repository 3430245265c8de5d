"""Condition ratings: every way to explain a row, weighed against the others.

A row may be a taught profile, which its whole spectrum and its marks both speak to. It may be a
condition that is new on its machine, which only the shared marks can show. It may be either with
a second fault. Or it may be something never taught, against which all the odds are taken.
"""

from dataclasses import dataclass

import numpy as np

from cfdiag.jit import kernel
from cfdiag.model.evidence import NEVER, Evidence, ShownEvidence, beyond_none
from cfdiag.model.marks import Marks
from cfdiag.model.matching import Match, Rows
from cfdiag.priors import BLADE_KURTOSIS, NEW_FAULT_COST, SECOND_FAULT_COST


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


def score(marks: Marks, found: Match, rows: Rows, shown: np.ndarray) -> Scores:
    """`shown` is (rows, shared columns)."""
    each = np.arange(len(shown))
    condition_of = np.array([marks.index[key.condition] for key in found.keys], int)
    if np.isnan(shown).all():
        evidence = Evidence(marks, shown)
    else:
        evidence = ShownEvidence(marks, shown, found, rows, condition_of)
    odds = found.odds + evidence.for_profiles
    taught = np.full((len(each), len(marks.conditions)), NEVER)
    profile = np.full(taught.shape, -1)
    _best_profiles(odds, condition_of, taught, profile)
    new = _as_new(marks, evidence.for_marks, taught[:, marks.healthy], rows.knocks)
    singles = np.logaddexp(taught, new)

    first = singles.argmax(axis=1)
    by_profile = taught[each, first] > new[each, first]
    second, gain = evidence.second(first, np.where(by_profile, profile[each, first], -1))
    chances = np.column_stack([singles, singles[each, first] + gain - SECOND_FAULT_COST])

    # The fewer faults were taught, the likelier it is that a row has none of them.
    faults = max(marks.is_taught.sum() - marks.is_taught[marks.healthy], 1)
    chances -= (top := chances.max(axis=1, initial=-np.log(faults), keepdims=True))
    chances -= np.log(np.exp(chances).sum(axis=1, keepdims=True) + np.exp(-top) / faults)
    familiar = np.exp(taught - singles)
    severity = _severity(found, odds, condition_of, first)
    severity[(familiar[each, first] < 0.5) | (chances[:, -1] > chances[each, first])] = np.nan
    pair = np.column_stack([first, second])
    return Scores(chances, pair, profile, familiar, severity, evidence.rises, evidence.precisions)


@kernel()
def _best_profiles(
    odds: np.ndarray, condition_of: np.ndarray, best: np.ndarray, profile: np.ndarray
) -> None:
    for row in range(len(odds)):
        for at, condition in enumerate(condition_of):
            if odds[row, at] > best[row, condition] or profile[row, condition] < 0:
                best[row, condition], profile[row, condition] = odds[row, at], at


def _as_new(marks: Marks, gains: np.ndarray, healthy: np.ndarray, knocks: np.ndarray) -> np.ndarray:
    """The odds of each condition as one that the row's machine was never taught."""
    shown = beyond_none(gains)
    # A faint fault leaves the spectrum nearly as it was, and a taught one may leave no mark at all.
    new = np.logaddexp(healthy[:, None] + shown, np.where(marks.is_taught, gains, shown))
    new -= NEW_FAULT_COST
    new[:, marks.spoken_for] = NEVER
    new[:, marks.healthy] = -NEW_FAULT_COST * np.interp(knocks, (2, BLADE_KURTOSIS), (0.25, 1.5))
    return new


def _severity(
    found: Match, odds: np.ndarray, condition_of: np.ndarray, best: np.ndarray
) -> np.ndarray:
    grades = np.concatenate([[], *(one.candidates.profiles.severity for _, one in found.parts)])
    graded = ~np.isnan(grades)
    if not graded.any():
        return np.full(len(odds), np.nan)
    odds = np.where(condition_of == best[:, None], odds, 2 * NEVER)
    weights = np.exp(odds - odds.max(axis=1, keepdims=True))
    total = weights[:, graded].sum(axis=1)
    told = total > weights.sum(axis=1) / 2
    return np.where(told, weights[:, graded] @ grades[graded] / np.maximum(total, 1e-9), np.nan)
