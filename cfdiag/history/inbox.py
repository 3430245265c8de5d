"""Which recordings in a watched folder are new and whole, and what is known of each."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cfdiag.errors import Error
from cfdiag.history.database import storable
from cfdiag.history.history import History
from cfdiag.history.writing import UNREAD, Arrival, time_of
from cfdiag.readers import FileSource, gather
from cfdiag.readers.batch import is_manifest_file
from cfdiag.readers.paths import manifest_in, signal_files
from cfdiag.readers.spelling import legible

_TAIL_BYTES = 4096
_OPEN_SECONDS = 60  # a logger may never close its file


class Ready(NamedTuple):
    source: FileSource
    arrival: Arrival


class Inbox:
    """A folder, and what a history has of it.

    Attributes:
        is_waiting: whether the last look found a file that may still be growing.
    """

    def __init__(
        self,
        folder: Path,
        history: History,
        facts: Mapping[str, Any],
        settle: float,
        warn: Callable[[str], None],
        is_open: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self.folder, self._facts, self._settle = folder.resolve(), facts, settle
        self._history, self._warn, self._is_open = history, warn, is_open
        self._own = {f"{history.path.resolve()}{end}" for end in ("", "-journal")}
        self._first_seen: dict[str, tuple[str, float]] = {}
        self._listings: dict[str, tuple[str, list[Any] | None]] = {}
        self._refused: set[str] = set()
        self.is_waiting = False
        with history.transaction(write=True) as db:
            # What could not be read gets another try: the options may have been put right.
            self._done: dict[str, str] = dict(
                db.execute(
                    "SELECT key, stamp FROM arrivals LEFT JOIN readings ON id = reading "
                    f"WHERE ifnull(digest, '') NOT LIKE '{UNREAD}%'"
                )
            )

    def look(self) -> list[Ready]:
        """The recordings that wait to be diagnosed, oldest first."""
        self.is_waiting = False
        files = [str(path) for path in signal_files(self.folder) if str(path) not in self._own]
        listed, held = self._listed(files)
        sources = [source for own in listed.values() for source in own]
        files = [path for path in files if path not in listed and path not in self._listings]
        ready: list[Ready] = []
        for path, source in (*((one.path, one) for one in sources), *((f, None) for f in files)):
            if source or not path.startswith(held):
                try:
                    ready += self._ready(path, source)
                except FileNotFoundError:  # it is yet to come, or was moved away
                    pass
                except OSError as error:
                    if path not in self._refused:
                        self._warn(f"{legible(path)}: cannot be read: {error.strerror}")
                    self._refused.add(path)
        return sorted(ready, key=lambda one: time_of(one.source.time, one.source.path)[0])

    def mark_done(self, arrival: Arrival) -> None:
        self._done[arrival.key] = arrival.stamp

    def _listed(self, files: list[str]) -> tuple[dict[str, list[Any]], tuple[str, ...]]:
        """The manifests' rows by file, and the folders whose manifest cannot be read as yet."""
        folders = {self.folder, *(Path(path).parent for path in files)}
        folders |= {up for one in folders for up in one.parents if up.is_relative_to(self.folder)}
        tables = {str(found) for found in map(manifest_in, folders) if found}
        for path in files:
            with suppress(OSError):
                is_new = not self._done.get(self._key(path, None), "").startswith(
                    f"{_stamp(path)} "
                )
                if path in self._listings or (is_new and is_manifest_file(Path(path))):
                    tables.add(path)
        listed: dict[str, list[Any]] = {}
        held = []
        for table in sorted(tables):
            sources = self._rows_of(table)
            if sources is None:
                held.append(os.path.join(Path(table).parent, ""))  # noqa: PTH118  # with its slash
            for source in sources or ():
                listed.setdefault(os.path.normpath(source.path), []).append(source)
        return listed, tuple(held)

    def _rows_of(self, table: str) -> list[Any] | None:
        stamp = _stamp(table)
        if self._listings.setdefault(table, ("", None))[0] != stamp:
            if not self._is_whole(table, stamp):
                return None
            try:
                self._listings[table] = stamp, gather(table, **self._facts).recordings.sources
            except Error as error:
                self._listings[table] = stamp, None
                self._warn(f"{error}; the files beside it wait until it is put right")
        return self._listings[table][1]

    def _ready(self, path: str, source: Any) -> Iterator[Ready]:
        key, stamp = self._key(path, source), _stamp(path)
        row = source and (source.machine, source.point, source.time and source.time.isoformat())
        full_stamp = f"{stamp} {row!a}"
        # A manifest that is replaced by the next day's takes nothing back.
        if self._done.get(key, "").startswith(full_stamp if source else f"{stamp} "):
            return
        if not self._is_whole(path, stamp):
            return
        size = int(stamp.split()[0])
        arrival = Arrival(
            key, full_stamp, size, _tail(path, size), self._grown_from(key, path, size)
        )
        try:
            yield Ready(source or self._source(path), arrival)
        except Error as error:
            self.mark_done(arrival)
            self._warn(str(error))

    def _source(self, path: str) -> Any:
        """Its subfolders name its machine and then its point, as far as the options do not."""
        lacking = [name for name in ("machine", "point") if name not in self._facts]
        folders = map(legible, Path(path).relative_to(self.folder).parts[:-1])
        facts = {**self._facts, **dict(zip(lacking, folders, strict=False))}
        return gather(path, **facts).recordings.sources[0]

    def _key(self, path: str, source: Any) -> str:
        """It stays the same if the folder is moved."""
        name = os.path.relpath(path, self.folder)
        is_one_of_several = source and source.channel not in (None, self._facts.get("channel"))
        return str(storable(f"{name} [{source.channel}]" if is_one_of_several else name))

    def _is_whole(self, path: str, stamp: str) -> bool:
        """Whether it has been left alone for long enough."""
        if self._first_seen.get(path, ("",))[0] != stamp:
            found = Path(path).stat()
            age = time.time() - max(found.st_mtime, found.st_ctime)
            # Once it has been seen to change, a file server's clock is not taken on trust.
            age = 0 if path in self._first_seen else max(age, 0)
            self._first_seen[path] = stamp, time.monotonic() - age
        needed = max(self._settle, _OPEN_SECONDS) if self._is_open(path) else self._settle
        is_whole = time.monotonic() - self._first_seen[path][1] >= needed
        self.is_waiting |= not is_whole
        return is_whole

    def _grown_from(self, key: str, path: str, size: int) -> int | None:
        """The reading of this file's first part, if its copy stalled and then went on."""
        if key not in self._done:
            return None
        with self._history.transaction() as db:
            old = db.execute("SELECT size, tail, reading FROM arrivals WHERE key = ?", (key,))
            earlier, tail, reading = old.fetchone() or (size, None, None)
        return reading if earlier < size and _tail(path, earlier) == tail else None


def _stamp(path: str) -> str:
    found = Path(path).stat()
    return f"{found.st_size} {found.st_mtime_ns}"


def _tail(path: str, size: int) -> str:
    """A digest of the bytes before `size`. A header, which a writer may fill in last, is spared."""
    start = max(size - _TAIL_BYTES, size // 2)
    if not Path(path).is_file():  # a pipe would never answer
        return ""
    try:
        with Path(path).open("rb") as file:
            file.seek(start)
            return hashlib.sha256(file.read(size - start)).hexdigest()[:16]
    except PermissionError:  # its reader will say so
        return ""
