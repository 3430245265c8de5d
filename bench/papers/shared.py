"""Gives the papers' experiments their options, their scores and a plain method to compare with."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import welch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.clips import Clip

BASELINE = "Log spectrum, logistic regression"


class Options(NamedTuple):
    trials: int
    figures: Path | None


def signals(clips: list[Clip]) -> np.ndarray:
    return np.array([clip.signal[:, 0] for clip in clips])


def labels(clips: list[Clip]) -> np.ndarray:
    return np.array([clip.label for clip in clips])


def baseline(train: list[Clip], test: list[Clip]) -> np.ndarray:
    """Predict by logistic regression on the log spectrum, from windows of up to 2,048 points."""

    def log_spectra(clips: list[Clip]) -> np.ndarray:
        return np.log(welch(signals(clips), nperseg=min(2048, len(clips[0].signal)))[1] + 1e-20)

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(log_spectra(train), labels(train)).predict(log_spectra(test))


def percent_right(test: list[Clip], predicted: np.ndarray) -> float:
    """Return plain accuracy, which both papers report."""
    return 100 * float(np.mean(labels(test) == predicted))


def spread(scores: Sequence[float]) -> str:
    return f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}"
