"""Turns a history's rows into DataFrames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.history.status import COLUMNS, TIMES, Row

_TIMES = {*TIMES, "time", "arrived", "misdated", "opened", "ended"}
_NUMBERS = {
    "confidence", "novelty", "severity", "rise", "velocity", "rpm", "acceleration", "peak",
    "crest", "rate", "days_left_min", "days_left_max", "interval",
}  # fmt: skip


def status_frame(rows: Sequence[Row]) -> pd.DataFrame:
    frame = frame_of({name: [row[name] for row in rows] for name in COLUMNS})
    return frame.astype({"stale": bool, "stopped": bool, "alarm": bool})


def frame_of(columns: dict[str, Any]) -> pd.DataFrame:
    """Set each column's type, or pandas would turn labels into text and missing ones into NaN."""

    def series(name: str, values: Sequence[Any]) -> pd.Series:
        if name in _TIMES:
            return pd.Series(np.array(values, "datetime64[us]"))
        return pd.Series(values, dtype=float if name in _NUMBERS else object)

    return pd.DataFrame({name: series(name, values) for name, values in columns.items()})
