"""The vibration of a simulated machine, in units where a healthy one has an RMS near 1.

Impacts and surface roughness are forces, which reach a sensor through the housing's resonances.
Shaft and gear-mesh tones are added as they are. Nothing above the Nyquist limit is folded back.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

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
_HIGHEST_TONE = 0.47  # of the sampling rate
_TACHO_VOLTS, _TACHO_DUTY = 5, 0.1


class Site(NamedTuple):
    """What a machine's surroundings add to every run, whatever its condition. See `simulate`."""

    ramp: float = 0
    hum: bool = False
    spikes: bool = False
    blades: int = 0
    feed_hz: float | None = None


class Rig:
    """One machine with its sensors and sampling, ready for any number of runs."""

    def __init__(
        self, machine: Machine, rate: float, samples: int, channels: int, site: Site
    ) -> None:
        self.machine, self.rate, self.samples, self.site = machine, rate, samples, site
        needed = samples + int(_LEAD_IN_SECONDS * rate) + 2 * _SINC_REACH
        step = 1 << max(needed.bit_length() - 4, 0)  # a length with small factors, for the FFT
        self.seconds = np.arange(-(-needed // step) * step) / rate
        hz = np.fft.rfftfreq(len(self.seconds), 1 / rate)
        self.responses = np.array([machine.housing_response(hz, at) for at in range(channels)])
        self.direction = np.arange(channels) % len(DIRECTIONS)
        end = len(self.seconds) - _SINC_REACH
        self.kept = slice(end - samples, end)

    def record(
        self, faults: Iterable[str], severity: float, rpm: float, noise: float, seed: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """One run's signal, as (samples, channels), and the shaft's angle in turns."""
        run = Run(self, rpm, np.random.default_rng(seed))
        _healthy(run)
        hiss = noise * run.rng.standard_normal((len(self.direction), self.samples), np.float32)
        for fault in faults:
            FAULTS[fault](run, severity)
        _surroundings(run, self.site)
        ringing = np.fft.irfft(np.fft.rfft(run.force) * self.responses, len(run.force))
        signal = (ringing + run.tones)[:, self.kept] + hiss
        return (self.machine.gain * signal.T).astype(np.float32, order="C"), run.turns[self.kept]


def tacho_pulses(turns: np.ndarray) -> np.ndarray:
    """A pulse that rises through half of its height at each whole turn."""
    edge = 2 * (turns[-1] - turns[0]) / len(turns) or 1  # two samples, so that it can be timed
    from_middle = np.abs((turns - _TACHO_DUTY / 2 + 0.5) % 1 - 0.5)
    height = np.clip(0.5 + (_TACHO_DUTY / 2 - from_middle) / edge, 0, 1)
    return (_TACHO_VOLTS * height).astype(np.float32)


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
        # The site draws from a stream of its own, so that it leaves the rest of a run as it is.
        [self.site_rng] = rng.spawn(1)
        self.swing: Any = 1.0  # the speed over its mean
        clock = rig.seconds
        if rig.site.ramp:
            self.swing = 1 + rig.site.ramp * _smooth_curve(rig, self.site_rng)
            clock = np.cumsum(self.swing) / rig.rate
        self.turns = rng.random() + self.shaft_hz * (clock + _SPEED_WANDER * wander)
        self.mains_hz = self.machine.hum_hz / 2
        self.feed_hz = rig.site.feed_hz or self.mains_hz
        self.feed_seconds = clock if rig.site.feed_hz else rig.seconds  # a drive sets the speed
        self.mesh_phases = rng.random(len(self.machine.mesh_levels))
        self.force = np.zeros(len(rig.seconds))
        self.tones = np.zeros((len(rig.direction), len(rig.seconds)), np.float32)

    def add_tone(self, hz: Any, wave: np.ndarray, reach: tuple[float, float, float]) -> None:
        """Add a wave around `hz`, which may vary, with its strength in each of three directions."""
        is_heard = hz < _HIGHEST_TONE * self.rig.rate
        if np.any(is_heard):
            heard = wave if np.all(is_heard) else wave * is_heard
            self.tones += np.array(reach, np.float32)[self.rig.direction, None] * heard

    def add_shaft_order(self, order: float, level: float, axial: float, phase: float) -> None:
        """A force that turns with the shaft, so that the vertical lags the horizontal."""
        for lag, reach in (0, (level, 0, axial * level)), (0.25, (0, 0.7 * level, 0)):
            if np.take(reach, self.rig.direction).any():
                wave = self.swing**2 * _sine(order * self.turns + phase - lag)
                self.add_tone(order * self.shaft_hz * self.swing, wave, reach)

    def add_mesh(self, shape: Callable[[np.ndarray], np.ndarray]) -> None:
        """Each gear-mesh harmonic, as `shape` makes it from the harmonic's cycles."""
        for index, level in enumerate(self.machine.mesh_levels * self.load * self.speed):
            order = (index + 1) * self.machine.teeth
            wave = self.swing * shape(order * self.turns + self.mesh_phases[index])
            hz = order * self.shaft_hz * self.swing
            self.add_tone(hz, wave, (level, 0.8 * level, 0.5 * level))

    def strikes(self, order: float) -> np.ndarray:
        """The shaft's angle, in turns, at each impact of a defect that slips as it rolls."""
        count = int((self.turns[-1] - self.turns[0]) * order * 1.05) + 2
        gaps = self.rng.normal(1, _JITTER, count) / order
        return self.turns[0] - self.rng.random() / order + np.cumsum(gaps)

    def add_impacts(self, turns: np.ndarray, strengths: np.ndarray | float) -> None:
        """Strike the housing at these angles of the shaft."""
        level = _IMPACT * self.rig.rate * self.load * (self.shaft_hz / 30) ** 0.5
        areas = level * strengths * self.rng.lognormal(0, 0.15, len(turns))
        self.force += _impulses(self.turns, turns, areas)


def _impulses(axis: np.ndarray, places: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Band-limited impulses along a rising axis, which fall between samples as real ones do."""
    inside = (axis[_SINC_REACH] < places) & (places < axis[-_SINC_REACH - 1])
    at = np.interp(places[inside], axis, np.arange(len(axis)))[:, None]
    near = at.astype(int) + np.arange(1 - _SINC_REACH, _SINC_REACH + 1)
    pulses = np.sinc(near - at) * np.cos(np.pi * (near - at) / (2 * _SINC_REACH)) ** 2
    return np.bincount(near.ravel(), (areas[inside, None] * pulses).ravel(), len(axis))


def _smooth_curve(rig: Rig, rng: np.random.Generator) -> np.ndarray:
    """A slow curve with a mean of 0 and a reach of 1 over the samples that are kept."""
    progress = rig.seconds * rig.rate / rig.samples
    cycles = rng.uniform([0.3, 0.7, 1.2], [0.7, 1.2, 2])
    curve = np.zeros(len(progress))
    for count in cycles:
        curve += np.sin(2 * np.pi * (count * progress + rng.random())) / count**2
    curve -= curve[rig.kept].mean()
    return np.clip(curve / (np.abs(curve[rig.kept]).max() or 1), -1, 1)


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
    pull = _sine(2 * run.feed_hz * run.feed_seconds + run.rng.random())
    run.add_tone(2 * run.feed_hz, pull, (0.1, 0.1, 0.03))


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


def _cage(run: Run, severity: float) -> None:
    """A cracked cage knocks once in each of its own turns."""
    *_, ftf = _orders(run)
    run.add_impacts(run.strikes(ftf), 2.5 * severity)


def _looseness(run: Run, severity: float) -> None:
    """A loose part clips the shaft's motion: a run of harmonics, half orders, and some knocks."""
    for order in np.arange(1, 21) / 2:
        share = 0.4 if order % 1 else 1
        level = share * run.rng.uniform(0.7, 1.3) * severity * run.speed / max(order, 1) ** 0.5
        run.add_shaft_order(order, level, axial=0.2, phase=run.rng.random())
    turns = run.rng.random() + np.arange(np.ceil(run.turns[-1]))
    run.add_impacts(turns, 0.7 * severity * (run.rng.random(len(turns)) < 0.7))


def _electrical(run: Run, severity: float) -> None:
    """An uneven air gap pulls at twice the line frequency, and beats as the poles slip past."""
    cycles = 2 * run.feed_hz * run.feed_seconds + run.rng.random()
    slip = run.rng.uniform(0.012, 0.025) * run.load  # pole pass is twice the line's Hz times this
    level = 2 * severity * run.load
    pull = (1 + 0.5 * _sine(slip * cycles + run.rng.random())) * _sine(cycles)
    run.add_tone(2 * run.feed_hz, pull, (level, 0.8 * level, 0.2 * level))
    buzz = run.rng.standard_normal(len(run.force), np.float32) * (1 + _sine(cycles)) ** 2
    run.force += 0.5 * _ROUGHNESS * np.sqrt(run.rig.rate) * severity * buzz


def _surroundings(run: Run, site: Site) -> None:
    if site.ramp:
        run.force *= np.sqrt(run.swing)
    if site.blades:
        _blades(run, site.blades)
    if site.feed_hz:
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
    puffs = 1 + 0.8 * _sine(count * run.turns)
    run.force += _ROUGHNESS * np.sqrt(run.rig.rate * run.speed) * puffs * flow


def _drive(run: Run) -> None:
    """Pulse-width modulation whines at its carrier and twice that, with sidebands at 2 × feed."""
    for multiple in 1, 2:
        carrier, phase = multiple * run.machine.carrier_hz, run.site_rng.random()
        for side, share in (-2, 0.3), (-1, 0.7), (0, 1), (1, 0.7), (2, 0.3):
            offset, level = 2 * side * run.feed_hz, 0.8 * share / multiple
            wave = _sine(carrier * run.rig.seconds + offset * run.feed_seconds + phase)
            run.add_tone(carrier + offset * run.swing, wave, (level, level, 0.5 * level))


def _hum(run: Run) -> None:
    """A ground loop puts the mains and its odd harmonics on every channel alike."""
    for harmonic, level in (1, 2.0), (3, 0.6), (5, 0.3):
        hz = harmonic * run.mains_hz
        run.add_tone(hz, _sine(hz * run.rig.seconds + run.site_rng.random()), (level, level, level))


def _spikes(run: Run) -> None:
    """A rectifier fires each half cycle. Its spikes enter by the cable, so nothing rings."""
    halves = 2 * run.mains_hz * run.rig.seconds
    places = run.site_rng.random() + np.arange(np.ceil(halves[-1]))
    run.tones += _impulses(halves, places, 10 * run.site_rng.lognormal(0, 0.05, len(places)))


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
}
