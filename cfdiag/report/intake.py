"""Checks recordings and prepares a history for them, since a page is always built from one."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from cfdiag import diagnosis
from cfdiag.diagnosis import Diagnoser, fitted_model
from cfdiag.errors import Error, FileError, InputError, MissingExtraError
from cfdiag.history import History
from cfdiag.history.database import unsettle
from cfdiag.labels import label_key
from cfdiag.readers import Manifest, gather
from cfdiag.readers.formats import naming_file_in_errors
from cfdiag.recording import LazyRecordings, Recording
from cfdiag.report.wording import without_folders


def gathered(paths: Iterable[str | os.PathLike[str]], **options: Any) -> Manifest:
    """Call `gather`, but raise on a mistyped path instead of making it a row of bad data."""
    paths = list(paths)
    for path in paths:
        with naming_file_in_errors(path):
            Path(path).stat()
    return gather(paths, **options)


def as_recordings(model: Diagnoser, given: Any) -> Sequence[Recording]:
    fitted_model(model)  # a wrong model is refused before any file is read
    if isinstance(given, str | os.PathLike):
        given = gathered([given])
    given = given.recordings if isinstance(given, Manifest) else given
    recordings = diagnosis.as_recordings(given, model.rate)
    if not len(recordings):
        raise InputError("there are no recordings to show; give at least one")
    if isinstance(recordings, LazyRecordings):
        _require_one_readable(recordings)
    return recordings


def _require_one_readable(recordings: LazyRecordings) -> None:
    """Catch a manifest with a misspelt heading, which looks like an unreadable signal file."""
    first = None
    for source in recordings.sources:
        try:
            source.read()
        except MissingExtraError:
            raise
        except Error as error:
            first = first or error
        else:
            return
    hint = "no recording can be read (a manifest needs a column headed 'file')"
    raise FileError(f"{first}; {hint}") from first


@contextmanager
def temporary_history() -> Iterator[History]:
    with TemporaryDirectory(prefix="cfdiag-") as folder:
        yield History(Path(folder, "report.db"))


def separate_unnamed(history: History) -> set[str]:
    """Turn each recording that names no machine into a separate machine, and return their names.

    This must follow the diagnosis, which may match such a recording with any taught machine.
    """
    with history.transaction(write=True) as db:
        taken = {key for (key,) in db.execute("SELECT machine_key FROM points")}
        unnamed = db.execute(
            "SELECT readings.id, name, point_key, point FROM readings "
            "JOIN points ON points.id = place WHERE machine_key = '' ORDER BY readings.id"
        ).fetchall()
        names, counts = set(), Counter(without_folders(name) for _, name, *_ in unnamed)
        for reading, given, *point in unnamed:
            name = without_folders(given) or f"recording {reading - 1}"
            if counts[name] > 1 and name != given:  # only their folders tell them apart
                name = f"{PureWindowsPath(given).parent.name}/{name}"
            while label_key(name) in taken:
                name = f"{name} ({reading})"
            taken.add(label_key(name))
            names.add(name)
            place = db.execute(
                "INSERT INTO points (machine_key, machine, point_key, point) VALUES (?, ?, ?, ?)",
                (label_key(name), name, *point),
            ).lastrowid
            db.execute("UPDATE readings SET place = ? WHERE id = ?", (place, reading))
            db.execute("UPDATE waveforms SET place = ? WHERE reading = ?", (place, reading))
            unsettle(db, label_key(name))
        unsettle(db, "")
    return names
