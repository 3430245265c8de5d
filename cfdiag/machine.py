"""Works out a machine's parts and forcing frequencies, as seen from one measuring point."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from cfdiag.bearing import Bearing
from cfdiag.errors import InputError
from cfdiag.labels import label_key
from cfdiag.shafts import Shaft, shaft_name, shafts_of
from cfdiag.train import Station, Train, belt_passes, is_on_driver, is_sleeve

BEARING_PARTS = "outer", "inner", "ball", "cage"
PARTS = "rolling bearing", "sleeve bearing", "gears", "belt", "vanes", "liquid", "motor"
_MAINS_HZ = 50.0, 60.0
_MOST_SLIP = 0.1  # of the synchronous speed; a small motor on a slowed drive comes near it
_MOST_SLIP_TO_INFER, _MOST_POLES_TO_INFER = 0.06, 12  # beyond these, nearly any speed would fit
_SPEED_ERROR = 0.02  # by which a motor may seem to outrun its field


class Forcing(NamedTuple):
    """One frequency at which a part of the machine shakes it.

    Attributes:
        source: shaft, mesh, vanes, belt, twice line, pole pass, outer, inner, ball or cage.
        part: in plain words, as in "the 17-tooth pinion on the middle shaft".
        shaft_hz: of the shaft that carries the part. It is the driver's for the belt and motor.
        is_local: whether the part is on this point's shaft, or is this point's own bearing.
    """

    source: str
    hz: float
    part: str
    shaft_hz: float
    is_local: bool


class Machine:
    """All the facts of a train, from one of its points. Make one with `Machine.of`.

    Attributes:
        kind: pump, fan, motor, gearbox, compressor or reciprocating; or None.
        bearings: this point's own, the nearest first.
        own_rises: the plant's own for `watch`, `plan` and `act` at this point, or None for each.
        line_hz: that of the motor's supply, if it is stated.
    """

    def __init__(self, station: Station, train: Train | None) -> None:
        # Without a train, the recording's facts are those of the whole machine.
        self._train = train or Train((Station.of(None, None, station.facts),))
        self._point, self._facts = station.point, self._train.facts | station.facts
        self._shafts, self._local = shafts_of(self._train, station)
        self._belt = belt_passes(self._facts)
        self.kind: str | None = self._facts.get("kind")
        self.line_hz: float | None = self._facts.get("line_hz")
        self.own_rises = tuple(
            station.facts.get(f"{priority}_rise") for priority in ("watch", "plan", "act")
        )
        self.bearings = tuple(bearing for bearing, at in self._local.bearings if self._is_here(at))
        self._possible = self._possible_parts()
        self._at_driver_1_hz = (*self._of_shafts(), *self._of_belt(), *self._of_bearings())

    @staticmethod
    def of(facts: Mapping[str, Any]) -> "Machine":
        """The machine of a recording with these facts, such as `vars(recording)`."""
        return _machine(Station.of(facts.get("point"), None, facts), facts.get("train"))

    def forcing(self, rpm: float) -> tuple[Forcing, ...]:
        """Every part's frequencies, when this point's own shaft turns at `rpm`. None at rest."""
        if not rpm > 0:
            return ()
        hz = rpm / 60 / self._local.ratio
        mechanical = (
            Forcing(source, order * hz, part, ratio * hz, is_local)
            for source, order, part, ratio, is_local in self._at_driver_1_hz
        )
        return (*mechanical, *self._of_motor(hz))

    def may_have(self, part: str) -> bool:
        """False only where the facts rule a part out, or make it implausible.

        The parts are "rolling bearing" and "sleeve bearing", at this point; and "gears", "belt",
        "vanes", "liquid" and "motor", anywhere in the train. Few machines have sleeves or pump a
        liquid, and much else looks like their faults, so those two must be stated.
        """
        if part not in self._possible:
            raise InputError(f"part is {part!r}; give one of {', '.join(self._possible)}")
        return self._possible[part]

    def _possible_parts(self) -> dict[str, bool]:
        facts, train = self._facts, self._train
        kinds = {self.kind, *(station.facts.get("kind") for station in train.stations)} - {None}
        points = [point for shaft in self._shafts for point in shaft.points]
        sleeves = [is_sleeve(bearing) for bearing in self.bearings]
        has_belt = bool(facts.keys() & {"belt", "belt_length", "driver_pulley", "driven_pulley"})
        # A change of speed that neither teeth nor a belt explain may be due to either.
        is_unexplained = not has_belt and not all(shaft.is_geared for shaft in self._shafts[1:])
        is_coupled = any(map(is_on_driver, points)) and any(map(train.is_driven, points))
        drivers = " ".join(label_key(point) for point in points if is_on_driver(point))
        is_electric = facts.keys() & {"poles", "line_hz"} or "motor" in kinds or "motor" in drivers

        def may_be(*others: str) -> bool:
            return not kinds or not kinds.isdisjoint(others)

        return {
            "rolling bearing": not sleeves or not all(sleeves),
            "sleeve bearing": any(sleeves),
            "gears": (
                "teeth" in facts
                or is_unexplained
                or may_be("gearbox", "compressor", "reciprocating")
            ),
            "belt": (
                has_belt
                or is_unexplained
                or (not is_coupled and may_be("fan", "motor", "compressor", "reciprocating"))
            ),
            "vanes": "vanes" in facts or may_be("pump", "fan", "compressor"),
            "liquid": "pump" in kinds,
            "motor": bool(is_electric) or not re.search("engine|turbine", drivers),
        }

    def _of_shafts(self) -> Iterator[Forcing]:
        for shaft in self._shafts:
            ratio, is_local = shaft.ratio, shaft is self._local
            yield Forcing("shaft", ratio, self._in_words(shaft), ratio, is_local)
            for teeth, point in shaft.gears.items():
                gear = "pinion" if teeth in shaft.pinions else "gear"
                part = f"the {teeth}-tooth {gear} on {self._in_words(shaft, point)}"
                yield Forcing("mesh", teeth * ratio, part, ratio, is_local)
            for vanes, point in shaft.vanes.items():
                yield Forcing("vanes", vanes * ratio, self._vanes(vanes, point), ratio, is_local)

    def _of_belt(self) -> Iterator[Forcing]:
        if self._belt:
            # It runs over the pulleys of two shafts.
            is_local = self._local is self._shafts[0] or len(self._shafts) == 2
            yield Forcing("belt", self._belt, "the belt", 1.0, is_local)

    def _of_bearings(self) -> Iterator[Forcing]:
        for shaft in self._shafts:
            for bearing, point in shaft.bearings:
                part = " ".join(filter(None, ["the", bearing.designation, "bearing"]))
                part += f" at {point}" if point else ""
                for source, order in _defect_orders(bearing):
                    ratio = shaft.ratio
                    yield Forcing(source, order * ratio, part, ratio, self._is_here(point))

    def _of_motor(self, hz: float) -> Iterator[Forcing]:
        if not self._possible["motor"]:
            return
        line, poles = self.line_hz, self._facts.get("poles")
        is_local = self._local is self._shafts[0]
        if poles and not line:
            fitting = (
                supply_hz
                for supply_hz in _MAINS_HZ
                if -_SPEED_ERROR < _slip(hz, supply_hz, poles) < _MOST_SLIP
            )
            line = next(fitting, None)
        for supply_hz in [line] if line else _MAINS_HZ:
            yield Forcing(
                "twice line",
                2 * supply_hz,
                f"the motor on its {supply_hz:g} Hz supply",
                hz,
                is_local,
            )
        if (
            line
            and (poles := poles or _poles(hz, line))
            and 0 < _slip(hz, line, poles) < _MOST_SLIP
        ):
            part = f"the rotor of the {poles}-pole motor"
            yield Forcing("pole pass", 2 * line - poles * hz, part, hz, is_local)

    def _is_here(self, point: str | None) -> bool:
        return label_key(point or "") == label_key(self._point or "")

    def _in_words(self, shaft: Shaft, point: str | None = None) -> str:
        """A coupled shaft has several names. It takes that of `point`, or else of this point."""
        points = [point, self._point if shaft is self._local else None, *shaft.points]
        if name := next(filter(None, map(shaft_name, points)), None):
            return f"the {name} shaft"
        if len(self._shafts) == 1:
            return "the shaft"
        if shaft is self._shafts[0]:
            return "the driver's shaft"
        return f"the shaft at {shaft.points[0]}" if shaft.points else "the driven shaft"

    def _vanes(self, count: int, point: str | None) -> str:
        kind = self._train.at(point).facts.get("kind") or self.kind
        owner = kind if kind in ("pump", "fan", "compressor") else shaft_name(point) or "rotor"
        return f"the {count} {'blades' if owner == 'fan' else 'vanes'} of the {owner}"


_machine = lru_cache(maxsize=4096)(Machine)


def _defect_orders(bearing: Bearing) -> list[tuple[str, float]]:
    """Those that are known, in turns of its shaft. A ball defect strikes both races each spin."""
    orders = (
        (part, order * (2 if part == "ball" else 1))
        for variant in bearing.variants()
        for part, order in zip(BEARING_PARTS, variant.orders, strict=True)
    )
    return [(part, order) for part, order in dict.fromkeys(orders) if order > 0]


def _slip(hz: float, line_hz: float, poles: int) -> float:
    """The share of the synchronous speed by which an induction motor lags."""
    return 1 - hz * poles / (2 * line_hz)


def _poles(hz: float, line_hz: float) -> int | None:
    """The poles of a motor that runs just under a synchronous speed."""
    poles = 2 * int(line_hz / hz)
    fits = 0 < poles <= _MOST_POLES_TO_INFER and _slip(hz, line_hz, poles) < _MOST_SLIP_TO_INFER
    return poles if fits else None
