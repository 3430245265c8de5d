"""Opening, changing and saving a model file, one command at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cfdiag.atomic import require_writable
from cfdiag.cli.exits import mark_saved
from cfdiag.cli.output import require_free
from cfdiag.cli.terminal import remark, warn
from cfdiag.errors import Error, FileError
from cfdiag.lock import locked

if TYPE_CHECKING:
    from cfdiag.diagnosis.diagnoser import Diagnoser

BUILT_IN = "built-in"
WAVEFORM, TABLE = ("Diagnoser",), ("TableDiagnoser",)  # kinds of model
_SUFFIX = ".cfdiag"


class Answering(NamedTuple):
    """The model that a command answers with, what to call it, and the paths to diagnose."""

    model: "Diagnoser"
    name: str
    paths: Sequence[Path]


def answering(
    paths: Sequence[Path], jobs: int | None = None, faults: Path | None = None
) -> Answering:
    """The model that the first path names, or the built-in one if that is plainly a recording."""
    from cfdiag.diagnosis import pretrained

    first, *rest = paths
    context = click.get_current_context()
    if late := next(filter(names_model, rest), None):
        raise click.UsageError(f"{late} is a model; give one model, before the recordings", context)
    if names_model(first):
        model = load(first, jobs)
        if not rest:
            raise click.UsageError(f"{first} is a model; give the recordings after it", context)
        if faults:
            remedy = f"to change them, run: cfdiag refit {first} --faults {faults}"
            raise click.UsageError(f"a model keeps its own faults; {remedy}", context)
        # A file may be called anything, but must not pass for the built-in model.
        return Answering(model, f"./{first}" if str(first) == BUILT_IN else str(first), rest)
    _require_recordings(first, may_be_model=bool(rest))
    return Answering(pretrained(faults).set_params(n_jobs=jobs), BUILT_IN, paths)


def names_model(path: Path) -> bool:
    from cfdiag.modelfile import is_model

    return path.suffix.lower() == _SUFFIX or (os.path.isfile(path) and is_model(path))  # noqa: PTH113


def _require_recordings(path: Path, may_be_model: bool) -> None:
    """A mistyped or damaged model must not become a bad row, with the built-in one answering."""
    from cfdiag.readers.batch import is_manifest_file
    from cfdiag.readers.formats import BY_SUFFIX, blaming, opened

    with blaming(path):
        path.stat()
    if not may_be_model or path.is_dir() or path.suffix.lower() in BY_SUFFIX:
        return
    try:
        if not is_manifest_file(path):
            with opened(path):
                pass
    except FileError as error:
        raise FileError(f"{error}; the first argument must be a model or a recording") from error


def is_for_tables(path: Path) -> bool:
    from cfdiag.modelfile import kind_of

    return kind_of(path) in TABLE


def load(path: Path, jobs: int | None = None, kinds: tuple[str, ...] = WAVEFORM) -> Any:
    from cfdiag import loading

    return loading.read(path, kinds).set_params(n_jobs=jobs)


class Current:
    """The model as its file now has it. One that cannot be read leaves the last in use."""

    def __init__(self, path: Path | None, jobs: int | None = None) -> None:
        from cfdiag.diagnosis import pretrained

        self.path, self._jobs = path, jobs
        self._version = self._stamp()
        self._model = load(path, jobs) if path else pretrained().set_params(n_jobs=jobs)

    def __call__(self) -> "Diagnoser":
        if self.path and (version := self._stamp()) != self._version:
            self._version = version
            try:
                self._model = load(self.path, self._jobs)
                remark(f"{self.path} has changed, and is used from here on.")
            except Error as error:
                warn(f"{error}; the model as it was stays in use")
        return self._model

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat() if self.path else None
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def save_new(model: Any, path: Path, force: bool) -> None:
    with _in_turn(path):
        require_free(path, force, model=True)
        _save(model, path)


@contextmanager
def editing(
    path: Path, jobs: int | None = None, kinds: tuple[str, ...] = WAVEFORM
) -> Iterator[Any]:
    """The model, saved again unless the block fails. Other commands that change it wait."""
    from cfdiag.diagnosis import diagnoser  # noqa: F401  (nobody need wait for these imports)
    from cfdiag.modelfile import is_model

    if not is_model(path):
        load(path)  # to say why, before a lock file appears beside it
    require_writable(path)
    with _in_turn(path):
        version, model = _version(path), load(path, jobs, kinds)
        yield model
        if _version(path) != version:  # by a writer that took no lock, or one since replaced
            raise FileError(f"{path}: was changed by another program meanwhile; run this again")
        _save(model, path)


def _in_turn(path: Path) -> AbstractContextManager[None]:
    return locked(path, lambda: remark(f"Waiting for another command that is changing {path}."))


def _save(model: Any, path: Path) -> None:
    """The caller has the lock, which `Diagnoser.save` would wait for."""
    from cfdiag import modelfile

    model.set_params(n_jobs=None)  # --jobs is for this run, not for the model's life
    modelfile.write(path, type(model).__name__, model.state())
    mark_saved(path)


def _version(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_mtime_ns, found.st_size
