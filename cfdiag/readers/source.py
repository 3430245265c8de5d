"""Reads one file as a recording, at once or on demand."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Unpack

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.errors import Error, positive
from cfdiag.facts import PlainFacts
from cfdiag.readers.channel_units import in_one_unit
from cfdiag.readers.choice import Channel, choose, settle_rate, stacked
from cfdiag.readers.contents import Contents, Series
from cfdiag.readers.facts import parsed
from cfdiag.readers.formats import opened
from cfdiag.readers.options import Given, Options
from cfdiag.readers.spelling import legible
from cfdiag.recording import Recording
from cfdiag.register import Facts, Register
from cfdiag.units import Sensitivity, unit_named

FilePath = str | os.PathLike[str]


def read(
    path: FilePath,
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    name: str | None = None,
    time: datetime | None = None,
    **options: Unpack[Options],
) -> Recording:
    """Read the recording in a MAT, WAV, FLAC, NumPy, Parquet, UFF, TDMS, LVM, Excel or text file.

    Args:
        rate: in Hz. Needed if the file states none; an error if it is 0.1% off the file's.
        channel: a name or a position from 1; several as a list, or joined by `+`. Needed if
            the file holds signals that are not plainly the channels of one recording. A name may
            be that of a cell's element or a matrix's column (`runs.2.acc`, `data.3`), or of a whole
            sheet, group or matrix. A TDMS channel whose step changes is `acc.1`, `acc.2` and so on.
        name: what results call the recording; by default, the file's name.
        tacho: the tachometer's channel, if it is not recognised by its name or its pulses.
        unit: that of a signal whose file states none; an error if the file states another.
        sensitivity: with one in mV or V and no unit, the samples are volts.
        bearing: a `Bearing` or a designation; several as a list, or joined by `+`.
        machines: a register, or its table, which fills in the facts of `machine` and `point`.
        catalogue: a table of further bearings, in which designations are looked up first.

    The other arguments are those of `Recording`, and may be text such as `kw="75 hp"`. Every
    failure is a `cfdiag.Error` that names the file and the cause.
    """
    with opened(path) as (_, contents):
        given = Given.of(options)
        chosen = choose(contents, channel, given.facts.get("tacho"))
        return recording_of(path, contents, chosen, as_rate(rate), given, name, time)


def recording_of(
    path: FilePath,
    contents: Contents,
    chosen: list[Series],
    rate: float | None,
    given: Given,
    name: str | None = None,
    time: datetime | None = None,
) -> Recording:
    rate = settle_rate(chosen, rate)
    gaps = tuple(sorted({at for series in chosen for at in series.clock.gaps}))
    clock_warnings = {
        series.clock.problem
        for series in chosen
        if series.clock.always_warn and series.clock.problem
    }
    signal = stacked(chosen)
    notes = [
        *contents.notes,
        *sorted(clock_warnings),
        *_gap_note(gaps),
        *_copy_notes(chosen, signal),
    ]
    facts: Facts = {"rpm": chosen[0].rpm or contents.rpm} | given.facts
    place = None
    if given.register is not None:
        where = facts.get("machine"), facts.get("point")
        added = given.register.agreed(facts)
        place = given.register.place(*where, "unit") if "unit" in added else None
        facts |= added
        notes += [] if given.register.only(*where) else [_unregistered_note(*where)]
    signal, facts["unit"], unit_notes = in_one_unit(chosen, signal, facts.get("unit"), place)
    if facts.get("sensitivity") and unit_named(facts["unit"]) and not chosen[0].unit:
        notes.append(f"its unit is given as {facts['unit']}, so the sensitivity is not applied")
    facts["tacho"] = contents.tacho
    return Recording(
        signal,
        rate,
        name=name or legible(Path(path).name),
        channels=tuple(series.name for series in chosen)
        if all(series.has_name for series in chosen)
        else None,
        bits=contents.bits,
        time=time or chosen[0].time,
        gaps=gaps,
        notes=(*notes, *unit_notes),
        **facts,
    )


@dataclass(frozen=True)
class FileSource(PlainFacts):
    """Keeps the arguments of `read`, for later or for another process.

    `origin` is the manifest and row that errors name.
    """

    path: str
    name: str
    rate: float | None = None
    channel: Channel = None
    rpm: float | None = None
    bearing: Bearing | None = None
    teeth: tuple[int, ...] = ()
    machine: str | None = None
    time: datetime | None = None
    origin: str | None = None
    tacho: str | int | None = None
    other_bearings: tuple[Bearing, ...] = ()
    unit: str | None = None
    sensitivity: Sensitivity | None = None
    point: str | None = None
    machines: Register | None = None

    def __post_init__(self) -> None:
        # os.path is faster than pathlib, which matters for a folder of many files.
        if not (isinstance(self.path, str) and os.path.isabs(self.path)):  # noqa: PTH117
            object.__setattr__(self, "path", str(Path(self.path).absolute()))
        object.__setattr__(self, "name", legible(self.name))

    def read(self) -> Recording:
        try:
            return read(**{key: value for key, value in vars(self).items() if key != "origin"})
        except Error as error:
            if self.origin is None:
                raise
            raise type(error)(f"{legible(self.origin)}: {error}") from error


def as_rate(rate: float | str | None) -> float | None:
    """Convert a rate that a caller gave to Hz."""
    if isinstance(rate, str):
        return float(parsed("rate", rate))
    return None if rate is None else positive("rate", rate)


def _unregistered_note(machine: str | None, point: str | None) -> str:
    if machine is None:
        return "it names no machine, so the register is not used"
    return f"the register has no row for {machine}" + (f", {point}" if point else " as a whole")


def _gap_note(gaps: tuple[int, ...]) -> list[str]:
    if not gaps:
        return []
    if len(gaps) == 1:
        return [f"a gap in time after sample {gaps[0]:,}"]
    return [f"{len(gaps):,} gaps in time, as from lost samples, the first after sample {gaps[0]:,}"]


def _copy_notes(chosen: list[Series], signal: np.ndarray) -> list[str]:
    """Note each copied channel, which would look like a second sensor that agrees."""
    notes, by_probe = [], dict[bytes, list[int]]()
    probe = signal[:: len(signal) // 16 + 1]  # A few samples tell nearly all channels apart.
    for at, series in enumerate(chosen if len(chosen) > 1 and len(signal) else ()):
        earlier = by_probe.setdefault(probe[:, at].tobytes(), [])
        same = (k for k in earlier if np.array_equal(signal[:, k], signal[:, at], equal_nan=True))
        if (first := next(same, None)) is None:
            earlier.append(at)
        else:
            notes.append(f"channel {series.name!r} is a copy of {chosen[first].name!r}")
    return notes
