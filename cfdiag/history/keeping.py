"""The job that diagnoses a run of recordings and notes what a history keeps, in one read."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cfdiag.bearing import ORDERS
from cfdiag.cases import Case, Identity, condition_key
from cfdiag.columns import Purpose, Unreadable
from cfdiag.diagnosis import BAD_DATA, OK, Examination, Knowledge, diagnosed
from cfdiag.facts import REGISTERED
from cfdiag.faults import symptoms_given
from cfdiag.finding import Finding, findings_in
from cfdiag.history import trended, waveforms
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
_FOR_THE_MEAN = 4096  # samples


class Kept(NamedTuple):
    """What is kept of a recording beside its result. An unreadable file has none of it."""

    digest: str | None = None
    facts: str | None = None
    spectra: tuple[tuple, ...] = ()
    symptoms: bytes | None = None
    evidence: tuple | None = None
    baseline: Baseline | None = None
    waveform: waveforms.Packed | None = None

    @property
    def of_its_own(self) -> dict[str, Any]:
        """All but the baseline, which many readings share."""
        return {name: value for name, value in self._asdict().items() if name != "baseline"}


def diagnosed_and_kept(
    knowledge: Knowledge, recordings: Iterable[Recording | Unreadable]
) -> tuple[dict, list[Kept]]:
    table, readings, groups, kept = diagnosed(knowledge, recordings, _kept, Purpose.PLOTS)
    for group in groups:
        for row, examined in group.examined.items():
            if table["verdict"][at := int(group.positions[row])] != BAD_DATA:
                symptoms = [
                    _symptoms_of(one, knowledge) for one in findings_in(table["findings"][at])
                ]
                seen = readings.measured[at], readings.machines[at], examined
                kept[at] = _with_plots(kept[at], *seen, symptoms)
    is_wanted = (priority not in (None, OK) for priority in table["priority"])
    pairs = zip(kept, is_wanted, strict=True)
    return table, [one if wanted else one._replace(waveform=None) for one, wanted in pairs]


def keep_baselines(db: sqlite3.Connection, kept: Iterable[Kept], cases: Mapping[str, Case]) -> None:
    """Store the spectra of those that the history lacks. `cases` are the model's, by their ids."""
    for baseline in (one.baseline for one in kept if one.baseline):
        if not db.execute("SELECT 1 FROM baselines WHERE key = ?", (baseline.key,)).fetchone():
            spectra = spectra_of(cases[baseline.case].measurement, baseline.orders)
            rows = [(baseline.key, *map(storable, one.packed())) for one in spectra]
            db.executemany("INSERT INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _with_plots(
    kept: Kept,
    measurement: Measurement,
    machine: Machine,
    examined: Examination,
    symptoms: list[Sequence[str]],
) -> Kept:
    forcing, comparison = machine.forcing(measurement.rpm), examined.comparison
    orders, channels = orders_kept(measurement.rpm, forcing), np.flatnonzero(measurement.alive)
    found = [one for one in examined.impacts if one.chance >= FAINT_IMPACTS]
    impacts = [
        Impacts(
            source, comb.hz, channel_name(measurement, channels[comb.channel]), comb.low_hz,
            comb.high_hz, chance, newness > 0,
        )
        for source, _, comb, chance, newness in found
    ]  # fmt: skip
    evidence = Evidence(
        forcing,
        impacts,
        changes_of(measurement, examined.lines, comparison),
        examined.lines is not (comparison and comparison.lines),
        symptoms,
        _baseline(examined, measurement.rpm, orders),
    )
    if examined.lines:
        lines = examined.lines.lines
    else:
        lines = lines_of(measurement, machine, pole_pass_of(measurement, machine))
    spectra = spectra_of(measurement, orders, [one.comb for one in found])
    return kept._replace(
        spectra=tuple(one.packed() for one in spectra),
        symptoms=trended.packed(trended.symptom_levels(measurement, forcing, lines, found)),
        evidence=evidence.packed(),
        baseline=evidence.baseline,
    )


def _symptoms_of(finding: Finding, knowledge: Knowledge) -> Sequence[str]:
    """Where a taught case named it, they are those that the fault's signature has."""
    signatures, condition = knowledge.signatures, condition_key(finding.condition)
    if finding.symptoms or condition not in signatures.conditions:
        return finding.symptoms
    at = signatures.conditions.index(condition)
    columns = signatures.main[at], *np.flatnonzero(symptoms_given(signatures, at))
    return [SYMPTOMS[one] for one in dict.fromkeys(columns)]


def _baseline(examined: Examination, rpm: float, orders: int) -> Baseline | None:
    """One real case, since a mean would smear the lines: the middling one at the nearest speed.
    The spectrum of a case from an older model file is too coarse to show."""
    if (reference := examined.reference) is None:
        return None
    running = reference.baseline.cases
    cases = [c for c in reference.cases if c.measurement in running]
    if not (cases := [case for case in cases if not case.measurement.is_rebuilt]):
        return None
    apart = np.nan_to_num(abs(np.log([case.rpm / rpm for case in cases])))
    near = [cases[at] for at in np.flatnonzero(apart <= apart.min() + SPEED_STEP)]
    levels = [np.nansum(case.measurement.bands) for case in near]
    case = near[np.argsort(levels, kind="stable")[(len(near) - 1) // 2]]
    return Baseline(case.id, orders, case.time, case.rpm)


def _kept(recording: Recording | Unreadable) -> Kept:
    if isinstance(recording, Unreadable):
        return Kept()
    facts = {name: getattr(recording, name) for name in _FACTS}
    facts["bearings"] = [{name: getattr(b, name) for name in ORDERS} for b in recording.bearings]
    facts["unit_shown"] = scale_of(recording).as_shown.unit
    facts["gravity"] = _gravity(recording)
    text = json.dumps({name: value for name, value in facts.items() if value})
    return Kept(Identity.of(recording).id, text, waveform=waveforms.packed(recording))


def _gravity(recording: Recording) -> list[float] | None:
    """In g on each channel, where the sensor feels it. Three channels need no unit for that."""
    unit, opening = recording.physical_unit, recording.signal[:_FOR_THE_MEAN]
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
