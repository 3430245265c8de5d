"""Parses the rate, units, speed and time that an export states in its header or comments."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from cfdiag.errors import InputError
from cfdiag.readers import dates
from cfdiag.readers.cells import is_value
from cfdiag.readers.clock import MIN_VIBRATION_RATE_HZ
from cfdiag.readers.contents import Clock
from cfdiag.readers.spelling import (
    ANGLES,
    FREQUENCIES,
    HERTZ,
    RATE_NAME,
    RPM,
    SECONDS,
    STEP_NAME,
    is_unit,
    plain,
    quantity,
)
from cfdiag.readers.steps import RATE_TOLERANCE

Row = Sequence[str]

# A bare `rate` may be the shaft's, unless few shafts turn so fast.
_FASTEST_SHAFT_HZ, _FASTEST_SHAFT_RPM = 499, 3999
_AXIS_UNITS = "|".join([*SECONDS, *FREQUENCIES, *ANGLES])
# These fragments match a statement's start, its name, the gap after that, and its number.
# A name counts at the start of a statement only: a `tacho sample rate` is not the signal's.
_START = r"(?:^[#%/;*!\s{]*|[\t:,;|({]\s*)[\"']?"
_QUALIFIER = r"(?:(?:adc|daq|acc\w*|vib\w*|sensor|logger|actual|nominal|effective|output)[ _])?"
_GAP = r"[\"']?[\s:=,;]+[\"']?"
_NUMBER = r"(?P<number>\.?\d+(?:[.,']\d+| \d{3}\b)*(?:e[-+]?\d+)?)"
_UNITS = "|".join(sorted(filter(None, HERTZ | SECONDS | RPM), key=len, reverse=True))


def _statement_pattern(names: str, start: str = _START + _QUALIFIER) -> re.Pattern[str]:
    """Compile a pattern for a name and its number, with a unit after either."""
    return re.compile(
        rf"{start}(?P<name>{names})(?:[ _]?(?:in )?[\[(]?(?P<unit>{_UNITS}|[a-zμ/]+)[\])]?)??{_GAP}"
        rf"{_NUMBER}(?:[ \t]*[\[(]?(?P<beside>{_UNITS})(?![\w/])"
        r"| *(?P<other>[a-zμ/]+\b(?! ?[=:])))?"
    )


_RATE, _STEP = _statement_pattern(RATE_NAME), _statement_pattern(STEP_NAME)
_LIKELY_RATES = (
    _statement_pattern(
        r"(?:data|acquisition|record(?:ing)?)[ _]?rate|odr|sps|samples[ _]per[ _]second"
    ),
    _statement_pattern(
        r"sampl(?:ed|ing)(?: at)?(?=[\s:=]+[\d.,]+ ?k?(?:hz|sps|sa?/s))", start=r"\b"
    ),
    _statement_pattern(rf"(?:{RATE_NAME}|data_?rate|odr)(?=\w*=)", start=" "),
)
_LIKELY_STEP = _statement_pattern(r"increment|interval|delta[ _]?x|horizontal interval")
_BARE_RATE = _statement_pattern("rate")
_SPEED = _statement_pattern(
    r"(?:(?:sample|shaft|running|machine|motor|rotor|rotation(?:al)?)[ _])?(?:speed|rpm)|drehzahl"
)
_AXIS_UNIT = re.compile(
    rf"{_START}(?:x|time|horizontal|abscissa)(?:[-_ ]?axis|(?:[-_ ]?axis)?[-_ ]?units?(?:_label)?)"
    rf"{_GAP}(?:[a-z]+\s*(?:in |[\[(]))?[\[(]?({_AXIS_UNITS})(?![\w/])"
    rf"|\btime(?:stamp)?s? (?:is |are )?in ({'|'.join(SECONDS)})\b"
)
_AXIS_UNIT_NAME = re.compile(r"\b(?:x[-_ ]?axis|abscissa)[-_ ]?unit")
_NO_SIGNAL_UNIT = re.compile(f"-|{_AXIS_UNITS}")
_SIGNAL_UNIT = re.compile(
    rf"{_START}(?:(?:y|vertical|amplitude|signal|data|acc\w*|vib\w*)(?:[-_ ]?axis)?[-_ ]?)?"
    rf"units?(?:_label)?{_GAP}"
    r"[\[(]?([^\s,;\])\"']+)[\])\"']?[\s,;]*([^\s,;]*)",
    re.IGNORECASE,
)
_IN_A_UNIT = re.compile(
    r"\b(?:accel\w*|veloc\w*|displ\w*|amplitudes?)[.:]? +in +([^\s,;]+)()", re.I
)
# The date of a calibration or of the printing is not that of the measurement.
_MEASURED_AT = re.compile(
    rf"{_START}(?:(?:start|acquisition|measurement|trigger)[ _]?)?"
    rf"(?:date[/ _]?time|time[ _]?stamp|date|time|(?:measured|acquired|recorded)(?: at| on)?){_GAP}"
    r"(?P<when>(?:\d|[a-z]{3,9} \d).*?)(?=\s+[a-z][a-z ./]*:|$)"
)
_SPECTRUM = re.compile(
    rf"{_START}(?:(?:(?:data|plot|measurement|signal|trace)[ _]?)?type|domain|x[-_ ]?axis){_GAP}"
    r"(?:\w+ )?(?:spectrum|fft|psd|frequency)\b"
)


class Statements(NamedTuple):
    """Holds the stated facts. `axis_unit` is the unit of the time or frequency axis."""

    clock: Clock
    axis_unit: str | None
    signal_unit: str | None
    rpm: float | None
    is_spectrum: bool
    time: datetime | None


class _Quantity(NamedTuple):
    value: float
    written_unit: str
    name: str
    line: str


def statements_in(rows: Sequence[Row], separator: str, decimal: str) -> Statements:
    """Parse lines like `Sample rate: 25.6 kHz`, `dt [ms],0.125` or `X-Axis Unit,ms`."""
    # A comma inside a number may have been taken for the end of its cell.
    typed = [
        re.sub(r"([:= ]\d+)\t(?=\d)", r"\1,", separator.join(filter(None, row))) for row in rows
    ]
    # Settings may also stand as a row of names over a row of values.
    for names, values in pairwise(rows):
        if not any(map(is_value, names)):
            pairs = zip(names, values, strict=False)
            typed += [f"{name}\t{value}" for name, value in pairs if name and value]
    lines = [*map(plain, typed)]
    numbered = [line for line in lines if re.search(r"\d", line)]
    axis_unit = _axis_unit(lines)
    speeds = set(_speeds(numbered, decimal))
    return Statements(
        _clock(numbered, axis_unit if axis_unit and axis_unit in SECONDS else "", decimal),
        axis_unit,
        _signal_unit(typed),
        speeds.pop() if len(speeds) == 1 else None,
        any(map(_SPECTRUM.search, lines)),
        _time(numbered),
    )


def _axis_unit(lines: list[str]) -> str | None:
    units = {match[1] or match[2] for line in lines if (match := _AXIS_UNIT.search(line))}
    if len(units) == 1:
        return units.pop()
    # A unit that is stated, but not understood, must not be taken for seconds.
    return "the title's unit" if units or any(map(_AXIS_UNIT_NAME.search, lines)) else None


def _signal_unit(lines: list[str]) -> str | None:
    lines = [line.replace("\xa0", " ") for line in lines]
    matches = (pattern.search(line) for line in lines for pattern in (_SIGNAL_UNIT, _IN_A_UNIT))
    units = {match[1] for match in matches if match and not is_unit(match[2] or "")}
    units = {unit for unit in units if is_unit(unit) and not _NO_SIGNAL_UNIT.fullmatch(plain(unit))}
    return re.sub("^um", "µm", units.pop()) if len(units) == 1 else None


def _time(lines: list[str]) -> datetime | None:
    """Return the date and time of day, stated on one line or on two, if they are unambiguous."""
    texts = [match["when"] for line in lines for match in _MEASURED_AT.finditer(line)]
    text = re.sub(r"[\s,;]+", " ", " ".join(dict.fromkeys(texts))).strip()
    with suppress(InputError):
        if re.search(r"\d:\d\d|^\d{10}(?:\d{3}|\.\d+)?$", text):
            return dates.parse_time(text, dates.orders_in([text]))
    return None


def states_a_unit(row: Row) -> bool:
    """Tell whether a row is a setting like `X-Axis Unit,ms`, which looks like two headings."""
    name, line = plain(row[0]), plain("\t".join(row))
    if re.fullmatch(r".+[-_ ]units?:?", name):
        return any(map(is_unit, row[1:2]))
    return bool(_AXIS_UNIT.search(line)) and not _AXIS_UNIT.search(name)


def _clock(lines: list[str], time_unit: str, decimal: str) -> Clock:
    """Look for the rate under sure names, then under likely ones, and last as a bare `rate`."""
    if rates := _rates(lines, [_RATE], _STEP, time_unit, decimal):
        return _clock_from_rates(rates)
    if rates := _rates(lines, _LIKELY_RATES, _LIKELY_STEP, time_unit, decimal):
        return replace(_clock_from_rates(rates), is_tentative=True)
    bare = list(_quantities(_BARE_RATE, lines, HERTZ, decimal))
    if rates := {rate.value for rate in bare if rate.value > _max_shaft_rate(rate)}:
        return replace(_clock_from_rates(rates), is_tentative=True)
    if bare:
        return Clock(problem=f"it states a rate of {bare[0].value:g}, which may be the shaft's")
    return Clock()


def _max_shaft_rate(rate: _Quantity) -> float:
    """Return the value above which a bare `rate` must be the sampling rate."""
    unit = rate.written_unit
    if unit not in ("", "hz", "1/s") or re.search("samples|overflow|overrun", rate.line):
        return MIN_VIBRATION_RATE_HZ
    return _FASTEST_SHAFT_HZ if unit else _FASTEST_SHAFT_RPM


def _rates(
    lines: list[str],
    as_rate: Sequence[re.Pattern[str]],
    as_step: re.Pattern[str],
    time_unit: str,
    decimal: str,
) -> set[float]:
    stated = (rate for pattern in as_rate for rate in _quantities(pattern, lines, HERTZ, decimal))
    found = [(rate.value, rate.written_unit) for rate in stated]
    seconds = SECONDS | {"": SECONDS.get(time_unit, 1.0)}
    for step in _quantities(as_step, lines, seconds, decimal):
        found.append((1 / step.value, step.written_unit or time_unit))
    # Under a name like `interval`, a slow rate is probably how often recordings are taken.
    is_sure = as_step is _STEP
    return {rate for rate, unit in found if rate >= MIN_VIBRATION_RATE_HZ or (unit and is_sure)}


def _clock_from_rates(rates: set[float]) -> Clock:
    if max(rates) / min(rates) > 1 + RATE_TOLERANCE:
        problem = f"it states both {min(rates):g} and {max(rates):g} Hz"
        return Clock(problem=problem, always_warn=True)
    return Clock.of_step(1 / max(rates))


def _speeds(lines: list[str], decimal: str) -> Iterator[float]:
    for speed in _quantities(_SPEED, lines, RPM, decimal):
        if speed.written_unit == "hz":
            # A drive's speed in Hz is its supply frequency, so the name must say shaft.
            if speed.name.startswith(("shaft", "running", "rot")):
                yield speed.value
        elif speed.written_unit or speed.name.endswith("rpm"):
            yield speed.value


def _quantities(
    pattern: re.Pattern[str], lines: list[str], units: dict[str, float], decimal: str
) -> Iterator[_Quantity]:
    """Yield each number above zero that `pattern` finds in one of `units`."""
    for match in (match for line in lines for match in pattern.finditer(line)):
        unit, number = match["beside"] or match["other"] or match["unit"] or "", 0.0
        with suppress(InputError):
            number = quantity(match["number"], units, unit, decimal)
        if number > 0:
            yield _Quantity(number, unit, match["name"], match.string)
