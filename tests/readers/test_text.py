from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cfdiag
from cfdiag.readers import describe, read

TITLES = [
    [],
    ["Pump 3, drive end", ""],
    ["Messstelle: Lüfter 2", "Frequency Limit{0}2000", "Date{0}15.03.2024", ""],
    ['Sensor on the 3" pipe'],
    ["# exported by a logger", "# version 2"],
]


def lines_of(*columns, separator=","):
    return [separator.join(map(str, row)) for row in zip(*columns, strict=True)]


@settings(max_examples=200)
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", " ,"]),
    title=st.sampled_from(TITLES),
    header=st.sampled_from(["none", "names", "brackets", "units row"]),
    time_unit=st.sampled_from([None, "s", "ms"]),
    rate=st.sampled_from([1000, 8000, 12000, 25600, 51200]),
    channels=st.integers(1, 3),
    length=st.sampled_from([70, 500, 4000]),
    style=st.sampled_from(["{:.5f}", "{:g}", "{:.6e}", '"{:.5f}"', " {:+.5f}"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    blemishes=st.sets(st.sampled_from(["trailing separator", "empty row", "footer"])),
)
def test_any_usual_export_reads_the_same(
    tmp_path_factory,
    marks,
    title,
    header,
    time_unit,
    rate,
    channels,
    length,
    style,
    encoding,
    newline,
    blemishes,
):
    separator, decimal = marks
    signal = np.random.default_rng(length).standard_normal((length, channels)).round(5)
    rows = [[style.format(value) for value in row] for row in signal]
    names, units = ["x", "y", "z"][:channels], ["m/s²"] * channels
    if time_unit:
        time_unit = "s" if header in ("none", "names") else time_unit
        times = np.arange(length) / rate * (1000 if time_unit == "ms" else 1)
        rows = [[f"{time:.8f}", *row] for time, row in zip(times, rows, strict=True)]
        names, units = ["Time", *names], [time_unit, *units]
    with_units = [f"{name} [{unit}]" for name, unit in zip(names, units, strict=True)]
    above = {"none": [], "names": [names], "brackets": [with_units], "units row": [names, units]}
    end = separator * ("trailing separator" in blemishes)
    body = [separator.join(row).replace(".", decimal) + end for row in rows]
    if "empty row" in blemishes:
        body.insert(length // 3, end)
    body += ["End of data"] * ("footer" in blemishes)
    top = [line.format(separator) for line in title] + [*map(separator.join, above[header])]
    path = tmp_path_factory.getbasetemp() / "export"
    path.write_bytes(newline.join([*top, *body, ""]).encode(encoding))

    recording = read(path, rate=None if time_unit else rate)

    np.testing.assert_allclose(recording.signal, signal, rtol=1e-12)
    assert recording.rate == pytest.approx(rate, rel=1e-5)
    assert recording.gaps == ()
    if header != "none":
        assert recording.channels == ("x", "y", "z")[:channels]
        assert recording.unit == (None if header == "names" else "m/s²")


@given(st.text('0123456789.,;-e: \t\n"tx#', max_size=200) | st.binary(max_size=100))
@settings(max_examples=200)
def test_any_bytes_are_read_or_refused_by_name(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "anything.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    try:
        assert read(path, rate=1000).rate == 1000
    except cfdiag.Error as error:
        assert "anything.csv" in str(error)
        assert not isinstance(error.__cause__, LookupError | TypeError | AttributeError)


@pytest.mark.parametrize(
    "line",
    [
        "Sample rate: 25.6 kHz",
        "Sampling Frequency (Hz),25600",
        "# fs=25600",
        "sample_rate,25.6,kHz",
        "Sample Rate: 25,600 S/s",
        "dt [ms],0.0390625",
        "Sample Interval,3.90625e-05",
        "Sample rate,Range\n25600,50",
    ],
)
def test_rate_stated_in_the_title(write, signal, line):
    recording = read(write([line, "x,y,z", *lines_of(*signal.T)]))
    assert (recording.rate, recording.channels) == (25600, ("x", "y", "z"))
    np.testing.assert_allclose(recording.signal, signal)


@pytest.mark.parametrize("line", ["Frequency Limit,2000", "Shaft rate: 25 Hz", "FS: 50 g", "dt,2"])
def test_other_numbers_in_the_title_are_not_the_rate(write, signal, line):
    with pytest.raises(cfdiag.Error, match="sampling rate is unknown"):
        read(write([line, "x,y,z", *lines_of(*signal.T)]))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%S,%f+01:00",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%d/%m/%Y %I:%M:%S.%f %p",
        "%d.%m.%Y;%H:%M:%S,%f",
    ],
)
def test_timestamps_across_midnight(write, signal, spelling):
    start = datetime(2024, 3, 1, 23, 59, 59, 900_000)
    stamps = [(start + timedelta(seconds=at / 2000)).strftime(spelling) for at in range(600)]
    recording = read(write(lines_of(stamps, signal[:, 0], separator=";")))
    assert (recording.rate, recording.gaps, recording.signal.shape) == (2000, (), (600, 1))


def test_clock_columns_are_left_out_and_can_be_passed_over_by_position(write, signal):
    micros = (990_000 + np.arange(600) * 39) % 1_000_000
    seconds = 39 + (micros < 990_000)
    path = write(lines_of([9] * 600, [39] * 600, seconds, micros, *signal.T[:2]))
    recording = read(path, rate=25600)
    np.testing.assert_allclose(recording.signal, signal[:, :2])
    assert "part of a clock" in recording.notes[0]
    for channel in ("5+6", [5, 6]):
        np.testing.assert_allclose(read(path, rate=25600, channel=channel).signal, signal[:, :2])


def test_only_vibration_is_taken_from_a_logger_table(tmp_path, signal):
    pulses = (np.arange(600) % 50 < 3) * 5 + signal[:, 2] / 50
    table = {"Sample": range(600), "Load side": signal[:, 0], "dead": 0.0, "ch3": pulses}
    table |= {"Motor speed": 1500 + signal[:, 1], "Oil [°C]": 40.5, "state": "running"}
    pd.DataFrame(table).to_csv(tmp_path / "log.csv")
    assert read(tmp_path / "log.csv", rate=1000).channels == ("Load side", "dead")
    assert read(tmp_path / "log.csv", rate=1000, channel="CH3").channels == ("ch3",)
    found = {series.name: series.aside for series in describe(tmp_path / "log.csv").signals}
    assert (found["Sample"], found["ch3"], found["state"]) == ("a counter", "a tachometer", "text")


@pytest.mark.parametrize("index", [True, False])
def test_the_numbered_header_of_pandas_is_no_sample(tmp_path, signal, index):
    pd.DataFrame(signal).to_csv(tmp_path / "frame.csv", index=index)
    recording = read(tmp_path / "frame.csv", rate=1000)
    np.testing.assert_allclose(recording.signal, signal)
    assert recording.channels is None


def test_extras_in_the_first_row_are_not_channels(write, signal):
    lines = lines_of(np.arange(600) / 20000, *signal.T, separator=" ;")
    recording = read(write([lines[0] + ";0.89;0.9;0.89", *lines[1:]]))
    assert (recording.rate, recording.signal.shape, recording.notes) == (20000, (600, 3), ())


@pytest.mark.parametrize("cell", ["NaN", "n/a", "#DIV/0!", "-1.#IND"])
@pytest.mark.parametrize("channels", [1, 2])
def test_a_lost_sample_is_kept_as_nan(write, signal, cell, channels):
    lines = lines_of(*signal.T[:channels])
    lines[100] = ",".join([cell] * channels)
    read_back = read(write(lines), rate=1000).signal
    assert len(read_back) == 600
    assert np.flatnonzero(np.isnan(read_back[:, 0])).tolist() == [100]


def test_a_word_among_numbers_is_nan_and_its_row_is_named(write, signal):
    lines = ["x,y", *lines_of(*signal.T[:2])]
    lines[50] = "0.1,overload"
    recording = read(write(lines), rate=1000)
    assert np.isnan(recording.signal[49, 1])
    assert "row 51" in recording.notes[0]


def test_a_repeated_header_is_a_gap_and_a_total_is_no_sample(write, signal):
    lines = lines_of(*signal.T)
    recording = read(write(["x,y,z", *lines[:200], "x,y,z", *lines[200:], "Sum,1,2"]), rate=1000)
    np.testing.assert_allclose(recording.signal, signal)
    assert recording.gaps == (200,)


def test_a_long_file_with_late_blemishes(write):
    values = np.random.default_rng(1).integers(-999, 999, (2, 300_000))
    lines = lines_of(*values)
    lines[280_000:280_000] = ["", "a,b"]
    recording = read(write(["a,b", *lines, "17", "Exported by A, B, and C"]), rate=1000)
    np.testing.assert_array_equal(recording.signal, values.T)
    assert recording.gaps == (280_000,)
    assert "last row is incomplete" in recording.notes[0]


@pytest.mark.parametrize("mark", [",", ".", "\xa0"])
def test_counts_with_grouped_thousands(write, signal, mark):
    counts = (signal[:, :2] * 1500).astype(int)
    lines = [f"{a:,};{b:,}".replace(",", mark) for a, b in counts]
    np.testing.assert_array_equal(read(write(lines), rate=1000).signal, counts)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([f"{2 + at % 7},{500 + at * 37 % 400}" for at in range(99)], "one number or two"),
        (["x,y", *["0,512,-0,25", "1,25,0,75"] * 50], "both columns and decimals"),
        (["x,y", *["0.5,0.25", "0.1,0.3"] * 9, "0.5,0,25", *["0.1,0.2"] * 40], "row 20 has 3"),
        (["x", *["0.5", "(0.25)"] * 99], "text in place of a number"),
        (["Frequency [Hz],Level", *[f"{at / 2},{at % 7}" for at in range(99)]], "spectrum"),
        (["time", *map(str, range(99))], "no vibration signal"),
        (["x,y"], "no table of numbers"),
        ([",".join(["0.5"] * 2000)], "one sample a row"),
        ([], "is empty"),
    ],
)
def test_refusals_name_the_cause(write, lines, cause):
    with pytest.raises(cfdiag.Error, match=f"export.csv.*{cause}"):
        read(write(lines), rate=1000)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_notes_a_title_an_offset_and_numbers_as_text(tmp_path, signal):
    rows = [[None, at / 8, value] for at, value in enumerate(signal[:, 0])]
    rows[7][2] = str(rows[7][2]).replace(".", ",")
    top = [["Fan 2"], [], [None, "Time", "Acc"], [None, "ms", "g"]]
    notes = [["Operator", "shift B"], ["Load", 3], ["Range", 50]]
    recording = read(workbook(tmp_path / "a.xlsx", notes=notes, data=top + rows))
    np.testing.assert_allclose(recording.signal, signal[:, :1])
    assert (recording.rate, recording.channels, recording.unit) == (8000, ("Acc",), "g")


def test_a_sheet_for_each_run_needs_a_choice(tmp_path, signal):
    runs = {f"run{at}": [["acc"], *signal[:, [at]].tolist()] for at in (1, 2)}
    path = workbook(tmp_path / "a.xlsx", **runs)
    with pytest.raises(cfdiag.Error, match=r"run1/acc.*run2/acc"):
        read(path, rate=1000)
    for channel in ("run2/acc", "run2"):
        np.testing.assert_allclose(read(path, rate=1000, channel=channel).signal, signal[:, 2:])


def test_a_sheet_with_dates_and_an_error_cell(tmp_path, signal):
    start = datetime(2024, 3, 1, 12)
    rows = [[start + timedelta(milliseconds=at), x] for at, x in enumerate(signal[:, 0])]
    rows[9][1] = "#DIV/0!"
    recording = read(workbook(tmp_path / "a.xlsx", data=rows))
    assert (recording.rate, len(recording.signal), recording.notes) == (1000, 600, ())
    assert np.flatnonzero(np.isnan(recording.signal)).tolist() == [9]


def test_a_stray_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(cfdiag.Error, match="XFD1048576"):
        read(tmp_path / "a.xlsx", rate=1000)


def test_row_numbers_without_a_heading_do_not_shift_the_names(write, signal):
    recording = read(write(["H,V", *lines_of(range(1, 601), *signal.T[:2])]), rate=1, channel="H")
    np.testing.assert_allclose(recording.signal, signal[:, :1])


def test_a_lone_ramp_is_read_with_a_note(write):
    assert "only rises" in read(write(map(str, range(99))), rate=1000).notes[0]


def test_a_minus_after_the_number_is_not_dropped_as_a_unit(tmp_path):
    rows = [f"{at / 1000},{at % 7}.5{'-' * (at % 2)}" for at in range(50)]
    (tmp_path / "a.csv").write_text("\n".join(["time,acc", *rows]))
    with pytest.raises(cfdiag.Error, match="text in place of a number"):
        cfdiag.read(tmp_path / "a.csv")
