"""What the lines around a table say, and which of its columns are no waveform."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import cfdiag
from cfdiag.readers import read

AT = np.arange(600)


def rows_of(*columns, separator=","):
    return [separator.join(map(str, row)) for row in zip(*columns, strict=True)]


STATEMENTS = [
    "# Settings: data_rate = 8000.0 Hz, filter = 2000 Hz",
    "# ADXL355 range=8g odr=8000 hpf=off",
    "# logger 2 fs=8000 range=16",
    '# {"sample_rate": 8000, "range": 16}',
    "% sampled at 8 kHz",
    "// Output data rate: 8000 Hz",
    "; sample_rate_hz=8000",
    "# range=16;fs=8000;bits=12",
    "# rate=8000",
    "Rate: 8 kHz",
    "Rate 8000, overflows 4",
    "Sample rate,8000",
    "ADC sampling rate (Hz): 8000",
    "Sample Interval,0.000125",
    "Interval: 125 us",
    "XIncrement,1.25e-04",
]


@pytest.mark.parametrize("line", STATEMENTS)
@pytest.mark.parametrize("place", [0, 1, 601], ids=["title", "below the header", "footer"])
def test_a_rate_in_a_comment_or_a_footer(write, signal, line, place):
    lines = ["x,y,z", *rows_of(*signal.T)]
    if place == 1 and line[0] not in "#%/":
        line = f"# {line}"
    lines.insert(place, line)
    recording = read(write(lines))
    assert (recording.rate, recording.channels, recording.gaps) == (8000, ("x", "y", "z"), ())
    np.testing.assert_array_equal(recording.signal, signal)


@pytest.mark.parametrize("separator", [";", "\t", " "])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_footer_in_other_dialects(write, signal, separator, channels):
    rows = [row.replace(".", ",") for row in rows_of(*signal.T[:channels], separator=separator)]
    lines = [separator.join("xyz"[:channels]), *rows, "", f"Sample rate:{separator}25,6 kHz"]
    recording = read(write(lines, encoding="utf-16"))
    assert (recording.rate, recording.signal.shape) == (25600, (600, channels))


def test_a_footer_in_a_sheet(tmp_path, signal):
    rows = [["x", "y"], *signal[:, :2].tolist(), [None, None], ["Sample rate", 8000]]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    recording = read(tmp_path / "a.xlsx")
    assert (recording.rate, recording.signal.shape) == (8000, (600, 2))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Rate,1797", "may be the shaft's"),
        ("Rate: 25 Hz", "may be the shaft's"),
        ("Rate: 6000 rpm", "does not state it"),
        ("Sampling,4096", "does not state it"),
        ("Baud rate: 115200", "does not state it"),
        ("Data rate: 115200 bps", "does not state it"),
        ("Tacho sample rate: 1000", "does not state it"),
        ("Interval: 10 min", "does not state it"),
        ("Sample rate: 8000\nSample rate: 4000", "both 4000 and 8000 Hz"),
    ],
)
def test_what_may_be_another_rate_is_not_taken(write, signal, line, cause):
    with pytest.raises(cfdiag.Error, match=f"rate is unknown.*{cause}"):
        read(write([line, "x,y,z", *rows_of(*signal.T)]))


def test_times_overrule_a_rate_that_may_be_another(write, signal):
    assert (
        read(write(["Data rate: 9600", "time,x", *rows_of(AT / 8000, signal[:, 0])])).rate == 8000
    )


@pytest.mark.parametrize(
    ("top", "counted"),
    [
        (["X,CH1,CH2,Start,Increment,", "Sequence,Volt,Volt,-3.0e-02,1.250000e-04,"], True),
        (["CH1,CH2,t0 =-0.03s, tInc = 1.25e-04,"], False),
        (["Horizontal Units,s", "Sample Interval,1.25e-4", "X,CH1,CH2"], True),
    ],
)
def test_an_oscilloscopes_increment(write, signal, top, counted):
    rows = [f"{row}," for row in rows_of(*[AT] * counted, *signal.T[:2])]
    recording = read(write([*top, *rows]))
    assert (recording.rate, recording.channels) == (8000, ("CH1", "CH2"))
    np.testing.assert_array_equal(recording.signal, signal[:, :2])


@pytest.mark.parametrize("heading", ["X-Axis Value,Y-Axis Value", "time,acc", "x,y", ""])
@pytest.mark.parametrize(
    ("line", "per_second"),
    [
        ("X-Axis Unit,ms", 1e3),
        ("X Units: µs", 1e6),
        ("Time unit = msec", 1e3),
        ("X axis,Time (ms)", 1e3),
        ("# time in milliseconds", 1e3),
        ("Horizontal Units,s", 1),
    ],
)
def test_the_axis_unit_in_the_title(write, signal, line, per_second, heading):
    times = np.char.mod("%.8g", AT / 102_400 * per_second)
    recording = read(write([line, "Date: today", heading, *rows_of(times, signal[:, 0])]))
    assert (recording.rate, recording.signal.shape) == (pytest.approx(102_400), (600, 1))


def test_the_title_gives_the_unit_and_the_speed_unless_others_do(write, signal):
    title = ["X-Axis Unit,s", "Y-Axis Unit,um", "Rated speed,3000 rpm", "Sample Speed, 2950 rpm"]
    rows = rows_of(AT / 8, signal[:, 0])
    recording = read(write([*title, "time_ms,y", *rows]))
    assert (recording.rate, recording.unit, recording.rpm) == (8000, "µm", 2950)
    recording = read(write([*title, "time [ms],y [g]", *rows]), rpm=1000)
    assert (recording.rate, recording.unit, recording.rpm) == (8000, "g", 1000)


@pytest.mark.parametrize("unit", ["revs", "ticks"])
def test_an_axis_in_another_unit_gives_no_rate(write, signal, unit):
    with pytest.raises(cfdiag.Error, match="no known unit of time"):
        read(write([f"X-Axis Unit,{unit}", "x,y", *rows_of(AT / 128, signal[:, 0])]))


@pytest.mark.parametrize(
    "top",
    [
        ["Frequency (CPM),Amplitude (in/s)"],
        ["CPM,Amplitude"],
        ["Orders,Velocity"],
        ["Order,Velocity"],
        ["freq_hz,acc"],
        ["f,acc"],
        ["Frequency (RPM),acc"],
        ["Fréquence,acc"],
        ["x,y", "cpm,mm/s"],
        ["X-Axis Unit,Orders", "X-Axis Value,Y-Axis Value"],
        ["X axis: Frequency", "x,y"],
        ["Data Type,Spectrum", "x,y"],
        ["x,FFT"],
    ],
)
@pytest.mark.parametrize("numbered", [False, True])
def test_a_spectrum_is_refused_though_it_states_a_rate(write, signal, top, numbered):
    rows = rows_of(*[AT] * numbered, AT / 8, signal[:, 0])
    top = [
        f"Line,{row}" if numbered and not row.startswith(("X-Axis U", "X ", "Data")) else row
        for row in top
    ]
    with pytest.raises(cfdiag.Error, match="holds a spectrum"):
        read(write(["Sample rate: 8000 Hz", *top, *rows]), channel=2)


@pytest.mark.parametrize(
    "order",
    [
        "time,acc,Frequency [Hz],Amplitude",
        "time,acc,CPM,Amplitude,Angle",
        "Frequency [Hz],Amplitude,time,acc",
        "time,acc,FFT",
        "Amplitude,Frequency [Hz],acc,time",
        "CPM,Angle,time,acc",
        "acc,Orders,Amplitude",
    ],
)
@pytest.mark.parametrize("lines", [600, 301, 100])
def test_a_spectrum_beside_the_waveform_is_left_out(tmp_path, signal, order, lines):
    known = {"time": pd.Series(AT / 8000), "acc": pd.Series(signal[:, 0])}
    known |= {"Amplitude": abs(signal[:lines, 1]), "Angle": signal[:lines, 2]}
    known |= {"FFT": known["Amplitude"]}
    table = {name: pd.Series(known.get(name, AT[:lines] * 13.3)) for name in order.split(",")}
    pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
    recording = read(tmp_path / "a.csv", rate=8000)
    assert (recording.channels, recording.gaps) == (("acc",), ())
    np.testing.assert_array_equal(recording.signal, signal[:, :1])


def test_a_spectrum_among_arrays_is_left_out(tmp_path, signal):
    spectrum = {"amplitude": abs(signal[:301, 1]), "f": AT[:301] * 13.3, "fs": 8000}
    savemat(tmp_path / "a.mat", spectrum)
    with pytest.raises(cfdiag.Error, match="holds a spectrum over 'f'"):
        read(tmp_path / "a.mat")
    savemat(tmp_path / "a.mat", spectrum | {"x": signal[:, 0]})
    assert read(tmp_path / "a.mat").channels == ("x",)


def test_a_run_up_and_a_force_are_no_spectra(write, signal):
    rows = rows_of(AT / 8000, AT / 12, *signal.T[:2])
    assert read(write(["time,Frequency [Hz],acc,F", *rows])).channels == ("acc", "F")
    assert read(write(["t at 8000 Hz,acc", *rows_of(AT / 8000, signal[:, 0])])).rate == 8000


@pytest.mark.parametrize("heading", ["#time,x,y", "# time,x,y", "##time,x,y", "#t,x,y", "NA,x,y"])
def test_a_header_that_begins_like_a_missing_number(write, signal, heading):
    recording = read(write([heading, *rows_of(12.5 + AT / 8000, *signal.T[:2])]))
    assert (recording.rate, recording.channels) == (8000, ("x", "y"))
    np.testing.assert_array_equal(recording.signal, signal[:, :2])


def test_one_column_under_a_commented_header(write, signal):
    recording = read(write(["#acc", *map(str, signal[:, 0])]), rate=8000)
    assert (recording.channels, recording.signal.shape) == (("acc",), (600, 1))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("header", [["time", "acc"], ["left", "right"], None])
def test_a_first_row_of_zero_and_one_is_a_sample(tmp_path, signal, header, suffix):
    table = np.column_stack(
        [signal[:, 1] if header == ["left", "right"] else AT / 8000, signal[:, 0]]
    )
    table[0] = 0, 1
    save = getattr(pd.DataFrame(table), "to_csv" if suffix == "csv" else "to_excel")
    save(tmp_path / f"a.{suffix}", header=header or False, index=False, float_format="%.8g")
    np.testing.assert_array_equal(
        read(tmp_path / f"a.{suffix}", rate=8000).signal[:, -1], table[:, 1]
    )


def test_a_copied_channel_is_noted(write, signal):
    nearly = signal[:, 0].copy()
    nearly[1] += 1
    recording = read(write(["a,b,c", *rows_of(signal[:, 0], nearly, signal[:, 0])]), rate=8000)
    assert recording.notes == ("channel 'c' is a copy of 'a'",)
