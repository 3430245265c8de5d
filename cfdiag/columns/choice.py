"""Chooses a layout for each recording, so that a machine keeps its rate, window and channels."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from statistics import median_low
from typing import NamedTuple, Self

import numpy as np

from cfdiag.columns.cutting import plan
from cfdiag.columns.family import Family
from cfdiag.columns.layout import FEWEST_SAMPLES, MOST_WINDOW_SAMPLES, Layout
from cfdiag.errors import BadDataError, InputError, positive
from cfdiag.labels import label_key, place_key
from cfdiag.priors import SAME_RATE
from cfdiag.recording import Recording
from cfdiag.units import G

_WINDOW_SECONDS = 1.0
_WINDOW_TURNS = 20


class Outline(NamedTuple):
    """The facts about a recording that decide its layout."""

    rate: float
    seconds: float  # of its longest unbroken stretch
    rpm: float | None
    channel_count: int
    channels: tuple[str, ...] | None
    unit: str | None
    machine: str

    @classmethod
    def of(cls, recording: Recording) -> Self:
        samples, count = recording.signal.shape
        longest = int(np.diff([0, *recording.gaps, samples]).max()) if recording.gaps else samples
        machine = place_key(recording.machine, recording.point)
        unit = G.name if recording.physical_unit else recording.unit
        return cls(
            recording.rate,
            longest / recording.rate,
            recording.rpm,
            count,
            recording.channels,
            unit,
            machine,
        )

    @property
    def is_long_enough(self) -> bool:
        return round(self.seconds * self.rate) >= FEWEST_SAMPLES

    def window(self, given: float | None = None) -> float:
        """Returns the window in seconds: the longer of 1 s and 20 turns, cut to the recording."""
        if given is not None:
            return positive("window", given)
        wanted = max(_WINDOW_SECONDS, _WINDOW_TURNS * 60 / self.rpm if self.rpm else 0)
        samples = round(min(wanted, self.seconds) * self.rate)
        return min(max(samples, FEWEST_SAMPLES), MOST_WINDOW_SAMPLES) / self.rate

    def layout(self, families: Iterable[Family], window: float | None = None) -> Layout:
        """Returns a new layout that fits this recording exactly."""
        seconds, rate = self.window(window), self.rate
        if not FEWEST_SAMPLES <= round(seconds * rate) <= MOST_WINDOW_SAMPLES:
            raise InputError(
                f"a window of {seconds:g} s holds {seconds * rate:,.0f} samples at {rate:g} Hz; "
                f"it needs {FEWEST_SAMPLES} to {MOST_WINDOW_SAMPLES:,}"
            )
        channels = self.channel_count, self.channels
        return Layout(rate, rate / 2, seconds, *channels, self.unit, tuple(families))


def choose_layout(
    outline: Outline,
    layouts: Sequence[Layout],
    residents: Sequence[Container[str]],
    window: float | None,
) -> int | None:
    """Returns the index of the layout in which to store a recording, or None if none fits.

    A layout that already holds the recording's machine is preferred to one that is only similar.
    `residents` holds the machines of each layout.
    """
    home, seconds = None, outline.window(window)
    for index, layout in enumerate(layouts):
        if abs(layout.rate / outline.rate - 1) > SAME_RATE or (
            window is None and outline.seconds < layout.fewest_seconds
        ):
            continue
        same_count = layout.channel_count == outline.channel_count
        same_names = _names_agree(layout, outline)
        if outline.machine in residents[index] and (
            same_count or (same_names and outline.channels and layout.channel_names)
        ):
            return index
        similar_window = seconds / 2 <= layout.seconds <= seconds * 4 / 3
        if home is None and same_count and same_names and similar_window:
            home = index
    return home


def new_layouts(
    outlines: Sequence[Outline],
    conditions: Sequence[str | None],
    known: Sequence[Layout],
    families: Sequence[Family],
    window: float | None,
) -> list[tuple[Layout, set[str]]]:
    """Makes layouts for the recordings that no known layout suits, and lists their machines."""
    layouts, residents = list(known), [set[str]() for _ in known]
    typical = _typical_outlines(outlines, conditions)
    name_counts = Counter(outline.channels for outline in typical)
    typical.sort(key=lambda outline: (outline.window(window), -name_counts[outline.channels]))
    for outline in typical:
        no_residents = [()] * len(layouts)
        home = choose_layout(outline, layouts, no_residents, window)
        if home is None or home < len(known):
            # If only the channel names differ, drop them. Otherwise a plant that tags every sensor
            # would need a layout for each machine.
            unnamed = outline._replace(channels=None)
            fits_unnamed = choose_layout(unnamed, layouts, no_residents, window) is not None
            home = len(layouts)
            layouts.append((unnamed if fits_unnamed else outline).layout(families, window))
            residents.append(set())
        residents[home].add(outline.machine)
    return list(zip(layouts, residents, strict=True))[len(known) :]


def ranked(layouts: Sequence[Layout], among: Iterable[int], recording: Recording) -> list[int]:
    """Returns the layouts that can rate a recording, the most similar first."""
    outline = Outline.of(recording)

    def distance(index: int) -> tuple[float, ...]:
        layout = layouts[index]
        return (
            abs(layout.channel_count - outline.channel_count),
            -min(layout.limit(outline.rate), outline.rate / 2),
            abs(np.log(layout.rate / outline.rate)),
            abs(np.log(layout.seconds / outline.window())),
        )

    order = sorted(among, key=distance)
    return [index for index in order if _can_rate(layouts[index], recording)] or order[:1]


def _can_rate(layout: Layout, recording: Recording) -> bool:
    try:
        plan(layout, recording)
    except BadDataError:
        return False
    return True


def _typical_outlines(
    outlines: Sequence[Outline], conditions: Sequence[str | None]
) -> list[Outline]:
    """Returns one outline for each machine, rate and channel count."""
    setups: dict[object, dict[str | None, list[Outline]]] = defaultdict(lambda: defaultdict(list))
    for outline, condition in zip(outlines, conditions, strict=True):
        setup = outline.machine, f"{outline.rate:.3g}", outline.channel_count
        setups[setup][condition].append(outline)
    return [_typical_outline(by_condition) for by_condition in setups.values()]


def _typical_outline(by_condition: dict[str | None, list[Outline]]) -> Outline:
    """The duration is that of the labelled condition whose recordings are shortest."""
    outlines = [outline for group in by_condition.values() for outline in group]
    labelled = [group for key, group in by_condition.items() if key is not None] or [outlines]
    speeds = [outline.rpm for outline in outlines if outline.rpm]
    names = [outline.channels for outline in outlines if outline.channels]
    units = Counter(outline.unit for outline in outlines if outline.unit)
    return outlines[0]._replace(
        rate=median_low(outline.rate for outline in outlines),
        seconds=min(median_low(outline.seconds for outline in group) for group in labelled),
        rpm=median_low(speeds) if speeds else None,
        # Names that change from file to file, such as X105_DE_time, do not identify a sensor.
        channels=names[0] if len(set(map(_keys, names))) == 1 else None,
        unit=units.most_common(1)[0][0] if units else None,
    )


def _names_agree(layout: Layout, outline: Outline) -> bool:
    if layout.channel_count == 1 == outline.channel_count:
        return True
    return _keys(outline.channels or ()) <= _keys(layout.channel_names or outline.channels or ())


def _keys(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(label_key, names))
