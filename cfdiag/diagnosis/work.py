"""Splits recordings into runs, and spreads a job over threads, processes or a Dask cluster."""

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

# The runs do not depend on the number of workers, so the results do not either.
_MAX_FILES_PER_RUN = 32
_MIN_RUNS = 16
_SAMPLES_PER_RUN = 2**21  # four batches
_MIN_SAMPLES_FOR_THREADS = 2**18  # below this, threads cost more than they save
_MIN_FILES_TO_FORK = 128
_MAX_COUNTED_CHANNELS = 8  # so that a run with many channels still holds several recordings


def as_recordings(given: Any, rate: float | None) -> Sequence[Recording]:
    """Return a sequence of recordings, from any of the forms that users may pass."""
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
    return [item if isinstance(item, Recording) else _from_signal(item, rate) for item in given]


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
    """Read each recording in turn. A file that cannot be read becomes an `Unreadable`."""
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


def _unreadable(source: Source | Recording | Unreadable, cause: str) -> Unreadable:
    return Unreadable(
        source.name, cause, *(getattr(source, name, None) for name in Unreadable._fields[2:])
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
    """Return the job's result for each run of recordings, in order."""
    return list(run_by_run(job, recordings, n_jobs, client, progress))


def run_by_run(
    job: Job[Result],
    recordings: Sequence[Recording],
    n_jobs: int | None,
    client: Any = None,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """Yield the results of `in_runs` one by one, for when they are too large to hold at once."""
    runs, done = _runs(recordings), 0
    _prime_allocator()
    threads_per_run = thread_count(n_jobs) // max(len(runs), 1) if client is None else 1
    work = partial(_run_job, job, max(threads_per_run, 1))
    with serial_blas():
        if client is not None:
            pending = on_cluster(work, runs, client)
        elif _is_worth_forking(recordings, n_jobs):
            from cfdiag.diagnosis.forking import on_forks

            work(recordings[:1])  # load the kernels once, before the fork
            pending = on_forks(work, runs, min(thread_count(n_jobs), len(runs)))
        else:
            pending = mapped(work, runs, n_jobs)
        for result, run in zip(pending, runs, strict=True):
            done += len(run)
            if progress:
                progress(done, len(recordings))
            yield result


def _is_worth_forking(recordings: Sequence[Recording], n_jobs: int | None) -> bool:
    many_files = isinstance(recordings, LazyRecordings) and len(recordings) >= _MIN_FILES_TO_FORK
    return may_fork.get() and many_files and thread_count(n_jobs) > 1


@cache
def _prime_allocator() -> None:
    """Allocate and free a large block, after which glibc keeps smaller ones for reuse.

    Otherwise every batch gets fresh pages, which takes half as long again.
    """
    bytes(31 * 2**20)


def _run_job(job: Job[Result], threads: int, run: Sequence[Recording]) -> Result:
    token = inner_threads.set(threads)
    try:
        return job(opened(run))
    except MissingExtraError:
        raise
    except Exception:
        if os.environ.get("CFDIAG_TRACEBACK"):
            raise
        return job(_recording_or_failure(job, recording) for recording in opened(run))
    finally:
        inner_threads.reset(token)


def _recording_or_failure(
    job: Job[Any], recording: Recording | Unreadable
) -> Recording | Unreadable:
    """Try the job on one recording, and return an `Unreadable` in its place if that fails."""
    try:
        job([recording])
    except Exception as error:
        bug = f"a bug in cfdiag ({type(error).__name__}: {error}); CFDIAG_TRACEBACK=1 shows where"
        cause = "out of memory" if isinstance(error, MemoryError) else bug
        return _unreadable(
            recording, str(error) if isinstance(error, Error) else f"not analysed: {cause}"
        )
    return recording


def _runs(recordings: Sequence[Recording]) -> list[Sequence[Recording]]:
    if isinstance(recordings, LazyRecordings):
        size = min(max(len(recordings) // _MIN_RUNS, 1), _MAX_FILES_PER_RUN)
        sources = recordings.sources
        return [LazyRecordings(sources[at : at + size]) for at in range(0, len(sources), size)]
    if len(recordings) < 2:
        return [recordings]
    shapes = chain.from_iterable(recording.signal.shape for recording in recordings)
    samples, channels = np.fromiter(shapes, int).reshape(-1, 2).T
    sizes = (samples * channels.clip(max=_MAX_COUNTED_CHANNELS)).clip(min=1024)
    total = sizes.sum()
    count = 2 * -(-total // (2 * _SAMPLES_PER_RUN)) if total > _MIN_SAMPLES_FOR_THREADS else 1
    middles = np.cumsum(sizes) - sizes / 2
    cuts = np.flatnonzero(np.diff(middles * count // total)) + 1
    bounds = [0, *cuts.tolist(), len(recordings)]
    return [recordings[start:stop] for start, stop in pairwise(bounds)]
