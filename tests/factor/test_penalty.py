import numpy as np
import pytest

from cfdiag.factor import Factorization, penalty
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.objective import Problem, Side
from cfdiag.factor.ratings import Table
from cfdiag.factor.schedule import Schedule
from cfdiag.factor.tiles import TileDescent


def test_more_epochs_do_not_overfit(stars, solver):
    short, long = (Factorization(epochs=n, solver=solver).fit(stars[0]) for n in (20, 100))
    assert long.score(stars[1]) > short.score(stars[1]) - 0.003
    assert long.regularization_ == pytest.approx(short.regularization_, rel=0.1)


def test_it_does_as_well_as_the_best_fixed_penalty(stars):
    fixed = [
        Factorization(32, 20, value).fit(stars[0]).score(stars[1]) for value in (0.06, 0.1, 0.15)
    ]
    assert Factorization().fit(stars[0]).score(stars[1]) > max(fixed)


def test_a_rank_that_could_fit_all_the_noise_does_not(simulate):
    truth = simulate(300, 20).full
    noisy = truth + np.random.default_rng(1).normal(size=truth.shape)
    assert np.std(Factorization(epochs=100).fit(noisy).complete(noisy) - truth) < 0.55


def test_held_out_ratings_of_unseen_users_do_not_raise_the_penalty(ratings):
    frame = ratings.frame
    rest, held_out = frame.query("user < 100"), frame.query("user >= 100")
    model = Factorization(8, patience=20).fit(rest[500:], validation=rest[:500])
    mixed = frame.loc[[*rest.index[:500], *held_out.index]]
    other = Factorization(8, patience=20).fit(rest[500:], validation=mixed)
    np.testing.assert_array_equal(other.loss_history_, model.loss_history_)


@pytest.mark.parametrize("kind", [TileDescent, BatchDescent])
def test_a_probe_is_left_out_of_the_epochs_until_it_is_restored(simulate, kind):
    table = Table(simulate(3000, 200, 0.5).array.astype("f"))
    problem = Problem.of(table, True, 1)
    descent = kind(problem, np.random.default_rng(0), 1)
    descent.load(*(Side(np.zeros((n, 2), "f"), np.zeros(n, "f")) for n in table.shape), False)
    probe = descent.set_aside(500)
    assert 450 < len(probe.values) < 550
    values = probe.values * problem.objective.scale + problem.objective.mean
    np.testing.assert_allclose(values, table.values[probe.users, probe.items], atol=1e-5)
    standing_still = 0, 0.1, np.ones(2, "f"), 0
    without = descent.run_epoch(*standing_still)
    descent.restore()
    probed = probe.error(*descent.sides()) ** 2 * len(values)
    assert descent.run_epoch(*standing_still) - without == pytest.approx(probed, rel=1e-3)


def test_principal_axes_part_the_components_and_change_no_prediction():
    rng = np.random.default_rng(0)
    sides = [Side(rng.normal(size=(n, 4)).astype("f"), np.zeros(n)) for n in (30, 20)]
    strengths, transforms = penalty.principal_axes(sides, (np.ones(30), np.ones(20)))
    product = sides[0].factors @ sides[1].factors.T
    users, items = (
        side.factors @ transform for side, transform in zip(sides, transforms, strict=True)
    )
    np.testing.assert_allclose(strengths, np.linalg.svd(product)[1][:4] / 600**0.5, rtol=1e-3)
    np.testing.assert_allclose(users @ items.T, product, atol=1e-4)
    np.testing.assert_allclose(items.T @ items / 20, np.diag(strengths), atol=1e-3)


LEVELLING, FALLING = 0.3 + 0.3 ** np.arange(1, 21), 0.98 ** np.arange(20)


@pytest.mark.parametrize(
    ("count", "tolerance", "errors", "epochs"),
    [
        (5_000_000, 1e-4, LEVELLING, 8),
        (5_000_000, 1e-4, FALLING, 20),
        (5_000_000, 0, LEVELLING, 20),
        (100_000, 1e-4, LEVELLING, 20),
    ],
)
def test_only_a_large_fit_that_has_levelled_off_ends_early(count, tolerance, errors, epochs):
    schedule = Schedule(20, count, tolerance)
    while schedule.epoch < schedule.last:
        was_probing = schedule.is_probing
        schedule.advance()
        if was_probing:
            schedule.note_probe_error(errors[schedule.epoch - 1])
    assert (schedule.epoch, schedule.done, was_probing) == (epochs, 1, False)


@pytest.mark.parametrize("epochs", [20, 100])
def test_defaults_on_movielens_100k(movielens_folds, epochs):
    model = Factorization(epochs=epochs, clip=True)
    assert -np.mean([model.fit(rest).score(fold) for rest, fold in movielens_folds]) < 0.912
