"""What a file's tachometer or speed channel says of the shaft."""

import re

import numpy as np

from cfdiag.readers.contents import Contents, Series
from cfdiag.readers.roles import is_pulse_train
from cfdiag.readers.spelling import RPM, plain

_STEADY = 0.05  # a speed that spans no more of itself than this is one speed
_FEWEST_PULSES = 2
_LEAST_SWING = 0.1  # of a pulse signal's level; the ripple on a reading of speed is less
_SPEED_NAME = re.compile(r"rpm|speed|drehzahl")
_NAME_OF_UNIT = re.compile(r"(?<![a-z])hz(?![a-z])|rpm")


def take_tacho(contents: Contents, candidates: list[Series], is_named: bool) -> list[Series]:
    """Give `contents` the pulses or the steady speed among `candidates`. Returns those it took."""
    pulsing = [one for one in candidates if _has_pulses(one)]
    readings = [one for one in candidates if one not in pulsing and _rpm_in_one(one)]
    if not is_named:  # an encoder has many pulses a turn
        pulsing = [one for one in pulsing if "encoder" not in plain(one.own_name)]
    if len(pulsing) > 1:
        contents.notes.append("several channels hold pulses; name the shaft's with tacho")
        pulsing = []
    if is_named and not (pulsing or readings):
        contents.notes.append(
            f"the tachometer {candidates[0].name!r} shows no pulses, and is not used; "
            "if it holds a speed, give that as rpm"
        )
    if pulsing:
        contents.tacho = np.array(pulsing[0].values)  # a view would keep its whole table in memory
    if len(readings) != 1:
        return pulsing
    _take_speed(contents, readings[0])
    return pulsing + readings


def _take_speed(contents: Contents, reading: Series) -> None:
    values = _finite(reading)
    spread = np.percentile(values, [1, 50, 99]) if len(values) else np.zeros(3)
    low, middle, high = spread * _rpm_in_one(reading)
    if middle > 0 and high - low <= _STEADY * middle:
        contents.rpm = float(f"{middle:.7g}")
    else:
        contents.notes.append(
            f"{reading.name!r} holds speeds from {low:.0f} to {high:.0f} rpm, "
            "not pulses or one running speed, and is not used"
        )


def _rpm_in_one(one: Series) -> float:
    """The rpm that a value of 1 stands for, or 0 unless its unit or name says so."""
    if one.unit:
        return RPM.get(plain(one.unit), 0)
    stated = _NAME_OF_UNIT.search(plain(one.own_name))
    return RPM[stated[0]] if stated else 0


def _has_pulses(one: Series) -> bool:
    if _SPEED_NAME.search(plain(one.own_name)) or _rpm_in_one(one):
        return is_pulse_train(one.values) and _swings(_finite(one))
    return _swings(_finite(one))


def _swings(values: np.ndarray) -> bool:
    """Whether it goes from near its lowest to near its highest again and again."""
    if not len(values):
        return False
    low, high = float(values.min()), float(values.max())
    if high - low <= _LEAST_SWING * max(-low, high):
        return False
    is_high = values > low + 0.6 * (high - low)
    levels = is_high[is_high | (values < low + 0.4 * (high - low))]
    return bool(np.count_nonzero(levels[1:] & ~levels[:-1]) >= _FEWEST_PULSES)


def _finite(one: Series) -> np.ndarray:
    is_finite = np.isfinite(one.values)
    return one.values if is_finite.all() else one.values[is_finite]
