import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cfdiag
from cfdiag.errors import InputError, NotFittedError
from cfdiag.factor import Factorization

SQUARE = [[1.0, 2.0], [3.0, 4.0]]


def frame(users, items, ratings):
    return pd.DataFrame({"user": users, "item": items, "rating": ratings})


def test_a_stored_zero_is_a_rating(ratings, solver):
    binary = (ratings.array > 3) + 0 * ratings.array
    stored = sparse.coo_array((binary[ratings.cells], ratings.cells)).tocsr()
    model = Factorization(4, solver=solver).fit(stored)
    assert model.global_mean_ == pytest.approx(np.nanmean(binary))
    np.testing.assert_allclose(model.fold_in(stored[:3]), model.fold_in(binary[:3]), atol=1e-6)


@pytest.mark.parametrize(
    "repeated",
    [
        frame([0, 1, 0], [1, 1, 1], [1, 2, 3]),
        sparse.coo_array(([1, 2, 3], ([0, 1, 0], [1, 1, 1]))),
        sparse.csr_array(([1, 2, 3], [1, 0, 1], [0, 3])),
        sparse.csc_array(([1, 2, 3], [0, 1, 0], [0, 0, 3])),
    ],
)
def test_a_repeated_pair_is_refused_not_summed(repeated):
    with pytest.raises(InputError, match="user 0, item 1: the pair is rated twice"):
        Factorization().fit(repeated)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [-1, 2, 2**32])
def test_an_index_out_of_range_reaches_no_kernel(layout, index):
    matrix = sparse.coo_array(SQUARE).asformat(layout)
    places = np.array([0, 1, 0, index], np.int64 if index > 2 else np.int32)
    if layout == "coo":
        matrix.coords = matrix.coords[0], places
    else:
        matrix.indices = places
    for call in Factorization().fit, Factorization().fit(SQUARE).fold_in:
        with pytest.raises(InputError, match=f"index {index}, outside 0 to 1"):
            call(matrix)


@pytest.mark.parametrize("starts", [[0, 9, 4], [0, -1, 4], [1, 2, 4], [0, 2, 5], [0, 4]])
def test_a_broken_indptr_reaches_no_kernel(starts):
    matrix = sparse.csr_array(SQUARE)
    matrix.indptr = np.array(starts, np.int32)
    with pytest.raises(InputError, match="indptr"):
        Factorization().fit(matrix)


def test_the_input_is_neither_changed_nor_kept():
    matrix = sparse.csr_array(([1.0, 2.0, 3.0], [2, 0, 1], [0, 2, 3]), dtype=np.float32)
    array = np.float32([[1, np.nan, 2], [np.nan, 3, np.nan]])
    for given, cells in (matrix, matrix.indices), (array, array):
        before = cells.copy()
        model = Factorization().fit(given)
        np.testing.assert_array_equal(cells, before)
        cells[:] = 1
        assert model.recommend(0).item.tolist() == [1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[np.nan]], "no ratings"),
        (np.empty((0, 3)), "no ratings"),
        (frame([], [], []), "no ratings"),
        (sparse.csr_array((3, 3)), "no ratings"),
        ([1.0, 2.0], r"shape \(2,\)"),
        (None, "shape"),
        ([[1, 2], [3]], "must be numbers"),
        ([["a"]], "real numbers"),
        ([[1j]], "real numbers"),
        ([[1, np.inf]], "user 0, item 1: the rating is infinite"),
        ([[1e300]], "beyond"),
        (frame(["a"], ["x"], [np.nan]), "user 'a', item 'x': the rating is NaN"),
        (frame(["a"], ["x"], ["good"]), "must be numbers"),
        (frame(["a", None], ["x", "y"], [1, 2]), "row 1 has no user"),
        (frame([[1]], ["x"], [1]), "hashable"),
        (pd.DataFrame(SQUARE), "column named 'user'"),
        (sparse.eye_array(3), "DIA"),
        (sparse.coo_array(([1], ([10**9], [0]))), "give a DataFrame"),
    ],
)
def test_bad_ratings_are_named(given, message):
    with pytest.raises(InputError, match=message):
        Factorization().fit(given)


@pytest.mark.parametrize(
    ("given", "weights", "message"),
    [
        (SQUARE, [1, 2], "shape"),
        (SQUARE, [[1, 1], [-1, 1]], "user 1, item 0: the weight is -1"),
        (SQUARE, [[1, 1], [1, np.nan]], "the weight is nan"),
        (SQUARE, np.zeros((2, 2)), "every weight is 0"),
        (sparse.csr_array(SQUARE), sparse.csr_array(np.eye(2)), "exactly the cells"),
        (frame([1], [1], [1]), "trust", "column named 'trust'"),
    ],
)
def test_bad_weights_are_named(given, weights, message):
    with pytest.raises(InputError, match=message):
        Factorization().fit(given, weights=weights)


@pytest.mark.parametrize(
    "setting",
    [
        {"rank": 0},
        {"rank": 2.5},
        {"rank": 10**9},
        {"epochs": -1},
        {"regularization": -1},
        {"regularization": np.nan},
        {"regularization": "high"},
        {"init": "svd"},
        {"solver": "als"},
        {"biases": "no"},
        {"n_jobs": 0},
        {"random_state": -1},
        {"validation_fraction": 1},
        {"validation_fraction": 1e-9},
        {"patience": 0},
        {"sweeps": 1},
        {"clip": (1, 5)},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} is"):
        Factorization(**setting).fit(SQUARE)


def test_batches_refuse_a_table_that_would_not_fit_in_memory():
    with pytest.raises(InputError, match="use 'auto'"):
        Factorization(solver="batches").fit(sparse.coo_array(([1], ([10**5], [10**5]))))


def test_an_unfitted_model_says_so(tmp_path):
    model = Factorization()
    for call, *arguments in (
        (model.predict, 0, 0),
        (model.recommend, 0),
        (model.similar_items, 0),
        (model.fold_in, SQUARE),
        (model.complete, SQUARE),
        (model.score, SQUARE),
        (model.save, tmp_path / "model"),
    ):
        with pytest.raises(NotFittedError):
            call(*arguments)


@pytest.mark.parametrize(
    ("known", "unseen", "wrong"),
    [
        ([0, 1], [5, -1, 7.0, np.uint64(2**63)], ["1", 0.5, b"1", (1,)]),
        ([10, 20], [0, 2**70], ["10", 10.5, True]),
        ([1.0, 2.5], [3.5, 3.0, 3], ["1.0"]),
        ([0.5, 1.5], [3.5, 3.0, 3], ["0.5"]),
        (["1", "2"], ["3"], [1, b"1"]),
        ([("a", 1), ("a", 2)], [("b", 1)], [("a", "1"), "a"]),
        (
            pd.date_range("2024-01-01", periods=2),
            [pd.Timestamp("2030-01-01")],
            [0, pd.Timestamp(0, tz="UTC")],
        ),
        ([1, "a"], [2, "b"], [b"a"]),
    ],
)
def test_an_unseen_id_falls_back_and_one_of_the_wrong_type_is_refused(known, unseen, wrong):
    model = Factorization().fit(frame(known, ["x", "y"], [1.0, 5.0]))
    assert model.predict(known, ["x", "y"]) @ [-1, 1] > 0
    for user in unseen:
        assert model.predict(user, "y") == pytest.approx(model.global_mean_ + model.item_biases_[1])
    for user in wrong:
        for call in (
            lambda user=user: model.predict([user], ["x"]),
            lambda user=user: model.predict([known[0], user], "x"),
            lambda user=user: model.recommend([user]),
            lambda user=user: model.partial_fit(frame([user], ["x"], [1])),
        ):
            with pytest.raises(cfdiag.Error, match="another type"):
                call()
    with pytest.raises(InputError, match="missing"):
        model.predict([None], ["x"])


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_fractional_ids_are_judged_by_all_of_them_and_not_by_the_first(dtype):
    users = pd.array([1.0, 2.5, 3.5, 4.0], dtype)
    model = Factorization().fit(frame(users[:2], "x", [1, 5])).partial_fit(frame(users[2:], "x", 3))
    assert model.users_.tolist() == [1.0, 2.5, 3.5, 4.0]
    with pytest.raises(InputError, match=r"user 2\.5 is of another type"):
        Factorization().fit(frame([7, 8], "x", [1, 5])).predict(users, "x")


@pytest.mark.parametrize("dtype", ["category", "Int64", "float32", "uint8", object])
def test_ids_match_by_value_whatever_their_container(dtype):
    table = frame([3, 7, 9], [1, 1, 2], [1.0, 2.0, 5.0])
    expected = Factorization().fit(table).predict(table.user, table.item)
    converted = table.astype(dtype)
    for fitted, asked in (table, converted), (converted, table):
        np.testing.assert_array_equal(
            Factorization().fit(fitted).predict(asked.user, asked.item), expected
        )
