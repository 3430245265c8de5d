import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from cfdiag.vsf import supervised
from cfdiag.vsf.filtering import filtering_objective, learn_filters
from cfdiag.vsf.lbfgs import minimize


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def naive_filtering_cost(weights, inputs, variant):
    over_feature, over_sample, cost = (1, 3, 2) if variant else (2, 2, 1)
    f = np.sqrt((weights @ inputs.T) ** 2 + 1e-8)
    f = f / np.linalg.norm(f, over_feature, axis=1, keepdims=True)
    f = f / np.linalg.norm(f, over_sample, axis=0, keepdims=True)
    return np.linalg.norm(f, cost, axis=0).sum()


def assert_gradient_matches_differences(objective, point, step=1e-6):
    steps = step * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(objective(point + d)[0] - objective(point - d)[0]) / (2 * step) for d in steps]
    np.testing.assert_allclose(objective(point)[1].ravel(), slopes, rtol=1e-5, atol=1e-7)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 9), st.booleans())
def test_the_filtering_cost_is_the_papers(samples, features, lines, variant):
    inputs, weights = noise(samples, lines), noise(features, lines, seed=1)
    cost, _ = filtering_objective(inputs, features, variant)(weights)
    assert cost == pytest.approx(naive_filtering_cost(weights, inputs, variant), rel=1e-9)


@pytest.mark.parametrize("variant", [True, False])
def test_the_filtering_gradient(variant):
    inputs = noise(11, 5)
    inputs[3] = 0
    assert_gradient_matches_differences(
        filtering_objective(inputs, 7, variant), noise(7, 5, seed=1)
    )


@pytest.mark.parametrize("variant", [True, False])
def test_float32_keeps_the_gradient_over_many_samples(variant):
    inputs, weights = np.abs(noise(20_000, 8)), noise(20, 8, seed=1)
    exact = filtering_objective(inputs, 20, variant)(weights)
    single = filtering_objective(inputs.astype("f4"), 20, variant)(weights.astype("f4"))
    assert single[0] == pytest.approx(exact[0], rel=1e-6)
    assert np.linalg.norm(single[1] - exact[1]) < 1e-3 * np.linalg.norm(exact[1])


def test_the_softmax_cost_and_gradient():
    features, targets, layer = noise(12, 4), np.arange(12) % 3, noise(3, 5, seed=1)
    objective = supervised.softmax_objective(features, targets, 0.1)
    odds = np.exp(features @ layer[:, :4].T + layer[:, 4])
    likelihoods = odds[np.arange(12), targets] / odds.sum(axis=1)
    expected = -np.log(likelihoods).mean() + 0.05 * (layer[:, :4] ** 2).sum()
    assert objective(layer)[0] == pytest.approx(expected)
    assert_gradient_matches_differences(objective, layer)


def test_the_gradient_through_both_layers_and_their_biases():
    objective = supervised.network_objective(noise(12, 5), np.arange(12) % 3, 0.1, noise(4, 6), 0.2)
    both = supervised.join_layers(noise(4, 6, seed=1), noise(3, 5, seed=2))
    assert_gradient_matches_differences(objective, both)


def test_training_within_the_span_takes_the_same_steps():
    inputs, targets, start = noise(6, 20), np.arange(6) % 2, noise(4, 20, seed=1)
    expected, _ = minimize(filtering_objective(inputs, 4, True), start, 8)
    np.testing.assert_allclose(learn_filters(inputs, start, True, 8)[0], expected, atol=1e-8)

    layers = noise(4, 21, seed=2), noise(2, 5, seed=3)
    objective = supervised.network_objective(inputs, targets, 0.1, layers[0], 0.2)
    expected, _ = minimize(objective, supervised.join_layers(*layers), 8)
    tuned, _ = supervised.fine_tune(inputs, targets, layers, 0.1, 0.2, 8)
    np.testing.assert_allclose(supervised.join_layers(*tuned), expected, atol=1e-8)


def test_the_softmax_layer_is_at_the_minimum_for_the_features_as_given():
    features, targets = 3 + noise(30, 4), np.arange(30) % 3
    layer, _ = supervised.learn_softmax(features, targets, 0.1)
    assert np.abs(supervised.softmax_objective(features, targets, 0.1)(layer)[1]).max() < 1e-3


def test_lbfgs_solves_rosenbrock_about_as_fast_as_scipy():
    def objective(point):
        return optimize.rosen(point), optimize.rosen_der(point)

    point, costs = minimize(objective, np.zeros(20), 500)
    np.testing.assert_allclose(point, 1, atol=1e-5)
    assert (np.diff(costs) <= 0).all()
    theirs = optimize.minimize(objective, np.zeros(20), jac=True, method="L-BFGS-B")
    assert np.argmax(np.array(costs) <= theirs.fun) in range(1, int(1.5 * theirs.nit))


def test_lbfgs_backs_away_from_nan_and_rests_at_a_minimum():
    def objective(point):
        return (point @ point if abs(point[0]) < 0.2 else np.nan), 2 * point

    assert minimize(objective, np.array([0.1]), 50)[0] == pytest.approx(0, abs=1e-6)
    assert minimize(objective, np.zeros(1), 50)[1] == [0]
