"""A plant's path: day one with no model, a first survey as the baseline, and later rounds."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.errors import BaselineWarning
from cfdiag.faults import BUILT_IN
from cfdiag.fitted import FITTED


def found(table):
    return set(zip(table["verdict"], table["condition"], strict=True))


def bare(recordings, **facts):
    return [
        replace(one, **{"rpm": None, "bearing": None, "teeth": ()} | facts) for one in recordings
    ]


@pytest.mark.parametrize("part", ["outer", "inner", "ball"])
def test_day_one_names_the_part_from_a_nameplate_speed(pump, part):
    recordings = [replace(one, rpm=one.rpm * 1.04) for one in pump(part, duration=4)[0]]
    table = cfdiag.pretrained().diagnose(recordings)
    assert found(table) == {("fault", part)} and set(table["priority"]) == {"plan"}
    assert table["rise"].isna().all()


def test_day_one_never_says_normal_and_asks_for_no_work(pump):
    table = cfdiag.pretrained().diagnose(pump("normal", duration=4)[0])
    assert set(table["verdict"]) == {"unknown"} and set(table["priority"]) == {"ok"}


def test_the_built_in_model_ingests_and_is_saved_and_the_next_one_is_blank(pump, tmp_path):
    cfdiag.pretrained().partial_fit(*pump("normal", seed=0)).save(tmp_path / "plant.cfdiag")
    model = cfdiag.load(tmp_path / "plant.cfdiag")
    assert found(model.diagnose(pump("normal")[0])) == {("normal", "normal")}
    assert set(model.classes_) == {"normal", *BUILT_IN}
    assert model.joint_matrix().shape[0] == 3 and cfdiag.pretrained().cases_.empty


@pytest.mark.parametrize("fault", ["imbalance", "misalignment", "looseness", "gear", "electrical"])
def test_a_baseline_is_enough_to_name_a_shaft_fault(pump, fault):
    model = cfdiag.Diagnoser().fit(*pump("normal", seed=0, duration=4))
    assert found(model.diagnose(pump(fault, duration=4)[0])) == {("fault", fault)}


def test_one_recording_is_a_baseline(pump):
    model = cfdiag.Diagnoser().fit(*pump("normal", each=1, seed=0, duration=4))
    assert found(model.diagnose(pump("normal", duration=4)[0])) == {("normal", "normal")}


@pytest.mark.parametrize("gain", [0.75, 1.4])
def test_a_sensor_put_back_a_little_differently_is_normal(healthy_only, pump, gain):
    later = [replace(one, signal=gain * one.signal) for one in pump("normal")[0]]
    assert found(healthy_only.diagnose(later)) == {("normal", "normal")}


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_a_bad_machine_in_the_first_survey_is_named_and_stays_a_fault(pump, learn):
    sound, _ = simulate(conditions="normal", machines=["fan"], per_condition=2, duration=2)
    bad, _ = pump("outer", each=2, seed=0, duration=2)
    model = cfdiag.pretrained()
    with pytest.warns(
        BaselineWarning, match=r"(?s)clear bearing impacts.*\(pump\): outer"
    ) as caught:
        getattr(model, learn)([*sound, *bad], ["normal"] * 4)
    assert "fan" not in str(caught[0].message)
    assert found(model.diagnose(pump("outer", duration=2)[0])) == {("fault", "outer")}


def test_a_sound_survey_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = cfdiag.Diagnoser().fit(*simulate(conditions="normal", machines=5, duration=2))
    assert len(model.register_) == 5


def test_priority_and_rise_follow_the_level(healthy_only, pump):
    [one], _ = pump("normal", each=1)
    unlimited = replace(one, kind="reciprocating")
    rises = np.array([FITTED.watch_rise, FITTED.plan_rise, FITTED.act_rise]) + 1
    gains = 1, *10 ** ((rises - healthy_only.diagnose(one)["rise"][0]) / 20), 0.2
    table = healthy_only.diagnose([replace(unlimited, signal=g * one.signal) for g in gains])
    assert list(table["priority"]) == ["ok", "watch", "plan", "act", "watch"]
    assert np.allclose(table["rise"] - table["rise"][0], 20 * np.log10(gains), atol=0.2)


def test_each_point_has_a_baseline_of_its_own(pump):
    def at(point, gain, seed):
        own = pump("normal", seed=seed)[0]
        return [replace(one, signal=gain * one.signal, point=point, unit=None) for one in own]

    model = cfdiag.Diagnoser().fit([*at("DE", 5, 0), *at("NDE", 1, 2)], ["normal"] * 6)
    table = model.diagnose([*at("DE", 5, 1), *at("NDE", 1, 1), *at("NDE", 5, 1)])
    assert list(table["verdict"] == "normal") == [True] * 6 + [False] * 3


def test_a_model_remembers_a_machines_facts(pump, tmp_path):
    survey = [replace(one, unit="g", kw=55, mounting="rigid") for one in pump("normal", seed=0)[0]]
    cfdiag.Diagnoser().fit(survey, ["normal"] * 3).refit().save(tmp_path / "plant.cfdiag")
    table = cfdiag.load(tmp_path / "plant.cfdiag").diagnose(bare(pump("outer")[0], unit=None))
    assert found(table) == {("fault", "outer")} and table["zone"].notna().all()


def test_no_speed_is_filled_in_for_a_machine_taught_at_several(pump):
    survey = [one for rpm in (900, 1500) for one in pump("normal", seed=0, rpm=rpm)[0]]
    model = cfdiag.Diagnoser().fit(survey, ["normal"] * 6)
    assert model.diagnose(bare(pump("normal", rpm=900)[0]))["rpm"].isna().all()


@pytest.mark.parametrize("lacking", [{"rpm": None}, {"rpm": 60}])
def test_day_one_gives_no_all_clear_where_nothing_could_be_checked(pump, lacking):
    table = cfdiag.pretrained().diagnose([replace(one, **lacking) for one in pump("outer")[0]])
    assert set(table["priority"]) == {"watch"} and table["action"].str.contains("ten turns").all()


def test_a_loud_second_in_a_long_recording_is_not_normal_and_no_work_order(healthy_only, pump):
    [one], _ = pump("normal", each=1, duration=12)
    signal = one.signal.copy()
    signal[60_000:72_000] *= 12
    [row] = healthy_only.diagnose(replace(one, signal=signal)).itertuples()
    assert (row.verdict, row.priority) == ("unknown", "watch")


@pytest.mark.parametrize("hint", [1.5, 2])
def test_a_speed_stated_too_high_hides_no_fault(healthy_only, pump, hint):
    faulty = [replace(one, rpm=hint * one.rpm) for one in pump("imbalance")[0]]
    assert "ok" not in healthy_only.diagnose(faulty)["priority"].tolist()


@pytest.mark.parametrize("site", [{"rpm": 490}, {"rpm": 680}, {"hum": True}], ids=str)
def test_a_slower_shaft_or_hum_raises_no_work_order(healthy_only, pump, site):
    assert set(healthy_only.diagnose(pump("normal", **site)[0])["priority"]) <= {"ok", "watch"}


def test_volts_are_no_rise_over_a_baseline_in_g(healthy_only, pump):
    [one], _ = pump("normal", each=1)
    [row] = healthy_only.diagnose(replace(one, signal=100 * one.signal, unit="mV")).itertuples()
    assert np.isnan(row.rise) and row.priority == "watch"


def test_a_machine_taught_only_a_fault_is_not_that_fault_once_repaired(pump):
    model = cfdiag.pretrained().partial_fit(*pump("outer", seed=0))
    assert "fault" not in model.diagnose(pump("normal")[0])["verdict"].tolist()
    assert found(model.diagnose(pump("outer")[0])) == {("fault", "outer")}


def test_a_corrected_unit_corrects_the_baseline(pump):
    survey, labels = pump("normal", seed=0)
    model = cfdiag.Diagnoser().fit([replace(one, unit="m/s²") for one in survey], labels)
    table = model.partial_fit(survey, labels).diagnose(pump("normal")[0])
    assert found(table) == {("normal", "normal")}


@pytest.mark.parametrize("undo", ["forget", "correct"])
def test_a_case_takes_its_facts_with_it(pump, tmp_path, undo):
    model = cfdiag.Diagnoser().fit(*pump("normal", seed=0))
    before, [fan] = model.register_.facts("pump"), pump("normal", each=1, machines=["fan"])[0]
    model.partial_fit(replace(fan, machine="pump", kw=20), "normal").save(tmp_path / "m.cfdiag")
    model = cfdiag.load(tmp_path / "m.cfdiag")
    assert model.register_.facts("pump") != before
    if undo == "forget":
        model.forget(model.cases_["id"].iloc[-1])
    else:
        model.partial_fit(fan, "normal")
    assert model.register_.facts("pump") == before


def test_a_machine_with_points_is_reset_and_taught_by_point(pump):
    survey = [replace(one, point="DE") for one in pump("normal", seed=0)[0]]
    model = cfdiag.Diagnoser().fit(survey, ["normal"] * 3)
    with pytest.raises(cfdiag.Error, match="point"):
        model.reset_baseline("pump", pump("normal")[0])
    with pytest.raises(cfdiag.Error, match="measuring point"):
        model.partial_fit(pump("normal", each=1)[0], "DE")
