"""Holds the ratings of a list of recordings, with the origin and the problems of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from cfdiag.columns.layout import Layout
from cfdiag.columns.measuring import Purpose
from cfdiag.machine import Machine
from cfdiag.signals import Measurement
from cfdiag.threads import computed_once


class Unreadable(NamedTuple):
    """Stands in for a recording whose file could not be read."""

    name: str | None
    cause: str
    machine: str | None = None
    point: str | None = None
    time: datetime | None = None
    direction: str | None = None


class Problem(NamedTuple):
    """Why a recording is bad data, and whether that is only because its machine stood still."""

    cause: str
    is_stopped: bool = False


class Origin(NamedTuple):
    """The facts about a recording that the model uses besides its ratings.

    Attributes:
        place: the machine and point, as `place_key` gives them.
        direction: H, V or A, or else empty.
        rpm: the measured speed, or else the stated speed, or else NaN.
        bearing: the first known race order, which identifies the bearing, or else 0.
        layouts: the indices of the layouts that the recording was rated in, best first.
    """

    place: str
    direction: str
    rpm: float
    bearing: float
    layouts: Sequence[int]


@dataclass
class Rated:
    """The ratings of a list of recordings in one layout.

    Attributes:
        ratings: float32 (windows, columns), sorted by recording, with NaN where missing.
        counts: each recording's number of rows, which is 0 if it has a problem or was not rated.
        problems, notes: why a recording is bad data, and other remarks, by its position.
    """

    ratings: np.ndarray
    counts: np.ndarray
    problems: dict[int, Problem] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    @computed_once
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @computed_once
    def means(self) -> np.ndarray:
        """(recordings, columns): the mean of each recording's windows, or NaN if it has none."""
        if len(self.ratings) == len(self.counts) and self.counts.all():
            return self.ratings
        means = np.full((len(self.counts), self.ratings.shape[1]), np.nan, np.float32)
        for position in np.flatnonzero(self.counts).tolist():
            means[position] = self.windows(position).mean(axis=0)
        return means

    def windows(self, position: int) -> np.ndarray:
        return self.ratings[self.starts[position] :][: self.counts[position]]


@dataclass
class Readings:
    """The ratings of a list of recordings in all layouts. Lists have one entry per recording.

    Attributes:
        measured, machines: the measurement and machine of each measured recording, by position.
        rated: the ratings in each layout, by its index in `layouts`.
        problems: why a recording is bad data, by position.
    """

    layouts: Sequence[Layout]
    purpose: Purpose = Purpose.LABEL
    names: list[str | None] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    measured: dict[int, Measurement] = field(default_factory=dict)
    machines: dict[int, Machine] = field(default_factory=dict)
    rated: dict[int, Rated] = field(default_factory=dict)
    problems: dict[int, Problem] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    @computed_once
    def places(self) -> list[str]:
        return [origin.place for origin in self.origins]

    @computed_once
    def rpm(self) -> list[float]:
        return [origin.rpm for origin in self.origins]

    @computed_once
    def homes(self) -> list[int]:
        """The best layout of each recording, or -1 if the recording was not rated."""
        return [origin.layouts[0] if origin.layouts else -1 for origin in self.origins]
