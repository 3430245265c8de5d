"""Plots recordings. Each function draws on `ax` or on new axes, and returns them.

A `channel` is a name, or a position that counts from 1.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cfdiag.diagnosis import BAD_DATA, Diagnoser, fitted_model, pretrained
from cfdiag.errors import BadDataError, InputError, positive
from cfdiag.history import Spectrum
from cfdiag.history.evidence import Evidence, evidence_of
from cfdiag.history.spectrum import ENVELOPE, IMPACTS, WHOLE, stored_spectra
from cfdiag.labels import label_key
from cfdiag.recording import Recording
from cfdiag.report.intake import as_recordings, temporary_history
from cfdiag.report.plots import signals
from cfdiag.report.plots.chart import rating_bars
from cfdiag.report.plots.drawing import axes_for, draw, literal
from cfdiag.report.plots.levels import Result, results_of, trend_in_model
from cfdiag.report.plots.past import Past, as_known
from cfdiag.report.readings import Reading, reading_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BARS = 20


def plot_waveform(
    recording: Recording,
    *,
    channel: str | int = 1,
    seconds: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the signal around its largest peak, for eight turns of the shaft or for `seconds`."""
    seconds = None if seconds is None else positive("seconds", seconds)
    return draw(signals.waveform(recording, _channel_of(recording, channel), seconds), ax)


def plot_spectrum(
    recording: Recording,
    model: Diagnoser | None = None,
    *,
    channel: str | int = 1,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the power spectral density, over the machine's healthy baseline if `model` is given.

    A point with no baseline is shown over the most similar one, which the legend names.
    """
    at = _channel_of(recording, channel)
    if model is None:
        return draw(signals.density(_analysed(recording, at)[0][WHOLE]), ax)
    knowledge, cases = fitted_model(model).snapshot()
    recording = as_known(knowledge, recording)
    spectrum = _analysed(recording, at)[0][WHOLE]
    baseline = Past(knowledge, cases).baseline(recording, at, spectrum)
    return draw(signals.over_baseline(spectrum, baseline), ax)


def plot_envelope_spectrum(
    recording: Recording, *, channel: str | int = 1, ax: "Axes | None" = None
) -> "Axes":
    """Plot the envelope spectrum, marking the defect orders if the speed and bearing are known."""
    spectra, reading, evidence = _analysed(recording, _channel_of(recording, channel))
    spectrum = spectra.get(IMPACTS) or spectra[ENVELOPE]
    return draw(signals.envelope(spectrum, reading.shaft_hz, evidence), ax)


def plot_ratings(recording: Recording, model: Diagnoser, *, ax: "Axes | None" = None) -> "Axes":
    """Plot a bar for each of the best-rated conditions."""
    explanation = fitted_model(model).explain(recording)
    if explanation.verdict == BAD_DATA:
        raise BadDataError(f"{explanation.name}: {explanation.note}")
    labels, shares, colours = zip(*rating_bars(explanation, _MAX_BARS), strict=True)
    ax = axes_for(ax)
    ax.barh(range(len(labels)), shares, color=colours, tick_label=list(map(literal, labels)))
    ax.set(xlim=(0, 1), ylim=(len(labels) - 0.4, -0.6), xlabel="Rating")
    ax.set_title(f"Condition ratings: {explanation.verdict}", loc="left")
    return ax


def plot_trend(
    recordings: Any,
    model: Diagnoser,
    *,
    quantity: str = "level",
    machine: str | None = None,
    point: str | None = None,
    direction: str | None = None,
    channel: str | int = 1,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot one point's `level` (RMS), `rise`, `velocity`, `severity` or `novelty` over time.

    The colours show the verdicts. Name the `machine`, the `point` and the `direction` if there are
    several.
    """
    results = results_of(model, as_recordings(model, recordings))
    for fact, wanted in ("machine", machine), ("point", point), ("direction", direction):
        results = _filtered(results, fact, wanted)
    last = next((result.measurement for result in results[::-1] if result.measurement), None)
    at = _position(channel, last.channels, len(last.alive)) if last else 0
    return draw(trend_in_model(results, Past(*model.snapshot()), at, quantity), ax)


def _analysed(recording: Recording, channel: int) -> tuple[dict[str, Spectrum], Reading, Evidence]:
    """Return one channel's spectra by kind, its reading and its evidence. Raise on bad data."""
    single = replace(recording, signal=recording.signal[:, channel], channels=None)
    with temporary_history() as history:
        history.diagnose(pretrained(), [single])
        with history.transaction() as db:
            reading, evidence = reading_of(db, 1), evidence_of(db, 1)
            spectra = stored_spectra(db, 1)
    assert reading is not None
    if not (spectra and evidence):
        raise BadDataError(f"{recording.name or 'the recording'}: {reading.note}")
    return {spectrum.kind: spectrum for spectrum in reversed(spectra)}, reading, evidence


def _filtered(results: list[Result], fact: str, wanted: str | None) -> list[Result]:
    stated = [result.row[fact] for result in results]
    names = {label_key(name): name for name in stated if name}
    if len(names) > 1 if wanted is None else label_key(wanted) not in names:
        choices = ", ".join(list(names.values())[:20]) or "none is named"
        raise InputError(f"{fact} is {wanted!r}; name one of the recordings' {fact}s: {choices}")
    if wanted is None:
        return results
    return [result for result in results if label_key(result.row[fact] or "") == label_key(wanted)]


def _channel_of(recording: Recording, channel: str | int) -> int:
    if not isinstance(recording, Recording):
        raise InputError(f"expected a cfdiag.Recording first, not a {type(recording).__name__}")
    return _position(channel, recording.channels, recording.signal.shape[1])


def _position(channel: str | int, names: tuple[str, ...] | None, count: int) -> int:
    places = {str(at + 1): at for at in range(count)}
    if isinstance(channel, str):
        places |= {label_key(name): at for at, name in enumerate(names or ())}
    if label_key(channel) not in places:
        by_name = f", or one of {', '.join(names)}" if names else ""
        raise InputError(f"channel is {channel!r}; give a position from 1 to {count}{by_name}")
    return places[label_key(channel)]
