"""Opening, changing and saving a model file, one command at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cfdiag.atomic import require_writable
from cfdiag.cli.output import require_free
from cfdiag.cli.terminal import remark
from cfdiag.errors import FileError

if TYPE_CHECKING:
    from cfdiag.diagnosis.diagnoser import Diagnoser

_PATIENCE_SECONDS = 2


def load(path: Path, jobs: int | None = None) -> "Diagnoser":
    from cfdiag import modelfile
    from cfdiag.diagnosis.diagnoser import Diagnoser

    return modelfile.read(path, {"Diagnoser": Diagnoser.from_state}).set_params(n_jobs=jobs)


def save_new(model: "Diagnoser", path: Path, force: bool) -> None:
    with _locked(path):
        require_free(path, force, model=True)
        _save(model, path)


@contextmanager
def editing(path: Path, jobs: int | None = None) -> Iterator["Diagnoser"]:
    """The model, saved again unless the block fails. Other commands that change it wait."""
    from cfdiag.diagnosis import diagnoser  # noqa: F401  (nobody need wait for these imports)
    from cfdiag.modelfile import is_model

    if not is_model(path):
        load(path)  # to say why, before a lock file appears beside it
    require_writable(path)
    with _locked(path):
        model = load(path, jobs)
        yield model
        _save(model, path)


def _save(model: "Diagnoser", path: Path) -> None:
    model.set_params(n_jobs=None).save(path)  # --jobs is for this run, not for the model's life


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies, so none is ever stale."""
    from filelock import FileLock, Timeout

    real = path.resolve()
    # The lock file stays, so every colleague who may change the model must be able to open it.
    lock = FileLock(real.with_name(f".{real.name[:100]}.lock"), mode=0o666)
    try:
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS)
        except Timeout:
            remark(f"Waiting for another command that is changing {path}.")
            lock.acquire()
    except OSError as error:
        raise FileError(f"{lock.lock_file}: cannot be locked: {error.strerror or error}") from error
    try:
        yield
    finally:
        lock.release()
