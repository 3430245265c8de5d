import json
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count

import pytest

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.finding import Finding, findings_text, in_words
from cfdiag.history.writing import RESULTS, put

START = datetime(2024, 1, 1)
OUTER = Finding("outer", "outer-race bearing defect", "replace the bearing")
_FOUND = {
    "ok": ("normal", "normal", "No action."),
    "watch": ("unknown", "unexplained", "An unexplained change: measure again sooner."),
    "plan": ("fault", "outer", "Outer-race bearing defect: replace the bearing at the next stop."),
    "act": ("fault", "outer", "Outer-race bearing defect: replace the bearing now."),
    "bad": ("bad data", None, "No valid data: check the sensor."),
}


def _as_diagnosed(findings):
    found, remedy = in_words(findings) if findings else ("an unexplained change", "inspect it")
    return {
        "verdict": "fault" if findings else "unknown",
        "condition": "+".join(sorted(finding.condition for finding in findings)) or "unexplained",
        "findings": findings_text(findings) if findings else None,
        "summary": found.capitalize(),
        "action": f"{found.capitalize()}: {remedy} at the next stop.",
    }


@pytest.fixture
def history(tmp_path):
    return cfdiag.History(tmp_path / "plant.db")


@pytest.fixture
def note(history):
    """Adds made-up results, a day apart unless `days` says otherwise. None is undated.

    They may be given a `direction`, an `rpm`, and the `findings` of those that are not ok.
    """
    numbers = count()

    def note(priorities, machine="pump", point=None, days=None, rises=None, rate=None, **given):
        priorities = priorities.split()
        days = range(len(priorities)) if days is None else days
        with history.transaction(write=True) as db:
            for at, (priority, day) in enumerate(zip(priorities, days, strict=True)):
                result = dict.fromkeys(("name", *RESULTS)) | {"machine": machine, "point": point}
                result |= zip(("verdict", "condition", "action"), _FOUND[priority], strict=True)
                result["priority"] = None if priority == "bad" else priority
                result["rise"] = None if rises is None else rises[at]
                result["time"] = None if day is None else START + timedelta(days=day)
                result["summary"] = result["action"].partition(":")[0]
                result["findings"] = findings_text([OUTER]) if priority in ("plan", "act") else None
                if "findings" in given and priority != "ok":
                    result |= _as_diagnosed(given["findings"])
                result["direction"], result["rpm"] = given.get("direction"), given.get("rpm", 1500)
                put(db, result, str(next(numbers)), facts=json.dumps({"rate": rate}))
        status = history.status(as_of="newest").set_index("machine")
        return status.loc[machine.strip().lower()] if machine else status.iloc[0]

    return note


@pytest.fixture(scope="session")
def pump():
    """Simulated recordings of one machine, a day apart from day `start`."""

    def pump(condition, count, start=0):
        made, _ = simulate(
            conditions=condition, per_condition=count, machines="pump", random_state=start
        )
        days = (START + timedelta(days=start + at) for at in range(count))
        return [
            replace(recording, time=day, unit="g")
            for recording, day in zip(made, days, strict=True)
        ]

    return pump


@pytest.fixture
def model(pump):
    return cfdiag.Diagnoser().fit(pump("normal", 8), ["normal"] * 8)
