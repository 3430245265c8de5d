"""Floors on real recordings, a little under what bench/ measures."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly

import cfdiag
from bench import protocols
from bench.clips import diagnosed, recordings, trained
from cfdiag.datasets import simulate
from cfdiag.errors import BaselineWarning

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize(
    ("protocol", "floor"),
    [("gearbox", 97), ("three_shot", 99), ("new_load", 97), ("noise", 93), ("new_rig", 90)],
)
def test_balanced_accuracy(protocol, floor):
    train, test = next(protocols.PROTOCOLS[protocol]())
    assert protocols.balanced_accuracy(test, trained(train).predict(recordings(test))) >= floor


def test_an_untaught_fault_is_never_normal_and_is_learnt_from_five_clips():
    early, late = protocols.early_and_late()
    fault = early[-1].label
    model = trained([clip for clip in early if clip.label != fault])
    table = diagnosed(model, late)
    assert "normal" not in table["verdict"][table["truth"] == fault].tolist()
    assert table["answered"][table["truth"] != fault].mean() >= 0.95
    five = [clip for clip in early if clip.label == fault][::8]
    model.partial_fit(recordings(five, named=True), [fault] * 5)
    assert protocols.balanced_accuracy(late, model.predict(recordings(late))) >= 99


def test_a_12_khz_copy_of_a_48_khz_normal_record_is_normal():
    records = [clip for clip in protocols.records("cwru") if clip.orders]
    model = trained(records)
    copies = [protocols.at_12_khz(clip) for clip in records if clip.label == "normal"]
    assert diagnosed(model, copies)["verdict"].tolist() == ["normal", "normal"]


def test_one_slow_case_of_another_machine_changes_no_answer_at_a_new_load():
    train, test = next(protocols.new_load())
    model = trained(train)
    before = model.predict(recordings(test))
    for other in protocols.records("gearbox")[1], protocols.records("mfpt")[0]:
        slow = resample_poly(other.signal[:, :1], 2560, int(other.rate), axis=0)
        model.partial_fit(cfdiag.Recording(slow, 2560, machine=f"at {other.rate}"), f"{other.rate}")
    assert (model.predict(recordings(test)) == before).all()


def test_a_worn_snapshot_taught_as_healthy_does_not_put_off_the_alarm():
    run = protocols.records("ims")
    model = trained(list(run[:48:6]))
    before = diagnosed(model, list(run[50:-1]))["verdict"]
    with pytest.warns(BaselineWarning) as caught:
        model.partial_fit(recordings([run[120]], named=True), ["normal"])
    assert any("well above" in str(one.message) for one in caught)
    after = diagnosed(model, list(run[50:-1]))["verdict"]
    assert (after[:34] == "normal").all() and "normal" not in after[60:].tolist()
    assert (after != "normal").idxmax() <= (before != "normal").idxmax()


def test_being_the_only_taught_fault_is_no_evidence_for_it():
    records = [clip for clip in protocols.cwru() if clip.orders]
    model = trained([clip for clip in records if clip.label == "normal"])
    model.partial_fit(recordings([c for c in records if c.label == "inner"][:1]), ["inner"])
    table = diagnosed(model, [clip for clip in records if clip.label in ("outer", "ball")])
    faults = table[table["verdict"] == "fault"]
    assert faults["right"][faults["truth"] == "outer"].sum() >= 24
    assert (faults["condition"] == "inner").sum() <= 1  # one ball record has an inner race's comb


def test_the_demo_s_model_finds_no_fault_in_another_rig_s_health():
    model = cfdiag.Diagnoser().fit(*simulate(machines=["pump", "fan", "conveyor"], random_state=0))
    assert "fault" not in diagnosed(model, list(protocols.records("ims")[:50]))["verdict"].tolist()


def test_mains_hum_is_no_fault():
    records = protocols.records("adi_motor")
    model = trained(protocols.cut_all(records, 2, 8192, 0, 0.5))
    humming = []
    for clip in protocols.cut_all([c for c in records if c.label == "normal"], 1, 8192, 0.5, 1):
        hum = np.sqrt(2) * np.sin(2 * np.pi * 50 * np.arange(8192) / clip.rate)[:, None]
        humming.append(replace(clip, signal=clip.signal + 0.3 * clip.signal.std(axis=0) * hum))
    assert "fault" not in diagnosed(model, humming)["verdict"].tolist()


def test_unlabelled_speeds_teach_and_few_answers_are_wrong():
    train, test = next(protocols.unlabelled_speeds())
    alone, taught = (diagnosed(trained(c), test) for c in ([c for c in train if c.label], train))
    assert taught["right"].mean() >= alone["right"].mean() + 0.05
    # The built-in `imbalance` is true of the taught `imbalance 3`.
    is_true = [truth.startswith(str(name)) for name, truth in taught[["condition", "truth"]].values]
    assert (taught["answered"] & ~np.array(is_true)).mean() <= 0.05


def test_an_inner_races_sidebands_are_no_second_defect():
    inner = [clip for clip in protocols.records("train_axle") if clip.label == "inner"]
    assert cfdiag.pretrained().diagnose(recordings(inner))["condition"].tolist() == ["inner"] * 4
