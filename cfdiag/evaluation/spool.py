"""Keeps ratings in a temporary file, because those of a large folder would fill the memory."""

import threading
import weakref
from tempfile import SpooledTemporaryFile

import numpy as np

_MAX_BYTES_IN_MEMORY = 2**26


class Spool:
    """Stores a list of float32 matrices, which several threads may read at once."""

    def __init__(self) -> None:
        self._ends, self._lock = [0], threading.Lock()
        self._shapes: list[tuple[int, ...]] = []
        self._file = SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> int:
        """Store a matrix and return its index."""
        self._shapes.append(rows.shape)
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(rows.tobytes()))
        return len(self._shapes) - 1

    def __getitem__(self, at: int) -> np.ndarray:
        with self._lock:
            self._file.seek(self._ends[at])
            content = self._file.read(self._ends[at + 1] - self._ends[at])
        return np.frombuffer(content, np.float32).reshape(self._shapes[at])
