"""Adds what real recordings hold besides the machine's condition. `simulate` lists the kinds.

Each function does nothing unless the site has its kind. What belongs to an installation, such as
a neighbour's speed, follows from the machine's name. The rest is drawn anew for each recording.
"""

from collections.abc import Mapping

import numpy as np

from cfdiag.datasets.simulator.machine import seed_of
from cfdiag.datasets.simulator.run import SLOW_RPM, Run, sine

INTERFERENCE = ("comb", "settling", "bump", "coarse", "remount", "modulation", "neighbour")
# These are standard deviations. The tilt is per decade.
_GAIN_DB, _TILT_DB, _LINE_DB = 1.0, 1.5, 1.5
_TILT_PIVOT_HZ = 1000
_MAINS_HARMONICS_HZ = np.array([50, 60, 100, 120, 150, 180])


def remount(run: Run) -> None:
    """Vary the gain and each line's level, because no mounting or load repeats exactly."""
    if not _has(run, "remount"):
        return
    rng, channels = run.interference_rng, len(run.rig.direction)
    gain, tilt = rng.normal(0, [[_GAIN_DB], [_TILT_DB]], (2, channels))
    lines = rng.normal(0, _LINE_DB, (256, channels))

    def slope(hz: np.ndarray | float) -> np.ndarray:
        decades = np.log10(np.maximum(hz, _TILT_PIVOT_HZ / 10) / _TILT_PIVOT_HZ)
        return gain + np.multiply.outer(decades, tilt)

    def line_gain(hz: float) -> np.ndarray:
        # The gain depends on the half order, so all sources of one line move together.
        return 10 ** ((slope(hz) + lines[round(2 * hz / run.shaft_hz) % len(lines)]) / 20)

    run.responses = run.responses * 10 ** (slope(run.rig.hz).T / 20)
    run.line_gain = line_gain


def modulate(run: Run, severities: Mapping[str, float]) -> None:
    """The rotor loads its bearing unevenly, so the rolling noise rises one to four times a turn.

    This gives a comb in the envelope spectrum at exact shaft harmonics, without any impact.
    """
    if not _has(run, "modulation"):
        return
    installation = _installation_rng(run, "modulation")
    rotor = severities.get("imbalance", 0) + severities.get("misalignment", 0)
    depth = installation.uniform(0.1, 0.3) + 0.5 * np.tanh(rotor)
    order = installation.choice([1, 2, 2, 3, 4, 4])
    envelope = sum(
        share * sine(harmonic * run.turns + installation.random())
        for harmonic, share in ((order, 1), (2 * order, 0.3), (1, 0.2))
    )
    run.force *= np.exp(depth * envelope)


def disturb(run: Run) -> None:
    """Add what reaches the sensor from outside the machine."""
    sources = {"comb": _comb, "neighbour": _neighbour, "bump": _bump, "settling": _settling}
    for kind, add in sources.items():
        if _has(run, kind):
            add(run)


def digitize(run: Run, signal: np.ndarray) -> np.ndarray:
    """Round to a converter's steps, of which a wide range leaves a quiet machine only a few."""
    if not _has(run, "coarse"):
        return signal
    step = _installation_rng(run, "coarse").uniform(0.4, 1.2) * min(60 * run.shaft_hz / SLOW_RPM, 1)
    return step * np.round(signal / step)


def _has(run: Run, kind: str) -> bool:
    return kind in run.rig.site.interference


def _installation_rng(run: Run, kind: str) -> np.random.Generator:
    return np.random.default_rng([seed_of(run.machine.train or run.machine.name), seed_of(kind)])


def _comb(run: Run) -> None:
    """Switching electronics give short bursts of noise, which hardly show in the waveform."""
    installation, rng = _installation_rng(run, "comb"), run.interference_rng
    hz = installation.uniform(40, 170)
    while np.abs(hz / _MAINS_HARMONICS_HZ - 1).min() < 0.04:
        hz = installation.uniform(40, 170)
    is_on = (hz * run.rig.seconds + rng.random()) % 1 < installation.uniform(0.05, 0.12)
    run.tones += (
        installation.uniform(0.7, 1.2) * is_on * rng.standard_normal(len(is_on), np.float32)
    )


def _neighbour(run: Run) -> None:
    """Another machine shakes the floor with its first harmonics and its blade pass."""
    installation, rng = _installation_rng(run, "neighbour"), run.interference_rng
    shaft_hz = installation.uniform(11, 60) * rng.uniform(0.997, 1.003)
    strength = installation.uniform(0.1, 0.3) * shaft_hz / 25 * rng.lognormal(0, 0.3)
    for order, share in (1, 1), (2, 0.7), (3, 0.3), (installation.integers(5, 13), 1.5):
        hz, level = order * shaft_hz, share * strength
        run.add_tone(hz, sine(hz * run.rig.seconds + rng.random()), (level, level, 0.5 * level))


def _bump(run: Run) -> None:
    """A bump rings the housing, and rocks the machine on its feet."""
    rng, rig = run.interference_rng, run.rig
    at = rig.kept.start + int(rng.uniform(0.1, 0.9) * rig.samples)
    strength = rng.uniform(1, 3)
    run.force[at] += 0.04 * strength * rig.rate
    since = np.maximum(rig.seconds - rig.seconds[at], 0)
    hz = rng.uniform(30, 90)
    run.add_tone(hz, 4 * strength * np.exp(-since / 0.02) * sine(hz * since), (1, 0.8, 0.5))


def _settling(run: Run) -> None:
    """The sensor's bias has not settled, which gives the spectrum a ski slope."""
    rng, rig = run.interference_rng, run.rig
    shape = len(rig.direction), 1
    offsets = rng.uniform(5, 40, shape) * rng.choice([-1, 1], shape)
    since = np.maximum(rig.seconds - rig.seconds[rig.kept.start], 0)
    run.tones += offsets * np.exp(-since / rng.uniform(0.05, 0.3))
