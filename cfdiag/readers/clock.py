"""The sampling rate and the gaps that a time column shows."""

import numpy as np

from cfdiag.readers.contents import Clock
from cfdiag.readers.spelling import SECONDS, plain

RATE_TOLERANCE = 1e-3
# With no unit, a number is in seconds or Hz only if that gives a rate that vibration is sampled at.
USUAL_RATES = (99.9, 5e6)
_MOST_GAPS = 0.02  # of the steps; beyond it the sampling is uneven, not broken


def clock_of(name: str, times: np.ndarray, unit: str | None) -> Clock:
    """The clock of the time column `name`."""
    seconds = SECONDS.get(plain(unit or "")) or _epoch_unit(times)
    step, slack, gaps = steps_of(times)
    if step is None:
        return Clock(gaps=gaps, doubt=f"the times in {name!r} do not rise evenly", is_suspect=True)
    rate = _roundest(1 / (step * (seconds or 1.0)), min(slack, RATE_TOLERANCE / 2))
    if seconds is None and not USUAL_RATES[0] <= rate <= USUAL_RATES[1]:
        return Clock(gaps=gaps, doubt=f"{name!r} rises by {step:.6g} a sample, in no known unit")
    return Clock(rate, slack, gaps)


def steps_of(times: np.ndarray) -> tuple[float | None, float, tuple[int, ...]]:
    """The mean step (None if uneven), its relative error, and where the steps break."""
    if len(times) < 2:
        return None, 0.0, ()
    tick = _resolution(times)
    times = times - times[0] if times.dtype.kind in "iu" and times.itemsize == 8 else times
    times = times.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore"):
        steps = np.diff(times)
    least, most = steps.min(), steps.max()
    if not np.isfinite([least, most]).all():  # a missing time says nothing of its neighbours
        known = np.flatnonzero(np.isfinite(times))
        if len(known) < max(2, len(times) / 2):
            return None, 0.0, ()
        step, slack, gaps = steps_of(np.interp(range(known[0], known[-1] + 1), known, times[known]))
        return step, slack, tuple(at + int(known[0]) for at in gaps)
    is_regular = 0 < least <= most < 1.4 * least
    breaks = np.empty(0, dtype=np.intp) if is_regular else _breaks(steps, tick)
    if len(breaks) > max(2, _MOST_GAPS * len(steps)):
        span = times[-1] - times[0]
        jitter = np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
        if span > 0 and jitter < 2 * span / len(steps):  # stamped late or early, but none lost
            return float(span / len(steps)), max(float(2 * jitter / span), 1e-9), ()
        long = np.abs(steps) > 10 * np.abs(steps).mean()
        return None, 0.0, tuple((np.flatnonzero(long) + 1).tolist())
    gaps = tuple((breaks + 1).tolist())

    count, span = len(steps) - len(breaks), times[-1] - times[0] - steps[breaks].sum()
    if count < 1 or not 0 < span < np.inf:
        return None, 0.0, gaps
    error = 0.0 if most - least < 1e-6 * most else tick * (len(breaks) + 1)
    if not gaps and tick > 2 * span / count:
        # A clock slower than the samples is exact only at the moments when it ticks.
        ticks = np.flatnonzero(steps) + 1
        if len(ticks) < 2:
            return None, 0.0, gaps
        count, span = ticks[-1] - ticks[0], times[ticks[-1]] - times[ticks[0]]
        error = span / count
    if not _is_steady(times, steps, breaks, span / count, tick):
        return None, 0.0, gaps
    return float(span / count), max(float(error / span), 1e-9), gaps


def _breaks(steps: np.ndarray, tick: float) -> np.ndarray:
    """Steps that go back, or are longer than rounding to `tick` explains."""
    rising = steps[steps > 0]
    if not len(rising):
        return np.arange(len(steps))
    usual = np.median(rising[:: len(rising) // 10_000 * 2 + 1])
    long = steps > 1.5 * usual
    if long.sum() > max(2, len(steps) / 500):  # rounding recurs; a lost sample is rare
        long &= steps > usual + 1.01 * tick
    return np.flatnonzero(long | (steps < 0))


def _is_steady(
    times: np.ndarray, steps: np.ndarray, breaks: np.ndarray, step: float, tick: float
) -> bool:
    """Whether one rate holds from start to end."""
    at = np.linspace(0, len(steps), 17).astype(int)
    lost = np.concatenate([[0], np.cumsum(steps[breaks] - step)])[np.searchsorted(breaks, at)]
    drift = np.abs(times[at] - times[0] - lost - at * step).max()
    return bool(drift <= 2 * max(step, tick) + RATE_TOLERANCE * step * len(steps))


def _resolution(times: np.ndarray) -> float:
    """What the times were rounded to. The last are the coarsest where digits are limited."""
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


def _epoch_unit(times: np.ndarray) -> float | None:
    """The unit in which these would be Unix times of this century."""
    first = float(times[0]) if len(times) else 0.0
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < first * unit < 4e9), None)


def _roundest(value: float, slack: float) -> float:
    """The number with the fewest digits that rounding cannot tell from `value`."""
    rounded = (float(f"{value:.{digits}e}") for digits in range(17))
    return next(near for near in rounded if abs(near - value) <= slack * value)
