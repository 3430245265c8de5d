"""Reads a table of features, such as a logger's overall values, with a row for each reading."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.labels import name_key, unify_labels
from cfdiag.readers import cells, dates
from cfdiag.readers.listing import Headings, listing_of
from cfdiag.readers.spelling import plain
from cfdiag.readers.typed_rows import TypedRows, is_units_row

if TYPE_CHECKING:
    import pandas as pd

_ABOUT = {
    "name": "name|id|file",
    "machine": "machine|asset|equipment",
    "point": "point",
    "time": "time|date|date ?time|time ?stamp",
    "severity": "severity",
    # A remark such as "bearing changed" would give the label away.
    "remarks": "remarks?|notes?|comments?|description",
}


class FeatureTable(NamedTuple):
    """Holds a table of features. Both DataFrames are indexed by the row numbers in the file.

    Attributes:
        labels: a condition for each row, or None where it has none.
        about: the columns that identify a reading, and so are not features.
    """

    features: "pd.DataFrame"
    labels: list[str | None]
    about: "pd.DataFrame"


class _FeatureHeadings(Headings):
    """Takes the row that looks most like a header, because no heading is sure to be there."""

    def __init__(self, label: str | None, features: Iterable[Any]) -> None:
        written = re.escape(re.sub(r"[\s_-]+", " ", plain(label or "")))
        super().__init__("table of features", "label,rms", label=written or "labels?", **_ABOUT)
        self._features = set(map(name_key, features))

    def known(self, heading: str) -> tuple[str | None, str]:
        return (None, "") if name_key(heading) in self._features else super().known(heading)

    def nearest(self, heading: str, present: Iterable[str]) -> None:
        return None

    def of(self, row: list[str]) -> list[tuple[str, str]]:
        """Keep all headings but the label as typed: a logger may have both a date and a time."""
        named = [(self.known(cell)[0], cell.strip()) for cell in row]
        return [("label" if name == "label" else typed, "") for name, typed in named]

    def fitness(self, row: list[str], below: list[list[str]]) -> tuple[int, ...] | None:
        words = [cell for cell in row if cell.strip() and not cells.is_value(cell)]
        if not words or is_units_row(row):
            return None
        known = sum(
            name_key(heading) in self._features or bool(self.known(heading)[0]) for heading in row
        )
        rows = (lower for lower in below if any(lower) and not is_units_row(lower))
        return known, len(words), any(map(cells.is_value, next(rows, [])))


def read_table(
    path: Any, *, label: str | None = None, features: Iterable[Any] = ()
) -> FeatureTable:
    """Read a CSV or xlsx table of features, for a `TableDiagnoser`.

    The conditions are in the column `label`, unless that argument names another. The columns name,
    id, file, machine, asset, point, time, date, severity and remarks are kept apart, unless they
    are among the `features` that a model is known to need.
    """
    import pandas as pd

    headings = _FeatureHeadings(label, features)
    with listing_of(path, headings) as (_, listing):
        if label and "label" not in listing.columns:
            raise InputError(f"has no column {label!r}; it has {', '.join(listing.columns[:20])}")
        table = TypedRows(listing, "label", "readings")
        index = pd.Index([number for number, _ in table.rows], name="row")
        rows = table.each(lambda _, row: row)
        texts = {name: [row[name] for row in rows] for name in listing.columns if name}
        labels = unify_labels(texts.pop("label", [""] * len(rows)))
        about: dict[str, Any] = {}
        for heading in list(texts):
            if name := headings.known(heading)[0]:
                column = texts.pop(heading)
                if name in about:  # A date and a time, for example, are joined.
                    column = list(map(" ".join, zip(about[name], column, strict=True)))
                about[name] = column
        if "time" in about:
            about["time"] = _times(about["time"])
        columns = {name: _column(name, column, listing.decimal) for name, column in texts.items()}
    about_rows = pd.DataFrame(about, index, dtype=object)
    return FeatureTable(
        pd.DataFrame(columns, index), labels, about_rows.where(about_rows != "", None)
    )


def _column(name: str, texts: Sequence[str], decimal: str | None) -> np.ndarray:
    """Parse the cells that are numbers, and keep the others as text."""
    if decimal != "," or not any("." in text for text in texts):
        with suppress(ValueError):  # Most columns parse at once, with no look at each cell.
            typed = [text.replace(",", ".") for text in texts] if decimal == "," else texts
            return np.array([float(text or "nan") for text in typed])
    values = {text: _cell(name, text, decimal) for text in set(texts)}
    has_words = any(isinstance(value, str) for value in values.values())
    return np.array([values[text] for text in texts], object if has_words else float)


def _cell(name: str, text: str, decimal: str | None) -> float | str:
    digits = plain(text)
    if not digits or (cells.MISSING.fullmatch(digits) and digits != "none"):
        return np.inf if "inf" in digits else np.nan
    number = cells.number_in(text)
    if number is None or number.unit:
        return text
    digits = number.digits
    if decimal is None and "," in digits:
        raise InputError(f"{name} is {text!r}, whose comma may mark decimals or thousands")
    grouping = "." if decimal == "," else ","
    digits = re.sub(rf"(?<=[0-9])[{grouping}' ](?=\d{{3}}(?!\d))", "", digits)
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return text


def _times(texts: list[str]) -> list[Any]:
    """Parse the times if all are valid. No result depends on them, so otherwise keep the text."""
    orders = dates.orders_in(texts)
    with suppress(InputError):
        return [dates.parse_time(text, orders) if text.strip() else None for text in texts]
    return texts
