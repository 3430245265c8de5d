"""Recognises units of vibration in their usual spellings. An unstated unit is never guessed."""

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
_LENGTHS["ft"] = 12 * _INCH
_UNITS = {
    "g": G,
    "mg": Unit("mg", ACCELERATION, GRAVITY / 1000),
    "ug": Unit("µg", ACCELERATION, GRAVITY / 1e6),
    "gal": Unit("cm/s²", ACCELERATION, 1e-2),
    **{
        (name + per).replace("µ", "u").replace("²", "2"): Unit(name + per, kind, size)
        for name, size in _LENGTHS.items()
        for kind, per in enumerate(("", "/s", "/s²"))
    },
}
_RESPELT = [
    (r"^[\[(]|[\])]$", ""),
    # A waveform's values are peak values. RMS ones are not, nor are those from peak to peak.
    (r"^([^\s_]+)[\s_]+(?:0-)?p$|(?:0-(?:to-)?|(?<![-k]))(?:pk|peak)$", r"\1"),
    (r"[\s^*·⋅.'’_]", ""),
    (r"μ|micro-?(?=met|g)", "u"),
    (r"milli-?", "m"),
    (r"^mkm", "um"),
    (r"sek", "s"),
    (r"microns?", "um"),
    (r"met(er|re)s?", "m"),
    (r"inch(es)?", "in"),
    (r"f(oo|ee)t", "ft"),
    (r"^(mils|thou)", "mil"),
    (r"per", "/"),
    (r"sec(ond)?(s(?!q))?", "s"),
    (r"squared$|/s(?<=/s/s)$", "2"),
    (r"/?s[-−]1$", "/s"),
    (r"/?s[-−]2$", "/s2"),
    (r"^ips$", "in/s"),
    (r"^g(?:-?s|n)$", "g"),
]
_IN_LATIN = str.maketrans("мскел∕⁄", "mskel//")  # Cyrillic, and the slash of ㎨
_VOLTS = {"V": 1.0, "mV": 1e-3, "µV": 1e-6}
FULL_SCALE = "FS"
_OUTPUTS = {
    **dict.fromkeys(("v", "volt", "volts"), "V"),
    **dict.fromkeys(("mv", "mvolt", "millivolt", "millivolts"), "mV"),
    **dict.fromkeys(("uv", "μv", "microvolt", "microvolts"), "µV"),
    **dict.fromkeys(("count", "counts", "adc counts", "lsb"), "counts"),
    **dict.fromkeys(("fs", "full scale"), FULL_SCALE),
}


@lru_cache(maxsize=256)
def unit_named(text: str | None) -> Unit | None:
    """None unless the text is a unit of acceleration, velocity or displacement."""
    spelt = unicodedata.normalize("NFKC", text or "").strip().casefold().translate(_IN_LATIN)
    for pattern, plain in _RESPELT:
        spelt = re.sub(pattern, plain, spelt)
    return _UNITS.get(spelt)


def plain_unit(text: str | None) -> str | None:
    """The one spelling of a unit of vibration, or of what a sensor gives. None if it is neither."""
    if known := unit_named(text):
        return known.name
    return _OUTPUTS.get(unicodedata.normalize("NFKC", text or "").strip("[]() ").casefold())


def checked_unit(text: str) -> str:
    """A unit that the user gave, in its plain spelling."""
    if unit := plain_unit(text):
        return unit
    raise InputError(
        f"unit is {text!r}, which is not known; give one of g, mg, m/s², mm/s², in/s², "
        "mm/s, m/s, in/s, µm, mm, mil, or else V, mV or counts"
    )


def conversion(unit: str | None, target: str | None) -> float | None:
    """What turns values in `unit` into values in `target`, if the two are of one kind."""
    if (source := unit_named(unit)) and (other := unit_named(target)):
        return source.size / other.size if source.kind == other.kind else None
    (gives, scale), (wanted, size) = _output(unit), _output(target)
    return scale / size if gives and gives == wanted else None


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
        typed = re.sub(r"(?i)\s+per\s+", "/", unicodedata.normalize("NFKC", str(text)))
        number = r"\s*([.\d][\d.,]*(?:e[-+]?\d+)?)\s*"
        if found := re.fullmatch(rf"{number}([a-zμ]+)\s*/(.+)", typed, re.IGNORECASE):
            (gives, scale), unit = _output(found[2]), unit_named(found[3].strip())
            if gives and unit:
                return cls(_number(found[1]) * scale, gives, unit)
        if found := re.fullmatch(rf"{number}(.+)/\s*([a-zμ]+)\s*", typed, re.IGNORECASE):
            (gives, scale), unit = _output(found[3]), unit_named(found[2].strip())
            if gives and unit:
                return cls(scale / _number(found[1]), gives, unit)
        raise InputError(
            f"sensitivity is {text!r}; give it with its units, as in 100 mV/g, 4 mV/(mm/s), "
            "3277 counts/g, or 50 g/FS for the full scale of a WAV file"
        )

    def __str__(self) -> str:
        """Text that `parse` reads as the same sensitivity."""
        unit = f"({self.unit.name})" if "/" in self.unit.name else self.unit.name
        return f"{self.output!r} {self.gives}/{unit}"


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


def in_full_scale(
    unit: str | None, sensitivity: Sensitivity | None, bits: int
) -> tuple[str | None, Sensitivity | None]:
    """The unit and sensitivity of audio samples, which are read as shares of full scale.

    `bits` is their depth in the file, or 0 if they were not stored as whole numbers.
    """
    if bits and plain_unit(unit) == "counts":
        unit = FULL_SCALE
    if sensitivity is None:
        return unit, None
    if bits and unit_named(unit):
        raise InputError(
            f"the unit {unit} says that full scale is 1 {unit}, but there is a sensitivity too; "
            "leave the unit out"
        )
    if bits and sensitivity.gives == "V" and unit in (None, FULL_SCALE):
        raise InputError(
            "an audio file does not say how many volts its full scale is, so a sensitivity in "
            "volts cannot be used; give one like 50 g/FS or 655 counts/g"
        )
    if sensitivity.gives != "counts" or (unit and not bits):
        return unit, sensitivity
    if not bits:
        raise InputError(
            "its samples are not stored as counts; give a sensitivity like 50 g/FS, "
            "or the unit counts if that is what they are"
        )
    return unit, Sensitivity(sensitivity.output / 2 ** (bits - 1), FULL_SCALE, sensitivity.unit)


def _output(text: str | None) -> tuple[str | None, float]:
    """Whether it is volts, counts or full scale, and how many of those one of it is."""
    unit = None if unit_named(text) else plain_unit(text)
    return ("V", _VOLTS[unit]) if unit in _VOLTS else (unit, 1.0)


def _number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"the sensitivity {text} could be read in two ways; write it with no comma"
        )
    return positive("the sensitivity", text.replace(",", "."))
