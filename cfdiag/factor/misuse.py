"""Catches input that would fit without an error but give nonsense."""

import inspect
import warnings
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from cfdiag.errors import InputError

_ENGINE = "cfdiag.factor."
_DISTINCT_SHARE = 0.9  # of the user-item pairs, since a log may repeat a few
_MIN_ROWS, _MIN_ROWS_OF_SMALL_IDS = 4, 20


class RatingWarning(UserWarning):
    """The ratings were accepted, but may not be what the caller meant."""


def warn(message: str) -> None:
    """Issue a warning that points at the first calling line outside the engine."""
    inside = takewhile(lambda module: module.startswith(_ENGINE), _calling_modules())
    warnings.warn(message, RatingWarning, stacklevel=len(list(inside)) + 1)


def refuse_triples(table: np.ndarray) -> None:
    """Refuse an array whose rows look like user, item, rating and perhaps a time."""
    if table.shape[1] not in (3, 4) or len(table) < _MIN_ROWS:
        return
    ids, ratings = table[:, :2], table[:, 2]
    if not (ids == np.abs(ids.round())).all():
        return
    pairs = len(np.unique(ids[:, 0] + 1j * ids[:, 1]))
    # If the first two columns were ratings too, they would resemble the third and would repeat.
    columns_differ = ids.max() > 2 * np.abs(ratings).max() or (ratings % 1 > 0).mean() > 0.25
    grid = len(np.unique(ids[:, 0])) * len(np.unique(ids[:, 1]))
    never_repeats = pairs == len(table) >= max(_MIN_ROWS_OF_SMALL_IDS, grid / 4)
    if never_repeats or (columns_differ and pairs >= _DISTINCT_SHARE * len(table)):
        raise InputError(
            f"the array of shape {table.shape} reads as rows of user, item and rating, but an "
            "array is a matrix of users by items; call fit(array[:, :2], array[:, 2]), or give a "
            "DataFrame. If it is such a matrix, give it as a scipy.sparse one"
        )


def refuse_nothing_unrated(count: int, shape: tuple[int, int]) -> None:
    """Refuse to recommend from a full matrix with zeros, since every list would be empty."""
    if count == shape[0] * shape[1]:
        raise InputError(
            "every user has rated every item, so none is left to recommend. If 0 means not rated, "
            "as with clicks, fit scipy.sparse.csr_array(matrix), or put NaN there; otherwise pass "
            "exclude_rated=False"
        )


def refuse_split_rows() -> None:
    """Refuse a matrix that comes straight from scikit-learn's cross-validation.

    scikit-learn renumbers each fold's rows from 0. The matrix does not show this, so the call stack
    is inspected. A call that passes through the user's code is trusted.
    """
    for module in _calling_modules():
        if module.startswith("sklearn.model_selection."):
            raise InputError(
                "scikit-learn splits a matrix by rows, and would score the wrong users; give it "
                "cfdiag.factor.as_frame(matrix), with cv=cfdiag.factor.RatingFolds()"
            )
        if not module.startswith((_ENGINE, "sklearn.")):
            return


def _calling_modules() -> Iterator[str]:
    """Yield the module name of each call on the stack, innermost first."""
    frame = inspect.currentframe()
    while frame and (frame := frame.f_back):
        yield frame.f_globals.get("__name__") or ""
