"""Prepares a point's trends for the page, with their alarm levels, onset and last repair."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cfdiag.diagnosis import ACT, PLAN
from cfdiag.fitted import FITTED
from cfdiag.history import symptom_trends
from cfdiag.history.database import LEVELS, SECOND
from cfdiag.limits import limits_of
from cfdiag.report.colours import PRIORITY_COLOURS
from cfdiag.report.fleet import Point
from cfdiag.report.packing import rounded
from cfdiag.report.readings import Reading, settings_of
from cfdiag.report.wording import day, many, symptom_name
from cfdiag.units import unit_named

_OVERALL = {
    "rise": ("Rise over its baseline", "dB"),
    "velocity": ("Velocity", "mm/s RMS"),
    "acceleration": ("Acceleration", "g RMS"),
    "peak": ("Peak acceleration", "g"),
    "crest": ("Crest factor", ""),
    "rpm": ("Speed", "rpm"),
}
_FIRST_SHOWN = (
    "rise",
    "velocity",
    "acceleration",
    symptom_trends.OVERALL,
    symptom_trends.ENVELOPE,
    "crest",
)


class Alarm(NamedTuple):
    level: float
    label: str
    colour: str


def trends_of(point: Point, valid: Sequence[Reading], symptom: str | None) -> dict[str, Any] | None:
    """Prepare the trends for the page's script, or return None if there is nothing to trend.

    A trend needs two readings in one direction and sample rate. `symptom` is the main symptom of
    the point's fault, and is shown first.
    """
    # A few undated readings are left out, since they have no place among dates.
    dated = [reading for reading in valid if reading.dated]
    is_dated = len(dated) >= max(len(valid) / 2, 2)
    kept = dated if is_dated else valid
    settings = settings_of(kept)
    if max(map(len, settings), default=0) < 2:
        return None
    setting_of = {reading.id: at for at, setting in enumerate(settings) for reading in setting}
    series = _series(kept)
    first, *others = [name for name in _FIRST_SHOWN if name in series]
    return {
        "isDated": is_dated,
        "x": [reading.time // SECOND for reading in kept]
        if is_dated
        else list(range(1, len(kept) + 1)),
        "ids": [reading.id for reading in kept],
        "levels": [LEVELS[reading.priority or ""] for reading in kept],
        "settingOf": [setting_of[reading.id] for reading in kept],
        "settings": _setting_names([setting[-1] for setting in settings]),
        "series": series,
        "shown": [first, *([symptom] if symptom in series else others[:1])],
        "events": _events(point) if is_dated else [],
        "note": f"{many(len(valid) - len(kept), 'reading')} with no date left out"
        * (len(kept) < len(valid)),
    }


def at_most(valid: Sequence[Reading], most: int) -> Sequence[Reading]:
    """Shorten a trend to the worst reading of each stretch, plus the first and the last."""
    if len(valid) <= most:
        return valid
    kept = set()
    for setting in settings_of(valid):
        stretches = max(most * len(setting) // len(valid) - 2, 1)
        edges = np.linspace(0, len(setting), stretches + 1).astype(int)
        kept |= {setting[0].id, setting[-1].id}
        kept |= {max(setting[a:b], key=_badness).id for a, b in pairwise(edges)}
    return [reading for reading in valid if reading.id in kept]


def rise_alarms(facts: Mapping[str, Any]) -> list[Alarm]:
    """Return the alarm levels for the rise: the plant's, if a point's facts have them."""
    usual = (PLAN, FITTED.plan_rise), (ACT, FITTED.act_rise)
    rises = ((priority, facts.get(f"{priority}_rise", rise)) for priority, rise in usual)
    return [Alarm(rise, f"{name} at {rise:.1f} dB", PRIORITY_COLOURS[name]) for name, rise in rises]


def _velocity_alarms(facts: Mapping[str, Any]) -> list[Alarm]:
    limits = limits_of(facts)
    return [
        Alarm(level, f"{name} at {level:.3g} mm/s (zone {zone})", PRIORITY_COLOURS[name])
        for level, name, zone in zip(limits.velocity[1:] if limits else (), (PLAN, ACT), "CD")  # noqa: B905
    ]


def _series(readings: Sequence[Reading]) -> dict[str, dict[str, Any]]:
    """Collect each quantity that has values. Symptoms appear only in the newest reading's unit."""
    facts, series = readings[-1].stated, {}
    alarms = {"rise": rise_alarms(facts), "velocity": _velocity_alarms(facts)}

    def add(name: str, title: str, unit: str, values: np.ndarray) -> None:
        if np.isfinite(values).any():
            about = {"title": title, "unit": unit, "alarms": alarms.get(name, [])}
            series[name] = about | {"values": rounded(values, 4 if name == "rpm" else 3)}

    for name, (title, unit) in _OVERALL.items():
        add(name, title, unit, np.array([getattr(reading, name) for reading in readings], float))
    shown = facts.get("unit_shown")
    rows = [
        reading.symptoms if reading.stated.get("unit_shown") == shown else None
        for reading in readings
    ]
    for name, values in zip(symptom_trends.TRENDED, symptom_trends.unpacked(rows).T, strict=True):
        base = symptom_trends.unit_of(name, shown, is_physical=unit_named(shown) is not None)
        add(name, symptom_name(name), "" if base == "" else f"{base or ''} RMS".strip(), values)
    return series


def _setting_names(readings: Sequence[Reading]) -> list[str]:
    """Name each setting by its direction, adding the sample rate if the direction is shared."""
    directions = Counter(reading.direction for reading in readings)
    names = []
    for reading in readings:
        rate = f"{reading.sample_rate or 0:,.0f} Hz" if directions[reading.direction] > 1 else None
        names.append(" ".join(filter(None, [reading.direction, rate])))
    return names


def _events(point: Point) -> list[tuple[int, str]]:
    state, events = point.state, []
    if point.has_dated_onset:
        events.append((state["since"], f"onset {day(state['since'])}"))
    if state["repaired"] is not None:
        events.append((state["repaired"], f"repair {day(state['repaired'])}"))
    if point.failed and point.failed.dated:
        events.append((point.failed.time, "bad data"))
    return [(time // SECOND, label) for time, label in events]


def _badness(reading: Reading) -> tuple[int, float, float]:
    return LEVELS[reading.priority or ""], reading.rise or 0, reading.velocity or 0
