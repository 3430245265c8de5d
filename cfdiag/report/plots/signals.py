"""Charts the waveform and the spectra of one channel of a recording."""

import numpy as np

from cfdiag.errors import BadDataError
from cfdiag.history import Spectrum
from cfdiag.history.evidence import Evidence
from cfdiag.history.spectrum import IMPACTS
from cfdiag.recording import Recording
from cfdiag.report import frequencies
from cfdiag.report.colours import EVIDENCE, HEALTHY, QUIET, SIGNAL
from cfdiag.report.plots.chart import Axis, Chart, Marker, Series
from cfdiag.report.plots.past import Baseline, decibels
from cfdiag.report.wording import hertz, with_unit
from cfdiag.units import G

_TURNS_SHOWN = 8
_USUAL_SHAFT_HZ = 30.0  # sets only the spans shown when the speed is not known
_DB_SHOWN = 90
_LOWEST_LINES = 2  # these lines of an envelope hold only the drift of its level


def waveform(
    recording: Recording, channel: int, seconds: float | None = None, most_samples: float = np.inf
) -> Chart:
    """Chart a few turns of the shaft around the largest peak."""
    signal = recording.signal[:, channel]
    finite = np.isfinite(signal)
    if finite.sum() < 2:
        raise BadDataError(f"{recording.name or 'the recording'} has no signal to draw")
    signal = np.where(finite, signal - signal[finite].mean(dtype=float), np.nan)
    unit, physical = recording.unit, recording.physical_unit
    if physical and physical.kind == G.kind:  # the overall values are in g too
        unit, signal = G.name, signal * (physical.size / G.size)
    seconds = seconds or _TURNS_SHOWN / (recording.rpm / 60 if recording.rpm else _USUAL_SHAFT_HZ)
    length = int(np.clip(seconds * recording.rate, 2, min(len(signal), most_samples)))
    peak_at = int(np.nanargmax(abs(signal)))
    start = min(max(peak_at - length // 2, 0), len(signal) - length)
    times = np.arange(start, start + length) / recording.rate
    peak = float(abs(signal[peak_at])) or 1.0
    squares = (signal[finite] / peak) ** 2
    power = squares.mean() or np.nan
    return Chart(
        "Waveform",
        f"around its largest peak; kurtosis {(squares**2).mean() / power**2:.1f}",
        Axis("Time (s)", times[0], times[-1]),
        Axis(with_unit("Amplitude", unit), -1.08 * peak, 1.08 * peak),
        [Series("line", times, signal[start : start + length], SIGNAL)],
    )


def density(spectrum: Spectrum, healthy: Series | None = None) -> Chart:
    """Chart a power spectral density in dB, over a healthy one if that is given."""
    series = [Series("line", spectrum.hz, decibels(spectrum), SIGNAL, "this recording")]
    series = [healthy, *series] if healthy else series
    values = np.concatenate([drawn.y for drawn in series])
    high = float(np.nanmax(values)) + 4
    low = max(float(np.nanmin(values)) - 4, high - _DB_SHOWN)
    unit = spectrum.unit or "unit"
    y = Axis(f"Power (dB re 1 {unit if unit.isalpha() else f'({unit})'}²/Hz)", low, high)
    return Chart("Spectrum", "", Axis("Frequency (Hz)", 0, spectrum.hz[-1]), y, series)


def over_baseline(spectrum: Spectrum, baseline: Baseline | None) -> Chart:
    if baseline is None:
        return density(spectrum)._replace(detail="the model has no healthy spectrum")
    return density(
        spectrum, Series("area", spectrum.hz, baseline.decibels, HEALTHY, baseline.label)
    )


def envelope(spectrum: Spectrum, shaft_hz: float, evidence: Evidence) -> Chart:
    """Chart an envelope spectrum, in orders if the speed is known, with found impacts in red."""
    known = frequencies.in_the_envelope(evidence)
    top, unit_hz = frequencies.first_span(spectrum, shaft_hz, known), shaft_hz or 1
    shown = slice(_LOWEST_LINES, int(top / spectrum.step_hz) + 1)
    x, y = spectrum.hz[shown] / unit_hz, spectrum.amplitudes[shown]
    markers = [
        Marker(
            hz / unit_hz, f"{name} {hertz(hz)} Hz, {hz / unit_hz:.2f}×", QUIET if rank else EVIDENCE
        )
        for hz, name, rank in ((line.hz, line.name, line.rank) for line in sorted(known))
        if rank <= frequencies.LOCAL and hz < top and name not in ("2×", "3×")
    ]
    x_label = f"Shaft orders (1× is {shaft_hz:.1f} Hz)" if shaft_hz else "Frequency (Hz)"
    y_label = with_unit(
        "Envelope depth RMS" if spectrum.kind == IMPACTS else "Envelope RMS", spectrum.unit
    )
    return Chart(
        "Envelope spectrum",
        "band {:,.0f} to {:,.0f} Hz".format(*spectrum.band or (0, 0)),
        Axis(x_label, 0, x[-1]),
        Axis(
            y_label, 0, 1.1 * max(y.max(), 5 * np.median(y))
        ),  # or noise alone would pass for peaks
        [Series("line", x, y, SIGNAL)],
        markers,
    )
