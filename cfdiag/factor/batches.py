"""Fits a dense table of ratings by mini-batch SGD, computed as matrix products.

A batch of users takes a step, and then the items take a step on that batch's ratings. Each gradient
is preconditioned by the inverse second moment of the other side's factors, so that weak factors
learn as fast as strong ones. An exact line search gives each row's step size.
"""

from functools import partial

import numpy as np

from cfdiag.factor.objective import BIAS_PRIOR, Problem, Side
from cfdiag.factor.penalty import Probe, Transforms
from cfdiag.jit import kernel
from cfdiag.threads import map_all, spans

_FLAGS = {"reassoc", "contract", "nsz"}
_CHUNK_CELLS = 1 << 17  # one task of a thread, sized to fit the cache
_CHUNKS_PER_BATCH = 8
_EARLY_BOOST = 4  # in the first epochs, items take steps up to this many times as long


class BatchDescent:
    """Runs the epochs. Each side is one array, with any bias in the column after the factors."""

    def __init__(self, problem: Problem, rng: np.random.Generator, threads: int) -> None:
        self.table, self.objective = problem.ratings.as_table(), problem.objective
        self.rng, self.threads = rng, threads
        self.weights = self.table.kernel_weights
        self.item_weights = problem.counts.items.astype(np.float32)
        self.user_penalties, self.item_penalties = (
            n.astype(np.float32) for n in problem.penalty_counts
        )
        self.chunk_rows = int(np.clip(_CHUNK_CELLS // self.table.shape[1], 256, 2048))
        self.batches = -(-self.table.shape[0] // (self.chunk_rows * _CHUNKS_PER_BATCH))
        self.epochs = 0
        self.regularizations: set[float] = set()
        self.restore()

    def set_aside(self, count: int) -> Probe:
        """Leave about `count` ratings out of the epochs, and return them as the probe set."""
        mean, scale, mean_weight = self._units()
        values = self.table.values.copy()
        draws = min(round(count * values.size / self.table.count), values.size)
        cells = np.unique(self.rng.integers(values.size, size=draws))
        users, items = np.divmod(cells[~np.isnan(values.flat[cells])], values.shape[1])
        weights = self.weights[users % len(self.weights), items] / mean_weight
        probe = Probe(users, items, (values[users, items] - mean) / scale, weights)
        values[users, items] = np.nan
        self.values = values
        return probe

    def restore(self) -> None:
        """Visit every rating from now on."""
        self.values = self.table.values

    def load(self, users: Side, items: Side, is_warm: bool) -> None:
        """Start from these sides. A warm start begins with smaller steps."""
        self.rank = users.factors.shape[1]
        self.boost = 1 if is_warm else _EARLY_BOOST
        self.start = [
            np.column_stack(s) if self.objective.biases else s.factors for s in (users, items)
        ]
        self.users, self.items = (side.copy() for side in self.start)

    def transform(self, transforms: Transforms) -> None:
        for side, transform in zip((self.users, self.items), transforms, strict=True):
            side[:, : self.rank] = side[:, : self.rank] @ transform
        self.start = []  # the start is in the old basis, so `finish` cannot compare with it

    def sides(self) -> tuple[Side, Side]:
        return (
            Side(self.users[:, : self.rank], self._biases(self.users)),
            Side(self.items[:, : self.rank], self._biases(self.items)),
        )

    def run_epoch(
        self, step: float, regularization: float, shares: np.ndarray, done: float
    ) -> float:
        """Visit every rating once, and return the weighted sum of the squared errors."""
        self.regularization, self.shares = regularization, shares
        self.regularizations.add(regularization)
        self.epochs += 1
        boost = max(1.0, self.boost / self.epochs) * (1 - done)
        batches = np.array_split(self.rng.permutation(len(self.users)), self.batches)
        return sum(self._run_batch(np.sort(batch), step, boost) for batch in batches)

    def finish(self) -> None:
        """Go back to the start if it was better, as it can be when it was already the minimum.

        The check is skipped for a single batch with a constant λ, which always lowers the
        objective.
        """
        if self.epochs and self.start and (self.batches > 1 or len(self.regularizations) > 1):
            reached, end = self._objective_value(), (self.users, self.items)
            self.users, self.items = self.start
            if reached <= self._objective_value():
                self.users, self.items = end

    def _objective_value(self) -> float:
        design = self._design(self.items)
        chunks = self._chunks(np.arange(len(self.users)))
        squares = sum(map_all(lambda rows: self._errors(rows, design)[2], chunks, self.threads))
        for side, weights in (self.users, self.user_penalties), (self.items, self.item_penalties):
            squares += np.vecdot(self._penalties(weights) * side, side).sum(dtype=np.float64)
        return float(squares)

    def _run_batch(self, batch: np.ndarray, step: float, boost: float) -> float:
        design = self._design(self.items)
        preconditioner = self._preconditioner(design.T @ design, len(design))
        move = partial(self._move_users, design, preconditioner, step)
        squares, designs, weights, gradients, grams, totals = zip(
            *map_all(move, self._chunks(batch), self.threads), strict=True
        )
        share = sum(totals) / np.maximum(self.item_weights, 1e-30)
        penalties = self._penalties(self.item_penalties) * share[:, None]
        gradient = sum(gradients) - penalties * self.items
        direction = gradient @ self._preconditioner(np.sum(grams, axis=0), len(batch))

        def curvature(chunk: int) -> np.ndarray:
            return _column_curvature(designs[chunk] @ direction.T, weights[chunk])

        curvatures = np.sum(map_all(curvature, range(len(designs)), self.threads), axis=0)
        steps = _best_steps(gradient, direction, penalties, curvatures)
        damping = 1 if self.batches == 1 else np.minimum(boost * share, 1)
        self.items += (step * steps * damping)[:, None] * direction
        return sum(squares)

    def _move_users(
        self, design: np.ndarray, preconditioner: np.ndarray, step: float, rows: np.ndarray
    ) -> tuple:
        """Step some users, and return the sums over their ratings that the items' step needs."""
        errors, weights, squares = self._errors(rows, design)
        users = self.users[rows]
        penalties = self._penalties(self.user_penalties[rows])
        gradient = errors @ design - penalties * users
        direction = gradient @ preconditioner
        change = direction @ design.T
        steps = step * _best_steps(gradient, direction, penalties, _row_curvature(change, weights))
        totals = _apply_change(errors, weights, change, steps)
        users += steps[:, None] * direction
        self.users[rows] = users
        inputs = self._design(users)
        return squares, inputs, weights, errors.T @ inputs, inputs.T @ inputs, totals

    def _errors(self, rows: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        errors = self.users[rows] @ design.T
        weights = np.empty_like(errors)
        units = np.array(self._units(), np.float32)
        biases = self._biases(self.items)
        squares = _weighted_errors(self.values, self.weights, rows, units, biases, errors, weights)
        return errors, weights, squares

    def _units(self) -> tuple[float, float, float]:
        return self.objective.mean, self.objective.scale, self.objective.mean_weight

    def _chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        count = -(-len(rows) // self.chunk_rows)
        return [rows[span] for span in spans(len(rows), -(-len(rows) // count))]

    def _biases(self, side: np.ndarray) -> np.ndarray:
        return side[:, -1].copy() if self.objective.biases else np.zeros(len(side), np.float32)

    def _design(self, side: np.ndarray) -> np.ndarray:
        """Return the design matrix for the other side: the factors, and a 1 for the bias."""
        if not self.objective.biases:
            return side
        design = side.copy()
        design[:, -1] = 1
        return design

    def _penalties(self, weights: np.ndarray) -> np.ndarray:
        penalties = np.empty((len(weights), self.users.shape[1]), np.float32)
        penalties[:, : self.rank] = self.regularization * weights[:, None] * self.shares
        penalties[:, self.rank :] = self.regularization * BIAS_PRIOR
        return penalties

    def _preconditioner(self, gram: np.ndarray, rows: int) -> np.ndarray:
        moment = gram.astype(np.float64) / rows
        ridge = self._penalties(np.array([rows], np.float32))[0] / rows
        moment += np.diag(ridge + 1e-6 * moment.diagonal().max() + 1e-12)
        return np.linalg.inv(moment).astype(np.float32)


@kernel(fastmath=_FLAGS)
def _weighted_errors(
    values: np.ndarray,
    all_weights: np.ndarray,
    rows: np.ndarray,
    units: np.ndarray,
    item_biases: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Replace the predictions in `errors` by weighted errors. Missing cells get a weight of 0."""
    zero, (mean, scale, mean_weight) = np.float32(0), units
    per_scale, per_weight = np.float32(1) / scale, np.float32(1) / mean_weight
    total = 0.0
    for row in range(len(rows)):
        user = rows[row]
        weight_row = user % all_weights.shape[0]
        squares = zero
        for item in range(values.shape[1]):
            value = values[user, item]
            error = (value - mean) * per_scale - item_biases[item] - errors[row, item]
            weight = all_weights[weight_row, item] * per_weight
            error = error if value == value else zero
            weight = weight if value == value else zero
            weights[row, item] = weight
            errors[row, item] = weight * error
            squares += weight * error * error
        total += np.float64(squares)
    return total


@kernel(fastmath=_FLAGS)
def _row_curvature(change: np.ndarray, weights: np.ndarray) -> np.ndarray:
    curvature = np.empty(len(change), np.float32)
    for row in range(change.shape[0]):
        total = np.float32(0)
        for item in range(change.shape[1]):
            total += weights[row, item] * change[row, item] * change[row, item]
        curvature[row] = total
    return curvature


@kernel(fastmath=_FLAGS)
def _column_curvature(change: np.ndarray, weights: np.ndarray) -> np.ndarray:
    curvature = np.zeros(change.shape[1], np.float32)
    for row in range(change.shape[0]):
        for item in range(change.shape[1]):
            curvature[item] += weights[row, item] * change[row, item] * change[row, item]
    return curvature


@kernel(fastmath=_FLAGS)
def _apply_change(
    errors: np.ndarray, weights: np.ndarray, change: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Correct `errors` for the users' steps, and return each item's total weight."""
    totals = np.zeros(errors.shape[1], np.float32)
    for row in range(errors.shape[0]):
        step = steps[row]
        for item in range(errors.shape[1]):
            errors[row, item] -= step * weights[row, item] * change[row, item]
            totals[item] += weights[row, item]
    return totals


def _best_steps(
    gradient: np.ndarray, direction: np.ndarray, penalties: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """Find the step along each row's direction that minimizes the objective."""
    curvature = curvature + np.vecdot(penalties * direction, direction)
    return np.vecdot(gradient, direction) / (curvature + np.float32(1e-30))
