"""Describes a machine train as its register does: each point's facts and shaft speed."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cfdiag.bearing import Bearing
from cfdiag.errors import InputError
from cfdiag.facts import REGISTERED
from cfdiag.labels import label_key

_BUILD = "bearing", "other_bearings", "teeth", *REGISTERED
_DRIVER = re.compile(r"motor|mtr|driver|engine|turbine|^m(?:[ -]?n?de|[io]b)\b")
_DRIVEN = re.compile(r"fan|blower|pump|compressor|driven|impeller|^[fp](?:[ -]?n?de|[io]b)\b")


class Sleeve(Bearing):
    """A plain bearing, which has no defect orders. Its class tells it from an unlisted one."""


SLEEVE = Sleeve(designation="sleeve")


def is_sleeve(bearing: Bearing) -> bool:
    return vars(bearing) == vars(SLEEVE)


def bearings_of(facts: Mapping[str, Any]) -> list[Any]:
    """The bearings among a recording's facts, the nearest first."""
    return [
        bearing
        for bearing in (facts.get("bearing"), *(facts.get("other_bearings") or ()))
        if bearing
    ]


@dataclass(frozen=True)
class Station:
    """What is known of one measuring point, or of the whole machine if `point` is None."""

    point: str | None
    rpm: float | None
    items: tuple[tuple[str, Any], ...]
    designations: tuple[str | None, ...]  # bearings compare by their orders alone

    @classmethod
    def of(cls, point: str | None, rpm: float | None, facts: Mapping[str, Any]) -> Self:
        known = ((name, value) for name in _BUILD if (value := facts.get(name)))
        items = tuple(
            (name, tuple(value) if isinstance(value, list) else value) for name, value in known
        )
        return cls(point, rpm, items, tuple(bearing.designation for bearing in bearings_of(facts)))

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self.items)


@dataclass(frozen=True, repr=False)
class Train:
    """The rows of one machine in a register. `read_register` gives each of its points a copy."""

    stations: tuple[Station, ...]

    def at(self, point: str | None) -> Station:
        """The row of a point, or of the whole machine. It is empty if there is none."""
        key = label_key(point or "")
        found = (station for station in self.stations if label_key(station.point or "") == key)
        return next(found, Station(point, None, (), ()))

    @property
    def facts(self) -> dict[str, Any]:
        """The machine's facts, and then those of any point: `poles` may stand beside the motor."""
        rows = self.at(None), *self.stations
        return {name: value for station in reversed(rows) for name, value in station.items}

    @property
    def driver_rpm(self) -> float | None:
        """The machine's speed, or else that of a point on its motor, or else the first given."""
        drivers = (station for station in self.stations if is_on_driver(station.point))
        return next(
            (station.rpm for station in (self.at(None), *drivers, *self.stations) if station.rpm),
            None,
        )

    def ratio(self, point: str | None) -> float:
        """Turns of a point's shaft for one turn of the driver."""
        if (rpm := self.at(point).rpm) and (driver_rpm := self.driver_rpm):
            return rpm / driver_rpm
        return (pulley_ratio(self.facts) or 1.0) if self.is_driven(point) else 1.0

    def is_driven(self, point: str | None) -> bool:
        """Whether a point's name or its parts show that it is on the driven machine."""
        if not point or is_on_driver(point):
            return False
        parts = self.at(point).facts.keys() & {"vanes", "driven_pulley"}
        return bool(parts or _DRIVEN.search(label_key(point)))

    def __repr__(self) -> str:
        return f"Train({', '.join(station.point or 'the machine' for station in self.stations)})"


def is_on_driver(point: str | None) -> bool:
    return bool(_DRIVER.search(label_key(point or "")))


def pulley_ratio(facts: Mapping[str, Any]) -> float | None:
    """Turns of the driven pulley for one turn of the driver's."""
    driver, driven = facts.get("driver_pulley"), facts.get("driven_pulley")
    return driver / driven if driver and driven else None


def belt_passes(facts: Mapping[str, Any]) -> float | None:
    """Passes of the belt for one turn of the driver, as stated or from the drive's dimensions."""
    driver, driven = facts.get("driver_pulley"), facts.get("driven_pulley")
    length, apart = facts.get("belt_length"), facts.get("centre_distance")
    if not length and driver and driven and apart:
        if apart < (driver + driven) / 2:
            raise _does_not_fit("centre_distance", apart)
        length = 2 * apart + math.pi * (driver + driven) / 2 + (driven - driver) ** 2 / (4 * apart)
    if facts.get("belt") or not (length and driver):
        return facts.get("belt")
    if length <= math.pi * max(driver, driven or 0):
        raise _does_not_fit("belt_length", length)
    return math.pi * driver / length


def _does_not_fit(name: str, size: float) -> InputError:
    return InputError(
        f"{name} is {size:g} mm, which is too short for the pulleys; "
        "give each size its unit, as in 250 mm or 98 in"
    )
