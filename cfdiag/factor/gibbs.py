"""Fits a Bayesian factorization by Gibbs sampling, starting from an SGD fit.

    rating ~ N(mean + b_u + b_i + p_u·q_i, 1 / (noise precision × trust_u × trust_i × weight))
    (p_u, b_u) ~ N(Σ evidence_i / √n_u, a variance for each column), over the n_u items that u rated

Items have the same kind of prior, so who rated what counts on both sides. All variances are drawn.
"""

from dataclasses import replace

import numpy as np

from cfdiag.factor import penalty
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.gibbs_kernels import LANES, draw_evidence, draw_rows
from cfdiag.factor.objective import Objective, PerSide, Side
from cfdiag.factor.posterior import Posterior, SidePosterior
from cfdiag.factor.prediction import root_mean_square_error
from cfdiag.factor.ratings import Lists
from cfdiag.factor.simd import aligned_zeros
from cfdiag.threads import map_all, spans

_BURN_IN = 0.1  # share of the sweeps; it is small because the SGD fit is a good start
# These are the Gamma priors at unit scale. Trust has a mean of 1 and varies by about a third.
_TRUST_PRIOR = 10.0
_PRECISION_SHAPE, _PRECISION_RATE, _NOISE_RATE = 1.0, 0.2, 1e-3
_EXTRA_VARIANCE = 0.03  # added to the SGD factors' variance, which the penalty has shrunk
_MIN_STRENGTH = 0.15  # in multiples of λ; weaker factors are not sampled
_TRACKED_PAIRS = 2000  # pairs whose predictions are tracked, to calibrate the spreads
_RATINGS_PER_TASK = 200_000


def sample_posterior(fitted: Fitted, sweeps: int, rng: np.random.Generator, threads: int) -> Fitted:
    """Return the fit with the posterior means as its factors and biases."""
    objective, by_user = fitted.objective, fitted.ratings.as_lists().without_zero_weights()
    lists = by_user, by_user.transposed()
    sides = _strong_factors(fitted, lists)
    users, items = chains = [_Chain(*both, objective) for both in zip(lists, sides, strict=True)]
    error = root_mean_square_error(fitted.predict(by_user.users, by_user.items), by_user)
    noise_precision = 1 / ((error / objective.scale) ** 2 + 1e-6)
    pairs = PerSide(*(rng.choice(chain.partners, _TRACKED_PAIRS) for chain in (items, users)))
    noises, tracked = [], []
    for sweep in range(sweeps):
        for chain, other in (users, items), (items, users):
            squares = chain.draw(other, noise_precision, rng, threads)
            chain.draw_prior(other, rng)
        noise_precision = rng.standard_gamma(1 + by_user.count / 2) / (_NOISE_RATE + squares / 2)
        if sweep >= _BURN_IN * sweeps:
            rotation = _alignment(chains)
            users.record(rotation)
            items.record(rotation)
            noises.append(1 / noise_precision)
            tracked.append(_predicted(users.rows[pairs.users], items.rows[pairs.items], users.rank))

    noise, rank = float(np.mean(noises)) ** 0.5, fitted.users.factors.shape[1]
    user_means, item_means = means = users.side(rank), items.side(rank)
    posteriors = users.posterior(items, noise, rank), items.posterior(users, noise, rank)
    variance = float(np.var(tracked, axis=0, dtype=float).mean()) * objective.scale**2
    level = (users.sums.level + items.sums.level) / len(noises)
    return replace(
        fitted,
        users=user_means,
        items=item_means,
        objective=objective._replace(mean=float(objective.mean + objective.scale * level)),
        posterior=Posterior(*posteriors, noise * objective.scale).calibrated(
            means, pairs, variance
        ),
    )


def _predicted(users: np.ndarray, items: np.ndarray, rank: int) -> np.ndarray:
    return np.vecdot(users[:, :rank], items[:, :rank]) + users[:, rank] + items[:, rank]


def _strong_factors(fitted: Fitted, lists: tuple[Lists, Lists]) -> list[Side]:
    """Return the sides at unit scale, cut to the strong factors and rounded up to whole vectors."""
    users, items = (
        side.scaled(1 / fitted.objective.scale) for side in (fitted.users, fitted.items)
    )
    counts = PerSide(*(np.diff(side.starts) for side in lists))
    strengths, transforms = penalty.principal_axes((users, items), counts)
    strong = int(np.count_nonzero(strengths > _MIN_STRENGTH * fitted.regularization))
    kept = (min(strong, len(strengths) - 1) // LANES + 1) * LANES - 1  # the bias takes a lane
    return [
        Side(side.factors @ transform[:, :kept], side.biases)
        for side, transform in zip((users, items), transforms, strict=True)
    ]


def _alignment(chains: list["_Chain"]) -> np.ndarray:
    """Find the rotation that best aligns this sample with the earlier ones (Procrustes)."""
    rank, rotation = chains[0].rank, np.eye(chains[0].rows.shape[1], dtype=np.float32)
    if chains[0].sums.count:
        overlap = np.sum([chain.rows.T @ chain.sums.rows for chain in chains], axis=0)
        left, _, right = np.linalg.svd(overlap[:rank, :rank])
        rotation[:rank, :rank] = left @ right
    return rotation


class _RunningSums:
    """Running sums over the samples. Squares are centred on the first, for float32's precision."""

    def __init__(self, rows: np.ndarray, evidence: np.ndarray) -> None:
        self.count, self.level = 0, 0.0
        self.first, self.rows, self.squares = (np.zeros_like(rows) for _ in range(3))
        self.evidence = np.zeros_like(evidence)
        self.noises, self.prior_variances = np.zeros(len(rows)), np.zeros(rows.shape[1])

    def variances(self) -> np.ndarray:
        return np.maximum(self.squares / self.count - (self.rows / self.count - self.first) ** 2, 0)


class _Chain:
    """One side's state at unit scale, with its rows laid out for `gibbs_kernels`."""

    def __init__(self, lists: Lists, side: Side, objective: Objective) -> None:
        self.starts, (self.partners, values, weights) = lists.starts, lists.arrays
        values = (values - np.float32(objective.mean)) / np.float32(objective.scale)
        self.ratings = values, weights / np.float32(objective.mean_weight)
        self.counts, self.scale = np.diff(lists.starts), objective.scale
        self.shares = (np.maximum(self.counts, 1) ** -0.5).astype(np.float32)
        self.tasks = spans(
            len(self.counts), len(self.counts) * _RATINGS_PER_TASK // lists.count + 1
        )

        self.rank, self.has_biases = side.factors.shape[1], objective.biases
        self.size, width = self.rank + self.has_biases, (self.rank // LANES + 1) * LANES
        self.rows, self.deviations, self.evidence = (
            aligned_zeros((lists.shape[axis], width), np.float32) for axis in (0, 0, 1)
        )
        self.rows[:, : self.rank + 1] = self.deviations[:, : self.rank + 1] = np.column_stack(side)
        self.level = 0.0  # the biases' prior mean, without the evidence
        self.trust = np.ones(len(self.rows), np.float32)
        self.precisions = 1 / ((self.rows**2).mean(axis=0) + np.float32(_EXTRA_VARIANCE))
        self.evidence_precisions = self.precisions
        self.sums = _RunningSums(self.rows, self.evidence)

    def draw(
        self, other: "_Chain", noise_precision: float, rng: np.random.Generator, threads: int
    ) -> float:
        """Draw the rows and their trust, and return the weighted sum of the squared errors."""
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

    def record(self, rotation: np.ndarray) -> None:
        sums, rows = self.sums, self.rows @ rotation
        rows[:, self.rank] -= self.level
        if not sums.count:
            sums.first = rows
        sums.count += 1
        sums.level += self.level
        sums.rows += rows
        sums.squares += (rows - sums.first) ** 2
        sums.evidence += self.evidence @ rotation
        sums.noises += 1 / self.trust
        sums.prior_variances += 1 / self.precisions @ rotation**2

    def side(self, rank: int) -> Side:
        """Return the posterior mean in the ratings' units. Rows without ratings are zero."""
        means = self._in_rating_units(
            self.sums.rows / self.sums.count * (self.counts > 0)[:, None], rank
        )
        return Side(means[:, :-1], means[:, -1]).scaled(1)

    def posterior(self, other: "_Chain", noise: float, rank: int) -> SidePosterior:
        sums, count = self.sums, self.sums.count
        moments = np.average((other.sums.rows / count) ** 2, axis=0, weights=other.counts)
        variances = np.average(other.sums.variances(), axis=0, weights=other.counts)
        moments[self.rank], variances[self.rank] = 1, 0  # a bias multiplies a constant
        return SidePosterior(
            self._in_rating_units(np.sqrt(sums.variances()), rank),
            (sums.noises / count).astype(np.float32),
            self._in_rating_units(np.sqrt(sums.prior_variances / count), rank),
            self._in_rating_units(sums.evidence / count, rank),
            self._in_rating_units(np.sqrt(moments) / noise, rank, power=-1),
            self._in_rating_units(np.sqrt(variances), rank),
        )

    def _in_rating_units(self, columns: np.ndarray, rank: int, power: int = 1) -> np.ndarray:
        """Convert to the ratings' units (to `power`), with zeros for the columns not sampled."""
        out = np.zeros((*columns.shape[:-1], rank + 1), np.float32)
        out[..., : self.rank] = columns[..., : self.rank] * self.scale ** (power / 2)
        out[..., rank] = columns[..., self.rank] * self.scale**power * self.has_biases
        return out


def _drawn_precisions(deviations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gammas = rng.standard_gamma(_PRECISION_SHAPE + len(deviations) / 2, deviations.shape[1])
    squares = np.einsum("ij,ij->j", deviations, deviations)
    return (gammas / (_PRECISION_RATE + squares / 2)).astype(np.float32)
