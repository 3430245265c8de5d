"""Which model answers, what a planner is shown, and when the alarm is raised."""

import csv
import io
import shutil

import click
import numpy as np
import pytest
import soundfile

import cfdiag
from cfdiag.cli.formatting import as_table
from cfdiag.cli.verdicts import OPTIONAL_COLUMNS, planner_row, rows_of


@pytest.fixture
def manifest(simulated):
    return simulated / "new" / "manifest.csv"


def test_with_no_model_the_built_in_one_answers_and_says_so(cli, manifest, model):
    rows = cli("diagnose", manifest, "--format=json").json
    assert [(row["verdict"], row["priority"]) for row in rows[:3]] == [
        ("unknown", "ok"),
        ("fault", "plan"),
        ("fault", "plan"),
    ]
    assert {row["model"] for row in rows} == {"built-in"}
    assert cli("diagnose", manifest).out.endswith("Model: built-in\n")
    assert cli("diagnose", model, manifest).out.endswith(f"Model: {model}\n")
    assert cli("diagnose", model, manifest, "--format=json").json[0]["model"] == str(model)


def test_the_built_in_model_explains_and_reports(cli, manifest, new, tmp_path):
    inner = cli("diagnose", manifest, "--explain", "--format=json").json[1]["explanation"]
    assert "BPFI" in inner["contributions"][0]["column"] and inner["nearest"] == []
    ran = cli("report", new[2], "--rpm=975", "-o", tmp_path / "r.html")
    assert ran.code == 0 and "Model: built-in" in ran.out and "Priority: 1 plan" in ran.out


@pytest.mark.parametrize("command", ["diagnose", "report"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plant.cfdig", None),
        ("gone.wav", None),
        ("plant.cfdiag", b"1\n2\n3\n" * 999),
        ("plant.CFDIAG", b""),
        ("plant", b""),
        ("plant.bak", bytes(range(256)) * 9),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_model_never_falls_back_on_the_built_in_one(
    cli, new, tmp_path, monkeypatch, command, name, content
):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / name).write_bytes(content)
    ran = cli(command, name, new[0])
    assert (ran.code, ran.out) == (1, "") and name in ran.err


def test_without_a_speed_it_says_that_nothing_was_checked(cli, new):
    assert "give its speed" in cli("diagnose", new[2], "--format", "csv").out
    assert "give its speed" not in cli("diagnose", new[0], "--rpm=975", "--format", "csv").out


def test_a_model_is_known_by_its_content_and_comes_first(cli, model, new, tmp_path):
    renamed = shutil.copy(model, tmp_path / "plant.csv")
    assert cli("diagnose", renamed, new[0], "--format=json").json[0]["model"] == str(renamed)
    for arguments in [model], [new[0], model]:
        ran = cli("diagnose", *arguments)
        assert ran.code == 2 and "is a model" in ran.err


def test_a_first_recording_needs_no_suffix(cli, new, tmp_path):
    np.savetxt(tmp_path / "2004.02.12", cfdiag.read(new[0]).signal)
    ran = cli("diagnose", tmp_path / "2004.02.12", new[0], "--rate=12k", "--format=json")
    assert ran.code == 0 and len(ran.json) == 2


def test_csv_has_every_column_with_the_earlier_ones_first(cli, model, manifest):
    header = next(csv.reader(io.StringIO(cli("diagnose", model, manifest, "--format=csv").out)))
    first = "name,verdict,condition,confidence,novelty,severity,note,machine,time,label,priority"
    assert ",".join(header).startswith(first)
    assert {"action", "rise", "velocity", "zone", "rpm", "point", "crest", "model"} < set(header)


def test_the_table_gives_the_action_and_never_finds_an_unknown_normal(cli, new):
    facts = "--rpm=975", "--unit=g", "--kw=55", "--mounting=flexible"
    header, healthy, _, loud, _ = cli("diagnose", new[0], new[2], new[5], *facts).out.splitlines()
    assert {"priority", "finding", "mm/s", "zone", "action"} < set(header.split())
    assert "unknown" in healthy and "nothing found" in healthy and "normal" not in healthy
    assert " act " in loud and "in zone D" in loud and "normal" not in loud


def test_severe_vibration_with_no_name_is_unexplained_and_no_guess(cli, tmp_path):
    time, noise = np.arange(24000) / 12000, np.random.default_rng(0).normal(0, 0.01, 24000)
    np.save(tmp_path / "a.npy", np.sin(2 * np.pi * 0.62 * 24.6 * time) + noise)
    (tmp_path / "list.csv").write_text("file,rate,rpm,unit,direction\na.npy,12000,1476,g,A\n")
    [row] = cli("diagnose", tmp_path / "list.csv", "--format=json").json
    assert (row["priority"], row["condition"], row["stopped"]) == ("act", "unexplained", False)
    ran = cli("diagnose", tmp_path / "list.csv", "--alarm")
    assert ran.out.splitlines()[1].split()[1:5] == ["A", "act", "unknown", "unexplained"]
    assert ran.code == 4


@pytest.mark.parametrize("width", [60, 80, 120])
@pytest.mark.parametrize("name", ["a.wav", "plant/north/2025-03-03/feed-pump-3/motor-de.wav"])
def test_the_table_fits_a_terminal(model, manifest, width, name):
    frame = cfdiag.load(model).diagnose(cfdiag.read_manifest(manifest).recordings)
    rows = [planner_row(row | {"name": name}, "normal") for row in rows_of(frame)]
    table = as_table(rows, width, OPTIONAL_COLUMNS)
    assert max(map(len, click.unstyle(table).splitlines())) <= width
    assert table.count(name) == len(rows) and "rise dB" in table
    assert all(action in " ".join(table.split()) for action in frame["action"][1:])


def test_the_alarm_follows_priority(cli, model, new):
    assert [cli("diagnose", model, file, "--alarm").code for file in new[:2]] == [0, 4]
    assert cli("diagnose", model, new[1]).code == 0
    day_one = cli("diagnose", new[0], "--rpm=975", "--alarm")
    assert "unknown" in day_one.out and day_one.code == 0


def test_a_dead_sensor_raises_the_alarm_and_a_machine_at_rest_does_not(cli, new, tmp_path):
    soundfile.write(tmp_path / "flat.wav", np.zeros(12000), 12000)
    assert cli("diagnose", tmp_path / "flat.wav", "--alarm").code == 4
    (tmp_path / "standby.csv").write_text(f"file,rpm\n{new[0]},0\nflat.wav,0\n")
    ran = cli("diagnose", tmp_path / "standby.csv", "--alarm")
    assert ran.code == 3 and ran.out.count("was stopped") == 2


def test_inspect_gives_overall_values(cli, tmp_path):
    np.save(tmp_path / "tone.npy", np.sin(2 * np.pi * 50.3 * np.arange(24000) / 12000))
    command = "inspect", tmp_path / "tone.npy", "--rate=12k", "--rpm=3000"
    facts = "--unit=g", "--kw=55", "--mounting=rigid"
    found = cli(*command, *facts, "--format=json").json
    expected = 9806.65 / (2 * np.pi * 50.3) / 2**0.5, 2**-0.5, 1, 2**0.5
    names = "velocity", "acceleration", "peak", "crest"
    assert [found[name] for name in names] == pytest.approx(expected, rel=0.02)
    assert found["zone"] == "D" and "21.9 mm/s RMS" in cli(*command, *facts).out
    assert cli(*command, "--format=json").json["velocity"] is None


def test_a_saved_built_in_model_is_inspected_and_taught(cli, new, tmp_path):
    cfdiag.pretrained().save(tmp_path / "m")
    assert cli("inspect", tmp_path / "m", "--format=json").json["layouts"] == []
    assert cli("inspect", tmp_path / "m").code == 0
    assert "1 new" in cli("ingest", tmp_path / "m", new[0], "--label=normal").out
