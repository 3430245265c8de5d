"""The tones that stand out of a power spectrum, each with its true frequency and power."""

import numpy as np

from cfdiag.jit import kernel

_OVER_THE_MEDIAN = 20.0  # noise alone passes this in about one spectrum of a hundred
_LOBE = 2  # cells to each side of a tone's tallest, which hold all of its power
_BESIDE = 32  # cells to each side, from which the noise is judged


def tones_of(power: np.ndarray, edges_hz: np.ndarray) -> np.ndarray:
    """(tones, 2): the Hz and the power of each, from the power in cells with these edges."""
    found = np.empty((len(power) // 2 + 1, 2))
    return found[: _find_tones(power.astype(float), edges_hz.astype(float), found)]


@kernel()
def _find_tones(power: np.ndarray, edges: np.ndarray, found: np.ndarray) -> int:
    """A tone must stand over the median on each side, so that a slope or a step is not one."""
    cells, count = len(power), 0
    density = np.empty(cells)
    for cell in range(cells):
        density[cell] = power[cell] / (edges[cell + 1] - edges[cell])
    for top in range(_LOBE + 1, cells - _LOBE - 1):
        if not density[top - 1] < density[top] >= density[top + 1]:
            continue
        limit = density[top] / _OVER_THE_MEDIAN
        below = density[max(top - _LOBE - _BESIDE, 0) : top - _LOBE]
        above = density[top + _LOBE + 1 : top + _LOBE + 1 + _BESIDE]
        if not (_is_mostly_under(below, limit) and _is_mostly_under(above, limit)):
            continue
        first, last = top - 1, top + 1
        while top - first < _LOBE and density[first - 1] < density[first]:
            first -= 1
        while last - top < _LOBE and density[last + 1] < density[last]:
            last += 1
        total = moment = 0.0
        for cell in range(first, last + 1):
            total += power[cell]
            moment += power[cell] * (edges[cell] + edges[cell + 1]) / 2
        found[count, 0], found[count, 1] = moment / total, total
        count += 1
    return count


@kernel(inline="always")
def _is_mostly_under(values: np.ndarray, limit: float) -> bool:
    under = 0
    for value in values:
        under += value < limit
    return 2 * under >= len(values)
