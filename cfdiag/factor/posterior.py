"""Keeps what Gibbs sampling learns besides the means: priors for fold-in, and uncertainties.

All values are in the ratings' units. Columns are the factors and then the bias.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.foldin import FoldIn
from cfdiag.factor.growing_lists import RowPool
from cfdiag.factor.ids import UNKNOWN
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import ArrayPair, Lists, Table
from cfdiag.factor.row_updates import Prior, Rows, Units, solve_pooled_rows
from cfdiag.threads import map_all, spans

_PAIRS_PER_TASK = 1 << 14
_ROWS_PER_TASK = 1024
# Solving a row against its partners' means ignores their uncertainty, so their variance is added to
# the penalty. Held-out error is lowest with this multiple of it.
_PARTNER_VARIANCE_WEIGHT = 2.0
_NO_CHANGES = np.empty((0, 2), np.int32)


class SidePosterior(NamedTuple):
    """Summarizes the samples of one side. The model file stores these fields by name."""

    spreads: np.ndarray  # (rows, columns): standard deviations about the means
    noises: np.ndarray  # (rows,): multiples of the noise's variance
    prior_spreads: np.ndarray  # (columns,): standard deviations about a row's prior mean
    evidence: np.ndarray  # (partners, columns): what each partner adds to a prior mean
    information: np.ndarray  # (columns,): the root of the precision that one rating adds
    partner_spreads: np.ndarray  # (columns,): the partners' typical standard deviations

    def prior(self, noise: float) -> Prior:
        ratios = self.prior_spreads.astype(float) / noise
        # A column that was not sampled has only zero inputs, so any penalty will do.
        ratios = np.where(ratios > 0, ratios, 1)
        return Prior.padded(
            ratios**-2.0,
            _PARTNER_VARIANCE_WEIGHT * self.partner_spreads.astype(float) ** 2,
            0.0,
            0.0,
            (self.information.astype(float) * noise) ** 2,
            self.evidence,
        )

    def variances(self, rows: np.ndarray, added: np.ndarray) -> ArrayPair:
        """Return the variances of some rows' columns and noise, after `added` more ratings."""
        sampled = (rows != UNKNOWN) & (rows < len(self.noises))
        indices = np.where(sampled, rows, 0)
        spreads = np.where(sampled[:, None], self.spreads[indices], self.prior_spreads).astype(
            float
        )
        variances = spreads**2 / (1 + added[:, None] * (spreads * self.information) ** 2)
        return variances, np.where(sampled, self.noises[indices], self.noises.mean())


class Posterior(NamedTuple):
    users: SidePosterior
    items: SidePosterior
    noise: float  # a rating's standard deviation, for a typical user and item

    def of_users(self, kept: np.ndarray) -> "Posterior | None":
        """Keep only these users. Returns None if none of them was sampled."""
        users, items, noise = self
        sampled = kept[kept < len(users.noises)]
        if not len(sampled):
            return None
        users = users._replace(spreads=users.spreads[sampled], noises=users.noises[sampled])
        return Posterior(users, items._replace(evidence=items.evidence[sampled]), noise)

    def calibrated(
        self, sides: tuple[Side, Side], pairs: ArrayPair, variance: float
    ) -> "Posterior":
        """Narrow the spreads so that the predictions for these pairs have this mean variance.

        The raw spreads are too wide, because the two sides' variations partly cancel.
        """
        zeros = np.zeros(len(pairs[0]))
        implied = np.mean(self._replace(noise=0.0).spread(sides, pairs, (zeros, zeros)) ** 2)
        share = np.float32(min(variance / max(implied, 1e-300), 1) ** 0.5)
        users, items = (
            side._replace(
                spreads=side.spreads * share, partner_spreads=side.partner_spreads * share
            )
            for side in (self.users, self.items)
        )
        return Posterior(users, items, self.noise)

    def spread(self, sides: tuple[Side, Side], pairs: ArrayPair, added: ArrayPair) -> np.ndarray:
        """Return a new rating's standard deviation for each pair, assuming independent terms."""
        out, summaries = np.empty(len(pairs[0])), (self.users, self.items)
        for span in spans(len(out), _PAIRS_PER_TASK):
            (user_squares, user_var, user_noise), (item_squares, item_var, item_noise) = (
                (_squared_design(side, rows[span]), *summary.variances(rows[span], counts[span]))
                for side, summary, rows, counts in zip(sides, summaries, pairs, added, strict=True)
            )
            products = np.vecdot(user_var, item_squares)
            products += np.vecdot(item_var, user_squares)
            products += np.vecdot(user_var[:, :-1], item_var[:, :-1])
            out[span] = np.sqrt(products + self.noise**2 * user_noise * item_noise)
        return out


def _squared_design(side: Side, rows: np.ndarray) -> np.ndarray:
    factors = side.factors[rows].astype(float) * (rows != UNKNOWN)[:, None]
    return np.column_stack([factors**2, np.ones(len(rows))])


class BayesianFoldIn(FoldIn):
    """Folds rows in under the sampled prior, which takes the place of the ridge penalty λ."""

    def __init__(self, items: Side, objective: Objective, posterior: Posterior) -> None:
        super().__init__(items, objective, 0.0)
        self.items = Rows(*items, _NO_CHANGES)
        self.prior = posterior.users.prior(posterior.noise)
        self.units = Units.of(objective, RatingRange(-np.inf, np.inf))

    def solve_lists(self, lists: Lists, threads: int = 1) -> np.ndarray:
        count, pool = lists.shape[0], RowPool.of(lists)
        users = Rows(
            np.zeros((count, self.rank), np.float32), np.zeros(count, np.float32), _NO_CHANGES
        )

        def solve(span: slice) -> None:
            rows = np.arange(span.start, span.stop, dtype=np.int32)
            solve_pooled_rows(rows, pool, users, self.items, self.prior, self.units)

        map_all(solve, spans(count, _ROWS_PER_TASK), threads)
        return np.column_stack([users.factors, users.biases / self.unit])[:, : self.design.shape[1]]

    def solve_full(self, rows: np.ndarray) -> None:
        return None

    def solve_table(self, table: Table, threads: int = 1) -> np.ndarray:
        return self.solve_lists(table.as_lists(), threads)
