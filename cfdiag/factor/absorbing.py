"""The kernel that takes a batch into the rows that it touches, in the ratings' units.

A row is solved afresh once an eighth of its ratings are new, so a rating pays for a few of the
row's old ones however many there are. In between, a rating moves it by one Newton step. A row's
columns are its factors and then its bias.
"""

from typing import NamedTuple

import numpy as np

from cfdiag.factor.journal import LENGTH, START, Batch, Shelf
from cfdiag.jit import kernel

UNSOLVED, ADDED = range(2)
_SOLVED_EVERY = 8
_TOLERANCE = 1e-7  # of a row's squared error: what a further iteration may still gain
_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


class Rows(NamedTuple):
    """One side, with room for more rows."""

    factors: np.ndarray
    biases: np.ndarray
    changes: np.ndarray  # (rows, 2): ratings since a row's last solve, and since the last fit


class Prior(NamedTuple):
    """What holds a side's rows back. A column's penalty is `fixed + a_rating * n`."""

    fixed: np.ndarray
    a_rating: np.ndarray
    typical: float  # n is the geometric mean of a row's weight and this, unless it is 0
    moments: np.ndarray  # the mean square of what each column multiplies
    evidence: np.ndarray  # what the first rows of the other side suggest of their partners


class Units(NamedTuple):
    mean: float
    mean_weight: float
    bias_input: float  # what a bias multiplies: 1, or 0 in a model without them
    lowest: float  # a rating outside these counts as the nearer one
    highest: float


@kernel(inline="always")
def _penalized(typical: float, weight: float) -> float:
    return np.sqrt(weight * typical) if typical else weight


@kernel(fastmath=_FLAGS)
def _add_products(
    design: np.ndarray, count: int, weights: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    """Add `design.T @ diag(weights) @ design @ vector` to `out`, for the first `count` rows."""
    for row in range(count):
        product = 0.0
        for column in range(len(vector)):
            product += design[row, column] * vector[column]
        product *= weights[row]
        for column in range(len(vector)):
            out[column] += product * design[row, column]


@kernel(fastmath=_FLAGS)
def _solve(row: int, shelf: Shelf, own: Rows, other: Rows, prior: Prior, units: Units) -> None:
    """Set a row to its ridge solution, by conjugate gradients from where it is."""
    start, count = shelf.extents[row, START], shelf.extents[row, LENGTH]
    rank = own.factors.shape[1]
    design, weights, work = np.empty((count, rank + 1)), np.empty(count), np.zeros((7, rank + 1))
    solution, suggested, penalty, scaling = work[0], work[1], work[2], work[3]
    gradient, direction, bent = work[4], work[5], work[6]
    for column in range(rank):
        solution[column] = own.factors[row, column]
    solution[rank] = own.biases[row]

    squares, total_weight, heard = 0.0, 0.0, 0
    for at in range(count):
        partner, weight = shelf.partners[start + at], shelf.weights[start + at] / units.mean_weight
        value = min(max(shelf.values[start + at], units.lowest), units.highest)
        error = value - units.mean - other.biases[partner] - solution[rank]
        for column in range(rank):
            design[at, column] = other.factors[partner, column]
            error -= design[at, column] * solution[column]
        design[at, rank], weights[at] = units.bias_input, weight
        for column in range(rank + 1):
            gradient[column] += weight * error * design[at, column]
        squares += weight * error * error
        total_weight += weight
        heard += weight > 0
        if weight > 0 and partner < len(prior.evidence):
            for column in range(rank + 1):
                suggested[column] += prior.evidence[partner, column]

    n, share, gain = _penalized(prior.typical, total_weight), 1 / np.sqrt(max(heard, 1)), 0.0
    for column in range(rank + 1):
        penalty[column] = prior.fixed[column] + prior.a_rating[column] * n
        scaling[column] = 1 / (penalty[column] + total_weight * prior.moments[column])
        gradient[column] -= penalty[column] * (solution[column] - share * suggested[column])
        direction[column] = scaling[column] * gradient[column]
        gain += gradient[column] * direction[column]
    enough = _TOLERANCE * max(squares, gain)
    for _ in range(2 * (rank + 1)):
        if not gain > enough:
            break
        for column in range(rank + 1):
            bent[column] = penalty[column] * direction[column]
        _add_products(design, count, weights, direction, bent)
        curvature = 0.0
        for column in range(rank + 1):
            curvature += direction[column] * bent[column]
        step, last_gain, gain = gain / curvature, gain, 0.0
        for column in range(rank + 1):
            solution[column] += step * direction[column]
            gradient[column] -= step * bent[column]
            gain += scaling[column] * gradient[column] * gradient[column]
        kept = gain / last_gain
        for column in range(rank + 1):
            direction[column] = scaling[column] * gradient[column] + kept * direction[column]

    for column in range(rank):
        own.factors[row, column] = solution[column] if heard else 0
    own.biases[row] = solution[rank] if heard else 0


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
    """Move the rows that were not solved, taking their old ratings as typical ones."""
    rank = own.factors.shape[1]
    direction = np.empty(rank + 1)
    for event in range(len(rows)):
        row, partner = rows[event], partners[event]
        if not own.changes[row, UNSOLVED]:
            continue
        count = float(shelf.extents[row, LENGTH])
        n = _penalized(prior.typical, count)
        for column in range(rank + 1):
            penalty = prior.fixed[column] + prior.a_rating[column] * n
            direction[column] = 1 / (penalty + count * prior.moments[column])
        leverage = direction[rank] = direction[rank] * units.bias_input
        predicted = units.mean + own.biases[row] + other.biases[partner]
        for column in range(rank):
            given = np.float64(other.factors[partner, column])
            direction[column] *= given
            leverage += direction[column] * given
            predicted += own.factors[row, column] * given
        new = min(max(batch.values[event], units.lowest), units.highest)
        old = min(max(replaced[event, 0], units.lowest), units.highest)
        pull = batch.weights[event] * (new - predicted) - replaced[event, 1] * (old - predicted)
        step = pull / (units.mean_weight + max(batch.weights[event], replaced[event, 1]) * leverage)
        for column in range(rank):
            own.factors[row, column] += step * direction[column]
        own.biases[row] += step * direction[rank]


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
    due_users = _due_rows(batch.users, by_user.extents, users.changes)
    due_items = _due_rows(batch.items, by_item.extents, items.changes)
    # Users go first, so that items learn from new ones, and last, so that they equal a fold-in.
    for user in due_users:
        _solve(user, by_user, users, items, user_prior, units)
    for item in due_items:
        _solve(item, by_item, items, users, item_prior, units)
    _step_rows(batch.items, batch.users, batch, replaced, by_item, items, users, item_prior, units)
    _step_rows(batch.users, batch.items, batch, replaced, by_user, users, items, user_prior, units)
    for user in due_users:
        _solve(user, by_user, users, items, user_prior, units)
