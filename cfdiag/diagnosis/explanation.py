"""Explains a recording's verdict in mm/s, dB, Hz, shaft orders and channel names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.cases import Case, condition_key, parts_of
from cfdiag.columns import Unreadable
from cfdiag.diagnosis.assessment import Assessment
from cfdiag.diagnosis.evidence import CHANGES, evidence_of
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.results import chances_of
from cfdiag.diagnosis.similarity import Similarity
from cfdiag.diagnosis.table import EXPLANATION, Diagnosed, Table, diagnosed
from cfdiag.diagnosis.verdicts import UNEXPLAINED, UNKNOWN
from cfdiag.faults import as_rises
from cfdiag.finding import Finding, findings_in
from cfdiag.labels import printable
from cfdiag.priors import SURE_OF_FAULT
from cfdiag.recording import Recording
from cfdiag.symptoms import IS_IMPACT, SYMPTOMS

_MAX_PRINTED = 5
_MAX_UNUSUAL_COLUMNS = 20
_NEGLIGIBLE_CHANCE = 0.05
_UNUSUAL_SPREADS = 3.0
_LOCATION_COLUMNS = ["column", "channel", "family", "hz", "order", "change"]
_NEAREST_COLUMNS = ["name", "label", "machine", "time", "distance", "id"]


def _empty(*columns: str) -> Callable[[], pd.DataFrame]:
    return lambda: pd.DataFrame(columns=list(columns))


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """A row of `diagnose`, with its reasons. Print it to read it.

    In `contributions` and `unusual`, `hz` and `order` say where each column lies, and `change` how
    many dB it rose over the baseline. `change` is NaN with no baseline, or if it is not a level.

    Attributes:
        findings: each fault, with its part and the symptoms that show it.
        evidence: the impacts that were found and what rose most, in sentences.
        changes: every line and band that rose by more than noise does, the largest first, with
            its RMS `before` and `after`.
        ratings: the rating of each single condition.
        rating: the rating of the best condition, which `contributions` add up to.
        runner_up, runner_up_rating: the next best condition.
        against: the condition that `contributions` compare the best one with. This is the
            runner-up, or the healthy condition if the runner-up is very unlikely.
        contributions: each column's share of `rating`, largest first. If symptoms named the
            fault, the columns are those symptoms. Otherwise they are the fingerprint's, weighted
            by how much better the best condition fits each than `against` does.
        unusual: for `unknown`, the columns that are furthest from the baseline or, with none, from
            the nearest taught condition. `spreads` is that distance in standard deviations.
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
    findings: tuple[Finding, ...] = ()
    evidence: list[str] = field(default_factory=list)
    changes: pd.DataFrame = field(default_factory=_empty(*CHANGES))
    ratings: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    rating: float = np.nan
    runner_up: Any = None
    runner_up_rating: float = np.nan
    against: Any = None
    contributions: pd.DataFrame = field(default_factory=_empty(*_LOCATION_COLUMNS, "contribution"))
    unusual: pd.DataFrame = field(default_factory=_empty(*_LOCATION_COLUMNS, "spreads"))
    nearest: pd.DataFrame = field(default_factory=_empty(*_NEAREST_COLUMNS))

    def __repr__(self) -> str:
        heading = f"{self.name}: {self.verdict}"
        if self.condition not in (None, UNEXPLAINED):
            guess = "best guess " * (self.verdict == UNKNOWN)
            heading += f", {guess}{self.condition} (rating {self.rating:.2f})"
        lines = [heading, f"Action: {self.action}", *[f"Note: {self.note}"] * bool(self.note)]
        if self.runner_up_rating > _NEGLIGIBLE_CHANCE:
            lines.append(f"Runner-up: {self.runner_up} (rating {self.runner_up_rating:.2f})")
        lines += _section("Evidence:", self.evidence)
        if not self.evidence:
            outlying = self.unusual[self.unusual["spreads"].abs() > _UNUSUAL_SPREADS].head(
                _MAX_PRINTED
            )
            unusual = [f"{row.column}: {row.spreads:+.1f}" for row in outlying.itertuples()]
            lines += _section(
                "Unusual features, in standard deviations from the taught cases:", unusual
            )
        cases = self.nearest.itertuples()
        nearest = [f"{case.name}: {case.label} (distance {case.distance:.1f})" for case in cases]
        return "\n".join(map(printable, lines + _section("Nearest confirmed cases:", nearest)))


def explain(
    knowledge: Knowledge, cases: Sequence[Case], recording: Recording | Unreadable
) -> Explanation:
    return _explanation_of(knowledge, cases, diagnosed(knowledge, [recording]), 0)


@dataclass(frozen=True)
class Explainer:
    """Explains every row of a diagnosis, from the measurements that it has already made.

    Attributes:
        convert: turns each `Explanation` into what is kept of it, or True to keep it whole.
    """

    cases: Sequence[Case]
    convert: Callable[[Explanation], Any] | bool

    def __call__(self, knowledge: Knowledge, diagnosis: Diagnosed) -> Table:
        column = np.empty(len(diagnosis.readings), object)
        for at in range(len(column)):
            explanation = _explanation_of(knowledge, self.cases, diagnosis, at)
            column[at] = self.convert(explanation) if callable(self.convert) else explanation
        return {EXPLANATION: column}


def _explanation_of(
    knowledge: Knowledge, cases: Sequence[Case], diagnosis: Diagnosed, position: int
) -> Explanation:
    table = diagnosis.table
    parts = {
        column.name: table[column.name][position]
        for column in fields(Explanation)
        if column.name in table
    }
    parts |= {
        "name": parts["name"] or f"recording {position}",
        "findings": tuple(findings_in(parts["findings"])),
    }
    if parts["condition"] is None:
        return Explanation(**parts)
    [group] = (group for group in diagnosis.groups if position in group.positions)
    row, measurement = (
        int(np.searchsorted(group.positions, position)),
        diagnosis.readings.measured[position],
    )
    key = condition_key(parts["condition"])
    parts["evidence"], parts["changes"] = evidence_of(group.examined[row], measurement)
    chances = np.exp(group.chances[row])
    first = condition_key(parts["findings"][0].condition) if parts["findings"] else key
    best = knowledge.index.get(key, knowledge.index.get(first, int(chances.argmax())))
    parts["rating"] = float(chances[best] if key == UNEXPLAINED else parts["confidence"])
    parts["ratings"] = _ratings(knowledge, group.chances[[row]], key, parts["rating"])
    runner_up, against = _runner_up_and_against(knowledge, chances, best)
    if runner_up is not None and against is not None:
        parts |= {"runner_up": knowledge.labels[runner_up], "against": knowledge.labels[against]}
        parts["runner_up_rating"] = float(chances[runner_up])

    terms = _symptom_contributions(knowledge, group, row)
    if group.match.by_layout:
        similarity = Similarity(knowledge, group, row, measurement.channels)
        if terms.empty or group.scores.matched[row, best] >= np.log(SURE_OF_FAULT):
            terms = similarity.locations.assign(
                contribution=similarity.contributions(best, against)
            )
        parts["nearest"] = _nearest(similarity, cases)
        if parts["verdict"] == UNKNOWN:
            unusual = similarity.locations.assign(spreads=similarity.spreads).dropna(
                subset="spreads"
            )
            unusual = unusual.sort_values("spreads", key=abs, ascending=False, ignore_index=True)
            parts["unusual"] = unusual.head(_MAX_UNUSUAL_COLUMNS)
    terms["contribution"] *= parts["rating"] / (terms["contribution"].sum() or 1)
    terms = terms[terms["contribution"] != 0]
    parts["contributions"] = terms.sort_values("contribution", ascending=False, ignore_index=True)
    return Explanation(**parts)


def _ratings(knowledge: Knowledge, chances: np.ndarray, key: str, rating: float) -> pd.Series:
    diagnosed_parts = [] if key == UNEXPLAINED else parts_of(key)
    parts = {**knowledge.parts, **{part: knowledge.label_of(part) for part in diagnosed_parts}}
    ratings = chances_of(list(parts), knowledge, chances, np.zeros_like(chances))[0]
    return pd.Series(
        np.maximum(ratings, rating * np.isin([*parts], diagnosed_parts)), list(parts.values())
    )


def _runner_up_and_against(
    knowledge: Knowledge, chances: np.ndarray, best: int
) -> tuple[int | None, int | None]:
    """Return the second-best condition, and the condition to explain the best one against.

    When no other fault comes close, the useful question is why the machine is not healthy.
    """
    healthy = knowledge.index[knowledge.healthy]
    known = {knowledge.index[key] for key in knowledge.spellings} or {healthy}
    ranked = np.argsort(-chances, kind="stable").tolist()
    others = [
        at for at in ranked if at != best and (at in known or chances[at] > _NEGLIGIBLE_CHANCE)
    ]
    if not others:
        return None, None
    is_hopeless = chances[others[0]] < _NEGLIGIBLE_CHANCE and healthy in others
    return others[0], healthy if is_hopeless else others[0]


def _symptom_contributions(knowledge: Knowledge, group: Assessment, row: int) -> pd.DataFrame:
    """Return what each symptom adds to the ratings of the faults that were named."""
    examined, signatures, terms = group.examined[row], knowledge.signatures, np.zeros(len(SYMPTOMS))
    for named in group.named[row]:
        signature = signatures.matrix[signatures.conditions.index(named.condition)]
        terms += named.symptoms * signature * np.nan_to_num(as_rises(examined.symptoms))
    change = np.where(IS_IMPACT, np.nan, examined.symptoms)
    known = {"column": SYMPTOMS, "family": "symptoms", "change": change, "contribution": terms}
    return (
        pd.DataFrame(known).reindex(columns=[*_LOCATION_COLUMNS, "contribution"])[terms > 0].copy()
    )


def _nearest(similarity: Similarity, cases: Sequence[Case]) -> pd.DataFrame:
    rows = [
        (case.name or case.id, case.label, case.machine, case.time, distance, case.id)
        for distance, case in similarity.nearest(cases, _MAX_PRINTED)
    ]
    return pd.DataFrame(rows, columns=_NEAREST_COLUMNS, dtype=object).astype({"distance": float})


def _section(heading: str, items: Sequence[str]) -> list[str]:
    return [heading, *(f"  {item}" for item in items)] if items else []
