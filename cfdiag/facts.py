"""Lists the facts of a machine and its sensor that are one number or one word.

A field of `PlainFacts` is an argument of `Recording` and of the readers, a column of manifests
and registers, a command-line option, and part of what a model remembers. A new one needs a line
in `readers.options.Options` too, which only type checkers read.
"""

import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any, NamedTuple

from cfdiag.errors import InputError, InputWarning, positive

POWER = {"": 1.0, "kw": 1.0, "w": 1e-3, "mw": 1e3, "hp": 0.7457, "ps": 0.7355, "cv": 0.7355}  # kW
LENGTH = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1e3}  # mm
LENGTH |= dict.fromkeys(("in", "in.", "inch", "inches", '"', "”"), 25.4)
VELOCITY = {"": 1.0, "mm/s": 1.0, "mm/s rms": 1.0, "mm/sec": 1.0, "in/s": 25.4, "ips": 25.4}  # mm/s
NO_UNIT = {"": 1.0}
_RANKS = dict(zip("abcde", range(1, 6), strict=True))
_RANKS |= {"critical": 1, "very high": 1, "high": 2, "medium": 3, "low": 4, "very low": 5}
_SAME_WITHIN = 0.02  # a nameplate rounds 75 hp to 55 kW

Check = Callable[[str, Any], Any]


def is_near(value: float, other: float) -> bool:
    return math.isclose(value, other, rel_tol=_SAME_WITHIN)


class Fact(NamedTuple):
    """How a fact is typed and checked.

    Attributes:
        check: gives the value to keep, from the fact's name and what was given.
        metavar, help: for its option.
        units: for a number, the size of each unit that it may be typed in.
        heading: a pattern for its column in a manifest. By default, its name.
        spellings: further headings in a register, which has no columns of the user's own.
        synonyms: headings that may stand side by side with it, each filled in other rows.
        is_same: whether a recording and the register agree. None for a fact that may vary.
        is_registered: False for a fact of one recording, which no register holds.
        is_lenient: whether a wrong value gives a warning, in place of an error.
    """

    check: Check
    metavar: str
    help: str
    units: Mapping[str, float] | None = None
    heading: str | None = None
    spellings: str | None = None
    synonyms: tuple[str, ...] = ()
    is_same: Callable[[Any, Any], bool] | None = operator.eq
    is_registered: bool = True
    is_lenient: bool = False


def _fact(*about: Any, **more: Any) -> Any:
    return field(default=None, metadata={"fact": Fact(*about, **more)})


def _one_of(**patterns: str) -> Check:
    """A check that gives the first of these words whose pattern matches, in any letter case."""
    *first, last = patterns

    def check(name: str, given: Any) -> str:
        if isinstance(given, str) and given in patterns:
            return given
        text = " ".join(re.split(r"[\s_-]+", str(given).strip().casefold())).rstrip(".")
        for word, pattern in patterns.items():
            if re.fullmatch(pattern, text):
                return word
        raise InputError(f"{name} is {given!r}; give {', '.join(first)} or {last}")

    return check


def _count(name: str, given: Any) -> int | None:
    """As in `4`, `4.0` or `4-pole`. Spreadsheets often have 0 where there is no such part."""
    pattern = r"(\d{1,4})(?:[.,]0+)?[ -]?(?:p|(?:pole|vane|blade|lobe)s?)?"
    if not (match := re.fullmatch(pattern, str(given).strip().casefold())):
        raise InputError(f"{name} is {given!r}; give one whole number")
    return int(match[1]) or None


def _poles(name: str, given: Any) -> int | None:
    if (count := _count(name, given)) and count % 2:
        raise InputError(f"{name} is {given!r}; give an even number: poles, and not their pairs")
    return count


def _passes(name: str, given: Any) -> float:
    if (passes := positive(name, given)) >= 1:
        raise InputError(
            f"{name} is {passes:g}; give its passes for one turn of the driver, which are under 1, "
            "or give driver_pulley and belt_length"
        )
    return passes


def _criticality(name: str, given: Any) -> int:
    """As a rank, where 1 is the most critical."""
    text = str(given).strip().casefold().removesuffix(".0")
    if rank := _RANKS.get(text) or (len(text) == 1 and text in "123456789" and int(text)):
        return rank
    raise InputError(
        f"{name} is {given!r}; give 1 to 9 or A to E, the most critical first, or critical, high, "
        "medium or low"
    )


def _velocity_limit(priority: str, spellings: str) -> Any:
    help = f"The velocity that gives {priority}, in place of the standard's."
    return _fact(positive, "MM/S", help, units=VELOCITY, spellings=spellings)


def _rise_limit(priority: str) -> Any:
    help = f"The rise over the baseline that gives {priority}."
    return _fact(positive, "DB", help, units={"": 1.0, "db": 1.0})


def _length(help: str, spellings: str) -> Any:
    return _fact(positive, "MM", help, units=LENGTH, spellings=spellings, is_same=is_near)


_PULLEY = r" (?:pulley|sheave)(?: dia(?:meter|\.)?)?"
_SUPPORT = r"(?: (?:mount\w*|foundation|base|support\w*))?"
_KINDS = _one_of(
    reciprocating=r".*\b(?:recip(?:rocating)?|piston|plunger|engine)\b.*",
    pump=r"(?:.* )?pumps?",
    fan=r"(?:.* )?(?:fan|blower)s?",
    motor=r"(?:.* )?motors?",
    gearbox=r"(?:.* )?(?:gear ?box(?:es)?|gear unit|reducer)",
    compressor=r"(?:.* )?compressors?",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlainFacts:
    """Each is None where it is not known. `Recording` says what they mean."""

    direction: str | None = _fact(
        _one_of(H="h|hor(?:iz(?:ontal)?)?", V="v|ver(?:t(?:ical)?)?", A="a|ax(?:ial)?"),
        "H|V|A",
        "The sensor's direction: horizontal, vertical or axial.",
        is_registered=False,
    )
    kind: str | None = _fact(
        _KINDS,
        "KIND",
        "pump, fan, motor, gearbox, compressor or reciprocating.",
        spellings=r"(?:machine|asset|equipment) (?:kind|type)|(?:kind|type) of machine",
        is_lenient=True,
    )
    kw: float | None = _fact(
        positive,
        "POWER",
        "The machine's rated power, as in 55 or 75hp.",
        units=POWER,
        spellings=r"(?:rated|motor) kw",
        is_same=is_near,
    )
    mounting: str | None = _fact(
        _one_of(rigid=f"rigid(?:ly)?{_SUPPORT}", flexible=f"flex(?:ibl[ey])?{_SUPPORT}"),
        "KIND",
        "The machine's mounting: rigid or flexible.",
        spellings=r"mount(?:ing)?(?: type)?|foundation",
    )
    line_hz: float | None = _fact(
        positive,
        "HZ",
        "The frequency that the motor is fed with.",
        units={"": 1.0, "hz": 1.0},
        heading=r"line(?: hz| freq(?:uency)?|(?= ?[\[(]hz))",
        spellings=r"(?:mains|supply)(?: hz| freq(?:uency)?|(?= ?[\[(]hz))",
        is_same=None,
    )
    poles: int | None = _fact(
        _poles,
        "N",
        "The motor's poles.",
        spellings=r"(?:motor |(?:number|no\.?) of )poles|pole count",
    )
    vanes: int | None = _fact(
        _count,
        "N",
        "The vanes, blades or lobes of the rotor.",
        spellings=r"(?:impeller |fan |(?:number|no\.?) of )(?:vane|blade|lobe)s"
        r"|(?:vane|blade|lobe) count",
        synonyms=("blades", "lobes"),
    )
    belt: float | None = _fact(
        _passes,
        "PASSES",
        "The belt's passes for one turn of the driver.",
        units=NO_UNIT,
        spellings=r"belt (?:passes|order)",
        is_same=is_near,
    )
    driver_pulley: float | None = _length(
        "The pitch diameter of the driver's pulley.", f"(?:driver?|driving|motor){_PULLEY}"
    )
    driven_pulley: float | None = _length(
        "The pitch diameter of the driven pulley.", f"(?:driven|fan|pump){_PULLEY}"
    )
    belt_length: float | None = _length("The belt's pitch length.", "(?:belt )?pitch length")
    centre_distance: float | None = _length(
        "The distance between the pulleys' centres.", r"(?:pulley )?cent(?:re|er)(?:s| distance)"
    )
    alert: float | None = _velocity_limit("plan", "(?:alert|warning) (?:limit|level)")
    danger: float | None = _velocity_limit("act", "(?:danger|trip) (?:limit|level)")
    watch_rise: float | None = _rise_limit("watch")
    plan_rise: float | None = _rise_limit("plan")
    act_rise: float | None = _rise_limit("act")
    criticality: int | None = _fact(
        _criticality, "RANK", "It orders the list: 1, A or critical comes first.", is_lenient=True
    )


PLAIN: dict[str, Fact] = {entry.name: entry.metadata["fact"] for entry in fields(PlainFacts)}
REGISTERED = tuple(name for name, fact in PLAIN.items() if fact.is_registered)
SYNONYMS = {word: name for name, fact in PLAIN.items() for word in fact.synonyms}


def require_rising(facts: Mapping[str, Any]) -> None:
    """A plant's own limits must be in the order of their priorities."""
    for names in ("alert", "danger"), ("watch_rise", "plan_rise", "act_rise"):
        for lower, upper in pairwise(name for name in names if facts.get(name)):
            if facts[lower] > facts[upper]:
                raise InputError(
                    f"{lower} is {facts[lower]:g}, above {upper} at {facts[upper]:g}; correct one"
                )


def checked(name: str, given: Any, place: str | None = None) -> Any:
    """A plain fact as it is kept. `place` is the file that a warning names."""
    fact = PLAIN[name]
    try:
        return fact.check(name, given)
    except InputError as error:
        if not fact.is_lenient:
            raise
        where = f"{place}: " if place else ""
        warnings.warn(f"{where}{error}. It is treated as not given", InputWarning, stacklevel=2)
        return None
