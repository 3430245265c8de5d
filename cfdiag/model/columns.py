"""What the model needs to know of one layout's columns."""

from typing import NamedTuple

import numpy as np


class Columns(NamedTuple):
    """The first five have an entry for each column.

    Attributes:
        in_logs: whether it is the log of a power or a ratio, so that dB mean something in it.
        family: a number for each family on each channel.
        levels: (channels,), where the log RMS lies.
        spectrum: (channels, bands), where the log spectrum lies.
        shared: (shared columns, channels), where those lie that mean the same on every machine.
        needs_baseline: for each shared column, whether its healthy value differs between machines.
        is_line, is_floor: which of those are absolute powers, and which is the floor under them.
        orders: the shaft order of each shared column, or NaN.
    """

    weights: np.ndarray
    steady: np.ndarray
    relative: np.ndarray
    in_logs: np.ndarray
    family: np.ndarray
    levels: np.ndarray
    spectrum: np.ndarray
    shared: np.ndarray
    needs_baseline: np.ndarray
    is_line: np.ndarray
    is_floor: np.ndarray
    orders: np.ndarray

    def evidence(self, ratings: np.ndarray) -> np.ndarray:
        """(rows, shared columns). Impacts count on whichever channel shows them. A shaft's lines
        are a mean power over the channels, since a load moves them from one axis to another."""
        own = ratings[:, self.shared].astype(float)
        lines = np.where(self.is_line, np.log(np.exp(own).mean(axis=2)), own.mean(axis=2))
        return np.where(self.needs_baseline, lines, np.fmax.reduce(own, axis=2))
