"""Describes for a reader the impacts that were found and the levels that rose."""

import math

import pandas as pd

from cfdiag.diagnosis.examination import Examination
from cfdiag.priors import FAINT_IMPACTS, SURE_OF_FAULT
from cfdiag.signals import Measurement
from cfdiag.symptoms import IMPACTS, Change, Impacts, changes_of

CHANGES = ["symptom", "name", "hz", "order", "before", "after", "unit", "rise", "part"]
_MAX_CHANGES_DESCRIBED = 5


def evidence_of(examined: Examination, measurement: Measurement) -> tuple[list[str], pd.DataFrame]:
    """Return the main evidence as sentences, and every change as a table."""
    changes = changes_of(measurement, examined.lines, examined.comparison)
    # Lines may have been compared with a typical machine. Bands, which have no Hz, never are.
    lines_over_baseline = bool(examined.comparison and examined.lines is examined.comparison.lines)
    sentences = [
        _describe_impacts(impacts, measurement)
        for impacts in examined.impacts
        if impacts.chance >= FAINT_IMPACTS
    ]
    sentences += [
        _describe_change(change, lines_over_baseline or math.isnan(change.hz))
        for change in changes[:_MAX_CHANGES_DESCRIBED]
    ]
    rows = [
        change._asdict() | {"order": 60 * change.hz / measurement.rpm, "rise": change.rise}
        for change in changes
    ]
    return sentences, pd.DataFrame(rows, columns=CHANGES)


def _describe_impacts(impacts: Impacts, measurement: Measurement) -> str:
    comb, how = impacts.comb, "clear" if impacts.chance >= SURE_OF_FAULT else "faint"
    what = IMPACTS[impacts.source] if impacts.source else "impacts"
    where = f"{comb.hz:.1f} Hz ({60 * comb.hz / measurement.rpm:.2f}x)"
    band = f"in the band from {comb.low_hz:,.0f} to {comb.high_hz:,.0f} Hz"
    return f"{how} {what} at {where}, {band}" + ", new since its baseline" * (
        impacts.novelty_weight > 0
    )


def _describe_change(change: Change, is_over_baseline: bool) -> str:
    what = change.name if math.isnan(change.hz) else f"{change.name} ({change.hz:,.1f} Hz)"
    before, after, unit = f"{change.before:.3g}", f"{change.after:.3g}", change.unit or ""
    if is_over_baseline:
        return f"{what} rose from {before} to {after} {unit}".rstrip()
    return f"{what} is {after} {unit}, where a typical healthy machine has about {before}"
