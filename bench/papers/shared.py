"""What the sections have in common: their options, the plain baseline, and printing."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import welch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.common import markdown_table
from bench.protocols import Clip

BASELINE = "Log spectrum, logistic regression"


class Options(NamedTuple):
    trials: int
    figures: Path


def signals(clips: list[Clip]) -> np.ndarray:
    return np.array([clip.signal[:, 0] for clip in clips])


def labels(clips: list[Clip]) -> np.ndarray:
    return np.array([clip.label for clip in clips])


def baseline(train: list[Clip], test: list[Clip]) -> np.ndarray:
    """Logistic regression on the log spectrum, averaged over Hann windows of up to 2,048 points."""

    def log_spectra(clips: list[Clip]) -> np.ndarray:
        return np.log(welch(signals(clips), nperseg=min(2048, len(clips[0].signal)))[1] + 1e-20)

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(log_spectra(train), labels(train)).predict(log_spectra(test))


def percent_right(test: list[Clip], predicted: np.ndarray) -> float:
    """Plain accuracy, which both papers report."""
    return 100 * float(np.mean(labels(test) == predicted))


def spread(scores: Sequence[float]) -> str:
    return f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}"


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(markdown_table(header, rows), end="\n\n", flush=True)
