"""What every format's reader returns: the series in a file, before any is chosen."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime

import numpy as np

from cfdiag.threads import computed_once


@dataclass(frozen=True)
class Clock:
    """What a file says of when its samples were taken.

    Attributes:
        rate: in Hz, or None if the file does not settle it.
        slack: the relative error that rounding in the file may have put on the rate.
        gaps: indices of the samples that follow a break.
        doubt: why there is no rate, where the file seemed to offer one.
        is_suspect: whether that doubt is worth showing even when the caller gives a rate.
        is_tentative: the rate has a name that may mean something else, so times overrule it.
        readings: other rates and gaps that fit the times. A stated or given rate picks one.
    """

    rate: float | None = None
    slack: float = 0.0
    gaps: tuple[int, ...] = ()
    doubt: str | None = None
    is_suspect: bool = False
    is_tentative: bool = False
    readings: tuple["Clock", ...] = ()

    @classmethod
    def of_step(cls, seconds: float | None, slack: float = 0.0) -> "Clock":
        if seconds is None or not 0 < seconds < np.inf:
            return cls()
        return cls(float(f"{1 / seconds:.12g}"), slack)


@dataclass(eq=False)
class Series:
    """One column of values, which may be vibration, time or something else.

    Attributes:
        load: gives the values; with `column`, the matrix that they are a column of.
        named: false when `name` is only a position.
        group: series of one group and length were plainly recorded together.
        scope: the sheet or struct that holds it. A time column serves its own scope.
        aside: why it is not taken for vibration unless it is asked for.
        timed: the format keeps time apart from its channels, so this is no time column.
        is_padded: it was written with more digits than it uses, so writing did not round it.
        split: why it is only a part of a channel, or of the file.
    """

    name: str
    length: int
    load: Callable[[], np.ndarray]
    _: KW_ONLY
    column: int | None = None
    named: bool = True
    group: str = ""
    scope: str = ""
    unit: str | None = None
    clock: Clock = Clock()
    rpm: float | None = None
    time: datetime | None = None
    aside: str | None = None
    numeric: bool = True
    timed: bool = False
    is_padded: bool = False
    split: str | None = None

    @computed_once
    def values(self) -> np.ndarray:
        return self.load() if self.column is None else self.load()[:, self.column]

    @property
    def own_name(self) -> str:
        """The name without the sheet or struct."""
        return self.name.removeprefix(self.scope)

    @property
    def path(self) -> str:
        """The name with the sheet or struct."""
        return self.scope + self.own_name


@dataclass
class Contents:
    """`bits` is an audio file's depth. `tacho` and `rpm` go with the series that were chosen."""

    series: list[Series]
    notes: list[str] = field(default_factory=list)
    bits: int | None = None
    tacho: np.ndarray | None = None
    rpm: float | None = None

    def __post_init__(self) -> None:
        seen: Counter[str] = Counter()
        for one in self.series:  # a name must pick out one series
            seen[one.name] += 1
            if seen[one.name] > 1:
                one.name = f"{one.name} #{seen[one.name]}"


def held(values: np.ndarray) -> Callable[[], np.ndarray]:
    """The `load` of values that are already in memory."""
    return lambda: values


def unusable(name: str, length: int, why: str, scope: str = "") -> Series:
    """A series that is listed, but holds nothing that could be a signal."""
    return Series(name, length, held(np.empty(0)), scope=scope, aside=why, numeric=False)
