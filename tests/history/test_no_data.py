"""A point that is not heard is never ok: dead and lost sensors, and machines at rest."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import cfdiag


def deaf(recordings, hiss=0.01, hum=0.0, offset=0):
    """Simulate a sensor on no running machine, with levels relative to the running level."""
    made = []
    for recording in recordings:
        noise = np.random.default_rng(recording.time.toordinal()).standard_normal(
            recording.signal.shape
        )
        mains = np.sin(2 * np.pi * 50 * np.arange(len(noise)) / recording.rate)[:, None]
        made.append(
            replace(
                recording, signal=recording.signal.std() * (hiss * noise + hum * mains) + offset
            )
        )
    return made


def at(point, recordings, **facts):
    return [replace(recording, point=point, **facts) for recording in recordings]


def last(history):
    return history.status(as_of="newest").iloc[0]


@pytest.mark.parametrize(("hiss", "hum"), [(0.01, 0), (0.3, 0), (0.01, 3)])
def test_a_quiet_point_beside_running_ones_has_lost_its_sensor(history, pump, hiss, hum):
    model = cfdiag.Diagnoser().fit(
        at("DE", pump("normal", 4)) + at("NDE", pump("normal", 4, 4)), ["normal"] * 8
    )
    history.diagnose(model, at("DE", pump("normal", 5, 10)))
    others = [
        replace(recording, time=recording.time - timedelta(10))
        for recording in pump("normal", 5, 20)
    ]
    history.diagnose(model, at("NDE", others[:4] + deaf(others[4:], hiss, hum)))
    row = last(history)
    assert row["priority"] is None and row["alarm"] and not row["stopped"]
    assert "check the sensor" in row["action"] and "other points run" in row["action"]


@pytest.mark.parametrize(("after", "is_lost"), [(1, False), (0.1, True)])
def test_gravity_tells_a_fallen_sensor_from_a_stop(history, model, pump, after, is_lost):
    running = [
        replace(recording, signal=recording.signal - recording.signal.mean() + 1)
        for recording in pump("normal", 3, 10)
    ]
    history.diagnose(model, running + deaf(pump("normal", 1, 13), offset=after))
    row = last(history)
    assert (row["alarm"], row["stopped"], "gravity" in row["action"]) == (
        is_lost,
        not is_lost,
        is_lost,
    )


def test_a_lone_quiet_point_gets_both_causes_and_after_a_while_a_check(history, model, pump):
    history.diagnose(model, pump("normal", 3, 10) + deaf(pump("normal", 5, 13)))
    row = last(history)
    assert "stopped, or its sensor has come off" in row["action"]
    assert row["priority"] is None and row["stopped"] and not row["alarm"]
    history.diagnose(model, deaf(pump("normal", 3, 45)))
    assert last(history)["alarm"] and "check the sensor" in last(history)["action"]


def test_the_table_and_the_page_agree_that_flat_zero_is_no_data(history, model, pump, tmp_path):
    flat = [replace(recording, signal=0 * recording.signal) for recording in pump("normal", 2, 13)]
    history.diagnose(model, pump("normal", 3, 10) + flat)
    row = last(history)
    assert (row["priority"], row["condition"], row["stale"], row["alarm"]) == (
        None,
        None,
        True,
        True,
    )
    page = cfdiag.report.write_report(history, tmp_path / "page.html", as_of="newest").iloc[0]
    assert (page["priority"], page["stale"], page["action"]) == (None, True, row["action"])


def test_one_dead_direction_is_not_made_up_for_by_another(note):
    note("ok ok bad", direction="A")
    assert note("ok ok ok", direction="H", days=[0.001, 1.001, 2.001])["priority"] is None


def test_a_jump_shows_with_its_own_values_and_action(note):
    row = note("plan plan act", rises=[7, 7, 31])
    assert (row["priority"], row["rise"]) == ("plan", 31)
    assert "replace the bearing now" in row["action"] and "at once" in row["action"]


def test_a_jump_at_a_second_point_is_not_hidden(note):
    note("plan plan plan", point="motor", rises=[8] * 3)
    assert "At fan:" in note("ok ok act", point="fan", rises=[0, 0, 31])["action"]


def test_a_fall_shows_with_its_own_values_and_holds_the_work_back(note):
    row = note("plan plan ok", rises=[9, 9, 0])
    assert (row["priority"], row["rise"]) == ("plan", 0)
    assert "9 dB" not in row["action"] and "measure again before any work" in row["action"]


@pytest.mark.parametrize(
    ("readings", "change"),
    [
        ("ok ok ok", None),
        ("ok ok watch", "new"),
        ("ok plan plan", "worse"),
        ("plan plan plan", None),
        ("act act act plan plan plan", "better"),
        ("plan plan ok ok", "cleared"),
        ("plan plan bad", "missed"),
    ],
)
def test_the_status_says_what_changed(note, readings, change):
    assert note(readings)["change"] == change


def test_a_machine_that_the_round_left_out_was_missed(note):
    note("ok ok ok ok", "fan", days=[0, 31, 59, 90])
    assert note("ok ok ok", days=[2, 33, 61])["change"] == "missed"
    assert note("ok", days=[88])["change"] is None


def test_a_quiet_direction_beside_one_that_runs_has_lost_its_sensor(history, model, pump):
    history.diagnose(model, at(None, pump("normal", 4, 10), direction="H"))
    history.diagnose(model, at(None, deaf(pump("normal", 4, 10)), direction="V"))
    assert last(history)["alarm"] and "check the sensor" in last(history)["action"]


@pytest.mark.parametrize(
    ("early", "late", "is_lost"),
    [("rrrr", "rrrs", False), ("rrss", "rrsr", False), ("rrss", "rrrr", True)],
    ids=["a stop between them", "a start between them", "it ran on"],
)
def test_sensors_that_wake_at_different_times(history, pump, early, late, is_lost):
    model = cfdiag.Diagnoser().fit(
        at("DE", pump("normal", 4)) + at("NDE", pump("normal", 4, 4)), ["normal"] * 8
    )
    for point, states, start, hours in ("DE", early, 10, 0), ("NDE", late, 20, 3 - 240):
        made = pump("normal", 4, start)
        heard = [b if s == "s" else a for s, a, b in zip(states, made, deaf(made), strict=True)]
        history.diagnose(
            model,
            [
                replace(recording, point=point, time=recording.time + timedelta(hours=hours))
                for recording in heard
            ],
        )
    assert last(history)["alarm"] == is_lost


@pytest.mark.parametrize("later", [9, 100])
def test_a_fault_does_not_clear_because_its_direction_is_no_longer_measured(note, later):
    note("plan plan plan", direction="V")
    row = note("ok " * later, direction="H")
    assert row["priority"] == "plan" and "the values are from 2024-01-03" in row["note"]
