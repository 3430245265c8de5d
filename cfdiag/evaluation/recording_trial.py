"""Trains and tests a model and the baseline, fold by fold, on recordings that are rated once."""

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

_RECORDINGS_PER_BATCH = 256
_RESULT_COLUMNS = ["name", "verdict", "condition", "confidence", "novelty", "note"]

Cases = Mapping[int, Case]
"""The keys are positions among the recordings."""


class _RatedRecording(NamedTuple):
    """Holds a recording's ratings by layout, and its case.

    In place of a case there may be the reason why it is unreadable, or the outline of a recording
    that needs a new layout.
    """

    case: Case | Unreadable | Outline
    windows: dict[int, np.ndarray]


class RecordingTrial:
    """Rates every window of each recording once, in each layout that can take it.

    With a `paper`, that method is tested, and `model` only reads and screens the recordings.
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
        self._model, self._recordings, self._baseline_lock = model, recordings, threading.Lock()
        workers = {"n_jobs": model.n_jobs, "client": client}
        intake = model.intake()
        self._has_learning_family = any(family.learns for family in intake.families)
        intake.families = [family for family in intake.families if not family.learns]
        intake.probe(recordings, conditions, partial(in_runs, **workers))
        while True:
            self.cases: list[Any] = []
            self._spool, self._spool_indices = Spool(), list[dict[int, int]]()
            for part in run_by_run(
                partial(_rate, intake), recordings, progress=progress, **workers
            ):
                for case, windows in part:
                    self.cases.append(case)
                    self._spool_indices.append(
                        {i: self._spool.append(rows) for i, rows in windows.items()}
                    )
            without_layout = {
                at: case for at, case in enumerate(self.cases) if isinstance(case, Outline)
            }
            if not without_layout:
                break
            intake.add_layouts(without_layout, recordings, conditions)
        self._layouts: list[Layout] = intake.layouts

    def test_fold(self, taught: Cases, held: Cases) -> pd.DataFrame:
        """Train on `taught`, and return the diagnosis of `held` with the baseline's answer."""
        kept, positions = windows_kept(len(taught)), list(held)
        if self._paper:
            table = self._test_paper(self._paper, taught, held)
        elif self._has_learning_family:
            table = self._test_from_signals(taught, held)
        else:
            table = self._test_from_ratings(taught, held, kept)
        table = table[_RESULT_COLUMNS].set_axis(positions)
        return table.assign(
            baseline=pd.Series(self._baseline(taught, held, kept), positions, object)
        )

    def _test_from_ratings(self, taught: Cases, held: Cases, kept: int) -> pd.DataFrame:
        cases = []
        for at, case in taught.items():
            ratings = spread_rows(self._windows(at, case.layout), kept)
            cases.append(replace(case, ratings=ratings.astype(np.float16)))
        knowledge, pairs = self._model.learn(self._layouts, cases), list(held.items())
        return pd.concat(
            self._diagnose_cases(knowledge, dict(pairs[start : start + _RECORDINGS_PER_BATCH]))
            for start in range(0, len(pairs), _RECORDINGS_PER_BATCH)
        )

    def _test_paper(self, paper: PaperDiagnoser, taught: Cases, held: Cases) -> pd.DataFrame:
        """Test the paper's method, which always names a taught condition and has no novelty."""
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

    def _test_from_signals(self, taught: Cases, held: Cases) -> pd.DataFrame:
        """Fit from the files, because a column family that learns must not see held cases."""
        labels, grades = zip(
            *((case.label, case.severity) for case in taught.values()), strict=True
        )
        model = copy(self._model).set_params(n_jobs=1)
        model.fit(select(self._recordings, list(taught)), labels, grades)
        table = model.diagnose(select(self._recordings, list(held)))
        return table.assign(name=pd.Series([case.name for case in held.values()], dtype=object))

    def _diagnose_cases(self, knowledge: Knowledge, held: Cases) -> pd.DataFrame:
        readings, tried = Readings(self._layouts, Purpose.VERDICT), []
        for number, (at, case) in enumerate(held.items()):
            among = knowledge.among(case.place)
            tried.append([index for index in self._spool_indices[at] if index in among])
            readings.names.append(case.name)
            readings.origins.append(
                Origin(case.place, case.direction or "", case.rpm, case.bearing, tried[-1])
            )
            readings.measured[number], readings.machines[number] = case.measurement, case.parts
            if not tried[-1]:
                readings.problems[number] = Problem("no taught recording has its rate and channels")
        for index in sorted({index for indices in tried for index in indices}):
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
        with self._baseline_lock:  # The baseline takes more memory than all the rest of a fold.
            return baseline.predict_conditions(
                [spread_rows(spectra(at), kept) for at in labelled],
                conditions_of(labelled.values()),
                np.array([spectra(at).mean(axis=0) for at in held]),
            )

    def _windows(self, position: int, layout: int) -> np.ndarray:
        return self._spool[self._spool_indices[position][layout]]


def _rate(intake: Intake, recordings: Iterable[Recording | Unreadable]) -> list[_RatedRecording]:
    """Rate each recording in its own layout, in any others that fit, and in the baseline's."""
    model_layouts = range(len(intake.layouts))
    baseline_layout = len(model_layouts)
    layouts = [*intake.layouts, *([baseline.layout_for(intake.layouts)] if model_layouts else [])]

    def layouts_to_rate(recording: Recording, home: int) -> list[int]:
        rest = [index for index in ranked(layouts, model_layouts, recording) if index != home]
        return [home, *rest, baseline_layout]

    readings, cases = intake.read(layouts, recordings, 1, layouts_to_rate)
    rated = []
    for at, case in enumerate(cases):
        windows = {i: readings.rated[i].windows(at) for i in readings.origins[at].layouts}
        # The recording is too short for the baseline's window.
        if windows and not len(windows[baseline_layout]):
            windows[baseline_layout] = np.full((1, layouts[-1].width), np.nan, np.float32)
        windows = {index: rows for index, rows in windows.items() if len(rows)}
        rated.append(_RatedRecording(case, windows))
    return rated
