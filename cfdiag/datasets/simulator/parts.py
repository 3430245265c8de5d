"""Adds the vibration of each healthy part of a machine to a run."""

import numpy as np

from cfdiag.datasets.simulator.run import ROUGHNESS, Run, sine


def rolling_bearing(run: Run, share: float = 1) -> None:
    roughness = share * ROUGHNESS * np.sqrt(run.rig.rate * run.speed) * run.load
    run.force += roughness * run.rng.standard_normal(len(run.force), np.float32)


def sleeve_bearing(run: Run) -> None:
    """A journal rides on oil, so it makes far less noise than balls do."""
    rolling_bearing(run, share=0.25)


def shaft(run: Run) -> None:
    for index, level in enumerate(run.machine.shaft_levels * run.speed**2):
        run.add_shaft_order(index + 1, level, axial=0.3, phase=0)


def gear(run: Run) -> None:
    runout = 1 + 0.05 * sine(run.turns)
    run.add_mesh(lambda cycles: runout * sine(cycles))


def stator(run: Run) -> None:
    """The field pulls on the stator at twice the line frequency."""
    pull = sine(2 * run.supply_hz * run.supply_seconds + run.rng.random())
    run.add_tone(2 * run.supply_hz, pull, (0.1, 0.1, 0.03))


def rotor_bars(run: Run) -> None:
    """The bars pass the stator's slots with a whine that swells at twice the line frequency."""
    envelope = run.load * (1 + 0.4 * sine(2 * run.supply_hz * run.supply_seconds))
    run.add_modulated_order(run.machine.rotor_bars, envelope, (0.2, 0.2, 0.06))


def impeller(run: Run) -> None:
    """The vanes give tones, and the flow gives noise that swells as each one passes."""
    vanes = run.machine.vanes
    for harmonic, share in (1, 0.12), (2, 0.06):
        run.add_shaft_order(harmonic * vanes, share * vanes * run.load, axial=0.5, phase=0)
    run.tones += 0.25 * run.load * (1 + 0.3 * sine(vanes * run.turns)) * run.noise(100, 1500)


def belt(run: Run) -> None:
    """Even a good belt has a joint."""
    for harmonic in 1, 2:
        order = harmonic * run.belt_order
        run.add_shaft_order(order, 0.06 * order * run.load, axial=0.2, phase=0)
