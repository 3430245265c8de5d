"""Decides whether a machine was stopped, by comparison with measurements of it running."""

import math
from collections.abc import Sequence

import numpy as np

from cfdiag.fitted import FITTED
from cfdiag.priors import DB, FEATURELESS_FALL, LINE_SPEED_LAW, SPEED_LAW, STOPPED_FALL
from cfdiag.signals import CENTRES_HZ, Measurement, is_mains_harmonic
from cfdiag.symptoms.levels import decibels

_FLOOR_CELLS = 32
_TONE_DB = 15.0  # over the floor; among thousands of cells, noise reaches about 11 dB


def fall_if_stopped(measurement: Measurement, running: Sequence[Measurement]) -> float | None:
    """Returns the smallest fall in dB from the `running` cases, or None unless the machine seems
    stopped beside every one of them."""
    least = math.inf
    for case in running:
        if (fall := _fall_if_stopped(measurement, case)) is None:
            return None
        least = min(least, fall)
    return least


def _fall_if_stopped(measurement: Measurement, running: Measurement) -> float | None:
    """Returns the fall in dB from a running machine, or None if the machine seems to be running.

    A sensor with less gain is quieter too, but still shows the shaft and the spectrum's shape. An
    unplugged sensor may hiss or hum as loudly as the machine did, but shows none of its tones.
    """
    gain = measurement.scale.to(running.scale, CENTRES_HZ)
    if measurement.confirmed or gain is None:
        return None
    now, before = measurement.bands.mean(axis=0) * gain, running.bands.mean(axis=0)
    if not (shared := ~np.isnan(now + before)).any():
        return None
    now, before = now[shared], before[shared]
    if np.std(decibels(now) - decibels(before)) < FITTED.shape_change:
        return None
    slower = max(np.nan_to_num(math.log(running.rpm / measurement.rpm)), 0)
    fall = float(decibels(before.sum()) - decibels(now.sum()) - DB * SPEED_LAW * slower)
    if fall > STOPPED_FALL:
        return fall
    if len(_tone_frequencies(measurement)):
        return None
    fall = max(fall, _fall_of_tones(measurement, running) - DB * LINE_SPEED_LAW * slower)
    return fall if fall >= FEATURELESS_FALL else None


def _fall_of_tones(measurement: Measurement, running: Measurement) -> float:
    """Returns the largest fall of any tone. A tone that noise merely covers has not fallen."""
    hz, reach = (
        _tone_frequencies(running),
        2 * max(measurement.spectrum.step_hz, running.spectrum.step_hz),
    )
    now, before = (
        case.spectrum.between(hz - reach, hz + reach)[0].sum(axis=0)
        for case in (measurement, running)
    )
    falls = decibels(before) - decibels(now * measurement.scale.to(running.scale, hz))
    return float(np.fmax.reduce(falls, initial=-math.inf))


def while_running(healthy: Sequence[Measurement]) -> list[Measurement]:
    """Drops the cases in which the machine was stopped.

    The reference is the second loudest case, so that one unusually loud case cannot drop the rest.
    """
    levels = [decibels(np.nansum(case.bands * _si_power_factor(case))) for case in healthy]
    if max(levels) - min(levels) < FEATURELESS_FALL:
        return list(healthy)
    by_level = [healthy[at] for at in np.argsort(levels)[::-1]]
    loudest = [case for case in by_level if len(_tone_frequencies(case))][:2] or by_level[:1]
    return [case for case in healthy if _fall_if_stopped(case, loudest[-1]) is None]


def _si_power_factor(measurement: Measurement) -> float:
    return measurement.scale.physical.size**2 if measurement.scale.physical else 1.0


def _tone_frequencies(measurement: Measurement) -> np.ndarray:
    """Returns the Hz of the tones, except mains hum, which a stopped machine picks up as well."""
    spectrum, edges = measurement.spectrum, measurement.spectrum.edges_hz
    cells = (len(edges) - 1) // _FLOOR_CELLS * _FLOOR_CELLS
    if not cells:
        return np.empty(0)
    density = decibels(spectrum.power / np.diff(edges))[:, :cells]
    blocks = density.reshape(len(density), -1, _FLOOR_CELLS)
    heights = (blocks - np.median(blocks, axis=2, keepdims=True)).reshape(density.shape)
    centres = (edges[:cells] + edges[1 : cells + 1]) / 2 / spectrum.step_hz
    is_eligible = (centres > 2) & ~is_mains_harmonic(centres, spectrum.step_hz, 2.0)
    return spectrum.step_hz * centres[is_eligible & (heights > _TONE_DB).any(axis=0)]
