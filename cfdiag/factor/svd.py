"""Computes a truncated SVD of a dense or sparse matrix."""

from typing import Any

import numpy as np

from cfdiag.threads import spans

_OVERSAMPLING = 8
_POWER_STEPS = 2
_GRAM_ROWS = 2048


def truncated_svd(
    matrix: Any, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the left vectors, singular values and right vectors, at most `rank` of each.

    `matrix` needs `shape`, `T` and `@`. An array with a short side is decomposed exactly, through
    its Gram matrix; anything else by a randomized range finder.
    """
    if matrix.shape[0] < matrix.shape[1]:
        right, values, left = truncated_svd(matrix.T, rank, rng)
        return left, values, right
    short, width = matrix.shape[1], rank + _OVERSAMPLING
    if isinstance(matrix, np.ndarray) and short <= max(
        2 * width, min(len(matrix) // 16, 6 * width)
    ):
        values, right = _principal_axes(matrix, rank)
        return matrix @ (right / values), values, right
    basis = rng.standard_normal((short, min(width, short)), np.float32)
    for _ in range(_POWER_STEPS):
        # Orthonormalize after each product, or float32 would lose all but the largest values.
        basis = _orthonormal(matrix.T @ _orthonormal(matrix @ basis))
    image = matrix @ basis
    values, rotation = _principal_axes(image, rank)
    return image @ (rotation / values), values, basis @ rotation


def _gram(tall: np.ndarray) -> np.ndarray:
    """Compute `tall.T @ tall` in float64, with just enough on the diagonal to keep it definite."""
    gram = np.zeros((tall.shape[1],) * 2)
    for rows in spans(len(tall), _GRAM_ROWS):
        part = tall[rows].astype(np.float64)
        gram += part.T @ part
    gram.flat[:: len(gram) + 1] += 1e-13 * np.trace(gram) + 1e-30
    return gram


def _principal_axes(tall: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    squares, vectors = np.linalg.eigh(_gram(tall))
    values = np.sqrt(squares[::-1][:rank])
    return values.astype(np.float32), vectors[:, ::-1][:, :rank].astype(np.float32)


def _orthonormal(tall: np.ndarray) -> np.ndarray:
    return tall @ np.linalg.inv(np.linalg.cholesky(_gram(tall))).T.astype(np.float32)
