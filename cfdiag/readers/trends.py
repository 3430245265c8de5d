"""Telling a trend of overall values, or a table of features, from a waveform."""

import numpy as np

from cfdiag.errors import NOT_A_WAVEFORM, InputError
from cfdiag.readers.clock import USUAL_RATES
from cfdiag.readers.contents import Series
from cfdiag.readers.roles import OVERALL, TIME, keeps_its_sign, unit_of_axis
from cfdiag.readers.spelling import SECONDS, plain

_LEAST_STEP_SECONDS = 0.05  # between readings that are a trend's, and no waveform's samples


def refuse_a_trend(everything: list[Series], signals: list[Series]) -> None:
    """`signals` are the series that would be taken for its waveform. There may be none."""
    overall = [one for one in everything if one.aside == OVERALL]
    if any((one.clock.rate or 0) >= USUAL_RATES[0] for one in signals):
        return
    if not overall and not (signals and any(map(_is_slow, everything))):
        return
    if all(keeps_its_sign(one.values) for one in signals):
        name = (overall or signals)[0].name
        raise InputError(f"holds overall values, such as {name!r}, {NOT_A_WAVEFORM}")


def _is_slow(axis: Series) -> bool:
    if axis.aside != TIME or axis.length < 2:
        return False
    seconds = SECONDS.get(plain(unit_of_axis(axis) or ""), 0)
    return bool(np.median(np.diff(axis.values.astype(float))) * seconds >= _LEAST_STEP_SECONDS)
