"""From recordings to rows of ratings, one a window, with bad data set aside."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.columns.cutting import plan
from cfdiag.columns.findings import ABSOLUTE, WIDTH
from cfdiag.columns.flaws import without_flaws
from cfdiag.columns.layout import Layout
from cfdiag.columns.measuring import Measurement, measure
from cfdiag.columns.screening import Flaw, screen
from cfdiag.columns.windows import GEARS, Windows
from cfdiag.errors import BadDataError, InputError
from cfdiag.labels import place_key
from cfdiag.recording import Recording
from cfdiag.threads import computed_once, inner_threads, mapped

_BATCH_SAMPLES = 2**19  # few enough to stay in cache, and enough to keep threads off the GIL
_LARGEST_RATING = 1e4  # cases are kept as float16


class Unreadable(NamedTuple):
    """Stands in for a recording whose file could not be read."""

    name: str | None
    cause: str
    machine: str | None = None
    point: str | None = None
    time: datetime | None = None


Choose = Callable[[Recording], Sequence[int]]
"""The layouts to rate a recording in, by index. The first is the one that suits it best."""


@dataclass
class Rated:
    """A run of recordings in one layout.

    Attributes:
        ratings: float32 (windows, columns), NaN where missing, recording by recording.
        counts: how many rows each recording has: none if it has a problem, or was not tried.
        problems, notes: why a recording is bad data, and what else is worth saying, by position.
    """

    ratings: np.ndarray
    counts: np.ndarray
    problems: dict[int, str] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    @computed_once
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @computed_once
    def means(self) -> np.ndarray:
        """(recordings, columns): the mean of each one's windows, or NaN if it has none."""
        if len(self.ratings) == len(self.counts) and self.counts.all():
            return self.ratings
        means = np.full((len(self.counts), self.ratings.shape[1]), np.nan, np.float32)
        for at in np.flatnonzero(self.counts).tolist():
            means[at] = self.windows(at).mean(axis=0)
        return means

    def windows(self, position: int) -> np.ndarray:
        return self.ratings[self.starts[position] :][: self.counts[position]]


@dataclass
class Readings:
    """A run of recordings, rated. The lists have one entry for each.

    Attributes:
        places: its machine and point, as `place_key` gives them.
        rpm: as measured, or else as stated, or else NaN.
        measured: what was measured on the whole of a recording, by position.
        bearings: what tells one bearing from another: its first known order, or else 0.
        homes: the layout that suits it best, or -1 if it was rated in none.
        rated: by index in `layouts`.
        problems: why a recording is bad data, by position.
    """

    names: list[str | None] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    rpm: list[float] = field(default_factory=list)
    bearings: list[float] = field(default_factory=list)
    homes: list[int] = field(default_factory=list)
    measured: dict[int, Measurement] = field(default_factory=dict)
    rated: dict[int, Rated] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    layouts: Sequence[Layout] = ()

    def __len__(self) -> int:
        return len(self.names)

    def add(self, name: str | None, place: str, rpm: float, bearing: float, home: int) -> None:
        self.names.append(name)
        self.places.append(place)
        self.rpm.append(rpm)
        self.bearings.append(bearing)
        self.homes.append(home)


class _Batch:
    """Raw windows of one layout, rate and length that wait to be rated together."""

    def __init__(self, layout: int, rate: float, length: int) -> None:
        self.layout, self.rate, self.length = layout, rate, length
        self.stretches: list[tuple[np.ndarray, int, int]] = []  # a signal, and from where to where
        self.facts: list[tuple[float, ...]] = []  # shaft Hz, defect orders, teeth, log gain
        self.findings: dict[int, np.ndarray] = {}  # by owner
        self.owners: list[int] = []

    def add(self, signal: np.ndarray, start: int, facts: tuple[float, ...], owner: int) -> None:
        """Adjoining windows are copied as one, since each copy has to win back the GIL."""
        stop = start + self.length
        if self.stretches and self.stretches[-1][0] is signal and self.stretches[-1][2] == start:
            start = self.stretches.pop()[1]
        self.stretches.append((signal, start, stop))
        self.facts.append(facts)
        self.owners.append(owner)

    def windows(self, layout: Layout) -> tuple[Windows, np.ndarray, np.ndarray]:
        """The batch, with the RMS and the flaw of each row."""
        length, channels = self.length, layout.channel_count
        raw = np.concatenate([signal[start:stop] for signal, start, stop in self.stretches])
        raw = raw.reshape(-1, length, channels).transpose(0, 2, 1)
        samples, rms, flaws = screen(np.ascontiguousarray(raw).reshape(-1, length))
        facts = np.array(self.facts).repeat(channels, axis=0)
        band = layout.rate, layout.top, layout.limit(self.rate)
        shaft_hz, orders, teeth = facts[:, 0].copy(), facts[:, 1:5], facts[:, 5:7]
        findings = None
        if self.findings:
            none = np.full((channels, WIDTH), np.nan, np.float32)
            findings = np.concatenate([self.findings.get(owner, none) for owner in self.owners])
            findings[:, ABSOLUTE] += 2 * facts[:, 7:]
        windows = Windows(samples, length, self.rate, *band, shaft_hz, orders, teeth, findings)
        return windows, rms * np.exp(facts[:, 7]), flaws


def rate(
    layouts: Sequence[Layout], recordings: Iterable[Recording | Unreadable], choose: Choose
) -> Readings:
    """Rate recordings as they come, holding few signals at a time."""
    readings, parts = Readings(layouts=layouts), defaultdict(list)
    batches = _batches(layouts, recordings, choose, readings)
    for batch, *found in mapped(partial(_rate_batch, layouts), batches, inner_threads.get()):
        parts[batch.layout].append((*found, batch.owners))
    for index, rated in readings.rated.items():
        rated.counts = np.zeros(len(readings), int)
        if parts[index]:
            _gather(layouts[index], rated, *map(np.concatenate, zip(*parts[index], strict=True)))
        own = {at: cause for at, cause in rated.problems.items() if readings.homes[at] == index}
        readings.problems |= own
    return readings


def rate_in(layout: Layout, recording: Recording) -> Rated:
    return rate([layout], [recording], first).rated[0]


def first(_: Recording) -> Sequence[int]:
    """The choice where there is only one layout."""
    return (0,)


def sound_windows(
    layout: Layout, recordings: Iterable[Recording | Unreadable], most: int, choose: Choose = first
) -> Iterator[tuple[Windows, np.ndarray]]:
    """Up to `most` flawless windows of each recording, with the recording that owns each row."""
    for batch in _batches([layout], recordings, choose, Readings(), most):
        windows, _, flaws = batch.windows(layout)
        sound = flaws <= Flaw.TOUCHES_LIMIT
        if sound.any():
            yield windows.select(sound), np.repeat(batch.owners, layout.channel_count)[sound]


def _rate_batch(layouts: Sequence[Layout], batch: _Batch) -> tuple[_Batch, np.ndarray, np.ndarray]:
    windows, rms, flaws = batch.windows(layouts[batch.layout])
    batch.stretches.clear()
    return batch, _columns(layouts[batch.layout], windows, rms), flaws


def _gather(
    layout: Layout, rated: Rated, ratings: np.ndarray, flaws: np.ndarray, owners: np.ndarray
) -> None:
    """Put the sound windows of all batches into `rated`, recording by recording."""
    kept = without_flaws(layout, ratings, flaws, owners, rated.problems, rated.notes)
    rated.ratings = ratings.reshape(len(owners), -1)
    if not kept.all() or (np.diff(owners) < 0).any():
        rows = np.flatnonzero(kept)[np.argsort(owners[kept], kind="stable")]
        rated.ratings, owners = rated.ratings[rows], owners[rows]
    rated.counts = np.bincount(owners, minlength=len(rated.counts))


def _batches(
    layouts: Sequence[Layout],
    recordings: Iterable[Recording | Unreadable],
    choose: Choose,
    readings: Readings,
    most: int | None = None,
) -> Iterator[_Batch]:
    """Cut recordings into batches of windows, and note in `readings` what is known of each."""
    waiting: dict[tuple[int, float, int], _Batch] = {}
    held = 0
    for position, recording in enumerate(recordings):
        if isinstance(recording, Unreadable):
            readings.add(recording.name, "", math.nan, 0.0, -1)
            readings.problems[position] = recording.cause
            continue
        chosen, bearing, unit = choose(recording), recording.bearing, recording.physical_unit
        rpm, findings = recording.rpm or math.nan, None
        if chosen and recording.rpm != 0:
            recording, found = measure(recording, unit, layouts[chosen[0]].physical_unit.kind)
            if found:
                readings.measured[position], rpm, findings = found, found.rpm, found.findings
        race = (bearing and (bearing.bpfo or bearing.bpfi)) or 0.0
        place = place_key(recording.machine, recording.point)
        readings.add(recording.name, place, rpm, race, chosen[0] if chosen else -1)
        signal, rig = recording.signal, constants(bearing, recording.teeth)
        for index in chosen:
            layout, rated = layouts[index], readings.rated.get(index)
            if rated is None:
                rows = np.empty((0, layout.width), np.float32)
                rated = readings.rated[index] = Rated(rows, np.empty(0, int))
            try:
                picks, length, starts, notes = plan(layout, recording)
            except BadDataError as error:
                rated.problems[position] = str(error)
                continue
            if notes:
                rated.notes[position] += notes
            key, size = (index, recording.rate, length), length * layout.channel_count
            facts = rpm / 60, *rig, math.log(unit.size / layout.physical_unit.size) if unit else 0.0
            as_it_is = picks is None and signal.dtype == np.float32
            for start in starts if most is None else starts[:: -(-len(starts) // most)]:
                batch = waiting.get(key) or waiting.setdefault(key, _Batch(*key))
                if findings is not None:
                    batch.findings[position] = (
                        findings if picks is None else _picked(findings.T, picks).T
                    )
                if as_it_is:
                    batch.add(signal, start, facts, position)
                else:
                    batch.add(_arranged(signal[start : start + length], picks), 0, facts, position)
                held += size
                if held + size > _BATCH_SAMPLES:
                    yield from waiting.values()
                    waiting, held = {}, 0
    yield from waiting.values()


def constants(bearing: Bearing | None, teeth: tuple[int, ...]) -> tuple[float, ...]:
    """BPFO, BPFI, BSF and FTF, then the tooth counts, with NaN for what is not known."""
    nan = math.nan
    gears = (*teeth, nan, nan)[:GEARS]
    if bearing is None:
        return nan, nan, nan, nan, *gears
    return *bearing.orders, *gears


def _arranged(piece: np.ndarray, picks: tuple[int, ...] | None) -> np.ndarray:
    """A window as float32, with the model's channels in order. Absent ones are NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        if piece.dtype != np.float32:  # a large offset would take up float32's digits
            piece = (piece - np.where(np.isfinite(piece[0]), piece[0], 0)).astype(np.float32)
    return piece if picks is None else _picked(piece, picks)


def _picked(values: np.ndarray, picks: tuple[int, ...]) -> np.ndarray:
    values = values[:, picks]
    values[:, np.less(picks, 0)] = np.nan
    return values


def _columns(layout: Layout, windows: Windows, rms: np.ndarray) -> np.ndarray:
    """(rows, one channel's columns)."""
    with np.errstate(divide="ignore", invalid="ignore"):  # flawed rows are dropped later
        in_band = windows.in_band if layout.weights.any() else 0.5
        level = np.log(rms * np.sqrt(in_band))[:, None]
        parts = [family.transform(windows) for family in layout.families]
    block = np.concatenate([*parts, level], axis=1, dtype=np.float32)
    if block.shape != (len(windows), layout.width // layout.channel_count):
        raise InputError("a column family returned another number of columns than it names")
    return np.clip(block, -_LARGEST_RATING, _LARGEST_RATING, out=block)
