"""Why a recording got its verdict, in Hz, shaft orders and channel names."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cfdiag.columns.defects import strike_orders
from cfdiag.diagnosis import noise
from cfdiag.diagnosis.assessment import Assessment, assess
from cfdiag.diagnosis.casebook import Casebook
from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.factors import Scorer
from cfdiag.diagnosis.groups import Group, groups
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.rating import Unreadable, rate
from cfdiag.diagnosis.transfer import transferred
from cfdiag.diagnosis.verdicts import UNKNOWN, verdicts
from cfdiag.labels import printable
from cfdiag.recording import Recording

_SHOWN = 5
_UNUSUAL = 20
_HIGHEST_ORDER = 100  # that an engineer thinks of as an order
_NO_CHANCE = 0.05
_PLACE = ["column", "channel", "family", "hz", "order"]
_NEAREST = ["name", "label", "machine", "time", "distance", "id"]
_COMPARED_AT_ONCE = 4096


def _empty(*columns: str) -> Callable[[], pd.DataFrame]:
    return lambda: pd.DataFrame(columns=list(columns))


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """A row of `diagnose`, with its reasons. Print it to read it.

    Attributes:
        ratings: the rating of each single condition.
        rating: that of the best condition, which `contributions` add up to.
        runner_up, runner_up_rating: the next best condition.
        against: the runner-up or, if that stands no chance against a fault, the healthy condition.
        contributions: one row a column, largest first: its share of the log odds between the best
            condition and `against`, times `rating`. `hz` and `order` say where it lies.
        unusual: for `unknown`, the columns that differ most from the nearest item, in spreads.
        nearest: the most similar labelled cases. A distance of 1 is usual within a condition.
    """

    name: str
    verdict: str
    condition: Any
    confidence: float
    novelty: float
    severity: float
    note: str
    ratings: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    rating: float = np.nan
    runner_up: Any = None
    runner_up_rating: float = np.nan
    against: Any = None
    contributions: pd.DataFrame = field(default_factory=_empty(*_PLACE, "contribution"))
    unusual: pd.DataFrame = field(default_factory=_empty(*_PLACE, "spreads"))
    nearest: pd.DataFrame = field(default_factory=_empty(*_NEAREST))

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self.verdict}"]
        if self.condition is not None:
            lines[0] += f", {self.condition} (rating {self.rating:.2f}, novelty {self.novelty:.1f})"
        lines += [f"Note: {self.note}"] * bool(self.note)
        if self.runner_up is not None:
            lines.append(f"Runner-up: {self.runner_up} (rating {self.runner_up_rating:.2f})")
            lines.append(f"Why not {self.against}, in shares of the rating:")
            families = self.contributions.groupby("family")["contribution"].sum().nlargest(_SHOWN)
            lines += [
                f"  {place_of(row)}: {row.contribution:+.3f}" for row in _top(self.contributions)
            ]
            lines.append("  by family: " + ", ".join(f"{k} {v:+.2f}" for k, v in families.items()))
        if len(self.unusual):
            lines.append("Unusual, in spreads from the nearest taught condition:")
            lines += [f"  {place_of(row)}: {row.spreads:+.1f}" for row in _top(self.unusual)]
        if len(self.nearest):
            lines.append("Nearest confirmed cases:")
            lines += [
                f"  {c.name}: {c.label} (distance {c.distance:.1f})" for c in _top(self.nearest)
            ]
        return "\n".join(map(printable, lines))


def explain(book: Casebook, recording: Recording | Unreadable) -> Explanation:
    knowledge, cases = book.snapshot()
    rated = rate(knowledge.layout, [recording])
    row = {name: values[0] for name, values in verdicts(knowledge, rated).items()}
    row["name"] = row["name"] or "recording 0"
    if row["condition"] is None or isinstance(recording, Unreadable):
        return Explanation(**row)
    [group] = groups(knowledge, rated)
    found, places = assess(group), _places(knowledge, recording)
    labels = [*knowledge.labels, knowledge.pair_label(found.pair[0])]
    chances = np.exp(found.scores[0])
    best, *others = np.argsort(-found.scores[0], kind="stable").tolist()
    others = [one for one in others if one < len(knowledge.labels) or chances[one] > _NO_CHANCE]
    scorer, columns, ratings = _regime(group, found)
    rivals: dict[str, Any] = {}
    if others:
        # Why a fault is not another, hopeless one is no reason for it. Why it is not health is.
        hopeless = chances[others[0]] < _NO_CHANCE and knowledge.healthy in others
        against = knowledge.healthy if hopeless and knowledge.healthy is not None else others[0]
        shares = _log_odds(group, found, best, against)
        rivals = {"runner_up": labels[others[0]], "runner_up_rating": float(chances[others[0]])}
        rivals["against"] = labels[against]
    else:  # with health alone taught, every column that was heard has the same say
        shares = np.bincount(columns, minlength=len(places)).astype(float)
    reasons = places.assign(contribution=shares * chances[best] / (shares.sum() or 1))[shares != 0]

    apart = scorer.fold_in.scaled(ratings) - scorer.fold_in.scaled(scorer.expected[found.item[0]])
    unusual = places.iloc[columns].assign(spreads=apart / scorer.fold_in.weights)
    unusual = unusual.sort_values("spreads", key=abs, ascending=False, ignore_index=True)
    return Explanation(
        **row,
        **rivals,
        ratings=pd.Series(knowledge.ratings(found.scores, found.pair)[0], knowledge.parts[0]),
        rating=float(chances[best]),
        contributions=reasons.sort_values("contribution", ascending=False, ignore_index=True),
        unusual=unusual.head(_UNUSUAL if row["verdict"] == UNKNOWN else 0),
        nearest=_nearest(group, cases),
    )


def _regime(group: Group, found: Assessment) -> tuple[Scorer, np.ndarray, np.ndarray]:
    """The scorer that judged a recording, its columns, and the ratings that it was given."""
    if not found.regime[0]:
        return group.view.scorer, group.view.scorer.fold_in.columns, group.means[0]
    scorer = group.view.noisy[found.regime[0]]
    columns = noise.columns(group.knowledge.layout)[scorer.fold_in.columns]
    return scorer, columns, noise.spectra(group.knowledge.layout, group.means)[0]


def _log_odds(group: Group, found: Assessment, best: int, rival: int) -> np.ndarray:
    """Each column's part of the difference between two scores."""
    knowledge = group.knowledge
    odds = np.zeros(knowledge.layout.width)
    taught = int(found.scores[0, :-1].argmax())
    pair = len(knowledge.labels)
    # An untaught pair has the fingerprint of the best taught condition, and its own marks.
    own, other = (taught if one == pair else one for one in (best, rival))
    scorer, columns, ratings = _regime(group, found)
    losses = found.losses[0]
    items = [
        np.where(knowledge.items.condition_of == c, losses, np.inf).argmin() for c in (own, other)
    ]
    near, far = scorer.fold_in.scaled(scorer.expected[items])
    terms = scorer.fold_in.unexplained(near - far) * (
        2 * scorer.fold_in.scaled(ratings) - near - far
    )
    if terms.sum():
        lead = found.fingerprint[0, own] - found.fingerprint[0, other]
        odds[columns] = lead * terms / terms.sum()

    told = transferred(group, np.zeros(1, int), found.standing[0], found.nearest)
    if told is not None:
        columns = knowledge.cold_start.columns
        odds[columns[told.naming_columns]] += told.naming[0, own] - told.naming[0, other]
        odds[columns[told.pairing_columns]] += told.pairing[0] * (
            int(best == pair) - int(rival == pair)
        )
    return odds


def _places(knowledge: Knowledge, recording: Recording) -> pd.DataFrame:
    """Where each column lies, in both Hz and orders if the speed is known."""
    layout = knowledge.layout
    order = layout.orders.copy()
    if recording.bearing and layout.defects.size:
        order[layout.defects] = strike_orders(np.array(astuple(recording.bearing), float))
    shaft_hz = (recording.rpm or np.nan) / 60
    own = recording.channels if layout.channel_count == 1 else None
    channels = own or [layout.channel_name(at) for at in range(layout.channel_count)]
    return pd.DataFrame({
        "column": layout.names(),
        "channel": np.array(channels, object)[layout.channel_of],
        "family": layout.family_of,
        "hz": np.where(np.isnan(layout.hz), order * shaft_hz, layout.hz),
        "order": np.where(np.isnan(order), layout.hz / shaft_hz, order),
    })  # fmt: skip


def _nearest(group: Group, cases: Sequence[Case]) -> pd.DataFrame:
    cases = [case for case in cases if case.label is not None]
    scorer = group.view.scorer.fold_in.against(group.means)
    distances = []
    for start in range(0, len(cases), _COMPARED_AT_ONCE):
        some = cases[start : start + _COMPARED_AT_ONCE]
        counts = np.array([len(case.ratings) for case in some])
        rows = np.concatenate([case.ratings for case in some], dtype=np.float32)
        missing = np.isnan(rows)
        # A case is compared on the columns that both have, and is not nearer for lacking some.
        shared = 1 - missing[:, scorer.fold_in.columns].mean(axis=1)
        losses = scorer.losses(np.where(missing, group.means, rows))[:, 0] / np.maximum(
            shared, 1e-9
        )
        distances.append(np.add.reduceat(losses, np.cumsum(counts) - counts) / counts)
    distance = np.concatenate(distances) / (2 * group.view.calibration.typical)
    found = [
        (case.name or case.id, case.label, case.machine, case.time, distance[at], case.id)
        for at in np.argsort(distance, kind="stable")[:_SHOWN]
        for case in [cases[at]]
    ]
    return pd.DataFrame(found, columns=_NEAREST, dtype=object).astype({"distance": float})


def _top(table: pd.DataFrame) -> list[Any]:
    return list(table.head(_SHOWN).itertuples())


def place_of(row: Any) -> str:
    """A row of `contributions` or `unusual` by name, in both Hz and orders where known."""
    if np.isnan(row.hz) or not row.order < _HIGHEST_ORDER:
        return str(row.column)
    return (
        f"{row.column} ({row.order:.2f}x)"
        if row.column.endswith("Hz")
        else f"{row.column} ({row.hz:.0f} Hz)"
    )
