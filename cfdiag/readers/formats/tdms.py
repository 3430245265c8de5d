"""National Instruments TDMS, through npTDMS. Values are scaled as the file says."""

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
from cfdiag.readers.contents import Clock, Contents, Series, held, unusable
from cfdiag.readers.formats.tdms_segments import Stated, timing_by_channel
from cfdiag.readers.roles import SPECTRUM, TIME
from cfdiag.readers.spelling import FREQUENCIES, SECONDS, plain
from cfdiag.readers.steps import RATE_TOLERANCE

# One pass over a file is faster than one a channel. Past this size, saving memory matters more.
_READ_WHOLE_BELOW = 2**28
_STAMP_SECONDS = 2e-6  # writers round a start time to a microsecond


def scan(path: Path, stack: ExitStack) -> Contents:
    # Given a file rather than a path, npTDMS does not trust an index that lies beside it.
    raw = stack.enter_context(path.open("rb"))
    file = TdmsFile.open(raw)
    channels = [channel for group in file.groups() for channel in group.channels()]
    uses = Counter(channel.name for channel in channels)
    series = [_series(channel, is_unique=uses[channel.name] == 1) for channel in channels]
    if path.stat().st_size < _READ_WHOLE_BELOW:
        pairs = zip(channels, series, strict=True)
        _read_together(file, [(channel, one) for channel, one in pairs if one.aside is None])
    if timing := timing_by_channel(raw):
        pairs = zip(channels, series, strict=True)
        series = [part for channel, one in pairs for part in _parts(one, channel, timing)]
    is_cut = file.file_status.incomplete_final_segment
    return Contents(series, ["the file's last segment is cut short"] if is_cut else [])


def _read_together(file: Any, pairs: list[tuple[Any, Series]]) -> None:
    """Read channels that are alike straight into the columns of one matrix."""
    alike: dict[tuple, list[tuple[Any, Series]]] = {}
    for channel, one in pairs:
        alike.setdefault((one.group, one.length, channel.dtype), []).append((channel, one))
    targets = []
    for (_, length, dtype), members in alike.items():
        limits.check_samples(length)
        load = held(np.zeros((len(members), length), dtype).T)
        for at, (channel, one) in enumerate(members):
            one.load, one.column = load, at
            targets.append((channel.group_name, channel.name, one.values))
    for chunk in file.data_chunks():
        for group, name, values in targets:
            if len(part := chunk[group][name]):
                values[part.offset : part.offset + len(part)] = part[:]


def _parts(one: Series, channel: Any, timing: dict[str, list[tuple[int, Stated]]]) -> list[Series]:
    """A channel with gaps where its start time jumps, and in parts where its step changes."""
    if not one.numeric or one.aside:
        return [one]
    seconds = SECONDS.get(plain(channel.properties.get("wf_xunit_string", "")), 1.0)
    steps, gaps = _steps_and_gaps(timing.get(channel.path, []), seconds)
    starts = [at for at in steps if at < one.length]
    if len(starts) < 2:
        clock = Clock.of_step(steps[0]) if steps else one.clock
        one.clock = replace(clock, gaps=tuple(at for at in gaps if at < one.length))
        return [one]
    rates = " to ".join(f"{1 / steps[at]:g} Hz" for at in starts[:2])
    split = f"the sampling rate of {one.name!r} changes from {rates} after sample {starts[1]:,}"
    return [
        replace(
            one,
            name=f"{one.name}.{number}",
            length=stop - start,
            load=partial(_cut, one, start, stop),
            column=None,
            group=f"{one.group}{start}",
            clock=replace(
                Clock.of_step(steps[start]),
                gaps=tuple(at - start for at in gaps if start < at < stop),
            ),
            timed=True,
            split=split,
        )
        for number, (start, stop) in enumerate(pairwise([*starts, one.length]), 1)
    ]


def _cut(whole: Series, start: int, stop: int) -> np.ndarray:
    return whole.values[start:stop]


def _steps_and_gaps(
    written: list[tuple[int, Stated]], seconds: float
) -> tuple[dict[int, float], list[int]]:
    """The step in seconds from each sample at which it changes, and the samples after a jump."""
    by_sample: dict[int, Stated] = {}
    for at, timing in written:  # what is written again before any sample follows is overruled
        by_sample.setdefault(at, {}).update(timing)
    steps: dict[int, float] = {}
    gaps, now = [], dict[str, Any]()
    step, last_start, last_at = 0.0, None, 0
    for at, timing in by_sample.items():
        now |= timing
        start = now.get("wf_start_time", 0) + now.get("wf_start_offset", 0) * seconds
        if start != last_start and timing.keys() - {"wf_increment"}:  # a repeat says nothing
            slip = 0 if last_start is None else start - last_start - (at - last_at) * step
            if abs(slip) > step / 2 + _STAMP_SECONDS:
                gaps.append(at)
            last_start, last_at = start, at
        stated = now.get("wf_increment", 1)
        if 0 < stated != 1 and abs(stated * seconds - step) > RATE_TOLERANCE * step:
            step = steps[at if steps else 0] = stated * seconds
    return steps, gaps


def _series(channel: Any, is_unique: bool) -> Series:
    scope, properties = f"{channel.group_name}/", channel.properties
    name = channel.name if is_unique else scope + channel.name
    if not len(channel) or channel.dtype.kind not in "iufM":
        return unusable(name, len(channel), "not numbers" if len(channel) else "empty", scope)

    def load() -> np.ndarray:
        limits.check_samples(len(channel))
        values = channel[:]
        return (values - values[0]) / np.timedelta64(1, "s") if is_time else values

    is_time = channel.dtype.kind == "M"
    one = Series(name, len(channel), load, group=scope, scope=scope)
    one.unit = properties.get("unit_string") or properties.get("NI_UnitDescription") or None
    step, axis_unit = properties.get("wf_increment"), plain(properties.get("wf_xunit_string", ""))
    if is_time:
        one.aside, one.unit = TIME, "s"
    elif axis_unit in FREQUENCIES or plain(properties.get("wf_xname", "")) == "frequency":
        one.aside = SPECTRUM
    elif step and step != 1:  # LabVIEW writes a step of 1 where it has none
        one.clock, one.timed = Clock.of_step(step * SECONDS.get(axis_unit, 1.0)), True
    return one
