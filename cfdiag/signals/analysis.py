"""One recording, measured as an analyst would: its speed, then what repeats at which order."""

from dataclasses import dataclass, field

import numpy as np

from cfdiag.priors import SHARPER, SPEED_EVIDENCE, SPEED_TOLERANCE
from cfdiag.recording import Recording
from cfdiag.signals import hum
from cfdiag.signals.impacts import Comb, combs_of, orders_searched
from cfdiag.signals.lines import lines_of
from cfdiag.signals.resampling import read_along
from cfdiag.signals.spectra import Spectra
from cfdiag.signals.speed import Speed, measured
from cfdiag.signals.stops import running
from cfdiag.signals.tacho import NoPulses, pulses_of
from cfdiag.signals.tracking import followed

FEWEST_TURNS = 10  # with fewer, neither the speed nor the defect orders can be told
_MOST_TURNS, _MOST_SAMPLES = 600, 2**22  # beyond this, the speed's own wander blurs the lines
_STEADY_TURNS = 0.02  # how far a shaft may run ahead of an even pace, and need no tracking
# Of the stated speed: other pole counts, and the other mains. Twice it shows on any shaft.
_WRONG_SPEEDS = 1 / 2, 2 / 3, 3 / 4, 5 / 6, 6 / 5, 4 / 3, 3 / 2


@dataclass
class Analysis:
    """It is filled in step by step.

    Attributes:
        samples: float32 (channels, samples), the live channels at a steady speed.
        changed: whether `samples` differ from the recording's.
        may_be_hum: whether a loud line at a shaft harmonic may be mains hum instead.
        spectra: None with under ten turns. `combs` and `lines` are then empty.
    """

    recording: Recording
    samples: np.ndarray
    speed: Speed
    changed: bool = False
    may_be_hum: bool = False
    gaps: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)
    spectra: Spectra | None = None
    combs: list[Comb] = field(default_factory=list)
    lines: np.ndarray = field(default_factory=lambda: np.empty(0))

    def keep(self, samples: np.ndarray, note: str | None = None) -> None:
        self.samples, self.changed, self.gaps = samples, True, ()
        self.notes += [note] if note else []


def analyse(recording: Recording, samples: np.ndarray) -> Analysis:
    """Of these float32 (channels, samples) of a recording, all finite and none constant."""
    hint = Speed((recording.rpm or np.nan) / 60, 0.0)
    found = Analysis(recording, samples, hint, gaps=recording.gaps)
    if recording.tacho is not None:
        _follow_tacho(found, recording.tacho)
    if not found.speed.hz > 0:
        return found
    _leave_out_stops(found)
    stretch = _stretch(found)
    if stretch.shape[1] / recording.rate * found.speed.hz < FEWEST_TURNS:
        return found
    spectra = _spectra(found, stretch)
    if not found.speed.confirmed:
        spectra = _find_speed(found, spectra, stretch)
    found.spectra = spectra = _without_hum(found, spectra)
    buzz_hz = [2 * hz for hz in ((recording.line_hz,) if recording.line_hz else hum.MAINS_HZ)]
    found.combs = combs_of(spectra, found.speed, recording.bearings, buzz_hz)
    found.lines = lines_of(spectra, found.speed, recording.teeth, buzz_hz)
    if not found.speed.confirmed:
        _check_hint(found, spectra, buzz_hz)
    return found


def _spectra(found: Analysis, stretch: np.ndarray) -> Spectra:
    recording = found.recording
    return Spectra(stretch, recording.rate, found.speed.hz, orders_searched(recording.bearings))


def _follow_tacho(found: Analysis, tacho: np.ndarray) -> None:
    start, stop = _longest(found)
    try:
        at, mended = pulses_of(tacho[start:stop])
    except NoPulses as reason:
        found.notes.append(f"the tachometer is not used: {reason}")
        return
    hz = found.recording.rate * (len(at) - 1) / (at[-1] - at[0])
    if mended:
        found.notes.append(f"{mended} missing or double tachometer pulses put right")
    each = hz / found.speed.hz
    if each > 1.5 and abs(each / round(each) - 1) < SPEED_TOLERANCE:
        found.notes.append(f"the tachometer gives {round(each)} pulses a turn")
        hz /= round(each)
    elif abs(np.log(each)) > 3 * SPEED_TOLERANCE:
        found.notes.append(f"the tachometer gives {60 * hz:.0f} rpm, not the speed stated")
    found.speed, pace = Speed(hz, np.inf), np.linspace(at[0], at[-1], len(at))
    stops = max(at[0], stop - start - at[-1]) > 4 * np.diff(at)[[0, -1]].max()
    if stops or abs(at - pace).max() * hz / found.recording.rate > _STEADY_TURNS:
        note = "only the stretch with tachometer pulses is used" if stops or found.gaps else None
        found.keep(read_along(found.samples[:, start:stop], at, int(at[-1] - at[0]) + 1), note)


def _leave_out_stops(found: Analysis) -> None:
    """Keep the longest stretch in which the machine runs, if it also stands still for a while."""
    rate = found.recording.rate
    if not found.gaps and (span := running(found.samples[0], rate, found.speed.hz)):
        used = f"{span.start / rate:.1f} to {span.stop / rate:.1f} s"
        note = f"the machine stands still for part of the recording, so only {used} is used"
        found.keep(found.samples[:, span], note)


def _longest(found: Analysis) -> tuple[int, int]:
    edges = [0, *found.gaps, found.samples.shape[1]]
    at = int(np.diff(edges).argmax()) if found.gaps else 0
    return edges[at], edges[at + 1]


def _stretch(found: Analysis) -> np.ndarray:
    """The longest unbroken stretch or, if that is very long, the loudest part of it."""
    stretch = found.samples[:, slice(*_longest(found))]
    most = min(int(_MOST_TURNS * found.recording.rate / found.speed.hz), _MOST_SAMPLES)
    if stretch.shape[1] <= most:
        return stretch
    starts = np.linspace(0, stretch.shape[1] - most, -(-stretch.shape[1] // most), dtype=int)
    return max((stretch[:, at : at + most] for at in starts), key=lambda one: one[0, ::7].var())


def _find_speed(found: Analysis, spectra: Spectra, stretch: np.ndarray) -> Spectra:
    """Where no steady speed shows, follow a changing one, and keep it if the lines get sharper."""
    hint = found.speed.hz
    found.speed = measured(spectra, hint)
    if found.speed.confirmed or (knots := followed(spectra, hint)) is None:
        return spectra
    steady = read_along(stretch, knots, spectra.length)
    tracked = _spectra(found, steady)
    speed = measured(tracked, hint)
    # A sound machine has too few lines to gain much sharpness, but its shaft's comb now shows.
    is_sharper = tracked.sharpness >= SHARPER * spectra.sharpness + SPEED_EVIDENCE
    if not (is_sharper or speed.evidence >= max(found.speed.evidence, 0) + SPEED_EVIDENCE):
        return spectra
    pace = np.diff(knots[:: max(len(knots) // 20, 1)])
    note = f"its speed changes by {np.ptp(pace) / pace.mean():.0%}, which was followed"
    if stretch.shape[1] < found.samples.shape[1]:
        note += f" for {stretch.shape[1] / found.recording.rate:.0f} s of it"
    found.keep(steady, note)
    found.speed = speed
    return tracked


def _without_hum(found: Analysis, spectra: Spectra) -> Spectra:
    """A tone at the mains' frequency is taken out, unless it may be a harmonic of the shaft."""
    hz = None if found.changed or found.gaps else hum.hum_in(spectra)
    if hz is None:
        return spectra

    def is_on_the_shaft(line: float) -> bool:
        order = max(round(line / found.speed.hz), 1)
        # At a speed that is only stated, it is the loud low orders that may lie on the mains.
        doubt = SPEED_TOLERANCE * line * (order <= 2 and not found.speed.confirmed)
        return abs(line - order * found.speed.hz) < spectra.bin_hz + doubt

    rate = found.recording.rate
    if is_on_the_shaft(hz):
        found.may_be_hum = hum.is_pick_up(found.samples, hz / rate)
        return spectra
    lines = [hz * harmonic for harmonic in (1, *hum.ODD_HARMONICS)]
    cycles = [line / rate for line in lines if line < rate / 2 and not is_on_the_shaft(line)]
    found.keep(hum.without(found.samples, cycles), f"mains hum at {hz:.0f} Hz taken out")
    return _spectra(found, _stretch(found))


def _check_hint(found: Analysis, spectra: Spectra, buzz_hz: list[float]) -> None:
    """An unconfirmed speed still names a part, unless the signal shows another speed altogether,
    at which another part fits as well."""
    if not found.combs or (own := found.combs[0]).part is None:
        return
    others = [measured(spectra, found.speed.hz * share) for share in _WRONG_SPEEDS]
    best = max(others, key=lambda speed: speed.evidence)
    # The impacts themselves form a comb, and so does every whole part of their pitch.
    beats = own.order * found.speed.hz / best.hz
    if not best.confirmed or abs(beats - round(beats)) < 0.05:
        return
    rivals = combs_of(spectra, best, found.recording.bearings, buzz_hz)
    if any(one.part not in (None, own.part) and one.excess > 0.9 * own.excess for one in rivals):
        found.combs = [comb._replace(part=None) for comb in found.combs]
        found.notes.append(f"its harmonics suggest {60 * best.hz:.0f} rpm")
