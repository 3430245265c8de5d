import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import cfdiag
from cfdiag.factor import Factorization, tiles
from cfdiag.factor.objective import BIAS_PRIOR


def objective(model, array, regularization):
    scale, rated = model.scale_, ~np.isnan(array)
    errors = (model.predict(*np.nonzero(rated)) - array[rated]) / scale
    lengths = (
        rated.sum(axis=1) @ model.user_factors_**2 + rated.sum(axis=0) @ model.item_factors_**2
    )
    biases = np.r_[model.user_biases_, model.item_biases_] / scale
    return errors @ errors + regularization * (lengths.sum() / scale + BIAS_PRIOR * biases @ biases)


@pytest.mark.parametrize("init", ["spectral", "random"])
def test_held_out_error_nears_the_noise(ratings, solver, init):
    model = Factorization(8, 40, solver=solver, init=init).fit(ratings.array)
    assert ratings.error(model) < 0.14
    assert model.loss_history_[-1] < 0.12 < model.loss_history_[0]


def test_sgd_lowers_held_out_error_from_the_spectral_start(ratings, solver):
    start, end = (
        ratings.error(Factorization(8, epochs, solver=solver, init="spectral").fit(ratings.array))
        for epochs in (0, 20)
    )
    assert start < np.std(ratings.full) * 0.6
    assert end < start / 2


def test_the_three_forms_give_one_model(ratings, solver):
    forms = [ratings.array, ratings.frame.sample(frac=1, random_state=0), ratings.array.tolist()]
    forms += [ratings.sparse.asformat(name) for name in ("coo", "csr", "csc", "lil", "dok")]
    forms += [
        np.ma.masked_array(ratings.full, np.isnan(ratings.array)),
        np.asfortranarray(ratings.array),
    ]
    first, *others = (Factorization(4, 3, solver=solver).fit(form) for form in forms)
    for other in others:
        np.testing.assert_array_equal(other.item_factors_, first.item_factors_)


def test_a_full_matrix_starts_at_its_shrunken_svd(ratings):
    model = Factorization(3, 0, 0.01, biases=False).fit(ratings.full)
    left, values, right = np.linalg.svd(ratings.full, full_matrices=False)
    values = values[:3] - 0.01 * model.scale_ * ratings.full.size**0.5
    expected = left[:, :3] * values @ right[:3]
    np.testing.assert_allclose(model.user_factors_ @ model.item_factors_.T, expected, atol=2e-3)
    assert model.global_mean_ == 0
    assert not model.user_biases_.any() and not model.item_biases_.any()


@pytest.mark.parametrize("shape", [(10, 300), (150, 100), (20_000, 12)])
@pytest.mark.parametrize("density", [1, 0.7])
def test_batches_end_no_worse_than_they_start(simulate, shape, density):
    array = simulate(*shape, density).array * np.r_[100, 30, np.ones(shape[1] - 2)]
    start, end = (
        objective(Factorization(8, epochs, 1e-3, biases=False).fit(array), array, 1e-3)
        for epochs in (0, 3)
    )
    assert end <= start * (1 + 1e-5)


@pytest.mark.parametrize("second_block", [False, True])
def test_missing_blocks_are_filled_from_strong_components(ratings, second_block):
    array = ratings.full.copy()
    array[:70, :40] = np.nan
    if second_block:
        array[70:, 80:] = np.nan
    model = Factorization(16, 3, 1e-3, biases=False).fit(array)
    assert ratings._replace(array=array).error(model) < 0.2


def test_a_small_fixed_penalty_does_not_keep_the_noise_of_the_start(ratings):
    assert ratings.error(Factorization(8, 30, 1e-3).fit(ratings.array)) < 0.2


def test_a_zero_weight_silences_a_rating(ratings, solver):
    spoiled = np.random.default_rng(1).random(ratings.full.shape) < 0.1
    array, weights = ratings.array + 50 * spoiled, 1.0 - spoiled
    model = Factorization(8, 40, solver=solver)
    assert ratings.error(model.fit(array)) > 1
    assert ratings.error(model.fit(array, weights=weights)) < 0.16


def test_weights_come_in_each_form_and_any_unit(ratings, solver):
    weights = np.random.default_rng(1).uniform(0.5, 2, ratings.full.shape)
    listed = weights[ratings.cells]
    calls = [
        (ratings.array, np.where(np.isnan(ratings.array), np.nan, 1024 * weights)),
        (ratings.sparse, listed),
        (ratings.sparse.tocsc(), type(ratings.sparse)((listed, ratings.cells))),
        (ratings.frame, listed),
        (ratings.frame.assign(trust=listed), "trust"),
    ]
    expected = Factorization(4, 3, solver=solver).fit(ratings.array, weights=weights)
    for given, weight in calls:
        model = Factorization(4, 3, solver=solver).fit(given, weights=weight)
        np.testing.assert_allclose(model.item_factors_, expected.item_factors_, atol=1e-4)


@pytest.mark.parametrize("factor", [1e-20, 1e3, 1e20])
def test_predictions_scale_with_the_ratings(ratings, solver, factor):
    plain, scaled = (Factorization(8, solver=solver).fit(ratings.array * by) for by in (1, factor))
    np.testing.assert_allclose(
        scaled.predict(*ratings.cells) / factor, plain.predict(*ratings.cells), atol=5e-3
    )
    rows = ratings.array[:3]
    np.testing.assert_allclose(
        scaled.complete(rows * factor) / factor, plain.complete(rows), atol=5e-3
    )


@pytest.mark.parametrize("regularization", ["auto", 0, 100])
@pytest.mark.parametrize("biases", [True, False])
def test_skewed_ratings_and_weights_fit_no_worse_than_their_mean(
    ratings, solver, regularization, biases
):
    array = np.exp(3 * ratings.array)
    weights = np.random.default_rng(0).lognormal(0, 3, array.shape)
    model = Factorization(8, 20, regularization, biases=biases, solver=solver)
    model.fit(array, weights=weights)
    errors = model.predict(*ratings.cells) - array[ratings.cells]
    assert np.sqrt(np.average(errors**2, weights=weights[ratings.cells])) < 1.01 * model.scale_


@pytest.mark.parametrize("regularization", ["auto", 0])
@pytest.mark.parametrize(
    "array",
    [
        [[4.0]],
        [[0.0, 0.0]],
        [[7.0] * 3] * 3,
        [[1, 2, np.nan], [np.nan] * 3, [2, 5, np.nan]],
        [[1], [2]],
    ],
)
def test_a_rank_beyond_the_matrix_stays_finite(solver, array, regularization):
    array = np.array(array, float)
    model = Factorization(16, regularization=regularization, solver=solver).fit(array)
    assert model.item_factors_.shape == (array.shape[1], 16)
    assert np.isfinite(model.complete(array)).all()
    assert (
        np.nanmax(np.abs(model.complete(array) - array))
        <= np.nanmax(array) - np.nanmin(array) + 1e-6
    )


def test_divergence_is_recovered_from_or_reported(ratings, monkeypatch):
    real = tiles.TileDescent.run_epoch

    def unstable_above(limit):
        return lambda self, step, *rest: real(self, step, *rest) if step <= limit else np.nan

    monkeypatch.setattr(tiles.TileDescent, "run_epoch", unstable_above(0.5))
    model = Factorization(8, 200, solver="tiles").fit(ratings.array)
    assert ratings.error(model) < 0.2
    monkeypatch.setattr(tiles.TileDescent, "run_epoch", unstable_above(0))
    with pytest.raises(cfdiag.Error, match="diverged"):
        model.fit(ratings.array)
    assert ratings.error(model) < 0.2


def test_early_stopping_keeps_the_best_epoch(simulate):
    ratings = simulate(density=0.15)
    noisy = ratings.array + np.random.default_rng(0).normal(size=ratings.array.shape)
    held_out = np.where(np.isnan(noisy), ratings.full, np.nan)
    model = Factorization(16, 200, 0.01, solver="tiles", patience=2).fit(noisy, validation=held_out)
    history = model.validation_history_
    assert len(history) == len(model.loss_history_) == history.argmin() + 3 < 200
    assert -model.score(held_out) == pytest.approx(history.min())


def test_a_validation_fraction_is_held_out_yet_counts_as_rated(ratings, solver):
    model = Factorization(8, 30, solver=solver, validation_fraction=0.1).fit(ratings.array)
    assert model.validation_history_.min() == pytest.approx(ratings.error(model), rel=0.15)
    assert len(model.recommend(0, 1000)) == np.isnan(ratings.array[0]).sum()


def test_progress_hears_each_epoch_until_the_loss_settles(ratings):
    reported = []
    model = Factorization(4, 50).fit(ratings.full, progress=reported.append)
    assert [(e.number, e.total, e.loss) for e in reported] == [
        (number + 1, 50, loss) for number, loss in enumerate(model.loss_history_)
    ]
    assert (
        len(reported) < 50 == len(Factorization(4, 50, tolerance=0).fit(ratings.full).loss_history_)
    )


def test_a_warm_start_goes_on_under_other_ids(ratings, solver):
    model = Factorization(8, 40, solver=solver, warm_start=True).fit(
        ratings.frame.query("user >= 20")
    )
    model.set_params(epochs=2).fit(ratings.frame)
    cold = Factorization(8, 2, solver=solver).fit(ratings.frame)
    assert ratings.error(model) < 0.125 < 0.14 < ratings.error(cold)
    with pytest.raises(cfdiag.Error, match="rank=8"):
        model.set_params(rank=4).fit(ratings.frame)


def _factors(array, solver, n_jobs):
    model = Factorization(8, 2, solver=solver, n_jobs=n_jobs).fit(array)
    return model.user_factors_.tobytes() + model.item_factors_.tobytes()


def test_threads_and_callers_change_no_bit(simulate, solver):
    array = simulate(9000, 200, 0.5).array  # several stripes, and several batches
    expected = _factors(array, solver, 1)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda n: _factors(array, solver, n), [2, 3, -1])) == {expected}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_child_fits_the_same(simulate, solver):
    array = simulate(2000, 300, 0.4).array
    expected = _factors(array, solver, 2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(_factors(array, solver, 2) != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_grid_search_finds_the_better_rank(ratings):
    from sklearn.model_selection import GridSearchCV

    search = GridSearchCV(Factorization(), {"rank": [1, 4]}, cv=3)
    assert search.fit(ratings.frame.sample(frac=1, random_state=0)).best_params_ == {"rank": 4}


def test_importing_leaves_scipy_sparse_alone():
    code = "import sys, cfdiag.factor; sys.exit('scipy.sparse' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_defaults_on_movielens(data):
    frame = pd.read_csv(data / "movielens" / "ratings.csv").sample(frac=1, random_state=0)
    frame = frame.rename(columns={"userId": "user", "movieId": "item"}).drop(columns="timestamp")
    held = len(frame) // 10
    assert -Factorization().fit(frame[held:]).score(frame[:held]) < 0.86
