"""From ratings to a fitted model: the choice of solver, the start, the epochs and when to stop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.batches import BatchDescent
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import Side, automatic_regularization
from cfdiag.factor.pool import Map
from cfdiag.factor.problem import Problem
from cfdiag.factor.ratings import Lists, Ratings
from cfdiag.factor.scoring import root_mean_square_error
from cfdiag.factor.settings import Settings
from cfdiag.factor.start import cold_start, revived
from cfdiag.factor.tiles import TileDescent

_TABLE_DENSITY = 0.25  # from here on, products over all cells beat visits to the rated ones
_DIVERGED = 4.0  # times the error of predicting the mean
_RETRIES = 6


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
    map_: Map,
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
    run = _Run(Problem.of(ratings, settings.biases), settings, rng, map_, held_out, progress)
    for retry in range(_RETRIES):
        with np.errstate(all="ignore"):
            sides = run.descend(warm, step=0.25**retry)
        if sides is not None:
            return Fitted(
                data._replace(ratings=all_ratings),
                *sides,
                run.problem.objective,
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
    full = ratings.count >= _TABLE_DENSITY * ratings.shape[0] * ratings.shape[1]
    table = solver == "batches" or (solver == "auto" and full)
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
    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        rng: np.random.Generator,
        map_: Map,
        held_out: Lists | None,
        progress: Progress | None,
    ) -> None:
        self.problem, self.settings, self.rng, self.map = problem, settings, rng, map_
        self.held_out, self.progress = held_out, progress

    def descend(self, warm: Warm | None, step: float) -> tuple[Side, Side] | None:
        """The fitted sides in the ratings' units, or None if the descent diverged."""
        settings, problem = self.settings, self.problem
        self.losses: list[float] = []
        self.validation_losses: list[float] = []
        kind = TileDescent if isinstance(problem.ratings, Lists) else BatchDescent
        descent = kind(problem, self.rng, self.map)
        self._start(descent, warm)
        best = None
        for number in range(1, settings.epochs + 1):
            error = (descent.run_epoch(step, self.regularization) / problem.ratings.count) ** 0.5
            if not error < _DIVERGED * (
                self.losses[0] / problem.objective.scale + 1 if self.losses else np.inf
            ):
                return None
            self.losses.append(error * problem.objective.scale)
            validation_loss = None
            if self.held_out is not None:
                sides = self._in_units(descent)
                validation_loss = root_mean_square_error(
                    *sides, problem.objective.mean, self.held_out
                )
                if validation_loss < min(self.validation_losses, default=np.inf):
                    best = sides, self.regularization
                self.validation_losses.append(validation_loss)
            if self.progress:
                self.progress(Epoch(number, settings.epochs, self.losses[-1], validation_loss))
            if number == settings.epochs or self._should_stop():
                break
            self.regularization = self._regularization(error)
        if best:
            sides, self.regularization = best
        else:
            descent.finish()
            sides = self._in_units(descent)
        return sides if _plausible(*sides) else None

    def _start(self, descent: TileDescent | BatchDescent, warm: Warm | None) -> None:
        settings, objective = self.settings, self.problem.objective
        self.regularization = self._regularization(1.0)
        if warm is None:
            tables = isinstance(descent, BatchDescent)
            spectral = settings.init == "spectral" or (settings.init == "auto" and tables)
            sides = cold_start(self.problem, settings.rank, self.regularization, spectral, self.rng)
            descent.load(*sides, settled=False)
            return
        if settings.regularization == "auto":
            self.regularization = warm.regularization
        items = warm.items._replace(biases=warm.items.biases + (warm.mean - objective.mean))
        sides = warm.users.scaled(1 / objective.scale), items.scaled(1 / objective.scale)
        descent.load(*(revived(*sides, self.rng) if settings.epochs else sides), settled=True)

    def _regularization(self, error: float) -> float:
        if self.settings.regularization != "auto":
            return float(self.settings.regularization)
        return automatic_regularization(self.problem.tally, self.problem.ratings.count, error)

    def _in_units(self, descent: TileDescent | BatchDescent) -> tuple[Side, Side]:
        users, items = (side.scaled(self.problem.objective.scale) for side in descent.sides())
        return users, items

    def _should_stop(self) -> bool:
        losses, validation = self.losses, self.validation_losses
        if validation and len(validation) - 1 - np.argmin(validation) >= self.settings.patience:
            return True
        return len(losses) > 2 and np.ptp(losses[-3:]) < self.settings.tolerance * losses[-1]


def _plausible(users: Side, items: Side) -> bool:
    return all(np.isfinite(array).all() for array in (*users, *items))
