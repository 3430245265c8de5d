"""Gauges: the few absolute levels that an analyst would hold against a baseline.

One new tone, or a few knocks, barely move a loss over hundreds of columns, and a loss knows
nothing of gain. So before a recording is called normal, each of these is looked at alone.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from cfdiag.columns import Layout, absolute
from cfdiag.priors import BAND_RISE, DB, KURTOSIS_RISE, LINE_RISE, SPEED_LAW

_BAND_EDGES = np.array([0, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4])  # of the layout's band
_LINES_AN_OCTAVE = 12


class Gauges:
    """The gauges of one channel of a layout. The first is the overall level.

    Attributes:
        allowed: how far each may rise, in log power.
        swings: how much further each may rise at another load.
        laws: the power of the speed that each is expected to follow.
        whirl: that of 1x, if the layout has it.
        lines: those of narrow bands, in which tones move with the speed, and `line_hz` their Hz.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._spectrum, self._floor = (layout.span(name)[0] for name in ("spectrum", "floor"))
        under = np.arange(len(self._spectrum)) * len(self._floor) // max(len(self._spectrum), 1)
        self._floor_under = self._floor[under] if len(self._floor) else under
        self._knocks = layout.span("impulsiveness")[0, ::2]
        steps = np.arange(_LINES_AN_OCTAVE * np.log2(max(len(self._spectrum), 1)))
        self._line_starts = np.unique((2 ** (steps / _LINES_AN_OCTAVE)).astype(int) - 1)
        self.line_hz = layout.hz[self._spectrum[self._line_starts]]
        self._orders = layout.span("orders")[0, 1:2]  # 1x

        rows = [("the level", BAND_RISE, SPEED_LAW)]
        for kind, columns in ("the band", self._spectrum), ("the floor", self._floor):
            for low, high in _spans(layout, columns):
                rows.append((f"{kind} from {low:.0f} to {high:.0f} Hz", BAND_RISE, SPEED_LAW))
        rows += [(layout.columns[at].name, KURTOSIS_RISE, 0) for at in self._knocks]
        self._single = slice(len(rows) - len(self._knocks), len(rows) + len(self._orders))
        rows += [(layout.columns[at].name, BAND_RISE, 2 * SPEED_LAW) for at in self._orders]
        self.whirl = slice(len(rows) - len(self._orders), len(rows))
        self.lines = slice(len(rows), None)
        rows += [(f"a tone near {hz:.0f} Hz", LINE_RISE, 0) for hz in self.line_hz]
        self.names, allowed, laws = zip(*rows, strict=True)
        self.allowed, self.laws = np.array(allowed) / DB, np.array(laws)
        swings = [LINE_RISE if one == LINE_RISE else BAND_RISE / 2 for one in allowed]
        self.swings = (np.array(swings) * (self.laws <= SPEED_LAW) / DB).astype(np.float32)
        self.is_tone = np.array(allowed) == LINE_RISE

    def chance(self, variances: np.ndarray) -> np.ndarray:
        """The spread of each gauge that is one narrow column, given the columns' variances."""
        spreads = np.zeros(len(self.names))
        spreads[self._single] = np.sqrt(variances[np.append(self._knocks, self._orders)])
        spreads[self.lines] = np.sqrt(variances[self._spectrum[self._line_starts]])
        return spreads

    def read(self, windows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(recordings, channels, gauges) twice: with wide bands and knocks in their worst window,
        and with all as means over the windows."""
        rows = absolute(self._layout, windows).reshape(len(windows), self._layout.channel_count, -1)
        spectrum, starts = rows[:, :, self._spectrum], np.cumsum(counts) - counts
        wide = [rows[:, :, -1:], np.log(_means(np.exp(spectrum))), _means(rows[:, :, self._floor])]
        worst = np.concatenate([*wide, rows[:, :, self._knocks]], axis=2)
        if len(self._floor):  # a new tone on the flank of a resonance is lower than its peak
            spectrum = spectrum - rows[:, :, self._floor_under]
        means = np.concatenate([worst, rows[:, :, self._orders], spectrum], axis=2)
        if len(windows) > len(counts):
            worst = np.maximum.reduceat(worst, starts)
            means = np.add.reduceat(means, starts) / counts[:, None, None]
        others, spectrum = np.split(means, [self.lines.start], axis=2)
        lines = np.fmax.reduceat(spectrum, self._line_starts, axis=2) if spectrum.size else spectrum
        means = np.concatenate([others, lines], axis=2, dtype=np.float32)
        return np.concatenate([worst, means[:, :, worst.shape[2] :]], axis=2, dtype="f"), means


@lru_cache(maxsize=64)
def gauges_of(layout: Layout) -> Gauges:
    return Gauges(layout)


def _starts(bands: int) -> np.ndarray:
    return np.unique((_BAND_EDGES * bands).astype(int))[:bands]


def _spans(layout: Layout, columns: np.ndarray) -> list[tuple[float, float]]:
    edges = np.append(_starts(len(columns)), len(columns)) * layout.top / max(len(columns), 1)
    return list(pairwise(edges))


def _means(values: np.ndarray) -> np.ndarray:
    """Over each wide band, of the columns that were heard."""
    if not values.shape[2]:
        return values
    starts, heard = _starts(values.shape[2]), ~np.isnan(values)
    total = np.add.reduceat(np.where(heard, values, 0), starts, axis=2)
    counts = np.add.reduceat(heard, starts, axis=2, dtype=np.float32)
    return total / np.where(counts > 0, counts, np.nan)
