"""Formats numbers, dates and names for the page."""

import math
import re
from collections.abc import Sized

from cfdiag.history.database import moment
from cfdiag.labels import printable

# Matches from a root, drive, share or parent folder to the last separator before a message's ": ".
_FOLDERS = re.compile(r"""(?<![^\s("'])(?:[A-Za-z]:|~|\.\.)?[/\\](?!\s)(?:(?:(?!: ).)*[/\\])?""")
_SYMPTOMS = {
    "1x": "1× shaft speed",
    "2x": "2× shaft speed",
    "3x": "3× shaft speed",
    "harmonics": "shaft harmonics, 4× to 10×",
    "whirl": "oil whirl, under 0.5×",
    "mesh sidebands": "gear-mesh sidebands",
    "belt": "belt pass",
    "twice line": "twice line frequency",
    "pole pass": "pole-pass sidebands",
    "low noise": "noise floor, 10 to 400 Hz",
    "mid noise": "noise floor, 500 to 2,500 Hz",
    "high noise": "noise floor above 3,150 Hz",
    "high band": "level above the shaft's harmonics",
    "kurtosis": "kurtosis of the envelope",
}


def plain(text: object) -> str:
    """Put users' text on one line, and make invisible characters visible."""
    return printable(" ".join(str(text).split()))


def without_folders(text: str | None) -> str:
    """Strip folders from paths, since a page is passed around and must not reveal them."""
    return _FOLDERS.sub("", text or "")


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def symptom_name(symptom: str) -> str:
    return sentence_case(_SYMPTOMS.get(symptom, symptom))


def line_name(name: str) -> str:
    """Write orders with a times sign, as in 2×."""
    return re.sub(r"(?<=\d)x\b", "×", name)


def with_unit(quantity: str, unit: str | None) -> str:
    return f"{quantity} ({unit or 'unit not given'})"


def digits(value: float | None) -> str:
    """Round to three digits, but never beyond whole numbers."""
    if value is None or math.isnan(value):
        return "–"
    return f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}"


def hertz(hz: float) -> str:
    return f"{hz:.2f}" if hz < 10 else f"{hz:,.1f}" if hz < 1000 else f"{hz:,.0f}"


def decibels(rise: float | None) -> str:
    return "" if rise is None or not math.isfinite(rise) else f"{round(rise):+d} dB"


def velocity(mm_s: float | None, zone: str | None = None) -> str:
    """Round a velocity as an action does, so that the two agree."""
    if mm_s is None:
        return ""
    return (f"{mm_s:.1f}" if mm_s >= 1 else f"{mm_s:.2g}") + " mm/s" + f", zone {zone}" * bool(zone)


def percent(share: float | None) -> str:
    """Never write 100%, because no diagnosis is certain."""
    if share is None or math.isnan(share):
        return "–"
    return ">99%" if share > 0.99 else "<1%" if share < 0.01 else f"{share:.0%}"


def many(things: int | Sized, noun: str) -> str:
    count = things if isinstance(things, int) else len(things)
    return f"{count:,} {noun}{'s' * (count != 1)}"


def day(ticks: int | None) -> str:
    return "" if ticks is None else f"{moment(ticks):%Y-%m-%d}"


def when(ticks: int, is_dated: bool = True) -> str:
    """Write a reading's time, and say so if it is only the time at which the file was saved."""
    if not is_dated:
        return f"undated (saved {day(ticks)})"
    return f"{moment(ticks):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
