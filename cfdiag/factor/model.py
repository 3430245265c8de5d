"""The estimator."""

import os
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag import modelfile
from cfdiag.estimator import Estimator
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.foldin import projection
from cfdiag.factor.objective import Objective
from cfdiag.factor.pool import mapping
from cfdiag.factor.ratings import Table
from cfdiag.factor.start import first_sides
from cfdiag.threads import serial_blas, thread_count

_ARRAYS = ("user_factors_", "item_factors_", "user_biases_", "item_biases_")


class Factorization(Estimator):
    """Predicts ratings as `global_mean_ + user bias + item bias + user factors · item factors`.

    `regularization` is per rating, on ratings of unit variance: a row with n ratings has the ridge
    penalty `regularization * scale_ * n`. On a full matrix it drops every component whose root
    mean square per cell is below `regularization * scale_`, so use 1e-3 or less to keep weak ones.
    """

    def __init__(
        self,
        rank: int = 32,
        epochs: int = 20,
        regularization: float = 0.05,
        *,
        biases: bool = True,
        init: str = "auto",
        n_jobs: int | None = 1,
        random_state: int | None = 0,
    ) -> None:
        self.rank = rank
        self.epochs = epochs
        self.regularization = regularization
        self.biases = biases
        self.init = init
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, ratings: Any, y: None = None, *, weights: Any = None) -> Self:
        weights = None if weights is None else np.array(weights, np.float32, order="C")
        table = Table(np.array(ratings, np.float32, order="C"), weights)
        tally = table.tally(np.zeros(table.shape[1]))
        objective = Objective.of(tally, table.count, self.regularization, self.biases)
        rng = np.random.default_rng(self.random_state)
        with serial_blas(), mapping(thread_count(self.n_jobs)) as map_:
            descent = BatchDescent(table, objective, tally, rng, map_)
            spectral = self.init != "random"
            descent.load(*first_sides(descent, table, objective, tally, self.rank, spectral, rng))
            squares = np.array([descent.run_epoch(1.0) for _ in range(self.epochs)])
        users, items = (side.scaled(objective.scale) for side in descent.sides())
        self.user_factors_, self.user_biases_ = users
        self.item_factors_, self.item_biases_ = items
        self.global_mean_, self.scale_ = objective.mean, objective.scale
        self.users_, self.items_ = map(pd.RangeIndex, table.shape)
        self.loss_history_ = np.sqrt(squares / table.count) * objective.scale
        return self

    def _solve(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        self._require_fitted()
        rows = np.atleast_2d(rows) - self.global_mean_ - self.item_biases_
        design = np.column_stack([self.item_factors_, np.full(len(self.items_), self.biases)])
        solved = np.zeros((len(rows), design.shape[1]), np.float32)
        patterns, which = np.unique(~np.isnan(rows), axis=0, return_inverse=True)
        for number, observed in enumerate(patterns):
            penalty = self.regularization * np.r_[[self.scale_ * observed.sum()] * self.rank, 40]
            part = rows[which == number][:, observed]
            solved[which == number] = part @ projection(design, penalty, observed)
        return solved[:, :-1], solved[:, -1:]

    def fold_in(self, rows: Any) -> np.ndarray:
        return self._solve(rows)[0]

    def complete(self, rows: Any) -> np.ndarray:
        factors, biases = self._solve(rows)
        return factors @ self.item_factors_.T + biases + self.item_biases_ + self.global_mean_

    def state(self) -> modelfile.State:
        names = (*_ARRAYS, "global_mean_", "scale_", "loss_history_")
        return {"settings": self.get_params(), **{name: getattr(self, name) for name in names}}

    @classmethod
    def from_state(cls, state: modelfile.State) -> Self:
        model = cls(**state["settings"])
        vars(model).update({name: value for name, value in state.items() if name != "settings"})
        model.users_ = pd.RangeIndex(len(model.user_biases_))
        model.items_ = pd.RangeIndex(len(model.item_biases_))
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        modelfile.write(path, "Factorization", self.state())
