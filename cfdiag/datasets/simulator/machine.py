"""Models a machine as a shaft with a bearing and a pinion, in a housing that rings."""

import hashlib
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.labels import label_key

DIRECTIONS = ("horizontal", "vertical", "axial")
_RESONANCE_RANGES_HZ = np.array([(700, 1400), (1800, 2900), (3100, 4800), (6500, 12000)])
_MOTOR_RPMS = (980, 1175, 1475, 1770, 2950)  # These are loaded induction motors on 50 and 60 Hz.


def seed_of(text: str) -> int:
    """Return a seed that is the same for a name in every process, which `hash` is not."""
    return int.from_bytes(hashlib.sha256(label_key(text).encode()).digest()[:8], "little")


@dataclass(frozen=True, eq=False)
class Machine:
    """Holds what stays the same from one recording of a machine to the next.

    Attributes:
        hum_hz: the frequency of the magnetic pull, which is twice the line frequency.
        shaft_levels: the healthy levels at 1x, 2x and 3x.
        mesh_levels: the levels of the first three gear-mesh harmonics.
        carrier_hz: the frequency at which a drive would switch.
        tone_scale: gives shaft orders the same velocity on a fast shaft as on a slow one.
    """

    name: str
    rpm: float
    bearing: Bearing
    teeth: int
    gain: float
    hum_hz: float
    resonances_hz: np.ndarray
    damping: np.ndarray
    shaft_levels: np.ndarray
    mesh_levels: np.ndarray
    carrier_hz: float
    # These are set only for a point of a train.
    train: str = ""
    tone_scale: float = 1
    vanes: int = 0
    rotor_bars: int = 0

    @classmethod
    def named(cls, name: str) -> Self:
        """Draw a machine from its name, which always gives the same machine."""
        rng = np.random.default_rng(seed_of(name))
        balls = int(rng.integers(7, 14))
        ball_over_pitch = rng.uniform(0.5, 0.68) * math.sin(math.pi / balls)
        return cls(
            name=name,
            rpm=round(rng.choice(_MOTOR_RPMS) * rng.uniform(0.99, 1.01)),
            bearing=Bearing.from_geometry(balls, ball_over_pitch, 1),
            teeth=int(rng.integers(17, 38)),
            gain=0.1 * 2 ** rng.uniform(-1, 1),
            hum_hz=float(rng.choice([100, 120])),
            resonances_hz=rng.uniform(*_RESONANCE_RANGES_HZ.T),
            damping=rng.uniform(0.02, 0.05, len(_RESONANCE_RANGES_HZ)),
            shaft_levels=rng.uniform(0.7, 1.3, 3) * [0.4, 0.15, 0.06],
            mesh_levels=rng.uniform(0.6, 1.4, 3) * [0.6, 0.3, 0.12],
            carrier_hz=float(rng.choice([2000, 2500, 4000])),
        )

    def housing_response(self, hz: np.ndarray, channel: int) -> np.ndarray:
        """Return one sensor's acceleration for a unit force, as a sum of damped modes."""
        rng = np.random.default_rng([seed_of(self.name), channel])
        modes = len(self.resonances_hz)
        shapes = rng.uniform(0.4, 1, modes) * rng.choice([-1, 1], modes)
        response = np.zeros(len(hz), complex)
        for natural, damping, shape in zip(self.resonances_hz, self.damping, shapes, strict=True):
            ratio = hz / natural
            response -= 2 * damping * shape * ratio**2 / (1 - ratio**2 + 2j * damping * ratio)
        return response
