import subprocess
import sys

import numpy as np
import pytest

from cfdiag import Error
from cfdiag.datasets import CONDITIONS, INTERFERENCE, simulate
from cfdiag.datasets.simulator.machine import Machine
from tests.datasets.spectra import (
    at_hz,
    band_levels,
    envelope,
    envelope_line,
    line,
    on_every_machine,
    simulate_one,
)


def defect_orders(rec):
    return {"inner": rec.bearing.bpfi, "outer": rec.bearing.bpfo, "ball": 2 * rec.bearing.bsf}


def test_the_default_set_is_complete():
    recordings, labels = simulate(random_state=0)
    assert labels == [label for _ in range(3) for label in CONDITIONS for _ in range(4)]
    assert len({rec.name for rec in recordings}) == len(recordings)
    assert len({(rec.machine, rec.bearing, rec.teeth) for rec in recordings}) == 3
    for rec in recordings:
        assert rec.signal.shape == (12000, 1) and np.isfinite(rec.signal).all()
        assert rec.rpm > 0 and "simulated" in rec.name


def test_simulating_needs_no_slow_import():
    program = (
        "import sys, cfdiag; cfdiag.datasets.simulate(machines=1);"
        "sys.exit(bool({'numba', 'scipy', 'pandas', 'pooch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@on_every_machine
@pytest.mark.parametrize("fault", ["inner", "outer", "ball"])
def test_a_bearing_fault_shows_in_the_envelope_at_its_order(fault, machine):
    rec = simulate_one(fault, machine)
    order = defect_orders(rec)[fault]
    assert envelope_line(rec, order) > 10
    assert envelope_line(simulate_one("normal", machine), order) < 5


@on_every_machine
def test_the_load_zone_modulates_defects_that_move_through_it(machine):
    def sideband(fault, spacing):
        rec = simulate_one(fault, machine)
        order, values = defect_orders(rec)[fault], envelope(rec)
        return line(rec, order + spacing, values)[0] / line(rec, order, values)[0]

    assert sideband("inner", 1) > 0.3
    assert sideband("ball", simulate_one("ball", machine).bearing.ftf) > 0.3
    assert sideband("outer", 1) < 0.15


def test_slip_smears_the_high_harmonics():
    rec = simulate_one("outer", duration=8)
    first, tenth = (line(rec, k * rec.bearing.bpfo, envelope(rec), 0.06 * k)[1] for k in (1, 10))
    assert tenth < first / 3


@on_every_machine
def test_a_damaged_tooth_puts_sidebands_around_the_mesh(machine):
    healthy, damaged = simulate_one("normal", machine), simulate_one("gear", machine)
    (mesh,) = healthy.teeth
    assert line(healthy, mesh)[1] > 20
    before, after = (
        sum(line(rec, mesh + k)[0] for k in (-2, -1, 1, 2)) for rec in (healthy, damaged)
    )
    assert after > 4 * before


@on_every_machine
def test_imbalance_raises_1x_and_misalignment_2x(machine):
    healthy, heavy, bent = (
        simulate_one(c, machine) for c in ("normal", "imbalance", "misalignment")
    )
    assert line(heavy, 1)[0] > 4 * line(healthy, 1)[0]
    assert line(heavy, 2)[0] < 1.5 * line(healthy, 2)[0]
    assert line(bent, 2)[0] > 1.3 * line(bent, 1)[0]


def test_imbalance_is_radial_and_grows_with_the_square_of_the_speed():
    slow, fast = (simulate_one("imbalance", rpm=rpm, channels=3) for rpm in (1200, 2400))
    assert line(fast, 1)[0] / line(slow, 1)[0] == pytest.approx(4, rel=0.05)
    assert fast.channels == ("horizontal", "vertical", "axial")
    assert line(fast, 1, fast.signal[:, 2])[0] < 0.3 * line(fast, 1, fast.signal[:, 1])[0]


def test_a_compound_shows_both_faults():
    rec = simulate_one("Outer + imbalance")
    assert envelope_line(rec, rec.bearing.bpfo) > 10
    assert line(rec, 1)[0] > 4 * line(simulate_one("normal"), 1)[0]


@pytest.mark.parametrize("fault", [*CONDITIONS[1:], "looseness", "electrical", "cage"])
def test_vibration_grows_with_severity_from_that_of_a_healthy_machine(fault):
    recordings, _ = simulate(conditions=fault, machines=1, severity=[0, 1, 2, 4], random_state=0)
    levels = [rec.signal.std() for rec in recordings]
    assert levels == sorted(levels)
    assert levels[0] == pytest.approx(simulate_one("normal", "machine-1").signal.std(), rel=0.3)


def test_noise_is_in_units_of_the_healthy_level():
    clean, noisy = (simulate_one("normal", noise=noise).signal for noise in (0, 2))
    assert (noisy - clean).std() / clean.std() == pytest.approx(2, rel=0.4)


@on_every_machine
def test_looseness_gives_a_run_of_harmonics_and_half_orders(machine):
    healthy, loose = simulate_one("normal", machine), simulate_one("looseness", machine)
    assert all(line(loose, k)[0] > 4 * line(healthy, k)[0] for k in (0.5, 1.5, 7, 8, 9, 10))


@on_every_machine
def test_a_cage_fault_gives_impacts_at_the_cage_order(machine):
    rec = simulate_one("cage", machine, duration=4)
    values = envelope(rec)
    assert line(rec, rec.bearing.ftf, values)[1] > 10


def test_an_electrical_fault_pulls_and_buzzes_at_twice_the_line_frequency():
    healthy, faulty = (
        simulate_one(c, "pump-7", hum=50, duration=8) for c in ("normal", "electrical")
    )
    pull = at_hz(faulty, 100)[0]
    assert pull > 5 * at_hz(healthy, 100)[0]
    assert all(0.15 < at_hz(faulty, hz, within=1)[0] / pull < 0.3 for hz in (98, 102))
    assert at_hz(faulty, 100, envelope(faulty))[1] > 20


def test_a_ramp_swings_the_speed_about_its_mean_and_the_tacho_follows():
    rec = simulate_one("imbalance", rpm=1500, ramp=0.15, tacho=True, duration=4)
    edges = np.flatnonzero((rec.tacho[1:] > 2.5) & (rec.tacho[:-1] <= 2.5))
    assert len(edges) == pytest.approx(100, abs=1)
    assert np.abs(rec.rate / np.diff(edges) / 25 - 1).max() == pytest.approx(0.15, abs=0.02)
    samples = np.arange(edges[0], edges[-1])
    turns = np.interp(samples, edges, np.arange(len(edges)))
    tracked = abs(np.mean(rec.signal[samples, 0] * np.exp(2j * np.pi * turns)))
    steady = simulate_one("imbalance", rpm=1500, duration=4)
    assert tracked == pytest.approx(2 * line(steady, 1)[0], rel=0.1)
    assert line(rec, 1, within=0.2)[0] < 0.7 * line(steady, 1)[0]


@pytest.mark.parametrize("hz", [50, 60])
def test_hum_is_alike_on_all_channels(hz):
    rec = simulate_one("normal", hum=hz, channels=3, rpm=1300)
    heights = [at_hz(rec, hz, channel) for channel in rec.signal.T]
    assert heights[0][1] > 100 and heights[2][0] == pytest.approx(heights[0][0], rel=0.02)


def test_spikes_come_at_twice_the_mains_frequency():
    spiky, clean = (simulate_one("normal", hum=60, spikes=spikes) for spikes in (True, False))
    assert at_hz(spiky, 120, envelope(spiky))[1] > 10 > at_hz(clean, 120, envelope(clean))[1]


def test_blades_give_tones_and_modulate_the_noise():
    rec = simulate_one("normal", blades=7)
    assert min(line(rec, 7)[1], line(rec, 14)[1], envelope_line(rec, 7)) > 10


def test_a_drive_puts_sidebands_at_twice_its_feed_around_a_carrier():
    rec = simulate_one("normal", drive=37)
    carrier = Machine.named("fan").carrier_hz
    assert rec.line_hz == 37 and all(at_hz(rec, carrier + hz)[1] > 10 for hz in (-74, 0, 74))


@pytest.mark.parametrize("fault", ["inner", "outer", "ball"])
def test_impacts_stand_out_on_a_slow_shaft(fault):
    rec = simulate_one(fault, rpm=30, duration=40)
    assert np.abs(rec.signal).max() > 12 * rec.signal.std()
    assert line(rec, defect_orders(rec)[fault], envelope(rec) ** 2)[1] > 5


def test_a_machine_follows_from_its_name_alone():
    first, again, other = (
        simulate_one("outer"),
        simulate_one("outer", random_state=1),
        simulate_one("outer", "pump-7"),
    )
    np.testing.assert_array_equal(first.signal, simulate_one("outer").signal)
    assert abs(np.corrcoef(first.signal.T, again.signal.T)[0, 1]) < 0.5
    assert first.bearing == again.bearing != other.bearing
    near, far = (np.std(band_levels(first) - band_levels(rec)) for rec in (again, other))
    assert far > 2 * near


def test_the_sampling_rate_does_not_change_the_machine():
    slow, fast = (simulate_one("outer", rate=rate, noise=0) for rate in (12000, 48000))
    assert np.abs(band_levels(slow) - band_levels(fast)).max() < 0.2


@pytest.mark.parametrize(
    "options", [{"rate": 50}, {"duration": 0.001}, {"rpm": 1}, {"rpm": 90000}, {"channels": 5}]
)
def test_extreme_settings_stay_finite(options):
    options = {"machines": 1, "per_condition": 1, "random_state": 0, **options}
    site = {"ramp": 0.9, "tacho": True, "hum": 50, "spikes": True, "blades": 7, "drive": True}
    recordings = simulate(**options)[0] + simulate(**options, interference=INTERFERENCE)[0]
    recordings += simulate(conditions="looseness+electrical+cage", **options, **site)[0]
    assert all(np.isfinite(rec.signal).all() and rec.signal.std() > 0 for rec in recordings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"conditions": ["rust"]}, "inner, outer"),
        ({"conditions": ["normal+inner"]}, "cannot be simulated"),
        ({"conditions": []}, "conditions"),
        ({"machines": 0}, "machines"),
        ({"machines": [" "]}, "machines"),
        ({"per_condition": 1.5}, "per_condition"),
        ({"channels": 65}, "channels"),
        ({"rate": 0}, "rate"),
        ({"duration": 1e-9}, "duration"),
        ({"duration": 1e9}, "in parts"),
        ({"severity": [1, 2]}, "84"),
        ({"severity": -1}, "severity is -1"),
        ({"noise": np.nan}, "noise"),
        ({"rpm": 0}, "rpm"),
        ({"ramp": 1}, "ramp is 1"),
        ({"hum": 55}, "50 or 60"),
        ({"blades": 2.5}, "blades"),
        ({"drive": -1}, "drive"),
        ({"spikes": -72}, "spikes is -72"),
        ({"interference": ["bump", "rain"]}, "'rain'; give any of comb"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(Error, match=cause):
        simulate(**options)
