"""Builds the simulated machine trains: their points, the parts at each, and their register rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cfdiag.datasets.simulator import parts
from cfdiag.datasets.simulator.machine import Machine, seed_of
from cfdiag.datasets.simulator.run import Run

Part = Callable[[Run], None]
_REFERENCE_RPM = 1500  # The shaft orders' levels are stated at this speed.
_FAULTS_OF: dict[Part, tuple[str, ...]] = {
    parts.rolling_bearing: ("inner", "outer", "ball", "cage", "lubrication"),
    parts.sleeve_bearing: ("oil whirl",),
    parts.shaft: ("imbalance", "misalignment", "looseness"),
    parts.stator: ("electrical",),
    parts.rotor_bars: ("rotor bar",),
    parts.gear: ("gear",),
    parts.belt: ("belt",),
    parts.impeller: ("vane pass",),
}


class Path(NamedTuple):
    """Gives the shares of tones and of ringing that pass between neighbouring points."""

    tones: float
    ringing: float


_CASING, _COUPLING, _BELT = Path(0.55, 0.25), Path(0.45, 0.1), Path(0.3, 0.04)


class Point(NamedTuple):
    """Describes one bearing housing.

    Attributes:
        machine: its shaft at the nameplate speed, its bearing and its resonances.
        parts: the sources of vibration that are nearest to it.
        path: the transmission from the point before it.
        facts: its row of the register, apart from its speed and its rolling bearing.
    """

    name: str
    machine: Machine
    parts: tuple[Part, ...]
    path: Path
    facts: dict[str, Any]


class Layout(NamedTuple):
    """Holds a train's points, in order from the motor's free end, and its row of the register."""

    points: list[Point]
    facts: dict[str, Any]

    def faults_at(self, point: Point) -> tuple[str, ...]:
        faults = tuple(fault for part in point.parts for fault in _FAULTS_OF[part])
        is_wet = parts.impeller in point.parts and self.facts["kind"] == "pump"
        return (*faults, "cavitation") if is_wet else faults

    def transmission(self) -> np.ndarray:
        """Return the shares of tones and of ringing that pass between any two points: (2, n, n)."""
        distance = np.cumsum(-np.log([point.path for point in self.points]), axis=0).T
        return np.exp(-np.abs(distance[:, :, None] - distance[:, None, :])).astype(np.float32)


class _Builder:
    """Draws a train from its name alone, beginning with its induction motor."""

    def __init__(self, name: str, kind: str, poles: tuple[int, ...]) -> None:
        self.name, self.rng = name, np.random.default_rng([seed_of(name), seed_of(kind)])
        self.line_hz, count = float(self.rng.choice([50, 60])), int(self.rng.choice(poles))
        self.rpm = round(120 * self.line_hz / count * (1 - self.rng.uniform(0.012, 0.025)))
        self.gain = 0.1 * self.rng.uniform(0.9, 1.1)
        facts = {"kind": kind, "rpm": self.rpm, "poles": count, "line_hz": self.line_hz}
        facts |= {"kw": self.rng.choice([22, 37, 55, 90, 132]), "mounting": "rigid"}
        self.layout = Layout([], facts)

    def add(
        self,
        name: str,
        rpm: float,
        path: Path,
        *other_parts: Part,
        sleeve: bool = False,
        **facts: Any,
    ) -> None:
        drawn = Machine.named(f"{self.name} {name}")
        machine = replace(
            drawn,
            train=self.name,
            rpm=rpm,
            gain=self.gain,
            hum_hz=2 * self.line_hz,
            tone_scale=rpm / _REFERENCE_RPM,
            shaft_levels=0.5 * drawn.shaft_levels,  # The neighbouring points add as much again.
            teeth=facts.get("teeth", [drawn.teeth])[-1],
            vanes=facts.get("vanes", 0),
            rotor_bars=int(self.rng.choice([28, 34, 38, 44, 46, 58])),
        )
        bearing = parts.sleeve_bearing if sleeve else parts.rolling_bearing
        self.layout.points.append(
            Point(name, machine, (bearing, parts.shaft, *other_parts), path, facts)
        )

    def add_motor(self, *at_drive_end: Part, sleeve: bool = False) -> None:
        self.add("motor-NDE", self.rpm, _CASING, sleeve=sleeve)
        drive_end_parts = parts.stator, parts.rotor_bars, *at_drive_end
        self.add("motor-DE", self.rpm, _CASING, *drive_end_parts, sleeve=sleeve)


def _pump(name: str) -> Layout:
    """Build a motor that drives a centrifugal pump through a coupling."""
    train = _Builder(name, "pump", (2, 4))
    train.add_motor()
    vanes = int(train.rng.integers(5, 8))
    train.add("pump-DE", train.rpm, _COUPLING, vanes=vanes)
    train.add("pump-NDE", train.rpm, _CASING, parts.impeller, vanes=vanes)
    return train.layout


def _fan(name: str) -> Layout:
    """Build a motor that drives a slower fan through a belt."""
    train = _Builder(name, "fan", (4,))
    train.add_motor(parts.belt)
    # The fan's pulley and the distance between the shafts are in motor-pulley diameters.
    pulley, span = train.rng.uniform(1.15, 1.85), train.rng.uniform(2.5, 5)
    length = 2 * span + math.pi * (1 + pulley) / 2 + (pulley - 1) ** 2 / (4 * span)
    train.layout.facts["belt"] = round(math.pi / length, 4)
    rpm, blades = round(train.rpm / pulley), int(train.rng.integers(6, 13))
    train.add("fan-DE", rpm, _BELT, parts.belt, vanes=blades)
    train.add("fan-NDE", rpm, _CASING, parts.impeller, vanes=blades)
    return train.layout


def _gearbox(name: str) -> Layout:
    """Build a motor that drives a two-stage reducer through a coupling."""
    train = _Builder(name, "gearbox", (4,))
    train.add_motor()
    # Prime counts share no factor, so no shaft's harmonics all fall on another's.
    first, second = map(int, train.rng.choice([17, 19, 23, 29], 2, replace=False))
    wheel, last = map(int, train.rng.choice([41, 43, 47, 53, 59, 61], 2, replace=False))
    middle = train.rpm * first / wheel
    train.add("gearbox-input", train.rpm, _COUPLING, parts.gear, teeth=(first,))
    train.add("gearbox-middle", middle, _CASING, parts.gear, teeth=(wheel, second))
    train.add("gearbox-output", middle * second / last, _CASING, parts.gear, teeth=(last,))
    return train.layout


def _compressor(name: str) -> Layout:
    """Build a motor and a centrifugal compressor, both on sleeve bearings."""
    train = _Builder(name, "compressor", (2,))
    train.add_motor(sleeve=True)
    vanes = int(train.rng.integers(11, 18))
    train.add("compressor-DE", train.rpm, _COUPLING, sleeve=True, vanes=vanes)
    train.add("compressor-NDE", train.rpm, _CASING, parts.impeller, sleeve=True, vanes=vanes)
    return train.layout


LAYOUTS = {"pump": _pump, "fan": _fan, "gearbox": _gearbox, "compressor": _compressor}
