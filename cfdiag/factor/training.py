"""From ratings to a fitted model: the choice of solver, the start, the epochs and when to stop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import Side
from cfdiag.factor.problem import Problem
from cfdiag.factor.ratings import Lists, Ratings
from cfdiag.factor.scoring import root_mean_square_error
from cfdiag.factor.settings import Settings
from cfdiag.factor.spectral_start import has_holes
from cfdiag.factor.start import cold_start, revived
from cfdiag.factor.tiles import TileDescent

_TABLE_DENSITY = 0.25  # from here on, products over all cells beat visits to the rated ones
_SMALL_TABLE = 1 << 16  # cells: cheap as a table, and too few updates an epoch for tiles
_MOST_CELLS = 1 << 31
_DIVERGED = 4.0  # times the error of predicting the mean, or the first epoch's if that is larger
_RETRIES = 6
_LEAST_REGULARIZATION = 1e-4
# The share of the noise edge that "auto" takes for λ. Tiles start lower, since it takes them many
# epochs to fit the noise, and a large λ slows their first ones.
_EDGE_SHARE, _FIRST_EDGE_SHARE, _TILE_EPOCHS_TO_SETTLE = 0.72, 0.53, 100


class Epoch(NamedTuple):
    """What `progress` is told. The losses are root-mean-square errors, in the ratings' units."""

    number: int
    total: int
    loss: float
    validation_loss: float | None


Progress = Callable[[Epoch], object]


class Warm(NamedTuple):
    """A start in the ratings' units, with the mean that its biases are relative to."""

    users: Side
    items: Side
    mean: float
    regularization: float


def train(
    data: Labelled,
    settings: Settings,
    threads: int,
    warm: Warm | None = None,
    held_out: Lists | None = None,
    progress: Progress | None = None,
) -> Fitted:
    """Fit the ratings. A run that diverges starts again with smaller steps."""
    rng = np.random.default_rng(settings.random_state)
    all_ratings = _laid_out(data.ratings, settings.solver)
    ratings = all_ratings
    if held_out is None and settings.validation_fraction:
        kept, held_out = _split(ratings.as_lists(), settings.validation_fraction, rng)
        ratings = _laid_out(kept, settings.solver)
    problem = Problem.of(ratings, settings.biases, threads)
    for retry in range(_RETRIES):
        run = _Run(problem, settings, rng, threads)
        run.start(warm)
        sides = run.descend(0.25**retry, held_out, progress)
        if sides is not None:
            return Fitted(
                data._replace(ratings=all_ratings),
                *sides,
                problem.objective,
                run.regularization,
                np.array(run.losses),
                np.array(run.validation_losses),
            )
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
    table = solver == "batches" or (solver == "auto" and suits)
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


class _Run:
    """One descent, and its record. Losses are in the ratings' units."""

    def __init__(
        self, problem: Problem, settings: Settings, rng: np.random.Generator, threads: int
    ) -> None:
        self.problem, self.settings, self.rng, self.threads = problem, settings, rng, threads
        kind = TileDescent if isinstance(problem.ratings, Lists) else BatchDescent
        self.descent = kind(problem, rng, threads)
        self.noise_edge = problem.noise_edge()
        self.losses: list[float] = []
        self.validation_losses: list[float] = []

    def start(self, warm: Warm | None) -> None:
        settings, objective = self.settings, self.problem.objective
        batches = isinstance(self.descent, BatchDescent)
        spectral = settings.init == "spectral" or (settings.init == "auto" and batches)
        # Scattered gaps, taken as zeros, put noise in a spectral start. A small fixed λ would
        # leave it there, so the first epochs use a larger one.
        noisy = warm is None and spectral and not has_holes(self.problem)
        self.cleaning_epochs = settings.epochs // 2 if noisy else 0
        self.regularization = self._regularization(1.0, 0)
        if warm is None:
            sides = cold_start(
                self.problem, settings.rank, self.regularization, spectral, self.rng, self.threads
            )
            self.descent.load(*sides, settled=False)
            return
        if settings.regularization == "auto":
            self.regularization = warm.regularization
        items = warm.items._replace(biases=warm.items.biases + (warm.mean - objective.mean))
        sides = warm.users.scaled(1 / objective.scale), items.scaled(1 / objective.scale)
        self.descent.load(*(revived(*sides, self.rng) if settings.epochs else sides), settled=True)

    def descend(
        self, step: float, held_out: Lists | None, progress: Progress | None
    ) -> tuple[Side, Side] | None:
        """The fitted sides in the ratings' units, or None if the descent diverged."""
        epochs, count, objective = (
            self.settings.epochs,
            self.problem.ratings.count,
            self.problem.objective,
        )
        best, limit = None, np.inf
        for epoch in range(epochs):
            with np.errstate(all="ignore"):
                squares = self.descent.run_epoch(step, self.regularization, epoch / epochs)
            error = (squares / count) ** 0.5
            if not error < limit:
                return None
            limit = min(limit, _DIVERGED * max(error, 1))
            self.losses.append(error * objective.scale)
            validation_loss = None
            if held_out is not None:
                sides = self._in_units()
                validation_loss = root_mean_square_error(*sides, objective.mean, held_out)
                if validation_loss < min(self.validation_losses, default=np.inf):
                    best = sides, self.regularization
                self.validation_losses.append(validation_loss)
            if progress:
                progress(Epoch(epoch + 1, epochs, self.losses[-1], validation_loss))
            if epoch + 1 == epochs or self._should_stop():
                break
            self.regularization = self._regularization(error, epoch + 1)
        if best:
            sides, self.regularization = best
        else:
            self.descent.finish()
            sides = self._in_units()
        return sides if all(np.isfinite(part).all() for side in sides for part in side) else None

    def _regularization(self, error: float, epoch: int) -> float:
        """λ for a fit with this error at unit scale.

        Components weaker than λ are dropped, so "auto" keeps it near the strength of those that
        noise would make. The error stands for the noise, as in the square-root lasso.
        """
        share = _EDGE_SHARE
        if isinstance(self.descent, TileDescent):
            share = float(np.interp(epoch, (0, _TILE_EPOCHS_TO_SETTLE), (_FIRST_EDGE_SHARE, share)))
        noise = share * self.noise_edge * error
        if self.settings.regularization == "auto":
            return max(noise, _LEAST_REGULARIZATION)
        gaps = min(1, 2 * self.problem.missing_share**0.5) * (epoch < self.cleaning_epochs)
        return max(float(self.settings.regularization), noise * gaps)

    def _in_units(self) -> tuple[Side, Side]:
        users, items = (side.scaled(self.problem.objective.scale) for side in self.descent.sides())
        return users, items

    def _should_stop(self) -> bool:
        losses, validation = self.losses, self.validation_losses
        if validation and len(validation) - 1 - np.argmin(validation) >= self.settings.patience:
            return True
        if self.settings.regularization not in ("auto", self.regularization):
            return False
        return len(losses) > 2 and np.ptp(losses[-3:]) < self.settings.tolerance * losses[-1]
