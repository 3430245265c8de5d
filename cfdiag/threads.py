"""Thread counts, and keeping BLAS from fighting our own threads."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

from threadpoolctl import ThreadpoolController

from cfdiag.errors import InputError


def thread_count(n_jobs: int | None) -> int:
    """Threads for an `n_jobs` setting: None or -1 is every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise InputError(f"n_jobs is {n_jobs!r}; give a whole number from 1, or -1 for every core")
    return int(n_jobs)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it brings a second BLAS, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is one for the process, so the first caller sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.__init__)  # type: ignore[misc]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on the calling thread: inside pool threads its own can cost a hundredfold."""
    with _limit.lock:
        if not _limit.holders:
            _limit.limiter = _blas().limit(limits=1)
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.limiter.restore_original_limits()
