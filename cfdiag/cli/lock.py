"""The lock file by which commands take turns at a model. It is as open as the model is."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cfdiag.access import copy_access
from cfdiag.cli.terminal import remark
from cfdiag.errors import FileError

_PATIENCE_SECONDS = 2


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies, so none is ever stale."""
    from filelock import FileLock, Timeout

    model = Path(os.path.realpath(path))
    file = model.with_name(f".{model.name[:100]}.lock")
    try:
        # One that is closed to us dates from before the model was shared.
        if file.is_symlink() or (file.exists() and not os.access(file, os.R_OK | os.W_OK)):
            file.unlink(missing_ok=True)
        _create(file, model)
        lock = FileLock(file, mode=stat.S_IMODE(file.stat().st_mode))
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS)
        except Timeout:
            remark(f"Waiting for another command that is changing {path}.")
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
