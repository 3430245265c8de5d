"""The best items for users, and the rows most like others, as tables."""

from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError, whole
from cfdiag.factor import misuse, scoring
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.ids import UNKNOWN
from cfdiag.factor.ratings import Ratings

_SIDES = ("user", "item")


def eligible(fitted: Fitted, what: str, candidates: Any, min_count: int) -> np.ndarray:
    """The places, rising, of the users or items that may be named. Unseen ones may not."""
    axis = _SIDES.index(what)
    known = (fitted.user_ids, fitted.item_ids)[axis]
    if candidates is None:
        places = np.arange(len(known))
    else:
        given = list(candidates) if isinstance(candidates, set | frozenset) else candidates
        places = np.unique(known.find(given, what))
        places = places[places != UNKNOWN]
    if whole("min_count", min_count, 0):
        places = places[fitted.counts[axis][places] >= min_count]
    return places


def best_items(
    fitted: Fitted,
    rows: np.ndarray,
    places: np.ndarray,
    rated: Ratings | None,
    n: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the best of `places` for each user: which of `rows` it is for, the item, and its rating.

    `rated` holds the ratings to leave out, with a row for each of `rows`.
    """
    users, known = fitted.users, rows != UNKNOWN
    everything = len(places) == len(fitted.item_ids)
    factors, biases = fitted.items if everything else (part[places] for part in fitted.items)
    is_flat = _warn_if_flat(fitted, "items are ranked by how often they are rated")
    if is_flat:
        factors, biases = np.zeros_like(factors), fitted.counts[1][places].astype(np.float32)
    column_of = np.full(len(fitted.item_ids), UNKNOWN)
    column_of[places] = np.arange(len(places))

    def scores_of(span: slice) -> np.ndarray:
        scores = (users.factors[rows[span]] * known[span, None]) @ factors.T
        scores += biases
        if rated is not None:
            own = rated.take(span).as_lists()
            which, columns = own.users, column_of[own.items]
            barred = known[span][which] & (columns != UNKNOWN)
            scores[which[barred], columns[barred]] = -np.inf
        return scores

    which, columns, scores = scoring.best_columns(scores_of, (len(rows), len(places)), n, threads)
    scores += np.where(known, users.biases[rows], 0)[which]
    ratings = (
        np.full(len(scores), fitted.rating_range.lowest)
        if is_flat
        else scores + fitted.objective.mean
    )
    return which, places[columns], ratings


def similar(
    fitted: Fitted, what: str, given: Any, places: np.ndarray, n: int, threads: int
) -> pd.DataFrame:
    """The `n` of `places` that are nearest to each user or item given."""
    axis = _SIDES.index(what)
    known, side = ((fitted.user_ids, fitted.users), (fitted.item_ids, fitted.items))[axis]
    asked = known.listed(given, what)
    rows = known.find(asked, what)
    if (rows == UNKNOWN).any():
        stranger = asked[rows == UNKNOWN].tolist()[0]
        raise InputError(f"{what} {stranger!r} is not in the model; add it with partial_fit")
    is_flat = _warn_if_flat(fitted, "every similarity is 0")
    factors = np.zeros_like(side.factors) if is_flat else side.factors
    scores_of, shape = scoring.cosines(factors, rows, places), (len(rows), len(places))
    which, columns, scores = scoring.best_columns(scores_of, shape, n, threads)
    others = known.index[places[columns]]
    return pd.DataFrame({what: asked[which], "similar": others, "similarity": scores})


def _warn_if_flat(fitted: Fitted, consequence: str) -> bool:
    """Whether all ratings are equal, which leaves only rounding in the factors."""
    lowest, highest = fitted.rating_range
    if lowest == highest:
        misuse.warn(
            f"every rating is {lowest:g}, which shows no taste, so {consequence}; "
            "add lower ratings, such as 0 for items that were seen and passed over"
        )
    return lowest == highest
