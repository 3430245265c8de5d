"""Refuses a file that holds a trend of overall values, or a table of features, for a waveform."""

import numpy as np

from cfdiag.errors import NOT_A_WAVEFORM, InputError
from cfdiag.readers.clock import MIN_VIBRATION_RATE_HZ
from cfdiag.readers.contents import Series
from cfdiag.readers.roles import OVERALL, TIME, has_one_sign, unit_of_axis
from cfdiag.readers.spelling import SECONDS, plain

_MIN_TREND_STEP_SECONDS = 0.05  # A waveform's samples are never this far apart.


def refuse_trend(all_series: list[Series], signals: list[Series]) -> None:
    """Raise an error if the file is a trend. `signals` are its would-be waveforms, if any."""
    overall = [series for series in all_series if series.excluded_as == OVERALL]
    if any((series.clock.rate or 0) >= MIN_VIBRATION_RATE_HZ for series in signals):
        return
    if not overall and not (signals and any(map(_is_slow_time_axis, all_series))):
        return
    if all(has_one_sign(series.values) for series in signals):
        name = (overall or signals)[0].name
        raise InputError(f"holds overall values, such as {name!r}, {NOT_A_WAVEFORM}")


def _is_slow_time_axis(axis: Series) -> bool:
    if axis.excluded_as != TIME or axis.length < 2:
        return False
    seconds = SECONDS.get(plain(unit_of_axis(axis) or ""), 0)
    return bool(np.median(np.diff(axis.values.astype(float))) * seconds >= _MIN_TREND_STEP_SECONDS)
