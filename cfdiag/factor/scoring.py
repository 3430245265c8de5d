"""Ratings of pairs, and the best few of many scores."""

from collections.abc import Callable

import numpy as np

from cfdiag.factor.lanes import prefetch
from cfdiag.factor.objective import Side
from cfdiag.factor.ratings import Lists
from cfdiag.jit import kernel
from cfdiag.threads import map_all, spans

_PAIRS_A_TASK = 1 << 16
_SCORES_A_TASK = 1 << 21
_LOOK_AHEAD = 24


def predict_pairs(
    users: Side,
    items: Side,
    mean: float,
    rows: np.ndarray,
    columns: np.ndarray,
    threads: int = 1,
) -> np.ndarray:
    """The rating of each pair of places. A place outside a side has no factors and no bias."""
    sides = [np.ascontiguousarray(array, np.float32) for array in (*users, *items)]
    out = np.empty(len(rows))

    def predict(span: slice) -> None:
        places = rows[span].astype(np.int64), columns[span].astype(np.int64)
        _predict(*sides, mean, *places, out[span])

    map_all(predict, spans(len(out), _PAIRS_A_TASK), threads)
    return out


def root_mean_square_error(
    users: Side, items: Side, mean: float, ratings: Lists, ends: tuple[float, float] | None = None
) -> float:
    """Predictions are clipped to `ends`, if they are given."""
    predicted = predict_pairs(users, items, mean, ratings.users, ratings.items)
    errors = (predicted.clip(*ends) if ends else predicted) - ratings.values
    return float(np.sqrt(np.average(errors**2, weights=ratings.weights)))


def best_columns(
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
        map_all(select, spans(shape[0], _SCORES_A_TASK // shape[1] + 1), threads)
    found = scores > -np.inf
    return np.nonzero(found)[0], columns[found], scores[found].astype(np.float64)


def cosines(
    factors: np.ndarray, rows: np.ndarray, others: np.ndarray
) -> Callable[[slice], np.ndarray]:
    """Scores for `best_columns`: how like some rows the others are. A row is not like itself."""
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


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _predict(
    user_factors: np.ndarray,
    user_biases: np.ndarray,
    item_factors: np.ndarray,
    item_biases: np.ndarray,
    mean: float,
    users: np.ndarray,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    rank = user_factors.shape[1]
    for pair in range(len(out)):
        ahead = np.uint64(min(pair + _LOOK_AHEAD, len(out) - 1))
        for line in 0, rank - 1:
            prefetch(user_factors, users[ahead] * rank + line)
            prefetch(item_factors, items[ahead] * rank + line)
        prefetch(user_biases, users[ahead])
        user, item = np.uint64(users[pair]), np.uint64(items[pair])
        known_user, known_item = user < len(user_biases), item < len(item_biases)
        rating = np.float32(0)
        if known_user and known_item:
            for factor in range(rank):
                rating += user_factors[user, factor] * item_factors[item, factor]
        if known_user:
            rating += user_biases[user]
        if known_item:
            rating += item_biases[item]
        out[pair] = mean + rating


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
