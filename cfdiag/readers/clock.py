"""Works out the sampling rate and the gaps from a time column, a counter and a file's header."""

from dataclasses import replace

import numpy as np

from cfdiag.readers.contents import Clock
from cfdiag.readers.spelling import SECONDS, plain
from cfdiag.readers.steps import RATE_TOLERANCE, Steps, steps_of

# With no unit, a number is in seconds or Hz only if that gives a rate that vibration is sampled at.
MIN_VIBRATION_RATE_HZ, MAX_VIBRATION_RATE_HZ = 99.9, 5e6


def clock_of(name: str, times: np.ndarray, unit: str | None, is_padded: bool = False) -> Clock:
    """Return the clock that the time column `name` shows."""
    unit_seconds = SECONDS.get(plain(unit or "")) or _unix_time_unit(times)

    def as_clock(steps: Steps) -> Clock:
        step, rate_error, gaps = steps
        if step is None:
            problem = f"the times in {name!r} do not rise evenly, as when samples are lost"
            return Clock(gaps=gaps, problem=problem, always_warn=True)
        rate = _roundest(1 / (step * (unit_seconds or 1.0)), min(rate_error, RATE_TOLERANCE / 2))
        if unit_seconds is None and not MIN_VIBRATION_RATE_HZ <= rate <= MAX_VIBRATION_RATE_HZ:
            problem = f"{name!r} rises by {step:.6g} a sample, in no known unit"
            return Clock(gaps=gaps, problem=problem)
        return Clock(rate, rate_error, gaps)

    evident, others = steps_of(times, is_padded)
    clock, alternatives = as_clock(evident), tuple(map(as_clock, others))
    if evident.step is None and len(alternatives) == 2:
        lossy, rounded = alternatives
        if not (lossy.rate and rounded.rate):
            return replace(lossy, rate=None, problem=lossy.problem or rounded.problem)
        problem = (
            f"the times in {name!r} fit both {lossy.rate:g} Hz with lost samples "
            f"and, if they are rounded, {rounded.rate:g} Hz"
        )
        clock = Clock(problem=problem)
    return replace(clock, alternatives=alternatives) if alternatives else clock


def counter_gaps(counts: np.ndarray, is_named: bool) -> tuple[int, ...]:
    """Return where a counter skips.

    An unnamed counter may really be a rounded time, whose skips are not lost samples.
    """
    head = np.diff(counts[:257].astype(np.float64))
    if np.count_nonzero(head == 1) > len(head) / 3 and np.any(counts[1:] < counts[:-1]):
        steps = np.diff(counts.astype(np.float64))
        # The counter wraps around.
        steps[steps < 0] += float(np.nanmax(counts)) - float(np.nanmin(counts)) + 1
        counts = np.concatenate([[0], np.nancumsum(steps)])
    evident, others = steps_of(counts, is_padded=is_named)
    step, _, gaps = others[0] if evident.step is None and others else evident
    if step is None:  # A counter has no jitter, so any step above 1 is a loss.
        steps = np.diff(counts.astype(np.float64))
        return tuple((np.flatnonzero(steps > 1) + 1).tolist()) if steps.min() == 1 else ()
    wraps = np.any(counts[list(gaps)] < counts[[at - 1 for at in gaps]])
    return () if wraps else gaps


def with_counter(time_clock: Clock, counts: np.ndarray, skips: tuple[int, ...]) -> Clock:
    """Add the lost samples that a counter shows to the clock of the time column beside it."""
    for candidate in (time_clock, *time_clock.alternatives):
        if candidate.rate and set(skips) <= set(candidate.gaps):
            return candidate
    with_skips = replace(time_clock, gaps=tuple(sorted({*time_clock.gaps, *skips})))
    sizes = np.diff(counts.astype(np.float64))
    hidden_skips = sizes[[at - 1 for at in set(skips) - set(time_clock.gaps)]]
    lost_share = np.nansum(np.maximum(hidden_skips / np.nanmedian(sizes).clip(1) - 1, 0)) / len(
        sizes
    )
    if not time_clock.rate or lost_share < RATE_TOLERANCE:
        return with_skips
    # The times are either too coarse to show the losses, or were made from the row numbers.
    counted = replace(
        with_skips,
        rate=time_clock.rate * (1 + lost_share),
        rate_error=time_clock.rate_error + RATE_TOLERANCE,
    )
    problem = (
        f"its counter shows lost samples and its times do not, so it is {time_clock.rate:g} Hz "
        f"or about {counted.rate:.4g} Hz"
    )
    return Clock(gaps=with_skips.gaps, problem=problem, alternatives=(with_skips, counted))


def combine_clocks(stated: Clock, measured: Clock) -> Clock:
    """Combine the rate that a header states with the one that a time column shows."""
    measured = alternative_at(measured, stated.rate)
    gaps = measured.gaps if measured.rate else (*stated.gaps, *measured.gaps)
    if stated.rate is None or measured.rate is None:
        is_stated = stated.rate or (stated.problem and not (measured.rate or measured.problem))
        return replace(stated if is_stated else measured, gaps=gaps)
    if matches_rate(measured, stated.rate, stated.rate_error):
        return replace(min(stated, measured, key=lambda clock: clock.rate_error), gaps=gaps)
    if stated.is_tentative:
        return measured
    problem = f"it states {stated.rate:g} Hz, but its times show {measured.rate:g} Hz"
    return Clock(gaps=gaps, problem=problem, always_warn=True)


def alternative_at(clock: Clock, rate: float | None) -> Clock:
    """Return the interpretation of ambiguous times that matches a known rate."""
    if not (rate and clock.alternatives):
        return clock
    return next(
        (candidate for candidate in (clock, *clock.alternatives) if matches_rate(candidate, rate)),
        clock,
    )


def matches_rate(clock: Clock, rate: float, rate_error: float = 0.0) -> bool:
    if clock.rate is None:
        return False
    return abs(rate / clock.rate - 1) <= max(RATE_TOLERANCE, clock.rate_error + rate_error)


def _unix_time_unit(times: np.ndarray) -> float | None:
    """Return the unit, in seconds, in which these would be Unix times of this century."""
    first = float(times[0]) if len(times) else 0.0
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < first * unit < 4e9), None)


def _roundest(value: float, rate_error: float) -> float:
    """Return the number with the fewest digits that is within the rounding error of `value`."""
    rounded = (float(f"{value:.{digits}e}") for digits in range(17))
    return next(near for near in rounded if abs(near - value) <= rate_error * value)
