"""The estimator. It checks what users pass, and composes the parts beside it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag import modelfile
from cfdiag.columns import Family
from cfdiag.diagnosis import intake, results, work
from cfdiag.diagnosis.casebook import Casebook, merged, spellings_of
from cfdiag.diagnosis.cases import Case, case_table
from cfdiag.diagnosis.conditions import Label, tidy_grades, tidy_labels
from cfdiag.diagnosis.explanation import Explanation, explain
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.training import Choices, train
from cfdiag.diagnosis.verdicts import Table, probabilities, verdicts
from cfdiag.diagnosis.work import Progress
from cfdiag.errors import InputError, positive, whole
from cfdiag.estimator import Estimator
from cfdiag.threads import serial_blas

_DRIFT_LIMIT = 2.0


class Diagnoser(Estimator):
    """Learns conditions from labelled recordings, and diagnoses new ones.

    Every method that takes recordings also takes one `Recording`, a manifest's `.recordings`
    (read as they are needed), or an array with one signal a row if `rate` is set. Those with a
    `client` run on that `distributed.Client`, and call `progress(done, total)` as they go.

    Args:
        rate: the sampling rate of plain arrays, in Hz. A `Recording` has its own.
        healthy: the label of a healthy machine.
        columns: families of rating columns, as names or `cfdiag.columns.Family` objects.
        vsf: whether to add the features of a VSF-BP network as further columns.
        window: seconds in a window.
        rank: the number of factors.
        regularization: the ridge penalty of the fold-in.
        noise_regimes: whether to prepare for noise that the training data does not have.
        n_jobs: threads. None is every core. It changes no result.
        random_state: the seed, or None for a fresh one.

    `window`, `rank` and `regularization` are chosen from the training data unless they are given.
    """

    _is_classifier = True
    _book: Casebook

    def __init__(
        self,
        *,
        rate: float | None = None,
        healthy: Label = "normal",
        columns: Sequence[str | Family] | None = None,
        vsf: bool = False,
        window: float | None = None,
        rank: int | None = None,
        regularization: float | None = None,
        noise_regimes: bool = True,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.rate = rate
        self.healthy = healthy
        self.columns = columns
        self.vsf = vsf
        self.window = window
        self.rank = rank
        self.regularization = regularization
        self.noise_regimes = noise_regimes
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        recordings: Any,
        labels: Any = None,
        severity: Any = None,
        *,
        client: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from recordings. A label is `"inner"`, `"inner+outer"`, or None if not known.

        `severity` holds a numeric grade, or None, for each. If any recording is bad data, the
        error lists them all and the model stays as it was.
        """
        recordings = work.as_recordings(recordings, self.rate)
        labels = tidy_labels(labels, len(recordings), self.healthy)
        grades = tidy_grades(severity, len(recordings))
        if all(label is None for label in labels):
            raise InputError(f"no recording has a label; label healthy ones {self.healthy!r}")
        choices, conditions = self._choices(), intake.conditions_of(labels)
        families = intake.families_of(self.columns, self.vsf, self.random_state)
        run = partial(work.in_runs, n_jobs=self.n_jobs, client=client)
        layout = intake.choose_layout(recordings, conditions, families, self.window, run)
        intake.fit_families(layout, recordings, conditions)
        kept = intake.windows_kept(len(recordings))
        cases = intake.rate_cases(layout, kept, recordings, partial(run, progress=progress))
        cases = merged(intake.labelled(cases, labels, grades))
        self._book = Casebook(*self._trained(layout, cases, self.healthy, choices), kept)
        return self

    def partial_fit(
        self,
        recordings: Any,
        labels: Any = None,
        severity: Any = None,
        *,
        classes: Any = None,
        client: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Take in cases, labelled or not, of new conditions and machines too, without retraining.

        A recording that the model already has counts once. A batch that fails changes nothing.
        `classes` is scikit-learn's, and is not needed.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(recordings, labels, severity, client=client, progress=progress)
        book, recordings = self._book, work.as_recordings(recordings, self.rate)
        labels = [None] * len(recordings) if labels is None else labels
        labels = tidy_labels(labels, len(recordings), book.knowledge.healthy_label)
        grades = tidy_grades(severity, len(recordings))
        run = partial(work.in_runs, n_jobs=self.n_jobs, client=client, progress=progress)
        cases = intake.rate_cases(book.knowledge.layout, book.windows_kept, recordings, run)
        book.add(intake.labelled(cases, labels, grades))
        return self

    def refit(self) -> Self:
        """Fit the factors again by SGD, from the ratings of every stored case."""
        book = self._fitted()
        with book.lock:
            known = book.knowledge
            book.renew(
                *self._trained(known.layout, book.cases(), known.healthy_label, self._choices())
            )
        return self

    def relabel(self, case: str, label: Label | None, severity: float | None = None) -> Self:
        """Correct a case, given its id or name. Its grade stays unless `severity` is given."""
        book = self._fitted()
        with book.lock:
            old = book.find(case)
            [label] = tidy_labels([label], 1, book.knowledge.healthy_label)
            [grade] = [old.severity] if severity is None else tidy_grades([severity], 1)
            book.change([replace(old, label=label, severity=grade)])
        return self

    def forget(self, case: str) -> Self:
        """Drop a case, given its id or name. What it gave the factors goes at the next `refit`."""
        book = self._fitted()
        with book.lock:
            book.change(dropped=[book.find(case)])
        return self

    def reset_baseline(self, machine: str, recordings: Any) -> Self:
        """After a repair, make these recordings the machine's healthy baseline.

        Its earlier healthy cases are kept, without a label. Its faults stay taught.
        """
        book, recordings = self._fitted(), work.as_recordings(recordings, self.rate)
        run = partial(work.in_runs, n_jobs=self.n_jobs)
        cases = intake.rate_cases(book.knowledge.layout, book.windows_kept, recordings, run)
        book.reset_baseline(str(machine).strip(), cases)
        return self

    def diagnose(
        self, recordings: Any, *, client: Any = None, progress: Progress | None = None
    ) -> pd.DataFrame:
        """One row a recording: name, verdict, condition, confidence, novelty, severity and note.

        The verdict is `normal`, `fault`, `unknown` or `bad data`. Bad data never raises.
        """
        return results.verdict_frame(self._scored(verdicts, recordings, client, progress)[1])

    def predict(self, recordings: Any, *, client: Any = None) -> np.ndarray:
        """The best of the taught labels for each recording. It raises on bad data."""
        return results.best_labels(*self._scored(probabilities, recordings, client))

    def predict_proba(self, recordings: Any, *, client: Any = None) -> np.ndarray:
        """(recordings, classes): the probability of each taught label, given that one is right."""
        return results.class_probabilities(*self._scored(probabilities, recordings, client))

    def predict_ratings(self, recordings: Any, *, client: Any = None) -> pd.DataFrame:
        """Recordings by single conditions, from 0 to 1. A compound rates each of its parts."""
        return results.part_ratings(*self._scored(probabilities, recordings, client))

    def score(self, recordings: Any, labels: Any) -> float:
        """The share of labelled recordings that `predict` gets right."""
        named = intake.conditions_of(self.predict(recordings).tolist())
        truth = intake.conditions_of(tidy_labels(labels, len(named), self.healthy))
        if not any(truth):
            raise InputError("no recording has a label to be scored against")
        return float(np.mean([a == b for a, b in zip(named, truth, strict=True) if b is not None]))

    def explain(self, recording: Any) -> Explanation:
        """Why one recording gets its verdict."""
        book = self._fitted()
        single = isinstance(recording, np.ndarray) and (recording.ndim == 1 or len(recording) > 1)
        recordings = work.as_recordings([recording] if single else recording, self.rate)
        if len(recordings) != 1:
            raise InputError(f"explain takes one recording, not {len(recordings)}")
        with serial_blas():
            return explain(book, next(work.opened(recordings)))

    def joint_matrix(self) -> pd.DataFrame:
        """The stored windows by rating columns and then conditions, with NaN where not rated."""
        return results.joint_frame(*self._fitted().snapshot())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model atomically. `cfdiag.load` reads it."""
        modelfile.write(path, "Diagnoser", self.state())

    def state(self) -> modelfile.State:
        book = self._fitted().state()
        columns = None if self.columns is None else book["layout"]["families"]
        return {"settings": self.get_params() | {"columns": columns}, **book}

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        model = cls(**state["settings"])
        model._book = Casebook.from_state(state)
        model.columns = model.columns and list(model.layout_.families)
        return model

    @property
    def classes_(self) -> np.ndarray:
        """The labels as taught, sorted."""
        return results.classes(self._fitted().knowledge)[0]

    @property
    def cases_(self) -> pd.DataFrame:
        """One row a stored case: id, name, machine, time, label, severity, rpm and fitted."""
        return case_table(self._fitted().cases())

    @property
    def layout_(self) -> Layout:
        """The model's rate, band (`top`), window (`seconds`), channels and columns."""
        return self._fitted().knowledge.layout

    @property
    def rank_(self) -> int:
        return len(self._fitted().knowledge.learnt.factors.scatter)

    @property
    def regularization_(self) -> float:
        return self._fitted().knowledge.learnt.factors.ridge

    @property
    def loss_history_(self) -> np.ndarray:
        """The root-mean-square error on the joint matrix in each epoch of SGD."""
        return self._fitted().knowledge.learnt.factors.history

    @property
    def drift_(self) -> float:
        """What the factors leave unexplained of recent ingested cases, over what is usual.

        It is NaN until five cases have been ingested.
        """
        return self._fitted().drift()

    @property
    def refit_due_(self) -> bool:
        """Whether the factors no longer explain what arrives."""
        return self.drift_ > _DRIFT_LIMIT

    def __sklearn_is_fitted__(self) -> bool:
        return "_book" in vars(self)

    def _fitted(self) -> Casebook:
        self._require_fitted()
        return self._book

    def _choices(self) -> Choices:
        for name, least in ("rank", 1), ("random_state", 0):
            if (value := getattr(self, name)) is not None:
                whole(name, value, least)
        ridge = self.regularization
        ridge = None if ridge is None else positive("regularization", ridge)
        return Choices(self.rank, ridge, bool(self.noise_regimes), self.random_state)

    def _trained(
        self, layout: Layout, cases: Sequence[Case], healthy: Label, choices: Choices
    ) -> tuple[Knowledge, list[Case]]:
        map_ = partial(work.mapped, n_jobs=self.n_jobs)
        with serial_blas():
            knowledge = train(layout, cases, spellings_of(cases), healthy, choices, map_)
        return knowledge, [case if case.fitted else replace(case, fitted=True) for case in cases]

    def _scored(
        self,
        tabulate: results.Tabulate,
        recordings: Any,
        client: Any,
        progress: Progress | None = None,
    ) -> tuple[Knowledge, Table]:
        knowledge = self._fitted().knowledge
        job = partial(results.tabulated, tabulate, knowledge)
        recordings = work.as_recordings(recordings, self.rate)
        tables = work.in_runs(job, recordings, self.n_jobs, client, progress) or [job([])]
        return knowledge, {name: np.concatenate([t[name] for t in tables]) for name in tables[0]}
