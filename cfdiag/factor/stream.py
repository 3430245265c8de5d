"""Taking ratings in as they come: each batch into its own rows, and now and then a refit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.factor import ids, inputs, misuse
from cfdiag.factor.absorbing import Prior, Rows, Units, absorb
from cfdiag.factor.fitted import Changes, Fitted
from cfdiag.factor.growing import Batch, GrowingLists, grown
from cfdiag.factor.objective import BIAS_PRIOR, Side
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Lists

# A refit is due once the changes are this share of the ratings. Refits so spaced cost each rating
# the same, however large the model.
_REFIT_SHARE = 0.2
_GIBBS_REFIT_SHARE = 0.1  # solving rows keeps less of what sampling gains
_SMALL_REFIT_SHARE, _SMALL_CHANGE = 0.5, 1000  # even the smallest fit takes milliseconds
_DRIFT, _LEAST_DRIFTED = 0.08, 100  # of the mean, in units of the ratings' spread; ratings
_WIDENING = 3  # times the range of the ratings, in one batch
_LEAST_PENALTY = 1e-9  # at unit scale

Refit = Callable[[inputs.Labelled], Fitted]


class _Arrival(NamedTuple):
    """Ratings by place, and the new users and items that take the places after the old."""

    batch: Batch
    new_users: list[Any]
    new_items: list[Any]

    def all_ids(self, old: Fitted) -> tuple[pd.Index, pd.Index]:
        users = ids.joined(old.user_ids.index, self.new_users)
        return users, ids.joined(old.item_ids.index, self.new_items)


class Stream:
    """Owns the arrays that are updated in place. `fitted` is the model as it stands."""

    def __init__(self, fitted: Fitted) -> None:
        self._rows: list[Rows] = []
        self._priors: tuple[Prior, ...] = ()
        self._restart(fitted)

    def _restart(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self._growing: GrowingLists | None = None  # made when a batch first needs it

    def take(self, ratings: Any, weights: Any, refit: Refit | None) -> None:
        """Add ratings. If they are refused, or a refit is interrupted, nothing changes."""
        old, arrival = self.fitted, _placed(self.fitted, ratings, weights)
        batch = arrival.batch
        if not len(batch.values):
            return
        rating_range, far = old.rating_range.widened(batch.values, batch.weights, old.ratings.count)
        if len(far):
            _warn_of(far, arrival, old, rating_range)
        changed, excess = old.changes[:2] if old.changes else (0, 0.0)
        changed += len(batch.values)
        if old.objective.biases:
            heard = batch.values[batch.weights > 0]
            excess += float((heard.clip(*rating_range) if len(far) else heard).sum(dtype=float))
            excess -= len(heard) * old.objective.mean
        count = old.ratings.count + len(batch.values)
        if refit and _is_refit_due(old, count, changed, excess, rating_range):
            self._restart(_refitted(old, arrival, rating_range, refit))
        else:
            self._absorb(arrival, rating_range, changed, excess)

    def _absorb(
        self, arrival: _Arrival, rating_range: RatingRange, changed: int, excess: float
    ) -> None:
        old, (batch, new_users, new_items) = self.fitted, arrival
        growing = self._growing or self._open()
        shape = len(old.user_ids) + len(new_users), len(old.item_ids) + len(new_items)
        if new_users or new_items:
            self._rows = [
                Rows(*(grown(array, count) for array in rows))
                for rows, count in zip(self._rows, shape, strict=True)
            ]
        (users, items), (user_count, item_count) = self._rows, shape
        fitted = replace(
            old,
            user_ids=old.user_ids.extended(new_users),
            item_ids=old.item_ids.extended(new_items),
            ratings=growing,
            users=Side(users.factors[:user_count], users.biases[:user_count]),
            items=Side(items.factors[:item_count], items.biases[:item_count]),
            known_range=rating_range,
            changes=Changes(
                changed, excess, users.changes[:user_count], items.changes[:item_count]
            ),
        )
        units = Units.of(old.objective, rating_range)
        try:
            replaced = growing.add(batch, shape)
            absorb(batch, replaced, *growing.shelves, users, items, *self._priors, units)
        finally:  # even after Ctrl-C, no stored rating may lack its ids
            self.fitted = fitted

    def _open(self) -> GrowingLists:
        fitted = self.fitted
        growing, sides = GrowingLists(fitted.ratings.as_lists()), (fitted.users, fitted.items)
        saved = [np.zeros((rows, 2), np.int32) for rows in growing.shape]
        if fitted.changes:
            saved = [fitted.changes.users, fitted.changes.items]
        self._rows = [
            Rows(*(grown(array, len(array) + 1) for array in (*side, changes)))
            for side, changes in zip(sides, saved, strict=True)
        ]
        counts = growing.lengths()
        self._priors = _prior(fitted, 0, counts[1]), _prior(fitted, 1, counts[0])
        self._growing = growing
        return growing


def _is_refit_due(
    old: Fitted, count: int, changed: int, excess: float, rating_range: RatingRange
) -> bool:
    """Rows alone make up for neither a much larger model, a new mean, nor a wider scale."""
    share = _GIBBS_REFIT_SHARE if old.posterior else _REFIT_SHARE
    return (
        changed >= max(share * count, min(_SMALL_REFIT_SHARE * count, _SMALL_CHANGE))
        or (changed > _LEAST_DRIFTED and abs(excess) > _DRIFT * old.objective.scale * count)
        or rating_range.width > _WIDENING * old.rating_range.width
    )


def _prior(fitted: Fitted, axis: int, partner_counts: np.ndarray) -> Prior:
    """The users' (axis 0) or the items'."""
    if fitted.posterior:
        return (fitted.posterior.users, fitted.posterior.items)[axis].prior(fitted.posterior.noise)
    objective, partners = fitted.objective, (fitted.items, fitted.users)[axis].factors
    rank, penalty = partners.shape[1], fitted.regularization
    weights = (partner_counts / partner_counts.sum()).astype(np.float32)
    shares, typical = (fitted.item_shares, objective.typical_item) if axis else (np.ones(rank), 0.0)
    fixed = np.full(rank + 1, _LEAST_PENALTY * objective.scale)
    fixed[rank] = _LEAST_PENALTY + penalty * BIAS_PRIOR
    return Prior.padded(
        fixed,
        np.append(shares, 0.0) * penalty * objective.scale,
        typical,
        np.append(weights @ partners**2, 1),
        np.empty((0, rank + 1), np.float32),
    )


def _placed(fitted: Fitted, ratings: Any, weights: Any) -> _Arrival:
    if isinstance(ratings, pd.DataFrame):
        users, items, values, weights = inputs.read_events(ratings, weights)
        rows, new_users = fitted.user_ids.placed(users, "user")
        columns, new_items = fitted.item_ids.placed(items, "item")
        weights = np.ones(len(values), np.float32) if weights is None else weights
        return _Arrival(Batch(rows, columns, values, weights), new_users, new_items)
    ids.require_positional(fitted.user_ids, fitted.item_ids)
    matrix = inputs.read(ratings, weights, keep_last=True).ratings
    new_users = list(range(len(fitted.user_ids), matrix.shape[0]))
    new_items = list(range(len(fitted.item_ids), matrix.shape[1]))
    return _Arrival(Batch.of(matrix.as_lists()), new_users, new_items)


def _refitted(old: Fitted, arrival: _Arrival, rating_range: RatingRange, refit: Refit) -> Fitted:
    users, items = arrival.all_ids(old)
    both = zip(Batch.of(old.ratings.as_lists()), arrival.batch, strict=True)
    rows, columns, values, weights = map(np.concatenate, both)
    given = None if (weights == 1).all() else weights
    lists = Lists.of_cells((len(users), len(items)), (rows, columns), values, given).latest()
    held = Batch.of(lists)
    rating_range, far = rating_range.widened(held.values, held.weights, lists.count)
    tame = replace(lists, values=lists.values.clip(*rating_range)) if len(far) else lists
    fitted = refit(inputs.Labelled(users, items, tame))
    return replace(
        fitted,
        ratings=lists if len(far) else fitted.ratings,
        known_range=rating_range if len(far) else None,
        losses=np.append(old.losses, fitted.losses),
        validation_losses=old.validation_losses,
    )


def _warn_of(far: np.ndarray, arrival: _Arrival, old: Fitted, rating_range: RatingRange) -> None:
    (users, items), batch, first = arrival.all_ids(old), arrival.batch, far[:1]
    [user], [item] = users[batch.users[first]].tolist(), items[batch.items[first]].tolist()
    [value] = batch.values[first]
    more = f", as are {len(far) - 1:,} more" if len(far) > 1 else ""
    outcome = "It is kept, but counts as the nearer end; rate the pair again to correct it"
    if rating_range.lowest <= value <= rating_range.highest:
        outcome = "So many are taken as they are; if their unit is wrong, rate the pairs again"
    misuse.warn(
        f"user {user!r}, item {item!r}: the rating {value:g} is far outside the model's "
        f"{old.rating_range.lowest:g} to {old.rating_range.highest:g}{more}. {outcome}"
    )
