"""The harmless factors: how windows of one condition on one machine differ, fitted by SGD.

To try a profile on a row `x`, the row is folded in as its user. With `V` the loadings, and over
the columns that both have, scaled to unit spread:

    loss = min over z of  |x − profile − V z|² + λ |z|²
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from cfdiag.cases import Case
from cfdiag.errors import positive
from cfdiag.factor import Factorization
from cfdiag.jit import kernel
from cfdiag.model.columns import Columns
from cfdiag.model.profiles import Key
from cfdiag.modelfile import State, checked
from cfdiag.priors import BORROWED_WINDOWS, DB, SPEED_LEVER, STEADY_DRIFT, TONE_DRIFT

_EPOCHS = 3  # the spectral start leaves little to do, unless cells are missing
_SGD_REGULARIZATION = 1e-3
_FREE = 1e3  # the loading of a factor that costs nothing to use
_MOST_CACHED = 64


@dataclass(frozen=True, eq=False)
class Factors:
    """All that `fit` learns of one layout's columns, and that ingestion leaves as it is.

    Attributes:
        hiss: each column's variance on mere noise, the least that a window can be known to.
        scale: what brings each column to its weight times unit spread.
        trend: how each column changes with log rpm.
        loadings: (columns, rank), of the scaled columns, for factors of unit variance.
        history: the error in each epoch of SGD.
        ridge: λ.
        typical: the loss of a window against its own profile, when neither has seen it.
    """

    hiss: np.ndarray
    scale: np.ndarray
    trend: np.ndarray
    loadings: np.ndarray
    history: np.ndarray
    ridge: float
    typical: float
    _fold_ins: dict[bytes, "FoldIn"] = field(default_factory=dict, init=False)

    @classmethod
    def fit(
        cls,
        taught: Sequence[tuple[Key, Case]],
        columns: Columns,
        hiss: np.ndarray,
        rank: int,
        ridge: float,
        seed: int | None,
    ) -> Self:
        """With nothing taught, there are no factors, and the spreads are those of noise."""
        left, freedom, trend = _left_by_profiles(taught, len(hiss))
        squares = np.nansum(left**2, axis=0, dtype=float)
        of_family = np.bincount(columns.family, squares + hiss) / np.bincount(
            columns.family, freedom + 1
        )
        within = (squares + BORROWED_WINDOWS * of_family[columns.family]) / (
            freedom + BORROWED_WINDOWS
        )
        drift = (np.where(columns.steady, STEADY_DRIFT, TONE_DRIFT) / DB) ** 2
        # A column in units of its own, such as a network's feature, drifts as far as it scatters.
        drift = np.where(columns.in_logs, drift, within * drift / (TONE_DRIFT / DB) ** 2 + 1e-12)
        scale = (columns.weights / np.sqrt(within + drift)).astype(np.float32)
        used = np.flatnonzero((scale > 0) & (freedom > 0))
        rank = min(rank, int(freedom.max()), len(used) // 2)
        loadings, history = np.zeros((len(scale), rank), np.float32), np.empty(0)
        if rank:
            loadings[used], history = factorize(left[:, used] * scale[used], rank, seed)
            loadings *= (len(left) / freedom.max()) ** 0.5
        typical = np.sum(within * scale**2) / max(np.sum(columns.weights**2), 1e-9)
        return cls(hiss, scale, trend, loadings, history, ridge, max(float(typical), 1e-3))

    def fold_in(self, columns: Columns, observed: np.ndarray) -> "FoldIn":
        """The solve for rows with these columns, which all such rows share."""
        key = observed.tobytes()
        if (found := self._fold_ins.get(key)) is None:
            if len(self._fold_ins) >= _MOST_CACHED:
                self._fold_ins.clear()
            found = self._fold_ins[key] = FoldIn(self, columns, observed)
        return found

    def against(
        self, columns: Columns, expected: np.ndarray, observed: np.ndarray
    ) -> list[tuple[list[int], "Losses"]]:
        """Rows of `expected` that have the same columns, each with their losses on those."""
        common, alike = observed & ~np.isnan(expected), defaultdict(list)
        for at, pattern in enumerate(common):
            alike[pattern.tobytes()].append(at)
        return [
            (own, Losses(self.fold_in(columns, common[own[0]]), expected[own]))
            for own in alike.values()
        ]

    def scores(self, ratings: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """(rows, rank): where rows lie along the factors, largest first. What is missing is 0."""
        projected = np.nan_to_num((ratings - centre) * self.scale) @ self.loadings
        return projected / (np.sum(self.loadings**2, axis=0) + self.ridge)

    def state(self) -> State:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        return cls(
            checked(state["hiss"], float, width),
            checked(state["scale"], np.float32, width),
            checked(state["trend"], np.float32, width),
            checked(state["loadings"], np.float32, width, None),
            checked(state["history"], float, None),
            positive("ridge", state["ridge"]),
            positive("typical", state["typical"]),
        )


def factorize(matrix: np.ndarray, rank: int, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Loadings for factors of unit variance, largest first, from the cells that are not NaN."""
    engine = Factorization(
        rank, _EPOCHS, _SGD_REGULARIZATION, biases=False, init="spectral", random_state=seed
    ).fit(matrix)
    users, items = engine.user_factors_.astype(float), engine.item_factors_.astype(float)
    variances, directions = np.linalg.eigh(users.T @ users / len(users))
    loadings = items @ (directions * np.sqrt(np.maximum(variances, 0)))
    largest_first = np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]
    return loadings @ largest_first, np.array(engine.loss_history_, float)


class FoldIn:
    """Exact ridge fold-in, for one pattern of missing columns."""

    def __init__(self, factors: Factors, columns: Columns, observed: np.ndarray) -> None:
        self.columns = np.flatnonzero(observed & (factors.scale > 0))
        weight = float(np.sum(columns.weights[self.columns] ** 2))
        self._scale = factors.scale[self.columns].astype(float) / np.sqrt(max(weight, 1e-9))
        loadings = np.hstack([factors.loadings, _reference_shifts(factors, columns, observed)])
        loadings = loadings[self.columns]
        gram = loadings.T @ loadings + factors.ridge * np.eye(loadings.shape[1])
        # A row times this, squared, is what the factors save it.
        self._saved = np.linalg.solve(np.linalg.cholesky(gram), loadings.T).T.copy()

    def scaled(self, ratings: np.ndarray, centre: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(ratings, np.float32).reshape(-1, ratings.shape[-1])
        scaled = np.empty((len(rows), len(self.columns)))
        _scale(
            rows,
            self.columns.view(np.uint64),
            centre[self.columns].astype(float),
            self._scale,
            scaled,
        )
        return scaled.reshape(*ratings.shape[:-1], -1)

    def unexplained(self, scaled: np.ndarray) -> np.ndarray:
        """What is left of scaled ratings once they are folded in. Its dot with them is the loss."""
        return scaled - scaled @ self._saved @ self._saved.T

    def alone(self, scaled: np.ndarray) -> np.ndarray:
        """The loss of each row against the centre."""
        saved = scaled @ self._saved
        return np.einsum("ij,ij->i", scaled, scaled) - np.einsum("ij,ij->i", saved, saved)


class Losses:
    """The loss of rows against each of some expected ratings, as a mean over the columns."""

    def __init__(self, fold_in: FoldIn, expected: np.ndarray) -> None:
        self.fold_in, self._centre = fold_in, expected.mean(axis=0)
        scaled = fold_in.scaled(expected, self._centre)
        pull = fold_in.unexplained(scaled)
        self._pull, self._own = -2 * pull.T, np.einsum("ij,ij->i", scaled, pull)

    def __call__(self, ratings: np.ndarray) -> np.ndarray:
        if not len(self.fold_in.columns):
            return np.full((len(ratings), len(self._own)), np.inf)
        scaled = self.fold_in.scaled(ratings, self._centre)
        losses = self.fold_in.alone(scaled)[:, None] + scaled @ self._pull + self._own
        return np.maximum(losses, 1e-3, dtype=float)


@kernel()
def _scale(
    rows: np.ndarray, columns: np.ndarray, centre: np.ndarray, scale: np.ndarray, scaled: np.ndarray
) -> None:
    for row in range(len(rows)):
        for at in range(len(columns)):
            scaled[row, at] = (rows[row, columns[at]] - centre[at]) * scale[at]


def _reference_shifts(factors: Factors, columns: Columns, observed: np.ndarray) -> np.ndarray:
    """Free factors that absorb the shift of relative columns when part of the band is missing."""
    heard = observed[columns.spectrum]
    if (heard.all(axis=1) | ~heard.any(axis=1)).all():
        return np.empty((len(observed), 0))
    families = np.unique(columns.family[columns.relative])
    return _FREE * factors.scale[:, None] * (columns.family[:, None] == families)


def _left_by_profiles(
    taught: Sequence[tuple[Key, Case]], width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Windows less their profile and the trend with speed; the degrees of freedom; that trend."""
    by_profile: dict[Key, list[Case]] = {}
    for key, case in taught:
        by_profile.setdefault(key, []).append(case)
    parts, levers, freedom = [np.empty((0, width), np.float32)], [np.empty(0)], np.zeros(width)
    for cases in by_profile.values():
        rows = np.concatenate([case.ratings for case in cases], dtype=np.float32)
        if len(rows) > 1:
            counts = np.count_nonzero(~np.isnan(rows), axis=0)
            rows -= np.nansum(rows, axis=0) / np.where(counts > 1, counts, np.nan).astype("f")
            speeds = np.log(np.repeat([c.rpm for c in cases], [len(c.ratings) for c in cases]))
            known = speeds[~np.isnan(speeds)]
            parts.append(rows)
            levers.append(np.nan_to_num(speeds - (known.mean() if len(known) else 0)))
            freedom += np.maximum(counts - 1, 0)
    left, faster = np.concatenate(parts), np.concatenate(levers, dtype=np.float32)
    damping = max(len(left), 1) * (SPEED_LEVER / 2) ** 2
    trend = (faster @ np.nan_to_num(left) / (faster @ faster + damping)).astype(np.float32)
    left -= faster[:, None] * trend
    return left, freedom, trend
