"""Trains and tests a model and the baseline on the rows of a table of features."""

import math
from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.cases import Label, conditions_of
from cfdiag.evaluation import baseline
from cfdiag.tables import Encoding, TableDiagnoser, typed_table


class Row(NamedTuple):
    """Holds what a split needs to know about a row, under the names that `Case` uses."""

    name: str
    label: Label | None
    machine: str | None
    time: str | None
    stated_rpm: float


class TableTrial:
    noun, baseline_input = "rows", "the scaled features"

    def __init__(self, model: TableDiagnoser, features: Any) -> None:
        self._model, self.features = model, typed_table(features)

    def rows(self, labels: list[Label | None], cells: list[Mapping[str, Any]]) -> dict[int, Row]:
        """Describe each row. `cells` holds its name, machine, time and rpm, if known."""

        def text(value: Any) -> str | None:
            return None if pd.isna(value) else str(value)

        rows = {}
        for at, index in enumerate(self.features.index):
            facts = {str(name).casefold(): value for name, value in cells[at].items()}
            rpm = facts["rpm"] if isinstance(facts.get("rpm"), int | float) else math.nan
            name = text(facts.get("name")) or f"row {index}"
            rows[at] = Row(
                name, labels[at], text(facts.get("machine")), text(facts.get("time")), rpm
            )
        return rows

    def test_fold(self, taught: Mapping[int, Row], held: Mapping[int, Row]) -> pd.DataFrame:
        """Train on `taught`, and return the diagnosis of `held` with the baseline's answer."""
        known, tests = self.features.iloc[list(taught)], self.features.iloc[list(held)]
        labels = [row.label for row in taught.values()]
        model = copy(self._model).set_params(n_jobs=1).fit(known, labels)
        table = model.diagnose(tests).set_axis(list(held))
        table.insert(0, "name", [row.name for row in held.values()])
        encoding, has_label = Encoding.fit(known), np.array([label is not None for label in labels])
        guesses = baseline.predict_conditions(
            encoding.ratings(known)[has_label, None],
            list(filter(None, conditions_of(labels))),
            encoding.ratings(tests),
        )
        return table.assign(baseline=pd.Series(guesses, table.index, object))
