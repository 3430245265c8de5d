"""Defines what each format's reader returns: the series in a file, before any is chosen."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime

import numpy as np

from cfdiag.threads import computed_once


@dataclass(frozen=True)
class Clock:
    """Holds what a file says about when its samples were taken.

    Attributes:
        rate: in Hz, or None if the file does not settle it.
        rate_error: the relative error that rounding in the file may have put on the rate.
        gaps: the indices of the samples that follow a break.
        problem: why there is no rate, where the file seemed to offer one.
        always_warn: whether to show the problem even when the caller gives a rate.
        is_tentative: whether the rate's name may mean something else, so that times overrule it.
        alternatives: other rates and gaps that fit the times. A stated or given rate picks one.
    """

    rate: float | None = None
    rate_error: float = 0.0
    gaps: tuple[int, ...] = ()
    problem: str | None = None
    always_warn: bool = False
    is_tentative: bool = False
    alternatives: tuple["Clock", ...] = ()

    @classmethod
    def of_step(cls, seconds: float | None, rate_error: float = 0.0) -> "Clock":
        if seconds is None or not 0 < seconds < np.inf:
            return cls()
        return cls(float(f"{1 / seconds:.12g}"), rate_error)


@dataclass(eq=False)
class Series:
    """Describes one column of values, which may be vibration, time or something else.

    Attributes:
        load: returns the values or, if `column` is set, the matrix that holds them.
        has_name: false when `name` is only a position.
        group: series with the same group and length were recorded together.
        scope: the sheet or struct that holds the series. A time column serves only its scope.
        excluded_as: what the series is, if it is not vibration. It is then read only on request.
        has_format_clock: the format stores time apart from the channels, so this is not time.
        is_padded: the values were written with more digits than they use, so are not rounded.
        split_reason: why the series is only a part of a channel, or of the file.
    """

    name: str
    length: int
    load: Callable[[], np.ndarray]
    _: KW_ONLY
    column: int | None = None
    has_name: bool = True
    group: str = ""
    scope: str = ""
    unit: str | None = None
    clock: Clock = Clock()
    rpm: float | None = None
    time: datetime | None = None
    excluded_as: str | None = None
    numeric: bool = True
    has_format_clock: bool = False
    is_padded: bool = False
    split_reason: str | None = None

    @computed_once
    def values(self) -> np.ndarray:
        return self.load() if self.column is None else self.load()[:, self.column]

    @property
    def short_name(self) -> str:
        """The name without the sheet or struct."""
        return self.name.removeprefix(self.scope)

    @property
    def full_name(self) -> str:
        """The name with the sheet or struct."""
        return self.scope + self.short_name


@dataclass
class Contents:
    """Lists a file's series. `bits` is an audio file's bit depth.

    `tacho` and `rpm` are set when the channels are chosen, and belong to those channels.
    """

    series: list[Series]
    notes: list[str] = field(default_factory=list)
    bits: int | None = None
    tacho: np.ndarray | None = None
    rpm: float | None = None

    def __post_init__(self) -> None:
        seen: Counter[str] = Counter()
        for series in self.series:  # Each name must pick out one series.
            seen[series.name] += 1
            if seen[series.name] > 1:
                series.name = f"{series.name} #{seen[series.name]}"


def not_excluded(all_series: list[Series]) -> list[Series]:
    return [series for series in all_series if series.excluded_as is None]


def loader_of(values: np.ndarray) -> Callable[[], np.ndarray]:
    """Make the `load` function for values that are already in memory."""
    return lambda: values


def unusable_series(name: str, length: int, why: str, scope: str = "") -> Series:
    """Make a series that is listed for the user, but holds nothing that could be a signal."""
    return Series(name, length, loader_of(np.empty(0)), scope=scope, excluded_as=why, numeric=False)
