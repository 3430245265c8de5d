"""The one measurement of a recording, which its diagnosis, its case and its history all share."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfdiag.signals.combs import Comb
from cfdiag.signals.line_spectrum import LineSpectrum
from cfdiag.signals.overall import Overall
from cfdiag.units import ACCELERATION, VELOCITY, Unit, conversion, unit_named


class Scale(NamedTuple):
    """What a signal's numbers are in: the `unit` as stated, and what one step is, if known."""

    unit: str | None = None
    physical: Unit | None = None

    def to(self, other: "Scale", hz: np.ndarray) -> np.ndarray | float | None:
        """What turns a power at these frequencies into the other's numbers, or None if nothing can.

        No unit is assumed: unless both are known, the raw numbers are compared.
        """
        if self.physical and other.physical:
            size, derivatives = self.physical.size, other.physical.kind - self.physical.kind
            gain = (size / other.physical.size) ** 2
            return gain * (2 * np.pi * hz) ** (2 * derivatives) if derivatives else gain
        if self.unit is None or other.unit is None or self.unit == other.unit:
            return 1.0
        factor = conversion(self.unit, other.unit)
        return None if factor is None else factor**2

    @property
    def as_shown(self) -> "Scale":
        """The usual unit of its kind, or else itself."""
        if self.physical is None:
            return self
        name = {ACCELERATION: "g", VELOCITY: "mm/s"}.get(self.physical.kind, "µm")
        return Scale(name, unit_named(name))


MM_A_SECOND = Scale("mm/s", unit_named("mm/s"))


class Envelope(NamedTuple):
    """The spectrum of one band's envelope, on one channel."""

    low_hz: float
    high_hz: float
    spectrum: LineSpectrum


@dataclass(frozen=True, slots=True, eq=False)
class Measurement:
    """Spectra and bands are in the signal's own numbers, with a row for each channel that is alive.

    Attributes:
        rpm: as measured if it is `confirmed`, or else as stated, or else NaN.
        seconds: the length of the stretch that was measured.
        alive: for each of the recording's channels, whether it has a row.
        bands: (channels, third octaves) of power.
        kurtosis: (channels, wide bands), of the envelope, where noise has 2.
        combs: the impacts that repeat, or None if they could not be looked for.
        mains_hz: that of a loud line that may be the shaft's or may be hum, or else NaN.
        surge: dB, of its loudest half second or more over the stretch that was measured.
        overall: what only the row needs. A case keeps neither that nor the envelopes.
        envelopes: for plots, each row's. Their band depends on the sampling rate alone.
        comb_envelopes: for plots, the whitened one of each comb, in shares of its mean.
    """

    rate: float
    rpm: float
    confirmed: bool
    seconds: float
    scale: Scale
    channels: tuple[str, ...] | None
    alive: tuple[bool, ...]
    bands: np.ndarray
    kurtosis: np.ndarray
    spectrum: LineSpectrum
    combs: tuple[Comb, ...] | None = None
    mains_hz: float = math.nan
    surge: float = 0.0
    overall: Overall = Overall()  # noqa: RUF009  (it is a tuple)
    envelopes: tuple[Envelope, ...] = ()
    comb_envelopes: tuple[Envelope, ...] = ()

    @property
    def is_rebuilt(self) -> bool:
        """Whether it was worked out from the ratings in an older model file, and so is coarse."""
        return bool(np.isnan(self.kurtosis).all())
