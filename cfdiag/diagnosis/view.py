"""The items at one speed, solved for one pattern of missing columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from cfdiag.diagnosis.factors import FoldIn, Scorer
from cfdiag.diagnosis.folds import NEAR_STEPS
from cfdiag.diagnosis.items import NO_SPEED, Items
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.learnt import Learnt, shape_of

_MOST_COMPARED = 64
_BORROWED_FREEDOM = 2


class View:
    """Conditions are compared only on the columns that the rows and every condition have.

    Attributes:
        expected: (items, columns).
        scorer, steady: against the items, in all of those columns and in the steady ones.
        top: the Hz up to which the rows have signal, and `band_share`, that over the taught band.
    """

    def __init__(
        self,
        layout: Layout,
        learnt: Learnt,
        items: Items,
        observed: np.ndarray,
        speed: int,
        at_other_speed: Self | None,
    ) -> None:
        self._layout, self._learnt, self._observed = layout, learnt, observed
        self._items, self._speed = items, speed
        self._shared, self._taught = observed & items.covered, items.counts.any(axis=0)
        self.expected = items.expected(speed, learnt.factors.trend)
        if at_other_speed:
            whole, steady = at_other_speed.scorer.fold_in, at_other_speed.steady.fold_in
        else:
            whole, steady = map(self._fold_in, (self._shared, self._shared & layout.steady))
        self.scorer: Scorer = whole.against(self.expected)
        self.steady: Scorer = steady.against(self.expected)
        speeds = items.speeds[items.speeds != NO_SPEED]
        self.new_speed = speed != NO_SPEED and bool(
            len(speeds) and abs(speeds - speed).min() > NEAR_STEPS
        )
        self.calibration = learnt.far if self.new_speed else learnt.near
        self.top, taught_top = (
            float(np.fmax.reduce(layout.hz[mask], initial=0)) for mask in (observed, self._taught)
        )
        self.band_share = self.top / taught_top if taught_top else 1.0

    @cached_property
    def noisy(self) -> Sequence[Scorer]:
        regimes = self._learnt.regimes
        return [regime.scorer(self._layout, self._shared, self.expected) for regime in regimes]

    @cached_property
    def reach(self) -> float:
        """The loss between two taught items that are about as different as any."""
        some = self.expected[:: -(-len(self.expected) // _MOST_COMPARED)]
        return float(np.median(self.scorer.losses(some).max(axis=1)))

    @cached_property
    def baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """(items, columns) of usual ratings and their spreads, as tight as each item allows.

        An item that was taught at this speed is held to that speed's cases and its own spread.
        """
        items, scale = self._items, self._learnt.factors.scale
        unused = np.full(len(scale), np.inf)
        pooled = np.divide(self._layout.weights, scale, out=unused, where=scale > 0)
        own = np.sqrt(items.variances) + 1e-2
        trust = items.freedom / (items.freedom + _BORROWED_FREEDOM)
        highest = items.highest(self._speed, NEAR_STEPS)
        here = ~np.isnan(highest)
        tighter = np.where(here, (own / np.minimum(pooled, 1e6)) ** trust, 1)
        return np.where(here, highest, self.expected), np.maximum(own, pooled * tighter)

    def losses_in_full(self, ratings: np.ndarray, items: np.ndarray) -> np.ndarray | None:
        """Of each row against one item, with the columns that only some conditions were taught.

        None if there are no such columns.
        """
        if self._in_full is None:
            return None
        expected = np.where(np.isnan(self.expected[items]), ratings, self.expected[items])
        apart = self._in_full.scaled(ratings) - self._in_full.scaled(expected)
        return np.einsum("ij,ij->i", apart, self._in_full.unexplained(apart))

    @cached_property
    def _in_full(self) -> FoldIn | None:
        full = self._observed & self._taught
        return self._fold_in(full) if (full != self._shared).any() else None

    def _fold_in(self, observed: np.ndarray) -> FoldIn:
        return FoldIn(self._learnt.factors, shape_of(self._layout), observed)
