"""Reads the register of machines, a table with a row for each machine or measuring point."""

import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from cfdiag.bearing import ORDERS
from cfdiag.errors import FileError, InputError, InputWarning
from cfdiag.facts import PLAIN, REGISTERED, SYNONYMS
from cfdiag.labels import label_key, name_key
from cfdiag.readers.catalogue import read_catalogue
from cfdiag.readers.cells import is_value
from cfdiag.readers.facts import (
    Catalogue,
    bearings_in,
    bearings_of_row,
    is_blank_or_unknown,
    parsed,
)
from cfdiag.readers.formats import naming_file_in_errors
from cfdiag.readers.listing import FACT_HEADINGS, Headings, listing_of, peek_listing
from cfdiag.readers.spelling import plain
from cfdiag.readers.typed_rows import TypedRows
from cfdiag.recording import stated_facts
from cfdiag.register import Register, Row, contradicted, shown
from cfdiag.train import Train, belt_passes, is_on_driver, pulley_ratio
from cfdiag.units import physical_unit

# A register has no columns of the user's own to keep, so it takes more spellings than a manifest.
_SPELLINGS = {
    "machine": r"(?:machine|asset|equipment)(?: (?:name|id|tag))?",
    "point": r"(?:(?:measuring|measurement) )?point(?: (?:name|id))?",
    "rpm": r"(?:(?:rated|nominal|nameplate|running|shaft|motor) )?(?:rpm|speed)",
    "bearing": r"(?:n?de )?bearings?(?: ?\(s\)| ?\d| (?:n?de|type|no|number|designation))?",
    "teeth": r"(?:gear )?teeth|tooth counts?",
    "unit": r"(?:(?:signal|sensor|vibration) )?units?",
    "sensitivity": r"(?:sensor )?sensitivity",
    "hp": r"(?:(?:rated|motor) )?(?:hp|horsepower)",
    "power": r"(?:(?:rated|motor) )?power",
    **{
        name: f"{FACT_HEADINGS[name]}|{fact.spellings}"
        for name, fact in PLAIN.items()
        if fact.spellings
    },
}
_HEADINGS = Headings("register", "machine,point,rpm,bearing", **FACT_HEADINGS | _SPELLINGS)
_TYPED = "rpm", "teeth", "unit", "sensitivity", *REGISTERED  # bearings are read apart
_OF_FACTS = {*_TYPED, "bearing", *ORDERS, *SYNONYMS, "hp", "power"}


def read_register(source: Any, *, catalogue: Any = None) -> Register:
    """The machines in a CSV or xlsx table or a DataFrame.

    A row gives a `machine`, or a `point` of one, and any of `rpm`, `bearing`, `teeth`, `unit`,
    `sensitivity` and the machine's other facts, as `Recording` names them. A point has the facts
    of its machine's row unless it has its own. A machine's `rpm` is its driver's, and a point's is
    that of its own shaft. `catalogue` is a table of further bearings.
    """
    if isinstance(source, Register):
        return source
    known = None if catalogue is None else read_catalogue(catalogue)
    with listing_of(source, _HEADINGS) as (name, listing):
        if not _OF_FACTS & set(listing.columns):
            raise InputError("has no column of facts; add any of rpm, bearing, unit, kw, mounting")
        table = TypedRows(listing, "machine", "machines")
        rows = table.each(_RowParser(name, table, known).row)
        # A row without facts may be a remark that stands where a name would.
        register = Register(row for row in rows if row.facts).linked()
        _warn_of_near_names(register)
        for row in register.rows:
            if train := row.facts.get("train"):
                _check_belt_drive(row, train)
    return register


def is_register(path: Path) -> bool:
    """Whether a file lists machines. An export may name its machine too, but above samples."""
    try:
        with naming_file_in_errors(path):
            listing = peek_listing(path, _HEADINGS)
    except FileError:  # the same error comes again when it is read as a signal
        return False
    if listing is None or not _OF_FACTS & set(listing.columns):
        return False
    rows = [dict(zip(listing.columns, row, strict=False)) for _, row in listing.rows[-20:]]
    is_mostly_known = 2 * sum(name in _HEADINGS.names for name in listing.columns) > len(
        listing.columns
    )
    places = {
        (name, row.get("point"))
        for row in rows
        if (name := row.get("machine"))
        if not is_value(name) or (name.isdigit() and is_mostly_known)
    }
    return 2 * len(places) >= len(rows)


def _warn_of_near_names(register: Register) -> None:
    """`Mill.` beside `Mill` would silently take a point away from its machine's facts."""
    first_spelt: dict[tuple[str, ...], str] = {}
    for machine in dict.fromkeys(row.machine for row in register.rows):
        words = tuple(re.findall(r"[^\W_]+", name_key(machine)))
        if label_key(other := first_spelt.setdefault(words, machine)) != label_key(machine):
            message = f"the register has {other!r} and {machine!r} as two machines"
            warnings.warn(f"{message}; if they are one, correct that", InputWarning, stacklevel=3)


def _check_belt_drive(row: Row, train: Train) -> None:
    try:
        belt_passes(train.facts)  # its sizes may be spread over the machine's rows
    except InputError as error:
        raise InputError(f"{row.machine}: {error}") from None
    is_placed = "rpm" in row.facts or is_on_driver(row.point) or train.is_driven(row.point)
    if row.point and not is_placed and pulley_ratio(train.facts):
        warnings.warn(
            f"{row.place}: {row.point} may be on either side of the belt, and is taken to be on "
            "the driver; give its rpm, or put motor or driven in its name",
            InputWarning,
            stacklevel=3,
        )


class _RowParser:
    def __init__(self, name: str, table: TypedRows, catalogue: Catalogue | None) -> None:
        self.name, self.table = name, table
        self.bearings = cache(lambda text: bearings_in(text, catalogue))
        self.seen: dict[tuple[str, str], list[tuple[int, Row]]] = {}

    def row(self, number: int, typed: dict[str, str]) -> Row:
        wanted = (
            name for name in typed if name in ("machine", "point", "bearing", *_TYPED, *ORDERS)
        )
        cells = {name: self.table.value(name, typed[name]) for name in wanted}
        if cells["machine"] is None:
            raise InputError("names no machine; fill it in, or delete the row")
        cells["kw"] = cells.get("kw") or self._power(typed)
        cells["rpm"] = cells.get("rpm") or None  # a standby machine's 0 is not its running speed
        facts = stated_facts({name: cells.get(name) for name in _TYPED})
        physical_unit(facts.get("unit"), facts.get("sensitivity"))  # the two must agree
        belt_passes(facts)  # the belt must fit its pulleys
        facts |= bearings_of_row(cells, self.bearings)
        point = None if is_blank_or_unknown(cells.get("point") or "") else cells["point"]
        row = Row(cells["machine"], point, facts, f"{self.name}, row {number}")
        self._check_repeats(number, row)
        return row

    def _power(self, typed: dict[str, str]) -> float | None:
        for column, unit in ("hp", "hp"), ("power", self.table.units.get("power", "")):
            if is_blank_or_unknown(text := typed.get(column, "")):
                continue
            if not unit and not plain(text)[-1].isalpha():
                raise InputError(f"power is {text!r}: give its unit, as in 55 kW or 75 hp")
            return float(parsed("kw", text, unit, self.table.decimal))
        return None

    def _check_repeats(self, number: int, row: Row) -> None:
        earlier = self.seen.setdefault((label_key(row.machine), label_key(row.point or "")), [])
        for first, other in earlier:
            mine, theirs = row.facts, other.facts
            speeds = (key for key in ("rpm", "line_hz") if key in mine.keys() & theirs.keys())
            name = contradicted(mine, theirs) or next(
                (key for key in speeds if mine[key] != theirs[key]), None
            )
            if name:
                raise InputError(
                    f"{row.machine} has {name} {shown(mine, name)}, but {shown(theirs, name)} in "
                    f"row {first}; keep one, or name each row's point"
                )
        if all(row.facts != other.facts for _, other in earlier):
            earlier.append((number, row))
