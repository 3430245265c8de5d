import pandas as pd
import pytest

import cfdiag
from tests.tables.fans import fans


def logged(**options):
    table, labels = fans(missing=0.05, **options)
    times = pd.date_range("2024-03-13", periods=len(table), freq="h")
    machines = [f"fan {at // 3 % 4}" for at in range(len(table))]
    return table.assign(Time=times, Asset=machines, Label=labels)


@pytest.fixture
def taught(cli, tmp_path):
    logged().to_csv(tmp_path / "taught.csv", index=False)
    ran = cli("train", "--table", tmp_path / "taught.csv", "-o", tmp_path / "fans.cfdiag")
    assert (ran.code, ran.err.count("Warning")) == (0, 0)
    assert "Trained on 120 rows: normal (40)" in ran.out
    return tmp_path / "fans.cfdiag"


def test_from_training_to_a_new_condition(cli, taught, tmp_path):
    today = tmp_path / "today.csv"
    logged(conditions=["normal", "bearing", "misalignment"], count=1, seed=1).drop(
        columns="Label"
    ).to_csv(today, index=False)
    ran = cli("diagnose", taught, "--table", today, "--format", "json", "--explain", "--alarm")
    assert (ran.code, [row["verdict"] for row in ran.json]) == (4, ["normal", "fault", "unknown"])
    assert (ran.json[1]["row"], ran.json[1]["machine"]) == (f"3 of {today}", "fan 0")
    assert ran.json[2]["explanation"]["unusual"][0]["column"] == "2x"
    assert "Why bearing and not normal" in cli("diagnose", taught, today, "--explain").out

    logged(conditions=["misalignment"], count=12).to_csv(tmp_path / "found.csv", index=False)
    assert "New to the model: misalignment" in cli("ingest", taught, tmp_path / "found.csv").out
    assert cli("diagnose", taught, today, "--format", "json").json[2]["condition"] == "misalignment"
    assert "from 132 rows" in cli("refit", taught).out
    assert cli("inspect", taught, "--format", "json").json["conditions"][3]["rows"] == 12


def test_machines_are_held_out(cli, taught):
    found = cli("evaluate", "--table", taught.with_name("taught.csv"), "--format", "json").json
    assert (found["by"], found["groups"]) == ("machine", 4)
    assert found["balanced_accuracy"] > 0.95


def test_what_is_for_waveforms_is_refused(cli, taught, model):
    table = taught.with_name("taught.csv")
    assert "--rpm is not for a table" in cli("diagnose", taught, table, "--rpm", 1480).err
    assert "holds a Diagnoser" in cli("diagnose", model, "--table", table).err
    assert "give a model" in cli("diagnose", "--table", table).err
    assert "no column 'class'" in cli("evaluate", table, "--label-column", "class").err


@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
        lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16", na_rep="#N/A"),
        lambda table, path: table.to_csv(path, date_format="%d/%m/%Y %H:%M", na_rep="n/a"),
        lambda table, path: path.write_text(f"Fans, hall 2\n\n{table.to_csv(index=False)}\n,,,\n"),
        lambda table, path: table.to_excel(path, startrow=2, index=False, engine="openpyxl"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, save):
    table = logged()
    save(table, tmp_path / "table")
    features, labels, about = cfdiag.read_table(tmp_path / "table")
    pd.testing.assert_frame_equal(features.reset_index(drop=True), table.iloc[:, :-3])
    assert (labels, about["time"].tolist()) == (table["Label"].tolist(), table["Time"].tolist())


def test_remarks_are_no_feature(tmp_path):
    (tmp_path / "t.csv").write_text("rms,Remarks,label\n1.5,,normal\n4.5,bearing changed,outer\n")
    assert list(cfdiag.read_table(tmp_path / "t.csv").features) == ["rms"]
