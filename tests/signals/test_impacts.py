"""Bearing evidence, and what is not a bearing."""

import re
from dataclasses import replace

import numpy as np
import pytest

import cfdiag
from cfdiag import Bearing, Recording

BEARING = Bearing(bpfo=3.5848, bpfi=5.4152, bsf=2.3568, ftf=0.3983)
PARTS = "outer", "inner", "ball"
BEARING_FAULTS = {*PARTS, "cage", "bearing"}


def with_impacts(order, rate=12000, *, band=(0, np.inf), strength=6):
    """Three seconds at 1,770 rpm, with bursts of noise in one band."""
    seconds, rng = np.arange(3 * rate) / rate, np.random.default_rng(0)
    bursts = rng.standard_normal(len(seconds)) * np.exp(-900 * (seconds % (1 / (29.5 * order))))
    hz = np.fft.rfftfreq(len(seconds), 1 / rate)
    bursts = np.fft.irfft(np.fft.rfft(bursts) * ((band[0] <= hz) & (hz <= band[1])))
    shaft = np.sin(2 * np.pi * 29.5 * np.outer(seconds, [1, 2, 3])).sum(axis=1)
    signal = rng.standard_normal(len(seconds)) + shaft + strength * bursts
    return Recording(signal, rate, rpm=1770, bearing=BEARING)


@pytest.mark.parametrize("rate", [12000, 25600, 48828])
@pytest.mark.parametrize("off", [0.97, 1, 1.03])
def test_impacts_point_to_their_part_with_geometry_that_is_off(diagnose, rate, off):
    orders = BEARING.bpfo, BEARING.bpfi, 2 * BEARING.bsf
    assert tuple(diagnose([with_impacts(order * off, rate) for order in orders])["named"]) == PARTS


def test_impacts_in_a_narrow_band_are_found(diagnose):
    assert (
        diagnose(with_impacts(BEARING.bpfo, 48000, band=(1200, 1800), strength=12))["named"][0]
        == "outer"
    )


def test_a_knock_once_a_turn_is_no_bearing(diagnose):
    assert diagnose(with_impacts(1))["named"][0] not in BEARING_FAULTS


def test_a_cage_is_named(record, diagnose):
    assert set(diagnose(record("cage"))["named"]) == {"cage"}


@pytest.mark.parametrize("rpm", [30, 120])
def test_a_slow_shaft(record, diagnose, rpm):
    recordings = record("normal", "outer", "inner", rpm=rpm, duration=30 * 60 / rpm, tacho=True)
    assert diagnose(recordings)["named"].tolist() == ["", "outer", "inner"] * 3
    alone = diagnose(recordings, tacho=None)["named"].tolist()
    assert alone[::3] == [""] * 3 and alone[1::3] == ["outer"] * 3
    assert set(alone[2::3]) <= {"inner", "bearing"}


def test_the_evidence_does_not_depend_on_the_models_window(record):
    slow = {"machines": 1, "rpm": 300, "duration": 6}
    model = cfdiag.Diagnoser(window=0.25).fit(record(*["normal"] * 4, **slow), ["normal"] * 4)
    table = model.diagnose(record("normal", "outer", random_state=1, **slow))
    assert table["condition"].tolist() == ["normal", "outer"]


@pytest.mark.parametrize("part", PARTS)
def test_the_faulty_bearing_may_be_any_of_several(record, diagnose, part):
    [recording], other = record(part, machines=1), Bearing(bpfo=7.21, bpfi=9.79, bsf=3.15, ftf=0.42)
    for nearest, further in (recording.bearing, other), (other, recording.bearing):
        assert diagnose(recording, bearing=nearest, other_bearings=[further])["named"][0] == part


@pytest.mark.parametrize("designation", [None, "32210", "ER-12K"])
def test_with_no_geometry_the_order_is_given(record, diagnose, designation):
    recordings = record("normal", "outer", "inner")
    table = diagnose(recordings, bearing=designation and Bearing.from_designation(designation))
    assert table["named"].tolist() == ["", "bearing", "bearing"] * 3
    for at, (recording, note) in enumerate(zip(recordings, table["note"], strict=True)):
        assert not designation or f"{designation} is not in the catalogue" in note
        if at % 3:
            order = float(re.search(r"repeat (\S+) times a turn", note)[1])
            assert order == pytest.approx(recording.bearing.orders[at % 3 - 1], rel=0.015)


def test_an_odd_cage_order_is_noted_and_the_races_still_count(diagnose):
    [row] = diagnose(with_impacts(3.58), bearing=Bearing(3.58, 5.42, 2.36, 1.12)).itertuples()
    assert row.named == "outer" and "cage order" in row.note


SITES = [{"hum": 50}, {"hum": 60}, {"spikes": True}, {"drive": True}, {"blades": 5}, {"blades": 7}]


@pytest.mark.parametrize("site", SITES, ids=str)
class TestWhatIsNotABearing:
    @pytest.mark.parametrize("facts", [{}, {"bearing": None}], ids=["geometry", "none"])
    def test_it_is_no_fault(self, record, diagnose, site, facts):
        table = diagnose(record("normal", machines=6, **site), **facts)
        assert set(table["named"]) == {""}
        # Hum on the shaft's own frequency cannot be told from it, so the limits still hold.
        assert set(table["priority"][~table["note"].str.contains("may hold mains hum")]) == {"ok"}

    def test_it_hides_none(self, record, diagnose, site):
        assert set(diagnose(record("outer", **site))["named"]) == {"outer"}


@pytest.mark.parametrize("condition", ["gear", "looseness", "electrical", "misalignment"])
@pytest.mark.parametrize("facts", [{}, {"bearing": None, "teeth": ()}], ids=["geometry", "none"])
def test_other_faults_are_no_bearing(record, diagnose, condition, facts):
    assert not set(diagnose(record(condition, machines=6), **facts)["named"]) & BEARING_FAULTS


@pytest.mark.parametrize("hz", [100, 120])
@pytest.mark.parametrize("facts", [{}, {"bearing": None}], ids=["geometry", "none"])
def test_spikes_on_mfpts_healthy_records_are_no_fault(data, diagnose, hz, facts):
    manifest = cfdiag.read_manifest(data / "mfpt" / "manifest.csv")
    spiked = []
    for recording in manifest.recordings[np.equal(manifest.labels, "normal")]:
        signal = recording.signal.copy()
        signal[np.arange(0, len(signal), recording.rate / hz).astype(int)] += 20 * signal.std()
        spiked.append(replace(recording, signal=signal))
    assert set(diagnose(spiked, **facts)["named"]) == {""}
