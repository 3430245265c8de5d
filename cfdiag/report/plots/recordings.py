"""Plots of recordings. Each draws on `ax`, or on new axes, and returns them.

A `channel` is a name, or a position from 1.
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
from cfdiag.report.intake import as_recordings, passing_history
from cfdiag.report.plots import signals
from cfdiag.report.plots.chart import rating_bars
from cfdiag.report.plots.drawing import axes_for, draw, literal
from cfdiag.report.plots.levels import Result, results_of, trend_in_model
from cfdiag.report.plots.past import Past, as_known
from cfdiag.report.readings import Reading, reading_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 20


def plot_waveform(
    recording: Recording,
    *,
    channel: str | int = 1,
    seconds: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The signal around its largest peak: eight turns of the shaft, or so many `seconds`."""
    seconds = None if seconds is None else positive("seconds", seconds)
    return draw(signals.waveform(recording, _channel_of(recording, channel), seconds), ax)


def plot_spectrum(
    recording: Recording,
    model: Diagnoser | None = None,
    *,
    channel: str | int = 1,
    ax: "Axes | None" = None,
) -> "Axes":
    """The power spectral density, over the machine's healthy baseline if `model` is given.

    For a point with no baseline it shows the likest other, and its legend says whose.
    """
    at = _channel_of(recording, channel)
    if model is None:
        return draw(signals.density(_kept(recording, at)[0][WHOLE]), ax)
    knowledge, cases = fitted_model(model).snapshot()
    recording = as_known(knowledge, recording)
    spectrum = _kept(recording, at)[0][WHOLE]
    baseline = Past(knowledge, cases).baseline(recording, at, spectrum)
    return draw(signals.over_baseline(spectrum, baseline), ax)


def plot_envelope_spectrum(
    recording: Recording, *, channel: str | int = 1, ax: "Axes | None" = None
) -> "Axes":
    """The envelope spectrum, with the defect orders marked if the speed and bearing are known."""
    spectra, reading, evidence = _kept(recording, _channel_of(recording, channel))
    spectrum = spectra.get(IMPACTS) or spectra[ENVELOPE]
    return draw(signals.envelope(spectrum, reading.shaft_hz, evidence), ax)


def plot_ratings(recording: Recording, model: Diagnoser, *, ax: "Axes | None" = None) -> "Axes":
    """A bar for each of the best-rated conditions."""
    explanation = fitted_model(model).explain(recording)
    if explanation.verdict == BAD_DATA:
        raise BadDataError(f"{explanation.name}: {explanation.note}")
    labels, shares, colours = zip(*rating_bars(explanation, _MOST_BARS), strict=True)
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
    """One point's `level` (RMS), `rise`, `velocity`, `severity` or `novelty` over time.

    The colours are those of the verdicts. Name the `machine`, the `point` and the `direction` if
    there are several.
    """
    results = results_of(model, as_recordings(model, recordings))
    for fact, wanted in ("machine", machine), ("point", point), ("direction", direction):
        results = _only(results, fact, wanted)
    last = next((one.measurement for one in results[::-1] if one.measurement), None)
    at = _position(channel, last.channels, len(last.alive)) if last else 0
    return draw(trend_in_model(results, Past(*model.snapshot()), at, quantity), ax)


def _kept(recording: Recording, channel: int) -> tuple[dict[str, Spectrum], Reading, Evidence]:
    """Of one channel, as a history keeps them, and the spectra by kind. Bad data is an error."""
    single = replace(recording, signal=recording.signal[:, channel], channels=None)
    with passing_history() as history:
        history.diagnose(pretrained(), [single])
        with history.transaction() as db:
            reading, evidence, spectra = (
                reading_of(db, 1),
                evidence_of(db, 1),
                stored_spectra(db, 1),
            )
    assert reading is not None
    if not (spectra and evidence):
        raise BadDataError(f"{recording.name or 'the recording'}: {reading.note}")
    return {one.kind: one for one in reversed(spectra)}, reading, evidence


def _only(results: list[Result], fact: str, wanted: str | None) -> list[Result]:
    stated = [one.row[fact] for one in results]
    names = {label_key(name): name for name in stated if name}
    if len(names) > 1 if wanted is None else label_key(wanted) not in names:
        choices = ", ".join(list(names.values())[:20]) or "none is named"
        raise InputError(f"{fact} is {wanted!r}; name one of the recordings' {fact}s: {choices}")
    if wanted is None:
        return results
    return [one for one in results if label_key(one.row[fact] or "") == label_key(wanted)]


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
