"""Reads from a measurement the levels, in dB, that are compared with a baseline."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cfdiag.signals import CENTRES_HZ, EDGES_HZ, Measurement, Scale
from cfdiag.symptoms.lines import Lines
from cfdiag.units import ACCELERATION, VELOCITY

_THIRDS_IN_A_WIDE_BAND, _FEWEST_THIRDS = 6, 4
_VELOCITY_TOP_HZ = 1000
_SILENCE = 1e-30

# Positions in any array that has an entry for each wide band.
TWO_OCTAVE_BANDS, VELOCITY_BAND = slice(-1), -1


@dataclass(frozen=True, eq=False)
class Bands:
    """The wide bands: a two-octave band starting at each third octave, then the velocity band.

    Attributes:
        heard: the indices of the third octaves that are compared.
        weights: (third octaves, wide bands), the weight of each third octave in each wide band.
        low_hz, high_hz: the edges of each wide band.
    """

    heard: np.ndarray
    weights: np.ndarray
    low_hz: np.ndarray
    high_hz: np.ndarray


class Levels(NamedTuple):
    """Levels in dB. Line powers are summed over the channels, and the other levels are averaged."""

    wide: np.ndarray
    thirds: np.ndarray
    kurtosis: np.ndarray
    lines: np.ndarray


@lru_cache(maxsize=256)
def bands_of(heard: tuple[int, ...], kind: int | None) -> Bands:
    thirds = np.array(heard, int)
    starts = np.arange(-_THIRDS_IN_A_WIDE_BAND, len(CENTRES_HZ))
    inside = (thirds[:, None] >= starts) & (thirds[:, None] < starts + _THIRDS_IN_A_WIDE_BAND)
    inside = inside[:, inside.sum(axis=0) >= min(_FEWEST_THIRDS, len(thirds))]
    hz = CENTRES_HZ[thirds]
    weights = np.column_stack(
        [inside, velocity_weight(hz, kind) * (hz <= max(_VELOCITY_TOP_HZ, hz[0]))]
    )
    first, last = (weights > 0).argmax(axis=0), len(hz) - 1 - (weights > 0)[::-1].argmax(axis=0)
    return Bands(thirds, weights, EDGES_HZ[thirds[first]], EDGES_HZ[thirds[last] + 1])


def velocity_weight(hz: np.ndarray, kind: int | None) -> np.ndarray:
    """Returns the factor that converts a power at `hz` into velocity power.

    A signal of unknown `kind` is weighted like acceleration. This assumes no unit: it only
    emphasizes the low frequencies.
    """
    return (2 * np.pi * hz) ** (2 * (VELOCITY - (ACCELERATION if kind is None else kind)))


def levels_of(
    measurement: Measurement, rows: list[int], scale: Scale, bands: Bands, lines: Lines
) -> Levels:
    """Returns the levels of these channel rows, converted to a compatible `scale`."""
    thirds = measurement.bands[rows][:, bands.heard] * measurement.scale.to(
        scale, CENTRES_HZ[bands.heard]
    )
    wide = np.nan_to_num(thirds) @ bands.weights
    wide[np.isnan(thirds) @ (bands.weights > 0)] = np.nan
    at_lines = lines.power[rows].sum(axis=0) * measurement.scale.to(scale, abs(lines.hz))
    return Levels(
        decibels(wide).mean(axis=0),
        decibels(thirds).mean(axis=0),
        decibels(measurement.kurtosis[rows]).mean(axis=0),
        decibels(at_lines),
    )


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + _SILENCE)
