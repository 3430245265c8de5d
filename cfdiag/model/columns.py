"""What the model needs to know of one layout's columns."""

from typing import NamedTuple

import numpy as np

from cfdiag.priors import PLAIN_IMPACTS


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

    def rise(self, shown: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        """Evidence over its baseline. Plain impacts need none: no healthy machine has them.

        A line counts by how much more it rose than the floor, which gain and load move as well.
        Any force at 1x drives 2x too, so that line must also rise more than 1x.
        """
        faint = np.fmax(shown, baselines) < PLAIN_IMPACTS
        rises = shown - np.where(self.needs_baseline, baselines, np.nan_to_num(baselines) * faint)
        floor = np.fmax.reduce(rises[:, self.is_floor], axis=1, initial=0, keepdims=True)
        rises -= floor * self.is_line
        first = np.fmax.reduce(rises[:, self.orders == 1], axis=1, initial=0, keepdims=True)
        return np.where(self.is_floor, np.nan, rises - first * (self.orders == 2))
