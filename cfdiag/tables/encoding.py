"""Features in their own units, as ratings of about unit spread."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.modelfile import State, checked
from cfdiag.threads import computed_once

LARGEST = 1e30  # a value beyond this is no measurement
_MOST_ZEROS = 0.1  # of a column of amplitudes, which a logger may round to nothing
_BELOW_THE_LEAST = 4  # times: from there down, a logarithm goes on as a straight line
_MOST_SPREADS = 1000.0
_MOST_CATEGORIES = 200


@dataclass(frozen=True, eq=False)
class Encoding:
    """A number is one column of ratings. A category is one column for each of its values.

    Attributes:
        numbers: the places of the table's numeric columns that had a value.
        floors: for each of those, where its logarithm ends, or NaN if it is not taken in logs.
        categories: by place, the values that occurred more than once.
    """

    numbers: np.ndarray
    floors: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    categories: dict[int, list[str]]

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        """Amplitudes and powers vary by ratios, so a column above zero is taken in logs."""
        is_category = (table.dtypes == "category").to_numpy()
        numbers = np.flatnonzero(~is_category & table.notna().any().to_numpy())
        values = table.iloc[:, numbers].to_numpy(float)
        is_positive = values > 0
        in_logs = ~(values < 0).any(axis=0)
        in_logs &= (values == 0).sum(axis=0) <= _MOST_ZEROS * is_positive.sum(axis=0)
        least = values.min(axis=0, where=is_positive, initial=np.inf)
        floors = np.where(in_logs, least / _BELOW_THE_LEAST, np.nan)
        values = _in_logs(values, floors)
        centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        is_constant = spreads <= 1e-9 * np.abs(centres)
        spreads[is_constant] = np.where(in_logs | (centres == 0), 1, np.abs(centres))[is_constant]
        categories = {}
        for at in np.flatnonzero(is_category).tolist():
            counts = table.iloc[:, at].value_counts().sort_index()
            usual = counts[counts > 1].nlargest(_MOST_CATEGORIES)
            if 2 * usual.sum() > counts.sum():  # or else it holds ids or times
                categories[at] = sorted(usual.index)
        if not len(numbers) and not categories:
            raise InputError("no column holds numbers, or categories that repeat")
        return cls(numbers, floors, centres, spreads, categories)

    @computed_once
    def sources(self) -> np.ndarray:
        """For each column of ratings, the place of the table's column that it comes from."""
        own = [at for at, values in self.categories.items() for _ in values]
        return np.array([*self.numbers, *own], int)

    def headings(self, names: pd.Index) -> list[str]:
        own = [f"{names[at]}: {one}" for at, values in self.categories.items() for one in values]
        return [*map(str, names[self.numbers]), *own]

    def ratings(self, table: pd.DataFrame) -> np.ndarray:
        """NaN where a cell is missing, is infinite, or is a value that was not taught."""
        values = table.iloc[:, self.numbers].to_numpy(float)
        values = _in_logs(np.where(np.abs(values) <= LARGEST, values, np.nan), self.floors)
        parts = [((values - self.centres) / self.spreads).clip(-_MOST_SPREADS, _MOST_SPREADS)]
        for at, known in self.categories.items():
            places = pd.Index(known).get_indexer(table.iloc[:, at].astype(object))[:, None]
            parts.append(np.where(places < 0, np.nan, places == np.arange(len(known))))
        return np.hstack(parts, dtype=np.float32)

    def cells(self, ratings: np.ndarray) -> dict[int, Any]:
        """One row of ratings in the table's own units, by place."""
        values = ratings[: len(self.numbers)] * self.spreads + self.centres
        is_log = ~np.isnan(self.floors)
        values[is_log] = np.exp(values[is_log])
        cells: dict[int, Any] = dict(zip(self.numbers.tolist(), values.tolist(), strict=True))
        for at, known in self.categories.items():
            cells[at] = known[ratings[self.sources == at].argmax()]
        return cells

    def state(self) -> State:
        arrays = {name: getattr(self, name) for name in ("numbers", "floors", "centres", "spreads")}
        return arrays | {"categories": list(self.categories.items())}

    @classmethod
    def from_state(cls, state: State, table: pd.DataFrame) -> Self:
        numbers = checked(state["numbers"], np.int64, None)
        floors = checked(state["floors"], float, len(numbers), missing=True)
        centres, spreads = (
            checked(state[one], float, len(numbers)) for one in ("centres", "spreads")
        )
        if (floors <= 0).any() or (spreads <= 0).any():
            raise InputError("a column's scale is not above zero")
        categories = {int(at): list(map(str, values)) for at, values in state["categories"]}
        encoding = cls(numbers, floors, centres, spreads, categories)
        encoding.ratings(table[:1])  # which fails unless its places are the table's
        return encoding


def _in_logs(values: np.ndarray, floors: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(values, floors))
    if (values < floors).any():
        logs += np.minimum(values / floors - 1, 0)
    return np.where(np.isnan(floors), values, logs)
