"""Taking ratings in as they come: each batch into its own rows, and now and then a refit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cfdiag.factor import ids, misuse
from cfdiag.factor.absorbing import Prior, Rows, Units, absorb
from cfdiag.factor.fitted import Changes, Fitted
from cfdiag.factor.growing import Batch, GrowingLists, grown
from cfdiag.factor.inputs import Labelled
from cfdiag.factor.objective import BIAS_PRIOR, Side
from cfdiag.factor.placing import Arrival
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Lists
from cfdiag.factor.settings import Settings
from cfdiag.factor.training import Progress, train

# A refit is due once the changes are this share of the ratings. Refits so spaced cost each rating
# the same, however large the model.
_REFIT_SHARE = 0.2
_GIBBS_REFIT_SHARE = 0.1  # solving rows keeps less of what sampling gains
_SMALL_REFIT_SHARE, _SMALL_CHANGE = 0.5, 1000  # even the smallest fit takes milliseconds
_DRIFT, _LEAST_DRIFTED = 0.08, 100  # of the mean, in units of the ratings' spread; ratings
_WIDENING = 3  # times the range of the ratings, in one batch
_LEAST_PENALTY = 1e-9  # at unit scale


class Update(NamedTuple):
    """A fit and the ratings that arrive at it. Nothing here changes the fit."""

    old: Fitted
    arrival: Arrival
    rating_range: RatingRange  # with the new ratings, but for strays
    changed: int  # as `Changes.total`, with the new ratings
    excess: float  # as `Changes.excess`

    @staticmethod
    def of(old: Fitted, arrival: Arrival) -> "Update":
        """Warns of ratings that lie far outside the fit's range."""
        _, _, values, weights = arrival.batch
        rating_range, far = old.rating_range.widened(values, weights, old.ratings.count)
        changed, excess = old.changes[:2] if old.changes else (0, 0.0)
        if old.objective.biases:
            heard = values[weights > 0]
            excess += float((heard.clip(*rating_range) if len(far) else heard).sum(dtype=float))
            excess -= len(heard) * old.objective.mean
        update = Update(old, arrival, rating_range, changed + len(values), excess)
        if len(far):
            update._warn_of(far)
        return update

    def needs_refit(self) -> bool:
        """Rows alone make up for neither a much larger model, a new mean, nor a wider scale."""
        old, arrival, rating_range, changed, excess = self
        count = old.ratings.count + len(arrival.batch.values)
        share = _GIBBS_REFIT_SHARE if old.posterior else _REFIT_SHARE
        return (
            changed >= max(share * count, min(_SMALL_REFIT_SHARE * count, _SMALL_CHANGE))
            or (changed > _LEAST_DRIFTED and abs(excess) > _DRIFT * old.objective.scale * count)
            or rating_range.width > _WIDENING * old.rating_range.width
        )

    def refitted(self, settings: Settings, progress: Progress | None) -> Fitted:
        """A fit of the old and the new ratings. Strays are kept, but count as the nearer end."""
        old, (users, items) = self.old, self._all_ids()
        both = zip(Batch.of(old.ratings.as_lists()), self.arrival.batch, strict=True)
        rows, columns, values, weights = map(np.concatenate, both)
        given = None if (weights == 1).all() else weights
        lists = Lists.of_cells((len(users), len(items)), (rows, columns), values, given).latest()
        held = Batch.of(lists)
        rating_range, far = self.rating_range.widened(held.values, held.weights, lists.count)
        clipped = replace(lists, values=lists.values.clip(*rating_range)) if len(far) else lists
        is_fixed = settings.regularization != "auto"
        if is_fixed and len(old.validation_losses) and not settings.validation_fraction:
            # A fixed penalty may have relied on stopping early.
            best = int(old.validation_losses.argmin()) + 1
            settings = replace(settings, epochs=min(settings.epochs, best))
        fitted = train(Labelled(users, items, clipped), settings, old, progress=progress)
        return replace(
            fitted,
            ratings=lists if len(far) else fitted.ratings,
            known_range=rating_range if len(far) else None,
            losses=np.append(old.losses, fitted.losses),
            validation_losses=old.validation_losses,
        )

    def _all_ids(self) -> tuple[pd.Index, pd.Index]:
        users = ids.joined(self.old.user_ids.index, self.arrival.new_users)
        return users, ids.joined(self.old.item_ids.index, self.arrival.new_items)

    def _warn_of(self, far: np.ndarray) -> None:
        (users, items), batch, first = self._all_ids(), self.arrival.batch, far[:1]
        [user], [item] = users[batch.users[first]].tolist(), items[batch.items[first]].tolist()
        [value], (lowest, highest) = batch.values[first], self.old.rating_range
        more = f", as are {len(far) - 1:,} more" if len(far) > 1 else ""
        outcome = "It is kept, but counts as the nearer end; rate the pair again to correct it"
        if self.rating_range.lowest <= value <= self.rating_range.highest:
            outcome = "So many are taken as they are; if their unit is wrong, rate the pairs again"
        misuse.warn(
            f"user {user!r}, item {item!r}: the rating {value:g} is far outside the model's "
            f"{lowest:g} to {highest:g}{more}. {outcome}"
        )


class Updater:
    """Owns the arrays that are changed in place, from one fit to the next.

    Making one indexes all ratings by user and by item. That takes nearly as long as a fit and more
    memory, so only a model that is updated gets one.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._ratings = GrowingLists(fitted.ratings.as_lists())
        saved = [np.zeros((rows, 2), np.int32) for rows in self._ratings.shape]
        if fitted.changes:
            saved = [fitted.changes.users, fitted.changes.items]
        self._rows = [  # one row longer, so that they are copies
            Rows(*(grown(array, len(array) + 1) for array in (*side, changes)))
            for side, changes in zip((fitted.users, fitted.items), saved, strict=True)
        ]
        counts = self._ratings.lengths()
        self._priors = _prior(fitted, 0, counts[1]), _prior(fitted, 1, counts[0])

    def make_room(self, update: Update) -> Fitted:
        """The fit with the new ids. It is a view of the arrays that `absorb` then changes."""
        old, (_, new_users, new_items), rating_range, changed, excess = update
        shape = len(old.user_ids) + len(new_users), len(old.item_ids) + len(new_items)
        if new_users or new_items:
            self._rows = [
                Rows(*(grown(array, count) for array in rows))
                for rows, count in zip(self._rows, shape, strict=True)
            ]
        (users, items), (user_count, item_count) = self._rows, shape
        return replace(
            old,
            user_ids=old.user_ids.extended(new_users),
            item_ids=old.item_ids.extended(new_items),
            ratings=self._ratings,
            users=Side(users.factors[:user_count], users.biases[:user_count]),
            items=Side(items.factors[:item_count], items.biases[:item_count]),
            known_range=rating_range,
            changes=Changes(
                changed, excess, users.changes[:user_count], items.changes[:item_count]
            ),
        )

    def absorb(self, batch: Batch, fitted: Fitted) -> None:
        """Store a batch and move its rows, in the fit that `make_room` gave."""
        replaced = self._ratings.add(batch, (len(fitted.user_ids), len(fitted.item_ids)))
        units = Units.of(fitted.objective, fitted.rating_range)
        absorb(batch, replaced, *self._ratings.shelves, *self._rows, *self._priors, units)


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
        0.0 if axis else objective.least_user,
        np.append(weights @ partners**2, 1),
        np.empty((0, rank + 1), np.float32),
    )
