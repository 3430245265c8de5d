"""Measures the time from the user's ratings to a model that is as accurate as a peer's."""

from bench.common import best_time
from bench.engine import peers, ratings
from cfdiag import Factorization

LIBMF_PENALTY = 0.01  # the best of eight values from 0 to 0.1, on the simulated ratings
EPOCHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20)


def time_and_error(given, split, repeats=3, **settings):
    model = Factorization(**settings)
    return best_time(lambda: model.fit(given), repeats), split.error(model.predict)


def epochs_to(error, given, split, **settings):
    """Return the fewest epochs that reach an error, or None."""
    for epochs in EPOCHS:
        if split.error(Factorization(epochs=epochs, **settings).fit(given).predict) <= error:
            return epochs
    return None


def compare(name, peer_name, peer_result, given, split, repeats=3, **settings):
    """Make a table row with cfdiag's time to the error in `peer_result`, (seconds, error).

    Without a peer's result, the row has cfdiag's time and error with its default settings.
    """
    if peer_result is None:
        seconds, error = time_and_error(given, split, repeats, **settings)
        return {"Input": name, "cfdiag, s": f"{seconds:.3g}", "cfdiag, RMSE": f"{error:.4f}"}
    seconds, error = peer_result
    epochs = epochs_to(error, given, split, **settings)
    our_seconds, our_error = time_and_error(
        given, split, repeats, epochs=epochs or EPOCHS[-1], **settings
    )
    return {
        "Input": name,
        f"{peer_name}, s": f"{seconds:.3g}",
        f"{peer_name}, RMSE": f"{error:.4f}",
        "cfdiag, s": f"{our_seconds:.3g}",
        "cfdiag, RMSE": f"{our_error:.4f}",
        "Epochs": epochs or "not reached",
        "Speed-up": f"{seconds / our_seconds:.1f}x" if epochs else "none",
    }


def fastest_libmf(split, threads, repeats, rank=32):
    """Return the seconds and error of LIBMF's fastest run, or None if it is not installed."""
    if not peers.module("libmf.mf"):
        return None
    return min(peers.libmf(split, threads, LIBMF_PENALTY, rank) for _ in range(repeats))


def scattered(threads):
    for kind, power_law in ("uniform", False), ("power law", True):
        split = ratings.simulated(100_000, 5_000, 5_000_000, power_law)
        libmf = fastest_libmf(split, threads, 3)
        for form, given in ("CSR matrix", split.csr()), ("DataFrame", split.train):
            row = compare(f"{form}, {kind}", "LIBMF", libmf, given, split, n_jobs=threads)
            if libmf:
                (libmf_seconds, _), (seconds, error) = (
                    libmf,
                    time_and_error(given, split, n_jobs=threads),
                )
                row["Defaults, s"], row["Defaults, RMSE"] = f"{seconds:.3g}", f"{error:.4f}"
                row["Defaults, speed-up"] = f"{libmf_seconds / seconds:.1f}x"
            yield row


def dense(threads):
    for name, missing in ("Full", 0), ("20% missing", 0.2):
        values, split = ratings.table(50_000, 128, missing)
        if not peers.module("cmfrec"):
            yield compare(name, "cmfrec", None, values, split, 2, n_jobs=threads)
            continue
        for label, settings in ("defaults", {}), ("tuned", {"lambda_": 40.0, "niter": 3}):
            cmfrec = min(peers.cmfrec(values, split, threads, **settings) for _ in range(2))
            case = f"{name}, cmfrec {label}"
            yield compare(case, "cmfrec", cmfrec, values, split, 2, n_jobs=threads)
