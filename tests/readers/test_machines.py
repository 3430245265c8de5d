"""A machine's facts from manifests, options, registers and catalogues."""

import pickle

import numpy as np
import pandas as pd
import pytest

from cfdiag import Bearing, Error, read_catalogue, read_manifest, read_register
from cfdiag.errors import InputWarning
from cfdiag.readers import gather

REGISTER = [
    "machine,point,rpm,bearing,teeth,unit,kw,mounting,line_hz",
    "P-1,,1480,6205,23,g,55,rigid,50",
    "P-1,DE,,6309+6203,,,,,",
]


@pytest.fixture
def listed(write, tmp_path, signal):
    """Reads a manifest of one row, which has these cells."""
    np.savez(tmp_path / "a.npz", acc=signal[:, 0], fs=8000)

    def manifest(cells, **options):
        lines = [";".join(["file", *cells]), ";".join(["a.npz", *cells.values()])]
        return read_manifest(write(lines, "list.csv"), **options)

    return manifest


@pytest.mark.parametrize(
    ("heading", "typed", "fact", "value"),
    [
        ("kW", "55 kW", "kw", 55),
        ("kw", "7,5", "kw", 7.5),
        ("KW", "75 HP", "kw", pytest.approx(55.93, abs=0.01)),
        ("kw", "n/a", "kw", None),
        ("Mounting", "Rigid ", "mounting", "rigid"),
        ("mounting", "flexibly mounted", "mounting", "flexible"),
        ("line_hz", "50 Hz", "line_hz", 50),
        ("Line frequency (Hz)", "60", "line_hz", 60),
        ("Point", "01", "point", "01"),
        ("Units", "ips", "unit", "in/s"),
    ],
)
def test_facts_as_they_are_typed(listed, heading, typed, fact, value):
    for manifest in listed({heading: typed}), listed({}, **{fact: typed}):
        assert getattr(manifest.recordings[0], fact) == value


def test_a_heading_gives_a_sensitivitys_unit(listed):
    recording = listed({"Sensitivity (mV/(m/s²))": "10"}, unit="g").recordings[0]
    assert recording.physical_unit.size == pytest.approx(100)


@pytest.mark.parametrize("column", ["unit", "sensitivity", "kw", "mounting", "line_hz", "tacho"])
def test_a_column_that_means_something_else_is_to_be_renamed(listed, column):
    with pytest.raises(Error, match=f"row 2: {column} is 'yes'.*rename it"):
        listed({column: "yes"})


def test_a_power_that_reads_in_two_ways_is_refused(listed):
    with pytest.raises(Error, match="thousands or decimals"):
        listed({"kw": "1,500"})


@pytest.mark.parametrize(
    "typed",
    [
        "6205+6203",
        "6205, 6203",
        "6205/6203",
        "SKF 6205/C3 / SKF 6203",
        "6205-2Z 6203",
        "6205 and 6203",
    ],
)
def test_several_bearings(listed, typed):
    expected = tuple(map(Bearing.from_designation, (6205, 6203)))
    assert listed({"bearing": typed}).recordings[0].bearings == expected
    assert listed({}, bearing=typed).recordings[0].bearings == expected
    assert listed({"bearing": "6205"}, bearing=typed).recordings[0].bearings == expected[:1]


def test_a_rows_orders_describe_a_bearing_outside_the_catalogue(listed):
    assert "not in the catalogue" in listed({"bearing": "NU210"}).recordings[0].bearing.note
    bearing = listed({"bearing": "NU210", "bpfo": "6.7"}).recordings[0].bearing
    assert (bearing.bpfo, bearing.note) == (6.7, None)
    assert "cage order" in listed({"bpfo": "8.25", "ftf": "0.83"}).recordings[0].bearing.note


def test_a_catalogue_gives_orders_or_geometry(listed, write):
    header = "Bearing;BPFO;BPFI;Balls;Ball diameter (in);Pitch diameter (mm);Contact angle"
    path = write(["Ours", header, "6309;3,04;4,96;;;;", "odd one;;;9;0,3126;39,04;0°"], "own.csv")
    first, second = listed({"bearing": "6309-2RS+Odd one"}, catalogue=path).recordings[0].bearings
    assert first == Bearing(3.04, 4.96) and first.note is None
    assert second.orders == pytest.approx(Bearing.from_designation(6205).orders, rel=1e-4)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["name,bpfo", "6309,3"], "no `designation` column"),
        (["designation,balls", "6309,8"], "row 2: give its bpfo"),
        (["designation,bpfo (Hz)", "6309,76"], "shaft orders"),
        (["designation,bpfo", "6309,3", "6309,4"], "row 3.*row 2"),
    ],
)
def test_a_faulty_catalogue_is_refused(write, lines, cause):
    with pytest.raises(Error, match=cause):
        read_catalogue(write(lines))


def test_a_register_fills_in_a_manifest(listed, write):
    manifest = listed({"machine": "p-1", "point": "de"}, machines=write(REGISTER))
    one = pickle.loads(pickle.dumps(manifest.recordings))[0]
    assert (one.rpm, one.teeth, one.unit, one.kw, one.line_hz) == (1480, (23,), "g", 55, 50)
    assert [*map(str, one.bearings)] == ["6309", "6203"] and one.notes == ()
    assert manifest.table["mounting"].tolist() == ["rigid"]


def test_a_register_as_people_save_it(write, tmp_path):
    clean = read_register(write(REGISTER))
    frame = pd.read_csv(write(REGISTER))
    frame.to_excel(tmp_path / "plant.xlsx", index=False, startrow=2)
    typed = [
        "Plant 3;;",
        "Asset;Measuring point;Speed;Bearings;Teeth;Unit;Rated power;Mounting;Line frequency;Area",
        ";;rpm;;;;kW;;Hz;",
        "P-1;-;1480 rpm;6205;23;G;55,0;Rigid;50;Süd",
        "",
        "P-1;DE;;6309, 6203",
        "Checked in March",
    ]
    saved = write(typed, "typed.csv", "cp1252", "\r\n")
    for source in frame, frame.set_index("machine"), tmp_path / "plant.xlsx", saved:
        assert read_register(source) == clean


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["name,rpm", "a,1"], "no `machine` column"),
        (["machine,area", "a,north"], "no column of facts"),
        (["machine,rpm"], "lists no machines"),
        (["machine,rpm", "a,1480", ",740"], "row 3: names no machine"),
        (["machine,rpm", "a,1480", "A,740"], "row 3: A has rpm 740, but 1480 in row 2"),
        (["machine,power", "a,75"], "row 2: power is '75': give its unit"),
        (["machine,unit,sensitivity", "a,counts,100 mV/g"], "row 2.*same terms"),
        (["machine,DE bearing,NDE bearing", "a,6205,6203"], "two 'bearing' columns"),
    ],
)
def test_a_faulty_register_is_refused(write, lines, cause):
    with pytest.raises(Error, match=cause):
        read_register(write(lines))


@pytest.mark.parametrize(
    ("fact", "typed"),
    [("unit", "mm/s"), ("bearing", "6203"), ("bearing", "6309"), ("kw", "90"), ("teeth", "41")],
)
def test_a_contradiction_names_both_places(listed, write, fact, typed):
    places = rf"list.csv, row 2: {fact} is {typed}, but .* in .*export.csv, row 2"
    with pytest.raises(Error, match=places):
        listed({"machine": "P-1", fact: typed}, machines=write(REGISTER))


def test_a_rows_own_speed_and_likeness_are_no_contradiction(listed, write):
    cells = {"machine": "P-1", "point": "DE", "rpm": "900", "kw": "75 hp", "bearing": "6203-2Z"}
    one = listed(cells, machines=write(REGISTER)).recordings[0]
    assert one.rpm == 900 and [*map(str, one.bearings)] == ["6203-2Z", "6309"]


def test_a_files_speed_comes_first_and_its_unit_must_agree(write, tmp_path, signal):
    np.savez(tmp_path / "a.npz", acc=signal[:, 0], fs=8000, rpm=900)
    np.savez(tmp_path / "b.npz", acc=signal[:, 0], fs=8000, unit="m/s2")
    found = gather(tmp_path, machine="P-1", machines=write(REGISTER, "machines.csv")).recordings
    assert len(found) == 2 and found[0].rpm == 900
    with pytest.raises(Error, match=r"b.npz: states its unit as m/s2, but g .*machines.csv, row 2"):
        found[1]


@pytest.mark.parametrize(("machine", "note"), [("P1", "no row for P1"), ("", "names no machine")])
def test_a_machine_outside_the_register_is_noted(listed, write, machine, note):
    one = listed({"machine": machine}, machines=write(REGISTER)).recordings[0]
    assert one.rpm is None and note in one.notes[0]


@pytest.mark.parametrize("slip", ["Mill.", "Ｍｉｌｌ"])
def test_a_machine_that_is_spelt_in_two_ways_gets_a_warning(write, slip):
    lines = ["machine,point,rpm", f"{slip},,1485", "Mill,output,538", "P-1.1,,980", "P-11,,980"]
    with pytest.warns(InputWarning, match="'Mill' as two machines") as caught:
        read_register(write(lines))
    assert len(caught) == 1
