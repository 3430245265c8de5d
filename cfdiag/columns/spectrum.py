"""Rates the log spectrum, pooled into bands that cover the same Hz at any sampling rate."""

from dataclasses import replace
from typing import Self

import numpy as np

from cfdiag.columns.family import Column, Family
from cfdiag.columns.pooling import pool
from cfdiag.columns.windows import Windows
from cfdiag.errors import whole
from cfdiag.modelfile import State
from cfdiag.priors import WEIGHTS

_MOST_BANDS = 2**16


class _Bands(Family):
    bands: int
    _template: Column

    def __init__(self, bands: int) -> None:
        self.bands = whole("bands", bands, 1, _MOST_BANDS)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["bands"])

    def columns(self, rate: float, top: float) -> list[Column]:
        centres = (top / (self.bands + 1) * np.arange(1, self.bands + 1)).tolist()
        return [
            replace(self._template, name=f"{self._template.name} at {hz:.0f} Hz", hz=hz)
            for hz in centres
        ]

    def _pooled(self, values: np.ndarray, windows: Windows) -> np.ndarray:
        return pool(values, windows.top / (self.bands + 1) / windows.bin_hz, self.bands)


class Spectrum(_Bands):
    """The log of each narrow band's mean power, which tones dominate."""

    name = "spectrum"
    _template = Column("spectrum", weight=WEIGHTS["spectrum"], relative=True)

    def __init__(self, bands: int = 512) -> None:
        super().__init__(bands)

    def transform(self, windows: Windows) -> np.ndarray:
        return np.log(self._pooled(windows.power, windows)) - windows.reference


class Floor(_Bands):
    """Each band's mean log power. It shows resonances, which stay put when the speed changes."""

    name = "floor"
    _template = Column("broadband floor", weight=WEIGHTS["floor"], steady=True, relative=True)

    def __init__(self, bands: int = 128) -> None:
        super().__init__(bands)

    def transform(self, windows: Windows) -> np.ndarray:
        return self._pooled(windows.log_power, windows) - windows.reference
