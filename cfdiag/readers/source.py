"""Reading one file as a recording, now or later."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.errors import Error, InputError, positive
from cfdiag.readers.choice import Channel, choose, settle_rate, stacked
from cfdiag.readers.contents import Contents, Series
from cfdiag.readers.formats import opened
from cfdiag.readers.spelling import HERTZ, legible, quantity
from cfdiag.recording import Recording

FilePath = str | os.PathLike[str]


def read(
    path: FilePath,
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    rpm: float | None = None,
    bearing: Bearing | None = None,
    teeth: Iterable[int] = (),
    machine: str | None = None,
    name: str | None = None,
    time: datetime | None = None,
) -> Recording:
    """The recording in a MAT, WAV, FLAC, NumPy, Parquet, UFF, TDMS, LVM, Excel or text file.

    Args:
        rate: in Hz. Needed if the file states none; an error if it is 0.1% off the file's.
        channel: a name or a position from 1; several as a list, or joined by `+`. Needed if
            the file holds signals that are not plainly the channels of one recording.
        name: what results call the recording; by default, the file's name.

    The other arguments are those of `Recording`. Every failure is a `cfdiag.Error` that names
    the file and the cause.
    """
    with opened(path) as (_, contents):
        chosen = choose(contents, channel)
        known = {"bearing": bearing, "teeth": teeth, "machine": machine, "time": time}
        return recording_of(path, contents, chosen, as_rate(rate), rpm, name, **known)


def recording_of(
    path: FilePath,
    contents: Contents,
    chosen: list[Series],
    rate: float | None,
    rpm: float | None,
    name: str | None = None,
    **known: Any,
) -> Recording:
    rate = settle_rate(chosen, rate)
    gaps = tuple(sorted({at for one in chosen for at in one.clock.gaps}))
    doubts = {one.clock.doubt for one in chosen if one.clock.is_suspect and one.clock.doubt}
    units = [one.unit or "?" for one in chosen]
    signal = stacked(chosen)
    return Recording(
        signal,
        rate,
        rpm=chosen[0].rpm if rpm is None else rpm,
        name=name or legible(Path(path).name),
        channels=tuple(one.name for one in chosen) if all(one.named for one in chosen) else None,
        unit=chosen[0].unit if len(set(units)) == 1 else ", ".join(units),
        gaps=gaps,
        notes=(*contents.notes, *sorted(doubts), *_gap_note(gaps), *_copy_notes(chosen, signal)),
        **known,
    )


@dataclass(frozen=True)
class FileSource:
    """The arguments of `read`, kept for later or for another process.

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

    def __post_init__(self) -> None:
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
    """A rate that a caller gave, in Hz."""
    if not isinstance(rate, str):
        return None if rate is None else positive("rate", rate)
    try:
        hertz = quantity(rate, HERTZ)
    except InputError as error:
        raise InputError(f"rate is {rate!r}: {error}") from None
    return positive("rate", hertz)


def _gap_note(gaps: tuple[int, ...]) -> list[str]:
    if not gaps:
        return []
    if len(gaps) == 1:
        return [f"a gap in time after sample {gaps[0]:,}"]
    return [f"{len(gaps):,} gaps in time, as from lost samples, the first after sample {gaps[0]:,}"]


def _copy_notes(chosen: list[Series], signal: np.ndarray) -> list[str]:
    """A copied channel looks like a second sensor that agrees with the first."""
    notes, alike = [], dict[bytes, list[int]]()
    probe = signal[:: len(signal) // 16 + 1]  # which tells nearly all channels apart
    for at, one in enumerate(chosen if len(chosen) > 1 and len(signal) else ()):
        earlier = alike.setdefault(probe[:, at].tobytes(), [])
        same = (k for k in earlier if np.array_equal(signal[:, k], signal[:, at], equal_nan=True))
        if (first := next(same, None)) is None:
            earlier.append(at)
        else:
            notes.append(f"channel {one.name!r} is a copy of {chosen[first].name!r}")
    return notes
