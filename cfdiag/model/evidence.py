"""What the columns that all machines share say of some rows, once their marks are folded in."""

import numpy as np

from cfdiag.model.marks import Marks, fold_in_marks, odds_of_no_mark
from cfdiag.model.matching import Match, Rows
from cfdiag.priors import FAINT_IMPACTS, NEW_FAULT_COST, RATING_SPREAD, SPEED_LAW

NEVER = -1e9  # log odds


class Evidence:
    """As it is for rows that have none of these columns, with no speed or too few turns.

    Attributes:
        rises, precisions: (rows, shared columns), the evidence over its baseline, and its weight.
        for_profiles: what it adds to the log odds of each profile.
        for_marks: (rows or 1, conditions), the log odds of each one's mark against none.
    """

    def __init__(self, marks: Marks, shown: np.ndarray) -> None:
        self.rises = self.precisions = np.zeros(shown.shape)
        self.for_profiles: np.ndarray | float = 0.0
        self.for_marks = np.zeros((1, len(marks.conditions)))

    def second(self, first: np.ndarray, profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fault that best explains what each row's `first` leaves over, and its log odds.

        `profile` is the one that the first rests on, or -1.
        """
        return np.zeros(len(first), int), np.full(len(first), NEVER)


class ShownEvidence(Evidence):
    """Of rows that have `shown` something. `condition_of` has the condition of each profile."""

    def __init__(
        self, marks: Marks, shown: np.ndarray, found: Match, rows: Rows, condition_of: np.ndarray
    ) -> None:
        # A last row of nothing stands for the profile -1.
        none = np.full((1, shown.shape[1]), np.nan)
        taught = np.vstack([*(solved.evidence for _, solved in found.parts), none])
        baselines = np.vstack([*(solved.baselines for _, solved in found.parts), none])
        rises, precisions, has_baseline = _over_baseline(marks, found, rows, shown, baselines)
        own_marks = marks.rise(taught, baselines).clip(min=0)
        own_marks[:-1][condition_of == marks.healthy] = 0  # the healthy label never hides impacts
        self._marks, self._unrated = marks, np.isnan(own_marks)
        usual = marks.marks[np.append(condition_of, marks.healthy)]
        self._own_marks = own_marks = np.where(self._unrated, usual, own_marks)
        self.rises, self.precisions = rises, precisions

        # A profile's spectrum has spoken for its shaft's lines already.
        of_impacts = precisions * ~marks.needs_baseline
        self.for_profiles = fold_in_marks(rises, of_impacts, own_marks[:-1])[1]

        # Machines differ too much for a built-in shaft fault to show without a baseline.
        self._can_show = has_baseline[:, None] | marks.is_taught | marks.has_impacts
        # What the nearest taught fault raises as well is no sign of another.
        theirs = fold_in_marks(rises, precisions - of_impacts, own_marks)[1]
        lines = fold_in_marks(rises, precisions, marks.marks)[1]
        lines -= (theirs[np.arange(len(rises)), found.nearest].clip(min=0) * found.familiar)[
            :, None
        ]
        unmarked = odds_of_no_mark(rises, precisions - of_impacts) - NEW_FAULT_COST
        lines -= unmarked.clip(min=0)[:, None] * ~marks.is_taught
        knocking = (rises[:, ~marks.needs_baseline] > FAINT_IMPACTS).any(axis=1, keepdims=True)
        by_lines = self._can_show & (marks.is_taught | ~knocking) & ~marks.has_impacts
        by_lines &= ~_taught_there(marks, found, condition_of)
        self.for_marks = np.where(by_lines, lines, fold_in_marks(rises, of_impacts, marks.marks)[1])

    def second(self, first: np.ndarray, profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        marks, rises, by_profile = self._marks, self.rises, profile[:, None] >= 0
        own = np.where(by_profile, self._own_marks[profile], marks.marks[first])
        precisions = self.precisions * ~(by_profile & self._unrated[profile])
        size = np.einsum("ij,ij->i", precisions, own**2)
        rating = np.maximum(np.einsum("ij,ij,ij->i", precisions, own, rises), 0) / (size + 1e-9)
        left = rises - np.minimum(rating, 1)[:, None] * own
        # Where the first fault shows, its own swings are no sign of another.
        variances = 1 / np.maximum(precisions, 1e-12) + (RATING_SPREAD * own) ** 2
        variances += own * (1 - own) * ~marks.needs_baseline  # impacts that only some cases had
        gains = beyond_none(fold_in_marks(left, 1 / variances, marks.marks)[1])
        gains = np.where(marks.may_join[first] & self._can_show, gains, NEVER)
        return gains.argmax(axis=1), gains.max(axis=1)


def beyond_none(gains: np.ndarray) -> np.ndarray:
    """log(e^gain − 1): a mark that is no likelier than none is no reason to name its condition."""
    with np.errstate(divide="ignore"):
        return np.maximum(gains + np.log(-np.expm1(-np.maximum(gains, 0))), NEVER)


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


def _taught_there(marks: Marks, found: Match, condition_of: np.ndarray) -> np.ndarray:
    """(rows, conditions): those that were taught on the machine that each row seems to be from."""
    if not found.parts:
        return np.zeros((len(found.nearest), len(marks.conditions)), bool)
    numbers: dict[object, int] = {}
    homes = np.array([numbers.setdefault(k.machine or k.bearing, len(numbers)) for k in found.keys])
    own = np.concatenate([np.full(len(s.expected), not s.candidates.cost) for _, s in found.parts])
    taught = np.zeros((len(numbers), len(marks.conditions)), bool)
    taught[homes[own], condition_of[own]] = True
    return taught[homes[found.nearest]] & found.familiar[:, None]
