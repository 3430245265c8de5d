"""Marks: what each condition shows on any machine, in the columns that all machines share."""

import json
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from cfdiag.cases import parts_of
from cfdiag.model.block import Block
from cfdiag.model.totals import Moments, summed
from cfdiag.priors import (
    DB,
    IMPACT_SPREAD,
    MACHINE_SPREAD,
    ORDER_SPREAD,
    RATING_SPREAD,
    SAME_KIND,
    UNEXPLAINED,
)

MARKS_FILE = Path(__file__).with_name("marks.json")
BUILT_IN: dict[str, dict[str, float]] = json.loads(MARKS_FILE.read_text("utf-8"))
"""The conditions that every model knows, with their marks as `datasets.pretraining` fitted them."""

_IN_A_BEARING = "outer", "inner", "ball", "cage", "bearing"


class Marks:
    """The item side of the shared columns, for the taught conditions and the built-in ones.

    Attributes:
        conditions: sorted.
        marks: (conditions, shared columns): what a rating of 1 adds to a baseline.
        kind: for each condition, the built-in one that its mark is that of, or else itself.
        spoken_for: the untaught built-in conditions whose mark a taught label has.
        may_join: (conditions, conditions), which second fault may be named beside each first.
        usual, between: the mean baseline, and the variance of one machine's about it.
    """

    def __init__(self, blocks: Sequence[Block], names: Sequence[str], healthy: str) -> None:
        self.needs_baseline, self.rise = blocks[0].columns.needs_baseline, blocks[0].columns.rise
        shown = reduce(summed, (block.totals.shown for block in blocks))
        self.taught = sorted(shown)
        self.conditions = sorted({*self.taught, *BUILT_IN, healthy})
        self.index = {condition: at for at, condition in enumerate(self.conditions)}
        self.healthy, self.names = self.index[healthy], names
        self.is_taught = np.isin(self.conditions, self.taught)

        stated = np.array(
            [[BUILT_IN.get(one, {}).get(name, 0.0) for name in names] for one in self.conditions]
        )
        is_stated = np.array([one in BUILT_IN and one != healthy for one in self.conditions])
        nothing = Moments.of(np.empty((0, len(names))))
        counts, totals, squares = np.stack([shown.get(c, nothing).sums for c in self.conditions], 1)
        self.usual = shown.get(healthy, nothing).mean
        scatter = np.nan_to_num(squares[self.healthy] - totals[self.healthy] * self.usual)
        self.between = (scatter + (MACHINE_SPREAD / DB) ** 2) / np.maximum(counts[self.healthy], 1)

        totals, counts = totals + stated * is_stated[:, None], counts + is_stated[:, None]
        self.marks = np.maximum(totals / np.maximum(counts, 1), 0)  # a fault adds energy
        self.marks[self.healthy] = 0
        # A fault with impacts of its own is known by them: others move the shaft's orders too.
        impacts = self.marks[:, ~self.needs_baseline].max(axis=1, initial=0)
        self.has_impacts = (impacts > 3 * IMPACT_SPREAD) | np.isin(self.conditions, _IN_A_BEARING)
        self.marks[self.has_impacts[:, None] & self.needs_baseline] = 0

        self.variances = np.where(self.needs_baseline, ORDER_SPREAD / DB, IMPACT_SPREAD) ** 2

        self.single = np.array(
            [len(parts_of(one)) == 1 and one != healthy for one in self.conditions]
        )
        self.kind = self._kinds(stated, is_stated)
        labelled = self.kind[self.kind != np.arange(len(self.kind))]
        self.spoken_for = np.isin(np.arange(len(self.kind)), labelled) & ~self.is_taught
        self.may_join = self._pairs()

    def _pairs(self) -> np.ndarray:
        knocks, vague = self.has_impacts, np.array(self.conditions) == "bearing"
        pairs = self.single[:, None] & self.single & (self.kind[:, None] != self.kind)
        # Impacts put lines among the low orders too, so only a taught fault shows beside them.
        pairs &= ~(knocks[:, None] & ~self.is_taught & ~knocks)
        # A part that cannot be told may be the one that is named already.
        pairs &= ~(knocks[:, None] & vague | vague[:, None] & knocks)
        return pairs & ~self.spoken_for

    def _kinds(self, stated: np.ndarray, is_stated: np.ndarray) -> np.ndarray:
        stated = stated * ~(self.has_impacts[:, None] & self.needs_baseline)
        marks, stated = (one / np.sqrt(self.variances) for one in (self.marks, stated))
        lengths = np.linalg.norm(marks, axis=1)[:, None] * np.linalg.norm(stated, axis=1)
        cosines = marks @ stated.T / np.maximum(lengths, 1e-9)
        plain = marks.max(axis=1, initial=0) > 3
        alike = self.single & ~is_stated & plain & (cosines.max(axis=1) > SAME_KIND)
        return np.where(alike, cosines.argmax(axis=1), np.arange(len(stated)))


def fold_in_marks(
    rises: np.ndarray, precisions: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, marks): each row's rating of each mark, and the log odds for that mark against none.

    The rating `r` is the one from 0 up that minimises `Σ precision (rise − r mark)²`, held to 1 by
    the spread of ratings. A missing rise has a precision of 0.
    """
    hold = RATING_SPREAD**-2
    size, along = precisions @ (marks**2).T, (precisions * rises) @ marks.T
    ratings = np.maximum(along + hold, 0) / (size + hold)
    before = np.einsum("ij,ij->i", precisions, rises**2)[:, None]
    saved = ratings**2 * (size + hold) - hold
    # What a mark leaves unexplained shows that ratings stray further than was assumed.
    doubt = np.maximum((before - saved) / UNEXPLAINED, 1)
    return ratings, (saved / doubt - np.log1p(size / hold)) / 2


def odds_of_no_mark(rises: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """(rows,): the log odds that lines rose in a pattern that is no known fault's, against none."""
    wider = precisions * (MACHINE_SPREAD / DB) ** 2
    each = (precisions * rises**2 * wider / (1 + wider) - np.log1p(wider)) / 2
    return (np.logaddexp(each, 0) - np.log(2)).sum(axis=1)  # half of the lines may have risen
