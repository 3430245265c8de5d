"""Derives named symptoms from a measurement: its impacts, and its rises over a baseline."""

from cfdiag.symptoms.baseline import Baseline
from cfdiag.symptoms.changes import Change, changes_of
from cfdiag.symptoms.comparison import Comparison, LineRises, compare
from cfdiag.symptoms.impacts import Impacts, impact_chances, impacts_of, match_defect
from cfdiag.symptoms.lines import Lines, lines_of, pole_pass_of
from cfdiag.symptoms.names import (
    COLUMN,
    HIGH_BAND,
    HIGHEST_HARMONIC,
    IMPACTS,
    IS_IMPACT,
    KURTOSIS,
    LINES,
    NOISE,
    SYMPTOMS,
)
from cfdiag.symptoms.rest import fall_if_stopped, while_running
from cfdiag.symptoms.typical import compare_with_typical

__all__ = [
    "COLUMN",
    "HIGHEST_HARMONIC",
    "HIGH_BAND",
    "IMPACTS",
    "IS_IMPACT",
    "KURTOSIS",
    "LINES",
    "NOISE",
    "SYMPTOMS",
    "Baseline",
    "Change",
    "Comparison",
    "Impacts",
    "LineRises",
    "Lines",
    "changes_of",
    "compare",
    "compare_with_typical",
    "fall_if_stopped",
    "impact_chances",
    "impacts_of",
    "lines_of",
    "match_defect",
    "pole_pass_of",
    "while_running",
]
