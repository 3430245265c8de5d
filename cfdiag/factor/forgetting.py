"""Taking users, and all that they rated, out of a fit."""

from dataclasses import replace

import numpy as np

from cfdiag.errors import InputError
from cfdiag.factor.fitted import Fitted
from cfdiag.factor.ids import Ids, compact
from cfdiag.factor.objective import Side
from cfdiag.factor.posterior import Posterior


def without_users(fitted: Fitted, rows: np.ndarray) -> Fitted:
    """Items keep what they learnt from them until the next fit, unless nobody else rated them."""
    fitted = fitted.detached()
    kept = np.setdiff1d(np.arange(len(fitted.user_ids)), rows)
    ratings = fitted.ratings.take(kept)
    heard = ratings.as_lists().heard()
    if not heard.count:
        raise InputError("that would forget every rating; delete the model instead")
    is_rated = heard.lengths()[1] > 0
    return replace(
        fitted,
        user_ids=Ids(compact(fitted.user_ids.index[kept])),
        ratings=ratings,
        users=Side(fitted.users.factors[kept], fitted.users.biases[kept]),
        items=Side(fitted.items.factors * is_rated[:, None], fitted.items.biases * is_rated),
        known_range=fitted.rating_range,
        changes=fitted.changes and fitted.changes._replace(users=fitted.changes.users[kept]),
        posterior=fitted.posterior and _posterior_of(fitted.posterior, kept),
        affinity=None,
    )


def _posterior_of(posterior: Posterior, kept: np.ndarray) -> Posterior | None:
    users, items, noise = posterior
    sampled = kept[kept < len(users.noises)]
    if not len(sampled):
        return None
    users = users._replace(spreads=users.spreads[sampled], noises=users.noises[sampled])
    return Posterior(users, items._replace(evidence=items.evidence[sampled]), noise)
