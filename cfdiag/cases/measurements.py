"""Converts the cases' measurements to and from the lists and arrays of a model file."""

from collections.abc import Sequence

import numpy as np

from cfdiag.errors import InputError
from cfdiag.modelfile import State, checked
from cfdiag.signals import CENTRES_HZ, KURTOSIS_BANDS, Comb, LineSpectrum, Measurement, Scale
from cfdiag.units import Unit

_UNSEARCHED = -1  # stored as the number of combs when impacts were not searched for


def measurements_state(measurements: Sequence[Measurement]) -> State:
    """Concatenate the measurements' rows into one array for each field."""
    setups: dict[tuple, int] = {}
    numbers, counts, combs = [], [], list[Comb]()
    for measurement in measurements:
        setup = setups.setdefault(
            (*measurement.scale, measurement.channels, measurement.alive), len(setups)
        )
        numbers.append(
            (
                measurement.seconds,
                measurement.spectrum.step_hz,
                measurement.mains_hz,
                measurement.surge,
            )
        )
        comb_count = _UNSEARCHED if measurement.combs is None else len(measurement.combs)
        counts.append(
            (setup, measurement.confirmed, measurement.spectrum.levels.shape[1], comb_count)
        )
        combs += measurement.combs or ()
    return {
        "setups": list(setups),
        "numbers": np.array(numbers, float).reshape(-1, 4),
        "counts": np.array(counts, np.int32).reshape(-1, 4),
        "bands": _joined([measurement.bands for measurement in measurements], np.float32),
        "kurtosis": _joined([measurement.kurtosis for measurement in measurements], np.float32),
        "levels": _joined([measurement.spectrum.levels for measurement in measurements], np.int16),
        "comb_fields": Comb._fields,
        "combs": np.array(combs, np.float64).reshape(-1, len(Comb._fields)),
    }


def measurements_from_state(state: State, rates: np.ndarray, rpms: np.ndarray) -> list[Measurement]:
    setups = [
        (Scale(unit, physical and Unit(*physical)), names and tuple(names), tuple(map(bool, alive)))
        for unit, physical, names, alive in state["setups"]
    ]
    numbers = checked(state["numbers"], float, len(rates), 4, missing=True)
    counts = checked(state["counts"], np.int32, len(rates), 4)
    setup, _, cells, comb_counts = counts.T
    if (comb_counts < _UNSEARCHED).any() or (setup < 0).any():
        raise InputError("a case's measurement has a count under zero")
    if (cells < 1).any() or not (numbers[:, :2] > 0).all():
        raise InputError("a case's measurement has no spectrum")
    channels = np.array([sum(alive) for *_, alive in setups], int)[setup]
    if not channels.all() or any(names and len(names) != len(on) for _, names, on in setups):
        raise InputError("a case's measurement has no channel, or misnames them")
    bands = _split(state["bands"], np.float32, channels, len(CENTRES_HZ))
    kurtosis = _split(state["kurtosis"], np.float32, channels, KURTOSIS_BANDS)
    levels = _split(state["levels"], np.int16, channels, cells)
    combs = iter(_combs(state, int(comb_counts.clip(min=0).sum())))
    measurements = []
    for at, (setup_index, confirmed, _, count) in enumerate(counts.tolist()):
        seconds, step_hz, mains_hz, surge = numbers[at].tolist()
        scale, names, alive = setups[setup_index]
        about = float(rates[at]), float(rpms[at]), bool(confirmed), seconds, scale, names, alive
        spectra = bands[at], kurtosis[at], LineSpectrum(step_hz, levels[at])
        case_combs = None if count == _UNSEARCHED else tuple(next(combs) for _ in range(count))
        measurements.append(Measurement(*about, *spectra, case_combs, mains_hz, surge))
    return measurements


def _combs(state: State, count: int) -> list[Comb]:
    """Read the combs by field name, so that a later release can add a field with a default."""
    names, combs = state["comb_fields"], []
    for row in checked(state["combs"], float, count, len(names)).tolist():
        stored = dict(zip(names, row, strict=True))
        if not stored["hz"] > 0:
            raise InputError("a case's impacts have no rate")
        stored["channel"] = int(stored["channel"])
        combs.append(Comb(**{name: stored[name] for name in Comb._fields if name in stored}))
    return combs


def _joined(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *(array.ravel() for array in arrays)])


def _split(
    flat: np.ndarray, dtype: type, rows: np.ndarray, columns: np.ndarray | int
) -> list[np.ndarray]:
    sizes = rows * columns
    flat, starts = checked(flat, dtype, int(sizes.sum()), missing=True), np.cumsum(sizes) - sizes
    spans = zip(starts.tolist(), sizes.tolist(), rows.tolist(), strict=True)
    return [flat[start : start + size].reshape(count, -1) for start, size, count in spans]
