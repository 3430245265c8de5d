"""Locates a machine's expected lines in a spectrum, and assigns each to a symptom."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfdiag.machine import Forcing, Machine
from cfdiag.priors import SPEED_TOLERANCE
from cfdiag.signals import Measurement
from cfdiag.symptoms.names import LINES

_HANN_REACH_CELLS = 1.5  # on each side; these hold all but a thirtieth of a line's power
_WANDER_SHARE = 0.003  # how far a line moves while the speed is steady
_SKIRT_SHARE = 1 / 15  # the most of a line's power that leaks past that reach on one side
_FEWEST_CELLS_APART = 0.75  # two closer lines cannot be told apart
_BELT_CREEP_SHARE = 0.015  # how far a belt-driven shaft may lag its nominal speed
_OIL_WHIRL_ORDERS = 0.38, 0.49  # an oil film turns at a little under half the journal's speed
_SIDEBANDS = -3, -2, -1, 1, 2, 3
_OTHER_SHAFT = "other shaft"  # not a symptom; these lines can only mask other lines


class Line(NamedTuple):
    """An expected line. It may lie `reach` Hz to either side of `hz`, besides any speed error."""

    symptom: str
    name: str
    part: str
    hz: float
    reach: float = 0.0

    @property
    def key(self) -> tuple[str, str, str]:
        """Identifies the line at any speed."""
        return self.symptom, self.name, self.part


class Lines(NamedTuple):
    """The expected lines of one measurement, and the power at each.

    Attributes:
        half_width: the Hz on each side of a line over which its power is summed.
        power, floor: (channels, lines), the total power and the noise-floor power at each line.
            They are NaN for a line outside the spectrum.
        is_clear: whether each line can be told apart from the lines of other symptoms.
    """

    lines: list[Line]
    hz: np.ndarray
    half_width: np.ndarray
    power: np.ndarray
    floor: np.ndarray
    is_clear: np.ndarray

    def without(self, hz: float) -> "Lines":
        """Marks any line that may lie at this frequency as not clear."""
        return self._replace(is_clear=self.is_clear & ~(abs(self.hz - hz) < self.half_width))


def pole_pass_of(measurement: Measurement, machine: Machine) -> float:
    """Returns the pole-pass Hz, rounded to half a spectrum cell, or 0 if it is not known.

    Pole pass is a small difference of two speeds, so the motor's speed must have been measured.
    """
    half_cell = measurement.spectrum.step_hz / 2
    forcing = machine.forcing(measurement.rpm) if measurement.confirmed else ()
    known = (
        frequency.hz
        for frequency in forcing
        if frequency.source == "pole pass" and frequency.is_local
    )
    return round(next(known, 0) / half_cell) * half_cell


def lines_of(
    measurement: Measurement, machine: Machine, pole_pass_hz: float, line_hz: float | None = None
) -> Lines:
    """Measures the power at each line that the machine is expected to produce.

    Pole pass varies with load, so a baseline case is read at the `pole_pass_hz` of the recording
    that it is compared with. `line_hz` is the case's supply frequency, which a drive may have
    changed.
    """
    lines = list(_expected_lines(machine.forcing(measurement.rpm), pole_pass_hz))
    hz, reach = np.array([(line.hz, line.reach) for line in lines]).reshape(-1, 2).T
    symptoms = np.array([line.symptom for line in lines], str)
    if line_hz and machine.line_hz:
        hz[symptoms == "twice line"] = 2 * line_hz
    error = _WANDER_SHARE + SPEED_TOLERANCE * (not measurement.confirmed) * (
        symptoms != "twice line"
    )
    step = measurement.spectrum.step_hz
    blur = np.maximum(_HANN_REACH_CELLS * step, error * hz)
    # End the oil-whirl range below 0.5x, which is a sign of looseness.
    half_order = measurement.rpm / 120
    overshoot = (
        hz + reach + blur - half_order + np.maximum(_HANN_REACH_CELLS * step, error * half_order)
    )
    cut = np.clip(overshoot / 2, 0, reach) * (symptoms == "whirl")
    hz, reach = hz - cut, reach - cut
    low, high = hz - reach - blur, hz + reach + blur
    power, floor = measurement.spectrum.between(low, np.where(low < step, np.nan, high))
    measured = Lines(lines, hz, reach + blur, power, floor, symptoms != _OTHER_SHAFT)
    is_masked = _is_masked(measured, measurement, reach, symptoms != symptoms[:, None])
    return measured._replace(is_clear=measured.is_clear & ~is_masked)


def _is_masked(
    lines: Lines, measurement: Measurement, reach: np.ndarray, are_rivals: np.ndarray
) -> np.ndarray:
    """Returns whether the power at each line belongs to a line of another symptom.

    If two lines overlap, the one with the taller peak gets the power, or the one listed first if
    they are too close to tell apart. A line that is no higher than a neighbour's leakage is masked
    too.
    """
    hz, blur, step = lines.hz, lines.half_width - reach, measurement.spectrum.step_hz
    apart = abs(hz - hz[:, None]) - reach - reach[:, None]
    wider = np.maximum(blur, blur[:, None])
    overlap = are_rivals & (apart < wider + step)
    can_tell = measurement.confirmed & (apart > np.maximum(_FEWEST_CELLS_APART * step, wider / 2))
    near = reach + step / 2
    heights = measurement.spectrum.between(hz - near, hz + near)[0].sum(axis=0)
    is_first = np.tri(len(hz), k=-1, dtype=bool)
    is_taken = overlap & np.where(can_tell, heights > heights[:, None], is_first)
    # Beyond a line's own span, its skirt falls at least as the fourth power of the distance.
    skirts = _SKIRT_SHARE * (blur / np.maximum(apart - blur[:, None], blur)) ** 4
    power = lines.power.sum(axis=0)
    is_skirt = are_rivals & ~overlap & (power[:, None] < skirts * power)
    return (is_taken | is_skirt).any(axis=1)


def typical_powers(lines: Lines) -> np.ndarray:
    """Returns each line's power in (mm/s)² on a healthy machine whose 1x is 1 mm/s."""
    return np.array([LINES.get(line.symptom, np.nan) for line in lines.lines]) ** 2


def _expected_lines(forcing: tuple[Forcing, ...], pole_pass_hz: float) -> Iterator[Line]:
    """Yields the lines in order of priority, which decides who gets a shared frequency."""
    by_source = defaultdict(list)
    for source in forcing:
        by_source[source.source].append(source)
    gears = [source for source in by_source["mesh"] if source.is_local]

    def at_orders(symptom: str, *orders: float, is_local: bool = True) -> Iterator[Line]:
        for shaft in (source for source in by_source["shaft"] if source.is_local == is_local):
            yield from (Line(symptom, f"{k}x", shaft.part, k * shaft.hz) for k in orders)

    for order in 1, 2, 3:
        yield from at_orders(f"{order}x", order)
    for line in at_orders(_OTHER_SHAFT, 1, 2, is_local=False):
        yield line._replace(reach=_BELT_CREEP_SHARE * line.hz * bool(by_source["belt"]))
    yield from (
        Line("vane pass", "vane pass", source.part, source.hz) for source in by_source["vanes"]
    )
    yield from (Line("gear mesh", "gear mesh", source.part, source.hz) for source in gears)
    for gear in gears:
        for side in _SIDEBANDS:
            hz = gear.hz + side * gear.shaft_hz
            yield Line("mesh sidebands", f"gear mesh {side:+}x", gear.part, hz)
    yield from at_orders("harmonics", *range(4, 11))
    for supply in by_source["twice line"]:
        yield Line("twice line", "twice line frequency", supply.part, supply.hz)
    for belt in by_source["belt"]:
        yield from (Line("belt", f"{k} × belt pass", belt.part, k * belt.hz) for k in (1, 2, 3, 4))
    for motor in by_source["twice line"][:1] if pole_pass_hz else ():
        for k in 1, 2, 3:
            for sign, offset in ("-", -pole_pass_hz), ("+", pole_pass_hz):
                name = f"the motor's {k}x {sign} pole pass"
                yield Line("pole pass", name, "the motor's rotor", k * motor.shaft_hz + offset)
    yield from at_orders("half orders", 0.5, 1.5, 2.5, 3.5)
    low, high = _OIL_WHIRL_ORDERS
    for line in at_orders("whirl", (low + high) / 2):
        reach = line.hz * (high - low) / (high + low)
        yield line._replace(name=f"{low}x to {high}x", reach=reach)
