"""The true speed from a hint, and a changing one with and without a tachometer."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cfdiag
from cfdiag import Recording

UNCONFIRMED = "not confirmed"
PARTS = "outer", "inner", "ball"


def speeds(recordings):
    return [recording.rpm for recording in recordings]


def assert_measured(table, recordings, share):
    """Every speed that is given as measured is right, and at most one is not."""
    sure = ~table["note"].str.contains(UNCONFIRMED)
    assert (~sure).sum() <= 1
    assert_allclose(table["rpm"][sure], np.array(speeds(recordings))[sure], rtol=share)


def hiss(seconds=3, rate=12000):
    return np.random.default_rng(0).standard_normal(seconds * rate)


def comb(hz, harmonics, seconds=3, rate=12000):
    return np.sin(2 * np.pi * hz * np.outer(np.arange(seconds * rate) / rate, harmonics)).sum(
        axis=1
    )


@pytest.mark.parametrize("hint", [0.95, 1.05])
def test_a_nameplate_speed_is_enough(record, diagnose, hint):
    recordings = record("normal", *PARTS)
    table = diagnose(recordings, hint=hint)
    assert_measured(table, recordings, 0.003)
    for row, truth in zip(table.itertuples(), ["", *PARTS] * 3, strict=True):
        assert row.named == truth or (truth and row.named == "bearing" and UNCONFIRMED in row.note)


@pytest.mark.parametrize(
    "lines",
    [0, comb(24.7, [1]), comb(50, range(1, 9)), comb(24.7, [3, 6, 9, 12, 15])],
    ids=["noise", "one line", "the mains", "every third harmonic"],
)
def test_a_speed_that_the_signal_does_not_show_stays_as_stated(diagnose, lines):
    [row] = diagnose(Recording(hiss() + lines, 12000, rpm=1470)).itertuples()
    assert row.rpm == 1470 and UNCONFIRMED in row.note


def test_a_shaft_in_step_with_the_mains_is_confirmed_by_its_other_harmonics(diagnose):
    [row] = diagnose(Recording(hiss() + comb(25, range(1, 7)), 12000, rpm=1470)).itertuples()
    assert row.rpm == pytest.approx(1500, abs=1)


def test_a_fainter_comb_is_not_taken_when_the_shaft_is_just_out_of_reach(diagnose):
    signal = hiss() + comb(23.1, range(1, 9)) + 0.3 * comb(21.3, range(1, 4))
    assert UNCONFIRMED in diagnose(Recording(signal, 12000, rpm=1260))["note"][0]


@pytest.mark.parametrize("site", [{"hum": True}, {"spikes": True}], ids=str)
def test_the_synchronous_speed_is_not_taken_for_the_shafts(record, diagnose, site):
    recordings = record("normal", machines=10, **site)
    assert_allclose(diagnose(recordings)["rpm"], speeds(recordings), rtol=0.003)


@pytest.mark.parametrize("hint", [2, 1 / 2, 1 / 60], ids=["double", "half", "Hz"])
def test_a_plainly_wrong_hint_gives_no_wrong_name(record, diagnose, hint):
    table = diagnose(record("normal", *PARTS, machines=6), hint=hint)
    for named, truth in zip(table["named"], ["", *PARTS] * 6, strict=True):
        assert named in ("", truth, truth and "bearing")


def test_hz_typed_as_rpm_does_not_pass_in_silence(record, diagnose):
    table = diagnose(record("outer"), hint=1 / 60)
    assert set(table["priority"]) == {"watch"} and table["action"].str.contains("ten turns").all()


@pytest.mark.parametrize("tacho", [True, False], ids=["tacho", "alone"])
def test_a_speed_that_changes_by_15_percent_either_way(record, diagnose, tacho):
    recordings = record("normal", "outer", "inner", ramp=0.15, tacho=tacho)
    table = diagnose(recordings)
    assert table["named"].tolist() == ["", "outer", "inner"] * 3
    assert_allclose(table["rpm"], speeds(recordings), rtol=0.01)


def test_hum_does_not_hold_the_tracking_in_place(record, diagnose):
    table = diagnose(record("outer", "inner", ramp=0.15, hum=True, machines=4))
    for named, truth in zip(table["named"], ["outer", "inner"] * 4, strict=True):
        assert named in (truth, "bearing")


def test_a_healthy_machines_changing_speed_is_followed_too(record, diagnose):
    recordings = record("normal", ramp=0.15, machines=6)
    table = diagnose(recordings, hint=1.03)
    assert table["note"].str.contains(f"which was followed|{UNCONFIRMED}").all()
    assert_measured(table, recordings, 0.01)


def test_a_steady_speed_is_left_as_it_is(record, diagnose):
    notes = diagnose(record("normal", *PARTS))["note"]
    assert not notes.str.contains(r"changes by (?!1%)").any()  # its own wander may be followed


def with_a_stop(recording, start, stop):
    running = np.ones(len(recording.signal), bool)
    running[round(start * recording.rate) : round(stop * recording.rate)] = False
    signal = np.where(running, recording.signal[:, 0], 1e-3 * hiss(round(recording.duration)))
    return replace(
        recording,
        signal=signal,
        tacho=None if recording.tacho is None else recording.tacho * running,
    )


@pytest.mark.parametrize(("start", "stop"), [(0, 2), (1, 3), (4, 6)])
@pytest.mark.parametrize(("tacho", "cause"), [(False, "stands still"), (True, "only the stretch")])
def test_a_stop_is_left_out_and_noted(record, diagnose, start, stop, tacho, cause):
    recordings = record("normal", "outer", machines=1, duration=6, tacho=tacho)
    table = diagnose([with_a_stop(recording, start, stop) for recording in recordings], hint=1.03)
    assert table["named"].tolist() == ["", "outer"]
    assert table["note"].str.contains(cause).all()
    assert_allclose(table["rpm"], speeds(recordings), rtol=0.003)
    assert_allclose(table["velocity"], diagnose(recordings)["velocity"], rtol=0.05)


@pytest.fixture(scope="module")
def ramp(record):
    return record("outer", machines=1, ramp=0.15, tacho=True)[0]


@pytest.fixture(scope="module")
def edges(ramp):
    return np.flatnonzero(np.diff((ramp.tacho > 2.5).astype(int)) > 0)


class TestTachometer:
    @pytest.fixture
    def note(self, ramp, diagnose):
        """The note of a diagnosis that came out right with this tachometer."""

        def of(tacho, **facts):
            [row] = diagnose(ramp, tacho=tacho, **facts).itertuples()
            assert (row.named, row.rpm) == ("outer", pytest.approx(ramp.rpm, rel=0.01))
            return row.note

        return of

    def test_any_level_and_polarity_gives_the_speed_with_no_rpm(self, ramp, note):
        noisy, whole = ramp.tacho + 0.1 * hiss(), (6000 * ramp.tacho).astype(np.int16)
        for tacho in ramp.tacho, ramp.tacho > 2, -10 - ramp.tacho, noisy, whole:
            assert "tachometer" not in note(tacho, rpm=None)

    @pytest.mark.parametrize("lost", [[10], [5, 20, 21, 40]], ids=str)
    def test_missing_pulses(self, ramp, edges, note, lost):
        tacho = ramp.tacho.copy()
        tacho[edges[lost, None] + np.arange(-5, 150)] = 0
        assert f"{len(lost)} missing or double" in note(tacho)

    @pytest.mark.parametrize("late", [0.2, 0.5, 0.8])
    def test_double_pulses(self, ramp, edges, note, late):
        tacho, turns = ramp.tacho.copy(), np.array([5, 20, 21, 40])
        tacho[edges[turns] + (late * np.diff(edges)[turns]).astype(int)] = 5
        assert "4 missing or double" in note(tacho)

    def test_a_spike_far_above_the_pulses(self, ramp, edges, note):
        tacho = ramp.tacho.copy()
        tacho[edges[9] + 20] = 50
        assert "not used" not in note(tacho)

    def test_a_stretch_that_is_not_known(self, ramp, note):
        tacho = ramp.tacho - 20
        tacho[-2000:] = np.nan
        assert "not used" not in note(tacho)

    @pytest.mark.parametrize(
        "tacho", [0 * hiss(), np.nan * hiss(), hiss()], ids=["flat", "NaN", "noise"]
    )
    def test_with_no_pulses_the_signal_itself_is_followed(self, note, tacho):
        assert "the tachometer is not used" in note(tacho)

    def test_two_pulses_a_turn(self, ramp, edges, note):
        turns = np.interp(np.arange(len(ramp.tacho)), edges, np.arange(len(edges)))
        assert "2 pulses a turn" in note(2 * turns % 1 < 0.2)

    def test_it_overrules_a_wrong_hint(self, ramp, note):
        assert "not the speed stated" in note(ramp.tacho, rpm=2 * ramp.rpm)


@pytest.mark.parametrize("hint", [0.96, 1.04])
def test_mfpts_speed_and_faults_from_a_nameplate(data, diagnose, hint):
    manifest = cfdiag.read_manifest(data / "mfpt" / "manifest.csv")
    recordings = list(manifest.recordings)
    table = diagnose(recordings, hint=hint)
    assert_allclose(table["rpm"], speeds(recordings), rtol=0.01)
    assert table["condition"].tolist() == list(manifest.labels)
    assert (table["priority"] == "ok").tolist() == [label == "normal" for label in manifest.labels]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_that_overflow_are_not_followed():
    signal = 1e14 * np.random.default_rng(0).normal(size=36000)
    table = cfdiag.pretrained().diagnose(Recording(signal, 12000, rpm=1500, unit="µm"))
    assert "followed" not in table["note"][0]
