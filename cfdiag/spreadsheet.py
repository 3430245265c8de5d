"""Writes CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache

from cfdiag.labels import printable

# Where a spreadsheet would see a formula begin. In many countries it splits cells at semicolons.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-=+@＝＋－＠])')


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet still shows the label 007 as 7, unless the column is imported as text."""
    text = io.StringIO()
    cells = ([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


@lru_cache(maxsize=1024)  # most cells repeat
def _inert(text: str) -> str:
    return _FORMULA.sub("'", printable(text))
