"""Defines the result of an evaluation, which users print and export."""

from typing import Any

import pandas as pd

from cfdiag.evaluation import wording
from cfdiag.evaluation.scores import Count, HeldOutScores, Scores, or_none

__all__ = ["Count", "Evaluation", "Scores"]


class Evaluation(HeldOutScores):
    """Holds cfdiag's `Scores` and the predictions behind them. Print it to read it.

    Attributes:
        by: what was held out: `machine`, `recording`, `stretch` or a column's name.
        promise: what the figures do and do not say.
        baseline: the `Scores` of logistic regression on the log spectrum, on the same folds.
        predictions: a row for each tested recording, indexed by its position: the columns of
            `diagnose`, its `label`, `group` and `fold`, the `baseline`'s answer, and whether its
            condition (`taught`) and the healthy one (`healthy_taught`) were in the training fold.
        untaught: for each condition that a training fold lacked, the verdicts that it got.
        left_out: the name and cause of each recording that took no part.
    """

    def to_dict(self) -> dict[str, Any]:
        """Return everything as values that `json.dumps` takes. A figure not measured is None."""
        return {
            "by": self.by,
            "groups": int(self.predictions["group"].nunique()),
            "folds": int(self.predictions["fold"].nunique()),
            "promise": self.promise,
            **super().to_dict(),
            "baseline": self.baseline.to_dict(),
            "untaught": {str(label): row.to_dict() for label, row in self.untaught.iterrows()},
            "left_out": _records(self.left_out),
            "predictions": _records(self.predictions),
        }

    def __repr__(self) -> str:
        return wording.summary(self)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{str(k): or_none(v) for k, v in row.items()} for row in table.to_dict("records")]
