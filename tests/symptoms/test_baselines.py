"""What a baseline leads one to expect, at its own direction, speed and supply and at others."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import cfdiag
from cfdiag.fitted import FITTED

RATE, SECONDS = 5120, 3
TIMES = np.arange(RATE * SECONDS) / RATE


def tone(hz, mm_s):
    return 2**0.5 * mm_s * 2 * np.pi * hz / 1000 * np.sin(2 * np.pi * hz * TIMES + hz)


def motor(seed, *, rpm=1480, gain=1, added=0, **facts):
    """Its lines and its noise follow the speed as a sound machine's do."""
    speed = rpm / 1480
    lines = sum(tone(k * rpm / 60, speed**2 * 0.8 / k**1.5) for k in range(1, 7))
    noise = np.random.default_rng(seed).normal(0, 0.2 * speed**1.5, len(TIMES))
    facts = {"unit": "m/s2", "machine": "motor", "kind": "reciprocating", **facts}
    return cfdiag.Recording(gain * (lines + noise) + added, RATE, rpm=rpm, **facts)


def held_to(baseline, recording):
    model = cfdiag.Diagnoser().fit(baseline, ["normal"] * len(baseline))
    return model.diagnose(recording).iloc[0]


def gain_of(decibels):
    return 10 ** (decibels / 20)


def test_each_direction_is_held_to_its_own():
    baseline = [motor(0, direction="H"), motor(1, direction="A", gain=0.2)]
    assert held_to(baseline, motor(2, direction="H"))["verdict"] == "normal"
    assert held_to(baseline, motor(2, direction="A"))["priority"] == "act"


def test_a_direction_with_no_baseline_borrows_one_and_is_not_cleared():
    baseline = [motor(0, direction="A")]
    row = held_to(baseline, motor(1, direction="H", gain=3))
    assert (row["verdict"], row["priority"]) == ("unknown", "ok") and "direction A" in row["note"]
    assert held_to(baseline, motor(1, direction="H", gain=30))["priority"] == "act"


def test_rates_that_differ_a_little_are_one_setting():
    baseline = [replace(motor(seed), rate=RATE + 9 * seed) for seed in range(3)]
    assert held_to(baseline, replace(motor(4), rate=RATE - 11))["verdict"] == "normal"


def test_more_cases_make_a_baseline_stricter():
    louder = motor(9, gain=gain_of(FITTED.watch_rise + 0.8 * FITTED.few_cases_allowance))
    assert held_to([motor(0)], louder)["priority"] == "ok"
    assert held_to([motor(seed) for seed in range(8)], louder)["priority"] == "watch"


def test_a_baseline_follows_the_speed():
    assert held_to([motor(0, rpm=900)], motor(1, rpm=1750))["priority"] == "ok"
    assert held_to([motor(0, rpm=1750)], motor(1, rpm=900, gain=10))["priority"] == "act"


def test_more_is_allowed_at_a_speed_that_was_not_taught():
    gain = gain_of(FITTED.plan_rise + FITTED.few_cases_allowance + 0.5)
    assert held_to([motor(0)], motor(1, gain=gain))["priority"] == "plan"
    assert held_to([motor(0)], motor(1, gain=gain, rpm=1150))["priority"] == "ok"


def test_a_drives_own_pull_is_no_fault_at_another_supply_frequency():
    def driven(seed, line_hz, pull):
        added = tone(2 * line_hz, pull)
        return motor(seed, rpm=29.3 * line_hz, line_hz=line_hz, poles=4, added=added)

    baseline = [driven(0, 43, 1)]
    assert held_to(baseline, driven(1, 47, 1))["priority"] == "ok"
    assert held_to(baseline, driven(1, 47, 10))["condition"] == "electrical"


def test_a_neighbours_faint_shaft_line_is_nothing_to_watch():
    assert held_to([motor(0)], motor(1, added=tone(9, 0.6)))["priority"] == "ok"


def test_a_small_line_may_grow_tenfold_and_mean_nothing():
    def pump(seed, mm_s):
        return motor(
            seed, gain=0.1, vanes=13, added=tone(1480 / 60, 9) + tone(13 * 1480 / 60, mm_s)
        )

    assert held_to([pump(0, 0.003)], pump(1, 0.03))["condition"] != "vane pass"


def test_a_shafts_lines_follow_the_speed_more_steeply_than_its_noise_does():
    def fan(seed, rpm, imbalance):
        return motor(seed, rpm=rpm, added=tone(rpm / 60, imbalance * (rpm / 1480) ** 2))

    assert held_to([fan(0, 1750, 5)], fan(1, 900, 5))["priority"] == "ok"
    assert held_to([fan(0, 1750, 5)], fan(1, 900, 50))["condition"] == "imbalance"


def test_a_line_that_moves_onto_a_standing_tone_has_not_risen():
    def gearbox(seed, rpm):
        return motor(seed, rpm=rpm, teeth=67, added=tone(67 * 1430 / 60, 3))

    assert held_to([gearbox(0, 1480)], gearbox(1, 1430))["priority"] == "ok"


def test_a_bump_that_rocks_the_machine_at_its_running_speed_is_no_imbalance():
    since = (TIMES - 1.4).clip(min=0)
    rocking = 60 * np.exp(-since / 0.04) * np.sin(2 * np.pi * 1480 / 60 * since)
    assert held_to([motor(0)], motor(1, added=rocking))["priority"] == "ok"


def test_the_scatter_of_very_short_recordings_is_no_rise():
    noise = np.random.default_rng(0).standard_normal((41, 2048))
    first, *later = (cfdiag.Recording(signal, 12800, machine="fan") for signal in noise)
    assert cfdiag.Diagnoser().fit([first], ["normal"]).diagnose(later)["rise"].max() < 2


def test_another_speed_may_change_the_shape_further():
    def darker(rpm):
        noise = np.random.default_rng(1).normal(0, 0.2 * (rpm / 1480) ** 1.5, len(TIMES))
        return sosfilt(butter(1, 500, fs=RATE, output="sos"), noise)

    white = np.random.default_rng(0).normal(0, 0.2, len(TIMES))
    baseline = [replace(motor(0), signal=white)]
    same, slower = (replace(motor(1, rpm=rpm), signal=darker(rpm)) for rpm in (1480, 1100))
    assert "changed shape" in held_to(baseline, same)["note"]
    assert "changed shape" not in held_to(baseline, slower)["note"]


def test_impacts_that_the_baseline_had_too_are_the_machines_own_sound():
    def driven(seed):
        bursts = 0.7 * ((87.3 * TIMES) % 1 < 0.1)
        return motor(seed, added=bursts * np.random.default_rng(seed + 9).normal(size=len(TIMES)))

    assert cfdiag.pretrained().diagnose(driven(1))["priority"][0] != "ok"
    assert held_to([driven(0)], driven(1))["verdict"] == "normal"


@pytest.mark.parametrize(("gain", "priority"), [(0.55, "ok"), (1.9, "watch")])
def test_another_shape_is_not_normal_and_with_a_small_rise_is_watched(gain, priority):
    recording = motor(1)
    darker = sosfilt(butter(2, 500, fs=RATE, output="sos"), recording.signal[:, 0])
    row = held_to([motor(0)], replace(recording, signal=gain * darker))
    assert (row["verdict"], row["priority"]) == ("unknown", priority)
    assert row["rise"] < FITTED.watch_rise + 1 and "changed shape" in row["note"]


def test_knocks_that_hardly_raise_the_level_are_watched():
    impacts = np.zeros(len(TIMES))
    impacts[np.random.default_rng(0).choice(len(TIMES), 60)] = 2.5
    row = held_to([motor(0)], motor(1, added=impacts))
    assert row["rise"] < FITTED.watch_rise and "kurtosis" in row["note"]
    assert row["priority"] == "watch"


def test_sidebands_that_no_wide_band_shows_are_found():
    def geared(seed, size):
        mesh = tone(31 * 1480 / 60, 1)
        sides = sum(tone((31 + side) * 1480 / 60, size) for side in (-3, -2, -1, 1, 2, 3))
        return motor(seed, teeth=31, added=mesh + sides)

    row = held_to([geared(0, 0.01)], geared(1, 0.4))
    assert row["condition"] == "gear" and row["priority"] != "ok"
