"""Cleans up labels, and stores the cases that a model was taught."""

from cfdiag.cases.case import Case, Identity, case_table, cases_of, spread_rows
from cfdiag.cases.casebook import Casebook, balanced_sample, merged, spellings_of
from cfdiag.cases.conditions import (
    Label,
    bare_key,
    condition_key,
    conditions_of,
    first_spellings,
    parts_of,
    share_right,
    tidy_grades,
    tidy_labels,
    warn_of_typos,
)
from cfdiag.cases.joint import (
    SparseJoint,
    condition_headings,
    condition_ratings,
    has_part,
    single_conditions,
    sorted_classes,
)
from cfdiag.cases.measurements import measurements_state
from cfdiag.cases.storage import RIG_WIDTH, case_fields, cases_from_state, cases_state

__all__ = [
    "RIG_WIDTH",
    "Case",
    "Casebook",
    "Identity",
    "Label",
    "SparseJoint",
    "balanced_sample",
    "bare_key",
    "case_fields",
    "case_table",
    "cases_from_state",
    "cases_of",
    "cases_state",
    "condition_headings",
    "condition_key",
    "condition_ratings",
    "conditions_of",
    "first_spellings",
    "has_part",
    "measurements_state",
    "merged",
    "parts_of",
    "share_right",
    "single_conditions",
    "sorted_classes",
    "spellings_of",
    "spread_rows",
    "tidy_grades",
    "tidy_labels",
    "warn_of_typos",
]  # fmt: skip
