"""Recordings rated once, on which a model and the baseline are taught and tested fold by fold."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.cases import Case, condition_key, conditions_of, spread_rows
from cfdiag.columns import (
    Layout,
    Origin,
    Outline,
    Problem,
    Purpose,
    Rated,
    Readings,
    Unreadable,
    ranked,
)
from cfdiag.diagnosis import (
    FAULT,
    NORMAL,
    Diagnoser,
    Intake,
    Knowledge,
    Progress,
    in_runs,
    run_by_run,
    select,
    verdict_frame,
    verdict_table,
    windows_kept,
)
from cfdiag.evaluation import baseline
from cfdiag.evaluation.spool import Spool
from cfdiag.papers.collaborative import PaperDiagnoser
from cfdiag.recording import Recording

_JUDGED_AT_ONCE = 256  # recordings
_DIAGNOSIS = ["name", "verdict", "condition", "confidence", "novelty", "note"]

Cases = Mapping[int, Case]
"""By position among the recordings."""


class _Found(NamedTuple):
    """One recording: its case, why it has none, or its need of a layout; and all its ratings."""

    case: Case | Unreadable | Outline
    windows: dict[int, np.ndarray]


class Trial:
    """Every window of each of the `cases` is spooled, in each layout that can take it.

    With a `paper`, that is what is tested, and the `model` only reads and screens the recordings.
    """

    noun, baseline_input = "recordings", "the log spectrum"

    def __init__(
        self,
        model: Diagnoser,
        recordings: Sequence[Recording],
        conditions: Sequence[str | None],
        client: Any,
        progress: Progress,
        paper: PaperDiagnoser | None = None,
    ) -> None:
        self._paper = paper
        self._model, self._recordings, self._one_baseline = model, recordings, threading.Lock()
        how = {"n_jobs": model.n_jobs, "client": client}
        intake = model.intake()
        self._learns = any(family.learns for family in intake.families)
        intake.families = [family for family in intake.families if not family.learns]
        intake.probe(recordings, conditions, partial(in_runs, **how))
        while True:
            self.cases: list[Any] = []
            self._spool, self._places = Spool(), list[dict[int, int]]()
            for part in run_by_run(partial(_rated, intake), recordings, progress=progress, **how):
                for case, windows in part:
                    self.cases.append(case)
                    self._places.append(
                        {i: self._spool.append(rows) for i, rows in windows.items()}
                    )
            homeless = {at: one for at, one in enumerate(self.cases) if isinstance(one, Outline)}
            if not homeless:
                break
            intake.add_layouts(homeless, recordings, conditions)
        self._layouts: list[Layout] = intake.layouts

    def judge(self, taught: Cases, held: Cases) -> pd.DataFrame:
        """The rows of `diagnose` for the held cases, with the baseline's answer."""
        kept, positions = windows_kept(len(taught)), list(held)
        if self._paper:
            table = self._by_the_paper(self._paper, taught, held)
        elif self._learns:
            table = self._from_signals(taught, held)
        else:
            cases = [
                replace(case, ratings=spread_rows(self._windows(at, case.layout), kept).astype("e"))
                for at, case in taught.items()
            ]
            knowledge = self._model.learn(self._layouts, cases)
            table = pd.concat(
                self._judged(knowledge, {at: held[at] for at in positions[n : n + _JUDGED_AT_ONCE]})
                for n in range(0, len(positions), _JUDGED_AT_ONCE)
            )
        table = table[_DIAGNOSIS].set_axis(positions)
        return table.assign(
            baseline=pd.Series(self._baseline(taught, held, kept), positions, object)
        )

    def _by_the_paper(self, paper: PaperDiagnoser, taught: Cases, held: Cases) -> pd.DataFrame:
        """It always names a taught condition, and has no novelty."""
        labels = [case.label for case in taught.values()]
        model = copy(paper).fit(select(self._recordings, list(taught)), labels)
        ratings = model.predict_ratings(select(self._recordings, list(held))).to_numpy()
        named = model.classes_[ratings.argmax(axis=1)].tolist()
        is_healthy = np.equal(conditions_of(named), condition_key(self._model.healthy))  # type: ignore[arg-type]
        return pd.DataFrame({
            "name": [case.name for case in held.values()],
            "verdict": np.where(is_healthy, NORMAL, FAULT),
            "condition": pd.Series(named, dtype=object),
            "confidence": ratings.max(axis=1).clip(0, 1),
            "novelty": np.nan,
            "note": "",
        })  # fmt: skip

    def _from_signals(self, taught: Cases, held: Cases) -> pd.DataFrame:
        """A family that learns must see only the taught cases, so the files are read again."""
        labels, grades = zip(
            *((case.label, case.severity) for case in taught.values()), strict=True
        )
        model = copy(self._model).set_params(n_jobs=1)
        model.fit(select(self._recordings, list(taught)), labels, grades)
        table = model.diagnose(select(self._recordings, list(held)))
        return table.assign(name=pd.Series([case.name for case in held.values()], dtype=object))

    def _judged(self, knowledge: Knowledge, held: Cases) -> pd.DataFrame:
        readings, tried = Readings(self._layouts, Purpose.VERDICT), []
        for number, (at, case) in enumerate(held.items()):
            among = knowledge.among(case.place)
            tried.append([index for index in self._places[at] if index in among])
            readings.names.append(case.name)
            readings.origins.append(
                Origin(case.place, case.direction or "", case.rpm, case.bearing, tried[-1])
            )
            readings.measured[number], readings.machines[number] = case.measurement, case.parts
            if not tried[-1]:
                readings.problems[number] = Problem("no taught recording has its rate and channels")
        for index in sorted({index for own in tried for index in own}):
            rows = {n: self._windows(at, index) for n, at in enumerate(held) if index in tried[n]}
            counts = np.array([len(rows.get(number, ())) for number in range(len(held))])
            readings.rated[index] = Rated(np.concatenate(list(rows.values())), counts)
        return verdict_frame(verdict_table(knowledge, readings))

    def _baseline(self, taught: Cases, held: Cases, kept: int) -> list[str]:
        def spectra(at: int) -> np.ndarray:
            rows = self._windows(at, len(self._layouts))
            return rows[:, layout.span("spectrum").ravel()]

        layout = baseline.layout_for(self._layouts)
        labelled = {at: case.label for at, case in taught.items() if case.label is not None}
        with self._one_baseline:  # it takes more memory than all the rest of a fold
            return baseline.name_conditions(
                [spread_rows(spectra(at), kept) for at in labelled],
                conditions_of(labelled.values()),
                np.array([spectra(at).mean(axis=0) for at in held]),
            )

    def _windows(self, position: int, layout: int) -> np.ndarray:
        return self._spool[self._places[position][layout]]


def _rated(intake: Intake, recordings: Iterable[Recording | Unreadable]) -> list[_Found]:
    """In its home layout, then in the others that can take it, and last in the baseline's."""
    own = range(len(intake.layouts))
    layouts = [*intake.layouts, *([baseline.layout_for(intake.layouts)] if own else [])]

    def others(recording: Recording, home: int) -> list[int]:
        rest = [index for index in ranked(layouts, own, recording) if index != home]
        return [home, *rest, len(own)]

    readings, cases = intake.read(layouts, recordings, 1, others)
    found = []
    for at, case in enumerate(cases):
        windows = {i: readings.rated[i].windows(at) for i in readings.origins[at].layouts}
        if windows and not len(windows[len(own)]):  # the baseline then has nothing to go on
            windows[len(own)] = np.full((1, layouts[-1].width), np.nan, np.float32)
        windows = {index: rows for index, rows in windows.items() if len(rows)}
        found.append(_Found(case, windows))
    return found
