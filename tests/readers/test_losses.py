"""Samples that a logger lost are gaps, and never a lower rate."""

import numpy as np
import pytest

import cfdiag
from cfdiag.readers import read
from cfdiag.readers.clock import clock_of

ALL = np.arange(4000)
KEPT = {
    "every third": ALL[ALL % 3 != 2],
    "every tenth": ALL[ALL % 10 != 9],
    "every hundredth": ALL[ALL % 100 != 99],
    "eight in 64": ALL[ALL % 64 < 56],
    "a tenth at random": ALL[np.random.default_rng(0).random(len(ALL)) > 0.1],
}
TENTH = KEPT["every tenth"]


def gaps_of(kept):
    return tuple(np.flatnonzero(np.diff(kept) > 1) + 1)


@pytest.fixture
def log(write):
    """Saves these columns beside one of noise."""

    def save(*title, **columns):
        rows = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
        noise = np.random.default_rng(0).standard_normal(len(rows)).round(4)
        return write([*title, ",".join([*columns, "acc"]), *map("{},{}".format, rows, noise)])

    return save


@pytest.mark.parametrize("kept", KEPT.values(), ids=KEPT)
@pytest.mark.parametrize(
    ("rate", "decimals", "jitter"), [(8000, 6, 0), (8000, 6, 0.1), (25600, 5, 0), (500, 3, 0)]
)
def test_the_rate_is_that_of_the_samples_that_remain(kept, rate, decimals, jitter):
    late = np.random.default_rng(1).uniform(-jitter, jitter, len(kept))
    clock = clock_of("time", ((kept + late) / rate).round(decimals), "s")
    assert (clock.rate, clock.gaps) == (rate, gaps_of(kept))


@pytest.mark.parametrize("rate", [None, 8000])
def test_the_losses_are_noted_and_the_true_rate_is_accepted(log, rate):
    recording = read(log(time=np.char.mod("%.6f", TENTH / 8000)), rate=rate)
    assert (recording.rate, recording.gaps) == (8000, gaps_of(TENTH))
    assert "399 gaps in time, as from lost samples" in recording.notes[0]


@pytest.mark.parametrize(
    ("rate", "decimals", "jitter"), [(8000, 4, 0), (12000, 4, 0), (51200, 5, 0), (8000, 6, 0.4)]
)
def test_losses_under_rounding_or_jitter_leave_the_rate_open(rate, decimals, jitter):
    late = np.random.default_rng(1).uniform(-jitter, jitter, len(TENTH))
    clock = clock_of("time", ((TENTH + late) / rate).round(decimals), "s")
    assert clock.rate is None and "lost" in clock.problem


def test_times_that_fit_losses_and_rounding_are_settled_by_a_known_rate(log):
    path = log(time_ms=TENTH)
    with pytest.raises(cfdiag.Error, match=r"1000 Hz with lost samples.*rounded, 900 Hz"):
        read(path)
    with pytest.raises(cfdiag.Error, match="give one of those"):
        read(path, rate=2000)
    assert (read(path, rate=1000).gaps, read(path, rate=900).gaps) == (gaps_of(TENTH), ())
    assert read(log("Sample rate: 1 kHz", time_ms=TENTH)).gaps == gaps_of(TENTH)


def test_unused_digits_show_that_writing_did_not_round_the_times(log):
    assert read(log(time=np.char.mod("%.4f", ALL / 8000))).rate == 8000
    with pytest.raises(cfdiag.Error, match="10000 Hz with lost samples"):
        read(log(time=np.char.mod("%.6f", ALL[ALL % 5 != 4] / 10000)))


@pytest.mark.parametrize("kept", KEPT.values(), ids=KEPT)
@pytest.mark.parametrize("wrap", [256, 2**32])
def test_a_counter_shows_the_losses(log, kept, wrap):
    path = log("Sample rate: 8000 Hz", index=range(len(kept)), sample=(kept + 21) % wrap)
    assert (read(path).rate, read(path).gaps) == (8000, gaps_of(kept))


def test_a_counter_that_wraps_and_skips_nothing_has_no_gaps(log):
    assert read(log(counter=ALL % 256), rate=8000).gaps == ()


def test_a_counter_shows_what_coarse_times_hide(log):
    path = log(time_ms=TENTH // 8, counter=TENTH)
    with pytest.raises(cfdiag.Error, match="counter shows lost samples"):
        read(path)
    assert read(path, rate=8000).gaps == gaps_of(TENTH)
    assert read(log(time_ms=TENTH, counter=TENTH)).rate == 1000


def test_a_halved_rate_is_not_taken_for_losses():
    assert clock_of("time", np.repeat([1 / 8000, 1 / 4000], 500).cumsum(), "s").rate is None
