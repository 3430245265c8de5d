"""Listens for the operating system's notices that files in a folder have changed."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cfdiag.errors import importing

_OPEN_COUNT_CHANGE = {"opened": 1, "closed": -1, "closed_no_write": -1}  # Linux only
_READ_EVENTS = "opened", "closed_no_write"


class Events:
    """An event only brings the next scan forward, so a lost event never loses a file."""

    def __init__(self) -> None:
        self._changed, self._open = threading.Event(), Counter[str]()

    def dispatch(self, event: Any) -> None:
        if not event.is_directory and event.event_type in _OPEN_COUNT_CHANGE:
            self._open[event.src_path] += _OPEN_COUNT_CHANGE[event.event_type]
            if self._open[event.src_path] <= 0 or event.event_type == "closed":
                del self._open[event.src_path]
        if event.event_type not in _READ_EVENTS:
            self._changed.set()

    def is_open(self, path: str) -> bool:
        return self._open[path] > 0

    def wait(self, seconds: float) -> None:
        self._changed.wait(seconds)
        self._changed.clear()

    @contextmanager
    def following(self, folder: Path, warn: Callable[[str], None]) -> Iterator[None]:
        with importing("watching a folder", "watchdog"):
            from watchdog.observers import Observer
        observer = Observer()
        try:
            observer.schedule(self, str(folder), recursive=True)  # type: ignore[arg-type]
            observer.start()
        except OSError as error:  # the system limits how many folders may be watched
            warn(f"{folder}: gives no file events ({error.strerror}), so it is only polled")
        try:
            yield
        finally:
            if observer.is_alive():
                observer.stop()
                observer.join()
