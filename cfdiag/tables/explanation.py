"""Why a row of a table got its verdict, column by column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.cases import Label, condition_key
from cfdiag.diagnosis import BAD_DATA, UNKNOWN
from cfdiag.labels import printable
from cfdiag.tables.joint import Joint
from cfdiag.tables.verdicts import Scored, verdicts

_SHOWN, _NO_CHANCE = 5, 0.05


@dataclass(frozen=True, repr=False, eq=False)
class TableExplanation:
    """A row of `diagnose`, with its reasons. Print it to read it.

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
        guess = "best guess " * (self.verdict == UNKNOWN)
        named = f", {guess}{self.condition} (confidence {self.confidence:.2f})"
        lines = [self.verdict + named * (self.verdict != BAD_DATA)]
        lines += [f"Note: {self.note}"] * bool(self.note)
        if len(self.contributions):
            lines.append(f"Why {self.condition} and not {self.against}:")
            lines += [
                f"  {self._beside_usual(one)} and {_shown(one.against)} in {self.against}"
                for one in self.contributions.head(_SHOWN).itertuples()
                if one.contribution > 0
            ]
        if len(self.unusual) and (self.verdict == UNKNOWN or not len(self.contributions)):
            lines.append(f"Least like {self.condition}:")
            lines += [
                f"  {self._beside_usual(one)}" for one in self.unusual.head(_SHOWN).itertuples()
            ]
        return "\n".join(map(printable, lines))

    def _beside_usual(self, one: Any) -> str:
        return (
            f"{one.column} is {_shown(one.value)}; usually {_shown(one.usual)} in {self.condition}"
        )


def explain(joint: Joint, scored: Scored, healthy: Label) -> TableExplanation:
    """Of the one row that was scored."""
    [verdict] = verdicts(joint, scored, healthy).to_dict("records")
    (ratings,), (chances,), conditions = scored.ratings, scored.probabilities, list(joint.spellings)
    sources, names = joint.encoding.sources, scored.table.columns
    known = np.unique(sources[~np.isnan(ratings) & (verdict["verdict"] != BAD_DATA)])

    def against_profile(condition: int) -> tuple[np.ndarray, list[Any]]:
        mean = joint.profiles[conditions[condition]].means[scored.match.profiles[0, condition]]
        terms = np.bincount(sources, joint.scatter.terms(ratings, mean))
        usual = joint.encoding.cells(mean)
        return terms[known], [usual[at] for at in known]

    best, *others = np.argsort(-scored.match.evidence[0], kind="stable").tolist()
    terms, usual = against_profile(best)
    values = scored.table.iloc[0, known].tolist()
    rows = pd.DataFrame({"column": names[known], "value": values, "usual": usual})
    against, contributions = None, rows[:0].assign(against=None, contribution=0.0)
    if others:
        healthy_ones = [at for at in others if conditions[at] == condition_key(healthy)]
        rival = (healthy_ones if chances[others[0]] < _NO_CHANCE else []) or others
        rival_terms, rival_usual = against_profile(rival[0])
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
