"""Measures each engine's error and time on MovieLens, and the coverage of the intervals."""

from functools import partial

import numpy as np

from bench.engine import peers, ratings
from bench.engine.fitting import epochs_to, time_and_error
from cfdiag import Factorization

NINETY_PERCENT = 1.645  # standard deviations
LIBMF_PENALTY = 0.1


def _data_sets():
    """Return the folds of each data set."""
    if not ratings.has_movielens():
        return {"Simulated 200K": [ratings.small_simulated()]}
    return {
        "MovieLens 100K": ratings.movielens_100k(),
        "MovieLens latest-small": [ratings.movielens()],
    }


def movielens(threads):
    """Yield each engine's time and error, averaged over the folds."""

    def cfdiag(split, **settings):
        return time_and_error(split.train, split, 1, n_jobs=threads, **settings)

    def libmf(split):
        return min(peers.libmf(split, threads, LIBMF_PENALTY, epochs=20) for _ in range(2))

    def to_libmf(split):
        return cfdiag(split, epochs=epochs_to(libmf(split)[1], split.train, split) or 100)

    runs = {
        "cfdiag, defaults": cfdiag,
        "cfdiag, 100 epochs": partial(cfdiag, epochs=100),
        "cfdiag, gibbs": partial(cfdiag, solver="gibbs"),
    }
    if peers.module("myfm"):
        runs["myfm, rank 10, 200 sweeps"] = peers.myfm
    if peers.module("libmf.mf"):
        runs |= {"LIBMF, 20 epochs": libmf, "cfdiag, to LIBMF's error": to_libmf}
    if peers.module("surprise"):
        runs["Surprise SVD, tuned"] = partial(peers.surprise, n_epochs=50, lr_all=0.01, reg_all=0.1)
    if peers.module("cornac"):
        runs["cornac MF, defaults"] = partial(peers.cornac, threads=threads)
    data_sets = _data_sets()
    for engine, run in runs.items():
        row = {"Engine": engine}
        for name, splits in data_sets.items():
            seconds, error = np.mean([run(split) for split in splits], axis=0)
            row |= {f"{name}, ms": f"{1000 * seconds:.1f}", f"{name}, RMSE": f"{error:.4f}"}
        yield row


def intervals(threads):
    simulated = {"Simulated 1M": [ratings.simulated(20_000, 3_000, 1_000_000, True)]}
    for name, splits in (_data_sets() | simulated).items():
        shares = []
        for split in splits:
            model = Factorization(solver="gibbs", n_jobs=threads).fit(split.train)
            mean, spread = model.predict(split.test, return_std=True)
            shares.append(np.mean(np.abs(mean - split.test.rating) < NINETY_PERCENT * spread))
        yield {"Ratings": name, "Share, by fold": ", ".join(f"{share:.1%}" for share in shares)}
