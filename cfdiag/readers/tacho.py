"""Takes the pulses or the steady speed from a file's tachometer or speed channel."""

import re

import numpy as np

from cfdiag.readers.contents import Contents, Series
from cfdiag.readers.roles import is_pulse_train
from cfdiag.readers.spelling import RPM, plain

_MAX_SPEED_SPREAD = 0.05  # A speed that varies by no more than this share is steady.
_MIN_PULSES = 2
_MIN_PULSE_SWING = 0.1  # Pulses swing by more than this share of their level. Ripple does not.
_SPEED_NAME = re.compile(r"rpm|speed|drehzahl")
_UNIT_IN_NAME = re.compile(r"(?<![a-z])hz(?![a-z])|rpm")


def take_tacho(contents: Contents, candidates: list[Series], is_named: bool) -> list[Series]:
    """Store the pulses or the steady speed in `contents`, and return the series that were used."""
    pulsing = [series for series in candidates if _has_pulses(series)]
    speed_channels = [
        series for series in candidates if series not in pulsing and _rpm_per_unit(series)
    ]
    if not is_named:  # An encoder has many pulses a turn.
        pulsing = [series for series in pulsing if "encoder" not in plain(series.short_name)]
    if len(pulsing) > 1:
        contents.notes.append("several channels hold pulses; name the shaft's with tacho")
        pulsing = []
    if is_named and not (pulsing or speed_channels):
        contents.notes.append(
            f"the tachometer {candidates[0].name!r} shows no pulses, and is not used; "
            "if it holds a speed, give that as rpm"
        )
    if pulsing:
        contents.tacho = np.array(pulsing[0].values)  # A view would keep the whole table in memory.
    if len(speed_channels) != 1:
        return pulsing
    _take_speed(contents, speed_channels[0])
    return pulsing + speed_channels


def _take_speed(contents: Contents, channel: Series) -> None:
    values = _finite(channel)
    percentiles = np.percentile(values, [1, 50, 99]) if len(values) else np.zeros(3)
    low, middle, high = percentiles * _rpm_per_unit(channel)
    if middle > 0 and high - low <= _MAX_SPEED_SPREAD * middle:
        contents.rpm = float(f"{middle:.7g}")
    else:
        contents.notes.append(
            f"{channel.name!r} holds speeds from {low:.0f} to {high:.0f} rpm, "
            "not pulses or one running speed, and is not used"
        )


def _rpm_per_unit(series: Series) -> float:
    """Return the rpm that a value of 1 stands for, or 0 if neither unit nor name says."""
    if series.unit:
        return RPM.get(plain(series.unit), 0)
    stated = _UNIT_IN_NAME.search(plain(series.short_name))
    return RPM[stated[0]] if stated else 0


def _has_pulses(series: Series) -> bool:
    if _SPEED_NAME.search(plain(series.short_name)) or _rpm_per_unit(series):
        return is_pulse_train(series.values) and _swings(_finite(series))
    return _swings(_finite(series))


def _swings(values: np.ndarray) -> bool:
    """Tell whether the values go repeatedly from near their lowest to near their highest."""
    if not len(values):
        return False
    low, high = float(values.min()), float(values.max())
    if high - low <= _MIN_PULSE_SWING * max(-low, high):
        return False
    is_high = values > low + 0.6 * (high - low)
    levels = is_high[is_high | (values < low + 0.4 * (high - low))]
    return bool(np.count_nonzero(levels[1:] & ~levels[:-1]) >= _MIN_PULSES)


def _finite(series: Series) -> np.ndarray:
    is_finite = np.isfinite(series.values)
    return series.values if is_finite.all() else series.values[is_finite]
