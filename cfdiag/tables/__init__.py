"""Diagnoses machines from a table of features, with a row for each reading."""

from cfdiag.tables.diagnoser import TableDiagnoser
from cfdiag.tables.encoding import Encoding
from cfdiag.tables.explanation import TableExplanation
from cfdiag.tables.inputs import typed_table

__all__ = ["Encoding", "TableDiagnoser", "TableExplanation", "typed_table"]
