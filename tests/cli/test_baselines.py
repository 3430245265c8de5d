"""Making, correcting and renewing the baselines of machines and their points."""

import shutil
import warnings

import numpy as np
import pytest
import soundfile

import cfdiag
from cfdiag.datasets import simulate


@pytest.fixture
def healthy(tmp_path, monkeypatch):
    """Eight files of a sound pump, in the current folder."""
    monkeypatch.chdir(tmp_path)
    recordings, _ = simulate(conditions="normal", per_condition=8, machines="pump", random_state=5)
    for at, recording in enumerate(recordings):
        soundfile.write(f"{at}.wav", recording.signal, 12000, "FLOAT")
    return [f"{at}.wav" for at in range(8)]


@pytest.fixture
def train(cli):
    def train(*arguments):
        return cli("train", *arguments, "--label=normal", "--machine=pump-3", "--rpm=975", "-om")

    return train


def test_one_command_makes_a_baseline(cli, train, healthy):
    assert "normal (7)" in train(*healthy[:7]).out
    [row] = cli("diagnose", "m", healthy[7], "--machine=pump-3", "--rpm=975", "--format=json").json
    assert (row["verdict"], row["priority"]) == ("normal", "ok")


@pytest.mark.parametrize("given", ["0.wav", "."])
def test_files_without_labels_are_refused_with_the_remedy(cli, healthy, given):
    ran = cli("train", given, "-o", "m")
    assert ran.code == 1 and "--label normal" in ran.err


@pytest.mark.parametrize("command", ["train", "ingest"])
def test_an_odd_healthy_case_is_named_and_the_command_goes_on(cli, train, healthy, new, command):
    with warnings.catch_warnings(action="error", category=cfdiag.errors.BaselineWarning):
        ran = train(*healthy, *[new[2]] * (command == "train"))
        if command == "ingest":
            ran = cli("ingest", "m", new[2], "--label=normal", "--machine=pump-3", "--rpm=975")
    assert ran.code == 0 and len(cfdiag.load("m").cases_) == 9
    assert ran.err.startswith("Warning: ") and new[2].name in ran.err and ".py" not in ran.err


def test_a_faulty_recording_gets_the_same_warning_as_a_new_baseline(cli, train, healthy, new):
    train(*healthy)
    shutil.copy("m", "copy")
    ingested = cli("ingest", "m", new[2], "--label=normal", "--machine=pump-3", "--rpm=975")
    reset = cli("reset-baseline", "copy", "pump-3", new[2], "--rpm=975")
    assert reset.code == 0 and reset.err.startswith("Warning: ") and new[2].name in reset.err
    assert reset.err.splitlines()[:2] == ingested.err.splitlines()[:2]


def test_unlabelled_bad_data_is_left_out_of_training(cli, healthy, tmp_path):
    soundfile.write("flat.wav", np.zeros(12000), 12000)
    soundfile.write("short.wav", np.sin(np.arange(99)) / 2, 12000)
    rows = "file,label,severity\nflat.wav,,\n0.wav,normal,0\ngone.wav,,\nshort.wav,,\n1.wav,,1\n"
    (tmp_path / "list.csv").write_text(rows)
    ran = cli("train", "list.csv", "-o", "m")
    assert ran.code == 0 and "3 unlabelled recordings as bad data" in ran.out
    assert all(f"{name}.wav" in ran.err for name in ("flat", "gone", "short"))
    cases = cfdiag.load("m").cases_
    assert (cases["name"].tolist(), cases["severity"].tolist()) == (healthy[:2], [0, 1])
    (tmp_path / "list.csv").write_text(rows + "lost.wav,normal,\n")
    ran = cli("train", "list.csv", "-o", "other")
    assert ran.code == 1 and "lost.wav" in ran.err and "flat.wav" not in ran.err


def test_ingest_tells_corrected_and_retired_cases_from_known_ones(cli, train, healthy):
    train(*healthy[:3])
    again = "ingest", "m", "--label=normal"
    assert "0 new, 1 corrected." in cli(*again, healthy[0], "--machine=pump-4").out
    assert "1 corrected, 1 already known" in cli(*again, *healthy[:2], "--machine=pump-3").out
    assert "0 new, 1 corrected." in cli(*again, healthy[0], "--rpm=970").out
    assert cli("reset-baseline", "m", "pump-3", healthy[3]).code == 0
    ran = cli(*again, *healthy[1:5], "--machine=pump-3")
    assert "1 new, 2 retired, 1 already known." in ran.out
    assert cli("inspect", "m", "--format=json").json["retired"] == 3


def test_a_machines_folder_is_not_taught_as_a_fault(cli, train, healthy, tmp_path):
    train(*healthy[:3])
    (tmp_path / "may" / "pump-3").mkdir(parents=True)
    shutil.copy(healthy[3], "may/pump-3")
    ran = cli("ingest", "m", "may")
    assert ran.code == 1 and "pump-3 is a machine" in ran.err and "manifest" in ran.err
    assert cli("ingest", "m", "may/pump-3", "--machine=pump-3", "--label=normal").code == 0
    assert cfdiag.load("m").classes_.tolist() == ["normal"]


def test_each_points_baseline_is_renewed_alone(cli, train, healthy):
    def baselines():
        points = cli("inspect", "m", "--format=json").json["points"]
        return {point["point"]: point["baseline"] for point in points}

    train(*healthy[:2], "--point=DE")
    cli("ingest", "m", *healthy[2:5], "--point=NDE", "--machine=pump-3", "--label=normal")
    ran = cli("reset-baseline", "m", "pump-3", healthy[5])
    assert ran.code == 1 and "DE, NDE; give --point" in ran.err
    ran = cli("reset-baseline", "m", "pump-3", healthy[5], "--point=DE")
    assert baselines() == {"DE": 1, "NDE": 3} and "they had: NDE" in ran.out
    cli("reset-baseline", "m", "pump-3", *healthy[6:], "--point=nde")
    assert baselines() == {"DE": 1, "NDE": 2}
    assert len(cli("cases", "m", "--point=de", "--format=json").json) == 3


def test_inspect_shows_each_layout(cli, train, healthy):
    train(*healthy[:2])
    np.save("slow.npy", np.random.default_rng(0).normal(size=(8000, 3)))
    cli("ingest", "m", "slow.npy", "--rate=4000", "--machine=mill", "--label=normal")
    found = cli("inspect", "m", "--format=json").json
    layouts = [
        (layout["rate_hz"], len(layout["channels"]), layout["cases"]) for layout in found["layouts"]
    ]
    assert layouts == [(12000, 1, 2), (4000, 3, 1)]
    assert {point["machine"]: point["layouts"] for point in found["points"]} == {
        "mill": [2],
        "pump-3": [1],
    }
