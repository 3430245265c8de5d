"""Turns a machine's condition into the samples that its sensors give."""

from collections.abc import Collection

import numpy as np

from cfdiag.datasets.simulator import interference, parts
from cfdiag.datasets.simulator.faults import FAULTS
from cfdiag.datasets.simulator.run import Run
from cfdiag.datasets.simulator.site import add_site

_TACHO_VOLTS, _TACHO_DUTY = 5, 0.1


def record(run: Run, faults: Collection[str], severity: float, noise: float) -> np.ndarray:
    """Return the signal of one run, in g, as (samples, channels)."""
    interference.remount(run)
    for add in parts.rolling_bearing, parts.shaft, parts.gear, parts.stator:
        add(run)
    interference.modulate(run, dict.fromkeys(faults, severity))
    hiss = sensor_noise(run, noise)
    for fault in faults:
        FAULTS[fault](run, severity)
    add_site(run)
    return sense(run, hiss)


def sensor_noise(run: Run, rms: float) -> np.ndarray:
    return rms * run.rng.standard_normal((len(run.rig.direction), run.rig.samples), np.float32)


def sense(run: Run, hiss: np.ndarray) -> np.ndarray:
    """Add disturbances and sensor noise to a finished run. Return g, as (samples, channels)."""
    interference.disturb(run)
    signal = interference.digitize(run, run.signal() + hiss)
    return (run.machine.gain * signal.T).astype(np.float32, order="C")


def tacho_pulses(turns: np.ndarray) -> np.ndarray:
    """Make a pulse that rises through half of its height at each whole turn."""
    edge = 2 * (turns[-1] - turns[0]) / len(turns) or 1  # An edge of two samples can be timed.
    from_middle = np.abs((turns - _TACHO_DUTY / 2 + 0.5) % 1 - 0.5)
    height = np.clip(0.5 + (_TACHO_DUTY / 2 - from_middle) / edge, 0, 1)
    return (_TACHO_VOLTS * height).astype(np.float32)
