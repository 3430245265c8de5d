"""Finds where the samples start in a text or spreadsheet export, and names its columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mode

from cfdiag.readers import limits
from cfdiag.readers.cells import DATE, TIMESTAMP, is_value, number_in
from cfdiag.readers.formats.statements import Row, Statements, statements_in, states_a_unit
from cfdiag.readers.roles import COUNTER, TIME, role_by_name
from cfdiag.readers.spelling import is_unit, plain, split_unit

NUMBERS, TIMESTAMPS, WORDS, SPARSE = "numbers", "stamps", "words", "sparse"
_PROBE_ROWS = 32
_NAME_OR_UNIT = ("seconds", "millis", "micros", "counts", "rpm", "n", "v", "g")
_TAG = re.compile(
    r"[#%;/*!@ ]*(?:head(?:er|ing)|column|field|name|label|legend|channel|unit)s?"
    r"\s*(?P<mark>[:=]?)\s*",
    re.IGNORECASE,
)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass
class Column:
    """Describes one column of a table.

    Attributes:
        kind: what most of its cells are: NUMBERS, TIMESTAMPS, WORDS or, if blank, SPARSE.
        thousands: the mark that groups its digits, if any.
        has_decimal_comma: whether its numbers were seen with a decimal comma.
        is_padded: whether all its numbers end in a zero.
        suffix: the unit that most of its numbers are written with, if any.
    """

    kind: str = SPARSE
    thousands: str | None = None
    has_decimal_comma: bool = False
    is_padded: bool = False
    suffix: str = ""
    name: str | None = None
    unit: str | None = None


@dataclass
class Layout:
    """Describes a table. `start` indexes its first row of samples, and `above` is the header."""

    start: int
    columns: list[Column]
    above: list[Row]
    spaced: bool

    def statements(self, remarks: Sequence[Row] = ()) -> Statements:
        """Parse the facts in the header, and in the `remarks` among or below the samples."""
        decimal = "," if any(column.has_decimal_comma for column in self.columns) else "."
        return statements_in([*self.above, [], *remarks], " " if self.spaced else "\t", decimal)


def probe_rows(count: int) -> list[int]:
    """Pick a few of `count` rows, late enough to be samples, and in step with no signal."""
    spread = (at * _GOLDEN_RATIO % 1 for at in range(_PROBE_ROWS))
    return sorted({count // 2 + int(share * count / 2) for share in spread} - {count})


def find_layout(rows: Sequence[Row], spaced: bool = False) -> Layout | None:
    """Return the layout of a table that starts with `rows`, or None if it holds no numbers.

    `spaced` says that cells were split at spaces, which also splits headings.
    """
    sample = _rows_with_values(rows, probe_rows(len(rows))) or _rows_with_values(
        rows, range(min(len(rows), 200))
    )
    width = max(map(len, sample), default=0)
    limits.check_columns(width)
    columns = [_column_from_cells([_cell(row, at) for row in sample]) for at in range(width)]
    value_columns = [
        at for at, column in enumerate(columns) if column.kind in (NUMBERS, TIMESTAMPS)
    ]
    start = _first_sample_row(rows, value_columns) if value_columns else None
    if start is None:
        return None
    above = [row for row in map(rows.__getitem__, range(start)) if any(row)]
    headings = [_without_tag(row, value_columns[-1] + 1) for row in above]
    headings = [_with_units_rejoined(row, width) if spaced else row for row in headings]
    row_names = [_cell(rows[at], 0) for at in range(start, min(start + 2, len(rows)))]
    if headings and len(headings[-1]) == value_columns[-1] and row_names == ["1", "2"]:
        headings[-1] = ["", *headings[-1]]  # R omits the heading of its row numbers.
    _name_columns(columns, value_columns, headings)
    return Layout(start, columns, above, spaced)


def _cell(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def _rows_with_values(rows: Sequence[Row], places: Iterable[int]) -> list[Row]:
    return [row for row in map(rows.__getitem__, places) if any(map(is_value, row))]


def _column_from_cells(cells: list[str]) -> Column:
    typed = [plain(cell) for cell in cells if cell]
    values = [cell for cell in typed if is_value(cell)]
    if len(typed) < len(cells) / 2:
        return Column(SPARSE)
    if len(values) < len(typed) / 3 or any(map(DATE.fullmatch, values)):
        return Column(WORDS)
    is_padded = all(cell.partition("e")[0].rstrip("z").endswith("0") for cell in values)
    if sum(TIMESTAMP.fullmatch(cell) is not None for cell in values) > len(values) / 2:
        return Column(TIMESTAMPS, is_padded=is_padded)
    thousands = next((mark for mark in ",." if _groups_thousands(mark, values)), None)
    has_decimal_comma = thousands != "," and any("," in cell for cell in values)
    suffix = mode([*(number.unit for number in map(number_in, cells) if number)] or [""])
    return Column(NUMBERS, thousands, has_decimal_comma, is_padded, suffix, unit=suffix or None)


def _groups_thousands(mark: str, numbers: list[str]) -> bool:
    """Tell whether `mark` always stands before three digits, among numbers like 987 or 1,234.5."""
    other = "." if mark == "," else ","
    grouped = rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{other}]\d+)?"
    marked = [number for number in numbers if mark in number]
    if not marked or not all(re.fullmatch(grouped, number) for number in marked):
        return False
    return any(other in number or re.fullmatch(r"-?[1-9]\d\d", number) for number in numbers)


def _first_sample_row(rows: Sequence[Row], value_columns: list[int]) -> int | None:
    """Find the first row with a value in every one of `value_columns`, or with few missing."""

    def values_in(at: int) -> list[bool]:
        row = rows[at]
        cells = [_cell(row, column) for column in value_columns]
        # Dashes are a ruled line, or absent units.
        is_dashes = not any(cell.strip("-") for cell in cells)
        return [not is_dashes and is_value(cell) for cell in cells]

    def is_incomplete_sample(at: int) -> bool:
        values, is_wide = values_in(at), len(rows[at]) > value_columns[-1]
        if not is_wide:
            return False
        first, *others = (rows[at][column] for column in value_columns)
        if values[0] and not re.search(r"\d", first):  # A heading may look like a missing number.
            return not others or not all(others) or any(values[1:])
        return values[0] or (any(values) and not first)

    def is_heading(at: int) -> bool:
        return not any(values_in(at)) and all(
            _cell(rows[at], column) for column in value_columns[-2:]
        )

    def next_complete_row(begin: int) -> int | None:
        return next((at for at in range(begin, len(rows)) if all(values_in(at))), None)

    start = next_complete_row(0)
    if start is None:
        return None
    # A row or two of numbers above the header are settings.
    if heading := next(filter(is_heading, range(start + 1, min(start + 3, len(rows)))), None):
        start = next_complete_row(heading) or start
    while start and is_incomplete_sample(start - 1):
        start -= 1
    above = next((at for at in reversed(range(start)) if any(rows[at])), None)
    has_header = above is not None and is_heading(above)
    return start + 1 if not has_header and _is_numbered_header(rows, start) else start


def _is_numbered_header(rows: Sequence[Row], at: int) -> bool:
    """Tell whether a row is the 0,1,2 that pandas writes over unnamed columns."""
    has_index = not rows[at][0]
    cells = list(rows[at][has_index:])
    if cells != [str(count) for count in range(len(cells))] or at + 1 == len(rows):
        return False
    below = rows[at + 1][has_index:]
    next_firsts = [_cell(rows[row], 0) for row in range(at + 1, min(at + 3, len(rows)))]
    if not has_index and _are_first_two_time_steps(next_firsts):
        return False
    has_fractions = len(cells) > 1 and all(re.search(r"[.,]\d", cell) for cell in below)
    return has_fractions or (has_index and _cell(rows[at + 1], 0) == "0")


def _are_first_two_time_steps(cells: list[str]) -> bool:
    """Tell whether two cells continue a time column that starts at zero."""
    if len(cells) < 2 or not all(
        re.fullmatch(r"\d*[.,]?\d+(?:e-?\d+)?", plain(cell)) for cell in cells
    ):
        return False
    first, second = (float(cell.replace(",", ".")) for cell in cells)
    return first > 0 and abs(second / first - 2) < 0.05


def _without_tag(row: Row, width: int) -> Row:
    """Remove a tag before the headings, as in `;Headers, time, x` or `#Fields: time, x`."""
    first, *others = row
    if (tag := _TAG.match(first)) and tag["mark"] and first[tag.end() :] and len(row) >= width > 1:
        return [first[tag.end() :], *others]
    if len(list(filter(None, others))) < width:
        return row
    is_before_time = role_by_name(*split_unit(others[0])) in (TIME, COUNTER)
    is_tag = _TAG.fullmatch(first) or (is_before_time and not role_by_name(*split_unit(first)))
    return others if is_tag else row


def _with_units_rejoined(words: Row, width: int) -> Row:
    """Put each `[unit]` back beside its name, in a heading that was split at spaces."""
    cells = re.sub(r"\0(?=[\[(])", " ", "\0".join(words)).lstrip("#%/\0").split("\0")
    if all(map(is_unit, words)):
        return words
    return cells if len(cells) == width else [" ".join(words) + ":"]


def _name_columns(columns: list[Column], value_columns: list[int], above: list[Row]) -> None:
    names, units = _names_and_units(value_columns, above)
    columns += [Column() for _ in range(len(columns), len(names))]
    for at, column in enumerate(columns):
        heading, unit = _cell(names, at), _cell(units, at).strip("[]()")
        if heading and not is_value(heading):
            column.name, stated = split_unit(heading)
            column.unit = stated or column.unit
        if unit.strip("-") and plain(unit) not in ("unit", "units"):
            column.unit = unit


def _names_and_units(value_columns: list[int], above: list[Row]) -> tuple[Row, Row]:
    """Take the nearest rows of words as names and units. Rows of settings may come between."""
    units: Row = []
    for row in reversed(above):
        is_comment = row[0].startswith(("#", "%", "//")) and not _cell(row, value_columns[-1])
        if is_comment or states_a_unit(row):  # Either may stand right above the samples.
            continue
        row = [re.sub(r"^(?:#+|%|//)\s*(?=[^\s#])", "", row[0]), *row[1:]]
        cells = [_cell(row, at) for at in value_columns]
        typed = [cell for cell in cells if cell]
        has_numbers = any(is_value(cell) and not cell.isalpha() for cell in typed)
        if has_numbers and role_by_name(*split_unit(cells[0])) != TIME:
            continue
        if not units and typed and _are_units(typed):
            units = row
        elif not any(re.search(r"[:=](?:\s|$|\d)", cell) for cell in typed):
            is_indexed = len(cells) > 1 and not cells[0] and all(cells[1:])
            return (row if is_indexed or len(typed) > len(cells) / 2 else []), units
    return [], units


def _are_units(cells: list[str]) -> bool:
    if len(cells) > 1 and plain(cells[0]).strip(":") in ("unit", "units"):
        return True
    known = [cell for cell in cells if is_unit(cell) or cell[0] + cell[-1] in ("[]", "()")]
    could_be_names = all(plain(cell) in _NAME_OR_UNIT for cell in known)
    return len(known) == len(cells) or (len(known) >= len(cells) / 2 and not could_be_names)
