"""Holds a list of recordings that are read on demand, with what is known about each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cfdiag.labels import unify_labels
from cfdiag.readers.source import FileSource
from cfdiag.recording import LazyRecordings

if TYPE_CHECKING:
    import pandas as pd

_PLACE = "machine", "point"


@dataclass(frozen=True)
class Entry:
    """Pairs a recording's source with its cells in the manifest's table."""

    source: FileSource
    cells: dict[str, Any] = field(default_factory=dict)


class Manifest:
    """Lists recordings, with their labels and facts.

    Attributes:
        recordings: each is read when it is indexed. No two have the same name.
        labels: a condition for each recording, or None where it is unlabelled.
        severity: a number or None for each recording. Without such a column, this is None.
        table: a row for each recording, with the known columns parsed and any others kept.
    """

    def __init__(self, entries: Iterable[Entry]) -> None:
        entries = list(entries)
        self._rows = [{"file": entry.source.name, **entry.cells} for entry in entries]
        for column in ("label", *_PLACE):
            spellings = unify_labels(row.get(column) for row in self._rows)
            for row, spelling in zip(self._rows, spellings, strict=True):
                if column in row:
                    row[column] = spelling
        sources = [entry.source for entry in entries]
        self.recordings = LazyRecordings(
            _renamed(source, name=name, **{key: row[key] for key in _PLACE if key in row})
            for source, name, row in zip(sources, _unique_names(sources), self._rows, strict=True)
        )
        self.labels: list[str | None] = [row.get("label") for row in self._rows]
        self.severity: list[float | None] | None = None
        if any("severity" in row for row in self._rows):
            self.severity = [row.get("severity") for row in self._rows]

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        conditions = len(set(self.labels) - {None})
        return f"Manifest({len(self)} recordings, {conditions} conditions)"


def _renamed(source: FileSource, **names: Any) -> FileSource:
    return source if names.items() <= vars(source).items() else replace(source, **names)


def _unique_names(sources: list[FileSource]) -> list[str]:
    """Return each source's name, with its channel or a count added where names repeat."""
    channels: dict[str, set[str]] = {}
    for source in sources:
        channels.setdefault(source.name, set()).add(str(source.channel))
    names, seen = [], Counter[str]()
    for source in sources:
        needs_channel = source.channel and len(channels[source.name]) > 1
        name = f"{source.name} [{source.channel}]" if needs_channel else source.name
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names
