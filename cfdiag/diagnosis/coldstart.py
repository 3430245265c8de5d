"""Cold start: the condition items with their fingerprint columns treated as missing ratings.

What is left are the few columns that mean the same on another machine. In them a condition is a
mark on its machine's healthy baseline. Factors fitted within machines say nothing of how marks
vary between machines, so each column is judged alone, against that variation.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.columns import Transfer
from cfdiag.diagnosis.items import Items
from cfdiag.diagnosis.layout import Layout

_LEAST_SPREAD = {Transfer.ANY: 0.12, Transfer.ALIKE: 0.4}
_STRENGTH_SPREAD = 0.2  # a fault's mark on another machine is stronger or weaker by this share
_TAIL_WEIGHT = 8.0  # Student's t, so that no one column decides
_PLAIN_MARK = 3.0  # in spreads
_SILENT_SHARE = 0.3  # of real faults leave no mark, so the lack of one says little
_PAIR_COST = 1.0  # log odds against a pair that was never taught


class Shown(NamedTuple):
    """(rows, columns): what rows show over their baseline, and the variance of that baseline."""

    marks: np.ndarray
    doubt: np.ndarray


class ColdStart:
    """Each condition's mark, and its spread over machines, in the columns that transfer.

    Attributes:
        baseline_of: for each item, the healthy item of the same machine, or -1.
        many_machines: whether health was taught on several machines.
        has_baselines: whether it was taught on every machine.
    """

    def __init__(self, layout: Layout, items: Items, healthy: int | None, single: np.ndarray):
        self.columns = np.flatnonzero(layout.transfer > Transfer.NONE)
        self._anywhere = layout.transfer[self.columns] == Transfer.ANY
        self.single = single
        homes = [(item.machine, item.bearing) for item in items.keys]
        baselines = {homes[at]: at for at in np.flatnonzero(items.condition_of == healthy)}
        self.baseline_of = np.array([baselines.get(home, -1) for home in homes])
        self.many_machines, self.has_baselines = len(baselines) > 1, self.baseline_of.min() >= 0

        def by_condition(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(np.nan_to_num(values), items.first_items, dtype=float)

        means, pooled = items.means[:, self.columns], items.condition_means[:, self.columns]
        self._taught = ~np.isnan(pooled).all(axis=0)
        lowest = np.nan_to_num(np.fmin.reduce(pooled))
        self._rest = (
            lowest
            if healthy is None
            else np.where(np.isnan(pooled[healthy]), lowest, pooled[healthy])
        )
        own_rest = self._rests(means, self.baseline_of)
        counts = by_condition(~np.isnan(means))
        self.marks = by_condition(means - own_rest) / np.maximum(counts, 1)
        between = by_condition((means - own_rest - self.marks[items.condition_of]) ** 2)
        freedom = np.maximum(by_condition(items.freedom[:, self.columns]), 1)
        within = by_condition(items.scatter[:, self.columns]) / freedom
        least = np.where(self._anywhere, *_LEAST_SPREAD.values()) ** 2
        self._quiet = least + within.min(axis=0)
        self._variances = least + within + between / np.maximum(counts - 1, 1)
        self._variances += (_STRENGTH_SPREAD * self.marks) ** 2
        # Where a condition was never rated, it may show whatever any other does.
        self._variances += (counts == 0) * (self.marks**2).max(axis=0)
        rests = own_rest[list(baselines.values())]
        self._rest_doubt = rests.var(axis=0, ddof=1) if self.many_machines else 0 * lowest

    def usable(self, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `columns` a row can use on any machine, and on one like the taught ones."""
        alike = observed[self.columns] & self._taught
        return alike & self._anywhere, alike

    def shown(self, values: np.ndarray, expected: np.ndarray, baseline: np.ndarray) -> Shown:
        """Rows of `columns`, against baseline items or, for -1, the mean healthy machine."""
        rests = self._rests(expected[:, self.columns], baseline)
        return Shown(values - rests, (baseline < 0)[:, None] * self._rest_doubt)

    def single_terms(self, shown: Shown, usable: np.ndarray) -> np.ndarray:
        """(rows, conditions, usable columns) of log likelihoods."""
        return _log_t(shown, self.marks[None], self._variances[None], usable)

    def evidence(self, shown: Shown, usable: np.ndarray) -> np.ndarray:
        """(rows, conditions, usable columns): log odds against no mark, shared among columns."""
        silent = _log_t(shown, 0 * self.marks[None, :1], self._quiet[None, None], usable)
        terms = self.single_terms(shown, usable) - silent
        marked = terms.sum(axis=2, keepdims=True)
        either = np.logaddexp(marked + np.log(1 - _SILENT_SHARE), np.log(_SILENT_SHARE))
        return terms * np.divide(either, marked, out=np.ones_like(marked), where=abs(marked) > 1e-9)

    def item_terms(
        self, shown: Shown, own: Shown, conditions: np.ndarray, usable: np.ndarray
    ) -> np.ndarray:
        """(rows, 1, usable columns), with each row's nearest item in place of its condition."""
        marks = np.where(np.isnan(own.marks), self.marks[conditions], own.marks)
        return _log_t(shown, marks[:, None], self._variances[conditions, None], usable)

    def pair_terms(self, shown: Shown, first: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """(rows, conditions, usable columns), for each row's `first` fault with each other one."""
        variances = np.maximum(self._variances[first, None], self._variances)
        return _log_t(shown, together(self.marks[first, None], self.marks), variances, usable)

    def pair_prior(self, first: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """(rows, conditions): minus infinity unless each fault adds a plain mark to the other's."""
        first, of_row = np.unique(first, return_inverse=True)
        own, others = self.marks[first, None], self.marks[None]
        spread = np.sqrt(np.minimum(self._variances[first, None], self._variances))

        def adds(one: np.ndarray, to: np.ndarray) -> np.ndarray:
            news = np.where(one > 2 * to, (one - np.maximum(to, 0)) / spread, 0)
            return news[:, :, usable].max(axis=2) > _PLAIN_MARK

        possible = self.single[first, None] & self.single & adds(own, others) & adds(others, own)
        return np.where(possible, -_PAIR_COST, -np.inf)[of_row]

    def bears(self, shown: Shown, marks: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Whether each row stands out from health by its mark, and in little else."""
        spread = np.sqrt(self._quiet + shown.doubt)[:, usable]
        marks, seen = marks[:, usable] / spread, shown.marks[:, usable] / spread
        along = np.einsum("ij,ij->i", seen, marks) / (np.linalg.norm(marks, axis=1) + 1e-9)
        return (along > _PLAIN_MARK) & (along**2 > 0.5 * np.einsum("ij,ij->i", seen, seen))

    def _rests(self, means: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        rests = np.where((baseline >= 0)[:, None], means[baseline], np.nan)
        return np.where(np.isnan(rests), self._rest, rests)


def together(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The mark of two faults at once: in log power the stronger rise wins, and drops add up."""
    return np.maximum(np.maximum(one, other), 0) + np.minimum(one, 0) + np.minimum(other, 0)


def _log_t(
    shown: Shown, marks: np.ndarray, variances: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    variances = variances[:, :, usable] + shown.doubt[:, None, usable]
    squares = (shown.marks[:, None, usable] - marks[:, :, usable]) ** 2
    surprise = np.log1p(squares / (variances * _TAIL_WEIGHT))
    return -0.5 * ((_TAIL_WEIGHT + 1) * surprise + np.log(variances))
