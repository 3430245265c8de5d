"""Adds each fault's vibration to a run, as textbooks describe it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cfdiag.datasets.simulator.run import ROUGHNESS, Run, sine

_LOAD_ZONE = 0.6  # This is Stribeck's ε, where 0.5 loads half of the ring.


class _Orders(NamedTuple):
    bpfo: float
    bpfi: float
    bsf: float
    ftf: float


def _load_zone(turns: np.ndarray) -> np.ndarray:
    """Return Stribeck's load, plus a little preload, at these angles from the load's line."""
    squeeze = 1 - (1 - np.cos(2 * np.pi * turns)) / (2 * _LOAD_ZONE)
    return 0.15 + 0.85 * np.maximum(squeeze, 0) ** 1.5


def _running_orders(run: Run) -> _Orders:
    """Apply the cage's slip to the orders: a slow cage raises BPFI and lowers the rest."""
    bearing, cage = run.machine.bearing, 1 + run.slip
    bpfo, bpfi, bsf, ftf = np.array([bearing.bpfo, bearing.bpfi, bearing.bsf, bearing.ftf])
    return _Orders(bpfo * cage, bpfi - bpfo * run.slip, bsf * cage, ftf * cage)


def _inner(run: Run, severity: float) -> None:
    """The defect turns with the shaft, in and out of the load zone: sidebands at 1x."""
    turns = run.impact_angles(_running_orders(run).bpfi)
    run.add_impacts(turns, 1.3 * severity * _load_zone(turns))


def _outer(run: Run, severity: float) -> None:
    """The defect stands still in the load zone, so every ball strikes it alike."""
    run.add_impacts(run.impact_angles(_running_orders(run).bpfo), severity)


def _ball(run: Run, severity: float) -> None:
    """The defect meets each race once a spin, and the cage carries it through the load zone."""
    orders = _running_orders(run)
    turns = run.impact_angles(2 * orders.bsf)
    race = np.resize([1, 0.7], len(turns))  # The inner race is further from the sensor.
    load = _load_zone(orders.ftf * turns + run.rng.random())
    run.add_impacts(turns, 1.2 * severity * race * load)


def _gear(run: Run, severity: float) -> None:
    """A damaged tooth gives an impact once a turn, and meshes harder and late: sidebands at 1x."""
    tooth = run.rng.random()
    from_tooth = (run.turns - tooth + 0.5) % 1 - 0.5
    dent = severity * np.exp(-0.5 * (from_tooth * run.machine.teeth / 1.5) ** 2)
    delay = 0.1 * np.tanh(dent)
    run.add_mesh(lambda cycles: (1 + 3 * dent) * sine(cycles - delay) - sine(cycles))
    run.add_impacts(tooth + np.arange(np.ceil(run.turns[-1])), 0.8 * severity)


def _imbalance(run: Run, severity: float) -> None:
    """Imbalance is a radial force at 1x, which grows with the square of the speed."""
    run.add_shaft_order(1, 2.5 * severity * run.speed**2, axial=0.1, phase=0)


def _misalignment(run: Run, severity: float) -> None:
    """The coupling bends twice a turn: 2x above all, and strongest along the shaft."""
    for order, level in (1, 0.4), (2, 1.8), (3, 0.6), (4, 0.3):
        strength = level * severity * run.load * run.speed
        run.add_shaft_order(order, strength, axial=1.4, phase=run.rng.uniform(-0.1, 0.1))


def _cage(run: Run, severity: float) -> None:
    """A cracked cage gives one impact in each turn of the cage."""
    run.add_impacts(run.impact_angles(_running_orders(run).ftf), 2.5 * severity)


def _looseness(run: Run, severity: float) -> None:
    """A loose part clips the shaft's motion, which gives harmonics, half orders and impacts."""
    for order in np.arange(1, 21) / 2:
        share = 0.4 if order % 1 else 1
        level = share * run.rng.uniform(0.7, 1.3) * severity * run.speed / max(order, 1) ** 0.5
        run.add_shaft_order(order, level, axial=0.2, phase=run.rng.random())
    turns = run.rng.random() + np.arange(np.ceil(run.turns[-1]))
    run.add_impacts(turns, 0.7 * severity * (run.rng.random(len(turns)) < 0.7))


def _electrical(run: Run, severity: float) -> None:
    """An uneven air gap pulls at twice the line frequency, and beats as the poles slip past."""
    cycles = 2 * run.supply_hz * run.supply_seconds + run.rng.random()
    # Pole pass is twice the line's Hz times the slip.
    slip = run.motor_slip or run.rng.uniform(0.012, 0.025) * run.load
    level = 2 * severity * run.load
    pull = (1 + 0.5 * sine(slip * cycles + run.rng.random())) * sine(cycles)
    run.add_tone(2 * run.supply_hz, pull, (level, 0.8 * level, 0.2 * level))
    buzz = run.rng.standard_normal(len(run.force), np.float32) * (1 + sine(cycles)) ** 2
    run.force += 0.5 * ROUGHNESS * np.sqrt(run.rig.rate) * severity * buzz


def _lubrication(run: Run, severity: float) -> None:
    """Through a thin film the surfaces touch: a hiss, and small impacts at no fixed rate."""
    run.force += 13 * severity * run.load * np.sqrt(run.speed) * run.noise(2500, 12000)
    count = run.rng.poisson(400 * run.rig.seconds[-1])
    touches = run.rng.uniform(run.turns[0], run.turns[-1], count)
    run.add_impacts(touches, 0.1 * severity * run.rng.standard_normal(count))


def _cavitation(run: Run, severity: float) -> None:
    """Clouds of bubbles collapse in gusts, which lifts the floor from a few hundred Hz up."""
    gusts = severity * run.load * np.exp(0.4 * run.noise(2, 25))
    gusts *= 1 + 0.2 * sine(run.machine.vanes * run.turns)
    run.force += 5 * gusts * run.noise(500, 8000)
    run.tones += 2 * gusts * run.noise(250, 2000)


def _vane_pass(run: Run, severity: float) -> None:
    """An uneven gap to the casing raises the vane-pass tone, with sidebands at 1x."""
    envelope = severity * run.load * (1 + 0.3 * sine(run.turns + run.rng.random()))
    for harmonic, share in (1, 1), (2, 0.6), (3, 0.3):
        level = share * run.machine.vanes
        run.add_modulated_order(
            harmonic * run.machine.vanes, envelope, (level, 0.8 * level, level / 2)
        )


def _belt(run: Run, severity: float) -> None:
    """A worn belt tugs along its span as it meets each pulley, so twice its rate is strongest."""
    envelope = severity * run.load * (1 + 0.3 * run.noise(0.2, 1))
    for harmonic, share in (1, 0.6), (2, 1.1), (3, 0.6), (4, 0.4):
        order = harmonic * run.belt_order
        level = share * order
        run.add_modulated_order(order, envelope, (level, 0.5 * level, 0.2 * level))


def _oil_whirl(run: Run, severity: float) -> None:
    """The oil wedge drives the journal round its clearance at a little under half its speed."""
    order = run.rng.uniform(0.42, 0.48)
    envelope = severity * (1 + 0.25 * run.noise(0.2, 1))
    run.add_modulated_order(order, envelope, (0.7, 0.6, 0.07))
    run.add_modulated_order(2 * order, envelope, (0.15, 0.12, 0.02))


def _rotor_bar(run: Run, severity: float) -> None:
    """A broken bar weakens the pull as each pole slips past it.

    That puts pole-pass sidebands around the shaft's harmonics, and raises the rotor-bar tone with
    its sidebands at twice the line frequency.
    """
    line_cycles = 2 * run.supply_hz * run.supply_seconds
    pole_pass = run.motor_slip * line_cycles + run.rng.random()
    level = severity * run.load
    envelope = level * (0.5 + sine(pole_pass) + 0.4 * sine(2 * pole_pass))
    for order, share in (1, 0.7), (2, 0.6), (3, 0.5), (4, 0.35):
        run.add_modulated_order(order, envelope, (share, 0.8 * share, 0.2 * share))
    run.add_modulated_order(run.machine.rotor_bars, level * (1 + sine(line_cycles)), (1, 1, 0.3))


FAULTS: dict[str, Callable[[Run, float], None]] = {
    "inner": _inner,
    "outer": _outer,
    "ball": _ball,
    "gear": _gear,
    "imbalance": _imbalance,
    "misalignment": _misalignment,
    "looseness": _looseness,
    "electrical": _electrical,
    "cage": _cage,
    "lubrication": _lubrication,
    "cavitation": _cavitation,
}
# These need the speed of a field, or a part, that only a train has.
TRAIN_FAULTS = FAULTS | {
    "vane pass": _vane_pass,
    "belt": _belt,
    "oil whirl": _oil_whirl,
    "rotor bar": _rotor_bar,
}
