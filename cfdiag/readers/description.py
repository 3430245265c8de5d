"""Describes what a file holds, for a person to look at before choosing a channel."""

from dataclasses import dataclass
from typing import Unpack

from cfdiag.errors import InputError
from cfdiag.readers.choice import Channel, choose
from cfdiag.readers.contents import Series
from cfdiag.readers.formats import opened
from cfdiag.readers.options import Given, Options
from cfdiag.readers.source import FilePath, as_rate, recording_of
from cfdiag.readers.spelling import legible
from cfdiag.recording import Recording
from cfdiag.units import plain_unit


@dataclass(frozen=True)
class FoundSignal:
    """Describes one column or variable. `channel` takes `name`; `aside` says why it is left out."""

    name: str
    samples: int
    rate: float | None
    unit: str | None
    aside: str | None
    chosen: bool

    @property
    def duration(self) -> float | None:
        return self.samples / self.rate if self.rate else None


@dataclass(frozen=True)
class Description:
    """Holds everything that was found in a file.

    Attributes:
        recording: what `read` gives with the same arguments, or None.
        problem: why there is no recording: the rate is unknown, or a choice is needed.
    """

    path: str
    format: str
    signals: tuple[FoundSignal, ...]
    notes: tuple[str, ...]
    recording: Recording | None
    problem: str | None


def describe(
    path: FilePath,
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    **options: Unpack[Options],
) -> Description:
    """Show what `read` finds in a file. Only a file that cannot be parsed at all is an error."""
    with opened(path) as (kind, contents):
        given_rate, given = as_rate(rate), Given.of(options)
        chosen: list[Series] = []
        recording, problem = None, None
        try:
            chosen = choose(contents, channel, given.facts.get("tacho"))
            recording = recording_of(path, contents, chosen, given_rate, given)
        except InputError as error:
            problem = str(error)
    unit = recording.unit if recording and plain_unit(recording.unit) else None
    signals = tuple(
        FoundSignal(
            series.name,
            series.length,
            series.clock.rate or (given_rate if series.numeric else None),
            (series in chosen and unit) or series.unit,
            None if series in chosen else series.excluded_as,
            series in chosen,
        )
        for series in contents.series
    )
    notes = recording.notes if recording else tuple(contents.notes)
    return Description(legible(str(path)), kind, signals, notes, recording, problem)
