"""Spreading a job over runs of recordings: on threads, on processes or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cfdiag.columns import Unreadable
from cfdiag.diagnosis.cluster import on_cluster
from cfdiag.errors import Error, InputError, MissingExtraError
from cfdiag.recording import LazyRecordings, Recording, Source, of_each_signal
from cfdiag.threads import inner_threads, mapped, may_fork, serial_blas, thread_count

Result = TypeVar("Result")
Job = Callable[[Iterable[Recording | Unreadable]], Result]
Progress = Callable[[int, int], None]
"""Called with the recordings done so far, and their total."""

# Runs do not depend on the number of workers, so neither does any bit of a result.
_MOST_FILES_A_RUN = 32
_FEWEST_RUNS = 16
_SAMPLES_A_RUN = 2**21  # four batches
_FEWEST_TO_SHARE = 2**18  # samples: threads would only slow down less work
_FEWEST_TO_FORK = 128  # files
_COUNTED_CHANNELS = 8  # a run of many channels still needs some rows for each pass over the model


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
    if type(given) is np.ndarray and given.dtype.char in "fd" and len(given) and rate is not None:
        return of_each_signal(given, rate)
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
    if isinstance(recordings, LazyRecordings):
        return map(_read, recordings.sources)
    return iter(recordings)


def _read(source: Source) -> Recording | Unreadable:
    try:
        return source.read()
    except MissingExtraError:
        raise
    except Error as error:
        return _unreadable(source, str(error))


def _unreadable(one: Source | Recording | Unreadable, cause: str) -> Unreadable:
    return Unreadable(
        one.name, cause, *(getattr(one, name, None) for name in Unreadable._fields[2:])
    )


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
    return list(run_by_run(job, recordings, n_jobs, client, progress))


def run_by_run(
    job: Job[Result],
    recordings: Sequence[Recording],
    n_jobs: int | None,
    client: Any = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """`in_runs`, for results that are too large to hold all at once."""
    runs, done = _runs(recordings), 0
    _prime_allocator()
    each = thread_count(n_jobs) // max(len(runs), 1) if client is None else 1
    work = partial(_on_opened, job, max(each, 1))
    with serial_blas():
        if client is not None:
            pending = on_cluster(work, runs, client)
        elif _is_worth_forking(recordings, n_jobs):
            from cfdiag.diagnosis.forking import on_forks

            work(recordings[:1])  # which loads the kernels once for all
            pending = on_forks(work, runs, min(thread_count(n_jobs), len(runs)))
        else:
            pending = mapped(work, runs, n_jobs)
        for result, run in zip(pending, runs, strict=True):
            done += len(run)
            if progress:
                progress(done, len(recordings))
            yield result


def _is_worth_forking(recordings: Sequence[Recording], n_jobs: int | None) -> bool:
    many_files = isinstance(recordings, LazyRecordings) and len(recordings) >= _FEWEST_TO_FORK
    return may_fork.get() and many_files and thread_count(n_jobs) > 1


@cache
def _prime_allocator() -> None:
    """Once glibc has freed a large block, it keeps smaller ones for reuse.

    Fresh pages for every batch cost half as much time again.
    """
    bytes(31 * 2**20)


def _on_opened(job: Job[Result], threads: int, run: Sequence[Recording]) -> Result:
    token = inner_threads.set(threads)
    try:
        return job(opened(run))
    except MissingExtraError:
        raise
    except Exception:
        if os.environ.get("CFDIAG_TRACEBACK"):
            raise
        return job(_unless_it_fails(job, one) for one in opened(run))
    finally:
        inner_threads.reset(token)


def _unless_it_fails(job: Job[Any], one: Recording | Unreadable) -> Recording | Unreadable:
    """Whatever goes wrong with one recording, it must not take the others with it."""
    try:
        job([one])
    except Exception as error:
        bug = f"a bug in cfdiag ({type(error).__name__}: {error}); CFDIAG_TRACEBACK=1 shows where"
        cause = "out of memory" if isinstance(error, MemoryError) else bug
        return _unreadable(
            one, str(error) if isinstance(error, Error) else f"not analysed: {cause}"
        )
    return one


def _runs(recordings: Sequence[Recording]) -> list[Sequence[Recording]]:
    if isinstance(recordings, LazyRecordings):
        size = min(max(len(recordings) // _FEWEST_RUNS, 1), _MOST_FILES_A_RUN)
        sources = recordings.sources
        return [LazyRecordings(sources[at : at + size]) for at in range(0, len(sources), size)]
    if len(recordings) < 2:
        return [recordings]
    shapes = chain.from_iterable(one.signal.shape for one in recordings)
    samples, channels = np.fromiter(shapes, int).reshape(-1, 2).T
    sizes = (samples * channels.clip(max=_COUNTED_CHANNELS)).clip(min=1024)
    total = sizes.sum()
    count = 2 * -(-total // (2 * _SAMPLES_A_RUN)) if total > _FEWEST_TO_SHARE else 1
    middles = np.cumsum(sizes) - sizes / 2
    cuts = np.flatnonzero(np.diff(middles * count // total)) + 1
    bounds = [0, *cuts.tolist(), len(recordings)]
    return [recordings[start:stop] for start, stop in pairwise(bounds)]
