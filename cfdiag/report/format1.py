"""Rebuilds the evidence of a reading that was stored in format 1, as far as its row allows."""

from collections.abc import Sequence

from cfdiag.bearing import Bearing
from cfdiag.cases import condition_key
from cfdiag.history import Spectrum
from cfdiag.history.evidence import Evidence, Impacts
from cfdiag.history.spectrum import ENVELOPE
from cfdiag.machine import BEARING_PARTS, Machine
from cfdiag.report.peaks import peaks_of
from cfdiag.report.readings import Reading

_BEARING_TOLERANCE = 0.03


def evidence_from_row(reading: Reading, spectra: Sequence[Spectrum]) -> Evidence:
    """Recover the local forcing frequencies, and the envelope's peak at each named defect."""
    [orders, *_] = reading.stated.get("bearings") or [None]
    facts = {
        "bearing": orders and Bearing(**orders),
        "teeth": tuple(reading.stated.get("teeth", ())),
    }
    forcing, impacts = Machine.of(facts).forcing(reading.rpm or 0), []
    for finding in reading.found:
        source = key if (key := condition_key(finding.condition)) in BEARING_PARTS else None
        listed = (line.hz for line in forcing if line.source == source)
        hz = finding.order * reading.shaft_hz if finding.order > 0 else next(listed, 0)
        near = [
            (
                amplitude,
                Impacts(
                    source, peak_hz, spectrum.channel, *spectrum.band, chance=1.0, is_new=False
                ),
            )
            for spectrum in spectra
            if spectrum.kind == ENVELOPE and spectrum.band
            for peak_hz, amplitude in peaks_of(spectrum).tolist()
            if abs(peak_hz - hz) < _BEARING_TOLERANCE * hz
        ]
        impacts += [max(near, key=lambda peak: peak[0])[1]] if near else []
    return Evidence(forcing, impacts)
