"""Rates the power at multiples of the shaft speed. Without a speed, these columns are missing."""

import numpy as np

from cfdiag.columns.family import Column, Family
from cfdiag.columns.pooling import pool
from cfdiag.columns.windows import GEARS, Windows
from cfdiag.priors import WEIGHTS

_HALF_ORDERS = 32
_SHAFT_FAULT_ORDERS = (1, 2, 3)  # imbalance, misalignment and a bent shaft show here
_MESH_HARMONICS = np.arange(1, 4)
_SIDEBANDS = np.array([-3, -2, -1, 1, 2, 3])
_SPEED_ERROR = 0.01


class Orders(Family):
    """The log power at each half order up to 16."""

    name = "orders"

    def columns(self, rate: float, top: float) -> list[Column]:
        return [
            Column(
                f"spectrum at {order:g}x",
                order=order,
                weight=WEIGHTS["shaft orders"] if order in _SHAFT_FAULT_ORDERS else 1.0,
                relative=True,
            )
            for order in (half / 2 for half in range(1, _HALF_ORDERS + 1))
        ]

    def transform(self, windows: Windows) -> np.ndarray:
        if not windows.has_speed:
            return windows.missing(_HALF_ORDERS)
        power = pool(windows.power, windows.shaft_hz * (0.5 / windows.bin_hz), _HALF_ORDERS)
        return np.log(power) - windows.reference


class GearMesh(Family):
    """The log power at each gear-mesh harmonic, and the log ratio of its sidebands to it."""

    name = "mesh"

    def columns(self, rate: float, top: float) -> list[Column]:
        return [
            column
            for gear in range(1, GEARS + 1)
            for harmonic in _MESH_HARMONICS
            for column in (
                Column(f"gear {gear} mesh x{harmonic}", relative=True),
                Column(f"gear {gear} mesh x{harmonic} sidebands", log=True),
            )
        ]

    def transform(self, windows: Windows) -> np.ndarray:
        ratings = windows.missing(2 * GEARS * len(_MESH_HARMONICS))
        if not windows.has_speed or np.isnan(windows.teeth).all():
            return ratings
        shaft_bin = windows.shaft_hz / windows.bin_hz
        centres = (windows.teeth[:, :, None] * _MESH_HARMONICS).reshape(len(windows), -1)
        centres *= shaft_bin[:, None]
        reach = centres * (1 + _SPEED_ERROR) + _SIDEBANDS.max() * shaft_bin[:, None] + 3
        rows, lines = np.nonzero((reach < windows.power.shape[1]) & (shaft_bin[:, None] >= 2))
        if not len(rows):
            return ratings

        def power_at(bins: np.ndarray) -> np.ndarray:
            return windows.power[rows[:, None], np.maximum(np.rint(bins), 0).astype(np.intp)]

        def line_power(bins: np.ndarray) -> np.ndarray:
            return (power_at(bins - 1) + power_at(bins) + power_at(bins + 1)).mean(axis=1)

        # A stated speed is seldom exact, so look for the line, but not as far as a sideband.
        centre, shaft_bin = centres[rows, lines][:, None], shaft_bin[rows][:, None]
        nearby = centre + np.minimum(centre * _SPEED_ERROR, 0.45 * shaft_bin) * np.linspace(
            -1, 1, 33
        )
        peak = np.take_along_axis(nearby, power_at(nearby).argmax(axis=1)[:, None], axis=1)
        mesh = np.log(line_power(peak))
        mesh_ratings, sideband_ratings = ratings[:, ::2], ratings[:, 1::2]  # the columns alternate
        mesh_ratings[rows, lines] = mesh - windows.reference[rows, 0]
        sideband_ratings[rows, lines] = np.log(line_power(peak + shaft_bin * _SIDEBANDS)) - mesh
        return ratings
