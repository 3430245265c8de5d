"""What the model needs to know of one layout's columns."""

from typing import NamedTuple

import numpy as np


class Columns(NamedTuple):
    """The first four have an entry for each column.

    Attributes:
        family: a number for each family on each channel.
        levels: (channels,), where the log RMS lies.
        spectrum: (channels, bands), where the log spectrum lies.
        shared: (shared columns, channels), where those lie that mean the same on every machine.
        needs_baseline: for each shared column, whether its healthy value differs between machines.
    """

    weights: np.ndarray
    steady: np.ndarray
    relative: np.ndarray
    family: np.ndarray
    levels: np.ndarray
    spectrum: np.ndarray
    shared: np.ndarray
    needs_baseline: np.ndarray

    def evidence(self, ratings: np.ndarray) -> np.ndarray:
        """(rows, shared columns): each on the channel where it is highest."""
        return np.fmax.reduce(ratings[:, self.shared], axis=2).astype(float)
