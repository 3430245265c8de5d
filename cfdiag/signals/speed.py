"""Finds the true shaft speed near a stated one, from the shaft harmonics in the signal."""

from typing import NamedTuple

import numpy as np

from cfdiag.jit import kernel
from cfdiag.priors import SPEED_EVIDENCE, SPEED_TOLERANCE
from cfdiag.signals.hum import MAINS_HZ
from cfdiag.signals.spectra import Spectra

_HARMONICS, _ENVELOPE_HARMONICS = 16, 3
_CHANCE_HEIGHT, _MOST_GAIN = 1.0, 4.0  # a line adds its height above chance, up to this gain
_SAME_SPEED_SHARE = 0.012
_GRID_SHARE, _GRID_BINS = 0.0006, 0.1  # how far a mains harmonic may lie from its nominal bin
_ORDERS = np.arange(1, _HARMONICS + 1)
_OFF_STRIDE = (_ORDERS[:, None] % [2, 3, 4, 5] > 0).astype(float)
_REACH_BINS, _REACH_SHARE = 0.6, 0.0005
_MAINS_SHARE = 0.5  # lines on the mains add at most this share of a comb's other lines


class Speed(NamedTuple):
    """A shaft speed. `evidence` is the margin by which its harmonics beat any other speed's.

    If the speed is not confirmed, `hz` is the stated speed.
    """

    hz: float
    evidence: float

    @property
    def confirmed(self) -> bool:
        return self.evidence >= SPEED_EVIDENCE


def estimate_speed(spectra: Spectra, stated_hz: float) -> Speed:
    shaft_bin = stated_hz / spectra.bin_hz
    bins, gains = _candidate_lines(spectra, shaft_bin)
    pitches = (bins[:, None] / _ORDERS).ravel()
    pitches = pitches[abs(pitches / shaft_bin - 1) <= 2 * SPEED_TOLERANCE]
    near = abs(pitches / shaft_bin - 1) <= SPEED_TOLERANCE
    if not near.any():
        return Speed(stated_hz, 0.0)
    on_mains = is_mains_harmonic(bins, spectra.bin_hz)
    off_mains_gains, mains_gains, moments = combs = np.zeros((3, len(pitches), _HARMONICS))
    _score_harmonics(bins, gains, on_mains, pitches, combs)
    # Hum and magnetic pull form a comb at the synchronous speed, which a motor slips just under.
    scores = off_mains_gains.sum(axis=1)
    scores += np.minimum(_MAINS_SHARE * scores, mains_gains.sum(axis=1))
    # Lines on only every third harmonic, say, belong to a bearing at three times the pitch.
    # A shaft has at least about half of its lines between the multiples of 2, 3, 4 or 5.
    all_gains = off_mains_gains + mains_gains
    scores = np.minimum(scores, 2 * (all_gains @ _OFF_STRIDE).min(axis=1))
    best = np.where(near, scores, -1).argmax()
    if not scores[best]:
        return Speed(stated_hz, 0.0)
    others = abs(pitches / pitches[best] - 1) > max(_SAME_SPEED_SHARE, 0.5 / shaft_bin)
    # A better comb just outside the tolerance suggests that the stated speed is wrong.
    rival = scores[others & (near | (scores > scores[best]))].max(initial=0)
    pitch = moments[best] @ _ORDERS / (all_gains[best] @ _ORDERS**2)
    # One line, however tall, may be another machine's.
    speed = Speed(float(pitch * spectra.bin_hz), float(scores[best] - max(rival, _MOST_GAIN)))
    return speed if speed.confirmed else speed._replace(hz=stated_hz)


def is_mains_harmonic(bins: np.ndarray, bin_hz: float, reach: float = _GRID_BINS) -> np.ndarray:
    """Returns whether each bin lies on a harmonic of 50 or 60 Hz."""
    pitches = np.array(MAINS_HZ)[:, None] / bin_hz
    apart = abs(bins - np.maximum(np.rint(bins / pitches), 1) * pitches)
    return (apart < reach + _GRID_SHARE * bins).any(axis=0)


def _candidate_lines(spectra: Spectra, shaft_bin: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted bins of the lines that may be shaft harmonics, and each line's gain."""
    lines, envelope_peaks = spectra.lines((_HARMONICS + 2) * shaft_bin), spectra.envelope_peaks
    bands = len(spectra.widest_envelopes.kurtosis)
    low = np.flatnonzero(
        envelope_peaks.bins[: envelope_peaks.starts[bands]]
        < (_ENVELOPE_HARMONICS + 0.5) * shaft_bin
    )
    bins = np.concatenate([lines.bins, envelope_peaks.bins[low]])
    gains = np.minimum(
        np.concatenate([lines.height, envelope_peaks.height[low]]) - _CHANCE_HEIGHT, _MOST_GAIN
    )
    gains[: len(lines.bins)] /= len(spectra.power)
    gains[len(lines.bins) :] /= bands
    order = bins.argsort()
    return bins[order], gains[order]


@kernel()
def _score_harmonics(
    bins: np.ndarray, gains: np.ndarray, on_mains: np.ndarray, pitches: np.ndarray, sums: np.ndarray
) -> None:
    """Sums the gains of the lines at each harmonic of each pitch, weighted by how well they fit.

    `sums` is (3, pitches, harmonics): the lines off the mains, the lines on the mains, and all
    lines weighted by their bins.
    """
    for comb in range(len(pitches)):
        for harmonic in range(sums.shape[2]):
            target = pitches[comb] * (harmonic + 1)
            reach = _REACH_BINS + _REACH_SHARE * target
            line = np.searchsorted(bins, target - reach)
            while line < len(bins) and bins[line] < target + reach:
                fit = (1 - ((bins[line] - target) / reach) ** 2) * gains[line]
                sums[int(on_mains[line]), comb, harmonic] += fit
                sums[2, comb, harmonic] += fit * bins[line]
                line += 1
