"""Builds the classifiers that cfdiag is compared with. Each goes from raw clips to labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pywt
from scipy.signal import resample_poly, spectrogram
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from bench.clips import Clip
from bench.common import peer


def signals(clips: list[Clip], like: Clip) -> np.ndarray:
    """Stack (clips, channels, samples) without offset, at a training clip's rate and length."""
    stacked = np.stack([clip.signal.T for clip in clips])
    stacked = stacked - stacked.mean(axis=2, keepdims=True)
    if clips[0].rate != like.rate:
        stacked = resample_poly(stacked, round(like.rate), round(clips[0].rate), axis=2)
    return np.ascontiguousarray(stacked[:, :, : len(like.signal)], np.float32)


def log_spectrum(windows: np.ndarray) -> np.ndarray:
    points = min(windows.shape[2], 2048)
    power = spectrogram(windows, window="hann", nperseg=points, noverlap=0)[2]
    return np.log(power + 1e-20).mean(axis=3).reshape(len(windows), -1)


def wavelet_energies(windows: np.ndarray) -> np.ndarray:
    nodes = [windows]
    for _ in range(5):
        nodes = [half for node in nodes for half in pywt.dwt(node, "db2", "periodization")]
    energies = np.stack([np.square(node).sum(axis=2) for node in nodes], axis=2)
    return (energies / energies.sum(axis=2, keepdims=True)).reshape(len(windows), -1)


def logistic() -> Any:
    regression = LogisticRegression(max_iter=1000)
    return make_pipeline(FunctionTransformer(log_spectrum), StandardScaler(), regression)


def forest() -> Any:
    trees = RandomForestClassifier(200, random_state=0)
    return make_pipeline(FunctionTransformer(wavelet_energies), trees)


def minirocket(threads: int = 1) -> Any:
    aeon = peer("aeon.classification.convolution_based")
    return aeon and aeon.MiniRocketClassifier(n_jobs=threads, random_state=0)


PEERS: dict[str, Callable[..., Any]] = {
    "MiniRocket": minirocket,
    "Wavelet energies, random forest": forest,
    "Log spectrum, logistic regression": logistic,
}
