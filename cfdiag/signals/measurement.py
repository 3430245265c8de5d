"""Defines the measurement of a recording, which its diagnosis, stored case and history share."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfdiag.signals.combs import Comb
from cfdiag.signals.line_spectrum import LineSpectrum
from cfdiag.signals.overall import Overall
from cfdiag.units import ACCELERATION, VELOCITY, Unit, conversion, unit_named


class Scale(NamedTuple):
    """The unit of a signal: its stated name, and its `physical` size and kind if they are known."""

    unit: str | None = None
    physical: Unit | None = None

    def to(self, other: "Scale", hz: np.ndarray) -> np.ndarray | float | None:
        """Returns the factor that converts a power at `hz` to the other scale, or None if none
        does.

        No unit is ever assumed: if either unit is missing, the raw numbers are compared.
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
        """The scale to show values in: g, mm/s or µm, or this scale if its kind is unknown."""
        if self.physical is None:
            return self
        name = {ACCELERATION: "g", VELOCITY: "mm/s"}.get(self.physical.kind, "µm")
        return Scale(name, unit_named(name))


MM_PER_SECOND = Scale("mm/s", unit_named("mm/s"))


class Envelope(NamedTuple):
    """The spectrum of one band's envelope, on one channel."""

    low_hz: float
    high_hz: float
    spectrum: LineSpectrum


@dataclass(frozen=True, slots=True, eq=False)
class Measurement:
    """Spectra and bands are in the signal's raw units, with one row for each live channel.

    Attributes:
        rpm: the measured speed if it is `confirmed`, or else the stated speed, or else NaN.
        seconds: the length of the stretch that was measured.
        alive: whether each of the recording's channels has a row.
        bands: (channels, third octaves) of power.
        kurtosis: (channels, wide bands), the kurtosis of the envelope. Noise gives 2.
        combs: the repeating impacts, or None if the recording could not be searched for them.
        mains_hz: the frequency of a loud line that may be a shaft harmonic or hum, or NaN.
        surge: the dB by which the loudest half second or more exceeds the measured stretch.
        overall: the overall values. A stored case keeps neither these nor the envelopes.
        envelopes: each row's envelope spectrum, for plots. The sampling rate sets the band.
        comb_envelopes: each comb's whitened envelope spectrum over the mean envelope, for plots.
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
        """Whether this is a coarse estimate, rebuilt from the ratings in an older model file."""
        return bool(np.isnan(self.kurtosis).all())
