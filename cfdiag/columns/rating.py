"""Rates recordings, giving one row of ratings for each window, and sets bad data aside."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from cfdiag.columns.batches import Batch, Choose, batches
from cfdiag.columns.flaws import without_flaws
from cfdiag.columns.layout import Layout
from cfdiag.columns.measuring import Purpose
from cfdiag.columns.readings import Rated, Readings, Unreadable
from cfdiag.columns.screening import Flaw
from cfdiag.columns.windows import Windows
from cfdiag.errors import InputError
from cfdiag.recording import Recording
from cfdiag.threads import inner_threads, mapped

_LARGEST_RATING = 1e4  # cases are kept as float16

Look = Callable[[Recording | Unreadable], Any]


def rate(
    layouts: Sequence[Layout],
    recordings: Iterable[Recording | Unreadable],
    choose: Choose,
    purpose: Purpose = Purpose.LABEL,
) -> Readings:
    """Rates recordings as they arrive, and holds only a few signals in memory at a time."""
    readings, parts = Readings(layouts, purpose), defaultdict(list)
    raw_batches = batches(recordings, choose, readings)
    for batch, *results in mapped(partial(_rate_batch, layouts), raw_batches, inner_threads.get()):
        parts[batch.layout].append((*results, batch.owners))
    for index, rated in readings.rated.items():
        rated.counts = np.zeros(len(readings), int)
        if parts[index]:
            _gather(layouts[index], rated, *map(np.concatenate, zip(*parts[index], strict=True)))
        problems = {
            position: cause
            for position, cause in rated.problems.items()
            if readings.homes[position] == index
        }
        readings.problems |= problems
    return readings


def with_inspection(
    recordings: Iterable[Recording | Unreadable], look: Look, seen: list[Any]
) -> Iterator[Recording | Unreadable]:
    """Yields each recording and appends `look(recording)` to `seen`, so no file is read twice."""
    for recording in recordings:
        seen.append(look(recording))
        yield recording


def rate_in(layout: Layout, recording: Recording) -> Rated:
    return rate([layout], [recording], _only_layout).rated[0]


def _only_layout(_: Recording) -> Sequence[int]:
    return (0,)


def flawless_windows(
    layout: Layout,
    recordings: Iterable[Recording | Unreadable],
    most: int,
    choose: Choose = _only_layout,
) -> Iterator[tuple[Windows, np.ndarray]]:
    """Yields up to `most` flawless windows of each recording, with each row's recording number."""
    for batch in batches(recordings, choose, Readings([layout]), most):
        windows, _, flaws = batch.windows(layout)
        is_flawless = flaws <= Flaw.TOUCHES_LIMIT
        if is_flawless.any():
            yield (
                windows.select(is_flawless),
                np.repeat(batch.owners, layout.channel_count)[is_flawless],
            )


def _rate_batch(layouts: Sequence[Layout], batch: Batch) -> tuple[Batch, np.ndarray, np.ndarray]:
    windows, rms, flaws = batch.windows(layouts[batch.layout])
    return batch, _rate_windows(layouts[batch.layout], windows, rms), flaws


def _gather(
    layout: Layout, rated: Rated, ratings: np.ndarray, flaws: np.ndarray, owners: np.ndarray
) -> None:
    """Stores the usable windows of all batches in `rated`, sorted by recording."""
    kept = without_flaws(layout, ratings, flaws, owners, rated.problems, rated.notes)
    rated.ratings = ratings.reshape(len(owners), -1)
    if not kept.all() or (np.diff(owners) < 0).any():
        rows = np.flatnonzero(kept)[np.argsort(owners[kept], kind="stable")]
        rated.ratings, owners = rated.ratings[rows], owners[rows]
    rated.counts = np.bincount(owners, minlength=len(rated.counts))


def _rate_windows(layout: Layout, windows: Windows, rms: np.ndarray) -> np.ndarray:
    """Returns (rows, columns of one channel)."""
    with np.errstate(divide="ignore", invalid="ignore"):  # flawed rows are dropped later
        in_band = windows.in_band if layout.weights.any() else 0.5
        level = np.log(rms * np.sqrt(in_band))[:, None]
        parts = [family.transform(windows) for family in layout.families]
    block = np.concatenate([*parts, level], axis=1, dtype=np.float32)
    if block.shape != (len(windows), layout.width // layout.channel_count):
        raise InputError(
            "a column family's transform() and columns() differ in their number of columns"
        )
    return np.clip(block, -_LARGEST_RATING, _LARGEST_RATING, out=block)
