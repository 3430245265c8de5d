"""What Gibbs sampling learns beyond the means: priors to fold rows in with, and spreads.

All of it is in the ratings' units. Columns are the factors and then the bias.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.absorbing import Prior, Rows, Units, solve_shelved
from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.growing import Shelf
from cfdiag.factor.ids import UNKNOWN
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Lists, Table
from cfdiag.threads import map_all, spans

_PAIRS_A_TASK = 1 << 14
_ROWS_A_TASK = 1024
# A row that is solved against its partners' means would trust them too far. Their variance joins
# its penalty, and held-out error is least when it counts twice.
_DOUBT = 2.0
_NO_CHANGES = np.empty((0, 2), np.int32)


class Belief(NamedTuple):
    """About the rows of one side that were sampled."""

    spreads: np.ndarray  # (rows, columns): standard deviations about the means
    noises: np.ndarray  # (rows,): multiples of the noise's variance
    prior_spreads: np.ndarray  # (columns,): of a row about what its partners suggest
    evidence: np.ndarray  # (rows of the other side, columns): what each of them suggests
    information: np.ndarray  # (columns,): the inverse of the spread that one rating would leave
    partner_spreads: np.ndarray  # (columns,): typical of what each multiplies

    def prior(self, noise: float) -> Prior:
        ratios = self.prior_spreads.astype(float) / noise
        ratios = np.where(ratios > 0, ratios, 1)  # a column that was not sampled meets only zeros
        return Prior.padded(
            ratios**-2.0,
            _DOUBT * self.partner_spreads.astype(float) ** 2,
            0.0,
            0.0,
            (self.information.astype(float) * noise) ** 2,
            self.evidence,
        )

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
        users, items = (
            side._replace(
                spreads=side.spreads * share, partner_spreads=side.partner_spreads * share
            )
            for side in self[:2]
        )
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


class BayesianFoldIn(FoldIn):
    """A row is drawn towards what its items suggest, by the learnt prior instead of by λ."""

    def __init__(self, items: Side, objective: Objective, posterior: Posterior) -> None:
        super().__init__(items, objective, 0.0)
        self.items = Rows(*items, _NO_CHANGES)
        self.prior = posterior.users.prior(posterior.noise)
        self.units = Units.of(objective, RatingRange(-np.inf, np.inf))

    def solve_lists(self, lists: Lists, threads: int = 1) -> np.ndarray:
        count, shelf = lists.shape[0], Shelf.of(lists)
        own = Rows(
            np.zeros((count, self.rank), np.float32), np.zeros(count, np.float32), _NO_CHANGES
        )

        def solve(span: slice) -> None:
            rows = np.arange(span.start, span.stop, dtype=np.int32)
            solve_shelved(rows, shelf, own, self.items, self.prior, self.units)

        map_all(solve, spans(count, _ROWS_A_TASK), threads)
        return np.column_stack([own.factors, own.biases / self.unit])[:, : self.design.shape[1]]

    def solve_full(self, rows: np.ndarray) -> None:
        return None

    def solve_table(self, table: Table, threads: int = 1) -> np.ndarray:
        return self.solve_lists(table.as_lists(), threads)
