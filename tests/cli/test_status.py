import csv
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import cfdiag
from cfdiag.cli.status_rows import time_left
from cfdiag.datasets import simulate, simulate_train, train_faults


@pytest.fixture
def plant(tmp_path):
    """A failing pump, and a fan that was well until its sensor died."""
    return shutil.copy(Path(__file__).parents[1] / "saved" / "history-1" / "plant.db", tmp_path)


def test_the_table_is_worst_first_and_never_calls_a_stale_machine_ok(cli, plant):
    code, out, _ = cli("status", plant, "--as-of", "newest")
    heading, _, pump, fan = out.splitlines()
    assert code == 0 and "2024-02-19" in heading
    assert pump.startswith("pump") and "outer" in pump and "replace the bearing" in pump
    assert fan.split()[:2] == ["fan", "stale"] and "No valid data since 2024-01-29" in fan
    assert not {"ok", "normal"} & {*fan.split()}


def test_json_has_the_columns_of_the_library(cli, plant):
    ran = cli("status", plant, "--format", "json", "--alarm", "--as-of", "2024-02-20")
    assert ran.code == 4 and [*ran.json[0]] == [*cfdiag.History(plant).status()]
    assert [row["stale"] for row in ran.json] == [False, True]
    assert ran.json[0]["since"] == "2024-02-12T00:00:00" and ran.json[1]["since"] is None


@pytest.mark.parametrize(("rpm", "code"), [(0, 0), (1500, 4)])
def test_a_dead_sensor_raises_the_alarm_and_a_machine_at_rest_does_not(cli, tmp_path, rpm, code):
    silent = cfdiag.Recording([0.0] * 12000, 12000, rpm=rpm, machine="standby")
    cfdiag.History(tmp_path / "plant.db").diagnose(cfdiag.pretrained(), silent)
    ran = cli("status", tmp_path / "plant.db", "--alarm")
    assert ran.code == code and ("stale" if code else "stopped") in ran.out


def test_names_stay_text_and_a_date_in_the_future_is_remarked_on(cli, plant):
    [recording], _ = simulate(conditions="normal", per_condition=1, machines=1, random_state=0)
    odd = replace(recording, machine="=1+1\x1b[2J", time=datetime.now() + timedelta(days=400))
    cfdiag.History(plant).diagnose(cfdiag.pretrained(), odd)
    ran = cli("status", plant, "--points")
    assert "\x1b" not in ran.out and "=1+1" in ran.out and "check the clock" in ran.err
    assert "\n'=1+1" in cli("status", plant, "--format", "csv").out


def test_what_is_no_history_is_an_error(cli, plant, tmp_path):
    (tmp_path / "notes.db").write_text("not a database")
    for name, cause in ("typo.db", "no such history"), ("notes.db", "not a cfdiag history"):
        ran = cli("status", tmp_path / name)
        assert ran.code == 1 and cause in ran.err and not ran.out
    assert cli("status", plant, "-o", plant, "--force", "--format", "csv").code == 1
    assert len(cfdiag.History(plant)) and not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize(
    ("least", "most", "shown"),
    [(3.7, 40.2, "3 to 41 days"), (0.1, 1.01, "2 to 25 h"), (0, 0.01, "0 to 15 min")],
)
def test_the_time_left_is_rounded_outwards(least, most, shown):
    assert time_left({"days_left_min": least, "days_left_max": most}) == shown


def test_diagnose_adds_to_a_history_and_prints_what_it_does_without(cli, model, new, tmp_path):
    arguments, path = ("diagnose", model, *new[:3], "--machine", "pump"), tmp_path / "plant.db"
    assert cli(*arguments, "--history", path) == cli(*arguments, "--history", path)
    assert cli(*arguments, "--history", path).out == cli(*arguments).out
    assert len(cfdiag.History(path)) == 3 and "pump" in cli("status", path).out
    assert "not a cfdiag history" in cli(*arguments, "--history", model).err
    assert (
        "is a history"
        in cli(*arguments, "--history", path, "-o", path, "--force", "--format", "csv").err
    )


def test_staleness_counts_to_now_unless_a_time_is_given(cli, plant):
    assert [row["stale"] for row in cli("status", plant, "--format", "json").json] == [True, True]
    then = cli("status", plant, "--as-of", "2024-02-04", "--alarm")
    assert then.code == 0 and "as of 2024-02-04" in then.out and "outer" not in then.out
    assert "no readings" in cli("status", plant, "--as-of", "2020-01-01").out
    ran = cli("status", plant, "--as-of", "last week")
    assert ran.code != 0 and "'last week'; give a time" in ran.err


def test_a_second_fault_is_in_the_csv_and_on_the_page(cli, tmp_path):
    def visit(month, **faults):
        return simulate_train("fan", time=f"2026-0{month}-10", random_state=month, **faults)[0]

    first, *_, last = train_faults("fan")
    model = cfdiag.Diagnoser().fit(baseline := visit(1), ["normal"] * len(baseline))
    history, page = cfdiag.History(tmp_path / "plant.db"), tmp_path / "page.html"
    for month in 2, 3:
        history.diagnose(model, visit(month, faults={first: "outer", last: "imbalance"}))
    out = cli("status", history.path, "--format", "csv", "--as-of", "2026-03-11").out
    [row] = csv.DictReader(out.splitlines())
    assert row["condition"] == "imbalance+outer"
    cli("report", "--history", history.path, "-o", page, "--as-of", "2026-03-11")
    table = page.read_text("utf-8").partition('id="summary"')[2].partition("</table>")[0]
    for remedy in "replace the bearing", "balance the rotor":
        assert row["action"].count(remedy) == table.count(remedy) == 1
