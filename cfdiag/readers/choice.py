"""Chooses the series of a file that make up the recording, and settles their sampling rate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.clock import alternative_at, matches_rate
from cfdiag.readers.contents import Contents, Series, not_excluded
from cfdiag.readers.roles import (
    TACHOMETER,
    TIME,
    TOO_SHORT,
    exclude_process_values,
    exclude_pulse_trains,
    is_ramp,
)
from cfdiag.readers.spelling import plain, split_unit
from cfdiag.readers.steps import RATE_TOLERANCE
from cfdiag.readers.tacho import take_tacho
from cfdiag.readers.trends import refuse_trend
from cfdiag.recording import MAX_CHANNELS

Channel = str | int | Sequence[str | int] | None
_MAX_LISTED = 40
_MAX_RATE_ERROR = 0.005  # The user must give a rate that the file fixes less well than this.


def choose(contents: Contents, channel: Channel, tacho: str | int | None = None) -> list[Series]:
    """Return the series that `channel` names or, without it, those of the file's only recording.

    Their tachometer is stored in `contents`. It is recognised if `tacho` does not name it.
    """
    all_series = contents.series
    named_tacho = None if tacho is None else _named_tacho(str(tacho), all_series)
    names = _requested_names(channel, all_series)
    chosen = [series for name in names for series in _find(name, all_series)]
    refuse_trend(all_series, chosen or not_excluded(all_series))
    chosen = chosen or _only_recording(all_series)
    _check_one_recording(chosen, channel)
    if not names:
        exclude_pulse_trains(chosen)
        exclude_process_values(not_excluded(chosen))
        chosen = not_excluded(chosen)
    candidates = _tachometers(all_series, chosen, named_tacho)
    used = take_tacho(contents, candidates, named_tacho is not None) if candidates else []
    if not names:
        unused = [series for series in all_series if series not in (*used, named_tacho)]
        contents.notes += _left_out_note(unused)
        if len(chosen) == 1 and is_ramp(chosen[0].values):
            contents.notes.append("the signal only rises, as a time or a counter does")
    return chosen


def _check_one_recording(chosen: list[Series], channel: Channel) -> None:
    if len(set(chosen)) < len(chosen):
        raise InputError(f"channel {channel!r} names one channel twice")
    if len(chosen) > max(MAX_CHANNELS, chosen[0].length):
        raise InputError(f"has {len(chosen)} columns and fewer rows; save one sample a row")
    if len(chosen) > MAX_CHANNELS:
        raise InputError(
            f"holds {len(chosen)} channels, over the limit of {MAX_CHANNELS}; "
            f"choose with channel among {_listed(chosen)}"
        )
    if (
        not _same_sampling(chosen)
        or len({series.group for series in chosen if series.split_reason}) > 1
    ):
        raise InputError(f"{_listed(chosen)} differ in length or rate; choose one with channel")
    limits.check_samples(chosen[0].length)


def stacked(chosen: list[Series]) -> np.ndarray:
    """Return the samples as (samples, channels), without a copy if the file holds just that."""
    first = chosen[0]
    if first.column is None:
        if len(chosen) == 1:
            return first.values[:, None]
    elif all(
        (series.load, series.column) == (first.load, at)
        for at, series in enumerate(chosen, first.column)
    ):
        matrix = first.load()
        if matrix.shape[1] <= 2 * len(chosen):  # A view keeps the whole matrix in memory.
            return matrix[:, first.column : first.column + len(chosen)]
    limits.check_bytes(first.length * len(chosen) * first.values.itemsize)
    return np.stack([series.values for series in chosen]).T


def settle_rate(chosen: list[Series], given: float | None) -> float:
    """Return the recording's rate. Where a given rate settles ambiguous times, set their gaps."""
    for series in chosen:
        series.clock = alternative_at(series.clock, given)
    clock = next((series.clock for series in chosen if series.clock.rate), chosen[0].clock)
    if given is not None:
        if clock.rate and not matches_rate(clock, given):
            raise InputError(
                f"states a sampling rate of {clock.rate:.8g} Hz, but {given:.8g} Hz was given; "
                "leave the rate out, or correct it"
            )
        if clock.alternatives and not (clock.rate or clock.always_warn):
            raise InputError(f"{given:.8g} Hz was given, but {clock.problem}; give one of those")
        return given
    if clock.rate and clock.rate_error <= _MAX_RATE_ERROR:
        return clock.rate
    cause = clock.problem or "the file does not state it"
    if clock.rate:
        cause = f"its times are too coarse to fix it near {clock.rate:g} Hz"
    raise InputError(f"the sampling rate is unknown: {cause}; give the rate in Hz")


def _requested_names(channel: Channel, all_series: list[Series]) -> list[str]:
    if channel is None:
        return []
    if not isinstance(channel, str):
        return [str(name) for name in (channel if isinstance(channel, Iterable) else [channel])]
    if any(
        plain(series.name) == plain(channel) for series in all_series
    ):  # A name may contain a plus.
        return [channel]
    return [name.strip() for name in channel.split("+") if name.strip()]


def _find(name: str, all_series: list[Series]) -> list[Series]:
    """Find series by exact name, then by loose name, by position, and by the group's name."""
    key, bare = plain(name), plain(split_unit(name)[0])
    found = (
        [series for series in all_series if series.name == name]
        or [series for series in all_series if plain(series.name) in (key, bare)]
        or [
            series
            for series in all_series
            if key in (plain(series.short_name), plain(series.full_name))
        ]
    )
    if len(found) > 1:
        raise InputError(f"channel {name!r} may be any of {_listed(found)}; give its whole name")
    if not found and key.isdecimal() and 1 <= int(key) <= len(all_series):
        found = [all_series[int(key) - 1]]
    if not found:  # A matrix, struct or sheet stands for its channels.
        inside = (f"{key}.", f"{key}/")
        found = [
            series
            for series in all_series
            if plain(series.full_name).startswith(inside) and not series.excluded_as
        ]
    parts = [
        series
        for series in all_series
        if series.split_reason and plain(series.name).startswith(f"{key}.")
    ]
    if not found and parts:
        raise InputError(f"{parts[0].split_reason}; choose with channel among {_listed(parts)}")
    if not found:
        raise InputError(f"has no channel {name!r}; it holds {_listed(all_series)}")
    if not found[0].numeric:
        raise InputError(f"channel {name!r} cannot be a signal: it is {found[0].excluded_as}")
    return found


def _named_tacho(name: str, all_series: list[Series]) -> Series:
    try:
        found = _find(name, all_series)
    except InputError as error:
        raise InputError(f"tacho is {name!r}: {error}") from None
    if len(found) > 1 or found[0].excluded_as == TIME:
        raise InputError(f"tacho is {name!r}, which is {_listed(found)}; name a channel of pulses")
    found[0].excluded_as = TACHOMETER
    return found[0]


def _tachometers(
    all_series: list[Series], chosen: list[Series], named: Series | None
) -> list[Series]:
    """Return the tachometer channels that were recorded along with the chosen series."""
    if named and named in chosen:
        raise InputError(f"{named.name!r} is given both as tacho and as channel; choose one")
    if named and not _same_sampling([*chosen, named]):
        sampled = _listed([replace(named, excluded_as=None), chosen[0]])
        raise InputError(f"the tacho must be sampled with the signal, but they are {sampled}")
    if named:
        return [named]
    return [
        series
        for series in all_series
        if series.excluded_as == TACHOMETER
        and series not in chosen
        and chosen[0].scope.startswith(series.scope)
        and _same_sampling([*chosen, series])
    ]


def _only_recording(all_series: list[Series]) -> list[Series]:
    """Return the file's vibration series, provided that they make up a single recording."""
    candidates = not_excluded(all_series)
    if not candidates:
        has_numbers = any(series.numeric for series in all_series)
        hint = "; name a channel to read it anyway" if has_numbers else ""
        found = f", only {_listed(all_series)}{hint}" if all_series else ""
        raise InputError(f"holds no vibration signal{found}")
    if len({series.group for series in candidates}) > 1 or not _same_sampling(candidates):
        if cause := next(
            (series.split_reason for series in candidates if series.split_reason), None
        ):
            raise InputError(f"{cause}; choose with channel among {_listed(candidates)}")
        raise InputError(
            f"holds several signals that may not be one recording: {_listed(candidates)}; "
            "choose with channel, joining several by +"
        )
    return candidates


def _left_out_note(all_series: list[Series]) -> list[str]:
    left = [
        series
        for series in all_series
        if series.numeric and series.excluded_as not in (None, TIME, TOO_SHORT)
    ]
    return [f"left out: {_listed(left)}"] if left else []


def _same_sampling(channels: list[Series]) -> bool:
    rates = [series.clock.rate for series in channels if series.clock.rate] or [1.0]
    return (
        len({series.length for series in channels}) == 1
        and max(rates) / min(rates) < 1 + RATE_TOLERANCE
    )


def _listed(channels: list[Series]) -> str:
    def entry(series: Series) -> str:
        rate = f" at {series.clock.rate:g} Hz" if series.clock.rate else ""
        return f"{series.name!r} ({series.excluded_as or f'{series.length:,} samples{rate}'})"

    more = f" and {len(channels) - _MAX_LISTED:,} more" if len(channels) > _MAX_LISTED else ""
    return ", ".join(map(entry, channels[:_MAX_LISTED])) + more
