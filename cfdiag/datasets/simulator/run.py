"""Accumulates the vibration of one simulated recording, in units where health has an RMS near 1.

Impacts and surface roughness are forces, which reach a sensor through the housing's resonances.
Shaft and gear-mesh tones are added as they are. Nothing above the Nyquist limit is folded back.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cfdiag.datasets.simulator.machine import DIRECTIONS, Machine

_LEAD_IN_SECONDS = 0.05  # No resonance rings this long, so the FFT's wrap-around is cut off.
_SPEED_WANDER = 0.001
_CAGE_SLIP_SPREAD = 0.003  # The cage's mean speed varies this much between recordings.
_IMPACT_JITTER = 0.01  # The time between impacts varies this much.
_IMPACT_AREA = 8e-3  # This is one impact at severity 1 and 1,800 rpm.
ROUGHNESS = 0.02  # This is a force per √Hz.
SLOW_RPM = 120  # A slower shaft is measured with a more sensitive sensor.
_SINC_HALF_WIDTH = 12
_MAX_TONE_SHARE_OF_RATE = 0.47

Levels = tuple[float, float, float]  # A tone has a horizontal, a vertical and an axial level.


class Site(NamedTuple):
    """Says what a machine's surroundings add to every run. `simulate` describes the fields."""

    ramp: float = 0
    hum: bool = False
    spikes: float | bool = False
    blades: int = 0
    supply_hz: float | None = None
    interference: frozenset[str] = frozenset()


class Rig:
    """Holds one machine with its sensors and sampling, ready for any number of runs."""

    def __init__(
        self, machine: Machine, rate: float, samples: int, channels: int, site: Site
    ) -> None:
        self.machine, self.rate, self.samples, self.site = machine, rate, samples, site
        needed = samples + int(_LEAD_IN_SECONDS * rate) + 2 * _SINC_HALF_WIDTH
        # The FFT is fast on a length with small factors.
        step = 1 << max(needed.bit_length() - 4, 0)
        self.seconds = np.arange(-(-needed // step) * step) / rate
        self.hz = hz = np.fft.rfftfreq(len(self.seconds), 1 / rate)
        self.responses = np.array([machine.housing_response(hz, at) for at in range(channels)])
        self.direction = np.arange(channels) % len(DIRECTIONS)
        end = len(self.seconds) - _SINC_HALF_WIDTH
        self.kept = slice(end - samples, end)


class Run:
    """Holds the forces and tones of one recording. Each source of vibration adds to them."""

    def __init__(self, rig: Rig, rpm: float, rng: np.random.Generator) -> None:
        self.rig, self.machine, self.rng = rig, rig.machine, rng
        self.shaft_hz = rpm / 60
        self.speed = rpm / self.machine.rpm
        self.load = rng.uniform(0.85, 1.15)
        self.slip = rng.normal(0, _CAGE_SLIP_SPREAD)
        wander_hz = rng.uniform(0.3, 1)
        wander = sine(wander_hz * rig.seconds + rng.random()) / (2 * np.pi * wander_hz)
        # The site draws from a stream of its own, so that it leaves the rest of a run as it is.
        self.site_rng, self.interference_rng = rng.spawn(2)
        self.swing: Any = 1.0  # This is the speed divided by its mean.
        clock = rig.seconds
        if rig.site.ramp:
            self.swing = 1 + rig.site.ramp * _smooth_curve(rig, self.site_rng)
            clock = np.cumsum(self.swing) / rig.rate
        self.turns = rng.random() + self.shaft_hz * (clock + _SPEED_WANDER * wander)
        self.mains_hz = self.machine.hum_hz / 2
        self.supply_hz = rig.site.supply_hz or self.mains_hz
        # A drive's supply follows the speed.
        self.supply_seconds = clock if rig.site.supply_hz else rig.seconds
        self.motor_slip = 0.0  # The rotor lags its field by this share, if that is known.
        self.belt_order = 0.0  # This counts belt passes per turn of this shaft.
        self.mesh_phases = rng.random(len(self.machine.mesh_levels))
        self.force = np.zeros(len(rig.seconds))
        self.tones = np.zeros((len(rig.direction), len(rig.seconds)), np.float32)
        self.responses = rig.responses
        # It gives one gain, or one for each channel.
        self.line_gain: Callable[[float], Any] = lambda hz: 1

    def signal(self) -> np.ndarray:
        """Return the vibration at the sensors, as (channels, samples)."""
        ringing = np.fft.irfft(np.fft.rfft(self.force) * self.responses, len(self.force))
        return (ringing + self.tones)[:, self.rig.kept]

    def add_tone(self, hz: Any, wave: np.ndarray, levels: Levels) -> None:
        """Add a wave around `hz`, which may vary, with its strength in each of three directions."""
        is_in_band = hz < _MAX_TONE_SHARE_OF_RATE * self.rig.rate
        if np.any(is_in_band):
            in_band = wave if np.all(is_in_band) else wave * is_in_band
            by_channel = np.take(levels, self.rig.direction) * self.line_gain(np.mean(hz))
            self.tones += by_channel.astype(np.float32)[:, None] * in_band

    def add_shaft_order(self, order: float, level: float, axial: float, phase: float) -> None:
        """Add a force that turns with the shaft, so that the vertical lags the horizontal."""
        level = level * self.machine.tone_scale
        for lag, levels in (0, (level, 0, axial * level)), (0.25, (0, 0.7 * level, 0)):
            if np.take(levels, self.rig.direction).any():
                wave = self.swing**2 * sine(order * self.turns + phase - lag)
                self.add_tone(order * self.shaft_hz * self.swing, wave, levels)

    def add_modulated_order(self, order: float, envelope: np.ndarray, levels: Levels) -> None:
        """Add a shaft order whose level follows `envelope`, which gives it sidebands."""
        wave = self.machine.tone_scale * envelope * sine(order * self.turns)
        self.add_tone(order * self.shaft_hz, wave, levels)

    def noise(self, low_hz: float, high_hz: float) -> np.ndarray:
        """Make noise in a band with soft edges. Its RMS is near 1 if all the band is sampled."""
        hz = self.rig.hz
        shape = hz**2 / (hz**2 + low_hz**2) / (1 + (hz / high_hz) ** 2)
        white = self.rng.standard_normal(len(self.force))
        band = np.fft.irfft(np.fft.rfft(white) * shape, len(white))
        return band * np.sqrt(self.rig.rate / 2 / high_hz)

    def add_mesh(self, shape: Callable[[np.ndarray], np.ndarray]) -> None:
        """Add each gear-mesh harmonic. `shape` makes the wave from the harmonic's cycles."""
        for index, level in enumerate(self.machine.mesh_levels * self.load * self.speed):
            order = (index + 1) * self.machine.teeth
            wave = self.swing * shape(order * self.turns + self.mesh_phases[index])
            hz = order * self.shaft_hz * self.swing
            self.add_tone(hz, wave, (level, 0.8 * level, 0.5 * level))

    def impact_angles(self, order: float) -> np.ndarray:
        """Return the shaft's angle, in turns, at each impact of a defect that slips as it rolls."""
        count = int((self.turns[-1] - self.turns[0]) * order * 1.05) + 2
        gaps = self.rng.normal(1, _IMPACT_JITTER, count) / order
        return self.turns[0] - self.rng.random() / order + np.cumsum(gaps)

    def add_impacts(self, turns: np.ndarray, strengths: np.ndarray | float) -> None:
        """Strike the housing at these angles of the shaft."""
        level = _IMPACT_AREA * self.rig.rate * self.load * (self.shaft_hz / 30) ** 0.5
        areas = level * strengths * self.rng.lognormal(0, 0.15, len(turns))
        self.force += impulses(self.turns, turns, areas)


def impulses(axis: np.ndarray, places: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Make band-limited impulses along a rising axis. Like real ones, they fall between samples."""
    inside = (axis[_SINC_HALF_WIDTH] < places) & (places < axis[-_SINC_HALF_WIDTH - 1])
    at = np.interp(places[inside], axis, np.arange(len(axis)))[:, None]
    near = at.astype(int) + np.arange(1 - _SINC_HALF_WIDTH, _SINC_HALF_WIDTH + 1)
    pulses = np.sinc(near - at) * np.cos(np.pi * (near - at) / (2 * _SINC_HALF_WIDTH)) ** 2
    return np.bincount(near.ravel(), (areas[inside, None] * pulses).ravel(), len(axis))


def _smooth_curve(rig: Rig, rng: np.random.Generator) -> np.ndarray:
    """Make a slow curve with a mean of 0 and a peak of 1 over the samples that are kept."""
    progress = rig.seconds * rig.rate / rig.samples
    cycles = rng.uniform([0.3, 0.7, 1.2], [0.7, 1.2, 2])
    curve = np.zeros(len(progress))
    for count in cycles:
        curve += np.sin(2 * np.pi * (count * progress + rng.random())) / count**2
    curve -= curve[rig.kept].mean()
    return np.clip(curve / (np.abs(curve[rig.kept]).max() or 1), -1, 1)


def sine(cycles: np.ndarray) -> np.ndarray:
    # float32 sines are several times faster, and exact enough within one cycle.
    return np.sin((2 * np.pi * (cycles - np.floor(cycles))).astype(np.float32))
