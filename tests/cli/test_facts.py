import click
import numpy as np
import pytest

from cfdiag.cli import options
from cfdiag.readers import gather


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).standard_normal(4000)
    np.savez("a.npz", acc=noise, probe=np.sin(np.arange(4000) / 20), fs=4000)
    return "a.npz"


def read_with(file, *arguments):
    @click.command()
    @options.facts
    def command(facts):
        return gather(file, **facts).recordings[0]

    return command.main(["--tacho", "probe", *arguments], standalone_mode=False)


def test_options_reach_the_recording(file):
    recording = read_with(
        file,
        *("--unit", "mV", "--sensitivity", "100 mV/g", "--point", "motor DE", "--kw", "75 hp"),
        *("--mounting", "Rigid", "--line-hz", "50 Hz", "--bearing", "6205+6309"),
        *("--bearing", "bpfo=3.1,bpfi=4.9"),
    )
    assert (recording.point, round(recording.kw), recording.mounting, recording.line_hz) == (
        "motor DE",
        56,
        "rigid",
        50,
    )
    assert [*map(str, recording.bearings)] == ["6205", "6309", "bpfo=3.1,bpfi=4.9"]
    assert recording.tacho.shape == (4000,) and recording.physical_unit.size == pytest.approx(
        0.0980665
    )


def test_a_catalogue_serves_the_register_and_the_option(file, tmp_path):
    (tmp_path / "own.csv").write_text("designation,bpfo\n6309,3.04\n")
    (tmp_path / "plant.csv").write_text("machine,bearing\npump,6309\n")
    for more in ["--bearing", "6309"], ["--machines", "plant.csv", "--machine", "pump"]:
        assert read_with(file, "--catalogue", "own.csv", *more).bearing.bpfo == 3.04


def test_inspect_shows_how_the_options_are_read(cli, file):
    found = cli("inspect", file, "--tacho", "probe", "--unit", "ips", "--format", "json").json
    rows = [(row["used"], row["unit"], row["note"]) for row in found["channels"]]
    assert rows == [(True, "in/s", None), (False, None, "a tachometer")]


@pytest.mark.parametrize(
    ("option", "typed", "code", "cause"),
    [
        ("--unit", "furlongs", 2, "mm/s"),
        ("--sensitivity", "100", 2, "100 mV/g"),
        ("--kw", "big", 2, "not a number"),
        ("--mounting", "glued", 2, "rigid or flexible"),
        ("--line-hz", "0", 2, "above zero"),
        ("--bearing", "big", 2, "no designation"),
        ("--machines", "none.csv", 1, "none.csv: no such file"),
    ],
)
def test_a_wrong_option_names_the_cause(cli, file, option, typed, code, cause):
    ran = cli("train", file, "-o", "new.cfdiag", option, typed)
    assert ran.code == code and cause in ran.err


def test_kind_and_direction(cli, file):
    recording = read_with(file, "--kind", "Pump", "--direction", "axial")
    assert (recording.kind, recording.direction) == ("pump", "A")
    ran = cli("inspect", file, "--kind", "mixer")
    assert ran.code == 0 and ran.err.startswith("Warning: kind is 'mixer'; give")


def test_inspect_gives_a_registers_frequencies(cli, tmp_path):
    path = tmp_path / "plant.csv"
    path.write_text("Machine,Point,RPM,Vanes,Baering\n101,,1500,,\n101,fan,900,7,\n102,,,5,\n")
    ran = cli("inspect", path, "--format", "json")
    rows = [(row["machine"], row["source"], row["hz"]) for row in ran.json]
    assert rows[:3] == [("101", "shaft", 25), ("101", "shaft", 15), ("101", "vanes", 105)]
    assert "no rpm" in ran.json[-1]["note"] and "Warning: " in ran.err and "'Baering'" in ran.err


@pytest.mark.parametrize(
    ("header", "row"), [("Machine,P1,RPM,1480\nacc", ""), ("machine,rpm,acc", "P1,1480,")]
)
def test_an_export_that_names_its_machine_is_no_register(cli, tmp_path, header, row):
    samples = np.random.default_rng(0).standard_normal(500)
    (tmp_path / "a.csv").write_text(
        "\n".join([header, *(f"{row}{value:.4f}" for value in samples)])
    )
    assert "channels" in cli("inspect", tmp_path / "a.csv", "--format", "json").json
