"""The joint matrix of a table's features and conditions, factorized, and what follows from it."""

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
    single_conditions,
    spelt_first,
    spread_rows,
)
from cfdiag.factor import Factorization
from cfdiag.tables.calibration import Calibration, Trial
from cfdiag.tables.encoding import Encoding
from cfdiag.tables.inputs import stacked
from cfdiag.tables.profiles import Profiles, Scatter, clusters_of
from cfdiag.threads import computed_once

_LEAST_NOISE = 0.01  # of a column's variance
_FEW_ROWS = 10
_FOLDS, _MOST_HELD, _MOST_KEPT = 4, 400, 1500

Conditions = Sequence[str | None] | np.ndarray
Members = Mapping[str, np.ndarray]
"""The rows of each condition."""


class Match(NamedTuple):
    """New rows against each condition: (rows, conditions)."""

    losses: np.ndarray  # against its best profile
    profiles: np.ndarray  # which that is
    evidence: np.ndarray  # twice the log likelihood, over all of its profiles


@dataclass(frozen=True, eq=False)
class Joint:
    """A fitted table model. It never changes: learning makes a new one.

    Attributes:
        table, labels: every row that was taught. The `engine` was fitted on the first of them.
        parts: the single conditions that are the engine's last columns.
        factors: of each row.
    """

    table: pd.DataFrame
    labels: list[Label | None]
    encoding: Encoding
    engine: Factorization
    parts: list[str]
    factors: np.ndarray
    scatter: Scatter
    profiles: Mapping[str, Profiles]
    calibration: Calibration

    @classmethod
    def fit(cls, table: pd.DataFrame, labels: list[Label | None], engine: Factorization) -> Self:
        """It is also fitted without some labelled rows, to learn what their losses are."""
        encoding, conditions = Encoding.fit(table), np.array(conditions_of(labels), object)
        ratings, parts = encoding.ratings(table), list(single_conditions(spelt_first(labels)))
        rows, width = _joint_rows(ratings, conditions, parts), ratings.shape[1]
        members, trials = _members(conditions), []
        for kept, held, truth in _folds(members, len(rows)):
            _, scatter, profiles = _learnt(copy(engine), rows[kept], width, conditions[kept])
            profiles = {one: profiles[one] for one in members}
            whole = _match(ratings[held], scatter, profiles)
            halved = _match(_halved(ratings[held], encoding), scatter, profiles)
            cells = cell_counts(ratings[held], encoding)
            trials.append(Trial(truth, cells, whole.losses, whole.evidence, halved.evidence))
        learnt = _learnt(engine, rows, width, conditions)
        calibration = Calibration.fit(list(members), trials)
        return cls(table, labels, encoding, engine, parts, *learnt, calibration)

    def taught(self, table: pd.DataFrame, labels: list[Label | None]) -> Self:
        """With further rows folded in. Only the profiles of their conditions change."""
        conditions = conditions_of(labels)
        rows = _joint_rows(self.encoding.ratings(table), conditions, self.parts)
        factors = np.vstack([self.factors, self.engine.fold_in(rows)])
        table, labels = stacked(self.table, table), [*self.labels, *labels]
        members, profiles = _members(conditions_of(labels)), dict(self.profiles)
        for condition in _members(conditions):
            ratings = self.encoding.ratings(table.iloc[members[condition]])
            fitted = factors[members[condition]] @ self._feature_factors.T
            completed = np.where(np.isnan(ratings), fitted, ratings)
            profiles[condition] = Profiles.of(completed, clusters_of(completed))
        return replace(self, table=table, labels=labels, factors=factors, profiles=profiles)

    def match(self, ratings: np.ndarray, threads: int = 1) -> Match:
        return _match(ratings, self.scatter, self.profiles, threads)

    def fold_in(self, ratings: np.ndarray) -> np.ndarray:
        """The factors of rows whose conditions are not known."""
        return self.engine.fold_in(_joint_rows(ratings, [None] * len(ratings), self.parts))

    @computed_once
    def spellings(self) -> dict[str, Label]:
        """The label of each condition, in the order of `profiles`."""
        spellings = spelt_first(self.labels)
        return {condition: spellings[condition] for condition in self.profiles}

    @property
    def _feature_factors(self) -> np.ndarray:
        return self.engine.item_factors_[: len(self.encoding.sources)]


def cell_counts(ratings: np.ndarray, encoding: Encoding) -> np.ndarray:
    """How many of the table's columns each row has a value in."""
    firsts = np.unique(encoding.sources, return_index=True)[1]
    return np.count_nonzero(~np.isnan(ratings[:, firsts]), axis=1)


def _joint_rows(ratings: np.ndarray, conditions: Conditions, parts: list[str]) -> np.ndarray:
    rated = condition_ratings(conditions, parts)
    return np.hstack([ratings, rated - np.float32(1 / len(parts))])


def _learnt(
    engine: Factorization, rows: np.ndarray, width: int, conditions: np.ndarray
) -> tuple[np.ndarray, Scatter, dict[str, Profiles]]:
    """Fit the engine to joint rows with `width` features, whose missing cells it fills in."""
    # Named axes tell the engine that even three columns are no list of users, items and ratings.
    engine.fit(pd.DataFrame(rows, copy=False).rename_axis(index="row", columns="column"))
    factors, items, ratings = engine.user_factors_, engine.item_factors_[:width], rows[:, :width]
    fitted = factors @ items.T
    completed, profiles, left = np.where(np.isnan(ratings), fitted, ratings), {}, []
    for condition, members in _members(conditions).items():
        clusters = clusters_of(completed[members])
        profiles[condition] = Profiles.of(completed[members], clusters)
        left += [factors[members[own]] - factors[members[own]].mean(axis=0) for own in clusters]
    freedom, apart = max(sum(len(own) - 1 for own in left), 1), np.concatenate(left, dtype=float)
    variances, axes = np.linalg.eigh(apart.T @ apart / freedom)
    loadings = items @ (axes * np.sqrt(variances.clip(min=0))).astype(np.float32)
    counts = np.count_nonzero(~np.isnan(ratings), axis=0).clip(min=1)
    unfitted = np.sum((completed - fitted) ** 2, axis=0) / counts
    # A few rows show how far each column scatters, but not in which directions.
    unsure, within = (_FEW_ROWS / (_FEW_ROWS + freedom)) ** 2, np.sum(loadings**2, axis=1)
    noise = np.sqrt(unfitted + _LEAST_NOISE + unsure * (within + within.mean()) / 2)
    return factors, Scatter(loadings * (1 - unsure) ** 0.5, noise.astype(np.float32)), profiles


def _halved(ratings: np.ndarray, encoding: Encoding) -> np.ndarray:
    """With a random half of the cells missing."""
    chances = np.random.default_rng(0).random((len(ratings), encoding.sources.max() + 1))
    return np.where(chances[:, encoding.sources] < 0.5, np.nan, ratings)


def _members(conditions: Conditions) -> dict[str, np.ndarray]:
    places, distinct = pd.factorize(np.array(conditions, object))
    return {one: np.flatnonzero(places == at) for at, one in enumerate(distinct)}


def _folds(members: Members, count: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows to learn from, rows to try, and the place of each of those rows' conditions."""
    most_held, most_kept = (total // len(members) + 1 for total in (_MOST_HELD, _MOST_KEPT))
    is_enough = sum(min(len(own) // _FOLDS, most_held) for own in members.values()) > _MOST_HELD / 2
    unlabelled = np.setdiff1d(np.arange(count), np.concatenate(list(members.values())))
    for fold in range(1 if is_enough else _FOLDS):
        kept, held = [spread_rows(unlabelled, _MOST_KEPT)], []
        for own in members.values():
            # Neighbouring rows are often near copies, so they are held out together.
            run = np.array_split(own, _FOLDS)[fold] if len(own) > 1 else own[:0]
            kept.append(spread_rows(np.setdiff1d(own, run), max(most_kept, _FOLDS)))
            held.append(spread_rows(run, most_held))
        truth = np.repeat(np.arange(len(held)), list(map(len, held)))
        yield np.concatenate(kept), np.concatenate(held), truth


def _match(
    ratings: np.ndarray, scatter: Scatter, profiles: Mapping[str, Profiles], threads: int = 1
) -> Match:
    losses = scatter.losses(ratings, np.vstack([own.means for own in profiles.values()]), threads)
    ends = np.cumsum([len(own.shares) for own in profiles.values()])
    columns = []
    for own, some in zip(profiles.values(), np.split(losses, ends[:-1], axis=1), strict=True):
        least = some.min(axis=1)
        others = np.exp((least[:, None] - some) / 2) @ own.shares
        columns.append((least, some.argmin(axis=1), 2 * np.log(others) - least))
    return Match(*map(np.column_stack, zip(*columns, strict=True)))
