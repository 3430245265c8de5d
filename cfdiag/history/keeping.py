"""Diagnoses recordings and collects what a history stores of each, reading every file once."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cfdiag.bearing import ORDERS
from cfdiag.cases import Case, Identity, condition_key
from cfdiag.columns import Purpose, Unreadable
from cfdiag.diagnosis import BAD_DATA, OK, Examination, Explainer, Knowledge, diagnosed
from cfdiag.facts import REGISTERED
from cfdiag.faults import explained_symptoms
from cfdiag.finding import Finding, findings_in
from cfdiag.history import symptom_trends, waveforms
from cfdiag.history.database import storable
from cfdiag.history.evidence import Baseline, Evidence, Impacts
from cfdiag.history.spectra import channel_name, orders_kept, spectra_of
from cfdiag.machine import Machine
from cfdiag.priors import FAINT_IMPACTS, SPEED_STEP
from cfdiag.recording import Recording
from cfdiag.signals import Measurement, scale_of
from cfdiag.symptoms import SYMPTOMS, changes_of, lines_of, pole_pass_of
from cfdiag.units import ACCELERATION, GRAVITY

_FACTS = "rate", "duration", "teeth", *REGISTERED
_GRAVITY_SAMPLES = 4096


class Attachments(NamedTuple):
    """The data that is stored beside a recording's result. An unreadable file has none."""

    digest: str | None = None
    facts: str | None = None
    spectra: tuple[tuple, ...] = ()
    symptoms: bytes | None = None
    evidence: tuple | None = None
    baseline: Baseline | None = None
    waveform: waveforms.Packed | None = None

    @property
    def per_reading(self) -> dict[str, Any]:
        """Return every field except the baseline, which many readings share."""
        return {name: value for name, value in self._asdict().items() if name != "baseline"}


def diagnosed_and_kept(
    knowledge: Knowledge,
    recordings: Iterable[Recording | Unreadable],
    explainer: Explainer | None = None,
) -> tuple[dict, list[Attachments]]:
    diagnosis = diagnosed(knowledge, recordings, _attachments_of, Purpose.PLOTS)
    table, readings, groups, kept = diagnosis
    for group in groups:
        for row, examined in group.examined.items():
            if table["verdict"][at := int(group.positions[row])] != BAD_DATA:
                symptoms = [
                    _symptoms_of(finding, knowledge)
                    for finding in findings_in(table["findings"][at])
                ]
                measurement, machine = readings.measured[at], readings.machines[at]
                kept[at] = _with_plot_data(kept[at], measurement, machine, examined, symptoms)
    for at, priority in enumerate(table["priority"]):
        if priority in (None, OK):  # only a finding can need its waveform later
            kept[at] = kept[at]._replace(waveform=None)
    return table | (explainer(knowledge, diagnosis) if explainer else {}), kept


def store_baselines(
    db: sqlite3.Connection, kept: Iterable[Attachments], cases: Mapping[str, Case]
) -> None:
    """Store the spectra of any baseline that is new. `cases` holds the model's cases by id."""
    for baseline in (attachments.baseline for attachments in kept if attachments.baseline):
        if not db.execute("SELECT 1 FROM baselines WHERE key = ?", (baseline.key,)).fetchone():
            spectra = spectra_of(cases[baseline.case].measurement, baseline.orders)
            rows = [(baseline.key, *map(storable, spectrum.packed())) for spectrum in spectra]
            db.executemany("INSERT INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _with_plot_data(
    kept: Attachments,
    measurement: Measurement,
    machine: Machine,
    examined: Examination,
    symptoms: list[Sequence[str]],
) -> Attachments:
    forcing, comparison = machine.forcing(measurement.rpm), examined.comparison
    orders, channels = orders_kept(measurement.rpm, forcing), np.flatnonzero(measurement.alive)
    found = [candidate for candidate in examined.impacts if candidate.chance >= FAINT_IMPACTS]
    impacts = [
        Impacts(
            source, comb.hz, channel_name(measurement, channels[comb.channel]), comb.low_hz,
            comb.high_hz, chance, novelty_weight > 0,
        )
        for source, _, comb, chance, novelty_weight in found
    ]  # fmt: skip
    evidence = Evidence(
        forcing,
        impacts,
        changes_of(measurement, examined.lines, comparison),
        examined.lines is not (comparison and comparison.lines),
        symptoms,
        _baseline_case(examined, measurement.rpm, orders),
    )
    if examined.lines:
        lines = examined.lines.lines
    else:
        lines = lines_of(measurement, machine, pole_pass_of(measurement, machine))
    spectra = spectra_of(measurement, orders, [candidate.comb for candidate in found])
    return kept._replace(
        spectra=tuple(spectrum.packed() for spectrum in spectra),
        symptoms=symptom_trends.packed(
            symptom_trends.symptom_levels(measurement, forcing, lines, found)
        ),
        evidence=evidence.packed(),
        baseline=evidence.baseline,
    )


def _symptoms_of(finding: Finding, knowledge: Knowledge) -> Sequence[str]:
    """List a finding's symptoms, or those of its fault's signature if a taught case named it."""
    signatures, condition = knowledge.signatures, condition_key(finding.condition)
    if finding.symptoms or condition not in signatures.conditions:
        return finding.symptoms
    at = signatures.conditions.index(condition)
    columns = signatures.main[at], *np.flatnonzero(explained_symptoms(signatures, at))
    return [SYMPTOMS[column] for column in dict.fromkeys(columns)]


def _baseline_case(examined: Examination, rpm: float, orders: int) -> Baseline | None:
    """Choose the case of median level at the nearest speed, since a mean would smear the lines.

    Cases from older model files are left out, because their spectra are too coarse to show.
    """
    if (reference := examined.reference) is None:
        return None
    running = reference.baseline.cases
    cases = [case for case in reference.cases if case.measurement in running]
    if not (cases := [case for case in cases if not case.measurement.is_rebuilt]):
        return None
    speed_gaps = np.nan_to_num(abs(np.log([case.rpm / rpm for case in cases])))
    near = [cases[at] for at in np.flatnonzero(speed_gaps <= speed_gaps.min() + SPEED_STEP)]
    levels = [np.nansum(case.measurement.bands) for case in near]
    case = near[np.argsort(levels, kind="stable")[(len(near) - 1) // 2]]
    return Baseline(case.id, orders, case.time, case.rpm)


def _attachments_of(recording: Recording | Unreadable) -> Attachments:
    if isinstance(recording, Unreadable):
        return Attachments()
    facts = {name: getattr(recording, name) for name in _FACTS}
    facts["bearings"] = [{name: getattr(b, name) for name in ORDERS} for b in recording.bearings]
    facts["unit_shown"] = scale_of(recording).as_shown.unit
    facts["gravity"] = _gravity(recording)
    text = json.dumps({name: value for name, value in facts.items() if value})
    return Attachments(Identity.of(recording).id, text, waveform=waveforms.packed(recording))


def _gravity(recording: Recording) -> list[float] | None:
    """Measure gravity in g on each channel, if the sensor responds to it.

    A triaxial sensor needs no unit, because its three means together make 1 g.
    """
    unit, opening = recording.physical_unit, recording.signal[:_GRAVITY_SAMPLES]
    with np.errstate(all="ignore"):
        means = opening.sum(axis=0, dtype=float) / len(opening)
        size = float(np.linalg.norm(means))
        if unit and unit.kind == ACCELERATION:
            one_g = GRAVITY / unit.size
        elif not unit and len(means) == 3 and size > opening.std(axis=0).max():
            one_g = size
        else:
            return None
    return (means / one_g).round(1).tolist() if 0.5 < size / one_g < 1.5 else None
