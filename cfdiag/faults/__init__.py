"""Holds the fault table and the fault signatures, and names the faults that explain symptoms."""

from cfdiag.faults.fault import Fault
from cfdiag.faults.naming import Named, as_rises, explained_symptoms, named_faults
from cfdiag.faults.signatures import Row, Signatures
from cfdiag.faults.table import BUILT_IN, table_with

__all__ = [
    "BUILT_IN",
    "Fault",
    "Named",
    "Row",
    "Signatures",
    "as_rises",
    "explained_symptoms",
    "named_faults",
    "table_with",
]  # fmt: skip
