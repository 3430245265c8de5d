"""Rebuilds a coarse `Measurement` from the ratings of a case in an older model file.

Ratings hold the spectrum in a few hundred equal bands and, if the speed is known, in half orders up
to 16x. That gives the third octaves, and an upper bound on each spectral line.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from cfdiag.columns import Layout, absolute
from cfdiag.fitted import FITTED
from cfdiag.priors import FAINT_IMPACTS
from cfdiag.recording import Recording
from cfdiag.signals import (
    CENTRES_HZ,
    EDGES_HZ,
    KURTOSIS_BANDS,
    USABLE,
    Comb,
    LineSpectrum,
    Measurement,
    Scale,
    scale_of,
)

_BIN_HZ, _BIN_ORDERS = 4.0, 0.25  # the resolution at which third octaves are measured
_HANN_SPREAD, _TRIANGLE_SPREAD = 0.65, 0.4  # standard deviations, in bins and in bands
_EDGE_WIDTH = 0.08  # a third octave's edge is spread by this share of its frequency each way
_CELLS_PER_BAND = 4
_CELLS_PER_LINE = 3  # a line's power is summed over this many cells
_MAX_CELLS = 8192
_MAX_EVIDENCE = 0.95  # the old evidence could be 1, whose odds are infinite


@lru_cache(maxsize=64)
def scale_stated(unit: str | None, sensitivity: Any) -> Scale:
    return scale_of(Recording(np.zeros(2), 1.0, unit=unit, sensitivity=sensitivity))


def rebuilt(
    layout: Layout, ratings: np.ndarray, rate: float, rpm: float, confirmed: bool, scale: Scale
) -> Measurement:
    """Return a measurement in the recording's `scale`, without combs.

    Its kurtosis is NaN, which is how a rebuilt measurement is recognised.
    """
    row = np.median(absolute(layout, ratings), axis=0).astype(float)
    alive = ~np.isnan(row[layout.levels])
    hz, widths, power = _finest_bands(layout, row, alive, rpm / 60)
    if scale.physical:  # the ratings were converted to the layout's unit
        power = power * Scale(layout.unit, layout.physical_unit).to(scale, hz)
    # A new recording's tones leak into the third octaves beside them, and so must these.
    bin_hz = max(np.fmin(_BIN_HZ, _BIN_ORDERS * rpm / 60), 2 / layout.seconds)
    blur = np.maximum(_HANN_SPREAD * bin_hz, _TRIANGLE_SPREAD * widths)
    return Measurement(
        rate,
        rpm,
        confirmed,
        len(ratings) * layout.seconds,
        scale,
        layout.channel_names,
        tuple(alive.tolist()),
        _third_octaves(hz, blur, power, rate),
        np.full((len(power), KURTOSIS_BANDS), np.nan, np.float32),
        _line_upper_bounds(hz, widths, power),
    )


def race_combs(
    evidence: Sequence[float], hz: Sequence[float], top_hz: float
) -> tuple[Comb, ...] | None:
    """Return a comb at each race's frequency, with the probability that the old evidence had.

    With no evidence, return None for "not searched": today's search may find what the old one
    missed.
    """
    combs = []
    for chance, pitch in zip(np.minimum(evidence, _MAX_EVIDENCE), hz, strict=True):
        if chance >= FAINT_IMPACTS and pitch > 0:
            blank = Comb(pitch, 0, 0.0, top_hz, depth=0, second_line=0, sidebands=0, all_lines=0)
            lacking = math.log(chance / (1 - chance)) - blank.log_odds
            combs.append(blank._replace(second_line=lacking / FITTED.comb_weights["second_line"]))
    return tuple(combs) or None


def _finest_bands(
    layout: Layout, row: np.ndarray, alive: np.ndarray, shaft_hz: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the narrowest bands' centres and widths in Hz, and their (channels, bands) power."""
    columns, orders = layout.span("spectrum")[alive], layout.span("orders")[alive]
    hz = layout.hz[layout.span("spectrum")[0]]
    widths = np.full(len(hz), layout.top / (len(hz) + 1))
    if orders.size and hz.size and shaft_hz / 2 < widths[0]:
        in_orders = layout.orders[orders[0]] * shaft_hz
        above = hz > in_orders[-1]
        columns, hz = np.hstack([orders, columns[:, above]]), np.append(in_orders, hz[above])
        widths = np.append(np.full(len(in_orders), shaft_hz / 2), widths[above])
    covered = ~np.isnan(row[columns]).any(axis=0)
    return hz[covered], widths[covered], np.exp(row[columns[:, covered]]) * widths[covered]


def _third_octaves(hz: np.ndarray, blur: np.ndarray, power: np.ndarray, rate: float) -> np.ndarray:
    """Sum into third octaves, spreading each band with a standard deviation of `blur` Hz."""
    bands = np.full((len(power), len(CENTRES_HZ)), np.nan, np.float32)
    if hz.size:
        covered = (EDGES_HZ[:-1] >= hz[0] / 2) & (EDGES_HZ[1:] <= min(hz[-1], USABLE * rate / 2))
        shares = np.diff(_below_soft_edges(hz[:, None], blur[:, None])).clip(min=0)
        bands[:, covered] = power @ shares[:, covered]
    return bands


def _below_soft_edges(hz: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Return (bands, edges): the normal distribution function, averaged over each edge's width."""
    z = (np.multiply.outer([1 - _EDGE_WIDTH, 1 + _EDGE_WIDTH], EDGES_HZ)[:, None] - hz) / blur
    lower, upper = z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return (upper - lower) / (z[1] - z[0])


def _line_upper_bounds(hz: np.ndarray, widths: np.ndarray, power: np.ndarray) -> LineSpectrum:
    """Give every line the whole power of its band, since a tone could have been anywhere in it."""
    if not hz.size:
        return LineSpectrum.of_power(np.zeros((len(power), 1)), 1.0)
    step_hz = float(widths[0] / _CELLS_PER_BAND)
    edges = LineSpectrum(step_hz, np.empty((0, _MAX_CELLS))).edges_hz
    centres = ((edges[1:] + edges[:-1]) / 2)[edges[1:] <= hz[-1]]
    cells = np.array([np.interp(centres, hz, channel) for channel in power])
    return LineSpectrum.of_power(cells / _CELLS_PER_LINE, step_hz)
