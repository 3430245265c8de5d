"""Describes how one kind of recording is rated: its band, window, channels and columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cfdiag.columns.family import Column, Family
from cfdiag.errors import InputError, positive
from cfdiag.modelfile import State
from cfdiag.recording import MAX_CHANNELS
from cfdiag.units import G, Unit, unit_named

FEWEST_SAMPLES = 256
MOST_WINDOW_SAMPLES = 2**20
LEVEL = Column("overall level", weight=0.0)  # used to check a verdict, never to name a condition
_USABLE = 0.8  # of Nyquist; above this, anti-alias filters differ from rate to rate
_SAME_RATE_SHARE = 1e-3


@dataclass(frozen=True, eq=False)
class Layout:
    """A row of ratings holds, for each channel, every family's columns and then the level."""

    rate: float
    top: float  # the highest frequency that is rated, in Hz
    seconds: float  # the length of a window
    channel_count: int
    channel_names: tuple[str, ...] | None
    unit: str | None
    families: tuple[Family, ...]

    def limit(self, rate: float) -> float:
        """Returns the Hz up to which a recording at this rate is comparable with the layout's."""
        if abs(rate / self.rate - 1) <= _SAME_RATE_SHARE:
            return self.top
        return min(self.top, _USABLE * min(rate, self.rate) / 2)

    @cached_property
    def fewest_seconds(self) -> float:
        return max(self.seconds / 16, min(self.seconds, 2 * FEWEST_SAMPLES / self.rate))

    @cached_property
    def physical_unit(self) -> Unit:
        """The unit to which recordings that state a unit are converted."""
        return unit_named(self.unit) or G

    @cached_property
    def _family_columns(self) -> list[tuple[str, Column]]:
        columns = [
            (family.name, column)
            for family in self.families
            for column in family.columns(self.rate, self.top)
        ]
        return [*columns, ("level", LEVEL)] * self.channel_count

    @cached_property
    def columns(self) -> list[Column]:
        return [column for _, column in self._family_columns]

    @cached_property
    def width(self) -> int:
        return len(self._family_columns)

    @cached_property
    def family_of(self) -> np.ndarray:
        return np.array([name for name, _ in self._family_columns])

    @cached_property
    def channel_of(self) -> np.ndarray:
        return np.arange(self.width) // (self.width // self.channel_count)

    @cached_property
    def block_of(self) -> np.ndarray:
        """Numbers the columns so that each family on each channel has a different number."""
        return np.cumsum([False, *(self.family_of[1:] != self.family_of[:-1])])

    @cached_property
    def weights(self) -> np.ndarray:
        return np.array([column.weight for column in self.columns])

    @cached_property
    def relative(self) -> np.ndarray:
        return np.array([column.relative for column in self.columns])

    @cached_property
    def log(self) -> np.ndarray:
        return np.array([column.log for column in self.columns])

    @cached_property
    def steady(self) -> np.ndarray:
        return np.array([column.steady for column in self.columns])

    @cached_property
    def hz(self) -> np.ndarray:
        return np.array([column.hz for column in self.columns])

    @cached_property
    def orders(self) -> np.ndarray:
        return np.array([column.order for column in self.columns])

    @cached_property
    def levels(self) -> np.ndarray:
        return self.span("level")[:, 0]

    def span(self, family: str) -> np.ndarray:
        """Returns the positions of a family's columns in a row, as (channels, columns)."""
        return self._spans.get(family, np.empty((self.channel_count, 0), int))

    @cached_property
    def _spans(self) -> dict[str, np.ndarray]:
        return {
            name: np.flatnonzero(self.family_of == name).reshape(self.channel_count, -1)
            for name in set(self.family_of.tolist())
        }

    def channel_name(self, channel: int) -> str:
        return self.channel_names[channel] if self.channel_names else f"channel {channel + 1}"

    def names(self) -> list[str]:
        """Returns each column's name, prefixed with its channel if there are several."""
        if self.channel_count == 1:
            return [column.name for column in self.columns]
        pairs = zip(self.channel_of, self.columns, strict=True)
        return [f"{self.channel_name(channel)}: {column.name}" for channel, column in pairs]

    def with_families(self, families: Iterable[Family]) -> Self:
        return replace(self, families=tuple(families))

    def state(self) -> State:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return fields | {"families": [[family.name, family.state()] for family in self.families]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        names, count = state["channel_names"], state["channel_count"]
        rate, top, seconds = (positive(key, state[key]) for key in ("rate", "top", "seconds"))
        if not 1 <= count <= MAX_CHANNELS or (names and len(names) != count):
            raise InputError(f"it has {count} channels, named {names}")
        if top > rate / 2 or not FEWEST_SAMPLES <= round(seconds * rate) <= MOST_WINDOW_SAMPLES:
            raise InputError(f"windows of {seconds} s up to {top} Hz do not fit {rate} Hz")
        families = tuple(Family.named(name).from_state(saved) for name, saved in state["families"])
        return cls(rate, top, seconds, count, names and tuple(names), state["unit"], families)
