"""Parses facts about a machine and its sensor, as people type them in a cell or an option."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from cfdiag.bearing import ORDERS, Bearing
from cfdiag.errors import InputError
from cfdiag.facts import NO_UNIT, PLAIN, checked
from cfdiag.readers.cells import MISSING
from cfdiag.readers.spelling import HERTZ, RPM, plain, quantity
from cfdiag.recording import stated_facts
from cfdiag.register import Facts, bearing_facts
from cfdiag.train import SLEEVE
from cfdiag.units import Sensitivity, checked_unit

Catalogue = Mapping[str, Bearing]

GEOMETRY = "balls", "ball_diameter", "pitch_diameter"
_BETWEEN_BEARINGS = re.compile(r"[,;&\n]|\sand\s|\s/\s(?=[a-z ]*\d{3})", re.IGNORECASE)
_SLEEVE = re.compile(
    r"(?:sleeve|journal|plain|babbitt|white[ -]?metal|tilting[ -]pad|fluid[ -]film)s?"
    r"(?: bearings?)?"
)
# A slash or a space also stands inside a designation, as in SKF 6205/C3.
_BETWEEN_NUMBERS = re.compile(r"(\d{4}.*?)[/\s]+(?=(?:[a-z]{3,7} )?[a-z]{0,7}\d{4})", re.IGNORECASE)


def parsed(
    name: str, text: str, unit: str = "", decimal: str | None = None, place: str | None = None
) -> Any:
    """Parse the fact `name` from text.

    `unit` comes from the column's heading, `decimal` is the file's decimal mark, and `place` is the
    file's name.
    """
    try:
        value = PARSERS[name](text, unit, decimal)
        return checked(name, value, place) if name in PLAIN else value
    except InputError as error:
        is_named = str(error).startswith(f"{name} is ")
        raise InputError(str(error) if is_named else f"{name} is {text!r}: {error}") from None


def is_blank_or_unknown(text: str) -> bool:
    """Tell whether a cell is blank, or says that its value is not known."""
    if not (text := plain(text)):
        return True
    return bool(MISSING.fullmatch(text)) and not re.search("inf|∞|#(?!n/a)", text)


def given_facts(given: Mapping[str, Any], catalogue: Catalogue | None = None) -> Facts:
    """Turn a caller's facts, any of which may be text, into arguments of `Recording`."""
    facts = {name: value for name, value in given.items() if value is not None}
    named = [facts.pop(name, ()) for name in ("bearing", "other_bearings")]
    for name, value in facts.items():
        if name in PARSERS and (isinstance(value, str) or name == "unit"):
            facts[name] = None if is_blank_or_unknown(str(value)) else parsed(name, str(value))
    return stated_facts(facts) | bearing_facts(bearings_in(named, catalogue))


def bearings_in(given: Any, catalogue: Catalogue | None = None) -> list[Bearing]:
    """Parse text like `6205+6203`, or a list of such texts and of `Bearing` objects."""
    if isinstance(given, Bearing):
        return [given]
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [bearing for part in given for bearing in bearings_in(part, catalogue)]
    if catalogue and str(given) in catalogue:
        return [Bearing.from_designation(given, catalogue)]
    bearings = []
    for part in str(given).split("+"):
        if "=" in part:
            bearings.append(_bearing_from_numbers(part))
        else:
            for piece in _BETWEEN_BEARINGS.split(part.strip(",; ")):
                names = _BETWEEN_NUMBERS.sub(r"\1;", piece).split(";")
                bearings += [_bearing_by_name(name.strip(), catalogue) for name in names]
    return bearings


def bearings_of_row(cells: Mapping[str, Any], look_up: Callable[[str], list[Bearing]]) -> Facts:
    """Return a row's bearings as facts. Orders in the row replace those of the first bearing."""
    orders = {key: cells[key] for key in ORDERS if cells.get(key) is not None}
    try:
        bearings = (
            [] if is_blank_or_unknown(cells.get("bearing") or "") else look_up(cells["bearing"])
        )
    except InputError:
        if not orders:
            raise
        bearings = []  # A bearing whose orders are given may have any name.
    if orders:
        if bearings[:1] == [SLEEVE]:  # A sleeve has no orders, so these belong to another bearing.
            return bearing_facts([*bearings, Bearing(**orders)])
        bearings = [replace((bearings or [Bearing()])[0], **orders, note=None), *bearings[1:]]
    return bearing_facts(bearings)


def _bearing_by_name(name: str, catalogue: Catalogue | None) -> Bearing:
    return SLEEVE if _SLEEVE.fullmatch(plain(name)) else Bearing.from_designation(name, catalogue)


def _bearing_from_numbers(text: str) -> Bearing:
    parts = re.split(r"[,;\s]+", re.sub(r"\s*=\s*", "=", text.lower().strip(",; ")))
    given: dict[str, Any] = dict(part.partition("=")[::2] for part in parts)
    if len(given) == len(parts) and given.keys() <= set(ORDERS):
        return Bearing(**given)
    if len(given) == len(parts) and given.keys() - {"contact_angle"} == set(GEOMETRY):
        return Bearing.from_geometry(**given)
    raise InputError(
        f"{text!r}: give orders like bpfo=3.58,bpfi=5.42,bsf=2.36,ftf=0.4, "
        "or a geometry like balls=9,ball_diameter=7.94,pitch_diameter=39.04,contact_angle=0"
    )


def _positive_quantity(
    name: str, units: Mapping[str, float], text: str, unit: str, decimal: str | None
) -> float:
    number = quantity(text, units, "" if units is NO_UNIT else unit, decimal)
    is_exempt = name == "severity" or (name, number) == ("rpm", 0)
    if not (is_exempt or 0 < number < math.inf):
        raise InputError("it must be a number above zero")
    return number


def _teeth(text: str, *_: Any) -> tuple[int, ...]:
    parts = re.split(r"[+,;/&\s]+", text.strip("()[], "))
    counts = [re.fullmatch(r"([1-9]\d*)(?:\.0)?[tT]?", part) for part in parts]
    if not all(counts):
        raise InputError("give whole numbers, as in 23+41")
    return tuple(int(count[1]) for count in counts if count)


def _sensitivity(text: str, unit: str, _: str | None) -> Sensitivity:
    is_bare = re.fullmatch(r"[\d.,\s]+", text)
    return Sensitivity.parse(f"{text} {unit}" if unit and is_bare else text)


def _tacho(text: str, *_: Any) -> str:
    if plain(text) in ("yes", "no", "true", "false"):
        raise InputError("give the name of the tachometer's channel, or its position from 1")
    return text


_UNITS: dict[str, Mapping[str, float]] = {"rate": HERTZ, "rpm": RPM}
_UNITS |= dict.fromkeys(("severity", *ORDERS), NO_UNIT)
_UNITS |= {name: fact.units for name, fact in PLAIN.items() if fact.units}
PARSERS: dict[str, Callable[[str, str, str | None], Any]] = {
    **dict.fromkeys(PLAIN, lambda text, *_: text),
    **{name: partial(_positive_quantity, name, units) for name, units in _UNITS.items()},
    "teeth": _teeth,
    "unit": lambda text, *_: checked_unit(text),
    "sensitivity": _sensitivity,
    "tacho": _tacho,
}
