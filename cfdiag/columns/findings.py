"""Columns that are measured on a whole recording, and are the same in each of its windows.

They mean the same on every machine, so a condition's mark lies in them. They are missing without
a speed, and in a recording of under ten turns.
"""

import numpy as np

from cfdiag.columns.family import Column, Family, Transfer
from cfdiag.columns.windows import Windows
from cfdiag.priors import FAINT_IMPACTS, IMPACT_DEPTHS, OTHER_ORDER_DEPTH, PLAIN_SIDEBANDS
from cfdiag.signals import LINES, PARTS, Analysis, Comb

_DEFECTS = (
    "outer-race impacts (BPFO)",
    "inner-race impacts (BPFI)",
    "ball impacts (2 BSF)",
    "cage modulation (FTF)",
    "shaft sidebands of BPFI",
    "cage sidebands of 2 BSF",
)
IMPACTS = (*_DEFECTS[: len(PARTS)], "impacts at another order")
"""The columns of evidence for each of `PARTS`, and then for a part that cannot be told."""

_OTHER, _LINES = len(_DEFECTS), len(_DEFECTS) + 1
WIDTH = _LINES + len(LINES)
ABSOLUTE = slice(_LINES, WIDTH - 2)


class _Findings(Family):
    _span: slice

    def transform(self, windows: Windows) -> np.ndarray:
        if windows.findings is None:
            return windows.missing(self._span.stop - self._span.start)
        return windows.findings[:, self._span]


class Defects(_Findings):
    """Evidence from 0 to 1 of impacts at each of a bearing's defect orders."""

    name, _span = "defects", slice(0, _OTHER)

    def columns(self, rate: float, top: float) -> list[Column]:
        return [Column(name, weight=0.0, transfer=Transfer.ANY) for name in _DEFECTS]


class Impacts(_Findings):
    """The same for impacts that repeat at any other order, off the shaft's harmonics."""

    name, _span = "impacts", slice(_OTHER, _LINES)

    def columns(self, rate: float, top: float) -> list[Column]:
        return [Column(IMPACTS[-1], weight=0.0, transfer=Transfer.ANY)]


class Shaft(_Findings):
    """The log power of the lines that shaft, gear and electrical faults raise."""

    name, _span = "shaft", slice(_LINES, WIDTH)

    def columns(self, rate: float, top: float) -> list[Column]:
        kinds = [*[Transfer.LINE] * (len(LINES) - 4), *[Transfer.FLOOR] * 2, *[Transfer.ALIKE] * 2]
        orders = [1, 2, 3, *[np.nan] * (len(LINES) - 3)]
        return [
            Column(name, order=order, weight=0.0, transfer=kind, log=True)
            for name, kind, order in zip(LINES, kinds, orders, strict=True)
        ]


def plainness(comb: Comb) -> float:
    """From 0, where chance or a sound bearing could give it, to 1, where it is plain."""
    sound, plain = IMPACT_DEPTHS
    depth = comb.depth - OTHER_ORDER_DEPTH * (comb.part is None)
    return max(min(comb.excess, (depth - sound) / (plain - sound), 1.0), 0.0)


def findings_of(found: Analysis) -> np.ndarray | None:
    """(channels, `WIDTH`), for the channels that were analysed."""
    if found.spectra is None:
        return None
    rows, known = np.zeros((len(found.samples), WIDTH), np.float32), np.zeros(len(PARTS), bool)
    for bearing in found.recording.bearings:
        known |= ~np.isnan(bearing.orders)
    rows[:, :_OTHER] = np.where(known[[0, 1, 2, 3, 1, 2]], 0, np.nan)
    rows[:, _LINES:] = found.lines
    named = [plainness(comb) for comb in found.combs if comb.part is not None]
    for number, comb in enumerate(found.combs):
        # Whatever one fault's comb leaves behind is no sign of a second.
        if comb.part is None and (number or max(named, default=0) > FAINT_IMPACTS):
            continue
        own, at = (
            rows[int(found.spectra.bands[comb.band, 0])],
            _OTHER if comb.part is None else comb.part,
        )
        own[at] = max(own[at], plainness(comb))
        if comb.part in (1, 2):
            own[at + 3] = own[at] * np.interp(comb.sidebands, PLAIN_SIDEBANDS, (0, 1))
    return rows
