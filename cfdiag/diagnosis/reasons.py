"""One recording's assessment, taken apart column by column."""

import heapq
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cfdiag.cases import Case
from cfdiag.columns import Readings, absolute
from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.knowledge import Knowledge, columns_of
from cfdiag.model import fold_in_marks
from cfdiag.priors import DB
from cfdiag.recording import Recording
from cfdiag.signals import PARTS, strike_orders

_COMPARED_AT_ONCE = 4096


class Reasons:
    """In the layout of the recording's nearest profile.

    Attributes:
        places: a row for each column: what and where it is, and its `change` in dB.
        spreads: how far each is from the baseline or, without one, from the nearest profile.
    """

    def __init__(self, knowledge: Knowledge, group: Assessment, recording: Recording) -> None:
        self._knowledge, self._group = knowledge, group
        self._index, solved, place = group.found.locate(int(group.found.nearest[0]))
        self._layout, self._block = knowledge.layouts[self._index], knowledge.blocks[self._index]
        self._row = group.rows.means[self._index]
        self._nearest, baseline = solved.expected[place], self._baseline(recording)
        self.has_baseline = baseline is not None
        layout, usual = self._layout, solved.expected[place] if baseline is None else baseline
        [apart] = np.diff(absolute(layout, np.vstack([usual, self._row])), axis=0)
        scale = self._block.factors.scale
        spread = np.divide(layout.weights, scale, out=np.full(len(scale), np.nan), where=scale > 0)
        shared = self._block.columns.shared
        spread[shared] = np.sqrt(knowledge.marks.variances)[:, None]
        self.spreads = apart / spread
        is_level = (layout.relative | layout.log) & self.has_baseline
        self.places = self._places(recording).assign(change=np.where(is_level, DB * apart, np.nan))

    def log_odds(self, best: int, rival: int | None) -> np.ndarray:
        """Each column's part of the difference between two conditions' scores, or of the misfit."""
        found, odds = self._group.found, np.zeros(self._layout.width)
        (own, own_marks), (other, other_marks) = map(self._explanation, (best, rival))
        both = [self._expected(profile) for profile in (own, other)]
        known = np.array([one for one in both if one is not None] or [self._nearest])
        observed = ~np.isnan(self._row[0] + known.sum(axis=0))
        fold_in = self._block.factors.fold_in(self._block.columns, observed)
        apart = fold_in.scaled(known, self._row[0])
        losses = apart * fold_in.unexplained(apart)
        terms = losses[1] - losses[0] if len(known) == 2 else losses[0]
        lead: float = sum(
            sign * max(found.odds[0, p], 0) for sign, p in ((1, own), (-1, other)) if p >= 0
        )
        if len(known) == 2:
            lead = found.odds[0, own] - found.odds[0, other]
        elif both[0] is None:
            lead = 1e-3  # what the rival's spectrum leaves unexplained only breaks ties
        if terms.sum():
            odds[fold_in.columns] = (lead or 1e-3) * terms / terms.sum()
        shared = self._block.columns.shared
        loudest = np.nan_to_num(self._row[0][shared], nan=-np.inf).argmax(axis=1)
        odds[shared[np.arange(len(shared)), loudest]] += own_marks - other_marks
        return odds

    def nearest(self, cases: Sequence[Case], most: int) -> list[tuple[float, Case]]:
        """The labelled cases with the least loss, over that between two of one condition.

        A point with a baseline of its own learns nothing from the health of others.
        """
        found: list[tuple[float, Case]] = []
        for index, row in self._group.rows.means.items():
            block = self._knowledge.blocks[index]
            fold_in = block.factors.fold_in(block.columns, ~np.isnan(row[0]))
            own = [case for case in cases if case.layout == index and case.label is not None]
            if (place := self._group.rows.machine) is not None:
                own = [one for one in own if one.condition != block.healthy or one.place == place]
            for start in range(0, len(own), _COMPARED_AT_ONCE):
                some = own[start : start + _COMPARED_AT_ONCE]
                counts = np.array([len(case.ratings) for case in some])
                rows = np.concatenate([case.ratings for case in some], dtype=np.float32)
                apart = fold_in.scaled(rows, row[0])
                # A case is not nearer for lacking some columns.
                shared = np.maximum((~np.isnan(apart)).sum(axis=1), 1e-9) / max(apart.shape[1], 1)
                losses = np.maximum(fold_in.alone(np.nan_to_num(apart)), 0) / shared
                means = np.add.reduceat(losses, np.cumsum(counts) - counts) / counts
                found += zip((means / (2 * block.factors.typical)).tolist(), some, strict=True)
        return heapq.nsmallest(most, found, key=lambda one: one[0])

    def _baseline(self, recording: Recording) -> np.ndarray | None:
        """Its own machine's or, if it names none, that of the machine that it fits."""
        found, healthy = self._group.found, self._knowledge.marks.healthy
        if healthy is None or (profile := self._group.scores.profile[0, healthy]) < 0:
            return None
        key, nearest = found.keys[profile], found.keys[found.nearest[0]]
        if self._group.rows.machine is None:
            _, solved, place = found.locate(int(found.nearest[0]))
            own = solved.candidates.baseline_of[place]
            if (recording.machine and key.machine) or not np.isfinite(found.misfit[0]):
                return None
            if own >= 0 and nearest.machine != key.machine:
                return solved.expected[own]
        return self._expected(profile)

    def _expected(self, profile: int) -> np.ndarray | None:
        """A profile's ratings, if it is in this layout."""
        if profile < 0:
            return None
        index, solved, place = self._group.found.locate(int(profile))
        return solved.expected[place] if index == self._index else None

    def _explanation(self, condition: int | None) -> tuple[int, np.ndarray]:
        """The profile that a condition's score rests on, or -1, and each shared column's part."""
        scores, marks = self._group.scores, self._knowledge.marks.marks
        if condition is None:
            return -1, np.zeros(marks.shape[1])
        own = scores.pair[0] if condition == len(marks) else [condition]
        ratings = fold_in_marks(scores.rises, scores.precisions, marks[own])[0]
        shown = (ratings.T * marks[own]).max(axis=0)
        terms = scores.precisions[0] * shown * (scores.rises[0] - shown / 2)
        return (scores.profile[0, own[0]] if scores.familiar[0, own[0]] > 0.5 else -1), terms

    def _places(self, recording: Recording) -> pd.DataFrame:
        """Where each column lies, in both Hz and orders if the speed is known."""
        layout = self._layout
        order, defects = layout.orders.copy(), layout.span("defects")[:, : len(PARTS)]
        if recording.bearing and defects.size:
            order[defects] = strike_orders(recording.bearing)
        shaft_hz = np.exp(self._group.rows.log_rpm[0]) / 60
        own = recording.channels if layout.channel_count == 1 else None
        channels = own or [layout.channel_name(at) for at in range(layout.channel_count)]
        return pd.DataFrame({
            "column": layout.names(),
            "channel": np.array(channels, object)[layout.channel_of],
            "family": layout.family_of,
            "hz": np.where(np.isnan(layout.hz), order * shaft_hz, layout.hz),
            "order": np.where(np.isnan(order), layout.hz / shaft_hz, order),
        })  # fmt: skip


class MarksAlone(Reasons):
    """For a recording that no taught profile can be held against, as on the first day."""

    def __init__(
        self, knowledge: Knowledge, group: Assessment, recording: Recording, readings: Readings
    ) -> None:
        self._knowledge, self._group, self.has_baseline = knowledge, group, False
        self._layout, self._row = readings.layouts[group.home], readings.rated[group.home].means
        self.spreads = np.full(self._layout.width, np.nan)
        self.places = self._places(recording).assign(change=np.nan)

    def log_odds(self, best: int, rival: int | None) -> np.ndarray:
        shared = columns_of(self._layout, self._knowledge.layouts[0]).shared
        loudest = np.nan_to_num(self._row[0][shared], nan=-np.inf).argmax(axis=1)
        odds = np.zeros(self._layout.width)
        terms = self._explanation(best)[1] - self._explanation(rival)[1]
        odds[shared[np.arange(len(shared)), loudest]] = terms
        return odds
