"""What Gibbs sampling learns beyond the means: priors to fold rows in with, and spreads.

All of it is in the ratings' units. Columns are the factors and then the bias.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.foldin import Folder
from cfdiag.factor.ids import UNKNOWN
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.ratings import Lists, Table
from cfdiag.factor.ridge import padded_design, solve_rows
from cfdiag.factor.scoring import predict_pairs
from cfdiag.threads import map_all, spans

_PAIRS_A_TASK = 1 << 14
_ROWS_A_TASK = 1024


class Belief(NamedTuple):
    """About the rows of one side that were sampled."""

    spreads: np.ndarray  # (rows, columns): standard deviations about the means
    noises: np.ndarray  # (rows,): multiples of the noise's variance
    prior_spreads: np.ndarray  # (columns,): of a row about what its partners suggest
    evidence: np.ndarray  # (rows of the other side, columns): what each of them suggests
    information: np.ndarray  # (columns,): the inverse of the spread that one rating would leave

    def variances(self, rows: np.ndarray, added: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of some rows' columns, and of their noise, after `added` ratings since the sampling."""
        sampled = (rows != UNKNOWN) & (rows < len(self.noises))
        places = np.where(sampled, rows, 0)
        spreads = np.where(sampled[:, None], self.spreads[places], self.prior_spreads).astype(float)
        variances = spreads**2 / (1 + added[:, None] * (spreads * self.information) ** 2)
        return variances, np.where(sampled, self.noises[places], self.noises.mean())


class Posterior(NamedTuple):
    users: Belief
    items: Belief
    noise: float  # a rating's standard deviation, for a typical user and item

    def matched(
        self, sides: tuple[Side, Side], places: tuple[np.ndarray, np.ndarray], variance: float
    ) -> "Posterior":
        """With the spreads narrowed so that these pairs' predictions have this mean variance.

        Samples of a row also differ in ways that the other side makes up for.
        """
        nothing = np.zeros(len(places[0]))
        implied = np.mean(self._replace(noise=0.0).spread(sides, places, (nothing, nothing)) ** 2)
        share = np.float32(min(variance / max(implied, 1e-300), 1) ** 0.5)
        users, items = (side._replace(spreads=side.spreads * share) for side in self[:2])
        return Posterior(users, items, self.noise)

    def spread(
        self,
        sides: tuple[Side, Side],
        places: tuple[np.ndarray, np.ndarray],
        added: tuple[np.ndarray, np.ndarray],
    ) -> np.ndarray:
        """The standard deviation of a new rating of each pair, taking its terms as independent."""
        out = np.empty(len(places[0]))
        for span in spans(len(out), _PAIRS_A_TASK):
            (p, of_user, user_noise), (q, of_item, item_noise) = (
                (_squared_design(side, rows[span]), *belief.variances(rows[span], counts[span]))
                for side, belief, rows, counts in zip(sides, self[:2], places, added, strict=True)
            )
            products = np.vecdot(of_user, q) + np.vecdot(of_item, p)
            products += np.vecdot(of_user[:, :-1], of_item[:, :-1])
            out[span] = np.sqrt(products + self.noise**2 * user_noise * item_noise)
        return out


def _squared_design(side: Side, rows: np.ndarray) -> np.ndarray:
    factors = side.factors[rows].astype(float) * (rows != UNKNOWN)[:, None]
    return np.column_stack([factors**2, np.ones(len(rows))])


class BayesianFolder(Folder):
    """A row is drawn towards what its items suggest, by the learnt prior instead of by λ."""

    def __init__(self, items: Side, objective: Objective, posterior: Posterior) -> None:
        super().__init__(items, objective, 0.0)
        self.items, belief = items, posterior.users
        size, per_unit = self.design.shape[1], np.append(np.ones(self.rank), 1 / self.unit)
        self.evidence = np.zeros(self.design.shape, np.float32)  # later items suggest nothing
        self.evidence[: len(belief.evidence)] = (belief.evidence * per_unit)[:, :size]
        # In these units every column has a penalty of 1.
        self.stretch = (belief.prior_spreads * per_unit)[:size] / posterior.noise
        self.whitened = padded_design(self.design * self.stretch)

    def solve_lists(self, lists: Lists, threads: int = 1) -> np.ndarray:
        solutions = np.empty((lists.shape[0], self.design.shape[1]), np.float32)

        def solve(span: slice) -> None:
            solutions[span] = self._solved(lists.take(span))

        map_all(solve, spans(len(solutions), _ROWS_A_TASK), threads)
        return solutions

    def solve_full(self, rows: np.ndarray) -> None:
        return None

    def solve_table(self, table: Table, threads: int = 1) -> np.ndarray:
        return self.solve_lists(table.as_lists(), threads)

    def _solved(self, lists: Lists) -> np.ndarray:
        lists = lists.heard()
        counts, suggested = np.diff(lists.starts), np.zeros((lists.shape[0], len(self.stretch)))
        sums = np.add.reduceat(self.evidence[lists.items], lists.starts[:-1][counts > 0])
        suggested[counts > 0] = sums / np.sqrt(counts[counts > 0, None])
        mean = self.objective.mean
        expected = predict_pairs(self.side(suggested), self.items, mean, lists.users, lists.items)
        rows = lists.starts, lists.items, (lists.values - expected).astype(np.float32)
        weights = lists.kernel_weights, self.objective.mean_weight
        moves, no_offsets = np.empty(suggested.shape, np.float32), np.zeros(len(self.offsets))
        solve_rows(*rows, *weights, self.whitened, no_offsets, 0, 0.0, 1.0, moves)
        return suggested + moves * self.stretch
