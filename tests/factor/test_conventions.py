"""What users of scikit-learn and of recommenders expect, and the slips that they are told of."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import cfdiag
from cfdiag.errors import InputError
from cfdiag.factor import Factorization, RatingFolds, as_frame, ids


@pytest.fixture(scope="module")
def model(stars):
    return Factorization(8).fit(stars[0])


@pytest.mark.parametrize("form", ["sparse", "array"])
@pytest.mark.parametrize("folds", [2, 5, RatingFolds()])
def test_cross_validating_a_matrix_is_refused_with_the_remedy(ratings, form, folds):
    with pytest.raises(ValueError, match="as_frame"):
        GridSearchCV(Factorization(), {"rank": [1, 4]}, cv=folds).fit(getattr(ratings, form))
    with pytest.raises(ValueError, match="as_frame"):
        cross_val_score(make_pipeline(Factorization()), getattr(ratings, form), cv=folds)


def test_the_remedy_scores_the_right_users(ratings):
    search = GridSearchCV(Factorization(), {"rank": [1, 4]}, cv=RatingFolds())
    assert search.fit(as_frame(ratings.sparse)).best_params_ == {"rank": 4}
    assert search.best_score_ > -0.13


def test_folds_deal_out_each_users_ratings(stars):
    frame = stars[0].sort_values("user")
    folds = list(RatingFolds(4).split(frame))
    assert sorted(np.concatenate([fold for _, fold in folds])) == list(range(len(frame)))
    for rest, fold in folds:
        assert sorted([*rest, *fold]) == list(range(len(frame)))
        counts = np.bincount(frame.user.iloc[fold], minlength=600)
        assert np.abs(counts - np.bincount(frame.user) / 4).max() < 1


def test_an_array_of_triples_is_refused_with_the_remedy(model, stars, ratings):
    small_ids = stars[0].query("user < 9 and item < 9").to_numpy()
    timed = stars[0].assign(time=10**9).to_numpy(int)
    for triples in stars[0].to_numpy(), ratings.frame.to_numpy(), small_ids, timed, timed[:5, :3]:
        for call in (
            Factorization().fit,
            Factorization().partial_fit,
            model.partial_fit,
            model.score,
        ):
            with pytest.raises(InputError, match=r"fit\(array\[:, :2\], array\[:, 2\]\)"):
                call(triples)


@pytest.mark.parametrize("users", [5, 30, 1000])
@pytest.mark.parametrize("top", [2, 6, 101])
def test_a_true_matrix_of_three_items_is_fitted(users, top):
    matrix = np.random.default_rng(0).integers(top, size=(users, 3))
    assert len(Factorization(2, 1).fit(matrix).items_) == 3


def test_pairs_and_targets_come_in_any_form(model, stars):
    rest, held_out = stars
    expected = model.predict(held_out.user, held_out.item)
    for form in (
        lambda frame: frame.assign(rating=0)[["rating", "item", "user"]],
        lambda frame: frame[["user", "item"]].set_axis(["who", "what"], axis=1),
        lambda frame: frame.to_numpy()[:, :2],
        lambda frame: list(zip(frame.user.map("{:03}".format), frame.item, strict=True)),
    ):
        for learn in Factorization(8).fit, Factorization(8).partial_fit:
            other = learn(form(rest), rest.rating.reset_index(drop=True))
            np.testing.assert_array_equal(other.predict(form(held_out)), expected)
            assert other.score(form(held_out), held_out.rating) == model.score(held_out)


def test_pairs_work_with_scikit_learns_own_scoring(ratings):
    pairs, y = np.column_stack(ratings.cells), ratings.frame.rating
    options = {"cv": RatingFolds(3), "scoring": "neg_root_mean_squared_error"}
    assert cross_val_score(Factorization(4), pairs, y, **options).min() > -0.14
    assert np.std(cross_val_predict(Factorization(4), pairs, y, cv=RatingFolds(3)) - y) < 0.14


def test_pairs_that_are_not_are_named(model, ratings):
    for call, message in (
        (lambda: Factorization().fit(ratings.array, np.ones(200)), "weights="),
        (lambda: Factorization().fit(ratings.sparse, np.ones(200)), r"shape \(200, 120\)"),
        (lambda: Factorization().fit(ratings.frame, [1, 2]), "one for each rating"),
        (lambda: model.predict([1, 2, 3]), "two columns"),
        (lambda: model.predict(ratings.frame[["user", "rating"]]), "named 'item'"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_clipping_keeps_to_the_range_and_leaves_the_order(model, stars):
    clipped, frame = Factorization(8, clip=True).fit(stars[0]), stars[1]
    free = model.predict(frame)
    assert free.max() > 5
    np.testing.assert_array_equal(clipped.predict(frame), free.clip(1, 5))
    np.testing.assert_array_equal(model.predict(frame, clip=True), free.clip(1, 5))
    np.testing.assert_array_equal(clipped.predict(frame, clip=False), free)
    np.testing.assert_array_equal(clipped.complete(stars[0]), model.complete(stars[0]).clip(1, 5))
    assert clipped.score(frame) > model.score(frame)
    expected = model.recommend(range(600), 3).eval("rating = rating.clip(1, 5)")
    pd.testing.assert_frame_equal(clipped.recommend(range(600), 3), expected)


@pytest.mark.parametrize(
    ("call", "side", "column"),
    [
        ("recommend", "item", "item"),
        ("similar_items", "item", "similar"),
        ("similar_users", "user", "similar"),
    ],
)
def test_candidates_and_a_least_count_only_narrow_the_choice(model, stars, call, side, column):
    ask, counts = getattr(model, call), stars[0][side].value_counts()
    candidates, least = [9999, 4, 4, *range(300, 0, -3)], int(counts.median())
    allowed = counts.index[counts >= least].intersection(candidates)
    everything = ask([4, 8], 999)
    expected = everything[everything[column].isin(allowed)].groupby(everything.columns[0]).head(7)
    for listed in candidates, set(candidates):
        found = ask([4, 8], 7, candidates=listed, min_count=least)
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), atol=1e-5)
    assert ask(4, candidates=[]).empty and ask(4, min_count=10**6).empty
    with pytest.raises(InputError, match="min_count is -1"):
        ask(4, min_count=-1)


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_a_generator_is_a_seed_that_moves_on(ratings, generator, tmp_path):
    first, second = (Factorization(4, 2, init="random", random_state=generator(1)) for _ in "12")
    factors = first.fit(ratings.array).item_factors_
    np.testing.assert_array_equal(second.fit(ratings.array).item_factors_, factors)
    first.save(tmp_path / "model")
    again = cfdiag.load(tmp_path / "model").fit(ratings.array).item_factors_
    np.testing.assert_array_equal(first.fit(ratings.array).item_factors_, again)
    assert not np.allclose(again, factors)


@given(
    st.lists(st.integers(-9, 9), min_size=1),
    st.sampled_from([("int8", 14, 0), ("int64", 1, 2**62), ("int64", 2**59, 0), ("int32", 1, 9)]),
)
def test_whole_ids_are_numbered_as_numpy_does(numbers, kind):
    dtype, step, offset = kind
    column = pd.Series([offset + step * number for number in numbers] * 8, dtype=dtype)
    found, expected = ids.encode(column, "user", True), np.unique(column, return_inverse=True)
    np.testing.assert_equal((found[0].to_numpy(), found[1]), expected)
