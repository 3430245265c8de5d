"""Maps a function over values on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from cfdiag.errors import Error, InputError
from cfdiag.threads import serial_blas

Result = TypeVar("Result")

_MAX_VALUES_PER_TASK = 4  # enough to keep the scheduler's overhead small
_MIN_TASKS_PER_THREAD = 8  # so that all threads finish at about the same time


def on_cluster(
    function: Callable[[Any], Result], values: Sequence[Any], client: Any
) -> Iterator[Result]:
    """Yield each result once, in order. The scheduler reruns the tasks of a lost worker."""
    if not hasattr(client, "nthreads"):
        raise InputError(f"client is {client!r}; give a distributed.Client")
    from distributed import KilledWorker

    try:
        yield from _results(function, values, client)
    except KilledWorker as error:
        raise Error(
            "Dask workers died again and again on the same recordings; give each more memory"
        ) from error
    except Exception as error:  # a client that has lost its scheduler can raise anything
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise Error("the Dask scheduler was lost, or cancelled the work; run it again") from error


def _results(
    function: Callable[[Any], Result], values: Sequence[Any], client: Any
) -> Iterator[Result]:
    threads = max(sum(client.nthreads().values()), 1)
    size = min(max(len(values) // (threads * _MIN_TASKS_PER_THREAD), 1), _MAX_VALUES_PER_TASK)
    tasks = [_Opaque(values[at : at + size]) for at in range(0, len(values), size)]
    # Submit the function, because scattered data is lost for good when its worker dies.
    shared = client.submit(_unwrap, _Opaque(function), pure=False)
    futures = deque(client.map(_run_task, tasks, function=shared, pure=False))
    try:
        while futures:
            yield from futures[0].result()
            futures.popleft()
    finally:
        with suppress(OSError, RuntimeError):  # a lost scheduler has nothing left to cancel
            client.cancel([shared, *futures])


class _Opaque:
    """Keeps Dask from searching a task's argument for further tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.content


def _run_task(values: _Opaque, function: Callable[[Any], Result]) -> list[Result]:
    with serial_blas():
        return list(map(function, values.content))
