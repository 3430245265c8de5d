"""Recordings that miss the same columns and run at the same speed, and so share one solve."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from cfdiag.diagnosis.calibration import alike_rows
from cfdiag.diagnosis.items import speed_steps
from cfdiag.diagnosis.knowledge import Knowledge
from cfdiag.diagnosis.rating import Rated
from cfdiag.diagnosis.view import View
from cfdiag.labels import label_key


class Standing(IntEnum):
    """How a recording stands to the taught items."""

    CLOSE = 0  # within the usual spread of one
    MATCH = 1  # off as another load or day would be, and plainly nearest to one condition
    ALIKE = 2  # no match, but from a machine like the taught ones
    FOREIGN = 3


@dataclass(frozen=True)
class Group:
    """`windows` has a row for each window; the other arrays have one for each recording."""

    knowledge: Knowledge
    view: View
    windows: np.ndarray
    positions: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    machines: np.ndarray
    bearings: np.ndarray

    def mean(self, by_window: np.ndarray) -> np.ndarray:
        return _reduced(np.add, by_window, self.counts) / self.counts[:, None]

    def most(self, by_window: np.ndarray) -> np.ndarray:
        return _reduced(np.maximum, by_window, self.counts)

    def select(self, chosen: np.ndarray) -> Self:
        if chosen.all():
            return self
        by_recording = "positions", "counts", "means", "machines", "bearings"
        own = {name: getattr(self, name)[chosen] for name in by_recording}
        one_each = len(self.windows) == len(self.counts)
        windows = own["means"] if one_each else self.windows[np.repeat(chosen, self.counts)]
        return replace(self, windows=windows, **own)

    @cached_property
    def on_known_machine(self) -> np.ndarray:
        known = self.knowledge.machines
        return np.array([name in known for name in self.machines.tolist()])

    def best_items(self, losses: np.ndarray) -> np.ndarray:
        """Each row's item of least loss. A machine with a baseline is not healthy by another's."""
        items, healthy = self.knowledge.items, self.knowledge.healthy_items
        best = losses.argmin(axis=1)
        if len(healthy) > 1 and self.on_known_machine.any():
            rows = np.flatnonzero(
                self.on_known_machine & (items.condition_of[best] == self.knowledge.healthy)
            )
            own = items.machine_of[healthy] == self.machines[rows, None]
            nearest = healthy[np.where(own, losses[rows[:, None], healthy], np.inf).argmin(axis=1)]
            best[rows] = np.where(own.any(axis=1), nearest, best[rows])
        return best


def groups(knowledge: Knowledge, rated: Rated) -> Iterator[Group]:
    sound = np.flatnonzero(rated.counts)
    if not len(sound):
        return
    counts, means = rated.counts[sound], rated.ratings
    if len(means) > len(sound):
        means = _reduced(np.add, means, counts) / counts[:, None].astype(np.float32)
    missing, speeds = np.isnan(means), speed_steps(rated.rpm[sound])
    machines = np.array([label_key(name) if name else "" for name in rated.machines])
    by_recording = sound, counts, means, machines[sound], rated.bearings[sound]
    for rows in alike_rows(missing, speeds):
        view = knowledge.view(~missing[rows[0]], int(speeds[rows[0]]))
        everything = Group(knowledge, view, rated.ratings, *by_recording)
        yield everything.select(np.bincount(rows, minlength=len(sound)) > 0)


def _reduced(how: np.ufunc, by_window: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if len(by_window) == len(counts):
        return by_window
    return how.reduceat(by_window, np.cumsum(counts) - counts)
