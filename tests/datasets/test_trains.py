import numpy as np
import pytest

from cfdiag import Error
from cfdiag.datasets import INTERFERENCE, TRAINS, simulate_train, train_faults
from cfdiag.machine import Machine
from tests.datasets.spectra import at_hz, envelope, line, simulate_one, spectrum

on_every_train = pytest.mark.parametrize("kind", TRAINS)


def visit(kind, faults=None, **options):
    recordings, _ = simulate_train(kind, faults=faults, **{"random_state": 0, **options})
    return {(rec.point, rec.direction): rec for rec in recordings}


def before_and_after(kind, point, fault, **options):
    return [visit(kind, faults, **options)[point, "H"] for faults in (None, {point: fault})]


def hz_of(rec):
    return np.fft.rfftfreq(len(rec.signal), 1 / rec.rate)


def peak_hz(rec, low, high):
    hz = hz_of(rec)
    return hz[np.argmax(spectrum(rec.signal[:, 0]) * ((low < hz) & (hz < high)))]


def shaft_hz(rec):
    """The true speed, from the third harmonic, which the spectrum resolves more finely."""
    return peak_hz(rec, 2.97 * rec.rpm / 60, 3.04 * rec.rpm / 60) / 3


def velocity(rec):
    """In mm/s RMS, from 10 to 1,000 Hz."""
    hz = hz_of(rec)
    band = (hz >= 10) & (hz <= 1000)
    heights = spectrum(rec.signal[:, 0])[band] * 9807 / (2 * np.pi * hz[band])
    return np.sqrt(2 * np.sum(heights**2) / 0.375)  # the Hann window's mean square


def rise(pair, hz, within=0.6):
    healthy, faulty = (at_hz(rec, hz, within=within)[0] for rec in pair)
    return 20 * np.log10(faulty / healthy)


def floor_rise(pair, low, high):
    band = (hz_of(pair[0]) > low) & (hz_of(pair[0]) < high)
    healthy, faulty = (np.median(spectrum(rec.signal[:, 0])[band]) for rec in pair)
    return 20 * np.log10(faulty / healthy)


@on_every_train
def test_a_healthy_visit_covers_each_point_and_direction_at_a_healthy_velocity(kind):
    for machine in "north", "south", "east":
        recordings = visit(kind, machine=machine, duration=1, time="2026-03-11")
        assert list(recordings) == [(point, way) for point in train_faults(kind) for way in "HVA"]
        assert 1 < max(map(velocity, recordings.values())) < 2.6
        facts = {(rec.machine, rec.kind, rec.unit, rec.time.day) for rec in recordings.values()}
        assert facts == {(machine, kind, "g", 11)}


@pytest.mark.parametrize(
    ("kind", "sources"),
    [
        ("pump", {"vanes", "outer"}),
        ("fan", {"vanes", "belt", "outer"}),
        ("gearbox", {"mesh", "outer"}),
        ("compressor", {"vanes"}),
    ],
)
def test_the_facts_of_one_recording_give_the_lines_of_the_whole_train(kind, sources):
    recordings = visit(kind, noise=0.02)
    motor = recordings["motor-DE", "H"]
    forcing = Machine.of(vars(motor)).forcing(60 * shaft_hz(motor))
    assert {tone.source for tone in forcing} & {"vanes", "belt", "mesh", "outer"} == sources
    for tone in forcing:
        if tone.source in ("shaft", "vanes", "belt", "mesh", "twice line"):
            within = 0.2 + 0.004 * tone.hz  # the belt creeps, and the speed is a measured one
            assert max(at_hz(rec, tone.hz, within=within)[1] for rec in recordings.values()) > 8


def test_a_train_follows_from_its_name_and_its_load_from_the_seed():
    def motor(**options):
        return visit("pump", **options)["motor-DE", "H"]

    visits = [motor(random_state=seed) for seed in range(4)]
    np.testing.assert_array_equal(visits[0].signal, motor().signal)
    assert len({(rec.rpm, rec.bearing) for rec in visits}) == 1
    assert motor(machine="another").bearing != visits[0].bearing
    speeds = [60 * shaft_hz(rec) for rec in visits]
    assert len(set(speeds)) > 1 and speeds == pytest.approx([visits[0].rpm] * 4, rel=0.01)


def test_a_fault_is_loudest_at_its_point_and_fades_along_the_train():
    faults = {"motor-NDE": "outer+imbalance"}
    recordings, labels = simulate_train("pump", faults=faults, random_state=0)
    assert labels == ["outer+imbalance"] * 3 + ["normal"] * 9
    along = recordings[::3]
    assert np.all(np.diff([velocity(rec) for rec in along]) < 0)
    combs = [line(rec, along[0].bearing.bpfo, envelope(rec), within=0.1) for rec in along]
    assert combs[0][0] > 4 * combs[1][0] and combs[1][1] > 10 > combs[3][1]


@pytest.mark.parametrize(("fault", "loudest"), [("misalignment", "A"), ("imbalance", "H")])
def test_the_direction_tells_misalignment_from_imbalance(fault, loudest):
    recordings = visit("pump", {"pump-DE": fault}, duration=1)
    assert max("HVA", key=lambda way: velocity(recordings["pump-DE", way])) == loudest


def test_each_point_has_its_own_severity():
    faults = {"motor-DE": "imbalance", "fan-NDE": "imbalance"}
    recordings = visit("fan", faults, severity={"motor-DE": 0.1, "fan-NDE": 2}, duration=1)
    assert velocity(recordings["fan-NDE", "H"]) > 3 * velocity(recordings["motor-DE", "H"])


def test_vane_pass_raises_its_tone_and_leaves_1x():
    pair = before_and_after("pump", "pump-NDE", "vane pass")
    turn = shaft_hz(pair[0])
    assert rise(pair, pair[0].vanes * turn) > 12 and abs(rise(pair, turn)) < 1


def test_a_worn_belt_shows_at_its_harmonics_on_both_shafts():
    healthy, worn = visit("fan"), visit("fan", {"fan-DE": "belt"})
    motor = healthy["motor-DE", "H"]
    for at in ("motor-DE", "H"), ("fan-DE", "H"):
        pair = healthy[at], worn[at]
        assert all(rise(pair, k * motor.belt * shaft_hz(motor)) > 6 for k in (1, 2, 4))


def test_cavitation_lifts_the_floor_from_lower_down_than_a_lack_of_grease():
    boiling, dry = (before_and_after("pump", "pump-NDE", f) for f in ("cavitation", "lubrication"))
    assert min(floor_rise(boiling, 2500, 5000), floor_rise(dry, 2500, 5000)) > 6
    assert floor_rise(boiling, 200, 500) > 10 > 2 > floor_rise(dry, 200, 500)
    orders = dry[1].bearing.orders[:2]
    assert all(line(dry[1], order, envelope(dry[1]))[1] < 5 for order in orders)


@pytest.mark.parametrize("fault", ["cavitation", "lubrication"])
def test_a_single_shaft_can_have_the_faults_that_need_no_further_part(fault):
    assert floor_rise([simulate_one("normal"), simulate_one(fault)], 2500, 5000) > 4


def test_oil_whirl_is_a_little_under_half_the_speed():
    healthy, whirling = before_and_after("compressor", "compressor-DE", "oil whirl")
    assert 0.41 < peak_hz(whirling, 5, 100) / shaft_hz(healthy) < 0.49
    assert velocity(whirling) > 3 * velocity(healthy)


def test_a_broken_bar_gives_sidebands_at_the_pole_pass_of_the_true_speed():
    pair = before_and_after("pump", "motor-DE", "rotor bar", duration=8)
    turn = shaft_hz(pair[0])
    pole_pass = 2 * pair[0].line_hz - pair[0].poles * turn
    sidebands = [k * turn + side * pole_pass for k in (1, 2, 3) for side in (-1, 1)]
    assert all(rise(pair, hz, within=0.2) > 20 for hz in sidebands)


@pytest.mark.parametrize("point", ["gearbox-input", "gearbox-middle", "gearbox-output"])
def test_a_damaged_gear_has_sidebands_at_the_speed_of_its_own_shaft(point):
    motor = visit("gearbox")["motor-DE", "H"]
    pair = before_and_after("gearbox", point, "gear")
    turn = shaft_hz(motor) * pair[0].rpm / motor.rpm
    mesh = pair[0].teeth[-1] * turn
    assert all(rise(pair, mesh + k * turn) > 10 for k in (-3, 3))


@on_every_train
@pytest.mark.parametrize("options", [{"rate": 50}, {"duration": 0.001}, {"duration": 0.2}])
def test_every_fault_at_once_stays_finite(kind, options):
    faults = {point: "+".join(possible) for point, possible in train_faults(kind).items()}
    recordings = visit(kind, faults, interference=INTERFERENCE, **options)
    assert all(np.isfinite(rec.signal).all() for rec in recordings.values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "crane"}, "pump, fan"),
        ({"machine": " "}, "machine"),
        ({"faults": "outer"}, "their points"),
        ({"faults": {"fan-DE": "outer"}}, "no point 'fan-DE'.*pump-DE"),
        ({"faults": {"motor-DE": "cavitation"}}, "motor-DE cannot have 'cavitation'"),
        ({"kind": "compressor", "faults": {"motor-DE": "outer"}}, "oil whirl"),
        ({"severity": -1}, "severity is -1"),
        ({"severity": {"pump": 1}}, "no point 'pump'"),
        ({"duration": 1e9}, "in parts"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(Error, match=cause):
        simulate_train(**options)
