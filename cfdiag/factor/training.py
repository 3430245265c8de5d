"""Fits ratings: chooses the solver and the start, runs the epochs, and decides when to stop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor import locating, penalty
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.gibbs import sample_posterior
from cfdiag.factor.ids import Ids
from cfdiag.factor.inputs import RatingsWithIds
from cfdiag.factor.objective import Problem, Side
from cfdiag.factor.prediction import predict_pairs, root_mean_square_error
from cfdiag.factor.ratings import Lists, Ratings
from cfdiag.factor.schedule import Schedule
from cfdiag.factor.settings import Settings
from cfdiag.factor.spectral_start import has_missing_blocks
from cfdiag.factor.start import WarmStart, cold_start, revived, warm_start
from cfdiag.factor.tiles import TileDescent
from cfdiag.threads import serial_blas, thread_count

_TABLE_DENSITY = 0.25  # above this, matrix products over all cells beat visiting the rated ones
_SMALL_TABLE_CELLS = 1 << 16  # a table this small is cheap, and gives tiles too few updates
_MAX_CELLS = 1 << 31
_DIVERGED = 4.0  # times the error of predicting the mean, or the first epoch's if that is larger
_RETRIES = 6
# λ is at least this share of the noise edge while a spectral start is denoised. Tiles begin with
# less, since they take many epochs to fit the noise and a large λ slows their first epochs.
_EDGE_SHARE, _FIRST_EDGE_SHARE, _TILE_EPOCHS_TO_SETTLE = 0.72, 0.53, 100
_REALIGN_SPACING = 1.5  # the principal axes soon settle, so they are updated ever less often


class Epoch(NamedTuple):
    """The record that `progress` receives. Losses are RMS errors, in the ratings' units."""

    number: int
    total: int
    loss: float
    validation_loss: float | None


Progress = Callable[[Epoch], object]


@serial_blas()
def train(
    data: RatingsWithIds,
    settings: Settings,
    old: Fitted | None = None,
    validation: Any = None,
    progress: Progress | None = None,
) -> Fitted:
    """Fit the ratings. `old` is the fit that a warm start continues from.

    A run that diverges starts again with smaller steps.
    """
    threads, held_out = thread_count(settings.n_jobs), None
    if validation is not None:
        held_out = locating.held_out(Ids(data.users), Ids(data.items), validation)
    warm = warm_start(old, data, settings, threads) if old and settings.warm_start else None
    rng = np.random.default_rng(settings.random_state)
    all_ratings = _in_solver_layout(data.ratings, settings.solver)
    ratings = all_ratings
    if held_out is None and settings.validation_fraction:
        kept, held_out = _split(ratings.as_lists(), settings.validation_fraction, rng)
        ratings = _in_solver_layout(kept, settings.solver)
    problem = Problem.of(ratings, settings.biases, threads)
    if settings.regularization == "auto":
        problem = problem.with_evened_penalties()
    for retry in range(_RETRIES):
        run = _Run(problem, settings, rng, threads)
        run.start(warm)
        result = run.descend(0.25**retry, held_out, progress)
        if result is not None:
            fitted = Fitted(
                Ids(data.users),
                Ids(data.items),
                all_ratings,
                result.users,
                result.items,
                problem.objective,
                result.regularization,
                result.item_shares,
                np.array(run.losses),
                np.array(run.validation_losses),
            )
            gibbs = settings.solver == "gibbs"
            return sample_posterior(fitted, settings.sweeps, rng, threads) if gibbs else fitted
    raise InputError(
        "training diverged, even with small steps; look for extreme ratings or weights, "
        "or raise regularization"
    )


def _in_solver_layout(ratings: Ratings, solver: str) -> Ratings:
    if not ratings.count:
        raise InputError("there are no ratings to fit: the input is empty, or all of it is NaN")
    cells = ratings.shape[0] * ratings.shape[1]
    prefers_table = cells <= _SMALL_TABLE_CELLS or ratings.count >= _TABLE_DENSITY * cells
    if solver == "batches" and not prefers_table and cells > _MAX_CELLS:
        raise InputError(
            f"solver is 'batches', which would spread {ratings.count:,} ratings over {cells:,} "
            "cells; use 'auto' or 'tiles'"
        )
    table = solver == "batches" or (solver != "tiles" and prefers_table)
    return ratings.as_table() if table else ratings.as_lists()


def _split(lists: Lists, fraction: float, rng: np.random.Generator) -> tuple[Lists, Lists]:
    held = rng.random(lists.count, np.float32) < fraction
    if lists.weights is not None:
        held &= lists.weights > 0
    if held.all() or not held.any():
        raise InputError(
            f"validation_fraction is {fraction}, which of {lists.count} ratings leaves none to "
            "hold out or none to fit; change it, or set it to 0"
        )
    return lists.where(~held), lists.where(held)


class _Snapshot(NamedTuple):
    """The parameters at one moment of the descent, in the ratings' units."""

    users: Side
    items: Side
    regularization: float
    item_shares: np.ndarray


class _Run:
    """One attempt at the descent, with its losses in the ratings' units."""

    def __init__(
        self, problem: Problem, settings: Settings, rng: np.random.Generator, threads: int
    ) -> None:
        self.problem, self.settings, self.rng, self.threads = problem, settings, rng, threads
        kind = TileDescent if isinstance(problem.ratings, Lists) else BatchDescent
        self.descent = kind(problem, rng, threads)
        self.schedule = Schedule(settings.epochs, problem.ratings.count, settings.tolerance)
        self.is_automatic = settings.regularization == "auto"
        self.noise_edge = problem.noise_edge()
        self.shares = np.ones(settings.rank, np.float32)
        self.next_realign = 0.0
        self.losses: list[float] = []
        self.validation_losses: list[float] = []

    def start(self, warm: WarmStart | None) -> None:
        settings = self.settings
        batches = isinstance(self.descent, BatchDescent)
        spectral = settings.init == "spectral" or (settings.init == "auto" and batches)
        # A spectral start takes scattered missing cells as zeros, which adds noise. A small fixed λ
        # would leave that noise in, so the first epochs use a larger λ.
        noisy = warm is None and spectral and not has_missing_blocks(self.problem)
        self.denoising_epochs = settings.epochs // 2 if noisy else 0
        self.regularization = (
            penalty.automatic(self.noise_edge) if self.is_automatic else self._fixed_penalty(1.0)
        )
        self.is_warm = warm is not None
        if warm is None:
            sides = cold_start(
                self.problem, settings.rank, self.regularization, spectral, self.rng, self.threads
            )
            self.descent.load(*sides, is_warm=False)
            return
        sides = warm.sides(self.problem.objective)
        self.descent.load(*(revived(*sides, self.rng) if settings.epochs else sides), is_warm=True)
        if self.is_automatic:
            self._set_penalty(warm.regularization)

    def descend(
        self, step: float, held_out: Lists | None, progress: Progress | None
    ) -> _Snapshot | None:
        """Run the epochs, and return the best parameters, or None if the descent diverged."""
        schedule, objective = self.schedule, self.problem.objective
        probe = self._choose_probe(held_out)
        is_withholding = probe is not None and held_out is None
        best, limit = None, np.inf
        while schedule.epoch < schedule.last:
            with np.errstate(all="ignore"):
                squares = self.descent.run_epoch(
                    step, self.regularization, self.shares, schedule.done
                )
            schedule.advance()
            error = (squares / self.problem.ratings.count) ** 0.5
            if not error < limit:
                return None
            limit = min(limit, _DIVERGED * max(error, 1))
            self.losses.append(error * objective.scale)
            validation_loss = None
            if held_out is not None:
                now = self._snapshot()
                pairs = held_out.users, held_out.items
                predicted = predict_pairs(now.users, now.items, objective.mean, *pairs)
                validation_loss = root_mean_square_error(predicted, held_out)
                if validation_loss < min(self.validation_losses, default=np.inf):
                    best = now
                self.validation_losses.append(validation_loss)
            if progress:
                total = self.settings.epochs
                progress(Epoch(schedule.epoch, total, self.losses[-1], validation_loss))
            is_over = schedule.epoch == schedule.last or self._should_stop()
            if is_over and not is_withholding:
                break
            self._update_penalty(error, probe)
            if is_withholding and (is_over or not schedule.is_probing):
                self.descent.restore()
                probe, is_withholding = None, False
        if best is None:
            self.descent.finish()
            best = self._snapshot()
        return best if all(np.isfinite(part).all() for part in (*best.users, *best.items)) else None

    def _choose_probe(self, held_out: Lists | None) -> penalty.Probe | None:
        if not self.is_automatic or not self.schedule.is_probing:
            return None
        if held_out is None:
            probe = self.descent.set_aside(penalty.Probe.size(self.problem.ratings.count))
        else:
            probe = penalty.Probe.of(held_out, self.problem)
        if probe.weights.any():
            return probe
        self.descent.restore()
        return None

    def _update_penalty(self, training_error: float, probe: penalty.Probe | None) -> None:
        """Set the next epoch's penalty. An automatic λ is frozen once the probe is trained on."""
        if not self.is_automatic:
            self.regularization = self._fixed_penalty(training_error)
        elif probe is None:
            self._set_penalty(self.regularization)
        else:
            error = probe.error(*self.descent.sides())
            age = np.inf if self.is_warm else self.schedule.epoch
            self._set_penalty(penalty.automatic(self.noise_edge, error, age))
            if not self.validation_losses:
                self.schedule.note_probe_error(error)

    def _set_penalty(self, regularization: float) -> None:
        """Set λ, and each factor's share of it."""
        if self.schedule.epoch >= self.next_realign:
            counts = self.problem.penalty_counts
            self.strengths, transforms = penalty.principal_axes(self.descent.sides(), counts)
            self.descent.transform(transforms)
            self.next_realign = _REALIGN_SPACING * self.schedule.epoch
        self.regularization = regularization
        self.shares = penalty.factor_shares(self.strengths, regularization)

    def _fixed_penalty(self, error: float) -> float:
        """Return the requested λ, or a larger one while a spectral start is being denoised."""
        epoch, share = self.schedule.epoch, _EDGE_SHARE
        if isinstance(self.descent, TileDescent):
            share = float(np.interp(epoch, (0, _TILE_EPOCHS_TO_SETTLE), (_FIRST_EDGE_SHARE, share)))
        gaps = min(1, 2 * self.problem.missing_share**0.5) * (epoch < self.denoising_epochs)
        return max(float(self.settings.regularization), share * self.noise_edge * error * gaps)

    def _snapshot(self) -> _Snapshot:
        """Snapshot the fit, rescaled so that all user factors have the same ridge penalty."""
        (users, items), scale = self.descent.sides(), self.problem.objective.scale
        stretch = np.sqrt(self.shares)
        sides = users.scaled(scale, stretch), items.scaled(scale, 1 / stretch)
        return _Snapshot(*sides, self.regularization, self.shares**2)

    def _should_stop(self) -> bool:
        validation = self.validation_losses
        if validation and len(validation) - 1 - np.argmin(validation) >= self.settings.patience:
            return True
        is_denoising = self.settings.regularization not in ("auto", self.regularization)
        return not is_denoising and self.schedule.has_settled(self.losses)
