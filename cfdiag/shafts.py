"""Finds the distinct shafts of a machine train, and the gears, vanes and bearings on each."""

import math
import re
from dataclasses import dataclass, field
from itertools import product

from cfdiag.bearing import Bearing
from cfdiag.facts import is_near
from cfdiag.labels import label_key
from cfdiag.train import Station, Train, bearings_of, pulley_ratio

# What a point's name says of the end and the direction, and not of the shaft.
_POSITION = re.compile(
    r"\b(?:(?:non[ -]?)?drive[ -]end|n?de|ode|[io]b|(?:in|out)board|bearing|shaft|\d*[hva]|\d+)\b",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Shaft:
    """One speed in a train. Shafts that are coupled directly count as one.

    Attributes:
        ratio: its turns for one turn of the driver.
        points: those on it.
        gears, vanes: each count of teeth or vanes, and the point that it was given at.
        bearings: each with its point.
        pinions: the tooth counts that are the smaller of a pair in mesh.
        is_geared: whether a pair of gears explains its speed.
    """

    ratio: float
    points: list[str] = field(default_factory=list)
    gears: dict[int, str | None] = field(default_factory=dict)
    vanes: dict[int, str | None] = field(default_factory=dict)
    bearings: list[tuple[Bearing, str | None]] = field(default_factory=list)
    pinions: set[int] = field(default_factory=set)
    is_geared: bool = False


def shafts_of(train: Train, measured_at: Station) -> tuple[list[Shaft], Shaft]:
    """Every shaft, the driver's first, and the one that the recording's `own` point is on."""
    shafts, whole = [Shaft(1.0)], train.at(None).facts
    key = label_key(measured_at.point or "")
    stations = {label_key(station.point): station for station in train.stations if station.point}
    listed = stations[key].facts if key in stations else {}
    stations[key] = Station.of(measured_at.point, None, listed | _added(measured_at, whole))
    for station in stations.values():
        shaft, facts = _shaft_at(shafts, train.ratio(station.point)), station.facts
        shaft.points += [station.point] if station.point else []
        shaft.bearings += [
            (bearing, station.point) for bearing in bearings_of(facts) or bearings_of(whole)
        ]
        _add_parts(shaft, station.point, facts.get("teeth", ()), facts.get("vanes"))
    if ratio := pulley_ratio(train.facts | measured_at.facts):
        _shaft_at(shafts, ratio, within=0.05)  # a belt creeps, and diameters are often outer ones
    # On the machine's own row, teeth go with its rpm, and vanes with what is driven.
    _add_parts(shafts[0], None, whole.get("teeth", ()), None)
    _add_parts(max(shafts, key=_distance), None, (), whole.get("vanes"))
    local = _shaft_at(shafts, train.ratio(measured_at.point))
    _mesh_gears(shafts)
    return shafts, local


def shaft_name(point: str | None) -> str | None:
    """What a point's name calls its shaft: `motor` for `motor DE`, and None for `3H`."""
    words = " ".join(_POSITION.sub(" ", re.sub(r"[_/]", " ", point or "")).split()).strip(" -.,()")
    return words if re.search(r"[^\W\d]{3}", words) else None


def _added(measured_at: Station, whole: dict) -> dict:
    """A recording's facts, without the teeth and vanes that it only inherits from its machine."""
    return {
        name: value
        for name, value in measured_at.items
        if name not in ("teeth", "vanes") or value != whole.get(name)
    }


def _shaft_at(shafts: list[Shaft], ratio: float, within: float = 0.01) -> Shaft:
    """The shaft that turns at this ratio, which is added if it is new. Typed speeds are rounded."""
    nearest = min(shafts, key=lambda shaft: abs(shaft.ratio - ratio))
    if math.isclose(nearest.ratio, ratio, rel_tol=within):
        return nearest
    shafts.append(Shaft(ratio))
    return shafts[-1]


def _add_parts(shaft: Shaft, point: str | None, teeth: tuple[int, ...], vanes: int | None) -> None:
    for count in teeth:
        shaft.gears.setdefault(count, point)
    if vanes:
        shaft.vanes.setdefault(vanes, point)


def _mesh_gears(shafts: list[Shaft]) -> None:
    """Make a speed exact where tooth counts explain it, so that both gears mesh at the same Hz."""
    ordered = sorted(shafts, key=_distance)
    for at, shaft in enumerate(ordered):
        pairs = [
            (earlier.ratio * theirs / mine, earlier, theirs, mine)
            for earlier in ordered[:at]
            for theirs, mine in product(earlier.gears, shaft.gears)
        ]
        if not pairs:
            continue
        ratio, earlier, theirs, mine = min(pairs, key=lambda pair: abs(pair[0] - shaft.ratio))
        if is_near(ratio, shaft.ratio):
            shaft.ratio, shaft.is_geared = ratio, True
            (shaft if mine < theirs else earlier).pinions.add(min(mine, theirs))


def _distance(shaft: Shaft) -> float:
    """How far its speed is from the driver's."""
    return abs(math.log(shaft.ratio))
