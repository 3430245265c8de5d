"""The joint matrix, its fit and its fold-in. It knows no signals or files.

    a window's ratings = its machine's baseline, at that speed
                       + Σ condition rating × (that condition's mark + what it adds on this machine)
                       + Σ factor × what varies harmlessly
                       + noise

`profiles` holds the first two terms where they were taught, `marks` what a condition shares with
other machines, and `factors` the third. `scoring` folds a row in, and gives its condition ratings.
"""

from cfdiag.model.block import Block, Guide
from cfdiag.model.columns import Columns
from cfdiag.model.factors import Factors, FoldIn
from cfdiag.model.marks import BUILT_IN, MARKS_FILE, Marks, fold_in_marks
from cfdiag.model.matching import Match, Rows, match, other_load
from cfdiag.model.profiles import NO_SPEED, Key, Profiles, log_rpm_of, speed_step, tallied
from cfdiag.model.scoring import Scores, score
from cfdiag.model.training import Settings, fitted, unexplained

__all__ = [
    "BUILT_IN", "MARKS_FILE",
    "NO_SPEED",
    "Block",
    "Columns",
    "Factors",
    "FoldIn",
    "Guide",
    "Key",
    "Marks",
    "Match",
    "Profiles",
    "Rows",
    "Scores",
    "Settings",
    "fitted",
    "fold_in_marks",
    "log_rpm_of",
    "match",
    "other_load",
    "score",
    "speed_step",
    "tallied",
    "unexplained",
]  # fmt: skip
