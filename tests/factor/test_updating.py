"""`partial_fit`: small batches, which change only their own rows, and large ones, which refit."""

import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array

from cfdiag.errors import InputError
from cfdiag.factor import Factorization, RatingWarning, updating
from cfdiag.factor.growing_lists import Batch, GrowingLists
from cfdiag.factor.objective import BIAS_PRIOR
from cfdiag.factor.ratings import Table


def events(users, items, ratings):
    return pd.DataFrame({"user": users, "item": items, "rating": ratings})


def fed(model, frame, size):
    for start in range(0, len(frame), size):
        model.partial_fit(frame[start : start + size])
    return model


def held(model):
    saved = model.state()["ratings"]
    users = model.users_.repeat(np.diff(saved["starts"]))
    return dict(
        zip(zip(users, model.items_[saved["items"]], strict=True), saved["values"], strict=True)
    )


@pytest.fixture(scope="module")
def fitted(stars):
    return Factorization().fit(stars[0])


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize("order", [[], ["user"], ["item"], ["rating"]])
@pytest.mark.parametrize("size", [30, 1000])
def test_a_stream_from_almost_nothing_ends_near_a_refit(fitted, stars, order, size):
    frame = stars[0].sort_values(order, kind="stable")
    model = fed(Factorization().fit(frame[:20]), frame[20:], size)
    assert held(model) == held(fitted)
    assert model.score(stars[1]) > fitted.score(stars[1]) - 0.005


def test_a_rating_moves_its_own_user_and_item_alone(model, fitted):
    model.partial_fit(events([7], [399], [5.0]))
    for name, row in ("user", 7), ("item", 399):
        for part in f"{name}_factors_", f"{name}_biases_":
            moved = np.nonzero(getattr(model, part) != getattr(fitted, part))[0]
            assert set(moved) == {row}
    assert model.predict(7, 399) > fitted.predict(7, 399)
    assert 399 not in model.recommend(7, 400).item.tolist()


def test_a_rating_that_comes_again_changes_almost_nothing(model, fitted, stars):
    again = stars[0].query("item == 0 and rating == 1")[:1]
    assert model.partial_fit(again).predict(again) == pytest.approx(fitted.predict(again), abs=1e-3)


def test_a_rating_copies_nothing_of_the_model(simulate):
    model = Factorization(8, 1).fit(simulate(20_000, 100, 0.2).frame)
    model.partial_fit(events([20_000], [0], [3.0])).predict(20_000, 0)
    tracemalloc.start()
    model.partial_fit(events([20_001], [1], [3.0])).predict(20_001, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize("factor", [1e-20, 1, 1e20])
def test_a_new_user_equals_its_fold_in(ratings, biases, factor):
    frame = ratings.frame.eval(f"rating = rating * {factor}")
    model = Factorization(8, biases=biases).fit(frame.query("user < 199"))
    newcomer = frame.query("user == 199")
    weights = np.linspace(0, 2, len(newcomer))
    model.partial_fit(newcomer, weights=weights)
    expected = model.complete(newcomer, weights=weights)[0] / factor
    np.testing.assert_allclose(model.predict(199, model.items_) / factor, expected, atol=5e-3)


def item_penalties(model, count):
    state = model.state()
    n = (count * state["objective"]["typical_item"]) ** 0.5
    return model.regularization_ * np.r_[n * model.scale_ * state["item_shares"], BIAS_PRIOR]


def test_solving_an_item_matches_its_twin(model):
    users, values = np.arange(0, 60, 3), np.tile([1.0, 2, 5, 4], 5)
    before = copy.copy(model)
    model.partial_fit(events(users, 400, values))
    design = np.c_[before.user_factors_[users], np.ones(20)]
    targets = values - before.global_mean_ - before.user_biases_[users]
    gram = design.T @ design + np.diag(item_penalties(model, 20))
    found = np.r_[model.item_factors_[-1], model.item_biases_[-1]]
    np.testing.assert_allclose(found, np.linalg.solve(gram, design.T @ targets), atol=2e-3)


def test_a_step_matches_its_twin(model, fitted, stars):
    user = np.setdiff1d(range(600), stars[0].query("item == 0").user)[0]
    model.partial_fit(events([user], [0], [1.0]))
    count, weights = (stars[0].item == 0).sum() + 1, np.bincount(stars[0].user)
    moments = np.r_[np.average(fitted.user_factors_**2, axis=0, weights=weights), 1]
    hessian = item_penalties(model, count) + count * moments
    design = np.r_[fitted.user_factors_[user], 1]
    error = (1 - fitted.predict(user, 0)) / (1 + design @ (design / hessian))
    old = np.r_[fitted.item_factors_[0], fitted.item_biases_[0]]
    shrink = (item_penalties(model, count) - item_penalties(model, count - 1)) * old
    found = np.r_[model.item_factors_[0], model.item_biases_[0]]
    np.testing.assert_allclose(found, old + (error * design - shrink) / hessian, atol=1e-6)


@given(st.lists(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 7)), max_size=40), max_size=4))
def test_growing_lists_match_a_dictionary(batches):
    growing, expected, value = GrowingLists(Table(np.ones((1, 1), "f")).as_lists()), {(0, 0): 1}, 1
    for pairs in batches:
        users, items = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
        values = np.arange(value + 1, value + 1 + len(pairs), dtype="f")
        replaced = growing.add(Batch(users, items, values, 2 * values), (10, 8))
        for pair, old in zip(pairs, replaced[:, 0], strict=True):
            assert old == expected.get(pair, 0)
            expected[pair] = value = value + 1
    assert growing.count == len(expected)
    assert growing.as_lists().is_valid
    for lists in growing.as_lists(), growing.take(np.arange(growing.shape[0])):
        assert {
            (u, i): rating for u, i, rating, _ in zip(*Batch.of(lists), strict=True)
        } == expected


@pytest.mark.parametrize("known", [0, 5, 10_000])
def test_a_pair_that_comes_twice_keeps_its_last_rating(stars, known):
    model = Factorization(4, 2, solver="tiles")
    if known:
        model.fit(stars[0][:known])
    model.partial_fit(events([900, 901, 900, 900], [1, 1, 2, 1], [1.0, 2, 3, 4]))
    last = {pair: value for pair, value in held(model).items() if pair[0] >= 900}
    assert last == {(900, 1): 4, (900, 2): 3, (901, 1): 2}


def test_matrices_and_tables_add_to_the_same_ids(model):
    model.partial_fit(coo_array(([1.0, 5.0], ([601, 601], [3, 3])), (603, 400)))
    model.partial_fit(events([5, 603.0, 601], [3, 3, 4], [2.0, 2, 2]))
    pd.testing.assert_index_equal(model.users_, pd.RangeIndex(604))
    assert [held(model)[pair] for pair in [(601, 3), (601, 4), (5, 3), (603, 3)]] == [5, 2, 2, 2]


@pytest.mark.parametrize(
    ("batch", "weights", "message"),
    [
        (events([700, 1], 1, [3, np.nan]), None, "user 1, item 1: the rating is NaN"),
        (events([700, 1], 1, [3, np.inf]), None, "infinite"),
        (events([700, 1], 1, 3), [1, -1], "the weight is -1"),
        (events([700, None], 1, 3), None, "no user"),
        (events([700, 701], [1, "1"], 3), None, "another type"),
        (events([700, [1]], 1, 3), None, "hashable"),
    ],
)
def test_a_refused_batch_changes_nothing(model, batch, weights, message):
    before = model.partial_fit(events([650], [1], [3.0])).state()
    with pytest.raises(InputError, match=message):
        model.partial_fit(batch, weights=weights)
    np.testing.assert_equal(model.state(), before)
    assert model.partial_fit(events([701], [1], [3.0])).users_[-2:].tolist() == [650, 701]


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_interrupted_update_leaves_no_rating_without_its_ids(model, monkeypatch):
    monkeypatch.setattr(updating, "absorb", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(events([700], [500], [3.0]))
    assert held(Factorization.from_state(model.state()))[700, 500] == 3


def test_an_interrupted_refit_changes_nothing(model, stars):
    before = model.partial_fit(stars[1][:10]).state()
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(stars[0].eval("user = user + 600"), progress=interrupt)
    np.testing.assert_equal(model.state(), before)


def test_no_epochs_means_no_refit(model, stars):
    model.set_params(epochs=0).partial_fit(stars[0].eval("user = user + 600"), progress=pytest.fail)
    assert len(held(model)) == 2 * len(stars[0])


def test_copies_go_on_as_the_model_does_and_share_nothing(model, stars):
    model.partial_fit(stars[1][:300].eval("user = user + 100"))
    copies = (
        copy.copy(model),
        pickle.loads(pickle.dumps(model)),
        Factorization.from_state(model.state()),
    )
    before = model.predict(stars[1])
    expected = model.partial_fit(stars[1][300:600].eval("user = user + 200")).predict(stars[1])
    for other in copies:
        np.testing.assert_array_equal(other.predict(stars[1]), before)
        other.partial_fit(stars[1][300:600].eval("user = user + 200"))
        np.testing.assert_allclose(other.predict(stars[1]), expected, atol=5e-3)


@pytest.mark.parametrize("known", [0, 2000])
def test_calls_from_several_threads_lose_nothing(stars, known):
    model = Factorization(4, 2, solver="tiles")
    if known:
        model.fit(stars[0][:known])

    def visit(user):
        model.partial_fit(events(user, [user, *range(20)], np.arange(21) % 5 + 1))
        assert model.complete(events([0], [user], [3])).shape[0] == 1
        assert not set(model.recommend(user, 999).item) & {user, *range(20)}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(visit, range(1000, 1080)))
    assert len(held(model)) == known + 80 * 21


def test_an_outlier_is_stored_but_clipped_for_the_fit(model, fitted, stars):
    tame = copy.copy(fitted).partial_fit(events([7], [399], [5.0]))
    with pytest.warns(RatingWarning, match="user 7, item 399: the rating 500 .* 1 to 5") as caught:
        model.partial_fit(events([7], [399], [500.0]))
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(model.predict(stars[1]), tame.predict(stars[1]))
    model, more = Factorization.from_state(model.state()), stars[0].eval("user = user + 600")
    for engine in model, tame:
        engine.partial_fit(more)  # which refits
    np.testing.assert_array_equal(model.predict(stars[1]), tame.predict(stars[1]))
    assert held(model)[7, 399] == 500


def test_many_ratings_on_a_wider_scale_are_taken_as_they_are(model, stars):
    wider = stars[0].eval("rating = 20 * rating")
    with pytest.warns(RatingWarning, match="So many are not clipped"):
        model.partial_fit(wider)
    assert model.global_mean_ == pytest.approx(wider.rating.mean())


def test_a_gibbs_model_streams_too(stars):
    model = fed(Factorization(solver="gibbs").fit(stars[0][:-2500]), stars[0][-2500:], 100)
    assert (
        model.score(stars[1]) > Factorization(solver="gibbs").fit(stars[0]).score(stars[1]) - 0.005
    )


@pytest.mark.parametrize(("users", "items"), [(199, 119), (150, 90)])
def test_new_users_and_items_are_learnt_and_old_ones_kept(ratings, solver, users, items):
    frame = ratings.frame
    old = (frame.user < users) & (frame.item < items)
    model = Factorization(8, 40, solver=solver).fit(frame[old])
    before = ratings.error(model, np.s_[:users, :items])
    model.partial_fit(frame[~old])
    assert ratings.error(model, np.s_[:users, :items]) < 1.02 * before
    assert ratings.error(model, np.s_[users:]) < 0.16
    assert ratings.error(model, np.s_[:, items:]) < 0.16
    assert set(model.recommend(199, 500).item) == set(np.flatnonzero(np.isnan(ratings.array[199])))


def test_a_stream_of_batches_ends_near_one_fit(ratings, solver):
    frame, model = ratings.frame.sample(frac=1, random_state=0), Factorization(8, 40, solver=solver)
    edges = [0, 1, 10, *range(1000, len(frame) + 1000, 1000)]
    for start, end in pairwise(edges):
        model.partial_fit(frame[start:end])
    assert ratings.error(model) < 0.15


def test_a_trickle_of_small_batches_ends_near_one_fit(ratings):
    model = Factorization(8)
    for _, rows in ratings.frame.groupby("user"):
        model.partial_fit(rows)
    assert ratings.error(model) < 0.16


def test_a_larger_matrix_adds_rows_and_columns(ratings):
    model = Factorization(8).fit(ratings.array[:150, :100]).partial_fit(ratings.sparse)
    assert model.user_factors_.shape == (200, 8)
    assert ratings.error(model) < 0.14


def test_a_new_rating_of_a_pair_replaces_the_old(ratings):
    model = Factorization(8).fit(ratings.array)
    changed = ratings.frame.query("user == 3").eval("rating = 6 - rating")
    assert model.score(changed) < -1.5
    assert model.partial_fit(changed, weights=np.full(len(changed), 2)).score(changed) > -0.45


def test_new_ids_follow_the_old_and_a_refused_batch_changes_nothing():
    def frame(users):
        return pd.DataFrame({"user": users, "item": "x", "rating": range(len(users))})

    model = Factorization().fit(frame(["m", "c"])).partial_fit(frame(["a", "m"]))
    assert model.users_.tolist() == ["c", "m", "a"]
    before = model.predict(model.users_, "x")
    for bad, message in (
        (frame(["z", None]), "no user"),
        (np.ones((3, 1)), "fitted with user and item ids"),
    ):
        with pytest.raises(InputError, match=message):
            model.partial_fit(bad)
    model.partial_fit(frame([]))
    np.testing.assert_array_equal(model.predict(model.users_, "x"), before)
