"""Finds the best items for users, and the most similar users or items."""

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

_SCORES_PER_TASK = 1 << 20
_POPULARITY = 0.01  # an item's lowest affinity, times the share of users who rated it
# A score is the affinity times exp(_RATING_WEIGHT × the predicted rating in standard deviations).
_RATING_WEIGHT, _MAX_EXPONENT = 0.4, 4.0


def eligible(fitted: Fitted, role: str, candidates: Any, min_count: int) -> np.ndarray:
    """Return the sorted positions of the known users or items that may appear in a result."""
    known = fitted.user_ids if role == "user" else fitted.item_ids
    if candidates is None:
        allowed = np.arange(len(known))
    else:
        given = list(candidates) if isinstance(candidates, set | frozenset) else candidates
        allowed = np.unique(known.find(given, role))
        allowed = allowed[allowed != UNKNOWN]
    if whole("min_count", min_count, 0):
        counts = fitted.counts.users if role == "user" else fitted.counts.items
        allowed = allowed[counts[allowed] >= min_count]
    return allowed


def best_items(
    fitted: Fitted,
    rows: np.ndarray,
    allowed: np.ndarray,
    rated: Ratings,
    affinity: Affinity | None,
    exclude_rated: bool,
    n: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Pick each user's `n` best `allowed` items. Returns indices into `rows`, and the items.

    `rated` holds the ratings of `rows`. Without an `affinity`, only the predicted rating counts.
    """
    users, known = fitted.users, rows != UNKNOWN
    count = len(fitted.item_ids)
    chosen = slice(None) if len(allowed) == count else allowed
    factors, biases = (part[chosen] for part in fitted.items)
    column_of = np.full(count, UNKNOWN)
    column_of[allowed] = np.arange(len(allowed))
    if affinity:
        item_affinity = affinity.of_items(count)[chosen]
        popularity = (fitted.counts.items[chosen] * (_POPULARITY / len(fitted.user_ids))).astype(
            "f"
        )
        rating_weight = np.float32(
            0 if is_implicit(fitted) else _RATING_WEIGHT / fitted.objective.scale
        )

    def scores_of(span: slice) -> np.ndarray:
        history, is_known = rated.take(span).as_lists(), known[span, None]
        scores = (users.factors[rows[span]] * is_known) @ factors.T
        scores += biases
        if affinity:
            scores *= rating_weight
            np.exp(scores.clip(-_MAX_EXPONENT, _MAX_EXPONENT, out=scores), out=scores)
            chances = (affinity.of_users(history) * is_known) @ item_affinity.T
            scores *= np.maximum(chances, popularity, out=chances)
        if exclude_rated:
            which, columns = history.users, column_of[history.items]
            excluded = known[span][which] & (columns != UNKNOWN)
            scores[which[excluded], columns[excluded]] = -np.inf
        return scores

    which, columns, _ = _best_columns(scores_of, (len(rows), len(allowed)), n, threads)
    return which, allowed[columns]


def similar(
    ids: Ids, factors: np.ndarray, role: str, given: Any, allowed: np.ndarray, n: int, threads: int
) -> pd.DataFrame:
    """List the `n` rows among `allowed` that are nearest to each given user or item."""
    rows = ids.find_known(given, role)
    scores_of, shape = _cosines(factors, rows, allowed), (len(rows), len(allowed))
    which, columns, scores = _best_columns(scores_of, shape, n, threads)
    asked, others = ids.listed(given, role)[which], ids.index[allowed[columns]]
    return pd.DataFrame({role: asked, "similar": others, "similarity": scores})


def factors_to_compare(fitted: Fitted, role: str) -> np.ndarray:
    if not is_implicit(fitted):
        return (fitted.users if role == "user" else fitted.items).factors
    if role == "user":
        return fitted.with_affinity().of_users(fitted.ratings.as_lists())
    return fitted.with_affinity().of_items(len(fitted.item_ids))


def is_implicit(fitted: Fitted) -> bool:
    """Tell whether all ratings are equal, as clicks are. Then only who rated what matters."""
    return not fitted.rating_range.width


def _best_columns(
    scores_of: Callable[[slice], np.ndarray], shape: tuple[int, int], count: int, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, column and score of each row's best `count` scores, best first.

    A score of -inf excludes its column. Ties go to the earlier column.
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
            map_all(select, spans(shape[0], _SCORES_PER_TASK // shape[1] + 1), threads)
    found = scores > -np.inf
    return np.nonzero(found)[0], columns[found], scores[found].astype(np.float64)


def _cosines(
    factors: np.ndarray, rows: np.ndarray, others: np.ndarray
) -> Callable[[slice], np.ndarray]:
    """Make a function that scores `others` by their cosine with `rows`, excluding a row itself."""
    queries, directions = _unit_vectors(factors[rows]), _unit_vectors(factors[others])

    def scores_of(span: slice) -> np.ndarray:
        scores = queries[span] @ directions.T
        columns = others.searchsorted(rows[span]) % len(others)
        listed = np.flatnonzero(others[columns] == rows[span])
        scores[listed, columns[listed]] = -np.inf
        return scores

    return scores_of


def _unit_vectors(factors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(factors, axis=1, keepdims=True)
    return factors / np.where(lengths > 0, lengths, 1)


@kernel()
def _keep_best(scores: np.ndarray, best: np.ndarray, columns: np.ndarray) -> None:
    """Keep each row's top scores in a min-heap, with the latest column on top among ties."""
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
