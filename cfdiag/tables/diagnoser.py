"""Defines `TableDiagnoser`, which checks what users pass and calls the other modules here."""

import os
import threading
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag import modelfile, sharing
from cfdiag.cases import (
    Label,
    SparseJoint,
    condition_headings,
    condition_ratings,
    conditions_of,
    has_part,
    share_right,
    single_conditions,
    sorted_classes,
    warn_of_typos,
)
from cfdiag.errors import InputError, InputWarning
from cfdiag.estimator import Estimator
from cfdiag.factor import Factorization
from cfdiag.tables import inputs, storage
from cfdiag.tables.encoding import LARGEST
from cfdiag.tables.explanation import TableExplanation, explain
from cfdiag.tables.joint import Joint
from cfdiag.tables.verdicts import Scored, verdicts
from cfdiag.threads import serial_blas, thread_count

_LEARNING_LOCK = threading.RLock()  # Without it, one thread's rows could replace another's.


class TableDiagnoser(Estimator):
    """Learns conditions from a table of features, such as RMS, kurtosis, bands and temperatures.

    A table is a pandas, Polars or Arrow table, or an array, with a row for each reading. Columns
    may be in any unit, or be categories. NaN or None is a missing cell, or an unlabelled row.

    The scaled features and the conditions are one joint matrix, which SGD factorizes. Each
    condition then gets a few centroids, and a new row is folded in against each of them.

    Args:
        healthy: the label of a healthy machine.
        rank, regularization, epochs: those of the `Factorization`.
        n_jobs: threads. None is every core. It changes no result.
        random_state: the seed, or None for a fresh one.
    """

    _kind = "classifier"
    _joint: Joint

    def __init__(
        self,
        *,
        healthy: Label = "normal",
        rank: int = 32,
        regularization: float = 0.01,
        epochs: int = 12,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.healthy = healthy
        self.rank = rank
        self.regularization = regularization
        self.epochs = epochs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, table: Any, y: Any = None) -> Self:
        """Learn from a table and its labels `y`. A column of ids or times is left out."""
        table, labels = self._checked_rows(table, y, None)
        if all(label is None for label in labels):
            raise InputError("no row has a label; give y, with the condition of some or all rows")
        joint = self._fit_joint(table, labels)
        unused = table.columns.delete(joint.encoding.sources)
        if unused := [name for name in unused if table[name].notna().any()]:
            names = inputs.columns_in_words(unused)
            message = f"left out {names}: text that seldom repeats, such as ids, cannot be learnt"
            warnings.warn(message, InputWarning, stacklevel=2)
        self._joint = joint
        return self

    def partial_fit(self, table: Any, y: Any = None, classes: Any = None) -> Self:
        """Learn from more rows, even of new conditions, without a refit. `classes` is ignored."""
        with _LEARNING_LOCK, serial_blas():
            if not self.__sklearn_is_fitted__():
                return self.fit(table, y)
            self._joint = self._joint.with_rows(*self._checked_rows(table, y, self._joint.table))
        return self

    def refit(self) -> Self:
        """Scale and factorize again, with every row that was taught."""
        with _LEARNING_LOCK:
            joint = self._fitted()
            self._joint = self._fit_joint(joint.table, joint.labels)
        return self

    def diagnose(self, table: Any) -> pd.DataFrame:
        """Give each row a `verdict`, `condition`, `confidence`, `novelty` and `note`.

        The verdict is `normal`, `fault`, `unknown` or `bad data`. With `unknown`, the condition is
        only the best guess. A novelty of 1 is usual for a row of that condition.
        """
        return verdicts(*self._scored(table), self.healthy)

    def predict(self, table: Any) -> np.ndarray:
        """Return the best taught label for each row, even if the row is novel."""
        classes, probabilities = self._classes_and_probabilities(table)
        return classes[probabilities.argmax(axis=1)]

    def predict_proba(self, table: Any) -> np.ndarray:
        """Return each taught label's probability, given that one is right, as (rows, classes)."""
        return self._classes_and_probabilities(table)[1]

    def predict_ratings(self, table: Any) -> pd.DataFrame:
        """Rate each single condition from 0 to 1 for each row. A compound rates all its parts."""
        joint, scored = self._scored(table)
        parts = single_conditions(joint.spellings)
        ratings = scored.probabilities @ has_part(list(joint.spellings), list(parts))
        return pd.DataFrame(ratings, scored.table.index, list(parts.values()))

    def transform(self, table: Any) -> np.ndarray:
        """Fold each row in from its features, and return its factors as (rows, rank)."""
        joint = self._fitted()
        return joint.fold_in(joint.encoding.ratings(inputs.typed_table(table, joint.table)))

    def fit_transform(self, table: Any, y: Any = None) -> np.ndarray:
        return self.fit(table, y).transform(table)

    def score(self, table: Any, y: Any) -> float:
        """Return the share of labelled rows that `predict` gets right."""
        return share_right(self.predict(table), y, self.healthy, "row")

    def explain(self, row: Any) -> TableExplanation:
        """Explain the verdict on one row, given as a Series, a dict, or a table of one row."""
        is_flat = isinstance(row, list | np.ndarray) and np.ndim(row) == 1
        joint, scored = self._scored([row] if is_flat else row)
        if len(scored.table) != 1:
            raise InputError(f"explain takes one row, not {len(scored.table)}")
        return explain(joint, scored, self.healthy)

    def joint_matrix(self, *, sparse: bool = False) -> pd.DataFrame | SparseJoint:
        """Return the taught rows by scaled features and then conditions, with NaN if not rated.

        With `sparse`, return a scipy.sparse matrix with the names of its rows and its columns.
        """
        joint = self._fitted()
        parts = single_conditions(joint.spellings)
        conditions = condition_ratings(conditions_of(joint.labels), list(parts))
        values = np.hstack([joint.encoding.ratings(joint.table), conditions])
        names = [*joint.encoding.headings(joint.table.columns), *condition_headings(parts)]
        frame = pd.DataFrame(values, columns=names)
        return SparseJoint.of(frame) if sparse else frame

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model, with its rows, as `Diagnoser.save` does. `cfdiag.load` reads it."""
        sharing.save(self, "TableDiagnoser", path, force)

    def state(self) -> modelfile.State:
        return {"settings": self.get_params(), **storage.state_of(self._fitted())}

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        model = cls(**state["settings"])
        model._joint = storage.joint_from(state)
        return model

    @property
    def classes_(self) -> np.ndarray:
        """The labels as taught, sorted."""
        return sorted_classes(self._fitted().spellings)[0]

    @property
    def labels_(self) -> pd.Series:
        """The label of every taught row, or None where it had none."""
        return pd.Series(self._fitted().labels, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return self._fitted().table.shape[1]

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not inputs.has_names(table := self._fitted().table):
            raise AttributeError("the model was fitted on a table without names for its columns")
        return table.columns.to_numpy(object)

    @property
    def loss_history_(self) -> np.ndarray:
        """The root-mean-square error in each epoch of SGD."""
        return self._fitted().engine.loss_history_

    @property
    def refit_due_(self) -> bool:
        """Whether there is a new condition, or twice as many rows, since the last fit."""
        joint = self._fitted()
        is_new = not single_conditions(joint.spellings).keys() <= set(joint.parts)
        return is_new or len(joint.table) >= 2 * len(joint.engine.users_)

    def __sklearn_is_fitted__(self) -> bool:
        return "_joint" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        accepted = tags.input_tags
        accepted.allow_nan = accepted.sparse = accepted.string = True
        return tags

    def _fitted(self) -> Joint:
        self._require_fitted()
        return self._joint

    def _checked_rows(
        self, given: Any, y: Any, like: pd.DataFrame | None
    ) -> tuple[pd.DataFrame, list]:
        table = inputs.typed_table(given, like)
        is_infinite = table.select_dtypes("number").abs() > LARGEST
        if is_infinite.any(axis=None):
            row, name = is_infinite.stack().idxmax()
            raise InputError(f"row {row} has an infinite {name!r}; make it NaN if it is missing")
        labels = inputs.labels_of(y, len(table), self.healthy)
        warn_of_typos(labels, [self.healthy, *([] if like is None else self.classes_)])
        return table.reset_index(drop=True), labels

    def _fit_joint(self, table: pd.DataFrame, labels: list[Label | None]) -> Joint:
        settings = {name: value for name, value in self.get_params().items() if name != "healthy"}
        with serial_blas():
            return Joint.fit(table, labels, Factorization(biases=False, **settings))

    def _scored(self, table: Any) -> tuple[Joint, Scored]:
        joint = self._fitted()
        with serial_blas():
            typed = inputs.typed_table(table, joint.table)
            return joint, Scored.of(joint, typed, thread_count(self.n_jobs))

    def _classes_and_probabilities(self, table: Any) -> tuple[np.ndarray, np.ndarray]:
        joint, scored = self._scored(table)
        classes, conditions = sorted_classes(joint.spellings)
        return classes, scored.probabilities[:, pd.Index(joint.spellings).get_indexer(conditions)]
