"""Settles a recording's unit from the units of its channels and the one that the user gave."""

import numpy as np

from cfdiag.errors import InputError
from cfdiag.readers.contents import Series
from cfdiag.readers.spelling import is_unit
from cfdiag.units import conversion, plain_unit


def in_one_unit(
    chosen: list[Series], signal: np.ndarray, given: str | None, place: str | None
) -> tuple[np.ndarray, str | None, list[str]]:
    """Return the signal with all its channels in one unit, that unit, and notes for the user.

    `place` is the register row that `given` comes from, if the caller did not give it.
    """
    units = [series.unit for series in chosen]
    notes = []
    if given:
        # Labels such as EU or X say nothing that the given unit could contradict.
        vague = sorted({unit for unit in units if unit and not _is_meaningful(unit)})
        notes = [f"its unit {unit!r} is not known, and is taken as {given}" for unit in vague]
        stated = [unit for unit in dict.fromkeys(units) if unit and unit not in vague]
        given = _agreed_unit(stated, given, place)
        units = [unit if unit in stated else given for unit in units]
    if len(set(units)) == 1:
        return signal, units[0], notes
    # The smallest name is taken so that the order of the columns does not matter.
    target = given or min(units, key=lambda unit: plain_unit(unit) or "")
    factors = [conversion(unit, target) for unit in units]
    if not all(factors):
        listed = ", ".join(unit or "?" for unit in units)
        note = f"its channels are in different units ({listed}); choose those of one with channel"
        return signal, listed, [note]
    notes += [
        f"channel {series.name!r} was converted from {series.unit} to {target}"
        for series, factor in zip(chosen, factors, strict=True)
        if factor != 1
    ]
    return signal * np.array(factors, np.result_type(signal, np.float32)), target, notes


def _agreed_unit(stated: list[str], given: str, place: str | None) -> str:
    """Return the given unit as the file spells it, and refuse one that the file contradicts."""
    spelling = next((unit for unit in stated if plain_unit(unit) == given), None)
    if stated and not (spelling and all(conversion(unit, given) for unit in stated)):
        raise InputError(
            f"states its unit as {', '.join(stated)}, but {given} was given"
            f"{f' in {place}' if place else ''}; leave the unit out, or correct it"
        )
    return spelling or given


def _is_meaningful(unit: str) -> bool:
    return bool(plain_unit(unit)) or (unit != "-" and is_unit(unit))
