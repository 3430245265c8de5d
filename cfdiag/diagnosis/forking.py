"""Runs a job on forked processes, which, unlike threads, do not wait for Python's global lock.

On two cores, that diagnoses a folder a fifth faster. A library must not fork its caller, whose
threads and locks it does not know. So only the command line turns this on, and only on Linux,
where the numeric libraries survive a fork.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

from cfdiag.errors import Error
from cfdiag.threads import in_order, mapped

Result = TypeVar("Result")

_task: Callable[[int], Any]  # workers inherit it, so the model is never pickled


def on_forks(
    function: Callable[[Any], Result], values: Sequence[Any], count: int
) -> Iterator[Result]:
    """Yield the function's results in order, from `count` processes, or threads if that fails."""
    with ExitStack() as stack:
        with _interrupt_held():
            pool = _start_pool(count, lambda at: function(values[at]))
            stack.enter_context(pool or nullcontext())
        if pool is None:
            yield from mapped(function, values, count)
            return
        try:
            yield from in_order(pool, _work, range(len(values)), 2 * count)
        except BrokenProcessPool as error:
            raise Error("a worker was killed, as for lack of memory; try --jobs 1") from error


def _start_pool(count: int, task: Callable[[int], Any]) -> ProcessPoolExecutor | None:
    """Start the workers. Return None if a fork is unsafe, or the system has no room for them."""
    if threading.active_count() > 1:
        return None
    try:
        pool = ProcessPoolExecutor(
            count, multiprocessing.get_context("fork"), _start_worker, (task,)
        )
        # Python also warns of the idle threads of SciPy and Arrow, which prepare for a fork.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pool.submit(int)  # the first task forks them all
    except (OSError, NotImplementedError):
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join()
            worker.close()
        return None
    return pool


@contextmanager
def _interrupt_held() -> Iterator[None]:
    """Python drops a Ctrl-C that comes during a fork. Workers inherit this, and so ignore it."""
    held = []
    usual = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if held:
        signal.raise_signal(signal.SIGINT)


def _start_worker(task: Callable[[int], Any]) -> None:
    global _task
    _task = task
    # Only the parent writes to the terminal, where it may be drawing a progress bar.
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work(at: int) -> Any:
    return _task(at)


def _end_with_parent() -> None:
    """An orphan would hold the model's lock, and the pipes of whoever ran the command, for ever."""
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
