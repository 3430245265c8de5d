"""Reads the rate and unit from the structs that Simcenter Testlab exports to MATLAB.

Such a struct has `x_values` beside `y_values`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from cfdiag.readers.contents import Clock, Contents, Series
from cfdiag.readers.formats.arrays import Array
from cfdiag.readers.roles import SPECTRUM
from cfdiag.readers.spelling import FREQUENCIES, SECONDS, plain


def annotate(contents: Contents, arrays: dict[str, Array]) -> None:
    for at, series in enumerate(contents.series):
        struct, found, _ = series.name.partition("y_values.values")
        if found and series.numeric and f"{struct}x_values.increment" in arrays:
            contents.series[at] = _annotated(series, struct, arrays)


def _annotated(series: Series, struct: str, arrays: dict[str, Array]) -> Series:
    def stated(name: str, default: Any = None) -> Any:
        array = arrays.get(struct + name)
        return array.load().item() if array and np.prod(array.shape) == 1 else default

    def quantity(axis: str) -> tuple[str, float, float]:
        """Return an axis's unit, and the factor and offset that convert stored SI values to it."""
        per_column = f"{axis}.quantity.{(series.column or 0) + 1}"
        name = per_column if f"{struct}{per_column}.label" in arrays else f"{axis}.quantity"
        change = f"{name}.unit_transformation"
        label = str(stated(f"{name}.label", ""))
        return label, stated(f"{change}.factor", 1), stated(f"{change}.offset", 0)

    axis_unit, axis_factor, _ = quantity("x_values")
    if plain(axis_unit) in FREQUENCIES:
        return replace(series, excluded_as=SPECTRUM)
    if seconds := SECONDS.get(plain(axis_unit or "s")):
        clock = Clock.of_step(stated("x_values.increment", 0) * axis_factor * seconds)
    else:
        clock = Clock(problem=f"its x_values are in {axis_unit}, which is no unit of time")
    unit, factor, offset = quantity("y_values")
    stored = replace(series, clock=clock, unit=unit or series.unit, has_format_clock=True)
    if (factor, offset) == (1, 0):
        return stored
    return replace(stored, load=lambda: series.values * factor + offset, column=None)
