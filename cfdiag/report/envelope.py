"""The envelope spectrum of one channel, at the speed and in the band that a diagnosis finds."""

from dataclasses import replace

import numpy as np

from cfdiag.columns import live_samples, plainness
from cfdiag.diagnosis import FAULT
from cfdiag.errors import BadDataError
from cfdiag.recording import Recording
from cfdiag.report.chart import (
    MARKER_ROWS,
    QUIET,
    SIGNAL,
    VERDICT_COLOURS,
    Axis,
    Chart,
    Marker,
    Series,
)
from cfdiag.report.signals import shaft_hz
from cfdiag.signals import Analysis, Comb, Spectra, analyse, strike_orders

_DEFECTS = "BPFO", "BPFI", "2×BSF", "FTF"
_HARMONICS = 3
_PLAIN_EVIDENCE = 0.5
_SLOWEST_ORDER = 0.25  # below this is only the wander of the level
_FEWEST_ORDERS = 12
_FEWEST_BINS = 16
_MOST_SECONDS = 8  # of a recording whose speed is not known


def envelope_spectrum(recording: Recording, channel: int) -> Chart:
    """In the band with the plainest impacts, or else in that with the tallest line."""
    found = _analysed(recording, channel)
    has_speed = found.speed.hz > 0
    turn_hz = found.speed.hz if has_speed else shaft_hz(recording)
    plain = _plain(found.combs)
    markers = _markers(recording, plain) if has_speed else []
    known = [order for order in _defect_orders(recording) if order > 0 and has_speed]
    orders = [*known, *(comb.order for comb in plain)]
    reach = max([_FEWEST_ORDERS, *((_HARMONICS + 0.3) * order for order in orders)])

    spectra = found.spectra
    if spectra is None:
        samples = found.samples[:, : round(_MOST_SECONDS * recording.rate)]
        orders_seen = max(reach, _FEWEST_BINS * recording.rate / samples.shape[1] / turn_hz)
        spectra = Spectra(samples, recording.rate, turn_hz, orders_seen)
    bins = max(int(reach * turn_hz / spectra.bin_hz), _FEWEST_BINS)
    first = min(int(_SLOWEST_ORDER * turn_hz / spectra.bin_hz) + 1, bins // 4)
    rows = [abs(row[first:bins]) for envelopes, _ in spectra.envelopes for row in envelopes]
    rows = [row / (np.median(row) or 1) for row in rows]
    turns = spectra.bin_hz / turn_hz * np.arange(first, bins)
    band = max(plain, key=plainness).band if plain else np.argmax([one.max() for one in rows])
    heights, (_, low, high, _) = rows[band], spectra.bands[band]
    x = turns[: len(heights)] * (1 if has_speed else turn_hz)

    detail = f"band {low:,.0f} to {high:,.0f} Hz"
    if not known:
        detail += f"; defect markers need the {'bearing' if has_speed else 'speed and bearing'}"
        if not plain:
            tallest = x[heights.argmax()]
            name = f"{tallest:.2f}×" if has_speed else f"{tallest:.0f} Hz"
            markers.append(Marker(tallest, f"tallest: {name}", QUIET))
    markers = sorted(marker for marker in markers if marker.x < x[-1])
    return Chart(
        "Envelope spectrum",
        detail,
        Axis(f"Shaft orders (1× is {turn_hz:.1f} Hz)" if has_speed else "Frequency (Hz)", 0, x[-1]),
        Axis("Times the noise floor", 0, 1.4 * max(float(heights.max()), 5)),
        [Series("line", x, heights, SIGNAL)],
        [marker._replace(row=at % MARKER_ROWS) for at, marker in enumerate(markers)],
    )


def _analysed(recording: Recording, channel: int) -> Analysis:
    signal = recording.signal[:, channel]
    if not (finite := np.isfinite(signal)).all() and finite.any():
        signal = np.where(finite, signal, signal[finite].mean())
    single = replace(recording, signal=signal, channels=None)
    samples, live = live_samples(single)
    if not live.any():
        raise BadDataError(f"{recording.name or 'the recording'} has no signal to draw")
    return analyse(single, samples)


def _plain(combs: list[Comb]) -> list[Comb]:
    """The first plain comb of each part. What a named one leaves behind is not another fault."""
    plain = {comb.part: comb for comb in reversed(combs) if plainness(comb) > _PLAIN_EVIDENCE}
    return [comb for comb in plain.values() if comb.part is not None or len(plain) == 1]


def _markers(recording: Recording, plain: list[Comb]) -> list[Marker]:
    """Plain impacts in red, with their harmonics, at the order that they were found at."""
    markers = [Marker(1, "1×", QUIET)]
    for comb in plain:
        name = f"{comb.order:.2f}×" if comb.part is None else _DEFECTS[comb.part]
        markers += [
            Marker(comb.order * n, f"×{n}" if n > 1 else name, VERDICT_COLOURS[FAULT])
            for n in range(1, _HARMONICS + 1)
        ]
    struck = {comb.part for comb in plain}
    for part, order in enumerate(_defect_orders(recording)):
        if order > 0 and part not in struck:
            markers.append(Marker(order, _DEFECTS[part], QUIET))
    return markers


def _defect_orders(recording: Recording) -> list[float]:
    """Those of the nearest bearing, with NaN for any that is not known."""
    return strike_orders(recording.bearing).tolist() if recording.bearing else []
