"""Parses a row of the fault table, which describes a fault before any case is confirmed."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cfdiag.errors import InputError, positive
from cfdiag.labels import label_key
from cfdiag.machine import PARTS
from cfdiag.symptoms import COLUMN, SYMPTOMS

_SEPARATOR = re.compile(r"[;\n]|,(?!\d+\b)")  # a decimal comma is not a separator
_SIZE = re.compile(r"[\s:=]+(\d*[.,]?\d+)$")


class Fault(NamedTuple):
    """One row of the fault table.

    Attributes:
        name: the fault's name, as `label_key` gives it.
        needs: the part that a machine must have to have this fault, if any.
        symptoms: the relative rise of each symptom. The first is the main symptom.
        if_axial: the fault to report instead if the main line is strongest in the axial direction.
        wording, remedy: the description and the advice that a planner reads.
    """

    name: str
    needs: str | None
    symptoms: Mapping[str, float]
    if_axial: str | None
    wording: str
    remedy: str

    @classmethod
    def of(cls, cells: Mapping[str, str]) -> "Fault":
        """Parses the cells of a row, keyed by their headings."""
        name = label_key(cells.get("fault") or "")
        if not name or "+" in name:
            raise InputError("a fault needs a name, with no + in it")
        entries = map(str.strip, _SEPARATOR.split(cells.get("symptoms") or ""))
        if not (symptoms := dict(map(_parse_symptom, filter(None, entries)))):
            raise InputError(f"{name} has no symptoms; give some of: {', '.join(SYMPTOMS)}")
        return cls(
            name,
            match_name("part", cells["needs"], PARTS) if cells.get("needs") else None,
            symptoms,
            label_key(cells.get("if_axial") or "") or None,
            cells.get("wording") or cells["fault"],
            cells.get("remedy") or "inspect the machine",
        )

    @property
    def cells(self) -> dict[str, str]:
        symptoms = "; ".join(f"{name} {size:f}" for name, size in self.symptoms.items())
        cells = {heading: cell or "" for heading, cell in self._asdict().items()}
        return {"fault": cells.pop("name"), **cells, "symptoms": symptoms}

    @property
    def main(self) -> str:
        return next(iter(self.symptoms))

    @property
    def row(self) -> np.ndarray:
        """The fault's symptom columns in the joint matrix. Unlisted symptoms are zero."""
        row = np.zeros(len(SYMPTOMS))
        row[[COLUMN[name] for name in self.symptoms]] = list(self.symptoms.values())
        return row / row.max()


def match_name(what: str, typed: str, names: Iterable[str]) -> str:
    """Returns the name that matches `typed` in any letter case, or raises with a suggestion."""
    by_key, typed = {label_key(name): name for name in names}, " ".join(typed.split())
    if label_key(typed) in by_key:
        return by_key[label_key(typed)]
    near = difflib.get_close_matches(label_key(typed), by_key, 1)
    choices = f"did you mean {by_key[near[0]]}?" if near else f"give {', '.join(by_key.values())}"
    raise InputError(f"there is no {what} {typed!r}; {choices}")


def _parse_symptom(entry: str) -> tuple[str, float]:
    """Splits an entry such as "2x 0.4" into a symptom and its size, which defaults to 1."""
    name, size = (*_SIZE.split(entry), "1")[:2]
    name = match_name("symptom", name, SYMPTOMS)
    return name, positive(f"the rise of {name}", float(size.replace(",", ".")))
