"""Measures the time and peak memory of a call or a command in a new process, on Linux."""

import multiprocessing
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.common import Row, best_time

_ENOUGH_SECONDS = 0.6  # of warm calls
_MOST_CALLS = 7
_IMPORTED = ["cfdiag.diagnosis.stream", "cfdiag.evaluation", "cfdiag.report", "bench.scale.calls"]
# A child's `ru_maxrss` starts at its parent's size, so the command reports its own peak.
_COMMAND = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from cfdiag.cli import main
main()
"""

Call = Callable[[], object]


class Job(NamedTuple):
    """A call to time, the bare work that it cannot avoid, and an untimed step before each call."""

    call: Call
    floor: Call
    reset: Call = lambda: None


class Timing(NamedTuple):
    cold: float
    warm: float
    floor: float
    megabytes: float


def timing(prepare: Callable[..., Job], *arguments: object) -> Timing:
    """Time a job in a new process that has done its imports, but has loaded no kernel."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTED)
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_timing, prepare, *arguments).result()


def _timing(prepare: Callable[..., Job], *arguments: object) -> Timing:
    job = prepare(*arguments)
    job.reset()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = peak_megabytes()
    cold = best_time(job.call, 1, warm_up=False)
    megabytes = peak_megabytes() - before
    warm, start = [], time.perf_counter()
    while not warm or (len(warm) < _MOST_CALLS and time.perf_counter() < start + _ENOUGH_SECONDS):
        job.reset()
        warm.append(best_time(job.call, 1, warm_up=False))
    return Timing(cold, statistics.median(warm), best_time(job.floor, 2, False), megabytes)


def command(*arguments: object, **options: object) -> tuple[float, float]:
    """Return the seconds and peak megabytes of one whole process."""
    words = [sys.executable, "-c", _COMMAND, *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"cfdiag {' '.join(words[3:])} failed: {done.stderr.rpartition('Name:')[0]}")
    return time.perf_counter() - start, _peak(done.stderr)


def peak_megabytes() -> float:
    return _peak(Path("/proc/self/status").read_text())


def _peak(status: str) -> float:
    return int(status.rpartition("VmHWM:")[2].split()[0]) * 1024 / 1e6


HEADER = (
    "Call", "Input", "Sizes", "First call, ms", "Later calls, ms",
    "A bare FFT, read, write or product, ms", "Peak MB", "Time for ten times the input",
)  # fmt: skip


def row(name: str, unit: str, sizes: Sequence[int], timings: Sequence[Timing]) -> Row:
    """The growth is the largest input's time over the middle one's, scaled to a tenfold step."""
    cold, warm, floor, megabytes = zip(*timings, strict=True)
    growth = warm[-1] / warm[-2] * 10 * sizes[-2] / sizes[-1]
    times = [series([1000 * value for value in seconds]) for seconds in (cold, warm, floor)]
    return name, unit, series(sizes), *times, series(map(round, megabytes)), f"{growth:.1f}x"


def series(values: Sequence[float]) -> str:
    return " / ".join(f"{value:,.0f}" if value >= 10 else f"{value:.2g}" for value in values)
