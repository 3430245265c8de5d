from dataclasses import replace

import pytest

import cfdiag
from cfdiag.datasets import simulate


@pytest.fixture(scope="session")
def record():
    """Simulates one recording of each condition, on each of three machines unless told."""

    def make(*conditions, **options):
        options = {"machines": 3, "duration": 3, "random_state": 0, **options}
        return simulate(conditions=conditions, per_condition=1, **options)[0]

    return make


@pytest.fixture(scope="session")
def diagnose():
    """The built-in model's table, with `named`: the condition of a fault, or else ""."""
    model = cfdiag.pretrained()

    def table(recordings, *, hint=1, **facts):
        recordings = recordings if isinstance(recordings, list) else [recordings]
        changed = [
            replace(recording, **{"rpm": recording.rpm and hint * recording.rpm} | facts)
            for recording in recordings
        ]
        found = model.diagnose(changed)
        return found.assign(named=found["condition"].where(found["verdict"] == "fault", ""))

    return table
