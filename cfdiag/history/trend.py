"""Detects a rising trend, and estimates its rate and the time left until the `act` level.

A straight line is fitted to the rise in dB, which means growth by a steady factor. The line is
fitted to the last 5 readings, the last 6, and so on, and the most significant slope is taken.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.priors import (
    FEWEST_IN_A_TREND,
    LEAST_SCATTER,
    MEDIAN_TO_SPREAD,
    PACE_SPREAD,
    PLAIN_CHANGE,
    PLAIN_SLOPE,
)

# 80% of a normal distribution lies within this many standard deviations of its mean.
_Z_80 = 1.28


class Trends(NamedTuple):
    """One value for each series, or NaN if the series is not rising. `rate` is in dB a day."""

    rate: np.ndarray
    days_left_min: np.ndarray
    days_left_max: np.ndarray


def trends(days: np.ndarray, rises: np.ndarray, act_rise: np.ndarray | float) -> Trends:
    """Fit all series at once. The arrays are (series, readings), newest first and padded with NaN.

    `days` counts from the newest reading, and so is negative.
    """
    usual, rises = _usual_scatter(rises), _without_outliers(rises)
    valid, rows = ~np.isnan(rises), np.arange(len(rises))
    x, y = np.where(valid, days, 0), np.where(valid, rises, 0)
    n, sx, sy, sxx, sxy, syy = (np.cumsum(v, axis=1) for v in (valid, x, y, x * x, x * y, y * y))
    with np.errstate(all="ignore"):
        x_squares, xy_products = sxx - sx * sx / n, sxy - sx * sy / n
        slope = xy_products / x_squares
        variance = (syy - sy * sy / n - slope * xy_products) / (n - 2)
        scatter = np.sqrt(np.fmax(variance, usual[:, None] ** 2))
        t_statistic = slope * np.sqrt(x_squares) / scatter
        # A step that has levelled off also gives a slope, but not in the stretch's newer half.
        recent_slope = slope[:, np.maximum(np.arange(x.shape[1]) // 2, 2)]
        rising = (
            valid
            & (n >= FEWEST_IN_A_TREND)
            & (t_statistic >= PLAIN_SLOPE)
            & (-slope * x >= PLAIN_CHANGE)
        )
        rising &= recent_slope > slope / PACE_SPREAD
        best = rows, np.where(rising, t_statistic, 0).argmax(axis=1)
        rate = np.where(rising[best], slope[best], np.nan)
        gap = act_rise - ((sy - slope * sx) / n)[best]
        margin = _Z_80 * scatter[best]
        days_left_min = np.maximum(gap - margin, 0) / (rate * PACE_SPREAD)
        days_left_max = (np.maximum(gap, 0) + margin) * PACE_SPREAD / rate
    return Trends(rate, days_left_min, days_left_max)


def _usual_scatter(rises: np.ndarray) -> np.ndarray:
    """Estimate the scatter from second differences, which a linear trend does not affect.

    This is a floor for the fit's residual, because a few readings can line up by luck.
    """
    bends = np.sort(abs(np.diff(rises, 2)), axis=1)
    middle = np.isfinite(bends).sum(axis=1, keepdims=True) // 2
    medians = np.take_along_axis(bends, middle, axis=1)[:, 0]
    return np.fmax(medians * MEDIAN_TO_SPREAD / 6**0.5, LEAST_SCATTER)


def _without_outliers(rises: np.ndarray) -> np.ndarray:
    """Replace a reading that is far from the median of itself and its two neighbours."""
    medians = np.median(np.lib.stride_tricks.sliding_window_view(rises, 3, axis=1), axis=2)
    medians = np.pad(medians, ((0, 0), (1, 1)), "edge")
    is_outlier = abs(rises - medians) > PLAIN_CHANGE
    # The newest reading has neighbours on one side only, so it may also continue their slope.
    extrapolated = 2 * rises[:, 1] - rises[:, 2]
    is_outlier[:, 0] &= ~(abs(rises[:, 0] - extrapolated) <= PLAIN_CHANGE)
    return np.where(is_outlier, medians, rises)
