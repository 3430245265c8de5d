"""Compares `TableDiagnoser` with three peers, on tables of raw features with missing cells."""

import time
from functools import partial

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
from threadpoolctl import threadpool_limits

import cfdiag
from bench.common import data_folder, has_data, run_sections

CLIP, BANDS, CLIPS_A_RIG = 2048, 32, 1200
RIGS = (
    "cwru", "adi_motor", "cwru_fan", "uestc", "hit", "jnu", "mfpt", "gearbox", "compound", "stator",
)  # fmt: skip
BOOSTING = "Gradient boosting"  # the one peer that takes missing cells as they are
PEERS = {
    BOOSTING: lambda: HistGradientBoostingClassifier(min_samples_leaf=3, max_iter=40),
    "Imputation and random forest": lambda: _imputed(RandomForestClassifier(random_state=0)),
    "Imputation and logistic regression": lambda: _imputed(LogisticRegression(C=10, max_iter=2000)),
}


def _imputed(classifier):
    return make_pipeline(StandardScaler(), KNNImputer(), classifier)


def table_of(recordings, labels):
    """Make a row for each clip: the speed, and each channel's RMS, peak, kurtosis and bands."""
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


def compared(table, truth, missing, labelled, peers=tuple(PEERS)):
    """Return each method's balanced accuracy and seconds, when taught a random half of the rows.

    Each has one thread. The peers get the features' logarithms, and taking those is not timed.
    """
    rng = np.random.default_rng(0)
    table = table.mask(rng.random(table.shape) < missing).dropna(axis=1, how="all")
    train, test = np.array_split(rng.permutation(len(table)), 2)
    is_known = pd.Series(truth[train]).groupby(truth[train]).cumcount().to_numpy() < labelled
    logs = table.apply(lambda column: np.log(column) if column.min() > 0 else column)
    ours = partial(cfdiag.TableDiagnoser, n_jobs=1)
    runs = {"cfdiag": (ours, table, train, np.where(is_known, truth[train], None))}
    runs |= {name: (PEERS[name], logs, train[is_known], truth[train[is_known]]) for name in peers}
    results = []
    for new, given, rows, labels in runs.values():
        start = time.perf_counter()
        with threadpool_limits(1):
            named = new().fit(given.iloc[rows], labels).predict(given.iloc[test])
        seconds = time.perf_counter() - start
        results.append((100 * balanced_accuracy_score(truth[test], named), seconds))
    return np.array(results).T


def accuracy():
    tables = [simulated()]
    if has_data():
        manifests = (cfdiag.read_manifest(data_folder() / rig) for rig in RIGS)
        tables = [table_of(manifest.recordings, manifest.labels) for manifest in manifests]
    for title, missing, labelled in (
        ("No cell missing, 5 labels a condition", 0, 5),
        ("Half of the cells missing, 10 labels a condition", 0.5, 10),
        ("Half of the cells missing, all rows labelled", 0.5, np.inf),
    ):
        means = np.mean([compared(*pair, missing, labelled)[0] for pair in tables], axis=0)
        yield title, *(f"{mean:.1f}%" for mean in means)


def speed():
    """Time the fit and the prediction, on jittered copies of a small simulated table's rows.

    Imputing from neighbours takes time in the square of the rows. So all peers get the smaller
    table, which favours them, and only boosting gets the larger one.
    """
    (table, truth), rng = simulated(), np.random.default_rng(0)
    compared(table, truth, 0.5, 5)  # to compile and import
    for count, peers in (4000, list(PEERS)), (20_000, [BOOSTING]):
        rows = rng.integers(len(table), size=count)
        wide = np.tile(table.to_numpy()[rows], 3)
        large = pd.DataFrame(wide * rng.lognormal(0, 0.2, wide.shape))
        results = compared(large, truth[rows], 0.5, np.inf, peers).T
        cells = [f"{score:.1f}% in {seconds:.2f} s" for score, seconds in results]
        cells += ["left out: it takes minutes"] * (len(PEERS) - len(peers))
        yield f"{count:,} simulated rows of {wide.shape[1]} cells, half missing", *cells


if __name__ == "__main__":
    run_sections(__doc__, ["Table, by balanced accuracy", "cfdiag", *PEERS], [accuracy, speed])
