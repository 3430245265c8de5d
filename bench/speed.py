"""Times cfdiag against MiniRocket from raw signal to label, on 2,048-point clips."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cfdiag
from bench import peers, protocols
from bench.clips import labels, recordings
from bench.common import Row, best_time, print_table


def rows() -> Iterator[Row]:
    train, test = protocols.early_and_late()
    taught, tried = (peers.signals(clips, train[0]) for clips in (train, test))
    truth = labels(train).astype(str)
    inputs = {
        "arrays": (lambda: taught[:, 0], lambda: tried[:, 0]),
        # Making the recordings is timed too.
        "`Recording`s with rpm and bearing": (lambda: recordings(train), lambda: recordings(test)),
    }
    for threads in 1, 2:
        peer_fit = peer_predict = None
        if (minirocket := peers.minirocket(threads)) is not None:
            peer_fit = best_time(partial(minirocket.fit, taught, truth), 2)
            peer_predict = best_time(partial(minirocket.predict, tried), 2)
        for form, makers in inputs.items():
            fit, predict = _cfdiag_seconds(threads, *makers, truth)
            yield f"Fit {len(train)} clips from {form}", threads, *_cells(fit, peer_fit)
            yield (
                f"Predict {len(test):,} clips from {form}",
                threads,
                *_cells(predict, peer_predict),
            )


def _cfdiag_seconds(
    threads: int, taught: Callable[[], Any], tried: Callable[[], Any], truth: Any
) -> tuple[float, float]:
    model = cfdiag.Diagnoser(rate=12000, n_jobs=threads)
    fit = best_time(lambda: model.fit(taught(), truth))
    return fit, best_time(lambda: model.predict(tried()), 9)


def _cells(seconds: float, peer_seconds: float | None) -> Row:
    if peer_seconds is None:
        return f"{1e3 * seconds:,.0f}", "not installed", ""
    return f"{1e3 * seconds:,.0f}", f"{1e3 * peer_seconds:,.0f}", f"{peer_seconds / seconds:.1f}x"


if __name__ == "__main__":
    print_table(["Work", "Threads", "cfdiag, ms", "MiniRocket, ms", "Speed-up"], rows())
