"""The fold-in, against the ridge problem solved directly; and what the SGD finds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.model import Columns, Factors, scoring
from cfdiag.model.factors import factorize

WIDTH, RANK = 24, 5
patterns = st.lists(st.booleans(), min_size=WIDTH, max_size=WIDTH).filter(any).map(np.array)


def problem(seed, ridge, relative=False):
    rng = np.random.default_rng(seed)
    scale, nothing = rng.uniform(0.5, 2, WIDTH), np.zeros(WIDTH)
    factors = Factors(nothing, scale, nothing, rng.normal(size=(WIDTH, RANK)), nothing, ridge, 1.0)
    columns = Columns(
        weights=rng.uniform(0.5, 2, WIDTH),
        steady=nothing > 0,
        relative=np.full(WIDTH, relative),
        in_logs=nothing == 0,
        family=nothing.astype(int),
        levels=np.zeros(1, int),
        spectrum=np.arange(WIDTH * relative)[None],
    )
    return factors, columns, rng.normal(size=(4, WIDTH)), rng.normal(size=(3, WIDTH))


@given(patterns, st.sampled_from([0.05, 1.0, 12.0]), st.integers(0, 1000))
def test_the_loss_is_the_least_of_the_ridge_objective(observed, ridge, seed):
    factors, columns, rows, centroids = problem(seed, ridge)
    design = np.vstack([factors.loadings[observed], np.sqrt(ridge) * np.eye(RANK)])

    def direct(row, centroid):
        target = np.concatenate([((row - centroid) * factors.scale)[observed], np.zeros(RANK)])
        left = target - design @ np.linalg.lstsq(design, target)[0]
        return max(left @ left / (columns.weights[observed] ** 2).sum(), 1e-3)

    [(_, losses)] = factors.against(columns, centroids, observed)
    expected = [[direct(row, centroid) for centroid in centroids] for row in rows]
    assert_allclose(losses(np.where(observed, rows, np.nan)), expected, rtol=1e-5)


def test_a_centroid_that_lacks_columns_costs_the_others_nothing():
    factors, columns, rows, centroids = problem(0, 1.0)
    [(_, whole)] = factors.against(columns, centroids, np.ones(WIDTH, bool))
    centroids[1, 10:] = np.nan
    (members, losses), _ = factors.against(columns, centroids, np.ones(WIDTH, bool))
    assert members == [0, 2]
    assert_allclose(losses(rows), whole(rows)[:, members])


@given(st.integers(8, WIDTH - 1), st.floats(-3, 3))
def test_relative_columns_may_shift_together_when_part_of_the_band_is_missing(bands, shift):
    factors, columns, rows, centroids = problem(0, 1.0, relative=True)
    [(_, losses)] = factors.against(columns, centroids, np.arange(WIDTH) < bands)
    assert_allclose(losses(rows + shift), losses(rows), rtol=1e-3)


def test_the_loadings_give_the_covariance_although_cells_are_missing():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(60, 3)) * [3, 2, 1]
    matrix = rng.normal(size=(2000, 3)) @ true.T + 0.1 * rng.normal(size=(2000, 60))
    matrix[:1000, 30:] = np.nan
    loadings, history = factorize(matrix.astype(np.float32), 3, 0)
    error = np.linalg.norm(loadings @ loadings.T - true @ true.T) / np.linalg.norm(true @ true.T)
    assert error < 0.1 and history[-1] < 0.5


@given(st.integers(0, 1000), st.integers(0, 12))
def test_the_best_centroid_of_each_condition(seed, centroids):
    rng = np.random.default_rng(seed)
    odds, condition_of = rng.normal(size=(3, centroids)), rng.integers(5, size=centroids)
    best, centroid = np.full((3, 5), -9.0), np.full((3, 5), -1)
    scoring._best_centroids(odds, condition_of, best, centroid)
    for row, condition in np.ndindex(3, 5):
        members = [(odds[row, at], at) for at in range(centroids) if condition_of[at] == condition]
        assert (best[row, condition], centroid[row, condition]) == max(members, default=(-9, -1))


def test_impacts_speak_for_the_condition_that_has_them_and_what_is_missing_has_no_say():
    usual = np.array([[0.9, 0.0], [0.0, 0.9], [np.nan, np.nan]])
    outer, inner, unsearched = scoring.agreement(usual, usual)
    assert outer[0] > outer[1] + 5 and inner[1] > inner[0] + 5
    assert not unsearched.any() and outer[2] == inner[2] == 0
