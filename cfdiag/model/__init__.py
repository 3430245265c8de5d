"""Matches fingerprints to the taught conditions. This package knows no signals or files.

    a window's ratings = the centroid (mean ratings) of its condition at its point and speed
                       + Σ factor × nuisance variation
                       + noise

`centroids` holds the first term and `factors` the second. `matching` folds a row in against each
centroid, and `scoring` turns the losses into the probability of each condition.
"""

from cfdiag.model.centroids import CentroidKey, speed_step
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors
from cfdiag.model.layout_model import LayoutModel, PseudoLabels
from cfdiag.model.matching import Match, Rows, match_rows
from cfdiag.model.scoring import Scores, agreement, score
from cfdiag.model.training import Settings, fit_layout_model, relative_losses

__all__ = [
    "CentroidKey", "Columns", "Factors", "LayoutModel", "Match", "PseudoLabels", "Rows", "Scores",
    "Settings", "agreement", "fit_layout_model", "match_rows", "relative_losses", "score",
    "speed_step",
]  # fmt: skip
