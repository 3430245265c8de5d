"""Writes the report as one file that fetches nothing and is small enough to email."""

import base64
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from cfdiag import atomic
from cfdiag.diagnosis import Diagnoser, Progress, pretrained
from cfdiag.errors import FileError, InputError
from cfdiag.history import NEWEST, History, When
from cfdiag.history.history import as_of_for
from cfdiag.report.cards import Card, card_of
from cfdiag.report.fleet import Machine, latest_shown, machines_of, summary
from cfdiag.report.intake import as_recordings, separate_unnamed, temporary_history
from cfdiag.report.page import TITLE, Page, hash_of, plotting_script, policy, script
from cfdiag.report.panel import panel_of
from cfdiag.report.wording import many
from cfdiag.report.worklist import work_csv

FilePath = str | os.PathLike[str]

MOST_BYTES = 15_000_000
MOST_EXPLAINED = 50  # explaining a reading analyses it again, which takes time
_TRENDS_SHARE = 0.8  # the rest of the room is kept for the worst machines' spectra
_BYTES_PER_CARD, _BYTES_PER_READING = 3000, 70  # estimates that set a trend's length
_BYTES_PER_LINK = 600  # what a point adds to the lists, apart from its names
_MIN_IN_TREND, _ROWS = 12, 6


def write_report(
    model: Diagnoser | History | None,
    recordings: Any,
    path: FilePath | None = None,
    *,
    history: History | FilePath | None = None,
    title: str = TITLE,
    as_of: When = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Write one page about a fleet, which works offline and is at most 15 MB.

    `write_report(model, recordings, path)` diagnoses recordings: what `diagnose` takes, a
    `Manifest`, or the path of a manifest, folder or file. A model of None is the built-in one.
    With `history`, they are added to it, and the page is about all that it holds.
    `write_report(history, path)` needs neither a model nor recordings. `as_of` is that of
    `History.status`. With no history, it is by default the time of the newest recording.

    The page replaces `path` only once it is whole. `progress` is called with the steps done and
    their total.

    Returns a row a machine, worst first, with the diagnosis of the recording that decided its
    priority.

    Page numbers need a browser that prints CSS page margins, as Chromium does.
    """
    if isinstance(model, History):
        if path is not None:
            raise InputError("a history needs no recordings; to add some, pass it as history=")
        model, history, recordings, path = None, model, None, recordings
    elif isinstance(recordings, History):
        history, recordings = recordings, None
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is {path!r}; give the page's file, such as report.html")
    history = history if history is None or isinstance(history, History) else History(history)
    if history and Path(path).resolve() == history.path.resolve():
        raise FileError(f"{path}: is the history, and is not replaced; give another name")
    report, count, diagnoser = progress or (lambda done, total: None), 0, None
    if recordings is not None or not history:
        diagnoser = pretrained() if model is None else model
        recordings = as_recordings(diagnoser, recordings)
        count = len(recordings)

    def report_machines(done: int, total: int) -> None:
        report(*((count + count * done // total, 2 * count) if count else (done, total)))

    # The file is opened first, so that a bad path fails before the work.
    with (
        atomic.replacing(path) as file,
        nullcontext(history) if history else temporary_history() as store,
    ):
        if diagnoser is not None:
            store.diagnose(diagnoser, recordings, progress=lambda n, _: report(n, 2 * count))
        unnamed = set() if history else separate_unnamed(store)
        when = as_of_for(as_of if history else as_of or NEWEST)._replace(ageless=unnamed)
        with store.transaction() as db:
            machines = machines_of(db, when)
        if not machines:
            raise _no_readings_error(store, as_of)
        subject = "recording" if len(unnamed) == len(machines) else "machine"
        page = Page(title, subject, has_history=bool(history))
        builder = _PageBuilder(page, store, machines, latest_shown(when), diagnoser)
        file.write(builder.build(report_machines))
    return summary(machines)


class _PageBuilder:
    """Fills the page up to its size limit: first with the lists, then trends, and then spectra."""

    def __init__(
        self,
        page: Page,
        history: History,
        machines: Sequence[Machine],
        until: int,
        model: Diagnoser | None,
    ) -> None:
        self._page, self._history, self._machines = page, history, machines
        self._until, self._model, self._explained, self._used = until, model, 0, 0
        self._cards: dict[str, list[Card]] = {}
        self._articles: dict[str, Markup] = {}
        self._with_panels: set[int] = set()
        page.with_cards, page.with_panels = self._cards, self._with_panels

    def build(self, progress: Progress) -> bytes:
        points = sum(len(machine.points) for machine in self._machines)
        links = sum(
            _BYTES_PER_LINK + 6 * len(self._page.anchor(machine, point))
            for machine in self._machines
            for point in machine.points
        )
        room = MOST_BYTES - len(self._render([])) - links
        max_in_trend = int((_TRENDS_SHARE * room / points - _BYTES_PER_CARD) / _BYTES_PER_READING)
        max_in_trend, total = max(max_in_trend, _MIN_IN_TREND), 2 * len(self._machines)
        for done, machine in enumerate(self._machines, 1):
            if not self._add_if_it_fits(
                machine, self._add_cards, _TRENDS_SHARE * room, max_in_trend
            ):
                break
            progress(done, total)
        with_spectra = 0
        for machine in self._machines[: len(self._cards)]:
            if not self._add_if_it_fits(machine, self._add_panels, room):
                break
            with_spectra += 1
            progress(total // 2 + with_spectra, total)
        progress(total, total)
        return self._render(self._left_out(with_spectra, max_in_trend))

    def _add_cards(self, db: sqlite3.Connection, machine: Machine, max_in_trend: int) -> None:
        cards = [card_of(db, point, self._until, _ROWS, max_in_trend) for point in machine.points]
        self._cards[machine.key] = cards

    def _add_panels(self, db: sqlite3.Connection, machine: Machine) -> None:
        """Add the spectra of the last visit, and those behind the priority and the findings."""
        decided = {finding["reading"] for finding in machine.active}
        for card in self._cards[machine.key]:
            shown = card.point.shown
            wanted = {reading.id for reading in (shown, *card.last_visit) if reading} | decided
            for reading in sorted(card.choices, key=lambda choice: choice != shown):
                if reading.id in wanted:
                    is_explained = reading == shown and self._explained < MOST_EXPLAINED
                    model = self._model if is_explained else None
                    card.panels.append(panel_of(db, reading, model, is_full=reading == shown))
                    self._explained += bool(card.panels[-1].bars)
                    self._with_panels.add(reading.id)

    def _add_if_it_fits(
        self, machine: Machine, add: Callable[..., None], room: float, *more: Any
    ) -> bool:
        """Add to a machine's part of the page, unless the page would then exceed `room`."""
        # Each machine gets a transaction, so that a long report does not keep writers waiting.
        with self._history.transaction() as db:
            add(db, machine, *more)
        cards, before = self._cards[machine.key], self._articles.get(machine.key, "")
        article = self._page.render("machine.html", machine=machine, cards=cards)
        used = self._used + len(article.encode()) - len(before.encode())
        if used <= room:
            self._articles[machine.key], self._used = article, used
            return True
        self._with_panels -= {panel.reading.id for card in cards for panel in card.panels}
        if not before:
            del self._cards[machine.key]
        return False

    def _left_out(self, with_spectra: int, max_in_trend: int) -> list[str]:
        count, subject, omissions = len(self._machines), self._page.subject, []
        if len(self._cards) < count:
            omissions.append(f"the trends of the last {many(count - len(self._cards), subject)}")
        if any(card.is_shortened for cards in self._cards.values() for card in cards):
            omissions.append(
                f"all but the worst {max_in_trend:,} or so readings of each trend, spread over time"
            )
        if with_spectra < count:
            omissions.append(f"the spectra of the last {many(count - with_spectra, subject)}")
        return omissions

    def _render(self, left_out: Sequence[str]) -> bytes:
        csv = base64.b64encode(work_csv(self._machines)).decode()
        overview = self._page.overview(self._machines, f"data:text/csv;base64,{csv}")
        return self._page.whole(
            [overview, *self._articles.values()],
            machines=self._machines,
            left_out=left_out,
            source=_describe_model(self._model),
            policy=policy(f"{hash_of(script())} {hash_of(plotting_script())}"),
            script=Markup(script()),
            plotting_script=Markup(plotting_script()),
        ).encode()


def _no_readings_error(history: History, as_of: When) -> InputError:
    if len(history):
        return InputError(f"as_of is {as_of!r}, before the first reading; give a later time")
    return InputError(f"{history.path}: has no readings; diagnose some into it first")


def _describe_model(model: Diagnoser | None) -> str:
    if model is None:
        return "The results are those kept in the history."
    knowledge, cases = model.snapshot()
    if not (taught := sum(case.label is not None for case in cases)):
        return "The built-in model answered. It has no baseline of any machine."
    labels = ", ".join(str(label) for _, label in sorted(knowledge.spellings.items()))
    return f"The model was taught on {many(taught, 'labelled recording')} of: {labels}."
