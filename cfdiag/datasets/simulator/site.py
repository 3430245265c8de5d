"""Adds blade pass, drive switching and mains interference to a run, whatever the condition."""

import numpy as np

from cfdiag.datasets.simulator.run import ROUGHNESS, Run, impulses, sine


def add_site(run: Run) -> None:
    site = run.rig.site
    if site.ramp:
        run.force *= np.sqrt(run.swing)
    if site.blades:
        _blades(run, site.blades)
    if site.supply_hz:
        _drive(run)
    if site.hum:
        _hum(run)
    if site.spikes:
        _spikes(run)


def _blades(run: Run, count: int) -> None:
    """Each blade that passes the cutwater gives a pulse of pressure, and a puff of flow noise."""
    for harmonic, level in (1, 1.2), (2, 0.5), (3, 0.25):
        run.add_shaft_order(harmonic * count, level * run.speed**2, 0.5, run.site_rng.random())
    flow = run.site_rng.standard_normal(len(run.force), np.float32) * run.swing
    puffs = 1 + 0.8 * sine(count * run.turns)
    run.force += ROUGHNESS * np.sqrt(run.rig.rate * run.speed) * puffs * flow


def _drive(run: Run) -> None:
    """Pulse-width modulation whines at its carrier and twice that, with sidebands at 2 × feed."""
    for multiple in 1, 2:
        carrier, phase = multiple * run.machine.carrier_hz, run.site_rng.random()
        for side, share in (-2, 0.3), (-1, 0.7), (0, 1), (1, 0.7), (2, 0.3):
            offset, level = 2 * side * run.supply_hz, 0.8 * share / multiple
            wave = sine(carrier * run.rig.seconds + offset * run.supply_seconds + phase)
            run.add_tone(carrier + offset * run.swing, wave, (level, level, 0.5 * level))


def _hum(run: Run) -> None:
    """A ground loop puts the mains and its odd harmonics on every channel alike."""
    for harmonic, level in (1, 2.0), (3, 0.6), (5, 0.3):
        hz = harmonic * run.mains_hz
        run.add_tone(hz, sine(hz * run.rig.seconds + run.site_rng.random()), (level, level, level))


def _spikes(run: Run) -> None:
    """A rectifier fires each half cycle. Its spikes enter by the cable, so nothing rings."""
    spikes = run.rig.site.spikes
    cycles = (2 * run.mains_hz if spikes is True else spikes) * run.rig.seconds
    places = run.site_rng.random() + np.arange(np.ceil(cycles[-1]))
    run.tones += impulses(cycles, places, 10 * run.site_rng.lognormal(0, 0.05, len(places)))
