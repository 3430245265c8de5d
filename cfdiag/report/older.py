"""The evidence of a reading that was stored in format 1, as far as its row tells it."""

from collections.abc import Sequence

from cfdiag.bearing import Bearing
from cfdiag.cases import condition_key
from cfdiag.history import Spectrum
from cfdiag.history.evidence import Evidence, Impacts
from cfdiag.history.spectrum import ENVELOPE
from cfdiag.machine import BEARING_PARTS, Machine
from cfdiag.report.peaks import peaks_of
from cfdiag.report.readings import Reading

_SLIP = 0.03


def evidence_from_row(reading: Reading, spectra: Sequence[Spectrum]) -> Evidence:
    """Its own shaft's frequencies, and the envelope's peak at each defect that was named."""
    [orders, *_] = reading.stated.get("bearings") or [None]
    facts = {
        "bearing": orders and Bearing(**orders),
        "teeth": tuple(reading.stated.get("teeth", ())),
    }
    forcing, impacts = Machine.of(facts).forcing(reading.rpm or 0), []
    for finding in reading.found:
        source = key if (key := condition_key(finding.condition)) in BEARING_PARTS else None
        listed = (one.hz for one in forcing if one.source == source)
        hz = finding.order * reading.shaft_hz if finding.order > 0 else next(listed, 0)
        near = [
            (amplitude, Impacts(source, at, one.channel, *one.band, chance=1.0, is_new=False))
            for one in spectra
            if one.kind == ENVELOPE and one.band
            for at, amplitude in peaks_of(one).tolist()
            if abs(at - hz) < _SLIP * hz
        ]
        impacts += [max(near, key=lambda one: one[0])[1]] if near else []
    return Evidence(forcing, impacts)
