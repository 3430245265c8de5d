"""Converts the tables of other libraries, such as Polars and Arrow, to pandas."""

from typing import Any

import numpy as np
import pandas as pd


def as_pandas(given: Any) -> Any:
    """A DataFrame for any library's table. Anything else is returned as it is."""
    if isinstance(given, pd.DataFrame | np.ndarray | list | tuple):
        return given
    import narwhals

    table = narwhals.from_native(given, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    if not isinstance(table, narwhals.DataFrame):
        return given
    # Column by column, since Polars needs Arrow to convert a whole table.
    return pd.DataFrame({name: table[name].to_numpy() for name in table.columns})
