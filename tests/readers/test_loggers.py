"""Binary files as recorders and their programs leave them."""

import builtins
import os
import re
import shutil
import struct
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile
from scipy.io import savemat

import cfdiag
from cfdiag.errors import FileError, MissingExtraError
from cfdiag.readers import gather, read, read_manifest

START = np.datetime64("2024-03-01T12:00:00", "us")


@pytest.fixture
def tdms(tmp_path, signal):
    """Saves two channels in three segments, each with its own properties."""
    nptdms = pytest.importorskip("nptdms")

    def save(*properties):
        with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
            for part, own in zip(np.split(signal, 3), properties, strict=True):
                channels = [
                    nptdms.ChannelObject("run", "xy"[at], part[:, at], own) for at in (0, 1)
                ]
                writer.write_segment([*channels, nptdms.ChannelObject("log", "note", ["ok"])])
        return tmp_path / "a.tdms"

    return save


def stamped(*milliseconds):
    moments = (START + np.timedelta64(offset, "ms") for offset in milliseconds)
    return [{"wf_increment": 1 / 8000, "wf_start_time": moment} for moment in moments]


@pytest.mark.parametrize(
    ("properties", "gaps"),
    [
        (stamped(0, 25, 50), ()),
        (stamped(0, 0, 0), ()),
        (stamped(0, 25, 5000), (400,)),
        (stamped(900, 0, 25), (200,)),
        ([*stamped(0), {}, *stamped(50)], ()),
        ([{"wf_increment": 1 / 8000, "wf_start_offset": at} for at in (0.0, 1.0, 1.025)], (200,)),
        ([{"wf_increment": 1.0}, {}, {"wf_increment": 1 / 8000}], ()),
    ],
)
def test_a_start_time_that_jumps_between_segments_is_a_gap(tdms, signal, properties, gaps):
    recording = read(tdms(*properties))
    assert (recording.rate, recording.gaps) == (8000, gaps)
    np.testing.assert_array_equal(recording.signal, signal[:, :2])


def test_a_step_that_changes_between_segments_splits_the_channels(tdms, signal):
    path = tdms({"wf_increment": 1 / 8000}, {}, {"wf_increment": 1 / 4000})
    for options in {}, {"rate": 4000}, {"channel": "x"}:
        with pytest.raises(cfdiag.Error, match="from 8000 Hz to 4000 Hz after sample 400"):
            read(path, **options)
    first, second = read(path, channel="x.1+y.1"), read(path, channel="x.2+y.2")
    assert (first.rate, second.rate) == (8000, 4000)
    np.testing.assert_array_equal(np.vstack([first.signal, second.signal]), signal[:, :2])


@pytest.mark.parametrize("order", "<>")
def test_segments_that_repeat_no_metadata_as_labview_writes_them(tmp_path, signal, order):
    pytest.importorskip("nptdms")

    def text(value):
        return struct.pack(f"{order}I", len(value)) + value

    def segment(values, index=None, step=None):
        flags, metadata = 8 | 64 * (order == ">"), b""
        if index:
            flags |= 2 | 4 * (len(index) > 4)
            metadata = struct.pack(f"{order}I", 1) + text(b"/'run'/'x'") + index
            metadata += struct.pack(f"{order}I", 1) + text(b"wf_increment")
            metadata += struct.pack(f"{order}Id", 10, step)
        data = values.astype(f"{order}f8").tobytes()
        sizes = struct.pack(f"{order}IQQ", 4713, len(metadata + data), len(metadata))
        return b"TDSm" + struct.pack("<I", flags) + sizes + metadata + data

    x, hundred = signal[:, 0], struct.pack(f"{order}IIIQ", 20, 10, 1, 100)
    parts = segment(x[:200], hundred, 1e-3), segment(x[200:500]), segment(x[500:], bytes(4), 2e-3)
    (tmp_path / "a.tdms").write_bytes(b"".join(parts))
    with pytest.raises(cfdiag.Error, match="from 1000 Hz to 500 Hz after sample 500"):
        read(tmp_path / "a.tdms")


def with_data_size(path, size, riff=None):
    content = bytearray(path.read_bytes())
    at = content.index(b"data") + 4
    order = "big" if content.startswith(b"RIFX") else "little"
    content[at : at + 4] = size.to_bytes(4, order)
    content[4:8] = (at - 4 + size if riff is None else riff).to_bytes(4, order)
    path.write_bytes(content)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
@pytest.mark.parametrize(
    ("size", "riff"), [(0, None), (0, 0), (360, None), (512, None), (360, 10**6)]
)
def test_a_wav_whose_sizes_are_unset_or_stale(tmp_path, signal, subtype, endian, size, riff):
    path = tmp_path / "a.wav"
    soundfile.write(path, signal / 8, 8000, subtype, endian)
    whole = read(path)
    with_data_size(path, size, riff)
    recording = read(path)
    np.testing.assert_array_equal(recording.signal, whole.signal)
    assert whole.notes == () and "but 600 follow" in recording.notes[0]


@pytest.mark.parametrize("kind", ["RF64", "W64"])
def test_a_long_format_that_was_written_on_after_its_last_header(tmp_path, signal, kind):
    samples, path = (signal * 4000).astype("<i2"), tmp_path / f"a.{kind.lower()}"
    soundfile.write(path, samples[:200], 8000, format=kind)
    assert read(path).notes == ()
    path.write_bytes(path.read_bytes() + samples[200:].tobytes())
    np.testing.assert_array_equal(read(path).signal * 2**15, samples)


@pytest.mark.parametrize(
    "trailer",
    [b"LIST\x04\0\0\0INFO", b"cue \x20\0\0\0" + b"\1" * 32, b"TAG" + b"x" * 125, bytes(999), b""],
)
def test_what_follows_the_samples_of_a_sound_wav_is_no_sample(tmp_path, signal, trailer):
    path = tmp_path / "a.wav"
    soundfile.write(path, signal[:599, 0] / 8, 8000, "PCM_24")
    path.write_bytes(path.read_bytes() + trailer)
    assert (read(path).signal.shape, read(path).notes) == ((599, 1), ())


def test_a_streamed_wav_is_whole(tmp_path, signal):
    soundfile.write(tmp_path / "a.wav", signal / 8, 8000)
    with_data_size(tmp_path / "a.wav", 2**32 - 1, 2**32 - 1)
    assert (len(read(tmp_path / "a.wav").signal), read(tmp_path / "a.wav").notes) == (600, ())


@pytest.mark.parametrize("length", [600, 2**18, 2**18 + 5])
def test_a_flac_file_of_unknown_length(tmp_path, signal, length):
    path = tmp_path / "a.flac"
    soundfile.write(path, np.resize(signal / 8, (length, 3)), 8000)
    whole, content = read(path), bytearray(path.read_bytes())
    content[22:26] = bytes(4)  # the count of samples in STREAMINFO
    path.write_bytes(content)
    np.testing.assert_array_equal(read(path).signal, whole.signal)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
@pytest.mark.parametrize("suffix", ["wav", "flac", "csv", "xlsx", "mat", "parquet"])
def test_a_latin_1_file_name(tmp_path, signal, write, suffix):
    plain, table = tmp_path / f"a.{suffix}", pd.DataFrame(signal, columns=["x", "y", "z"])
    {
        "csv": table.to_csv,
        "xlsx": table.to_excel,
        "parquet": table.to_parquet,
        "mat": lambda path: savemat(path, {"x": signal}),
    }.get(suffix, lambda path: soundfile.write(path, signal / 8, 8000))(plain)
    folder = tmp_path / "in" / os.fsdecode(b"Sch\xe4den")
    folder.mkdir(parents=True)
    path = shutil.move(plain, folder / os.fsdecode(b"L\xfcfter." + suffix.encode()))
    assert read(path, rate=8000).name == f"Lüfter.{suffix}"
    listed = write(["file,label", f"in/Schäden/Lüfter.{suffix},Schäden"], "list.csv")
    for manifest in gather(tmp_path / "in", rate=8000), read_manifest(listed, rate=8000):
        assert manifest.table["label"].tolist() == ["Schäden"]
        assert manifest.recordings[0].signal.shape == (600, 3)


def test_a_column_that_begins_like_uff_is_a_table(write):
    values = [-1, 58, *np.random.default_rng(0).integers(-99, 99, 200)]
    assert read(write([f"{value:6}" for value in values], "a.txt"), rate=1000).signal[1, 0] == 58


def test_a_square_mat_73_matrix_has_its_samples_in_rows(tmp_path, signal):
    square = signal.reshape(-1)[: 40 * 40].reshape(40, 40)
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["x"] = square.T  # as MATLAB stores it
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    np.testing.assert_array_equal(read(tmp_path / "a.mat", rate=1000).signal, square)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(("axis", "step"), [("s", 1.25e-4), ("ms", 0.125)])
def test_a_testlab_struct(tmp_path, signal, channels, axis, step):
    in_g = {"label": "g", "unit_transformation": {"factor": 1 / 9.80665, "offset": 0}}
    x = {"start_value": 0, "increment": step, "number_of_values": 600, "quantity": {"label": axis}}
    y = {"values": signal[:, :channels] * 9.80665, "quantity": in_g}
    savemat(tmp_path / "a.mat", {"Signal": {"x_values": x, "y_values": y}})
    recording = read(tmp_path / "a.mat")
    assert (recording.rate, recording.unit) == (8000, "g")
    np.testing.assert_allclose(recording.signal, signal[:, :channels])
    x["quantity"]["label"] = "Hz"
    savemat(tmp_path / "a.mat", {"Signal": {"x_values": x, "y_values": y}})
    with pytest.raises(cfdiag.Error, match="holds a spectrum"):
        read(tmp_path / "a.mat", rate=8000)


def sheet_with(path, rows, **strays):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, value in strays.items():
        book.active[cell] = value
    book.save(path)
    return path


@pytest.mark.parametrize("stray", [{"J200000": "note"}, {"B5000": 7}, {"B99999": 7}, {"XFD1": "x"}])
def test_a_stray_cell_changes_nothing_and_costs_little(tmp_path, signal, stray):
    rows = [["time", "acc"], *([at / 8000, x] for at, x in enumerate(signal[:, 0]))]
    path = sheet_with(tmp_path / "a.xlsx", rows, **stray)
    read(path)  # so that imports are not counted
    tracemalloc.start()
    recording = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(recording.signal, signal[:, :1])
    assert (recording.rate, recording.notes) == (8000, ()) and peak < 3e6


def test_a_stray_cell_in_a_manifest(tmp_path):
    rows = [["file", "label"], ["a.wav", "inner"]]
    assert read_manifest(sheet_with(tmp_path / "a.xlsx", rows, J200000="note")).labels == ["inner"]
    with pytest.raises(cfdiag.Error, match="row 200000: names no file"):
        read_manifest(sheet_with(tmp_path / "a.xlsx", rows, B200000="note"))


def test_a_far_cell_in_a_sheet_that_states_no_extent(tmp_path):
    stated = zipfile.ZipFile(sheet_with(tmp_path / "a.xlsx", [[1]], XFD1048576=1))
    with stated, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as copy:
        for name in stated.namelist():
            copy.writestr(name, re.sub(rb"<dimension.*?>", b"", stated.read(name)))
    with pytest.raises(cfdiag.Error, match="delete stray cells"):
        read(tmp_path / "b.xlsx", rate=1000)


@pytest.mark.parametrize("failure", [ImportError, ValueError, OSError, AttributeError])
@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("h5py", "a.mat"),
        ("soundfile", "a.wav"),
        ("python_calamine", "a.xlsx"),
        ("charset_normalizer", "a.csv"),
        ("nptdms", "a.tdms"),
    ],
)
def test_a_library_that_fails_to_import_is_not_the_files_fault(
    tmp_path, monkeypatch, library, name, failure
):
    def failing(module, *arguments, usual=builtins.__import__, **options):
        if module == library:
            raise failure("built for another NumPy")
        return usual(module, *arguments, **options)

    zip_or_matlab = b"PK\x03\x04" + bytes(120) + b"\x00\x02IM"
    (tmp_path / name).write_bytes(b"1\n2\n" if name == "a.csv" else zip_or_matlab)
    for module in "audio", "tdms":
        monkeypatch.delitem(sys.modules, f"cfdiag.readers.formats.{module}", raising=False)
    monkeypatch.setattr(builtins, "__import__", failing)
    with pytest.raises(MissingExtraError, match=r"fails to import.*another NumPy") as raised:
        read(tmp_path / name, rate=1000)
    assert not isinstance(raised.value, FileError)
