"""The vibration of a simulated machine, in units where a healthy one has an RMS near 1.

Impacts and surface roughness are forces, which reach a sensor through the housing's resonances.
Shaft and gear-mesh tones are added as they are. Nothing above the Nyquist limit is folded back.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cfdiag.datasets.simulator_machine import DIRECTIONS, Machine

_LEAD_IN_SECONDS = 0.05  # longer than any resonance rings, so the FFT's wrap-around is cut off
_SPEED_WANDER = 0.001
_SLIP = 0.003  # spread of the cage's mean speed from one recording to the next
_JITTER = 0.01  # spread of the time from one impact to the next
_LOAD_ZONE = 0.6  # Stribeck's ε: 0.5 loads half of the ring
_IMPACT = 8e-3  # area of one impact at severity 1 and 1,800 rpm
_ROUGHNESS = 0.02  # per √Hz
_SINC_REACH = 12


class Rig:
    """One machine with its sensors and sampling, ready for any number of runs."""

    def __init__(self, machine: Machine, rate: float, samples: int, channels: int) -> None:
        self.machine, self.rate, self.samples = machine, rate, samples
        needed = samples + int(_LEAD_IN_SECONDS * rate) + 2 * _SINC_REACH
        step = 1 << max(needed.bit_length() - 4, 0)  # a length with small factors, for the FFT
        self.seconds = np.arange(-(-needed // step) * step) / rate
        hz = np.fft.rfftfreq(len(self.seconds), 1 / rate)
        self.responses = np.array([machine.housing_response(hz, at) for at in range(channels)])
        self.direction = np.arange(channels) % len(DIRECTIONS)

    def record(
        self, faults: Iterable[str], severity: float, rpm: float, noise: float, seed: Any
    ) -> np.ndarray:
        """One run's signal, as (samples, channels)."""
        run = Run(self, rpm, np.random.default_rng(seed))
        _healthy(run)
        hiss = noise * run.rng.standard_normal((len(self.direction), self.samples), np.float32)
        for fault in faults:
            FAULTS[fault](run, severity)
        ringing = np.fft.irfft(np.fft.rfft(run.force) * self.responses, len(run.force))
        end = len(run.force) - _SINC_REACH
        signal = (ringing + run.tones)[:, end - self.samples : end] + hiss
        return (self.machine.gain * signal.T).astype(np.float32, order="C")


class Run:
    """The forces and tones of one recording, to which each source of vibration adds its own."""

    def __init__(self, rig: Rig, rpm: float, rng: np.random.Generator) -> None:
        self.rig, self.machine, self.rng = rig, rig.machine, rng
        self.shaft_hz = rpm / 60
        self.speed = rpm / self.machine.rpm
        self.load = rng.uniform(0.85, 1.15)
        self.slip = rng.normal(0, _SLIP)
        wander_hz = rng.uniform(0.3, 1)
        wander = _sine(wander_hz * rig.seconds + rng.random()) / (2 * np.pi * wander_hz)
        self.turns = rng.random() + self.shaft_hz * (rig.seconds + _SPEED_WANDER * wander)
        self.mesh_phases = rng.random(len(self.machine.mesh_levels))
        self.force = np.zeros(len(rig.seconds))
        self.tones = np.zeros((len(rig.direction), len(rig.seconds)), np.float32)

    def add_tone(self, hz: float, wave: np.ndarray, reach: tuple[float, float, float]) -> None:
        """Add a wave around `hz`, with its strength in each of the three directions."""
        if hz < 0.47 * self.rig.rate:
            self.tones += np.array(reach, np.float32)[self.rig.direction, None] * wave

    def add_shaft_order(self, order: int, level: float, axial: float, phase: float) -> None:
        """A force that turns with the shaft, so that the vertical lags the horizontal."""
        for lag, reach in (0, (level, 0, axial * level)), (0.25, (0, 0.7 * level, 0)):
            if np.take(reach, self.rig.direction).any():
                self.add_tone(order * self.shaft_hz, _sine(order * self.turns + phase - lag), reach)

    def add_mesh(self, shape: Callable[[np.ndarray], np.ndarray]) -> None:
        """Each gear-mesh harmonic, as `shape` makes it from the harmonic's cycles."""
        for index, level in enumerate(self.machine.mesh_levels * self.load * self.speed):
            order = (index + 1) * self.machine.teeth
            wave = shape(order * self.turns + self.mesh_phases[index])
            self.add_tone(order * self.shaft_hz, wave, (level, 0.8 * level, 0.5 * level))

    def strikes(self, order: float) -> np.ndarray:
        """The shaft's angle, in turns, at each impact of a defect that slips as it rolls."""
        count = int((self.turns[-1] - self.turns[0]) * order * 1.05) + 2
        gaps = self.rng.normal(1, _JITTER, count) / order
        return self.turns[0] - self.rng.random() / order + np.cumsum(gaps)

    def add_impacts(self, turns: np.ndarray, strengths: np.ndarray | float) -> None:
        """Band-limited impulses, which fall between samples as real ones do."""
        level = _IMPACT * self.rig.rate * self.load * (self.shaft_hz / 30) ** 0.5
        areas = level * strengths * self.rng.lognormal(0, 0.15, len(turns))
        inside = (self.turns[_SINC_REACH] < turns) & (turns < self.turns[-_SINC_REACH - 1])
        at = np.interp(turns[inside], self.turns, np.arange(len(self.turns)))[:, None]
        near = at.astype(int) + np.arange(1 - _SINC_REACH, _SINC_REACH + 1)
        pulses = np.sinc(near - at) * np.cos(np.pi * (near - at) / (2 * _SINC_REACH)) ** 2
        weights = areas[inside, None] * pulses
        self.force += np.bincount(near.ravel(), weights.ravel(), len(self.force))


def _sine(cycles: np.ndarray) -> np.ndarray:
    # float32 sines are several times faster, and exact enough within one cycle
    return np.sin((2 * np.pi * (cycles - np.floor(cycles))).astype(np.float32))


def _load_zone(turns: np.ndarray) -> np.ndarray:
    """Stribeck's load on a contact at this angle from the load's line, over a little preload."""
    squeeze = 1 - (1 - np.cos(2 * np.pi * turns)) / (2 * _LOAD_ZONE)
    return 0.15 + 0.85 * np.maximum(squeeze, 0) ** 1.5


def _orders(run: Run) -> tuple[float, float, float, float]:
    """BPFO, BPFI, BSF and FTF as they run: a slow cage lowers all but BPFI, which it raises."""
    bearing = run.machine.bearing
    bpfo, bpfi, bsf, ftf = np.array([bearing.bpfo, bearing.bpfi, bearing.bsf, bearing.ftf])
    return bpfo * (1 + run.slip), bpfi - bpfo * run.slip, bsf * (1 + run.slip), ftf * (1 + run.slip)


def _healthy(run: Run) -> None:
    roughness = _ROUGHNESS * np.sqrt(run.rig.rate * run.speed) * run.load
    run.force += roughness * run.rng.standard_normal(len(run.force), np.float32)
    for index, level in enumerate(run.machine.shaft_levels * run.speed**2):
        run.add_shaft_order(index + 1, level, axial=0.3, phase=0)
    runout = 1 + 0.05 * _sine(run.turns)
    run.add_mesh(lambda cycles: runout * _sine(cycles))
    hum = _sine(run.machine.hum_hz * run.rig.seconds + run.rng.random())
    run.add_tone(run.machine.hum_hz, hum, (0.1, 0.1, 0.03))


def _inner(run: Run, severity: float) -> None:
    """The defect turns with the shaft, in and out of the load zone: sidebands at 1x."""
    _, bpfi, _, _ = _orders(run)
    turns = run.strikes(bpfi)
    run.add_impacts(turns, 1.3 * severity * _load_zone(turns))


def _outer(run: Run, severity: float) -> None:
    """The defect stands still in the load zone, so every ball strikes it alike."""
    bpfo, _, _, _ = _orders(run)
    run.add_impacts(run.strikes(bpfo), severity)


def _ball(run: Run, severity: float) -> None:
    """The defect meets each race once a spin, and the cage carries it through the load zone."""
    _, _, bsf, ftf = _orders(run)
    turns = run.strikes(2 * bsf)
    race = np.resize([1, 0.7], len(turns))  # the inner race is further from the sensor
    run.add_impacts(turns, 1.2 * severity * race * _load_zone(ftf * turns + run.rng.random()))


def _gear(run: Run, severity: float) -> None:
    """A damaged tooth knocks once a turn, and meshes harder and late: sidebands at 1x."""
    tooth = run.rng.random()
    from_tooth = (run.turns - tooth + 0.5) % 1 - 0.5
    dent = severity * np.exp(-0.5 * (from_tooth * run.machine.teeth / 1.5) ** 2)
    delay = 0.1 * np.tanh(dent)
    run.add_mesh(lambda cycles: (1 + 3 * dent) * _sine(cycles - delay) - _sine(cycles))
    run.add_impacts(tooth + np.arange(np.ceil(run.turns[-1])), 0.8 * severity)


def _imbalance(run: Run, severity: float) -> None:
    """A radial force at 1x, which grows with the square of the speed."""
    run.add_shaft_order(1, 2.5 * severity * run.speed**2, axial=0.1, phase=0)


def _misalignment(run: Run, severity: float) -> None:
    """The coupling bends twice a turn: 2x above all, and strongest along the shaft."""
    for order, level in (1, 0.4), (2, 1.8), (3, 0.6), (4, 0.3):
        strength = level * severity * run.load * run.speed
        run.add_shaft_order(order, strength, axial=1.4, phase=run.rng.uniform(-0.1, 0.1))


FAULTS: dict[str, Callable[[Run, float], None]] = {
    "inner": _inner,
    "outer": _outer,
    "ball": _ball,
    "gear": _gear,
    "imbalance": _imbalance,
    "misalignment": _misalignment,
}
