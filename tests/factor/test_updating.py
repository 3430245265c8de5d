from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from cfdiag.errors import InputError
from cfdiag.factor import Factorization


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
    for bad, message in (frame(["z", None]), "no user"), (np.ones((3, 1)), "ids of its own"):
        with pytest.raises(InputError, match=message):
            model.partial_fit(bad)
    model.partial_fit(frame([]))
    np.testing.assert_array_equal(model.predict(model.users_, "x"), before)
