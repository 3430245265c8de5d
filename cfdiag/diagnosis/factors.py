"""The factorization of the joint matrix, and the fold-in that scores a row against each item.

To try a condition on a row, the row is folded in as that condition's user: what is left of its
ratings after the item's is explained by the factors, at a price. The factors in which windows of
one condition vary most are the cheapest. The fold-in's loss says how badly the condition fits.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cfdiag.diagnosis.items import NO_SPEED, SPEED_STEP
from cfdiag.diagnosis.joint import Joint
from cfdiag.errors import positive
from cfdiag.factor import Factorization
from cfdiag.factor.foldin import projection
from cfdiag.modelfile import State, checked

_EPOCHS = 3
_SGD_REGULARIZATION = 1e-3
_CONDITION_SCALE = 4.0  # condition ratings against columns of unit spread
_LEAST_VARIANCE = 1e-3
_UNSEEN_VARIANCE = 0.3  # of a log power, when no condition has two windows
_BORROWED_WINDOWS = 4  # how much a column's spread leans on its family's
_TREND_DAMPING = 0.1  # in log rpm: speeds that differ by much less than this show no trend
_FREE = 1e3  # the loading of a factor that costs nothing to use


class Shape(NamedTuple):
    """For each column: its weight, its family on its channel, and whether it is relative."""

    weights: np.ndarray
    block_of: np.ndarray
    relative: np.ndarray


@dataclass(frozen=True, eq=False)
class Factors:
    """What the factorization learnt of the columns.

    Attributes:
        centre, scale: ratings are used as `(rating - centre) * scale`. An unusable column has
            scale 0.
        trend: how each rating changes with log rpm.
        basis: (columns, rank), the columns' factors made orthonormal, largest first.
        scatter: (rank, rank), the covariance of folded-in windows within their items.
        history: the error on the joint matrix in each epoch.
        ridge: the variance allowed to each scaled column beyond what the factors explain.
    """

    centre: np.ndarray
    scale: np.ndarray
    trend: np.ndarray
    basis: np.ndarray
    scatter: np.ndarray
    history: np.ndarray
    ridge: float

    @classmethod
    def fit(cls, joint: Joint, shape: Shape, rank: int, ridge: float, seed: int | None) -> Self:
        seen = ~np.isnan(joint.ratings)
        filled = np.where(seen, joint.ratings, np.float32(0))
        centre = filled.sum(axis=0, dtype=float) / np.maximum(seen.sum(axis=0), 1)
        groups = _Groups(joint)
        variance, trend = _spread(groups, filled, seen, joint.speed, shape.block_of)
        scale = np.where(seen.any(axis=0), shape.weights / np.sqrt(variance), 0)
        used = np.flatnonzero(scale)
        scaled = (joint.ratings[:, used] - centre[used].astype("f")) * scale[used].astype("f")
        matrix = np.hstack([scaled, _CONDITION_SCALE * joint.condition_ratings()])
        rank = max(1, min(rank, len(joint) - 1, len(used) // 2))
        engine = Factorization(
            rank, _EPOCHS, _SGD_REGULARIZATION, biases=False, init="spectral", random_state=seed
        ).fit(matrix)
        columns = engine.item_factors_[: len(used)]
        if not seen[:, used].all():
            scaled = np.where(seen[:, used], scaled, engine.user_factors_ @ columns.T)

        # Training rows saw their labels and new rows will not, so fold them in again, blind.
        sizes, directions = np.linalg.eigh(columns.T.astype(float) @ columns)
        real = np.flatnonzero(sizes > 1e-9 * sizes[-1])[::-1]
        basis = np.zeros((len(scale), len(real)), np.float32)
        basis[used] = columns @ (directions[:, real] / np.sqrt(sizes[real]))
        within = groups.deviations(scaled @ basis[used]).astype(float)
        scatter = within.T @ within / max(groups.freedom, 1)
        return cls(
            centre, scale, trend, basis, scatter, np.array(engine.loss_history_, float), ridge
        )

    def cut_to(self, rank: int, ridge: float) -> Self:
        basis, scatter = self.basis[:, :rank], self.scatter[:rank, :rank]
        return replace(self, basis=basis, scatter=scatter, ridge=ridge)

    def outside(self, ratings: np.ndarray) -> np.ndarray:
        """For each row, the mean square of its scaled ratings that no mix of the factors gives."""
        seen = ~np.isnan(ratings) & (self.scale > 0)
        scaled = np.where(seen, (ratings - self.centre) * self.scale, 0).astype(np.float32)
        left = (scaled - scaled @ self.basis @ self.basis.T) * seen
        return np.einsum("ij,ij->i", left, left) / np.maximum(seen.sum(axis=1), 1)

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        centre, scale, trend = (
            checked(state[k], float, width) for k in ("centre", "scale", "trend")
        )
        basis = checked(state["basis"], np.float32, width, None)
        scatter = checked(state["scatter"], float, basis.shape[1], basis.shape[1])
        history = checked(state["history"], float, None)
        return cls(centre, scale, trend, basis, scatter, history, positive("ridge", state["ridge"]))


class FoldIn:
    """Exact ridge fold-in for the rows that share one pattern of missing columns."""

    def __init__(self, factors: Factors, shape: Shape, observed: np.ndarray) -> None:
        self.columns = np.flatnonzero(observed & (factors.scale > 0))
        self._centre, self._scale = factors.centre[self.columns], factors.scale[self.columns]
        variances, directions = np.linalg.eigh(factors.scatter)
        loadings = factors.basis @ (directions * np.sqrt(np.maximum(variances, 0)))
        loadings = np.hstack([loadings, _reference_shifts(factors, shape, observed)])[self.columns]
        self._loadings = loadings
        self._projection = projection(loadings, factors.ridge, np.ones(len(loadings), bool))
        gram = loadings.T @ loadings + factors.ridge * np.eye(loadings.shape[1])
        root = np.linalg.cholesky(gram)
        self._explained = self._projection @ root  # a row times this, squared, is what it saves
        self.weights = shape.weights[self.columns]
        self.total_weight = max(float(self.weights @ self.weights), 1e-9)
        log_determinant = (
            2 * np.log(root.diagonal()).sum()
            + (len(self.columns) - len(root)) * np.log(factors.ridge)
            - 2 * np.log(self._scale).sum()
        )
        self.log_volume = log_determinant / max(len(self.columns), 1)

    def scaled(self, ratings: np.ndarray) -> np.ndarray:
        scaled = ratings.take(self.columns, axis=-1) - self._centre
        scaled *= self._scale
        return scaled

    def unexplained(self, scaled: np.ndarray) -> np.ndarray:
        """What is left of scaled ratings once they are folded in. Its dot with them is the loss."""
        return (scaled - scaled @ self._projection @ self._loadings.T) / self.total_weight

    def against(self, expected: np.ndarray) -> "Scorer":
        scaled = self.scaled(expected)
        pull = self.unexplained(scaled)
        weights = np.hstack([self._explained / np.sqrt(self.total_weight), -2 * pull.T])
        return Scorer(self, expected, weights, np.einsum("ij,ij->i", scaled, pull))


class Scorer(NamedTuple):
    """The fold-in loss of rows against each item, as one matrix product."""

    fold_in: FoldIn
    expected: np.ndarray
    weights: np.ndarray
    own: np.ndarray

    def losses(self, ratings: np.ndarray) -> np.ndarray:
        """(rows, items), as a mean over the observed columns."""
        scaled = self.fold_in.scaled(ratings)
        products = scaled @ self.weights
        factors, crossed = products[:, : -len(self.own)], products[:, -len(self.own) :]
        alone = np.einsum("ij,ij->i", scaled, scaled) / self.fold_in.total_weight
        alone -= np.einsum("ij,ij->i", factors, factors)
        return np.maximum(alone[:, None] + crossed + self.own, 1e-6)


def _reference_shifts(factors: Factors, shape: Shape, observed: np.ndarray) -> np.ndarray:
    """Free factors that absorb the shift of relative columns when part of the band is missing."""
    usable = shape.relative & (factors.scale > 0)
    blocks = [usable & (shape.block_of == block) for block in np.unique(shape.block_of[usable])]
    if all(observed[block].all() or not observed[block].any() for block in blocks):
        return np.empty((len(observed), 0))
    return _FREE * factors.scale[:, None] * np.array(blocks).T


class _Groups:
    """The labelled windows that are expected to be alike: those of one item."""

    def __init__(self, joint: Joint) -> None:
        labelled = np.flatnonzero(joint.item >= 0)
        item = joint.item[labelled]
        alone = np.bincount(item)[item] == 1  # these can only be held against their condition
        group = np.where(alone, -1 - joint.condition[labelled], item)
        order = np.argsort(group, kind="stable")
        self.rows = labelled[order]
        _, self._firsts, self._sizes = np.unique(
            group[order], return_index=True, return_counts=True
        )
        self.freedom = len(labelled) - len(self._sizes)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(groups, columns), of values that are already in the order of `rows`."""
        parts = np.split(values, self._firsts[1:])
        return np.stack([part.sum(axis=0, dtype=np.float32) for part in parts])

    def deviations(self, values: np.ndarray, seen: np.ndarray | None = None) -> np.ndarray:
        """Each labelled window's values less its group's mean, and 0 where not seen."""
        values = values[self.rows]
        counts = self._sizes[:, None] if seen is None else self.totals(seen[self.rows])
        means = (self.totals(values) / np.maximum(counts, 1)).astype(np.float32)
        values -= np.repeat(means, self._sizes, axis=0)
        return values if seen is None else values * seen[self.rows]


def _spread(
    groups: _Groups, filled: np.ndarray, seen: np.ndarray, speed: np.ndarray, block_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's variance within items, beyond its trend with speed, and that trend."""
    within = groups.deviations(filled, seen)
    known = (speed != NO_SPEED)[:, None]
    faster = groups.deviations(known * (speed[:, None] * SPEED_STEP).astype("f"), known)[:, 0]
    lever = faster @ faster
    trend = (faster @ within) / (lever + len(faster) * _TREND_DAMPING**2)
    squares = np.einsum("ij,ij->j", within, within) - 2 * trend * (faster @ within)
    squares = np.maximum(squares + trend**2 * lever, 0)
    freedom = np.maximum(groups.totals(seen[groups.rows]) - 1, 0).sum(axis=0)
    of_family = (np.bincount(block_of, squares) + _UNSEEN_VARIANCE) / (
        np.bincount(block_of, freedom) + 1
    )
    borrowed = _BORROWED_WINDOWS + 0.05 * freedom
    variance = (squares + borrowed * of_family[block_of]) / (freedom + borrowed)
    return variance + _LEAST_VARIANCE, trend.astype(float)
