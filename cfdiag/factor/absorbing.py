"""The kernels that take a batch into the rows that it touches, in the ratings' units.

A row is solved afresh once a twelfth of its ratings are new, so a rating pays for a few of the
row's old ones however many there are. In between, a rating moves it by one Newton step. A row's
columns are its factors and then its bias.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.growing import LENGTH, START, Batch, Shelf
from cfdiag.factor.lanes import aligned_empty, inverse_root, load, splat, store, total
from cfdiag.factor.objective import Objective
from cfdiag.factor.rating_range import RatingRange
from cfdiag.jit import kernel

UNSOLVED, ADDED = range(2)
_LANES = 8
_SOLVED_EVERY = 12
_TOLERANCE = 1e-6  # of a row's squared error: what a further iteration may still gain
_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


class Rows(NamedTuple):
    """One side, with room for more rows."""

    factors: np.ndarray
    biases: np.ndarray
    changes: np.ndarray  # (rows, 2): ratings since a row's last solve, and since the last fit


class Prior(NamedTuple):
    """What holds a side's rows back. A column's penalty is `fixed + per_rating * n`."""

    fixed: np.ndarray
    per_rating: np.ndarray
    typical: float  # n is the geometric mean of a row's weight and this, unless it is 0
    least: float  # and it is at least this
    moments: np.ndarray  # the mean square of what each column multiplies
    evidence: np.ndarray  # what the first rows of the other side suggest of their partners

    @staticmethod
    def padded(
        fixed: np.ndarray,
        per_rating: np.ndarray,
        typical: float,
        least: float,
        moments: np.ndarray,
        evidence: np.ndarray,
    ) -> "Prior":
        columns = np.zeros((3, len(fixed) + -len(fixed) % _LANES))
        columns[0] = 1  # so that the padding, which multiplies nothing, stays at zero
        columns[:, : len(fixed)] = fixed, per_rating, moments
        return Prior(columns[0], columns[1], typical, least, columns[2], evidence)


class Units(NamedTuple):
    mean: float
    mean_weight: float
    bias_input: float  # what a bias multiplies: 1, or 0 in a model without them
    lowest: float  # a rating outside these counts as the nearer one
    highest: float

    @staticmethod
    def of(objective: Objective, rating_range: RatingRange) -> "Units":
        return Units(objective.mean, objective.mean_weight, float(objective.biases), *rating_range)


@kernel(inline="always")
def _penalized(prior: Prior, weight: float) -> float:
    return max(np.sqrt(weight * prior.typical) if prior.typical else weight, prior.least)


@kernel(inline="always")
def _dot(left: np.ndarray, start: int, right: np.ndarray, width: int) -> float:
    products = splat(0.0)
    for lane in range(0, width, _LANES):
        products = products + load(left, start + lane) * load(right, lane)
    return total(products)


@kernel(inline="always")
def _add(out: np.ndarray, times: float, source: np.ndarray, start: int, width: int) -> None:
    for lane in range(0, width, _LANES):
        store(out, lane, load(out, lane) + splat(times) * load(source, start + lane))


@kernel(fastmath=_FLAGS)
def solve_shelved(
    rows: np.ndarray, shelf: Shelf, own: Rows, other: Rows, prior: Prior, units: Units
) -> None:
    """Set each row to its ridge solution, by conjugate gradients from where it is."""
    extents, partners, values, all_weights, _ = shelf
    rank, width, longest = own.factors.shape[1], len(prior.fixed), 0
    for row in rows:
        longest = max(longest, extents[row, LENGTH])
    design, weights = aligned_empty(longest * width, np.float64), np.empty(longest)
    work = aligned_empty(7 * width, np.float64)[: 7 * width].reshape(7, width)
    solution, suggested, penalty, scaling = work[0], work[1], work[2], work[3]
    gradient, direction, bent = work[4], work[5], work[6]
    for row in rows:
        start, count = extents[row, START], extents[row, LENGTH]
        for lane in range(0, work.size, _LANES):
            store(work, lane, splat(0.0))
        for column in range(rank):
            solution[column] = own.factors[row, column]
        solution[rank] = own.biases[row]
        for at in range(count):
            partner, first = np.uint32(partners[start + at]), np.uint64(at * width)
            store(design, (at + 1) * width - _LANES, splat(0.0))
            for column in range(np.uint64(rank)):
                design[first + column] = other.factors[partner, column]
            design[at * width + rank] = units.bias_input

        squares, total_weight, heard = 0.0, 0.0, 0
        for at in range(count):
            partner, weight = partners[start + at], all_weights[start + at] / units.mean_weight
            value = min(max(values[start + at], units.lowest), units.highest) - units.mean
            error = value - other.biases[partner] - _dot(design, at * width, solution, width)
            _add(gradient, weight * error, design, at * width, width)
            weights[at] = weight
            squares += weight * error * error
            total_weight += weight
            heard += weight > 0
            if weight > 0 and partner < len(prior.evidence):
                for column in range(rank + 1):
                    suggested[column] += prior.evidence[partner, column]

        n, share = splat(_penalized(prior, total_weight)), splat(max(heard, 1) ** -0.5)
        for lane in range(0, width, _LANES):
            held = load(prior.fixed, lane) + load(prior.per_rating, lane) * n
            root = inverse_root(held + splat(total_weight) * load(prior.moments, lane))
            away = load(solution, lane) - share * load(suggested, lane)
            store(penalty, lane, held)
            store(scaling, lane, root * root)
            store(gradient, lane, load(gradient, lane) - held * away)
            store(direction, lane, root * root * load(gradient, lane))
        gain = _dot(gradient, 0, direction, width)
        enough = _TOLERANCE * max(squares, gain)
        for _ in range(2 * width):
            if not gain > enough:
                break
            for lane in range(0, width, _LANES):
                store(bent, lane, load(penalty, lane) * load(direction, lane))
            for at in range(count):
                product = weights[at] * _dot(design, at * width, direction, width)
                _add(bent, product, design, at * width, width)
            step = gain / _dot(bent, 0, direction, width)
            _add(solution, step, direction, 0, width)
            _add(gradient, -step, bent, 0, width)
            for lane in range(0, width, _LANES):
                store(bent, lane, load(scaling, lane) * load(gradient, lane))
            last_gain, gain = gain, _dot(gradient, 0, bent, width)
            for lane in range(0, width, _LANES):
                kept = splat(gain / last_gain) * load(direction, lane)
                store(direction, lane, load(bent, lane) + kept)

        for column in range(rank):
            own.factors[row, column] = solution[column] if heard else 0
        own.biases[row] = solution[rank] if heard else 0


@kernel(inline="always")
def _error(value: float, row: int, partner: int, own: Rows, other: Rows, units: Units) -> float:
    predicted = units.mean + own.biases[row] + other.biases[partner]
    for column in range(own.factors.shape[1]):
        predicted += own.factors[row, column] * np.float64(other.factors[partner, column])
    return min(max(value, units.lowest), units.highest) - predicted


@kernel(fastmath=_FLAGS)
def _step_rows(
    rows: np.ndarray,
    partners: np.ndarray,
    batch: Batch,
    replaced: np.ndarray,
    shelf: Shelf,
    own: Rows,
    other: Rows,
    prior: Prior,
    units: Units,
) -> None:
    """Move the rows that were not solved, taking their old ratings as typical ones.

    `replaced` holds the error and the weight of the rating that each one replaces.
    """
    rank = own.factors.shape[1]
    scaling = np.empty(rank + 1)
    for event in range(len(rows)):
        row, partner = np.uint32(rows[event]), np.uint32(partners[event])
        if not own.changes[row, UNSOLVED]:
            continue
        weight, old_weight = batch.weights[event], replaced[event, 1]
        count = float(shelf.extents[row, LENGTH])
        n = _penalized(prior, count)
        for column in range(rank + 1):
            penalty = prior.fixed[column] + prior.per_rating[column] * n
            scaling[column] = 1 / (penalty + count * prior.moments[column])
        leverage = scaling[rank] * units.bias_input
        for column in range(rank):
            leverage += scaling[column] * np.float64(other.factors[partner, column]) ** 2
        error = _error(batch.values[event], row, partner, own, other, units)
        pull = weight * error - old_weight * replaced[event, 0]
        step = pull / (units.mean_weight + max(weight, old_weight) * leverage)
        # A further rating brings its part of the penalty with it.
        more = _penalized(prior, count + (weight > 0) - (old_weight > 0)) - n
        for column in range(rank):
            shrink = more * prior.per_rating[column] * own.factors[row, column]
            move = step * other.factors[partner, column] - shrink
            own.factors[row, column] += scaling[column] * move
        own.biases[row] += scaling[rank] * step * units.bias_input


@kernel()
def _due_rows(rows: np.ndarray, extents: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Count the ratings in, and return each row that is now to be solved."""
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
def _newcomers(rows: np.ndarray, extents: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The rows that got most of their ratings after the last fit."""
    return np.array(
        [row for row in rows if 2 * changes[row, ADDED] > extents[row, LENGTH]], np.int32
    )


@kernel()
def absorb(
    batch: Batch,
    replaced: np.ndarray,
    by_user: Shelf,
    by_item: Shelf,
    users: Rows,
    items: Rows,
    user_prior: Prior,
    item_prior: Prior,
    units: Units,
) -> None:
    """Update the rows of a batch that the shelves already hold."""
    for event in range(len(replaced)):  # an old rating's pull is undone as it was before the batch
        if replaced[event, 1]:
            user, item = batch.users[event], batch.items[event]
            replaced[event, 0] = _error(replaced[event, 0], user, item, users, items, units)
    due_users = _due_rows(batch.users, by_user.extents, users.changes)
    due_items = _due_rows(batch.items, by_item.extents, items.changes)
    # New users go first, so that items learn from them. All go last, so that they equal a fold-in.
    solve_shelved(
        _newcomers(due_users, by_user.extents, users.changes),
        by_user,
        users,
        items,
        user_prior,
        units,
    )
    solve_shelved(due_items, by_item, items, users, item_prior, units)
    _step_rows(batch.items, batch.users, batch, replaced, by_item, items, users, item_prior, units)
    _step_rows(batch.users, batch.items, batch, replaced, by_user, users, items, user_prior, units)
    solve_shelved(due_users, by_user, users, items, user_prior, units)
