"""What route collectors and loggers print: folded columns, pages, tags and odd numbers."""

from datetime import datetime

import numpy as np
import pytest
from openpyxl import Workbook

import cfdiag
from cfdiag.errors import FileError
from cfdiag.readers import read

RATE = 2000
WAVE = (np.sin(np.arange(600) / 7) + np.random.default_rng(1).normal(0, 0.1, 600)).round(4)
HEADING = "Time (mS) Amplitude"


def title(date="14-Apr-26 10:20:30"):
    return [
        "  Waveform Amplitudes",
        "Equipment: Fan 7",
        f"Date/Time: {date}  Amplitude: Accel in G-s",
    ]


def pairs(wave):
    return [(1000 * at / RATE, value) for at, value in enumerate(wave)]


def folded(wave, groups, across=False):
    cells, height = pairs(wave), -(-len(wave) // groups)
    if across:
        return [cells[at : at + groups] for at in range(0, len(cells), groups)]
    return [cells[at::height] for at in range(height)]


def printed(rows):
    return [" ".join(f"{ms:9.1f} {value:9.4f}" for ms, value in row) for row in rows]


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("groups", "length"), [(1, 600), (2, 600), (4, 600), (4, 598), (5, 587)])
def test_folded_columns_are_one_channel(write, groups, length, across):
    rows = printed(folded(WAVE[:length], groups, across))
    recording = read(write([*title(), " ".join([HEADING] * groups), *rows], "fan.txt"))
    assert np.allclose(recording.signal, WAVE[:length, None])
    assert (recording.rate, recording.physical_unit.name) == (pytest.approx(RATE), "g")
    assert (recording.time, recording.gaps) == (datetime(2026, 4, 14, 10, 20, 30), ())


def test_a_folded_printout_may_run_over_pages(write):
    cells, lines = pairs(WAVE), []
    for page, start in enumerate(range(0, 600, 200), 1):
        rows = [cells[start : start + 200][at::50] for at in range(50)]
        lines += [f"\fPage {page}", *title(), " ".join([HEADING] * 4), *printed(rows)]
    assert np.allclose(read(write(lines, "fan.txt")).signal, WAVE[:, None])


def test_a_folded_printout_may_be_pasted_into_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Time (ms)", "Amplitude (g)"] * 3)
    for row in folded(WAVE, 3):
        book.active.append([float(number) for pair in row for number in pair])
    book.save(tmp_path / "fan.xlsx")
    assert np.allclose(read(tmp_path / "fan.xlsx").signal, WAVE[:, None])


def test_channels_that_each_repeat_the_times_are_not_folded(write):
    rows = [f"{ms},{value},{ms},{-value}" for ms, value in pairs(WAVE)]
    recording = read(write(["Time (ms),X (g),Time (ms),Y (g)", *rows]))
    assert np.allclose(recording.signal, np.column_stack([WAVE, -WAVE]))


def test_one_of_several_waveforms_is_chosen_by_name(write):
    lines = []
    for date, wave in ("14-Apr-26 10:20:30", WAVE), ("15-May-26 08:00:00", 2 * WAVE):
        lines += [*title(date), " ".join([HEADING] * 2), *printed(folded(wave, 2)), ""]
    path = write(lines, "fan.txt")
    with pytest.raises(FileError, match=r"2 waveforms.*2026-05-15.*choose with channel"):
        read(path)
    second = read(path, channel="waveform 2")
    assert np.allclose(second.signal[:, 0], 2 * WAVE) and second.time == datetime(2026, 5, 15, 8)


@pytest.mark.parametrize(
    ("cell", "value"), [("8.3-5", 8.3e-5), ("-1.25-4", -1.25e-4), ("1.5+1", 15), ("2.5D-02", 0.025)]
)
@pytest.mark.parametrize("row", [0, 400])
def test_an_exponent_may_lack_its_e(write, cell, value, row):
    cells = [*map(str, WAVE[:row]), cell, *map(str, WAVE[row + 1 :])]
    lines = [f"{at / RATE}\t{recording}" for at, recording in enumerate(cells)]
    signal = read(write(["Time (s)\tAcc (g)", *lines])).signal[:, 0]
    assert np.allclose(signal, [*WAVE[:row], value, *WAVE[row + 1 :]], atol=1e-9)


@pytest.mark.parametrize("cell", ["8.3x", "8.3.1", "8.3 OVL", "8.3-"])
def test_the_start_of_a_cell_is_never_taken_for_its_number(write, cell):
    lines = [f"{at / RATE},{cell if at == 400 else recording}" for at, recording in enumerate(WAVE)]
    try:
        signal = read(write(["Time (s),Acc (g)", *lines])).signal
    except FileError as error:
        assert cell in str(error)
    else:
        assert np.isnan(signal[400, 0])


@pytest.mark.parametrize("tag", [";Headers, ", "#Columns: ", "# Fields,", "%Labels,"])
def test_a_tag_before_the_headings_is_no_column(write, signal, tag):
    rows = [f"{at / RATE},{x},{y},{z}" for at, (x, y, z) in enumerate(signal)]
    recording = read(write([f"{tag}time,Ax,Ay,Az", *rows]))
    assert (recording.channels, recording.rate) == (("Ax", "Ay", "Az"), pytest.approx(RATE))
    assert np.allclose(recording.signal, signal)


@pytest.mark.parametrize(
    "others", ["gyro_x,gyro_y", "Gx (deg/s),Gy (rad/s)", "Roll,Pitch", "AngleX(°),MagX (uT)"]
)
def test_gyros_angles_and_compasses_are_not_vibration(write, signal, others):
    rows = [",".join(map(str, row)) for row in signal]
    recording = read(write([f"acc_x (g),{others}", *rows]), rate=RATE)
    assert recording.channels == ("acc_x",)


def test_constant_flags_beside_volts_are_left_out(write):
    rows = [f"{value},0,1" for value in WAVE]
    recording = read(write(["CH1[V],ALM1,Marker", *rows]), rate=RATE, sensitivity="100 mV/g")
    assert recording.channels == ("CH1",) and "ALM1" in " ".join(recording.notes)


def test_text_may_be_named_as_a_workbook(write):
    rows = [f"{ms}\t{value}" for ms, value in pairs(WAVE)]
    assert np.allclose(read(write(["t (ms)\ta (g)", *rows], "fan.xls")).signal[:, 0], WAVE)


@pytest.mark.parametrize(
    ("spelt", "unit"),
    [("G-s", "g"), ("g P", "g"), ("㎨", "m/s²"), ("м/с²", "m/s²"), ("мм/с", "mm/s")],
)
def test_units_as_collectors_spell_them(write, spelt, unit):
    recording = read(write([f"Amplitude ({spelt})", *map(str, WAVE)]), rate=RATE)
    assert recording.physical_unit.name == unit


@pytest.mark.parametrize(
    ("heading", "seconds"), [("Velocity RMS (mm/s)", 1), ("Overall", 600), ("Vibration (mm/s)", 60)]
)
def test_a_trend_of_overall_values_is_no_waveform(write, heading, seconds):
    rows = [f"{at * seconds},{12 + value}" for at, value in enumerate(WAVE)]
    with pytest.raises(FileError, match=r"overall values.*--table"):
        read(write([f"Time (s),{heading}", *rows]))


@pytest.mark.parametrize("rate", [1 / 600, 1, 10])
def test_a_trend_in_an_array_is_bad_data(rate):
    trend = cfdiag.Recording(12 + np.tile(WAVE, 8), rate, unit="mm/s", rpm=1480)
    [row] = cfdiag.pretrained().diagnose(trend).itertuples()
    assert row.verdict == "bad data" and "TableDiagnoser" in row.note
