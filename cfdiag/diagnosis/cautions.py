"""Warns about cases that were taught as healthy but do not look healthy."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cfdiag.cases import Case
from cfdiag.diagnosis.examination import examine
from cfdiag.diagnosis.points import Point, point_key
from cfdiag.errors import BaselineWarning
from cfdiag.priors import SURE_OF_FAULT
from cfdiag.symptoms import IMPACTS, impacts_of

_MAX_LISTED = 10
# Each kind of warning is a heading, and the advice that follows the list of recordings.
_RESET = "After the repair, reset the baseline"
_IMPACTS = (
    "labelled healthy, but it shows clear bearing impacts:",
    "These recordings are kept. Impacts at a defect frequency are reported as a fault for as long "
    f"as they last, and other impacts if they grow. {_RESET}",
)
_ZONE_D = (
    "labelled healthy, but its velocity is high enough to cause damage:",
    f"These recordings are kept, but such vibration still raises a work order. {_RESET}",
)
_AT_REST = (
    "labelled healthy, but the machine was at rest:",
    "These recordings are kept, but are left out of the baseline",
)
_OUTLIER = (
    "labelled healthy, but it is well above its machine's baseline:",
    "These recordings are kept, but one recording alone does not raise a baseline. If the load "
    "was different, add a second recording at that load; if it is a fault, relabel it; after a "
    "repair, reset the baseline",
)
_RESET_AT_REST = _AT_REST[0], "Reset the baseline again, with the machine running"
_RESET_LOUDER = (
    _OUTLIER[0],
    "These recordings are in the new baseline. Relabel any that shows a fault",
)

Cautions = dict[tuple[str, str], dict[Case, str]]
"""Maps each kind of warning to the cases that it concerns, each with its reason."""


def cautions_of(points: Mapping[str, Point], cases: Sequence[Case], healthy: str) -> Cautions:
    cautions: Cautions = defaultdict(dict)
    for case in cases:
        if case.condition == healthy:
            for kind, reason in _cautions_of_case(
                points[point_key(case.place, case.bearing)], case
            ):
                cautions[kind][case] = reason
    return cautions


def cautions_of_reset(
    before: Mapping[str, Point], after: Mapping[str, Point], cases: Sequence[Case], healthy: str
) -> Cautions:
    """Also compare a new baseline with the old one, since no repair makes a machine louder."""
    cautions = cautions_of(after, cases, healthy)
    for case in cases:
        old = before.get(point_key(case.place, case.bearing), Point())
        for kind, reason in _against_baseline(old, case):
            cautions[_RESET_LOUDER if kind == _OUTLIER else _RESET_AT_REST][case] = reason
    return cautions


def outlier_ids(cautions: Cautions) -> set[str]:
    """Return the ids of the cases that must not teach how a healthy machine varies."""
    return {case.id for kind in (_AT_REST, _OUTLIER) for case in cautions.get(kind, ())}


def warn_of(cautions: Cautions) -> None:
    for (heading, advice), cases in cautions.items():
        lines = [f"{_description(case)}: {why}" for case, why in cases.items()]
        more = [f"and {len(lines) - _MAX_LISTED} more"] * (len(lines) > _MAX_LISTED)
        message = "\n  ".join([heading, *lines[:_MAX_LISTED], *more, advice])
        warnings.warn(message, BaselineWarning, stacklevel=3)


def _cautions_of_case(point: Point, case: Case) -> Iterator[tuple[tuple[str, str], str]]:
    measurement, overall = case.measurement, case.measurement.overall
    impacts = impacts_of(measurement, case.parts)
    if clear := [IMPACTS[found.source] for found in impacts if found.chance >= SURE_OF_FAULT]:
        yield _IMPACTS, ", ".join(clear)
    if overall.zone == "D":
        yield _ZONE_D, f"{overall.velocity:.1f} mm/s is in zone D"
    if len(point.healthy) > 1:
        yield from _against_baseline(point, case)


def _against_baseline(point: Point, case: Case) -> Iterator[tuple[tuple[str, str], str]]:
    if (reference := point.reference(case.measurement, case.direction)) is None:
        return
    examined = examine(case.measurement, case.parts, reference)
    if examined.fall_to_rest is not None:
        yield _AT_REST, f"{examined.fall_to_rest:.0f} dB below the other healthy recordings"
    elif examined.has_risen:
        yield _OUTLIER, f"{examined.what_rose} is {examined.rise:.0f} dB above the healthy baseline"


def _description(case: Case) -> str:
    place = ", ".join(filter(None, [case.machine, case.point, case.direction]))
    return (case.name or f"case {case.id}") + f" ({place})" * bool(place)
