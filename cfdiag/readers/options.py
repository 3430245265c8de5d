"""Defines and checks the facts that a caller may give about the recordings to be read."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from cfdiag.bearing import Bearing
from cfdiag.readers.catalogue import read_catalogue
from cfdiag.readers.facts import Catalogue, given_facts
from cfdiag.readers.machines import read_register
from cfdiag.register import Facts, Register
from cfdiag.units import Sensitivity


class Options(TypedDict, total=False):
    """Lists the keyword arguments of `read`, `describe`, `read_manifest` and `gather`."""

    rpm: float | str | None
    tacho: str | int | None
    bearing: Bearing | str | Iterable[Bearing | str] | None
    other_bearings: Iterable[Bearing | str]
    teeth: Iterable[int] | str
    unit: str | None
    sensitivity: Sensitivity | str | None
    machine: str | None
    point: str | None
    direction: str | None
    kind: str | None
    kw: float | str | None
    mounting: str | None
    line_hz: float | str | None
    poles: int | str | None
    vanes: int | str | None
    belt: float | str | None
    driver_pulley: float | str | None
    driven_pulley: float | str | None
    belt_length: float | str | None
    centre_distance: float | str | None
    alert: float | str | None
    danger: float | str | None
    watch_rise: float | str | None
    plan_rise: float | str | None
    act_rise: float | str | None
    criticality: int | str | None
    machines: Any
    catalogue: Any


class Given(NamedTuple):
    """Holds the options after they have been parsed and checked."""

    facts: Facts
    register: Register | None
    catalogue: Catalogue | None

    @classmethod
    def of(cls, options: Options) -> "Given":
        if not options:
            return cls({}, None, None)
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        facts = dict(options)
        machines, table = facts.pop("machines", None), facts.pop("catalogue", None)
        catalogue = None if table is None else read_catalogue(table)
        register = None if machines is None else read_register(machines, catalogue=catalogue)
        return cls(given_facts(facts, catalogue), register, catalogue)
