"""The sampling rate and the gaps that a time column, a counter and a title show together."""

from dataclasses import replace

import numpy as np

from cfdiag.readers.contents import Clock
from cfdiag.readers.spelling import SECONDS, plain
from cfdiag.readers.steps import RATE_TOLERANCE, Steps, steps_of

# With no unit, a number is in seconds or Hz only if that gives a rate that vibration is sampled at.
USUAL_RATES = (99.9, 5e6)


def clock_of(name: str, times: np.ndarray, unit: str | None, is_padded: bool = False) -> Clock:
    """The clock of the time column `name`."""
    seconds = SECONDS.get(plain(unit or "")) or _epoch_unit(times)

    def in_hertz(steps: Steps) -> Clock:
        step, slack, gaps = steps
        if step is None:
            doubt = f"the times in {name!r} do not rise evenly, as when samples are lost"
            return Clock(gaps=gaps, doubt=doubt, is_suspect=True)
        rate = _roundest(1 / (step * (seconds or 1.0)), min(slack, RATE_TOLERANCE / 2))
        if seconds is None and not USUAL_RATES[0] <= rate <= USUAL_RATES[1]:
            doubt = f"{name!r} rises by {step:.6g} a sample, in no known unit"
            return Clock(gaps=gaps, doubt=doubt)
        return Clock(rate, slack, gaps)

    evident, others = steps_of(times, is_padded)
    clock, readings = in_hertz(evident), tuple(map(in_hertz, others))
    if evident.step is None and len(readings) == 2:
        lossy, rounded = readings
        if not (lossy.rate and rounded.rate):
            return replace(lossy, rate=None, doubt=lossy.doubt or rounded.doubt)
        doubt = (
            f"the times in {name!r} fit both {lossy.rate:g} Hz with lost samples "
            f"and, if they are rounded, {rounded.rate:g} Hz"
        )
        clock = Clock(doubt=doubt)
    return replace(clock, readings=readings) if readings else clock


def counter_gaps(counts: np.ndarray, is_named: bool) -> tuple[int, ...]:
    """Where a counter skips. One with no name may be a rounded time, whose skips are no loss."""
    head = np.diff(counts[:257].astype(np.float64))
    if np.count_nonzero(head == 1) > len(head) / 3 and np.any(counts[1:] < counts[:-1]):
        steps = np.diff(counts.astype(np.float64))
        steps[steps < 0] += float(np.nanmax(counts)) - float(np.nanmin(counts)) + 1  # it wraps
        counts = np.concatenate([[0], np.nancumsum(steps)])
    evident, others = steps_of(counts, is_padded=is_named)
    step, _, gaps = others[0] if evident.step is None and others else evident
    if step is None:  # a counter has no jitter, so any step above its least is a loss
        steps = np.diff(counts.astype(np.float64))
        return tuple((np.flatnonzero(steps > 1) + 1).tolist()) if steps.min() == 1 else ()
    wraps = np.any(counts[list(gaps)] < counts[[at - 1 for at in gaps]])
    return () if wraps else gaps


def with_counter(timed: Clock, counts: np.ndarray, skips: tuple[int, ...]) -> Clock:
    """A time column's clock, with the losses that a counter beside it shows."""
    for reading in (timed, *timed.readings):
        if reading.rate and set(skips) <= set(reading.gaps):
            return reading
    both = replace(timed, gaps=tuple(sorted({*timed.gaps, *skips})))
    sizes = np.diff(counts.astype(np.float64))
    unseen = sizes[[at - 1 for at in set(skips) - set(timed.gaps)]]
    lost = np.nansum(np.maximum(unseen / np.nanmedian(sizes).clip(1) - 1, 0)) / len(sizes)
    if not timed.rate or lost < RATE_TOLERANCE:
        return both
    # The times are either too coarse to show the losses, or were made from the row numbers.
    counted = replace(both, rate=timed.rate * (1 + lost), slack=timed.slack + RATE_TOLERANCE)
    doubt = (
        f"its counter shows lost samples and its times do not, so it is {timed.rate:g} Hz "
        f"or about {counted.rate:.4g} Hz"
    )
    return Clock(gaps=both.gaps, doubt=doubt, readings=(both, counted))


def agreed(stated: Clock, measured: Clock) -> Clock:
    """One clock from the rate in a header and the one that a time column shows."""
    measured = reading_at(measured, stated.rate)
    gaps = measured.gaps if measured.rate else (*stated.gaps, *measured.gaps)
    if stated.rate is None or measured.rate is None:
        is_stated = stated.rate or (stated.doubt and not (measured.rate or measured.doubt))
        return replace(stated if is_stated else measured, gaps=gaps)
    if is_near(measured, stated.rate, stated.slack):
        return replace(min(stated, measured, key=lambda clock: clock.slack), gaps=gaps)
    if stated.is_tentative:
        return measured
    doubt = f"it states {stated.rate:g} Hz, but its times show {measured.rate:g} Hz"
    return Clock(gaps=gaps, doubt=doubt, is_suspect=True)


def reading_at(clock: Clock, rate: float | None) -> Clock:
    """The reading of ambiguous times that a known rate picks out."""
    if not (rate and clock.readings):
        return clock
    return next((one for one in (clock, *clock.readings) if is_near(one, rate)), clock)


def is_near(clock: Clock, rate: float, slack: float = 0.0) -> bool:
    if clock.rate is None:
        return False
    return abs(rate / clock.rate - 1) <= max(RATE_TOLERANCE, clock.slack + slack)


def _epoch_unit(times: np.ndarray) -> float | None:
    """The unit in which these would be Unix times of this century."""
    first = float(times[0]) if len(times) else 0.0
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < first * unit < 4e9), None)


def _roundest(value: float, slack: float) -> float:
    """The number with the fewest digits that rounding cannot tell from `value`."""
    rounded = (float(f"{value:.{digits}e}") for digits in range(17))
    return next(near for near in rounded if abs(near - value) <= slack * value)
