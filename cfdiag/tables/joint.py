"""Factorizes the joint matrix of a table's features and conditions, and matches rows to it."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cfdiag.cases import (
    Label,
    condition_ratings,
    conditions_of,
    first_spellings,
    single_conditions,
    spread_rows,
)
from cfdiag.factor import Factorization
from cfdiag.tables.calibration import Calibration, HeldOutRows
from cfdiag.tables.centroids import Centroids, Scatter, clusters_of
from cfdiag.tables.encoding import Encoding
from cfdiag.tables.inputs import stacked
from cfdiag.threads import computed_once

_MIN_NOISE_VARIANCE = 0.01  # This is a share of a column's variance.
_PRIOR_ROWS = 10
_FOLDS, _MAX_HELD_ROWS, _MAX_KEPT_ROWS = 4, 400, 1500

Conditions = Sequence[str | None] | np.ndarray
RowsByCondition = Mapping[str, np.ndarray]


class Match(NamedTuple):
    """Holds how well new rows fit each condition. Each array is (rows, conditions).

    Attributes:
        losses: the loss against the condition's best centroid.
        centroids: the index of that centroid.
        evidence: twice the log likelihood, over all the condition's centroids.
    """

    losses: np.ndarray
    centroids: np.ndarray
    evidence: np.ndarray


@dataclass(frozen=True, eq=False)
class Joint:
    """Holds a fitted table model. It never changes: learning makes a new one.

    Attributes:
        table, labels: every taught row. Those added since the fit come last.
        parts: the single conditions, which are the engine's last columns.
        factors: the factors of each row.
    """

    table: pd.DataFrame
    labels: list[Label | None]
    encoding: Encoding
    engine: Factorization
    parts: list[str]
    factors: np.ndarray
    scatter: Scatter
    centroids: Mapping[str, Centroids]
    calibration: Calibration

    @classmethod
    def fit(cls, table: pd.DataFrame, labels: list[Label | None], engine: Factorization) -> Self:
        """Fit the model, and calibrate it on further fits that each hold some rows out."""
        encoding, conditions = Encoding.fit(table), np.array(conditions_of(labels), object)
        ratings, parts = encoding.ratings(table), list(single_conditions(first_spellings(labels)))
        rows, width = _joint_rows(ratings, conditions, parts), ratings.shape[1]
        members, folds = _rows_by_condition(conditions), []
        for kept, held, truth in _folds(members, len(rows)):
            _, scatter, centroids = _fit_centroids(
                copy(engine), rows[kept], width, conditions[kept]
            )
            centroids = {condition: centroids[condition] for condition in members}
            whole = _match(ratings[held], scatter, centroids)
            halved = _match(_with_half_missing(ratings[held], encoding), scatter, centroids)
            cells = cell_counts(ratings[held], encoding)
            folds.append(HeldOutRows(truth, cells, whole.losses, whole.evidence, halved.evidence))
        learnt = _fit_centroids(engine, rows, width, conditions)
        calibration = Calibration.fit(list(members), folds)
        return cls(table, labels, encoding, engine, parts, *learnt, calibration)

    def with_rows(self, table: pd.DataFrame, labels: list[Label | None]) -> Self:
        """Return a model with more rows folded in. Only their conditions' centroids change."""
        conditions = conditions_of(labels)
        rows = _joint_rows(self.encoding.ratings(table), conditions, self.parts)
        factors = np.vstack([self.factors, self.engine.fold_in(rows)])
        table, labels = stacked(self.table, table), [*self.labels, *labels]
        members, centroids = _rows_by_condition(conditions_of(labels)), dict(self.centroids)
        for condition in _rows_by_condition(conditions):
            ratings = self.encoding.ratings(table.iloc[members[condition]])
            fitted = factors[members[condition]] @ self._feature_factors.T
            completed = np.where(np.isnan(ratings), fitted, ratings)
            centroids[condition] = Centroids.of(completed, clusters_of(completed))
        return replace(self, table=table, labels=labels, factors=factors, centroids=centroids)

    def match(self, ratings: np.ndarray, threads: int = 1) -> Match:
        return _match(ratings, self.scatter, self.centroids, threads)

    def fold_in(self, ratings: np.ndarray) -> np.ndarray:
        """Return the factors of rows whose conditions are not known."""
        return self.engine.fold_in(_joint_rows(ratings, [None] * len(ratings), self.parts))

    @computed_once
    def spellings(self) -> dict[str, Label]:
        """The label of each condition, in the order of `centroids`."""
        spellings = first_spellings(self.labels)
        return {condition: spellings[condition] for condition in self.centroids}

    @property
    def _feature_factors(self) -> np.ndarray:
        return self.engine.item_factors_[: len(self.encoding.sources)]


def cell_counts(ratings: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Count the table's columns in which each row has a value."""
    firsts = np.unique(encoding.sources, return_index=True)[1]
    return np.count_nonzero(~np.isnan(ratings[:, firsts]), axis=1)


def _joint_rows(ratings: np.ndarray, conditions: Conditions, parts: list[str]) -> np.ndarray:
    rated = condition_ratings(conditions, parts)
    return np.hstack([ratings, rated - np.float32(1 / len(parts))])


def _fit_centroids(
    engine: Factorization, rows: np.ndarray, width: int, conditions: np.ndarray
) -> tuple[np.ndarray, Scatter, dict[str, Centroids]]:
    """Fit the engine to joint rows, and return their factors, their scatter and the centroids.

    The first `width` columns are features. The engine fills in their missing cells.
    """
    # Named axes keep the engine from reading three columns as users, items and ratings.
    engine.fit(pd.DataFrame(rows, copy=False).rename_axis(index="row", columns="column"))
    factors, items, ratings = engine.user_factors_, engine.item_factors_[:width], rows[:, :width]
    fitted = factors @ items.T
    completed = np.where(np.isnan(ratings), fitted, ratings)
    centroids, cluster_factors = {}, []
    for condition, members in _rows_by_condition(conditions).items():
        clusters = clusters_of(completed[members])
        centroids[condition] = Centroids.of(completed[members], clusters)
        cluster_factors += [factors[members[cluster]] for cluster in clusters]
    counts = np.count_nonzero(~np.isnan(ratings), axis=0).clip(min=1)
    residual_variance = np.sum((completed - fitted) ** 2, axis=0) / counts
    return factors, _scatter(cluster_factors, items, residual_variance), centroids


def _scatter(
    cluster_factors: list[np.ndarray], items: np.ndarray, residual_variance: np.ndarray
) -> Scatter:
    """Estimate how rows scatter about their centroids, from the covariance within clusters."""
    centred = np.concatenate([rows - rows.mean(axis=0) for rows in cluster_factors], dtype=float)
    degrees_of_freedom = max(len(centred) - len(cluster_factors), 1)
    variances, axes = np.linalg.eigh(centred.T @ centred / degrees_of_freedom)
    loadings = items @ (axes * np.sqrt(variances.clip(min=0))).astype(np.float32)
    # A few rows show how far each column scatters, but not in which directions.
    shrinkage = (_PRIOR_ROWS / (_PRIOR_ROWS + degrees_of_freedom)) ** 2
    within = np.sum(loadings**2, axis=1)
    variance = residual_variance + _MIN_NOISE_VARIANCE + shrinkage * (within + within.mean()) / 2
    return Scatter(loadings * (1 - shrinkage) ** 0.5, np.sqrt(variance).astype(np.float32))


def _with_half_missing(ratings: np.ndarray, encoding: Encoding) -> np.ndarray:
    chances = np.random.default_rng(0).random((len(ratings), encoding.sources.max() + 1))
    return np.where(chances[:, encoding.sources] < 0.5, np.nan, ratings)


def _rows_by_condition(conditions: Conditions) -> dict[str, np.ndarray]:
    codes, distinct = pd.factorize(np.array(conditions, object))
    return {condition: np.flatnonzero(codes == at) for at, condition in enumerate(distinct)}


def _folds(
    members: RowsByCondition, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the rows to learn from, the held-out rows, and the index of each one's condition."""
    max_held, max_kept = (total // len(members) + 1 for total in (_MAX_HELD_ROWS, _MAX_KEPT_ROWS))
    needs_one_fold = (
        sum(min(len(rows) // _FOLDS, max_held) for rows in members.values()) > _MAX_HELD_ROWS / 2
    )
    unlabelled = np.setdiff1d(np.arange(count), np.concatenate(list(members.values())))
    for fold in range(1 if needs_one_fold else _FOLDS):
        kept, held = [spread_rows(unlabelled, _MAX_KEPT_ROWS)], []
        for rows in members.values():
            # Neighbouring rows are often near copies, so they are held out together.
            block = np.array_split(rows, _FOLDS)[fold] if len(rows) > 1 else rows[:0]
            kept.append(spread_rows(np.setdiff1d(rows, block), max(max_kept, _FOLDS)))
            held.append(spread_rows(block, max_held))
        truth = np.repeat(np.arange(len(held)), list(map(len, held)))
        yield np.concatenate(kept), np.concatenate(held), truth


def _match(
    ratings: np.ndarray, scatter: Scatter, centroids: Mapping[str, Centroids], threads: int = 1
) -> Match:
    losses = scatter.losses(
        ratings, np.vstack([group.means for group in centroids.values()]), threads
    )
    ends = np.cumsum([len(group.shares) for group in centroids.values()])
    columns = []
    for group, group_losses in zip(
        centroids.values(), np.split(losses, ends[:-1], axis=1), strict=True
    ):
        least = group_losses.min(axis=1)
        relative_likelihood = np.exp((least[:, None] - group_losses) / 2) @ group.shares
        columns.append(
            (least, group_losses.argmin(axis=1), 2 * np.log(relative_likelihood) - least)
        )
    return Match(*map(np.column_stack, zip(*columns, strict=True)))
