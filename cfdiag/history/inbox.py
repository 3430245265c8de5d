"""Which recordings in a watched folder are new and whole, and what is known of each."""

import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cfdiag.errors import Error
from cfdiag.history.clock import time_of, times_in
from cfdiag.history.database import storable
from cfdiag.history.history import History
from cfdiag.history.writing import UNREAD, Arrival, note_arrival
from cfdiag.readers import FileSource, gather
from cfdiag.readers.batch import is_manifest_file
from cfdiag.readers.paths import manifest_in, passed_over_in_words, signal_files
from cfdiag.readers.spelling import legible

_TAIL_BYTES = 4096
_OPEN_SECONDS = 60  # a logger may never close its file
_DONE = f"""
    SELECT stamp FROM arrivals LEFT JOIN readings ON id = reading
    WHERE key = ? AND ifnull(digest, '') NOT LIKE '{UNREAD}%'"""
_CHANNEL = re.compile(r" \[.*\]$")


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
        self._told: set[str] = set()  # causes for which files were passed over
        self.is_waiting = False
        self._done: dict[str, str] = {}
        self._met: set[str] = set()

    def look(self) -> list[Ready]:
        """The recordings that wait to be diagnosed, oldest first."""
        self.is_waiting, self._met = False, set()
        passed_over = Counter[str]()
        found = map(str, signal_files(self.folder, passed_over))
        files = [path for path in found if path not in self._own]
        if not passed_over.keys() <= self._told:
            self._told |= passed_over.keys()
            self._warn(f"{legible(str(self.folder))}: {passed_over_in_words(passed_over)}")
        self._recall(self._key(path, None) for path in files)
        listed, held = self._listed(files)
        sources = [source for own in listed.values() for source in own]
        self._recall(self._key(one.path, one) for one in sources)
        present = {*files, *listed, *(one.path for one in sources), *self._listings}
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
        # Memory is kept only for what is there now. The history has the rest.
        self._done = {key: self._done[key] for key in self._met}
        self._first_seen = {k: v for k, v in self._first_seen.items() if k in present}
        self._refused &= present
        return sorted(ready, key=lambda one: time_of(one.source.time, one.source.path).time)

    def _recall(self, keys: Iterable[str]) -> None:
        """What could not be read gets another try at each start: the options may be right now."""
        self._met.update(keys)
        if new := self._met - self._done.keys():
            with self._history.transaction() as db:
                for key in new:
                    (self._done[key],) = db.execute(_DONE, (key,)).fetchone() or [""]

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
        self._listings = {table: own for table, own in self._listings.items() if table in tables}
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
        if not self._done.get(key) and self._was_moved(arrival, stamp):
            return
        try:
            yield Ready(source or self._source(path), arrival)
        except Error as error:
            self.mark_done(arrival)
            self._warn(str(error))

    def _was_moved(self, arrival: Arrival, stamp: str) -> bool:
        """Whether it is a file that is done, under another path. A new name that only corrects
        its time is diagnosed again."""
        alike = "SELECT key, stamp, reading FROM arrivals WHERE tail = ? AND size = ? AND key != ?"
        with self._history.transaction() as db:
            found = db.execute(alike, (arrival.tail, arrival.size, arrival.key)).fetchall()
        new = self.folder / _CHANNEL.sub("", arrival.key)
        for key, earlier, reading in found:
            old = self.folder / _CHANNEL.sub("", key)
            is_redated = old.parent == new.parent and times_in(old.stem) != times_in(new.stem)
            # A copy has a new modification time, but keeps its name.
            is_same = earlier.startswith(f"{stamp} ") or old.name == new.name
            if is_same and not (old.exists() or (self.folder / key).exists() or is_redated):
                with self._history.transaction(write=True) as db:
                    note_arrival(db, arrival, reading)
                self.mark_done(arrival)
                return True
        return False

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
        if not self._done.get(key):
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
