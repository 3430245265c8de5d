"""The frequencies to mark on a reading's spectra, and the names of the peaks that lie at them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.history.evidence import Evidence
from cfdiag.history.spectrum import WHOLE, Spectrum
from cfdiag.machine import BEARING_PARTS, Forcing
from cfdiag.report.wording import line_name
from cfdiag.symptoms import Change

EVIDENCE, LOCAL, TRAIN, UNMARKED, HIGH_ORDER = range(5)
"""A frequency's rank: it decided the call, is of this point's shaft or bearing, is of another part
of the train, only names a peak, or does so for want of a better name."""
NAMES = {
    "outer": "BPFO", "inner": "BPFI", "ball": "2BSF", "cage": "FTF", None: "impacts",
    "mesh": "gear mesh", "vanes": "vane pass", "belt": "belt pass", "twice line": "twice line",
    "pole pass": "pole pass", "shaft": "shaft",
}  # fmt: skip

_NTH = "", "2nd ", "3rd ", "4th ", "5th ", "6th "  # never "2×", which is a shaft order
_MARKED_HARMONICS, _NAMED_ORDERS = 3, 40
_LOW_ORDERS, _ENVELOPE_ORDERS, _ROOM = 10.5, 12, 1.15
_ERROR, _SLIP = 0.003, 0.01  # shares by which a shaft's line, and a bearing's, may lie off


class Frequency(NamedTuple):
    """`error` is how far off a peak may lie, as a share of `hz`."""

    hz: float
    name: str
    part: str
    rank: int
    error: float = _ERROR


def in_the_spectrum(evidence: Evidence, decided: Sequence[Change]) -> list[Frequency]:
    """`decided` are the changes that speak for the call."""
    lines = (one for one in decided if one.hz > 0)
    found = [Frequency(one.hz, line_name(one.name), one.part or "", EVIDENCE) for one in lines]
    for one in evidence.forcing:
        if one.source not in (*BEARING_PARTS, "pole pass"):
            found += _of_shaft(one) if one.source == "shaft" else _of_a_passing_part(one)
    bearings = in_the_envelope(evidence)
    return found + [
        one._replace(rank=max(one.rank, TRAIN)) for one in bearings if one.error > _ERROR
    ]


def in_the_envelope(evidence: Evidence) -> list[Frequency]:
    found, struck = [], {one.source for one in evidence.impacts}
    shafts = [one for one in evidence.forcing if one.source == "shaft"]
    turn = next((one.hz for one in shafts if one.is_local), 0)
    for impacts in evidence.impacts:
        for n, nth in enumerate(_NTH, 1):
            hz, name = n * impacts.hz, nth + NAMES[impacts.source]
            rank = EVIDENCE if n <= _MARKED_HARMONICS else UNMARKED
            found.append(Frequency(hz, name, "", rank, _SLIP / 2))
            found += [
                Frequency(hz + k * turn, f"{name} {k:+}×", "", UNMARKED) for k in (-2, -1, 1, 2)
            ]
    for one in evidence.forcing:
        if one.source in BEARING_PARTS and not (one.is_local and one.source in struck):
            found.append(Frequency(one.hz, NAMES[one.source], one.part, _rank(one), _SLIP))
        elif one.source in ("mesh", "vanes", "twice line"):
            found.append(Frequency(one.hz, NAMES[one.source], one.part, TRAIN))
    return found + [line for one in shafts for line in _of_shaft(one)]


def first_span(spectrum: Spectrum, shaft_hz: float, known: Sequence[Frequency]) -> float:
    """The Hz that a plot reaches at first: past the evidence and this shaft's own frequencies."""
    top = spectrum.hz[-1]
    if spectrum.kind == WHOLE or not shaft_hz:
        return float(top)
    orders = _ENVELOPE_ORDERS if spectrum.band else _LOW_ORDERS
    own = (one.hz for one in known if one.rank <= LOCAL)
    return float(min(max([orders * shaft_hz, *(_ROOM * hz for hz in own)]), top))


def named(hz: np.ndarray, known: Sequence[Frequency], step_hz: float) -> list[Frequency | None]:
    """For each peak: of those near enough, the one of the best rank, and then the nearest."""
    if not known:
        return [None] * len(hz)
    places, ranks, errors = (np.array([one[at] for one in known]) for at in (0, 3, 4))
    apart = abs(hz[:, None] - places) / np.maximum(errors * places, step_hz / 2)
    # Among those that are not this point's own, nearness counts most.
    ranks = np.minimum(ranks, TRAIN) + (ranks == HIGH_ORDER) / 4
    scores = np.where(apart <= 1, ranks + apart / 2, np.inf)
    best = scores.argmin(axis=1).tolist()
    return [
        known[at] if np.isfinite(row[at]) else None for at, row in zip(best, scores, strict=True)
    ]


def _of_shaft(shaft: Forcing) -> Iterator[Frequency]:
    if not shaft.is_local:
        for n, nth in enumerate(_NTH[:_MARKED_HARMONICS], 1):
            name = nth + shaft.part.removeprefix("the ")
            yield Frequency(n * shaft.hz, name, shaft.part, TRAIN if n == 1 else UNMARKED)
        return
    for order in 0.5, 1.5, 2.5, 3.5:
        yield Frequency(order * shaft.hz, f"{order}×", shaft.part, UNMARKED)
    for n in range(1, _NAMED_ORDERS + 1):
        yield Frequency(
            n * shaft.hz, f"{n}×", shaft.part, LOCAL if n <= _MARKED_HARMONICS else HIGH_ORDER
        )


def _of_a_passing_part(one: Forcing) -> Iterator[Frequency]:
    """Teeth, vanes, a belt or a motor's field."""
    for n, nth in enumerate(_NTH[:2], 1):
        name = nth + NAMES[one.source]
        rank = _rank(one) if n == 1 else TRAIN if one.source == "mesh" else UNMARKED
        yield Frequency(n * one.hz, name, one.part, rank)
        for k in (-3, -2, -1, 1, 2, 3) if one.source == "mesh" and one.is_local else ():
            yield Frequency(
                n * one.hz + k * one.shaft_hz, f"{name} {k:+}×", one.part, UNMARKED, 0.002
            )


def _rank(one: Forcing) -> int:
    return LOCAL if one.is_local else TRAIN
