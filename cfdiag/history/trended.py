"""The level of each symptom in a reading, which is kept for its trend. None needs a baseline."""

import math
from collections.abc import Sequence

import numpy as np

from cfdiag.machine import BEARING_PARTS, Forcing
from cfdiag.signals import CENTRES_HZ, MM_A_SECOND, Measurement, order_tolerance
from cfdiag.symptoms import HIGH_BAND, HIGHEST_HARMONIC, IMPACTS, KURTOSIS, LINES, NOISE
from cfdiag.symptoms import Impacts as FoundImpacts
from cfdiag.symptoms import Lines as FoundLines

OVERALL, ENVELOPE = "overall level", "envelope level"
TRENDED = (
    OVERALL, ENVELOPE, "outer-race impacts (BPFO)", "inner-race impacts (BPFI)",
    "ball impacts (2 BSF)", "cage modulation (FTF)", "impacts at another order", "1x", "2x", "3x",
    "harmonics", "half orders", "whirl", "vane pass", "gear mesh", "mesh sidebands", "belt",
    "twice line", "pole pass", "low noise", "mid noise", "high noise", "high band", "kurtosis",
)  # fmt: skip
"""In the order in which they are stored, so a further one must come last."""

_STEPS_A_DB, _MISSING = 50, -(2**15)
_HARMONICS = np.arange(1, 4)
_LEAST_OF_THE_FLOOR = 0.05  # a line with less power than this cannot be told from none
_ANY_HZ = np.ones(1)


def symptom_levels(
    measurement: Measurement,
    forcing: Sequence[Forcing],
    lines: FoundLines,
    impacts: Sequence[FoundImpacts],
) -> dict[str, float]:
    """RMS, summed over the channels. Lines are in mm/s, and the rest in the unit of the spectrum.
    Without a known unit, all are in the signal's own numbers."""
    scale, thirds = measurement.scale, measurement.bands.sum(axis=0, dtype=float)
    heard = ~np.isnan(thirds)
    powers = {
        OVERALL: thirds[heard].sum(),
        HIGH_BAND: thirds[heard & (HIGHEST_HARMONIC * measurement.rpm / 60 < CENTRES_HZ)].sum(),
    }
    for name, (low, high) in NOISE.items():
        inside = np.sort(thirds[heard & (low <= CENTRES_HZ) & (high >= CENTRES_HZ)])
        powers[name] = inside[len(inside) // 2] if len(inside) else 0
    powers |= _of_the_envelope(measurement, forcing, impacts)
    gain = float(np.mean(scale.to(scale.as_shown, _ANY_HZ)))  # type: ignore[arg-type]
    powers = {name: gain * power for name, power in powers.items()}

    gains = scale.to(MM_A_SECOND if scale.physical else scale, abs(lines.hz))
    at_lines = np.nan_to_num(lines.power.sum(axis=0) * gains)
    for line, power in zip(lines.lines, at_lines.tolist(), strict=True):
        powers[line.symptom] = powers.get(line.symptom, 0) + power
    levels = {name: math.sqrt(power) for name, power in powers.items() if power > 0}
    return levels | {KURTOSIS: float(measurement.kurtosis.mean(axis=0).max())}


def _of_the_envelope(
    measurement: Measurement, forcing: Sequence[Forcing], impacts: Sequence[FoundImpacts]
) -> dict[str, float]:
    """The power of a defect's first lines, over the noise: where its impacts were found, or else
    where this point's bearing would have them."""
    found = {one.source: one.comb.hz for one in impacts}
    own = (one for one in forcing if one.source in BEARING_PARTS and one.is_local)
    paces = [*found.items(), *((one.source, one.hz) for one in own if one.source not in found)]
    hz = np.outer([pace for _, pace in paces], _HARMONICS).ravel()
    powers, over_noise = {ENVELOPE: 0.0}, np.zeros(len(hz))
    for envelope in measurement.envelopes:
        spectrum = envelope.spectrum
        reach = np.maximum(order_tolerance(measurement.confirmed) * hz, 2 * spectrum.step_hz)
        power, floor = spectrum.between(hz - reach, hz + reach)
        over_noise += np.nan_to_num(np.maximum(power - floor, _LEAST_OF_THE_FLOOR * floor))[0]
        powers[ENVELOPE] += float(spectrum.power[0, 2:].sum())
    each = over_noise.reshape(-1, len(_HARMONICS)).sum(axis=1).tolist()
    for (source, _), power in zip(paces, each, strict=True):
        powers[IMPACTS[source]] = max(powers.get(IMPACTS[source], 0), power)
    return powers


def unit_of(symptom: str, unit: str | None, is_physical: bool) -> str | None:
    """Of a reading whose spectrum is in `unit`."""
    return "" if symptom == KURTOSIS else "mm/s" if symptom in LINES and is_physical else unit


def packed(levels: dict[str, float]) -> bytes:
    with np.errstate(all="ignore"):
        steps = 20 * _STEPS_A_DB * np.log10([levels.get(name, math.nan) for name in TRENDED])
    return np.where(abs(steps) < -_MISSING - 1, steps.round(), _MISSING).astype("<i2").tobytes()


def unpacked(rows: Sequence[bytes | None]) -> np.ndarray:
    """(readings, `TRENDED`), with NaN for what was not measured."""
    blank = packed({})
    steps = np.frombuffer(b"".join((row or b"") + blank[len(row or b"") :] for row in rows), "<i2")
    levels = np.where(steps == _MISSING, np.nan, 10 ** (steps / (20 * _STEPS_A_DB)))
    return levels.reshape(len(rows), len(TRENDED))
