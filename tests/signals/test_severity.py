"""Zones on any machine, from a velocity and a displacement that nuisances do not move."""

from dataclasses import replace

import numpy as np
import pytest

from cfdiag import Recording
from cfdiag.signals import overall

G = 9806.65  # mm/s²
MEDIUM = {"kw": 55, "mounting": "rigid"}


def shaking(velocity, hz=24.7, *, seconds=4.0, rate=5120, hiss=1e-5, **facts):
    """An accelerometer's recording of one tone of this RMS velocity, and of `hiss` in g."""
    t = np.arange(round(seconds * rate)) / rate
    signal = np.sqrt(2) * np.sin(2 * np.pi * hz * t + 1) * velocity * 2 * np.pi * hz / G
    noise = np.diff(np.random.default_rng(0).standard_normal(len(t) + 1))
    return Recording(signal + hiss * noise, rate, **{"unit": "g", "rpm": 1480} | facts)


@pytest.mark.parametrize(
    ("facts", "bounds"),
    [
        ({"kw": 11, "mounting": "rigid"}, (0.71, 1.8, 4.5)),
        ({"kw": 11, "kind": "fan"}, (0.71, 1.8, 4.5)),
        (MEDIUM, (1.4, 2.8, 4.5)),
        (MEDIUM | {"rpm": 29_000}, (1.4, 2.8, 4.5)),
        (MEDIUM | {"rpm": None}, (1.4, 2.8, 4.5)),
        (MEDIUM | {"kind": "pump"}, (3.2, 5.1, 8.5)),
        ({"kw": 11, "kind": "pump"}, (3.2, 5.1, 8.5)),
        ({"kw": 250, "kind": "pump"}, (4.2, 6.1, 9.5)),
        ({"kind": "pump"}, (4.2, 6.1, 9.5)),
        ({"kw": 55, "kind": "fan"}, (2.3, 4.5, 7.1)),
        ({"kw": 55}, (3.2, 5.1, 8.5)),  # it may be a pump
        ({"mounting": "rigid"}, (4.2, 6.1, 9.5)),
        ({"mounting": "rigid", "kind": "motor"}, (2.3, 4.5, 7.1)),
        ({"rpm": None}, (3.5, 7.1, 11)),
    ],
    ids=str,
)
def test_the_limits_are_the_most_lenient_that_the_facts_allow(facts, bounds):
    found = [overall(shaking(bound * side, **facts)) for bound in bounds for side in (0.98, 1.02)]
    assert "".join(values.zone for values in found) == "ABBCCD"
    assert not any(values.remark for values in found)


@pytest.mark.parametrize(
    ("velocity", "facts", "zone"),
    [
        (23, {}, "D"),
        (25, {"kw": 11, "mounting": "rigid", "seconds": 1}, "D"),
        (25, MEDIUM | {"rate": 1600, "seconds": 1.28}, "D"),
        (4.8, MEDIUM | {"kind": "pump", "seconds": 1}, "B"),
    ],
)
def test_worked_examples(velocity, facts, zone):
    found = overall(shaking(velocity, **facts))
    assert (found.velocity, found.zone) == (pytest.approx(velocity, rel=0.02), zone)


def test_displacement_condemns_a_slow_shaft():
    found = overall(shaking(2.0, 3, rpm=180, **MEDIUM))
    assert (found.velocity, found.displacement) == pytest.approx((2.0, 106), rel=0.02)
    assert found.zone == "D" and "displacement of 10" in found.remark


def test_displacement_does_not_count_on_a_fast_shaft():
    found = overall(shaking(4.4, 10.5, rpm=630, kind="pump", **MEDIUM))
    assert found.displacement == pytest.approx(66.7, rel=0.02)
    assert (found.zone, found.remark) == ("B", None)


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"rate": 1600}, "10 to 624 Hz"),
        ({"seconds": 0.2}, "20 to 1,000 Hz"),
        ({"seconds": 1, "rpm": 300}, "4 to 1,000 Hz"),
        ({"rpm": 100}, "120 to 30,000 rpm"),
        ({"rpm": 40_000}, "120 to 30,000 rpm"),
    ],
)
def test_a_lower_bound_never_clears_a_machine(facts, cause):
    quiet, rough, severe = (
        overall(shaking(velocity, 80, **MEDIUM | facts)) for velocity in (2.5, 4, 9)
    )
    assert (quiet.zone, rough.zone, severe.zone) == (None, "C", "D")
    assert cause in quiet.remark and quiet.velocity == pytest.approx(2.5, rel=0.02)


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"kind": "reciprocating"}, "reciprocating"),
        ({"unit": None}, "no unit"),
        ({"unit": "V"}, "no unit"),
        ({"seconds": 0.05}, "too short"),
        ({"seconds": 0}, "too short"),
    ],
)
def test_the_remark_says_why_there_is_no_zone(facts, cause):
    found = overall(shaking(25, **MEDIUM | facts))
    assert found.zone is None and cause in found.remark


def assert_unmoved(clean, signal):
    before, after = overall(clean), overall(replace(clean, signal=signal))
    assert (after.velocity, after.displacement) == pytest.approx(
        (before.velocity, before.displacement), rel=0.05
    )
    assert after.zone == before.zone


SETTINGS = [(1480, 1), (1480, 3.2), (1480, 60), (180, 4), (180, 10)]


@pytest.mark.parametrize(("rpm", "seconds"), [*SETTINGS, (1480, 0.5), (180, 2)])
@pytest.mark.parametrize("time_constant", [0.1, 0.3, 2])
def test_a_settling_sensor_moves_nothing(rpm, seconds, time_constant):
    clean = shaking(2, rpm / 60, seconds=seconds, hiss=0.05, rpm=rpm, **MEDIUM)
    t = np.arange(len(clean.signal))[:, None] / clean.rate
    assert_unmoved(clean, clean.signal + 30 * clean.signal.std() * np.exp(-t / time_constant))


@pytest.mark.parametrize(("rpm", "seconds"), SETTINGS)
@pytest.mark.parametrize("place", [0, 0.1, 0.3, 0.4, 0.5, 0.9])
def test_one_bump_moves_nothing(rpm, seconds, place):
    clean = shaking(2, rpm / 60, seconds=seconds, hiss=0.05, rpm=rpm, **MEDIUM)
    signal, at = clean.signal.copy(), round(place * len(clean.signal))
    signal[at : at + 100, 0] += 30 * signal.std() * np.hanning(100)
    assert_unmoved(clean, signal)


@pytest.mark.parametrize("broken", [0, 1.5, np.nan, np.inf])
@pytest.mark.parametrize("start", [0, 10_000])
@pytest.mark.parametrize("unit", ["g", "mm/s"])
def test_a_broken_channel_spoils_no_other(broken, start, unit):
    clean = shaking(5, unit=unit, **MEDIUM)
    other = clean.signal / 2
    other[start:] = broken
    assert_unmoved(clean, np.hstack([other, clean.signal]))
    assert overall(replace(clean, signal=np.hstack([other, clean.signal]))).acceleration > 0


def test_no_segment_spans_a_gap():
    clean = shaking(3)
    signal = clean.signal + 5 * (np.arange(len(clean.signal)) >= 9000)[:, None]
    assert overall(replace(clean, signal=signal, gaps=[9000])).velocity == pytest.approx(3, 0.02)
