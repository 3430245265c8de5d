"""Explains the verdict on a row of a table, column by column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.cases import Label, condition_key
from cfdiag.diagnosis import BAD_DATA, UNKNOWN
from cfdiag.labels import printable
from cfdiag.tables.joint import Joint
from cfdiag.tables.verdicts import Scored, verdicts

_COLUMNS_SHOWN = 5
_MIN_RIVAL_PROBABILITY = 0.05  # A less likely runner-up is not worth comparing with.


@dataclass(frozen=True, repr=False, eq=False)
class TableExplanation:
    """Holds a row of `diagnose` with its reasons. Print it to read it.

    Attributes:
        against: the runner-up or, if that stands no chance against a fault, the healthy condition.
        contributions: for each `column`, largest first: the row's `value`, what is `usual` in its
            condition and in the one that it is held `against`, and its `contribution` to the log
            odds between those two.
        unusual: for each `column`, largest first: its `value`, what is `usual`, and its `share`
            of the row's loss against its condition.
    """

    verdict: str
    condition: Any
    confidence: float
    novelty: float
    note: str
    against: Any
    contributions: pd.DataFrame
    unusual: pd.DataFrame

    def __repr__(self) -> str:
        lines = [self.verdict]
        if self.verdict != BAD_DATA:
            guess = "best guess " if self.verdict == UNKNOWN else ""
            lines[0] += f", {guess}{self.condition} (confidence {self.confidence:.2f})"
        if self.note:
            lines.append(f"Note: {self.note}")
        if len(self.contributions):
            lines.append(f"Why {self.condition} and not {self.against}:")
            lines += [
                f"  {self._value_and_usual(row)} and {_shown(row.against)} in {self.against}"
                for row in self.contributions.head(_COLUMNS_SHOWN).itertuples()
                if row.contribution > 0
            ]
        if len(self.unusual) and (self.verdict == UNKNOWN or not len(self.contributions)):
            lines.append(f"Least like {self.condition}:")
            rows = self.unusual.head(_COLUMNS_SHOWN).itertuples()
            lines += [f"  {self._value_and_usual(row)}" for row in rows]
        return "\n".join(map(printable, lines))

    def _value_and_usual(self, row: Any) -> str:
        return (
            f"{row.column} is {_shown(row.value)}; usually {_shown(row.usual)} in {self.condition}"
        )


def explain(joint: Joint, scored: Scored, healthy: Label) -> TableExplanation:
    """Explain the single row in `scored`."""
    [verdict] = verdicts(joint, scored, healthy).to_dict("records")
    (ratings,), (probabilities,), conditions = (
        scored.ratings,
        scored.probabilities,
        list(joint.spellings),
    )
    sources, names = joint.encoding.sources, scored.table.columns
    known = np.unique(sources[~np.isnan(ratings) & (verdict["verdict"] != BAD_DATA)])

    def against_centroid(condition: int) -> tuple[np.ndarray, list[Any]]:
        mean = joint.centroids[conditions[condition]].means[scored.match.centroids[0, condition]]
        terms = np.bincount(sources, joint.scatter.terms(ratings, mean))
        usual = joint.encoding.cells(mean)
        return terms[known], [usual[at] for at in known]

    best, *others = np.argsort(-scored.match.evidence[0], kind="stable").tolist()
    terms, usual = against_centroid(best)
    values = scored.table.iloc[0, known].tolist()
    rows = pd.DataFrame({"column": names[known], "value": values, "usual": usual})
    against, contributions = None, rows[:0].assign(against=None, contribution=0.0)
    if others:
        healthy_rivals = [at for at in others if conditions[at] == condition_key(healthy)]
        rival = (
            healthy_rivals if probabilities[others[0]] < _MIN_RIVAL_PROBABILITY else []
        ) or others
        rival_terms, rival_usual = against_centroid(rival[0])
        odds = (rival_terms - terms) / (2 * joint.calibration.temperature)
        contributions = rows.assign(against=rival_usual, contribution=odds)
        against = joint.spellings[conditions[rival[0]]]
    unusual = rows.assign(share=terms / (terms.sum() or 1))
    return TableExplanation(
        **{str(name): value for name, value in verdict.items()},
        against=against,
        contributions=contributions.sort_values("contribution", ascending=False, ignore_index=True),
        unusual=unusual.sort_values("share", ascending=False, ignore_index=True),
    )


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
