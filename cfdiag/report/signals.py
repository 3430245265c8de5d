"""The waveform and the spectrum of one channel of one recording."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from cfdiag.columns import Layout, Outline, Spectrum, match_channels, rate_in
from cfdiag.errors import BadDataError
from cfdiag.recording import Recording
from cfdiag.report.chart import HEALTHY, SIGNAL, Axis, Chart, Series, with_unit
from cfdiag.report.spectra import Past, decibels, unit_in

_TURNS_SHOWN = 8
_USUAL_SHAFT_HZ = 30.0  # sets only the spans shown when the speed is not known
_DB_SHOWN = 90


def waveform(recording: Recording, channel: int, seconds: float | None = None) -> Chart:
    """A few turns of the shaft around the largest peak."""
    signal = recording.signal[:, channel]
    finite = np.isfinite(signal)
    if finite.sum() < 2:
        raise BadDataError(f"{recording.name or 'the recording'} has no signal to draw")
    signal = np.where(finite, signal - signal[finite].mean(dtype=float), np.nan)
    seconds = seconds or _TURNS_SHOWN / shaft_hz(recording)
    length = int(np.clip(seconds * recording.rate, 2, len(signal)))
    peak_at = int(np.nanargmax(abs(signal)))
    start = min(max(peak_at - length // 2, 0), len(signal) - length)
    times = np.arange(start, start + length) / recording.rate
    peak = float(abs(signal[peak_at])) or 1.0
    squares = (signal[finite] / peak) ** 2
    power = squares.mean() or np.nan
    return Chart(
        "Waveform",
        f"RMS {peak * power**0.5:.3g}, peak {peak:.3g}, "
        f"kurtosis {(squares**2).mean() / power**2:.1f}",
        Axis("Time (s)", times[0], times[-1]),
        Axis(with_unit("Amplitude", recording.unit), -1.08 * peak, 1.08 * peak),
        [Series("line", times, signal[start : start + length], SIGNAL)],
    )


def spectrum(recording: Recording, channel: int, past: Past | None) -> Chart:
    """The spectrum in the model's own bands, over the healthy one if the model has it."""
    layout, ratings = spectrum_ratings(recording, channel, past.layout if past else None)
    hz, [own] = layout.hz[layout.span("spectrum")[0]], decibels(layout, ratings)
    series, detail = [Series("line", hz, own, SIGNAL, "this recording")], ""
    if past:
        taught = recording_channels(past.layout, recording)
        baseline = None
        if channel in taught:
            baseline = past.baseline(recording, taught.index(channel), own)
        if baseline is None:
            detail = "the model has no healthy spectrum"
        else:
            series.insert(0, Series("area", hz, baseline.decibels, HEALTHY, baseline.label))
            rise = own - baseline.decibels
            at = int(np.nanargmax(rise))
            detail = f"largest rise {round(rise[at]):+d} dB at {hz[at]:,.0f} Hz"
    values = np.concatenate([one.y for one in series])
    if np.isnan(own).all():
        values, detail = np.zeros(1), "sampled too slowly for the model's lowest band"
    high = float(np.nanmax(values)) + 4
    low = max(float(np.nanmin(values)) - 4, high - _DB_SHOWN)
    unit = unit_in(layout, recording.unit, bool(recording.physical_unit)) or "unit"
    y = Axis(f"dB re 1 {unit if unit.isalpha() else f'({unit})'}²/Hz", low, high)
    return Chart("Spectrum", detail, Axis("Frequency (Hz)", 0, layout.top), y, series)


def recording_channels(layout: Layout, recording: Recording) -> list[int]:
    """For each of the model's channels, the recording's, or -1."""
    given = recording.channels, recording.signal.shape[1]
    picks, _ = match_channels(layout.channel_names, layout.channel_count, *given)
    return list(range(layout.channel_count) if picks is None else picks)


def shaft_hz(recording: Recording) -> float:
    return recording.rpm / 60 if recording.rpm else _USUAL_SHAFT_HZ


def spectrum_ratings(
    recording: Recording, channel: int, taught: Layout | None
) -> tuple[Layout, np.ndarray]:
    """One channel in a layout that rates only its spectrum. Bad data is an error."""
    single = replace(recording, signal=recording.signal[:, channel], channels=None)
    layout = _spectrum_only(taught or Outline.of(single).layout([]))
    rated = rate_in(layout, single)
    if rated.problems:
        raise BadDataError(f"{recording.name or 'the recording'}: {rated.problems[0]}")
    return layout, rated.ratings


@lru_cache(maxsize=1)  # a new layout names its columns again, which costs more than the rating
def _spectrum_only(layout: Layout) -> Layout:
    bands = layout.span("spectrum").shape[1]
    families = (Spectrum(bands) if bands else Spectrum(),)
    return replace(layout, channel_count=1, channel_names=None, families=families)
