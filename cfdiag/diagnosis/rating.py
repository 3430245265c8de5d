"""From recordings to rows of ratings, one a window, with bad data set aside."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.columns import Windows
from cfdiag.columns.screening import Flaw, screen
from cfdiag.columns.windows import GEARS
from cfdiag.diagnosis.channels import match_channels
from cfdiag.diagnosis.layout import FEWEST_SAMPLES, Layout
from cfdiag.errors import BadDataError, InputError
from cfdiag.recording import Recording
from cfdiag.threads import inner_threads, mapped

_BATCH_SAMPLES = 2**19  # few enough to stay in cache, and enough to keep threads off the GIL
_TOLERATED_SHARE = 0.02  # of a long recording's windows may be clipped or broken, and left out
_UNCOVERED_SHARE = 0.05  # of the samples may lie in stretches that are shorter than the window
_LARGEST_RATING = 1e4  # cases are kept as float16
_CAUSES = {
    Flaw.DEAD: "dead or stuck sensor: the signal is constant or absent",
    Flaw.SILENT: "stopped machine or disconnected sensor: the signal barely moves",
    Flaw.DROPOUT: "dropout: the signal is frozen for a stretch",
    Flaw.CLIPPED: "heavy clipping: over 1% of the samples are at the limit",
    Flaw.NOT_FINITE: "non-finite samples (NaN or infinity)",
}


class Unreadable(NamedTuple):
    """Stands in for a recording whose file could not be read."""

    name: str | None
    cause: str


@dataclass
class Rated:
    """The ratings of a run of recordings. One with a problem has no rows.

    Attributes:
        ratings: float32 (windows, columns), NaN where missing, recording by recording.
        counts: how many rows each recording has.
        bearings: what tells one bearing from another: an order to two decimals, or 0 if unknown.
        problems: why a recording is bad data, by its position.
        notes: what else is worth saying of a recording, by its position.
    """

    ratings: np.ndarray
    counts: np.ndarray
    names: list[str | None]
    machines: list[str | None]
    rpm: np.ndarray
    bearings: np.ndarray
    problems: dict[int, str] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def of_nothing(cls, layout: Layout) -> "Rated":
        ratings, none = np.empty((0, layout.width), np.float32), np.empty(0)
        return cls(ratings, none.astype(int), [], [], none, none, notes=defaultdict(list))

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts


class _Batch:
    """Raw windows of one rate and length that wait to be rated together."""

    def __init__(self, rate: float, length: int) -> None:
        self.rate, self.length = rate, length
        self.stretches: list[tuple[np.ndarray, int, int]] = []  # a signal, and from where to where
        self.facts: list[tuple[float, ...]] = []  # shaft Hz, defect orders, teeth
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
        shaft_hz, orders, teeth = facts[:, 0].copy(), facts[:, 1:5], facts[:, 5:]
        return Windows(samples, length, self.rate, *band, shaft_hz, orders, teeth), rms, flaws


def rate(layout: Layout, recordings: Iterable[Recording | Unreadable]) -> Rated:
    """Rate recordings as they come, holding few signals at a time."""
    rated = Rated.of_nothing(layout)
    blocks, flaws, owners = [], [], []
    batches = _batches(layout, recordings, rated)
    for block, found, own in mapped(partial(_rate_batch, layout), batches, inner_threads.get()):
        blocks.append(block)
        flaws.append(found)
        owners += own
    if blocks:
        order = np.array(owners)
        rated.ratings = np.concatenate(blocks)
        kept = _without_flaws(layout, rated, np.concatenate(flaws), order)
        rated.ratings = rated.ratings.reshape(len(order), -1)
        if not kept.all() or (np.diff(order) < 0).any():
            rows = np.flatnonzero(kept)[np.argsort(order[kept], kind="stable")]
            rated.ratings, owners = rated.ratings[rows], order[rows].tolist()
    rated.counts = np.bincount(owners, minlength=len(rated.names))
    return rated


def _rate_batch(layout: Layout, batch: _Batch) -> tuple[np.ndarray, np.ndarray, list[int]]:
    windows, rms, flaws = batch.windows(layout)
    return _columns(layout, windows, rms), flaws, batch.owners


def sound_windows(
    layout: Layout, recordings: Iterable[Recording | Unreadable], most: int
) -> Iterator[tuple[Windows, np.ndarray]]:
    """Up to `most` flawless windows of each recording, with the recording that owns each row."""
    for batch in _batches(layout, recordings, Rated.of_nothing(layout), most):
        windows, _, flaws = batch.windows(layout)
        sound = flaws <= Flaw.TOUCHES_LIMIT
        if sound.any():
            yield windows.select(sound), np.repeat(batch.owners, layout.channel_count)[sound]


def _batches(
    layout: Layout,
    recordings: Iterable[Recording | Unreadable],
    rated: Rated,
    most: int | None = None,
) -> Iterator[_Batch]:
    """Cut recordings into batches of windows, and note in `rated` what is known of each."""
    waiting: dict[tuple[float, int], _Batch] = {}
    speeds, bearings, held = [], [], 0
    for position, recording in enumerate(recordings):
        rated.names.append(recording.name)
        if isinstance(recording, Unreadable):
            rated.problems[position] = recording.cause
            rated.machines.append(None)
            speeds.append(math.nan)
            bearings.append(0.0)
            continue
        rated.machines.append(recording.machine)
        speeds.append(recording.rpm or math.nan)
        bearing = recording.bearing
        bearings.append((bearing.bpfo or bearing.bpfi or 0.0) if bearing else 0.0)
        try:
            picks, length, starts, notes = _plan(layout, recording)
        except BadDataError as error:
            rated.problems[position] = str(error)
            continue
        if notes:
            rated.notes[position] += notes
        facts = (speeds[-1] / 60, *_constants(bearing, recording.teeth))
        key, signal, size = (
            (recording.rate, length),
            recording.signal,
            length * layout.channel_count,
        )
        as_it_is = picks is None and signal.dtype == np.float32
        for start in starts if most is None else starts[:: -(-len(starts) // most)]:
            batch = waiting.get(key) or waiting.setdefault(key, _Batch(*key))
            if as_it_is:
                batch.add(signal, start, facts, position)
            else:
                batch.add(_arranged(signal[start : start + length], picks), 0, facts, position)
            held += size
            if held + size > _BATCH_SAMPLES:
                yield from waiting.values()
                waiting, held = {}, 0
    yield from waiting.values()
    rated.rpm, rated.bearings = np.array(speeds), np.round(bearings, 2)


def _plan(
    layout: Layout, recording: Recording
) -> tuple[tuple[int, ...] | None, int, tuple[int, ...], tuple[str, ...]]:
    """A recording's channels to use, its windows' length and starts, and notes."""
    if recording.rpm == 0:
        raise BadDataError("stopped machine: its speed is 0 rpm")
    samples, count = recording.signal.shape
    picks, notes = match_channels(
        layout.channel_names, layout.channel_count, recording.channels, count
    )
    length, starts, short = _cut(
        layout.seconds, layout.fewest_seconds, recording.rate, samples, recording.gaps
    )
    if recording.unit and layout.unit and recording.unit != layout.unit:
        notes += (f"its unit is {recording.unit}, the model's {layout.unit}",)
    return picks, length, starts, recording.notes + notes + short


@lru_cache(maxsize=256)
def _cut(
    seconds: float, fewest_seconds: float, rate: float, samples: int, gaps: tuple[int, ...]
) -> tuple[int, tuple[int, ...], tuple[str, ...]]:
    """Windows that cover the stretches between gaps, shortened and overlapping where they must."""
    stretches = list(zip((0, *gaps), (*gaps, samples), strict=True))
    sizes = np.sort(np.diff([0, *gaps, samples]))
    wanted = round(seconds * rate)
    length = min(wanted, int(sizes[(np.cumsum(sizes) > _UNCOVERED_SHARE * samples).argmax()]))
    fewest = max(round(fewest_seconds * rate), FEWEST_SAMPLES // 4)
    if length < fewest:
        unbroken = " between gaps" if gaps else ""
        raise BadDataError(
            f"too short: {length:,} samples{unbroken}; the model needs {fewest:,} at {rate:g} Hz"
        )
    starts: list[int] = []
    for start, stop in stretches:
        if stop - start >= length:
            count = -(-(stop - start) // length)
            starts += np.linspace(start, stop - length, count).astype(int).tolist()
    notes = []
    if length < 0.75 * wanted:
        notes.append(f"{length / rate:.3g} s is less than the model's window of {seconds:.3g} s")
    if uncovered := sizes[sizes < length].sum():
        notes.append(f"{uncovered:,} samples in short stretches between gaps left out")
    return length, tuple(starts), tuple(notes)


def _constants(bearing: Bearing | None, teeth: tuple[int, ...]) -> tuple[float, ...]:
    nan = math.nan
    gears = (*teeth, nan, nan)[:GEARS]
    if bearing is None:
        return nan, nan, nan, nan, *gears
    return bearing.bpfo or nan, bearing.bpfi or nan, bearing.bsf or nan, bearing.ftf or nan, *gears


def _arranged(piece: np.ndarray, picks: tuple[int, ...] | None) -> np.ndarray:
    """A window as float32, with the model's channels in order. Absent ones are NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        if piece.dtype != np.float32:  # a large offset would take up float32's digits
            piece = (piece - np.where(np.isfinite(piece[0]), piece[0], 0)).astype(np.float32)
    if picks is not None:
        piece = piece[:, picks]
        piece[:, np.less(picks, 0)] = np.nan
    return piece


def _columns(layout: Layout, windows: Windows, rms: np.ndarray) -> np.ndarray:
    """(rows, one channel's columns)."""
    with np.errstate(divide="ignore", invalid="ignore"):  # flawed rows are dropped later
        in_band = np.einsum("ij->i", windows.power) / (windows.length * windows.samples.shape[1])
        level = np.log(rms * np.sqrt(in_band))[:, None]
        parts = [family.transform(windows) for family in layout.families]
    block = np.concatenate([*parts, level], axis=1, dtype=np.float32)
    if block.shape != (len(windows), layout.width // layout.channel_count):
        raise InputError("a column family returned another number of columns than it names")
    return np.clip(block, -_LARGEST_RATING, _LARGEST_RATING, out=block)


def _without_flaws(
    layout: Layout, rated: Rated, flaws: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Which windows to keep. Dead channels become missing; worse flaws become problems."""
    flaws = flaws.reshape(len(owners), -1)
    ratings = rated.ratings.reshape(*flaws.shape, -1)
    kept = np.ones(len(owners), bool)
    for position in np.unique(owners[flaws.any(axis=1)]).tolist():
        rows = np.flatnonzero(owners == position)
        own = flaws[rows]
        lifeless = ((own == Flaw.DEAD) | (own == Flaw.SILENT)).all(axis=0)
        if not lifeless.all():
            for channel in np.flatnonzero(lifeless).tolist():
                ratings[rows, channel] = np.nan
                rated.notes[position].append(f"{layout.channel_name(channel)} is dead or absent")
            own[:, lifeless] = Flaw.NONE
            own[own == Flaw.DEAD] = Flaw.DROPOUT  # it lives in other windows
        worst, spoilt = Flaw(own.max()), (own > Flaw.TOUCHES_LIMIT).any(axis=1)
        if worst == Flaw.NOT_FINITE or spoilt.mean() > _TOLERATED_SHARE:
            name = layout.channel_name(int(own.max(axis=0).argmax()))
            where = f" ({name})" if layout.channel_count > 1 and not lifeless.all() else ""
            rated.problems[position] = _CAUSES[worst] + where
            kept[rows] = False
        elif spoilt.any():
            # A clipped window is still judged: it may be the one violent event in the recording.
            frozen = (own == Flaw.DROPOUT).any(axis=1) | (own == Flaw.SILENT).any(axis=1)
            rated.notes[position].append(
                f"in {spoilt.sum()} of {len(rows)} windows, {_CAUSES[worst]}"
            )
            kept[rows[frozen]] = False
        elif worst == Flaw.TOUCHES_LIMIT:
            rated.notes[position].append("a few samples are at the sensor's limit")
    return kept
