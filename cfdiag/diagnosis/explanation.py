"""Why a recording got its verdict, in dB, Hz, shaft orders and channel names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.cases import Case, condition_key, parts_of
from cfdiag.columns import Unreadable
from cfdiag.diagnosis.assessment import assess
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.reasons import MarksAlone, Reasons
from cfdiag.diagnosis.results import chances_of
from cfdiag.diagnosis.table import diagnosed
from cfdiag.diagnosis.verdicts import UNKNOWN, best_guesses
from cfdiag.labels import printable
from cfdiag.recording import Recording

_SHOWN = 5
_UNUSUAL = 20
_HIGHEST_ORDER = 100  # that an engineer thinks of as an order
_NO_CHANCE = 0.05
_PLAIN_SPREADS = 2.0
_PLACE = ["column", "channel", "family", "hz", "order", "change"]
_NEAREST = ["name", "label", "machine", "time", "distance", "id"]


def _empty(*columns: str) -> Callable[[], pd.DataFrame]:
    return lambda: pd.DataFrame(columns=list(columns))


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """A row of `diagnose`, with its reasons. Print it to read it.

    In the tables of columns, `hz` and `order` say where each lies, and `change` how many dB it
    rose over the baseline. That is NaN with no baseline, and for a column that is not a level.

    Attributes:
        ratings: the rating of each single condition.
        rating: that of the best condition, which `contributions` add up to.
        runner_up, runner_up_rating: the next best condition.
        against: the runner-up or, if that stands no chance against a fault, the healthy condition.
        contributions: one row a column, largest first: its share of the log odds between the best
            condition and `against`, times `rating`. With no rival, its share of the misfit.
        changes: the columns that are furthest from the baseline, in `spreads`.
        unusual: for `unknown`, those or, with no baseline, the furthest from the nearest profile.
        nearest: the most similar labelled cases. A distance of 1 is usual within a condition.
    """

    name: str
    verdict: str
    condition: Any
    confidence: float
    novelty: float
    severity: float
    note: str
    priority: str | None
    action: str
    rise: float
    ratings: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    rating: float = np.nan
    runner_up: Any = None
    runner_up_rating: float = np.nan
    against: Any = None
    contributions: pd.DataFrame = field(default_factory=_empty(*_PLACE, "contribution"))
    changes: pd.DataFrame = field(default_factory=_empty(*_PLACE, "spreads"))
    unusual: pd.DataFrame = field(default_factory=_empty(*_PLACE, "spreads"))
    nearest: pd.DataFrame = field(default_factory=_empty(*_NEAREST))

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self.verdict}"]
        if self.condition is not None:
            guess = "best guess " * (self.verdict == UNKNOWN)
            lines[0] += (
                f", {guess}{self.condition} (rating {self.rating:.2f}, novelty {self.novelty:.1f})"
            )
        lines.append(f"Action: {self.action}")
        lines += [f"Note: {self.note}"] * bool(self.note)
        if self.runner_up is not None:
            lines.append(f"Runner-up: {self.runner_up} (rating {self.runner_up_rating:.2f})")
        if self.against is not None:
            lines.append(f"Why not {self.against}, in shares of the rating:")
            lines += [f"  {reason_of(r)}: {r.contribution:+.3f}" for r in _top(self.contributions)]
            families = self.contributions.groupby("family")["contribution"].sum().nlargest(_SHOWN)
            lines.append("  by family: " + ", ".join(f"{k} {v:+.2f}" for k, v in families.items()))
        if len(self.changes):
            lines.append("Furthest from its baseline:")
            lines += [f"  {reason_of(row)}" for row in _top(self.changes.drop_duplicates("family"))]
        elif len(self.unusual):
            lines.append("Unusual, in spreads from the nearest taught condition:")
            lines += [f"  {place_of(row)}: {row.spreads:+.1f}" for row in _top(self.unusual)]
        if len(self.nearest):
            lines.append("Nearest confirmed cases:")
            lines += [
                f"  {c.name}: {c.label} (distance {c.distance:.1f})" for c in _top(self.nearest)
            ]
        return "\n".join(map(printable, lines))


def explain(
    knowledge: Knowledge, cases: Sequence[Case], recording: Recording | Unreadable
) -> Explanation:
    table, readings, [recording] = diagnosed(knowledge, [recording], lambda filled: filled)
    row = {one.name: table[one.name][0] for one in fields(Explanation) if one.name in table}
    row["name"] = row["name"] or "recording 0"
    if row["condition"] is None or isinstance(recording, Unreadable):
        return Explanation(**row)
    [group] = assess(knowledge, readings)
    scores, marks = group.scores, knowledge.marks
    if group.found.parts:
        reasons = Reasons(knowledge, group, recording)
    else:
        reasons = MarksAlone(knowledge, group, recording, readings)
    labels = [*knowledge.labels, knowledge.pair_label(scores.pair[0])]
    chances, best = np.exp(scores.chances[0]), int(best_guesses(knowledge, group)[0][0])
    taught = {marks.index[condition] for condition in marks.taught}
    taught |= set() if group.found.parts else {marks.healthy}
    others = [
        one
        for one in np.argsort(-scores.chances[0], kind="stable").tolist()
        if one != best and (one in taught or chances[one] > _NO_CHANCE)
    ]
    rivals: dict[str, Any] = {}
    against = None
    if others:
        # Why a fault is not another, hopeless one is no reason for it. Why it is not health is.
        hopeless = chances[others[0]] < _NO_CHANCE and marks.healthy in others
        against = marks.healthy if hopeless else others[0]
        rivals = {"runner_up": labels[others[0]], "runner_up_rating": float(chances[others[0]])}
        rivals["against"] = labels[against or 0]
    shares = reasons.log_odds(best, against)
    shares *= row["confidence"] / (shares.sum() or 1)
    contributions = reasons.places.assign(contribution=shares)[shares != 0]
    apart = reasons.places.assign(spreads=reasons.spreads).dropna(subset="spreads")
    apart = apart.sort_values("spreads", key=abs, ascending=False, ignore_index=True)
    plain = apart[apart["spreads"].abs() > _PLAIN_SPREADS].groupby("family").head(_SHOWN)
    parts = dict(knowledge.parts)
    parts |= {part: part for part in parts_of(condition_key(row["condition"])) if part not in parts}
    ratings = chances_of(list(parts), knowledge, scores.chances, scores.pair)[0]
    ratings[[part == condition_key(row["condition"]) for part in parts]] = np.maximum(
        ratings[[part == condition_key(row["condition"]) for part in parts]], row["confidence"]
    )
    return Explanation(
        **row,
        **rivals,
        ratings=pd.Series(ratings, list(parts.values())),
        rating=float(row["confidence"]),
        contributions=contributions.sort_values("contribution", ascending=False, ignore_index=True),
        changes=plain.head(_UNUSUAL * reasons.has_baseline).reset_index(drop=True),
        unusual=apart.head(_UNUSUAL if row["verdict"] == UNKNOWN else 0),
        nearest=pd.DataFrame(
            [
                (case.name or case.id, case.label, case.machine, case.time, distance, case.id)
                for distance, case in reasons.nearest(cases, _SHOWN)
            ],
            columns=_NEAREST,
            dtype=object,
        ).astype({"distance": float}),
    )


def _top(table: pd.DataFrame) -> list[Any]:
    return list(table.head(_SHOWN).itertuples())


def place_of(row: Any) -> str:
    """A row of a table of columns by name, in both Hz and orders where known."""
    if np.isnan(row.hz) or not row.order < _HIGHEST_ORDER:
        return str(row.column)
    return (
        f"{row.column} ({row.order:.2f}x)"
        if row.column.endswith("Hz")
        else f"{row.column} ({row.hz:.0f} Hz)"
    )


def reason_of(row: Any) -> str:
    """The same, with how far it rose or fell."""
    if np.isnan(row.change):
        return place_of(row)
    return f"{place_of(row)} {'rose' if row.change > 0 else 'fell'} {abs(row.change):.1f} dB"
