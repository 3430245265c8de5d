"""Finds the tones in a power spectrum, with the frequency and power of each."""

import numpy as np

from cfdiag.jit import kernel

_LEAST_PROMINENCE = 20.0  # times the median; noise passes in about one spectrum of a hundred
_LOBE_CELLS = 2  # on each side of a tone's peak; these hold all of its power
_NOISE_CELLS = 32  # on each side, for estimating the noise


def tones_of(power: np.ndarray, edges_hz: np.ndarray) -> np.ndarray:
    """Returns (tones, 2): the Hz and the power of each tone. `edges_hz` bound the cells."""
    tones = np.empty((len(power) // 2 + 1, 2))
    return tones[: _find_tones(power.astype(float), edges_hz.astype(float), tones)]


@kernel()
def _find_tones(power: np.ndarray, edges: np.ndarray, tones: np.ndarray) -> int:
    """A tone must stand over the median on each side, so that a slope or a step is not one."""
    cells, count = len(power), 0
    density = np.empty(cells)
    for cell in range(cells):
        density[cell] = power[cell] / (edges[cell + 1] - edges[cell])
    for top in range(_LOBE_CELLS + 1, cells - _LOBE_CELLS - 1):
        if not density[top - 1] < density[top] >= density[top + 1]:
            continue
        limit = density[top] / _LEAST_PROMINENCE
        below = density[max(top - _LOBE_CELLS - _NOISE_CELLS, 0) : top - _LOBE_CELLS]
        above = density[top + _LOBE_CELLS + 1 : top + _LOBE_CELLS + 1 + _NOISE_CELLS]
        if not (_is_mostly_under(below, limit) and _is_mostly_under(above, limit)):
            continue
        first, last = top - 1, top + 1
        while top - first < _LOBE_CELLS and density[first - 1] < density[first]:
            first -= 1
        while last - top < _LOBE_CELLS and density[last + 1] < density[last]:
            last += 1
        total = moment = 0.0
        for cell in range(first, last + 1):
            total += power[cell]
            moment += power[cell] * (edges[cell] + edges[cell + 1]) / 2
        tones[count, 0], tones[count, 1] = moment / total, total
        count += 1
    return count


@kernel(inline="always")
def _is_mostly_under(values: np.ndarray, limit: float) -> bool:
    under = 0
    for value in values:
        under += value < limit
    return 2 * under >= len(values)
