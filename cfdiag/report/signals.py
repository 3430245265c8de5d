"""The charts of one channel of one recording."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from cfdiag.columns import (
    ENVELOPE_BANDS,
    Defects,
    Layout,
    Outline,
    Spectrum,
    Windows,
    envelope_power,
    match_channels,
    rate_in,
    sound_windows,
    strike_orders,
)
from cfdiag.diagnosis import FAULT
from cfdiag.errors import BadDataError
from cfdiag.recording import Recording
from cfdiag.report.chart import (
    HEALTHY,
    MARKER_ROWS,
    QUIET,
    SIGNAL,
    VERDICT_COLOURS,
    Axis,
    Chart,
    Marker,
    Series,
    with_unit,
)
from cfdiag.report.spectra import Past, decibels

_TURNS_SHOWN = 8
_USUAL_SHAFT_HZ = 30.0  # sets only the spans shown when the speed is not known
_DEFECTS = "BPFO", "BPFI", "2×BSF", "FTF"
_HARMONICS = np.arange(1, 4)
_SLIP = 0.015
_PLAIN_EVIDENCE = 0.5
_SLOWEST_ORDER = 0.25  # below this is only the wander of the level
_ENVELOPE_WINDOWS = 8
_DB_SHOWN = 90


def waveform(recording: Recording, channel: int, seconds: float | None = None) -> Chart:
    """A few turns of the shaft around the largest peak."""
    signal = recording.signal[:, channel]
    finite = np.isfinite(signal)
    if finite.sum() < 2:
        raise BadDataError(f"{recording.name or 'the recording'} has no signal to draw")
    signal = np.where(finite, signal - signal[finite].mean(dtype=float), np.nan)
    seconds = seconds or _TURNS_SHOWN / _shaft_hz(recording)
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
    layout, single = _alone(recording, channel, past.layout if past else None)
    rated = rate_in(layout, single)
    if rated.problems:
        raise BadDataError(f"{recording.name or 'the recording'}: {rated.problems[0]}")
    hz, [own] = layout.hz[layout.span("spectrum")[0]], decibels(layout, rated.ratings)
    series, detail = [Series("line", hz, own, SIGNAL, "this recording")], ""
    if past:
        taught = recording_channels(past.layout, recording)
        baseline = None
        if channel in taught:
            baseline = past.baseline(recording.machine, recording.rpm, taught.index(channel), own)
        if baseline is None:
            detail = "the model has no healthy spectrum"
        else:
            series.insert(0, Series("area", hz, baseline.decibels, HEALTHY, baseline.label))
            rise = own - baseline.decibels
            at = int(np.nanargmax(rise))
            detail = f"largest rise {rise[at]:+.0f} dB at {hz[at]:,.0f} Hz"
    values = np.concatenate([one.y for one in series])
    if np.isnan(own).all():
        values, detail = np.zeros(1), "sampled too slowly for the model's lowest band"
    high = float(np.nanmax(values)) + 4
    low = max(float(np.nanmin(values)) - 4, high - _DB_SHOWN)
    y = Axis(f"dB re 1 {recording.unit or 'unit'}²/Hz", low, high)
    return Chart("Spectrum", detail, Axis("Frequency (Hz)", 0, layout.top), y, series)


def envelope_spectrum(recording: Recording, channel: int, taught: Layout | None = None) -> Chart:
    """The envelope spectrum that the defect columns are read from, in its clearest band."""
    layout, single = _alone(recording, channel, taught)
    batches = [windows for windows, _ in sound_windows(layout, [single], _ENVELOPE_WINDOWS)]
    if not batches:
        cause = rate_in(layout, single).problems.get(0, "no window is sound")
        raise BadDataError(f"{recording.name or 'the recording'}: {cause}")
    shaft_hz, orders = _shaft_hz(recording), np.full(len(_DEFECTS), np.nan)
    if recording.rpm and recording.bearing:
        orders = strike_orders(np.array(recording.bearing.orders))
    reach = shaft_hz * float(np.fmax.reduce(3.3 * orders, initial=12))
    power = np.concatenate([envelope_power(one, shaft_hz, reach) for one in batches])
    heights = np.sqrt(power.mean(axis=0))[:, 1:]
    hz = batches[0].bin_hz * np.arange(1, heights.shape[1] + 1)
    band = _clearest(heights, hz / shaft_hz, orders)

    width = recording.rate / 2 / ENVELOPE_BANDS
    detail = f"{band * width:,.0f} to {(band + 1) * width:,.0f} Hz"
    detail = "all bands" if band == ENVELOPE_BANDS else f"band {detail}"
    x = hz / shaft_hz if recording.rpm else hz
    label = f"Shaft orders (1× is {shaft_hz:.1f} Hz)" if recording.rpm else "Frequency (Hz)"
    markers = _markers(orders, batches) if recording.rpm else []
    if np.isnan(orders).all():
        detail += f"; defect markers need the {'bearing' if recording.rpm else 'speed and bearing'}"
        tallest = x[np.where(hz > _SLOWEST_ORDER * shaft_hz, heights[band], 0).argmax()]
        name = f"{tallest:.2f}×" if recording.rpm else f"{tallest:.0f} Hz"
        markers.append(Marker(tallest, f"tallest: {name}", QUIET, 1))
    return Chart(
        "Envelope spectrum",
        detail,
        Axis(label, 0, x[-1]),
        Axis("Times the noise floor", 0, 1.4 * max(float(heights[band].max()), 5)),
        [Series("line", x, heights[band], SIGNAL)],
        [marker for marker in markers if marker.x < x[-1]],
    )


def recording_channels(layout: Layout, recording: Recording) -> list[int]:
    """For each of the model's channels, the recording's, or -1."""
    given = recording.channels, recording.signal.shape[1]
    picks, _ = match_channels(layout.channel_names, layout.channel_count, *given)
    return list(range(layout.channel_count) if picks is None else picks)


def _shaft_hz(recording: Recording) -> float:
    return recording.rpm / 60 if recording.rpm else _USUAL_SHAFT_HZ


def _alone(recording: Recording, channel: int, taught: Layout | None) -> tuple[Layout, Recording]:
    """One channel as a recording, and a layout that rates only its spectrum."""
    single = replace(recording, signal=recording.signal[:, channel], channels=None)
    layout = taught or Outline.of(single).layout([])
    return _spectrum_only(layout), single


@lru_cache(maxsize=1)  # a new layout names its columns again, which costs more than the rating
def _spectrum_only(layout: Layout) -> Layout:
    bands = layout.span("spectrum").shape[1]
    families = (Spectrum(bands) if bands else Spectrum(),)
    return replace(layout, channel_count=1, channel_names=None, families=families)


def _clearest(heights: np.ndarray, at: np.ndarray, orders: np.ndarray) -> int:
    """The band with the strongest comb at a race's or ball's order, or else the tallest line."""
    combs = [
        sum(np.log(heights[:, near].max(axis=1, initial=1)) for near in _near(at, order))
        for order in orders[:3]
        if order > 0
    ]
    return int(
        np.argmax(
            np.max(combs, axis=0)
            if combs
            else heights[:, at > _SLOWEST_ORDER].max(axis=1, initial=0)
        )
    )


def _near(at: np.ndarray, order: float) -> np.ndarray:
    lines = order * _HARMONICS[:, None]
    return abs(at - lines) <= np.maximum(_SLIP * lines, at[0])


def _markers(orders: np.ndarray, batches: list[Windows]) -> list[Marker]:
    """Each defect's order. One whose impacts are plain is red, and has its harmonics marked."""
    evidence = np.concatenate([Defects().transform(one) for one in batches]).mean(axis=0)
    markers = [Marker(1, "1×", QUIET)]
    for name, order, strength in zip(_DEFECTS, orders, evidence, strict=False):
        if strength > _PLAIN_EVIDENCE:
            colour = VERDICT_COLOURS[FAULT]
            markers += [Marker(order * n, f"×{n}" if n > 1 else name, colour) for n in _HARMONICS]
        elif order > 0:
            markers.append(Marker(order, name, QUIET))
    markers.sort()
    return [marker._replace(row=at % MARKER_ROWS) for at, marker in enumerate(markers)]
