"""What a model measures: its band, window, channels and columns, chosen from the training data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import NamedTuple, Self

import numpy as np

from cfdiag.columns import Column, Family
from cfdiag.columns.defects import PARTS
from cfdiag.errors import InputError, positive
from cfdiag.labels import label_key
from cfdiag.modelfile import State
from cfdiag.recording import MAX_CHANNELS, Recording

FEWEST_SAMPLES = 256
MOST_WINDOW_SAMPLES = 2**20
LEVEL = Column("overall level", weight=0.0)  # it guards the verdict, and names no condition
_USABLE = 0.8  # of Nyquist: anti-alias filters differ above this, and would give the rate away
_SAME_RATE = 1e-3
_WINDOW_SECONDS = 1.0
_WINDOW_TURNS = 20
_SPLIT_DOWN_TO = 2048  # samples


class Outline(NamedTuple):
    """What the choice of a layout needs to know of a recording."""

    rate: float
    seconds: float  # of its longest unbroken stretch
    rpm: float | None
    channel_count: int
    channels: tuple[str, ...] | None
    unit: str | None

    @classmethod
    def of(cls, recording: Recording) -> Self:
        samples, count = recording.signal.shape
        longest = int(np.diff([0, *recording.gaps, samples]).max()) if recording.gaps else samples
        rate = recording.rate
        return cls(rate, longest / rate, recording.rpm, count, recording.channels, recording.unit)


@dataclass(frozen=True, eq=False)
class Layout:
    """A row of ratings holds, for each channel, every family's columns and then the level."""

    rate: float
    top: float  # Hz
    seconds: float  # in a window
    channel_count: int
    channel_names: tuple[str, ...] | None
    unit: str | None
    families: tuple[Family, ...]

    @classmethod
    def choose(
        cls,
        outlines: Sequence[Outline],
        conditions: Sequence[str | None],
        families: Sequence[Family],
        seconds: float | None,
    ) -> Self:
        """A layout that every condition covers, from a sample of each one's recordings."""
        by_condition = defaultdict(list)
        for outline, condition in zip(outlines, conditions, strict=True):
            by_condition[condition].append(outline)
        groups = [group for key, group in by_condition.items() if key is not None] or [[*outlines]]
        rate = min(median_low(one.rate for one in group) for group in groups)
        one_rate = all(_same_rate(one.rate, rate) for group in groups for one in group)
        seconds = _window_seconds(groups, rate) if seconds is None else positive("window", seconds)
        if not FEWEST_SAMPLES <= round(seconds * rate) <= MOST_WINDOW_SAMPLES:
            raise InputError(
                f"a window of {seconds:g} s holds {seconds * rate:,.0f} samples at {rate:g} Hz; "
                f"it needs {FEWEST_SAMPLES} to {MOST_WINDOW_SAMPLES:,}"
            )
        widest = max(outlines, key=lambda one: one.channel_count)
        named = {name for one in outlines for name in one.channels or ()}
        units = Counter(one.unit for one in outlines if one.unit)
        return cls(
            rate=rate,
            top=rate / 2 * (1 if one_rate else _USABLE),
            seconds=seconds,
            channel_count=widest.channel_count,
            # Names that change from file to file, such as X105_DE_time, name no sensor.
            channel_names=widest.channels if _keys(named) == _keys(widest.channels or ()) else None,
            unit=units.most_common(1)[0][0] if units else None,
            families=tuple(families),
        )

    def limit(self, rate: float) -> float:
        """The Hz up to which a recording at this rate can be compared with the taught ones."""
        if _same_rate(rate, self.rate):
            return self.top
        return min(self.top, _USABLE * min(rate, self.rate) / 2)

    @cached_property
    def fewest_seconds(self) -> float:
        return max(self.seconds / 16, min(self.seconds, 2 * FEWEST_SAMPLES / self.rate))

    @cached_property
    def _described(self) -> list[tuple[str, Column]]:
        columns = [(f.name, one) for f in self.families for one in f.columns(self.rate, self.top)]
        return [*columns, ("level", LEVEL)] * self.channel_count

    @cached_property
    def columns(self) -> list[Column]:
        return [column for _, column in self._described]

    @cached_property
    def width(self) -> int:
        return len(self._described)

    @cached_property
    def family_of(self) -> np.ndarray:
        return np.array([name for name, _ in self._described])

    @cached_property
    def channel_of(self) -> np.ndarray:
        return np.arange(self.width) // (self.width // self.channel_count)

    @cached_property
    def block_of(self) -> np.ndarray:
        """A number for each family on each channel."""
        return np.cumsum(self.family_of != np.roll(self.family_of, 1)) - 1

    @cached_property
    def weights(self) -> np.ndarray:
        return np.array([column.weight for column in self.columns])

    @cached_property
    def relative(self) -> np.ndarray:
        return np.array([column.relative for column in self.columns])

    @cached_property
    def steady(self) -> np.ndarray:
        return np.array([column.steady for column in self.columns])

    @cached_property
    def transfer(self) -> np.ndarray:
        return np.array([column.transfer for column in self.columns])

    @cached_property
    def hz(self) -> np.ndarray:
        return np.array([column.hz for column in self.columns])

    @cached_property
    def orders(self) -> np.ndarray:
        return np.array([column.order for column in self.columns])

    @cached_property
    def levels(self) -> np.ndarray:
        return self.span("level")[:, 0]

    @cached_property
    def defects(self) -> np.ndarray:
        """(channels, parts): the columns of evidence for each part of a bearing."""
        return self.span("defects")[:, : len(PARTS)]

    def span(self, family: str) -> np.ndarray:
        """(channels, columns): where a family's columns lie in a row."""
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
        """Each column's name, after its channel's where there are several."""
        if self.channel_count == 1:
            return [column.name for column in self.columns]
        pairs = zip(self.channel_of, self.columns, strict=True)
        return [f"{self.channel_name(channel)}: {column.name}" for channel, column in pairs]

    def state(self) -> State:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return fields | {"families": [[f.name, f.state()] for f in self.families]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        names, count = state["channel_names"], state["channel_count"]
        rate, top, seconds = (positive(key, state[key]) for key in ("rate", "top", "seconds"))
        if not 1 <= count <= MAX_CHANNELS or (names and len(names) != count):
            raise InputError(f"it has {count} channels, named {names}")
        if top > rate / 2 or not FEWEST_SAMPLES <= round(seconds * rate) <= MOST_WINDOW_SAMPLES:
            raise InputError(f"windows of {seconds} s up to {top} Hz do not fit {rate} Hz")
        families = tuple(Family.named(name).from_state(own) for name, own in state["families"])
        return cls(rate, top, seconds, count, names and tuple(names), state["unit"], families)


def _same_rate(one: float, other: float) -> bool:
    return abs(one / other - 1) <= _SAME_RATE


def _keys(names: Sequence[str] | set[str]) -> set[str]:
    return set(map(label_key, names))


def _window_seconds(groups: Sequence[Sequence[Outline]], rate: float) -> float:
    """A second, or 20 turns of a slow shaft, unless the recordings are shorter or very few."""
    speeds = [one.rpm for group in groups for one in group if one.rpm]
    wanted = max(_WINDOW_SECONDS, _WINDOW_TURNS * 60 / median_low(speeds) if speeds else 0)
    usual = min(median_low(one.seconds for one in group) for group in groups)
    # Three windows a condition are the fewest that show how much it varies.
    third = median_low(sum(one.seconds for one in group) for group in groups) / 3
    seconds = min(wanted, usual, max(third, _SPLIT_DOWN_TO / rate))
    return min(max(round(seconds * rate), FEWEST_SAMPLES), MOST_WINDOW_SAMPLES) / rate
