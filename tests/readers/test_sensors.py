"""Tachometers, units and sensitivities."""

import numpy as np
import pytest
import soundfile

from cfdiag import Error, read, read_manifest

NOISE = np.random.default_rng(0).standard_normal((3, 4000))
PULSES = 5.0 * (np.arange(4000) % 200 < 10)


@pytest.fixture
def table(write):
    def save(**columns):
        rows = (
            ",".join(f"{value:.6f}" for value in row) for row in zip(*columns.values(), strict=True)
        )
        return write(["fs=4000 Hz", ",".join(columns), *rows])

    return save


@pytest.mark.parametrize("name", ["Tacho", "keyphasor [V]", "ch2", "rpm"])
def test_a_tachometer_is_kept(table, name):
    recording = read(table(**{"acc [g]": NOISE[0], name: PULSES}))
    assert (recording.channels, recording.unit, recording.notes) == (("acc",), "g", ())
    np.testing.assert_array_equal(recording.tacho, PULSES)


@pytest.mark.parametrize("tacho", ["Probe", 2])
def test_a_tachometer_can_be_named(table, write, tacho):
    wave = np.sin(np.arange(4000) / 20) - 10
    path = table(x=NOISE[0], probe=wave, y=NOISE[1])
    listed = read_manifest(write(["file,Tacho", f"{path.name},{tacho}"], "list.csv")).recordings[0]
    for recording in read(path, tacho=tacho), listed:
        assert recording.channels == ("x", "y")
        np.testing.assert_allclose(recording.tacho, wave, atol=1e-5)


def test_a_tachometer_serves_only_its_own_run(tmp_path):
    from scipy.io import savemat

    runs = {"a": {"acc": NOISE[0], "tacho": PULSES}, "b": {"acc": NOISE[1]}}
    savemat(tmp_path / "a.mat", runs)
    first, second = (read(tmp_path / "a.mat", rate=4000, channel=f"{run}.acc") for run in runs)
    assert first.tacho.max() == 5 and second.tacho is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tacho": "z"}, "tacho is 'z'.*no channel"),
        ({"tacho": "x", "channel": "x"}, "both as tacho and as channel"),
        ({"tacho": "short"}, "sampled with the signal"),
        ({"tacho": "yes"}, "name of the tachometer's channel"),
    ],
)
def test_a_wrong_tachometer_is_refused(tmp_path, options, cause):
    np.savez(tmp_path / "a.npz", x=NOISE[0], short=PULSES[:1000], fs=4000)
    with pytest.raises(Error, match=cause):
        read(tmp_path / "a.npz", **options)


@pytest.mark.parametrize(
    ("columns", "options", "note"),
    [
        ({"probe": 0 * PULSES}, {"tacho": "probe"}, "shows no pulses"),
        ({"tacho1": PULSES, "tacho2": PULSES[::-1]}, {}, "name the shaft's"),
        ({"encoder": PULSES}, {}, "left out"),
        ({"rpm": np.linspace(600, 1500, 4000) + 9 * NOISE[1]}, {}, "holds speeds from"),
        ({"rpm": 0 * PULSES}, {}, "holds speeds from 0 to 0"),
        ({"speed": 25 + 0.01 * NOISE[1]}, {}, "left out"),
        ({"tacho": 1480 + NOISE[1]}, {"tacho": "tacho"}, "give that as rpm"),
    ],
)
def test_what_is_neither_pulses_nor_one_speed_is_noted(table, columns, options, note):
    recording = read(table(acc=NOISE[0], **columns), **options)
    assert recording.tacho is None and recording.rpm is None and note in recording.notes[0]


@pytest.mark.parametrize(
    ("name", "level"), [("RPM", 1500), ("Speed [Hz]", 25), ("n (1/min)", 1500)]
)
def test_a_steady_speed_channel_gives_the_rpm(table, name, level):
    path = table(**{"acc": NOISE[0], name: level * (1 + 0.002 * NOISE[1])})
    assert read(path).tacho is None and read(path).rpm == pytest.approx(1500, abs=1)
    assert read(path, rpm=1000).rpm == 1000


@pytest.mark.parametrize(
    ("heading", "given", "unit"),
    [
        ("a", "M/S^2", "m/s²"),
        ("a [m/s2]", "m/s²", "m/s2"),
        ("a [EU]", "g", "g"),
        ("a", "volts", "V"),
    ],
)
def test_a_given_unit_changes_no_sample(table, heading, given, unit):
    recording = read(table(**{heading: NOISE[0]}), unit=given)
    assert recording.unit == unit
    np.testing.assert_allclose(recording.signal[:, 0], NOISE[0], atol=1e-5)


@pytest.mark.parametrize(
    ("heading", "given", "cause"),
    [("a [g]", "m/s2", "as g, but m/s²"), ("a [Pa]", "g", "as Pa"), ("a", "gees", "not known")],
)
def test_a_wrong_unit_is_refused(table, heading, given, cause):
    with pytest.raises(Error, match=cause):
        read(table(**{heading: NOISE[0]}), unit=given)


def test_channels_of_one_kind_get_one_unit(table):
    path = table(**{"x [g]": NOISE[0], "y [m/s²]": 9.80665 * NOISE[1]})
    recording = read(path)
    assert (recording.unit, recording.notes) == ("g", ("channel 'y' was converted from m/s² to g",))
    np.testing.assert_allclose(recording.signal, NOISE[:2].T, atol=1e-5)
    np.testing.assert_allclose(read(path, unit="m/s2").signal, 9.80665 * NOISE[:2].T, atol=1e-4)
    assert read(path, channel="y+x").unit == "g"


@pytest.mark.parametrize("other", ["y [mm/s]", "y"])
def test_other_mixtures_are_noted_and_have_no_unit(table, other):
    recording = read(table(**{"x [g]": NOISE[0], other: NOISE[1]}))
    assert recording.physical_unit is None and "different units" in recording.notes[0]


def test_a_sensitivity_that_is_not_applied_is_noted(table):
    recording = read(table(a=NOISE[0]), unit="g", sensitivity="100 mV/g")
    assert recording.physical_unit.size == 9.80665 and "not applied" in recording.notes[0]


@pytest.mark.parametrize(("name", "bits"), [("a.wav", 16), ("a.wav", 24), ("a.flac", 24)])
@pytest.mark.parametrize("unit", [None, "counts"])
def test_counts_of_an_audio_file_are_those_of_its_depth(tmp_path, name, bits, unit):
    counts = np.full(100, 3000 << (32 - bits), np.int32)
    soundfile.write(tmp_path / name, counts, 8000, f"PCM_{bits}")
    recording = read(tmp_path / name, unit=unit, sensitivity="1500 counts/g")
    assert recording.signal[0, 0] * recording.physical_unit.size == pytest.approx(2 * 9.80665)


@pytest.mark.parametrize(
    ("subtype", "options", "cause"),
    [
        ("PCM_16", {"sensitivity": "100 mV/g"}, "how many volts"),
        ("PCM_16", {"sensitivity": "50 g/FS", "unit": "g"}, "leave the unit out"),
        ("FLOAT", {"sensitivity": "1500 counts/g"}, "not stored as counts"),
    ],
)
def test_the_scale_of_an_audio_file_is_not_guessed(tmp_path, subtype, options, cause):
    soundfile.write(tmp_path / "a.wav", NOISE[0] / 10, 8000, subtype)
    with pytest.raises(Error, match=cause):
        read(tmp_path / "a.wav", **options)


def test_a_slow_tachometer_is_recognised_by_its_pulses(tmp_path):
    rng, turns = np.random.default_rng(0), np.arange(200_000) / 40_000 + 0.1
    np.save(tmp_path / "slow.npy", np.c_[rng.standard_normal(len(turns)), 5.0 * (turns % 1 < 0.02)])
    found = read(tmp_path / "slow.npy", rate=25600)
    assert found.signal.shape[1] == 1 and found.tacho.max() == 5


def test_a_steady_level_beside_vibration_is_left_out(table):
    found = read(table(acc=NOISE[0], N1=1470 + NOISE[1], PT100=61 + 0.05 * NOISE[2]))
    assert found.channels == ("acc",) and "'N1'" in found.notes[0] and "'PT100'" in found.notes[0]


@pytest.mark.parametrize(
    "names", [("x", "z"), ("Axial", "Vertical"), ("acc1", "acc2"), ("ch1", "ch2")]
)
def test_gravity_is_no_reason_to_leave_a_channel_out(table, names):
    signals = 0.002 * NOISE[0], 1 + 0.002 * NOISE[1]
    assert read(table(**dict(zip(names, signals, strict=True)))).channels == names


def test_a_late_impact_is_no_tachometer(tmp_path):
    for seed in range(40):
        rng, after = np.random.default_rng(seed), np.arange(400)
        signal = 0.02 * rng.standard_normal((256_000, 2), np.float32)
        ringing = 2 * np.exp(-after / rng.uniform(5, 40)) * np.sin(rng.uniform(0.5, 1.2) * after)
        signal[rng.integers(40_000, 250_000) + after, 0] += ringing
        np.save(tmp_path / "knock.npy", signal)
        assert read(tmp_path / "knock.npy", rate=25600).signal.shape[1] == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"acc": 0.03 * NOISE[0], "top": 1 + 0.03 * NOISE[1]},
        {"acc": 2048 + 3 * NOISE[0], "side": 2048 + 3 * NOISE[1]},
        {"Sensor [V]": 2.5 + 0.005 * NOISE[0], "Oil level": NOISE[1]},
        {"acc": NOISE[0], "stuck": 1 + 0 * NOISE[1]},
    ],
)
def test_an_offset_is_no_reason_to_leave_a_channel_out(table, columns):
    assert read(table(**columns)).signal.shape[1] == 2
