"""The plain method to beat: logistic regression on the log spectrum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from cfdiag.columns import FEWEST_SAMPLES, Layout, Spectrum

_SCALED_AT_ONCE = 2048  # windows: the scaler makes several float64 copies of what it is given


def layout_for(layouts: Sequence[Layout]) -> Layout:
    """One spectrum for every recording: the narrowest band, the shortest window, all channels."""
    slowest = min(layouts, key=lambda layout: layout.rate)
    widest = max(layouts, key=lambda layout: layout.channel_count)
    return replace(
        widest,
        rate=slowest.rate,
        top=min(slowest.limit(layout.rate) for layout in layouts),
        seconds=max(min(layout.seconds for layout in layouts), FEWEST_SAMPLES / slowest.rate),
        families=(Spectrum(bands=1024),),
    )


def name_conditions(
    windows: Sequence[np.ndarray] | np.ndarray, conditions: Sequence[str | None], tests: np.ndarray
) -> list[str]:
    """A condition for each test spectrum, given each taught recording's windows and condition."""
    spectra = np.concatenate(windows)
    truth = np.repeat(np.array(conditions), [len(rows) for rows in windows])
    names = np.unique(truth)
    if len(names) == 1:
        return [str(names[0])] * len(tests)
    # A band that some condition lacks would give the label away.
    heard = ~np.isnan(spectra)
    shared = np.all([heard[truth == name].any(axis=0) for name in names], axis=0)
    spectra, tests = spectra.compress(shared, axis=1), tests.compress(shared, axis=1)
    if not shared.any():
        return [str(names[0])] * len(tests)
    scaler = StandardScaler(copy=False)
    for start in range(0, len(spectra), _SCALED_AT_ONCE):
        scaler.partial_fit(spectra[start : start + _SCALED_AT_ONCE])
    spectra, tests = (np.nan_to_num(scaler.transform(one), copy=False) for one in (spectra, tests))
    regression = LogisticRegression(class_weight="balanced", max_iter=2000)
    return regression.fit(spectra, truth).predict(tests).tolist()
