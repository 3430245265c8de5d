"""The shaft's angle from a tachometer's pulses, some of which may be missing or double."""

from typing import NamedTuple

import numpy as np

_FEWEST_PULSES = 4
_PIECES, _SPIKES = 256, 2
_AROUND = 7  # intervals that say how long one should be
_MOST_MENDED = 0.25  # of the pulses
_STOP = 4.0  # intervals without a pulse
_OFF_BEAT = 0.2  # of an interval
_SMOOTHING = np.array([-3, 12, 17, 12, -3]) / 35  # a parabola through five pulses


class NoPulses(Exception):
    """Why a tachometer cannot be used."""


class Pulses(NamedTuple):
    """`at` has the sample position of each turn, and `mended` counts the pulses put right."""

    at: np.ndarray
    mended: int


def pulses_of(tacho: np.ndarray) -> Pulses:
    """Over the longest run without a stop."""
    edges = _rising_edges(_filled(tacho))
    if len(edges) < _FEWEST_PULSES:
        raise NoPulses(f"it has {len(edges)} pulses")
    edges, doubles = _without_doubles(edges)
    intervals = np.diff(edges)
    turns = intervals / _usual(intervals)
    stops = np.flatnonzero(turns > _STOP)
    first, last = max(
        zip([0, *stops + 1], [*stops, len(turns)], strict=True), key=lambda run: run[1] - run[0]
    )
    turns, edges = turns[first:last], edges[first : last + 1]
    whole = np.maximum(np.rint(turns), 1)
    missing, off_beat = int(whole.sum()) - len(whole), np.sum(abs(turns - whole) > _OFF_BEAT)
    if len(edges) < _FEWEST_PULSES or missing + off_beat > _MOST_MENDED * whole.sum():
        raise NoPulses("its pulses are too irregular")
    counted = np.append(0, np.cumsum(whole))
    at = np.interp(np.arange(counted[-1] + 1), counted, edges)
    if len(at) >= len(_SMOOTHING):  # an edge is known only to a sample
        at[2:-2] = np.convolve(at, _SMOOTHING, "valid")
    return Pulses(at, doubles + missing)


def tacho_rpm(tacho: np.ndarray | None, rate: float) -> float:
    """The mean speed that a tachometer shows, or NaN."""
    try:
        return np.nan if tacho is None else 60 * rate / float(np.diff(pulses_of(tacho).at).mean())
    except NoPulses:
        return np.nan


def _filled(tacho: np.ndarray) -> np.ndarray:
    """As float32. Where it is not known it rests, at whatever level it has between pulses."""
    tacho = tacho.astype(np.float32)
    known = np.isfinite(tacho)
    if not known.all():
        tacho[~known] = np.median(tacho[known]) if known.any() else 0
    return tacho


def _rising_edges(tacho: np.ndarray) -> np.ndarray:
    """Where the signal rises through its middle, once it has been well below it."""
    low, high = _levels(tacho)
    above, below = tacho > low + 0.6 * (high - low), tacho < low + 0.4 * (high - low)
    rises = np.flatnonzero(above[1:] & ~above[:-1])
    falls = np.flatnonzero(below[:-1] & ~below[1:])
    rises = rises[np.diff(np.searchsorted(falls, rises, "right"), prepend=0) > 0]
    step = tacho[rises + 1] - tacho[rises]
    return rises + (low + 0.6 * (high - low) - tacho[rises]).astype(float) / step


def _levels(tacho: np.ndarray) -> tuple[float, float]:
    """Its low and its high level, which a spike or two on the cable do not move."""
    if len(tacho) <= _SPIKES:
        return 0.0, 0.0
    starts = np.arange(0, len(tacho), max(len(tacho) // _PIECES, 1))
    lows, highs = (np.sort(end.reduceat(tacho, starts)) for end in (np.minimum, np.maximum))
    return float(lows[_SPIKES]), float(highs[-1 - _SPIKES])


def _usual(intervals: np.ndarray, share: float = 0.5) -> np.ndarray:
    """The median of the intervals around each, or another quantile."""
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(intervals, _AROUND // 2, "reflect"), _AROUND
    )
    return np.sort(around, axis=1)[:, int(share * _AROUND)]


def _without_doubles(edges: np.ndarray) -> tuple[np.ndarray, int]:
    """A pulse that comes well before its time is a bounce, or a scratch on the shaft."""
    usual = _usual(np.diff(edges), 0.6)
    if (np.diff(edges) > (1 - _OFF_BEAT) * usual).all():
        return edges, 0
    kept = [edges[0]]
    for edge, following, interval in zip(edges[1:], [*edges[2:], np.inf], usual, strict=True):
        if abs(edge - kept[-1] - interval) <= abs(following - kept[-1] - interval):
            kept.append(edge)
    return np.array(kept), len(edges) - len(kept)
