"""Updates the users and items that a batch of new ratings touches, in the ratings' units.

A row is solved exactly once a twelfth of its ratings are new, so the mean cost of a new rating does
not grow with the row. Between solves, each rating moves its row by one Newton step. A row's columns
are its factors and then its bias.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.growing_lists import LENGTH, OLD_VALUE, OLD_WEIGHT, START, Batch, RowPool
from cfdiag.factor.objective import Objective
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.simd import aligned_empty, inverse_root, lane_sum, load, splat, store
from cfdiag.jit import kernel

UNSOLVED, ADDED = range(2)
_LANES = 8
_SOLVED_EVERY = 12
_TOLERANCE = 1e-6  # a solve stops when it can gain less than this share of the squared error
_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


class Rows(NamedTuple):
    """One side's arrays, with spare capacity for more rows."""

    factors: np.ndarray
    biases: np.ndarray
    changes: np.ndarray  # UNSOLVED: ratings since the row's last solve; ADDED: since the last fit


class Prior(NamedTuple):
    """The ridge penalty on one side. With n ratings, a column's is `fixed + per_rating * n`."""

    fixed: np.ndarray
    per_rating: np.ndarray
    typical_count: float  # unless this is 0, n is the geometric mean of this and the row's weight
    min_count: float  # the lower limit of n
    moments: np.ndarray  # the mean square of each column's input, for preconditioning
    evidence: np.ndarray  # what each sampled partner adds to a row's prior mean (gibbs only)

    @staticmethod
    def padded(
        fixed: np.ndarray,
        per_rating: np.ndarray,
        typical_count: float,
        min_count: float,
        moments: np.ndarray,
        evidence: np.ndarray,
    ) -> "Prior":
        columns = np.zeros((3, len(fixed) + -len(fixed) % _LANES))
        columns[0] = 1  # a penalty keeps the padding columns at zero
        columns[:, : len(fixed)] = fixed, per_rating, moments
        return Prior(columns[0], columns[1], typical_count, min_count, columns[2], evidence)


class Units(NamedTuple):
    """The constants that the kernels need from the objective and the range of the ratings."""

    mean: float
    mean_weight: float
    bias_input: float  # 1, or 0 in a model without biases
    lowest: float  # ratings are clipped to these limits
    highest: float

    @staticmethod
    def of(objective: Objective, rating_range: RatingRange) -> "Units":
        return Units(objective.mean, objective.mean_weight, float(objective.biases), *rating_range)


@kernel(inline="always")
def _penalty_count(prior: Prior, weight: float) -> float:
    return max(
        np.sqrt(weight * prior.typical_count) if prior.typical_count else weight, prior.min_count
    )


@kernel(inline="always")
def _dot(left: np.ndarray, start: int, right: np.ndarray, width: int) -> float:
    products = splat(0.0)
    for lane in range(0, width, _LANES):
        products = products + load(left, start + lane) * load(right, lane)
    return lane_sum(products)


@kernel(inline="always")
def _add_scaled(out: np.ndarray, times: float, source: np.ndarray, start: int, width: int) -> None:
    for lane in range(0, width, _LANES):
        store(out, lane, load(out, lane) + splat(times) * load(source, start + lane))


@kernel(fastmath=_FLAGS)
def solve_pooled_rows(
    rows: np.ndarray, pool: RowPool, side: Rows, other: Rows, prior: Prior, units: Units
) -> None:
    """Set each row to its ridge solution, by preconditioned conjugate gradients from its value."""
    extents, partners, values, all_weights, _ = pool
    rank, width, longest = side.factors.shape[1], len(prior.fixed), 0
    for row in rows:
        longest = max(longest, extents[row, LENGTH])
    design, weights = aligned_empty(longest * width, np.float64), np.empty(longest)
    work = aligned_empty(7 * width, np.float64)[: 7 * width].reshape(7, width)
    solution, prior_sum, penalty, scaling = work[0], work[1], work[2], work[3]
    gradient, direction, curved = work[4], work[5], work[6]
    for row in rows:
        start, count = extents[row, START], extents[row, LENGTH]
        for lane in range(0, work.size, _LANES):
            store(work, lane, splat(0.0))
        for column in range(rank):
            solution[column] = side.factors[row, column]
        solution[rank] = side.biases[row]
        for at in range(count):
            partner, first = np.uint32(partners[start + at]), np.uint64(at * width)
            store(design, (at + 1) * width - _LANES, splat(0.0))
            for column in range(np.uint64(rank)):
                design[first + column] = other.factors[partner, column]
            design[at * width + rank] = units.bias_input

        squares, total_weight, rated = 0.0, 0.0, 0
        for at in range(count):
            partner, weight = partners[start + at], all_weights[start + at] / units.mean_weight
            value = min(max(values[start + at], units.lowest), units.highest) - units.mean
            error = value - other.biases[partner] - _dot(design, at * width, solution, width)
            _add_scaled(gradient, weight * error, design, at * width, width)
            weights[at] = weight
            squares += weight * error * error
            total_weight += weight
            rated += weight > 0
            if weight > 0 and partner < len(prior.evidence):
                for column in range(rank + 1):
                    prior_sum[column] += prior.evidence[partner, column]

        n, share = splat(_penalty_count(prior, total_weight)), splat(max(rated, 1) ** -0.5)
        for lane in range(0, width, _LANES):
            ridge = load(prior.fixed, lane) + load(prior.per_rating, lane) * n
            root = inverse_root(ridge + splat(total_weight) * load(prior.moments, lane))
            deviation = load(solution, lane) - share * load(prior_sum, lane)
            store(penalty, lane, ridge)
            store(scaling, lane, root * root)
            store(gradient, lane, load(gradient, lane) - ridge * deviation)
            store(direction, lane, root * root * load(gradient, lane))
        gain = _dot(gradient, 0, direction, width)
        min_gain = _TOLERANCE * max(squares, gain)
        for _ in range(2 * width):
            if not gain > min_gain:
                break
            for lane in range(0, width, _LANES):
                store(curved, lane, load(penalty, lane) * load(direction, lane))
            for at in range(count):
                product = weights[at] * _dot(design, at * width, direction, width)
                _add_scaled(curved, product, design, at * width, width)
            step = gain / _dot(curved, 0, direction, width)
            _add_scaled(solution, step, direction, 0, width)
            _add_scaled(gradient, -step, curved, 0, width)
            for lane in range(0, width, _LANES):
                store(curved, lane, load(scaling, lane) * load(gradient, lane))
            last_gain, gain = gain, _dot(gradient, 0, curved, width)
            for lane in range(0, width, _LANES):
                kept = splat(gain / last_gain) * load(direction, lane)
                store(direction, lane, load(curved, lane) + kept)

        for column in range(rank):
            side.factors[row, column] = solution[column] if rated else 0
        side.biases[row] = solution[rank] if rated else 0


@kernel(inline="always")
def _error(value: float, row: int, partner: int, side: Rows, other: Rows, units: Units) -> float:
    predicted = units.mean + side.biases[row] + other.biases[partner]
    for column in range(side.factors.shape[1]):
        predicted += side.factors[row, column] * np.float64(other.factors[partner, column])
    return min(max(value, units.lowest), units.highest) - predicted


@kernel(fastmath=_FLAGS)
def _step_rows(
    rows: np.ndarray,
    partners: np.ndarray,
    batch: Batch,
    replaced: np.ndarray,
    pool: RowPool,
    side: Rows,
    other: Rows,
    prior: Prior,
    units: Units,
) -> None:
    """Take a Newton step on each unsolved row, approximating its Hessian by a typical diagonal.

    `replaced` holds the error and the weight of the old rating that each new one replaces.
    """
    rank = side.factors.shape[1]
    scaling = np.empty(rank + 1)
    for at in range(len(rows)):
        row, partner = np.uint32(rows[at]), np.uint32(partners[at])
        if not side.changes[row, UNSOLVED]:
            continue
        weight, old_weight = batch.weights[at], replaced[at, OLD_WEIGHT]
        count = float(pool.extents[row, LENGTH])
        n = _penalty_count(prior, count)
        for column in range(rank + 1):
            penalty = prior.fixed[column] + prior.per_rating[column] * n
            scaling[column] = 1 / (penalty + count * prior.moments[column])
        leverage = scaling[rank] * units.bias_input
        for column in range(rank):
            leverage += scaling[column] * np.float64(other.factors[partner, column]) ** 2
        error = _error(batch.values[at], row, partner, side, other, units)
        gradient = weight * error - old_weight * replaced[at, OLD_VALUE]
        step = gradient / (units.mean_weight + max(weight, old_weight) * leverage)
        # One more rating also raises the row's penalty.
        added_count = _penalty_count(prior, count + (weight > 0) - (old_weight > 0)) - n
        for column in range(rank):
            shrink = added_count * prior.per_rating[column] * side.factors[row, column]
            move = step * other.factors[partner, column] - shrink
            side.factors[row, column] += scaling[column] * move
        side.biases[row] += scaling[rank] * step * units.bias_input


@kernel()
def _due_rows(rows: np.ndarray, extents: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Count the new ratings of each row, and return the rows that are due for an exact solve."""
    for row in rows:
        changes[row, UNSOLVED] += 1
        changes[row, ADDED] += 1
    due, count = np.empty_like(rows), 0
    for row in rows:
        if changes[row, UNSOLVED] * _SOLVED_EVERY >= extents[row, LENGTH]:
            changes[row, UNSOLVED], due[count] = 0, row
            count += 1
    return due[:count]


@kernel()
def _mostly_new_rows(rows: np.ndarray, extents: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Select the rows that got most of their ratings after the last fit."""
    return np.array(
        [row for row in rows if 2 * changes[row, ADDED] > extents[row, LENGTH]], np.int32
    )


@kernel()
def absorb(
    batch: Batch,
    replaced: np.ndarray,
    by_user: RowPool,
    by_item: RowPool,
    users: Rows,
    items: Rows,
    user_prior: Prior,
    item_prior: Prior,
    units: Units,
) -> None:
    """Update the rows of a batch that is already stored in the pools."""
    # Turn each replaced rating into its error before any row moves, so that its effect can be
    # undone.
    for at in range(len(replaced)):
        if replaced[at, OLD_WEIGHT]:
            user, item, value = batch.users[at], batch.items[at], replaced[at, OLD_VALUE]
            replaced[at, OLD_VALUE] = _error(value, user, item, users, items, units)
    due_users = _due_rows(batch.users, by_user.extents, users.changes)
    due_items = _due_rows(batch.items, by_item.extents, items.changes)
    # New users go first, so that items can learn from them. All due users are solved last, so that
    # they equal a fold-in against the updated items.
    new_users = _mostly_new_rows(due_users, by_user.extents, users.changes)
    solve_pooled_rows(new_users, by_user, users, items, user_prior, units)
    solve_pooled_rows(due_items, by_item, items, users, item_prior, units)
    _step_rows(batch.items, batch.users, batch, replaced, by_item, items, users, item_prior, units)
    _step_rows(batch.users, batch.items, batch, replaced, by_user, users, items, user_prior, units)
    solve_pooled_rows(due_users, by_user, users, items, user_prior, units)
