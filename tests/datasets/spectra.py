"""Plain spectra, for looking at simulated recordings."""

import numpy as np
import pytest

from cfdiag.datasets import simulate

MACHINES = ["machine-1", "machine-2", "fan", "pump-7"]
on_every_machine = pytest.mark.parametrize("machine", MACHINES)


def simulate_one(condition, machine="fan", **options):
    options = {"duration": 2, "random_state": 0, **options}
    return simulate(conditions=condition, machines=machine, per_condition=1, **options)[0][0]


def spectrum(values):
    return np.abs(np.fft.rfft((values - values.mean()) * np.hanning(len(values)))) / len(values)


def envelope(rec):
    lines = np.fft.fft(rec.signal[:, 0])
    lines[np.fft.fftfreq(len(lines), 1 / rec.rate) < 1500] = 0
    return np.abs(np.fft.ifft(lines))


def line(rec, order, values=None, within=0.06):
    """The height of the spectrum near a shaft order, and that over the median around it."""
    heights = spectrum(rec.signal[:, 0] if values is None else values)
    distance = np.abs(np.arange(len(heights)) / rec.duration / (rec.rpm / 60) - order)
    peak = heights[distance < within].max()
    return peak, peak / np.median(heights[distance < 2])


def envelope_line(rec, order):
    return line(rec, order, envelope(rec))[1]


def at_hz(rec, hz, values=None, within=0.6):
    shaft_hz = rec.rpm / 60
    return line(rec, hz / shaft_hz, values, within / shaft_hz)


def band_levels(rec):
    power = spectrum(rec.signal[:, 0])[: int(5000 * rec.duration)] ** 2
    return np.log10(power.reshape(25, -1).sum(axis=1))
