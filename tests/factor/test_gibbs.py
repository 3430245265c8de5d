import numpy as np
import pandas as pd
import pytest

import cfdiag
from cfdiag.errors import InputError
from cfdiag.factor import Factorization, gibbs_kernels
from cfdiag.factor.ratings import Table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(stars):
    return Factorization(solver="gibbs").fit(stars[0])


def coverage(model, frame):
    mean, spread = model.predict(frame, return_std=True)
    return np.mean(np.abs(mean - frame.rating) < 1.645 * spread)


def test_it_beats_sgd_and_its_intervals_hold(model, stars):
    assert model.score(stars[1]) > Factorization().fit(stars[0]).score(stars[1]) + 0.003
    assert 0.88 < coverage(model, stars[1]) < 0.92


def test_who_rated_what_tells_of_a_user_with_few_ratings():
    rng = np.random.default_rng(0)
    is_harsh, is_classic = np.arange(1500) % 2 == 1, np.arange(60) % 2 == 1
    users, items = np.nonzero((is_harsh[:, None] == is_classic) & (rng.random((1500, 60)) < 0.15))
    common = pd.DataFrame({"user": np.arange(1500), "item": 60})
    frame = pd.concat([pd.DataFrame({"user": users, "item": items}), common], ignore_index=True)
    # Only the common item's ratings differ between the two kinds of user.
    frame["rating"] = rng.normal(3, 0.3, len(frame)) - 2 * is_harsh[frame.user] * (frame.item == 60)
    rest, held_out = frame[:-300], frame[-300:]
    assert -Factorization(4).fit(rest).score(held_out) > 0.9
    model = Factorization(4, solver="gibbs", sweeps=300).fit(rest)
    assert -model.score(held_out) < 0.6
    newcomers = pd.DataFrame({"user": [0, 0, 0, 1, 1, 1], "item": [0, 2, 4, 1, 3, 5], "rating": 3})
    kind, harsh = model.complete(newcomers)[:, 60]
    assert kind > harsh + 1


def test_the_spread_narrows_as_a_user_rates_more(stars):
    model = Factorization(solver="gibbs", sweeps=30).fit(stars[0])
    newcomer, spreads = stars[0].query("user == 3").assign(user=600), []
    for known in newcomer[:0], newcomer[:2], newcomer[2:]:
        model.partial_fit(known)
        spreads.append(model.predict(600, range(400), return_std=True)[1].mean())
    assert spreads[0] > spreads[1] > spreads[2] > 0.6
    np.testing.assert_allclose(model.user_factors_[-1:], model.fold_in(newcomer), atol=5e-3)


def test_folding_users_in_is_nearly_as_good_as_fitting_them(model, stars):
    rest, held_out = stars[0].sort_values("user"), stars[1].query("user >= 500")
    others = Factorization(solver="gibbs").fit(rest.query("user < 500"))
    completed = others.complete(rest.query("user >= 500"))
    errors = completed[held_out.user - 500, held_out.item] - held_out.rating
    assert np.sqrt(np.mean(errors**2)) < -model.score(held_out) + 0.015


def test_fold_in_matches_its_twin(model):
    items, values = np.arange(0, 40, 4), np.tile([1.0, 4], 5)
    posterior = model.state()["posterior"]
    belief, live = posterior["users"], posterior["users"]["prior_spreads"] > 0
    design = np.c_[model.item_factors_[items], np.ones(10)][:, live]
    penalties = (posterior["noise"] / belief["prior_spreads"][live]) ** 2
    penalties += 2 * 10 * belief["partner_spreads"][live] ** 2
    suggested = belief["evidence"][items].sum(axis=0)[live] / 10**0.5
    targets = values - model.global_mean_ - model.item_biases_[items]
    gram = design.T @ design + np.diag(penalties)
    expected = np.linalg.solve(gram, design.T @ targets + penalties * suggested)
    found = model.fold_in(pd.DataFrame({"user": 0, "item": items, "rating": values}))
    np.testing.assert_allclose(found[0, live[:-1]], expected[:-1], atol=2e-3)


def test_it_saves_and_loads(stars, tmp_path):
    model = Factorization(solver="gibbs", sweeps=20).fit(stars[0]).partial_fit(stars[1][:50])
    model.save(tmp_path / "model")
    loaded, rows = cfdiag.load(tmp_path / "model"), stars[1][:100]
    np.testing.assert_equal(*(fit.predict(rows, return_std=True) for fit in (loaded, model)))
    np.testing.assert_equal(loaded.complete(rows), model.complete(rows))
    state = model.state()
    state["posterior"]["users"]["evidence"] = state["posterior"]["users"]["evidence"][:-1]
    with pytest.raises(InputError, match="shape"):
        Factorization.from_state(state)


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize("factor", [1e-20, 1, 1e20])
def test_any_unit_and_silenced_ratings(ratings, biases, factor):
    spoiled = np.random.default_rng(1).random(ratings.full.shape) < 0.1
    model = Factorization(8, solver="gibbs", sweeps=30, biases=biases)
    model.fit((ratings.array + 50 * spoiled) * factor, weights=7.0 * ~spoiled)
    cells = np.nonzero(np.isnan(ratings.array))
    mean, spread = model.predict(*cells, return_std=True)
    assert np.std(mean / factor - ratings.full[cells]) == pytest.approx(0.115, abs=0.015)
    assert spread.mean() / factor == pytest.approx(0.115, abs=0.015)
    assert np.std(model.complete(ratings.array * factor) / factor - ratings.full) < 0.13
    assert model.user_biases_.any() == biases


@pytest.mark.parametrize("array", [[[4.0]], [[7.0] * 3] * 3, [[1, np.nan], [np.nan, np.nan]]])
def test_the_smallest_matrices_stay_finite(array):
    model = Factorization(solver="gibbs", sweeps=10).fit(array)
    assert np.isfinite(model.predict([0, 1, 9], [0, 1, 9], return_std=True)).all()
    assert np.isfinite(model.complete(array)).all()


def test_threads_change_no_bit(simulate):
    array = simulate(3000, 200, 0.5).array
    serial, threaded = (Factorization(4, 2, solver="gibbs", sweeps=10, n_jobs=n) for n in (1, 3))
    np.testing.assert_array_equal(
        serial.fit(array).item_factors_, threaded.fit(array).item_factors_
    )


def test_a_spread_needs_the_sampler(ratings):
    with pytest.raises(InputError, match="solver='gibbs'"):
        Factorization(2, 1).fit(ratings.array).predict(0, 0, return_std=True)


def test_on_movielens_100k(movielens_folds):
    model, figures = Factorization(solver="gibbs", clip=True), []
    for rest, fold in movielens_folds:
        figures.append((-model.fit(rest).score(fold), coverage(model, fold)))
    error, inside = np.mean(figures, axis=0)
    assert error < 0.885
    assert 0.88 < inside < 0.92


def random_lists(rng, shape):
    rated = rng.random(shape) < np.linspace(0, 1, shape[0])[:, None]
    values = np.where(rated, rng.normal(size=shape), np.nan).astype("f")
    return Table(values, rng.uniform(0.5, 2, shape).astype("f")).as_lists()


def overrelaxed_draw(old, mean, precision, normal):
    return (
        mean
        + gibbs_kernels.RELAXATION * (old - mean)
        + gibbs_kernels.NOISE_SHARE * normal / precision**0.5
    )


@pytest.mark.parametrize(("rank", "width"), [(3, 16), (20, 32)])
def test_drawing_rows_matches_its_twin(rank, width):
    rng = np.random.default_rng(0)
    lists, size = random_lists(rng, (9, 40)), rank + 1
    side, centres, other = (rng.normal(0, 0.3, (n, width)).astype("f") for n in (9, 9, 40))
    other_trust, precisions = rng.uniform(1, 2, 40).astype("f"), rng.uniform(1, 9, size).astype("f")
    gammas, normals = rng.uniform(5, 9, 9), rng.normal(size=(9, size)).astype("f")
    found, deviations, trust = side.copy(), side - centres, np.empty(9, "f")
    given = lists.starts, lists.items, lists.values, lists.weights, other, other_trust, rank
    drawn = gammas, normals, found, deviations, trust
    squares = gibbs_kernels.draw_rows(*given, precisions, 2.0, 10.0, *drawn)

    for row in range(9):
        mine = lists.take([row])
        design = np.c_[other[mine.items, :rank], np.ones(mine.count)]
        targets = mine.values - other[mine.items, rank]
        weights = mine.weights * other_trust[mine.items]
        row_squares = weights @ (targets - design @ side[row, :size]) ** 2
        assert trust[row] == pytest.approx(gammas[row] / (10 + 2 * row_squares / 2), rel=1e-4)
        squares -= trust[row] * row_squares
        weights = weights * 2 * trust[row]
        for column, inputs in enumerate(design.T):
            rest = targets - design @ side[row, :size] + inputs * side[row, column]
            precision = weights @ inputs**2 + precisions[column]
            mean = (weights * inputs @ rest + precisions[column] * centres[row, column]) / precision
            side[row, column] = overrelaxed_draw(
                side[row, column], mean, precision, normals[row, column]
            )
    assert squares == pytest.approx(0, abs=1e-3)
    np.testing.assert_allclose(found, side, atol=1e-4)
    np.testing.assert_allclose(deviations, side - centres, atol=1e-4)


def test_drawing_evidence_matches_its_twin():
    rng = np.random.default_rng(0)
    lists, shares = random_lists(rng, (9, 40)), rng.uniform(0.1, 1, 40).astype("f")
    evidence, normals, rows = (rng.normal(size=(n, 32)).astype("f") for n in (9, 9, 40))
    row_precisions, precisions = rng.uniform(1, 9, (2, 32)).astype("f")
    design = ~np.isnan(lists.as_table().values.T) * shares[:, None]
    found, deviations = evidence.copy(), rows - design @ evidence
    given = lists.starts, lists.items, shares, row_precisions, precisions, normals
    gibbs_kernels.draw_evidence(*given, found, deviations)

    for source, inputs in enumerate(design.T):
        rest = rows - design @ evidence + np.outer(inputs, evidence[source])
        precision = row_precisions * (inputs @ inputs) + precisions
        mean = row_precisions * (inputs @ rest) / precision
        evidence[source] = overrelaxed_draw(evidence[source], mean, precision, normals[source])
    np.testing.assert_allclose(found, evidence, atol=1e-4)
    np.testing.assert_allclose(deviations, rows - design @ evidence, atol=1e-4)
