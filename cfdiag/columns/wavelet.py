"""Rates wavelet-packet band energies, which are the collaborative-filtering paper's columns."""

from typing import Self

import numpy as np
import scipy.fft

from cfdiag.columns.family import Column, Family
from cfdiag.columns.packets import check_filter, energies_from_taps, wavelet_taps
from cfdiag.columns.windows import Windows
from cfdiag.modelfile import State, checked
from cfdiag.priors import WEIGHTS


class Wavelet(Family):
    """The log of each band's share of the energy, in frequency order."""

    name = "wavelet"

    def __init__(self, wavelet: str = "db2", level: int = 5) -> None:
        self.taps, self.level = wavelet_taps(wavelet), level
        check_filter(self.taps, level)

    @classmethod
    def from_state(cls, state: State) -> Self:
        check_filter(checked(state["taps"], float, None), state["level"])
        return super().from_state(state)

    def columns(self, rate: float, top: float) -> list[Column]:
        width = rate / 2 ** (self.level + 1)
        return [
            Column(
                f"wavelet energy {band * width:.0f}-{(band + 1) * width:.0f} Hz",
                (band + 0.5) * width,
                weight=WEIGHTS["wavelet"],
                relative=True,
            )
            for band in range(self._bands_below(top, rate))
        ]

    def transform(self, windows: Windows) -> np.ndarray:
        energies = energies_from_taps(_at_model_rate(windows), self.taps, self.level)
        kept = energies[:, : self._bands_below(windows.limit, windows.model_rate)] + 1e-9
        shares = windows.missing(self._bands_below(windows.top, windows.model_rate))
        shares[:, : kept.shape[1]] = np.log(kept / kept.sum(axis=1, keepdims=True))
        return shares

    def _bands_below(self, hz: float, rate: float) -> int:
        return int(hz / rate * 2 ** (self.level + 1) + 1e-6)


def _at_model_rate(windows: Windows) -> np.ndarray:
    if abs(windows.rate / (2 * windows.top) - 1) < 1e-3:
        return windows.samples
    # Short wavelets leak, so what lies above the model's band must go before it is split.
    points = round(windows.model_rate / windows.bin_hz)
    return scipy.fft.irfft(windows.spectrum[:, : windows.bins_below(windows.top)], points)
