"""Mini-batch SGD for a table, as matrix products.

A batch of users takes a step, and then the items take one on that batch's ratings. Each gradient
is scaled by the inverse second moment of the other side's factors, so that weak factors learn as
fast as strong ones, and each row moves by the step that is best for it along that direction.
"""

from functools import partial

import numpy as np

from cfdiag.factor.objective import BIAS_PRIOR, Problem, Side
from cfdiag.factor.penalty import Probe, Turns
from cfdiag.jit import kernel
from cfdiag.threads import map_all, spans

_FLAGS = {"reassoc", "contract", "nsz"}
_CHUNK_CELLS = 1 << 17  # a thread's share of a batch, sized for the cache
_CHUNKS_A_BATCH = 8
_EARLY_BOOST = 4  # items move further than a batch's share of their ratings in the first epochs


class BatchDescent:
    """Holds each side as one array, with the bias (if any) in the column after the factors."""

    def __init__(self, problem: Problem, rng: np.random.Generator, threads: int) -> None:
        self.table, self.objective = problem.ratings.as_table(), problem.objective
        self.rng, self.threads = rng, threads
        self.weights = self.table.kernel_weights
        self.item_weights = problem.counts[1].astype(np.float32)
        self.user_penalties, self.item_penalties = (n.astype(np.float32) for n in problem.penalized)
        self.chunk_rows = int(np.clip(_CHUNK_CELLS // self.table.shape[1], 256, 2048))
        self.batches = -(-self.table.shape[0] // (self.chunk_rows * _CHUNKS_A_BATCH))
        self.epochs = 0
        self.regularizations: set[float] = set()
        self.restore()

    def set_aside(self, count: int) -> Probe:
        """Leave about `count` ratings out of the epochs."""
        mean, scale, mean_weight = self.objective[:3]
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

    def load(self, users: Side, items: Side, settled: bool) -> None:
        """Start from these sides. A `settled` start is disturbed less: its steps begin smaller."""
        self.rank = users.factors.shape[1]
        self.boost = 1 if settled else _EARLY_BOOST
        self.start = [
            np.column_stack(s) if self.objective.biases else s.factors for s in (users, items)
        ]
        self.users, self.items = (side.copy() for side in self.start)

    def turn(self, turns: Turns) -> None:
        for side, turn in zip((self.users, self.items), turns, strict=True):
            side[:, : self.rank] = side[:, : self.rank] @ turn
        self.start = []  # it lies along other axes now

    def sides(self) -> tuple[Side, Side]:
        return (
            Side(self.users[:, : self.rank], self._biases(self.users)),
            Side(self.items[:, : self.rank], self._biases(self.items)),
        )

    def run_epoch(
        self, step: float, regularization: float, shares: np.ndarray, done: float
    ) -> float:
        """Visit every rating once. Returns the weighted sum of the squared errors met."""
        self.regularization, self.shares = regularization, shares
        self.regularizations.add(regularization)
        self.epochs += 1
        boost = max(1.0, self.boost / self.epochs) * (1 - done)
        batches = np.array_split(self.rng.permutation(len(self.users)), self.batches)
        return sum(self._run_batch(np.sort(batch), step, boost) for batch in batches)

    def finish(self) -> None:
        """Go back to the start if it was better, as it can be when it was the minimum already.

        One batch always descends, unless λ changes on the way.
        """
        if self.epochs and self.start and (self.batches > 1 or len(self.regularizations) > 1):
            reached, end = self._value(), (self.users, self.items)
            self.users, self.items = self.start
            if reached <= self._value():
                self.users, self.items = end

    def _value(self) -> float:
        design = self._design(self.items)
        chunks = self._chunks(np.arange(len(self.users)))
        squares = sum(map_all(lambda rows: self._errors(rows, design)[2], chunks, self.threads))
        for side, weights in (self.users, self.user_penalties), (self.items, self.item_penalties):
            squares += np.vecdot(self._penalties(weights) * side, side).sum(dtype=np.float64)
        return float(squares)

    def _run_batch(self, batch: np.ndarray, step: float, boost: float) -> float:
        design = self._design(self.items)
        scaling = self._scaling(design.T @ design, len(design))
        move = partial(self._move_users, design, scaling, step)
        squares, designs, weights, gradients, grams, totals = zip(
            *map_all(move, self._chunks(batch), self.threads), strict=True
        )
        share = sum(totals) / np.maximum(self.item_weights, 1e-30)
        penalties = self._penalties(self.item_penalties) * share[:, None]
        gradient = sum(gradients) - penalties * self.items
        direction = gradient @ self._scaling(np.sum(grams, axis=0), len(batch))

        def curvature(chunk: int) -> np.ndarray:
            return _column_curvature(designs[chunk] @ direction.T, weights[chunk])

        curvatures = np.sum(map_all(curvature, range(len(designs)), self.threads), axis=0)
        steps = _best_steps(gradient, direction, penalties, curvatures)
        reach = 1 if self.batches == 1 else np.minimum(boost * share, 1)
        self.items += (step * steps * reach)[:, None] * direction
        return sum(squares)

    def _move_users(
        self, design: np.ndarray, scaling: np.ndarray, step: float, rows: np.ndarray
    ) -> tuple:
        """Step some users, and return what the items' step needs from their ratings."""
        errors, weights, squares = self._errors(rows, design)
        users = self.users[rows]
        penalties = self._penalties(self.user_penalties[rows])
        gradient = errors @ design - penalties * users
        direction = gradient @ scaling
        change = direction @ design.T
        steps = step * _best_steps(gradient, direction, penalties, _row_curvature(change, weights))
        totals = _apply_change(errors, weights, change, steps)
        users += steps[:, None] * direction
        self.users[rows] = users
        own = self._design(users)
        return squares, own, weights, errors.T @ own, own.T @ own, totals

    def _errors(self, rows: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        errors = self.users[rows] @ design.T
        weights = np.empty_like(errors)
        units = np.array(
            [self.objective.mean, self.objective.scale, self.objective.mean_weight], np.float32
        )
        biases = self._biases(self.items)
        squares = _subtract(self.values, self.weights, rows, *units, biases, errors, weights)
        return errors, weights, squares

    def _chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        count = -(-len(rows) // self.chunk_rows)
        return [rows[span] for span in spans(len(rows), -(-len(rows) // count))]

    def _biases(self, side: np.ndarray) -> np.ndarray:
        return side[:, -1].copy() if self.objective.biases else np.zeros(len(side), np.float32)

    def _design(self, side: np.ndarray) -> np.ndarray:
        """What the other side's factors and bias multiply."""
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

    def _scaling(self, gram: np.ndarray, rows: int) -> np.ndarray:
        moment = gram.astype(np.float64) / rows
        ridge = self._penalties(np.array([rows], np.float32))[0] / rows
        moment += np.diag(ridge + 1e-6 * moment.diagonal().max() + 1e-12)
        return np.linalg.inv(moment).astype(np.float32)


@kernel(fastmath=_FLAGS)
def _subtract(
    values: np.ndarray,
    all_weights: np.ndarray,
    rows: np.ndarray,
    mean: float,
    scale: float,
    mean_weight: float,
    item_biases: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Turn the predictions in `errors` to weighted errors, and fill `weights` (0: missing)."""
    zero, one = np.float32(0), np.float32(1)
    per_scale, per_weight = one / scale, one / mean_weight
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
def _sum_row_curvature(change: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for row in range(change.shape[0]):
        total = np.float32(0)
        for item in range(change.shape[1]):
            total += weights[row, item] * change[row, item] * change[row, item]
        out[row] = total


@kernel(fastmath=_FLAGS)
def _sum_column_curvature(change: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for row in range(change.shape[0]):
        for item in range(change.shape[1]):
            out[item] += weights[row, item] * change[row, item] * change[row, item]


@kernel(fastmath=_FLAGS)
def _subtract_change(
    errors: np.ndarray,
    weights: np.ndarray,
    change: np.ndarray,
    steps: np.ndarray,
    totals: np.ndarray,
) -> None:
    for row in range(errors.shape[0]):
        step = steps[row]
        for item in range(errors.shape[1]):
            errors[row, item] -= step * weights[row, item] * change[row, item]
            totals[item] += weights[row, item]


def _row_curvature(change: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty(len(change), np.float32)
    _sum_row_curvature(change, weights, out)
    return out


def _column_curvature(change: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.zeros(change.shape[1], np.float32)
    _sum_column_curvature(change, weights, out)
    return out


def _apply_change(
    errors: np.ndarray, weights: np.ndarray, change: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    totals = np.zeros(errors.shape[1], np.float32)
    _subtract_change(errors, weights, change, steps, totals)
    return totals


def _best_steps(
    gradient: np.ndarray, direction: np.ndarray, penalties: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """For each row, the multiple of its direction at which its part of the objective is least."""
    curvature = curvature + np.vecdot(penalties * direction, direction)
    return np.vecdot(gradient, direction) / (curvature + np.float32(1e-30))
