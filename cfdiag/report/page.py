"""The report: one HTML file with no script, and nothing to fetch."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from cfdiag import __version__, atomic
from cfdiag.cases import Case, condition_key
from cfdiag.diagnosis import BAD_DATA, Diagnoser, Knowledge, Progress
from cfdiag.recording import Recording
from cfdiag.report import signals
from cfdiag.report.chart import PRIORITY_COLOURS, VERDICT_COLOURS, Bar, Chart, grade, plain
from cfdiag.report.envelope import envelope_spectrum
from cfdiag.report.reasons import Reason, rating_bars, reasons, telling_channel
from cfdiag.report.spectra import Past
from cfdiag.report.survey import (
    MOST_URGENT_FIRST,
    Finding,
    Machine,
    as_known,
    as_recordings,
    by_machine,
    in_order,
    survey,
)
from cfdiag.report.svg import svg
from cfdiag.report.trend import trend
from cfdiag.threads import mapped, serial_blas

MOST_DETAILED = 500  # machines with plots; the rest are in the table only
_MOST_BARS = 5
_MOST_NEAREST = 4
_SUMMARY = ["name", "verdict", "condition", "confidence", "severity", "time"]
_URGENCY = ["priority", "action", "rise", "velocity", "zone", "point"]


class _Figure(NamedTuple):
    title: str
    detail: str
    legend: Sequence[tuple[str, str, str]]
    drawing: Markup


class _Detail(NamedTuple):
    channel: str
    figures: list[_Figure]
    bars: list[Bar]
    heading: str
    reasons: list[Reason]
    nearest: list[Any]


def write_report(
    model: Diagnoser,
    recordings: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "Machine condition report",
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Diagnose recordings, and write one page about them that works offline and prints well.

    `recordings` is what `diagnose` takes, a `Manifest`, or the path of a manifest, folder or file.
    The page replaces `path` only once it is whole. `progress` is called with the steps done and
    their total.

    Returns the page's first table: a row a machine, worst first, with the diagnosis of the
    recording that decided its priority.
    """
    recordings = as_recordings(model, recordings)
    knowledge, cases = model.snapshot()
    healthy = condition_key(knowledge.healthy_label)
    count, report = len(recordings), progress or (lambda done, total: None)
    with atomic.replacing(path) as file:  # first, so that a bad path fails before the work
        findings = survey(model, recordings, lambda done, _: report(done, 2 * count))
        machines = by_machine(findings)
        shown = [one for one in machines if one.shown.verdict != BAD_DATA]
        details = _details(
            model,
            knowledge,
            cases,
            recordings,
            shown[:MOST_DETAILED],
            lambda done, total: report(count + count * done // total, 2 * count),
        )
        page = _template().generate(
            title=title,
            machines=machines,
            details=details,
            without_plots=len(shown) - len(details),
            findings=findings,
            bad=[one for one in findings if one.verdict == BAD_DATA],
            totals=dict.fromkeys(MOST_URGENT_FIRST, 0)
            | Counter(m.deciding.standing for m in machines),
            times=[one.time for one in in_order(findings) if one.time],
            named=any(one.machine for one in findings),
            graded=any(not math.isnan(one.deciding.severity) for one in machines),
            risen=any(not math.isnan(one.deciding.rise) for one in machines),
            in_units=any(not math.isnan(one.deciding.velocity) for one in machines),
            healthy=knowledge.spellings.get(healthy, knowledge.healthy_label),
            conditions=[label for _, label in sorted(knowledge.spellings.items())],
            taught=sum(case.label is not None for case in cases),
            written=datetime.now(),
        )
        file.writelines(piece.encode() for piece in page)
    if not details:
        report(2 * count, 2 * count)
    return _summary(machines)


def _summary(machines: Sequence[Machine]) -> pd.DataFrame:
    def column(name: str) -> list[Any]:
        return [getattr(machine.deciding, name) for machine in machines]

    columns = {"machine": [machine.name for machine in machines]}
    columns |= {name: column(name) for name in _SUMMARY}
    columns |= {"note": [machine.note for machine in machines]}
    columns |= {name: column(name) for name in _URGENCY}
    numbers = dict.fromkeys(["confidence", "severity", "rise", "velocity"], float)
    return pd.DataFrame(columns, dtype=object).astype(numbers)


def _details(
    model: Diagnoser,
    knowledge: Knowledge,
    cases: Sequence[Case],
    recordings: Sequence[Recording],
    machines: Sequence[Machine],
    progress: Progress,
) -> dict[int, _Detail]:
    """By the position of the shown recording, which is read again so that none need be kept."""
    layouts = {machine.shown.layout for machine in machines}
    past = {layout: Past(knowledge, cases, layout) for layout in layouts}

    def detail(machine: Machine) -> tuple[int, _Detail]:
        at = machine.shown.position
        recording = as_known(knowledge, recordings[at])
        return at, _detail(model, past[machine.shown.layout], machine, recording)

    details = {}
    with serial_blas():
        for at, one in mapped(detail, machines, model.n_jobs):
            details[at] = one
            progress(len(details), len(machines))
    return details


def _detail(model: Diagnoser, past: Past, machine: Machine, recording: Recording) -> _Detail:
    explanation, layout = model.explain(recording), past.layout
    taught = telling_channel(explanation, layout, machine.shown.rms)
    channel = signals.recording_channels(layout, recording)[taught]
    own = [one for one in machine.findings if one.place == machine.shown.place]
    history = trend(own, past, taught, "level")
    charts = [
        signals.waveform(recording, channel),
        signals.spectrum(recording, channel, past),
        envelope_spectrum(recording, channel),
        *([history] if history and _has_history(history) else []),
    ]
    return _Detail(
        _channel_name(recording, channel),
        list(map(_figure, charts)),
        rating_bars(explanation, _MOST_BARS),
        *reasons(explanation),
        list(explanation.nearest.head(_MOST_NEAREST).itertuples()),
    )


def _channel_name(recording: Recording, channel: int) -> str:
    name = recording.channels[channel] if recording.channels else channel + 1
    return f"channel {name}" if recording.signal.shape[1] > 1 else ""


def _has_history(chart: Chart) -> bool:
    return sum(len(one.x) for one in chart.series if one.kind in ("dots", "rings")) > 1


def _figure(chart: Chart) -> _Figure:
    legend = [(one.kind, one.colour, one.label) for one in chart.series if one.label]
    return _Figure(chart.title, chart.detail, legend, svg(chart))


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("cfdiag.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
    )
    environment.globals |= {"colours": VERDICT_COLOURS | PRIORITY_COLOURS, "version": __version__}
    environment.filters |= {"percent": _percent, "grade": grade, "when": _when, "many": _many}
    environment.filters |= {"decibels": _decibels, "velocity": _velocity}
    return environment.get_template("page.html")


def _percent(share: float) -> str:
    """Never 100%, which no diagnosis is."""
    if math.isnan(share):
        return "–"
    return ">99%" if share > 0.99 else "<1%" if share < 0.01 else f"{share:.0%}"


def _decibels(rise: float) -> str:
    return "–" if math.isnan(rise) else f"{round(rise):+d} dB"


def _velocity(finding: Finding) -> str:
    if math.isnan(finding.velocity):
        return "–"
    return f"{grade(finding.velocity)} mm/s" + (f", zone {finding.zone}" if finding.zone else "")


def _when(time: Any, spelling: str = "%Y-%m-%d %H:%M %Z") -> str:
    if pd.isna(time):
        return ""
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    return time.strftime(spelling).strip().removesuffix(" 00:00")


def _many(things: int | Iterable[Any], noun: str) -> str:
    count = things if isinstance(things, int) else len(list(things))
    return f"{count:,} {noun}{'s' * (count != 1)}"
