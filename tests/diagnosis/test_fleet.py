"""Many machines in one model, each with its own rate, window and channels."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cfdiag
from cfdiag.datasets import simulate

pytestmark = pytest.mark.slow

SENSORS = {
    "pump": {"rate": 12000},
    "fan": {"rate": 25600, "channels": 3},
    "mill": {"rate": 2560, "duration": 2},
    "press": {"rate": 12000, "duration": 0.25},
}


def fleet(seed, each=4, machines=SENSORS):
    options = {"conditions": ["normal", "outer", "imbalance"], "per_condition": each}
    parts = [simulate(**options, machines=[m], random_state=seed, **SENSORS[m]) for m in machines]
    return [one for part, _ in parts for one in part], [one for _, part in parts for one in part]


@pytest.fixture(scope="module")
def mixed():
    return cfdiag.Diagnoser().fit(*fleet(0))


def test_each_machine_keeps_its_rate_window_and_channels(mixed):
    found = {(one.rate, one.seconds, one.channel_count) for one in mixed.layouts_}
    assert found == {(12000, 1, 1), (25600, 1, 3), (2560, 1.0, 1), (12000, 0.25, 1)}


@pytest.mark.parametrize("named", [True, False])
def test_a_mixed_fleet_is_diagnosed_with_no_dead_channel(mixed, named):
    recordings, labels = fleet(1, each=2)
    table = mixed.diagnose([one if named else replace(one, machine=None) for one in recordings])
    assert table["condition"].tolist() == labels
    assert table["verdict"].isin(["normal", "fault"]).mean() >= 0.9
    assert not table["note"].str.contains("dead|absent|position").any()


def test_what_one_machine_lacks_costs_the_others_nothing(mixed):
    alone = cfdiag.Diagnoser().fit(*fleet(0, machines=["fan"]))
    recordings, _ = fleet(1, machines=["fan"])
    columns = ["verdict", "condition", "novelty"]
    pd.testing.assert_frame_equal(*(m.diagnose(recordings)[columns] for m in (mixed, alone)))


@pytest.mark.parametrize("machine", ["mill", "pump", None])
def test_one_slow_recording_of_a_new_condition_changes_no_answer(own, fresh, machine):
    recordings = fresh[0] + [replace(one, machine=None) for one in fresh[0]]
    before = own.diagnose(recordings)
    [slow], _ = simulate(conditions="gear", machines=["mill"], per_condition=1, rate=2560)
    after = own.partial_fit(replace(slow, machine=machine), "gear").diagnose(recordings)
    assert after[["verdict", "condition"]].equals(before[["verdict", "condition"]])


def test_a_fleet_is_saved_whole_and_refitted(mixed, tmp_path):
    mixed.save(tmp_path / "model")
    loaded, (recordings, labels) = cfdiag.load(tmp_path / "model"), fleet(1, each=1)
    assert loaded.diagnose(recordings).equals(mixed.diagnose(recordings))
    assert loaded.joint_matrix().equals(mixed.joint_matrix())
    assert loaded.refit().predict(recordings).tolist() == labels


def test_an_ingested_machine_gets_a_layout_of_its_own(own):
    own.partial_fit(*fleet(0, machines=["fan"]))
    recordings, labels = fleet(1, each=2, machines=["fan"])
    assert own.diagnose(recordings)["condition"].tolist() == labels
    assert [one.channel_count for one in own.layouts_] == [1, 3] and own.refit_due_


def test_a_narrow_baseline_does_not_clear_what_a_wide_one_can_hear(pump):
    model = cfdiag.Diagnoser().fit(*pump("normal", each=4, seed=0))
    model.partial_fit(*pump("normal", each=4, seed=2, rate=2560))
    [one], _ = pump("normal", each=1)
    whine = 2 * one.signal.std() * np.sin(2 * np.pi * 4321 * np.arange(12000) / 12000)
    table = model.diagnose([one, replace(one, signal=one.signal[:, 0] + whine)])
    assert table["verdict"].tolist() == ["normal", "unknown"]


@pytest.mark.parametrize("each", [1, 2, 3])
def test_few_recordings_of_many_machines_are_a_baseline(each):
    model = cfdiag.Diagnoser().fit(*simulate(machines=20, per_condition=each, random_state=0))
    healthy, _ = simulate(conditions="normal", machines=20, random_state=1)
    assert (model.diagnose(healthy)["verdict"] == "normal").mean() >= 0.95


def test_a_fault_of_one_machine_is_named_on_its_twin_by_its_symptoms(pump):
    def hissing(recordings):
        rng = np.random.default_rng(len(recordings))
        noise = np.diff(rng.standard_normal((len(recordings), 12002)), 2)
        pairs = zip(recordings, noise, strict=True)
        return [replace(r, signal=r.signal[:, 0] + 0.8 * r.signal.std() * n) for r, n in pairs]

    def twin(recordings):
        return [replace(one, machine="twin") for one in recordings]

    first, second, faulty = (pump("normal", each=4, seed=seed)[0] for seed in (0, 1, 2))
    labels = ["normal"] * 8 + ["seal rub"] * 4
    model = cfdiag.Diagnoser().fit(first + twin(second) + hissing(faulty), labels)
    table = model.diagnose(twin(hissing(pump("normal", seed=3)[0]) + pump("normal", seed=4)[0]))
    assert table["condition"].tolist() == ["seal rub"] * 3 + ["normal"] * 3
    assert table["verdict"].tolist() == ["fault"] * 3 + ["normal"] * 3


def test_unlabelled_recordings_never_widen_health(healthy_only, pump):
    strangers = pump("gear", "imbalance", "misalignment", each=10, seed=2, severity=0.5)[0]
    model = deepcopy(healthy_only).partial_fit(strangers).refit()
    tried = pump("normal", "gear", "imbalance", "misalignment", severity=0.5)[0]
    verdicts = model.diagnose(tried)["verdict"]
    assert verdicts.equals(healthy_only.diagnose(tried)["verdict"])
    assert "normal" not in verdicts[3:].tolist()


def test_confidence_falls_as_the_speed_leaves_those_taught(pump):
    def faults(seed, rpm):
        recordings, labels = pump("normal", "gear", "misalignment", each=6, seed=seed, rpm=rpm)
        return recordings, [
            label.replace("gear", "A").replace("misalignment", "B") for label in labels
        ]

    model = cfdiag.Diagnoser().fit(*faults(0, 1000))
    sure = [model.diagnose(faults(1, rpm)[0])["confidence"].mean() for rpm in (1000, 1400, 2800)]
    assert sure == sorted(sure, reverse=True) and sure[-1] < sure[0] - 0.05


def test_totals_that_are_carried_along_are_those_of_a_fresh_start(tmp_path):
    def record(conditions, machine, seed=0, **options):
        options = {"per_condition": 2, "machines": machine, "random_state": seed, **options}
        return simulate(conditions=conditions, **options)

    model = cfdiag.Diagnoser().fit(*record(["normal", "outer"], "pump"))
    probes = [*record(["normal", "outer", "imbalance"], ["pump", "fan", "new"], 1)[0]]
    for change in (
        lambda: model.partial_fit(*record("imbalance", "fan")),
        lambda: model.partial_fit(*record("normal", "fan", rpm=[1400, 1800])),
        lambda: model.partial_fit(*record("inner", "mill")),
        lambda: model.relabel(model.cases_["id"][2], "cage"),
        lambda: [model.forget(one) for one in model.cases_["id"][-2:]],
    ):
        model.diagnose(probes)  # which works the totals out
        change()
        model.save(tmp_path / "fleet.cfdiag")
        fresh = cfdiag.load(tmp_path / "fleet.cfdiag")
        assert model.register_ == fresh.register_
        signatures = (one.knowledge_.signatures.matrix for one in (model, fresh))
        assert np.array_equal(*signatures)
        pd.testing.assert_frame_equal(model.diagnose(probes), fresh.diagnose(probes))
