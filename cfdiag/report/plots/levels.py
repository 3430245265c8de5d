"""Charts the trend of some recordings, following on from the model's past cases."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cfdiag.columns import Unreadable
from cfdiag.diagnosis import BAD_DATA, Diagnoser, Knowledge, diagnosed, in_runs
from cfdiag.errors import InputError
from cfdiag.labels import place_key
from cfdiag.recording import Recording
from cfdiag.report.colours import HEALTHY, QUIET
from cfdiag.report.plots.chart import Chart, Series, days_of
from cfdiag.report.plots.past import Past, channel_in, rms
from cfdiag.report.plots.trend import AXES, trend
from cfdiag.report.trends import rise_alarms
from cfdiag.report.wording import with_unit
from cfdiag.signals import Measurement

QUANTITIES = "level", "rise", "velocity", "severity", "novelty"
_MAX_PAST_CASES = 40


class Result(NamedTuple):
    """A row of `diagnose`, with its measurement unless the recording is bad data."""

    row: dict[str, Any]
    measurement: Measurement | None


def results_of(model: Diagnoser, recordings: Sequence[Recording]) -> list[Result]:
    """Diagnose recordings, and sort the results oldest first, with undated ones last."""
    parts = in_runs(partial(_results, model.knowledge_), recordings, model.n_jobs)
    results = [result for part in parts for result in part]
    return sorted(
        results, key=lambda result: np.nan_to_num(days_of(result.row["time"]), nan=np.inf)
    )


def trend_in_model(results: Sequence[Result], past: Past, channel: int, quantity: str) -> Chart:
    if quantity not in QUANTITIES:
        raise InputError(f"quantity is {quantity!r}; choose from {', '.join(QUANTITIES)}")
    valid = [(row, measurement) for row, measurement in results if measurement]
    values = [
        rms(measurement, channel, valid[-1][1].scale.as_shown)
        if quantity == "level"
        else row[quantity]
        for row, measurement in valid
    ]
    shown = [
        (row, value) for (row, _), value in zip(valid, values, strict=True) if not np.isnan(value)
    ]
    if not shown:
        raise InputError(f"none of these recordings has a {quantity}, so there is no trend to draw")
    days = np.array([days_of(row["time"]) for row, _ in shown])
    dots = days, np.array([value for _, value in shown]), [row["verdict"] for row, _ in shown]
    if quantity != "level":
        alarms = rise_alarms({}) if quantity == "rise" else []
        return trend(*dots, AXES.get(quantity, quantity.capitalize()), alarms)

    row, last = valid[-1]
    scale, given = last.scale.as_shown, (last.channels, len(last.alive), channel)
    cases = past.of(place_key(row["machine"], row["point"]), row["direction"])
    pairs = [(case, rms(case.measurement, channel_in(case, *given), scale)) for case in cases]
    pairs = [(case, level) for case, level in pairs if level > 0]
    timed = [(days_of(datetime.fromisoformat(case.time)), y) for case, y in pairs if case.time]
    earlier = np.array(sorted(pair for pair in timed if pair[0] < days[0])[-_MAX_PAST_CASES:])
    rings = Series("rings", *earlier.T, QUIET, "past cases") if len(earlier) else None  # type: ignore[call-arg]
    healthy = [level for case, level in pairs if past.is_healthy(case)]
    usual = [(float(np.median(healthy)), "healthy level", HEALTHY)] if healthy else []
    return trend(*dots, with_unit("Overall RMS", scale.unit), usual, earlier=rings)


def _results(knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]) -> list[Result]:
    table, readings, *_ = diagnosed(knowledge, recordings)
    rows = [{name: values[at] for name, values in table.items()} for at in range(len(readings))]
    return [
        Result(row, None if row["verdict"] == BAD_DATA else readings.measured[at])
        for at, row in enumerate(rows)
    ]
