"""Impacts that repeat, and which part of a bearing they point to.

Combs are taken from the envelope spectra one at a time, the best first, and each takes its
harmonics and sidebands with it. Lines of the mains and of the shaft are set aside before that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.priors import BLADE_KURTOSIS, COMB_CHANCE, ORDER_TOLERANCE, SPEED_TOLERANCE
from cfdiag.signals.peaks import NOISE, Peaks
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed

PARTS = "outer", "inner", "ball", "cage"
HARMONICS = 4
FREE_ORDERS = 2.2, 13.0  # where the defects of common bearings strike
_OUTER, _INNER, _BALL, _CAGE = range(4)
_MOST_COMBS = 3
_AS_GOOD = 0.75  # of the best comb's score: enough for one at a known order, or at a lower pitch
_SEARCH_COST = 0.4  # chance gives this much more over all orders, or among the cage's low ones
_ON_A_LINE_BINS, _ON_A_LINE_SHARE = 0.4, 0.0005
_NEIGHBOURS = np.array([-2, -1, 1, 2])


class Comb(NamedTuple):
    """Impacts at one order.

    Attributes:
        part: the index in `PARTS` of the part that strikes at it, or None.
        excess: its score, less what chance could give.
        depth: how much of the envelope it makes up, in the band where it is plainest.
        sidebands: the mean height of the lines beside its own.
        band: that band's row in `Spectra.bands`.
    """

    part: int | None
    order: float
    excess: float
    depth: float
    sidebands: float
    band: int


def strike_orders(bearing: Bearing) -> np.ndarray:
    """Impacts a turn, for each of `PARTS`: a ball's defect strikes both races in one spin."""
    return np.array(bearing.orders) * [1, 1, 2, 1]


def orders_searched(bearings: Sequence[Bearing]) -> float:
    """How far the envelope spectra must reach."""
    known = [order for one in bearings for order in strike_orders(one) if order > 0]
    return HARMONICS * max([FREE_ORDERS[1], *known]) * (1 + SPEED_TOLERANCE) + 1


def combs_of(
    spectra: Spectra, speed: Speed, bearings: Sequence[Bearing], buzz_hz: Sequence[float]
) -> list[Comb]:
    """`buzz_hz` are the rates at which the motor's magnetic pull may buzz."""
    turn = speed.hz / spectra.bin_hz
    peaks = spectra.beats._replace(height=spectra.beats.height.copy())
    for hz in buzz_hz:
        _erase(peaks, hz / spectra.bin_hz, np.zeros(1), _ON_A_LINE_BINS, 2 * _ON_A_LINE_SHARE)
    if speed.confirmed:
        _less_the_shaft(peaks, turn)
    slack = ORDER_TOLERANCE + (0 if speed.confirmed else SPEED_TOLERANCE)
    known = [
        (part, order * turn, one.ftf or 0.4)
        for one in bearings
        for part, order in enumerate(strike_orders(one).tolist())
        if order > 0
    ]
    found: list[Comb] = []
    for _ in range(_MOST_COMBS):
        score, pitch, band = _any_comb(peaks, turn)
        part, cage, chance = None, 0.4, COMB_CHANCE + _SEARCH_COST
        tried = [
            (*peaks.best_comb(at * (1 - slack), at * (1 + slack), HARMONICS), own, ftf)
            for own, at, ftf in known
            if own != _CAGE or not found
        ]
        best = max(tried, key=lambda one: one[0] - _SEARCH_COST * (one[3] == _CAGE), default=None)
        if best and best[0] > COMB_CHANCE and (best[0] > _AS_GOOD * score or score < chance):
            score, pitch, band, part, cage = best
            chance = COMB_CHANCE + 2 * _SEARCH_COST * (part == _CAGE)
        if score <= chance:
            break
        lines, spacing = pitch * np.arange(1, HARMONICS + 1), turn * (cage if part == _BALL else 1)
        heights, powers = peaks.near(np.concatenate([lines, lines - spacing, lines + spacing]))
        depth = float(np.sqrt(powers[band, :HARMONICS].sum()))
        off_the_shaft = abs(pitch - round(pitch / turn) * turn) * HARMONICS > 1 + 0.002 * pitch * HARMONICS
        # Blades and teeth stir the noise a whole number of times a turn, but they do not knock.
        if off_the_shaft or not speed.confirmed or spectra.bands[band, 3] > BLADE_KURTOSIS:
            beside = float(heights[band, HARMONICS:].mean())
            found.append(Comb(part, pitch / turn, score - chance, depth, beside, band))
        reach = 0 if part == _CAGE else 1 if part == _OUTER else 4
        _erase(peaks, pitch, spacing * np.arange(-reach, reach + 1), 1.0, 0.003)
    return found


def _any_comb(peaks: Peaks, turn: float) -> tuple[float, float, int]:
    """The best comb at any order that a bearing may have, at the lowest pitch that shows it."""
    low, high = FREE_ORDERS
    best = peaks.best_comb(low * turn, high * turn, HARMONICS)
    for divisor in (3, 2):
        if (pitch := best[1] / divisor) >= low * turn:
            lower = peaks.best_comb(0.997 * pitch, 1.003 * pitch, HARMONICS)
            if lower[0] > _AS_GOOD * best[0]:
                return best[0], *lower[1:]
    return best


def _erase(peaks: Peaks, pitch: float, sidebands: np.ndarray, bins: float, share: float) -> None:
    """Take out the peaks at every harmonic of a pitch, and at these offsets from them."""
    tall = np.flatnonzero(peaks.height > 2 * NOISE)
    at = peaks.at[tall, None] - sidebands
    harmonic = np.rint(at / pitch)
    near = (abs(at - harmonic * pitch) < bins + share * at) & (harmonic >= 1)
    peaks.height[tall[near.any(axis=1)]] = NOISE


def _less_the_shaft(peaks: Peaks, turn: float) -> None:
    """A peak on a shaft harmonic counts only as far as it stands above the harmonics around it."""
    harmonic = np.rint(peaks.at / turn).astype(int)
    on = abs(peaks.at - harmonic * turn) < _ON_A_LINE_BINS + _ON_A_LINE_SHARE * peaks.at
    on = np.flatnonzero(on & (harmonic > 0))
    heights = peaks.near(turn * np.arange(harmonic.max(initial=0) + 3))[0]
    rows = np.searchsorted(peaks.starts, on, "right") - 1
    around = np.sort(heights[rows[:, None], abs(harmonic[on, None] + _NEIGHBOURS)], axis=1)[:, -2]
    peaks.height[on] -= np.maximum(around - 2 * NOISE, 0)
