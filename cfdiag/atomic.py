"""Replaces a file so that a crash leaves the old one or the new one, whole."""

import glob
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cfdiag.access import copy_access
from cfdiag.errors import FileError

HISTORY_APPLICATION_ID = b"cfdh"  # SQLite keeps a file's application id at byte 68
_TOKEN_BYTES = 4
_PATIENCE_SECONDS, _PAUSE_SECONDS = 10, 0.02


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` once it is complete and on disk."""
    require_writable(path)
    target = Path(os.path.realpath(path))  # write through a link, not over it
    try:
        _remove_abandoned_drafts(target)
        with _draft(target) as (draft, file):
            copy_access(target, file)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # it renames no open file
                file.close()
            _replace(draft, target)
    except OSError as error:
        raise FileError(f"{path}: cannot be written: {error.strerror or error}") from error
    _sync_folder(target.parent)


def _replace(draft: Path, target: Path) -> None:
    """Windows replaces no file that a program has open, as a reader or a scanner briefly does."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(_PAUSE_SECONDS)
    draft.replace(target)


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise what can be known in advance of why `path` cannot be replaced."""
    target = Path(os.path.realpath(path))
    exists = os.access(target, os.F_OK)
    if os.path.islink(target):  # noqa: PTH114  # Path.is_symlink raises where access is denied
        cause = "it is a loop of links"
    elif exists and not target.is_file():
        cause = "it is a folder" if target.is_dir() else "it is not a regular file"
    elif exists and is_history(target):
        cause = "it is a history, which is never replaced; give another name"
    elif exists and not os.access(target, os.W_OK):
        cause = "it is read-only"
    elif not os.access(target.parent, os.F_OK) or not target.parent.is_dir():
        cause = "its folder does not exist"
    elif not os.access(target.parent, os.W_OK):
        cause = "its folder is read-only"
    else:
        return
    raise FileError(f"{path}: cannot be written: {cause}")


def is_history(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        header = file.read(72)
        return header.startswith(b"SQLite format 3") and header[68:] == HISTORY_APPLICATION_ID
    return False


@contextmanager
def _draft(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file beside `target`, held so that other writers can tell that it is in use."""
    while True:
        draft = target.with_name(_draft_name(target.name[:100], os.urandom(_TOKEN_BYTES).hex()))
        try:
            with draft.open("xb") as file:
                with suppress(OSError):  # where nothing can be locked, nothing is removed either
                    _hold(file, wait=True)
                if draft.exists():  # or it was taken for abandoned just before it was held
                    yield draft, file
                    return
        finally:
            with suppress(OSError):
                draft.unlink()


def _remove_abandoned_drafts(target: Path) -> None:
    """A killed writer leaves its draft, but no longer holds it."""
    pattern = _draft_name(glob.escape(target.name[:100]), "[0-9a-f]" * 2 * _TOKEN_BYTES)
    for draft in target.parent.glob(pattern):
        with suppress(OSError):
            if sys.platform == "win32":  # it deletes no open file
                draft.unlink()
            elif draft.is_file():
                with draft.open("r+b") as file:
                    _hold(file, wait=False)
                    draft.unlink()


def _draft_name(name: str, token: str) -> str:
    return f".{name}.{token}.part"


def _hold(file: BinaryIO, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _sync_folder(folder: Path) -> None:
    """Make the renaming outlast a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
