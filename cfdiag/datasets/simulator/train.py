"""Simulates the recordings of one visit to a whole machine train."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from cfdiag.datasets.simulator import arguments, parts
from cfdiag.datasets.simulator.faults import TRAIN_FAULTS
from cfdiag.datasets.simulator.interference import modulate, remount
from cfdiag.datasets.simulator.layouts import LAYOUTS, Layout, Point
from cfdiag.datasets.simulator.machine import seed_of
from cfdiag.datasets.simulator.run import Rig, Run, Site
from cfdiag.datasets.simulator.sensors import sense, sensor_noise
from cfdiag.errors import InputError
from cfdiag.labels import label_key
from cfdiag.recording import Recording
from cfdiag.register import Register

TRAINS = tuple(LAYOUTS)
_DIRECTIONS = "HVA"
_LOADS = 0.7, 1.1  # These are shares of the rated load.
_BELT_CREEP = 0.01  # The driven shaft loses this share of its speed at the rated load.


def simulate_train(
    kind: str = "pump",
    *,
    machine: str | None = None,
    faults: Mapping[str, str] | None = None,
    severity: float | Mapping[str, float] = 1.0,
    rate: float = 12800,
    duration: float = 4.0,
    noise: float = 0.15,
    interference: str | Iterable[str] = (),
    time: datetime | str | None = None,
    random_state: int | np.random.Generator | None = None,
) -> tuple[list[Recording], list[str]]:
    """Simulate one visit to a train: recordings in g at each point in H, V and A, with labels.

    A fault also shows faintly at other points, but only the point that has it is labelled with it.
    The recordings have the facts that a register would give them, so `rpm` is the nameplate's:
    the true speed follows the load, which is drawn for each visit. The faults follow textbook
    descriptions, and a score on them says nothing of a score on real machines.

    Args:
        kind: what the motor drives: a `pump` through a coupling, a `fan` through a belt, a
            `gearbox` with three shafts, or a `compressor`, which runs on sleeve bearings.
        machine: its name, by default its kind. Its speeds, parts and resonances follow from this.
        faults: a condition such as `"outer"` or `"belt+imbalance"` for any of the points.
            `train_faults` lists the points, and the faults that each can have.
        severity: for all the faults, or for each point's. 0.2 is faint and 1 is clear.
        rate: samples a second.
        duration: seconds in a recording. Pole-pass sidebands need about 4.
        noise: the RMS of white sensor noise, in tenths of a g.
        interference: as for `simulate`.
        time: when the visit took place.
        random_state: another seed gives another visit to the same train.

    >>> recordings, labels = simulate_train("pump", faults={"pump-NDE": "cavitation"})
    >>> len(recordings), recordings[-1].point, recordings[-1].direction, labels[-1]
    (12, 'pump-NDE', 'A', 'cavitation')
    """
    [name] = arguments.texts("machine", [kind if machine is None else machine])
    layout = _layout(kind, name)
    placed = _severities_by_point(layout, {} if faults is None else faults, severity)
    rate, samples = arguments.sampling(rate, duration, len(layout.points), len(_DIRECTIONS))
    hiss = arguments.number("noise", noise)
    site = Site(interference=arguments.interference(interference))
    rng = np.random.default_rng([arguments.entropy(random_state), seed_of(name)])

    runs = _runs(layout, rate, samples, site, rng)
    for point, run in zip(layout.points, runs, strict=True):
        _vibrate(run, point, placed[point.name])
    _transmit(layout, runs)

    register = _register(name, layout)
    recordings, labels = [], []
    for point, run in zip(layout.points, runs, strict=True):
        signals = sense(run, sensor_noise(run, hiss)).T.copy()
        facts = register.facts(name, point.name)
        facts |= {"machine": name, "point": point.name, "time": time}
        for direction, signal in zip(_DIRECTIONS, signals, strict=True):
            title = f"simulated {name} {point.name} {direction}"
            recordings.append(Recording(signal, rate, name=title, direction=direction, **facts))
            labels.append("+".join(placed[point.name]) or "normal")
    return recordings, labels


def train_faults(kind: str) -> dict[str, tuple[str, ...]]:
    """List the points of this kind of simulated train, with the faults that each can have."""
    layout = _layout(kind, str(kind))
    return {point.name: layout.faults_at(point) for point in layout.points}


def _layout(kind: Any, name: str) -> Layout:
    if kind not in TRAINS:
        raise InputError(f"kind is {kind!r}; give one of {', '.join(TRAINS)}")
    return LAYOUTS[kind](name)


def _severities_by_point(layout: Layout, faults: Any, severity: Any) -> dict[str, dict[str, float]]:
    names = [point.name for point in layout.points]
    if not isinstance(faults, Mapping):
        raise InputError(f"faults is {faults!r}; give their points, as in {{'motor-DE': 'outer'}}")
    severities = severity if isinstance(severity, Mapping) else dict.fromkeys(names, severity)
    for given in *faults, *severities:
        if given not in names:
            raise InputError(f"the train has no point {given!r}; give one of {', '.join(names)}")
    placed = {}
    for point in layout.points:
        label, possible = faults.get(point.name, "normal"), layout.faults_at(point)
        named = [label_key(part) for part in str(label).split("+")]
        if named == ["normal"]:
            named = []
        if not set(named) <= set(possible):
            raise InputError(
                f"{point.name} cannot have {label!r}; give one or more of "
                f"{', '.join(possible)} joined by +"
            )
        level = arguments.number("severity", severities.get(point.name, 1))
        placed[point.name] = dict.fromkeys(named, level)
    return placed


def _runs(
    layout: Layout, rate: float, samples: int, site: Site, rng: np.random.Generator
) -> list[Run]:
    """Start an empty run for each point, all under one load and turned by one motor."""
    load, nameplate = rng.uniform(*_LOADS), layout.facts["rpm"]
    synchronous = 120 * layout.facts["line_hz"] / layout.facts["poles"]
    slip = load * (1 - nameplate / synchronous)
    motor_rpm = synchronous * (1 - slip)
    runs: list[Run] = []
    for point, stream in zip(layout.points, rng.spawn(len(layout.points)), strict=True):
        ratio = point.machine.rpm / nameplate
        if "belt" in layout.facts and ratio != 1:
            ratio *= 1 + _BELT_CREEP * (1 - load)
        rig = Rig(point.machine, rate, samples, len(_DIRECTIONS), site)
        runs.append(run := Run(rig, ratio * motor_rpm, stream))
        run.load, run.motor_slip = load, slip
        run.belt_order = layout.facts.get("belt", 0) / ratio
        # With shared phases, the tones that two points make add up alike at every visit.
        run.turns, run.mesh_phases = ratio * runs[0].turns, runs[0].mesh_phases
    return runs


def _vibrate(run: Run, point: Point, severities: Mapping[str, float]) -> None:
    remount(run)
    for add in point.parts:
        add(run)
    modulate(run, severities)
    for fault, severity in severities.items():
        TRAIN_FAULTS[fault](run, severity)


def _transmit(layout: Layout, runs: list[Run]) -> None:
    """Pass each point's vibration to the others, where its impacts ring the local resonances."""
    of_tones, of_ringing = layout.transmission()
    tones = np.tensordot(of_tones, [run.tones for run in runs], 1)
    forces = of_ringing @ np.array([run.force for run in runs])
    for run, received, force in zip(runs, tones, forces, strict=True):
        run.tones, run.force = received, force


def _register(name: str, layout: Layout) -> Register:
    rows = [{"machine": name, "unit": "g", **layout.facts}]
    for point in layout.points:
        bearing = "sleeve" if parts.sleeve_bearing in point.parts else point.machine.bearing
        shaft = {"rpm": point.machine.rpm, "bearing": bearing}
        rows.append({"machine": name, "point": point.name, **shaft, **point.facts})
    return Register.noted(rows).linked()
