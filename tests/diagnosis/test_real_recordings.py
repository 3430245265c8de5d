"""Floors on real recordings, a little under what bench/ measures."""

import pytest

from bench import protocols
from bench.clips import diagnosed, recordings, trained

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
