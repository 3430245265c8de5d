"""Compares a measurement's lines with a typical healthy machine's, when there is no baseline."""

from cfdiag.machine import Machine
from cfdiag.signals import MM_PER_SECOND, Measurement
from cfdiag.symptoms.comparison import LineRises, line_rises
from cfdiag.symptoms.levels import decibels
from cfdiag.symptoms.lines import lines_of, pole_pass_of, typical_powers


def compare_with_typical(measurement: Measurement, machine: Machine) -> LineRises:
    """The signal's unit must be known."""
    lines = lines_of(measurement, machine, pole_pass_of(measurement, machine))
    rows = list(range(len(lines.power)))
    usual = decibels(typical_powers(lines) * MM_PER_SECOND.to(measurement.scale, abs(lines.hz)))
    return line_rises(lines.without(measurement.mains_hz), rows, usual, usual)
