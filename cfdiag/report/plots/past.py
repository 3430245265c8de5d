"""Turns a model's confirmed cases into spectra and levels to plot a new recording against."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from cfdiag.cases import Case, condition_key
from cfdiag.columns import match_channels
from cfdiag.diagnosis import Knowledge
from cfdiag.errors import BadDataError
from cfdiag.history import Spectrum
from cfdiag.history.spectra import power_in, whole_band
from cfdiag.labels import place_key
from cfdiag.recording import Recording
from cfdiag.signals import HANN_BINS, Measurement, Scale, scale_of

_NEAR_SPEED = 0.03  # in log rpm
_MAX_SIMILAR_CASES = 8


def decibels(spectrum: Spectrum) -> np.ndarray:
    """Convert a spectrum to power spectral density in dB."""
    amplitudes = np.maximum(spectrum.amplitudes, 1e-6 * spectrum.amplitudes.max() or 1e-30)
    return 20 * np.log10(amplitudes) - 10 * np.log10(HANN_BINS * spectrum.step_hz)


def rms(measurement: Measurement, channel: int, scale: Scale) -> float:
    """Return a channel's overall RMS, or NaN if it is dead or cannot be converted to `scale`."""
    power = power_in(measurement, channel, scale)
    return np.nan if power is None else float(power.sum()) ** 0.5


def as_known(knowledge: Knowledge, recording: Recording) -> Recording:
    """Add the speed, bearings and unit that the model remembers, as a diagnosis does."""
    return cast(Recording, knowledge.filled(recording))


def channel_in(case: Case, names: tuple[str, ...] | None, count: int, channel: int) -> int:
    """Find a recording's channel among a case's channels, or return -1."""
    taught = case.measurement.channels, len(case.measurement.alive)
    try:
        picks = match_channels(*taught, names, count)[0] or range(taught[1])
    except BadDataError:
        return -1
    return picks.index(channel) if channel in picks else -1


class Baseline(NamedTuple):
    decibels: np.ndarray
    label: str


class Past:
    """A model's confirmed cases, grouped by measuring point."""

    def __init__(self, knowledge: Knowledge, cases: Sequence[Case]) -> None:
        self._healthy_key = condition_key(knowledge.healthy_label)
        self._healthy = [case for case in cases if self.is_healthy(case)]
        self._by_place: dict[str, list[Case]] = {}
        for case in cases:
            if case.machine and case.label is not None:
                self._by_place.setdefault(case.place, []).append(case)

    def is_healthy(self, case: Case) -> bool:
        return case.condition == self._healthy_key

    def of(self, place: str, direction: str | None) -> list[Case]:
        """Return a point's cases in this direction, or all its cases if none is."""
        cases = self._by_place.get(place, [])
        return [case for case in cases if (case.direction or None) == direction] or cases

    def baseline(self, recording: Recording, channel: int, spectrum: Spectrum) -> Baseline | None:
        """Average the point's healthy spectra at the nearest speed, on the lines of `spectrum`.

        A point with no healthy cases borrows those of the most similar point.
        """
        at_point = self.of(place_key(recording.machine, recording.point), recording.direction)
        local = list(filter(self.is_healthy, at_point))
        pairs = (
            (case, _density(case, recording, channel, spectrum)) for case in local or self._healthy
        )
        found = [(case, levels) for case, levels in pairs if levels is not None]
        if not found:
            return None
        speeds = np.log([case.rpm for case, _ in found])
        speed_gaps = np.nan_to_num(abs(speeds - np.log(recording.rpm or np.nan)))
        found = [found[at] for at in np.flatnonzero(speed_gaps <= speed_gaps.min() + _NEAR_SPEED)]
        label = "healthy baseline"
        if not local:
            now = decibels(spectrum)
            found.sort(key=lambda pair: np.nanvar(pair[1] - now))
            found = [pair for pair in found if pair[0].place == found[0][0].place][
                :_MAX_SIMILAR_CASES
            ]
            label = _borrowed_label(found[0][0], recording)
        if speed_gaps.min() > _NEAR_SPEED:
            label += f", at {np.mean([case.rpm for case, _ in found]):,.0f} rpm"
        powers = 10 ** (np.array([levels for _, levels in found]) / 10)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(powers, axis=0) / np.isfinite(powers).sum(axis=0)
            return Baseline(10 * np.log10(mean), label)


def _density(case: Case, recording: Recording, channel: int, like: Spectrum) -> np.ndarray | None:
    """Resample a case's density onto the lines of `like`, with NaN above the case's band."""
    at = channel_in(case, recording.channels, recording.signal.shape[1], channel)
    if (spectrum := whole_band(case.measurement, at, scale_of(recording).as_shown)) is None:
        return None
    return np.interp(like.hz, spectrum.hz, decibels(spectrum), right=np.nan)


def _borrowed_label(case: Case, recording: Recording) -> str:
    if not (other := ", ".join(filter(None, [case.machine, case.point]))):
        return "closest healthy cases"
    if not (recording.machine or recording.point):
        return f"healthy baseline of {other}"
    same = place_key(case.machine, None) == place_key(recording.machine, None)
    return f"healthy baseline of {other} (another {'point' if same else 'machine'})"
