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
_PLAIN = 2.5
_CROSSTALK = 0.42  # of the strongest score: how far its skirts can lift another comb
_ERASED = 1.2
# Whatever strikes once a turn, such as a broken tooth, fills most of the shaft's harmonics.
_SHAFT_HARMONICS, _SHAFT_CAP, _SHAFT_PLAIN = 8, 3.0, 2.6
_CONTRAST = 1.0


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
        return [Column(name, weight=0.0, transfer=Transfer.ANY) for name in names]

    def transform(self, windows: Windows) -> np.ndarray:
        ratings = windows.missing(len(_CHANCE))
        if not windows.has_speed:
            return ratings
        enough = windows.shaft_hz * (windows.length / windows.rate) >= FEWEST_TURNS
        rows = np.flatnonzero(enough & ~np.isnan(windows.defect_orders).all(axis=1))
        if len(rows):
            turn = windows.shaft_hz[rows] / windows.bin_hz
            orders = strike_orders(windows.defect_orders[rows])
            highest = (np.nanmax(orders, axis=1) * _HARMONICS * (1 + _SLIP) + 4) * turn
            scores = np.empty((len(rows), len(_CHANCE)), np.float32)
            _comb_scores(
                envelope_prominence(windows, rows, turn, int(highest.max())), turn, orders, scores
            )
            strongest = np.fmax.reduce(scores, axis=1, keepdims=True)
            excess = scores - np.maximum(_CHANCE, _CROSSTALK * strongest)
            ratings[rows] = np.clip(excess / _PLAIN_ABOVE_CHANCE, 0, 1)
            ratings[rows, 4:] *= ratings[rows, 1:3]  # sidebands count only beside their carrier
        return ratings


def strike_orders(defect_orders: np.ndarray) -> np.ndarray:
    """Impacts a turn, for each of `PARTS`: a ball's defect strikes both races in one spin."""
    return defect_orders * [1, 1, 2, 1]


def envelope_prominence(
    windows: Windows, rows: np.ndarray, turn: np.ndarray, bins: int
) -> np.ndarray:
    """log(1 + power / local floor) in the envelope spectra: (windows, bands + 1, bins)."""
    spectrum = windows.spectrum[rows]
    power = squared_magnitude(spectrum)
    floor = _floor(power, np.full(len(rows), _WHITENING_HZ / windows.bin_hz))
    spectrum *= 1 / np.sqrt(np.maximum(floor, power / 4))
    width = spectrum.shape[1] // ENVELOPE_BANDS
    points = scipy.fft.next_fast_len(width + min(bins, width), real=True)  # no alias below `bins`
    envelopes = np.sqrt(band_envelopes(spectrum, width, points))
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
    for row in range(len(prominence)):
        lines, turn, own = prominence[row], turns[row], scores[row]
        once_a_turn = _best_comb(lines, turn, _SHAFT_HARMONICS, _SHAFT_CAP, 0.0)[0] > _SHAFT_PLAIN
        strongest, top, top_pitch = -1, _PLAIN, 0.0
        for part in range(4):
            pitch = _score_part(lines, turn, orders[row], part, once_a_turn, own)
            if part < 3 and own[part] > top:
                strongest, top, top_pitch = part, own[part], pitch
        if strongest >= 0:  # score the others again, without the lines that this one explains
            spacing = _sideband_spacing(turn, orders[row], strongest)
            _erase(lines, top_pitch, spacing, 1 if strongest == 0 else 3)
            for part in range(4):
                if part != strongest:
                    _score_part(lines, turn, orders[row], part, once_a_turn, own)


@kernel()
def _score_part(
    lines: np.ndarray,
    turn: float,
    orders: np.ndarray,
    part: int,
    once_a_turn: bool,
    scores: np.ndarray,
) -> float:
    """Fill in one part's scores, and return its comb's pitch."""
    nominal, spacing = orders[part] * turn, _sideband_spacing(turn, orders, part)
    score, pitch, beside = _best_comb(lines, nominal, _HARMONICS, np.inf, spacing)
    if once_a_turn:  # a comb that only sits on shaft harmonics scores as well three orders away
        away = _best_comb(lines, nominal, _HARMONICS, np.inf, 3 * turn)[2]
        score = min(score, _ERASED + _CONTRAST * (score - away))
    scores[part] = score
    if part == 1 or part == 2:
        scores[part + 3] = beside
    return pitch


@kernel()
def _sideband_spacing(turn: float, orders: np.ndarray, part: int) -> float:
    """A ball's defect passes through the load zone with the cage, the others with the shaft."""
    if part != 2:
        return turn
    return turn * orders[3] if orders[3] > 0 else 0.0


@kernel()
def _best_comb(
    lines: np.ndarray, nominal: float, harmonics: int, cap: float, spacing: float
) -> tuple[float, float, float]:
    """Over bands and slips: the best score, its pitch in bins, and the score of its sidebands."""
    room = (lines.shape[1] - 2 - spacing) / (nominal * (1 + _SLIP))
    if not room >= 1:
        return np.nan, np.nan, np.nan
    harmonics = min(harmonics, int(room))
    steps = int(2 * _SLIP * nominal * harmonics) + 1
    best, best_pitch, best_band = -1.0, nominal, 0
    for band in range(len(lines)):
        for step in range(-steps, steps + 1):
            pitch, total = nominal * (1 + _SLIP * step / steps), 0.0
            for harmonic in range(1, harmonics + 1):
                total += min(lines[band, int(pitch * harmonic + 0.5)], cap)
            if total > best:
                best, best_pitch, best_band = total, pitch, band
    beside = 0.0
    for harmonic in range(1, harmonics + 1):
        for side in range(-1, 2, 2):
            beside += lines[best_band, abs(int(best_pitch * harmonic + side * spacing + 0.5))]
    return best / harmonics, best_pitch, beside / (2 * harmonics) if spacing > 0 else 0.0


@kernel()
def _erase(lines: np.ndarray, pitch: float, spacing: float, sidebands: int) -> None:
    """Cut every harmonic of a pitch, and its sidebands, down to the level of noise."""
    bands, bins = lines.shape
    for harmonic in range(int(bins / pitch) + 2):
        for side in range(-sidebands, sidebands + 1):
            at = int(pitch * harmonic + side * spacing + 0.5)
            for near in range(max(at - 1, 0), min(at + 2, bins)):
                for band in range(bands):
                    lines[band, near] = min(lines[band, near], _ERASED)


def envelope_power(windows: Windows, shaft_hz: float, top_hz: float) -> np.ndarray:
    """(windows, bands + 1, bins): the envelope spectra, over their floor, that defects are read
    from. The last is that of all bands together."""
    turn = np.full(len(windows), shaft_hz / windows.bin_hz)
    bins = int(top_hz / windows.bin_hz) + 2
    return np.expm1(envelope_prominence(windows, np.arange(len(windows)), turn, bins))
