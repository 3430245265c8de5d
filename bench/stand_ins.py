"""Simulates a stand-in for each real data set, so that every protocol runs without the data.

A stand-in has the layout that the protocols rely on: the real set's speeds, loads and kinds of
label. Its signals come from `cfdiag.datasets.simulate`, and are far easier than real ones.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from bench.clips import ORDERS, Clip
from cfdiag.datasets import simulate

_RACES = "normal", "inner", "outer"
_BEARING = *_RACES, "ball"
_SHAFT = "normal", "imbalance", "misalignment"
_CWRU_RPM_BY_LOAD = 1797, 1772, 1750, 1730
_CWRU_DEFECT_MILS = 7, 14, 21
_START_OF_RUNS = datetime(2024, 1, 1)


def _clip(machine: str, label: str, rpm: float, take: object, **settings: Any) -> Clip:
    """Simulate one recording. Each `take` has other noise, and `gear 2` is twice as severe."""
    condition, _, grade = label.partition(" ")
    [recording], _ = simulate(
        conditions=condition,
        machines=machine,
        per_condition=1,
        rpm=rpm,
        random_state=zlib.crc32(f"{label} {rpm} {take}".encode()),
        **{"severity": float(grade or 1), "duration": 4} | settings,
    )
    orders = {name: getattr(recording.bearing, name) for name in ORDERS}
    return Clip(recording.signal.astype(np.float32), recording.rate, label, rpm, orders, machine)


def _rig(
    name: str,
    labels: Sequence[str],
    speeds: Sequence[float] = (1500,),
    loads: Sequence[int] = (0,),
    **settings: Any,
) -> list[Clip]:
    return [
        replace(_clip(name, label, rpm, load, **settings), load=load)
        for label, rpm, load in product(labels, speeds, loads)
    ]


def _seeded_defects(name: str, outer_position: int) -> list[Clip]:
    """As at CWRU, two normal records come first, then three sizes of each defect at four loads."""
    cases = [("normal", 0, 0), ("normal", 0, 2)]
    cases += product(("inner", "ball", "outer"), _CWRU_DEFECT_MILS, range(4))
    return [
        replace(
            _clip(name, label, _CWRU_RPM_BY_LOAD[load], mils, severity=(mils / 14) ** 1.5),
            machine=f"{label}-{mils}" if mils else label,
            load=load,
            severity=mils,
            position=outer_position if label == "outer" else None,
        )
        for label, mils, load in cases
    ]


def _runs(
    name: str, machines: Sequence[str], healthy: int, worn: int, fault: str = "outer"
) -> list[Clip]:
    """Simulate hourly snapshots of each machine: first healthy ones, then a growing fault."""
    severities = np.append(np.zeros(healthy), np.geomspace(0.2, 12, worn))
    return [
        replace(
            _clip(f"{name} {machine}", fault, 1800, hour, severity=severity, duration=1),
            label=fault if severity else "normal",
            machine=machine,
            life=hour / (len(severities) - 1),
            time=(_START_OF_RUNS + timedelta(hours=hour)).isoformat(),
        )
        for machine in machines
        for hour, severity in enumerate(severities)
    ]


STAND_INS: dict[str, Callable[[str], list[Clip]]] = {
    "cwru": partial(_seeded_defects, outer_position=6),
    "cwru_fan": partial(_seeded_defects, outer_position=3),
    "mfpt": partial(_rig, labels=_RACES, loads=(0, 100), rate=48828, duration=3),
    "mfpt_field": partial(_rig, labels=("inner", "outer"), speeds=(570,)),
    "uestc": partial(_rig, labels=_BEARING, speeds=(800, 1000, 1200, 1400)),
    "hit": partial(_rig, labels=_RACES, speeds=(600, 900, 1200)),
    "adi_motor": partial(
        _rig,
        labels=(*_SHAFT, "inner", "outer"),
        speeds=(600, 1200, 1800, 2400, 3000),
        loads=(0, 11),
        duration=2,
        channels=3,
    ),
    "gearbox": partial(_rig, labels=("normal", "gear 0.5", "gear 1", "gear 2", "gear 4")),
    "compound": partial(
        _rig, labels=(*_BEARING, "inner+outer", "inner+ball", "outer+ball"), rate=25600
    ),
    "looseness": partial(_rig, labels=("normal", "looseness"), loads=range(6), duration=1),
    "stator": partial(_rig, labels=("normal", "electrical"), loads=range(3)),
    "belted_motor": partial(_rig, labels=("normal", "imbalance"), speeds=(1500, 2000)),
    "ims": partial(_runs, machines=["bearing-1"], healthy=90, worn=75),
    "ims1": partial(_runs, machines=["bearing1", "bearing3"], healthy=20, worn=0),
    "femto": partial(_runs, machines=["bearing 1", "bearing 2"], healthy=30, worn=30),
    "wind_turbine": partial(_runs, machines=["turbine"], healthy=1, worn=9, fault="inner"),
}


def stand_in(name: str) -> list[Clip]:
    """Return no clips for a set that only adds one more rig to a mean over rigs."""
    return STAND_INS[name](name) if name in STAND_INS else []
