"""The waveform and the spectrum of one channel of one recording."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from cfdiag.columns import Layout, Outline, Spectrum, match_channels, rate_in
from cfdiag.errors import BadDataError
from cfdiag.recording import Recording
from cfdiag.report.chart import HEALTHY, SIGNAL, Axis, Chart, Series, with_unit
from cfdiag.report.past import Past, decibels, unit_in
from cfdiag.units import G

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
    unit, physical = recording.unit, recording.physical_unit
    if physical and physical.kind == G.kind:  # as the overall values are
        unit, signal = G.name, signal * (physical.size / G.size)
    seconds = seconds or _TURNS_SHOWN / (recording.rpm / 60 if recording.rpm else _USUAL_SHAFT_HZ)
    length = int(np.clip(seconds * recording.rate, 2, len(signal)))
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


def spectrum(recording: Recording, channel: int, past: Past | None) -> Chart:
    """The spectrum in the model's own bands, over the healthy one if the model has it."""
    layout, ratings = spectrum_ratings(recording, channel, past.layout if past else None)
    hz, [own] = layout.hz[layout.span("spectrum")[0]], decibels(layout, ratings)
    healthy, detail = None, ""
    if past:
        taught = recording_channels(past.layout, recording)
        found = past.baseline(recording, taught.index(channel), own) if channel in taught else None
        healthy = found and Series("area", hz, found.decibels, HEALTHY, found.label)
        detail = "" if found else "the model has no healthy spectrum"
    if np.isnan(own).all():
        detail = "sampled too slowly for the model's lowest band"
    unit = unit_in(layout, recording.unit, bool(recording.physical_unit))
    return density(hz, own, unit, healthy, layout.top)._replace(detail=detail)


def density(
    hz: np.ndarray, levels: np.ndarray, unit: str | None, healthy: Series | None, top: float
) -> Chart:
    """A power spectral density in dB, over a healthy one."""
    series = [Series("line", hz, levels, SIGNAL, "this recording")]
    series = [healthy, *series] if healthy else series
    values = np.concatenate([one.y for one in series])
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    high = float(values.max()) + 4
    low = max(float(values.min()) - 4, high - _DB_SHOWN)
    unit = unit or "unit"
    y = Axis(f"Power (dB re 1 {unit if unit.isalpha() else f'({unit})'}²/Hz)", low, high)
    return Chart("Spectrum", "", Axis("Frequency (Hz)", 0, top), y, series)


def recording_channels(layout: Layout, recording: Recording) -> list[int]:
    """For each of the model's channels, the recording's, or -1."""
    given = recording.channels, recording.signal.shape[1]
    picks, _ = match_channels(layout.channel_names, layout.channel_count, *given)
    return list(range(layout.channel_count) if picks is None else picks)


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
