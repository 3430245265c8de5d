"""Cold start: the condition items with their fingerprint columns treated as missing ratings.

What is left are the few columns that mean the same on another machine. Factors fitted within
machines say nothing of these, so each column is judged alone, against how far it varies from one
machine to the next.
"""

import numpy as np

from cfdiag.columns import Transfer
from cfdiag.diagnosis.items import Items
from cfdiag.diagnosis.layout import Layout

_LEAST_SPREAD = {Transfer.ANY: 0.12, Transfer.ALIKE: 0.4}
_STRENGTH_SPREAD = 0.3  # a fault's mark on another machine is stronger or weaker by this share
_TAIL_WEIGHT = 4.0  # Student's t, so that no one column decides
_PLAIN_MARK = 3.0  # in spreads of the healthy condition
_MOST_OVERLAP = 0.5  # cosine between the marks of two faults that can be told apart in a pair
_PAIR_COST = 3.0  # log odds against a pair that was never taught


class ColdStart:
    """Each condition's mean and spread over machines, in the columns that transfer."""

    def __init__(self, layout: Layout, items: Items, healthy: int | None, single: np.ndarray):
        self.columns = np.flatnonzero(layout.transfer > Transfer.NONE)
        self.transfer = layout.transfer[self.columns]
        means = items.condition_means[:, self.columns]
        self.taught = ~np.isnan(means).all(axis=0)
        self.rest = np.fmin.reduce(means) if healthy is None else means[healthy]
        self.rest = np.nan_to_num(np.where(np.isnan(self.rest), np.fmin.reduce(means), self.rest))
        self.means = np.where(np.isnan(means), self.rest, means)

        def by_condition(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(np.nan_to_num(values), items.first_items, dtype=float)

        apart = items.means[:, self.columns] - self.means[items.condition_of]
        others = np.maximum(by_condition(~np.isnan(apart)) - 1, 0)
        between = by_condition(apart**2)
        pooled = between.sum(axis=0) / np.maximum(others.sum(axis=0), 1)
        # Defect evidence varies only where there is a defect. The rest varies with the machine.
        between = np.where(self.transfer == Transfer.ANY, between / np.maximum(others, 1), pooled)
        within = by_condition(items.scatter[:, self.columns]) / np.maximum(
            by_condition(items.freedom[:, self.columns]), 1
        )
        least = np.array([_LEAST_SPREAD[Transfer(kind)] for kind in self.transfer])
        self.marks = self.means - self.rest
        self.variances = least**2 + within + between + (_STRENGTH_SPREAD * self.marks) ** 2
        self._rest_spread = np.sqrt(self.variances.min(axis=0))
        self.single = single

    def usable(self, observed: np.ndarray, alike: bool) -> np.ndarray:
        """Which of `columns` count, for a machine that is like the taught ones or is not."""
        return observed[self.columns] & self.taught & (alike | (self.transfer == Transfer.ANY))

    def terms(self, ratings: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """(rows, conditions, usable columns) of log likelihoods."""
        values = ratings[:, None, self.columns[usable]]
        return _log_t(values, self.means[:, usable], self.variances[:, usable])

    def shows(self, ratings: np.ndarray, usable: np.ndarray, marks: np.ndarray) -> np.ndarray:
        """Whether each row stands out from health by its mark, and in little else."""
        marks = (marks / self._rest_spread)[:, usable]
        shown = ((ratings[:, self.columns] - self.rest) / self._rest_spread)[:, usable]
        along = np.einsum("ij,ij->i", shown, marks) / (np.linalg.norm(marks, axis=1) + 1e-9)
        return (along > _PLAIN_MARK) & (along**2 > 0.5 * np.einsum("ij,ij->i", shown, shown))

    def pair_terms(
        self, ratings: np.ndarray, usable: np.ndarray, first: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows, conditions, usable columns) for each row's `first` fault together with each other
        one, and (rows, conditions) of log priors: minus infinity where no such pair can be seen.
        """
        means = (self.means[first, None] + self.marks)[:, :, usable]
        variances = np.maximum(self.variances[first, None], self.variances)[:, :, usable]
        marks = (self.marks / self._rest_spread)[:, usable]
        sizes = np.linalg.norm(marks, axis=1)
        plain = self.single & (sizes > _PLAIN_MARK)
        distinct = marks[first] @ marks.T < _MOST_OVERLAP * sizes[first, None] * sizes
        prior = np.where(plain[first, None] & plain & distinct, -_PAIR_COST, -np.inf)
        return _log_t(ratings[:, None, self.columns[usable]], means, variances), prior


def _log_t(values: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    surprise = np.log1p((values - means) ** 2 / (variances * _TAIL_WEIGHT))
    return -0.5 * ((_TAIL_WEIGHT + 1) * surprise + np.log(variances))
