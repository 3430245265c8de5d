"""Rates windows by the features that a VSF-BP network learns from the training spectra."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from cfdiag.columns.family import Column, Family
from cfdiag.columns.pooling import pool
from cfdiag.columns.windows import Windows
from cfdiag.modelfile import State
from cfdiag.priors import WEIGHTS
from cfdiag.threads import serial_blas

if TYPE_CHECKING:
    from cfdiag.vsf import VSFBP

_LINES = 600  # as in the paper


class LearnedFeatures(Family):
    """The network's features. They are missing if a window lacks part of the training band."""

    name = "vsf"
    network: "VSFBP"

    def __init__(self, features: int = 128, random_state: int | None = 0) -> None:
        self.features, self.random_state = features, random_state

    def columns(self, rate: float, top: float) -> list[Column]:
        weight = WEIGHTS[self.name]
        return [Column(f"VSF-BP feature {at + 1}", weight=weight) for at in range(self.features)]

    def fit(self, batches: Sequence[Windows], labels: Sequence[str | None]) -> Self:
        from cfdiag.vsf import VSFBP

        spectra = np.vstack([_magnitudes(windows) for windows in batches])
        complete = ~np.isnan(spectra).any(axis=1)
        self.network = VSFBP(n_features=self.features, random_state=self.random_state)
        with serial_blas():  # rounding differs with the threads, and training magnifies it
            self.network.fit(spectra[complete], np.array(labels, object)[complete])
        return self

    def transform(self, windows: Windows) -> np.ndarray:
        spectra = _magnitudes(windows)
        if np.isnan(spectra).any():
            return windows.missing(self.features)
        return self.network.transform(spectra)

    def state(self) -> State:
        return {**vars(self), "network": self.network.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        from cfdiag.vsf import VSFBP

        return super().from_state({**state, "network": VSFBP.from_state(state["network"])})


def _magnitudes(windows: Windows) -> np.ndarray:
    return np.sqrt(pool(windows.power, windows.top / (_LINES + 1) / windows.bin_hz, _LINES))
