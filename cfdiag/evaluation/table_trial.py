"""The rows of a table of features, on which a model and the baseline are taught and tested."""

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
    """What the split needs of a row, under the names that a `Case` has for it."""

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
        """`cells` has each row's name, machine, time and rpm, where the table does."""

        def text(value: Any) -> str | None:
            return None if pd.isna(value) else str(value)

        rows = {}
        for at, (index, label, own) in enumerate(
            zip(self.features.index, labels, cells, strict=True)
        ):
            own = {str(name).casefold(): value for name, value in own.items()}
            rpm = own["rpm"] if isinstance(own.get("rpm"), int | float) else math.nan
            name = text(own.get("name")) or f"row {index}"
            rows[at] = Row(name, label, text(own.get("machine")), text(own.get("time")), rpm)
        return rows

    def judge(self, taught: Mapping[int, Row], held: Mapping[int, Row]) -> pd.DataFrame:
        """The rows of `diagnose` for the held rows, with the baseline's answer."""
        known, tests = self.features.iloc[list(taught)], self.features.iloc[list(held)]
        labels = [row.label for row in taught.values()]
        model = copy(self._model).set_params(n_jobs=1).fit(known, labels)
        table = model.diagnose(tests).set_axis(list(held))
        table.insert(0, "name", [row.name for row in held.values()])
        encoding, has_label = Encoding.fit(known), np.array([one is not None for one in labels])
        plain = baseline.name_conditions(
            encoding.ratings(known)[has_label, None],
            list(filter(None, conditions_of(labels))),
            encoding.ratings(tests),
        )
        return table.assign(baseline=pd.Series(plain, table.index, object))
