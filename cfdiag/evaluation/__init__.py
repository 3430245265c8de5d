"""How well a model would do on what it has not seen, measured without leaks."""

from cfdiag.evaluation.result import Count, Evaluation, Scores
from cfdiag.evaluation.run import evaluate

__all__ = ["Count", "Evaluation", "Scores", "evaluate"]
