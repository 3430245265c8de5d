"""Derives named symptoms from a measurement: its impacts, and its rises over a baseline."""

from cfdiag.symptoms.baseline import Baseline
from cfdiag.symptoms.changes import Change, changes_of
from cfdiag.symptoms.comparison import Comparison, LineRises, compare
from cfdiag.symptoms.impacts import Impacts, impact_chances, impacts_of, struck_by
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
from cfdiag.symptoms.rest import fall_from_all, while_running
from cfdiag.symptoms.typical import over_typical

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
    "fall_from_all",
    "impact_chances",
    "impacts_of",
    "lines_of",
    "over_typical",
    "pole_pass_of",
    "struck_by",
    "while_running",
]
