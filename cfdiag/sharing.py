"""Saves a model over a file that another program may be changing."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from cfdiag import modelfile
from cfdiag.errors import FileError
from cfdiag.lock import lock_file_of, locked

Versions = dict[str, bytes | None]
"""By real path: the checksum of each file, as a model last loaded or saved it."""
_saved_here: Versions = {}  # what this program itself saved is its own to replace


def versions_of(model: Any) -> Versions:
    return vars(model).setdefault("_versions", {})


def save(model: Any, kind: str, path: str | os.PathLike[str], force: bool) -> None:
    """A command makes the lock file before it loads, so with none there, none is at work."""
    real, versions, state = os.path.realpath(path), versions_of(model), model.state()
    known = versions.get(real) or modelfile.checksum_of(path)
    with locked(Path(path)) if os.path.lexists(lock_file_of(Path(path))) else nullcontext():
        if not force and modelfile.checksum_of(path) not in (known, _saved_here.get(real), None):
            raise FileError(
                f"{path}: was changed by another program meanwhile, and its change would be lost; "
                "load it and teach it again, or save with force=True"
            )
        versions[real] = _saved_here[real] = modelfile.write(path, kind, state)
