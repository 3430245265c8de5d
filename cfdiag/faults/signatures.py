"""Learns each fault's signature: the symptoms that the fault raises, on any machine.

The rows of the fault table and the plant's confirmed cases are the users of one joint matrix,
`[symptoms | conditions]`. A cell is missing where a symptom could not be measured. SGD factorizes
the observed cells. A signature is the factors' prediction for a user who has that condition and no
other. Between fits, a signature moves by as much as the mean of its condition's rows.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from cfdiag.factor import Factorization
from cfdiag.faults.fault import Fault
from cfdiag.faults.table import custom_rows, table_with
from cfdiag.fitted import FITTED
from cfdiag.modelfile import State, checked
from cfdiag.priors import TABLE_CASES
from cfdiag.symptoms import COLUMN, IS_IMPACT, SYMPTOMS
from cfdiag.threads import computed_once

_CONDITION_WEIGHT = 10.0  # symptoms are at most 1, so the label dominates its row's factors
_EPOCHS, _REGULARIZATION = 20, 1e-5
_ROUNDING_STEPS = 1024  # rounding to 1/1024 makes sums exact, and so independent of order
_MOST_ROWS = 64  # SGD gets at most this many cases of each condition


class Row(NamedTuple):
    """A confirmed case, as a user of the joint matrix."""

    condition: str
    symptoms: np.ndarray

    @classmethod
    def of(cls, condition: str, symptoms: np.ndarray) -> Self:
        """Scales the rises by the largest, since the rating carries the fault's size."""
        rises = np.where(IS_IMPACT, 0, symptoms).clip(min=0)
        shares = rises / np.fmax.reduce(rises, initial=FITTED.plan_rise)
        return cls(
            condition,
            np.rint(np.where(IS_IMPACT, symptoms, shares) * _ROUNDING_STEPS) / _ROUNDING_STEPS,
        )


@dataclass(frozen=True, eq=False)
class Signatures:
    """The signature of every condition. It is immutable: learning returns a new object.

    Attributes:
        table: the fault table, by name.
        sums: for each condition, (2, symptoms): the count and the sum of its observed cells.
        fitted: for each condition, (2, symptoms): the signature from SGD, and the mean of the
            condition's rows at the time of that fit.
    """

    table: Mapping[str, Fault]
    sums: Mapping[str, np.ndarray]
    fitted: Mapping[str, np.ndarray]

    @classmethod
    def fit(cls, table: Mapping[str, Fault], rows: Sequence[Row], seed: int | None) -> Self:
        unfitted = cls(table, {}, {}).changed(rows)
        conditions, users = unfitted.conditions, []
        for condition in conditions:
            cases = sorted((row.symptoms for row in rows if row.condition == condition), key=bytes)
            cases = cases[:: len(cases) // _MOST_ROWS + 1]
            table_rows = [table[condition].row] * TABLE_CASES if condition in table else []
            one_hot = np.equal(conditions, condition)
            users += [np.append(symptoms, one_hot) for symptoms in cases + table_rows]
        signatures = _factorize(np.array(users).tobytes(), len(conditions), seed)
        fitted = {
            condition: np.array([signature, unfitted._mean(condition)])
            for condition, signature in zip(conditions, signatures, strict=True)
        }
        return replace(unfitted, fitted=fitted)

    def changed(self, added: Iterable[Row], dropped: Iterable[Row] = ()) -> Self:
        """Returns the signatures with cases added to or dropped from the running sums."""
        sums = dict(self.sums)
        for sign, rows in (1, added), (-1, dropped):
            for condition, symptoms in rows:
                cells = np.array([~np.isnan(symptoms), np.nan_to_num(symptoms)])
                sums[condition] = sums.get(condition, 0) + sign * cells
        return replace(self, sums={key: totals for key, totals in sums.items() if totals[0].any()})

    @computed_once
    def conditions(self) -> list[str]:
        return sorted({*self.table, *self.sums})

    @computed_once
    def matrix(self) -> np.ndarray:
        """(conditions, symptoms). It is non-negative, because a fault never lowers a symptom."""
        rows = []
        for condition in self.conditions:
            by_sgd, mean_at_fit = self.fitted.get(condition, (0, 0))
            rows.append(by_sgd + (self._mean(condition) - mean_at_fit))
        return np.array(rows).clip(min=0)

    @computed_once
    def main(self) -> np.ndarray:
        """The column of each condition's main symptom.

        The table sets it for its faults. For any other condition it is the impacts that most cases
        have, or else the symptom that rose most.
        """
        impacts = np.where(IS_IMPACT, self.matrix, 0)
        has_impacts = impacts.max(axis=1) > 0.5
        main = np.where(has_impacts, impacts.argmax(axis=1), self.matrix.argmax(axis=1))
        for row, condition in enumerate(self.conditions):
            if condition in self.table:
                main[row] = COLUMN[self.table[condition].main]
        return main

    def _mean(self, condition: str) -> np.ndarray:
        counts, totals = self.sums.get(condition, np.zeros((2, len(SYMPTOMS))))
        if condition in self.table:
            counts, totals = counts + TABLE_CASES, totals + TABLE_CASES * self.table[condition].row
        return totals / np.maximum(counts, 1)

    def state(self) -> State:
        """Saves the SGD result and the custom faults. The sums are rebuilt from the cases."""
        fitted = np.array(list(self.fitted.values())).reshape(-1, 2, len(SYMPTOMS))
        state = {"conditions": list(self.fitted), "symptoms": SYMPTOMS, "fitted": fitted}
        return state | {"faults": custom_rows(self.table)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Symptoms are matched by name, so that a later release can add one."""
        conditions, stored = state["conditions"], state["symptoms"]
        fitted = np.zeros((len(conditions), 2, len(SYMPTOMS)))
        given = checked(state["fitted"], float, len(conditions), 2, len(stored))
        fitted[:, :, [COLUMN[name] for name in stored]] = given
        table = table_with(list(state["faults"] or ()))
        return cls(table, {}, dict(zip(conditions, fitted, strict=True)))


@lru_cache(maxsize=4)  # all models without a confirmed fault share one matrix
def _factorize(cells: bytes, conditions: int, seed: int | None) -> np.ndarray:
    joint = np.frombuffer(cells).reshape(-1, len(SYMPTOMS) + conditions).copy()
    joint[:, len(SYMPTOMS) :] *= _CONDITION_WEIGHT
    options = {"biases": False, "init": "spectral", "solver": "batches", "random_state": seed}
    items = Factorization(conditions, _EPOCHS, _REGULARIZATION, **options).fit(joint).item_factors_  # type: ignore[arg-type]
    symptom_factors, condition_factors = np.split(items.astype(float), [len(SYMPTOMS)])
    users = _CONDITION_WEIGHT * np.linalg.pinv(condition_factors).T
    return users @ symptom_factors.T
