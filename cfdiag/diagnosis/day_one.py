"""Builds the model for a plant's first day, which has the fault table but no cases."""

from dataclasses import replace
from functools import cache
from typing import Any

from cfdiag.columns import Layout
from cfdiag.diagnosis.diagnoser import Diagnoser
from cfdiag.diagnosis.intake import windows_kept
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.learning import Learner


def pretrained(faults: Any = None) -> Diagnoser:
    """Return a `Diagnoser` with the built-in conditions, any further `faults`, and no cases.

    The model can ingest cases and be saved like any other.
    """
    model = Diagnoser(faults=faults)
    knowledge = _built_in() if faults is None else _without_cases(model)
    model._learner = Learner(knowledge, [], windows_kept(1))
    return model


@cache
def _built_in() -> Knowledge:
    return _without_cases(Diagnoser())


def _without_cases(model: Diagnoser) -> Knowledge:
    """Return knowledge with one empty layout, which sets the columns of the first cases."""
    layout = Layout(12000.0, 6000.0, 1.0, 1, None, "g", tuple(model.intake().families))
    return replace(model.learn([layout], []), pretrained=True)
