"""One slip, in a label or in cfdiag itself, must not spoil a whole job."""

import warnings

import pytest

import cfdiag
from cfdiag.columns import cutting
from cfdiag.datasets import simulate
from cfdiag.errors import InputWarning


@pytest.fixture(scope="module")
def recordings():
    return simulate(conditions=["normal", "inner"], machines=1, per_condition=2, duration=1)[0]


def test_whatever_goes_wrong_with_one_recording_the_rest_are_diagnosed(recordings, monkeypatch):
    def cut(seconds, fewest_seconds, rate, samples, gaps, usual=cutting._cut):
        return (
            1 / 0
            if samples == len(odd.signal)
            else usual(seconds, fewest_seconds, rate, samples, gaps)
        )

    odd = cfdiag.Recording(recordings[0].signal[:-1], recordings[0].rate, name="odd")
    model = cfdiag.pretrained()
    expected = model.diagnose(recordings).condition.tolist()
    monkeypatch.setattr(cutting, "_cut", cut)
    monkeypatch.delenv("CFDIAG_TRACEBACK", raising=False)
    found = model.diagnose([odd, *recordings])
    assert found.verdict[0] == "bad data" and "ZeroDivisionError" in found.note[0]
    assert found.condition[1:].tolist() == expected


@pytest.mark.parametrize(
    ("label", "slip"),
    [("normal", "normal."), ("inner race", "inner race?"), ("bearing", "baering")],
)
def test_labels_that_differ_by_a_slip_get_a_warning(recordings, label, slip):
    with pytest.warns(InputWarning, match="taught as two conditions"):
        cfdiag.Diagnoser().fit(recordings, ["normal", "normal", label, slip])


@pytest.mark.parametrize("labels", [("inner", "outer"), ("ball 007", "ball 014")])
def test_labels_that_plainly_differ_get_none(recordings, labels):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cfdiag.Diagnoser().fit(recordings, ["normal", "normal", *labels])
    assert not [one for one in caught if "two conditions" in str(one.message)]
