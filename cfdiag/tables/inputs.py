"""Converts a table of features in any form to a DataFrame of float and category columns."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype, is_scalar

from cfdiag.cases import Label, tidy_labels
from cfdiag.errors import InputError, InputWarning
from cfdiag.factor import as_frame
from cfdiag.frames import as_pandas
from cfdiag.labels import name_key

MAX_COLUMNS, MAX_CONDITIONS = 10_000, 1000
_MAX_FRACTIONAL_LABELS = 10  # With more, the labels may be a measured quantity.


def typed_table(given: Any, like: pd.DataFrame | None = None) -> pd.DataFrame:
    """Convert a table. With `like`, an earlier result, give it the same columns and types."""
    table = _as_frame(given)
    if like is not None:
        table = _with_columns(table, like)
    dtypes = [*table.dtypes, *([] if like is None else like.dtypes)]
    if all(dtype == np.dtype(float) for dtype in dtypes):
        return table
    are_numbers = [None] * table.shape[1] if like is None else map(is_numeric_dtype, like.dtypes)
    pairs = zip(table.items(), are_numbers, strict=True)
    columns = {name: _typed_column(column, is_number) for (name, column), is_number in pairs}
    return pd.DataFrame(columns, table.index)


def stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Join the rows of two typed tables that have the same columns."""
    both = pd.concat([first, second], ignore_index=True)
    return both.astype(dict.fromkeys(first.select_dtypes("category"), "category"))


def has_names(table: pd.DataFrame) -> bool:
    return table.columns.tolist() != list(range(table.shape[1]))


def labels_of(given: Any, count: int, healthy: Label) -> list[Label | None]:
    labels = tidy_labels([None] * count if given is None else given, count, healthy, "row")
    distinct = set(labels)
    fractions = sum(isinstance(label, float) and not label.is_integer() for label in distinct)
    if len(distinct) > MAX_CONDITIONS or fractions > max(_MAX_FRACTIONAL_LABELS, count / 2):
        raise InputError(
            f"the {len(distinct):,} labels look continuous, or like ids; give each row the name "
            f"of its condition, of which there may be {MAX_CONDITIONS:,}"
        )
    return labels


def _as_frame(given: Any) -> pd.DataFrame:
    table = as_pandas(given)
    if hasattr(type(table), "tocoo"):  # In a sparse matrix, what is not stored is missing.
        cells, values = as_frame(table.tocoo()), np.full(table.shape, np.nan)
        values[cells["user"], cells["item"]] = cells["rating"]
        table = pd.DataFrame(values)
    elif isinstance(table, dict | pd.Series) and all(map(is_scalar, dict(table).values())):
        table = pd.DataFrame([table]).infer_objects()  # These are the cells of one row.
    elif isinstance(table, dict) or (
        isinstance(table, list) and table and isinstance(table[0], dict)
    ):
        table = pd.DataFrame(table)
    elif not isinstance(table, pd.DataFrame):
        values = (
            np.array(table, object) if isinstance(table, list | tuple) else np.asanyarray(table)
        )
        if values.ndim != 2:
            raise InputError(
                f"the table has shape {values.shape}. Reshape your data to a row for each reading "
                "and a column for each feature"
            )
        table = pd.DataFrame(values)
    if not 0 < table.shape[1] <= MAX_COLUMNS:
        raise InputError(f"the table has {table.shape[1]:,} columns; give 1 to {MAX_COLUMNS:,}")
    names = [
        heading if isinstance(heading, str | int) else str(heading)
        for heading in table.columns.tolist()
    ]
    [(name, count)] = Counter(map(name_key, names)).most_common(1)
    if count > 1:
        raise InputError(f"the table has {count} columns named {name!r}; rename or drop some")
    return table.set_axis(names, axis=1)


def _with_columns(table: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """Select the columns of `like`: by name if both tables have names, or else by position."""
    if not (has_names(table) and has_names(like)):
        if table.shape[1] != like.shape[1]:
            raise InputError(
                f"X has {table.shape[1]} features, but TableDiagnoser is expecting "
                f"{like.shape[1]} features as input"
            )
        return table.set_axis(like.columns, axis=1)
    given = {name_key(name): name for name in table.columns}
    found = [given.pop(name_key(name), None) for name in like.columns]
    if lacking := [name for name, match in zip(like.columns, found, strict=True) if match is None]:
        raise InputError(
            f"the table lacks {columns_in_words(lacking)}; correct the headings, or add each "
            "column with empty cells if it was not measured"
        )
    if given:
        extra = columns_in_words(list(given.values()))
        message = f"the model was not fitted on {extra}, and does not use it"
        warnings.warn(message, InputWarning, stacklevel=4)
    return table[found].set_axis(like.columns, axis=1)


def _typed_column(column: pd.Series, is_number: bool | None) -> Any:
    """Convert a column. If `is_number` is None, it is numeric when most of its cells are."""
    if is_complex_dtype(column):
        raise InputError(f"Complex data not supported, as in the column {column.name!r}")
    if is_number is not False and is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    if is_number is None and infer_dtype(column).startswith(("date", "time", "period")):
        is_number = False
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise InputError(
            f"the column {column.name!r} must hold numbers or text: {error}"
        ) from error
    texts = [name_key(value) or None for value in distinct.tolist()]
    if is_number or (is_number is None and column.dtype != "category"):
        numbers = pd.to_numeric(pd.Series(distinct.tolist(), dtype=object), errors="coerce")
        numbers = np.append(numbers.to_numpy(float), np.nan)
        is_word = np.isnan(numbers) & np.array([*map(bool, texts), False])
        if not is_word.any():
            return numbers[codes]
        if is_number or is_word[codes].sum() < np.isfinite(numbers)[codes].sum():
            row = int(is_word[codes].argmax())
            raise InputError(
                f"the column {column.name!r} holds numbers, but row {column.index[row]} has "
                f"{column.iloc[row]!r}; correct it, or leave the cell empty"
            )
    return pd.Categorical(np.array([*texts, None], object)[codes])


def columns_in_words(names: list[Any]) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:10]))}{more}"
