"""Lets programs take turns at a model, through a lock file with the model's permissions."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cfdiag.access import copy_access
from cfdiag.errors import FileError

_PATIENCE_SECONDS = 2


def lock_file_of(path: Path) -> Path:
    model = Path(os.path.realpath(path))
    return model.with_name(f".{model.name[:100]}.lock")


@contextmanager
def locked(path: Path, on_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """The system frees the lock of a process that dies, so none is ever stale."""
    from filelock import FileLock, Timeout

    model, file = Path(os.path.realpath(path)), lock_file_of(path)
    try:
        # One that is closed to us dates from before the model was shared.
        if file.is_symlink() or (file.exists() and not os.access(file, os.R_OK | os.W_OK)):
            file.unlink(missing_ok=True)
        _create(file, model)
        lock = FileLock(file, mode=stat.S_IMODE(file.stat().st_mode))
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS)
        except Timeout:
            on_waiting()
            lock.acquire()
    except OSError as error:
        raise FileError(f"{file}: cannot be locked: {error.strerror or error}") from error
    try:
        yield
    finally:
        with suppress(OSError):  # made anew, since only its owner could change it
            if _access(file) != _access(model):
                file.unlink()
                _create(file, model)
        lock.release()


def _create(file: Path, model: Path) -> None:
    with suppress(FileExistsError), file.open("xb") as new:
        copy_access(model, new)


def _access(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_mode, found.st_gid
