"""Signals in Excel workbooks. Each sheet with a table of numbers is a recording of its own."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.readers.cells import as_text, sheets
from cfdiag.readers.contents import Contents
from cfdiag.readers.formats.layout import NUMBERS, find_layout
from cfdiag.readers.formats.table import contents_of
from cfdiag.readers.roles import SHORTEST

_HEAD_ROWS = 400


def scan(path: Path, stack: ExitStack) -> Contents:
    tables = []
    for title, rows in sheets(path):
        layout = find_layout([[*map(as_text, row)] for row in rows[:_HEAD_ROWS]])
        if layout is None:
            continue
        body, block = rows[layout.start :], {}
        for at, column in enumerate(layout.columns):
            cells = [row[at] for row in body]
            is_plain = column.kind == NUMBERS and set(map(type, cells)) <= {float, int}
            block[at] = pd.Series(np.array(cells, np.float64 if is_plain else object), copy=False)
        tables.append(contents_of(layout, [pd.DataFrame(block, copy=False)], f"{title}/"))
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
