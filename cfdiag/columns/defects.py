"""Evidence of impacts at a bearing's defect orders. It means the same on every machine.

The spectrum is whitened and its tones are cut down, which leaves what is impulsive. In the
envelope spectrum of each wide band, and of all together, a comb is slid over a small range of
slip. Its best score is rated from 0, where chance could explain it, to 1, where it is plain.
"""

import numpy as np
import scipy.fft

from cfdiag.columns.family import Column, Family, Transfer
from cfdiag.columns.windows import ENVELOPE_BANDS, Windows, band_envelopes, squared_magnitude
from cfdiag.jit import kernel

PARTS = ("outer", "inner", "ball", "cage")
FEWEST_TURNS = 10  # with fewer, the defect orders cannot be told apart
_HARMONICS = 3
_SLIP = 0.015
_WHITENING_HZ = 100.0
_FLOOR_ORDERS = 2.0
_GEOMETRIC_TO_MEAN = 1.781  # e^γ: for noise, a bin's mean power over its geometric mean
# Scores are means of log(1 + line / floor). Noise reaches about 1.7. The cage's lines lie where
# the floor is steep and slow wander adds to it, so they must clear more.
_CHANCE = np.array([2.0, 2.0, 2.0, 2.4, 2.0, 2.0], np.float32)
_PLAIN_ABOVE_CHANCE = 1.0
_CROSSTALK = 0.6  # a strong defect lifts other combs, through shared lines, to half its score


class Defects(Family):
    """Missing without a speed and a bearing, and in a window of under ten turns."""

    name = "defects"

    def columns(self, rate: float, top: float) -> list[Column]:
        names = (
            "outer-race impacts (BPFO)",
            "inner-race impacts (BPFI)",
            "ball impacts (2 BSF)",
            "cage modulation (FTF)",
            "shaft sidebands of BPFI",
            "cage sidebands of 2 BSF",
        )
        return [Column(name, transfer=Transfer.ANY) for name in names]

    def transform(self, windows: Windows) -> np.ndarray:
        ratings = windows.missing(len(_CHANCE))
        enough = windows.shaft_hz * (windows.length / windows.rate) >= FEWEST_TURNS
        rows = np.flatnonzero(enough & ~np.isnan(windows.defect_orders).all(axis=1))
        if len(rows):
            turn = windows.shaft_hz[rows] / windows.bin_hz
            orders = strike_orders(windows.defect_orders[rows])
            highest = (np.nanmax(orders, axis=1) * _HARMONICS * (1 + _SLIP) + 4) * turn
            scores = np.empty((len(rows), len(_CHANCE)), np.float32)
            _comb_scores(_prominence(windows, rows, turn, int(highest.max())), turn, orders, scores)
            strongest = np.fmax.reduce(scores, axis=1, keepdims=True)
            excess = scores - np.maximum(_CHANCE, _CROSSTALK * strongest)
            ratings[rows] = np.clip(excess / _PLAIN_ABOVE_CHANCE, 0, 1)
            ratings[rows, 4:] *= ratings[rows, 1:3]  # sidebands count only beside their carrier
        return ratings


def strike_orders(defect_orders: np.ndarray) -> np.ndarray:
    """Impacts a turn, for each of `PARTS`: a ball's defect strikes both races in one spin."""
    return defect_orders * [1, 1, 2, 1]


def _prominence(windows: Windows, rows: np.ndarray, turn: np.ndarray, bins: int) -> np.ndarray:
    """log(1 + power / local floor) in the envelope spectra: (windows, bands + 1, bins)."""
    spectrum = windows.spectrum[rows]
    power = squared_magnitude(spectrum)
    floor = _floor(power, np.full(len(rows), _WHITENING_HZ / windows.bin_hz))
    spectrum *= 1 / np.sqrt(np.maximum(floor, power / 4))
    width = spectrum.shape[1] // ENVELOPE_BANDS
    envelopes = np.sqrt(band_envelopes(spectrum, width, 2 * scipy.fft.next_fast_len(width, True)))
    taper = windows.taper_at(envelopes.shape[2])
    envelopes -= envelopes.sum(axis=2, keepdims=True) * (taper / taper.sum())
    beats = scipy.fft.rfft(envelopes)[:, :, :bins]
    power = squared_magnitude(np.concatenate([beats, beats.sum(axis=1, keepdims=True)], axis=1))
    lines = power.reshape(-1, power.shape[2])
    floor = _floor(lines, np.repeat(_FLOOR_ORDERS * turn, power.shape[1]))
    return np.log1p(lines / floor).reshape(power.shape)


def _floor(power: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The power of noise around each bin, by a geometric mean that lines barely lift."""
    smooth = np.empty_like(power)
    _running_mean(np.log(power), spans, smooth)
    return np.exp(smooth, out=smooth) * np.float32(_GEOMETRIC_TO_MEAN)


@kernel()
def _running_mean(values: np.ndarray, spans: np.ndarray, means: np.ndarray) -> None:
    """Over a span that is centred where there is room, and lies inside the row at its ends."""
    bins = values.shape[1]
    for row in range(len(values)):
        half = min(max(int(spans[row] / 2), 4), (bins - 2) // 2)
        total, share = 0.0, 1 / (2 * half + 1)
        for at in range(1, 2 * half + 2):  # bin 0 holds only the offset, which is gone
            total += values[row, at]
        for at in range(bins):
            if half + 1 < at < bins - half:
                total += values[row, at + half] - values[row, at - half - 1]
            means[row, at] = total * share


@kernel()
def _comb_scores(
    prominence: np.ndarray, turns: np.ndarray, orders: np.ndarray, scores: np.ndarray
) -> None:
    """The best mean prominence at each part's harmonics, then at the sidebands of that comb."""
    count, bands, bins = prominence.shape
    for row in range(count):
        turn = turns[row]
        for part in range(4):
            order = orders[row, part]
            spacing = turn * (1.0 if part == 1 else orders[row, 3])
            best = beside_best = np.nan
            if (order * (1 + _SLIP) + 3) * turn < bins - 1:
                harmonics = min(_HARMONICS, int(((bins - 1) / turn - 3) / (order * (1 + _SLIP))))
                # Anything that strikes once a turn fills a comb that sits on shaft harmonics.
                on_shaft = order > 2 and abs(order / round(order) - 1) < 1.5 * _SLIP
                steps = int(2 * _SLIP * order * turn * harmonics) + 1
                best = -1.0
                for band in range(bands):
                    lines = prominence[row, band]
                    for step in range(-steps, steps + 1):
                        pitch = order * turn * (1 + _SLIP * step / steps)
                        score = beside = 0.0
                        for harmonic in range(1, harmonics + 1):
                            at = pitch * harmonic + 0.5
                            score += lines[int(at)]
                            if on_shaft:
                                shaft = min(
                                    lines[abs(int(at - 2 * turn))], lines[int(at + 2 * turn)]
                                )
                                score -= max(shaft - 1, 0.0)
                            if 0 < spacing <= turn:
                                beside += lines[abs(int(at - spacing))] + lines[int(at + spacing)]
                        if score / harmonics > best:
                            best, beside_best = score / harmonics, beside / (2 * harmonics)
            scores[row, part] = best
            if part in (1, 2):
                scores[row, part + 3] = beside_best
