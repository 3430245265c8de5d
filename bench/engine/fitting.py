"""Time from the user's ratings to a model as good as a peer's."""

from functools import partial

from bench.common import best_time
from bench.engine import peers, ratings
from cfdiag import Factorization

LIBMF_PENALTY = 0.01  # the best of eight values from 0 to 0.1, on the simulated ratings
EPOCHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)


def ours(given, split, repeats=3, **settings):
    model = Factorization(**settings)
    return best_time(lambda: model.fit(given), repeats), split.error(model.predict)


def epochs_to(error, given, split, **settings):
    """The fewest epochs that reach an error, or None."""
    for epochs in EPOCHS:
        if split.error(Factorization(epochs=epochs, **settings).fit(given).predict) <= error:
            return epochs
    return None


def race(name, run_peer, given, split, repeats=3, **settings):
    """A table's row: the peer's time and error, and our time to that error."""
    seconds, error = min(run_peer() for _ in range(repeats))
    epochs = epochs_to(error, given, split, **settings)
    our_seconds, our_error = ours(given, split, repeats, epochs=epochs or EPOCHS[-1], **settings)
    return {
        "Work": name,
        "Peer, s": f"{seconds:.3g}",
        "Peer's RMSE": f"{error:.4f}",
        "cfdiag, s": f"{our_seconds:.3g}",
        "RMSE": f"{our_error:.4f}",
        "Epochs": epochs or "not reached",
        "Speed-up": f"{seconds / our_seconds:.1f}x" if epochs else "none",
    }


def scattered(threads):
    if not peers.module("libmf.mf"):
        return
    for kind, power_law in ("even", False), ("power law", True):
        split = ratings.simulated(100_000, 5_000, 5_000_000, power_law)
        libmf = min(peers.libmf(split, threads, LIBMF_PENALTY) for _ in range(3))
        for form, given in ("CSR matrix", split.csr()), ("DataFrame", split.train):
            row = race(f"{form}, {kind}", lambda run=libmf: run, given, split, n_jobs=threads)
            seconds, error = ours(given, split, n_jobs=threads)
            yield row | {
                "Defaults, s": f"{seconds:.3g}",
                "Defaults, RMSE": f"{error:.4f}",
                "Defaults, speed-up": f"{libmf[0] / seconds:.1f}x",
            }


def dense(threads):
    if not peers.module("cmfrec"):
        return
    for name, missing in ("Full", 0), ("20% missing", 0.2):
        values, split = ratings.table(50_000, 128, missing)
        for label, settings in ("defaults", {}), ("tuned", {"lambda_": 40.0, "niter": 3}):
            cmfrec = partial(peers.cmfrec, values, split, threads, **settings)
            yield race(f"{name}, cmfrec {label}", cmfrec, values, split, 2, n_jobs=threads)
