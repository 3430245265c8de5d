"""Runs the plain method that cfdiag is compared with: logistic regression on the log spectrum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from cfdiag.columns import FEWEST_SAMPLES, Layout, Spectrum

_WINDOWS_PER_BATCH = 2048  # The scaler makes several float64 copies of each batch.


def layout_for(layouts: Sequence[Layout]) -> Layout:
    """Make a layout that suits all recordings: narrowest band, shortest window, all channels."""
    slowest = min(layouts, key=lambda layout: layout.rate)
    widest = max(layouts, key=lambda layout: layout.channel_count)
    return replace(
        widest,
        rate=slowest.rate,
        top=min(slowest.limit(layout.rate) for layout in layouts),
        seconds=max(min(layout.seconds for layout in layouts), FEWEST_SAMPLES / slowest.rate),
        families=(Spectrum(bands=1024),),
    )


def predict_conditions(
    windows: Sequence[np.ndarray] | np.ndarray, conditions: Sequence[str | None], tests: np.ndarray
) -> list[str]:
    """Predict each test spectrum's condition from the taught recordings' windows."""
    spectra = np.concatenate(windows)
    truth = np.repeat(np.array(conditions), [len(rows) for rows in windows])
    names = np.unique(truth)
    if len(names) == 1:
        return [str(names[0])] * len(tests)
    # A band that some condition lacks would give the label away.
    is_measured = ~np.isnan(spectra)
    shared = np.all([is_measured[truth == name].any(axis=0) for name in names], axis=0)
    spectra, tests = spectra.compress(shared, axis=1), tests.compress(shared, axis=1)
    if not shared.any():
        return [str(names[0])] * len(tests)
    scaler = StandardScaler(copy=False)
    for start in range(0, len(spectra), _WINDOWS_PER_BATCH):
        scaler.partial_fit(spectra[start : start + _WINDOWS_PER_BATCH])
    spectra, tests = (
        np.nan_to_num(scaler.transform(rows), copy=False) for rows in (spectra, tests)
    )
    regression = LogisticRegression(class_weight="balanced", max_iter=2000)
    return regression.fit(spectra, truth).predict(tests).tolist()
