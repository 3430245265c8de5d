from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import cfdiag
from cfdiag import Recording
from cfdiag.recording import LazyRecordings

SIGNAL = np.arange(6.0)


@pytest.mark.parametrize(
    "given", [SIGNAL, SIGNAL[:, None], list(range(6)), pd.Series(SIGNAL), pd.DataFrame(SIGNAL)]
)
def test_a_signal_is_kept_as_columns(given):
    recording = Recording(given, 3)
    assert_array_equal(recording.signal, SIGNAL[:, None])
    assert recording.duration == 2
    assert repr(recording) == "Recording(6 samples × 1 at 3 Hz)"


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32])
def test_integers_become_floats_with_every_digit(dtype):
    counts = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    signal = Recording(counts, 1).signal
    assert signal.dtype.kind == "f" and signal[:, 0].tolist() == counts.tolist()


def test_floats_are_not_copied():
    assert np.shares_memory(Recording(SIGNAL, 1).signal, SIGNAL)


def test_masked_samples_are_missing():
    signal = Recording(np.ma.masked_equal([1, -999, 3], -999), 1).signal
    assert_array_equal(signal[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize("blank", [None, np.nan, "", " ", pd.NA, pd.NaT])
def test_blank_cells_are_not_known(blank):
    one = Recording(SIGNAL, 1, rpm=blank, machine=blank, name=blank, time=blank)
    assert one.rpm is one.machine is one.name is one.time is None


def test_what_is_known_is_tidied():
    one = Recording(
        SIGNAL,
        "100",
        machine=" fan ",
        teeth=23.0,
        channels="x",
        time="2024-03-01",
        gaps=[4, 0, 2, 4, 9],
    )
    assert (one.rate, one.machine, one.teeth, one.channels) == (100, "fan", (23,), ("x",))
    assert (one.time, one.gaps) == (datetime(2024, 3, 1), (2, 4))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rate": None}, "sampling rate is missing"),
        ({"rate": 0}, "rate is 0"),
        ({"rate": np.nan}, "rate is nan"),
        ({"rate": "fast"}, "'fast'"),
        ({"rpm": -1}, "rpm is -1"),
        ({"bearing": "6205"}, "cfdiag.Bearing"),
        ({"teeth": 20.5}, "whole numbers"),
        ({"teeth": "23"}, "whole numbers"),
        ({"channels": ["x", "y"]}, "2 channel names for 1"),
        ({"time": "last week"}, "'last week'"),
        ({"gaps": [1.5, "soon"]}, "gaps"),
        ({"signal": ["a", "b"]}, "real numbers"),
        ({"signal": [1j]}, "real numbers"),
        ({"signal": [[1, 2], [3]]}, "real numbers"),
        ({"signal": 1.0}, "shape"),
        ({"signal": np.ones((1, 12000))}, r"\(samples, channels\)"),
    ],
)
def test_a_value_that_cannot_be_used_is_named(fields, message):
    with pytest.raises(cfdiag.Error, match=message) as caught:
        Recording(**{"signal": SIGNAL, "rate": 1} | fields)
    assert isinstance(caught.value, ValueError)


def test_one_note_is_not_split_into_letters():
    assert Recording(SIGNAL, 1, notes="loose cable").notes == ("loose cable",)


def test_lazy_recordings_are_read_only_when_one_is_asked_for():
    reads = []

    class Source(str):
        def read(self):
            reads.append(self)
            return Recording(SIGNAL, 1, name=self)

    lazy = LazyRecordings(map(Source, "abcd"))
    chosen = lazy[1:], lazy[[3, 0]], lazy[np.array([True, False, True, False])]
    assert len(lazy) == 4 and not reads
    assert ["".join(one.name for one in some) for some in chosen] == ["bcd", "da", "ac"]
    assert lazy[-1].name == "d"


def test_a_misspelt_fact_is_refused():
    with pytest.raises(TypeError, match="'rmp'"):
        Recording(SIGNAL, 100, rmp=1500)
