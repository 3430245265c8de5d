"""`TableDiagnoser` against three peers, on tables of raw features with missing cells."""

import time

import numpy as np
import pandas as pd
from scipy.signal import welch
from scipy.stats import kurtosis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cfdiag
from bench.common import data_folder, has_data, run_sections

CLIP, BANDS, CLIPS_A_RIG = 2048, 32, 1200
RIGS = (
    "cwru",
    "adi_motor",
    "cwru_fan",
    "uestc",
    "hit",
    "jnu",
    "mfpt",
    "gearbox",
    "compound",
    "stator",
)
PEERS = {
    "boosting": lambda: HistGradientBoostingClassifier(min_samples_leaf=3, max_iter=40),
    "forest": lambda: _imputed(RandomForestClassifier(random_state=0)),
    "logistic": lambda: _imputed(LogisticRegression(C=10, max_iter=2000)),
}


def _imputed(classifier):
    return make_pipeline(StandardScaler(), KNNImputer(), classifier)


def table_of(recordings, labels):
    """The speed, and each channel's RMS, peak, kurtosis and band powers, for clips of each."""
    rows, truth = [], []
    for recording, label in zip(recordings, labels, strict=True):
        count = min(CLIPS_A_RIG // len(labels) + 1, len(recording.signal) // CLIP)
        clips = recording.signal[: count * CLIP, :3].reshape(count, CLIP, -1).astype(float)
        clips -= clips.mean(axis=1, keepdims=True)
        bands = welch(clips, nperseg=512, axis=1)[1][:, 1:].reshape(
            count, BANDS, -1, clips.shape[2]
        )
        overall = clips.std(axis=1), np.abs(clips).max(axis=1), kurtosis(clips, axis=1)
        speed = np.full(count, recording.rpm or np.nan)
        rows.append(
            pd.DataFrame(np.column_stack([speed, *overall, bands.sum(axis=2).reshape(count, -1)]))
        )
        truth += [label] * count
    return pd.concat(rows, ignore_index=True), np.array(truth, object)


def simulated():
    return table_of(
        *cfdiag.datasets.simulate(machines=3, per_condition=2, duration=4, random_state=0)
    )


def compared(table, truth, missing, labelled):
    """Each method's balanced accuracy and seconds, on a random half of the rows."""
    rng = np.random.default_rng(0)
    table = table.mask(rng.random(table.shape) < missing).dropna(axis=1, how="all")
    train, test = np.array_split(rng.permutation(len(table)), 2)
    is_known = pd.Series(truth[train]).groupby(truth[train]).cumcount().to_numpy() < labelled
    logs = table.apply(lambda column: np.log(column) if column.min() > 0 else column)
    runs = {"cfdiag": (cfdiag.TableDiagnoser, table, train, np.where(is_known, truth[train], None))}
    runs |= {
        name: (new, logs, train[is_known], truth[train[is_known]]) for name, new in PEERS.items()
    }
    results = []
    for new, given, rows, labels in runs.values():
        start = time.perf_counter()
        named = new().fit(given.iloc[rows], labels).predict(given.iloc[test])
        seconds = time.perf_counter() - start
        results.append((100 * balanced_accuracy_score(truth[test], named), seconds))
    return np.array(results).T


def accuracy():
    tables = [simulated()]
    if has_data():
        manifests = (cfdiag.read_manifest(data_folder() / rig) for rig in RIGS)
        tables = [table_of(one.recordings, one.labels) for one in manifests]
    for title, missing, labelled in (
        ("Whole, 5 labels a condition", 0, 5),
        ("Half missing, 10 labels", 0.5, 10),
        ("Half missing, all labelled", 0.5, np.inf),
    ):
        means = np.mean([compared(*one, missing, labelled)[0] for one in tables], axis=0)
        yield title, *(f"{one:.1f}%" for one in means)


def speed():
    """From the fit to the prediction. The rows are a smaller table's, jittered."""
    (table, truth), rng = simulated(), np.random.default_rng(0)
    compared(table, truth, 0.5, 5)  # to compile
    rows = rng.integers(len(table), size=20_000)
    wide = np.tile(table.to_numpy()[rows], 3)
    large = pd.DataFrame(wide * rng.lognormal(0, 0.2, wide.shape))
    scores, seconds = compared(large, truth[rows], 0.5, np.inf)
    cells = (f"{score:.1f}% in {took:.2f} s" for score, took in zip(scores, seconds, strict=True))
    yield f"20,000 rows of {wide.shape[1]}, half missing", *cells


if __name__ == "__main__":
    run_sections(__doc__, ["Table", "cfdiag", *PEERS], [accuracy, speed])
