"""Units, overall values and zones."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cfdiag
from cfdiag import Recording

RATE, G = 5120, 9806.65  # mm/s²
UNITS = {  # derivatives of velocity, and millimetres in one
    "g": (1, G),
    "m/s²": (1, 1000),
    "m/s^2": (1, 1000),
    "mm/s": (0, 1),
    "in/s": (0, 25.4),
    "ips": (0, 25.4),
    "µm": (-1, 1e-3),
    "micron": (-1, 1e-3),
    "mil": (-1, 0.0254),
}


def tone(hz, velocity=3.0, unit="mm/s", *, seconds=4, rate=RATE, **facts):
    """A recording whose velocity has this RMS in mm/s. Its hiss keeps it from looking frozen."""
    derivatives, size = UNITS[unit]
    wave = np.sqrt(2) * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate + 1)
    wave += 1e-5 * np.random.default_rng(0).standard_normal(len(wave))
    signal = wave * velocity * (2 * np.pi * hz) ** derivatives / size
    return Recording(signal, rate, **{"unit": unit, "rpm": 1480} | facts)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("seconds", [1, 4.3])
def test_velocity_is_that_of_the_closed_form(diagnose, unit, seconds):
    tones = [tone(hz, 3, unit, seconds=seconds) for hz in (10, 11.3, 24.7, 161.1, 703.3, 999.7)]
    assert_allclose(diagnose(tones)["velocity"], 3, rtol=0.02)


@pytest.mark.parametrize("unit", ["g", "mm/s", "µm"])
def test_under_600_rpm_the_band_starts_at_2_hz(diagnose, unit):
    tones = [tone(hz, 3, unit, seconds=10) for hz in (2, 2.7, 6.1)]
    assert_allclose(diagnose(tones[0], rpm=120)["velocity"], 3, rtol=0.02)
    assert_allclose(diagnose(tones[1:], rpm=590)["velocity"], 3, rtol=0.02)
    assert diagnose(tones, rpm=610)["velocity"].max() < 0.1


def test_a_tachometer_sets_the_band_as_an_rpm_does(diagnose):
    recording = tone(5.03, seconds=10)
    [velocity] = diagnose(recording, rpm=None, tacho=recording.signal[:, 0] > 0)["velocity"]
    assert velocity == pytest.approx(3, rel=0.02)


def test_what_lies_above_the_band_and_an_offset_count_for_nothing(diagnose):
    inside, above = tone(80.3, 3, "g"), tone(1503.1, 3, "g")
    [velocity] = diagnose(inside, signal=inside.signal + above.signal + 1)["velocity"]
    assert velocity == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize(
    ("unit", "gives", "sensitivity", "scale"),
    [
        ("g", "V", "100 mV/g", 0.1),
        ("g", "mV", "100 mV/g", 100),
        ("g", "counts", "3277 counts/g", 3277),
        ("mm/s", "V", "4 mV/(mm/s)", 0.004),
        ("mil", "V", "200 mV/mil", 0.2),
    ],
)
def test_a_sensitivity_turns_a_sensors_output_into_vibration(
    diagnose, unit, gives, sensitivity, scale
):
    tones = [tone(hz, 3, unit) for hz in (10.1, 161.1, 999.7)]
    outputs = [replace(recording, signal=scale * recording.signal) for recording in tones]
    assert_allclose(
        diagnose(outputs, unit=gives, sensitivity=sensitivity)["velocity"], 3, rtol=0.02
    )


@pytest.mark.parametrize("unit", ["g", "m/s²", "in/s", "µm"])
def test_acceleration_peak_and_crest(diagnose, unit):
    [row] = diagnose(tone(80.3, 3, unit)).itertuples()
    rms = 3 * 2 * np.pi * 80.3 / G
    assert_allclose([row.acceleration, row.peak, row.crest], [rms, rms * 2**0.5, 2**0.5], rtol=0.02)


def test_the_worst_channel_counts(diagnose):
    quiet, loud = tone(80.3, 1), tone(33.1, 5)
    [velocity] = diagnose(quiet, signal=np.hstack([quiet.signal, loud.signal]))["velocity"]
    assert velocity == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize("unit", [None, "V", "Pa"])
def test_a_unit_is_never_guessed(diagnose, unit):
    table = diagnose(tone(80.3), unit=unit, kw=55, mounting="rigid")
    assert table[["velocity", "zone", "acceleration", "peak"]].isna().all(axis=None)
    assert table["crest"][0] == pytest.approx(2**0.5, rel=0.02)
    assert not unit or f"{unit} is not a unit of vibration" in table["note"][0]


@pytest.mark.parametrize(
    ("kw", "mounting", "limits"),
    [
        (15, "rigid", (1.4, 2.8, 4.5)),
        (300, "rigid", (1.4, 2.8, 4.5)),
        (55, "flexible", (2.3, 4.5, 7.1)),
        (301, "rigid", (2.3, 4.5, 7.1)),
        (1000, "flexible", (3.5, 7.1, 11)),
    ],
)
def test_zones_and_their_priorities(diagnose, kw, mounting, limits):
    tones = [tone(80.3, limit * side) for limit in limits for side in (0.98, 1.02)]
    table = diagnose(tones, kw=kw, mounting=mounting)
    assert "".join(table["zone"]) == "ABBCCD"
    assert table["priority"].tolist() == ["ok", "ok", "ok", "plan", "plan", "act"]


def test_a_baseline_in_g_serves_other_units(record):
    baseline = record(*["normal"] * 8, machines=1)
    model = cfdiag.Diagnoser().fit(baseline, ["normal"] * 8)
    today = record("normal", "outer", machines=1, random_state=1)
    in_g = model.diagnose(today)
    assert in_g["verdict"].tolist() == ["normal", "fault"]
    for scale, facts in (
        (G / 1000, {"unit": "m/s²"}),
        (0.1, {"unit": "V", "sensitivity": "100 mV/g"}),
    ):
        table = model.diagnose(
            [replace(recording, signal=scale * recording.signal, **facts) for recording in today]
        )
        assert table["verdict"].equals(in_g["verdict"])
        assert_allclose(table[["rise", "velocity"]], in_g[["rise", "velocity"]], atol=0.05)
