"""Finds the step by which a time column or a counter rises, and where samples were lost.

Times in a file are rounded and may jitter, so an uneven step need not be a loss. A *tick* is the
resolution to which the times were rounded, and a *break* is a step that rounding cannot explain.
"""

from typing import NamedTuple

import numpy as np

RATE_TOLERANCE = 1e-3  # Rates that differ by less than this share are the same rate.
_MIN_RATE_ERROR = 1e-9
_MAX_BREAK_SHARE = 0.02  # With more breaks than this, samples were lost or the sampling is uneven.
_MIN_KEPT_SHARE = 0.4  # If fewer samples would be left, the times are probably those of packets.
_MAX_COUNTED_GAP_SAMPLES = 16  # A longer gap's samples cannot be counted from its duration.
_PATTERN_SEARCH_STEPS = 8192
_MIN_PATTERN_REPEATS = 8
# Rounded to 0.1 ms, 8 kHz has a double step in four. Rarer ones are as likely to be lost samples.
_MIN_ROUNDED_DOUBLE_SHARE = 0.19


class Steps(NamedTuple):
    """Interprets times as a step, its relative error, and the samples that follow a break."""

    step: float | None
    rate_error: float = 0.0
    gaps: tuple[int, ...] = ()

    @staticmethod
    def of(step: float, rate_error: float, gaps: tuple[int, ...] = ()) -> "Steps":
        return Steps(float(step), max(float(rate_error), _MIN_RATE_ERROR), gaps)


def steps_of(times: np.ndarray, is_padded: bool = False) -> tuple[Steps, list[Steps]]:
    """Return the evident interpretation of the times, and any others that fit as well.

    The first has no step if none is evident. `is_padded` says that the times were written with more
    digits than they use.
    """
    if len(times) < 2:
        return Steps(None), []
    tick = _resolution(times)
    if times.dtype.kind in "iu" and times.itemsize == 8:
        times = times - times[0]  # Unix times in nanoseconds would lose digits as floats.
    times = times.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore"):
        steps = np.diff(times)
    least, most = steps.min(), steps.max()
    if not np.isfinite([least, most]).all():
        return _steps_with_missing_times(times, is_padded)
    is_regular = 0 < least <= most < 1.4 * least
    breaks = np.empty(0, dtype=np.intp) if is_regular else _breaks(steps, tick)
    even = _mean_step(times, steps, breaks, tick, is_exact=most - least < 1e-6 * most)
    if is_regular:
        return even, []
    # Uneven steps have two explanations: an `even` rate with rounding, or a `lossy` higher rate.
    lossy = _step_between_losses(steps, tick)
    if lossy.step is None:
        step = None if even.gaps else even.step
        if step and (_has_periodic_skips(steps, tick) or _has_sawtooth(times, step, tick)):
            return Steps(None), []
        return even, []
    if lossy.step > 1.5 * tick or lossy.gaps == even.gaps:
        return lossy, []
    # Steps of one tick and of two come from lost samples, and from rounding a lower rate too.
    if even.step is None or _has_periodic_skips(steps, tick):
        return Steps(None), [lossy]
    if not is_padded and len(lossy.gaps) >= _MIN_ROUNDED_DOUBLE_SHARE * len(steps):
        return even, [lossy]
    return Steps(None), [lossy, even]


def _steps_with_missing_times(times: np.ndarray, is_padded: bool) -> tuple[Steps, list[Steps]]:
    """Interpolate the missing times, because they do not show that samples were lost."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < max(2, len(times) / 2):
        return Steps(None), []
    filled = np.interp(range(known[0], known[-1] + 1), known, times[known])
    evident, others = steps_of(filled, is_padded)
    evident, *others = (
        steps._replace(gaps=tuple(at + int(known[0]) for at in steps.gaps))
        for steps in (evident, *others)
    )
    return evident, others


def _mean_step(
    times: np.ndarray, steps: np.ndarray, breaks: np.ndarray, tick: float, is_exact: bool
) -> Steps:
    """Return the mean step, if the only unevenness is rounding, jitter or a rare break."""
    if len(breaks) > max(2, _MAX_BREAK_SHARE * len(steps)):
        span, jitter = times[-1] - times[0], np.abs(_drift(times)).max()
        if span > 0 and jitter < 2 * span / len(steps):  # The times jitter, but no sample is lost.
            return Steps.of(span / len(steps), 2 * jitter / span)
        long = np.abs(steps) > 10 * np.abs(steps).mean()
        return Steps(None, gaps=_samples_after(np.flatnonzero(long)))
    uneven = Steps(None, gaps=_samples_after(breaks))
    count, span = len(steps) - len(breaks), times[-1] - times[0] - steps[breaks].sum()
    if count < 1 or not 0 < span < np.inf:
        return uneven
    error = 0.0 if is_exact else tick * (len(breaks) + 1)
    if not len(breaks) and tick > 2 * span / count:
        # A clock slower than the samples is exact only at the moments when it ticks.
        ticks = np.flatnonzero(steps) + 1
        if len(ticks) < 2:
            return uneven
        count, span = ticks[-1] - ticks[0], times[ticks[-1]] - times[ticks[0]]
        error = span / count
    if not _is_steady(times, steps, breaks, span / count, tick):
        return uneven
    return Steps.of(span / count, error / span, uneven.gaps)


def _step_between_losses(steps: np.ndarray, tick: float) -> Steps:
    """Return the usual step, if many steps are clearly longer. Jitter would blur the two kinds."""
    subset = _thinned(steps)
    usual = np.quantile(subset, 0.25, method="lower")
    if usual <= 0:
        return Steps(None)
    step = subset[(subset > 0) & (subset < 1.501 * usual)].mean()
    if step < 1.99 * tick and abs(step / tick - 1) > RATE_TOLERANCE:  # Rounding hides losses.
        return Steps(None)
    sizes = steps / step
    is_long, is_short = sizes > 1.5, (sizes > 0) & (sizes <= 1.5)
    losses = np.count_nonzero(is_long)
    unclear = np.count_nonzero((sizes < 0.65) | (np.abs(sizes - 1.5) < 0.15))
    # A change of rate gives long steps in a row.
    in_a_row = np.count_nonzero(is_long[1:] & is_long[:-1])
    max_unclear = _few_steps(steps) if 1.5 * tick < step < 2.4 * tick else losses / 4
    if losses <= _few_steps(steps) or unclear > max_unclear or in_a_row > losses / 2:
        return Steps(None)
    is_counted = (sizes > 0) & (sizes < _MAX_COUNTED_GAP_SAMPLES)
    span, samples = steps[is_counted].sum(), np.maximum(np.rint(sizes[is_counted]), 1).sum()
    if np.count_nonzero(is_counted) < _MIN_KEPT_SHARE * samples:
        return Steps(None)
    short = steps[is_short]
    noise = max(np.ptp(short), tick)
    step, rate_error = short.mean(), noise * (len(steps) - len(short) + 1) / short.sum()
    if abs(span / samples / step - 1) <= rate_error:  # Whole samples were lost, so count them in.
        step, rate_error = span / samples, noise * (np.count_nonzero(~is_counted) + 1) / span
    return Steps.of(step, rate_error, _samples_after(np.flatnonzero(~is_short)))


def _has_periodic_skips(steps: np.ndarray, tick: float) -> bool:
    """Tell whether coarse times have steps that rounding cannot explain, at fixed intervals."""
    ticks = np.rint(steps[:_PATTERN_SEARCH_STEPS] / tick)
    if ticks.max() > 2 * ticks.min() + 2 or len(np.unique(ticks)) < 3:
        return False
    longest = np.flatnonzero(ticks == ticks.max())
    return len(longest) >= _MIN_PATTERN_REPEATS and bool(np.gcd.reduce(np.diff(longest)) > 1)


def _has_sawtooth(times: np.ndarray, step: float, tick: float) -> bool:
    """Tell whether jitter hides a regular loss of samples.

    Such a loss makes the times deviate by a sawtooth one step high, whose fundamental is 1/π.
    """
    head = times[:_PATTERN_SEARCH_STEPS]
    if step < 3 * tick or np.ptp(np.diff(head)) < step / 2 or len(head) < 8 * _MIN_PATTERN_REPEATS:
        return False
    padding = 4
    spectrum = np.abs(np.fft.rfft(_drift(head) / step, padding * len(head)))
    spectrum = spectrum[padding * _MIN_PATTERN_REPEATS :]
    amplitude = 2 * spectrum.max() / len(head)
    return bool(0.2 < amplitude < 0.4 and spectrum.max() > 6 * np.median(spectrum))


def _few_steps(steps: np.ndarray) -> float:
    """Return how many long steps may occur by chance, without being a pattern."""
    return max(2, len(steps) / 500)


def _drift(times: np.ndarray) -> np.ndarray:
    """Return each time's distance from an evenly rising clock."""
    return times - np.linspace(times[0], times[-1], len(times))


def _thinned(steps: np.ndarray) -> np.ndarray:
    """Keep a few thousand steps. The stride is odd, so that alternating steps both show."""
    return steps[:: len(steps) // 10_000 * 2 + 1]


def _samples_after(breaks: np.ndarray) -> tuple[int, ...]:
    return tuple((breaks + 1).tolist())


def _breaks(steps: np.ndarray, tick: float) -> np.ndarray:
    """Find the steps that go back, or are longer than rounding to `tick` explains."""
    rising = steps[steps > 0]
    if not len(rising):
        return np.arange(len(steps))
    usual = np.median(_thinned(rising))
    long = steps > 1.5 * usual
    if long.sum() > _few_steps(steps):  # Frequent long steps may come from rounding.
        long &= steps > usual + 1.01 * tick
    return np.flatnonzero(long | (steps < 0))


def _is_steady(
    times: np.ndarray, steps: np.ndarray, breaks: np.ndarray, step: float, tick: float
) -> bool:
    """Tell whether one rate holds from start to end."""
    at = np.linspace(0, len(steps), 17).astype(int)
    lost = np.concatenate([[0], np.cumsum(steps[breaks] - step)])[np.searchsorted(breaks, at)]
    drift = np.abs(times[at] - times[0] - lost - at * step).max()
    return bool(drift <= 2 * max(step, tick) + RATE_TOLERANCE * step * len(steps))


def _resolution(times: np.ndarray) -> float:
    """Return what the times were rounded to. With limited digits, the last are the coarsest."""
    last = times[-200:][np.isfinite(times[-200:])]
    if times.dtype.kind == "f" and len(last):
        finest = float(np.spacing(np.abs(last).max()))
    else:
        last, finest = last - last[:1], 1.0
    last = last.astype(np.float64)
    for tick in 10.0 ** np.arange(9, -10, -1):
        if tick < 8 * finest:
            break
        off_grid = np.abs(last - np.round(last / tick) * tick)
        if np.all(off_grid <= (2 * finest if times.dtype.kind == "f" else 0)):
            return float(tick)
    return finest
