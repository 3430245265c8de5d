"""Signals in Excel workbooks. Each sheet with a table of numbers is a recording of its own."""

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
from cfdiag.readers.roles import SHORTEST
from cfdiag.readers.sheets import Sheet, sheets

_HEAD_ROWS = 400
_FAR_ROWS, _MOST_STRAYS = 1000, 20  # so few rows, so far below a table, are not part of it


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
    series = [one for table in tables for one in table.series]
    # A sheet of notes must not change what the channels are called.
    longest = max(one.length for one in series)
    main = {one.scope for one in series if one.length >= min(longest, SHORTEST)}
    for one in series:
        if {one.scope} != main:
            one.name = one.scope + one.name
    return Contents(series, [note for table in tables for note in table.notes])


def _without_strays(sheet: Sheet) -> list[list[Any]]:
    """The rows up to the last of the table."""
    from_last = zip(reversed(sheet.numbers), reversed(sheet.rows), strict=True)
    filled = (number for number, row in from_last if row.count("") < len(row))
    last = list(islice(filled, _MOST_STRAYS + 1))
    end = min((above for below, above in pairwise(last) if below - above > _FAR_ROWS), default=None)
    return sheet.rows[: bisect_right(sheet.numbers, end)] if end else sheet.rows
