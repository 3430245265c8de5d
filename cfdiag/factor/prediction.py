"""Predicts the ratings of user-item pairs, and measures their error."""

import numpy as np

from cfdiag.factor.objective import Side
from cfdiag.factor.ratings import Lists
from cfdiag.factor.simd import prefetch
from cfdiag.jit import kernel
from cfdiag.threads import map_all, spans

_PAIRS_PER_TASK = 1 << 16
_LOOK_AHEAD = 24


def predict_pairs(
    users: Side, items: Side, mean: float, rows: np.ndarray, columns: np.ndarray, threads: int = 1
) -> np.ndarray:
    """Predict each pair's rating. An index outside its side has zero factors and no bias."""
    sides = tuple(np.ascontiguousarray(array, np.float32) for array in (*users, *items))
    out = np.empty(len(rows))

    def predict(span: slice) -> None:
        indices = rows[span].astype(np.int64), columns[span].astype(np.int64)
        _predict(sides, mean, *indices, out[span])

    map_all(predict, spans(len(out), _PAIRS_PER_TASK), threads)
    return out


def root_mean_square_error(predicted: np.ndarray, ratings: Lists) -> float:
    errors = predicted - ratings.values
    return float(np.sqrt(np.average(errors**2, weights=ratings.weights)))


@kernel(fastmath={"reassoc", "contract", "nsz"})
def _predict(
    sides: tuple, mean: float, users: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    user_factors, user_biases, item_factors, item_biases = sides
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
