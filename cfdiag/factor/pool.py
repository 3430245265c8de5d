"""Threads that live for one call, so that a fork or a second caller finds nothing shared."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


def serial_map(work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    return [work(task) for task in tasks]


@contextmanager
def mapping(threads: int) -> Iterator[Map]:
    """A `map` over `threads` threads, the caller's among them, with results in task order."""
    if threads == 1:
        yield serial_map
        return
    with ThreadPoolExecutor(threads - 1) as pool:

        def threaded_map(work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
            waiting = list(enumerate(tasks))[::-1]
            results: list[Any] = [None] * len(waiting)

            def drain() -> None:
                while True:
                    try:
                        place, task = waiting.pop()
                    except IndexError:
                        return
                    results[place] = work(task)

            others = [pool.submit(drain) for _ in range(min(threads, len(waiting)) - 1)]
            try:
                drain()
            finally:
                waiting.clear()
            for other in others:
                other.result()
            return results

        yield threaded_map


def spans(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
