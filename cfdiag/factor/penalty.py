"""Chooses λ automatically, from the error on a probe set of ratings that are not trained on."""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.objective import PerSide, Problem, Side
from cfdiag.factor.ratings import Lists

_PROBE_SHARE, _MAX_PROBE_SIZE = 0.03, 4000  # enough to know the error to about 2%
_MIN_REGULARIZATION = 1e-4
_EDGE_SHARE = 0.8  # λ as a share of the largest singular value of the noise
# λ starts low: a factor that shrinks to zero never recovers, and the early error is mostly signal
# that is still to be learnt.
_FIRST_ERROR, _FIRST_SHARE, _EPOCHS_TO_FULL_SHARE = 0.55, 0.5, 5
_STRENGTH_DISCOUNT = 0.7  # how fast a factor's penalty falls as it rises above the noise
_MAX_SAMPLED_ROWS = 4096

Transforms = tuple[np.ndarray, np.ndarray]
"""The matrices that the users' factors, and the items', are multiplied by."""


class Probe(NamedTuple):
    """The probe set: ratings at unit scale that the descent does not learn from."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @staticmethod
    def size(count: int) -> int:
        """Return how many of `count` ratings to set aside."""
        return min(int(_PROBE_SHARE * count), _MAX_PROBE_SIZE)

    @staticmethod
    def of(held_out: Lists, problem: Problem) -> "Probe":
        """Sample the held-out ratings, leaving out those of unseen users and items."""
        users, items = held_out.users, held_out.items
        seen_users, seen_items = (np.append(counts > 0, False) for counts in problem.counts)
        indices = np.flatnonzero(seen_users[users] & seen_items[items])
        indices = indices[:: len(indices) // _MAX_PROBE_SIZE + 1]
        values = (held_out.values[indices] - problem.objective.mean) / problem.objective.scale
        weights = np.ones(len(indices)) if held_out.weights is None else held_out.weights[indices]
        return Probe(users[indices], items[indices], values, weights)

    def error(self, users: Side, items: Side) -> float:
        products = np.vecdot(users.factors[self.users], items.factors[self.items])
        errors = self.values - users.biases[self.users] - items.biases[self.items] - products
        return float(np.sqrt(errors**2 @ self.weights / self.weights.sum()))


def automatic(noise_edge: float, error: float = _FIRST_ERROR, epoch: float = 0) -> float:
    """Return λ for an error at unit scale: just below the strongest component of such noise."""
    rise = min(epoch / _EPOCHS_TO_FULL_SHARE, 1)
    share = _FIRST_SHARE + rise * (_EDGE_SHARE - _FIRST_SHARE)
    return max(share * noise_edge * min(error, 1), _MIN_REGULARIZATION)


def factor_shares(strengths: np.ndarray, regularization: float) -> np.ndarray:
    """Return each factor's share of λ. Weak factors get nearly all, and strong ones little."""
    return (regularization / (regularization + _STRENGTH_DISCOUNT * strengths)).astype(np.float32)


def principal_axes(sides: tuple[Side, Side], counts: PerSide) -> tuple[np.ndarray, Transforms]:
    """Return each component's RMS in a cell, largest first, and the transforms to that basis.

    The transforms change no prediction. Afterwards each factor is one principal component, with the
    same norm on both sides.
    """
    users, items = (
        np.linalg.cholesky(_second_moment(side.factors, weights))
        for side, weights in zip(sides, counts, strict=True)
    )
    left, strengths, right = np.linalg.svd(users.T @ items)
    roots = np.sqrt(strengths)
    return strengths, (
        np.asarray(items @ right.T / roots, "f"),
        np.asarray(users @ left / roots, "f"),
    )


def _second_moment(factors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average the rows' outer products by weight, sampling if need be. The result is definite."""
    rows = np.flatnonzero(weights > 0)
    if len(rows) > _MAX_SAMPLED_ROWS:  # sample by weight, so that no heavy row is missed
        ends = np.cumsum(weights)
        rows = ends.searchsorted(np.linspace(0, ends[-1], _MAX_SAMPLED_ROWS + 2)[1:-1])
        shares = np.full(len(rows), 1 / len(rows))
    else:
        shares = weights[rows] / weights.sum()
    scaled = factors[rows] * np.sqrt(shares, dtype=np.float32)[:, None]
    moment = (scaled.T @ scaled).astype(np.float64)
    moment.flat[:: len(moment) + 1] += 1e-6 * moment.trace() + 1e-20
    return moment
