"""Gives the standards' limits on a machine's overall vibration, and the zones between them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Bounds = tuple[float, float, float]
"""The values above which zones B, C and D begin."""

SLOW_RPM = 600  # under it, the band starts lower and displacement counts too
RPM_RANGE = 120, 30_000  # that of ISO 20816-3
NEAR_DB = 1.0  # readings repeat no better, so this far under its limit a priority that stands stays
_ZONE = 1.58  # the usual ratio of one zone's limit to the one before
_SMALL_KW, _MEDIUM_KW, _SMALL_PUMP_KW = 15, 300, 200

_SMALL: Bounds = (0.71, 1.8, 4.5)  # ISO 10816-1, class I
_SMALL_PUMP: Bounds = (3.2, 5.1, 8.5)  # ISO 10816-7, category II
_LARGE_PUMP: Bounds = (4.2, 6.1, 9.5)
_INDUSTRIAL: dict[tuple[str, str], tuple[Bounds, Bounds]] = {  # ISO 10816-3, in mm/s and µm
    ("medium", "rigid"): ((1.4, 2.8, 4.5), (22, 45, 71)),
    ("medium", "flexible"): ((2.3, 4.5, 7.1), (37, 71, 113)),
    ("large", "rigid"): ((2.3, 4.5, 7.1), (29, 57, 90)),
    ("large", "flexible"): ((3.5, 7.1, 11.0), (45, 90, 140)),
}


class Limits(NamedTuple):
    """The limits of one class of machine.

    Attributes:
        velocity: in mm/s RMS.
        displacement: in µm RMS, for a shaft under `SLOW_RPM`.
        standard: where the velocity limits come from.
    """

    velocity: Bounds
    displacement: Bounds
    standard: str


def limits_of(facts: Mapping[str, Any]) -> Limits | None:
    """The plant's own `alert` and `danger`, or else the standard's. Where it gives only one, the
    other is the standard's, as far as that leaves them a zone apart."""
    standard, alert, danger = _standard_limits(facts), facts.get("alert", 0), facts.get("danger", 0)
    if not (alert or danger):
        return standard
    good, usual_alert, usual_danger = standard.velocity if standard else (math.inf, math.inf, 0)
    alert = alert or min(usual_alert, danger / _ZONE)
    danger = danger or max(usual_danger, alert * _ZONE)
    no_limit = math.inf, math.inf, math.inf
    return Limits((min(good, alert / _ZONE), alert, danger), no_limit, "the plant's own")


def _standard_limits(facts: Mapping[str, Any]) -> Limits | None:
    """The limits for a machine's `kind`, `kw` and `mounting`, or None if it is reciprocating.

    Where facts are missing, they are those of the most lenient class that the machine may be in.
    """
    kind, kw, mounting = facts.get("kind"), facts.get("kw"), facts.get("mounting")
    if kind == "reciprocating":
        return None
    size = "medium" if kw and kw <= _MEDIUM_KW else "large"
    # Only ISO 10816-3 limits the RMS displacement, so every class takes that from it.
    velocity, displacement = _INDUSTRIAL[size, mounting or "flexible"]
    if kw and kw < _SMALL_KW:
        general = Limits(_SMALL, displacement, "ISO 10816-1")
    else:
        general = Limits(velocity, displacement, "ISO 10816-3")
    for_pumps = _SMALL_PUMP if kw and kw <= _SMALL_PUMP_KW else _LARGE_PUMP
    pump = Limits(for_pumps, displacement, "ISO 10816-7")
    if kind == "pump":
        return pump
    if kind or (kw and mounting):
        return general
    return max(general, pump, key=lambda limits: limits.velocity[-1])


def zone_of(value: float, bounds: Bounds) -> str:
    return "ABCD"[sum(value > bound for bound in bounds)]
