"""Finds combs in the envelope spectra: the families of harmonics that repeated impacts produce.

The strongest comb is found first. Its harmonics and sidebands are erased, and the search repeats.
Combs that a shaft, a belt, vanes or gears explain are dropped. The rest may be bearing defects.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfdiag.fitted import FITTED
from cfdiag.machine import BEARING_PARTS, Forcing
from cfdiag.priors import ORDER_TOLERANCE, SPEED_TOLERANCE
from cfdiag.signals.peaks import NOISE_HEIGHT, Peaks
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed

HARMONICS = 4  # the number of lines that a comb is scored on
HIGHEST_ORDER = 13.0  # the defect orders of common bearings lie below this
_LOWEST_IMPACT_ORDER = 1.5  # and above this, except for the cage's
_LOWEST_ORDER, _FEWEST_IMPACTS = 0.3, 10
_MOST_COMBS = 4
_SLOW_SHAFT_HZ = 10.0
_LEAST_SCORE = 2.0  # noise alone scores about this much in the best of many bands
_ENOUGH_SCORE_SHARE = 0.75  # of the best score, for a comb at a defect order or a lower pitch
_PRESENT_SHARE = 0.6  # of the tallest line's height, for another line to count as present
_CLEAR_LINE_HEIGHT = 2.3  # ten times the noise floor
_USUAL_CAGE_ORDER = 0.4
_SYNCHRONOUS_SOURCES = "shaft", "belt", "vanes", "mesh"
_ON_A_LINE_BINS, _ON_A_LINE_SHARE = 0.4, 0.001
_SPEED_ERROR_BINS = 0.025
_WANDER_SHARE = 0.002  # how much a steady shaft's speed varies within a recording
_SIDEBANDS = np.arange(-4, 5)
_NEIGHBOURS = np.array([-2, -1, 1, 2])


class Comb(NamedTuple):
    """Impacts that repeat at `hz`, on one channel, in the band from `low_hz` to `high_hz`.

    The height of a line is log(1 + its power over the noise floor). Model files store these fields
    by name.

    Attributes:
        depth: the log modulation depth: the RMS of the first four lines over the mean envelope.
        second_line: the height of the second tallest of the first four lines.
        sidebands: the mean height of the sidebands of the first two lines. They are spaced at the
            shaft speed, or at the cage speed for a ball defect.
        all_lines: the same as `depth`, but for every clear line in the envelope spectrum.
        log_seconds: the log duration. The same impacts give taller lines in a longer signal.
        slowness: log(600 rpm / the speed), or 0 above 600 rpm. Rare impacts fill little of the
            envelope, however hard they are.
        behind: how far `depth` lies below the deepest comb, of which this one may be a remnant.
    """

    hz: float
    channel: int
    low_hz: float
    high_hz: float
    depth: float
    second_line: float
    sidebands: float
    all_lines: float
    log_seconds: float = 0.0
    slowness: float = 0.0
    behind: float = 0.0

    @property
    def log_odds(self) -> float:
        """The log odds that a bearing defect made this comb, from a logistic model."""
        terms = (weight * getattr(self, name) for name, weight in FITTED.comb_weights.items())
        return FITTED.comb_intercept + sum(terms)


FEATURES = "second_line", "sidebands", "all_lines", "log_seconds", "slowness", "behind"


class _DefectRange(NamedTuple):
    """The range of pitches, in bins, in which one part of a bearing may produce a comb."""

    source: str
    low: float
    high: float


class _Candidate(NamedTuple):
    score: float
    pitch: float  # in bins
    band: int  # a row of `Spectra.bands`
    source: str | None = None


def order_tolerance(is_speed_confirmed: bool) -> float:
    """Returns how far a comb may lie from a defect order, as a share of that order."""
    return math.hypot(ORDER_TOLERANCE, 0 if is_speed_confirmed else SPEED_TOLERANCE)


def combs_of(spectra: Spectra, speed: Speed, forcing: Sequence[Forcing]) -> list[Comb]:
    """Finds the combs that may be defects. `forcing` is the machine's, at this speed."""
    bin_hz = spectra.bin_hz
    shaft_bin, tolerance = speed.hz / bin_hz, order_tolerance(speed.confirmed)
    peaks = spectra.envelope_peaks.copy()
    defects = []
    for frequency in forcing:
        pitch = frequency.hz / bin_hz
        if frequency.source == "twice line":  # magnetic pull and rectifiers modulate the signal too
            peaks.erase(pitch, np.zeros(1), _ON_A_LINE_BINS, _ON_A_LINE_SHARE)
        elif frequency.source in BEARING_PARTS and frequency.is_local and pitch >= _FEWEST_IMPACTS:
            low, high = pitch * (1 - tolerance), pitch * (1 + tolerance)
            defects.append(_DefectRange(frequency.source, low, high))
    if speed.confirmed:
        _lower_shaft_harmonics(peaks, shaft_bin)

    combs, inner_race_hz, all_peaks = list[Comb](), list[float](), peaks.copy()
    cage_bins = (defect.high / (1 + tolerance) for defect in defects if defect.source == "cage")
    cage_bin = next(cage_bins, shaft_bin * _USUAL_CAGE_ORDER)
    for _ in range(_MOST_COMBS):
        if (best := _best_candidate(peaks, shaft_bin, defects)) is None:
            break
        hz = best.pitch * bin_hz
        in_range = (defect.source for defect in defects if defect.low <= best.pitch <= defect.high)
        source = best.source or next(in_range, None)
        # A defect may lie very near a whole order, but only the bearing's geometry can show that.
        is_shaft = speed.confirmed and not source and _is_harmonic(hz, speed.hz, bin_hz)
        is_synchronous = is_shaft or _is_synchronous(hz, speed, forcing, bin_hz)
        is_impact = best.pitch > _LOWEST_IMPACT_ORDER * shaft_bin and not is_synchronous
        spacing = cage_bin if source == "ball" else shaft_bin
        if is_impact or (source == "cage" and not is_synchronous):
            combs.append(_describe_comb(best, peaks, all_peaks, spectra, shaft_bin, spacing))
            if source == "inner":
                inner_race_hz.append(hz)
        if is_impact:
            peaks.erase(best.pitch, spacing * _SIDEBANDS, 1.0, 0.003)
        else:
            peaks.erase(best.pitch, np.zeros(1), _ON_A_LINE_BINS, _ON_A_LINE_SHARE)
    # The sidebands of an inner-race defect form combs too, and one may have been found first.
    combs = [comb for comb in combs if not _is_sideband(comb.hz, inner_race_hz, speed.hz, bin_hz)]
    depths = [comb.depth for comb in combs if comb.hz > _LOWEST_IMPACT_ORDER * speed.hz]
    return [comb._replace(behind=max([comb.depth, *depths]) - comb.depth) for comb in combs]


def _is_synchronous(hz: float, speed: Speed, forcing: Sequence[Forcing], bin_hz: float) -> bool:
    """Returns whether a comb is synchronous with another shaft, a belt, vanes or gears."""
    others = [
        frequency.hz
        for frequency in forcing
        if frequency.source in _SYNCHRONOUS_SOURCES
        and not (frequency.source == "shaft" and frequency.is_local)
    ]
    if not speed.confirmed:
        return any(abs(hz / other - 1) < SPEED_TOLERANCE for other in others)
    # A slow shaft's high harmonics lie so close together that any comb is near one of them.
    return any(
        hz < (HARMONICS + 0.5) * other and _is_harmonic(hz, other, bin_hz) for other in others
    )


def _is_sideband(hz: float, centres: Sequence[float], shaft_hz: float, bin_hz: float) -> bool:
    apart = (abs(hz - centre) for centre in centres if abs(hz - centre) > shaft_hz / 2)
    return any(abs(math.remainder(gap, shaft_hz)) < bin_hz + 0.003 * hz for gap in apart)


def _is_harmonic(hz: float, fundamental_hz: float, bin_hz: float) -> bool:
    order = max(round(hz / fundamental_hz), 1)
    error = bin_hz * (1 / HARMONICS + order * _SPEED_ERROR_BINS) + _WANDER_SHARE * hz
    return abs(hz - order * fundamental_hz) < error


def _best_candidate(
    peaks: Peaks, shaft_bin: float, defects: Sequence[_DefectRange]
) -> _Candidate | None:
    """Returns the best remaining comb, or None if none stands above the noise.

    A comb at a defect order wins unless another is far better, because the two may share most of
    their lines. The cage gets no such preference, because any slow comb lies near its order.
    """
    lowest = max(_LOWEST_ORDER * shaft_bin, _FEWEST_IMPACTS)
    best = _Candidate(*peaks.best_comb(lowest, HIGHEST_ORDER * shaft_bin, HARMONICS, _LEAST_SCORE))
    for source, low, high in defects:
        bonus = 1 if source == "cage" else 1 / _ENOUGH_SCORE_SHARE
        least = max(best.score / bonus, _LEAST_SCORE)
        score, pitch, band = peaks.best_comb(low, high, HARMONICS, least)
        if not math.isnan(pitch):
            best = _Candidate(score * bonus, pitch, band, source)
    return None if math.isnan(best.pitch) else _at_fundamental(best, peaks, lowest)


def _at_fundamental(comb: _Candidate, peaks: Peaks, lowest: float) -> _Candidate:
    """Corrects a pitch that is a multiple, or a half, of the true repetition rate."""
    heights = peaks.near(comb.pitch * np.arange(1, HARMONICS + 1))[0][comb.band]
    # A comb at a defect order gives way only to a fundamental that is taller than all its lines.
    present = heights.max() * (1 if comb.source else _PRESENT_SHARE)
    score_at_pitch = comb.score * (_ENOUGH_SCORE_SHARE if comb.source not in (None, "cage") else 1)
    for divisor in range(min(int(comb.pitch / lowest), 7), 1, -1):
        low, high = 0.997 * comb.pitch / divisor, 1.003 * comb.pitch / divisor
        score, pitch, band = peaks.best_comb(
            low, high, HARMONICS, _ENOUGH_SCORE_SHARE * score_at_pitch
        )
        if not math.isnan(pitch) and peaks.near(np.array([pitch]))[0][band, 0] > present:
            return _Candidate(score, pitch, band)
    lacks_odd_lines = heights[::2].max() < present and not comb.source
    return comb._replace(pitch=2 * comb.pitch) if lacks_odd_lines else comb


def _describe_comb(
    comb: _Candidate,
    peaks: Peaks,
    all_peaks: Peaks,
    spectra: Spectra,
    shaft_bin: float,
    spacing: float,
) -> Comb:
    """Measures a comb's features. `peaks` is `all_peaks` with the earlier combs erased."""
    lines = comb.pitch * np.arange(1, HARMONICS + 1)
    heights, powers = (values[comb.band] for values in peaks.near(lines))
    beside = np.concatenate([lines[:2] - spacing, lines[:2] + spacing])
    in_band = slice(*all_peaks.starts[comb.band : comb.band + 2])
    clear_power = all_peaks.power[in_band][all_peaks.height[in_band] > _CLEAR_LINE_HEIGHT].sum()
    channel, low_hz, high_hz = spectra.bands[comb.band].tolist()
    return Comb(
        comb.pitch * spectra.bin_hz,
        int(channel),
        low_hz,
        high_hz,
        depth=math.log(powers.sum() + 1e-5) / 2,
        second_line=float(np.sort(heights)[-2]),
        sidebands=float(all_peaks.near(beside)[0][comb.band].mean()),
        all_lines=math.log(clear_power + 1e-4) / 2,
        log_seconds=-math.log(spectra.bin_hz),
        slowness=max(math.log(_SLOW_SHAFT_HZ / (shaft_bin * spectra.bin_hz)), 0.0),
    )


def _lower_shaft_harmonics(peaks: Peaks, shaft_bin: float) -> None:
    """Lowers each peak on a shaft harmonic by the height of the neighbouring harmonics.

    Erasing these peaks would hide a defect that lies close to a whole order.
    """
    harmonic = np.rint(peaks.bins / shaft_bin).astype(int)
    on_harmonic = (
        abs(peaks.bins - harmonic * shaft_bin) < _ON_A_LINE_BINS + _ON_A_LINE_SHARE / 2 * peaks.bins
    )
    on_harmonic = np.flatnonzero(on_harmonic & (harmonic > 0))
    heights = peaks.near(shaft_bin * np.arange(harmonic.max(initial=0) + 3))[0]
    rows = np.searchsorted(peaks.starts, on_harmonic, "right") - 1
    around = np.sort(
        heights[rows[:, None], abs(harmonic[on_harmonic, None] + _NEIGHBOURS)], axis=1
    )[:, -2]
    lowered = np.maximum(around - 2 * NOISE_HEIGHT, 0)
    peaks.height[on_harmonic] -= lowered
    peaks.power[on_harmonic] *= np.exp(-lowered)
