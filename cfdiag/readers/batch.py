"""Many recordings at once: from a manifest, a folder, or any mix of those and signal files."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from cfdiag.errors import FileError, InputError, InputWarning
from cfdiag.readers.choice import Channel
from cfdiag.readers.facts import Catalogue
from cfdiag.readers.formats import blaming
from cfdiag.readers.listing import MANIFEST, is_manifest, listing_of
from cfdiag.readers.manifest import Entry, Manifest
from cfdiag.readers.options import Given, Options
from cfdiag.readers.paths import manifest_in, passed_over_in_words, signal_files
from cfdiag.readers.rows import entries_of
from cfdiag.readers.source import FilePath, FileSource, as_rate
from cfdiag.readers.spelling import legible
from cfdiag.register import lacking

_NOT_IN_TABLE = "bearing", "other_bearings", "train"


def read_manifest(
    path: FilePath,
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    **options: Unpack[Options],
) -> Manifest:
    """The recordings listed in a CSV or xlsx table, or held in a folder.

    A folder has one subfolder a condition, unless it holds a `manifest.csv` or `manifest.xlsx`.
    The options are those of `read`. They fill in what rows lack, and the register of `machines`
    what is lacking then. No signal file is opened until its recording is asked for.

    A cell that is merged down a sheet fills its rows. `NA` and `007` stay as typed. Times with a
    zone are converted to UTC.
    """
    given = Given.of(options)
    with blaming(path):
        place = Path(path)
        table = manifest_in(place) if place.is_dir() else place
        entries = _listed(table, given.catalogue) if table else _held(place, from_within=True)
        if not entries:
            raise InputError("holds no signal files, and no manifest.csv")
    return _filled(entries, given, rate=as_rate(rate), channel=channel)


def gather(
    paths: FilePath | Iterable[FilePath],
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    **options: Unpack[Options],
) -> Manifest:
    """The recordings in any mix of signal files, folders and manifests, in the order given.

    The options fill in what manifests' rows lack. A signal file that is missing or unreadable
    fails only when its recording is read, so that a batch can go on.
    """
    given = Given.of(options)
    entries: list[Entry] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        with blaming(path):
            entries += _found_at(Path(path), given.catalogue)
    return _filled(entries, given, rate=as_rate(rate), channel=channel)


def _found_at(path: Path, catalogue: Catalogue | None) -> list[Entry]:
    if not os.path.isdir(path):  # noqa: PTH112  # Path.is_dir raises where access is denied
        if is_manifest_file(path):
            return _listed(path, catalogue)
        return [Entry(FileSource(str(path), str(path)))]
    table = manifest_in(path)
    entries = _listed(table, catalogue) if table else []
    listed = {os.path.normpath(entry.source.path) for entry in entries}
    held = _held(path, labelled=table is None)
    entries += [
        one for one in held if not listed or os.path.normpath(one.source.path) not in listed
    ]
    if not entries:
        raise InputError("holds no signal files")
    return entries


def is_manifest_file(path: Path) -> bool:
    try:
        with blaming(path):
            return is_manifest(path)
    except FileError:  # the same error comes again when it is read as a signal
        return False


def _listed(path: Path, catalogue: Catalogue | None) -> list[Entry]:
    with listing_of(path, MANIFEST) as (_, listing):
        return entries_of(path, listing, catalogue)


def _held(folder: Path, from_within: bool = False, labelled: bool = True) -> list[Entry]:
    """A folder's signal files, each labelled by its subfolder, and perhaps named `from_within`."""
    entries, whole, passed_over = [], folder.absolute(), Counter[str]()
    for path in signal_files(folder, passed_over):
        parts = path.parts[len(folder.parts) :]
        name = "/".join(parts) if from_within else str(path)
        label = legible(parts[0]) if labelled and len(parts) > 1 else None
        entries.append(Entry(FileSource(os.path.join(whole, *parts), name), {"label": label}))  # noqa: PTH118
    if passed_over:
        message = f"{legible(str(folder))}: {passed_over_in_words(passed_over)}"
        warnings.warn(message, InputWarning, stacklevel=4)
    return entries


def _filled(entries: list[Entry], given: Given, **reading: Any) -> Manifest:
    options = given.facts | {key: value for key, value in reading.items() if value is not None}

    def filled(entry: Entry) -> Entry:
        lacked = lacking(vars(entry.source), options)
        shown = dict(lacked)
        if given.register is not None:
            own = vars(entry.source) | lacked
            lacked["machines"] = register = given.register.only(own["machine"], own["point"])
            with blaming(entry.source.origin or entry.source.name):
                shown |= register.agreed(own)  # a contradiction is told before any file is read
            if "rpm" not in lacked:
                shown.pop("rpm", None)  # the file's own would come before the register's
        cells = entry.cells | {key: shown[key] for key in shown if key not in _NOT_IN_TABLE}
        if cells.get("sensitivity"):
            cells["sensitivity"] = str(cells["sensitivity"])
        return Entry(replace(entry.source, **lacked) if lacked else entry.source, cells)

    return Manifest(map(filled, entries))
