"""The best items for users, and the rows most like others."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.errors import whole
from cfdiag.factor.affinity import Affinity
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.ids import UNKNOWN, Ids
from cfdiag.factor.ratings import Ratings
from cfdiag.jit import kernel
from cfdiag.threads import map_all, serial_blas, spans

_SIDES = ("user", "item")
_SCORES_A_TASK = 1 << 20
_POPULARITY = 0.01  # of the share of users who rated an item: the least affinity for it
# A predicted rating that is one standard deviation higher multiplies a score by exp of the first.
_LIKING, _MOST_LIKING = 0.4, 4.0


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
    rated: Ratings,
    affinity: Affinity | None,
    exclude_rated: bool,
    n: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For the best of `places` for each user: which of `rows` it is for, and the item.

    `rated` has a row for each of `rows`. With no `affinity`, the predicted rating alone counts.
    """
    users, known = fitted.users, rows != UNKNOWN
    count = len(fitted.item_ids)
    chosen = slice(None) if len(places) == count else places
    factors, biases = (part[chosen] for part in fitted.items)
    column_of = np.full(count, UNKNOWN)
    column_of[places] = np.arange(len(places))
    if affinity:
        audiences = affinity.of_items(count)[chosen]
        popularity = (fitted.counts[1][chosen] * (_POPULARITY / len(fitted.user_ids))).astype("f")
        liking = np.float32(0 if is_flat(fitted) else _LIKING / fitted.objective.scale)

    def scores_of(span: slice) -> np.ndarray:
        own, is_known = rated.take(span).as_lists(), known[span, None]
        scores = (users.factors[rows[span]] * is_known) @ factors.T
        scores += biases
        if affinity:
            scores *= liking
            np.exp(scores.clip(-_MOST_LIKING, _MOST_LIKING, out=scores), out=scores)
            chances = (affinity.of_users(own) * is_known) @ audiences.T
            scores *= np.maximum(chances, popularity, out=chances)
        if exclude_rated:
            which, columns = own.users, column_of[own.items]
            barred = known[span][which] & (columns != UNKNOWN)
            scores[which[barred], columns[barred]] = -np.inf
        return scores

    which, columns, _ = _best_columns(scores_of, (len(rows), len(places)), n, threads)
    return which, places[columns]


def similar(
    ids: Ids, factors: np.ndarray, what: str, given: Any, places: np.ndarray, n: int, threads: int
) -> pd.DataFrame:
    """The `n` of `places` that are nearest to each user or item given."""
    rows = ids.find_known(given, what)
    scores_of, shape = _cosines(factors, rows, places), (len(rows), len(places))
    which, columns, scores = _best_columns(scores_of, shape, n, threads)
    asked, others = ids.listed(given, what)[which], ids.index[places[columns]]
    return pd.DataFrame({what: asked, "similar": others, "similarity": scores})


def factors_to_compare(fitted: Fitted, what: str) -> np.ndarray:
    if not is_flat(fitted):
        return (fitted.users if what == "user" else fitted.items).factors
    if what == "user":
        return fitted.with_affinity().of_users(fitted.ratings.as_lists())
    return fitted.with_affinity().of_items(len(fitted.item_ids))


def is_flat(fitted: Fitted) -> bool:
    """Whether all ratings are equal, as clicks are. Then only who rated what tells anything."""
    return not fitted.rating_range.width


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
