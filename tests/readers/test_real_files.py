"""Other programs' own files. They run when a `files` folder lies beside the data folder."""

import numpy as np
import pytest

import cfdiag
from bench.protocols import records
from cfdiag.readers import read, read_manifest


@pytest.fixture
def files(data):
    if not (data.parent / "files").is_dir():
        pytest.skip("no folder of sample files beside CFDIAG_DATA")
    return data.parent / "files"


@pytest.mark.parametrize("name", ["cwru", "mfpt", "adi_motor", "gearbox", "compound", "ims"])
def test_manifests_give_the_samples_that_the_benchmarks_use(data, name):
    manifest = read_manifest(data / name / "manifest.csv")
    assert manifest.labels == [clip.label for clip in records(name)]
    for recording, clip in zip(manifest.recordings, records(name), strict=True):
        assert np.array_equal(recording.signal.astype(np.float32), clip.signal)
        assert (recording.rate, recording.rpm) == (clip.rate, clip.rpm)


def test_the_gearboxs_tachometer_gives_its_speed(data):
    for recording in read_manifest(data / "gearbox" / "manifest.csv").recordings:
        high = recording.tacho > 2.5
        period = np.median(np.diff(np.flatnonzero(high[1:] & ~high[:-1])))
        assert 60 * recording.rate / period == pytest.approx(recording.rpm, rel=0.01)


def test_odd_cage_orders_do_not_stop_a_manifest(data):
    recordings = read_manifest(data / "mfpt_field" / "manifest.csv").recordings
    assert [(recording.unit, recording.bearing.ftf) for recording in recordings] == [
        ("g", 0.436),
        *[("g", None)] * 2,
    ]


@pytest.mark.parametrize(
    ("name", "shape", "rate", "first"),
    [
        ("uff/Sample_UFF58b_bin.uff", (79292, 1), 65536, -0.014755),
        ("uff/binary8byte.uff", (250, 1), 100, 0),
        ("uff/time-history-not-all-columns-filled.uff", (13, 1), 20000, -3.81956),
        ("tdms/raw1.tdms", (2000, 7), 50000, -0.184027),
        ("lvm/long_single_header_multi_ch.lvm", (16384, 3), 1 / 0.000977, 0.05253),
        ("lvm/short.lvm", (10, 2), 25600, 0.914018),
        ("wav/test-44100Hz-2ch-32bit-float-le.wav", (441, 2), 44100, 0),
        ("wav/test-44100Hz-le-1ch-4bytes.wav", (4410, 1), 44100, 0.004442),
        ("wav/test-8000Hz-le-2ch-1byteu.wav", (800, 2), 8000, 0.0625),
        ("wav/test-8000Hz-le-3ch-5S-24bit.wav", (5, 3), 8000, -1),
        ("text/scope.Wfm.csv", (4096, 3), 20000, 0.853531),
    ],
)
def test_files_that_state_their_rate(files, name, shape, rate, first):
    recording = read(files / name)
    notes = {
        "wav/test-44100Hz-2ch-32bit-float-le.wav": ["channel '2' is a copy of '1'"],
        "lvm/long_single_header_multi_ch.lvm": ["converted from m/s^2 to g"] * 2,
        "lvm/short.lvm": ["different units (Newtons, m/s^2)"],
    }.get(name, [])
    assert (recording.signal.shape, recording.gaps) == (shape, ())
    assert all(part in note for part, note in zip(notes, recording.notes, strict=True))
    assert recording.rate == pytest.approx(rate, abs=0.1)
    assert recording.signal[0, 0] == pytest.approx(first, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("text/2004.02.12.10.32.39", (4096, 4)),
        ("text/clock_columns.csv", (2560, 2)),
        ("traps/frequency_limit.csv", (4096, 2)),
    ],
)
def test_files_that_do_not(files, name, shape):
    with pytest.raises(cfdiag.Error, match="sampling rate is unknown"):
        read(files / name)
    assert read(files / name, rate=20000).signal.shape == shape


@pytest.mark.parametrize(
    ("name", "options", "unit"),
    [
        ("two_records.mat", {"channel": "X099_DE_time", "rate": 8000}, None),
        ("v73_struct.mat", {}, None),
        ("decimal_comma.csv", {}, "m/s²"),
        ("time_in_ms.txt", {}, "g"),
        ("dropped_block.csv", {}, None),
    ],
)
def test_awkward_files_hold_the_same_tones(files, name, options, unit):
    turns = 2 * np.pi * np.arange(4096) / 8000
    tones, gaps = np.sin(250 * turns) + 0.25 * np.sin(1800 * turns), ()
    if name == "dropped_block.csv":
        tones, gaps = np.delete(tones, range(2000, 2400)), (2000,)
    recording = read(files / "traps" / name, **options)
    np.testing.assert_allclose(recording.signal, tones[:, None], atol=1e-5)
    assert (recording.rate, recording.unit, recording.gaps) == (8000, unit, gaps)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("uff/sample_dataset58_psd.uff", "spectrum"),
        ("uff/uff55_translation.uff", "no time history"),
        ("tdms/Digital_Input.tdms", "All Data.*Level1.*Level2"),
        ("traps/two_records.mat", "X098_DE_time.*X099_DE_time"),
        ("traps/lfs_pointer.mat", "Git LFS pointer"),
        ("traps/truncated.mat", "cut short"),
        ("loggers/spectrum_cpm_rate.csv", "spectrum"),
        ("loggers/tdms_rate_changes.tdms", "from 8000 Hz to 4000 Hz"),
    ],
)
def test_files_that_are_refused(files, name, cause):
    with pytest.raises(cfdiag.Error, match=f"{name}.*{cause}"):
        read(files / name)
