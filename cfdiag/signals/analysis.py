"""Prepares a recording for analysis: finds the true speed, order-tracks a changing speed, and
removes stops and mains hum."""

import math
from dataclasses import dataclass, field

import numpy as np

from cfdiag.priors import LEAST_SHARPENING, SPEED_EVIDENCE, SPEED_TOLERANCE
from cfdiag.recording import Recording
from cfdiag.signals import hum
from cfdiag.signals.resampling import resample_along
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed, estimate_speed
from cfdiag.signals.stops import running_span
from cfdiag.signals.tacho import UnusableTacho, find_pulses
from cfdiag.signals.tracking import track_speed

FEWEST_TURNS = 10  # needed to resolve the speed and the defect orders
_MOST_TURNS, _MOST_SAMPLES = 600, 2**22  # in a longer stretch, speed wander blurs the lines
_FEWEST_SAMPLES = 2**12
_MOST_PHASE_DRIFT_TURNS = 0.02  # a shaft that drifts further from a steady speed is order-tracked
_STEADY_EVIDENCE = 1.5 * SPEED_EVIDENCE
_USUAL_SHAFT_HZ = 25.0  # sets the span of the envelope spectra when no speed is known


@dataclass
class Analysis:
    """The working state of one recording, which the steps in this module fill in.

    Attributes:
        samples: float32 (channels, samples), the live channels at a steady speed.
        orders: the highest shaft order in the envelope spectra.
        changed: whether `samples` differ from the recording's.
        mains_hz: the frequency of a loud line that may be a shaft harmonic or hum, or NaN.
        has_enough_turns: whether the shaft turns often enough to show its speed and impacts.
        stretch, spectra: the longest unbroken part of `samples`, and its spectra.
    """

    recording: Recording
    samples: np.ndarray
    speed: Speed
    orders: float
    gaps: tuple[int, ...]
    changed: bool = False
    mains_hz: float = math.nan
    has_enough_turns: bool = False
    notes: list[str] = field(default_factory=list)
    stretch: np.ndarray = field(init=False)
    spectra: Spectra = field(init=False)

    def replace_samples(self, samples: np.ndarray, note: str | None = None) -> None:
        self.samples, self.changed, self.gaps = samples, True, ()
        self.notes += [note] if note else []


def analyse(recording: Recording, samples: np.ndarray, orders: float) -> Analysis:
    """`samples` are the recording's float32 (channels, samples), finite and not constant."""
    analysis = _at_steady_speed(recording, samples, orders)
    if not analysis.has_enough_turns or recording.gaps:
        return analysis
    # Order tracking smears the hum, so look for hum in the signal as it was recorded.
    recorded = samples[:, : analysis.stretch.shape[1]]
    tones = hum.loud_mains_tones(
        _spectra(analysis, recorded) if analysis.changed else analysis.spectra
    )
    if hums := [hz for hz in tones if not _may_be_shaft_harmonic(analysis, hz)]:
        lines = [hz * harmonic for hz in hums for harmonic in (1, *hum.ODD_HARMONICS)]
        cycles = [hz / recording.rate for hz in lines if not _may_be_shaft_harmonic(analysis, hz)]
        dehummed = hum.remove_tones(samples, [cycle for cycle in cycles if cycle < 0.5])
        analysis = _at_steady_speed(recording, dehummed, orders)
        analysis.changed = True
        analysis.notes += [f"mains hum at {hz:.0f} Hz taken out" for hz in hums]
    analysis.mains_hz = next((hz for hz in tones if hz not in hums), math.nan)
    return analysis


def _at_steady_speed(recording: Recording, samples: np.ndarray, orders: float) -> Analysis:
    stated = Speed((recording.rpm or np.nan) / 60, 0.0)
    analysis = Analysis(recording, samples, stated, orders, recording.gaps)
    if recording.tacho is not None:
        _follow_tacho(analysis, recording.tacho)
    if analysis.speed.hz > 0:
        _leave_out_stops(analysis)
    _compute_spectra(analysis)
    analysis.has_enough_turns = (
        analysis.stretch.shape[1] / recording.rate * analysis.speed.hz >= FEWEST_TURNS
    )
    if analysis.has_enough_turns and not analysis.speed.confirmed:
        _find_speed(analysis)
    return analysis


def _compute_spectra(analysis: Analysis) -> None:
    analysis.stretch = _analysed_stretch(analysis)
    analysis.spectra = _spectra(analysis, analysis.stretch)


def _spectra(analysis: Analysis, stretch: np.ndarray) -> Spectra:
    shaft_hz = analysis.speed.hz if analysis.speed.hz > 0 else _USUAL_SHAFT_HZ
    return Spectra(stretch, analysis.recording.rate, shaft_hz, analysis.orders)


def _follow_tacho(analysis: Analysis, tacho: np.ndarray) -> None:
    start, stop = _longest_span(analysis)
    try:
        pulses, repaired = find_pulses(tacho[start:stop])
    except UnusableTacho as reason:
        analysis.notes.append(f"the tachometer is not used: {reason}")
        return
    hz = analysis.recording.rate * (len(pulses) - 1) / (pulses[-1] - pulses[0])
    if repaired:
        analysis.notes.append(f"{repaired} missing or double tachometer pulses corrected")
    pulses_per_turn = hz / analysis.speed.hz
    if (
        pulses_per_turn > 1.5
        and abs(pulses_per_turn / round(pulses_per_turn) - 1) < SPEED_TOLERANCE
    ):
        analysis.notes.append(f"the tachometer gives {round(pulses_per_turn)} pulses a turn")
        hz /= round(pulses_per_turn)
    elif abs(np.log(pulses_per_turn)) > 3 * SPEED_TOLERANCE:
        analysis.notes.append(f"the tachometer gives {60 * hz:.0f} rpm, not the speed stated")
    analysis.speed, even_pulses = Speed(hz, np.inf), np.linspace(pulses[0], pulses[-1], len(pulses))
    has_stop = max(pulses[0], stop - start - pulses[-1]) > 4 * np.diff(pulses)[[0, -1]].max()
    if (
        has_stop
        or abs(pulses - even_pulses).max() * hz / analysis.recording.rate > _MOST_PHASE_DRIFT_TURNS
    ):
        note = (
            "only the stretch with tachometer pulses is used" if has_stop or analysis.gaps else None
        )
        analysis.replace_samples(
            resample_along(
                analysis.samples[:, start:stop], pulses, int(pulses[-1] - pulses[0]) + 1
            ),
            note,
        )


def _leave_out_stops(analysis: Analysis) -> None:
    """Keep the longest stretch in which the machine runs, if it also stands still for a while."""
    rate = analysis.recording.rate
    if not analysis.gaps and (span := running_span(analysis.samples[0], rate, analysis.speed.hz)):
        used = f"{span.start / rate:.1f} to {span.stop / rate:.1f} s"
        note = f"the machine stands still for part of the recording, so only {used} is used"
        analysis.replace_samples(analysis.samples[:, span], note)


def _longest_span(analysis: Analysis) -> tuple[int, int]:
    edges = [0, *analysis.gaps, analysis.samples.shape[1]]
    longest = int(np.diff(edges).argmax()) if analysis.gaps else 0
    return edges[longest], edges[longest + 1]


def _analysed_stretch(analysis: Analysis) -> np.ndarray:
    """Returns the longest unbroken stretch, or its loudest part if the stretch is very long."""
    stretch = analysis.samples[:, slice(*_longest_span(analysis))]
    most = int(np.fmin(_MOST_TURNS * analysis.recording.rate / analysis.speed.hz, _MOST_SAMPLES))
    most = max(most, _FEWEST_SAMPLES)
    if stretch.shape[1] <= most:
        return stretch
    starts = np.linspace(0, stretch.shape[1] - most, -(-stretch.shape[1] // most), dtype=int)
    return max(
        (stretch[:, start : start + most] for start in starts), key=lambda part: part[0, ::7].var()
    )


def _find_speed(analysis: Analysis) -> None:
    """Estimates the speed. If no steady speed shows, tries order tracking, and keeps the tracked
    signal if its lines are sharper."""
    stated_hz, spectra, stretch = analysis.speed.hz, analysis.spectra, analysis.stretch
    analysis.speed = estimate_speed(spectra, stated_hz)
    # A changing speed dwells at its extremes, and can give weak evidence of a steady speed.
    if (
        analysis.speed.evidence >= _STEADY_EVIDENCE
        or (knots := track_speed(spectra, stated_hz)) is None
    ):
        return
    steady = resample_along(stretch, knots, spectra.length)
    tracked = _spectra(analysis, steady)
    speed = estimate_speed(tracked, stated_hz)
    # A healthy machine has too few lines to sharpen, so clearer shaft harmonics count as well.
    is_sharper = tracked.sharpness >= LEAST_SHARPENING * spectra.sharpness + SPEED_EVIDENCE
    if not (is_sharper or speed.evidence >= max(analysis.speed.evidence, 0) + SPEED_EVIDENCE):
        return
    turn_lengths = np.diff(knots[:: max(len(knots) // 20, 1)])
    note = (
        f"its speed changes by {np.ptp(turn_lengths) / turn_lengths.mean():.0%}, which was followed"
    )
    if stretch.shape[1] < analysis.samples.shape[1]:
        note += f" for {stretch.shape[1] / analysis.recording.rate:.0f} s of it"
    analysis.replace_samples(steady, note)
    analysis.speed, analysis.stretch, analysis.spectra = speed, steady, tracked


def _may_be_shaft_harmonic(analysis: Analysis, hz: float) -> bool:
    order = max(round(hz / analysis.speed.hz), 1)
    # If the speed is unconfirmed, the loud 1x or 2x may lie anywhere within its tolerance.
    tolerance_hz = SPEED_TOLERANCE * hz * (order <= 2 and not analysis.speed.confirmed)
    return abs(hz - order * analysis.speed.hz) < analysis.spectra.bin_hz + tolerance_hz
