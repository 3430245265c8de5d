"""Reads text exports: it finds the layout in the first lines, and pandas parses the rest."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.readers import limits
from cfdiag.readers.cells import SEPARATORS, head_of, is_value
from cfdiag.readers.contents import Contents
from cfdiag.readers.formats.layout import (
    NUMBERS,
    SPARSE,
    TIMESTAMPS,
    Column,
    Layout,
    find_layout,
    probe_rows,
)
from cfdiag.readers.formats.printouts import side_by_side, waveforms_in
from cfdiag.readers.formats.table import contents_of, contents_of_matrix

_SPACES = r"\s+"
_HEAD_LINES, _FOOT_LINES = 2000, 20
_CELLS_PER_BLOCK = 2**19
_COMMA_REMEDY = "export it with semicolons or tabs between columns, or with decimal points"


class _Rows(Sequence[list[str]]):
    """Splits a line into cells only on request, because few lines are looked at."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.lines, self.separator = lines, separator

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, at: Any) -> Any:
        line = self.lines[at]
        if self.separator == _SPACES:
            line = re.sub(r"[ \t]+", " ", line.strip())
        mark = " " if self.separator == _SPACES else self.separator
        cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]


def scan(path: Path, stack: ExitStack) -> Contents:
    size = path.stat().st_size
    limits.check_bytes(size)
    head, encoding = head_of(path)
    if "\0" in head.rstrip("\0"):
        raise InputError("is neither text nor in a known format; export it as WAV, CSV or MAT")
    lines = _lines(head)
    if len(head.encode(encoding)) < size - 4 and len(lines) > 1:
        del lines[-1]  # The head ends in the middle of this line.
    separator, layout = _layout(lines, _footer(path, encoding))

    # pandas counts the rows to skip by its own rules for quotes and line ends.
    has_open_quote = any(line.count('"') % 2 for line in lines[: layout.start])
    has_bare_return = head[:-1].count("\r") != head.count("\r\n")
    may_be_too_long = size > 2 * limits.MAX_SAMPLES  # Each sample takes two bytes or more.
    if not (has_open_quote or has_bare_return or may_be_too_long):
        frame = _parse_at_once(path, encoding, separator, layout)
        if frame is not None and all(kind == np.float64 for kind in frame.dtypes):
            return contents_of_matrix(layout, frame.to_numpy())
        if frame is not None:
            return contents_of(layout, [frame])

    # The table has flaws, such as remarks among its rows, or it is a printout with several headers.
    codec = "utf_8_sig" if encoding == "utf_8" else encoding
    file = stack.enter_context(path.open(encoding=codec, errors="replace"))
    text = file.read(limits.MAX_PRINTOUT_BYTES)
    if (waveforms := waveforms_in(text)) != [text]:
        limits.check_bytes(size, limits.MAX_PRINTOUT_BYTES)
        contents = [_contents_of_text(waveform) for waveform in waveforms]
        return side_by_side(contents) if len(contents) > 1 else contents[0]
    file.seek(0)
    return _contents_in_blocks(file, separator, layout)


def _contents_of_text(text: str) -> Contents:
    lines = _lines(text)
    separator, layout = _layout(lines[:_HEAD_LINES], lines[-_FOOT_LINES:])
    return _contents_in_blocks(io.StringIO(text), separator, layout)


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _layout(lines: list[str], footer: list[str]) -> tuple[str, Layout]:
    """Find the separator and the layout of a text that has these first and last lines."""
    rows = _Rows(lines, _separator(lines))
    layout = find_layout(rows, spaced=rows.separator == _SPACES)
    if layout is None:
        raise InputError("holds no table of numbers; export the waveform with one sample a row")
    width = _max_cells([*lines[layout.start :], *footer], rows.separator)
    limits.check_columns(width)
    layout.columns += [Column() for _ in range(len(layout.columns), width)]
    if rows.separator == ",":
        _check_commas(rows, layout)
    return rows.separator, layout


def _contents_in_blocks(file: TextIO, separator: str, layout: Layout) -> Contents:
    for _ in range(layout.start):
        file.readline()
    return contents_of(layout, _blocks(file, separator, layout))


def _footer(path: Path, encoding: str) -> list[str]:
    """Return the last lines, which may hold remarks with more separators than a row of samples."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 512))
        return file.read().decode(encoding, errors="ignore").splitlines()


def _max_cells(lines: list[str], separator: str) -> int:
    if separator == _SPACES:
        return max(len(line.split()) for line in lines)
    return max(line.count(separator) for line in lines) + 1


def _dialect(separator: str, columns: list[Column]) -> dict[str, Any]:
    has_commas = separator != "," and any(column.has_decimal_comma for column in columns)
    return {
        "sep": separator,
        "decimal": "," if has_commas else ".",
        "names": range(len(columns)),
        # Only a blank is NaN here, so that an empty row can be told from a lost sample.
        "keep_default_na": False,
        "na_values": [""],
    }


def _parse_at_once(
    path: Path, encoding: str, separator: str, layout: Layout
) -> pd.DataFrame | None:
    """Parse a clean table in one call, which threads can overlap. Return None if it has flaws."""
    columns = layout.columns
    if any(column.thousands for column in columns):
        return None
    options: dict[str, Any] = {"skiprows": layout.start, "encoding": encoding, "compression": None}
    floats = {
        at: np.float64 for at, column in enumerate(columns) if column.kind in (NUMBERS, SPARSE)
    }
    options["dtype"] = np.float64 if len(floats) == len(columns) else floats
    if stamps := [at for at, column in enumerate(columns) if column.kind == TIMESTAMPS]:
        options |= {"parse_dates": stamps, "date_format": "ISO8601"}  # Other formats stay text.
    try:
        frame = pd.read_csv(path.absolute(), **options, **_dialect(separator, columns))
    except ValueError:
        return None
    numbers = (frame[at].to_numpy() for at, column in enumerate(columns) if column.kind == NUMBERS)
    return None if any(np.isnan(values).any() for values in numbers) else frame


def _blocks(file: Any, separator: str, layout: Layout) -> Iterator[pd.DataFrame]:
    columns = layout.columns
    try:
        yield from pd.read_csv(
            file,
            dtype={at: str for at, column in enumerate(columns) if column.thousands} or None,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=_CELLS_PER_BLOCK // len(columns),
            **_dialect(separator, columns),
        )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _too_many_cells(layout.start + int(long[1]), int(long[2])) from error
        raise


def _too_many_cells(row: int, count: int) -> InputError:
    return InputError(f"row {row} has {count} cells, more than the rows above; mend or delete it")


def _separator(lines: list[str]) -> str:
    """Return the separator under which the most text parses as numbers."""
    typed = [line for line in lines if line.strip(" \t,;|")]
    sample = [typed[at] for at in probe_rows(len(typed))]
    joined = "\n".join(sample)

    def numeric_characters(separator: str) -> int:
        rows = _Rows(sample, separator)
        cells = [cell for row in rows for cell in row[: limits.MAX_COLUMNS] if is_value(cell)]
        # Spaces are counted out, so `12 345` is one number or two on the evidence of others.
        return sum(len(cell.replace(" ", "")) for cell in cells)

    present = [mark for mark in SEPARATORS if mark in joined]
    if present == [","] and all(map(is_value, sample)):
        return _comma_or_single_column(sample, typed)
    if " " in joined or "\t" in joined:
        present.append(_SPACES)
    if "\t" not in present:
        present.append("\t")  # It splits nothing, and so stands for a single column.
    return max(present, key=numeric_characters) if len(present) > 1 else present[0]


def _comma_or_single_column(sample: list[str], lines: list[str]) -> str:
    """Decide whether `12,345` is two whole numbers, or one with a decimal comma.

    For a single column the result is a tab, which splits nothing.
    """
    if any('"' in line or "." in line or line.count(",") > 1 for line in sample):
        return ","
    if any(re.search(r"^\s*-0,|,0\d|[eE]", line) or "," not in line for line in sample):
        return "\t"
    heading = next((line for line in reversed(lines[:200]) if not is_value(line)), "")
    if heading and not re.search(r"\d,|,\s*-?\d", heading):
        return "," if "," in heading else "\t"
    if any(re.search(r",\s*-", line) for line in lines):
        return ","
    raise InputError(
        f"{sample[0].strip()!r} may be one number or two; add a header row, or {_COMMA_REMEDY}"
    )


def _check_commas(rows: _Rows, layout: Layout) -> None:
    """Refuse commas that serve both between columns and inside numbers."""
    sample = [rows[at] for at in probe_rows(len(rows)) if at >= layout.start]
    cells = [cell for row in sample for cell in row]
    named = [bool(column.name) for column in layout.columns if column.kind != SPARSE]
    if all(re.fullmatch(r"-?\d*", cell) for cell in cells) and (
        "-0" in cells or (named[0] and not named[-1])
    ):
        raise InputError(f"commas seem to mark both columns and decimals; {_COMMA_REMEDY}")
    last = max(
        at for at, column in enumerate(layout.columns) if column.name or column.kind != SPARSE
    )
    if last + 1 >= len(layout.columns):
        return
    for at in range(layout.start + 1, len(rows)):
        if rows.lines[at].rstrip(", ").count(",") > last:
            row = rows[at]
            if is_value(row[0]) and any(map(is_value, row[last + 1 :])):
                raise _too_many_cells(at + 1, len(row))
