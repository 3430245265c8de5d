"""Energy at multiples of the shaft's speed. Without a speed, these columns are missing."""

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
    """The log power at each gear-mesh harmonic, and that of its sidebands against it."""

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
        turn = windows.shaft_hz / windows.bin_hz  # bins an order
        centres = (windows.teeth[:, :, None] * _MESH_HARMONICS).reshape(len(windows), -1)
        centres *= turn[:, None]
        reach = centres * (1 + _SPEED_ERROR) + _SIDEBANDS.max() * turn[:, None] + 3
        rows, lines = np.nonzero((reach < windows.power.shape[1]) & (turn[:, None] >= 2))
        if not len(rows):
            return ratings

        def power_at(bins: np.ndarray) -> np.ndarray:
            return windows.power[rows[:, None], np.maximum(np.rint(bins), 0).astype(np.intp)]

        def line_power(bins: np.ndarray) -> np.ndarray:
            return (power_at(bins - 1) + power_at(bins) + power_at(bins + 1)).mean(axis=1)

        # A stated speed is seldom exact, so look for the line, but not as far as a sideband.
        centre, turn = centres[rows, lines][:, None], turn[rows][:, None]
        nearby = centre + np.minimum(centre * _SPEED_ERROR, 0.45 * turn) * np.linspace(-1, 1, 33)
        peak = np.take_along_axis(nearby, power_at(nearby).argmax(axis=1)[:, None], axis=1)
        mesh = np.log(line_power(peak))
        ratings[rows, 2 * lines] = mesh - windows.reference[rows, 0]
        ratings[rows, 2 * lines + 1] = np.log(line_power(peak + turn * _SIDEBANDS)) - mesh
        return ratings
