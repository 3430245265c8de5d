"""Times wavelet-packet energies on one thread, against PyWavelets on the same batch."""

import numpy as np
import pywt

from bench.common import best_time, print_table
from cfdiag.columns.packets import packet_energies

CASES = [  # wavelet, level, samples, windows
    ("db2", 5, 2048, 2000),
    ("db8", 5, 2048, 2000),
    ("db2", 5, 1200, 2000),
    ("db2", 5, 2048, 1),
    ("sym20", 8, 12000, 100),
]


def batched_pywavelets(windows: np.ndarray, wavelet: pywt.Wavelet, level: int) -> np.ndarray:
    """Make one call a level for all windows. PyWavelets is spared putting the bands in order."""
    nodes = windows[:, None, :]
    for _ in range(level):
        nodes = np.concatenate(pywt.dwt(nodes, wavelet, "periodization"), axis=1)
    return np.einsum("wnp,wnp->wn", nodes, nodes)


def measure(wavelet: str, level: int, samples: int, count: int) -> list[object]:
    windows = np.random.default_rng(0).standard_normal((count, samples), np.float32)
    filters = pywt.Wavelet(wavelet)
    repeats = 7 if count > 1 else 2000
    ours = best_time(lambda: packet_energies(windows, wavelet, level), repeats)
    theirs = best_time(lambda: batched_pywavelets(windows, filters, level), repeats)
    each = [f"{1e6 * seconds / count:.1f}" for seconds in (ours, theirs)]
    return [wavelet, level, f"{samples:,}", f"{count:,}", *each, f"{theirs / ours:.1f}x"]


def main() -> None:
    header = ["Wavelet", "Level", "Points", "Windows", "cfdiag, µs", "PyWavelets, µs", "Speed-up"]
    print_table(header, (measure(*case) for case in CASES))


if __name__ == "__main__":
    main()
