"""Spreading a job over runs of recordings, on local threads or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cfdiag.diagnosis.cluster import on_cluster
from cfdiag.diagnosis.rating import Unreadable
from cfdiag.errors import Error, InputError
from cfdiag.memory import prime_allocator
from cfdiag.recording import LazyRecordings, Recording
from cfdiag.threads import serial_blas, thread_count

Result = TypeVar("Result")
Job = Callable[[Iterable[Recording | Unreadable]], Result]
Progress = Callable[[int, int], None]
"""Called with the recordings done so far, and their total."""

# Runs do not depend on the number of workers, so neither does any bit of a result.
_MOST_FILES_A_RUN = 32
_FEWEST_RUNS = 16
_SAMPLES_A_RUN = 2**20


def as_recordings(given: Any, rate: float | None) -> Sequence[Recording]:
    """Recordings from any of the forms that users may pass."""
    if isinstance(given, LazyRecordings):
        return given
    if isinstance(given, Recording):
        return [given]
    if isinstance(given, pd.DataFrame):
        given = given.to_numpy()
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or hasattr(given, "nnz"):
        hint = "; pass its .recordings" if hasattr(given, "recordings") else ""
        raise InputError(f"expected recordings or an array, not a {type(given).__name__}{hint}")
    if isinstance(given, np.ndarray) and given.dtype != object and given.ndim < 2:
        raise InputError(
            f"an array of shape {given.shape} is not a list of signals; give one signal a row"
        )
    return [one if isinstance(one, Recording) else _from_signal(one, rate) for one in given]


def _from_signal(signal: Any, rate: float | None) -> Recording:
    if np.isscalar(signal) or not isinstance(signal, Iterable):
        raise InputError(f"{signal!r} is not a recording or a signal; cfdiag.read reads a file")
    if rate is None:
        raise InputError(
            "the sampling rate of these signals is missing; pass cfdiag.Recording(signal, rate), "
            "or use Diagnoser(rate=...)"
        )
    return Recording(np.asarray(signal), rate)


def opened(recordings: Sequence[Recording]) -> Iterator[Recording | Unreadable]:
    """Each recording in turn. A file that cannot be read does not stop the rest."""
    if not isinstance(recordings, LazyRecordings):
        yield from recordings
        return
    for source in recordings.sources:
        try:
            yield source.read()
        except Error as error:
            yield Unreadable(source.name, str(error))


def select(recordings: Sequence[Recording], positions: Sequence[int]) -> Sequence[Recording]:
    if isinstance(recordings, LazyRecordings):
        return LazyRecordings(recordings.sources[at] for at in positions)
    return [recordings[at] for at in positions]


def in_runs(
    job: Job[Result],
    recordings: Sequence[Recording],
    n_jobs: int | None,
    client: Any = None,
    progress: Progress | None = None,
) -> list[Result]:
    """The job's result for each run of recordings, in order."""
    runs = _runs(recordings)
    prime_allocator()
    results, done = [], 0
    work = partial(_on_opened, job)
    with serial_blas():
        pending = mapped(work, runs, n_jobs) if client is None else on_cluster(work, runs, client)
        for result, run in zip(pending, runs, strict=True):
            results.append(result)
            done += len(run)
            if progress:
                progress(done, len(recordings))
    return results


def mapped(
    function: Callable[[Any], Result], values: Iterable[Any], n_jobs: int | None
) -> Iterator[Result]:
    """`map` on threads. Few calls are queued ahead, so that Ctrl-C takes effect at once."""
    values = list(values)
    threads = min(thread_count(n_jobs), len(values))
    if threads <= 1:
        yield from map(function, values)
        return
    with ThreadPoolExecutor(threads) as pool:
        submitted = (pool.submit(function, value) for value in values)
        queue = deque(islice(submitted, 2 * threads))
        while queue:
            result = queue.popleft().result()
            queue.extend(islice(submitted, 1))
            yield result


def _on_opened(job: Job[Result], run: Sequence[Recording]) -> Result:
    return job(opened(run))


def _runs(recordings: Sequence[Recording]) -> list[Sequence[Recording]]:
    if isinstance(recordings, LazyRecordings):
        size = min(max(len(recordings) // _FEWEST_RUNS, 1), _MOST_FILES_A_RUN)
        sources = recordings.sources
        return [LazyRecordings(sources[at : at + size]) for at in range(0, len(sources), size)]
    if len(recordings) < 2:
        return [recordings]
    sizes = np.array([one.signal.size for one in recordings]).clip(min=1024)
    cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - 1) // _SAMPLES_A_RUN)) + 1
    bounds = [0, *cuts.tolist(), len(recordings)]
    return [recordings[start:stop] for start, stop in pairwise(bounds)]
