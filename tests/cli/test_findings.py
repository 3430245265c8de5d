"""Working through findings from the command line, and keeping a history."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.errors import FileError

NOW = "--as-of", "newest"


def made(condition, count, start):
    own, _ = simulate(
        conditions=condition, per_condition=count, machines="pump", random_state=start
    )
    return [
        replace(recording, time=datetime(2024, 1, 1) + timedelta(start + at))
        for at, recording in enumerate(own)
    ]


@pytest.fixture(autouse=True)
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = cfdiag.Diagnoser().fit(made("normal", 4, 0), ["normal"] * 4)
    model.save("m")
    cfdiag.History("plant.db").diagnose(model, made("outer", 3, 10))


def test_a_finding_from_open_to_closed(cli):
    assert cli("status", "plant.db", "--alarm", *NOW).code == 4
    assert (
        cli("acknowledge", "plant.db", 1, "--work-order=WO-1", "--note==1+1", "--by=day").code == 0
    )
    ran = cli("status", "plant.db", "--alarm", *NOW)
    assert ran.code == 0 and "1 acknowledged" in ran.out
    assert ",WO-1,'=1+1," in cli("findings", "plant.db", "--format=csv").out
    assert cli("confirm", "plant.db", 1, "--label=spall", "--model=m").code == 0
    assert "spall" in cfdiag.load("m").classes_
    np.save("after.npy", made("normal", 1, 20)[0].signal)
    assert cli("close", "plant.db", 1, "after.npy", "--model=m", "--rate=12000").code == 0
    assert cfdiag.load("m").cases_["retired"].sum() == 4
    assert cli("findings", "plant.db", "--format=csv").out.startswith("id,machine,point,")
    assert cli("findings", "plant.db", "--all", "--format=json").json[0]["state"] == "closed"
    assert cli("annotate", "plant.db", 1, "--note=done").code == 0
    assert "confirmed as spall, and taught" in cli("findings", "plant.db", 1).out


def test_rejecting_teaches_health_and_a_wrong_id_changes_nothing(cli):
    before = Path("m").read_bytes()
    ran = cli("reject", "plant.db", 7, "--model=m")
    assert ran.code == 1 and "no finding 7" in ran.err and Path("m").read_bytes() == before
    assert cli("reject", "typo.db", 1).code == 1 and not Path("typo.db").exists()
    assert cli("reject", "plant.db", 1, "--model=m").code == 0
    assert len(cfdiag.load("m").cases_) == 6 and "no findings" in cli("findings", "plant.db").out


def test_a_repair_is_recorded_corrected_and_refused(cli):
    def repaired():
        return cli("status", "plant.db", "--format=json").json[0]["repaired"]

    assert cli("repaired", "plant.db", "pump", "--time=2024-12-01").code == 0
    assert "in the future" in cli("repaired", "plant.db", "pump", "--undo", "--time=2999-01-12").err
    assert repaired() == "2024-12-01T00:00:00"
    assert cli("repaired", "plant.db", "pump", "--undo", "--time=2024-01-12").code == 0
    assert repaired() == "2024-01-12T00:00:00"


def test_thinning_and_forgetting(cli):
    assert "Thinned 1 reading." in cli("thin", "plant.db", "--keep-days=0.5").out
    assert "Forgot 3 readings" in cli("forget", "plant.db", "pump").out
    assert len(cfdiag.History("plant.db")) == 0


@pytest.mark.parametrize("command", ["diagnose a.npy --format=csv", "train a.npy --label=normal"])
def test_no_output_replaces_a_history(cli, command):
    np.save("a.npy", made("normal", 1, 20)[0].signal)
    shutil.copy("plant.db", "out")
    ran = cli(*command.split(), "--rate=12000", "-o", "out", "--force")
    assert ran.code == 1 and "is a history" in ran.err and len(cfdiag.History("out")) == 3


def test_a_save_from_python_does_not_lose_a_commands_case(cli):
    in_python = cfdiag.load("m").partial_fit(made("inner", 1, 30), ["inner"])
    np.save("a.npy", made("outer", 1, 20)[0].signal)
    assert cli("ingest", "m", "a.npy", "--rate=12000", "--label=outer").code == 0
    with pytest.raises(FileError, match="changed by another program"):
        in_python.save("m")
    assert "outer" in cfdiag.load("m").classes_
    in_python.save("m", force=True)
    in_python.save("m")
    assert "inner" in cfdiag.load("m").classes_


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_killed_writers_lose_no_reading_and_no_change_to_a_finding():
    script = "from bench.history import decisions; print(*decisions(kills=10))"
    root = Path(__file__).parents[2]
    ran = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert ran.returncode == 0 and ": 0 lost" in ran.stdout, ran.stderr
