"""The automatic penalty, and the ratings out of the sample that steer it."""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.objective import Problem, Side
from cfdiag.factor.ratings import Lists

_PROBE_SHARE, _MOST_PROBED = 0.03, 4000  # enough to know the error to about 2%
_LEAST = 1e-4
_EDGE_SHARE = 0.8
# A factor that is lost does not come back, and an early error is mostly signal not yet learnt.
_FIRST_ERROR, _FIRST_SHARE, _EPOCHS_TO_FULL_SHARE = 0.55, 0.5, 5
_RELIEF = 0.7  # how fast a factor's penalty falls as it rises above the noise
_MOST_ROWS_MEASURED = 4096

Turns = tuple[np.ndarray, np.ndarray]
"""The matrices that the users' factors, and the items', are multiplied by."""


class Probe(NamedTuple):
    """Ratings at unit scale that the descent does not learn from."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @staticmethod
    def size(count: int) -> int:
        """How many of `count` ratings to set aside."""
        return min(int(_PROBE_SHARE * count), _MOST_PROBED)

    @staticmethod
    def of(held_out: Lists, problem: Problem) -> "Probe":
        """Some of the held-out ratings, leaving out those of unseen users and items."""
        users, items = held_out.users, held_out.items
        seen_users, seen_items = (np.append(counts > 0, False) for counts in problem.counts)
        places = np.flatnonzero(seen_users[users] & seen_items[items])
        places = places[:: len(places) // _MOST_PROBED + 1]
        values = (held_out.values[places] - problem.objective.mean) / problem.objective.scale
        weights = np.ones(len(places)) if held_out.weights is None else held_out.weights[places]
        return Probe(users[places], items[places], values, weights)

    def error(self, users: Side, items: Side) -> float:
        products = np.vecdot(users.factors[self.users], items.factors[self.items])
        errors = self.values - users.biases[self.users] - items.biases[self.items] - products
        return float(np.sqrt(errors**2 @ self.weights / self.weights.sum()))


def automatic(noise_edge: float, error: float = _FIRST_ERROR, epoch: float = 0) -> float:
    """λ for an error at unit scale: near the strength of the components that noise would make."""
    rise = min(epoch / _EPOCHS_TO_FULL_SHARE, 1)
    share = _FIRST_SHARE + rise * (_EDGE_SHARE - _FIRST_SHARE)
    return max(share * noise_edge * min(error, 1), _LEAST)


def factor_shares(strengths: np.ndarray, regularization: float) -> np.ndarray:
    """The share of λ on each factor. All of it removes noise, but would only blur a strong one."""
    return (regularization / (regularization + _RELIEF * strengths)).astype(np.float32)


def principal_axes(
    sides: tuple[Side, Side], counts: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, Turns]:
    """Each component's root mean square in a cell, largest first, and the turns that part them.

    The turns change no prediction. After them a factor is one component, as long on both sides.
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
    """The weighted mean of the rows' outer products, from a sample if they are many. Definite."""
    rows = np.flatnonzero(weights > 0)
    if len(rows) > _MOST_ROWS_MEASURED:  # by weight, so that no heavy row is passed over
        ends = np.cumsum(weights)
        rows = ends.searchsorted(np.linspace(0, ends[-1], _MOST_ROWS_MEASURED + 2)[1:-1])
        shares = np.full(len(rows), 1 / len(rows))
    else:
        shares = weights[rows] / weights.sum()
    scaled = factors[rows] * np.sqrt(shares, dtype=np.float32)[:, None]
    moment = (scaled.T @ scaled).astype(np.float64)
    moment.flat[:: len(moment) + 1] += 1e-6 * moment.trace() + 1e-20
    return moment
