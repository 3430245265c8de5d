"""The step by which a time column or a counter rises, and where samples were lost."""

from typing import NamedTuple

import numpy as np

RATE_TOLERANCE = 1e-3
_MOST_GAPS = 0.02  # of the steps; beyond it they are lost samples, or the sampling is uneven
_LEAST_KEPT = 0.4  # of the samples; with fewer, the stamps are rather those of packets
_LONGEST_COUNTED = 16  # samples in a gap that can be counted from its length
_SEARCHED = 8192  # steps, for a pattern
_REPEATS = 8  # that make a pattern
# Rounded to 0.1 ms, 8 kHz has a double step in four. Rarer ones are as likely to be lost samples.
_DOUBLES_BY_ROUNDING = 0.19


class Steps(NamedTuple):
    """One way to read the times: the step, its relative error, and the samples after a break."""

    step: float | None
    slack: float = 0.0
    gaps: tuple[int, ...] = ()


def steps_of(times: np.ndarray, is_padded: bool = False) -> tuple[Steps, list[Steps]]:
    """The evident reading, with no step if there is none, and any others that fit as well.

    `is_padded` says that the times were written with more digits than they use.
    """
    if len(times) < 2:
        return Steps(None), []
    tick = _resolution(times)
    times = times - times[0] if times.dtype.kind in "iu" and times.itemsize == 8 else times
    times = times.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore"):
        steps = np.diff(times)
    least, most = steps.min(), steps.max()
    if not np.isfinite([least, most]).all():
        return _across_missing(times, is_padded)
    is_regular = 0 < least <= most < 1.4 * least
    breaks = np.empty(0, dtype=np.intp) if is_regular else _breaks(steps, tick)
    even = _with_few_breaks(times, steps, breaks, tick, is_exact=most - least < 1e-6 * most)
    if is_regular:
        return even, []
    lossy = _with_many_losses(steps, tick)
    if lossy is None or lossy.step is None:
        step = None if even.gaps else even.step
        hides_losses = step and (_skips_in_ticks(steps, tick) or _has_sawtooth(times, step, tick))
        return Steps(None) if hides_losses else even, []
    if lossy.step > 1.5 * tick or lossy.gaps == even.gaps:
        return lossy, []
    # Steps of one tick and of two come from lost samples, and from rounding a lower rate too.
    if even.step is None or _skips_in_ticks(steps, tick):
        return Steps(None), [lossy]
    if not is_padded and len(lossy.gaps) >= _DOUBLES_BY_ROUNDING * len(steps):
        return even, [lossy]
    return Steps(None), [lossy, even]


def _across_missing(times: np.ndarray, is_padded: bool) -> tuple[Steps, list[Steps]]:
    """A missing time says nothing of its neighbours."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < max(2, len(times) / 2):
        return Steps(None), []
    filled = np.interp(range(known[0], known[-1] + 1), known, times[known])
    evident, others = steps_of(filled, is_padded)
    evident, *others = (
        one._replace(gaps=tuple(at + int(known[0]) for at in one.gaps))
        for one in (evident, *others)
    )
    return evident, others


def _with_few_breaks(
    times: np.ndarray, steps: np.ndarray, breaks: np.ndarray, tick: float, is_exact: bool
) -> Steps:
    """The mean step, if what is uneven is rounding, jitter or an occasional break."""
    if len(breaks) > max(2, _MOST_GAPS * len(steps)):
        span, jitter = times[-1] - times[0], np.abs(_off_line(times)).max()
        if span > 0 and jitter < 2 * span / len(steps):  # stamped late or early, but none lost
            return Steps(float(span / len(steps)), max(float(2 * jitter / span), 1e-9))
        long = np.abs(steps) > 10 * np.abs(steps).mean()
        return Steps(None, gaps=_after(np.flatnonzero(long)))
    uneven = Steps(None, gaps=_after(breaks))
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
    return Steps(float(span / count), max(float(error / span), 1e-9), uneven.gaps)


def _with_many_losses(steps: np.ndarray, tick: float) -> Steps | None:
    """The usual step, if many others stand well clear above it. Jitter would fill the space."""
    some = steps[:: len(steps) // 10_000 * 2 + 1]
    usual = np.quantile(some, 0.25, method="lower")
    if usual <= 0:
        return None
    step = some[(some > 0) & (some < 1.501 * usual)].mean()
    if step < 1.99 * tick and abs(step / tick - 1) > RATE_TOLERANCE:  # rounding hides a loss
        return None
    sizes = steps / step
    is_long, is_short = sizes > 1.5, (sizes > 0) & (sizes <= 1.5)
    losses = np.count_nonzero(is_long)
    unclear = np.count_nonzero((sizes < 0.65) | (np.abs(sizes - 1.5) < 0.15))
    in_a_row = np.count_nonzero(is_long[1:] & is_long[:-1])  # as after a change of rate
    most_unclear = _rare(steps) if 1.5 * tick < step < 2.4 * tick else losses / 4
    if losses <= _rare(steps) or unclear > most_unclear or in_a_row > losses / 2:
        return None
    is_counted = (sizes > 0) & (sizes < _LONGEST_COUNTED)
    span, samples = steps[is_counted].sum(), np.maximum(np.rint(sizes[is_counted]), 1).sum()
    if np.count_nonzero(is_counted) < _LEAST_KEPT * samples:
        return None
    short = steps[is_short]
    noise = max(np.ptp(short), tick)
    step, slack = short.mean(), noise * (len(steps) - len(short) + 1) / short.sum()
    if abs(span / samples / step - 1) <= slack:  # whole samples were lost: count them in
        step, slack = span / samples, noise * (np.count_nonzero(~is_counted) + 1) / span
    return Steps(float(step), max(float(slack), 1e-9), _after(np.flatnonzero(~is_short)))


def _skips_in_ticks(steps: np.ndarray, tick: float) -> bool:
    """Whether coarse times have steps that rounding cannot explain, at fixed intervals."""
    ticks = np.rint(steps[:_SEARCHED] / tick)
    if ticks.max() > 2 * ticks.min() + 2 or len(np.unique(ticks)) < 3:
        return False
    longest = np.flatnonzero(ticks == ticks.max())
    return len(longest) >= _REPEATS and bool(np.gcd.reduce(np.diff(longest)) > 1)


def _has_sawtooth(times: np.ndarray, step: float, tick: float) -> bool:
    """Whether jitter covers a regular loss. That is a sawtooth one step high, of amplitude 1/π."""
    head = times[:_SEARCHED]
    if step < 3 * tick or np.ptp(np.diff(head)) < step / 2 or len(head) < 8 * _REPEATS:
        return False
    spectrum = np.abs(np.fft.rfft(_off_line(head) / step, 4 * len(head)))[4 * _REPEATS :]
    amplitude = 2 * spectrum.max() / len(head)
    return bool(0.2 < amplitude < 0.4 and spectrum.max() > 6 * np.median(spectrum))


def _rare(steps: np.ndarray) -> float:
    """So many long steps are no pattern."""
    return max(2, len(steps) / 500)


def _off_line(times: np.ndarray) -> np.ndarray:
    return times - np.linspace(times[0], times[-1], len(times))


def _after(breaks: np.ndarray) -> tuple[int, ...]:
    return tuple((breaks + 1).tolist())


def _breaks(steps: np.ndarray, tick: float) -> np.ndarray:
    """Steps that go back, or are longer than rounding to `tick` explains."""
    rising = steps[steps > 0]
    if not len(rising):
        return np.arange(len(steps))
    usual = np.median(rising[:: len(rising) // 10_000 * 2 + 1])
    long = steps > 1.5 * usual
    if long.sum() > _rare(steps):  # rounding recurs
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
