import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import cfdiag
from cfdiag.datasets import simulate, simulate_train
from cfdiag.report import write_report
from tests.report.pages import GEARBOX, PUMP, Parsed


@pytest.fixture(scope="session")
def model():
    conditions = ["normal", "inner", "outer"]
    recordings, labels = simulate(
        conditions=conditions, machines=["pump", "fan"], per_condition=8, rpm=1500, random_state=0
    )
    return cfdiag.Diagnoser().fit(
        recordings, labels, [float(label != "normal") for label in labels]
    )


@pytest.fixture(scope="session")
def measured():
    def measure(condition="normal", on="pump", day=0, seed=None, **changes):
        options = {"conditions": condition, "machines": [on], "per_condition": 1, "rpm": 1500}
        # A history takes the same signal twice for one recording.
        seed = 1 + round(100 * (day or 0)) if seed is None else seed
        [recording], _ = simulate(**options, random_state=seed)
        time = None if day is None else datetime(2025, 1, 1) + timedelta(days=day)
        return replace(recording, **{"time": time, "name": f"{on} {condition} {day}"} | changes)

    return measure


@pytest.fixture
def report(model, tmp_path):
    def write(recordings, model=model, **options):
        table = write_report(model, recordings, tmp_path / "report.html", **options)
        return table, Parsed((tmp_path / "report.html").read_text("utf-8"))

    return write


@pytest.fixture(scope="session")
def saved_plant(tmp_path_factory):
    """A folder with a history and its model, after four weekly rounds. In the last two a gearbox
    has a damaged gear, and a pump a bad bearing and a loose foot. A fan is well, and the sensor of
    a mill has died. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("plant")
    faults = {
        GEARBOX: ("gearbox", {"gearbox-middle": "gear"}, ["gearbox-middle"]),
        PUMP: ("pump", {"motor-NDE": "outer", "pump-DE": "looseness"}, ["motor-NDE", "pump-DE"]),
        "fan 2": ("fan", {}, ["fan-DE"]),
        "mill": ("fan", {}, ["fan-DE"]),
    }

    def visit(week):
        for name, (kind, placed, points) in faults.items():
            time = datetime(2025, 1, 1) + timedelta(weeks=week)
            options = {"time": time, "random_state": week, "duration": 3, "severity": 1.5}
            made, _ = simulate_train(
                kind, machine=name, faults=placed if week > 4 else {}, **options
            )
            for recording in (
                recording
                for recording in made
                if recording.point in points and recording.direction != "A"
            ):
                is_dead = name == "mill" and week == 6
                yield replace(recording, signal=0 * recording.signal) if is_dead else recording

    healthy = [recording for week in range(3) for recording in visit(week)]
    model = cfdiag.Diagnoser().fit(healthy, ["normal"] * len(healthy))
    model.save(folder / "plant.cfdiag")
    history = cfdiag.History(folder / "plant.db")
    for week in range(3, 7):
        history.diagnose(model, list(visit(week)))
    return folder


@pytest.fixture
def plant(saved_plant, tmp_path):
    """A copy of that history, with the model beside it."""
    return cfdiag.History(shutil.copytree(saved_plant, tmp_path / "plant") / "plant.db")
