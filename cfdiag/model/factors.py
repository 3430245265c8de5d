"""Fits the nuisance factors, which describe how windows of one condition at one point vary.

To match a row `x` to a centroid, the row is folded in as a new user. With `V` the loadings, and
over the columns that both have, scaled to unit spread:

    loss = min over z of  |x − centroid − V z|² + λ |z|²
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
from cfdiag.model.centroids import CentroidKey
from cfdiag.model.columns import Columns
from cfdiag.modelfile import State, checked
from cfdiag.priors import BORROWED_WINDOWS, DB, SPEED_LEVER, STEADY_DRIFT, TONE_DRIFT

_EPOCHS = 3  # the spectral start leaves little to do, unless cells are missing
_SGD_REGULARIZATION = 1e-3
_FREE_LOADING = 1e3  # so large that the ridge penalty on its factor is negligible
_MAX_CACHED_FOLD_INS = 64


@dataclass(frozen=True, eq=False)
class Factors:
    """What `fit` learns about one layout's columns. Ingesting cases does not change it.

    Attributes:
        noise_variance: each column's variance on pure noise, which no window can fall below.
        scale: multiplies each column so that its spread equals its weight.
        trend: each column's slope against log rpm.
        loadings: (columns, rank), of the scaled columns, for factors of unit variance.
        history: the error in each epoch of SGD.
        ridge: λ.
        typical_loss: the usual loss of a held-out window against the centroid that it belongs to.
    """

    noise_variance: np.ndarray
    scale: np.ndarray
    trend: np.ndarray
    loadings: np.ndarray
    history: np.ndarray
    ridge: float
    typical_loss: float
    _fold_ins: dict[bytes, "FoldIn"] = field(default_factory=dict, init=False)

    @classmethod
    def fit(
        cls,
        taught: Sequence[tuple[CentroidKey, Case]],
        columns: Columns,
        noise_variance: np.ndarray,
        rank: int,
        ridge: float,
        seed: int | None,
    ) -> Self:
        """Fit to the taught cases. With none, the rank is 0 and the spreads are those of noise."""
        residuals, freedom, trend = _residuals(taught, len(noise_variance))
        squares = np.nansum(residuals**2, axis=0, dtype=float)
        # Shrink each column's variance towards its family's, which matters with few windows.
        family_squares = np.bincount(columns.family, squares + noise_variance)
        pooled = (family_squares / np.bincount(columns.family, freedom + 1))[columns.family]
        variance = (squares + BORROWED_WINDOWS * pooled) / (freedom + BORROWED_WINDOWS)
        drift = (np.where(columns.steady, STEADY_DRIFT, TONE_DRIFT) / DB) ** 2
        # A column that is not in logs, such as a network's feature, drifts as much as it scatters.
        drift = np.where(columns.in_logs, drift, variance * drift / (TONE_DRIFT / DB) ** 2 + 1e-12)
        scale = (columns.weights / np.sqrt(variance + drift)).astype(np.float32)
        used = np.flatnonzero((scale > 0) & (freedom > 0))
        rank = min(rank, int(freedom.max()), len(used) // 2)
        loadings, history = np.zeros((len(scale), rank), np.float32), np.empty(0)
        if rank:
            loadings[used], history = factorize(residuals[:, used] * scale[used], rank, seed)
            loadings *= (len(residuals) / freedom.max()) ** 0.5
        loss = np.sum(variance * scale**2) / max(np.sum(columns.weights**2), 1e-9)
        return cls(noise_variance, scale, trend, loadings, history, ridge, max(float(loss), 1e-3))

    def fold_in(self, columns: Columns, observed: np.ndarray) -> "FoldIn":
        """Return the fold-in that all rows with these observed columns share."""
        key = observed.tobytes()
        if (fold_in := self._fold_ins.get(key)) is None:
            if len(self._fold_ins) >= _MAX_CACHED_FOLD_INS:
                self._fold_ins.clear()
            fold_in = self._fold_ins[key] = FoldIn(self, columns, observed)
        return fold_in

    def against(
        self, columns: Columns, expected: np.ndarray, observed: np.ndarray
    ) -> list[tuple[list[int], "Losses"]]:
        """Group the centroids by their observed columns. Return each group's indices and losses."""
        common, by_pattern = observed & ~np.isnan(expected), defaultdict(list)
        for at, pattern in enumerate(common):
            by_pattern[pattern.tobytes()].append(at)
        return [
            (indices, Losses(self.fold_in(columns, common[indices[0]]), expected[indices]))
            for indices in by_pattern.values()
        ]

    def scores(self, ratings: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Return the rows' factor scores, (rows, rank). A missing rating counts as the centre's."""
        projected = np.nan_to_num((ratings - centre) * self.scale) @ self.loadings
        return projected / (np.sum(self.loadings**2, axis=0) + self.ridge)

    def state(self) -> State:
        return {
            "hiss": self.noise_variance,
            "scale": self.scale,
            "trend": self.trend,
            "loadings": self.loadings,
            "history": self.history,
            "ridge": self.ridge,
            "typical": self.typical_loss,
        }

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
    """Return the loadings, largest factor first, and the error of each epoch. NaN is missing."""
    engine = Factorization(
        rank, _EPOCHS, _SGD_REGULARIZATION, biases=False, init="spectral", random_state=seed
    ).fit(matrix)
    users, items = engine.user_factors_.astype(float), engine.item_factors_.astype(float)
    variances, directions = np.linalg.eigh(users.T @ users / len(users))
    loadings = items @ (directions * np.sqrt(np.maximum(variances, 0)))
    largest_first = np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]
    return loadings @ largest_first, np.array(engine.loss_history_, float)


class FoldIn:
    """Solves the ridge fold-in exactly, for one pattern of missing columns."""

    def __init__(self, factors: Factors, columns: Columns, observed: np.ndarray) -> None:
        self.columns = np.flatnonzero(observed & (factors.scale > 0))
        weight = float(np.sum(columns.weights[self.columns] ** 2))
        self._scale = factors.scale[self.columns].astype(float) / np.sqrt(max(weight, 1e-9))
        loadings = np.hstack([factors.loadings, _reference_shifts(factors, columns, observed)])
        loadings = loadings[self.columns]
        gram = loadings.T @ loadings + factors.ridge * np.eye(loadings.shape[1])
        # The squared length of `row @ projection` is the part of the loss that the factors remove.
        self._projection = np.linalg.solve(np.linalg.cholesky(gram), loadings.T).T.copy()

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
        """Return what the factors leave of scaled rows. Its dot product with a row is the loss."""
        return scaled - scaled @ self._projection @ self._projection.T

    def loss_from_centre(self, scaled: np.ndarray) -> np.ndarray:
        """Return the loss of each row against the centre that was subtracted in `scaled`."""
        return self.explained_and_loss(scaled)[1]

    def explained_and_loss(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows' projections on the factors, with their `loss_from_centre`."""
        explained = scaled @ self._projection
        return explained, np.vecdot(scaled, scaled) - np.vecdot(explained, explained)


class Losses:
    """Computes the loss of rows against several centroids at once, as a mean over the columns.

    The loss is a quadratic form, so it splits into a row term, a cross term and a centroid term.
    """

    def __init__(self, fold_in: FoldIn, expected: np.ndarray) -> None:
        self.fold_in, self._centre = fold_in, expected.mean(axis=0)
        self._scaled = fold_in.scaled(expected, self._centre)
        self._explained, self._centroid_terms = fold_in.explained_and_loss(self._scaled)

    def __call__(self, ratings: np.ndarray) -> np.ndarray:
        if not len(self.fold_in.columns):
            return np.full((len(ratings), len(self._centroid_terms)), np.inf)
        scaled = self.fold_in.scaled(ratings, self._centre)
        explained, row_terms = self.fold_in.explained_and_loss(scaled)
        cross_terms = scaled @ self._scaled.T - explained @ self._explained.T
        return np.maximum(row_terms[:, None] - 2 * cross_terms + self._centroid_terms, 1e-3)


@kernel()
def _scale(
    rows: np.ndarray, columns: np.ndarray, centre: np.ndarray, scale: np.ndarray, scaled: np.ndarray
) -> None:
    for row in range(len(rows)):
        for at in range(len(columns)):
            scaled[row, at] = (rows[row, columns[at]] - centre[at]) * scale[at]


def _reference_shifts(factors: Factors, columns: Columns, observed: np.ndarray) -> np.ndarray:
    """Return unpenalised factors that let each family of relative columns shift as a whole.

    Those columns are relative to the total power, which changes when part of the band is missing.
    """
    has_band = observed[columns.spectrum]
    if (has_band.all(axis=1) | ~has_band.any(axis=1)).all():
        return np.empty((len(observed), 0))
    families = np.unique(columns.family[columns.relative])
    return _FREE_LOADING * factors.scale[:, None] * (columns.family[:, None] == families)


def _residuals(
    taught: Sequence[tuple[CentroidKey, Case]], width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Subtract each window's centroid and the shared trend with speed.

    Return the residuals, each column's degrees of freedom, and the trend.
    """
    by_centroid: dict[CentroidKey, list[Case]] = {}
    for key, case in taught:
        by_centroid.setdefault(key, []).append(case)
    parts, offsets, freedom = [np.empty((0, width), np.float32)], [np.empty(0)], np.zeros(width)
    for cases in by_centroid.values():
        rows = np.concatenate([case.ratings for case in cases], dtype=np.float32)
        if len(rows) > 1:
            counts = np.count_nonzero(~np.isnan(rows), axis=0)
            rows -= np.nansum(rows, axis=0) / np.where(counts > 1, counts, np.nan).astype("f")
            speeds = np.log(
                np.repeat([case.rpm for case in cases], [len(case.ratings) for case in cases])
            )
            known = speeds[~np.isnan(speeds)]
            parts.append(rows)
            offsets.append(np.nan_to_num(speeds - (known.mean() if len(known) else 0)))
            freedom += np.maximum(counts - 1, 0)
    residuals, speed_offset = np.concatenate(parts), np.concatenate(offsets, dtype=np.float32)
    damping = max(len(residuals), 1) * (SPEED_LEVER / 2) ** 2
    trend = (
        speed_offset @ np.nan_to_num(residuals) / (speed_offset @ speed_offset + damping)
    ).astype(np.float32)
    residuals -= speed_offset[:, None] * trend
    return residuals, freedom, trend
