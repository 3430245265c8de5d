"""Measures how well a model would do on data that it has not seen."""

from cfdiag.evaluation.result import Count, Evaluation, Scores
from cfdiag.evaluation.run import evaluate

__all__ = ["Count", "Evaluation", "Scores", "evaluate"]
