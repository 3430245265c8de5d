"""Reads signals from Excel workbooks. Each sheet with a table of numbers is one recording."""

from bisect import bisect_right
from contextlib import ExitStack
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.readers.cells import as_text
from cfdiag.readers.contents import Contents
from cfdiag.readers.formats.layout import NUMBERS, SPARSE, find_layout
from cfdiag.readers.formats.table import contents_of
from cfdiag.readers.roles import MIN_SAMPLES
from cfdiag.readers.sheets import Sheet, sheets

_HEAD_ROWS = 400
# A few rows this far below a table are not part of it.
_STRAY_DISTANCE_ROWS, _MAX_STRAY_ROWS = 1000, 20


def scan(path: Path, stack: ExitStack) -> Contents:
    tables = []
    for sheet in sheets(path):
        rows = _without_strays(sheet)
        layout = find_layout([[*map(as_text, row)] for row in rows[:_HEAD_ROWS]])
        if layout is None:
            continue
        body, block = rows[layout.start :], {}
        for at, column in enumerate(layout.columns):
            cells = [row[at] for row in body]
            if column.kind == SPARSE and cells.count("") == len(cells):
                cells = [np.nan] * len(cells)
            is_plain = column.kind in (NUMBERS, SPARSE) and set(map(type, cells)) <= {float, int}
            block[at] = pd.Series(np.array(cells, np.float64 if is_plain else object), copy=False)
        tables.append(contents_of(layout, [pd.DataFrame(block, copy=False)], f"{sheet.name}/"))
    if not tables:
        raise InputError("holds no table of numbers; export the waveform with one sample a row")
    all_series = [series for table in tables for series in table.series]
    # A sheet of notes must not change what the channels are called.
    longest = max(series.length for series in all_series)
    signal_scopes = {
        series.scope for series in all_series if series.length >= min(longest, MIN_SAMPLES)
    }
    for series in all_series:
        if {series.scope} != signal_scopes:
            series.name = series.scope + series.name
    return Contents(all_series, [note for table in tables for note in table.notes])


def _without_strays(sheet: Sheet) -> list[list[Any]]:
    """Return the rows down to the last row of the table."""
    from_last = zip(reversed(sheet.numbers), reversed(sheet.rows), strict=True)
    filled = (number for number, row in from_last if row.count("") < len(row))
    last = list(islice(filled, _MAX_STRAY_ROWS + 1))
    end = min(
        (above for below, above in pairwise(last) if below - above > _STRAY_DISTANCE_ROWS),
        default=None,
    )
    return sheet.rows[: bisect_right(sheet.numbers, end)] if end else sheet.rows
