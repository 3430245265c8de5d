import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array

from cfdiag.errors import InputError
from cfdiag.factor import Factorization
from cfdiag.factor.objective import BIAS_PRIOR


@pytest.fixture(scope="module")
def model(ratings):
    return Factorization(6).fit(ratings.array)


def all_ratings(model):
    biases = model.user_biases_[:, None] + model.item_biases_
    return model.user_factors_ @ model.item_factors_.T + biases + model.global_mean_


def naive_ridge(model, row, weights):
    """Factors and bias, by least squares on the ratings stacked over the penalties."""
    rated, rank = ~np.isnan(row), model.rank
    roots = np.sqrt(weights[rated])
    design = np.c_[model.item_factors_[rated], np.full(rated.sum(), float(model.biases))]
    penalties = (
        model.regularization_ * np.r_[[model.scale_ * weights[rated].sum()] * rank, BIAS_PRIOR]
    )
    targets = (row - model.global_mean_ - model.item_biases_)[rated]
    stacked = np.r_[design * roots[:, None], np.diag(np.sqrt(penalties))]
    return np.linalg.lstsq(stacked, np.r_[targets * roots, np.zeros(rank + 1)])[0]


def test_predict_is_the_formula(model, ratings):
    np.testing.assert_allclose(
        model.predict(*ratings.cells), all_ratings(model)[ratings.cells], atol=1e-5
    )
    fallbacks = model.global_mean_ + np.r_[model.user_biases_[3], model.item_biases_[4], 0]
    np.testing.assert_allclose(model.predict([3, -1, 200], [120, 4, -7]), fallbacks)
    assert model.predict([], []).shape == (0,)
    with pytest.raises(InputError, match="2 users and 3 items"):
        model.predict([0, 1], [0, 1, 2])


@given(
    rank=st.integers(1, 40),
    biases=st.booleans(),
    density=st.sampled_from([0.02, 0.3, 0.9, 1]),
    patterns=st.sampled_from([1, 3, 30]),
    weighted=st.booleans(),
)
def test_fold_in_is_exact_ridge(ratings, rank, biases, density, patterns, weighted):
    model = Factorization(rank, 1, 0.01, biases=biases).fit(ratings.array)
    rng = np.random.default_rng(rank)
    masks = (rng.random((patterns, 120)) < density)[rng.integers(patterns, size=27)]
    rows = np.where(masks, ratings.full[:27], np.nan)
    weights = rng.uniform(0, 3, rows.shape) if weighted else None
    expected = np.array(
        [
            naive_ridge(model, row, weights[at] if weighted else np.ones(120))
            for at, row in enumerate(rows)
        ]
    )
    np.testing.assert_allclose(model.fold_in(rows, weights=weights), expected[:, :-1], atol=1e-4)
    completed = expected[:, :-1] @ model.item_factors_.T + expected[:, -1:]
    completed += model.item_biases_ + model.global_mean_
    np.testing.assert_allclose(model.complete(rows, weights=weights), completed, atol=1e-4)


def test_fold_in_takes_each_form_and_changes_nothing(model, ratings):
    before, expected = copy.deepcopy(model.state()), model.fold_in(ratings.array)
    np.testing.assert_allclose(model.fold_in(ratings.sparse), expected, atol=1e-6)
    np.testing.assert_allclose(model.fold_in(ratings.array[5]), expected[5:6], atol=1e-6)
    unseen = pd.DataFrame({"user": [0, -1], "item": [999, 999], "rating": [5.0, 5.0]})
    backwards = pd.concat([ratings.frame[::-1], unseen])
    np.testing.assert_allclose(
        model.fold_in(backwards), np.r_[expected[::-1], np.zeros((1, 6))], atol=1e-6
    )
    assert model.fold_in(np.empty((0, 120))).shape == (0, 6)
    np.testing.assert_equal(model.state(), before)


def test_fold_in_refuses_rows_that_do_not_fit(model):
    with pytest.raises(InputError, match="7 columns, and the model has 120 items"):
        model.fold_in(np.ones((2, 7)))
    with pytest.raises(InputError, match="infinite"):
        model.fold_in(np.r_[np.inf, np.ones(119)])


def test_new_users_are_completed_well(ratings):
    rows, full = ratings.array[150:], ratings.full[150:]
    completed = Factorization(8).fit(ratings.array[:150]).complete(rows)
    assert np.sqrt(np.mean((completed - full)[np.isnan(rows)] ** 2)) < 0.14


@pytest.mark.parametrize("copies", [1, 8])  # eight rows with the same gaps share one solve
def test_without_a_penalty_fold_in_takes_the_shortest_fit(ratings, copies):
    model = Factorization(6, 0, 0, biases=False).fit(ratings.full)
    row = np.where(np.arange(120) < 4, ratings.full[0], np.nan)
    expected = np.linalg.pinv(model.item_factors_[:4]) @ row[:4]
    np.testing.assert_allclose(model.fold_in([row] * copies), [expected] * copies, atol=1e-3)


@pytest.mark.parametrize("n", [1, 7, 500])
def test_recommend_gives_the_best_unrated_items(ratings, solver, n):
    model = Factorization(4, 3, solver=solver).fit(ratings.array)
    scores = np.where(np.isnan(ratings.array), all_ratings(model), np.nan)
    expected = [
        (user, item, scores[user, item])
        for user in (9, 2, 9)
        for item in np.argsort(-scores[user])[: min(n, np.isfinite(scores[user]).sum())]
    ]
    table = model.recommend([9, 2, 9], n, by="rating")
    assert list(table.columns) == ["user", "item", "rating"]
    np.testing.assert_allclose(table.to_numpy(), expected, atol=1e-5)
    everything = model.recommend(9, n, by="rating", exclude_rated=False)
    assert everything.item.tolist() == np.argsort(-all_ratings(model)[9])[:n].tolist()


def test_an_unseen_user_is_recommended_the_best_liked_items_and_ties_keep_order(model):
    table = model.recommend(10_000, 5, by="rating")
    assert table.item.tolist() == np.argsort(-model.item_biases_)[:5].tolist()
    np.testing.assert_allclose(table.rating, model.predict(10_000, table.item), atol=1e-6)
    unbiased = Factorization(biases=False).fit(np.eye(2, 9))
    assert unbiased.recommend(5, 4, by="rating", exclude_rated=False).item.tolist() == [0, 1, 2, 3]
    assert model.recommend([]).empty


def test_recommend_never_holds_all_scores():
    size = 6000
    model = Factorization(2, 0).fit(coo_array((np.arange(size), (range(size), range(size)))))
    model.recommend(0)
    tracemalloc.start()
    table = model.recommend(range(size), 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 3 * size
    assert peak < size * size * 4 / 8


@pytest.mark.parametrize("side", ["user", "item"])
def test_similar_rows_are_the_nearest_by_cosine(model, side):
    factors, similar = getattr(model, f"{side}_factors_"), getattr(model, f"similar_{side}s")
    cosines = factors @ factors[4] / np.linalg.norm(factors, axis=1) / np.linalg.norm(factors[4])
    nearest = np.argsort(-cosines)[1:6]
    table = similar(4, 5)
    assert table[side].tolist() == [4] * 5
    assert table.similar.tolist() == nearest.tolist()
    np.testing.assert_allclose(table.similarity, cosines[nearest], atol=1e-5)
    with pytest.raises(InputError, match=f"{side} 999 is not in the model"):
        similar([4, 999])
