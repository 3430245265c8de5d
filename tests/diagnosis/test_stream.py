import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfdiag import Diagnoser, Recording, Stream, pretrained
from cfdiag.errors import InputError, NotFittedError

RATE = 12000


@pytest.fixture(scope="module")
def about(fresh):
    first = fresh[0][0]
    return {"rpm": 979, "bearing": first.bearing, "teeth": first.teeth, "machine": "pump"}


@pytest.fixture(scope="module")
def seconds(pump):
    """A signal from a script with a letter a second: healthy, faulty or dead."""
    healthy, faulty = (one.signal[:, 0] for one in pump("normal", "outer", each=1, rpm=979)[0])
    sounds = {".": healthy, "F": faulty, "0": np.zeros_like(healthy)}
    return lambda script: np.concatenate([sounds[letter] for letter in script])


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 5 * RATE) | st.sampled_from([1, RATE, 2 * RATE]), max_size=12))
def test_any_chunking_gives_the_rows_of_the_batch_path(model, about, seconds, cuts):
    signal = seconds(".F0F.")[:-1]
    windows = [Recording(one, RATE, **about) for one in signal[: 4 * RATE].reshape(4, RATE)]
    stream = Stream(model, RATE, **about)
    rows = pd.concat(map(stream.push, np.split(signal, sorted(cuts))), ignore_index=True)
    batch = model.diagnose(windows)
    assert rows["start"].tolist() == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(rows[batch.columns], batch, rtol=1e-3)


@pytest.mark.parametrize(
    ("persistence", "script", "alarms"),
    [
        (3, ".FF.FFF..F...", "      ^^^^^^ "),
        (1, ".F.", " ^ "),
        (2, ".0F0..", "  ^^^ "),
    ],
)
def test_an_alarm_needs_persistence_to_rise_and_to_fall(
    model, about, seconds, persistence, script, alarms
):
    stream = Stream(model, RATE, persistence=persistence, **about)
    rows = pd.concat(map(stream.push, np.array_split(seconds(script), 5)))
    assert "".join("^" if alarm else " " for alarm in rows["alarm"]) == alarms
    assert stream.push(seconds("F" * persistence))["alarm"].iloc[-1] and stream.alarm


def test_with_the_built_in_model_only_work_and_a_dead_sensor_raise_it(about, seconds):
    rows = Stream(pretrained(), RATE, persistence=2, **about).push(seconds("...FF..00"))
    assert rows["verdict"][0] == "unknown" and rows["condition"][3] == "outer"
    assert "".join("^" if alarm else " " for alarm in rows["alarm"]) == "    ^^  ^"


def test_a_bad_zone_raises_it_with_no_fault_named(about, seconds):
    stream = Stream(pretrained(), RATE, unit="g", kw=55, mounting="rigid", **about)
    last = stream.push(10 * seconds("...")).iloc[-1]
    assert last[["verdict", "zone", "alarm"]].tolist() == ["unknown", "D", True]


def test_a_stopped_machine_raises_none(model, about, seconds):
    stream = Stream(model, RATE, **about)
    assert not stream.push(seconds("0000"), rpm=0)["alarm"].any()
    assert not stream.push(1e-3 * seconds("FFFF"), rpm=0)["alarm"].any()
    assert stream.push(seconds("000"), rpm=979)["alarm"].iloc[-1]


def test_a_driver_may_reuse_its_buffer(model, about, seconds):
    stream, buffer, rows = Stream(model, RATE, **about), np.empty(4500, np.float32), []
    for buffer[:] in seconds(".F.").reshape(-1, 4500):
        rows += stream.push(buffer)["verdict"].tolist()
    assert rows == ["normal", "fault", "normal"]


def test_several_channels_at_another_rate(triaxial, pump):
    [one], _ = pump("outer", each=1, channels=3, rate=25600, duration=2)
    stream = Stream(triaxial, 25600, rpm=one.rpm, bearing=one.bearing, channels=one.channels)
    rows = pd.concat(map(stream.push, np.array_split(one.signal, 7)))
    assert rows["condition"].tolist() == ["outer"] * 2
    with pytest.raises(InputError, match="2 channels"):
        stream.push(one.signal[:10, :2])


def test_a_pushed_speed_holds_until_the_next(model, about, seconds):
    stream = Stream(model, RATE, **about)
    verdicts = [stream.push(seconds("."), rpm=rpm)["verdict"][0] for rpm in (0, None, 979)]
    assert verdicts == ["bad data", "bad data", "normal"]


def test_what_the_model_ingests_counts_from_the_next_window(own, about, pump):
    stream, [gear] = Stream(own, RATE, **about), pump("gear", each=1, rpm=979)[0]
    assert stream.push(gear.signal)["condition"][0] != "chipped"
    own.partial_fit(pump("gear", each=5, seed=2)[0], ["chipped"] * 5)
    assert stream.push(gear.signal)["condition"][0] == "chipped"


def test_memory_stays_constant(model, about, seconds):
    stream, chunks = Stream(model, RATE, **about), np.array_split(seconds(".F."), 4)

    def held_after(rounds):
        for chunk in chunks * rounds:
            stream.push(chunk)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(5), held_after(30)
    finally:
        tracemalloc.stop()
    assert late - early < 2 * 4 * RATE  # two windows, where ninety went by


@pytest.mark.parametrize("bad", [{"rate": None}, {"persistence": 0}, {"rpm": -5}], ids=str)
def test_a_bad_setting_is_refused_at_once(model, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Stream(model, **{"rate": RATE} | bad)


def test_it_needs_a_fitted_model():
    with pytest.raises(NotFittedError):
        Stream(Diagnoser(), RATE)
