"""Simulates recordings of machines that have one shaft."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cfdiag.datasets.simulator import arguments
from cfdiag.datasets.simulator.faults import FAULTS
from cfdiag.datasets.simulator.machine import DIRECTIONS, Machine, seed_of
from cfdiag.datasets.simulator.run import SLOW_RPM, Rig, Run, Site
from cfdiag.datasets.simulator.sensors import record, tacho_pulses
from cfdiag.errors import InputError, positive, whole
from cfdiag.labels import label_key
from cfdiag.recording import MAX_CHANNELS, Recording

CONDITIONS = ("normal", "inner", "outer", "ball", "gear", "imbalance", "misalignment")
_MAX_RPM = 100_000
_MAX_RAMP = 0.9
_MAX_SPIKE_HZ = 2000
_NOISE = 0.3


def simulate(
    *,
    conditions: str | Iterable[str] = CONDITIONS,
    per_condition: int = 4,
    machines: int | str | Iterable[str] = 3,
    rate: float = 12000,
    duration: float = 1.0,
    channels: int = 1,
    rpm: ArrayLike | None = None,
    severity: ArrayLike = 1.0,
    noise: ArrayLike | None = None,
    ramp: float = 0,
    tacho: bool = False,
    hum: float | bool = False,
    spikes: float | bool = False,
    blades: int | None = None,
    drive: float | bool = False,
    interference: str | Iterable[str] = (),
    random_state: int | np.random.Generator | None = None,
) -> tuple[list[Recording], list[str]]:
    """Simulate accelerometer recordings and their labels, by machine and then by condition.

    The model has housing resonances, defect impacts with slip, load-zone modulation, gear mesh
    with sidebands, shaft harmonics and noise. Real machines are harder: a score on these
    recordings says nothing of a score on real ones.

    Args:
        conditions: any of `CONDITIONS`, `looseness`, `electrical`, `cage`, `lubrication` and
            `cavitation`, or faults joined as in `"inner+outer"`. `simulate_train` has the rest.
        per_condition: recordings of each condition on each machine.
        machines: their names, or a count for `machine-1`, `machine-2` and so on. A machine's
            resonances, gain, bearing, gear and speed follow from its name alone.
        rate: samples a second.
        duration: seconds in a recording.
        channels: sensors, which point horizontally, vertically and axially in turn.
        rpm: the shaft's speed. By default, within 1% of the machine's own.
        severity: scales a fault's vibration. 0 is no fault, 0.2 a faint one and 1 a clear one.
        noise: the RMS of white sensor noise, where a healthy machine's vibration is about 1.
            By default 0.3, and in proportion less under 120 rpm.
        ramp: the share by which the speed swings about `rpm`, its mean, along a smooth curve.
        tacho: adds a tachometer, with one pulse a turn.
        hum: mains pick-up on every channel: 50 or 60 Hz, or True for the machine's own mains.
        spikes: electrical spikes, which are no fault: their Hz, or True for twice the mains.
        blades: the number of blades or vanes. Their passing adds tones, and modulates the noise.
        drive: the frequency that a drive feeds the motor with, or True for the one that suits
            `rpm`. It adds a switching carrier with sidebands, and is the recording's `line_hz`.
        interference: any of `INTERFERENCE`, none of which is a fault:
            `comb`, faint electrical bursts at a fixed frequency that is no mains harmonic;
            `settling`, the decaying offset of a sensor that has just been powered or placed;
            `bump`, one impact on the machine or the sensor;
            `coarse`, a converter whose step is near the healthy vibration's RMS;
            `remount`, a new mounting and load, which tilt the spectrum and move every line;
            `modulation`, noise that swells at the shaft's harmonics, more so with imbalance or
            misalignment; and `neighbour`, the tones of another machine.
        random_state: another seed gives new recordings of the same machines.

    `rpm`, `severity` and `noise` each take one number, or one a recording.

    >>> recordings, labels = simulate(conditions=["normal", "inner+outer"], machines=["fan"])
    >>> len(recordings), labels[-1]
    (8, 'inner+outer')
    """
    taught = arguments.texts("conditions", conditions)
    faults = {label: _faults(label) for label in taught}
    repeats = _count("per_condition", per_condition)
    channels = _count("channels", channels, MAX_CHANNELS)
    names = _machine_names(machines)
    total = len(names) * len(taught) * repeats
    rate, samples = arguments.sampling(rate, duration, total, channels)
    speeds = None if rpm is None else arguments.per_recording("rpm", rpm, total, 1, _MAX_RPM)
    severities = arguments.per_recording("severity", severity, total)
    noises = None if noise is None else arguments.per_recording("noise", noise, total)
    site = _site(ramp, hum, spikes, blades, drive, interference)
    entropy = arguments.entropy(random_state)

    recordings: list[Recording] = []
    labels: list[str] = []
    for name in names:
        machine = Machine.named(name)
        if hum in (50, 60):
            machine = replace(machine, hum_hz=2.0 * hum)
        rig = Rig(machine, rate, samples, channels, site)
        for number, (label, _) in enumerate(product(taught, range(repeats)), start=1):
            at = len(recordings)
            # No two recordings share noise, even from two calls with one seed and other conditions.
            rng = np.random.default_rng([entropy, seed_of(name), seed_of(label), at])
            usual = round(machine.rpm * rng.uniform(0.99, 1.01), 1)
            speed = usual if speeds is None else speeds[at]
            if drive is True:
                rig.site = site._replace(supply_hz=machine.hum_hz / 2 * speed / machine.rpm)
            hiss = _NOISE * min(speed / SLOW_RPM, 1) if noises is None else noises[at]
            run = Run(rig, speed, rng)
            recording = Recording(
                record(run, faults[label], severities[at], np.float64(hiss)),
                rate,
                rpm=speed,
                tacho=tacho_pulses(run.turns[rig.kept]) if tacho else None,
                line_hz=rig.site.supply_hz,
                bearing=machine.bearing,
                teeth=(machine.teeth,),
                machine=name,
                name=f"simulated {name} #{number}",
                channels=_channel_names(channels),
                unit="g",
            )
            recordings.append(recording)
            labels.append(label)
    return recordings, labels


def _site(ramp: Any, hum: Any, spikes: Any, blades: Any, drive: Any, interference: Any) -> Site:
    if hum not in (None, False, True, 50, 60):
        raise InputError(f"hum is {hum!r}; give 50 or 60, in Hz")
    return Site(
        ramp=arguments.number("ramp", ramp, 0, _MAX_RAMP),
        hum=bool(hum),
        spikes=bool(spikes)
        if _is_switch(spikes)
        else arguments.number("spikes", spikes, 1, _MAX_SPIKE_HZ),
        blades=0 if blades is None else _count("blades", blades, 1000),
        supply_hz=None if _is_switch(drive) else positive("drive", drive),
        interference=arguments.interference(interference),
    )


def _is_switch(value: Any) -> bool:
    return value in (None, False, True)


def _faults(label: str) -> list[str]:
    parts = {label_key(part) for part in label.split("+")}
    if parts != {"normal"} and not parts <= FAULTS.keys():
        raise InputError(
            f"the condition {label!r} cannot be simulated; give normal, or one or more of "
            f"{', '.join(FAULTS)} joined by +, or use simulate_train"
        )
    return [fault for fault in FAULTS if fault in parts]


def _machine_names(machines: Any) -> list[str]:
    if isinstance(machines, Integral):
        return [f"machine-{number + 1}" for number in range(_count("machines", machines))]
    return arguments.texts("machines", machines)


def _channel_names(count: int) -> tuple[str, ...]:
    places = (divmod(at, len(DIRECTIONS)) for at in range(count))
    return tuple(
        DIRECTIONS[direction] + (f"-{location + 1}" if location else "")
        for location, direction in places
    )


def _count(name: str, value: Any, most: int = 1_000_000) -> int:
    return whole(name, value, 1, most)
