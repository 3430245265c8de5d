"""Bayesian factorization by Gibbs sampling, from an SGD fit.

    rating ~ N(mean + b_u + b_i + p_u·q_i, 1 / (noise precision × trust_u × trust_i × weight))
    (p_u, b_u) ~ N(Σ evidence_i / √n_u, a variance for each column), over the n_u items that u rated

Items mirror users, so who rated what counts on both sides. Every variance is sampled too.
"""

from dataclasses import replace

import numpy as np

from cfdiag.factor import penalty
from cfdiag.factor.conditionals import LANES, draw_evidence, draw_rows
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.lanes import aligned_zeros
from cfdiag.factor.objective import Objective, Side
from cfdiag.factor.posterior import Belief, Posterior
from cfdiag.factor.prediction import root_mean_square_error
from cfdiag.factor.ratings import Lists
from cfdiag.threads import map_all, spans

_BURN_IN = 0.1  # of the sweeps: the chain starts near where it belongs
# Gamma priors, at unit scale. Trust has a mean of 1, and varies by about a third.
_TRUST_PRIOR = 10.0
_PRECISION_SHAPE, _PRECISION_RATE, _NOISE_RATE = 1.0, 0.2, 1e-3
_FIRST_VARIANCE = 0.03  # added to the SGD fit's, whose penalty has shrunk it
_LIVE = 0.15  # of λ: SGD found no use for a weaker factor
_PAIRS_WATCHED = 2000  # whose predictions show how far the samples really differ
_RATINGS_A_TASK = 200_000


def sampled(fitted: Fitted, sweeps: int, rng: np.random.Generator, threads: int) -> Fitted:
    """The fit with the posterior's means as its factors and biases."""
    objective, by_user = fitted.objective, fitted.ratings.as_lists().heard()
    lists = by_user, by_user.transposed()
    sides = _live_factors(fitted, lists)
    users, items = chains = [_Chain(*both, objective) for both in zip(lists, sides, strict=True)]
    error = root_mean_square_error(fitted.users, fitted.items, objective.mean, by_user)
    noise_precision = 1 / ((error / objective.scale) ** 2 + 1e-6)
    pairs = rng.choice(items.partners, _PAIRS_WATCHED), rng.choice(users.partners, _PAIRS_WATCHED)
    noises, watched = [], []
    for sweep in range(sweeps):
        for own, other in (users, items), (items, users):
            squares = own.draw(other, noise_precision, rng, threads)
            own.draw_prior(other, rng)
        noise_precision = rng.standard_gamma(1 + by_user.count / 2) / (_NOISE_RATE + squares / 2)
        if sweep >= _BURN_IN * sweeps:
            turn = _alignment(chains)
            users.record(turn)
            items.record(turn)
            noises.append(1 / noise_precision)
            watched.append(_predicted(users.rows[pairs[0]], items.rows[pairs[1]], users.rank))

    noise, rank = float(np.mean(noises)) ** 0.5, fitted.users.factors.shape[1]
    means = users.side(rank), items.side(rank)
    beliefs = users.belief(items, noise, rank), items.belief(users, noise, rank)
    variance = float(np.var(watched, axis=0, dtype=float).mean()) * objective.scale**2
    level = (users.sums.level + items.sums.level) / len(noises)
    return replace(
        fitted,
        users=means[0],
        items=means[1],
        objective=objective._replace(mean=float(objective.mean + objective.scale * level)),
        posterior=Posterior(*beliefs, noise * objective.scale).matched(means, pairs, variance),
    )


def _predicted(users: np.ndarray, items: np.ndarray, rank: int) -> np.ndarray:
    return np.vecdot(users[:, :rank], items[:, :rank]) + users[:, rank] + items[:, rank]


def _live_factors(fitted: Fitted, lists: tuple[Lists, Lists]) -> list[Side]:
    """The sides at unit scale, cut to the strong factors and what more fits in their vectors."""
    users, items = (
        side.scaled(1 / fitted.objective.scale) for side in (fitted.users, fitted.items)
    )
    counts = np.diff(lists[0].starts), np.diff(lists[1].starts)
    strengths, turns = penalty.principal_axes((users, items), counts)
    live = int(np.count_nonzero(strengths > _LIVE * fitted.regularization))
    kept = (min(live, len(strengths) - 1) // LANES + 1) * LANES - 1  # the bias takes a lane
    return [
        Side(side.factors @ turn[:, :kept], side.biases)
        for side, turn in zip((users, items), turns, strict=True)
    ]


def _alignment(chains: list["_Chain"]) -> np.ndarray:
    """The rotation of this sample that is nearest to those before: the factors drift round."""
    rank, turn = chains[0].rank, np.eye(chains[0].rows.shape[1], dtype=np.float32)
    if chains[0].sums.count:
        overlap = np.sum([chain.rows.T @ chain.sums.rows for chain in chains], axis=0)
        left, _, right = np.linalg.svd(overlap[:rank, :rank])
        turn[:rank, :rank] = left @ right
    return turn


class _Sums:
    """Over the samples kept. Squares are taken about the first, or float32 would lose them."""

    def __init__(self, rows: np.ndarray, evidence: np.ndarray) -> None:
        self.count, self.level = 0, 0.0
        self.first, self.rows, self.squares = (np.zeros_like(rows) for _ in range(3))
        self.evidence = np.zeros_like(evidence)
        self.noises, self.prior_variances = np.zeros(len(rows)), np.zeros(rows.shape[1])

    def variances(self) -> np.ndarray:
        return np.maximum(self.squares / self.count - (self.rows / self.count - self.first) ** 2, 0)


class _Chain:
    """One side's state at unit scale. Its rows are laid out as `conditionals` takes them."""

    def __init__(self, lists: Lists, side: Side, objective: Objective) -> None:
        values = (lists.values - np.float32(objective.mean)) / np.float32(objective.scale)
        self.starts, self.partners = lists.starts, lists.items
        self.ratings = values, lists.kernel_weights / np.float32(objective.mean_weight)
        self.counts, self.scale = np.diff(lists.starts), objective.scale
        self.shares = (np.maximum(self.counts, 1) ** -0.5).astype(np.float32)
        self.tasks = spans(len(self.counts), len(self.counts) * _RATINGS_A_TASK // lists.count + 1)

        self.rank, self.has_biases = side.factors.shape[1], objective.biases
        self.size, width = self.rank + self.has_biases, (self.rank // LANES + 1) * LANES
        self.rows, self.deviations, self.evidence = (
            aligned_zeros((lists.shape[axis], width), np.float32) for axis in (0, 0, 1)
        )
        self.rows[:, : self.rank + 1] = self.deviations[:, : self.rank + 1] = np.column_stack(side)
        self.level = 0.0  # the prior mean of the biases, before evidence
        self.trust = np.ones(len(self.rows), np.float32)
        self.precisions = 1 / ((self.rows**2).mean(axis=0) + np.float32(_FIRST_VARIANCE))
        self.evidence_precisions = self.precisions
        self.sums = _Sums(self.rows, self.evidence)

    def draw(
        self, other: "_Chain", noise_precision: float, rng: np.random.Generator, threads: int
    ) -> float:
        """Draw the rows and their trust. Returns the weighted sum of the squared errors."""
        gammas = rng.standard_gamma(_TRUST_PRIOR + self.counts / 2)
        normals = rng.standard_normal((len(self.rows), self.size), np.float32)
        given = self.partners, *self.ratings, other.rows, other.trust, self.rank
        priors = self.precisions[: self.size], noise_precision, _TRUST_PRIOR
        by_row = gammas, normals, self.rows, self.deviations, self.trust

        def draw(span: slice) -> float:
            starts = self.starts[span.start : span.stop + 1]
            return draw_rows(starts, *given, *priors, *(array[span] for array in by_row))

        return sum(map_all(draw, self.tasks, threads))

    def draw_prior(self, other: "_Chain", rng: np.random.Generator) -> None:
        normals = np.zeros_like(self.evidence)  # so that the padding stays zero
        normals[:, : self.size] = rng.standard_normal((len(normals), self.size), np.float32)
        given = other.starts, other.partners, self.shares, self.precisions, self.evidence_precisions
        draw_evidence(*given, normals, self.evidence, self.deviations)
        if self.has_biases:
            biases = self.deviations[:, self.rank]
            shift = rng.normal(biases.mean(), (self.precisions[self.rank] * len(biases)) ** -0.5)
            biases -= shift
            self.level += shift
        self.precisions = _drawn_precisions(self.deviations, rng)
        self.evidence_precisions = _drawn_precisions(self.evidence, rng)

    def record(self, turn: np.ndarray) -> None:
        sums, rows = self.sums, self.rows @ turn
        rows[:, self.rank] -= self.level
        if not sums.count:
            sums.first = rows
        sums.count += 1
        sums.level += self.level
        sums.rows += rows
        sums.squares += (rows - sums.first) ** 2
        sums.evidence += self.evidence @ turn
        sums.noises += 1 / self.trust
        sums.prior_variances += 1 / self.precisions @ turn**2

    def side(self, rank: int) -> Side:
        """The mean in the ratings' units. A row with no ratings is as an unseen one."""
        means = self._widened(self.sums.rows / self.sums.count * (self.counts > 0)[:, None], rank)
        return Side(means[:, :-1], means[:, -1]).scaled(1)

    def belief(self, other: "_Chain", noise: float, rank: int) -> Belief:
        sums, count = self.sums, self.sums.count
        moments = np.average((other.sums.rows / count) ** 2, axis=0, weights=other.counts)
        doubts = np.average(other.sums.variances(), axis=0, weights=other.counts)
        moments[self.rank], doubts[self.rank] = 1, 0  # a bias multiplies a constant
        return Belief(
            self._widened(np.sqrt(sums.variances()), rank),
            (sums.noises / count).astype(np.float32),
            self._widened(np.sqrt(sums.prior_variances / count), rank),
            self._widened(sums.evidence / count, rank),
            self._widened(np.sqrt(moments) / noise, rank, power=-1),
            self._widened(np.sqrt(doubts), rank),
        )

    def _widened(self, columns: np.ndarray, rank: int, power: int = 1) -> np.ndarray:
        """In the ratings' units (or their inverse), with zeros for the columns not sampled."""
        out = np.zeros((*columns.shape[:-1], rank + 1), np.float32)
        out[..., : self.rank] = columns[..., : self.rank] * self.scale ** (power / 2)
        out[..., rank] = columns[..., self.rank] * self.scale**power * self.has_biases
        return out


def _drawn_precisions(deviations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gammas = rng.standard_gamma(_PRECISION_SHAPE + len(deviations) / 2, deviations.shape[1])
    squares = np.einsum("ij,ij->j", deviations, deviations)
    return (gammas / (_PRECISION_RATE + squares / 2)).astype(np.float32)
