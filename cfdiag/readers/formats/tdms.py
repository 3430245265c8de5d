"""National Instruments TDMS, through npTDMS. Values are scaled as the file says."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile

from cfdiag.readers import limits
from cfdiag.readers.contents import Clock, Contents, Series, held, unusable
from cfdiag.readers.roles import TIME
from cfdiag.readers.spelling import SECONDS, plain

# One pass over a file is faster than one a channel. Past this size, saving memory matters more.
_READ_WHOLE_BELOW = 2**28


def scan(path: Path, stack: ExitStack) -> Contents:
    # Given a file rather than a path, npTDMS does not trust an index that lies beside it.
    file = TdmsFile.open(stack.enter_context(path.open("rb")))
    channels = [channel for group in file.groups() for channel in group.channels()]
    uses = Counter(channel.name for channel in channels)
    series = [_series(channel, is_unique=uses[channel.name] == 1) for channel in channels]
    if path.stat().st_size < _READ_WHOLE_BELOW:
        pairs = zip(channels, series, strict=True)
        _read_together(file, [(channel, one) for channel, one in pairs if one.aside is None])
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
    elif axis_unit in ("hz", "khz") or plain(properties.get("wf_xname", "")) == "frequency":
        one.aside = "a spectrum"
    elif step and step != 1:  # LabVIEW writes a step of 1 where it has none
        one.clock, one.timed = Clock.of_step(step * SECONDS.get(axis_unit, 1.0)), True
    return one
