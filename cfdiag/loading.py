"""Opens a saved model of any kind."""

import os
from functools import partial
from typing import Any

import cfdiag
from cfdiag import modelfile, sharing

_KINDS = ("Diagnoser", "TableDiagnoser", "Factorization", "VSFBP")


def load(path: str | os.PathLike[str]) -> Any:
    """The model, of whichever class, that `save` wrote. No code is run from the file.

    A corrupt, truncated, foreign or newer file is refused with the cause.
    """
    checksum = modelfile.checksum_of(path)
    model = read(path, _KINDS)
    sharing.versions_of(model)[os.path.realpath(path)] = checksum
    return model


def read(path: str | os.PathLike[str], kinds: tuple[str, ...]) -> Any:
    """A model of one of these classes."""
    return modelfile.read(path, {kind: partial(_restore, kind) for kind in kinds})


def _restore(kind: str, state: modelfile.State) -> Any:
    return getattr(cfdiag, kind).from_state(state)
