"""Defines the `Diagnoser` estimator, which checks its input and calls the modules beside it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag import modelfile, sharing
from cfdiag.cases import (
    Case,
    Label,
    SparseJoint,
    case_table,
    merged,
    share_right,
    tidy_grades,
    tidy_labels,
    warn_of_typos,
)
from cfdiag.columns import Family, Layout
from cfdiag.diagnosis import results, storage, work
from cfdiag.diagnosis.cautions import Cautions, cautions_of, cautions_of_reset, warn_of
from cfdiag.diagnosis.explanation import Explainer, Explanation, explain
from cfdiag.diagnosis.intake import Intake, families_of, windows_kept
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.learning import Learner
from cfdiag.diagnosis.table import Table, chances, diagnosis_table
from cfdiag.diagnosis.work import Progress
from cfdiag.errors import InputError, positive, whole
from cfdiag.estimator import Estimator
from cfdiag.faults import Signatures, table_with
from cfdiag.model import Settings
from cfdiag.priors import RANK, RIDGE
from cfdiag.register import Register
from cfdiag.threads import serial_blas

_DRIFT_LIMIT = 2.0
_Batch = tuple[Sequence[Any], Sequence[Label | None], Sequence[float]]  # recordings, labels, grades


class Diagnoser(Estimator):
    """Learns conditions from labelled recordings, and diagnoses new ones.

    Every method that takes recordings also takes one `Recording`, a manifest's `.recordings`
    (read as they are needed), or an array with one signal a row if `rate` is set. A method that
    is given a `distributed.Client` runs on it, and `progress(done, total)` is called as it goes.

    Args:
        rate: the sampling rate of plain arrays, in Hz. A `Recording` carries its rate.
        healthy: the label of a healthy machine.
        columns: families of rating columns, as names or `cfdiag.columns.Family` objects.
        faults: a table of the user's own faults, as a file, a DataFrame or a list of rows.
        vsf: whether to add the features of a VSF-BP network as further columns.
        window: seconds in a window.
        rank: the largest number of factors for nuisance variation, such as load and mounting.
        regularization: the ridge penalty of the fold-in.
        noise_regimes: whether to allow for broadband noise when a recording matches nothing.
        n_jobs: the number of threads, or None for every core. Results do not depend on it.
        random_state: the seed, or None for a fresh one.

    The `window` follows each machine's recordings unless it is given. Shorter recordings that all
    differ in length cannot be batched, and take several times as long.
    """

    _kind = "classifier"
    _learner: Learner

    def __init__(
        self,
        *,
        rate: float | None = None,
        healthy: Label = "normal",
        columns: Sequence[str | Family] | None = None,
        faults: Any = None,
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
        self.faults = faults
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
        warn_of_typos(labels, [self.healthy])
        self._settings(), self._signatures()  # check the settings before the slow part
        intake, kept = self.intake(), windows_kept(len(recordings))
        run = partial(work.in_runs, n_jobs=self.n_jobs, client=client)
        cases = merged(intake.cases(recordings, labels, grades, kept, run, progress))
        cases = [replace(case, fitted=True) for case in cases]
        knowledge, cautions = self._learn_with_cautions(intake.layouts, cases)
        self._learner = Learner(knowledge, cases, kept)
        warn_of(cautions)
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
        A new kind of recording gets a new layout, which has no factors until a `refit`.
        `classes` is accepted for scikit-learn's sake, and is ignored.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(recordings, labels, severity, client=client, progress=progress)
        learner, recordings = self._learner, work.as_recordings(recordings, self.rate)
        labels = [None] * len(recordings) if labels is None else labels
        labels = tidy_labels(labels, len(recordings), learner.knowledge.healthy_label)
        grades = tidy_grades(severity, len(recordings))
        warn_of_typos(labels, [self.healthy, *learner.knowledge.spellings.values()])
        with learner.lock:
            changed = learner.add(*self._rate_batch((recordings, labels, grades), client, progress))
            with serial_blas():
                cautions = cautions_of(learner.knowledge.points, changed, learner.knowledge.healthy)
        warn_of(cautions)
        return self

    def refit(self) -> Self:
        """Fit the factors again by SGD, from the ratings of every stored case."""
        learner = self._fitted()
        with learner.lock:
            knowledge, cases = learner.snapshot()
            cases = [case if case.fitted else replace(case, fitted=True) for case in cases]
            knowledge = replace(
                knowledge, allow_noise=bool(self.noise_regimes), signatures=self._signatures()
            )
            learner.knowledge, _ = knowledge.fit(cases, self._settings())
            learner.book.change(cases)
        return self

    def relabel(self, case: str, label: Label | None, severity: float | None = None) -> Self:
        """Correct a case, given its id or name. Its grade stays unless `severity` is given."""
        learner = self._fitted()
        with learner.lock:
            old = learner.book.find(case)
            [label] = tidy_labels([label], 1, learner.knowledge.healthy_label)
            [grade] = [old.severity] if severity is None else tidy_grades([severity], 1)
            retired = old.retired and label is None
            learner.change([replace(old, label=label, severity=grade, retired=retired)])
        return self

    def forget(self, case: str) -> Self:
        """Drop a case, given its id or name. The factors forget it at the next `refit`."""
        learner = self._fitted()
        with learner.lock:
            learner.change(dropped=[learner.book.find(case)])
        return self

    def reset_baseline(self, machine: str, recordings: Any) -> Self:
        """After a repair, make these recordings the machine's healthy baseline.

        Its earlier healthy cases are kept as retired, without a label. Its faults stay taught.
        """
        learner, recordings = self._fitted(), work.as_recordings(recordings, self.rate)
        unlabelled = recordings, [None] * len(recordings), tidy_grades(None, len(recordings))
        with learner.lock:
            knowledge, cases = self._rate_batch(unlabelled)
            cases = learner.reset_baseline(knowledge, str(machine).strip(), cases)
            after = learner.knowledge
            cautions = cautions_of_reset(knowledge.points, after.points, cases, after.healthy)
        warn_of(cautions)
        return self

    def diagnose(
        self,
        recordings: Any,
        *,
        explain: Callable[[Explanation], Any] | bool = False,
        client: Any = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """Return a row for each recording: verdict, condition, priority, action and overall values.

        The verdict is `normal`, `fault`, `unknown` or `bad data`. Bad data never raises.
        `explain=True` adds a column of `Explanation`s, and a function such as `str` converts each.
        """
        explainer = Explainer(self.snapshot()[1], explain) if explain else None
        job = partial(diagnosis_table, explainer=explainer)
        return results.verdict_frame(self._tabulate(job, recordings, client, progress)[1])

    def predict(self, recordings: Any, *, client: Any = None) -> np.ndarray:
        """Return the likeliest taught label for each recording. Bad data raises an error."""
        return results.best_labels(*self._tabulate(chances, recordings, client))

    def predict_proba(self, recordings: Any, *, client: Any = None) -> np.ndarray:
        """Return (recordings, classes) probabilities, given that one taught label is right."""
        return results.class_probabilities(*self._tabulate(chances, recordings, client))

    def predict_ratings(self, recordings: Any, *, client: Any = None) -> pd.DataFrame:
        """Rate each single condition from 0 to 1 for each recording, also within a compound."""
        return results.part_ratings(*self._tabulate(chances, recordings, client))

    def score(self, recordings: Any, labels: Any) -> float:
        """Return the share of labelled recordings that `predict` gets right."""
        return share_right(self.predict(recordings), labels, self.healthy)

    def explain(self, recording: Any) -> Explanation:
        """Explain why one recording gets its verdict."""
        learner = self._fitted()
        single = isinstance(recording, np.ndarray) and (recording.ndim == 1 or len(recording) > 1)
        recordings = work.as_recordings([recording] if single else recording, self.rate)
        if len(recordings) != 1:
            raise InputError(f"explain takes one recording, not {len(recordings)}")
        with serial_blas():
            return explain(*learner.snapshot(), next(work.opened(recordings)))

    def transform(self, recordings: Any, *, client: Any = None) -> np.ndarray:
        """Return (recordings, `rank_`) factor scores, largest first. Bad data raises an error."""
        return results.valid_column(
            self._tabulate(results.factor_table, recordings, client)[1], "factors"
        )

    def fit_transform(self, recordings: Any, y: Any = None) -> np.ndarray:
        return self.fit(recordings, y).transform(recordings)

    def joint_matrix(self, *, sparse: bool = False) -> pd.DataFrame | SparseJoint:
        """Return the stored windows by rating columns and conditions, with NaN where not rated.

        With `sparse`, return a scipy.sparse matrix, its row names and its column names.
        """
        frame = results.joint_frame(*self._fitted().snapshot())
        return SparseJoint.of(frame) if sparse else frame

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model atomically, for `cfdiag.load` to read.

        If another program has changed the file since this model was loaded from it or saved to it,
        this raises an error, unless `force` is set.
        """
        sharing.save(self, "Diagnoser", path, force)

    def state(self) -> modelfile.State:
        state = storage.state_of(self._fitted())
        columns = None if self.columns is None else state["layouts"][0]["families"]
        stored = {"columns": columns, "faults": state["signatures"]["faults"]}
        return {"settings": self.get_params() | stored, **state}

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        model = cls(**state["settings"])
        model._learner = storage.learner_of(state, model._settings())
        model.columns = model.columns and list(model.knowledge_.layouts[0].families)
        return model

    def intake(self) -> Intake:
        """Return the `Intake` that `fit` would use. With `learn`, it lets folds share ratings."""
        return Intake(families_of(self.columns, self.vsf, self.random_state), self.window)

    def learn(self, layouts: Sequence[Layout], cases: Sequence[Case]) -> Knowledge:
        """Return what `fit` would learn from these cases, without changing the model."""
        return self._learn_with_cautions(layouts, cases)[0]

    def snapshot(self) -> tuple[Knowledge, list[Case]]:
        """Return the model's knowledge and its cases, both from the same moment."""
        return self._fitted().snapshot()

    @property
    def knowledge_(self) -> Knowledge:
        """The layouts, centroids, baselines and signatures. Learning replaces this object."""
        return self._fitted().knowledge

    @property
    def classes_(self) -> np.ndarray:
        """The labels as taught, sorted."""
        return results.classes(self._fitted().knowledge)[0]

    @property
    def cases_(self) -> pd.DataFrame:
        """One row a case: id, name, machine, time, label, severity, rpm, fitted, point, retired."""
        return case_table(self.snapshot()[1])

    @property
    def register_(self) -> Register:
        """The facts remembered about each machine and point, for recordings that lack them."""
        return self.knowledge_.register

    @property
    def layouts_(self) -> list[Layout]:
        """For each kind of recording: its rate, band (`top`), window (`seconds`) and columns."""
        return list(self.knowledge_.layouts)

    @property
    def layout_(self) -> Layout:
        """The layout with the most points. `rank_` and `loss_history_` describe its factors."""
        return self.knowledge_.layouts[self.knowledge_.main]

    @property
    def rank_(self) -> int:
        return self.knowledge_.main_factors.loadings.shape[1]

    @property
    def regularization_(self) -> float:
        return self.knowledge_.main_factors.ridge

    @property
    def loss_history_(self) -> np.ndarray:
        """The root-mean-square error in each epoch of SGD."""
        return self.knowledge_.main_factors.history

    @property
    def drift_(self) -> float:
        """The mean loss of recently ingested cases, as a multiple of the typical loss.

        It is NaN until five cases have been ingested.
        """
        return self._fitted().drift()

    @property
    def refit_due_(self) -> bool:
        """Whether new cases have drifted so far that the factors should be fitted again."""
        return self.drift_ > _DRIFT_LIMIT

    def __sklearn_is_fitted__(self) -> bool:
        return "_learner" in vars(self)

    def _fitted(self) -> Learner:
        self._require_fitted()
        return self._learner

    def _settings(self) -> Settings:
        rank = RANK if self.rank is None else whole("rank", self.rank, 1)
        ridge = self.regularization
        seed = None if self.random_state is None else whole("random_state", self.random_state, 0)
        return Settings(rank, RIDGE if ridge is None else positive("regularization", ridge), seed)

    def _signatures(self) -> Signatures:
        return Signatures(table_with(self.faults), {}, {})

    def _learn_with_cautions(
        self, layouts: Sequence[Layout], cases: Sequence[Case]
    ) -> tuple[Knowledge, Cautions]:
        blank = Knowledge(tuple(layouts), (), {}, self.healthy, bool(self.noise_regimes))
        blank = replace(blank, signatures=self._signatures())
        knowledge, cautions = blank.fit(cases, self._settings())
        return knowledge.with_facts_of(cases), cautions

    def _rate_batch(
        self, batch: _Batch, client: Any = None, progress: Progress | None = None
    ) -> tuple[Knowledge, list[Case]]:
        """Return the knowledge with any new layouts that a batch needs, and the batch's cases."""
        knowledge = self._learner.knowledge
        intake = Intake.continuing(knowledge, self.window)
        run = partial(work.in_runs, n_jobs=self.n_jobs, client=client)
        cases = intake.cases(*batch, self._learner.windows_kept, run, progress)
        return knowledge.with_layouts(intake.layouts, self._settings()), cases

    def _tabulate(
        self, job: results.Tabulate, recordings: Any, client: Any, progress: Progress | None = None
    ) -> tuple[Knowledge, Table]:
        knowledge = self._fitted().knowledge
        tabulate = partial(job, knowledge)
        recordings = work.as_recordings(recordings, self.rate)
        tables = work.in_runs(tabulate, recordings, self.n_jobs, client, progress) or [tabulate([])]
        return knowledge, results.joined(tables)


def fitted_model(model: Any) -> Diagnoser:
    """Return the model, or raise an error if it is not a fitted `Diagnoser`."""
    if not isinstance(model, Diagnoser):
        raise InputError(f"model is a {type(model).__name__}; give a fitted cfdiag.Diagnoser")
    model._fitted()
    return model
