"""Lists the recordings in a manifest, a folder, or any mix of those and signal files."""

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
from cfdiag.readers.formats import naming_file_in_errors
from cfdiag.readers.listing import MANIFEST, is_manifest, listing_of
from cfdiag.readers.manifest import Entry, Manifest
from cfdiag.readers.options import Given, Options
from cfdiag.readers.paths import manifest_in, signal_files, skipped_files_message
from cfdiag.readers.rows import entries_of
from cfdiag.readers.source import FilePath, FileSource, as_rate
from cfdiag.readers.spelling import legible
from cfdiag.register import Facts, Register, lacking

_NOT_IN_TABLE = "bearing", "other_bearings", "train"


def read_manifest(
    path: FilePath,
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    **options: Unpack[Options],
) -> Manifest:
    """List the recordings in a CSV or xlsx manifest, or in a folder.

    A folder has one subfolder a condition, unless it holds a `manifest.csv` or `manifest.xlsx`.
    The options are those of `read`. They fill in what a row lacks, and the register of `machines`
    fills in the rest. No signal file is opened until its recording is asked for.

    A cell that is merged down a sheet fills its rows. `NA` and `007` stay as typed. Times with a
    zone are converted to UTC.
    """
    given = Given.of(options)
    with naming_file_in_errors(path):
        place = Path(path)
        table = manifest_in(place) if place.is_dir() else place
        entries = (
            _manifest_entries(table, given.catalogue)
            if table
            else _folder_entries(place, relative_names=True)
        )
        if not entries:
            raise InputError("holds no signal files, and no manifest.csv")
    return _build_manifest(entries, given, rate=as_rate(rate), channel=channel)


def gather(
    paths: FilePath | Iterable[FilePath],
    *,
    rate: float | str | None = None,
    channel: Channel = None,
    **options: Unpack[Options],
) -> Manifest:
    """List the recordings in any mix of signal files, folders and manifests, in the order given.

    The options fill in what manifests' rows lack. A signal file that is missing or unreadable
    fails only when its recording is read, so that a batch can go on.
    """
    given = Given.of(options)
    entries: list[Entry] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        with naming_file_in_errors(path):
            entries += _entries_at(Path(path), given.catalogue)
    return _build_manifest(entries, given, rate=as_rate(rate), channel=channel)


def _entries_at(path: Path, catalogue: Catalogue | None) -> list[Entry]:
    if not os.path.isdir(path):  # noqa: PTH112  # Path.is_dir raises where access is denied.
        if is_manifest_file(path):
            return _manifest_entries(path, catalogue)
        return [Entry(FileSource(str(path), str(path)))]
    manifest = manifest_in(path)
    entries = _manifest_entries(manifest, catalogue) if manifest else []
    listed = {os.path.normpath(entry.source.path) for entry in entries}
    entries += [
        entry
        for entry in _folder_entries(path, labelled=manifest is None)
        if not listed or os.path.normpath(entry.source.path) not in listed
    ]
    if not entries:
        raise InputError("holds no signal files")
    return entries


def is_manifest_file(path: Path) -> bool:
    try:
        with naming_file_in_errors(path):
            return is_manifest(path)
    except FileError:  # The same error is raised when the file is read as a signal.
        return False


def _manifest_entries(path: Path, catalogue: Catalogue | None) -> list[Entry]:
    with listing_of(path, MANIFEST) as (_, listing):
        return entries_of(path, listing, catalogue)


def _folder_entries(
    folder: Path, relative_names: bool = False, labelled: bool = True
) -> list[Entry]:
    """List a folder's signal files, each labelled by its subfolder."""
    entries, absolute, passed_over = [], folder.absolute(), Counter[str]()
    for path in signal_files(folder, passed_over):
        parts = path.parts[len(folder.parts) :]
        name = "/".join(parts) if relative_names else str(path)
        label = legible(parts[0]) if labelled and len(parts) > 1 else None
        entries.append(Entry(FileSource(os.path.join(absolute, *parts), name), {"label": label}))  # noqa: PTH118
    if passed_over:
        message = f"{legible(str(folder))}: {skipped_files_message(passed_over)}"
        warnings.warn(message, InputWarning, stacklevel=4)
    return entries


def _build_manifest(entries: list[Entry], given: Given, **reading: Any) -> Manifest:
    options = given.facts | {key: value for key, value in reading.items() if value is not None}
    return Manifest(_fill_in(entry, options, given.register) for entry in entries)


def _fill_in(entry: Entry, options: Facts, register: Register | None) -> Entry:
    """Add the facts that an entry lacks: first from the options, and then from the register."""
    source = entry.source
    added = lacking(vars(source), options)
    shown = dict(added)
    if register is not None:
        facts = vars(source) | added
        added["machines"] = machine_rows = register.only(facts["machine"], facts["point"])
        with naming_file_in_errors(source.origin or source.name):
            shown |= machine_rows.agreed(facts)  # This reports a contradiction before any reading.
        if "rpm" not in added:
            shown.pop("rpm", None)  # A speed in the file would overrule the register's.
    cells = entry.cells | {key: shown[key] for key in shown if key not in _NOT_IN_TABLE}
    if cells.get("sensitivity"):
        cells["sensitivity"] = str(cells["sensitivity"])
    return Entry(replace(source, **added) if added else source, cells)
