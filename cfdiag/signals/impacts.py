"""Impacts that repeat, and which part of a bearing they point to.

Combs are taken from the envelope spectra one at a time, the best first, and each takes its
harmonics and sidebands with it. Lines of the mains and of the shaft are set aside before that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.priors import (
    AS_GOOD,
    BLADE_KURTOSIS,
    COMB_CHANCE,
    FEWEST_STRIKES,
    KNOCKING_HZ,
    ORDER_TOLERANCE,
    SEARCH_COST,
    SPEED_TOLERANCE,
)
from cfdiag.signals.peaks import NOISE, Peaks
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed

PARTS = "outer", "inner", "ball", "cage"
HARMONICS = 4
FREE_ORDERS = 2.2, 13.0  # where the defects of common bearings strike
_OUTER, _INNER, _BALL, _CAGE = range(4)
_MOST_COMBS, _USUAL_CAGE = 3, 0.4
_SIDEBANDS = {_OUTER: 2, _INNER: 4, _BALL: 4, _CAGE: 0, None: 4}  # an outer race stays in its load
_ON_A_LINE_BINS, _ON_A_LINE_SHARE = 0.4, 0.0005
_NEIGHBOURS = np.array([-2, -1, 1, 2])


class _Defect(NamedTuple):
    """Where one part strikes, and how far apart its sidebands lie, in bins."""

    part: int
    pitch: float
    spacing: float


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
        peaks.erase(hz / spectra.bin_hz, np.zeros(1), _ON_A_LINE_BINS, 2 * _ON_A_LINE_SHARE)
    if speed.confirmed:
        _less_the_shaft(peaks, turn)
    slack = ORDER_TOLERANCE + (0 if speed.confirmed else SPEED_TOLERANCE)
    known = [
        _Defect(part, order * turn, turn * ((one.ftf or _USUAL_CAGE) if part == _BALL else 1))
        for one in bearings
        for part, order in enumerate(strike_orders(one).tolist())
        if order * turn >= FEWEST_STRIKES
    ]
    found: list[Comb] = []
    whole = peaks._replace(height=peaks.height.copy())
    for _ in range(_MOST_COMBS):
        # The cage modulates the impacts of the other parts, so it counts only alone.
        sought = [one for one in known if one.part != _CAGE or not found]
        excess, pitch, band, at_a_defect = _next_comb(peaks, turn, sought, slack)
        if excess <= 0:
            break
        if found and at_a_defect and speed.confirmed:  # the lines that it shares count too
            excess = max(
                excess, whole.best_comb(0.997 * pitch, 1.003 * pitch, HARMONICS)[0] - COMB_CHANCE
            )
        room = slack + 0.2 * ORDER_TOLERANCE  # its later harmonics may move a pitch a little
        fitting = [one for one in sought if at_a_defect and abs(pitch / one.pitch - 1) < room]
        defect = min(fitting, key=lambda one: abs(pitch / one.pitch - 1), default=None)
        part, spacing = (defect.part, defect.spacing) if defect else (None, turn)
        lines = pitch * np.arange(1, HARMONICS + 1)
        heights, powers = peaks.near(np.concatenate([lines, lines - spacing, lines + spacing]))
        apart = abs(pitch - round(pitch / turn) * turn)
        on_the_shaft = speed.confirmed and apart < 1 / HARMONICS + 0.001 * pitch
        # Blades and teeth stir the noise a whole number of times a turn, but they do not knock.
        if not on_the_shaft or spectra.bands[band, 3] > BLADE_KURTOSIS:
            # At a speed that is not known, the nearest of two orders is only a guess.
            is_sure = speed.confirmed or len({one.part for one in fitting}) == 1
            # Nor does a fainter comb tell a part there, once the plainest has fitted none.
            is_sure &= speed.confirmed or not found or found[0].part is not None
            depth = powers[band, :HARMONICS].sum() ** 0.5
            if spectra.bands[:, 3].max() > BLADE_KURTOSIS:
                depth *= max(KNOCKING_HZ / speed.hz, 1)
            sizes = depth, heights[band, HARMONICS:].mean()
            found.append(Comb(part if is_sure else None, pitch / turn, excess, *sizes, band))
        reach = _SIDEBANDS[part]
        peaks.erase(pitch, spacing * np.arange(-reach, reach + 1), 1.0, 0.003)
    return found


def _next_comb(
    peaks: Peaks, turn: float, defects: Sequence[_Defect], slack: float
) -> tuple[float, float, int, bool]:
    """The best comb's score over chance, its pitch and band, and whether it is at a defect's order.

    That one comes first unless another is far better: the two may share most of their lines.
    """
    score, free, band = _any_comb(peaks, turn)
    best = score - (COMB_CHANCE + SEARCH_COST), free, band, False
    for one in defects:
        own, pitch, band = peaks.best_comb(
            one.pitch * (1 - slack), one.pitch * (1 + slack), HARMONICS, COMB_CHANCE
        )
        excess = own - COMB_CHANCE - 2 * SEARCH_COST * (one.part == _CAGE)
        # A ball strikes the two races unequally, so its plainest comb may be at half the pitch.
        is_as_good = own > AS_GOOD * score or (
            one.part == _BALL and abs(pitch - 2 * free) < 0.01 * pitch
        )
        if excess > max(best[0] * best[3], 0) and (best[0] <= 0 or is_as_good):
            best = excess, pitch, band, True
    return best


def _any_comb(peaks: Peaks, turn: float) -> tuple[float, float, int]:
    """The best comb at any order that a bearing may have, at the lowest pitch that shows it."""
    low, high = FREE_ORDERS
    best = peaks.best_comb(low * turn, high * turn, HARMONICS, COMB_CHANCE + SEARCH_COST)
    for divisor in (3, 2):
        if (pitch := best[1] / divisor) >= low * turn:
            lower = peaks.best_comb(0.997 * pitch, 1.003 * pitch, HARMONICS)
            if lower[0] > AS_GOOD * best[0]:
                return best[0], *lower[1:]
    return best


def _less_the_shaft(peaks: Peaks, turn: float) -> None:
    """A peak on a shaft harmonic counts only as far as it stands above the harmonics around it."""
    harmonic = np.rint(peaks.at / turn).astype(int)
    on = abs(peaks.at - harmonic * turn) < _ON_A_LINE_BINS + _ON_A_LINE_SHARE * peaks.at
    on = np.flatnonzero(on & (harmonic > 0))
    heights = peaks.near(turn * np.arange(harmonic.max(initial=0) + 3))[0]
    rows = np.searchsorted(peaks.starts, on, "right") - 1
    around = np.sort(heights[rows[:, None], abs(harmonic[on, None] + _NEIGHBOURS)], axis=1)[:, -2]
    peaks.height[on] -= np.maximum(around - 2 * NOISE, 0)
