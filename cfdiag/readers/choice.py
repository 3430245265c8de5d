"""Which of a file's series make the recording, and at what rate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.clock import is_near, reading_at
from cfdiag.readers.contents import Contents, Series
from cfdiag.readers.roles import (
    TACHOMETER,
    TIME,
    TOO_SHORT,
    is_ramp,
    set_others_aside,
    set_pulses_aside,
)
from cfdiag.readers.spelling import plain, split_unit
from cfdiag.readers.steps import RATE_TOLERANCE
from cfdiag.readers.tacho import take_tacho
from cfdiag.readers.trends import refuse_a_trend
from cfdiag.recording import MAX_CHANNELS

Channel = str | int | Sequence[str | int] | None
_MOST_LISTED = 40
_COARSEST_RATE = 0.005  # a rate known less well than this is asked for


def choose(contents: Contents, channel: Channel, tacho: str | int | None = None) -> list[Series]:
    """The series that `channel` names or, without it, the file's one recording.

    Their tachometer, which `tacho` names or else is recognised, is left in `contents`.
    """
    everything = contents.series
    named = None if tacho is None else _named_tacho(str(tacho), everything)
    names = _names(channel, everything)
    chosen = [one for name in names for one in _find(name, everything)]
    refuse_a_trend(everything, chosen or [one for one in everything if one.aside is None])
    chosen = chosen or _evident(everything)
    if len(set(chosen)) < len(chosen):
        raise InputError(f"channel {channel!r} names one channel twice")
    if len(chosen) > max(MAX_CHANNELS, chosen[0].length):
        raise InputError(f"has {len(chosen)} columns and fewer rows; save one sample a row")
    if len(chosen) > MAX_CHANNELS:
        raise InputError(
            f"holds {len(chosen)} channels, over the limit of {MAX_CHANNELS}; "
            f"choose with channel among {_listed(chosen)}"
        )
    if not _same_sampling(chosen) or len({one.group for one in chosen if one.split}) > 1:
        raise InputError(f"{_listed(chosen)} differ in length or rate; choose one with channel")
    limits.check_samples(chosen[0].length)
    if not names:
        set_pulses_aside(chosen)
        set_others_aside([one for one in chosen if one.aside is None])
        chosen = [one for one in chosen if one.aside is None]
    candidates = _tachometers(everything, chosen, named)
    taken = take_tacho(contents, candidates, named is not None) if candidates else []
    if not names:
        contents.notes += _left_out([one for one in everything if one not in (*taken, named)])
        if len(chosen) == 1 and is_ramp(chosen[0].values):
            contents.notes.append("the signal only rises, as a time or a counter does")
    return chosen


def stacked(chosen: list[Series]) -> np.ndarray:
    """(samples, channels), without a copy where the file holds just that."""
    first = chosen[0]
    if first.column is None:
        if len(chosen) == 1:
            return first.values[:, None]
    elif all(
        (one.load, one.column) == (first.load, at) for at, one in enumerate(chosen, first.column)
    ):
        matrix = first.load()
        if matrix.shape[1] <= 2 * len(chosen):  # a view keeps all of the matrix in memory
            return matrix[:, first.column : first.column + len(chosen)]
    limits.check_bytes(first.length * len(chosen) * first.values.itemsize)
    return np.stack([one.values for one in chosen]).T


def settle_rate(chosen: list[Series], given: float | None) -> float:
    """The recording's rate. Where a given one settles ambiguous times, their gaps follow it."""
    for one in chosen:
        one.clock = reading_at(one.clock, given)
    clock = next((one.clock for one in chosen if one.clock.rate), chosen[0].clock)
    if given is not None:
        if clock.rate and not is_near(clock, given):
            raise InputError(
                f"states a sampling rate of {clock.rate:.8g} Hz, but {given:.8g} Hz was given; "
                "leave the rate out, or correct it"
            )
        if clock.readings and not (clock.rate or clock.is_suspect):
            raise InputError(f"{given:.8g} Hz was given, but {clock.doubt}; give one of those")
        return given
    if clock.rate and clock.slack <= _COARSEST_RATE:
        return clock.rate
    doubt = f"its times are too coarse to fix it near {clock.rate:g} Hz" if clock.rate else None
    cause = doubt or clock.doubt or "the file does not state it"
    raise InputError(f"the sampling rate is unknown: {cause}; give the rate in Hz")


def _names(channel: Channel, everything: list[Series]) -> list[str]:
    if channel is None:
        return []
    if not isinstance(channel, str):
        return [str(name) for name in (channel if isinstance(channel, Iterable) else [channel])]
    if any(plain(one.name) == plain(channel) for one in everything):  # a name may hold a plus
        return [channel]
    return [name.strip() for name in channel.split("+") if name.strip()]


def _find(name: str, everything: list[Series]) -> list[Series]:
    key, bare = plain(name), plain(split_unit(name)[0])
    found = (
        [one for one in everything if one.name == name]
        or [one for one in everything if plain(one.name) in (key, bare)]
        or [one for one in everything if key in (plain(one.own_name), plain(one.path))]
    )
    if len(found) > 1:
        raise InputError(f"channel {name!r} may be any of {_listed(found)}; give its whole name")
    if not found and key.isdecimal() and 1 <= int(key) <= len(everything):
        found = [everything[int(key) - 1]]
    if not found:  # a matrix, struct or sheet stands for its channels
        inside = (f"{key}.", f"{key}/")
        found = [one for one in everything if plain(one.path).startswith(inside) and not one.aside]
    parts = [one for one in everything if one.split and plain(one.name).startswith(f"{key}.")]
    if not found and parts:
        raise InputError(f"{parts[0].split}; choose with channel among {_listed(parts)}")
    if not found:
        raise InputError(f"has no channel {name!r}; it holds {_listed(everything)}")
    if not found[0].numeric:
        raise InputError(f"channel {name!r} cannot be a signal: it is {found[0].aside}")
    return found


def _named_tacho(name: str, everything: list[Series]) -> Series:
    try:
        found = _find(name, everything)
    except InputError as error:
        raise InputError(f"tacho is {name!r}: {error}") from None
    if len(found) > 1 or found[0].aside == TIME:
        raise InputError(f"tacho is {name!r}, which is {_listed(found)}; name a channel of pulses")
    found[0].aside = TACHOMETER
    return found[0]


def _tachometers(
    everything: list[Series], chosen: list[Series], named: Series | None
) -> list[Series]:
    """Those that were recorded along with the chosen series."""
    if named and named in chosen:
        raise InputError(f"{named.name!r} is given both as tacho and as channel; choose one")
    if named and not _same_sampling([*chosen, named]):
        sampled = _listed([replace(named, aside=None), chosen[0]])
        raise InputError(f"the tacho must be sampled with the signal, but they are {sampled}")
    if named:
        return [named]
    return [
        one
        for one in everything
        if one.aside == TACHOMETER
        and one not in chosen
        and chosen[0].scope.startswith(one.scope)
        and _same_sampling([*chosen, one])
    ]


def _evident(everything: list[Series]) -> list[Series]:
    candidates = [one for one in everything if one.aside is None]
    if not candidates:
        hint = "; name a channel to read it anyway" * any(one.numeric for one in everything)
        found = f", only {_listed(everything)}{hint}" if everything else ""
        raise InputError(f"holds no vibration signal{found}")
    if len({one.group for one in candidates}) > 1 or not _same_sampling(candidates):
        if cause := next((one.split for one in candidates if one.split), None):
            raise InputError(f"{cause}; choose with channel among {_listed(candidates)}")
        raise InputError(
            f"holds several signals that may not be one recording: {_listed(candidates)}; "
            "choose with channel, joining several by +"
        )
    return candidates


def _left_out(everything: list[Series]) -> list[str]:
    left = [one for one in everything if one.numeric and one.aside not in (None, TIME, TOO_SHORT)]
    return [f"left out: {_listed(left)}"] if left else []


def _same_sampling(series: list[Series]) -> bool:
    rates = [one.clock.rate for one in series if one.clock.rate] or [1.0]
    return len({one.length for one in series}) == 1 and max(rates) / min(rates) < 1 + RATE_TOLERANCE


def _listed(series: list[Series]) -> str:
    def entry(one: Series) -> str:
        rate = f" at {one.clock.rate:g} Hz" if one.clock.rate else ""
        return f"{one.name!r} ({one.aside or f'{one.length:,} samples{rate}'})"

    more = f" and {len(series) - _MOST_LISTED:,} more" if len(series) > _MOST_LISTED else ""
    return ", ".join(map(entry, series[:_MOST_LISTED])) + more
