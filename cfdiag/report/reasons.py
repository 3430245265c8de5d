"""An explanation, cut down to what a reader takes in at a glance."""

from typing import Any, NamedTuple

import numpy as np

from cfdiag.cases import condition_key, parts_of
from cfdiag.columns import Layout
from cfdiag.diagnosis import Explanation, place_of
from cfdiag.report.chart import QUIET, VERDICT_COLOURS, Bar

_MOST_REASONS = 4
_LEAST_SHARE = 0.02
_FAMILIES = {
    "wavelet": "Energy by band",
    "spectrum": "Spectral lines",
    "floor": "Broadband floor",
    "impulsiveness": "Impulsiveness",
    "envelope": "Modulation",
    "orders": "Shaft orders",
    "mesh": "Gear mesh",
    "defects": "Bearing impacts",
    "impacts": "Impacts at another order",
    "shaft": "Shaft and gear lines",
    "level": "Overall level",
    "vsf": "Learnt features",
}


class Reason(NamedTuple):
    """A kind of evidence, the column where it is strongest, and how strong it is."""

    kind: str
    where: str
    size: str


def rating_bars(explanation: Explanation, most: int) -> list[Bar]:
    """The best-rated conditions. Those of the diagnosis have its verdict's colour."""
    named = parts_of(condition_key(explanation.condition))
    colour = VERDICT_COLOURS[explanation.verdict]
    ratings = explanation.ratings
    return [
        Bar(str(part), rating, colour if condition_key(part) in named else QUIET)
        for part, rating in ratings.nlargest(most).items()
    ]


def reasons(explanation: Explanation) -> tuple[str, list[Reason]]:
    """A heading and its reasons. Neighbouring columns say the same, so each family speaks once."""
    if len(explanation.changes) and (len(explanation.unusual) or explanation.runner_up is None):
        rows = explanation.changes.drop_duplicates("family").head(_MOST_REASONS)
        return "How it differs from its baseline", [
            _reason(row, _size(row)) for row in rows.itertuples()
        ]
    if len(explanation.unusual):
        rows = explanation.unusual.drop_duplicates("family").head(_MOST_REASONS)
        found = [_reason(row, f"{row.spreads:+.0f} σ") for row in rows.itertuples()]
        return "How it differs from the nearest taught condition", found
    if explanation.runner_up is None:
        return "Reasons", []
    columns = explanation.contributions
    totals = columns.groupby("family")["contribution"].sum()
    shares = (totals / (totals[totals > 0].sum() or 1)).nlargest(_MOST_REASONS)
    strongest = {row.family: row for row in columns.drop_duplicates("family").itertuples()}
    return f"Why {explanation.condition}, not {explanation.against}", [
        _reason(strongest[str(family)], f"{share:.0%}", with_change=True)
        for family, share in shares.items()
        if share >= _LEAST_SHARE
    ]


def telling_channel(explanation: Explanation, layout: Layout, levels: np.ndarray) -> int:
    """The model's channel that gave the most evidence, of those that were heard."""
    weights = np.zeros(layout.channel_count)
    if layout.channel_count > 1:
        rows = explanation.unusual if len(explanation.unusual) else explanation.contributions
        totals = rows.iloc[:, -1].abs().groupby(rows["channel"]).sum()
        weights[:] = [totals.get(layout.channel_name(at), 0) for at in range(len(weights))]
    return int(np.where(np.isnan(levels), -1, weights).argmax())


def _reason(row: Any, size: str, with_change: bool = False) -> Reason:
    where = place_of(row)
    if with_change and abs(row.change) >= 1:
        where += f", {'up' if row.change > 0 else 'down'} {abs(row.change):.0f} dB"
    return Reason(_FAMILIES.get(row.family, row.family), where, size)


def _size(row: Any) -> str:
    return f"{row.spreads:+.0f} σ" if np.isnan(row.change) else f"{row.change:+.0f} dB"
