"""Summarises each condition as a few mean rows, and measures how well a new row fits each.

One condition looks different at each speed and load, so its rows are split into clusters, and each
cluster's mean is a centroid. With `V` the loadings of the rows' scatter about their centroids, and
over the cells that a row `x` has, each divided by its noise:

    loss = min over z of  |x − centroid − V z|² + |z|²
"""

from typing import NamedTuple

import numpy as np

from cfdiag.jit import kernel
from cfdiag.threads import map_all, spans

_ROWS_PER_CENTROID, _MAX_CENTROIDS_PER_CONDITION = 5, 16
_POWER_STEPS = 4
_ROWS_PER_TASK = 1024
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


class Centroids(NamedTuple):
    """Holds one condition's centroids, and the share of its rows that each stands for."""

    means: np.ndarray  # (centroids, columns)
    shares: np.ndarray

    @staticmethod
    def of(rows: np.ndarray, clusters: list[np.ndarray]) -> "Centroids":
        means = np.array([rows[members].mean(axis=0) for members in clusters], np.float32)
        return Centroids(means, np.array([len(members) / len(rows) for members in clusters]))


def clusters_of(rows: np.ndarray) -> list[np.ndarray]:
    """Cluster rows by cutting the widest cluster across its principal axis, repeatedly."""
    wanted = min(len(rows) // _ROWS_PER_CENTROID, _MAX_CENTROIDS_PER_CONDITION)
    clusters, widths = [np.arange(len(rows))], [np.inf]
    while len(clusters) < wanted and max(widths) > 0:
        at = int(np.argmax(widths))
        centred = rows[clusters[at]] - rows[clusters[at]].mean(axis=0)
        projection = centred @ centred[np.vecdot(centred, centred).argmax()]
        for _ in range(_POWER_STEPS):
            projection = centred @ (projection / (np.abs(projection).max() + 1e-30) @ centred)
        if not (projection > 0).any() or (projection > 0).all():  # All its rows are the same.
            widths[at] = 0
            continue
        halves = [clusters[at][projection > 0], clusters[at][projection <= 0]]
        clusters[at : at + 1] = halves
        widths[at : at + 1] = [float(rows[half].var(axis=0).sum()) * len(half) for half in halves]
    return clusters


class Scatter(NamedTuple):
    """Models how rows differ from their centroids: along a few factors, and by column noise."""

    loadings: np.ndarray  # (columns, rank), for factors of unit variance
    noise: np.ndarray  # standard deviations

    def losses(self, rows: np.ndarray, means: np.ndarray, threads: int = 1) -> np.ndarray:
        """Return the loss of each row against each centroid, as (rows, centroids)."""
        rows, means, loadings = (
            np.ascontiguousarray(array, np.float32)
            for array in (
                rows / self.noise,
                (means / self.noise).T,
                (self.loadings.T / self.noise).T,
            )
        )
        losses = np.empty((len(rows), means.shape[1]), np.float32)
        tasks = spans(len(rows), _ROWS_PER_TASK)
        map_all(lambda span: _fold_in(rows[span], means, loadings, losses[span]), tasks, threads)
        return losses

    def terms(self, row: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Split one row's loss against one centroid among the columns. A missing cell gets 0."""
        residual = np.nan_to_num((row - mean) / self.noise).astype(float)
        loadings = self.loadings * (~np.isnan(row) / self.noise.astype(float))[:, None]
        gram = loadings.T @ loadings + np.eye(loadings.shape[1])
        return residual * (residual - loadings @ np.linalg.solve(gram, residual @ loadings))


@kernel(fastmath=_FASTMATH_FLAGS)
def _fold_in(rows: np.ndarray, means: np.ndarray, loadings: np.ndarray, losses: np.ndarray) -> None:
    """Fill `losses`, given `means` as (columns, centroids).

    Each row needs a solve of its own, because rows differ in their missing cells.
    """
    (width, count), rank = means.shape, loadings.shape[1]
    residuals, all_axes = np.empty((width, count), np.float32), np.empty((width, rank), np.float32)
    for row in range(len(rows)):
        known, loss = 0, losses[row]
        loss[:] = 0
        for column in range(width):
            value = rows[row, column]
            if value == value:
                for centroid in range(count):
                    gap = value - means[column, centroid]
                    residuals[known, centroid] = gap
                    loss[centroid] += gap * gap
                for factor in range(rank):
                    all_axes[known, factor] = loadings[column, factor]
                known += 1
        if known:
            axes = all_axes[:known].T.copy()
            _orthonormalize(axes)
            explained = axes @ residuals[:known]
            for factor in range(rank):
                for centroid in range(count):
                    loss[centroid] -= explained[factor, centroid] * explained[factor, centroid]
        for centroid in range(count):
            loss[centroid] = max(loss[centroid], 0)


@kernel(fastmath=_FASTMATH_FLAGS)
def _orthonormalize(axes: np.ndarray) -> None:
    """Replace A by L⁻¹ A, where L Lᵀ = A Aᵀ + I.

    For a residual r, |L⁻¹ A r|² is then the part of the loss that the factors explain.
    """
    rank, width = axes.shape
    lower = (axes @ axes.T).astype(np.float64)
    for line in range(rank):
        for earlier in range(line + 1):
            rest = lower[line, earlier]
            for inner in range(np.uint64(earlier)):
                rest -= lower[line, inner] * lower[earlier, inner]
            is_pivot = earlier == line
            lower[line, earlier] = (
                np.sqrt(max(rest, 0) + 1) if is_pivot else rest / lower[earlier, earlier]
            )
        axis = axes[line]
        for earlier in range(line):
            share, other = np.float32(lower[line, earlier]), axes[earlier]
            for column in range(width):
                axis[column] -= share * other[column]
        axis /= np.float32(lower[line, line])
