"""Reads ratings from arrays, sparse matrices and DataFrames, and checks them for the kernels."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.errors import InputError
from cfdiag.factor import ids
from cfdiag.factor.misuse import refuse_triples, warn
from cfdiag.factor.ratings import MAX_VALUE, Lists, Ratings, Table
from cfdiag.frames import as_pandas
from cfdiag.threads import map_all

COLUMNS = ("user", "item", "rating")
MAX_ROWS = 2**31 - 2
_MAX_EMPTY_ROWS = 20_000_000
_MIN_THREADED_RATINGS = 500_000


class RatingsWithIds(NamedTuple):
    """Ratings with the ids of their rows and columns. A matrix's ids are its positions."""

    users: pd.Index
    items: pd.Index
    ratings: Ratings


def read(
    ratings: Any,
    weights: Any = None,
    *,
    sort_users: bool = True,
    keep_last: bool = False,
    threads: int = 1,
) -> RatingsWithIds:
    """Make a checked copy of an array, a scipy.sparse matrix or a DataFrame.

    A pair that is rated twice is an error, unless `keep_last` is set.
    """
    if is_pivot(ratings):
        return _from_pivot(ratings, weights)
    if isinstance(ratings, pd.DataFrame):
        users, items, lists = _from_frame(ratings, weights, sort_users, threads)
        return RatingsWithIds(users, items, _checked(users, items, lists, keep_last))
    if is_sparse(ratings) and max(ratings.shape) > max(_MAX_EMPTY_ROWS, 10 * ratings.nnz):
        raise InputError(
            f"the matrix has shape {ratings.shape} but only {ratings.nnz:,} ratings, and every "
            "empty row would take memory; give a DataFrame of user, item and rating instead"
        )
    matrix = read_matrix(ratings, weights, keep_last)
    if isinstance(matrix, Table):
        refuse_triples(matrix.values)
    return RatingsWithIds(pd.RangeIndex(matrix.shape[0]), pd.RangeIndex(matrix.shape[1]), matrix)


def is_pivot(ratings: Any) -> bool:
    """Tell whether a DataFrame has a row for each user and a column for each item.

    It must have labelled rows or missing cells. Otherwise it could be a list of ratings with
    unexpected column names.
    """
    if not isinstance(ratings, pd.DataFrame) or "rating" in ratings.columns:
        return False
    rows, is_numeric = ratings.index, pd.api.types.is_numeric_dtype
    if {"user", "item"} & set(ratings.columns) or not all(map(is_numeric, ratings.dtypes)):
        return False
    is_labelled = any(rows.names) or any(ratings.columns.names) or not is_numeric(rows)
    return is_labelled or bool(ratings.isna().any(axis=None))


def read_matrix(ratings: Any, weights: Any, keep_last: bool = False) -> Ratings:
    matrix = (_from_sparse if is_sparse(ratings) else _from_array)(ratings, weights)
    return _checked(range(matrix.shape[0]), range(matrix.shape[1]), matrix, keep_last)


def read_numbers(frame: pd.DataFrame, weights: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Read and check a DataFrame's ratings and weights, faster than `read` for a few rows."""
    values, weights = _values_and_weights(frame, weights)
    if not np.abs(values).max(initial=0) <= MAX_VALUE or not _are_valid_weights(weights):
        read(frame, weights, keep_last=True)  # raises an error that names the bad rating
    return values, weights


def pairs(given: Any) -> tuple[Any, Any]:
    """Return the users and items of a DataFrame with those columns, or of any two columns."""
    given = as_pandas(given)
    if isinstance(given, pd.DataFrame):
        if given.shape[1] == 2 and not {"user", "item"} & set(given.columns):
            return given.iloc[:, 0], given.iloc[:, 1]
        _require_columns(given, COLUMNS[:2])
        return given["user"], given["item"]
    table = given if isinstance(given, np.ndarray) else np.array(given, object)
    if table.ndim != 2 or table.shape[1] != 2:
        raise InputError(
            f"pairs have shape {getattr(given, 'shape', table.shape)}; give two columns, user and "
            "item. A matrix of ratings takes no y, and its weights go by name, as weights=..."
        )
    users, items = (pd.Series(column).infer_objects() for column in table.T)
    return users, items


def with_targets(given: Any, y: Any) -> Any:
    """Join ratings given as `X, y` into one DataFrame. Without `y`, return them as they are."""
    given = as_pandas(given)
    if y is None:
        return given
    users, items = pairs(given)
    is_named = isinstance(given, pd.DataFrame) and "user" in given.columns
    frame = given if is_named else pd.DataFrame(index=users.index)
    return frame.assign(user=users.array, item=items.array, rating=_floats(y, "y", (len(frame),)))


def warn_of_unused(ratings: Any, weights: Any) -> None:
    used = (*COLUMNS, weights) if isinstance(weights, str) else COLUMNS
    is_wider = isinstance(ratings, pd.DataFrame) and ratings.shape[1] > len(used)
    if is_wider and all(name in ratings.columns for name in used):
        unused = ", ".join(repr(name) for name in ratings.columns if name not in used)
        warn(
            f"only user, item and rating are used, and not {unused}; "
            "leave those out, or name a column of weights with weights="
        )


def weights_of(weights: Any, sample_weight: Any) -> Any:
    if weights is not None and sample_weight is not None:
        raise InputError("weights and sample_weight mean the same; give only one")
    return sample_weight if weights is None else weights


def is_sparse(ratings: Any) -> bool:
    # A caller with a sparse matrix has already imported scipy.sparse, which is slow to import.
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(ratings)


def real_array(values: Any, role: str) -> np.ndarray:
    """Convert numbers to an array, without a copy if possible. Masked values become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{role} must be numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{role} are of type {array.dtype}; they must be real numbers")
    return array


def _floats(values: Any, role: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    array = real_array(values, role)
    if shape not in (None, array.shape):
        raise InputError(f"{role} have shape {array.shape}; give one for each rating, {shape}")
    if array.itemsize <= 4:
        return np.array(array, np.float32, order="C")
    with np.errstate(over="ignore"):  # `_checked` refuses an overflow, and names its cell
        return np.array(array, np.float32, order="C")


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or max(shape) > MAX_ROWS:
        raise InputError(
            f"ratings have shape {shape}; give a matrix of users by items (up to {MAX_ROWS:,} "
            "of each), or a DataFrame with the columns user, item and rating"
        )


def _from_array(array: Any, weights: Any) -> Table:
    values = _floats(array, "ratings")
    _check_shape(values.shape)
    if weights is not None:
        weights = _floats(weights, "weights", values.shape)
        np.copyto(weights, 0, where=np.isnan(values))
    return Table(values, weights)


def _require_columns(frame: pd.DataFrame, names: tuple[str, ...]) -> None:
    present = frame.columns
    for name in names:
        if name not in present or not isinstance(present.get_loc(name), int):
            raise InputError(
                f"the table needs one column named {name!r}, and has {list(present[:10])}; "
                "rename its columns, or, if it has users by items, name its index with "
                "table.rename_axis('user')"
            )


def _values_and_weights(frame: pd.DataFrame, weights: Any) -> tuple[np.ndarray, np.ndarray | None]:
    _require_columns(frame, (*COLUMNS, weights) if isinstance(weights, str) else COLUMNS)
    if weights is not None:
        weights = frame[weights] if isinstance(weights, str) else weights
        weights = _floats(weights, "weights", (len(frame),))
    return _floats(frame["rating"].to_numpy(), "ratings"), weights


def _from_frame(
    frame: pd.DataFrame, weights: Any, sort_users: bool, threads: int
) -> RatingsWithIds:
    values, weights = _values_and_weights(frame, weights)
    threads = threads if len(frame) >= _MIN_THREADED_RATINGS else 1
    sides = (frame["user"], "user", sort_users), (frame["item"], "item", True)
    (users, rows), (items, columns) = map_all(lambda side: ids.encode(*side), sides, threads)
    by_item = Lists.grouped((len(items), len(users)), columns, rows, values, weights, threads)
    del rows, columns, values
    return RatingsWithIds(users, items, by_item.transposed(threads))


def _from_pivot(frame: pd.DataFrame, weights: Any) -> RatingsWithIds:
    for labels, role in (frame.index, "user"), (frame.columns, "item"):
        if not labels.is_unique or labels.to_flat_index().hasnans:
            raise InputError(f"the table's {role}s repeat, or one is blank; label each one once")
    if isinstance(weights, pd.DataFrame):
        weights = weights.reindex_like(frame)
    users, items = (ids.compact(ids.as_index(labels)) for labels in frame.axes)
    table = _from_array(frame.to_numpy(float, na_value=np.nan), weights)
    if not any(frame.columns.names):
        refuse_triples(table.values)
    return RatingsWithIds(users, items, _checked(users, items, table, False))


def _from_sparse(matrix: Any, weights: Any) -> Lists:
    _check_shape(matrix.shape)
    if is_sparse(weights):
        lists, given = _from_sparse(matrix, None), _from_sparse(weights, None)
        if not (
            np.array_equal(lists.starts, given.starts) and np.array_equal(lists.items, given.items)
        ):
            raise InputError("sparse weights must store exactly the cells that the ratings store")
        return Lists(lists.shape, lists.starts, lists.items, lists.values, given.values)
    if matrix.format == "dia":
        raise InputError("a DIA matrix cannot tell a zero from a gap; convert it with .tocoo()")
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocoo()  # unlike tocsr, it does not sum duplicates
    if weights is not None:
        weights = _floats(weights, "weights", matrix.data.shape)
    if matrix.format == "csr":
        lists = _compressed(matrix, matrix.shape, weights)
        return lists if lists.is_valid else _in_bounds(lists).transposed().transposed()
    if matrix.format == "csc":
        return _in_bounds(_compressed(matrix, matrix.shape[::-1], weights)).transposed()
    for indices, length in zip(matrix.coords, matrix.shape, strict=True):
        _check_indices(indices, length, matrix.data)
    by_item = Lists.grouped(  # `transposed` comes later, once these copies are freed
        matrix.shape[::-1],
        np.array(matrix.col, np.int32),
        np.array(matrix.row, np.int32),
        _floats(matrix.data, "ratings"),
        weights,
    )
    return by_item.transposed()


def _compressed(matrix: Any, shape: tuple[int, int], weights: np.ndarray | None) -> Lists:
    """Copy a CSR or CSC matrix's arrays, whose indices are not yet checked."""
    if matrix.indices.dtype != np.int32:  # the cast could hide an index out of range
        _check_indices(matrix.indices, shape[1], matrix.data)
    indices = np.array(matrix.indptr, np.int64), np.array(matrix.indices, np.int32)
    return Lists(shape, *indices, _floats(matrix.data, "ratings"), weights)


def _in_bounds(lists: Lists) -> Lists:
    """Return the lists after checking that no index points outside an array."""
    starts = lists.starts
    fits = len(starts) == lists.shape[0] + 1 and starts[0] == 0 and starts[-1] == lists.count
    if not fits or (np.diff(starts) < 0).any():
        raise InputError("the sparse matrix's indptr does not match its data; build it again")
    _check_indices(lists.items, lists.shape[1], lists.values)
    return lists


def _check_indices(indices: np.ndarray, length: int, values: np.ndarray) -> None:
    if indices.shape != values.shape:
        raise InputError("the sparse matrix's indices do not match its data; build it again")
    if len(indices) and not 0 <= indices.min() <= indices.max() < length:
        worst = indices.min() if indices.min() < 0 else indices.max()
        raise InputError(
            f"the sparse matrix holds the index {worst}, outside 0 to {length - 1}; "
            "build it again with the right shape"
        )


def _are_valid_weights(weights: np.ndarray | None) -> bool:
    return weights is None or 0 <= weights.min(initial=0) <= weights.max(initial=0) <= MAX_VALUE


def _checked(
    users: pd.Index | range, items: pd.Index | range, ratings: Ratings, keep_last: bool
) -> Ratings:
    values, weights = ratings.values, ratings.weights
    if not values.size:
        return ratings

    def refuse(index: Any, problem: str) -> InputError:
        row, column = ratings.cell(int(index))
        [user], [item] = users[row : row + 1], items[column : column + 1]
        return InputError(f"user {user!r}, item {item!r}: {problem}")

    if weights is not None and not _are_valid_weights(weights):
        index = ((weights >= 0) & (weights <= MAX_VALUE)).argmin()
        problem = f"the weight is {weights.flat[index]:g}; it must be from 0 to {MAX_VALUE:.0e}"
        raise refuse(index, problem)
    if ratings.is_valid:
        return ratings
    if isinstance(ratings, Lists) and np.isnan(values).any():
        raise refuse(np.isnan(values).argmax(), "the rating is NaN; leave missing ratings out")
    if isinstance(ratings, Table) or (np.abs(values) > MAX_VALUE).any():
        problem = f"the rating is infinite or beyond ±{MAX_VALUE:.0e}; rescale it or leave it out"
        raise refuse((np.abs(values) > MAX_VALUE).argmax(), problem)
    if keep_last:
        return ratings.latest()
    repeated = (np.diff(ratings.items) == 0) & (np.diff(ratings.users) == 0)
    raise refuse(repeated.argmax(), "the pair is rated twice; keep one rating, or their mean")
