"""Parses numbers, units and names as people and instruments write them."""

import re
import unicodedata
from collections.abc import Mapping

from cfdiag.errors import InputError
from cfdiag.facts import LENGTH, POWER
from cfdiag.units import plain_unit

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "sek"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
HERTZ = {
    **dict.fromkeys(("", "hz", "s/s", "sa/s", "sps", "samples/s", "samples/sec", "1/s"), 1.0),
    **dict.fromkeys(("k", "khz", "ks/s", "ksa/s", "ksps"), 1e3),
}
DEGREES = ("deg", "degree", "degrees", "°")
ANGLES = (*DEGREES, "rad", "rev", "revs", "revolutions")
# An inertial sensor gives rotation rates, the magnetic field and pressure in these units.
IMU_UNITS = ("°/s", "deg/s", "dps", "rad/s", "ut", "μt", "gauss", "mgauss", "hpa")
FREQUENCIES = ("hz", "khz", "cpm", "kcpm", "order", "orders", "xrpm")
RPM = {**dict.fromkeys(("", "rpm", "1/min", "/min", "r/min", "u/min", "min-1"), 1.0), "hz": 60.0}
RPM |= dict.fromkeys(("rev/min", "cpm"), 1.0)

RATE_NAME = (
    r"fs|sr|f_?samp|(?:sampl(?:e|ing)|scan)[ _]?(?:rate|freq(?:uency)?)|abtast(?:rate|frequenz)"
)
STEP_NAME = (
    r"dt|delta[ _]?t|(?:sampl(?:e|ing)|time)[ _]?(?:interval|period|step|increment)"
    r"|[tx][ _]?inc(?:rement|r)?|t_?interval"
)

_UNIT = re.compile(
    r"-|%|1/min|rpm|°[cf]|degc|n|nm|k?pa|bar|db|counts?|lsb|m?v|volts?|m?g|g's|gs|ips|mils?"
    r"|[mμu]m|(?:[mμu]?m|in)/s(?:ec)?(?:\^?2|/s)?|"
    + "|".join([*SECONDS, *FREQUENCIES, *ANGLES, *IMU_UNITS])
)
_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(128, 256)}
_BRACKETED = re.compile(r"(.*?)\s*[\[(（［]([^\[\]()]*)[\])）］]")
_QUANTITY = re.compile(r"([-+]?[.,]?\d(?:[\d.,']|\s(?=\d{3}))*(?:e[-+]?\d+)?)\s*(.*)")
_ONE_GROUP = re.compile(r"[-+]?([1-9]\d{0,2})([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


def plain(text: str) -> str:
    """Remove differences of case, outer spaces and typography from `text`."""
    return unicodedata.normalize("NFKC", text).replace("−", "-").strip().casefold()


def legible(name: str) -> str:
    """Make a file's name safe to save as text. Bytes that are not UTF-8 are taken for Latin-1."""
    return name if name.isascii() else name.translate(_STRAY_BYTES)


def is_unit(text: str) -> bool:
    bare = plain(text).strip("[]()")
    # Short words are not looked up, so that "Pump (in)" has no unit.
    return bool(_UNIT.fullmatch(bare) or (len(bare) > 2 and plain_unit(bare)))


def split_unit(heading: str) -> tuple[str, str | None]:
    """Split a heading like `Acc [g]` or `Time (ms)` into its name and its unit."""
    match = _BRACKETED.fullmatch(heading)
    if (
        match
        and match[1]
        and (is_unit(match[2]) or (heading[-1] == "]" and not match[2].isdigit()))
    ):
        return match[1], match[2].strip() or None
    return heading, None


def quantity(
    text: str, units: Mapping[str, float], unit: str = "", decimal: str | None = None
) -> float:
    """Parse text like `12 kHz`, `3,58` or `1,797.5`, and scale it by its entry in `units`.

    `unit` applies when the text has none. `decimal` is the file's decimal mark, if known.
    """
    match = _QUANTITY.fullmatch(plain(text))
    scale = units.get(match[2] or plain(unit)) if match else None
    if match is None or scale is None:
        raise InputError("it is not a number" + (" in a known unit" if len(units) > 1 else ""))
    digits = _without_thousands_marks(re.sub(r"[\s']", "", match[1]), units, scale, decimal)
    try:
        return float(f"{float(digits.replace(',', '.')) * scale:.15g}")
    except ValueError:
        raise InputError("it is not a number") from None


def _without_thousands_marks(
    digits: str, units: Mapping[str, float], scale: float, decimal: str | None
) -> str:
    if one_group := _ONE_GROUP.fullmatch(digits):
        whole, mark = one_group.groups()
        # In 1,750 the mark is a decimal mark, unless such quantities run to thousands.
        if (scale == 1 and units in (HERTZ, RPM)) or (scale <= 1 and units in (POWER, LENGTH)):
            # As decimals, 12.000 Hz and 1.750 rpm are too small to be believed.
            least_plausible = 100 if units is HERTZ else 10 if units is RPM else 2
            if decimal is None or (mark == decimal and int(whole) < least_plausible):
                raise InputError(f"the {mark!r} may mark thousands or decimals; leave it out")
            return digits if mark == decimal else digits.replace(mark, "")
    elif (grouped := _GROUPED.fullmatch(digits)) and len(re.findall("[.,]", digits)) > 1:
        return digits.replace(grouped[1], "")
    return digits
