"""Builds what the page shows of one reading: its reasons, and its spectra over the baseline."""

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
from cfdiag.report.format1 import evidence_from_row
from cfdiag.report.frequencies import UNMARKED
from cfdiag.report.packing import packed, rounded
from cfdiag.report.peaks import LabelledSpectrum, Peak, peak_table, peaks_of
from cfdiag.report.plots.chart import Bar, rating_bars
from cfdiag.report.plots.signals import waveform
from cfdiag.report.readings import Reading, first_ok
from cfdiag.report.reasons import reasons_of, supporting_changes
from cfdiag.report.wording import symptom_name, when, with_unit
from cfdiag.symptoms import Change

_TITLES = {
    IMPACTS: ("Envelope in which the impacts were found", "Depth RMS"),
    VELOCITY: ("Velocity spectrum", "Velocity RMS"),
    LOW_ORDERS: ("Low orders", "Level RMS"),
    ENVELOPE: ("Envelope spectrum", "Envelope RMS"),
    WHOLE: ("Whole spectrum", "Level RMS"),
}
"""Each kind of spectrum has a title and a quantity, and the page shows them in this order."""
_CLOSE_UP = 0.25  # a symptom's lines get a close-up if they span less of the plot than this
_MAX_SAMPLES, _SAMPLE_STEPS = 8192, 127
_MAX_BARS, _MAX_NEAREST = 4, 4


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
    """One reading's plots, with the clearest channel first. `bars` and `nearest` need a model."""

    reading: Reading
    evidence: Evidence
    reasons: list[str]
    channels: list[str]
    figures: list[Figure]
    bars: list[Bar] = field(default_factory=list)
    nearest: list[Any] = field(default_factory=list)

    @property
    def frequencies(self) -> list[tuple[str, str, float]]:
        """List the machine's forcing frequencies as (name, part, Hz)."""
        return [
            (frequencies.NAMES[line.source], line.part, line.hz) for line in self.evidence.forcing
        ]


def panel_of(
    db: sqlite3.Connection, reading: Reading, model: Diagnoser | None = None, is_full: bool = True
) -> Panel:
    """Build a reading's panel. `is_full` adds any stored waveform, and the nearest cases."""
    spectra = stored_spectra(db, reading.id)
    evidence = evidence_of(db, reading.id) or evidence_from_row(reading, spectra)
    decided, channels = supporting_changes(reading, evidence), _channels(spectra, evidence)
    baselines, figures = _baselines(db, reading, evidence), []
    for spectrum in sorted(spectra, key=lambda spectrum: list(_TITLES).index(spectrum.kind)):
        baseline = next(
            (old for old in baselines if _is_comparable(old.spectrum, spectrum, channels)), None
        )
        figures += _figures(spectrum, reading, evidence, decided, baseline)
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
    baseline: LabelledSpectrum | None,
) -> list[Figure]:
    (title, quantity), detail = _TITLES[spectrum.kind], ""
    if spectrum.band:
        known = frequencies.in_the_envelope(evidence)
        detail = "band {:,.0f} to {:,.0f} Hz".format(*spectrum.band)
        detail += ", whitened" * (spectrum.kind == IMPACTS)
    else:
        known = frequencies.in_the_spectrum(evidence, decided)
        detail = "a velocity needs the signal's unit" * (spectrum.kind == LOW_ORDERS)
    bands = [(change.low_hz, change.high_hz) for change in decided if change.high_hz > 0]
    common = {
        "axis": with_unit(quantity, spectrum.unit),
        "isInDecibels": spectrum.kind == WHOLE,
        "current": _plot_data(LabelledSpectrum(spectrum, reading.shaft_hz, reading.label)),
        "baseline": baseline and _plot_data(baseline),
        "markers": [
            (round(line.hz, 3), line.name, line.part, line.rank)
            for line in known
            if line.rank < UNMARKED
        ],
        "bands": bands[:1] * (spectrum.kind == WHOLE),
    }

    def figure(title: str, span: tuple[float, float]) -> Figure:
        peaks = peak_table(spectrum, reading.shaft_hz, span, known, baseline)
        data, label = packed(common | {"span": span}), baseline.label if baseline else None
        return Figure(
            spectrum.kind, spectrum.channel, title, detail, data, spectrum.unit, peaks, label
        )

    top = frequencies.first_span(spectrum, reading.shaft_hz, known)
    figures = [figure(title, (0, top))]
    lines = [
        change.hz for change in decided if change.hz > 0 and change.symptom == decided[0].symptom
    ]
    if (
        spectrum.kind in (VELOCITY, LOW_ORDERS)
        and 0 < (width := np.ptp(lines or [0])) < _CLOSE_UP * top
    ):
        margin = max(width / 3, min(4 * reading.shaft_hz, top / 8))
        span = max(min(lines) - margin, 0), max(lines) + margin
        figures.insert(0, figure(f"{symptom_name(decided[0].symptom)}, close up", span))
    return figures


def _plot_data(labelled: LabelledSpectrum) -> dict[str, Any]:
    spectrum, (largest, steps) = labelled.spectrum, labelled.spectrum.steps_down()
    hz, amplitudes = peaks_of(spectrum).T
    return {
        "label": labelled.label,
        "shaftHz": labelled.shaft_hz,
        "unit": spectrum.unit,
        "lowHz": spectrum.band and spectrum.band[0],
        "stepHz": spectrum.step_hz,
        "stepDb": STEP_DB,
        "largest": largest,
        "steps": steps.tolist(),
        "peaks": list(zip(rounded(hz, 6), rounded(amplitudes, 4), strict=True)),
    }


def _baselines(
    db: sqlite3.Connection, reading: Reading, evidence: Evidence
) -> list[LabelledSpectrum]:
    """List the spectra to compare with: the model's baseline, then the first `ok` reading.

    That reading is needed because the model keeps no envelope, and may have no baseline.
    """
    found = []
    if taught := evidence.baseline:
        date = taught.time and when(ticks(datetime.fromisoformat(taught.time)))
        label = f"baseline, {date}" if date else "baseline"
        shaft_hz = taught.rpm / 60 if taught.rpm > 0 else 0
        found += [
            LabelledSpectrum(spectrum, shaft_hz, label) for spectrum in baseline_spectra(db, taught)
        ]
    if first := first_ok(db, reading):
        label = f"first ok reading, {first.date}"
        found += [
            LabelledSpectrum(spectrum, first.shaft_hz, label)
            for spectrum in stored_spectra(db, first.id)
        ]
    return found


def _is_comparable(old: Spectrum, new: Spectrum, channels: Sequence[str]) -> bool:
    """Match two spectra. A single channel may have a name in one and only a number in the other."""
    is_same_channel = label_key(old.channel) == label_key(new.channel)
    is_same_channel |= len(channels) == 1 and "1" in (old.channel, new.channel)
    is_same_band = (old.band or [0])[0] == (new.band or [0])[0] and old.kind != IMPACTS
    return old.kind == new.kind and old.unit == new.unit and is_same_channel and is_same_band


def _channels(spectra: Sequence[Spectrum], evidence: Evidence) -> list[str]:
    """Order the channels: those with impacts first, and then by their power at low orders."""
    low_orders = [spectrum for spectrum in spectra if spectrum.kind in (VELOCITY, LOW_ORDERS)]
    low_orders.sort(key=lambda spectrum: -(spectrum.amplitudes @ spectrum.amplitudes))
    return list(dict.fromkeys(item.channel for item in (*evidence.impacts, *low_orders, *spectra)))  # type: ignore[attr-defined]


def _recording(db: sqlite3.Connection, reading: Reading) -> Recording | None:
    is_kept = db.execute("SELECT 1 FROM waveforms WHERE reading = ?", (reading.id,)).fetchone()
    return recordings_of(db, reading.id, 1)[0] if is_kept else None


def _waveform(recording: Recording, channel: str) -> Figure:
    names = recording.channels or [str(n + 1) for n in range(recording.signal.shape[1])]
    chart = waveform(recording, names.index(channel), most_samples=_MAX_SAMPLES)
    [(_, times, values, *_)], step = chart.series, chart.y.high / _SAMPLE_STEPS
    data = {"axis": chart.y.label, "start": times[0], "rate": recording.rate, "step": step}
    data["steps"] = np.nan_to_num(values / step).round().astype(int).tolist()
    return Figure("waveform", channel, chart.title, chart.detail, packed(data))


def _add_past_cases(panel: Panel, model: Diagnoser, recording: Recording) -> None:
    """Add the model's ratings and nearest cases, unless it now gives another diagnosis."""
    explanation = model.explain(recording)
    if condition_key(explanation.condition or "") == condition_key(panel.reading.condition):
        panel.bars = rating_bars(explanation, _MAX_BARS)
        cases = explanation.nearest.head(_MAX_NEAREST).itertuples()
        # Leave out healthy cases: if nothing else was taught, they are nearest to every fault.
        panel.nearest = [
            case for case in cases if condition_key(case.label) != condition_key(model.healthy)
        ]
