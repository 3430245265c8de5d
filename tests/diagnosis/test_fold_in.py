"""The fold-in loss, against the ridge problem solved directly."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag.diagnosis.factors import Factors, FoldIn, Shape

WIDTH, RANK = 24, 5
patterns = st.lists(st.booleans(), min_size=WIDTH, max_size=WIDTH).map(np.array)


def problem(seed, ridge, relative=False):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((RANK, RANK))
    factors = Factors(
        centre=rng.standard_normal(WIDTH),
        scale=rng.uniform(0.5, 2, WIDTH) * (np.arange(WIDTH) != 3),  # one column is unusable
        trend=np.zeros(WIDTH),
        basis=np.linalg.qr(rng.standard_normal((WIDTH, RANK)))[0].astype(np.float32),
        scatter=root @ root.T,
        history=np.zeros(1),
        ridge=ridge,
    )
    shape = Shape(rng.uniform(0.5, 2, WIDTH), np.zeros(WIDTH, int), np.full(WIDTH, relative))
    return factors, shape, root, rng.standard_normal((4, WIDTH)), rng.standard_normal((3, WIDTH))


@given(patterns, st.sampled_from([0.05, 1.0, 12.0]), st.integers(0, 1000))
def test_the_loss_is_the_least_of_the_ridge_objective(observed, ridge, seed):
    factors, shape, root, rows, items = problem(seed, ridge)
    used = observed & (factors.scale > 0)
    design = np.vstack([(factors.basis @ root)[used], np.sqrt(ridge) * np.eye(RANK)])

    def direct(row, item):
        target = np.concatenate([((row - item) * factors.scale)[used], np.zeros(RANK)])
        left = target - design @ np.linalg.lstsq(design, target)[0]
        return left @ left / ((shape.weights[used] ** 2).sum() or 1)

    losses = (
        FoldIn(factors, shape, observed).against(items).losses(np.where(observed, rows, np.nan))
    )
    expected = [[direct(row, item) for item in items] for row in rows]
    assert_allclose(losses, expected, rtol=1e-4, atol=1e-5)


@given(st.integers(8, WIDTH - 1), st.floats(-3, 3))
def test_relative_columns_may_shift_together_when_part_of_the_band_is_missing(heard, shift):
    factors, shape, _, rows, items = problem(0, 1.0, relative=True)
    scorer = FoldIn(factors, shape, np.arange(WIDTH) < heard).against(items)
    assert_allclose(scorer.losses(rows + shift), scorer.losses(rows), rtol=1e-3)
