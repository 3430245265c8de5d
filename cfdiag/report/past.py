"""Spectra and levels in physical units, recovered from ratings.

A model keeps no signals, so its healthy baseline can only come from its cases' ratings. A new
recording goes the same way, which makes the two exactly comparable.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from cfdiag.cases import Case, condition_key
from cfdiag.columns import Layout, absolute
from cfdiag.diagnosis import Knowledge
from cfdiag.labels import place_key
from cfdiag.recording import Recording

_NEAR_SPEED = 0.03  # in log rpm
_MOST_ALIKE = 8


def decibels(layout: Layout, ratings: np.ndarray) -> np.ndarray:
    """(channels, bands): the power spectral density over a recording's windows, NaN if unheard."""
    return 10 * np.log10(
        np.exp(absolute(layout, ratings)[:, layout.span("spectrum")], dtype=float).mean(axis=0)
    )


def unit_in(layout: Layout, stated: str | None, is_physical: bool) -> str | None:
    """The unit of a recording's ratings: a physical one is converted to the layout's."""
    return layout.physical_unit.name if is_physical else stated


def as_known(knowledge: Knowledge, recording: Recording) -> Recording:
    """With the speed, bearings and unit that the model remembers, as it is diagnosed."""
    return cast(Recording, knowledge.filled(recording))


class Baseline(NamedTuple):
    decibels: np.ndarray
    label: str


class Past:
    """A model's confirmed cases in one layout, arranged to compare new recordings with."""

    def __init__(self, knowledge: Knowledge, cases: Sequence[Case], layout: Layout) -> None:
        self.layout = layout
        self._healthy_key = condition_key(knowledge.healthy_label)
        cases = [case for case in cases if knowledge.layouts[case.layout] is layout]
        self._by_place: dict[str, list[Case]] = {}
        for case in cases:
            if case.machine and case.label is not None:
                self._by_place.setdefault(case.place, []).append(case)
        self._healthy = [case for case in cases if self.is_healthy(case)]
        self._places = np.array([case.place for case in self._healthy])
        self._speeds = np.log([case.rpm for case in self._healthy])
        self._spectra = np.array([decibels(self.layout, case.ratings) for case in self._healthy])

    def is_healthy(self, case: Case) -> bool:
        return case.condition == self._healthy_key

    def of(self, place: str) -> list[Case]:
        return self._by_place.get(place, [])

    def has_baseline(self, place: str) -> bool:
        return any(map(self.is_healthy, self.of(place)))

    def baseline(self, recording: Recording, channel: int, spectrum: np.ndarray) -> Baseline | None:
        """The point's own healthy spectrum at the nearest speed, or else the likest other."""
        if not self._spectra.size:
            return None
        spectra = self._spectra[:, channel]
        shared = ~np.isnan(spectra - spectrum)
        rows = np.flatnonzero(shared.any(axis=1))
        if not len(rows):
            return None
        place = place_key(recording.machine, recording.point)
        own = rows[self._places[rows] == place] if place else rows[:0]
        rows = own if len(own) else rows
        apart = np.nan_to_num(abs(self._speeds[rows] - np.log(recording.rpm or np.nan)))
        rows = rows[apart <= apart.min() + _NEAR_SPEED]
        label = "healthy baseline"
        if not len(own):
            rows = rows[np.argsort(np.nanvar(spectra[rows] - spectrum, axis=1), kind="stable")]
            rows = rows[self._places[rows] == self._places[rows[0]]][:_MOST_ALIKE]
            case = self._healthy[rows[0]]
            other = ", ".join(filter(None, [case.machine, case.point]))
            label = f"healthy baseline of {other}" if other else "closest healthy cases"
            if other and place:
                same = place_key(case.machine, None) == place_key(recording.machine, None)
                label += f" (another {'point' if same else 'machine'})"
        if apart.min() > _NEAR_SPEED:
            label += f", at {np.exp(self._speeds[rows]).mean():,.0f} rpm"
        heard = ~np.isnan(spectra[rows])
        with np.errstate(invalid="ignore"):
            return Baseline(np.nansum(spectra[rows], axis=0) / heard.sum(axis=0), label)
