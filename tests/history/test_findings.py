"""Findings from open to closed."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cfdiag
from cfdiag.errors import InputError
from cfdiag.finding import Finding

OUTER = Finding("outer", "outer-race bearing defect", "replace the bearing", order=3.1)
IMBALANCE = Finding("imbalance", "imbalance", "balance the rotor")


def listed(history, *columns, **how):
    return history.findings(**how)[list(columns or ("id", "state"))].to_numpy().tolist()


def alarm(history):
    return history.status(as_of="newest")["alarm"].any()


def test_a_finding_keeps_its_id_as_it_gains_a_name_and_worsens(note, history):
    note("ok watch watch")
    assert listed(history, "id", "condition", "priority") == [[1, "unexplained", "watch"]]
    history.annotate(1, "seen")
    note("plan plan", "fan")
    row = note("plan plan", days=[3, 4])
    assert (row["findings"], row["state"]) == ("1", "open")
    assert listed(history, "id", "machine", "condition") == [
        [1, "pump", "outer"],
        [2, "fan", "outer"],
    ]
    assert str(history.findings()["opened"][0].date()) == "2024-01-02"


def test_each_fault_is_one_finding_however_many_points_hear_it(note, history):
    note("plan plan", point="motor", findings=[IMBALANCE])
    note("plan plan", point="fan", findings=[IMBALANCE, OUTER])
    assert sorted(history.findings()["condition"]) == ["imbalance", "outer"]


@pytest.mark.parametrize("decision", ["acknowledge", "confirm", "reject"])
@pytest.mark.parametrize(
    ("was", "later", "rise", "is_worse"),
    [("plan", "plan", 9, False), ("plan", "act", 11, True), ("act", "act", 15, True)],
)
def test_a_decision_silences_it_until_it_worsens(
    note, history, decision, was, later, rise, is_worse
):
    note(f"{was} {was}", rises=[8, 8])
    assert alarm(history)
    getattr(history, decision)(1)
    assert not alarm(history) and history.findings().empty == (decision == "reject")
    assert history.status(as_of="newest")["priority"][0] == ("ok" if decision == "reject" else was)
    note(f"{later} {later}", days=[2, 3], rises=[rise] * 2)
    assert alarm(history) == is_worse == (listed(history) == [[1, "open"]])


@pytest.mark.parametrize("decision", ["acknowledge", "reject"])
def test_a_decision_does_not_silence_another_fault_or_a_dead_sensor(note, history, decision):
    note("plan plan", findings=[IMBALANCE])
    getattr(history, decision)(1)
    row = note("plan plan", days=[2, 3], findings=[IMBALANCE, OUTER])
    assert row["alarm"] and row["change"] == "new"
    assert row["condition"] == ("outer" if decision == "reject" else "imbalance+outer")
    history.acknowledge(2)
    assert not alarm(history) and note("bad", days=[4])["alarm"]


def test_one_that_comes_and_goes_is_one_finding(note, history):
    note("plan plan")
    history.annotate(1, work_order="WO-7")
    note("ok ok", days=[2, 3])
    assert history.findings().empty and listed(history, all=True) == [[1, "cleared"]]
    history.annotate(1, "gone")
    note("plan plan", days=[4, 5])
    assert listed(history, "id", "state", "work_order") == [[1, "open", "WO-7"]]


def test_closing_starts_the_trend_again_and_a_fault_that_stays_opens_again(note, history):
    note("plan plan plan")
    history.close(1, note="greased")
    assert history.findings().empty and not alarm(history)
    assert history.status(as_of="newest")["action"][0].startswith("Repaired")
    assert note("plan", days=[3])["alarm"] and listed(history) == [[1, "open"]]


def test_a_fault_long_after_a_repair_that_worked_is_a_new_finding(note, history):
    note("plan plan")
    history.close(1)
    note("ok ok", days=[2, 3])
    history.annotate(1, "it worked")
    note("plan plan", days=[4, 5])
    assert listed(history, all=True) == [[2, "open"], [1, "closed"]]


@pytest.mark.parametrize("point", ["motor", "fan"])
def test_closing_one_finding_leaves_another_standing(note, history, point):
    note("plan plan", point="motor", findings=[OUTER, IMBALANCE][: 1 + (point == "motor")])
    note("plan plan", point=point, findings=[IMBALANCE]) if point == "fan" else None
    history.close(history.findings().set_index("condition")["id"]["outer"])
    assert listed(history, "condition", "state") == [["imbalance", "open"]] and alarm(history)


def test_the_log_says_who_changed_what(note, history):
    note("plan plan")
    history.acknowledge(np.int64(1), by="night shift", note="ordered", work_order=4411)
    history.close(1, by="fitter", note="replaced")
    log = history.log(1)
    assert (
        log["by"].tolist() == [None, "night shift", "fitter"]
        and log["time"].is_monotonic_increasing
    )
    assert log["change"].tolist() == [
        "opened at plan",
        "acknowledged, on work order 4411",
        "closed",
    ]
    assert listed(history, "notes", "work_order", all=True) == [["ordered; replaced", "4411"]]


def test_a_wrong_request_is_refused_and_changes_nothing(note, history):
    note("watch watch")
    for call, cause in [
        (lambda: history.acknowledge(9), "no finding 9"),
        (lambda: history.close("1; --"), "no finding"),
        (lambda: history.confirm(1), "has no name"),
        (lambda: history.confirm(1, "Normal"), "reject"),
        (lambda: history.confirm(1, "rub", model=cfdiag.pretrained()), "has not kept"),
        (lambda: history.close(1, time="2999-01-01"), "in the future"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert len(history.log()) == 1


def test_forgetting_a_machine_ends_its_findings(note, history):
    note("plan plan")
    history.forget("pump")
    assert history.findings().empty


def test_a_released_history_has_findings_whose_ids_last(tmp_path):
    saved = Path(__file__).parents[1] / "saved" / "history-1" / "plant.db"
    history = cfdiag.History(shutil.copy(saved, tmp_path))
    assert listed(history, "id", "condition") == [[1, "outer"]]
    assert history.path.read_bytes() == saved.read_bytes()
    history.acknowledge(1)
    assert listed(history, "id", "condition", "state") == [[1, "outer", "acknowledged"]]


@pytest.mark.parametrize("has_baseline", [True, False])
def test_confirming_teaches_the_model_with_no_file(history, model, pump, has_baseline):
    model, faulty = model if has_baseline else cfdiag.pretrained(), pump("outer", 6, 10)
    history.diagnose(model, faulty)
    history.confirm(1, "spalled race", model=model)
    from_the_file = cfdiag.pretrained().partial_fit(faulty[-1], "spalled race")
    taught, expected = (fitted.snapshot()[1][-1] for fitted in (model, from_the_file))
    assert (taught.id, taught.label, taught.facts) == (expected.id, "spalled race", expected.facts)
    history.diagnose(model, pump("outer", 2, 20))
    assert listed(history, "id", "condition", "state") == [[1, "spalled race", "confirmed"]]


@pytest.mark.filterwarnings("ignore::cfdiag.errors.BaselineWarning")
def test_rejecting_can_teach_a_new_load_as_health(history, model, pump):
    def loaded(start):
        return [
            replace(recording, signal=2.6 * recording.signal, kind="reciprocating")
            for recording in pump("normal", 3, start)
        ]

    history.diagnose(model, loaded(10))
    history.reject(1, model=model)
    assert set(model.diagnose(loaded(20))["priority"]) == {"ok"}


def test_a_finding_can_be_rejected_by_the_id_in_its_table(history, model, pump):
    history.diagnose(model, pump("outer", 3, 10))
    with pytest.warns(cfdiag.errors.BaselineWarning):
        history.reject(history.findings()["id"][0], model=model)  # this is a NumPy integer
    assert history.findings().empty


def test_closing_can_renew_the_baseline(history, model, pump):
    history.diagnose(model, pump("outer", 3, 10))
    history.close(1, model=model, baseline=pump("normal", 3, 14))
    assert model.cases_["retired"].sum() == 8
    history.diagnose(model, pump("normal", 2, 20))
    assert history.status(as_of="newest")["priority"].tolist() == ["ok"]


@pytest.mark.parametrize("decision", ["acknowledge", "reject"])
def test_a_decision_does_not_silence_the_same_defect_in_another_bearing(note, history, decision):
    note("plan plan", point="motor", findings=[OUTER])
    note("ok ok", point="pump")
    getattr(history, decision)(1)
    note("plan plan", point="motor", days=[2, 3], findings=[OUTER])
    assert note("plan plan", point="pump", days=[2, 3], findings=[OUTER])["alarm"]


def test_another_bearings_defect_after_a_repair_is_another_finding(note, history):
    note("plan plan", point="motor", findings=[OUTER])
    history.close(1)
    note("ok", point="motor", days=[2])
    history.annotate(1, "it worked")
    note("plan plan", point="pump", days=[2, 3], findings=[OUTER])
    assert listed(history, all=True) == [[2, "open"], [1, "closed"]]


def test_a_repair_on_the_day_of_a_reading_follows_that_reading(note, history):
    note("plan plan", days=[0.4, 1.4])
    history.close(1, time="2024-01-02")
    assert history.findings().empty
