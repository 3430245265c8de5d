"""Turns the blocks that pandas parsed from a text or spreadsheet table into series."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.cells import CLOCK_TIME, MISSING, as_text, is_value, number_in
from cfdiag.readers.contents import Contents, Series, loader_of, unusable_series
from cfdiag.readers.formats.folding import unfolded
from cfdiag.readers.formats.layout import NUMBERS, SPARSE, TIMESTAMPS, WORDS, Column, Layout
from cfdiag.readers.formats.statements import Row, Statements
from cfdiag.readers.roles import COUNTER, SPECTRUM, TIME, is_ramp, role_by_name, unit_of_axis
from cfdiag.readers.spelling import FREQUENCIES, SECONDS, plain, quantity

_HALF_DAY_SECONDS = 43_200.0
_MAX_REMARK_ROWS = 40  # Facts are searched for in this many rows at each end of a block.


def contents_of(layout: Layout, blocks: Iterable[pd.DataFrame], scope: str = "") -> Contents:
    """List the series in `blocks`, whose columns are numbered like the layout's."""
    table = _Table(layout)
    for block in blocks:
        table.add(block)
    values = table.take_all()
    if unfolded_values := unfolded(layout.columns, values):
        return _folded_contents(layout, unfolded_values, scope)
    length = table.finish()
    candidates = (
        _series(at, column, length, values[at][:length] if at in values else None, scope)
        for at, column in enumerate(layout.columns)
    )
    columns = [series for series in candidates if series]
    apply_statements(layout.statements(table.remarks), columns, tuple(table.gaps))
    return Contents(columns, table.notes)


def contents_of_matrix(layout: Layout, matrix: np.ndarray) -> Contents:
    """List the series of a table in which every row is a full sample, without copying them."""
    if unfolded_values := unfolded(layout.columns, dict(enumerate(matrix.T))):
        return _folded_contents(layout, unfolded_values)
    matrix.flags.writeable = True  # pandas returns read-only arrays.
    load, columns = loader_of(matrix), []
    for at, column in enumerate(layout.columns):
        if series := _series(at, column, len(matrix), matrix[:, at]):
            series.load, series.column = load, at
            columns.append(series)
    apply_statements(layout.statements(), columns)
    return Contents(columns)


def _folded_contents(layout: Layout, values: dict[int, np.ndarray], scope: str = "") -> Contents:
    columns = [
        series
        for at, samples in values.items()
        if (series := _series(at, layout.columns[at], len(samples), samples, scope))
    ]
    apply_statements(layout.statements(), columns)
    return Contents(columns)


def apply_statements(stated: Statements, columns: list[Series], gaps: tuple[int, ...] = ()) -> None:
    """Give the columns the facts that the lines around them state. A heading overrules those."""
    columns = [series for series in columns if series.numeric]
    time_axis = next(filter(_is_time, columns), None)
    axis, is_over_frequency = time_axis, stated.axis_unit in FREQUENCIES
    if stated.axis_unit:
        axis = axis or next((series for series in columns if _is_axis(series, stated)), None)
        if axis and not unit_of_axis(axis) and not (time_axis and is_over_frequency):
            axis.unit = stated.axis_unit
    is_spectrum = not time_axis and (stated.is_spectrum or is_over_frequency)
    clock = replace(stated.clock, gaps=gaps)
    for series in columns:
        series.clock, series.rpm, series.time = clock, stated.rpm, stated.time
        if is_spectrum:
            series.excluded_as = SPECTRUM
        elif stated.signal_unit and not series.unit and series is not axis:
            is_signal = not role_by_name(series.name) and not is_ramp(series.values)
            series.unit = stated.signal_unit if is_signal else None


def _is_time(series: Series) -> bool:
    return TIME in (series.excluded_as, role_by_name(series.name, series.unit))


def _is_axis(series: Series, stated: Statements) -> bool:
    """Tell whether a column is the header's x axis. Beside a stated step, row numbers are not."""
    if role_by_name(series.name) == COUNTER or not is_ramp(series.values):
        return False
    is_row_numbers = np.all(np.diff(series.values[:10]) == 1)
    return not (is_row_numbers and (stated.clock.rate or SECONDS.get(stated.axis_unit or "") == 1))


def _series(
    at: int, column: Column, length: int, values: np.ndarray | None, scope: str = ""
) -> Series | None:
    name = column.name or str(at + 1)
    if values is None:
        return unusable_series(name, length, "text", scope)
    series = Series(name, length, loader_of(values), has_name=bool(column.name), unit=column.unit)
    series.group, series.scope, series.is_padded = scope, scope, column.is_padded
    if column.kind == TIMESTAMPS:
        series.excluded_as, series.unit = TIME, "s"
    elif column.kind == SPARSE:
        present = np.count_nonzero(~np.isnan(values[1:]))  # The first row may hold extra cells.
        if not present:
            return unusable_series(name, length, "empty", scope) if column.name else None
        series.excluded_as = "mostly empty" if present < length / 2 else None
    return series


class _ParsedColumn(NamedTuple):
    numbers: np.ndarray
    is_missing: np.ndarray
    is_text: np.ndarray  # A cell with text is also missing.


class _Table:
    """Collects columns block by block, leaving out the rows that hold no sample."""

    def __init__(self, layout: Layout) -> None:
        self.columns = layout.columns
        self.value_columns = [
            at for at, column in enumerate(self.columns) if column.kind in (NUMBERS, TIMESTAMPS)
        ]
        self.parts: dict[int, list[np.ndarray]] = {
            at: [] for at, column in enumerate(self.columns) if column.kind != WORDS
        }
        self.line = layout.start + 1
        self.length = 0
        self.gaps: list[int] = []
        self.notes: list[str] = []
        # These are the sample index and line number of each row with text in place of a number.
        self.text_rows: list[tuple[int, int]] = []
        self.incomplete: list[int] = []
        self.remarks: list[Row] = []

    def add(self, block: pd.DataFrame) -> None:
        parsed = {at: _parse(block[at], self.columns[at]) for at in self.parts}
        values = {at: column.numbers for at, column in parsed.items()}
        kept = len(block)
        value_columns = [parsed[at] for at in self.value_columns]
        if any(column.is_missing.any() for column in value_columns):
            is_missing = np.array([column.is_missing for column in value_columns])
            is_text = np.array([column.is_text for column in value_columns])
            self._keep_remarks(block, np.flatnonzero(is_missing.any(axis=0)))
            keep = self._sample_rows(is_missing, is_text)
            values, kept = {at: numbers[keep] for at, numbers in values.items()}, int(keep.sum())
        for at, numbers in values.items():
            self.parts[at].append(numbers)
        self.line += len(block)
        self.length += kept
        limits.check_samples(self.length)
        limits.check_bytes(self.length * len(value_columns) * 8)

    def _keep_remarks(self, block: pd.DataFrame, rows: np.ndarray) -> None:
        rows = np.union1d(rows[:_MAX_REMARK_ROWS], rows[-_MAX_REMARK_ROWS:])
        for cells in block.iloc[rows].itertuples(index=False):
            self.remarks.append(["" if pd.isna(cell) else as_text(cell) for cell in cells])

    def _sample_rows(self, is_missing: np.ndarray, is_text: np.ndarray) -> np.ndarray:
        """Mark the rows that are samples. A row of text alone, like a repeated header, is a gap."""
        keep, has_text = np.asarray(~is_missing.all(axis=0)), is_text.any(axis=0)
        sample = self.length + np.cumsum(keep) - keep
        self.gaps += sample[has_text & ~keep].tolist()
        rows = np.flatnonzero(has_text & keep)
        self.text_rows += zip(sample[rows].tolist(), (self.line + rows).tolist(), strict=True)
        if has_text.sum() > 20 + len(keep) / 20:
            raise InputError(
                f"{has_text.sum():,} rows have text in place of a number, the first being row "
                f"{self.line + has_text.argmax()}; export plain numbers"
            )
        self.incomplete = (self.incomplete + sample[is_missing.any(axis=0) & keep][-2:].tolist())[
            -2:
        ]
        return keep

    def finish(self) -> int:
        """Return the number of samples, without a footer of totals or a cut-off last row."""
        length = self.length
        while self.text_rows and self.text_rows[-1][0] == length - 1 and self.length - length < 20:
            length = self.text_rows.pop()[0]
        if self.incomplete[-1:] == [length - 1] and length - 2 not in self.incomplete:
            length -= 1
            self.notes.append("the last row is incomplete, and was left out")
        if self.text_rows:
            more = f" and {len(self.text_rows) - 1:,} more" * (len(self.text_rows) > 1)
            self.notes.append(f"text in place of a number in row {self.text_rows[0][1]}{more}")
        self.gaps = [at for at in self.gaps if 0 < at < length]
        return length

    def take_all(self) -> dict[int, np.ndarray]:
        """Return the values of each column that is not text, and release the blocks."""
        values = {at: np.concatenate(self.parts.pop(at)) for at in [*self.parts] if self.parts[at]}
        for at, numbers in values.items():
            # Times wrap at midnight, and at noon on a 12-hour clock.
            if self.columns[at].kind == TIMESTAMPS:
                known = np.isfinite(numbers)
                numbers[known] = np.unwrap(numbers[known], period=_HALF_DAY_SECONDS)
        return values


def _parse(cells: pd.Series, column: Column) -> _ParsedColumn:
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy()
        return _ParsedColumn(numbers, np.isnan(numbers), np.zeros(len(numbers), dtype=bool))
    is_missing, is_text = cells.isna().to_numpy(copy=True), np.zeros(len(cells), dtype=bool)
    numbers = _seconds(cells) if column.kind == TIMESTAMPS else _numbers(cells, column)
    unparsed = np.flatnonzero(np.isnan(numbers) & ~is_missing)
    for at, cell in zip(unparsed, cells.iloc[unparsed].tolist(), strict=True):
        text = as_text(cell).strip("\0\x1a")
        digits, suffix = number_in(text) or ("", "")
        if column.kind != TIMESTAMPS and digits and plain(suffix) in ("", plain(column.suffix)):
            with suppress(InputError):
                numbers[at] = quantity(digits.replace(column.thousands or "\0", ""), {"": 1.0})
        elif not (is_value(text) if column.kind == TIMESTAMPS else MISSING.fullmatch(plain(text))):
            is_missing[at], is_text[at] = True, bool(text)
    return _ParsedColumn(numbers, is_missing, is_text)


def _numbers(cells: pd.Series, column: Column) -> np.ndarray:
    if cells.dtype == object:  # A sheet's numeric cells must not be parsed as text.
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
    """Convert times to seconds since midnight. The date is ignored, so its format is too."""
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
