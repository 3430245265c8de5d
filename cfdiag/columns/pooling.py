"""Pooling the bins of a spectrum into overlapping triangular bands."""

import numpy as np

from cfdiag.jit import kernel

_FAST = {"reassoc", "contract", "nsz", "arcp"}
_QUAD = 4  # weights are padded to whole groups of this many, which the compiler unrolls


def pool(values: np.ndarray, step: float | np.ndarray, count: int) -> np.ndarray:
    """Weighted means around bins `step`, `2 step` ... `count step`, for each row of `values`.

    A triangle reaches to its neighbours' centres, and over at least one bin each way. One that
    runs past the last bin is NaN, and so is a row whose own `step` is NaN.
    """
    pooled = np.empty((len(values), count), np.float32)
    steps = np.full(len(values), step) if isinstance(step, float) else step
    widest = int(2 * np.fmax.reduce(steps, initial=1.0)) + 1
    width = min(-(-widest // _QUAD) * _QUAD, values.shape[1] // _QUAD * _QUAD)
    _pool(values, steps, np.empty(count, np.uint32), np.empty((count, width), np.float32), pooled)
    return pooled


@kernel(fastmath=_FAST)
def _pool(
    values: np.ndarray,
    steps: np.ndarray,
    firsts: np.ndarray,
    weights: np.ndarray,
    pooled: np.ndarray,
) -> None:
    bins = values.shape[1]
    count, width = weights.shape
    laid_for, inside = -1.0, 0
    for row in range(len(values)):
        step = steps[row]
        if step != laid_for:  # neighbouring rows mostly share a speed, and so their triangles
            laid_for, inside, reach = step, 0, max(step, 1.0)
            while inside < count and step * (inside + 2) < bins + 0.5:
                centre = step * (inside + 1)
                first = max(0, min(int(centre - reach) + (centre >= reach), bins - width))
                total = 0.0
                for at in range(width):
                    weights[inside, at] = max(reach - abs(first + at - centre), 0.0)
                    total += weights[inside, at]
                for at in range(width):
                    weights[inside, at] *= 1 / total
                firsts[inside] = first
                inside += 1
        for band in range(inside):
            a = b = c = d = np.float32(0)
            for quad in range(width // _QUAD):
                k = np.uint64(quad * _QUAD)
                j = np.uint64(firsts[band]) + k
                a += weights[band, k] * values[row, j]
                b += weights[band, k + np.uint64(1)] * values[row, j + np.uint64(1)]
                c += weights[band, k + np.uint64(2)] * values[row, j + np.uint64(2)]
                d += weights[band, k + np.uint64(3)] * values[row, j + np.uint64(3)]
            pooled[row, band] = (a + b) + (c + d)
        for band in range(inside, count):
            pooled[row, band] = np.nan
