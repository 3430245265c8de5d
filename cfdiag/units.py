"""Units of vibration, in their usual spellings. A unit that is not stated is never guessed."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from cfdiag.errors import InputError, positive

DISPLACEMENT, VELOCITY, ACCELERATION = 0, 1, 2  # derivatives of position
GRAVITY = 9.80665  # m/s²
_INCH = 0.0254


class Unit(NamedTuple):
    """One of it is `size` in m, m/s or m/s²."""

    name: str
    kind: int
    size: float


G = Unit("g", ACCELERATION, GRAVITY)
_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "in": _INCH, "mil": _INCH / 1000}
_UNITS = {
    "g": G,
    "mg": Unit("mg", ACCELERATION, GRAVITY / 1000),
    **{
        (name + per).replace("µ", "u").replace("²", "2"): Unit(name + per, kind, size)
        for name, size in _LENGTHS.items()
        for kind, per in enumerate(("", "/s", "/s²"))
    },
}
_RESPELT = [
    (r"^[\[(]|[\])]$|[\s^*·.'’_]", ""),
    (r"μ|micro(?=met)", "u"),
    (r"milli", "m"),
    (r"microns?", "um"),
    (r"met(er|re)s?", "m"),
    (r"inch(es)?", "in"),
    (r"^(mils|thou)", "mil"),
    (r"per", "/"),
    (r"sec(ond)?s?", "s"),
    (r"squared$|/s(?<=/s/s)$", "2"),
    (r"/?s[-−]1$", "/s"),
    (r"/?s[-−]2$", "/s2"),
    (r"^ips$", "in/s"),
    (r"^g[sn]$", "g"),
]
_SIGNALS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3}
_COUNTS = "count", "counts", "lsb"
FULL_SCALE = "FS"


@lru_cache(maxsize=256)
def unit_named(text: str | None) -> Unit | None:
    """None unless the text is a unit of acceleration, velocity or displacement."""
    spelt = unicodedata.normalize("NFKC", text or "").strip().casefold()
    for pattern, plain in _RESPELT:
        spelt = re.sub(pattern, plain, spelt)
    return _UNITS.get(spelt)


class Sensitivity(NamedTuple):
    """A sensor gives `output` of what it `gives` (V, counts or FS) for one `unit`."""

    output: float
    gives: str
    unit: Unit

    @classmethod
    def parse(cls, text: object) -> "Sensitivity":
        """As on a data sheet: `100 mV/g`, `4 mV/(mm/s)`, `3277 counts/g`, or `50 g/FS`."""
        if isinstance(text, cls):
            return text
        number = r"\s*(\d[\d.,]*(?:e[-+]?\d+)?)\s*"
        if found := re.fullmatch(rf"{number}([a-z]+)\s*/(.+)", str(text), re.IGNORECASE):
            (gives, scale), unit = _output(found[2]), unit_named(found[3].strip())
            if gives and unit:
                return cls(_number(found[1]) * scale, gives, unit)
        if found := re.fullmatch(rf"{number}(.+)/\s*([a-z]+)\s*", str(text), re.IGNORECASE):
            (gives, scale), unit = _output(found[3]), unit_named(found[2].strip())
            if gives and unit:
                return cls(scale / _number(found[1]), gives, unit)
        raise InputError(
            f"sensitivity is {text!r}; give it with its units, as in 100 mV/g, 4 mV/(mm/s), "
            "3277 counts/g, or 50 g/FS for the full scale of a WAV file"
        )


def physical_unit(unit: str | None, sensitivity: Sensitivity | None) -> Unit | None:
    """What one step of a signal stands for, given its stated unit and its sensor's sensitivity.

    A signal that states a physical unit has had its sensitivity applied already.
    """
    if (known := unit_named(unit)) or sensitivity is None:
        return known
    gives, scale = _output(unit) if unit else (sensitivity.gives, 1.0)
    if gives != sensitivity.gives:
        raise InputError(
            f"the signal is in {unit}, but its sensitivity is in {sensitivity.gives} for one "
            f"{sensitivity.unit.name}; give the two in the same terms"
        )
    return sensitivity.unit._replace(size=sensitivity.unit.size * scale / sensitivity.output)


def _output(text: str) -> tuple[str | None, float]:
    key = text.strip().casefold()
    if key in _SIGNALS:
        return "V", _SIGNALS[key]
    return "counts" if key in _COUNTS else FULL_SCALE if key == "fs" else None, 1.0


def _number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"the sensitivity {text} could be read in two ways; write it with no comma"
        )
    return positive("the sensitivity", text.replace(",", "."))
