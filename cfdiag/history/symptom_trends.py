"""Measures and packs the level of each symptom for its trend. The levels need no baseline."""

import math
from collections.abc import Sequence

import numpy as np

from cfdiag.machine import BEARING_PARTS, Forcing
from cfdiag.signals import CENTRES_HZ, MM_PER_SECOND, Measurement, order_tolerance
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
"""The levels are stored in this order, so a new symptom must come last."""

_STEPS_PER_DB, _MISSING = 50, -(2**15)
_HARMONICS = np.arange(1, 4)
_MIN_SHARE_OF_FLOOR = 0.05  # a weaker line cannot be told from the noise floor
_ANY_HZ = np.ones(1)


def symptom_levels(
    measurement: Measurement,
    forcing: Sequence[Forcing],
    lines: FoundLines,
    impacts: Sequence[FoundImpacts],
) -> dict[str, float]:
    """Measure each symptom's RMS over all channels.

    Lines are in mm/s, and other symptoms in the spectrum's unit. A signal with no unit is not
    converted.
    """
    scale, third_octaves = measurement.scale, measurement.bands.sum(axis=0, dtype=float)
    in_range = ~np.isnan(third_octaves)
    powers = {
        OVERALL: third_octaves[in_range].sum(),
        HIGH_BAND: third_octaves[
            in_range & (HIGHEST_HARMONIC * measurement.rpm / 60 < CENTRES_HZ)
        ].sum(),
    }
    for name, (low, high) in NOISE.items():
        inside = np.sort(third_octaves[in_range & (low <= CENTRES_HZ) & (high >= CENTRES_HZ)])
        powers[name] = inside[len(inside) // 2] if len(inside) else 0
    powers |= _envelope_powers(measurement, forcing, impacts)
    gain = float(np.mean(scale.to(scale.as_shown, _ANY_HZ)))  # type: ignore[arg-type]
    powers = {name: gain * power for name, power in powers.items()}

    gains = scale.to(MM_PER_SECOND if scale.physical else scale, abs(lines.hz))
    at_lines = np.nan_to_num(lines.power.sum(axis=0) * gains)
    for line, power in zip(lines.lines, at_lines.tolist(), strict=True):
        powers[line.symptom] = powers.get(line.symptom, 0) + power
    levels = {name: math.sqrt(power) for name, power in powers.items() if power > 0}
    return levels | {KURTOSIS: float(measurement.kurtosis.mean(axis=0).max())}


def _envelope_powers(
    measurement: Measurement, forcing: Sequence[Forcing], impacts: Sequence[FoundImpacts]
) -> dict[str, float]:
    """Measure the power above the noise in the first harmonics of each defect frequency.

    The frequency is that of the impacts found, or else the one expected of this point's bearing.
    """
    found = {candidate.source: candidate.comb.hz for candidate in impacts}
    local = (line for line in forcing if line.source in BEARING_PARTS and line.is_local)
    defects = [
        *found.items(),
        *((line.source, line.hz) for line in local if line.source not in found),
    ]
    hz = np.outer([defect_hz for _, defect_hz in defects], _HARMONICS).ravel()
    powers, over_noise = {ENVELOPE: 0.0}, np.zeros(len(hz))
    for envelope in measurement.envelopes:
        spectrum = envelope.spectrum
        reach = np.maximum(order_tolerance(measurement.confirmed) * hz, 2 * spectrum.step_hz)
        power, floor = spectrum.between(hz - reach, hz + reach)
        over_noise += np.nan_to_num(np.maximum(power - floor, _MIN_SHARE_OF_FLOOR * floor))[0]
        powers[ENVELOPE] += float(spectrum.power[0, 2:].sum())
    by_defect = over_noise.reshape(-1, len(_HARMONICS)).sum(axis=1).tolist()
    for (source, _), power in zip(defects, by_defect, strict=True):
        powers[IMPACTS[source]] = max(powers.get(IMPACTS[source], 0), power)
    return powers


def unit_of(symptom: str, unit: str | None, is_physical: bool) -> str | None:
    """Return a symptom's unit, for a reading whose spectrum is in `unit`."""
    return "" if symptom == KURTOSIS else "mm/s" if symptom in LINES and is_physical else unit


def packed(levels: dict[str, float]) -> bytes:
    with np.errstate(all="ignore"):
        steps = 20 * _STEPS_PER_DB * np.log10([levels.get(name, math.nan) for name in TRENDED])
    return np.where(abs(steps) < -_MISSING - 1, steps.round(), _MISSING).astype("<i2").tobytes()


def unpacked(rows: Sequence[bytes | None]) -> np.ndarray:
    """Return an array of (readings, `TRENDED`), with NaN where a level was not measured."""
    blank = packed({})
    steps = np.frombuffer(b"".join((row or b"") + blank[len(row or b"") :] for row in rows), "<i2")
    levels = np.where(steps == _MISSING, np.nan, 10 ** (steps / (20 * _STEPS_PER_DB)))
    return levels.reshape(len(rows), len(TRENDED))
