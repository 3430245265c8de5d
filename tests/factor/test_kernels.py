"""Kernels against slow, obvious twins. Those of fold-in and scoring are in test_serving.py."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfdiag.factor import tiles
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.objective import BIAS_PRIOR, Problem, Side
from cfdiag.factor.ratings import Lists, Table
from cfdiag.factor.svd import truncated_svd


def random_table(shape, density, seed=0):
    rng = np.random.default_rng(seed)
    rated = rng.random(shape) < density
    values = np.where(rated, rng.normal(2, 3, shape), np.nan).astype("f")
    return Table(values, (rng.uniform(0.5, 2, shape) * rated).astype("f"))


def random_sides(shape, rank):
    rng = np.random.default_rng(1)
    return [
        Side(rng.normal(0, 0.2, (n, rank)).astype("f"), rng.normal(0, 0.2, n).astype("f"))
        for n in shape
    ]


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_both_layouts_agree_with_numpy(users, items, density):
    table = random_table((users, items), density)
    offsets, scales = ((np.linspace(1, top, users), np.linspace(1, top, items)) for top in (2, 3))
    centred = np.nan_to_num(table.values - offsets[1])
    weighted = table.weights * centred
    sums = (
        *(a.sum(axis) for a in (table.weights, weighted) for axis in (1, 0)),
        np.sum(weighted * centred),
    )
    normalized = table.weights * (centred - offsets[0][:, None]) * np.outer(*scales)
    for layout in table, table.as_lists():
        for found, expected in zip(layout.sums(offsets[1]), sums, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-5)
        np.testing.assert_allclose(
            layout.normalized(offsets, scales) @ np.eye(items), normalized, atol=1e-3
        )
    transposed = table.as_lists().transposed()
    assert transposed.is_valid
    np.testing.assert_array_equal(transposed.as_table().values, table.values.T)
    np.testing.assert_array_equal(transposed.as_table().weights, table.weights.T)


@given(st.lists(st.lists(st.integers(-1, 5), max_size=3), max_size=3))
def test_lists_are_valid_when_items_rise_within_range(rows):
    items = np.int32([item for row in rows for item in row])
    starts = np.cumsum([0, *map(len, rows)])
    expected = all(row == sorted(set(row) & set(range(5))) for row in rows)
    assert Lists((len(rows), 5), starts, items, np.ones(len(items), "f")).is_valid == expected


@pytest.mark.parametrize(("count", "threads"), [(0, 2), (7, 2), (600_001, 1), (600_001, 3)])
def test_grouping_is_a_stable_sort_on_any_number_of_threads(count, threads):
    rng = np.random.default_rng(0)
    users, items = rng.integers(50, size=(2, count), dtype=np.int32)
    values, weights = rng.random((2, count), np.float32)
    lists = Lists.grouped((60, 50), users, items, values, weights, threads)
    order = np.argsort(users, kind="stable")
    for found, given_array in zip(
        (lists.users, *lists.arrays), (users, items, values, weights), strict=True
    ):
        np.testing.assert_array_equal(found, given_array[order])


def tiled_ratings(descent):
    users, items, values, weights = descent.tiled
    tile_of = np.repeat(
        np.arange(len(descent.bounds)), descent.bounds[:, -1] - descent.bounds[:, 0]
    )
    return tile_of * descent.tile_users + users, items, values, weights


def test_tiles_hold_each_rating_once_and_blocks_share_no_item():
    table = random_table((3000, 400), 0.8)
    problem = Problem.of(table.as_lists(), True, 1)
    descent = tiles.TileDescent(problem, np.random.default_rng(0), 1)
    users, items, values, weights = tiled_ratings(descent)
    mean, scale, mean_weight, *_ = problem.objective
    assert len(np.unique(users * 400 + items)) == table.count
    np.testing.assert_allclose(values * scale + mean, table.values[users, items], atol=1e-5)
    np.testing.assert_allclose(weights * mean_weight, table.weights[users, items], atol=1e-5)
    assert np.mean(np.diff(users) == 0) < 0.02
    sizes = np.diff(descent.bounds)
    groups = np.repeat(np.tile(np.arange(sizes.shape[1]), len(sizes)), sizes.ravel())
    assert sizes.shape[1] > 1
    assert len(np.unique(groups * 400 + items)) == 400


@pytest.mark.parametrize("rank", [5, 130])
def test_a_tile_epoch_matches_its_twin(rank):
    table, penalty = random_table((30, 20), 0.5), 0.05
    problem = Problem.of(table.as_lists(), True, 1).with_evened_penalties()
    problem = problem._replace(objective=problem.objective._replace(least_user=10.0))
    shares = np.linspace(0.1, 1, rank, dtype="f")
    penalty_counts = np.sqrt(problem.counts[1] * problem.objective.typical_item)
    assert penalty_counts.sum() == pytest.approx(table.count)
    descent = tiles.TileDescent(problem, np.random.default_rng(0), 1)
    sides = random_sides(table.shape, rank)
    descent.load(*sides, is_warm=False)
    found = descent.run_epoch(1, penalty, shares, 0)

    (p, user_biases), (q, item_biases) = sides
    sums = [np.full(n, tiles._FIRST_SQUARES) for n in table.shape]
    ratings, squares = list(zip(*tiled_ratings(descent), strict=True)), 0
    for start in range(0, len(ratings), 16):
        planned = []
        for u, i, value, weight in ratings[start : start + 16]:
            error = value - user_biases[u] - item_biases[i] - p[u] @ q[i]
            steps = (
                tiles._RATE
                * weight
                / np.sqrt(np.r_[sums[0][u], sums[1][i]] + (weight * error) ** 2)
            )
            gain = steps.sum() * ((p[u] @ p[u] + q[i] @ q[i]) / 2 + penalty)
            planned.append((u, i, error, weight, steps / np.hypot(1, gain), steps))
        for u, i, error, weight, steps, undamped in planned:
            squares += weight * error**2
            ns = np.r_[max(problem.counts[0][u], 10), penalty_counts[i]]
            times = ns / np.r_[problem.counts[0][u], problem.counts[1][i]]
            shrinks = steps * penalty * times / np.hypot(1, undamped * penalty * (times - 1))
            p[u], q[i] = (
                p[u] + steps[0] * error * q[i] - shrinks[0] * shares * p[u],
                q[i] + steps[1] * error * p[u] - shrinks[1] * shares * q[i],
            )
            rows = (u, user_biases, ns[0]), (i, item_biases, ns[1])
            for side, (row, biases, count) in enumerate(rows):
                sums[side][row] += (weight * error) ** 2
                pull = steps[side] * error - shrinks[side] * BIAS_PRIOR / count * biases[row]
                biases[row] += tiles._BIAS_SHARE * pull
    assert found == pytest.approx(squares, rel=1e-4)
    for side, twin in zip(descent.sides(), sides, strict=True):
        np.testing.assert_allclose(np.column_stack(side), np.column_stack(twin), atol=1e-4)


def test_a_batch_epoch_matches_its_twin():
    table, penalty = random_table((30, 20), 0.7), 0.05
    problem = Problem.of(table, True, 1)
    descent = BatchDescent(problem, np.random.default_rng(0), 1)
    sides = random_sides(table.shape, 4)
    descent.load(*sides, is_warm=False)
    descent.run_epoch(1, penalty, np.ones(4, "f"), 0)

    mean, scale, mean_weight, *_ = problem.objective
    values, weights = np.nan_to_num(table.values - mean) / scale, table.weights / mean_weight
    users, items = (np.column_stack(side).astype(float) for side in sides)
    for side, other, ratings, trust in (
        (users, items, values, weights),
        (items, users, values.T, weights.T),
    ):
        design = np.c_[other[:, :4], np.ones(len(other))]
        typical = design.T @ design + penalty * np.diag([len(other)] * 4 + [BIAS_PRIOR])
        for row, rated, weight in zip(side, ratings, trust, strict=True):
            hessian = design.T * weight @ design + penalty * np.diag(
                [weight.sum()] * 4 + [BIAS_PRIOR]
            )
            gradient = design.T * weight @ (rated - other[:, 4]) - hessian @ row
            direction = np.linalg.solve(typical, gradient)
            row += gradient @ direction / (direction @ hessian @ direction) * direction
    for side, twin in zip(descent.sides(), (users, items), strict=True):
        np.testing.assert_allclose(np.column_stack(side), twin, atol=1e-4)


@pytest.mark.parametrize("shape", [(12, 300), (300, 12), (200, 150)])
def test_the_svd_keeps_weak_components_beside_very_strong_ones(shape):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(n, 6)))[0] for n in shape)
    strengths = np.array([1e4, 1e3, 5, 3, 2, 1])
    matrix = (left * strengths @ right.T).astype("f")
    found_left, values, found_right = truncated_svd(matrix, 6, rng)
    np.testing.assert_allclose(values, strengths, rtol=1e-2)
    np.testing.assert_allclose(found_left * values @ found_right.T, matrix, atol=5e-3)
