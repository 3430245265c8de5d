"""Builds the fault table from the built-in `faults.csv` and a user's additions."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cfdiag.errors import InputError
from cfdiag.faults.fault import Fault, match_name

with Path(__file__).with_name("faults.csv").open(encoding="utf-8", newline="") as _file:
    BUILT_IN = {fault.name: fault for fault in map(Fault.of, csv.DictReader(_file))}


def table_with(custom: Any) -> Mapping[str, Fault]:
    """Returns the built-in faults and the user's `custom` faults, by name.

    `custom` is a CSV or xlsx file, a DataFrame, a list of rows, or None. A custom fault replaces a
    built-in fault of the same name.
    """
    if custom is None or isinstance(custom, list | tuple):
        faults = [Fault.of(row) for row in custom or ()]
    else:
        from cfdiag.faults.reading import read_faults  # the readers take time to import

        faults = read_faults(custom)
    table = BUILT_IN | {fault.name: fault for fault in faults}
    for fault in faults:
        if table[fault.name] != fault:
            raise InputError(f"the fault {fault.name!r} has two rows that differ; keep one")
        if fault.if_axial:
            match_name("fault", fault.if_axial, table)
    return table


def custom_rows(table: Mapping[str, Fault]) -> list[dict[str, str]] | None:
    """Returns the rows from which `table_with` would rebuild this table."""
    return [fault.cells for fault in table.values() if fault != BUILT_IN.get(fault.name)] or None
