"""The best items for users, and the rows most like others."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import InputError, whole
from cfdiag.factor import misuse
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.ids import UNKNOWN
from cfdiag.factor.ratings import Ratings
from cfdiag.jit import kernel
from cfdiag.threads import map_all, serial_blas, spans

_SIDES = ("user", "item")
_SCORES_A_TASK = 1 << 21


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

    which, columns, scores = _best_columns(scores_of, (len(rows), len(places)), n, threads)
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
    scores_of, shape = _cosines(factors, rows, places), (len(rows), len(places))
    which, columns, scores = _best_columns(scores_of, shape, n, threads)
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


def _best_columns(
    scores_of: Callable[[slice], np.ndarray], shape: tuple[int, int], count: int, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row, column and score of each row's best `count`, best first, a few rows at a time.

    A score of -inf leaves its column out. Of equal scores, the earlier column wins.
    """
    count = min(count, shape[1])
    columns = np.zeros((shape[0], count), np.int64)
    scores = np.full((shape[0], count), -np.inf, np.float32)

    def select(span: slice) -> None:
        _keep_best(scores_of(span), scores[span], columns[span])
        order = np.lexsort((columns[span], -scores[span]))
        for array in scores, columns:
            array[span] = np.take_along_axis(array[span], order, axis=1)

    if count:
        with serial_blas():
            map_all(select, spans(shape[0], _SCORES_A_TASK // shape[1] + 1), threads)
    found = scores > -np.inf
    return np.nonzero(found)[0], columns[found], scores[found].astype(np.float64)


def _cosines(
    factors: np.ndarray, rows: np.ndarray, others: np.ndarray
) -> Callable[[slice], np.ndarray]:
    """Scores for `_best_columns`: how like some rows the others are. A row is not like itself."""
    own, directions = _directions(factors[rows]), _directions(factors[others])

    def scores_of(span: slice) -> np.ndarray:
        scores = own[span] @ directions.T
        columns = others.searchsorted(rows[span]) % len(others)
        listed = np.flatnonzero(others[columns] == rows[span])
        scores[listed, columns[listed]] = -np.inf
        return scores

    return scores_of


def _directions(factors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(factors, axis=1, keepdims=True)
    return factors / np.where(lengths > 0, lengths, 1)


@kernel()
def _keep_best(scores: np.ndarray, best: np.ndarray, columns: np.ndarray) -> None:
    """Each row of `best` is a heap with the lowest score, and then the latest column, on top."""
    count = best.shape[1]
    for row in range(len(scores)):
        lowest = best[row, 0]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if score <= lowest:
                continue
            node, child = 0, 1
            while child < count:
                if child + 1 < count:
                    left, right = best[row, child], best[row, child + 1]
                    later = columns[row, child + 1] > columns[row, child]
                    child += right < left or (right == left and later)
                if best[row, child] >= score:
                    break
                best[row, node], columns[row, node] = best[row, child], columns[row, child]
                node, child = child, 2 * child + 1
            best[row, node], columns[row, node] = score, column
            lowest = best[row, 0]
