"""What a file holds, for a person to look at before choosing."""

from dataclasses import dataclass

from cfdiag.errors import InputError
from cfdiag.readers.choice import Channel, choose
from cfdiag.readers.contents import Series
from cfdiag.readers.formats import opened
from cfdiag.readers.source import FilePath, as_rate, recording_of
from cfdiag.readers.spelling import legible
from cfdiag.recording import Recording


@dataclass(frozen=True)
class FoundSignal:
    """One column or variable. `name` is what `channel` takes; `aside` is why it is left out."""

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
    """Everything found in a file.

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
    rpm: float | None = None,
) -> Description:
    """What `read` finds in a file. Only a file that cannot be parsed at all is an error."""
    with opened(path) as (kind, contents):
        given = as_rate(rate)
        chosen: list[Series] = []
        recording, problem = None, None
        try:
            chosen = choose(contents, channel)
            recording = recording_of(path, contents, chosen, rate=given, rpm=rpm)
        except InputError as error:
            problem = str(error)
    signals = tuple(
        FoundSignal(
            one.name,
            one.length,
            one.clock.rate or (given if one.numeric else None),
            one.unit,
            None if one in chosen else one.aside,
            one in chosen,
        )
        for one in contents.series
    )
    notes = recording.notes if recording else tuple(contents.notes)
    return Description(legible(str(path)), kind, signals, notes, recording, problem)
