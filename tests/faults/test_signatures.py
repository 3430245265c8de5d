"""The joint matrix of the fault table and confirmed cases, and the names that it gives."""

from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cfdiag.factor import Factorization
from cfdiag.faults import Row, Signatures, named_faults
from cfdiag.faults.table import BUILT_IN
from cfdiag.priors import SURE_OF_FAULT, TABLE_CASES
from cfdiag.symptoms import COLUMN, IS_IMPACT, SYMPTOMS


class Parts:
    """A machine that may have any part but these."""

    def __init__(self, *lacking):
        self.lacking = lacking

    def may_have(self, part):
        return part not in self.lacking


@pytest.fixture(scope="module")
def signatures():
    return Signatures.fit(BUILT_IN, [], 0)


def textbook(fault, rise=20):
    row = BUILT_IN[fault].row
    return np.where(IS_IMPACT, row, rise * row)


def rises(by_name, rest=0.0):
    row = np.full(len(SYMPTOMS), rest)
    row[[COLUMN[name] for name in by_name]] = list(by_name.values())
    return row


def names(symptoms, signatures, *lacking):
    found = named_faults(symptoms, signatures, Parts(*lacking), ())
    return [fault.condition for fault in found if fault.confidence >= SURE_OF_FAULT]


def signature_of(signatures, fault):
    return signatures.matrix[signatures.conditions.index(fault)]


@pytest.mark.parametrize("fault", BUILT_IN)
def test_each_row_of_the_table_names_its_own_symptoms(signatures, fault):
    assert_allclose(signature_of(signatures, fault), BUILT_IN[fault].row, atol=0.02)
    assert names(textbook(fault), signatures) == [fault]


@pytest.mark.parametrize("fault", [name for name, row in BUILT_IN.items() if row.needs])
def test_a_fault_needs_its_part(signatures, fault):
    assert fault not in names(textbook(fault), signatures, BUILT_IN[fault].needs)


@pytest.mark.parametrize("fault", BUILT_IN)
def test_a_fault_needs_its_main_symptom_to_be_measured(signatures, fault):
    symptoms = textbook(fault)
    symptoms[COLUMN[BUILT_IN[fault].main]] = np.nan
    assert fault not in names(symptoms, signatures)


def test_the_rating_is_the_size_of_the_fault(signatures):
    for rise in 10, 25:
        [found] = named_faults(textbook("misalignment", rise), signatures, Parts(), ())
        assert found.rating == pytest.approx(rise, rel=0.03)


def test_two_faults_are_both_named(signatures):
    assert names(textbook("outer") + textbook("imbalance"), signatures) == ["outer", "imbalance"]


def test_a_rise_in_every_line_has_no_name(signatures):
    lines = "1x", "belt", "vane pass", "twice line", "whirl", "pole pass"
    assert names(rises(dict.fromkeys(lines, 15)), signatures) == []


def test_the_engine_fills_in_what_a_case_could_not_measure():
    seen = Row.of("rub", rises({"half orders": 20, "harmonics": 10}))
    partly = Row.of("rub", rises({"half orders": 12}, rest=np.nan))
    with patch.object(Factorization, "fit", autospec=True, side_effect=Factorization.fit) as fit:
        signatures = Signatures.fit(BUILT_IN, [seen, partly], 0)
    assert np.isnan(fit.call_args.args[1]).sum() == len(SYMPTOMS) - 1
    assert_allclose(signature_of(signatures, "rub"), seen.symptoms, atol=0.05)


def test_an_ingested_case_moves_a_signature_as_a_refit_would_and_can_be_taken_back(signatures):
    case = Row.of("imbalance", rises({"1x": 20, "3x": 16}))
    ingested, refitted = signatures.changed([case]), Signatures.fit(BUILT_IN, [case], 0)
    third = signature_of(ingested, "imbalance")[COLUMN["3x"]]
    assert third == pytest.approx(0.8 / (1 + TABLE_CASES), abs=0.02)
    assert_allclose(ingested.matrix, refitted.matrix, atol=0.05)
    assert_allclose(ingested.changed([], [case]).matrix, signatures.matrix)


def test_two_labels_of_a_plant_with_the_same_symptoms_are_not_told_apart():
    symptoms = rises({"gear mesh": 15})
    first, second = Row.of("worn teeth", symptoms), Row.of("overload", symptoms)
    assert names(symptoms, Signatures.fit(BUILT_IN, [first], 0)) == ["worn teeth"]
    assert names(symptoms, Signatures.fit(BUILT_IN, [first, second], 0)) == []
