"""What evaluation and the report need of a model's private parts. Only this file reaches in."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from cfdiag.columns import Windows, defects
from cfdiag.diagnosis import explanation
from cfdiag.diagnosis.assessment import assess
from cfdiag.diagnosis.casebook import Casebook
from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.diagnoser import Diagnoser
from cfdiag.diagnosis.explanation import Explanation
from cfdiag.diagnosis.groups import groups
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.layout import Layout
from cfdiag.diagnosis.rating import rate
from cfdiag.errors import InputError
from cfdiag.recording import Recording

_NO_CHANCE = 0.05


def casebook(model: Diagnoser) -> Casebook:
    if not isinstance(model, Diagnoser):
        raise InputError(f"model is a {type(model).__name__}; give a fitted cfdiag.Diagnoser")
    return model._fitted()


def trained(model: Diagnoser, layout: Layout, taught: Sequence[Case]) -> Knowledge:
    """What `fit` would learn from these cases, on the calling thread. The model is unchanged."""
    serial = copy(model).set_params(n_jobs=1)
    return serial._trained(layout, taught, model.healthy, model._choices())[0]


def explain_plainly(model: Diagnoser, recording: Recording) -> Explanation:
    """`explain`, but with a rival worth naming where the runner-up stands no chance.

    A fault is then held against health, and health against the likeliest taught fault.
    """
    told, knowledge = model.explain(recording), casebook(model).knowledge
    if not told.runner_up_rating < _NO_CHANCE:
        return told
    [group] = groups(knowledge, rate(knowledge.layout, [recording]))
    found = assess(knowledge, group)
    best, *others = np.argsort(-found.scores[0], kind="stable").tolist()
    taught = [one for one in others if one < len(knowledge.labels)]
    rival = max(taught, key=lambda one: one == knowledge.healthy)
    odds = explanation._log_odds(knowledge, group, found, best, rival)
    shares = odds * told.rating / (odds.sum() or 1)
    table = explanation._places(knowledge, recording).assign(contribution=shares)[shares != 0]
    return replace(
        told,
        runner_up=knowledge.labels[rival],
        runner_up_rating=float(np.exp(found.scores[0, rival])),
        contributions=table.sort_values("contribution", ascending=False, ignore_index=True),
    )


def place_of(row: Any) -> str:
    """A column of an explanation as it prints: its name, in both Hz and orders where known."""
    return explanation._where(row)


def factor_scores(knowledge: Knowledge, ratings: np.ndarray) -> np.ndarray:
    """(rows, rank): where rows of ratings lie along the factors, largest factor first."""
    factors = knowledge.learnt.factors
    return np.nan_to_num((ratings - factors.centre) * factors.scale) @ factors.basis


def envelope_power(windows: Windows, shaft_hz: float, top_hz: float) -> np.ndarray:
    """(windows, bands + 1, bins): the envelope spectra, over their floor, that defects are read
    from. The last is that of all bands together."""
    turn = np.full(len(windows), shaft_hz / windows.bin_hz)
    bins = int(top_hz / windows.bin_hz) + 2
    return np.expm1(defects._prominence(windows, np.arange(len(windows)), turn, bins))
