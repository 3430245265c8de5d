"""The true speed, from a nameplate's: the comb of shaft harmonics that the signal itself shows."""

from typing import NamedTuple

import numpy as np

from cfdiag.jit import kernel
from cfdiag.priors import SPEED_EVIDENCE, SPEED_TOLERANCE
from cfdiag.signals.hum import MAINS_HZ
from cfdiag.signals.spectra import Spectra

_HARMONICS, _ENVELOPE_HARMONICS = 16, 3
_CHANCE, _MOST = 1.0, 4.0  # of a line's height: what chance gives, and the most that it may add
_SAME_SPEED = 0.012
_GRID_SHARE, _GRID_BINS = 0.0006, 0.1  # how far from its place a harmonic of the mains is found
_NUMBERS = np.arange(1, _HARMONICS + 1)
_OFF_STRIDE = (_NUMBERS[:, None] % [2, 3, 4, 5] > 0).astype(float)
_REACH_BINS, _REACH_SHARE = 0.6, 0.0005
_MAINS_SHARE = 0.5  # of what its other lines give, the most that those of the mains add to a comb


class Speed(NamedTuple):
    """`evidence` is by how much the comb at `hz` beats any other. Unconfirmed, `hz` is the hint."""

    hz: float
    evidence: float

    @property
    def confirmed(self) -> bool:
        return self.evidence >= SPEED_EVIDENCE


def measured(spectra: Spectra, hint_hz: float) -> Speed:
    turn = hint_hz / spectra.bin_hz
    at, gains = _lines(spectra, turn)
    pitches = (at[:, None] / _NUMBERS).ravel()
    pitches = pitches[abs(pitches / turn - 1) <= 2 * SPEED_TOLERANCE]
    near = abs(pitches / turn - 1) <= SPEED_TOLERANCE
    if not near.any():
        return Speed(hint_hz, 0.0)
    on_mains = on_the_mains(at, spectra.bin_hz)
    own, shared, moments = combs = np.zeros((3, len(pitches), _HARMONICS))
    _combs(at, gains, on_mains, pitches, combs)
    # Hum and magnetic pull form a comb at the synchronous speed, which a motor slips just under.
    scores = own.sum(axis=1) + np.minimum(_MAINS_SHARE * own.sum(axis=1), shared.sum(axis=1))
    # Lines on only every third harmonic, say, are a comb at three times the pitch: a bearing's.
    # A shaft's comb has about half of its lines, or more, between those of any such stride.
    scores = np.minimum(scores, 2 * ((own + shared) @ _OFF_STRIDE).min(axis=1))
    best = np.where(near, scores, -1).argmax()
    if not scores[best]:
        return Speed(hint_hz, 0.0)
    others = abs(pitches / pitches[best] - 1) > max(_SAME_SPEED, 0.5 / turn)
    # A better comb just out of reach means that the hint is further off than a nameplate is.
    rival = scores[others & (near | (scores > scores[best]))].max(initial=0)
    pitch = moments[best] @ _NUMBERS / ((own[best] + shared[best]) @ _NUMBERS**2)
    # One line, however tall, may be another machine's.
    speed = Speed(float(pitch * spectra.bin_hz), float(scores[best] - max(rival, _MOST)))
    return speed if speed.confirmed else speed._replace(hz=hint_hz)


def on_the_mains(bins: np.ndarray, bin_hz: float, reach: float = _GRID_BINS) -> np.ndarray:
    """Which of these bins lie on a harmonic of either mains frequency."""
    pitches = np.array(MAINS_HZ)[:, None] / bin_hz
    apart = abs(bins - np.maximum(np.rint(bins / pitches), 1) * pitches)
    return (apart < reach + _GRID_SHARE * bins).any(axis=0)


def _lines(spectra: Spectra, turn: float) -> tuple[np.ndarray, np.ndarray]:
    """The bins of the lines that may be the shaft's, in order, and what each adds to a comb."""
    lines, beats = spectra.lines((_HARMONICS + 2) * turn), spectra.beats
    bands = len(spectra.envelopes[0][1])
    low = np.flatnonzero(beats.at[: beats.starts[bands]] < (_ENVELOPE_HARMONICS + 0.5) * turn)
    at = np.concatenate([lines.at, beats.at[low]])
    gains = np.minimum(np.concatenate([lines.height, beats.height[low]]) - _CHANCE, _MOST)
    gains[: len(lines.at)] /= len(spectra.power)
    gains[len(lines.at) :] /= bands
    order = at.argsort()
    return at[order], gains[order]


@kernel()
def _combs(
    at: np.ndarray, gains: np.ndarray, on_mains: np.ndarray, pitches: np.ndarray, found: np.ndarray
) -> None:
    """At each harmonic of each pitch, the lines' gains by how well they fit: those off the mains,
    those on it, and all times their bins."""
    for comb in range(len(pitches)):
        for harmonic in range(found.shape[2]):
            target = pitches[comb] * (harmonic + 1)
            reach = _REACH_BINS + _REACH_SHARE * target
            line = np.searchsorted(at, target - reach)
            while line < len(at) and at[line] < target + reach:
                fit = (1 - ((at[line] - target) / reach) ** 2) * gains[line]
                found[int(on_mains[line]), comb, harmonic] += fit
                found[2, comb, harmonic] += fit * at[line]
                line += 1
