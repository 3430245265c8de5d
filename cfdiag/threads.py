"""Runs work on threads, and keeps BLAS's own threads from competing with them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

from cfdiag.errors import InputError

Result = TypeVar("Result")

inner_threads = ContextVar("inner_threads", default=1)
"""The threads that a task may use within itself: more than one if there are too few tasks."""
may_fork = ContextVar("may_fork", default=False)
"""Whether processes may take the place of threads: see `cfdiag.diagnosis.forking`."""


def thread_count(n_jobs: int | None) -> int:
    """Threads for an `n_jobs` setting: None or -1 is every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise InputError(f"n_jobs is {n_jobs!r}; give a whole number from 1, or -1 for every core")
    return int(n_jobs)


def mapped(
    function: Callable[[Any], Result], values: Iterable[Any], n_jobs: int | None
) -> Iterator[Result]:
    """`map` on threads. Few values are taken ahead, so that Ctrl-C takes effect at once."""
    threads, values = thread_count(n_jobs), iter(values)
    if threads > 1:
        first = list(islice(values, threads))
        threads, values = len(first), chain(first, values)
    if threads <= 1:
        yield from map(function, values)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(pool, function, values, 2 * threads)


def in_order(
    pool: Executor, function: Callable[[Any], Result], values: Iterable[Any], ahead: int
) -> Iterator[Result]:
    submitted = (pool.submit(function, value) for value in values)
    queue = deque(islice(submitted, ahead))
    while queue:
        result = queue.popleft().result()
        queue.extend(islice(submitted, 1))
        yield result


def map_all(
    function: Callable[[Any], Result], values: Iterable[Any], n_jobs: int | None
) -> list[Result]:
    """`mapped`, run to its end."""
    return list(map(function, values) if n_jobs == 1 else mapped(function, values, n_jobs))


def spans(length: int, step: int) -> list[slice]:
    """A range cut into tasks of `step` at most."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


class computed_once(Generic[Result]):
    """`functools.cached_property` without its lock.

    Before Python 3.12 all instances share that lock, so threads take turns at the work.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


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
            _release_control()
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.limiter.restore_original_limits()
                _release_control()


def _release_control() -> None:
    """From threadpoolctl 3.8, the thread that set a limit is the only one that can change it, until
    it leaves a `with` block. The last caller to finish may be on another thread."""
    with _blas().limit(limits=None):
        pass
