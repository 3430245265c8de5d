"""Chooses the frequencies to mark on a reading's spectra, and names the peaks at them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.history.evidence import Evidence
from cfdiag.history.spectrum import WHOLE, Spectrum
from cfdiag.machine import BEARING_PARTS, Forcing
from cfdiag.report.wording import line_name
from cfdiag.symptoms import Change

EVIDENCE, LOCAL, TRAIN, UNMARKED, HIGH_ORDER = range(5)
"""These rank a frequency. `EVIDENCE` supports the diagnosis, `LOCAL` belongs to this point's shaft
or bearing, and `TRAIN` to another part of the machine. The last two are not marked and only name
peaks, with `HIGH_ORDER` as the last resort."""
NAMES = {
    "outer": "BPFO", "inner": "BPFI", "ball": "2BSF", "cage": "FTF", None: "impacts",
    "mesh": "gear mesh", "vanes": "vane pass", "belt": "belt pass", "twice line": "twice line",
    "pole pass": "pole pass", "shaft": "shaft",
}  # fmt: skip

_NTH = "", "2nd ", "3rd ", "4th ", "5th ", "6th "  # never "2×", which is a shaft order
_MARKED_HARMONICS, _NAMED_ORDERS = 3, 40
_LOW_ORDERS, _ENVELOPE_ORDERS, _SPAN_MARGIN = 10.5, 12, 1.15
_SHAFT_TOLERANCE, _BEARING_TOLERANCE = 0.003, 0.01


class Frequency(NamedTuple):
    """A known frequency. `tolerance` is how far off a peak may lie, as a fraction of `hz`."""

    hz: float
    name: str
    part: str
    rank: int
    tolerance: float = _SHAFT_TOLERANCE
    is_bearing_defect: bool = False


def in_the_spectrum(evidence: Evidence, decided: Sequence[Change]) -> list[Frequency]:
    """List the frequencies for a spectrum. `decided` are the changes that support the diagnosis."""
    lines = (change for change in decided if change.hz > 0)
    found = [Frequency(line.hz, line_name(line.name), line.part or "", EVIDENCE) for line in lines]
    for forcing in evidence.forcing:
        if forcing.source not in (*BEARING_PARTS, "pole pass"):
            found += (
                _shaft_orders(forcing)
                if forcing.source == "shaft"
                else _passing_frequencies(forcing)
            )
    envelope = in_the_envelope(evidence)
    return found + [
        known._replace(rank=max(known.rank, TRAIN)) for known in envelope if known.is_bearing_defect
    ]


def in_the_envelope(evidence: Evidence) -> list[Frequency]:
    found, with_impacts = [], {impacts.source for impacts in evidence.impacts}
    shafts = [forcing for forcing in evidence.forcing if forcing.source == "shaft"]
    shaft_hz = next((shaft.hz for shaft in shafts if shaft.is_local), 0)
    for impacts in evidence.impacts:
        for n, nth in enumerate(_NTH, 1):
            hz, name = n * impacts.hz, nth + NAMES[impacts.source]
            rank = EVIDENCE if n <= _MARKED_HARMONICS else UNMARKED
            found.append(
                Frequency(hz, name, "", rank, _BEARING_TOLERANCE / 2, is_bearing_defect=True)
            )
            found += [
                Frequency(hz + k * shaft_hz, f"{name} {k:+}×", "", UNMARKED) for k in (-2, -1, 1, 2)
            ]
    for forcing in evidence.forcing:
        if forcing.source in BEARING_PARTS and not (
            forcing.is_local and forcing.source in with_impacts
        ):
            defect = Frequency(
                forcing.hz, NAMES[forcing.source], forcing.part, _rank(forcing), _BEARING_TOLERANCE
            )
            found.append(defect._replace(is_bearing_defect=True))
        elif forcing.source in ("mesh", "vanes", "twice line"):
            found.append(Frequency(forcing.hz, NAMES[forcing.source], forcing.part, TRAIN))
    return found + [line for shaft in shafts for line in _shaft_orders(shaft)]


def first_span(spectrum: Spectrum, shaft_hz: float, known: Sequence[Frequency]) -> float:
    """Choose a plot's initial top frequency, to include the evidence and the local lines."""
    top = spectrum.hz[-1]
    if spectrum.kind == WHOLE or not shaft_hz:
        return float(top)
    orders = _ENVELOPE_ORDERS if spectrum.band else _LOW_ORDERS
    local = (frequency.hz for frequency in known if frequency.rank <= LOCAL)
    return float(min(max([orders * shaft_hz, *(_SPAN_MARGIN * hz for hz in local)]), top))


def named(hz: np.ndarray, known: Sequence[Frequency], step_hz: float) -> list[Frequency | None]:
    """Name each peak after the best-ranked frequency in tolerance, and of those, the nearest."""
    if not known:
        return [None] * len(hz)
    known_hz = np.array([frequency.hz for frequency in known])
    ranks = np.array([frequency.rank for frequency in known])
    tolerances = np.array([frequency.tolerance for frequency in known])
    apart = abs(hz[:, None] - known_hz) / np.maximum(tolerances * known_hz, step_hz / 2)
    # Among frequencies that are not local to this point, nearness counts for more than rank.
    ranks = np.minimum(ranks, TRAIN) + (ranks == HIGH_ORDER) / 4
    scores = np.where(apart <= 1, ranks + apart / 2, np.inf)
    best = scores.argmin(axis=1).tolist()
    return [
        known[at] if np.isfinite(row[at]) else None for at, row in zip(best, scores, strict=True)
    ]


def _shaft_orders(shaft: Forcing) -> Iterator[Frequency]:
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


def _passing_frequencies(forcing: Forcing) -> Iterator[Frequency]:
    """Yield the harmonics and sidebands of gear mesh, vane pass, belt pass or twice line."""
    for n, nth in enumerate(_NTH[:2], 1):
        name = nth + NAMES[forcing.source]
        rank = _rank(forcing) if n == 1 else TRAIN if forcing.source == "mesh" else UNMARKED
        yield Frequency(n * forcing.hz, name, forcing.part, rank)
        for k in (-3, -2, -1, 1, 2, 3) if forcing.source == "mesh" and forcing.is_local else ():
            yield Frequency(
                n * forcing.hz + k * forcing.shaft_hz,
                f"{name} {k:+}×",
                forcing.part,
                UNMARKED,
                0.002,
            )


def _rank(forcing: Forcing) -> int:
    return LOCAL if forcing.is_local else TRAIN
