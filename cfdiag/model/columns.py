"""Describes a layout's columns, as far as the model needs to know them."""

from typing import NamedTuple

import numpy as np


class Columns(NamedTuple):
    """The first five fields have one entry for each column.

    Attributes:
        weights: how much the column counts in a match.
        steady: whether the column barely changes with load and slip.
        relative: whether the column is relative to the overall level.
        in_logs: whether the column is the log of a power or a ratio, and so converts to dB.
        family: a number for each family on each channel.
        levels: (channels,), the column of each channel's log RMS.
        spectrum: (channels, bands), the columns of each channel's log spectrum.
    """

    weights: np.ndarray
    steady: np.ndarray
    relative: np.ndarray
    in_logs: np.ndarray
    family: np.ndarray
    levels: np.ndarray
    spectrum: np.ndarray
