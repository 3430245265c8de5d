"""Cuts recordings into batches of raw windows that share a layout, a rate and a length."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.columns.cutting import plan
from cfdiag.columns.layout import Layout
from cfdiag.columns.measuring import measure, needs_measuring
from cfdiag.columns.readings import Origin, Problem, Rated, Readings, Unreadable
from cfdiag.columns.screening import screen
from cfdiag.columns.windows import GEARS, Windows
from cfdiag.errors import BadDataError
from cfdiag.labels import place_key
from cfdiag.machine import Machine
from cfdiag.recording import Recording

_BATCH_SAMPLES = 2**19  # small enough for the cache, and large enough to spare the GIL
_NO_ORIGIN = Origin("", "", math.nan, 0.0, ())
_setup_of = attrgetter(
    "signal.shape", "rate", "rpm", "bearing", "teeth", "machine", "point", "channels", "unit",
    "sensitivity", "gaps", "direction",
)  # fmt: skip

# The columns of a window's facts.
_SHAFT_HZ, _DEFECT_ORDERS, _TEETH, _LOG_GAIN = 0, slice(1, 5), slice(5, 7), 7

Choose = Callable[[Recording], Sequence[int]]
"""Returns the indices of the layouts to rate a recording in, best first.

It is called once for all the recordings that share a set-up: shape, rate, speed, machine and so on.
"""


class _Cut(NamedTuple):
    """How recordings of one set-up are cut for one layout, or the `problem` that prevents it.

    Attributes:
        batch: the layout index, the rate and the window length.
        facts: the shaft Hz, the defect orders, the tooth counts and the log gain.
    """

    batch: tuple[int, float, int]
    channel_picks: tuple[int, ...] | None = None
    starts: Sequence[int] = ()
    facts: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None


class _Route(NamedTuple):
    """The plan for all recordings of one set-up. Planning takes longer than rating a short clip."""

    origin: Origin
    cuts: list[_Cut]
    needs_measuring: bool


class Batch:
    """Raw windows waiting to be rated together. `owners` holds each window's recording number."""

    def __init__(self, layout: int, rate: float, length: int) -> None:
        self.layout, self.rate, self.length = layout, rate, length
        self.pieces: list[np.ndarray] = []
        self.facts: list[tuple[float, ...]] = []
        self.owners: list[int] = []

    def windows(self, layout: Layout) -> tuple[Windows, np.ndarray, np.ndarray]:
        """Returns the windows, and each row's RMS and flaw. The raw signals are released."""
        length, channels = self.length, layout.channel_count
        # Join the pieces as bytes: np.concatenate would release the GIL for each piece.
        raw = np.frombuffer(bytearray().join(self.pieces), np.float32)  # type: ignore[arg-type]
        self.pieces.clear()
        raw = raw.reshape(-1, length, channels).transpose(0, 2, 1)
        samples, rms, flaws = screen(np.ascontiguousarray(raw).reshape(-1, length))
        facts = np.array(self.facts).repeat(channels, axis=0)
        band = layout.rate, layout.top, layout.limit(self.rate)
        shaft_hz, orders, teeth = (
            facts[:, _SHAFT_HZ].copy(),
            facts[:, _DEFECT_ORDERS],
            facts[:, _TEETH],
        )
        windows = Windows(samples, length, self.rate, *band, shaft_hz, orders, teeth)
        return windows, rms * np.exp(facts[:, _LOG_GAIN]), flaws


def batches(
    recordings: Iterable[Recording | Unreadable],
    choose: Choose,
    readings: Readings,
    most: int | None = None,
) -> Iterator[Batch]:
    """Yields batches with up to `most` windows of each recording.

    The name, origin, measurement and problems of each recording are added to `readings`.
    """
    waiting: dict[tuple[int, float, int], Batch] = {}
    routes: dict[tuple, _Route] = {}
    held_samples, last_setup = 0, None
    for position, recording in enumerate(recordings):
        readings.names.append(recording.name)
        if isinstance(recording, Unreadable):
            readings.origins.append(_NO_ORIGIN)
            readings.problems[position] = Problem(recording.cause)
            continue
        if (setup := _setup_of(recording)) != last_setup:  # quicker to compare than to hash
            if setup not in routes:
                routes[setup] = _route(recording, choose(recording), readings, most)
            last_setup, shared_route = setup, routes[setup]
        route = shared_route
        if route.needs_measuring or (
            recording.tacho is not None and route.cuts and not route.cuts[0].problem
        ):
            chosen = route.origin.layouts
            unit_kind = readings.layouts[chosen[0]].physical_unit.kind
            recording, measurement = measure(recording, unit_kind, readings.purpose)
            if measurement:
                readings.measured[position] = measurement
                readings.machines[position] = Machine.of(vars(recording))
                route = _route(recording, chosen, readings, most, measurement.rpm)
        readings.origins.append(route.origin)
        signal, remarks = recording.signal, recording.notes
        if recording.other_bearings or (recording.bearing and recording.bearing.note):
            remarks += tuple(bearing.note for bearing in recording.bearings if bearing.note)
        is_ready = signal.dtype.char == "f" and signal.flags.c_contiguous
        for key, channel_picks, starts, facts, notes, problem in route.cuts:
            index, _, length = key
            if problem:
                readings.rated[index].problems[position] = Problem(problem, recording.rpm == 0)
            elif remarks or notes:
                readings.rated[index].notes[position] += remarks + notes
            for start in starts:
                batch = waiting.get(key) or waiting.setdefault(key, Batch(*key))
                piece = signal if length == len(signal) else signal[start : start + length]
                if channel_picks or not is_ready:
                    piece = _in_model_order(piece, channel_picks)
                batch.pieces.append(piece)
                batch.facts.append(facts)
                batch.owners.append(position)
                held_samples += piece.size
                if held_samples + piece.size > _BATCH_SAMPLES:
                    yield from waiting.values()
                    waiting, held_samples = {}, 0
    yield from waiting.values()


def orders_and_teeth(bearing: Bearing | None, teeth: tuple[int, ...]) -> tuple[float, ...]:
    """Returns BPFO, BPFI, BSF and FTF, then the tooth counts, with NaN for unknown values."""
    nan = math.nan
    return *(bearing.orders if bearing else [nan] * 4), *(*teeth, nan, nan)[:GEARS]


def _route(
    recording: Recording,
    chosen: Sequence[int],
    readings: Readings,
    most: int | None,
    rpm: float | None = None,
) -> _Route:
    """Plans a recording's cuts in the `chosen` layouts. `rpm` is the measured speed, if any."""
    bearing, unit = recording.bearing, recording.physical_unit
    rpm = rpm or recording.rpm or math.nan
    race_order = (bearing and (bearing.bpfo or bearing.bpfi)) or 0.0
    cuts = []
    for index in chosen:
        layout = readings.layouts[index]
        if index not in readings.rated:
            readings.rated[index] = Rated(np.empty((0, layout.width), np.float32), np.empty(0, int))
        try:
            channel_picks, length, starts, notes = plan(layout, recording)
        except BadDataError as error:
            cuts.append(_Cut((index, recording.rate, 0), problem=str(error)))
            continue
        log_gain = math.log(unit.size / layout.physical_unit.size) if unit else 0.0
        facts = rpm / 60, *orders_and_teeth(bearing, recording.teeth), log_gain
        starts = starts if most is None else starts[:: -(-len(starts) // most)]
        cuts.append(_Cut((index, recording.rate, length), channel_picks, starts, facts, notes))
    origin = Origin(
        place_key(recording.machine, recording.point),
        recording.direction or "",
        rpm,
        race_order,
        chosen,
    )
    if not cuts or cuts[0].problem:
        return _Route(origin, cuts, False)
    kind = readings.layouts[chosen[0]].physical_unit.kind
    return _Route(origin, cuts, needs_measuring(recording, kind, readings.purpose))


def _in_model_order(piece: np.ndarray, channel_picks: tuple[int, ...] | None) -> np.ndarray:
    """Returns a window as contiguous float32 with the model's channels. Absent ones are NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        if piece.dtype != np.float32:  # a large offset would use up float32's precision
            piece = (piece - np.where(np.isfinite(piece[0]), piece[0], 0)).astype(np.float32)
    if channel_picks is not None:
        piece = piece[:, channel_picks]
        piece[:, np.less(channel_picks, 0)] = np.nan
    return np.ascontiguousarray(piece)
