"""Diagnoses a folder's files into a history as they arrive, and announces changes of status."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from cfdiag.errors import Error, FileError
from cfdiag.history.board import status_board
from cfdiag.history.clock import saved_at
from cfdiag.history.database import LockedError, moment
from cfdiag.history.events import Events
from cfdiag.history.history import History
from cfdiag.history.inbox import Inbox, Ready
from cfdiag.history.status import TIMES, AsOf, Row
from cfdiag.history.writing import key_of
from cfdiag.recording import LazyRecordings

_MAX_BATCH_FILES = 256
_MIN_WAIT_SECONDS = 0.05


class Watcher:
    """Runs `cfdiag watch`.

    Args:
        model: returns the current model, and is called before each batch of files.
        facts: options for the readers.
        settle: seconds that a file must stay unchanged before it is read.
        tell: is called with a machine's row of `status` when its priority changes, or it turns
            stale or fresh. The row's `was` is the earlier priority.
        warn: is called with a message about any problem that does not stop the watch.
    """

    def __init__(
        self,
        folder: Path,
        history: History,
        model: Callable[[], Any],
        *,
        facts: Mapping[str, Any],
        settle: float,
        tell: Callable[[Row], None],
        warn: Callable[[str], None],
    ) -> None:
        if not folder.is_dir():
            raise FileError(
                f"{folder}: {'is not a folder' if folder.exists() else 'no such folder'}"
            )
        self._history, self._model, self._tell, self._warn = history, model, tell, warn
        self._events, self._settle = Events(), settle
        self._inbox = Inbox(
            folder, history, facts, settle, self._report_problem, self._events.is_open
        )
        self._last_model, self._last_problem, self._has_news = None, "", True
        self.diagnosed, self.all_sound = 0, True

    def run(self, poll: float, once: bool = False) -> None:
        """Scan after each file event, and every `poll` seconds. `once` stops when no file waits."""
        inbox = self._inbox
        with nullcontext() if once else self._events.following(inbox.folder, self._warn):
            while True:
                try:
                    self.step()
                except LockedError as error:
                    if once:
                        raise
                    self._warn_once(f"{error}".partition(";")[0] + "; the files wait for it")
                    continue
                except FileError:
                    if once or self._history.path.exists():
                        raise
                    self._warn_once(f"{self._history.path}: is away; the files wait for it")
                if once and not inbox.is_waiting:
                    return
                time.sleep(
                    _MIN_WAIT_SECONDS
                )  # a file that is being copied sends events without end
                self._events.wait(min(self._settle / 2, poll) if inbox.is_waiting else poll)

    def step(self) -> None:
        """Diagnose every file that is ready."""
        if self._last_model is not None:
            with self._history.transaction():  # fail if the file has gone, rather than create it
                pass
        if (model := self._model()) is not self._last_model:
            self._history.diagnose(model, [])  # a reset baseline counts as a repair
            self._last_model, self._has_news = model, True
        try:
            ready = self._inbox.look()
        except FileNotFoundError:  # a file or a folder was moved away during the scan
            self._inbox.is_waiting = self._inbox.folder.is_dir()
            if not self._inbox.is_waiting:
                self._warn_once(f"{self._inbox.folder}: is gone; waiting for it")
            return
        except OSError as error:  # as when a share drops out
            self._warn_once(
                f"{error.filename}: cannot be read: {error.strerror}; nothing is diagnosed"
            )
            return
        for batch in _batches(ready):
            self._has_news = True
            self._diagnose(batch)
            self._announce({key_of(item.source.machine) for item in batch})
        if self._has_news:
            self._announce()
        self._last_problem, self._has_news = "", False

    def _diagnose(self, batch: Sequence[Ready]) -> None:
        sources, arrivals = zip(*batch, strict=True)
        try:
            table = self._history.diagnose(
                self._model(), LazyRecordings(sources), arrivals=arrivals
            )
        except FileError:  # the history failed; an unreadable recording only gives bad data
            raise
        except Exception as error:  # a reader's missing package, or too little memory
            if len(batch) > 1:
                for item in batch:
                    self._diagnose([item])
                return
            cause = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            self._report_problem(f"{sources[0].name}: is left for the next start: {cause}")
        else:
            self.diagnosed += len(table)
            for source, row in zip(sources, table.itertuples(), strict=True):
                # Do not warn of a stopped machine, or of a file that was moved before it was read.
                if row.verdict == "bad data" and not row.stopped and saved_at(source.path):
                    note = row.note if row.name in row.note else f"{row.name}: {row.note}"
                    self._report_problem(f"bad data: {note}")
        for arrival in arrivals:
            self._inbox.mark_done(arrival)

    def _announce(self, machines: Collection[str] | None = None) -> None:
        """Announce a change before storing it, so that a crash can repeat it but not lose it."""
        with self._history.transaction() as db:
            # Count from the newest reading, or every machine would be stale during a backlog.
            rows = status_board(db, AsOf(), machines).machines
            told = {key: state for key, *state in db.execute("SELECT * FROM announced")}
        news = []
        for row in rows:
            key = key_of(row["machine"])
            was, was_stale = told.get(key, (None, False))
            if row["stopped"] and row["priority"] in (None, was):
                continue
            # Missing data is judged only after all batches, when every point has had its turn.
            is_new = row["priority"] != was and (machines is None or row["priority"])
            if is_new or (machines is None and row["stale"] != was_stale):
                times = {name: moment(row[name]) for name in TIMES if row[name] is not None}
                self._tell({"machine": None, "priority": None, "was": was} | row | times)
                news.append((key, row["priority"], row["stale"]))
        if news:
            with self._history.transaction(write=True) as db:
                db.executemany("REPLACE INTO announced VALUES (?, ?, ?)", news)

    def _report_problem(self, line: str) -> None:
        self.all_sound = False
        self._warn(line)

    def _warn_once(self, problem: str) -> None:
        if problem != self._last_problem:
            self._report_problem(problem)
        self._last_problem = problem


def _batches(ready: Sequence[Ready]) -> Iterator[list[Ready]]:
    """Put at most one recording of a point in each batch, so that a backlog hides no change."""
    turns, rounds = Counter[tuple](), defaultdict(list)
    for item in ready:
        place = key_of(item.source.machine), key_of(item.source.point)
        rounds[turns[place]].append(item)
        turns[place] += 1
    for batch in rounds.values():
        yield from (
            batch[at : at + _MAX_BATCH_FILES] for at in range(0, len(batch), _MAX_BATCH_FILES)
        )
