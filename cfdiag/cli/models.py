"""Opening, changing and saving a model file, one command at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cfdiag.atomic import require_writable
from cfdiag.cli.exits import mark_saved
from cfdiag.cli.lock import locked
from cfdiag.cli.output import require_free
from cfdiag.errors import FileError

if TYPE_CHECKING:
    from cfdiag.diagnosis.diagnoser import Diagnoser


def load(path: Path, jobs: int | None = None) -> "Diagnoser":
    from cfdiag import modelfile
    from cfdiag.diagnosis.diagnoser import Diagnoser

    return modelfile.read(path, {"Diagnoser": Diagnoser.from_state}).set_params(n_jobs=jobs)


def save_new(model: "Diagnoser", path: Path, force: bool) -> None:
    with locked(path):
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
    with locked(path):
        version, model = _version(path), load(path, jobs)
        yield model
        if _version(path) != version:  # by a writer that took no lock, or one since replaced
            raise FileError(f"{path}: was changed by another program meanwhile; run this again")
        _save(model, path)


def _save(model: "Diagnoser", path: Path) -> None:
    model.set_params(n_jobs=None).save(path)  # --jobs is for this run, not for the model's life
    mark_saved(path)


def _version(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_mtime_ns, found.st_size
