"""From ratings to a fitted model: the choice of solver, the start, the epochs and when to stop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor import penalty, placing
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.gibbs import sampled
from cfdiag.factor.ids import Ids
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import Problem, Side
from cfdiag.factor.prediction import root_mean_square_error
from cfdiag.factor.ratings import Lists, Ratings
from cfdiag.factor.schedule import Schedule
from cfdiag.factor.settings import Settings
from cfdiag.factor.spectral_start import has_holes
from cfdiag.factor.start import Warm, cold_start, revived, warm_start
from cfdiag.factor.tiles import TileDescent
from cfdiag.threads import serial_blas, thread_count

_TABLE_DENSITY = 0.25  # from here on, products over all cells beat visits to the rated ones
_SMALL_TABLE = 1 << 16  # cells: cheap as a table, and too few updates an epoch for tiles
_MOST_CELLS = 1 << 31
_DIVERGED = 4.0  # times the error of predicting the mean, or the first epoch's if that is larger
_RETRIES = 6
# The share of the noise edge that cleans a spectral start. Tiles begin lower, since it takes them
# many epochs to fit the noise, and a large λ slows their first ones.
_EDGE_SHARE, _FIRST_EDGE_SHARE, _TILE_EPOCHS_TO_SETTLE = 0.72, 0.53, 100
_TURN_SPACING = 1.5  # the axes soon settle, so each turn waits for so many times the epochs


class Epoch(NamedTuple):
    """What `progress` is told. The losses are root-mean-square errors, in the ratings' units."""

    number: int
    total: int
    loss: float
    validation_loss: float | None


Progress = Callable[[Epoch], object]


@serial_blas()
def train(
    data: Labelled,
    settings: Settings,
    old: Fitted | None = None,
    validation: Any = None,
    progress: Progress | None = None,
) -> Fitted:
    """Fit the ratings. `old` is the fit that a warm start goes on from.

    A run that diverges starts again with smaller steps.
    """
    threads, held_out = thread_count(settings.n_jobs), None
    if validation is not None:
        held_out = placing.held_out(Ids(data.users), Ids(data.items), validation)
    warm = warm_start(old, data, settings, threads) if old and settings.warm_start else None
    rng = np.random.default_rng(settings.random_state)
    all_ratings = _laid_out(data.ratings, settings.solver)
    ratings = all_ratings
    if held_out is None and settings.validation_fraction:
        kept, held_out = _split(ratings.as_lists(), settings.validation_fraction, rng)
        ratings = _laid_out(kept, settings.solver)
    problem = Problem.of(ratings, settings.biases, threads)
    if settings.regularization == "auto":
        problem = problem.with_evened_penalties()
    for retry in range(_RETRIES):
        run = _Run(problem, settings, rng, threads)
        run.start(warm)
        reached = run.descend(0.25**retry, held_out, progress)
        if reached is not None:
            fitted = Fitted(
                Ids(data.users),
                Ids(data.items),
                all_ratings,
                reached.users,
                reached.items,
                problem.objective,
                reached.regularization,
                reached.item_shares,
                np.array(run.losses),
                np.array(run.validation_losses),
            )
            gibbs = settings.solver == "gibbs"
            return sampled(fitted, settings.sweeps, rng, threads) if gibbs else fitted
    raise InputError(
        "training diverged, even with small steps; look for extreme ratings or weights, "
        "or raise regularization"
    )


def _laid_out(ratings: Ratings, solver: str) -> Ratings:
    if not ratings.count:
        raise InputError("there are no ratings to fit: the input is empty, or all of it is NaN")
    cells = ratings.shape[0] * ratings.shape[1]
    suits = cells <= _SMALL_TABLE or ratings.count >= _TABLE_DENSITY * cells
    if solver == "batches" and not suits and cells > _MOST_CELLS:
        raise InputError(
            f"solver is 'batches', which would spread {ratings.count:,} ratings over {cells:,} "
            "cells; use 'auto' or 'tiles'"
        )
    table = solver == "batches" or (solver != "tiles" and suits)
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


class _Reached(NamedTuple):
    """A point of the descent, in the ratings' units."""

    users: Side
    items: Side
    regularization: float
    item_shares: np.ndarray


class _Run:
    """One descent, and its record. Losses are in the ratings' units."""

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
        self.next_turn = 0.0
        self.losses: list[float] = []
        self.validation_losses: list[float] = []

    def start(self, warm: Warm | None) -> None:
        settings = self.settings
        batches = isinstance(self.descent, BatchDescent)
        spectral = settings.init == "spectral" or (settings.init == "auto" and batches)
        # Scattered gaps, taken as zeros, put noise in a spectral start. A small fixed λ would
        # leave it there, so the first epochs use a larger one.
        noisy = warm is None and spectral and not has_holes(self.problem)
        self.cleaning_epochs = settings.epochs // 2 if noisy else 0
        self.regularization = (
            penalty.automatic(self.noise_edge) if self.is_automatic else self._fixed(1.0)
        )
        self.is_warm = warm is not None
        if warm is None:
            sides = cold_start(
                self.problem, settings.rank, self.regularization, spectral, self.rng, self.threads
            )
            self.descent.load(*sides, settled=False)
            return
        sides = warm.sides(self.problem.objective)
        self.descent.load(*(revived(*sides, self.rng) if settings.epochs else sides), settled=True)
        if self.is_automatic:
            self._share_out(warm.regularization)

    def descend(
        self, step: float, held_out: Lists | None, progress: Progress | None
    ) -> _Reached | None:
        """Where the descent ends, or None if it diverged."""
        schedule, objective = self.schedule, self.problem.objective
        probe = self._probe(held_out)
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
                now = self._reached()
                validation_loss = root_mean_square_error(*now[:2], objective.mean, held_out)
                if validation_loss < min(self.validation_losses, default=np.inf):
                    best = now
                self.validation_losses.append(validation_loss)
            if progress:
                total = self.settings.epochs
                progress(Epoch(schedule.epoch, total, self.losses[-1], validation_loss))
            is_over = schedule.epoch == schedule.last or self._should_stop()
            if is_over and not is_withholding:
                break
            self._steer(error, probe)
            if is_withholding and (is_over or not schedule.is_probing):
                self.descent.restore()
                probe, is_withholding = None, False
        if best is None:
            self.descent.finish()
            best = self._reached()
        return best if all(np.isfinite(part).all() for part in (*best.users, *best.items)) else None

    def _probe(self, held_out: Lists | None) -> penalty.Probe | None:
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

    def _steer(self, training_error: float, probe: penalty.Probe | None) -> None:
        """Set the next epoch's penalty. An automatic λ stays once the probe is given back."""
        if not self.is_automatic:
            self.regularization = self._fixed(training_error)
        elif probe is None:
            self._share_out(self.regularization)
        else:
            error = probe.error(*self.descent.sides())
            age = np.inf if self.is_warm else self.schedule.epoch
            self._share_out(penalty.automatic(self.noise_edge, error, age))
            if not self.validation_losses:
                self.schedule.note_probe_error(error)

    def _share_out(self, regularization: float) -> None:
        """Take this λ, and give each factor its share."""
        if self.schedule.epoch >= self.next_turn:
            counts = self.problem.penalized
            self.strengths, turns = penalty.principal_axes(self.descent.sides(), counts)
            self.descent.turn(turns)
            self.next_turn = _TURN_SPACING * self.schedule.epoch
        self.regularization = regularization
        self.shares = penalty.factor_shares(self.strengths, regularization)

    def _fixed(self, error: float) -> float:
        """The λ that was asked for, or more while a spectral start is being cleaned."""
        epoch, share = self.schedule.epoch, _EDGE_SHARE
        if isinstance(self.descent, TileDescent):
            share = float(np.interp(epoch, (0, _TILE_EPOCHS_TO_SETTLE), (_FIRST_EDGE_SHARE, share)))
        gaps = min(1, 2 * self.problem.missing_share**0.5) * (epoch < self.cleaning_epochs)
        return max(float(self.settings.regularization), share * self.noise_edge * error * gaps)

    def _reached(self) -> _Reached:
        """With the shares moved on to the items, so that a user is a plain ridge regression."""
        (users, items), scale = self.descent.sides(), self.problem.objective.scale
        stretch = np.sqrt(self.shares)
        sides = users.scaled(scale, stretch), items.scaled(scale, 1 / stretch)
        return _Reached(*sides, self.regularization, self.shares**2)

    def _should_stop(self) -> bool:
        validation = self.validation_losses
        if validation and len(validation) - 1 - np.argmin(validation) >= self.settings.patience:
            return True
        is_cleaning = self.settings.regularization not in ("auto", self.regularization)
        return not is_cleaning and self.schedule.has_settled(self.losses)
