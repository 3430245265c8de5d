import csv
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import cfdiag


def test_demo_diagnoses_and_explains_simulated_recordings(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cli("demo")
    starts = "normal ", "outer ", "imbalance "
    rows = [re.split(r"  +", line) for line in ran.out.splitlines() if line.startswith(starts)]
    assert [row[3] for row in rows] == [
        *("nothing found", "outer", "imbalance"),
        *("normal", "outer", "imbalance"),
        *("normal", "outer", "fouled impeller"),
    ]
    assert [row[1] for row in rows[:3]] == ["ok", "plan", "act"]
    assert "Nearest confirmed cases" in ran.out
    assert re.search(r"^  Gear damage \(the \d+-tooth .* gearbox-middle shaft\)", ran.out, re.M)
    assert re.search(r"^motor-DE +ok +normal", ran.out, re.M)
    assert ran.code == 0 and not list(tmp_path.iterdir())


def test_every_command_that_the_demo_suggests_works(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = cli("demo", "--write", "tried").out.splitlines()
    suggested = [line.split()[1:] for line in lines if line.startswith("  cfdiag ")]
    assert [cli(*command).code for command in suggested] == [0] * 6
    assert "simulated-pump" in (tmp_path / "tried" / "report.html").read_text()
    assert "already exists" in cli("demo", "--write", "tried").err


def test_diagnose_gives_what_the_library_gives(cli, simulated, model):
    rows = pd.DataFrame(cli("diagnose", model, simulated / "new", "--format", "json").json)
    expected = cfdiag.load(model).diagnose(cfdiag.read_manifest(simulated / "new").recordings)
    assert set(rows) == {*expected, "label", "model"}
    for column in "name", "verdict", "condition", "confidence", "novelty", "note", "action", "rise":
        assert rows[column].tolist() == expected[column].tolist()
    assert rows["condition"].tolist() == rows["label"].tolist()


def test_options_fill_in_what_a_file_lacks(cli, simulated, model, tmp_path):
    with (simulated / "new" / "manifest.csv").open() as manifest:
        row = list(csv.DictReader(manifest))[1]
    signal = cfdiag.read(simulated / "new" / row["file"]).signal[:, 0]
    np.savez(tmp_path / "bare.npz", wanted=signal, other=signal[:5000])
    bearing = ",".join(f"{name}={row[name]}" for name in ("bpfo", "bpfi", "bsf", "ftf"))
    given = {"rate": "12 kHz", "channel": "wanted", "bearing": bearing}
    given |= {name: row[name] for name in ("rpm", "machine", "teeth")}
    options = [f"--{name}={value}" for name, value in given.items()]
    [bare] = cli("diagnose", model, tmp_path / "bare.npz", *options, "--format=json").json
    listed = cli("diagnose", model, simulated / "new", "--format=json").json[1]
    assert bare["novelty"] == pytest.approx(listed["novelty"], rel=1e-3)
    assert bare["machine"] == "pump"
    [unrated] = cli("diagnose", model, tmp_path / "bare.npz", options[1], "--format=json").json
    assert unrated["verdict"] == "bad data" and "--rate" in unrated["note"]


def test_a_bad_file_is_a_row_and_the_batch_goes_on(cli, model, new, tmp_path):
    ran = cli("diagnose", model, new[0], tmp_path / "gone.wav", new[1], "--format=json")
    assert [row["condition"] for row in ran.json] == ["normal", None, "inner"]
    assert ran.json[1]["verdict"] == "bad data" and ran.json[1]["confidence"] is None
    assert ran.code == 3


def test_explain_in_every_format(cli, model, new):
    command = "diagnose", model, new[1], "gone.wav", "--explain"
    assert "Nearest confirmed cases" in cli(*command).out
    assert "Nearest confirmed cases" in cli(*command, "--format=csv").out.splitlines()[1]
    sound, bad = (row["explanation"] for row in cli(*command, "--format=json").json)
    assert sound["nearest"][0]["label"] == "inner" and sound["contributions"]
    assert [finding["condition"] for finding in sound["findings"]] == ["inner"]
    assert any("kurtosis rose" in line for line in sound["evidence"])
    assert bad["nearest"] == bad["findings"] == bad["changes"] == []


def test_explain_says_which_line_rose_from_what_to_what(cli, simulated, model):
    rows = cli("diagnose", model, simulated / "new", "--explain", "--format=json").json
    [line] = [change for change in rows[5]["explanation"]["changes"] if change["name"] == "1x"]
    assert (line["order"], line["unit"]) == (pytest.approx(1, rel=0.01), "mm/s")
    assert line["after"] > 3 * line["before"] and rows[0]["explanation"]["changes"] == []


@pytest.fixture
def folders(new, tmp_path):
    for label, file in ("good", new[0]), ("worn", new[1]):
        (tmp_path / "plant" / label).mkdir(parents=True)
        shutil.copy(file, tmp_path / "plant" / label)
    return tmp_path / "plant"


def test_training_warns_when_no_label_is_the_healthy_one(cli, folders, new, tmp_path):
    command = "train", folders, "-o", tmp_path / "m", "--force"
    assert "--healthy" in cli(*command).err
    assert "Warning" not in cli(*command, "--healthy", "GOOD").err
    assert cli("diagnose", tmp_path / "m", new[0], "--format=json").json[0]["verdict"] == "normal"


def test_settings_reach_the_model_and_jobs_do_not_stay(cli, folders, tmp_path):
    cli("train", folders, "-o", tmp_path / "m", "--vsf", "--window=0.25", "--seed=3", "--jobs=1")
    model = cfdiag.load(tmp_path / "m")
    assert (model.vsf, model.layout_.seconds, model.random_state) == (True, 0.25, 3)
    assert model.n_jobs is None


def test_training_lists_all_bad_files_and_writes_nothing(cli, folders, tmp_path):
    (folders / "good" / "empty.wav").touch()
    soundfile.write(folders / "worn" / "flat.wav", np.zeros(12000), 12000)
    ran = cli("train", folders, "-o", tmp_path / "m", "--healthy=good")
    _, first, second = ran.err.splitlines()
    assert "empty.wav" in first and "flat.wav" in second
    assert ran.code == 1 and list(tmp_path.iterdir()) == [folders]


def test_a_table_without_a_file_column_is_not_trained_on(cli, tmp_path):
    (tmp_path / "list.csv").write_text("what,label\na.wav,normal\n")
    assert "no `file` column" in cli("train", tmp_path / "list.csv", "-o", tmp_path / "m").err


def test_ingest_counts_a_recording_once(cli, simulated, model, new):
    assert "1 new (1 without a label)" in cli("ingest", model, new[1]).out
    ran = cli("ingest", model, simulated / "new")
    assert "6 new, 1 corrected (1 labelled now)" in ran.out and "refit" not in ran.out
    assert "0 new, 7 already known." in cli("ingest", model, simulated / "new").out
    assert len(cfdiag.load(model).cases_) == 91


def test_a_label_never_silently_gives_way_to_a_subfolder(cli, model, folders):
    assert "labels it 'good'" in cli("ingest", model, folders, "--label=worn").err
    assert "New to the model: worn" in cli("ingest", model, folders / "worn", "--label=worn").out


def test_ingest_says_when_a_refit_is_due(cli, model, tmp_path):
    rng, time = np.random.default_rng(0), np.arange(12000) / 12000
    for at in range(6):
        whine = np.sin(2 * np.pi * 4321 * time) * (1 + np.sin(2 * np.pi * 37 * time))
        np.save(tmp_path / f"{at}.npy", whine + 0.02 * rng.normal(size=12000))
    ran = cli("ingest", model, *tmp_path.glob("*.npy"), "--rate=12000", "--label=whine")
    assert "A refit is due" in ran.out
    assert cli("inspect", model, "--format=json").json["refit_due"]
    assert cli("refit", model).code == 0
    assert not cli("inspect", model, "--format=json").json["refit_due"]
    assert cfdiag.load(model).cases_["fitted"].all()


def test_cases_are_listed_relabelled_and_forgotten(cli, model):
    def cases(*options):
        return cli("cases", model, "--format=json", *options).json

    first, second, *rest = cases("--machine=FAN", "--label=gear")
    assert len(rest) == 2
    cli("relabel", model, first["name"], "chipped", "--severity=2")
    assert [(case["id"], case["severity"]) for case in cases("--label=chipped")] == [
        (first["id"], 2)
    ]
    cli("relabel", model, second["id"], "")
    assert [case["id"] for case in cases("--label=")] == [second["id"]]
    assert cli("forget", model, first["id"], "no such case").code == 1
    assert len(cases()) == 84
    assert "no longer knows: chipped" in cli("forget", model, first["id"], second["id"]).out
    assert len(cases()) == 82


def test_a_baseline_is_reset_from_healthy_recordings_only(cli, simulated, model, new):
    assert "only healthy" in cli("reset-baseline", model, "pump", simulated / "new").err
    assert cli("reset-baseline", model, "pump", new[0]).code == 0
    healthy = cli("cases", model, "--machine=pump", "--label=normal", "--format=json").json
    assert [case["name"] for case in healthy] == [str(new[0])]


def test_inspect_tells_each_channels_quality(cli, tmp_path):
    noise = np.random.default_rng(0).normal(size=4000)
    columns = {"time [s]": np.arange(4000) / 8000, "a [g]": 2 * noise + 1}
    columns |= {"b [g]": noise.clip(-1, 1), "c [g]": np.zeros(4000)}
    pd.DataFrame(columns).to_csv(tmp_path / "export.csv", index=False)
    ran = cli("inspect", tmp_path / "export.csv", "--format=json")
    time, a, b, c = ran.json["channels"]
    assert not time["used"] and ran.code == 0
    assert (a["rate_hz"], a["seconds"], a["unit"], a["quality"]) == (8000, 0.5, "g", "good")
    assert (a["mean"], a["rms"]) == pytest.approx((2 * noise.mean() + 1, 2 * noise.std()), 1e-4)
    assert "clipping" in b["note"] and "dead" in c["note"]


def test_inspect_names_the_option_that_is_needed_and_guesses_no_rate(cli, tmp_path):
    noise = np.random.default_rng(0).normal(size=4000)
    np.savez(tmp_path / "two.npz", long=noise, short=noise[:3000])
    assert "--channel" in cli("inspect", tmp_path / "two.npz").out
    found = cli("inspect", tmp_path / "two.npz", "--channel=long", "--format=json").json
    assert "--rate" in found["problem"]
    assert (found["channels"][0]["rate_hz"], found["channels"][0]["quality"]) == (None, "good")


def test_inspect_puts_figures_beside_the_right_channel(cli, tmp_path):
    noise = np.random.default_rng(0).normal(size=4000)
    np.savez(tmp_path / "two.npz", small=noise, large=10 * noise)
    ran = cli(
        "inspect", tmp_path / "two.npz", "--rate=8k", "--channel=large+small", "--format=json"
    )
    assert {channel["channel"]: round(channel["rms"]) for channel in ran.json["channels"]} == {
        "small": 1,
        "large": 10,
    }


def test_inspect_shows_how_a_manifest_was_read(cli, new, tmp_path):
    (tmp_path / "list.csv").write_text(f"File;Rate\n{new[0]};12 kHz\ngone.wav;8000\n")
    rows = cli("inspect", tmp_path / "list.csv", "--format=json").json
    assert [(row["rate"], row["problem"]) for row in rows] == [(12e3, None), (8e3, "no such file")]


def test_evaluate_holds_out_what_it_is_asked_to(cli, simulated):
    found = cli("evaluate", simulated / "train", "--by=machine", "--format=json").json
    assert (found["by"], found["groups"], len(found["predictions"])) == ("machine", 3, 84)
    assert "colour" in cli("evaluate", simulated / "train", "--by=colour").err
