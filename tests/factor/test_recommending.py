"""New users, lists of items, other libraries' tables, and forgetting."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import is_regressor

import cfdiag
from bench.engine.lists import ndcg, new_user_errors
from bench.engine.ratings import movielens_1m
from cfdiag.errors import InputError
from cfdiag.factor import Factorization, RatingWarning


@pytest.fixture(scope="module")
def clicks():
    """Users click mostly in one of four genres of 20 items."""
    same_genre = np.arange(400)[:, None] % 4 == np.arange(80) % 4
    return 1.0 * (np.random.default_rng(0).random((400, 80)) < np.where(same_genre, 0.4, 0.02))


def test_a_new_users_error_falls_with_each_rating_and_beats_the_biases(data):
    errors = new_user_errors(movielens_1m(), counts=(0, 1, 3, 10))
    for way in "complete", "partial_fit":
        assert (errors[way].diff().dropna() < 0).all()
        assert (errors[way] <= errors["biases alone"] + 1e-3).all()


def test_one_rating_moves_a_new_user_only_a_little(stars):
    model, rows = Factorization().fit(stars[0]), np.where(np.eye(400), 5.0, np.nan)
    moves = model.complete(rows) - model.complete(rows * np.nan)
    assert (moves.diagonal() < 0.7 * (5 - model.complete(rows * np.nan)[0])).all()


def test_lists_on_movielens_beat_those_of_als(data):
    split = movielens_1m()
    model = Factorization().fit(split.train)
    assert ndcg(model.recommend(model.users_), split.test) > 0.29


def test_clicks_are_recommended_by_who_clicked_what(clicks):
    model = Factorization().fit(csr_array(clicks))
    lists = model.recommend(range(400), 5)
    assert (lists.user % 4 == lists.item % 4).mean() > 0.97
    assert not clicks[lists.user, lists.item].any()
    assert (
        set(model.similar_items(1, 5).similar % 4)
        == set(model.similar_users(1, 5).similar % 4)
        == {1}
    )
    newcomer = pd.DataFrame({"user": 400, "item": [2, 6, 80], "rating": 1})
    assert set(model.partial_fit(newcomer).recommend(400, 5).item % 4) == {2}
    assert model.recommend(999, 1).item[0] == clicks.sum(axis=0).argmax()


def test_a_dense_matrix_of_clicks_is_told_what_to_pass(clicks):
    with pytest.raises(InputError, match=r"If 0 means not rated.*csr_array"):
        Factorization().fit(clicks).recommend(0)


def test_where_who_rated_what_is_chance_the_ratings_decide(ratings):
    lists = Factorization().fit(ratings.array).recommend(range(200), 5)
    best = np.sort(np.where(np.isnan(ratings.array), ratings.full, -9))[:, -5:]
    assert ratings.full[lists.user, lists.item].mean() > best.mean() - 0.15


def test_a_saved_model_gives_the_same_lists(stars, tmp_path):
    model = Factorization().fit(stars[0])
    model.recommend(0)
    model.partial_fit(stars[1][:200]).save(tmp_path / "model")
    assert cfdiag.load(tmp_path / "model").recommend(range(50)).equals(model.recommend(range(50)))


@pytest.mark.parametrize("kind", [polars.DataFrame, polars.LazyFrame, pyarrow.table])
def test_other_libraries_tables_give_what_pandas_does(stars, kind):
    named = [part.assign(user=part.user.map("u{}".format)).iloc[:, ::-1] for part in stars]
    others = [kind(part.to_dict("list")) for part in named]
    ours, theirs = Factorization(4).fit(named[0]), Factorization(4).fit(others[0])
    for method in "predict", "score", "complete":
        assert_array_equal(getattr(theirs, method)(others[1]), getattr(ours, method)(named[1]))
    assert (
        theirs.partial_fit(others[1])
        .recommend("u1")
        .equals(ours.partial_fit(named[1]).recommend("u1"))
    )
    with pytest.warns(RatingWarning, match="and not 'weight'"):
        theirs.fit(kind(named[0].assign(weight=2).to_dict("list")))


def test_a_pivot_table_keeps_its_labels(ratings):
    frame = ratings.frame.assign(item=lambda table: table.item.map("film {:03}".format))
    pivot = frame.pivot(index="user", columns="item", values="rating")
    model, expected = Factorization(4).fit(pivot), Factorization(4).fit(frame)
    assert_array_equal(model.predict(frame), expected.predict(frame))
    newcomers = pivot.iloc[:2, ::-1].set_axis([900, 901])
    assert_allclose(model.complete(newcomers), model.complete(ratings.array[:2]), atol=1e-5)
    assert model.partial_fit(newcomers).users_[-2:].tolist() == [900, 901]
    with pytest.raises(InputError, match="needs one column named 'user'"):
        model.fit(ratings.frame.set_axis(["userId", "movieId", "stars"], axis=1))


@pytest.mark.parametrize("settings", [{}, {"solver": "gibbs", "sweeps": 10}])
def test_a_forgotten_user_is_in_neither_the_model_nor_its_file(stars, settings, tmp_path):
    rest, later = (part.assign(user=part.user.map("user {:03}".format)) for part in stars)
    model = Factorization(4, **settings).fit(rest).partial_fit(later[:50])
    others = later[later.user != "user 007"]
    before = model.predict(others)
    model.recommend("user 007")
    model.forget("user 007").save(tmp_path / "model")
    assert b"user 007" not in (tmp_path / "model").read_bytes()
    loaded = cfdiag.load(tmp_path / "model")
    kept = (pd.concat([rest, later[:50]]).user != "user 007").sum()
    assert np.isfinite(loaded.state()["ratings"]["values"]).sum() == kept
    assert_array_equal(loaded.predict(others), before)
    assert loaded.predict("user 007", 3) == loaded.predict("a stranger", 3)
    assert loaded.partial_fit(others[:80]).score(others) > -1
    with pytest.raises(InputError, match="'user 007' is not in the model"):
        loaded.forget("user 007")


def test_it_is_a_regressor_with_sample_weights(stars):
    pairs, values = stars[0][["user", "item"]], stars[0].rating
    weights = np.arange(len(pairs)) % 2
    model = Factorization(4).fit(pairs, values, sample_weight=weights)
    assert is_regressor(model)
    assert_array_equal(
        model.predict(pairs), Factorization(4).fit(stars[0], weights=weights).predict(pairs)
    )
    assert model.score(pairs, values, sample_weight=weights) == pytest.approx(
        model.score(stars[0][1::2])
    )
