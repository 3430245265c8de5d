"""Loads, edits and saves model files, with a lock so that one command edits at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cfdiag.atomic import require_writable
from cfdiag.cli.exits import mark_saved
from cfdiag.cli.output import check_output_path
from cfdiag.cli.terminal import remark, warn
from cfdiag.errors import Error, FileError
from cfdiag.lock import locked

if TYPE_CHECKING:
    from cfdiag.diagnosis.diagnoser import Diagnoser

BUILT_IN = "built-in"
WAVEFORM, TABLE = ("Diagnoser",), ("TableDiagnoser",)  # These are the kinds of model file.
_SUFFIX = ".cfdiag"


class ModelAndFiles(NamedTuple):
    """Holds the model that a command uses, its name in the output, and the paths to diagnose."""

    model: "Diagnoser"
    name: str
    paths: Sequence[Path]


def split_model_and_files(
    paths: Sequence[Path], jobs: int | None = None, faults: Path | None = None
) -> ModelAndFiles:
    """Load the model that the first path names, or the built-in one if that is a recording."""
    from cfdiag.diagnosis import pretrained

    first, *rest = paths
    context = click.get_current_context()
    if misplaced := next(filter(is_model_path, rest), None):
        raise click.UsageError(
            f"{misplaced} is a model; give one model, before the recordings", context
        )
    if is_model_path(first):
        model = load(first, jobs)
        if not rest:
            raise click.UsageError(f"{first} is a model; give the recordings after it", context)
        if faults:
            remedy = f"to change them, run: cfdiag refit {first} --faults {faults}"
            raise click.UsageError(f"a model keeps its own faults; {remedy}", context)
        # A file may be called anything, but must not pass for the built-in model.
        return ModelAndFiles(model, f"./{first}" if str(first) == BUILT_IN else str(first), rest)
    _require_recordings(first, may_be_model=bool(rest))
    return ModelAndFiles(pretrained(faults).set_params(n_jobs=jobs), BUILT_IN, paths)


def is_model_path(path: Path) -> bool:
    from cfdiag.modelfile import is_model

    return path.suffix.lower() == _SUFFIX or (os.path.isfile(path) and is_model(path))  # noqa: PTH113


def _require_recordings(path: Path, may_be_model: bool) -> None:
    """Refuse a first path that is neither a model nor a recording.

    A mistyped or damaged model would otherwise be a bad row, and the built-in model would answer.
    """
    from cfdiag.readers.batch import is_manifest_file
    from cfdiag.readers.formats import BY_SUFFIX, naming_file_in_errors, opened

    with naming_file_in_errors(path):
        path.stat()
    if not may_be_model or path.is_dir() or path.suffix.lower() in BY_SUFFIX:
        return
    try:
        if not is_manifest_file(path):
            with opened(path):
                pass
    except FileError as error:
        raise FileError(f"{error}; the first argument must be a model or a recording") from error


def is_table_model(path: Path) -> bool:
    from cfdiag.modelfile import kind_of

    return kind_of(path) in TABLE


def load(path: Path, jobs: int | None = None, kinds: tuple[str, ...] = WAVEFORM) -> Any:
    from cfdiag import loading

    return loading.read(path, kinds).set_params(n_jobs=jobs)


class Current:
    """Loads a model again when its file changes. If that fails, the last model stays in use."""

    def __init__(self, path: Path | None, jobs: int | None = None) -> None:
        from cfdiag.diagnosis import pretrained

        self.path, self._jobs = path, jobs
        self._version = self._file_version()
        self._model = load(path, jobs) if path else pretrained().set_params(n_jobs=jobs)

    def __call__(self) -> "Diagnoser":
        if self.path and (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._model = load(self.path, self._jobs)
                remark(f"{self.path} has changed, and is used from here on.")
            except Error as error:
                warn(f"{error}; the model as it was stays in use")
        return self._model

    def _file_version(self) -> tuple[int, ...] | None:
        try:
            stat = self.path.stat() if self.path else None
        except OSError:
            return None
        return stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def save_new(model: Any, path: Path, force: bool) -> None:
    with _lock(path):
        check_output_path(path, force, model=True)
        _save(model, path)


@contextmanager
def editing(
    path: Path, jobs: int | None = None, kinds: tuple[str, ...] = WAVEFORM
) -> Iterator[Any]:
    """Yield the model, and save it unless the block fails. Other commands that edit it wait."""
    # Import the library before taking the lock, so that other commands wait less.
    from cfdiag.diagnosis import diagnoser  # noqa: F401
    from cfdiag.modelfile import is_model

    if not is_model(path):
        load(path)  # This raises the reason before a lock file appears beside the path.
    require_writable(path)
    with _lock(path):
        version, model = _version(path), load(path, jobs, kinds)
        yield model
        if _version(path) != version:  # Another program may have written without the lock.
            raise FileError(f"{path}: was changed by another program meanwhile; run this again")
        _save(model, path)


def _lock(path: Path) -> AbstractContextManager[None]:
    return locked(path, lambda: remark(f"Waiting for another command that is changing {path}."))


def _save(model: Any, path: Path) -> None:
    """Write the file directly, because `Diagnoser.save` would wait for the caller's lock."""
    from cfdiag import modelfile

    model.set_params(n_jobs=None)  # --jobs applies to this run only.
    modelfile.write(path, type(model).__name__, model.state())
    mark_saved(path)


def _version(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_mtime_ns, stat.st_size
