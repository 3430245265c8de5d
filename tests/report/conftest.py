from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import cfdiag
from cfdiag.datasets import simulate


@pytest.fixture(scope="session")
def model():
    conditions = ["normal", "inner", "outer"]
    recordings, labels = simulate(
        conditions=conditions, machines=["pump", "fan"], per_condition=8, rpm=1500, random_state=0
    )
    return cfdiag.Diagnoser().fit(recordings, labels, [float(one != "normal") for one in labels])


@pytest.fixture(scope="session")
def measured():
    def measure(condition="normal", on="pump", day=0, seed=None, **changes):
        options = {"conditions": condition, "machines": [on], "per_condition": 1, "rpm": 1500}
        # A history takes the same signal twice for one recording.
        seed = 1 + round(100 * (day or 0)) if seed is None else seed
        [one], _ = simulate(**options, random_state=seed)
        time = None if day is None else datetime(2025, 1, 1) + timedelta(days=day)
        return replace(one, **{"time": time, "name": f"{on} {condition} {day}"} | changes)

    return measure
