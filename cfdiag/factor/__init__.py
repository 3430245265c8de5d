"""Factorizes a matrix of ratings, as a recommender does. The engine knows nothing of vibration.

Start with `model.Factorization`. `inputs` reads the ratings, and `training` fits them with one of
the solvers `tiles`, `batches` and `gibbs`. `updating` adds ratings to a fit. `prediction`,
`ranking` and `foldin` answer questions with it.

A "side" is all users or all items. A "row" is one user or item, and its "partners" are the rows of
the other side with which it shares a rating. Ratings are "at unit scale" once they are centred and
divided by their standard deviation.
"""

from cfdiag.factor.cross_validation import RatingFolds, as_frame
from cfdiag.factor.misuse import RatingWarning
from cfdiag.factor.model import Factorization
from cfdiag.factor.nonnegative import fold_in_nonnegative
from cfdiag.factor.training import Epoch

__all__ = [
    "Epoch", "Factorization", "RatingFolds", "RatingWarning", "as_frame", "fold_in_nonnegative",
]  # fmt: skip
