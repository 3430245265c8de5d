"""What differs on Windows, as far as a test on any system can stand in for it."""

import csv
import io
import os
import shutil
import sqlite3
import sys
from pathlib import Path
from types import SimpleNamespace

import click.core
import pytest

import cfdiag
from cfdiag import atomic
from cfdiag.cli.app import run
from cfdiag.errors import FileError


def test_wildcards_are_expanded_where_the_shell_leaves_them(new, monkeypatch, capsys):
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    pattern = str(new[0].parent / "*.wav")
    monkeypatch.setattr(sys, "argv", ["cfdiag", "diagnose", pattern, "--format", "csv"])
    run()
    assert len(list(csv.DictReader(io.StringIO(capsys.readouterr().out)))) == len(new)


def test_redirected_output_is_utf_8_whatever_the_code_page(start, new, tmp_path):
    path = shutil.copy(new[0], tmp_path / "Łódź.wav")
    process = start(
        "diagnose", path, "--format", "csv", env={"PYTHONIOENCODING": "cp1252"}, text=False
    )
    assert "Łódź.wav" in process.communicate()[0].decode("utf-8")


def test_a_save_waits_for_a_program_that_has_the_model_open(tmp_path, monkeypatch):
    refusals = [PermissionError(13, "Access is denied")] * 3

    def replace(draft, target, usual=Path.replace):
        if refusals:
            raise refusals.pop()
        return usual(draft, target)

    monkeypatch.setattr(Path, "replace", replace)
    cfdiag.pretrained().save(tmp_path / "plant.cfdiag")
    assert not refusals and cfdiag.load(tmp_path / "plant.cfdiag")


def test_a_save_that_is_never_let_in_fails_and_keeps_the_old_model(model, monkeypatch):
    def refuse(draft, target):
        raise PermissionError(13, "Access is denied")

    before = Path(model).read_bytes()
    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(atomic, "_PATIENCE_SECONDS", 0.05)
    with pytest.raises(FileError, match="Access is denied"):
        cfdiag.pretrained().save(model)
    assert Path(model).read_bytes() == before


def test_a_history_is_opened_by_its_path_since_a_share_has_no_uri(cli, new, tmp_path, monkeypatch):
    def connect(address, *arguments, usual=sqlite3.connect, uri=False, **options):
        if uri:
            raise sqlite3.OperationalError("invalid uri authority: server")
        return usual(address, *arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", connect)
    cli("diagnose", new[0], "--machine", "pump", "--history", tmp_path / "plant.db")
    assert len(cfdiag.History(tmp_path / "plant.db").status()) == 1


def test_only_damage_is_called_damage(cli, tmp_path, monkeypatch):
    def connect(*arguments, **options):
        error = sqlite3.OperationalError("the share is gone")
        error.sqlite_errorcode = sqlite3.SQLITE_ERROR
        raise error

    (tmp_path / "plant.db").touch()
    monkeypatch.setattr(sqlite3, "connect", connect)
    said = cli("status", tmp_path / "plant.db").err
    assert "the share is gone" in said and "damaged" not in said
