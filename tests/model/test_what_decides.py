"""The answers come from the factors and the signatures: take either away, and they are worse."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.model import factors


def remounted(recordings, seed):
    """As if the sensor were put back each time on another spot: the spectrum tilts at random."""
    poles = np.random.default_rng(seed).uniform(-0.9, 0.9, (len(recordings), 3))
    return [
        replace(
            taken, signal=lfilter([1], np.poly(p), taken.signal, axis=0), bearing=None, rpm=None
        )
        for taken, p in zip(recordings, poles, strict=True)
    ]


def test_the_factors_tell_a_faint_fault_from_nuisance_variation(monkeypatch):
    def accuracy():
        options = {"conditions": ["normal", "outer"], "machines": ["pump"], "severity": 0.3}
        taught, labels = simulate(**options, per_condition=30, random_state=0)
        tried, truth = simulate(**options, per_condition=30, random_state=1)
        model = cfdiag.Diagnoser().fit(remounted(taught, 0), labels)
        return model.score(remounted(tried, 1), truth)

    assert accuracy() >= 0.95
    fitted = factors.factorize
    monkeypatch.setattr(
        factors, "factorize", lambda *given: [0 * array for array in fitted(*given)]
    )
    assert accuracy() <= 0.8


@pytest.mark.parametrize("fault", ["outer", "inner"])
def test_a_signature_carries_a_plants_own_label_to_a_machine_never_taught(fault):
    taught, labels = simulate(conditions=["normal", fault], machines=2, random_state=0)
    model = cfdiag.Diagnoser().fit(taught, [label.replace(fault, "worn") for label in labels])
    untaught, _ = simulate(conditions=fault, machines=["fan", "press"], duration=4, random_state=1)
    table = model.diagnose(untaught)
    assert (table["verdict"] == "fault").all() and (table["condition"] == "worn").all()
    signatures = model.knowledge_.signatures
    signatures.matrix[signatures.conditions.index("worn")] = 0
    assert (model.diagnose(untaught)["condition"] == fault).all()
