"""Converts features from their own units to ratings of about unit spread, and back."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.modelfile import State, checked
from cfdiag.threads import computed_once

LARGEST = 1e30  # A larger value counts as infinite.
_MAX_ZERO_SHARE = 0.1  # A logger may round this share of a column's amplitudes to zero.
# Below a column's least value over this, the logarithm continues as a straight line.
_FLOOR_DIVISOR = 4
_MAX_RATING = 1000.0
_MAX_CATEGORIES = 200


@dataclass(frozen=True, eq=False)
class Encoding:
    """Encodes a number as one column of ratings, and a category as one column for each value.

    Attributes:
        numbers: the positions of the table's numeric columns that had a value.
        floors: for each numeric column, where its logarithm ends, or NaN if no log is taken.
        categories: for each categorical column's position, the values that were repeated.
    """

    numbers: np.ndarray
    floors: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    categories: dict[int, list[str]]

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        """Fit the scales. Positive columns are taken in logs, as amplitudes vary by ratios."""
        is_category = (table.dtypes == "category").to_numpy()
        numbers = np.flatnonzero(~is_category & table.notna().any().to_numpy())
        values = table.iloc[:, numbers].to_numpy(float)
        is_positive = values > 0
        in_logs = ~(values < 0).any(axis=0)
        in_logs &= (values == 0).sum(axis=0) <= _MAX_ZERO_SHARE * is_positive.sum(axis=0)
        least = values.min(axis=0, where=is_positive, initial=np.inf)
        floors = np.where(in_logs, least / _FLOOR_DIVISOR, np.nan)
        values = _in_logs(values, floors)
        centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        is_constant = spreads <= 1e-9 * np.abs(centres)
        spreads[is_constant] = np.where(in_logs | (centres == 0), 1, np.abs(centres))[is_constant]
        categories = {}
        for at in np.flatnonzero(is_category).tolist():
            counts = table.iloc[:, at].value_counts().sort_index()
            usual = counts[counts > 1].nlargest(_MAX_CATEGORIES)
            if 2 * usual.sum() > counts.sum():  # Otherwise the column holds ids or times.
                categories[at] = sorted(usual.index)
        if not len(numbers) and not categories:
            raise InputError("no column holds numbers, or categories that repeat")
        return cls(numbers, floors, centres, spreads, categories)

    @computed_once
    def sources(self) -> np.ndarray:
        """The position of the table's column that each column of ratings comes from."""
        of_categories = [at for at, values in self.categories.items() for _ in values]
        return np.array([*self.numbers, *of_categories], int)

    def headings(self, names: pd.Index) -> list[str]:
        of_categories = [
            f"{names[at]}: {value}" for at, values in self.categories.items() for value in values
        ]
        return [*map(str, names[self.numbers]), *of_categories]

    def ratings(self, table: pd.DataFrame) -> np.ndarray:
        """Encode a table, with NaN where a cell is missing, infinite or an untaught category."""
        values = table.iloc[:, self.numbers].to_numpy(float)
        values = _in_logs(np.where(np.abs(values) <= LARGEST, values, np.nan), self.floors)
        parts = [((values - self.centres) / self.spreads).clip(-_MAX_RATING, _MAX_RATING)]
        for at, known in self.categories.items():
            places = pd.Index(known).get_indexer(table.iloc[:, at].astype(object))[:, None]
            parts.append(np.where(places < 0, np.nan, places == np.arange(len(known))))
        return np.hstack(parts, dtype=np.float32)

    def cells(self, ratings: np.ndarray) -> dict[int, Any]:
        """Decode one row of ratings into the table's units, by column position."""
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
            checked(state[name], float, len(numbers)) for name in ("centres", "spreads")
        )
        if (floors <= 0).any() or (spreads <= 0).any():
            raise InputError("a column's scale is not above zero")
        categories = {int(at): list(map(str, values)) for at, values in state["categories"]}
        encoding = cls(numbers, floors, centres, spreads, categories)
        encoding.ratings(table[:1])  # This fails if the positions do not fit the table.
        return encoding


def _in_logs(values: np.ndarray, floors: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(values, floors))
    if (values < floors).any():
        logs += np.minimum(values / floors - 1, 0)
    return np.where(np.isnan(floors), values, logs)
