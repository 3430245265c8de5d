"""The samples of a text or spreadsheet table, from the blocks that pandas holds it in."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.cells import CLOCK_TIME, MISSING, as_text, is_value, number_in
from cfdiag.readers.contents import Contents, Series, held, unusable
from cfdiag.readers.formats.folding import unfolded
from cfdiag.readers.formats.layout import NUMBERS, SPARSE, STAMPS, WORDS, Column, Layout
from cfdiag.readers.formats.statements import Row, Statements
from cfdiag.readers.roles import COUNTER, SPECTRUM, TIME, is_ramp, role_by_name, unit_of_axis
from cfdiag.readers.spelling import FREQUENCIES, SECONDS, plain, quantity

_HALF_DAY = 43_200.0
_MOST_REMARKS = 40  # rows searched for statements, at each end of a block


def contents_of(layout: Layout, blocks: Iterable[pd.DataFrame], scope: str = "") -> Contents:
    """The series in `blocks`, whose columns are numbered like the layout's."""
    table = _Table(layout)
    for block in blocks:
        table.add(block)
    values = table.take_all()
    if whole := unfolded(layout.columns, values):
        return _of_folded(layout, whole, scope)
    length = table.finish()
    found = (
        _series(at, column, length, values[at][:length] if at in values else None, scope)
        for at, column in enumerate(layout.columns)
    )
    series = [one for one in found if one]
    apply_statements(layout.statements(table.remarks), series, tuple(table.gaps))
    return Contents(series, table.notes)


def contents_of_matrix(layout: Layout, matrix: np.ndarray) -> Contents:
    """The same for a table whose every row is a whole sample. Its columns are not copied."""
    if whole := unfolded(layout.columns, dict(enumerate(matrix.T))):
        return _of_folded(layout, whole)
    matrix.flags.writeable = True  # pandas lends its arrays read-only
    load, series = held(matrix), []
    for at, column in enumerate(layout.columns):
        if one := _series(at, column, len(matrix), matrix[:, at]):
            one.load, one.column = load, at
            series.append(one)
    apply_statements(layout.statements(), series)
    return Contents(series)


def _of_folded(layout: Layout, values: dict[int, np.ndarray], scope: str = "") -> Contents:
    found = (_series(at, layout.columns[at], len(own), own, scope) for at, own in values.items())
    series = [one for one in found if one]
    apply_statements(layout.statements(), series)
    return Contents(series)


def apply_statements(stated: Statements, series: list[Series], gaps: tuple[int, ...] = ()) -> None:
    """Give the columns what the lines around them say. Their own headings take precedence."""
    series = [one for one in series if one.numeric]
    timed = [one for one in series if role_by_name(one.name, one.unit) == TIME or one.aside == TIME]
    axis = next(iter(timed), None)
    if stated.axis_unit:
        axis = axis or next((one for one in series if _is_axis(one, stated)), None)
        if (
            axis
            and not unit_of_axis(axis)
            and stated.axis_unit not in (FREQUENCIES if timed else ())
        ):
            axis.unit = stated.axis_unit
    is_spectrum = not timed and (stated.is_spectrum or stated.axis_unit in FREQUENCIES)
    for one in series:
        one.clock, one.rpm, one.time = replace(stated.clock, gaps=gaps), stated.rpm, stated.time
        if is_spectrum:
            one.aside = SPECTRUM
        elif stated.signal_unit and not one.unit and one is not axis:
            one.unit = None if role_by_name(one.name) or is_ramp(one.values) else stated.signal_unit


def _is_axis(one: Series, stated: Statements) -> bool:
    """Whether it is what a title calls the x axis. Beside a stated step, row numbers are not."""
    if role_by_name(one.name) == COUNTER or not is_ramp(one.values):
        return False
    is_row_numbers = np.all(np.diff(one.values[:10]) == 1)
    return not (is_row_numbers and (stated.clock.rate or SECONDS.get(stated.axis_unit or "") == 1))


def _series(
    at: int, column: Column, length: int, values: np.ndarray | None, scope: str = ""
) -> Series | None:
    name = column.name or str(at + 1)
    if values is None:
        return unusable(name, length, "text", scope)
    one = Series(name, length, held(values), named=bool(column.name), unit=column.unit)
    one.group, one.scope, one.is_padded = scope, scope, column.is_padded
    if column.kind == STAMPS:
        one.aside, one.unit = TIME, "s"
    elif column.kind == SPARSE:
        present = np.count_nonzero(~np.isnan(values[1:]))  # a first row may carry extras
        if not present:
            return unusable(name, length, "empty", scope) if column.name else None
        one.aside = "mostly empty" if present < length / 2 else None
    return one


class _Table:
    """Collects columns block by block, leaving out the rows that hold no sample."""

    def __init__(self, layout: Layout) -> None:
        self.columns = layout.columns
        self.filled = [at for at, one in enumerate(self.columns) if one.kind in (NUMBERS, STAMPS)]
        self.parts: dict[int, list[np.ndarray]] = {
            at: [] for at, column in enumerate(self.columns) if column.kind != WORDS
        }
        self.line = layout.start + 1
        self.length = 0
        self.gaps: list[int] = []
        self.notes: list[str] = []
        self.worded: list[tuple[int, int]] = []  # samples with a word for a number, and their lines
        self.incomplete: list[int] = []
        self.remarks: list[Row] = []

    def add(self, block: pd.DataFrame) -> None:
        parsed = {at: _parse(block[at], self.columns[at]) for at in self.parts}
        values = {at: numbers for at, (numbers, _, _) in parsed.items()}
        kept = len(block)
        if any(parsed[at][1].any() for at in self.filled):
            self._keep_remarks(block, np.any([parsed[at][1] for at in self.filled], axis=0))
            keep = self._sort_rows(
                *(np.array([parsed[at][i] for at in self.filled]) for i in (1, 2))
            )
            values, kept = {at: numbers[keep] for at, numbers in values.items()}, int(keep.sum())
        for at, numbers in values.items():
            self.parts[at].append(numbers)
        self.line, self.length = self.line + len(block), self.length + kept
        limits.check_samples(self.length)
        limits.check_bytes(self.length * len(self.filled) * 8)

    def _keep_remarks(self, block: pd.DataFrame, is_lacking: np.ndarray) -> None:
        rows = np.flatnonzero(is_lacking)
        rows = np.union1d(rows[:_MOST_REMARKS], rows[-_MOST_REMARKS:])
        for cells in block.iloc[rows].itertuples(index=False):
            self.remarks.append(["" if pd.isna(cell) else as_text(cell) for cell in cells])

    def _sort_rows(self, lacking: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Which rows are samples. A row of words alone, like a repeated header, is a break."""
        keep, has_words = np.asarray(~lacking.all(axis=0)), words.any(axis=0)
        sample = self.length + np.cumsum(keep) - keep
        self.gaps += sample[has_words & ~keep].tolist()
        rows = np.flatnonzero(has_words & keep)
        self.worded += zip(sample[rows].tolist(), (self.line + rows).tolist(), strict=True)
        if has_words.sum() > 20 + len(keep) / 20:
            raise InputError(
                f"{has_words.sum():,} rows have text in place of a number, the first being row "
                f"{self.line + has_words.argmax()}; export plain numbers"
            )
        self.incomplete = (self.incomplete + sample[lacking.any(axis=0) & keep][-2:].tolist())[-2:]
        return keep

    def finish(self) -> int:
        """The number of samples, without a footer of totals or a last row that was cut off."""
        length = self.length
        while self.worded and self.worded[-1][0] == length - 1 and self.length - length < 20:
            length = self.worded.pop()[0]
        if self.incomplete[-1:] == [length - 1] and length - 2 not in self.incomplete:
            length -= 1
            self.notes.append("the last row is incomplete, and was left out")
        if self.worded:
            more = f" and {len(self.worded) - 1:,} more" * (len(self.worded) > 1)
            self.notes.append(f"text in place of a number in row {self.worded[0][1]}{more}")
        self.gaps = [at for at in self.gaps if 0 < at < length]
        return length

    def take_all(self) -> dict[int, np.ndarray]:
        """The values of each column that does not hold words."""
        values = {at: np.concatenate(self.parts.pop(at)) for at in [*self.parts] if self.parts[at]}
        for at, own in values.items():
            if self.columns[at].kind == STAMPS:  # past midnight, or past noon on a 12-hour clock
                known = np.isfinite(own)
                own[known] = np.unwrap(own[known], period=_HALF_DAY)
        return values


def _parse(cells: pd.Series, column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A column's numbers, the cells that lack a value, and those of them that hold words."""
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy()
        return numbers, np.isnan(numbers), np.zeros(len(numbers), dtype=bool)
    lacking, words = cells.isna().to_numpy(copy=True), np.zeros(len(cells), dtype=bool)
    numbers = _seconds(cells) if column.kind == STAMPS else _numbers(cells, column)
    odd = np.flatnonzero(np.isnan(numbers) & ~lacking)
    for at, cell in zip(odd, cells.iloc[odd].tolist(), strict=True):
        text = as_text(cell).strip("\0\x1a")
        digits, suffix = number_in(text) or ("", "")
        if column.kind != STAMPS and digits and plain(suffix) in ("", plain(column.suffix)):
            with suppress(InputError):
                numbers[at] = quantity(digits.replace(column.thousands or "\0", ""), {"": 1.0})
        elif not (is_value(text) if column.kind == STAMPS else MISSING.fullmatch(plain(text))):
            lacking[at], words[at] = True, bool(text)
    return numbers, lacking, words


def _numbers(cells: pd.Series, column: Column) -> np.ndarray:
    if cells.dtype == object:  # a sheet's own numbers are not to be read as text
        is_number = cells.map(type).isin([float, int])
        as_typed = _numbers(cells[~is_number].astype(str).astype("string"), column)
        numbers = cells.where(is_number).to_numpy(dtype=np.float64, copy=True)
        numbers[~is_number.to_numpy()] = as_typed
        return numbers
    text = cells.astype("string")
    if column.thousands:
        text = text.str.replace(column.thousands, "", regex=False)
    parsed = pd.to_numeric(text.str.replace(",", ".", regex=False), errors="coerce")
    return parsed.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def _seconds(cells: pd.Series) -> np.ndarray:
    """Seconds since midnight. The date is ignored, so its order of day and month is too."""
    if cells.dtype.kind == "M":
        moments = cells.to_numpy(dtype=f"datetime64[{cells.dt.unit}]")
        return (moments - moments.astype("datetime64[D]")) / np.timedelta64(1, "s")
    text = cells.astype("string")
    if text.iloc[:50].str.contains(",").any():
        text = text.str.replace(",", ".", regex=False)
    if text.iloc[:50].str.match(r"\d{4}-\d\d-\d\d").any():
        parsed = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce", cache=False)
        if parsed.notna().mean() > 0.5:
            return _seconds(parsed)
    parts = text.str.extract(CLOCK_TIME).astype("Float64")
    seconds = parts[0].fillna(0) * 3600 + parts[1] * 60 + parts[2]
    return seconds.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
