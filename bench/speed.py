"""From raw signal to label against MiniRocket, on 2,048-point clips and with equal threads."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cfdiag
from bench import peers, protocols
from bench.clips import labels, recordings
from bench.common import Row, best_time, run_sections


def against_minirocket() -> Iterator[Row]:
    train, test = protocols.early_and_late()
    taught, tried = (peers.signals(clips, train[0]) for clips in (train, test))
    truth = labels(train).astype(str)
    inputs = {
        "the same arrays": (lambda: taught[:, 0], lambda: tried[:, 0]),
        # Making the recordings is timed too.
        "`Recording`s with rpm and bearing": (lambda: recordings(train), lambda: recordings(test)),
    }
    for threads in 1, 2:
        fit = predict = float("nan")
        if (theirs := peers.minirocket(threads)) is not None:
            fit = best_time(partial(theirs.fit, taught, truth), 2)
            predict = best_time(partial(theirs.predict, tried), 2)
        for form, makers in inputs.items():
            own_fit, own_predict = _own_times(threads, *makers, truth)
            where = f"{threads} thread{'s' * (threads > 1)}, from {form}"
            yield f"Fit 400 clips, {where}", _against(own_fit, fit)
            yield f"Predict 1,600 clips, {where}", _against(own_predict, predict)


def _own_times(
    threads: int, taught: Callable[[], Any], tried: Callable[[], Any], truth: Any
) -> tuple[float, float]:
    model = cfdiag.Diagnoser(rate=12000, n_jobs=threads)
    fit = best_time(lambda: model.fit(taught(), truth))
    return fit, best_time(lambda: model.predict(tried()), 9)


def _against(own: float, peer: float) -> str:
    return f"{1e3 * own:.0f} ms against {1e3 * peer:,.0f} ms: {peer / own:.1f}x"


def own_calls() -> Iterator[Row]:
    train, test = protocols.early_and_late()
    model = cfdiag.Diagnoser(n_jobs=1).fit(recordings(train), labels(train))
    for clips, repeats in (recordings(test[:1]), 200), (recordings(test), 9):
        predict = best_time(partial(model.predict, clips), repeats)
        diagnose = best_time(partial(model.diagnose, clips), repeats)
        if len(clips) == 1:
            yield "Predict one clip", f"{1e3 * predict:.2f} ms"
        count = "one clip" if len(clips) == 1 else f"{len(clips):,} clips"
        yield f"`diagnose` over `predict`, {count}", f"{diagnose / predict:.2f}"


if __name__ == "__main__":
    run_sections(__doc__, ["Work", "Measured"], [against_minirocket, own_calls])
