"""Scans a watched folder for recordings that are new and completely written."""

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
from cfdiag.history.writing import UNREAD, Arrival, store_arrival
from cfdiag.readers import FileSource, gather
from cfdiag.readers.batch import is_manifest_file
from cfdiag.readers.paths import manifest_in, signal_files, skipped_files_message
from cfdiag.readers.spelling import legible

_TAIL_BYTES = 4096
_OPEN_FILE_WAIT_SECONDS = 60  # a logger may never close its file
_STAMP_WHEN_DIAGNOSED = f"""
    SELECT stamp FROM arrivals LEFT JOIN readings ON id = reading
    WHERE key = ? AND ifnull(digest, '') NOT LIKE '{UNREAD}%'"""
_CHANNEL = re.compile(r" \[.*\]$")


class Ready(NamedTuple):
    source: FileSource
    arrival: Arrival


class Inbox:
    """Tracks which files of a folder are already in a history.

    A file's *stamp* is its size and modification time, and shows whether the file has changed.

    Attributes:
        is_waiting: whether the last scan found a file that may still be growing.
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
        self._history_files = {f"{history.path.resolve()}{end}" for end in ("", "-journal")}
        self._first_seen: dict[str, tuple[str, float]] = {}
        self._manifests: dict[str, tuple[str, list[Any] | None]] = {}
        self._unreadable: set[str] = set()
        self._reported_causes: set[str] = set()
        self.is_waiting = False
        self._done: dict[str, str] = {}
        self._keys_seen: set[str] = set()

    def look(self) -> list[Ready]:
        """Scan the folder, and return the recordings that are ready to diagnose, oldest first."""
        self.is_waiting, self._keys_seen = False, set()
        passed_over = Counter[str]()
        found = map(str, signal_files(self.folder, passed_over))
        files = [path for path in found if path not in self._history_files]
        if not passed_over.keys() <= self._reported_causes:
            self._reported_causes |= passed_over.keys()
            self._warn(f"{legible(str(self.folder))}: {skipped_files_message(passed_over)}")
        self._load_stamps(self._key(path, None) for path in files)
        listed, held_folders = self._manifest_sources(files)
        sources = [source for rows in listed.values() for source in rows]
        self._load_stamps(self._key(source.path, source) for source in sources)
        present = {*files, *listed, *(source.path for source in sources), *self._manifests}
        files = [path for path in files if path not in listed and path not in self._manifests]
        ready: list[Ready] = []
        candidates = [(source.path, source) for source in sources]
        candidates += [(path, None) for path in files]
        for path, source in candidates:
            if source or not path.startswith(held_folders):
                try:
                    ready += self._if_ready(path, source)
                except FileNotFoundError:  # the file has yet to arrive, or was moved away
                    pass
                except OSError as error:
                    if path not in self._unreadable:
                        self._warn(f"{legible(path)}: cannot be read: {error.strerror}")
                    self._unreadable.add(path)
        # Forget the files that have gone, so that memory does not grow.
        self._done = {key: self._done[key] for key in self._keys_seen}
        self._first_seen = {
            path: seen for path, seen in self._first_seen.items() if path in present
        }
        self._unreadable &= present
        return sorted(ready, key=lambda item: time_of(item.source.time, item.source.path).time)

    def _load_stamps(self, keys: Iterable[str]) -> None:
        """Look up which files were diagnosed. Unreadable files are left out, so that each start
        tries them again with its new options."""
        self._keys_seen.update(keys)
        if new := self._keys_seen - self._done.keys():
            with self._history.transaction() as db:
                for key in new:
                    row = db.execute(_STAMP_WHEN_DIAGNOSED, (key,)).fetchone()
                    self._done[key] = row[0] if row else ""

    def mark_done(self, arrival: Arrival) -> None:
        self._done[arrival.key] = arrival.stamp

    def _manifest_sources(self, files: list[str]) -> tuple[dict[str, list[Any]], tuple[str, ...]]:
        """Return the manifests' rows by file, and the folders that wait for their manifest."""
        folders = {self.folder, *(Path(path).parent for path in files)}
        folders |= {
            parent
            for folder in folders
            for parent in folder.parents
            if parent.is_relative_to(self.folder)
        }
        tables = {str(found) for found in map(manifest_in, folders) if found}
        for path in files:
            with suppress(OSError):
                done_stamp = self._done.get(self._key(path, None), "")
                is_new = not done_stamp.startswith(f"{_stamp(path)} ")
                if path in self._manifests or (is_new and is_manifest_file(Path(path))):
                    tables.add(path)
        self._manifests = {
            table: listing for table, listing in self._manifests.items() if table in tables
        }
        listed: dict[str, list[Any]] = {}
        held = []
        for table in sorted(tables):
            sources = self._manifest_rows(table)
            if sources is None:
                held.append(os.path.join(Path(table).parent, ""))  # noqa: PTH118  # with its slash
            for source in sources or ():
                listed.setdefault(os.path.normpath(source.path), []).append(source)
        return listed, tuple(held)

    def _manifest_rows(self, table: str) -> list[Any] | None:
        stamp = _stamp(table)
        if self._manifests.setdefault(table, ("", None))[0] != stamp:
            if not self._is_complete(table, stamp):
                return None
            try:
                self._manifests[table] = stamp, gather(table, **self._facts).recordings.sources
            except Error as error:
                self._manifests[table] = stamp, None
                self._warn(f"{error}; the files beside it wait until it is put right")
        return self._manifests[table][1]

    def _if_ready(self, path: str, source: Any) -> Iterator[Ready]:
        key, stamp = self._key(path, source), _stamp(path)
        row = source and (source.machine, source.point, source.time and source.time.isoformat())
        full_stamp = f"{stamp} {row!a}"
        # A file stays done when the next day's manifest no longer lists it.
        if self._done.get(key, "").startswith(full_stamp if source else f"{stamp} "):
            return
        if not self._is_complete(path, stamp):
            return
        size = int(stamp.split()[0])
        arrival = Arrival(
            key, full_stamp, size, _tail_digest(path, size), self._partial_reading(key, path, size)
        )
        if not self._done.get(key) and self._was_moved(arrival, stamp):
            return
        try:
            yield Ready(source or self._source(path), arrival)
        except Error as error:
            self.mark_done(arrival)
            self._warn(str(error))

    def _was_moved(self, arrival: Arrival, stamp: str) -> bool:
        """Detect a file that was already diagnosed under another path, and store the move.

        A file that was renamed to correct its time does not count, and is diagnosed again.
        """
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
                    store_arrival(db, arrival, reading)
                self.mark_done(arrival)
                return True
        return False

    def _source(self, path: str) -> Any:
        """Name a file's machine and then its point after its subfolders, unless the options do."""
        lacking = [name for name in ("machine", "point") if name not in self._facts]
        folders = map(legible, Path(path).relative_to(self.folder).parts[:-1])
        facts = {**self._facts, **dict(zip(lacking, folders, strict=False))}
        return gather(path, **facts).recordings.sources[0]

    def _key(self, path: str, source: Any) -> str:
        """Identify a file by its relative path, so that the folder can be moved."""
        name = os.path.relpath(path, self.folder)
        is_one_of_several = source and source.channel not in (None, self._facts.get("channel"))
        return str(storable(f"{name} [{source.channel}]" if is_one_of_several else name))

    def _is_complete(self, path: str, stamp: str) -> bool:
        """Whether a file has stayed unchanged for long enough."""
        if self._first_seen.get(path, ("",))[0] != stamp:
            found = Path(path).stat()
            age = time.time() - max(found.st_mtime, found.st_ctime)
            # A file server's clock may be wrong, so time any change that was seen here.
            age = 0 if path in self._first_seen else max(age, 0)
            self._first_seen[path] = stamp, time.monotonic() - age
        needed = max(self._settle, _OPEN_FILE_WAIT_SECONDS) if self._is_open(path) else self._settle
        is_complete = time.monotonic() - self._first_seen[path][1] >= needed
        self.is_waiting |= not is_complete
        return is_complete

    def _partial_reading(self, key: str, path: str, size: int) -> int | None:
        """Find the reading that was made from a file's first part, while its copy had stalled."""
        if not self._done.get(key):
            return None
        with self._history.transaction() as db:
            old = db.execute("SELECT size, tail, reading FROM arrivals WHERE key = ?", (key,))
            earlier, tail, reading = old.fetchone() or (size, None, None)
        return reading if earlier < size and _tail_digest(path, earlier) == tail else None


def _stamp(path: str) -> str:
    found = Path(path).stat()
    return f"{found.st_size} {found.st_mtime_ns}"


def _tail_digest(path: str, size: int) -> str:
    """Hash the last bytes before `size`. Skip the header, which a writer may fill in last."""
    start = max(size - _TAIL_BYTES, size // 2)
    if not Path(path).is_file():  # a pipe would never answer
        return ""
    try:
        with Path(path).open("rb") as file:
            file.seek(start)
            return hashlib.sha256(file.read(size - start)).hexdigest()[:16]
    except PermissionError:  # the file's reader will report this
        return ""
