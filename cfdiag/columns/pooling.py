"""Pools the bins of a spectrum into overlapping triangular bands."""

import numpy as np

from cfdiag.jit import kernel

_FAST = {"reassoc", "contract", "nsz", "arcp"}
_QUAD = 4  # weights are padded to whole groups of this many, which the compiler unrolls


def pool(values: np.ndarray, step: float | np.ndarray, count: int) -> np.ndarray:
    """Returns each row's weighted means around the bins `step`, `2 * step`, ... `count * step`.

    A triangle reaches to its neighbours' centres, and at least one bin each way. A band that runs
    past the last bin is NaN, and so is a row whose `step` is NaN.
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
    first_bins: np.ndarray,
    weights: np.ndarray,
    pooled: np.ndarray,
) -> None:
    bins = values.shape[1]
    count, width = weights.shape
    weights_step, band_count = -1.0, 0
    for row in range(len(values)):
        step = steps[row]
        if step != weights_step:  # neighbouring rows mostly share a speed, and so their triangles
            weights_step, band_count, reach = step, 0, max(step, 1.0)
            while band_count < count and step * (band_count + 2) < bins + 0.5:
                centre = step * (band_count + 1)
                first = max(0, min(int(centre - reach) + (centre >= reach), bins - width))
                total = 0.0
                for at in range(width):
                    weights[band_count, at] = max(reach - abs(first + at - centre), 0.0)
                    total += weights[band_count, at]
                for at in range(width):
                    weights[band_count, at] *= 1 / total
                first_bins[band_count] = first
                band_count += 1
        for band in range(band_count):
            a = b = c = d = np.float32(0)
            for quad in range(width // _QUAD):
                k = np.uint64(quad * _QUAD)
                j = np.uint64(first_bins[band]) + k
                a += weights[band, k] * values[row, j]
                b += weights[band, k + np.uint64(1)] * values[row, j + np.uint64(1)]
                c += weights[band, k + np.uint64(2)] * values[row, j + np.uint64(2)]
                d += weights[band, k + np.uint64(3)] * values[row, j + np.uint64(3)]
            pooled[row, band] = (a + b) + (c + d)
        for band in range(band_count, count):
            pooled[row, band] = np.nan
