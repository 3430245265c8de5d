"""Recordings rated once, on which a model and the baseline are taught and tested fold by fold."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.diagnosis import insides, intake, results, work
from cfdiag.diagnosis.cases import Case, cases_of, identity
from cfdiag.diagnosis.diagnoser import Diagnoser
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.rating import Rated, Unreadable, rate
from cfdiag.diagnosis.verdicts import verdicts
from cfdiag.evaluation import baseline
from cfdiag.evaluation.spool import Spool
from cfdiag.recording import Recording

_JUDGED_AT_ONCE = 256  # recordings

Cases = Mapping[int, Case]
"""By position among the recordings."""


class Trial:
    """Every window of each of the `cases` is spooled, in the columns that learn nothing."""

    def __init__(
        self,
        model: Diagnoser,
        recordings: Sequence[Recording],
        conditions: Sequence[str | None],
        client: Any,
        progress: work.Progress,
    ) -> None:
        self._model, self._recordings, self._one_baseline = model, recordings, threading.Lock()
        self._run = partial(work.run_by_run, n_jobs=model.n_jobs, client=client)
        families = intake.families_of(model.columns, model.vsf, model.random_state)
        run = partial(work.in_runs, n_jobs=model.n_jobs, client=client)
        self._layout = intake.choose_layout(recordings, conditions, families, model.window, run)
        fixed = [family for family in families if not intake.learns(family)]
        self._rated = replace(self._layout, families=(*fixed, baseline.FAMILY))
        self.cases, self._windows = self._cases(self._rated, recordings, progress=progress)

    def judge(self, taught: Cases, held: Cases) -> pd.DataFrame:
        """The rows of `diagnose` for the held cases, with the truth and the baseline's answer."""
        layout, learnt = self._with_learners(taught, held)
        kept = intake.windows_kept(len(taught))

        def ratings(at: int) -> np.ndarray:
            sources = [(self._rated, self._windows[at]), *learnt(at)]
            rows = np.empty((len(sources[0][1]), layout.width), np.float32)
            for source, values in sources:
                for name in {"level", *(family.name for family in source.families)}:
                    if layout.span(name).size:
                        rows[:, layout.span(name)] = values[:, source.span(name)]
            return rows

        def judged(knowledge: Knowledge, some: Sequence[int]) -> pd.DataFrame:
            tests = [replace(held[at], ratings=ratings(at)) for at in some]
            return results.verdict_frame(verdicts(knowledge, _as_rated(tests)))

        knowledge = insides.trained(self._model, layout, [
            replace(case, ratings=_thinned(ratings(at), kept).astype(np.float16))
            for at, case in taught.items()
        ])  # fmt: skip
        positions = list(held)
        table = pd.concat(
            judged(knowledge, positions[at : at + _JUDGED_AT_ONCE])
            for at in range(0, len(positions), _JUDGED_AT_ONCE)
        ).set_axis(positions)

        truth = [case.label for case in held.values()]
        table.insert(1, "label", pd.Series(truth, table.index, object))
        return table.drop(columns="severity").assign(
            baseline=pd.Series(self._baseline(taught, held, kept), table.index, object),
            taught=[one in knowledge.items.conditions for one in intake.conditions_of(truth)],
            healthy_taught=knowledge.healthy is not None,
        )

    def _with_learners(
        self, taught: Cases, held: Cases
    ) -> tuple[Layout, Callable[[int], list[tuple[Layout, np.ndarray]]]]:
        """A layout whose learning families saw only the taught cases, and their ratings."""
        if not any(map(intake.learns, self._layout.families)):
            return self._layout, lambda _: []
        layout = replace(self._layout, families=deepcopy(self._layout.families))
        conditions = intake.conditions_of([case.label for case in taught.values()])
        intake.fit_families(layout, work.select(self._recordings, list(taught)), conditions)
        learners = replace(layout, families=tuple(filter(intake.learns, layout.families)))
        positions = [*taught, *held]
        cases, windows = self._cases(learners, work.select(self._recordings, positions), n_jobs=1)
        if lost := [one for one in cases if isinstance(one, Unreadable)]:
            raise intake.bad_data(*zip(*lost, strict=True))  # a file changed while we worked
        place = {at: number for number, at in enumerate(positions)}
        return layout, lambda at: [(learners, windows[place[at]])]

    def _baseline(self, taught: Cases, held: Cases, kept: int) -> list[str]:
        columns = self._rated.span(baseline.FAMILY.name).ravel()
        labelled = {at: case.label for at, case in taught.items() if case.label is not None}
        with self._one_baseline:  # it takes more memory than all the rest of a fold
            return baseline.name_conditions(
                [_thinned(self._windows[at], kept)[:, columns] for at in labelled],
                intake.conditions_of(list(labelled.values())),
                np.array([self._windows[at][:, columns].mean(axis=0) for at in held]),
            )

    def _cases(
        self, layout: Layout, recordings: Sequence[Recording], **how: Any
    ) -> tuple[list[Any], Spool]:
        cases, windows = [], Spool(layout.width)
        for part in self._run(partial(_whole_cases, layout), recordings, **how):
            for case, rows in part:
                cases.append(case)
                windows.append(rows)
        return cases, windows


def _whole_cases(
    layout: Layout, recordings: Iterable[Recording | Unreadable]
) -> list[tuple[Case | Unreadable, np.ndarray]]:
    """Unlabelled cases, each with all its windows in float32, so that it can also be diagnosed."""
    identities = []

    def noting_identities() -> Iterator[Recording | Unreadable]:
        for one in recordings:
            identities.append(identity(one) if isinstance(one, Recording) else ("", None, 0.0))
            yield one

    rated = rate(layout, noting_identities())
    windows = np.split(rated.ratings, rated.starts[1:])
    return list(zip(cases_of(rated, identities, 1), windows, strict=True))


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def _as_rated(cases: Sequence[Case]) -> Rated:
    return Rated(
        np.concatenate([case.ratings for case in cases]),
        np.array([len(case.ratings) for case in cases]),
        [case.name for case in cases],
        [case.machine for case in cases],
        np.array([case.rpm for case in cases]),
        np.array([case.bearing for case in cases]),
    )
