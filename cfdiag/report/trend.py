"""How a machine has changed: a dot for each recording, in the colour of its verdict."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from cfdiag.columns import rms
from cfdiag.diagnosis import BAD_DATA
from cfdiag.errors import InputError
from cfdiag.report.chart import (
    HEALTHY,
    QUIET,
    VERDICT_COLOURS,
    Axis,
    Chart,
    Series,
    grade,
    with_unit,
)
from cfdiag.report.spectra import Past
from cfdiag.report.survey import Finding, days_of

QUANTITIES = "level", "rise", "velocity", "severity", "novelty"
_AXES = {"rise": "Rise over the baseline (dB)", "velocity": "Velocity (mm/s RMS)"}
_MOST_PAST = 40


def trend(findings: Sequence[Finding], past: Past, channel: int, quantity: str) -> Chart | None:
    """For one point's findings, oldest first. It is None if none of them has the quantity."""
    if quantity not in QUANTITIES:
        raise InputError(f"quantity is {quantity!r}; choose from {', '.join(QUANTITIES)}")
    is_level = quantity == "level"
    values = np.array(
        [
            (one.rms[channel] if channel < len(one.rms) else np.nan)
            if is_level
            else getattr(one, quantity)
            for one in findings
        ]
    )
    verdicts = np.array([one.verdict for one in findings])
    shown = ~np.isnan(values) & (verdicts != BAD_DATA)
    if not shown.any():
        return None
    x = np.array([one.days for one in findings])
    timed = not np.isnan(x[shown]).any()
    x = (x if timed else np.arange(1.0, len(x) + 1))[shown]
    values, verdicts = values[shown], verdicts[shown]

    series = [Series("line", x, values, QUIET)]
    cases = past.of(findings[0].place) if is_level else []
    earlier = sorted(
        (days, at)
        for at, case in enumerate(cases)
        if timed and case.time and (days := days_of(datetime.fromisoformat(case.time))) < x[0]
    )[-_MOST_PAST:]
    if earlier:
        levels = np.array([rms(past.layout, cases[at].ratings)[channel] for _, at in earlier])
        series.append(Series("rings", np.array(earlier)[:, 0], levels, QUIET, "past cases"))
    series += [
        Series("dots", x[verdicts == verdict], values[verdicts == verdict], colour, verdict)
        for verdict, colour in reversed(VERDICT_COLOURS.items())
        if verdict in verdicts
    ]
    first, last = earlier[0][0] if earlier else x[0], x[-1]
    margin = 0.04 * (last - first) or 1.0
    low, high = first - margin, last + margin

    details = []
    healthy = [rms(past.layout, case.ratings)[channel] for case in cases if past.is_healthy(case)]
    if healthy := [level for level in healthy if level > 0]:
        usual, ends = np.median(healthy), np.array([low, high])
        series.insert(0, Series("dashes", ends, np.full(2, usual), HEALTHY, "healthy level"))
        details.append(
            f"{'now' if timed else 'last'} {values[-1] / usual:.1f} times the healthy level"
        )
    grades = [grade(one.severity) for one in findings if not np.isnan(one.severity)]
    if timed and grades and grades[0] != grades[-1]:
        details.append(f"severity from {grades[0]} to {grades[-1]}")
    heights = np.concatenate([[0], *(one.y for one in series)])
    name = _AXES.get(quantity, quantity.capitalize())
    if is_level:
        name = with_unit("RMS", findings[-1].unit or (past.layout.unit if cases else None))
    in_utc = any(one.time and one.time.utcoffset() for one in findings)
    return Chart(
        "Trend",
        "; ".join(details),
        Axis("Time (UTC)" if in_utc else "Time", low, high, "dates")
        if timed
        else Axis("Recording, in the order given", low, high, "count"),
        Axis(name, 1.12 * np.nanmin(heights), 1.12 * np.nanmax(heights) or 1.0),
        series,
    )
