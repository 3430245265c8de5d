import pickle
import shutil
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.io import savemat, wavfile

import cfdiag
from cfdiag.readers import describe, limits, read
from cfdiag.readers.formats import BY_SUFFIX


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["a.wav", "a.FLAC", "no_suffix"])
def test_audio(tmp_path, signal, name):
    soundfile.write(
        tmp_path / name,
        signal / 8,
        48000,
        "PCM_24",
        format=name[2:].upper() if "." in name else "WAV",
    )
    recording = read(tmp_path / name)
    np.testing.assert_allclose(recording.signal, signal / 8, atol=1e-6)
    assert (recording.rate, recording.channels, recording.name) == (48000, None, name)
    np.testing.assert_array_equal(
        read(tmp_path / name, channel="3+1").signal, recording.signal[:, [2, 0]]
    )
    with pytest.raises(cfdiag.Error, match="48000 Hz, but 12000 Hz was given"):
        read(tmp_path / name, rate=12000)


def test_unsigned_wav_is_centred_and_a_cut_one_is_noted(tmp_path):
    path = tmp_path / "a.wav"
    wavfile.write(path, 8000, np.tile(np.uint8([0, 128, 192]), 100))
    assert read(path).signal[:3, 0].tolist() == [-1, 0, 0.5]
    assert read(path).notes == ()
    path.write_bytes(path.read_bytes()[:-100])
    assert "shorter than its header" in read(path).notes[0]


def test_wav_is_read_without_a_copy_and_from_threads(tmp_path):
    signal = np.random.default_rng(0).standard_normal((500_000, 2), dtype=np.float32)
    wavfile.write(tmp_path / "a.wav", 8000, signal)
    with ThreadPoolExecutor(4) as pool:
        for recording in pool.map(read, [tmp_path / "a.wav"] * 8):
            assert np.array_equal(recording.signal, signal)
    tracemalloc.start()
    assert read(tmp_path / "a.wav").signal.dtype == np.float32
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * signal.nbytes


def test_reading_a_wav_imports_no_other_format(tmp_path, signal):
    wavfile.write(tmp_path / "a.wav", 8000, signal)
    code = "import sys, cfdiag.readers as r; r.gather('a.wav').recordings[0]; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert {"soundfile", "pandas", "scipy", "h5py"} & set(run.stdout.split()) == {"soundfile"}


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_npy_in_either_orientation(tmp_path, signal, turn):
    np.save(tmp_path / "a.npy", turn(signal))
    recording = read(tmp_path / "a.npy", rate=1000)
    np.testing.assert_array_equal(recording.signal, signal)
    assert recording.channels is None


def test_npy_with_fields(tmp_path, signal):
    table = pd.DataFrame(
        {"time": np.arange(600) / 500, "left": signal[:, 0], "right": signal[:, 1]}
    )
    np.save(tmp_path / "a.npy", table.to_records(index=False))
    recording = read(tmp_path / "a.npy")
    assert (recording.rate, recording.channels) == (500, ("left", "right"))


@pytest.mark.parametrize("names", ["x y z", "acc_x acc_y", "ch1 ch2", "a1 a2 a3", "AccX AccY"])
def test_arrays_that_are_plainly_channels(tmp_path, signal, names):
    arrays = dict(zip(names.split(), signal.T, strict=False))
    np.savez(tmp_path / "a.npz", **arrays, tacho=signal[:, 0], fs=6400, unit="g")
    recording = read(tmp_path / "a.npz")
    assert (recording.channels, recording.rate, recording.unit) == (tuple(arrays), 6400, "g")


@pytest.mark.parametrize("names", ["run1 run2", "normal inner", "X098_DE_time X099_DE_time"])
def test_other_arrays_need_a_choice(tmp_path, signal, names):
    first, second = names.split()
    savemat(tmp_path / "a.mat", {first: signal[:, 0], second: signal[:, 1], "ans": [1, 2, 3]})
    with pytest.raises(cfdiag.Error, match=f"{first}.*{second}.*choose"):
        read(tmp_path / "a.mat", rate=1000)
    with pytest.raises(cfdiag.Error, match=f"no channel 'other'.*{first}"):
        read(tmp_path / "a.mat", rate=1000, channel="other")
    np.testing.assert_array_equal(
        read(tmp_path / "a.mat", rate=1000, channel=second).signal, signal[:, 1:2]
    )
    found = describe(tmp_path / "a.mat")
    assert [(series.name, series.samples) for series in found.signals if not series.aside] == [
        (first, 600),
        (second, 600),
    ]
    assert found.recording is None
    assert "choose" in found.problem


def test_a_struct_states_its_sampling_rate_beside_the_shafts(tmp_path, signal):
    bearing = {"rate": np.uint8(25), "sr": 48828, "gs": signal[:, :1], "load": "0"}
    savemat(tmp_path / "a.mat", {"BPFO": 81.1, "bearing": bearing}, do_compression=True)
    recording = read(tmp_path / "a.mat")
    assert (recording.rate, recording.channels, recording.rpm) == (48828, ("bearing.gs",), None)


def test_a_scalar_serves_only_its_own_record(tmp_path, signal):
    runs = np.array([(signal[:, 0], 1000), (signal[:, 1], 2000)], [("acc", "O"), ("Fs", "O")])
    records = {"X098_DE_time": signal[:, 0], "X099_DE_time": signal[:, 1], "X098RPM": 1772}
    savemat(tmp_path / "a.mat", {"runs": runs, **records})
    assert read(tmp_path / "a.mat", channel="runs.2.acc").rate == 2000
    speeds = [read(tmp_path / "a.mat", rate=1, channel=f"X09{at}_DE_time").rpm for at in (8, 9)]
    assert speeds == [1772, None]


@pytest.mark.parametrize("scalar", [{"fs": 12}, {"dt": 0.125}, {"rate": 8000}])
def test_a_scalar_of_unclear_unit_or_meaning_is_not_the_rate(tmp_path, signal, scalar):
    np.savez(tmp_path / "a.npz", signal, **scalar)
    with pytest.raises(cfdiag.Error, match="sampling rate is unknown"):
        read(tmp_path / "a.npz")


def test_a_time_vector_in_a_mat_file(tmp_path, signal):
    savemat(tmp_path / "a.mat", {"t": np.arange(600) / 4096, "data": signal})
    recording = read(tmp_path / "a.mat")
    np.testing.assert_array_equal(recording.signal, signal)
    assert recording.rate == 4096


def test_mat_73_with_a_struct_and_a_cell(tmp_path, signal):
    path = tmp_path / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["meas/acc"], file["meas/info/fs"] = signal.T[:1], [[8000.0]]
        file["meas/unit"], file["#refs#/a"] = np.uint16([[ord("g")]]), signal.T[1:2]
        file.create_dataset("runs", (1, 1), h5py.ref_dtype)[0, 0] = file["#refs#/a"].ref
        file["meas/unit"].attrs["MATLAB_class"] = np.bytes_("char")
        file["runs"].attrs["MATLAB_class"] = np.bytes_("cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    recording = read(path, channel="meas.acc")
    np.testing.assert_array_equal(recording.signal, signal[:, :1])
    assert (recording.rate, recording.unit) == (8000, "g")
    np.testing.assert_array_equal(read(path, rate=1, channel="runs.1").signal, signal[:, 1:2])


def test_parquet(tmp_path, signal):
    pytest.importorskip("pyarrow")
    index = pd.date_range("2024-03-01", periods=600, freq="125us", tz="UTC")
    table = pd.DataFrame({"x [g]": signal[:, 0], "y [g]": signal[:, 1], "site": "A"}, index)
    table.to_parquet(tmp_path / "a.parquet")
    recording = read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(recording.signal, signal[:, :2])
    assert (recording.rate, recording.channels, recording.unit) == (8000, ("x", "y"), "g")
    table.attrs["sample_rate"] = 500
    table.to_parquet(tmp_path / "a.parquet", index=False)
    assert read(tmp_path / "a.parquet").rate == 500


@pytest.mark.parametrize("whole_below", [0, 2**28])
def test_tdms(tmp_path, signal, monkeypatch, whole_below):
    nptdms = pytest.importorskip("nptdms")
    monkeypatch.setattr("cfdiag.readers.formats.tdms._READ_WHOLE_BELOW", whole_below)
    scale = {"NI_Scale[0]_Scale_Type": "Linear", "NI_Scale[0]_Linear_Slope": 2.0}
    scale |= {"NI_Scale[0]_Linear_Y_Intercept": 0.0, "wf_increment": 2e-5, "unit_string": "g"}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        for part in np.split(signal, 3):
            writer.write_segment(
                [
                    nptdms.ChannelObject("fast", name, part[:, at], scale)
                    for at, name in enumerate("xy")
                ]
            )
        writer.write_segment(
            [nptdms.ChannelObject("slow", "x", signal[:, 2], {"wf_increment": 0.1})]
        )
    with pytest.raises(cfdiag.Error, match=r"fast/x.*50000 Hz.*slow/x.*10 Hz"):
        read(tmp_path / "a.tdms")
    recording = read(tmp_path / "a.tdms", channel="fast")
    np.testing.assert_array_equal(recording.signal, 2 * signal[:, :2])
    assert (recording.rate, recording.unit) == (50000, "g")
    with pytest.raises(cfdiag.Error, match="differ in length or rate"):
        read(tmp_path / "a.tdms", channel="y+slow/x")


@pytest.mark.filterwarnings("error:UFF.*deprecated")
@pytest.mark.parametrize("binary", [0, 1])
def test_uff(tmp_path, signal, binary):
    pyuff = pytest.importorskip("pyuff")

    def function(axis, kind):
        codes = {"type": 58, "binary": binary, "func_type": kind, "abscissa_spacing": 1}
        codes |= {"rsp_node": 7, "rsp_dir": axis, "ref_node": 0, "ref_dir": 0}
        codes |= {"abscissa_spec_data_type": 17 if kind == 1 else 18, "orddenom_spec_data_type": 0}
        return codes | {
            "x": np.arange(600) / 2000,
            "data": signal[:, axis],
            "ordinate_axis_units_lab": "g",
        }

    def save(name, *functions):
        file = pyuff.UFF(str(tmp_path / name))
        (getattr(file, "write_datasets", None) or file.write_sets)(list(functions), mode="add")

    save("a.uff", function(1, 1), function(2, 1))
    for name in "a.uff.txt", "a.dat", "a.ufb", "a":
        copy = shutil.copy(tmp_path / "a.uff", tmp_path / name)
        np.testing.assert_allclose(read(copy).signal, signal[:, 1:])
    recording = read(tmp_path / "a.uff")
    np.testing.assert_allclose(recording.signal, signal[:, 1:])
    assert (recording.rate, recording.channels, recording.unit) == (2000, ("7X", "7Y"), "g")
    assert recording.notes == ()
    (tmp_path / "a.uff").write_bytes((tmp_path / "a.uff").read_bytes()[:-500])
    assert "cut short" in read(tmp_path / "a.uff").notes[0]
    save("psd.uff", function(1, 9))
    with pytest.raises(cfdiag.Error, match=r"spectrum.*not a time history"):
        read(tmp_path / "psd.uff")


@pytest.mark.parametrize("x_column", ["No", "One"])
def test_lvm_in_segments_with_a_pickle_beside_it(tmp_path, write, signal, x_column):
    pytest.importorskip("lvm_read")
    lines = [
        "LabVIEW Measurement\t",
        "Separator\tTab",
        "Decimal_Separator\t,",
        f"X_Columns\t{x_column}",
    ]
    for start, part in zip((0, 0.2, 5), np.split(signal, 3), strict=True):
        lines += ["\t", "Channels\t2\t\t", "Y_Unit_Label\tm/s²\tm/s²\t", f"X0\t{start}\t{start}\t"]
        lines += ["Delta_X\t0.001\t0.001\t", "X_Value\tleft\tright\tComment"]
        times = [f"{start + at / 1000:.6f}" * (x_column == "One") for at in range(200)]
        lines += [f"{time}\t{a}\t{b}" for time, (a, b, _) in zip(times, part, strict=True)]
    path = write([line.replace(".", ",") for line in lines], "a.lvm", "cp1252", "\r\n")
    (tmp_path / "a.lvm.pkl").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    recording = read(path)
    np.testing.assert_array_equal(recording.signal, signal[:, :2])
    assert (recording.rate, recording.unit, recording.gaps) == (1000, "m/s²", (400,))
    assert recording.channels == ("left", "right")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.lvm", "a.lvm.pkl"]


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap(tmp_path / "sprung")] * 100))
    for channel in (None, "1"):
        with pytest.raises(cfdiag.Error, match="pickled"):
            read(tmp_path / "a.npy", rate=1000, channel=channel)
    assert not (tmp_path / "sprung").exists()


def test_a_missing_library_names_the_extra(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "nptdms", None)
    monkeypatch.delitem(sys.modules, "cfdiag.readers.formats.tdms", raising=False)
    with pytest.raises(cfdiag.Error, match=r"a\.tdms.*pip install 'cfdiag\[tdms\]'"):
        read(write(["TDSm"], "a.tdms"))


@pytest.mark.parametrize("suffix", BY_SUFFIX)
def test_what_is_not_a_signal_is_refused_by_name(tmp_path, suffix):
    path = tmp_path / f"broken{suffix}"
    with pytest.raises(cfdiag.Error, match=r"broken.*no such file"):
        read(path, rate=1000)
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(cfdiag.Error, match=r"broken.*Git LFS pointer"):
        read(path, rate=1000)
    path.write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(cfdiag.Error, match="broken"):
        read(path, rate=1000)


@pytest.mark.parametrize("name", ["a.mat", "a.npy", "a.npz"])
def test_a_cut_file_is_refused(tmp_path, signal, name):
    savemat(tmp_path / "a.mat", {"x": signal})
    np.save(tmp_path / "a.npy", signal)
    np.savez(tmp_path / "a.npz", signal)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:5000])
    with pytest.raises(cfdiag.Error, match=f"{name}.*cut short"):
        read(tmp_path / name, rate=1000)


def test_sizes_past_the_limits_are_refused_from_the_headers(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (limits.MAX_SAMPLES + 1,)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(cfdiag.Error, match="samples a channel, over the limit"):
        read(tmp_path / "a.npz", rate=1000)
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    variable = struct.pack("<II", 15, len(packed)) + packed
    (tmp_path / "a.mat").write_bytes(b"MATLAB 5.0 MAT".ljust(124) + b"\x00\x01IM" + variable * 3)
    with pytest.raises(cfdiag.Error, match="unpacks to 12,288 MiB, over the limit"):
        read(tmp_path / "a.mat", rate=1000)


def test_past_the_channel_limit_a_choice_is_needed(tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, np.random.default_rng(0).random((100, 65)))
    with pytest.raises(cfdiag.Error, match="65 channels, over the limit of 64"):
        read(tmp_path / "a.wav")
    assert read(tmp_path / "a.wav", channel=65).signal.shape == (100, 1)
