"""Keeps what is known of each machine and measuring point, so that it is given only once."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, replace
from typing import Any, NamedTuple, Self

from cfdiag.bearing import Bearing
from cfdiag.errors import InputError
from cfdiag.facts import PLAIN, REGISTERED, is_near
from cfdiag.labels import label_key
from cfdiag.recording import Recording, stated_facts
from cfdiag.train import SLEEVE, Station, Train, bearings_of, is_sleeve, pulley_ratio
from cfdiag.units import FULL_SCALE, in_full_scale, physical_unit, plain_unit, unit_named

Facts = dict[str, Any]  # arguments of Recording, without those that are not known

_BEARINGS, _SCALE = ("bearing", "other_bearings"), ("unit", "sensitivity")
FACTS = ("rpm", *_BEARINGS, "teeth", *_SCALE, *REGISTERED, "train")


class Row(NamedTuple):
    """`point` is None for the machine as a whole. `place` is where errors say that it stands."""

    machine: str
    point: str | None
    facts: Facts
    place: str = "the register"


class Register:
    """The facts of machines and of their points. A point has its machine's unless it has its own.

    Make one with `cfdiag.read_register` or `Register.noted`. It never changes: `old | new` is
    another, in which the facts of `new` come first. Names match in any letter case.
    """

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._rows: dict[tuple[str, str], Row] = {}
        self._add(rows)

    def _add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            key = _key(row.machine, row.point)
            if earlier := self._rows.get(key):
                facts = row.facts | lacking(row.facts, earlier.facts)
                row = earlier._replace(facts=facts, place=row.place)
            self._rows[key] = row

    @classmethod
    def noted(cls, items: Iterable[Any], facts: Iterable[str] = FACTS) -> Self:
        """These `facts` of recordings, or of mappings with the arguments of `Recording`.

        A later item's facts replace an earlier one's. Items with no machine are passed over.
        """
        rows, names = [], ("machine", "point", *facts)
        for item in items:
            given = item if isinstance(item, Mapping) else vars(item)
            known = stated_facts({name: given.get(name) for name in names})
            machine, point = known.pop("machine", None), known.pop("point", None)
            if known.get("rpm") == 0:  # it was stopped, which says nothing of how it runs
                del known["rpm"]
            if machine and known:
                rows.append(Row(machine, point, known))
        return cls(rows)

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def linked(self) -> "Register":
        """A copy in which each row of a machine with several rows or shafts has its `train`.

        Only a typed register can be linked. Recordings' speeds are of different days, so their
        ratios mean nothing.
        """
        stations: dict[str, list[Station]] = {}
        for (machine, _), row in self._rows.items():
            station = Station.of(row.point, row.facts.get("rpm"), row.facts)
            stations.setdefault(machine, []).append(station)
        trains = {
            machine: {"train": Train(tuple(rows))}
            for machine, rows in stations.items()
            if len(rows) > 1 or pulley_ratio(rows[0].facts)
        }
        return Register(
            row._replace(facts=row.facts | trains.get(machine, {}))
            for (machine, _), row in self._rows.items()
        )

    def facts(self, machine: str | None, point: str | None = None) -> Facts:
        """What is known of a machine or of one of its points, as arguments of `Recording`."""
        known: Facts = {}
        for row in self._serving(machine, point):
            added = lacking(known, row.facts)
            if row.point is None and "rpm" in added and (train := row.facts.get("train")):
                added["rpm"] *= train.ratio(point)  # pulleys give a driven point its speed
            known |= added
        return known

    def filled(self, recording: Recording) -> Recording:
        """The recording with the facts that it lacks, or itself if there are none. Its own stay."""
        known = self.facts(recording.machine, recording.point)
        if not known:
            return recording
        lacked = lacking({name: getattr(recording, name) for name in FACTS}, known)
        if any(name in lacked for name in _SCALE) and not _suits(lacked, recording):
            lacked = {name: value for name, value in lacked.items() if name not in _SCALE}
        return replace(recording, **lacked) if lacked else recording

    def agreed(self, stated: Facts) -> Facts:
        """What the register adds to a recording's `stated` facts. It is an error if they differ.

        Speeds and line frequencies vary, so a recording's own are no contradiction.
        """
        machine, point = stated.get("machine"), stated.get("point")
        known = self.facts(machine, point)
        if name := contradicted(stated, known):
            raise InputError(
                f"{name} is {shown(stated, name)}, but {shown(known, name)} in "
                f"{self.place(machine, point, name)}; correct one of the two"
            )
        added = lacking(stated, known)
        if (mine := bearings_of(stated)) and (others := bearings_of(known)):
            for at, bearing in enumerate(mine):
                if match := next((other for other in others if _may_be(bearing, other)), None):
                    others.remove(match)
                    mine[at] = (
                        bearing if any(astuple(bearing)) and not bearing.is_estimate else match
                    )
            added |= bearing_facts([*mine, *others])
        return added

    def place(self, machine: str | None, point: str | None, fact: str) -> str:
        """Where a fact of this machine or point was given."""
        return next(row.place for row in self._serving(machine, point) if fact in row.facts)

    def only(self, machine: str | None, point: str | None) -> "Register":
        """The part that concerns one point, to send along with its recording."""
        return Register(self._serving(machine, point))

    def without(self, points: Iterable[tuple[str, str | None]]) -> "Register":
        """A copy without the rows of these machines and points."""
        rest = Register()
        rest._rows = self._rows.copy()
        for machine, point in points:
            rest._rows.pop(_key(machine, point), None)
        return rest

    def state(self) -> list[dict[str, Any]]:
        """The rows in plain JSON values."""
        return [
            {"machine": row.machine, "point": row.point} | facts_state(row.facts)
            for _, row in sorted(self._rows.items())
        ]

    def _serving(self, machine: str | None, point: str | None) -> list[Row]:
        if not (machine and self._rows):
            return []
        keys = [_key(machine, point), _key(machine, None)] if point else [_key(machine, None)]
        return [self._rows[key] for key in keys if key in self._rows]

    def __or__(self, newer: "Register") -> "Register":
        both = self.without(())
        both._add(newer._rows.values())
        return both

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Register) and self.state() == other.state()

    def __hash__(self) -> int:
        return hash(frozenset(self._rows))

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        machines = len({machine for machine, _ in self._rows})
        return f"Register({machines} machines, {len(self)} rows)"


def facts_state(facts: Facts) -> dict[str, Any]:
    return {name: _plain(name, facts[name]) for name in FACTS if name in facts}


def facts_from_state(state: Mapping[str, Any]) -> Facts:
    try:
        stored = (Bearing(**stored_bearing) for stored_bearing in bearings_of(state))
        facts = {
            **state,
            **bearing_facts(SLEEVE if is_sleeve(bearing) else bearing for bearing in stored),
        }
        if rows := state.get("train"):
            rows = [facts_from_state(row) for row in rows]
            facts["train"] = Train(tuple(Station.of(r.get("point"), r.get("rpm"), r) for r in rows))
        return stated_facts(facts)
    except (TypeError, AttributeError) as error:
        raise InputError(f"the stored register is damaged: {error}") from error


def lacking(stated: Mapping[str, Any], known: Facts) -> Facts:
    """Those of the `known` facts that `own` lacks, and that leave its meaning as it is."""
    lacked = {name: value for name, value in known.items() if _is_open(stated.get(name))}
    if bearings_of(stated):
        lacked = {name: value for name, value in lacked.items() if name not in _BEARINGS}
    if stated.get("sensitivity") and unit_named(lacked.get("unit")):
        del lacked["unit"]  # it would say that the sensitivity has been applied already
    return lacked


def contradicted(stated: Facts, known: Facts) -> str | None:
    """The first fact that cannot be as both have it."""
    mine, others = bearings_of(stated), bearings_of(known)
    fewer, more = sorted((mine, others), key=len)
    if not all(any(_may_be(bearing, other) for other in more) for bearing in fewer):
        return "bearing"
    both = (name for name in _IS_SAME if stated.get(name) and known.get(name))
    return next((name for name in both if not _IS_SAME[name](stated[name], known[name])), None)


def shown(facts: Facts, name: str) -> str:
    """A fact as it would be typed."""
    value = bearings_of(facts) if name == "bearing" else facts[name]
    if name in ("bearing", "teeth"):
        return "+".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def bearing_facts(bearings: Iterable[Bearing]) -> Facts:
    """Bearings near one sensor, the nearest first, as arguments of `Recording`."""
    listed = tuple(bearings)
    facts = {"bearing": listed[0], "other_bearings": listed[1:]} if listed else {}
    return {name: value for name, value in facts.items() if value}


def _suits(lacked: Facts, recording: Recording) -> bool:
    """Whether a unit and a sensitivity, which may be another logger's, can be this signal's."""
    unit, sensitivity = (lacked.get(name, getattr(recording, name)) for name in _SCALE)
    if unit_named(recording.unit) or (recording.bits and unit_named(unit)):
        return False
    try:
        if recording.bits is not None:
            unit, sensitivity = in_full_scale(unit, sensitivity, recording.bits)
        physical_unit(unit, sensitivity)
    except InputError:
        return False
    is_for_audio = FULL_SCALE in (unit, sensitivity and sensitivity.gives)
    return recording.bits is not None or not is_for_audio


def _may_be(bearing: Bearing, other: Bearing) -> bool:
    return is_sleeve(bearing) == is_sleeve(other) and bearing.may_be(other)


def _key(machine: str, point: str | None) -> tuple[str, str]:
    return label_key(machine), label_key(point or "")


def _is_open(value: Any) -> bool:
    return value is None or (isinstance(value, tuple) and not value)


def _plain(name: str, value: Any) -> Any:
    if name == "train":
        return [
            {"point": station.point, "rpm": station.rpm} | facts_state(station.facts)
            for station in value.stations
        ]
    if name == "bearing":
        return dict(vars(value))
    if name == "other_bearings":
        return [dict(vars(bearing)) for bearing in value]
    return list(value) if name == "teeth" else str(value) if name == "sensitivity" else value


def _is_same_sensor(first: Any, other: Any) -> bool:
    sizes = first.unit.size / first.output, other.unit.size / other.output
    return (first.gives, first.unit.kind) == (other.gives, other.unit.kind) and is_near(*sizes)


_IS_SAME = {
    "unit": lambda first, other: plain_unit(first) == plain_unit(other),
    "sensitivity": _is_same_sensor,
    "teeth": lambda first, other: set(first) <= set(other) or set(other) <= set(first),
    **{name: is_same for name in REGISTERED if (is_same := PLAIN[name].is_same)},
}
