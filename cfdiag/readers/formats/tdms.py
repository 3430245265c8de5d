"""Reads National Instruments TDMS through npTDMS. Values are scaled as the file says."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile

from cfdiag.readers import limits
from cfdiag.readers.contents import Clock, Contents, Series, loader_of, unusable_series
from cfdiag.readers.formats.tdms_segments import Timing, timing_by_channel
from cfdiag.readers.roles import SPECTRUM, TIME
from cfdiag.readers.spelling import FREQUENCIES, SECONDS, plain
from cfdiag.readers.steps import RATE_TOLERANCE

# One pass over a file is faster than one a channel. Past this size, saving memory matters more.
_READ_WHOLE_BELOW = 2**28
_START_TIME_ERROR_SECONDS = 2e-6  # Writers round a start time to a microsecond.


def scan(path: Path, stack: ExitStack) -> Contents:
    # Given a file rather than a path, npTDMS does not trust an index that lies beside it.
    raw = stack.enter_context(path.open("rb"))
    file = TdmsFile.open(raw)
    channels = [channel for group in file.groups() for channel in group.channels()]
    uses = Counter(channel.name for channel in channels)
    all_series = [_series(channel, is_unique=uses[channel.name] == 1) for channel in channels]
    if path.stat().st_size < _READ_WHOLE_BELOW:
        pairs = zip(channels, all_series, strict=True)
        _read_together(
            file, [(channel, series) for channel, series in pairs if series.excluded_as is None]
        )
    if timing := timing_by_channel(raw):
        pairs = zip(channels, all_series, strict=True)
        all_series = [
            part
            for channel, series in pairs
            for part in _split_at_rate_changes(series, channel, timing)
        ]
    is_cut = file.file_status.incomplete_final_segment
    return Contents(all_series, ["the file's last segment is cut short"] if is_cut else [])


def _read_together(file: Any, pairs: list[tuple[Any, Series]]) -> None:
    """Read channels that are alike straight into the columns of one matrix."""
    alike: dict[tuple, list[tuple[Any, Series]]] = {}
    for channel, series in pairs:
        alike.setdefault((series.group, series.length, channel.dtype), []).append((channel, series))
    targets = []
    for (_, length, dtype), members in alike.items():
        limits.check_samples(length)
        load = loader_of(np.zeros((len(members), length), dtype).T)
        for at, (channel, series) in enumerate(members):
            series.load, series.column = load, at
            targets.append((channel.group_name, channel.name, series.values))
    for chunk in file.data_chunks():
        for group, name, values in targets:
            if len(part := chunk[group][name]):
                values[part.offset : part.offset + len(part)] = part[:]


def _split_at_rate_changes(
    series: Series, channel: Any, timing: dict[str, list[tuple[int, Timing]]]
) -> list[Series]:
    """Give a channel gaps where its start time jumps, and split it where its step changes."""
    if not series.numeric or series.excluded_as:
        return [series]
    seconds = SECONDS.get(plain(channel.properties.get("wf_xunit_string", "")), 1.0)
    steps, gaps = _steps_and_gaps(timing.get(channel.path, []), seconds)
    starts = [at for at in steps if at < series.length]
    if len(starts) < 2:
        clock = Clock.of_step(steps[0]) if steps else series.clock
        series.clock = replace(clock, gaps=tuple(at for at in gaps if at < series.length))
        return [series]
    rates = " to ".join(f"{1 / steps[at]:g} Hz" for at in starts[:2])
    reason = f"the sampling rate of {series.name!r} changes from {rates} after sample {starts[1]:,}"
    return [
        replace(
            series,
            name=f"{series.name}.{number}",
            length=stop - start,
            load=partial(_cut, series, start, stop),
            column=None,
            group=f"{series.group}{start}",
            clock=replace(
                Clock.of_step(steps[start]),
                gaps=tuple(at - start for at in gaps if start < at < stop),
            ),
            has_format_clock=True,
            split_reason=reason,
        )
        for number, (start, stop) in enumerate(pairwise([*starts, series.length]), 1)
    ]


def _cut(whole: Series, start: int, stop: int) -> np.ndarray:
    return whole.values[start:stop]


def _steps_and_gaps(
    written: list[tuple[int, Timing]], seconds: float
) -> tuple[dict[int, float], list[int]]:
    """Return the step in seconds from each sample where it changes, and the gaps."""
    by_sample: dict[int, Timing] = {}
    # Timing that is written again before any sample overrules the earlier timing.
    for at, timing in written:
        by_sample.setdefault(at, {}).update(timing)
    steps: dict[int, float] = {}
    gaps, current = [], dict[str, Any]()
    step, last_start, last_at = 0.0, None, 0
    for at, timing in by_sample.items():
        current |= timing
        start = current.get("wf_start_time", 0) + current.get("wf_start_offset", 0) * seconds
        # A repeated start time says nothing new.
        if start != last_start and timing.keys() - {"wf_increment"}:
            jump = 0 if last_start is None else start - last_start - (at - last_at) * step
            if abs(jump) > step / 2 + _START_TIME_ERROR_SECONDS:
                gaps.append(at)
            last_start, last_at = start, at
        stated = current.get("wf_increment", 1)
        if 0 < stated != 1 and abs(stated * seconds - step) > RATE_TOLERANCE * step:
            step = steps[at if steps else 0] = stated * seconds
    return steps, gaps


def _series(channel: Any, is_unique: bool) -> Series:
    scope, properties = f"{channel.group_name}/", channel.properties
    name = channel.name if is_unique else scope + channel.name
    if not len(channel) or channel.dtype.kind not in "iufM":
        return unusable_series(
            name, len(channel), "not numbers" if len(channel) else "empty", scope
        )

    def load() -> np.ndarray:
        limits.check_samples(len(channel))
        values = channel[:]
        return (values - values[0]) / np.timedelta64(1, "s") if is_time else values

    is_time = channel.dtype.kind == "M"
    series = Series(name, len(channel), load, group=scope, scope=scope)
    series.unit = properties.get("unit_string") or properties.get("NI_UnitDescription") or None
    step, axis_unit = properties.get("wf_increment"), plain(properties.get("wf_xunit_string", ""))
    if is_time:
        series.excluded_as, series.unit = TIME, "s"
    elif axis_unit in FREQUENCIES or plain(properties.get("wf_xname", "")) == "frequency":
        series.excluded_as = SPECTRUM
    elif step and step != 1:  # LabVIEW writes a step of 1 where it has none.
        series.clock, series.has_format_clock = (
            Clock.of_step(step * SECONDS.get(axis_unit, 1.0)),
            True,
        )
    return series
