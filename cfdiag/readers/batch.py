"""Many recordings at once: from a manifest, a folder, or any mix of those and signal files."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cfdiag.bearing import Bearing
from cfdiag.errors import FileError, InputError
from cfdiag.readers.choice import Channel
from cfdiag.readers.formats import blaming
from cfdiag.readers.listing import is_manifest, read_listing
from cfdiag.readers.manifest import Entry, Manifest
from cfdiag.readers.paths import manifest_in, signal_files
from cfdiag.readers.rows import entries_of
from cfdiag.readers.source import FilePath, FileSource, as_rate
from cfdiag.readers.spelling import legible


def read_manifest(
    path: FilePath,
    *,
    rate: float | str | None = None,
    rpm: float | None = None,
    channel: Channel = None,
) -> Manifest:
    """The recordings listed in a CSV or xlsx table, or held in a folder.

    A folder has one subfolder a condition, unless it holds a `manifest.csv` or `manifest.xlsx`.
    `rate`, `rpm` and `channel` fill in what rows lack. No signal file is opened until its
    recording is asked for.
    """
    with blaming(path):
        place = Path(path)
        table = manifest_in(place) if place.is_dir() else place
        entries = _listed(table) if table else _held(place, named_from=place)
        if not entries:
            raise InputError("holds no signal files, and no manifest.csv")
    return _filled(entries, rate=as_rate(rate), rpm=rpm, channel=channel)


def gather(
    paths: FilePath | Iterable[FilePath],
    *,
    rate: float | str | None = None,
    rpm: float | None = None,
    channel: Channel = None,
    bearing: Bearing | None = None,
    teeth: Iterable[int] = (),
    machine: str | None = None,
) -> Manifest:
    """The recordings in any mix of signal files, folders and manifests, in the order given.

    The options fill in what manifests' rows lack. A signal file that is missing or unreadable
    fails only when its recording is read, so that a batch can go on.
    """
    entries: list[Entry] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        with blaming(path):
            entries += _found_at(Path(path))
    known = {"bearing": bearing, "teeth": tuple(teeth), "machine": machine}
    return _filled(entries, rate=as_rate(rate), rpm=rpm, channel=channel, **known)


def _found_at(path: Path) -> list[Entry]:
    if not os.path.isdir(path):  # noqa: PTH112  # Path.is_dir raises where access is denied
        return (
            _listed(path) if is_manifest_file(path) else [Entry(FileSource(str(path), str(path)))]
        )
    table = manifest_in(path)
    entries = _listed(table) if table else []
    listed = {os.path.normpath(entry.source.path) for entry in entries}
    held = _held(path, labelled=table is None)
    entries += [entry for entry in held if os.path.normpath(entry.source.path) not in listed]
    if not entries:
        raise InputError("holds no signal files")
    return entries


def is_manifest_file(path: Path) -> bool:
    try:
        with blaming(path):
            return is_manifest(path)
    except FileError:  # the same error comes again when it is read as a signal
        return False


def _listed(path: Path) -> list[Entry]:
    with blaming(path):
        return entries_of(path, read_listing(path))


def _held(folder: Path, named_from: Path | None = None, labelled: bool = True) -> list[Entry]:
    """A folder's signal files, each labelled by the subfolder that it is in."""
    entries = []
    for path in signal_files(folder):
        parts = path.relative_to(folder).parts
        name = path.relative_to(named_from).as_posix() if named_from else str(path)
        label = legible(parts[0]) if labelled and len(parts) > 1 else None
        entries.append(Entry(FileSource(str(path), name), {"label": label}))
    return entries


def _filled(entries: list[Entry], **options: Any) -> Manifest:
    given = {key: value for key, value in options.items() if not _is_lacking(value)}

    def filled(entry: Entry) -> Entry:
        lacked = {key: given[key] for key in given if _is_lacking(getattr(entry.source, key))}
        shown = {key: value for key, value in lacked.items() if key != "bearing"}
        return Entry(replace(entry.source, **lacked), entry.cells | shown) if lacked else entry

    return Manifest(map(filled, entries))


def _is_lacking(value: Any) -> bool:
    return value is None or (isinstance(value, tuple) and not value)
