"""Formats, errors and users' text."""

import csv
import io
import os
import re
import shutil
import sys

import pytest

from cfdiag.cli.app import app
from cfdiag.cli.exits import Exit
from cfdiag.cli.formatting import as_csv, as_table
from cfdiag.diagnosis.diagnoser import Diagnoser

HOSTILE = "=1+1 [red]\x1b[2J\u202e"


@pytest.mark.parametrize("command", [[], *([name] for name in app.list_commands(None))])
def test_help_has_an_example(cli, command):
    ran = cli(*command, "--help")
    assert ran.code == 0 and f"cfdiag {''.join(command)}" in ran.out.partition("Example")[2]


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        ("nonsense", 2, "nonsense"),
        ("train list.csv", 2, "--output"),
        ("train gone.csv -o m", 1, "gone.csv: no such file"),
        ("train gone.csv -o nowhere/m", 1, "folder does not exist"),
        ("train gone.csv -o models --force", 1, "is a folder"),
        ("diagnose gone.cfdiag a.wav", 1, "gone.cfdiag"),
        ("ingest gone.cfdiag a.wav", 1, "gone.cfdiag"),
        ("diagnose m a.wav --rate fast", 2, "'fast'"),
        ("diagnose m a.wav --rpm -5", 2, "'-5'"),
        ("diagnose m a.wav --teeth 2.5", 2, "'2.5'"),
        ("diagnose m a.wav --bearing big", 2, "no designation"),
        ("diagnose m a.wav --bearing balls=9", 2, "pitch_diameter"),
        ("diagnose m a.wav --jobs 0", 2, "--jobs"),
        ("diagnose m a.wav -o out.xlsx", 1, ".csv"),
        ("cases models/plant.cfdiag --machine mill", 1, "pump, fan, conveyor"),
    ],
)
def test_an_error_is_one_line(cli, model, monkeypatch, tmp_path, arguments, code, named):
    monkeypatch.chdir(tmp_path)
    ran = cli(*arguments.split())
    [line] = ran.err.splitlines()
    assert (ran.code, ran.out) == (code, "") and named in line
    assert list(tmp_path.iterdir()) == [model.parent]


@pytest.mark.parametrize(("error", "code"), [(ZeroDivisionError, 70), (KeyboardInterrupt, 130)])
def test_no_traceback_for_a_bug_or_an_interruption(cli, model, monkeypatch, error, code):
    def fail(self):
        raise error

    monkeypatch.setattr(Diagnoser, "refit", fail)
    ran = cli("refit", model)
    assert ran.code == code and len(ran.err.strip().splitlines()) == 1


def test_a_missing_dask_is_named(cli, model, new, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "cfdiag[dask]" in cli("diagnose", model, new[0], "--scheduler=unused").err


def test_nothing_is_overwritten_unasked(cli, simulated, model, new):
    before = model.read_bytes()
    for command in (
        ("train", simulated / "train"),
        ("evaluate", simulated / "train", "--format=csv"),
        ("diagnose", model, new[0], "--format=csv"),
        ("report", model, new[0]),
    ):
        assert "--force" in cli(*command, "-o", model).err
    assert model.read_bytes() == before


@pytest.mark.parametrize(("suffix", "start"), [("csv", "name,"), ("json", "["), ("txt", "name ")])
def test_the_suffix_chooses_the_format(cli, model, new, tmp_path, suffix, start):
    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    assert cli("diagnose", model, new[0], "-o", path, "--force").out == ""
    assert path.read_text().startswith(start) and "\x1b" not in path.read_text()


def test_names_and_labels_stay_text(cli, model, new, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = shutil.copy(new[1], f"{HOSTILE}.wav")
    for command in (
        ("ingest", model, name, "--label", HOSTILE, "--machine", HOSTILE),
        ("diagnose", model, name, "--explain"),
        ("diagnose", model, name, "--format=json"),
        ("cases", model),
        ("inspect", model),
        ("inspect", name),
        ("inspect", f"gone{name}"),
    ):
        shown = "".join(cli(*command)[1:])
        assert "[red]" in shown and "\x1b" not in shown and "\u202e" not in shown
    case = list(csv.DictReader(io.StringIO(cli("cases", model, "--format=csv").out)))[-1]
    assert all(case[column].startswith("'=1+1") for column in ("name", "label", "machine"))
    assert cli("cases", model, "--format=json").json[-1]["name"] == name


@pytest.mark.parametrize("text", ["=A1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "a;=A1", "a\n=A1"])
@pytest.mark.parametrize("separator", ",;")
def test_no_csv_cell_is_a_formula(text, separator):
    [_, cells] = csv.reader(io.StringIO(as_csv([{"name": text}])), delimiter=separator)
    assert not any(cell.lstrip()[0] in "=+-@" for cell in cells)


def test_csv_keeps_numbers_and_leaves_missing_ones_blank():
    assert as_csv([{"a": -1.5, "b": float("nan"), "c": None}]) == "a,b,c\n-1.5,,\n"


def test_a_table_lines_up_wide_letters_and_wraps_long_notes():
    rows = [{"name": "泵", "n": 1, "note": "word " * 9}, {"name": "fan-1", "n": 22, "note": ""}]
    lines = as_table(rows, width=30).splitlines()
    assert (lines[1], lines[-1]) == ("泵      1", "fan-1  22")
    assert " ".join(lines[2:-1]).split() == ["word"] * 9 and max(map(len, lines)) <= 30


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_is_on_a_terminals_stderr_only(start, simulated, model):
    ours, theirs = os.openpty()
    command = "diagnose", model, simulated / "new", "--format=csv"
    process = start(*command, stderr=theirs, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while b"7 recordings" not in shown and (piece := terminal.read(4096)):
            shown += piece
        out, _ = process.communicate()
    assert b"Diagnosing" in shown and b"7/7" in shown
    assert out.startswith("name,") and len(out.splitlines()) == 8


def test_the_manual_names_every_command_and_exit_code(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "command-line.md").read_text()
    assert all(re.search(f"`{name}[` ]", manual) for name in app.commands)
    assert all(f"| {code.value} |" in manual for code in Exit)


def test_even_force_does_not_replace_a_model_with_results(cli, model, tmp_path):
    before = model.read_bytes()
    ran = cli("diagnose", model, tmp_path / "a.wav", "-o", model, "--format", "csv", "--force")
    assert "is a model" in ran.err
    assert model.read_bytes() == before
