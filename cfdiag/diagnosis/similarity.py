"""Shows, column by column, why a recording's fingerprint resembles a taught condition."""

import heapq
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cfdiag.cases import Case
from cfdiag.columns import absolute
from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.priors import DB

_CASES_COMPARED_AT_ONCE = 4096


class Similarity:
    """Compares one row of a group with the model, in the layout of its nearest centroid.

    Attributes:
        locations: a row for each column, with its name, its frequency and its `change` in dB.
        spreads: each column's distance in standard deviations from the baseline or, if there is
            none, from the nearest centroid.
    """

    def __init__(
        self, knowledge: Knowledge, group: Assessment, row: int, channels: Sequence[str] | None
    ) -> None:
        self._knowledge, self._group, self._at = knowledge, group, row
        self._index, at_speed, position = group.match.locate(int(group.match.nearest[row]))
        self._layout = knowledge.layouts[self._index]
        self._model = knowledge.layout_models[self._index]
        self._row, self._nearest = group.rows.means[self._index][[row]], at_speed.expected[position]
        has_baseline = group.examined[row].comparison is not None
        baseline = self._expected(knowledge.index[knowledge.healthy]) if has_baseline else None
        layout, usual = self._layout, self._nearest if baseline is None else baseline
        [difference] = np.diff(absolute(layout, np.vstack([usual, self._row])), axis=0)
        scale = self._model.factors.scale
        spread = np.divide(layout.weights, scale, out=np.full(len(scale), np.nan), where=scale > 0)
        self.spreads = difference / spread
        is_level = (layout.relative | layout.log) & (baseline is not None)
        self.locations = self._locations(channels).assign(
            change=np.where(is_level, DB * difference, np.nan)
        )

    def contributions(self, best: int, rival: int | None) -> np.ndarray:
        """Return each column's share of how much better `best` fits than `rival`.

        If only one of them has a centroid here, return each column's share of the loss against it.
        """
        both = [self._expected(condition) for condition in (best, rival)]
        known = np.array([ratings for ratings in both if ratings is not None] or [self._nearest])
        observed = ~np.isnan(self._row[0] + known.sum(axis=0))
        fold_in = self._model.factors.fold_in(self._model.columns, observed)
        difference = fold_in.scaled(known, self._row[0])
        losses, terms = difference * fold_in.unexplained(difference), np.zeros(self._layout.width)
        terms[fold_in.columns] = losses[1] - losses[0] if len(known) == 2 else losses[0]
        return terms

    def nearest(self, cases: Sequence[Case], most: int) -> list[tuple[float, Case]]:
        """Return the closest labelled cases, each with its distance.

        A distance of 1 is usual between two cases of one condition. If the point has a baseline,
        the healthy cases of other points are left out.
        """
        distances: list[tuple[float, Case]] = []
        for index, means in self._group.rows.means.items():
            row = means[self._at]
            model = self._knowledge.layout_models[index]
            fold_in = model.factors.fold_in(model.columns, ~np.isnan(row))
            labelled = [case for case in cases if case.layout == index and case.label is not None]
            if (place := self._group.rows.baseline_place) is not None:
                labelled = [
                    case
                    for case in labelled
                    if case.condition != model.healthy or case.place == place
                ]
            for start in range(0, len(labelled), _CASES_COMPARED_AT_ONCE):
                batch = labelled[start : start + _CASES_COMPARED_AT_ONCE]
                counts = np.array([len(case.ratings) for case in batch])
                rows = np.concatenate([case.ratings for case in batch], dtype=np.float32)
                difference = fold_in.scaled(rows, row)
                # Scale the loss up, so that missing columns do not make a case look closer.
                rated = (~np.isnan(difference)).sum(axis=1)
                shared = np.maximum(rated, 1e-9) / max(difference.shape[1], 1)
                losses = np.maximum(fold_in.loss_from_centre(np.nan_to_num(difference)), 0) / shared
                by_case = np.add.reduceat(losses, np.cumsum(counts) - counts) / counts
                by_case /= 2 * model.factors.typical_loss
                distances += zip(by_case.tolist(), batch, strict=True)
        return heapq.nsmallest(most, distances, key=lambda pair: pair[0])

    def _expected(self, condition: int | None) -> np.ndarray | None:
        """Return the ratings of a condition's best centroid, if that is in this layout."""
        if condition is None or (centroid := self._group.scores.centroid[self._at, condition]) < 0:
            return None
        index, at_speed, position = self._group.match.locate(int(centroid))
        return at_speed.expected[position] if index == self._index else None

    def _locations(self, channels: Sequence[str] | None) -> pd.DataFrame:
        """Describe each column, with its frequency in both Hz and orders if the speed is known."""
        layout, shaft_hz = self._layout, np.exp(self._group.rows.log_rpm[self._at]) / 60
        given = channels if layout.channel_count == 1 else None
        names = given or [layout.channel_name(at) for at in range(layout.channel_count)]
        return pd.DataFrame({
            "column": layout.names(),
            "channel": np.array(names, object)[layout.channel_of],
            "family": layout.family_of,
            "hz": np.where(np.isnan(layout.hz), layout.orders * shaft_hz, layout.hz),
            "order": np.where(np.isnan(layout.orders), layout.hz / shaft_hz, layout.orders),
        })  # fmt: skip
