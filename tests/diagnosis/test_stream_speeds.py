"""A stream whose shaft changes its speed, or turns too little in one window."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cfdiag import Diagnoser, Stream, pretrained
from cfdiag.diagnosis import stream as streaming
from cfdiag.errors import InputError

pytestmark = pytest.mark.slow

RATE = 12000


def pushed(one, cuts=(), *, tacho=True, signal=None, **about):
    """The rows of a recording that arrives in chunks."""
    stream = Stream(pretrained(), RATE, **{"rpm": one.rpm, "bearing": one.bearing} | about)
    chunks = np.split(one.signal if signal is None else signal, cuts)
    pulses = np.split(one.tacho, cuts) if tacho else [None] * len(chunks)
    rows = [stream.push(chunk, tacho=own) for chunk, own in zip(chunks, pulses, strict=True)]
    return pd.concat(rows, ignore_index=True)


@pytest.fixture(scope="module")
def ramp(pump):
    """It starts at its stated speed, slows by 7% and ends 14% fast."""
    return pump("outer", each=1, seed=3, duration=20, ramp=0.15, rpm=2000, tacho=True)[0][0]


@pytest.fixture(scope="module")
def slow(pump):
    """Healthy and faulty, at 30 rpm."""
    return pump("normal", "outer", each=1, duration=70, rpm=30, tacho=True)[0]


@pytest.fixture(scope="module")
def slowish(pump):
    return pump("outer", each=1, duration=20, rpm=200, ramp=0.05, tacho=True)[0][0]


@pytest.fixture
def diagnosed_seconds(monkeypatch):
    """The length of each recording that a stream has the model look at."""
    lengths, diagnosed = [], streaming.diagnosed

    def spy(knowledge, recordings):
        recordings = list(recordings)
        lengths.extend(one.duration for one in recordings)
        return diagnosed(knowledge, recordings)

    monkeypatch.setattr(streaming, "diagnosed", spy)
    return lengths


@pytest.mark.parametrize("about", [{}, {"rpm": None}, {"tacho": False}], ids=str)
def test_a_speed_is_followed_far_beyond_a_nameplates_tolerance(ramp, about):
    rows = pushed(ramp, **about)
    edges = np.flatnonzero(np.diff((ramp.tacho > 2.5).astype(int)) > 0) / RATE
    truth = np.interp(rows["start"] + 0.5, edges[1:], 60 / np.diff(edges))
    assert abs(truth / ramp.rpm - 1).max() > 0.12
    assert_allclose(rows["rpm"], truth, rtol=0.01)
    assert set(rows["condition"]) == {"outer"}


def test_a_speed_that_jumps_back_to_the_stated_one_is_found_again(pump):
    speeds = [1480, 1550, 1630, 1700, 1480]
    recordings = pump("outer", each=5, rpm=speeds)[0]
    signal = np.vstack([one.signal for one in recordings])
    assert_allclose(pushed(recordings[0], tacho=False, signal=signal)["rpm"], speeds, rtol=0.003)


@pytest.mark.parametrize("about", [{}, {"rpm": None}, {"tacho": False}], ids=str)
def test_at_30_rpm_a_fault_is_named_from_past_windows(slow, about):
    healthy, faulty = (pushed(one, **about) for one in slow)
    assert set(healthy["priority"][25:]) == {"ok"} and not healthy["alarm"].any()
    assert faulty["start"].tolist() == list(range(70))
    assert set(faulty["condition"][45:]) == {"outer"} and faulty["alarm"][50:].all()


@pytest.mark.parametrize("tacho", [True, False])
@settings(max_examples=3)
@given(cuts=st.lists(st.integers(0, 20 * RATE), min_size=2, max_size=30))
def test_chunking_changes_no_row(ramp, slowish, tacho, cuts):
    for one in ramp, slowish:
        whole, chunked = (pushed(one, at, tacho=tacho) for at in ((), sorted(cuts)))
        pd.testing.assert_frame_equal(chunked, whole, rtol=1e-3)


def test_a_bad_window_shows_at_once_and_costs_the_next_ones_nothing(slowish):
    signal = slowish.signal.copy()
    signal[12 * RATE : 13 * RATE] = 0
    rows = pushed(slowish, signal=signal)
    assert rows.index[rows["verdict"] == "bad data"].tolist() == [12]
    assert set(rows["condition"][13:]) == {"outer"}


def test_after_a_stop_the_past_no_longer_counts(slowish, pump):
    [repaired], _ = pump("normal", each=1, duration=5, rpm=200)
    stream = Stream(pretrained(), RATE, rpm=200, bearing=slowish.bearing)
    assert stream.push(slowish.signal, tacho=slowish.tacho)["alarm"].iloc[-1]
    stream.push(np.zeros(RATE), rpm=0)
    assert "fault" not in set(stream.push(repaired.signal, rpm=200)["verdict"])


def test_a_fast_shafts_windows_are_diagnosed_alone_and_once(pump, diagnosed_seconds):
    pushed(pump("outer", each=1, duration=8, tacho=True)[0][0])
    assert diagnosed_seconds == [1] * 8


def test_a_slow_shafts_past_is_bounded_and_not_diagnosed_for_each_window(slow, diagnosed_seconds):
    pushed(slow[0])
    assert max(diagnosed_seconds) <= 61 and sum(diagnosed_seconds) < 12 * 70


def test_with_no_rpm_and_no_pulses_each_window_is_judged_alone(slow, diagnosed_seconds):
    rows = Stream(pretrained(), RATE).push(slow[0].signal, tacho=0 * slow[0].tacho)
    assert rows["note"].str.contains("tachometer is not used").all()
    assert diagnosed_seconds == [1] * 70


def test_memory_stays_constant_on_a_slow_shaft(slowish):
    stream = Stream(pretrained(), RATE, rpm=200)

    def held_after(rounds):
        for _ in range(rounds):
            stream.push(slowish.signal)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(1), held_after(2)
    finally:
        tracemalloc.stop()
    assert late - early < 4 * 4 * RATE  # four windows, where forty went by


def test_a_driver_may_reuse_its_buffers(slowish):
    stream = Stream(pretrained(), RATE, rpm=200, bearing=slowish.bearing)
    buffer, rows = np.empty((RATE, 2), np.float32), []
    for buffer[:] in np.column_stack([slowish.signal, slowish.tacho]).reshape(-1, RATE, 2):
        rows.append(stream.push(buffer[:, 0], tacho=buffer[:, 1]))
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), pushed(slowish), rtol=1e-3)


def test_a_tacho_of_another_length_is_refused_and_changes_nothing(ramp):
    stream = Stream(pretrained(), RATE, rpm=ramp.rpm)
    with pytest.raises(InputError, match="tacho"):
        stream.push(ramp.signal[:100], rpm=0, tacho=ramp.tacho[:99])
    assert stream.push(ramp.signal[:RATE])["verdict"][0] == "fault"


def test_a_tacho_may_start_within_a_window(ramp):
    stream = Stream(pretrained(), RATE, bearing=ramp.bearing)
    stream.push(ramp.signal[:2000])
    rows = stream.push(ramp.signal[2000:RATE], tacho=ramp.tacho[2000:RATE])
    assert rows["condition"].tolist() == ["outer"]


def test_short_windows_of_a_fast_shaft_are_searched_together(pump):
    model = Diagnoser().fit(*pump("normal", each=20, seed=0, duration=0.2, rpm=1470))
    (healthy, faint), _ = pump("normal", "outer", each=1, duration=4, rpm=1470, severity=0.35)
    about = {"rpm": 1470, "bearing": faint.bearing, "machine": "pump"}
    assert not Stream(model, RATE, **about).push(healthy.signal)["alarm"].any()
    rows = Stream(model, RATE, **about).push(faint.signal)
    assert rows["verdict"][0] == "normal"  # one window alone shows nothing
    assert rows[["condition", "alarm"]].iloc[-1].tolist() == ["outer", True]
