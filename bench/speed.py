"""From raw signal to label against MiniRocket, on 2,048-point clips and with equal threads."""

from collections.abc import Iterator
from functools import partial

import cfdiag
from bench import peers, protocols
from bench.clips import labels, recordings
from bench.common import Row, best_time, run_sections


def against_minirocket() -> Iterator[Row]:
    train, test = protocols.early_and_late()
    taught, tried = (peers.signals(clips, train[0]) for clips in (train, test))
    truth = labels(train).astype(str)
    for threads in 1, 2:
        ours, theirs = cfdiag.Diagnoser(n_jobs=threads), peers.minirocket(threads)
        # Wrapping the signals as recordings is part of the work.
        own = (
            best_time(lambda model=ours: model.fit(recordings(train), truth), 5),
            best_time(lambda model=ours: model.predict(recordings(test)), 9),
        )
        other = [float("nan")] * 2
        if theirs is not None:
            calls = partial(theirs.fit, taught, truth), partial(theirs.predict, tried)
            other = [best_time(call, 2) for call in calls]
        jobs = ("Fit 400 clips", "2x"), ("Predict 1,600 clips", "40x")
        for (job, target), mine, peer in zip(jobs, own, other, strict=True):
            figure = f"{1e3 * mine:.0f} ms against {1e3 * peer:.0f} ms: {peer / mine:.1f}x"
            yield f"{job}, {threads} thread{'s' * (threads > 1)}", figure, target


def own_calls() -> Iterator[Row]:
    train, test = protocols.early_and_late()
    model = cfdiag.Diagnoser(n_jobs=1).fit(recordings(train), labels(train))
    for clips, repeats in (recordings(test[:1]), 200), (recordings(test), 9):
        predict = best_time(partial(model.predict, clips), repeats)
        diagnose = best_time(partial(model.diagnose, clips), repeats)
        if len(clips) == 1:
            yield "Predict one clip", f"{1e3 * predict:.2f} ms", "1 ms"
        count = "one clip" if len(clips) == 1 else f"{len(clips):,} clips"
        yield f"`diagnose` over `predict`, {count}", f"{diagnose / predict:.2f}", "1.5"


if __name__ == "__main__":
    run_sections(__doc__, ["Work", "Measured", "Target"], [against_minirocket, own_calls])
