"""Learning as cases arrive, and correcting them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cfdiag
from cfdiag.errors import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def arrivals(pump):
    """(recording, label, grade): old and new conditions and machines, one with no label."""
    recordings, labels = pump("normal", "outer", "gear", each=2, seed=5, machines=["pump", "fan"])
    labels[3] = None
    grades = [1.1 + at / 7 if label == "gear" else None for at, label in enumerate(labels)]
    return list(zip(recordings, labels, grades, strict=True))


@pytest.fixture(scope="module")
def probes(pump):
    return pump("normal", "outer", "gear", each=1, seed=6, machines=["pump", "fan"])[0]


def ingested(model, *batches):
    model = deepcopy(model)
    for batch in filter(None, batches):
        model.partial_fit(*zip(*batch, strict=True))
    return model


def assert_same_answers(one, other, recordings):
    for method in "diagnose", "predict_ratings":
        tables = (getattr(model, method)(recordings) for model in (one, other))
        pd.testing.assert_frame_equal(*tables, rtol=1e-6, atol=1e-9)


@settings(max_examples=15)
@given(order=st.permutations(range(12)), cuts=st.lists(st.integers(0, 12), max_size=4))
def test_order_and_batching_change_nothing(model, arrivals, probes, order, cuts):
    batches = [[arrivals[at] for at in part] for part in np.split(order, sorted(cuts))]
    assert_same_answers(ingested(model, *batches), ingested(model, arrivals), probes)


@settings(max_examples=15)
@given(dropped=st.lists(st.integers(0, 11), unique=True, min_size=1))
def test_forgetting_a_case_undoes_it(model, arrivals, probes, dropped):
    forgetful = ingested(model, arrivals)
    ids = forgetful.cases_["id"].tolist()[-12:]
    for at in dropped:
        forgetful.forget(ids[at])
    never_told = ingested(model, [one for at, one in enumerate(arrivals) if at not in dropped])
    assert forgetful.cases_["id"].equals(never_told.cases_["id"])
    assert_same_answers(forgetful, never_told, probes)


def test_a_new_condition_is_known_at_once_and_the_old_ones_stay(own, pump, fresh):
    gears, _ = pump("gear", each=5, seed=2)
    assert "chipped" not in own.classes_
    own.partial_fit(pump("gear", each=5, seed=3)[0], ["chipped"] * 5)
    table = own.diagnose(fresh[0] + gears)
    assert table["condition"].tolist() == fresh[1] + ["chipped"] * 5
    assert table["verdict"].tolist() == ["normal"] * 3 + ["fault"] * 14


def test_a_new_machine_becomes_familiar(own, pump):
    own.partial_fit(*pump("normal", "outer", each=5, seed=2, machines=["fan"]))
    table = own.diagnose(pump("normal", "outer", machines=["fan"])[0])
    assert table["verdict"].tolist() == ["normal"] * 3 + ["fault"] * 3


def test_a_model_that_has_seen_only_health_learns_faults(healthy_only, pump):
    model = deepcopy(healthy_only).partial_fit(*pump("inner", "outer", each=5, seed=2))
    recordings, labels = pump("normal", "inner", "outer")
    table = model.diagnose(recordings)
    assert table["condition"].tolist() == labels
    assert table["verdict"].tolist() == ["normal"] * 3 + ["fault"] * 6


def test_a_case_that_lacks_columns_blinds_the_model_to_nothing(own, pump):
    """One teardown finding comes with no speed or bearing, as many do."""
    others, labels = pump("inner", "outer", machines=["fan", "mill"], duration=4)
    before = own.diagnose(others).query("verdict == 'fault'")["condition"]
    own.partial_fit(replace(pump("gear", each=1)[0][0], rpm=None, bearing=None), ["gear"])
    assert own.diagnose(others).query("verdict == 'fault'")["condition"].equals(before)
    assert (before == np.array(labels)[before.index]).sum() >= 8


def test_a_case_without_a_speed_does_not_let_an_untaught_fault_pass_for_another(own, pump):
    gears, labels = pump("gear")
    own.partial_fit([replace(one, rpm=None) for one in gears], labels)
    assert (own.diagnose(pump("ball", each=5, seed=3)[0])["condition"] == "ball").all()


def test_a_narrow_band_case_does_not_let_faults_pass_for_normal(own, pump, fresh):
    healthy = fresh[0][0]
    whine = 2 * healthy.signal.std() * np.sin(2 * np.pi * 4321 * np.arange(12000) / 12000)
    whining = replace(healthy, signal=healthy.signal[:, 0] + whine)
    assert own.diagnose(whining)["priority"][0] != "ok"
    with suppress(InputError):  # refusing the case is as safe
        own.partial_fit(*pump("misalignment", rate=1000))
    assert own.diagnose(whining)["priority"][0] != "ok"


def test_the_first_partial_fit_is_a_fit(model, taught, fresh):
    assert_same_answers(cfdiag.Diagnoser().partial_fit(*taught), model, fresh[0])


def test_an_empty_batch_changes_nothing(own, model, fresh):
    assert_same_answers(own.partial_fit([], []), model, fresh[0])


def test_a_case_keeps_what_was_known_of_it(own, fresh):
    recording = replace(fresh[0][4], name="teardown", time="2024-03-01 08:30")
    case = own.partial_fit(recording, "inner", 2).cases_.iloc[-1]
    measured = pytest.approx(recording.rpm, rel=0.005)
    fields = ["name", "machine", "time", "label", "severity", "rpm", "fitted"]
    expected = ["teardown", "pump", "2024-03-01T08:30:00", "inner", 2, measured, False]
    assert case[fields].tolist() == expected


def test_a_case_s_size_does_not_grow_with_its_signal(model, pump, tmp_path):
    sizes = []
    for seconds in 20, 60:
        deepcopy(model).partial_fit(*pump("inner", each=1, duration=seconds)).save(tmp_path / "m")
        sizes.append((tmp_path / "m").stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], abs=128)


def test_the_same_recording_counts_once(own, model, fresh, taught):
    again = [replace(one, name="a copy", signal=one.signal.astype(float)) for one in taught[0]]
    own.partial_fit(again, [label.upper() for label in taught[1]]).partial_fit(again)
    assert own.cases_.equals(model.cases_)
    assert_same_answers(own, model, fresh[0])
    assert len(own.partial_fit(fresh[0][:1] * 2, ["normal"] * 2).cases_) == len(model.cases_) + 1


def test_an_unlabelled_case_changes_no_answer_until_it_is_labelled(own, model, pump, probes):
    recordings, labels = pump("gear")
    assert_same_answers(own.partial_fit(recordings), model, probes)
    own.partial_fit(recordings, labels)
    assert len(own.cases_) == len(model.cases_) + 3
    assert_same_answers(own, deepcopy(model).partial_fit(recordings, labels), probes)


@pytest.mark.parametrize("failure", ["bad data", "another label", "too few labels", "bad grade"])
def test_a_batch_that_fails_changes_nothing(own, model, pump, taught, probes, failure):
    recordings, labels = pump("gear")
    grades = [1, 1, "worn" if failure == "bad grade" else 1]
    if failure == "bad data":
        recordings[2] = replace(recordings[2], signal=np.zeros(12000))
    elif failure == "another label":
        recordings[2] = taught[0][0]
    elif failure == "too few labels":
        labels.pop()
    with pytest.raises(InputError):
        own.partial_fit(recordings, labels, grades)
    assert own.cases_.equals(model.cases_)
    assert_same_answers(own, model, probes)


def test_relabelling_is_as_if_the_label_had_been_right(own, model, pump, probes):
    [recording], _ = pump("gear", each=1)
    recording = replace(recording, name="teardown")
    own.partial_fit(recording, "gaer", 3).relabel("teardown", "gear")
    assert "gaer" not in own.classes_
    assert_same_answers(own, deepcopy(model).partial_fit(recording, "gear", 3), probes)
    assert own.relabel("teardown", "gear", severity=5).cases_["severity"].iloc[-1] == 5
    assert_same_answers(own.relabel("teardown", None), model, probes)


def test_a_case_must_be_named_beyond_doubt(own, fresh):
    own.partial_fit([replace(one, name="twin") for one in fresh[0][:2]])
    with pytest.raises(InputError, match=own.cases_["id"].iloc[-1]):
        own.forget("twin")
    with pytest.raises(InputError, match="'nobody': no case"):
        own.relabel("nobody", "inner")


def test_the_last_labelled_case_stays(fresh):
    model = cfdiag.Diagnoser().fit(fresh[0][:2], ["normal", None])
    with pytest.raises(InputError, match="no labelled case"):
        model.forget(fresh[0][0].name)
    assert len(model.cases_) == 2


def test_a_reset_baseline_replaces_the_old_one_and_drops_no_case(own, model, pump, fresh):
    def repaired(seed):  # it now sounds like another machine
        recordings, _ = pump("normal", each=6, seed=seed, machines=["fan"])
        return [replace(one, machine="pump") for one in recordings]

    assert "normal" not in own.diagnose(repaired(1))["verdict"].tolist()
    own.reset_baseline(" Pump", repaired(2))
    assert (own.diagnose(repaired(1))["verdict"] == "normal").all()
    assert "normal" not in own.diagnose(fresh[0][:3])["verdict"].tolist()
    assert own.predict(fresh[0][3:]).tolist() == fresh[1][3:]
    assert len(own.cases_) == len(model.cases_) + 6
    assert own.cases_["label"].isna().sum() == 8


def test_a_reset_needs_a_known_machine_and_healthy_recordings(own, model, fresh, taught):
    with pytest.raises(InputError, match="no machine 'pmup'; it knows pump"):
        own.reset_baseline("pmup", fresh[0][:3])
    with pytest.raises(InputError, match="give the recordings"):
        own.reset_baseline("pump", [])
    with pytest.raises(InputError, match="'inner'"):
        own.reset_baseline("pump", taught[0][8:10])
    assert own.cases_.equals(model.cases_)


def test_a_refit_is_due_when_the_factors_no_longer_explain_what_arrives(own, pump):
    assert np.isnan(own.drift_) and not own.refit_due_
    assert not own.partial_fit(*pump(seed=2)).refit_due_
    assert own.partial_fit(*pump(seed=2, machines=["fan"])).refit_due_
    ids = own.cases_["id"]
    assert not own.refit().refit_due_
    assert own.cases_["id"].equals(ids) and own.cases_["fitted"].all()
    assert not own.partial_fit(*pump(seed=3, machines=["fan"])).refit_due_
    assert own.score(*pump(machines=["pump", "fan"])) == 1


def test_a_refit_from_a_file_equals_a_fit_on_all_the_signals(own, taught, pump, probes, tmp_path):
    recordings, labels = pump("gear", "normal", seed=2)
    own.partial_fit(recordings, labels).save(tmp_path / "model")
    whole = cfdiag.Diagnoser().fit(taught[0] + recordings, taught[1] + labels)
    assert_same_answers(cfdiag.load(tmp_path / "model").refit(), whole, probes)


def test_saving_between_batches_changes_nothing(model, arrivals, probes, tmp_path):
    ingested(model, arrivals[:7]).save(tmp_path / "model")
    resumed = ingested(cfdiag.load(tmp_path / "model"), arrivals[7:])
    straight = ingested(model, arrivals)
    assert resumed.cases_.equals(straight.cases_)
    assert resumed.drift_ == straight.drift_
    assert_same_answers(resumed, straight, probes)


def test_other_threads_see_the_old_state_or_the_new(own, pump, probes):
    [recording], labels = pump("gear", each=1)
    recording = replace(recording, name="teardown")
    old = own.predict_ratings(probes)
    new = own.partial_fit(recording, labels).predict_ratings(probes)
    done = threading.Event()

    def teach_and_forget():
        while not done.is_set():
            own.forget("teardown").partial_fit(recording, labels)

    with ThreadPoolExecutor(3) as pool:
        writer = pool.submit(teach_and_forget)
        try:
            seen = list(pool.map(own.predict_ratings, [probes] * 30))
        finally:
            done.set()
        writer.result()
    for table in seen:
        pd.testing.assert_frame_equal(table, new if "gear" in table else old)


def test_threads_that_ingest_at_once_lose_no_case(own, model, arrivals, probes):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda one: own.partial_fit([one[0]], [one[1]], [one[2]]), arrivals * 2))
    assert len(own.cases_) == len(model.cases_) + 12
    assert_same_answers(own, ingested(model, arrivals), probes)
