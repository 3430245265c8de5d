"""What the page shows of one reading: its reasons, and its spectra over its baseline's."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from cfdiag.cases import condition_key
from cfdiag.diagnosis import FAULT, Diagnoser
from cfdiag.history import Spectrum
from cfdiag.history.database import ticks
from cfdiag.history.evidence import Evidence, baseline_spectra, evidence_of
from cfdiag.history.spectrum import (
    ENVELOPE,
    IMPACTS,
    LOW_ORDERS,
    STEP_DB,
    VELOCITY,
    WHOLE,
    stored_spectra,
)
from cfdiag.history.waveforms import recordings_of
from cfdiag.labels import label_key
from cfdiag.recording import Recording
from cfdiag.report import frequencies
from cfdiag.report.frequencies import UNMARKED
from cfdiag.report.older import evidence_from_row
from cfdiag.report.packing import packed, rounded
from cfdiag.report.peaks import Earlier, Peak, peak_table, peaks_of
from cfdiag.report.plots.chart import Bar, rating_bars
from cfdiag.report.plots.signals import waveform
from cfdiag.report.readings import Reading, first_ok
from cfdiag.report.reasons import deciding, reasons_of
from cfdiag.report.wording import symptom_name, when, with_unit
from cfdiag.symptoms import Change

_TITLES = {
    IMPACTS: ("Envelope in which the impacts were found", "Depth RMS"),
    VELOCITY: ("Velocity spectrum", "Velocity RMS"),
    LOW_ORDERS: ("Low orders", "Level RMS"),
    ENVELOPE: ("Envelope spectrum", "Envelope RMS"),
    WHOLE: ("Whole spectrum", "Level RMS"),
}
"""And the quantity of each, in the order in which they are shown."""
_CLOSE_UP = 0.25  # of a plot's width: lines of one symptom within less get a plot of their own
_MOST_SAMPLES, _SAMPLE_STEPS = 8192, 127
_MOST_BARS, _MOST_NEAREST = 4, 4


class Figure(NamedTuple):
    """One plot. `data` is packed for the script, and a waveform has no `peaks`."""

    kind: str
    channel: str
    title: str
    detail: str
    data: str
    unit: str | None = None
    peaks: Sequence[Peak] | None = None
    baseline: str | None = None


@dataclass
class Panel:
    """`channels` begin with the one that shows the most. `bars` and `nearest` need a model."""

    reading: Reading
    evidence: Evidence
    reasons: list[str]
    channels: list[str]
    figures: list[Figure]
    bars: list[Bar] = field(default_factory=list)
    nearest: list[Any] = field(default_factory=list)

    @property
    def frequencies(self) -> list[tuple[str, str, float]]:
        """The train's, each with its name and its part."""
        return [(frequencies.NAMES[one.source], one.part, one.hz) for one in self.evidence.forcing]


def panel_of(
    db: sqlite3.Connection, reading: Reading, model: Diagnoser | None = None, is_full: bool = True
) -> Panel:
    """One that `is_full` has its waveform, if the history has kept that, and the model's cases."""
    spectra = stored_spectra(db, reading.id)
    evidence = evidence_of(db, reading.id) or evidence_from_row(reading, spectra)
    decided, channels = deciding(reading, evidence), _channels(spectra, evidence)
    baselines, figures = _baselines(db, reading, evidence), []
    for one in sorted(spectra, key=lambda one: list(_TITLES).index(one.kind)):
        baseline = next((old for old in baselines if _is_alike(old.spectrum, one, channels)), None)
        figures += _figures(one, reading, evidence, decided, baseline)
    reasons = reasons_of(reading, evidence, len(channels))
    panel = Panel(reading, evidence, reasons, channels, figures)
    if is_full and channels and (recording := _recording(db, reading)):
        figures.append(_waveform(recording, channels[0]))
        if model is not None and reading.verdict == FAULT:
            _add_past_cases(panel, model, recording)
    return panel


def _figures(
    spectrum: Spectrum,
    reading: Reading,
    evidence: Evidence,
    decided: Sequence[Change],
    baseline: Earlier | None,
) -> list[Figure]:
    (title, quantity), detail = _TITLES[spectrum.kind], ""
    if spectrum.band:
        known = frequencies.in_the_envelope(evidence)
        detail = "band {:,.0f} to {:,.0f} Hz".format(*spectrum.band)
        detail += ", whitened" * (spectrum.kind == IMPACTS)
    else:
        known = frequencies.in_the_spectrum(evidence, decided)
        detail = "a velocity needs the signal's unit" * (spectrum.kind == LOW_ORDERS)
    bands = [(one.low_hz, one.high_hz) for one in decided if one.high_hz > 0]
    about = {
        "axis": with_unit(quantity, spectrum.unit),
        "isInDecibels": spectrum.kind == WHOLE,
        "own": _lines(Earlier(spectrum, reading.shaft_hz, reading.label)),
        "baseline": baseline and _lines(baseline),
        "markers": [(round(one.hz, 3), *one[1:4]) for one in known if one.rank < UNMARKED],
        "bands": bands[:1] * (spectrum.kind == WHOLE),
    }

    def figure(title: str, span: tuple[float, float]) -> Figure:
        peaks = peak_table(spectrum, reading.shaft_hz, span, known, baseline)
        data, label = packed(about | {"span": span}), baseline.label if baseline else None
        return Figure(
            spectrum.kind, spectrum.channel, title, detail, data, spectrum.unit, peaks, label
        )

    top = frequencies.first_span(spectrum, reading.shaft_hz, known)
    figures = [figure(title, (0, top))]
    lines = [one.hz for one in decided if one.hz > 0 and one.symptom == decided[0].symptom]
    if (
        spectrum.kind in (VELOCITY, LOW_ORDERS)
        and 0 < (width := np.ptp(lines or [0])) < _CLOSE_UP * top
    ):
        margin = max(width / 3, min(4 * reading.shaft_hz, top / 8))
        span = max(min(lines) - margin, 0), max(lines) + margin
        figures.insert(0, figure(f"{symptom_name(decided[0].symptom)}, close up", span))
    return figures


def _lines(one: Earlier) -> dict[str, Any]:
    spectrum, (largest, steps) = one.spectrum, one.spectrum.steps_down()
    hz, amplitudes = peaks_of(spectrum).T
    return {
        "label": one.label,
        "shaftHz": one.shaft_hz,
        "unit": spectrum.unit,
        "lowHz": spectrum.band and spectrum.band[0],
        "stepHz": spectrum.step_hz,
        "stepDb": STEP_DB,
        "largest": largest,
        "steps": steps.tolist(),
        "peaks": list(zip(rounded(hz, 6), rounded(amplitudes, 4), strict=True)),
    }


def _baselines(db: sqlite3.Connection, reading: Reading, evidence: Evidence) -> list[Earlier]:
    """The model's first. It keeps no envelope, and may have no baseline, so the point's first
    reading that was ok stands in."""
    found = []
    if taught := evidence.baseline:
        date = taught.time and when(ticks(datetime.fromisoformat(taught.time)))
        label = f"baseline, {date}" if date else "baseline"
        shaft_hz = taught.rpm / 60 if taught.rpm > 0 else 0
        found += [Earlier(one, shaft_hz, label) for one in baseline_spectra(db, taught)]
    if first := first_ok(db, reading):
        label = f"first ok reading, {first.date}"
        found += [Earlier(one, first.shaft_hz, label) for one in stored_spectra(db, first.id)]
    return found


def _is_alike(old: Spectrum, new: Spectrum, channels: Sequence[str]) -> bool:
    """A baseline's channel may be named where the reading's only one is not."""
    is_its_channel = label_key(old.channel) == label_key(new.channel)
    is_its_channel |= len(channels) == 1 and "1" in (old.channel, new.channel)
    is_its_band = (old.band or [0])[0] == (new.band or [0])[0] and old.kind != IMPACTS
    return old.kind == new.kind and old.unit == new.unit and is_its_channel and is_its_band


def _channels(spectra: Sequence[Spectrum], evidence: Evidence) -> list[str]:
    """That of the impacts, and then by their power at low orders."""
    slow = [one for one in spectra if one.kind in (VELOCITY, LOW_ORDERS)]
    slow.sort(key=lambda one: -(one.amplitudes @ one.amplitudes))
    return list(dict.fromkeys(one.channel for one in (*evidence.impacts, *slow, *spectra)))  # type: ignore[attr-defined]


def _recording(db: sqlite3.Connection, reading: Reading) -> Recording | None:
    is_kept = db.execute("SELECT 1 FROM waveforms WHERE reading = ?", (reading.id,)).fetchone()
    return recordings_of(db, reading.id, 1)[0] if is_kept else None


def _waveform(recording: Recording, channel: str) -> Figure:
    names = recording.channels or [str(n + 1) for n in range(recording.signal.shape[1])]
    chart = waveform(recording, names.index(channel), most_samples=_MOST_SAMPLES)
    [(_, times, values, *_)], step = chart.series, chart.y.high / _SAMPLE_STEPS
    data = {"axis": chart.y.label, "start": times[0], "rate": recording.rate, "step": step}
    data["steps"] = np.nan_to_num(values / step).round().astype(int).tolist()
    return Figure("waveform", channel, chart.title, chart.detail, packed(data))


def _add_past_cases(panel: Panel, model: Diagnoser, recording: Recording) -> None:
    """A model that has since learnt to call it something else would contradict the reasons."""
    explanation = model.explain(recording)
    if condition_key(explanation.condition or "") == condition_key(panel.reading.condition):
        panel.bars = rating_bars(explanation, _MOST_BARS)
        cases = explanation.nearest.head(_MOST_NEAREST).itertuples()
        # Where only health was taught, it is nearest to every fault.
        panel.nearest = [c for c in cases if condition_key(c.label) != condition_key(model.healthy)]
