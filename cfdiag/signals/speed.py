"""The true speed, from a nameplate's: the comb of shaft harmonics that the signal itself shows."""

from typing import NamedTuple

import numpy as np

from cfdiag.priors import SPEED_EVIDENCE, SPEED_TOLERANCE
from cfdiag.signals.spectra import Spectra

_HARMONICS, _ENVELOPE_HARMONICS = 16, 3
_CHANCE, _MOST = 1.0, 4.0  # of a line's height: what chance gives, and the most that it may add
_SAME_SPEED = 0.012


class Speed(NamedTuple):
    """`evidence` is by how much the comb at `hz` beats every other. Unconfirmed, `hz` is the hint."""

    hz: float
    evidence: float

    @property
    def confirmed(self) -> bool:
        return self.evidence >= SPEED_EVIDENCE


def measured(spectra: Spectra, hint_hz: float) -> Speed:
    turn, beats = hint_hz / spectra.bin_hz, spectra.beats
    lines = spectra.lines((_HARMONICS + 2) * turn)
    widest = slice(beats.starts[len(spectra.envelopes[0][1])])
    low = np.flatnonzero(beats.at[widest] < (_ENVELOPE_HARMONICS + 0.5) * turn)
    at = np.concatenate([lines.at, beats.at[low]])
    gains = np.concatenate([lines.height, beats.height[low]]) - _CHANCE
    gains = np.minimum(gains, _MOST) / len(spectra.power)
    gains[len(lines.at) :] *= len(spectra.power) / len(spectra.envelopes[0][1])

    pitches = (at[:, None] / np.arange(1, _HARMONICS + 1)).ravel()
    pitches = pitches[abs(pitches / turn - 1) <= SPEED_TOLERANCE]
    if not len(pitches):
        return Speed(hint_hz, 0.0)
    harmonic = np.rint(at / pitches[:, None])
    off = abs(at - harmonic * pitches[:, None]) / (0.6 + 0.0005 * at)
    fit = np.maximum(1 - off**2, 0) * gains * ((harmonic >= 1) & (harmonic <= _HARMONICS))
    scores = fit.sum(axis=1)
    best = scores.argmax()
    rival = scores[abs(pitches / pitches[best] - 1) > max(_SAME_SPEED, 0.5 / turn)].max(initial=0)
    weights = fit[best] * harmonic[best]
    pitch = weights @ at / (weights @ harmonic[best])
    # One line, however tall, may be another machine's.
    speed = Speed(pitch * spectra.bin_hz, min(scores[best] - rival, scores[best] - _MOST))
    return speed if speed.confirmed else speed._replace(hz=hint_hz)
