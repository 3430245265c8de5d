"""What evaluation and the report need of a model's private parts. Only this file reaches in."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from cfdiag.columns import Windows, defects
from cfdiag.diagnosis.casebook import Casebook
from cfdiag.diagnosis.cases import Case
from cfdiag.diagnosis.diagnoser import Diagnoser
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.layout import Layout
from cfdiag.errors import InputError


def casebook(model: Diagnoser) -> Casebook:
    if not isinstance(model, Diagnoser):
        raise InputError(f"model is a {type(model).__name__}; give a fitted cfdiag.Diagnoser")
    return model._fitted()


def trained(model: Diagnoser, layout: Layout, taught: Sequence[Case]) -> Knowledge:
    """What `fit` would learn from these cases, on the calling thread. The model is unchanged."""
    serial = copy(model).set_params(n_jobs=1)
    return serial._trained(layout, taught, model.healthy, model._choices())[0]


def factor_scores(knowledge: Knowledge, ratings: np.ndarray) -> np.ndarray:
    """(rows, rank): where rows of ratings lie along the factors, largest factor first."""
    factors = knowledge.learnt.factors
    return np.nan_to_num((ratings - factors.centre) * factors.scale) @ factors.basis


def envelope_power(windows: Windows, shaft_hz: float, top_hz: float) -> np.ndarray:
    """(windows, bands + 1, bins): the envelope spectra, over their floor, that defects are read
    from. The last is that of all bands together."""
    turn = np.full(len(windows), shaft_hz / windows.bin_hz)
    bins = int(top_hz / windows.bin_hz) + 2
    return np.expm1(defects.envelope_prominence(windows, np.arange(len(windows)), turn, bins))
