"""Adds ratings to a fit: updates the rows that each batch touches, and refits when it is due."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cfdiag.factor import ids, misuse
from cfdiag.factor.fitted import Changes, Fitted
from cfdiag.factor.growing_lists import Batch, GrowingLists, grown
from cfdiag.factor.inputs import RatingsWithIds
from cfdiag.factor.locating import NewRatings
from cfdiag.factor.objective import BIAS_PRIOR, PerSide, Side
from cfdiag.factor.rating_range import RatingRange
from cfdiag.factor.ratings import Lists
from cfdiag.factor.row_updates import Prior, Rows, Units, absorb
from cfdiag.factor.settings import Settings
from cfdiag.factor.training import Progress, train

# A refit is due once this share of the ratings is new. This keeps the mean cost of a new rating
# constant, however large the model grows.
_REFIT_SHARE = 0.2
_GIBBS_REFIT_SHARE = 0.1  # row updates lose more of a sampled fit's accuracy
_SMALL_REFIT_SHARE, _SMALL_CHANGE = 0.5, 1000  # small models refit less often
_MAX_MEAN_DRIFT = 0.08  # in standard deviations of the ratings
_MIN_DRIFT_RATINGS = 100
_MAX_WIDENING = 3  # refit if one batch widens the range of the ratings this many times
_MIN_PENALTY = 1e-9  # at unit scale


class Update(NamedTuple):
    """A fit together with the ratings that are to be added to it. The fit is not changed."""

    old: Fitted
    incoming: NewRatings
    rating_range: RatingRange  # covers the new ratings, except outliers
    changed: int  # `Changes.total`, including the new ratings
    excess: float  # `Changes.excess`, including the new ratings

    @staticmethod
    def of(old: Fitted, incoming: NewRatings) -> "Update":
        """Prepare an update, and warn of ratings that lie far outside the fit's range."""
        _, _, values, weights = incoming.batch
        rating_range, far = old.rating_range.widened(values, weights, old.ratings.count)
        changed, excess = (old.changes.total, old.changes.excess) if old.changes else (0, 0.0)
        if old.objective.biases:
            weighted = values[weights > 0]
            excess += float(
                (weighted.clip(*rating_range) if len(far) else weighted).sum(dtype=float)
            )
            excess -= len(weighted) * old.objective.mean
        update = Update(old, incoming, rating_range, changed + len(values), excess)
        if len(far):
            update._warn_of_outliers(far)
        return update

    def needs_refit(self) -> bool:
        """Tell whether the size, mean or range has changed too much for row updates to follow."""
        old, incoming, rating_range, changed, excess = self
        count = old.ratings.count + len(incoming.batch.values)
        share = _GIBBS_REFIT_SHARE if old.posterior else _REFIT_SHARE
        return (
            changed >= max(share * count, min(_SMALL_REFIT_SHARE * count, _SMALL_CHANGE))
            or (
                changed > _MIN_DRIFT_RATINGS
                and abs(excess) > _MAX_MEAN_DRIFT * old.objective.scale * count
            )
            or rating_range.width > _MAX_WIDENING * old.rating_range.width
        )

    def refitted(self, settings: Settings, progress: Progress | None) -> Fitted:
        """Fit the old and new ratings. Outliers are stored as given, but clipped for the fit."""
        old, (users, items) = self.old, self._all_ids()
        both = zip(Batch.of(old.ratings.as_lists()), self.incoming.batch, strict=True)
        rows, columns, values, weights = map(np.concatenate, both)
        given = None if (weights == 1).all() else weights
        lists = Lists.of_cells((len(users), len(items)), (rows, columns), values, given).latest()
        merged = Batch.of(lists)
        rating_range, far = self.rating_range.widened(merged.values, merged.weights, lists.count)
        clipped = replace(lists, values=lists.values.clip(*rating_range)) if len(far) else lists
        is_fixed = settings.regularization != "auto"
        if is_fixed and len(old.validation_losses) and not settings.validation_fraction:
            # A fixed penalty may have relied on stopping early.
            best = int(old.validation_losses.argmin()) + 1
            settings = replace(settings, epochs=min(settings.epochs, best))
        fitted = train(RatingsWithIds(users, items, clipped), settings, old, progress=progress)
        return replace(
            fitted,
            ratings=lists if len(far) else fitted.ratings,
            known_range=rating_range if len(far) else None,
            losses=np.append(old.losses, fitted.losses),
            validation_losses=old.validation_losses,
        )

    def _all_ids(self) -> tuple[pd.Index, pd.Index]:
        users = ids.joined(self.old.user_ids.index, self.incoming.new_users)
        return users, ids.joined(self.old.item_ids.index, self.incoming.new_items)

    def _warn_of_outliers(self, far: np.ndarray) -> None:
        (users, items), batch, first = self._all_ids(), self.incoming.batch, far[:1]
        [user], [item] = users[batch.users[first]].tolist(), items[batch.items[first]].tolist()
        [value], (lowest, highest) = batch.values[first], self.old.rating_range
        more = f", as are {len(far) - 1:,} more" if len(far) > 1 else ""
        outcome = "It is stored, but clipped to that range; rate the pair again to correct it"
        if self.rating_range.lowest <= value <= self.rating_range.highest:
            outcome = "So many are not clipped; if their unit is wrong, rate the pairs again"
        misuse.warn(
            f"user {user!r}, item {item!r}: the rating {value:g} is far outside the model's "
            f"{lowest:g} to {highest:g}{more}. {outcome}"
        )


class Updater:
    """Owns the arrays that are changed in place between two fits.

    Creating one indexes all ratings by user and by item. That takes nearly as long as a fit and
    uses more memory, so it is put off until the first update.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._ratings = GrowingLists(fitted.ratings.as_lists())
        saved = [np.zeros((rows, 2), np.int32) for rows in self._ratings.shape]
        if fitted.changes:
            saved = [fitted.changes.users, fitted.changes.items]
        self._rows = [  # asking for one more row forces a copy
            Rows(*(grown(array, len(array) + 1) for array in (*side, changes)))
            for side, changes in zip((fitted.users, fitted.items), saved, strict=True)
        ]
        self._priors = _priors(fitted, PerSide(*self._ratings.lengths()))

    def make_room(self, update: Update) -> Fitted:
        """Return the fit with the new ids added, as a view of the arrays that `absorb` changes."""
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
        """Store a batch and update its rows, in the fit that `make_room` returned."""
        replaced = self._ratings.add(batch, (len(fitted.user_ids), len(fitted.item_ids)))
        units = Units.of(fitted.objective, fitted.rating_range)
        pools = self._ratings.by_user, self._ratings.by_item
        absorb(batch, replaced, *pools, *self._rows, *self._priors, units)


def _priors(fitted: Fitted, counts: PerSide) -> tuple[Prior, Prior]:
    """Return the users' prior and the items' prior."""
    if posterior := fitted.posterior:
        return posterior.users.prior(posterior.noise), posterior.items.prior(posterior.noise)
    objective, penalty, rank = fitted.objective, fitted.regularization, len(fitted.item_shares)
    fixed = np.full(rank + 1, _MIN_PENALTY * objective.scale)
    fixed[rank] = _MIN_PENALTY + penalty * BIAS_PRIOR
    no_evidence = np.empty((0, rank + 1), np.float32)

    def per_rating(shares: np.ndarray) -> np.ndarray:
        return np.append(shares, 0.0) * penalty * objective.scale

    def moments(partners: Side, lengths: np.ndarray) -> np.ndarray:
        return np.append((lengths / lengths.sum()).astype(np.float32) @ partners.factors**2, 1)

    users = per_rating(np.ones(rank)), 0.0, objective.least_user
    items = per_rating(fitted.item_shares), objective.typical_item, 0.0
    return (
        Prior.padded(fixed, *users, moments(fitted.items, counts.items), no_evidence),
        Prior.padded(fixed, *items, moments(fitted.users, counts.users), no_evidence),
    )
