import json
import pickle

import numpy as np
import pytest

from cfdiag import Bearing, Error, Recording, Register
from cfdiag.register import facts_from_state

SMALL, UNLISTED = Bearing.from_designation(6205), Bearing.from_designation(6309)
PUMP = {"machine": "P-1", "rpm": 1480, "kw": 55, "mounting": "rigid", "teeth": (23,), "unit": "mV"}
DRIVE_END = {"machine": "p-1", "point": "DE", "rpm": 740, "sensitivity": "100 mV/g"}
DRIVE_END |= {"bearing": UNLISTED, "other_bearings": [SMALL]}
REGISTER = Register.noted([PUMP, DRIVE_END])


def recording(**facts):
    return Recording(np.zeros(100), 1000, **facts)


def test_a_point_has_its_machines_facts_unless_it_has_its_own():
    filled = REGISTER.filled(recording(machine="P-1 ", point="de"))
    assert (filled.rpm, filled.kw, filled.teeth) == (740, 55, (23,))
    assert filled.bearings == (UNLISTED, SMALL)
    assert filled.physical_unit.size == pytest.approx(0.0980665)
    other = REGISTER.filled(recording(machine="P-1", point="NDE"))
    assert (other.rpm, other.bearings) == (1480, ())


def test_a_recordings_own_facts_stay():
    own = recording(machine="P-1", point="DE", rpm=0, bearing=SMALL, unit="m/s2")
    filled = REGISTER.filled(own)
    assert (filled.rpm, filled.bearings, filled.unit, filled.kw) == (0, (SMALL,), "m/s2", 55)


def test_a_recording_that_lacks_nothing_is_not_copied():
    whole = REGISTER.filled(recording(machine="P-1", point="DE"))
    for one in whole, recording(), recording(machine="another"):
        assert REGISTER.filled(one) is one


@pytest.mark.parametrize(
    ("known", "own", "step"),
    [
        ({"unit": "g"}, {"sensitivity": "100 mV/g"}, 10),
        ({"sensitivity": "100 mV/g"}, {"unit": "counts"}, None),
        ({"sensitivity": "100 mV/g"}, {"bits": 16}, None),
        ({"unit": "g"}, {"bits": 16}, None),
        ({"sensitivity": "50 g/FS"}, {}, None),
        ({"sensitivity": "4096 counts/g"}, {"bits": 16}, 8),
        ({"sensitivity": "4096 counts/g"}, {}, 1 / 4096),
    ],
)
def test_another_loggers_scale_is_not_forced_on_a_signal(known, own, step):
    register = Register.noted([{"machine": "a", "kw": 20, **known}])
    filled = register.filled(recording(machine="a", **own))
    unit = filled.physical_unit
    assert filled.kw == 20 and (unit and unit.size) == (step and pytest.approx(step * 9.80665))


def test_the_newer_facts_come_first():
    later = [recording(machine="P-1", kw=75), recording(machine="P-1", rpm=0), recording(rpm=5)]
    merged = REGISTER | Register.noted(later)
    assert len(merged) == 2 and REGISTER.facts("P-1")["kw"] == 55
    assert (merged.facts("P-1")["kw"], merged.facts("P-1")["rpm"]) == (75, 1480)


def test_only_the_chosen_facts_are_noted():
    assert Register.noted([PUMP], facts=["kw"]).facts("P-1") == {"kw": 55}


def test_it_survives_json_and_pickling():
    stored = Register.noted(map(facts_from_state, json.loads(json.dumps(REGISTER.state()))))
    for copy in stored, pickle.loads(pickle.dumps(REGISTER)):
        assert copy == REGISTER != Register()
        assert copy.facts("P-1", "DE") == REGISTER.facts("P-1", "DE")
        assert copy.facts("P-1", "DE")["bearing"].note == UNLISTED.note


@pytest.mark.parametrize("state", [5, [5], {"machine": "a", "bearing": {"x": 1}}, {"kw": -1}])
def test_a_damaged_state_is_an_error(state):
    with pytest.raises(Error):
        facts_from_state(state)
