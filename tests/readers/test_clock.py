import numpy as np
import pytest

import cfdiag
from cfdiag.readers import read
from cfdiag.readers.clock import clock_of


@pytest.mark.parametrize("rate", [1000, 8000, 10240, 12000, 25600, 48828, 51200])
@pytest.mark.parametrize("spelling", ["%.3f", "%.4f", "%.5f", "%.6f", "%g", "%.4e", "float32"])
def test_rounded_times_give_the_rate_and_no_gaps(rate, spelling):
    times = np.arange(60_000) / rate
    rounded = times.astype(spelling) if spelling == "float32" else np.char.mod(spelling, times)
    clock = clock_of("time", rounded if spelling == "float32" else rounded.astype(float), "s")
    assert clock.rate == pytest.approx(rate, rel=5e-4)
    assert clock.gaps == ()


@pytest.mark.parametrize(("rate", "decimals"), [(8000, 6), (10000, 4), (25600, 6)])
def test_lost_samples_are_gaps_and_leave_the_rate_alone(rate, decimals):
    times = np.delete(np.arange(5000) / rate, [100, *range(2000, 2400)]).round(decimals)
    clock = clock_of("time", times, "s")
    assert (clock.rate, clock.gaps) == (rate, (100, 1999))


def test_a_restart_is_a_gap():
    clock = clock_of("time", np.tile(np.arange(500) / 8000, 2), "s")
    assert (clock.rate, clock.gaps) == (8000, (500,))


def test_missing_times_are_no_gaps():
    times = np.arange(300) / 8000
    times[[0, 50, -1]] = np.nan, np.inf, np.nan
    clock = clock_of("time", times, "s")
    assert (clock.rate, clock.gaps) == (8000, ())


@pytest.mark.parametrize("per_second", [1.0, 1e3, 10**6, 10**9])
def test_unix_times_show_their_unit(per_second):
    times = 1_700_000_000 * per_second + (np.arange(5000) * per_second / 2000).astype(
        type(per_second)
    )
    assert clock_of("timestamp", times, None).rate == 2000


def test_a_clock_of_whole_seconds():
    assert clock_of("time", np.floor(0.3 + np.arange(9000) / 2000), "s").rate == 2000


@pytest.mark.parametrize(
    "steps",
    [np.repeat([1 / 8000, 1 / 10000], 500), np.random.default_rng(0).exponential(1e-3, 999)],
)
def test_uneven_times_state_no_rate(steps):
    assert clock_of("time", steps.cumsum(), "s").rate is None


def test_milliseconds_without_a_unit_are_not_taken_for_seconds(write, signal):
    path = write(["time,x", *(f"{at / 8},{x}" for at, x in enumerate(signal[:, 0]))])
    with pytest.raises(cfdiag.Error, match=r"rises by 0\.125 a sample, in no known unit"):
        read(path)
    assert read(path, rate=8000).channels == ("x",)


def test_a_given_rate_must_agree_with_the_times(write, signal):
    path = write(["time_ms,x", *(f"{at / 8},{x}" for at, x in enumerate(signal[:, 0]))])
    assert read(path, rate=8004).rate == 8004
    assert read(path, rate="8 kHz").rate == 8000
    with pytest.raises(cfdiag.Error, match="8000 Hz, but 8010 Hz was given"):
        read(path, rate=8010)


def test_a_title_that_the_times_contradict_settles_nothing(write, signal):
    rows = [f"{at / 8000},{x}" for at, x in enumerate(signal[:, 0])]
    with pytest.raises(cfdiag.Error, match="states 16000 Hz, but its times show 8000 Hz"):
        read(write(["Sample rate: 16000", "time,x", *rows]))


def test_a_jump_in_a_counter_is_a_gap(write, signal):
    rows = [f"{at},{x}" for at, x in enumerate(signal[:, 0]) if not 200 <= at < 250]
    recording = read(write(rows), rate=1000)
    assert (recording.signal.shape, recording.gaps) == ((550, 1), (200,))
    assert "a gap in time after sample 200" in recording.notes


def test_jittered_stamps_give_the_mean_rate():
    times = (np.arange(5000) + np.random.default_rng(0).uniform(-0.4, 0.4, 5000)) / 1000
    clock = clock_of("time", times, "s")
    assert (clock.rate, clock.gaps) == (1000, ())


def test_uneven_times_are_noted_when_the_rate_is_given(write, signal):
    times = np.random.default_rng(0).exponential(1e-3, 600).cumsum()
    path = write(["time,x", *(f"{t},{x}" for t, x in zip(times, signal[:, 0], strict=True))])
    assert "do not rise evenly" in read(path, rate=1000).notes[0]


@pytest.mark.parametrize("heading", ["t/ms", "millis", "Time in ms", "rel_time_ms", "Zeit (msec)"])
def test_the_unit_in_a_time_heading(write, signal, heading):
    path = write([f"{heading},x", *(f"{at / 8},{x}" for at, x in enumerate(signal[:, 0]))])
    assert (read(path).rate, read(path).channels) == (8000, ("x",))
