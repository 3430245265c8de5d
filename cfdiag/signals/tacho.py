"""Finds the shaft's angle from tachometer pulses, and corrects missing or double pulses."""

from typing import NamedTuple

import numpy as np

_FEWEST_PULSES = 4
_PIECES, _SPIKES = 256, 2
_NEIGHBOUR_INTERVALS = 7  # the expected interval is the median of this many
_MOST_CORRECTED_SHARE = 0.25  # of the pulses
_STOP_INTERVALS = 4.0  # a longer wait for a pulse means that the shaft stopped
_TIMING_TOLERANCE = 0.2  # of an interval
_SMOOTHING = np.array([-3, 12, 17, 12, -3]) / 35  # a parabola through five pulses


class UnusableTacho(Exception):
    """The message says why a tachometer signal cannot be used."""


class Pulses(NamedTuple):
    """The sample position of each turn, and the number of pulses that were corrected."""

    positions: np.ndarray
    corrected: int


def find_pulses(tacho: np.ndarray) -> Pulses:
    """Returns the pulses of the longest run without a stop."""
    edges = _rising_edges(_fill_missing(tacho))
    if len(edges) < _FEWEST_PULSES:
        raise UnusableTacho(f"it has {len(edges)} pulses")
    edges, doubles = _without_doubles(edges)
    intervals = np.diff(edges)
    turns = intervals / _local_interval(intervals)
    stops = np.flatnonzero(turns > _STOP_INTERVALS)
    first, last = max(
        zip([0, *stops + 1], [*stops, len(turns)], strict=True), key=lambda run: run[1] - run[0]
    )
    turns, edges = turns[first:last], edges[first : last + 1]
    whole = np.maximum(np.rint(turns), 1)
    missing, mistimed = (
        int(whole.sum()) - len(whole),
        np.sum(abs(turns - whole) > _TIMING_TOLERANCE),
    )
    if len(edges) < _FEWEST_PULSES or missing + mistimed > _MOST_CORRECTED_SHARE * whole.sum():
        raise UnusableTacho("its pulses are too irregular")
    counted = np.append(0, np.cumsum(whole))
    positions = np.interp(np.arange(counted[-1] + 1), counted, edges)
    if len(positions) >= len(_SMOOTHING):  # an edge is known only to a sample
        positions[2:-2] = np.convolve(positions, _SMOOTHING, "valid")
    return Pulses(positions, doubles + missing)


def tacho_rpm(tacho: np.ndarray | None, rate: float) -> float:
    """Returns the mean speed that a tachometer shows, or NaN."""
    try:
        return (
            np.nan
            if tacho is None
            else 60 * rate / float(np.diff(find_pulses(tacho).positions).mean())
        )
    except UnusableTacho:
        return np.nan


def _fill_missing(tacho: np.ndarray) -> np.ndarray:
    """Returns float32, with non-finite samples set to the level between pulses."""
    tacho = tacho.astype(np.float32)
    known = np.isfinite(tacho)
    if not known.all():
        tacho[~known] = np.median(tacho[known]) if known.any() else 0
    return tacho


def _rising_edges(tacho: np.ndarray) -> np.ndarray:
    """Returns the fractional positions of the rising edges, found with hysteresis."""
    low, high = _low_and_high(tacho)
    above, below = tacho > low + 0.6 * (high - low), tacho < low + 0.4 * (high - low)
    rises = np.flatnonzero(above[1:] & ~above[:-1])
    falls = np.flatnonzero(below[:-1] & ~below[1:])
    rises = rises[np.diff(np.searchsorted(falls, rises, "right"), prepend=0) > 0]
    step = tacho[rises + 1] - tacho[rises]
    return rises + (low + 0.6 * (high - low) - tacho[rises]).astype(float) / step


def _low_and_high(tacho: np.ndarray) -> tuple[float, float]:
    """Returns the signal's low and high levels, ignoring a spike or two on the cable."""
    if len(tacho) <= _SPIKES:
        return 0.0, 0.0
    starts = np.arange(0, len(tacho), max(len(tacho) // _PIECES, 1))
    lows, highs = (np.sort(end.reduceat(tacho, starts)) for end in (np.minimum, np.maximum))
    return float(lows[_SPIKES]), float(highs[-1 - _SPIKES])


def _local_interval(intervals: np.ndarray, quantile: float = 0.5) -> np.ndarray:
    """Returns a running quantile of the intervals."""
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(intervals, _NEIGHBOUR_INTERVALS // 2, "reflect"), _NEIGHBOUR_INTERVALS
    )
    return np.sort(around, axis=1)[:, int(quantile * _NEIGHBOUR_INTERVALS)]


def _without_doubles(edges: np.ndarray) -> tuple[np.ndarray, int]:
    """Drops and counts early pulses, which come from a bounce or a scratch on the shaft."""
    usual = _local_interval(np.diff(edges), 0.6)
    if (np.diff(edges) > (1 - _TIMING_TOLERANCE) * usual).all():
        return edges, 0
    kept = [edges[0]]
    for edge, following, interval in zip(edges[1:], [*edges[2:], np.inf], usual, strict=True):
        if abs(edge - kept[-1] - interval) <= abs(following - kept[-1] - interval):
            kept.append(edge)
    return np.array(kept), len(edges) - len(kept)
