"""Measures fold-in and prediction, against cmfrec if it is installed."""

import numpy as np

from bench.common import best_time
from bench.engine import peers, ratings
from cfdiag import Factorization


def _row(name, ours, theirs, calls=1):
    def seconds_per_call(work):
        return best_time(lambda: [work() for _ in range(calls)], 3) / calls

    seconds = seconds_per_call(ours)
    row = {"Task": name, "cfdiag, ms": f"{1000 * seconds:.3g}"}
    if peers.module("cmfrec"):
        peer = seconds_per_call(theirs)
        row |= {"cmfrec, ms": f"{1000 * peer:.3g}", "Speed-up": f"{peer / seconds:.1f}x"}
    return row


def _models(given, threads):
    theirs = peers.cmfrec_model(threads, niter=1).fit(given) if peers.module("cmfrec") else None
    return Factorization(epochs=3, n_jobs=threads).fit(given), theirs


def serving(threads):
    values, _ = ratings.table(50_000, 128, 0)
    ours, theirs = _models(values, threads)
    gappy = np.where(np.random.default_rng(0).random(values.shape) < 0.2, np.nan, values)[:20_000]
    for name, rows in ("50,000 full rows", values), ("20,000 rows, 20% missing", gappy):
        yield _row(
            f"Fold in {name}",
            lambda rows=rows: ours.fold_in(rows),
            lambda rows=rows: theirs.factors_multiple(rows),
        )
    for name, row in ("one full row", values[0]), ("one row, 20% missing", gappy[0]):
        yield _row(
            f"Fold in {name}",
            lambda row=row: ours.fold_in(row),
            lambda row=row: theirs.factors_warm(row),
            calls=500,
        )

    matrix = ratings.simulated(100_000, 5_000, 5_000_000).csr()
    mine, peer = _models(matrix.tocoo(), threads)
    rows, first = matrix[:20_000], matrix[:1]
    yield _row(
        "Fold in 20,000 sparse rows",
        lambda: mine.fold_in(rows),
        lambda: peer.factors_multiple(rows),
    )
    yield _row(
        "Fold in one sparse row",
        lambda: mine.fold_in(first),
        lambda: peer.factors_warm(X_col=first.indices, X_val=first.data),
        calls=500,
    )
    pairs = [np.random.default_rng(n).integers(n, size=1_000_000) for n in matrix.shape]
    yield _row("Predict 1M pairs", lambda: mine.predict(*pairs), lambda: peer.predict(*pairs))
