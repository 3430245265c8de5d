"""Computes the accuracy figures from the held-out predictions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfdiag.cases import Label, condition_key
from cfdiag.diagnosis import BAD_DATA, FAULT, NORMAL, UNKNOWN, VERDICTS
from cfdiag.evaluation.interval import balanced_accuracy_interval


class Count(NamedTuple):
    """Says how many recordings were `found`, out `of` those to which it could happen."""

    found: int
    of: int

    def __str__(self) -> str:
        return f"{self.found:,} of {self.of:,}" if self.of else "not measured"


@dataclass(eq=False)
class Scores:
    """Holds one method's figures. A recording counts if its condition was taught in its fold.

    Attributes:
        balanced_accuracy: the mean recall. It is NaN unless two conditions could be tested.
        interval: its 95% interval, from resampling whole groups.
        recall: for each condition, the share named rightly; NaN if it could not be tested.
        confusion: recordings by true condition (rows) and named condition (columns).
        faults_called_normal: this counts untaught faults too, since they do as much harm.
        false_alarms: healthy recordings called a fault.
        healthy_unknown: healthy recordings left as `unknown`, whatever their priority.
        unknown: recordings left as `unknown`. Their best guess counts towards recall.
        wrong_verdicts: of the recordings called normal or a fault, those named wrongly.
    """

    balanced_accuracy: float
    interval: tuple[float, float]
    recall: pd.Series
    confusion: pd.DataFrame
    faults_called_normal: Count
    false_alarms: Count
    healthy_unknown: Count
    unknown: Count
    wrong_verdicts: Count

    def to_dict(self) -> dict[str, Any]:
        counts = {k: v._asdict() for k, v in vars(self).items() if isinstance(v, Count)}
        return {
            "balanced_accuracy": or_none(self.balanced_accuracy),
            "interval": [or_none(end) for end in self.interval],
            "recall": {str(label): or_none(share) for label, share in self.recall.items()},
            "confusion": {
                str(label): {str(named): int(count) for named, count in row.items()}
                for label, row in self.confusion.iterrows()
            },
            **counts,
        }


class HeldOutScores(Scores):
    """Holds cfdiag's figures and the baseline's. `Evaluation` describes the attributes."""

    def __init__(
        self,
        by: str,
        promise: str,
        predictions: pd.DataFrame,
        left_out: pd.DataFrame,
        healthy: Label,
        units: np.ndarray,
        noun: str,
        baseline_input: str,
    ) -> None:
        self.noun, self.baseline_input = noun, baseline_input
        self.by, self.promise, self.healthy = by, promise, healthy
        self.predictions, self.left_out = predictions, left_out
        super().__init__(**vars(_scores(predictions, healthy, units)))
        guesses = predictions["baseline"]
        verdicts = np.where(_has_label(guesses, healthy), NORMAL, FAULT)
        self.baseline = _scores(
            predictions.assign(condition=guesses, verdict=verdicts), healthy, units
        )

    @cached_property
    def untaught(self) -> pd.DataFrame:
        rows = self.predictions[~self.predictions["taught"]]
        table = _crosstab(rows["label"], rows["verdict"]).reindex(columns=VERDICTS, fill_value=0)
        return table.rename_axis(index="condition", columns=None)


def _scores(rows: pd.DataFrame, healthy: Label, units: np.ndarray) -> Scores:
    conditions = sorted(
        set(rows["label"]), key=lambda label: (not _has_label([label], healthy)[0], str(label))
    )
    taught, is_healthy = rows["taught"].to_numpy(), _has_label(rows["label"], healthy)
    is_correct, verdict = (
        (rows["label"] == rows["condition"]).to_numpy(),
        rows["verdict"].to_numpy(),
    )

    named = rows["condition"].where(rows["condition"].notna(), BAD_DATA)[taught]
    confusion = _crosstab(rows["label"][taught], named)
    tested = [label for label in conditions if label in confusion.index]
    others = [label for label in confusion.columns if label not in tested]
    confusion = confusion.reindex(index=tested, columns=tested + others, fill_value=0)
    recalls = np.diagonal(confusion) / confusion.sum(axis=1)

    accuracy, interval = math.nan, (math.nan, math.nan)
    if len(tested) > 1:
        accuracy = float(recalls.mean())
        interval = balanced_accuracy_interval(
            is_correct[taught], rows["label"].to_numpy()[taught], units[taught]
        )

    def count(found: np.ndarray, among: np.ndarray) -> Count:
        return Count(int((found & among).sum()), int(among.sum()))

    return Scores(
        balanced_accuracy=accuracy,
        interval=interval,
        recall=recalls.reindex(conditions).astype(float).rename("recall"),
        confusion=confusion,
        faults_called_normal=count(
            verdict == NORMAL, ~is_healthy & rows["healthy_taught"].to_numpy()
        ),
        false_alarms=count(verdict == FAULT, is_healthy & taught),
        healthy_unknown=count(verdict == UNKNOWN, is_healthy & taught),
        unknown=count(verdict == UNKNOWN, taught),
        wrong_verdicts=count(~is_correct, taught & np.isin(verdict, [NORMAL, FAULT])),
    )


def _has_label(labels: Any, wanted: Label) -> np.ndarray:
    return np.array([condition_key(label) == condition_key(wanted) for label in labels], bool)


def _crosstab(truth: pd.Series, named: pd.Series) -> pd.DataFrame:
    """Count each pair of labels. pandas' own cannot sort labels that mix text and numbers."""
    (rows, index), (columns, names) = pd.factorize(truth), pd.factorize(named)
    counts = np.zeros((len(index), len(names)), int)
    np.add.at(counts, (rows, columns), 1)
    return pd.DataFrame(counts, index.rename("true"), names.rename("named"))


def or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
